"""Under default settings, rows of low weight are fitted where no row of high weight is near."""

import numpy as np
import pytest

import densewood as dw
from support.estimators import ALL_CASES, add_noise, parametrize_cases, predict_signal


def make_extreme_weights(high_weight_fraction, integer_weights):
    """Features, a signal and weights, with a step in the signal among the rows of low weight."""
    rng = np.random.default_rng(0)
    has_high_weight, x = rng.random(2000) < high_weight_fraction, rng.random(2000)
    weights = np.where(has_high_weight, 1e12, 1)
    weights = weights * (1 if integer_weights else rng.uniform(1, 2, 2000))
    signal = np.where(has_high_weight, 2, np.sign(x - 0.5))
    return np.column_stack([has_high_weight, x]), signal, weights


@parametrize_cases(ALL_CASES)
@pytest.mark.parametrize("high_weight_fraction", [0.02, 0.5])
@pytest.mark.parametrize("integer_weights", [True, False])
def test_noisy_low_weight_rows_are_fitted_by_default_beside_weights_1e12_times_as_large(
    case, high_weight_fraction, integer_weights
):
    X, signal, weights = make_extreme_weights(high_weight_fraction, integer_weights)
    y = case.make_target(np.where(X[:, 0], signal, add_noise(signal)))
    model = type(case.make_estimator())().fit(X, y, weights)
    assert np.quantile(np.abs(predict_signal(model, X) - signal)[X[:, 0] == 0], 0.75) < 0.2


@parametrize_cases(ALL_CASES)
@pytest.mark.parametrize(
    ("high_weight_fraction", "integer_weights"),
    [(0.02, True), (0.5, True), (0.5, False), (0.8, False), (0.9, True)],
)
def test_low_weight_rows_keep_their_signal_beside_weights_1e12_times_as_large(
    case, high_weight_fraction, integer_weights
):
    X, signal, weights = make_extreme_weights(high_weight_fraction, integer_weights)
    model = type(case.make_estimator())().fit(X, case.make_target(signal), weights)
    assert np.abs(predict_signal(model, X) - signal)[X[:, 0] == 0].mean() < 0.1


@pytest.mark.parametrize("column", ["flag", "level", "range"])
def test_any_type_of_column_may_identify_a_few_rows_of_high_weight(column):
    X, signal, weights = make_extreme_weights(0.005, True)
    is_high, noise = X[:, 0] > 0, np.random.default_rng(1).random(len(X))
    values = {
        "flag": is_high,
        "level": np.where(is_high, "a", np.where(noise < 0.5, "b", "c")),
        "range": np.where(is_high, 0.1 * noise, np.sign(noise - 0.5) + noise),
    }[column]
    X = {"x": X[:, 1], column: values}
    errors = np.abs(dw.HonestForestRegressor().fit(X, signal, weights).predict(X) - signal)
    assert errors[~is_high].mean() < 0.1


@pytest.mark.parametrize("estimator", [dw.HonestForestRegressor, dw.PartitionForestRegressor])
def test_high_weights_decide_where_no_feature_identifies_their_rows(estimator):
    X, signal, weights = make_extreme_weights(0.1, True)
    predictions = estimator().fit(X[:, 1:], signal, weights).predict(X[:, 1:])
    np.testing.assert_allclose(predictions, 2, atol=0.05)


@pytest.mark.parametrize("params", [{}, {"honest": True, "honest_fraction": 0}], ids=repr)
@pytest.mark.parametrize("outcome", ["number", "class", "two numbers"])
def test_reestimate_keeps_the_signal_of_low_weight_rows(outcome, params):
    X, signal, weights = make_extreme_weights(0.5, False)
    is_class, noisy = outcome == "class", add_noise(signal)
    y = {"number": noisy, "class": signal, "two numbers": np.column_stack([noisy, noisy[::-1]])}
    estimator = dw.PartitionForestClassifier if is_class else dw.PartitionForestRegressor
    model = estimator(n_estimators=6, center=False, **params).fit(X, y[outcome], weights)
    predictions = model.reestimate(X, y[outcome], weights).predict(X).reshape(len(X), -1)[:, 0]
    assert np.abs(predictions - signal)[X[:, 0] == 0].mean() < 0.2
