"""A joint model fits dependence, and handles weights, honesty and invalid input."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import densewood as dw

#: Of two normal outcomes with correlation 0.8, in nats.
MUTUAL_INFORMATION = -np.log(1 - 0.8**2) / 2


def make_forest(**params):
    return dw.PartitionForestRegressor(**{"n_estimators": 20, **params})


def make_correlated_data(row_count, seed=0, flip_sign=False):
    """Two outcomes with correlation 0.8; with `flip_sign`, feature 1 sets its sign."""
    rng = np.random.default_rng(seed)
    X, (shared, noise) = rng.uniform(-1, 1, (row_count, 2)), rng.normal(size=(2, row_count))
    sign = np.sign(X[:, 1]) if flip_sign else 1
    return X, pl.DataFrame({"z": X[:, 0] + shared, "b": 0.8 * sign * shared + 0.6 * noise})


def compute_gain_over_marginals(dist, Y):
    return np.mean(dist.logpdf(Y) - sum(dist.marginal(y.name).logpdf(y) for y in Y))


def make_data_with_class(row_count=400, seed=0):
    X, Y = make_correlated_data(row_count, seed)
    return X, Y.with_columns(
        kind=pl.when(pl.col("b") > 0).then(pl.lit("up")).otherwise(pl.lit("down"))
    )


@pytest.fixture(scope="module")
def model():
    return make_forest().fit(*make_data_with_class())


@pytest.mark.parametrize("params", [{}, {"honest": True}, {"center": False}], ids=str)
def test_correlation_sign_that_depends_on_feature_is_fitted(params):
    X, Y = make_correlated_data(300, seed=1, flip_sign=True)
    dist = (
        make_forest(**params)
        .fit(*make_correlated_data(2500, flip_sign=True))
        .predict_distribution(X)
    )
    assert compute_gain_over_marginals(dist, Y) > 0.5 * MUTUAL_INFORMATION
    assert np.mean(np.sign(dist.cov()[:, 0, 1]) == np.sign(X[:, 1])) > 0.95


def test_independent_outcomes_score_like_separate_models():
    X, Y = make_correlated_data(1500)
    Y = Y.with_columns(pl.col("b").shuffle(0))
    joint = make_forest().fit(X[:1000], Y[:1000]).predict_distribution(X[1000:]).logpdf(Y[1000:])
    separate = [make_forest().fit(X[:1000], y[:1000]).predict_distribution(X[1000:]) for y in Y]
    assert (
        abs(np.mean(joint - separate[0].logpdf(Y[1000:, 0]) - separate[1].logpdf(Y[1000:, 1])))
        < 0.02
    )


def test_tree_finds_dependence_below_its_first_splits():
    """No single split shows the dependence, and the first splits cover only one of the pairs."""
    levels = np.random.default_rng(0).uniform(size=(2000, 4))
    levels[:, 1::2] = (levels[:, 1::2] + (levels[:, ::2] > 0.5)) / 2
    tree = dw.PartitionTreeRegressor(min_gain=0.01).fit(np.zeros((2000, 1)), levels)
    dist = tree.predict_distribution([[0.0]])
    for first in (0, 2):
        assert dist.probability({first: (0, 0.5), first + 1: (0.5, 1)}) < 0.03


def test_pairwise_dependent_outcomes_get_one_forest_per_pair():
    X, Y = make_correlated_data(1200)
    other = make_correlated_data(1200, seed=1)[1].rename({"z": "c", "b": "d"})
    Y = Y.hstack(other).with_columns(pl.col("d") * np.sign(X[:, 1]))["z", "c", "b", "d"]
    model = make_forest().fit(X[:1000], Y[:1000])
    assert sorted(model.choices_["outcomes"].to_list()[-2:]) == [["c", "d"], ["z", "b"]]
    dist = model.predict_distribution(X[1000:])
    assert compute_gain_over_marginals(dist, Y[1000:]) > 0.4
    assert_allclose(dist.cov()[:, 0, 1], 0, atol=1e-12)


@pytest.mark.parametrize("params", [{}, {"honest": True}, {"center": False}], ids=str)
def test_out_of_bag_loss_is_close_to_test_loss(params):
    (X, Y), (X_new, Y_new) = make_data_with_class(800), make_data_with_class(800, seed=1)
    weights = np.arange(800) % 10 > 0
    model = make_forest(oob_score=True, n_estimators=40, **params).fit(X, Y, weights)
    oob_dist, test_dist = model.oob_distribution_, model.predict_distribution(X_new)
    assert -0.15 < dw.metrics.log_loss(Y, oob_dist) - dw.metrics.log_loss(Y_new, test_dist) < 0.35
    assert_array_equal(
        oob_dist.logpdf(Y)[::10], model.predict_distribution(X[::10]).logpdf(Y[::10])
    )


@pytest.mark.parametrize("center", ["auto", False])
def test_reestimate_takes_dependence_from_new_rows_only(center):
    X, Y = make_correlated_data(1500)
    model = make_forest(center=center).fit(X, Y)
    initial_covariance = model.predict_distribution(X[:50]).cov()[:, 0, 1].mean()
    X, Y = make_correlated_data(1500, seed=1)
    model.reestimate(X, Y.select(-pl.col("b"), "z"))
    assert (
        model.predict_distribution(X[:50]).cov()[:, 0, 1].mean() < -0.3 < 0.5 < initial_covariance
    )


def test_centered_tree_preserves_marginals():
    X, Y = make_correlated_data(2000)
    dist = dw.PartitionTreeRegressor(center=True).fit(X, Y).predict_distribution(X[:100])
    assert_allclose(dist.cov().mean(axis=0), [[1, 0.8], [0.8, 1]], atol=0.15)


def test_integer_weights_equal_repeated_rows():
    X, Y = make_data_with_class(120)
    weights = np.arange(120) % 3
    repeated = np.repeat(np.arange(120), weights)
    tree = dw.PartitionTreeRegressor(smoothing=1, measure="length")
    weighted = tree.fit(X, Y, weights).predict_distribution(X).logpdf(Y)
    assert_allclose(weighted, tree.fit(X[repeated], Y[repeated]).predict_distribution(X).logpdf(Y))


def test_each_outcome_keeps_its_type_and_labels(tmp_path):
    X, Y = make_correlated_data(200)
    Y = Y.with_columns(grade=(pl.col("z") > 0).cast(pl.Int64) * 10, count=pl.col("b").abs().round())
    declared = {"grade": dw.Categorical(), "count": dw.Integer(lower=0)}
    make_forest(outcome=declared).fit(X, Y).save(tmp_path / "model")
    model = dw.load(tmp_path / "model")
    assert {name: model.outcome_[name] for name in declared} == declared
    dist = model.predict_distribution(X[:5])
    assert set(dist.sample(50, 0)["grade"]) == {0, 10}
    assert_allclose(dist.probability({"grade": 10}), dist.marginal("grade")["10"])
    assert model.predict_frame(X[:5]).columns == ["z_mean", "b_mean", "grade_mode", "count_mean"]


def test_outcomes_are_matched_by_name_in_frames_and_by_position_in_arrays():
    X, Y = make_correlated_data(200)
    dist = make_forest().fit(X, Y).predict_distribution(X)
    expected = dist.logpdf(Y)
    for table in (Y.to_numpy(), Y["b", "z"].with_columns(more=1), pd.DataFrame(Y.to_dict())):
        assert_array_equal(dist.logpdf(table), expected)
    unnamed = make_forest().fit(X, Y.to_numpy())
    assert_array_equal(unnamed.predict_distribution(X).logpdf(Y.to_numpy()), expected)
    assert_array_equal(unnamed.predict(X), dist.mean())


def test_predict_frame_contains_marginal_summaries(model):
    X, _ = make_data_with_class(30, seed=1)
    frame, dist = model.predict_frame(X, quantiles=[0.9]), model.predict_distribution(X)
    assert_allclose(frame["z_mean", "b_mean"].to_numpy(), dist.mean(), atol=1e-9)
    assert_array_equal(frame["b_q0.9"], dist.marginal("b").ppf(0.9))
    assert_array_equal(frame["kind_mode"] == "up", dist.marginal("kind")["up"] > 0.5)


def test_unseen_values_have_finite_density_and_missing_values_give_nan(model):
    dist = model.predict_distribution(np.zeros((3, 2)))
    log_densities = dist.logpdf({"z": [1e9, 0, None], "b": 0.5, "kind": ["up", "sideways", "up"]})
    assert np.all((-np.inf < log_densities[:2]) & (log_densities[:2] < -20))
    assert np.isnan(log_densities[2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda dist: dist.logpdf({"z": 0, "B": 0, "kind": "up"}),
            r"lacks the outcomes \['b'\].*'B'",
        ),
        (lambda dist: dist.logpdf(np.zeros((2, 2))), "has 2 columns"),
        (
            lambda dist: dist.logpdf({"z": [0] * 3, "b": 0, "kind": "up"}),
            "z has 3 values for 2 rows",
        ),
        (lambda dist: dist.marginal("zz"), "no outcome named 'zz'"),
        (lambda dist: dist.given({"kind": "sideways"}), "kind has no class 'sideways'"),
        (lambda dist: dist.given({"z": np.nan}), "z cannot be given as NaN"),
        (lambda dist: dist.given({"z": 0, "b": 0, "kind": "up"}), "every outcome is given"),
        (lambda dist: dist.given({"z": 0}).marginal("z"), "no outcome named 'z'"),
        (
            lambda dist: dist.probability({"z": (1, 0)}),
            "lower bound of z exceeds its upper bound at row 0: 1 > 0",
        ),
        (lambda dist: dist.probability({"z": [1, 2, 3]}), r"z is numeric; pass \(low, high\)"),
        (lambda dist: dist.probability({"kind": (0, 1)}), "kind has no class 0"),
        (lambda dist: dist.sample(10**12), "too many values"),
        (
            lambda dist: dw.metrics.energy_score(make_data_with_class(2)[1], dist),
            "kind is categorical",
        ),
    ],
)
def test_invalid_query_raises_error_with_cause(model, call, message):
    with pytest.raises((ValueError, MemoryError), match=message):
        call(model.predict_distribution(np.zeros((2, 2))))


def test_invalid_outcome_raises_error_with_its_name(model):
    X, Y = make_data_with_class(50)
    with pytest.raises(ValueError, match="b has 1 missing.*row 7"):
        make_forest().fit(X, Y.with_columns(Y["b"].clone().scatter(7, None)))
    with pytest.raises(ValueError, match="kind has 1 missing.*row 7"):
        make_forest().fit(X, Y.with_columns(Y["kind"].clone().scatter(7, None)))
    with pytest.raises(ValueError, match="kind holds strings, but it is declared integer"):
        make_forest(outcome={"kind": dw.Integer()}).fit(X, Y)
    with pytest.raises((ValueError, MemoryError), match="outcomes: 33, and the limit is 32"):
        make_forest().fit(X, np.zeros((50, 33)))
    with pytest.raises(ValueError, match=r"lacks the outcomes \['z'\]"):
        model.reestimate(X, Y.drop("z"))
    with pytest.raises(ValueError, match="predict_frame"):
        model.predict(X)


def test_conditioning_on_value_outside_declared_support_is_rejected():
    X, Y = make_correlated_data(200)
    model = make_forest(outcome={"b": dw.Continuous(upper=10)}).fit(X, Y)
    with pytest.raises(ValueError, match=r'given values of \["b"\] have zero density in row 1'):
        model.predict_distribution(X[:2]).given({"b": [0, 11]})


@pytest.mark.parametrize("axes", [("z", "b"), ("kind", "z")])
def test_plot_shows_nearly_all_probability_mass(model, axes):
    from matplotlib.figure import Figure

    ax = model.predict_distribution(np.zeros((1, 2))).plot(*axes, ax=Figure().subplots())
    mesh = ax.collections[0]
    corners = mesh.get_coordinates()
    areas = np.outer(np.diff(corners[:, 0, 1]), np.diff(corners[0, :, 0]))
    assert 0.984 < np.sum(mesh.get_array() * areas) <= 1
    assert (ax.get_xlabel(), ax.get_ylabel()) == axes
