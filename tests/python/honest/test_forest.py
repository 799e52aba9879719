"""An honest forest's standard errors in simulations, and edge cases for both honest estimators."""

import numpy as np
import pytest

import densewood as dw

parametrize_estimators = pytest.mark.parametrize(
    "estimator_class", [dw.HonestTreeRegressor, dw.HonestForestRegressor]
)
X_TEST = np.random.default_rng(99).uniform(size=(200, 5))


def compute_true_mean(X):
    return np.sin(np.pi * X[:, 0]) + 2 * X[:, 1] ** 2


def make_data(row_count, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(row_count, 5))
    return X, compute_true_mean(X) + rng.normal(size=row_count)


def test_intervals_cover_smooth_mean_and_are_narrow():
    forests = [
        dw.HonestForestRegressor(random_state=seed).fit(*make_data(5000, seed)) for seed in range(4)
    ]
    low, high = np.stack([forest.confidence_interval(X_TEST) for forest in forests]).T
    truth = compute_true_mean(X_TEST)[:, None]
    assert np.mean((low <= truth) & (truth <= high)) >= 0.9
    assert np.mean(high - low) < 0.45


@pytest.mark.parametrize(
    "design", ["unweighted", "weights", "clusters", "reestimated", "honest reestimated"]
)
def test_standard_errors_match_sampling_variability(design):
    predictions = []
    for seed in range(25):
        (X, y), rng, row_arguments = make_data(500, seed), np.random.default_rng(seed + 100), {}
        forest = dw.HonestForestRegressor(n_estimators=64, random_state=seed)
        if design == "weights":
            row_arguments = {"sample_weight": rng.exponential(size=500)}
        if design == "clusters":
            groups = np.arange(500).repeat(3)
            X, y, row_arguments = (
                X[groups],
                y[groups] + 0.2 * rng.normal(size=1500),
                {"groups": groups},
            )
        if design in ("reestimated", "honest reestimated"):
            forest.set_params(honest_fraction=0 if design == "reestimated" else 0.5)
            forest.fit(*make_data(500, 1000)).reestimate(X, y)
        else:
            forest.fit(X, y, **row_arguments)
        predictions.append(forest.predict(X_TEST, return_std=True))
    means, std_errors = np.transpose(predictions, (1, 0, 2))
    assert (std_errors > 0).all()
    assert 0.85 < np.sqrt(np.mean(std_errors**2) / means.var(axis=0, ddof=1).mean()) < 1.25


@pytest.mark.parametrize("tree_count", [4, 5, 10, 33])
def test_few_trees_give_positive_standard_errors(tree_count):
    forest = dw.HonestForestRegressor(n_estimators=tree_count).fit(*make_data(2000))
    std_errors = forest.predict(X_TEST, return_std=True)[1]
    assert np.mean(std_errors > 0) > 0.98
    assert not (std_errors <= 0).any()
    assert forest.apply(X_TEST).shape == (200, tree_count)


@parametrize_estimators
def test_zero_honest_fraction_has_no_standard_errors_until_reestimate(estimator_class):
    model = estimator_class(honest_fraction=0).fit(*make_data(500))
    leaves = model.apply(X_TEST)
    assert np.isnan(model.confidence_interval(X_TEST)).all()
    X, y = make_data(2000, 1)
    means, std_errors = model.reestimate(X, 100 + y - compute_true_mean(X)).predict(
        X_TEST, return_std=True
    )
    np.testing.assert_array_equal(model.apply(X_TEST), leaves)
    assert np.mean(np.abs(means - 100) < 3 * std_errors) > 0.9
    assert std_errors.max() < 0.5


@parametrize_estimators
def test_weights_give_weighted_mean(estimator_class):
    X, y = make_data(4000)
    is_above_mean = y > compute_true_mean(X)
    means = (
        estimator_class().fit(X, is_above_mean, np.where(is_above_mean, 3.0, 1.0)).predict(X_TEST)
    )
    assert means.mean() == pytest.approx(0.75, abs=0.03)


