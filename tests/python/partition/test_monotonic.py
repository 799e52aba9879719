"""Under `monotonic_cst`, the mean and every quantile move only in the stated direction."""

import pickle

import numpy as np
import polars as pl
import pytest

import densewood as dw
from support.monotonic import (
    CONSTRAINTS,
    OUTCOMES,
    assert_is_monotonic,
    compute_signal,
    make_features,
)

X = make_features(700, np.random.default_rng(0))
SIGNAL = compute_signal(X, ripple=0.4)
#: New rows, including an unseen level and missing values, which are imputed.
ROWS = make_features(8, np.random.default_rng(1)).with_columns(
    town=pl.Series([*"abcdab", "new", "a"]),
    free=pl.Series([-3, -1, 0, 1, 2, 9, 0.5, None], dtype=pl.Float64),
    years=pl.Series([0.01, 0.5, 1, 2, 40, 1, 1, 1], dtype=pl.Float64),
)


def draw_outcome(name, signal=SIGNAL):
    return OUTCOMES[name](signal, np.random.default_rng(2))


def fit_regressor(y, features=X, **params):
    params = {"n_estimators": 8, "monotonic_cst": CONSTRAINTS, **params}
    return dw.PartitionForestRegressor(**params).fit(features, y)


@pytest.mark.parametrize("name", OUTCOMES)
def test_every_quantile_is_monotonic(name):
    assert_is_monotonic(fit_regressor(draw_outcome(name)), ROWS)


def test_unconstrained_model_fails_the_same_assertion():
    with pytest.raises(AssertionError, match="up"):
        assert_is_monotonic(fit_regressor(draw_outcome("normal"), monotonic_cst=None), ROWS)


@pytest.mark.parametrize("terms", [{"exposure": "years"}, {"offset": "tariff"}], ids=str)
@pytest.mark.parametrize(
    "name", ["normal", "lognormal", "bimodal", "count", "zero-inflated", "zero-inflated integer"]
)
def test_exposure_and_offset_keep_quantiles_monotonic(name, terms):
    y = draw_outcome(name)
    if name == "count":
        y = draw_outcome(name, SIGNAL + np.log(X["years"].to_numpy()))
    elif "exposure" in terms and name != "zero-inflated integer":
        y = y * X["years"].to_numpy()
    model = fit_regressor(y, **terms)
    assert_is_monotonic(model, ROWS)
    if "exposure" in terms:
        doubled = model.predict(ROWS[1:].with_columns(pl.col("years") * 2))
        np.testing.assert_allclose(doubled, 2 * model.predict(ROWS[1:]), rtol=1e-8)


@pytest.mark.parametrize("jitter", [0, 1], ids=["integer", "continuous"])
def test_scale_can_follow_the_square_root_of_a_known_mean(jitter):
    rng = np.random.default_rng(5)
    y = rng.poisson(60 * X["years"] * np.exp(1.5 * X["up"] - X["down"] / 20))
    model = fit_regressor(y + jitter * rng.random(len(y)), exposure="years")
    assert_is_monotonic(model, ROWS)
    rows = ROWS[2].drop("up").join(pl.DataFrame({"up": [-0.8, 0.8]}), how="cross")
    low, high = model.predict_distribution(rows).std()
    assert high / low == pytest.approx(np.exp(1.2), rel=0.15)


def test_sentinel_of_a_constrained_column_keeps_its_order():
    is_sentinel = np.arange(len(X)) % 20 == 0
    features = X.with_columns(up=np.where(is_sentinel, -50, X["up"]))
    assert_is_monotonic(fit_regressor(draw_outcome("normal") + 5 * is_sentinel, features), ROWS)


@pytest.mark.parametrize(
    "params",
    [
        {"honest": True},
        {"center": True},
        {"preset": "fast"},
        {"preset": "accurate"},
        {"smoothing": 0},
        {"measure": "length"},
        {"bootstrap": True, "oob_score": True},
        {"outcome": dw.Continuous(lower=0, upper=60, atoms=[0])},
    ],
    ids=str,
)
def test_other_parameters_keep_quantiles_monotonic(params):
    y = np.clip(draw_outcome("bimodal") - 2, 0, None)
    assert_is_monotonic(fit_regressor(y, **params), ROWS)


