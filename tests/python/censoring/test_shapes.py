"""Censoring does not distort distributions outside a normal location and scale family."""

import numpy as np
import pytest
from scipy import special, stats

import densewood as dw
from support.censoring import censor_right

LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
X_TEST = np.random.default_rng(9).normal(size=(1000, 2))


def fit_forest(X, y):
    return dw.PartitionForestRegressor(n_estimators=12).fit(X, y)


@pytest.mark.parametrize("side", ["right", "left"])
def test_narrow_modes_whose_weights_depend_on_a_feature_stay_narrow(side):
    rng, sign = np.random.default_rng(0), 1 if side == "right" else -1
    X = rng.normal(size=(5000, 2))
    is_upper = rng.random(5000) < special.ndtr(X[:, 1])
    values = rng.normal(X[:, 0] + np.where(is_upper, 2, -2), 0.5)
    y = censor_right(values, rng.normal(X[:, 0] + 0.7, 2.5))
    assert np.isinf(y["upper"]).mean() > 0.4
    if side == "left":
        y = dw.make_censored(-y["upper"], -y["lower"])
    quantiles = sign * fit_forest(X, y).predict(X_TEST, quantiles=LEVELS)[:, ::sign]
    weights, centers = special.ndtr(X_TEST[:, 1:]), X_TEST[:, :1]
    coverage = weights * stats.norm.cdf(quantiles, centers + 2, 0.5)
    coverage += (1 - weights) * stats.norm.cdf(quantiles, centers - 2, 0.5)
    np.testing.assert_allclose(coverage.mean(axis=0), LEVELS, atol=0.025)


def test_crossing_survival_curves_have_the_true_limited_means():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(5000, 2))
    times = np.exp(0.4 * X[:, 0]) * rng.weibull(np.where(X[:, 1] > 0, 3, 1))
    model = fit_forest(X, censor_right(times, rng.exponential(np.exp(0.3 + 0.5 * X[:, 1]))))
    shapes, scales = np.where(X_TEST[:, 1] > 0, 3, 1), np.exp(0.4 * X_TEST[:, 0])
    grid = (np.arange(250)[:, None] + 0.5) / 100
    expected = 2.5 * stats.weibull_min.sf(grid, shapes, scale=scales).mean()
    actual = model.predict_distribution(X_TEST).clip(upper=2.5).mean().mean()
    assert actual == pytest.approx(expected, rel=0.03)


def test_zeros_that_depend_on_another_feature_do_not_bias_capped_claims():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(5000, 2))
    has_claim = rng.random(5000) < special.expit(1 + 1.2 * X[:, 1])
    losses = has_claim * rng.lognormal(0.6 * X[:, 0] - 0.3 * X[:, 1], 0.8)
    y = censor_right(losses, rng.choice([0.3, 0.6, 2, 10], 5000, p=[0.35, 0.3, 0.2, 0.15]))
    predicted = fit_forest(X, y).predict_distribution(X)
    expected = losses.clip(max=3).mean()
    assert predicted.clip(upper=3).mean().mean() == pytest.approx(expected, rel=0.03)


def test_limits_that_track_a_precise_mean_do_not_raise_the_quantiles():
    def compute_means(X):
        return 5 * X[:, 0] + 3 * np.sin(2 * X[:, 1])

    rng = np.random.default_rng(3)
    X = rng.normal(size=(3000, 2))
    y = censor_right(rng.normal(compute_means(X), 0.5), rng.normal(compute_means(X) + 0.2))
    quantiles = fit_forest(X, y).predict(X_TEST, quantiles=LEVELS)
    coverage = stats.norm.cdf(quantiles, compute_means(X_TEST)[:, None], 0.5).mean(axis=0)
    np.testing.assert_allclose(coverage, LEVELS, atol=0.03)
