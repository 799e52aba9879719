"""The interface of the partition estimators, and the effect of each parameter."""

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss, r2_score

import densewood as dw
from densewood import _core
from support import generators
from support.generators import compute_coverage

REGRESSORS = [dw.PartitionTreeRegressor, dw.PartitionForestRegressor]
CLASSIFIERS = [dw.PartitionTreeClassifier, dw.PartitionForestClassifier]


def make_forest(**params):
    return dw.PartitionForestRegressor(**{"n_estimators": 30, **params})


@pytest.fixture(scope="module")
def fitted():
    X, y = generators.make_normal(2000, seed=0)
    return make_forest(oob_score=True).fit(X, pl.Series("price", y)), X, y


@pytest.mark.parametrize("estimator_class", REGRESSORS + CLASSIFIERS)
def test_defaults_match_rust_defaults(estimator_class):
    params, is_tree = estimator_class().get_params(), "Tree" in estimator_class.__name__
    expected = _core.get_partition_defaults(is_tree=is_tree)
    # Rust's empty list of constraints is None in Python.
    assert (expected.pop("monotonic_cst"), params["monotonic_cst"]) == ([], None)
    forest_only = (
        {"preset", "n_estimators", "max_samples", "max_features", "bootstrap"} if is_tree else set()
    )
    assert {
        name: params[name] for name in expected.keys() - forest_only
    }.items() <= expected.items()
    assert all(f"\n{name} : " in estimator_class.__doc__ for name in params)


def test_prediction_methods_agree(fitted):
    model, X = fitted[0], fitted[1][:50]
    dist, frame = model.predict_distribution(X), model.predict_frame(X, [0.25, 0.75])
    assert frame.columns == ["price_mean", "price_q0.25", "price_q0.75"]
    np.testing.assert_array_equal(frame, np.c_[dist.mean(), dist.interval(0.5)])
    np.testing.assert_array_equal(model.predict(X), dist.mean())
    np.testing.assert_array_equal(model.predict(X, quantiles=[0.25, 0.75]), dist.interval(0.5))
    np.testing.assert_array_equal(model.predict_interval(X, 0.5), dist.interval(0.5))


def test_density_error_decreases_with_row_count():
    X_new, points = generators.make_bimodal(200, seed=1)[0], np.linspace(-4, 4, 401)
    truth, errors = generators.compute_bimodal_density(X_new, points), []
    for row_count in (1_000, 10_000, 100_000):
        model = make_forest(n_estimators=10, center=False).fit(
            *generators.make_bimodal(row_count, seed=0)
        )
        densities = model.predict_distribution(X_new).pdf_grid(points)
        errors.append(8 * np.abs(densities - truth).mean())
    assert errors[1] < 0.8 * errors[0]
    assert errors[2] < 0.8 * errors[1]


def test_two_modes_stay_separate():
    dist = (
        make_forest().fit(*generators.make_bimodal(2000, seed=0)).predict_distribution([[0.9, 0.1]])
    )
    left, gap, right = np.diff(dist.cdf_grid([-1.9, -0.5, 0.5, 1.9]))[0]
    assert min(left, right) > 0.35
    assert gap < 0.05


def test_out_of_bag_scores_match_test_scores(fitted):
    model, X, y = fitted
    X_new, y_new = generators.make_normal(4000, seed=1)
    oob_dist, test_dist = model.oob_distribution_, model.predict_distribution(X_new)
    assert oob_dist.crps(y).mean() == pytest.approx(test_dist.crps(y_new).mean(), rel=0.06)
    assert compute_coverage(oob_dist.interval(0.8), y) == pytest.approx(
        compute_coverage(test_dist.interval(0.8), y_new), abs=0.04
    )
    assert oob_dist.crps(y).mean() > model.predict_distribution(X).crps(y).mean()
    assert model.oob_score_ == r2_score(y, oob_dist.mean())


