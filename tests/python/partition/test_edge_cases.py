"""Unusual outcomes and weights, for the partition estimators with default parameters."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import norm
from sklearn.base import is_classifier

import densewood as dw
from support import generators
from support.generators import compute_coverage, make_features

REGRESSORS = [dw.PartitionTreeRegressor, dw.PartitionForestRegressor]
CLASSIFIERS = [dw.PartitionTreeClassifier, dw.PartitionForestClassifier]
parametrize_regressors = pytest.mark.parametrize("regressor", REGRESSORS)
parametrize_classifiers = pytest.mark.parametrize("classifier", CLASSIFIERS)
parametrize_estimators = pytest.mark.parametrize("estimator", REGRESSORS + CLASSIFIERS)
LEVELS = [0.05, 0.5, 0.95]


def make_data_for(estimator, row_count):
    X, y = generators.make_normal(row_count, seed=0)
    return X, np.digitize(y, [1.5, 2.5]) if is_classifier(estimator()) else y


def predict_outputs(model, X):
    return model.predict_proba(X) if is_classifier(model) else model.predict(X, quantiles=LEVELS)


@parametrize_regressors
@pytest.mark.parametrize("outlier", [1e6, -1e6])
def test_one_outlier_has_little_effect_on_other_rows(regressor, outlier):
    X, rng = make_features(1000, seed=0)
    y = 2 * X[:, 0] + rng.uniform(size=1000)
    clean = predict_outputs(regressor().fit(X, y), X[1:])
    changes = np.abs(predict_outputs(regressor().fit(X, np.r_[outlier, y[1:]]), X[1:]) - clean)
    assert changes.mean() < 0.1
    assert changes.max() < 1


@parametrize_regressors
@pytest.mark.parametrize("make_data", generators.ALL_GENERATORS)
def test_extreme_outcome_has_finite_log_density(regressor, make_data):
    X, y = make_data(300, seed=0)
    dist = regressor().fit(X, y).predict_distribution(X[:6])
    assert np.isfinite(dist.logpdf([-1e300, -1e9, -700.5, 1e4, 1e9, 1e300])).all()


@parametrize_regressors
def test_positive_outcome_gives_non_negative_quantiles_and_samples(regressor):
    X, y = generators.make_skewed(500, seed=0)
    dist = regressor().fit(X, y).predict_distribution(X)
    assert dist.quantile([0, 1e-12, 0.01]).min() >= 0
    assert dist.sample(100, random_state=0).min() >= 0


@parametrize_regressors
@pytest.mark.parametrize("seed", range(2))
def test_mean_of_zero_inflated_outcome_is_unbiased(regressor, seed):
    X, rng = make_features(6000, seed)
    y = rng.lognormal(7, 1.5, 6000) * (rng.uniform(size=6000) < 0.02 + 0.1 * X[:, 0])
    assert regressor().fit(X, y).predict(X).sum() == pytest.approx(y.sum(), rel=0.05)


@parametrize_regressors
@pytest.mark.parametrize(
    ("make_data", "atom", "true_probability"),
    [
        (generators.make_zero_inflated, 0, lambda x: x),
        (generators.make_capped, 2.5, lambda x: norm.sf(2.5, 4 * x)),
    ],
)
def test_atom_has_conditional_probability_and_no_density_spike(
    regressor, make_data, atom, true_probability
):
    X = make_features(500, seed=1)[0]
    dist = regressor().fit(*make_data(3000, seed=0)).predict_distribution(X)
    assert np.abs(dist.pmf(atom) - true_probability(X[:, 0])).mean() < 0.1
    assert dist.pdf_grid(atom + np.array([-1e-3, -1e-9, 1e-9, 1e-3])).mean(axis=0).max() < 0.5


@parametrize_regressors
@pytest.mark.parametrize("make_data", [generators.make_counts, generators.make_large_counts])
def test_counts_stored_as_floats_give_integer_predictions(regressor, make_data):
    X, y = make_data(500, seed=0)
    dist = regressor().fit(X, y).predict_distribution(X[:20])
    for values in (dist.quantile(LEVELS), dist.sample(50, 0), dist.mode(), dist.hdr()["low"]):
        np.testing.assert_array_equal(values, np.round(values))
    np.testing.assert_allclose(dist.pdf_grid(np.arange(-5000, 5000)).sum(axis=1), 1, atol=1e-5)


@parametrize_regressors
@pytest.mark.parametrize("row_count", [1, 2, 50])
@pytest.mark.parametrize("value", [0.0, -2.5, 7.0, 1e-30, 1e20])
def test_constant_outcome_is_point_mass(regressor, row_count, value):
    X = make_features(row_count, seed=0)[0]
    dist = regressor().fit(X, np.full(row_count, value)).predict_distribution(X)
    assert (dist.quantile([0, 0.5, 1]) == value).all()
    assert (dist.mean() == value).all()
    assert (dist.var() == 0).all()
    assert (dist.pmf(value) == 1).all()
    assert np.isfinite(dist.logpdf(value + 1e21)).all()


@parametrize_regressors
@pytest.mark.parametrize("y", [[0.5, 1.7], [3, 9], [-1e9, 1e-9]])
def test_two_rows_give_wide_valid_distribution(regressor, y):
    dist = regressor().fit([[0], [1]], y).predict_distribution([[0], [1]])
    assert (np.diff(dist.interval(0.9)) > np.ptp(y) / 2).all()
    assert np.isfinite([dist.logpdf(y), dist.var(), dist.crps(y)]).all()


@parametrize_regressors
@pytest.mark.parametrize(
    ("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9), (1e100, 0), (1e-100, 0)]
)
def test_predictions_follow_affine_transform_of_outcome(regressor, scale, shift):
    X, y = generators.make_normal(600, seed=0)
    # The type is declared, since y + 1e9 is positive and y * 1e100 is integer-valued.
    model, y = regressor(outcome=dw.Continuous()), (y + shift) - shift
    original = model.fit(X, y).predict_distribution(X)
    transformed = model.fit(X, y * scale + shift).predict_distribution(X)
    back_transformed = (transformed.quantile(LEVELS) - shift) / scale
    np.testing.assert_allclose(back_transformed, original.quantile(LEVELS), atol=1e-4)
    np.testing.assert_allclose(transformed.std() / scale, original.std(), rtol=1e-4)


@parametrize_regressors
def test_uniform_outcome_equal_to_feature_is_fitted(regressor):
    x = np.linspace(0, 1, 1000)
    assert regressor().fit(x[:, None], x).score(x[:, None], x) > 0.98


@parametrize_estimators
@pytest.mark.parametrize("noise_columns", [0, 2])
def test_xor_is_fitted(estimator, noise_columns):
    bits = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (150, 1))
    X, y = np.c_[bits, make_features(600, 0, noise_columns)[0]], bits[:, 0] ^ bits[:, 1]
    assert estimator().fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


@parametrize_classifiers
@pytest.mark.parametrize("class_count", [2, 3, 8])
def test_balanced_classes_are_fitted(classifier, class_count):
    y = np.arange(480) % class_count
    X = np.c_[y, make_features(480, seed=0)[0]]
    assert classifier().fit(X, y).score(X, y) == 1


@parametrize_regressors
def test_outcome_independent_of_features_gives_marginal_distribution(regressor):
    X, rng = make_features(4000, seed=0, feature_count=5)
    y = rng.normal(size=4000)
    dist = regressor().fit(X[:1000], y[:1000]).predict_distribution(X[1000:])
    root = regressor(max_leaves=1, center=False).fit(X[:1000], y[:1000])
    marginal = root.predict_distribution(X[1000:])
    assert dist.crps(y[1000:]).mean() < 1.02 * marginal.crps(y[1000:]).mean()
    assert compute_coverage(dist.interval(0.9), y[1000:]) == pytest.approx(0.9, abs=0.03)


@parametrize_classifiers
def test_classes_independent_of_features_give_class_frequencies(classifier):
    X, rng = make_features(2000, seed=0, feature_count=5)
    y = rng.choice(3, 1000, p=[0.6, 0.3, 0.1])
    probabilities = classifier().fit(X[:1000], y).predict_proba(X[1000:])
    assert np.abs(probabilities - np.bincount(y) / 1000).mean() < 0.03


@parametrize_estimators
@pytest.mark.parametrize("invalid_value", [None, np.nan, np.inf])
@pytest.mark.parametrize("argument", ["y", "sample_weight"])
def test_non_finite_outcome_or_weight_raises_error_with_row(estimator, invalid_value, argument):
    arguments = {"y": [0.0, 1.0] * 10, "sample_weight": [1.0] * 20}
    arguments[argument][7] = arguments[argument][12] = invalid_value
    with pytest.raises(ValueError, match=f"{argument}.*row 7"):
        estimator().fit(
            make_features(20, seed=0)[0],
            **{name: pl.Series(values) for name, values in arguments.items()},
        )


@parametrize_regressors
@pytest.mark.parametrize(
    "outcome_type", [dw.Continuous(lower=0), dw.Continuous(upper=2), dw.Integer()]
)
def test_outcome_outside_declared_support_raises_error_with_row(regressor, outcome_type):
    y = np.array([0, 1, 2, -0.5 if outcome_type.upper is None else 2.5, 1])
    with pytest.raises(ValueError, match="at row 3"):
        regressor(outcome=outcome_type).fit(make_features(5, seed=0)[0], y)


@parametrize_estimators
def test_column_names_do_not_affect_model(estimator):
    X, y = make_data_for(estimator, 200)
    frame = pl.DataFrame(X, schema=["target_group", "y", "center"])
    named = estimator().fit(frame, pl.Series("center", y))
    np.testing.assert_array_equal(
        predict_outputs(named, frame), predict_outputs(estimator().fit(X, y), X)
    )


@parametrize_estimators
@pytest.mark.parametrize("honest", [False, True])
def test_zero_weight_equals_dropped_row(estimator, honest):
    X, y = make_data_for(estimator, 300)
    kept = np.arange(300) % 5 > 0
    X[~kept], y[~kept] = 1e6, -999
    weighted = estimator(honest=honest).fit(X, y, kept.astype(float))
    deleted = estimator(honest=honest).fit(X[kept], y[kept])
    np.testing.assert_array_equal(predict_outputs(weighted, X), predict_outputs(deleted, X))


@parametrize_estimators
@pytest.mark.parametrize("make_data", generators.ALL_GENERATORS)
def test_integer_weights_equal_repeated_rows(estimator, make_data):
    (X, y), repeat_counts = make_data(400, seed=0), np.random.default_rng(0).integers(0, 5, 400)
    y = y > np.median(y) if is_classifier(estimator()) else y
    model = estimator(center=False)
    if "max_samples" in model.get_params():
        model.set_params(max_samples=None, max_features=None, n_estimators=3)
    weighted = predict_outputs(model.fit(X, y, repeat_counts), X)
    repeated = predict_outputs(
        model.fit(X.repeat(repeat_counts, axis=0), y.repeat(repeat_counts)), X
    )
    np.testing.assert_allclose(weighted, repeated, rtol=1e-9, atol=1e-12)


@parametrize_estimators
@pytest.mark.parametrize(
    "weights", [np.full(600, 1 / 600), np.r_[1e6, np.ones(599)]], ids=["1/N", "one large"]
)
def test_tiny_or_unbalanced_weights_keep_accuracy(estimator, weights):
    X, y = make_data_for(estimator, 1600)
    unweighted_score = estimator().fit(X[:600], y[:600]).score(X[600:], y[600:])
    assert (
        estimator().fit(X[:600], y[:600], weights).score(X[600:], y[600:]) > unweighted_score - 0.1
    )


@parametrize_regressors
def test_survey_weights_preserve_coverage(regressor):
    X, y = generators.make_normal(3000, seed=0)
    weights = np.random.default_rng(0).uniform(1e3, 1e4, 1000)
    model = regressor().fit(X[:1000], y[:1000], weights)
    assert compute_coverage(model.predict_interval(X[1000:]), y[1000:]) == pytest.approx(
        0.9, abs=0.04
    )


def test_row_with_all_mass_on_atom_has_atom_as_mean():
    X, y = generators.make_zero_inflated(400, seed=0)
    y[X[:, 0] > 0.5] = 0
    dist = dw.PartitionTreeRegressor(center=True, smoothing=0).fit(X, y).predict_distribution(X)
    is_point_mass = dist.pmf(0) == 1
    assert is_point_mass.any()
    assert (dist.mean()[is_point_mass] == 0).all()


@parametrize_regressors
@pytest.mark.parametrize("minority_value", [-10, 10])
def test_two_noise_free_groups_are_both_fitted(regressor, minority_value):
    x = np.repeat([0, 1], [140, 60])
    model = regressor().fit(x[:, None], x * minority_value)
    np.testing.assert_array_equal(model.predict([[0], [1]], quantiles=0.5), [0, minority_value])
    np.testing.assert_allclose(model.predict([[0], [1]]), [0, minority_value], atol=0.3)


@parametrize_regressors
def test_counts_near_1e12_keep_their_dispersion(regressor):
    X, y = generators.make_counts(600, seed=0)
    dist = regressor().fit(X, y + 1e12).predict_distribution(X)
    assert compute_coverage(dist.interval(0.9) - 1e12, y) > 0.85
    assert dist.std().mean() < y.std()


@pytest.mark.parametrize("seed", range(4))
def test_mean_without_a_signal_does_not_follow_one_fold(seed):
    X, rng = make_features(400, seed)
    y = rng.lognormal(7, 1.5, 400)
    model = dw.PartitionForestRegressor(center=True, smoothing=5, oob_score=True).fit(X, y)
    expected = model.oob_distribution_.mean().mean()
    assert model.predict(make_features(2000, seed + 10)[0]).mean() == pytest.approx(
        expected, rel=0.03
    )