@pytest.mark.parametrize("name", ["proportion", "censored at both ends"])
def test_saved_reestimated_and_calibrated_models_stay_monotonic(name, tmp_path):
    y = draw_outcome(name)
    model = fit_regressor(y[:400], X[:400])
    model.save(tmp_path / "model.dw")
    loaded = dw.load(tmp_path / "model.dw")
    assert loaded.monotonic_cst == CONSTRAINTS
    distribution = pickle.loads(pickle.dumps(loaded.predict_distribution(ROWS)))
    np.testing.assert_array_equal(
        distribution.quantile([0.001, 0.5]), model.predict(ROWS, [0.001, 0.5])
    )
    assert_is_monotonic(loaded.reestimate(X[400:600], y[400:600]).calibrate(X[600:], y[600:]), ROWS)


def test_dependent_rows_keep_quantiles_monotonic():
    rng = np.random.default_rng(3)
    days = np.arange(len(X)) // 10
    features = X.with_columns(
        day=pl.Series(days).cast(pl.Date), store=pl.Series(rng.integers(0, 40, len(X)) * 7)
    )
    noise = rng.normal(size=70).cumsum()[days] / 3 + rng.normal(size=280)[features["store"]]
    model = fit_regressor(SIGNAL + noise + rng.normal(0, 0.1, len(X)), features)
    rows = ROWS.with_columns(
        day=pl.Series([5, 90] * 4).cast(pl.Date), store=pl.Series([7, 7, 8, 8] * 2)
    )
    assert model.score_novelty(rows[:6]).max() > 0
    assert_is_monotonic(model, rows)


@pytest.mark.parametrize(
    "estimator",
    [
        dw.PartitionForestClassifier(n_estimators=8),
        dw.PartitionForestClassifier(n_estimators=8, honest=True),
        dw.PartitionTreeClassifier(center=True),
    ],
    ids=["forest", "honest", "tree"],
)
def test_probability_of_the_second_class_is_monotonic(estimator):
    model = estimator.set_params(monotonic_cst=CONSTRAINTS).fit(X, draw_outcome("normal") > 0)
    assert_is_monotonic(pickle.loads(pickle.dumps(model)), ROWS)


def test_centered_tree_is_monotonic():
    model = dw.PartitionTreeRegressor(center=True, monotonic_cst=CONSTRAINTS)
    assert_is_monotonic(model.fit(X, draw_outcome("lognormal")), ROWS)


@pytest.mark.parametrize("row_count", [1, 3, 12])
def test_tiny_tables_are_monotonic(row_count):
    y = -X["up"][:row_count]
    quantiles = fit_regressor(y, X[:row_count]).predict(
        X[:1].drop("up").join(X.select("up").sort("up"), how="cross"), 0.7
    )
    assert np.diff(quantiles).min() > -1e-12


@pytest.mark.parametrize("name", ["normal", "count", "zero-inflated"])
def test_true_constraints_cost_little_accuracy(name):
    features = make_features(5000, np.random.default_rng(4))
    y = draw_outcome(name, compute_signal(features))
    models = [
        fit_regressor(y[:1500], features[:1500], monotonic_cst=constraints, n_estimators="auto")
        for constraints in (CONSTRAINTS, None)
    ]
    constrained, free = (
        model.predict_distribution(features[1500:]).crps(y[1500:]).mean() for model in models
    )
    assert constrained < 1.02 * free


def test_zero_constraints_change_nothing():
    y = draw_outcome("gamma")
    expected, actual = (
        fit_regressor(y, monotonic_cst=value).predict(ROWS) for value in (None, [0] * 6)
    )
    np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"center": False}, "monotonic_cst .* pass center=True"),
        (
            {"monotonic_cst": {"town": 1}},
            'monotonic_cst needs an ordered column, but column "town"',
        ),
        ({"monotonic_cst": {"age": 1}}, "monotonic_cst names 'age'"),
        ({"monotonic_cst": [1, 0]}, "monotonic_cst has 2 entries, but X has 6"),
        ({"monotonic_cst": {"up": 2}}, "monotonic_cst must be 1, -1 or 0, got 2"),
        ({"monotonic_cst": {"years": 1}, "exposure": "years"}, "must be 0 for the exposure column"),
    ],
)
def test_invalid_constraints_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        fit_regressor(SIGNAL, **params)


def test_several_outcomes_or_classes_are_rejected():
    with pytest.raises(ValueError, match="monotonic_cst needs one outcome, got 2"):
        fit_regressor(np.c_[SIGNAL, SIGNAL**2])
    with pytest.raises(ValueError, match="monotonic_cst needs at most two classes, got 4"):
        dw.PartitionForestClassifier(monotonic_cst=CONSTRAINTS).fit(X, X["town"])
