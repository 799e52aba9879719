"""With no informative feature, a partition model agrees with the classical estimators."""

import numpy as np
import pytest

import densewood as dw
from support.censoring import (
    censor_right,
    create_survival_array,
    estimate_kaplan_meier,
    estimate_turnbull,
)

ROW_COUNT = 1500
ESTIMATORS = [dw.PartitionForestRegressor, dw.PartitionTreeRegressor]


def predict_marginal_cdf(y, points, estimator=dw.PartitionForestRegressor, weights=None, **params):
    X = np.random.default_rng(9).normal(size=(len(y), 2))
    model = estimator(**params).fit(X if weights is None else 0 * X, y, weights)
    return model.predict_distribution(X[:300]).cdf_grid(points).mean(axis=0)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_right_censoring_agrees_with_kaplan_meier_and_leaves_the_rest_in_the_tail(estimator):
    rng = np.random.default_rng(0)
    times = rng.gamma(rng.choice([2, 30], ROW_COUNT)) / 3
    limits = np.minimum(rng.exponential(12, ROW_COUNT), 10)
    points = np.linspace(0.2, 10, 12)
    expected = estimate_kaplan_meier(np.minimum(times, limits), times < limits, points)
    assert expected[-1] > 0.2
    actual = 1 - predict_marginal_cdf(censor_right(times, limits), points, estimator)
    np.testing.assert_allclose(actual, expected, atol=0.02)


def test_tied_integer_times_of_scikit_survival_agree_with_kaplan_meier():
    rng = np.random.default_rng(1)
    times, limits = rng.geometric(0.25, ROW_COUNT), rng.integers(1, 7, ROW_COUNT)
    observed, has_event, points = np.minimum(times, limits), times <= limits, np.arange(1, 7)
    actual = 1 - predict_marginal_cdf(create_survival_array(has_event, observed), points)
    np.testing.assert_allclose(
        actual, estimate_kaplan_meier(observed, has_event, points), atol=0.015
    )


@pytest.mark.parametrize("min_entry", [0, 1])
def test_delayed_entry_agrees_with_kaplan_meier_from_the_lowest_entry(min_entry):
    rng = np.random.default_rng(2)
    times, entries = 3 * rng.weibull(1.5, 3000), min_entry + rng.choice([0, 1, 2.5], 3000)
    times, entries = times[times > entries], entries[times > entries]
    limits = entries + rng.exponential(4, len(times))
    points = np.linspace(0.5, 6, 12)
    expected = estimate_kaplan_meier(np.minimum(times, limits), times < limits, points, entries)
    actual = 1 - predict_marginal_cdf(censor_right(times, limits, entries), points)
    np.testing.assert_allclose(actual, expected, atol=0.025)


def test_left_censoring_agrees_with_the_mirrored_kaplan_meier():
    rng = np.random.default_rng(3)
    values, limits = rng.normal(size=ROW_COUNT), rng.uniform(-1, 1, ROW_COUNT)
    observed, points = np.maximum(values, limits), np.linspace(-0.8, 2, 8)
    y = dw.make_censored(np.where(values > limits, values, -np.inf), observed)
    expected = estimate_kaplan_meier(-observed, values > limits, -points)
    np.testing.assert_allclose(predict_marginal_cdf(y, points), expected, atol=0.02)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_interval_censoring_agrees_with_turnbull(estimator):
    rng = np.random.default_rng(4)
    times = rng.gamma(rng.choice([3, 14], ROW_COUNT)) / 2
    visits = np.cumsum(rng.integers(1, 4, (ROW_COUNT, 4)), axis=1)
    visits = np.column_stack([np.zeros(ROW_COUNT), visits, np.full(ROW_COUNT, np.inf)])
    indices, rows = (visits < times[:, None]).sum(axis=1), np.arange(ROW_COUNT)
    lower, upper, points = visits[rows, indices - 1], visits[rows, indices], np.arange(1, 10)
    actual = predict_marginal_cdf(dw.make_censored(lower, upper), points, estimator)
    np.testing.assert_allclose(actual, estimate_turnbull(lower, upper, points), atol=0.025)


def test_a_life_table_with_frequency_weights_agrees_with_kaplan_meier():
    times, has_event = np.tile(np.arange(1.0, 7.0), 2), np.arange(12) < 6
    weights = np.array([90.0, 150, 80, 60, 30, 10, 400, 20, 300, 10, 40, 200])
    y, points = create_survival_array(has_event, times), np.arange(1, 7)
    expected = estimate_kaplan_meier(times, has_event, points, weights=weights)
    np.testing.assert_allclose(
        1 - predict_marginal_cdf(y, points, weights=weights), expected, atol=0.015
    )