@pytest.mark.parametrize("params", [{}, {"center": True}, {"honest": True}, {"bootstrap": True}])
def test_out_of_bag_score_is_not_optimistic_on_pure_noise(params):
    X, rng = generators.make_features(1500, seed=0, feature_count=6)
    y = rng.normal(size=1500)
    model = make_forest(oob_score=True, **params).fit(X, y)
    assert model.oob_score_ < 0.005
    intervals = model.predict_interval(rng.uniform(size=X.shape), 0.9)
    assert compute_coverage(intervals, rng.normal(size=1500)) > 0.87


def test_zero_weight_rows_are_out_of_bag_for_every_tree():
    X, y = generators.make_normal(300, seed=0)
    weights = np.arange(300) % 3 > 0
    model = make_forest(oob_score=True).fit(X, np.where(weights, y, np.nan), weights)
    means = model.oob_distribution_.mean()
    np.testing.assert_array_equal(means[~weights], model.predict(X[~weights]))
    filtered_model = make_forest(oob_score=True).fit(X[weights], y[weights])
    np.testing.assert_array_equal(means[weights], filtered_model.oob_distribution_.mean())
    assert model.oob_score_ == pytest.approx(filtered_model.oob_score_)


def test_oob_score_without_out_of_bag_rows_is_rejected():
    with pytest.raises(ValueError, match="no row is out of bag"):
        make_forest(oob_score=True, max_samples=None).fit(*generators.make_normal(50, seed=0))


@pytest.mark.parametrize(
    "make_data", [generators.make_normal, generators.make_counts, generators.make_zero_inflated]
)
def test_calibration_covers_exactly_the_conformal_rank(make_data):
    # An unsmoothed tree on few rows is overconfident.
    model = dw.PartitionTreeRegressor(smoothing=0.01, min_samples_x=1).fit(*make_data(200, seed=0))
    X, y = make_data(499, seed=1)
    before = model.predict(X, quantiles=[0.1, 0.9])
    coverage = compute_coverage(model.calibrate(X, y).predict_interval(X, 0.8), y)
    assert coverage >= 400 / 499
    assert make_data is not generators.make_normal or coverage == 400 / 499
    np.testing.assert_array_equal(model.predict(X, quantiles=[0.1, 0.9]), before)
    X_new, y_new = make_data(3000, seed=2)
    assert compute_coverage(model.predict_interval(X_new, 0.8), y_new) > 0.76


def test_too_few_calibration_rows_for_coverage_are_rejected():
    X, y = generators.make_normal(119, seed=0)
    model = make_forest().fit(X[19:], y[19:]).calibrate(X[:19], y[:19])
    assert np.isfinite(model.predict_interval(X, 0.95)).all()
    with pytest.raises(ValueError, match="calibration rows: .* needs at least 99, got 19"):
        model.predict_interval(X, 0.99)


@pytest.mark.parametrize(
    ("make_data", "expected"),
    [
        (generators.make_normal, dw.Continuous()),
        (generators.make_skewed, dw.Continuous(lower=0)),
        (generators.make_counts, dw.Integer(lower=0)),
        (generators.make_large_counts, dw.Integer()),
        (generators.make_zero_inflated, dw.Continuous(lower=0, atoms=[0])),
        (generators.make_capped, dw.Continuous(upper=2.5, atoms=[2.5])),
    ],
)
def test_outcome_type_is_inferred(make_data, expected):
    assert dw.PartitionTreeRegressor().fit(*make_data(1000, seed=0)).outcome_ == expected


def test_declared_outcome_type_overrides_inference():
    X, y = generators.make_counts(500, seed=0)
    dist = make_forest(outcome=dw.Continuous()).fit(X, y).predict_distribution(X)
    assert dist.outcome == dw.Continuous()
    assert (dist.pmf(y) == 0).all()
    dist = make_forest(outcome={"y": dw.Integer(0, 30)}).fit(X, y).predict_distribution(X[:3])
    np.testing.assert_array_equal(dist.logpdf([-1, 2.5, 31]), -np.inf)
    np.testing.assert_allclose(dist.pdf_grid(np.arange(31)).sum(axis=1), 1)
    assert (dist.pmf(30) > 0).all()


def test_inferred_integer_outcome_has_finite_density_between_integers():
    X, y = generators.make_large_counts(500, seed=0)
    dist = make_forest().fit(X, y).predict_distribution(X)
    np.testing.assert_array_equal(dist.logpdf(y + 0.25), dist.logpdf(y))
    assert np.isfinite(dist.logpdf(y + 0.25)).all()