@parametrize_estimators
def test_zero_weight_drops_row_and_equal_weights_have_no_effect(estimator_class):
    (X, y), kept = make_data(400), np.arange(400) % 3 > 0
    expected = estimator_class().fit(X[kept], y[kept]).predict(X_TEST, return_std=True)
    X[~kept], y[~kept] = 1e9, np.nan
    actual = estimator_class().fit(X, y, kept / 400).predict(X_TEST, return_std=True)
    np.testing.assert_array_equal(actual, expected)


@parametrize_estimators
@pytest.mark.parametrize("row", range(4))
def test_one_huge_weight_keeps_accuracy_on_other_rows(estimator_class, row):
    (X, y), weights = make_data(3000), np.ones(3000)
    weights[row] = 1e6
    assert (
        np.median(
            np.abs(estimator_class().fit(X, y, weights).predict(X_TEST) - compute_true_mean(X_TEST))
        )
        < 0.3
    )


@parametrize_estimators
@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e6, 0), (1, 1e9), (1e300, 0)])
def test_predictions_follow_affine_transform_of_outcome(estimator_class, scale, shift):
    X, y = make_data(500)
    y = np.round(y * 1024) / 1024
    means, std_errors = estimator_class().fit(X, y).predict(X_TEST, return_std=True)
    transformed_means, transformed_errors = (
        estimator_class().fit(X, y * scale + shift).predict(X_TEST, return_std=True)
    )
    np.testing.assert_allclose((transformed_means - shift) / scale, means, atol=1e-5)
    np.testing.assert_allclose(transformed_errors / scale, std_errors, rtol=1e-5)


@parametrize_estimators
def test_one_outlier_keeps_accuracy_on_most_rows(estimator_class):
    X, y = make_data(3000)
    y[7] = 1e6
    assert (
        np.median(np.abs(estimator_class().fit(X, y).predict(X_TEST) - compute_true_mean(X_TEST)))
        < 0.3
    )


@parametrize_estimators
def test_mean_of_zero_inflated_outcome_is_unbiased(estimator_class):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(20_000, 3))
    y = (rng.random(20_000) < 0.1 * X[:, 0]) * rng.lognormal(5, 1, 20_000)
    assert estimator_class().fit(X, y).predict(X).mean() == pytest.approx(y.mean(), rel=0.1)


@parametrize_estimators
def test_xor_is_fitted(estimator_class):
    X = np.random.default_rng(0).integers(0, 2, (1000, 4))
    y = X[:, 0] ^ X[:, 1]
    assert np.abs(estimator_class().fit(X, y).predict(X) - y).mean() < 0.1


@parametrize_estimators
@pytest.mark.parametrize("row_count", [1, 2, 3, 50])
def test_constant_outcome_is_predicted_exactly(estimator_class, row_count):
    means, std_errors = (
        estimator_class()
        .fit(X_TEST[:row_count], np.full(row_count, 0.1))
        .predict(X_TEST, return_std=True)
    )
    assert (means == 0.1).all()
    assert (np.isnan(std_errors) if row_count == 1 else ~(std_errors > 0)).all()


@parametrize_estimators
@pytest.mark.parametrize("invalid_value", [np.nan, np.inf])
def test_non_finite_outcome_or_weight_raises_error_with_row(estimator_class, invalid_value):
    X, y = make_data(50)
    values = np.where(np.arange(50) == 17, invalid_value, 1.0)
    for method in (estimator_class().fit, estimator_class().fit(X, y).reestimate):
        for arguments in ((values,), (y, values)):
            with pytest.raises(ValueError, match="row 17"):
                method(X, *arguments)


@parametrize_estimators
@pytest.mark.parametrize("level", [0, 1, 95, np.nan])
def test_level_outside_unit_interval_is_rejected(estimator_class, level):
    with pytest.raises(ValueError, match="level"):
        estimator_class().fit(*make_data(50)).confidence_interval(X_TEST, level)