def test_predicted_counts_scale_with_exposure():
    X, rng = generators.make_features(6000, seed=0)
    frame = pl.DataFrame({"risk": X[:, 0], "years": 0.05 + X[:, 1]})
    claims = rng.poisson(frame["years"] * (0.5 + frame["risk"]))
    model = make_forest(exposure="years").fit(frame, claims)
    for years in (0.2, 0.5, 1.0):
        dist = model.predict_distribution(frame[:500].with_columns(years=years))
        rates = years * (0.5 + X[:500, 0])
        assert dist.mean().mean() == pytest.approx(rates.mean(), rel=0.15)
        assert dist.pmf(0).mean() == pytest.approx(np.exp(-rates).mean(), abs=0.05)
    with pytest.raises(ValueError, match="years.*row 0"):
        model.predict(frame.with_columns(years=-1.0))


def test_importances_separate_location_from_shape(fitted):
    model = make_forest(center=True).fit(*fitted[1:])
    assert model.location_importances_.argmax() == 0
    assert model.shape_importances_.argmax() == 1
    assert list(np.argsort(model.feature_importances_)) == [2, 1, 0]
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_choices_report_automatic_settings(fitted):
    model, X, y = fitted
    assert model.choices_["weight"].sum() == pytest.approx(1)
    assert model.center_rounds_ > 0
    uncentered = make_forest(center=False, smoothing=2.5).fit(X, y)
    assert uncentered.choices_.drop("leaves").rows() == [(False, 1.0, 2.5, 30)]
    assert uncentered.center_rounds_ is None


def test_leaves_count_rows_within_their_bounds():
    X, y = generators.make_normal(400, seed=0)
    tree = dw.PartitionTreeRegressor(max_leaves=12).fit(X[:, :1], y)
    for leaf in tree.leaves().iter_rows(named=True):
        in_x_range = (leaf["x0_low"] < X[:, 0]) & (X[:, 0] <= leaf["x0_high"])
        assert leaf["n_x"] == in_x_range.sum()
        assert leaf["n_xy"] == (in_x_range & (leaf["low"] < y) & (y <= leaf["high"])).sum()
    assert tree.export_text().count(" rows, mass ") == len(tree.leaves()) == 12


def test_class_probabilities_are_accurate_and_positive():
    X, rng = generators.make_features(4000, seed=0)
    truth = np.c_[X[:, 0], 1 - X[:, 0], np.zeros(4000)] * (X[:, 1:2] < 0.7)
    truth[:, 2] = 1 - truth.sum(axis=1)
    y = np.array(["a", "b", "c"])[rng.multinomial(1, truth.clip(0)).argmax(axis=1)]
    model = dw.PartitionForestClassifier(n_estimators=30, oob_score=True).fit(X[:2000], y[:2000])
    probabilities = model.predict_proba(X[2000:])
    assert probabilities.min() > 0
    assert np.abs(probabilities - truth[2000:]).mean() < 0.04
    oob_loss = log_loss(y[:2000], model.oob_decision_function_)
    assert oob_loss == pytest.approx(log_loss(y[2000:], probabilities), rel=0.1)
    frame = model.predict_frame(X[2000:])
    assert frame.columns == ["y_mode", "y_p_a", "y_p_b", "y_p_c"]
    assert frame["y_mode"].to_list() == model.predict(X[2000:]).tolist()


@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 0},
        {"max_samples": 1.5},
        {"max_features": "sqrt"},
        {"max_leaves": 0},
        {"max_depth": -1},
        {"min_gain": -1},
        {"smoothing": np.nan},
        {"measure": "area"},
        {"center": "yes"},
        {"honest_fraction": 1},
        {"max_outcome_bins": 1},
        {"outcome": "counts"},
        {"outcome": {"z": dw.Integer()}},
        {"exposure": "years"},
    ],
    ids=str,
)
def test_invalid_parameter_raises_error_with_its_name(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        make_forest(**params).fit(*generators.make_normal(20, seed=0))
