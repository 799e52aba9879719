"""The default forest's densities are smooth where the true ones are, and sharp where those are."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import densewood as dw

Forest = dw.PartitionForestRegressor


@pytest.mark.parametrize("noise", [stats.norm(), stats.t(4)], ids=["normal", "student"])
def test_density_of_a_small_table_is_close_to_the_true_one(noise):
    rng, excess_losses = np.random.default_rng(0), []
    for _ in range(4):
        X, errors = rng.random((2400, 2)), noise.rvs(2400, random_state=rng)
        y = 4 * X[:, 0] + errors
        predicted = Forest().fit(X[:400], y[:400]).predict_distribution(X[400:])
        excess_losses.append(np.mean(noise.logpdf(errors[400:]) - predicted.logpdf(y[400:])))
    assert np.mean(excess_losses) < 0.055


def test_the_gap_between_two_narrow_modes_stays_empty():
    rng = np.random.default_rng(1)
    X = rng.random((1000, 2))
    y = 5 * (rng.random(1000) < 0.3) + rng.normal(0, 0.1, 1000)
    predicted = Forest(center=True).fit(X, y).predict_distribution(X[:200])
    assert np.mean(predicted.cdf(4) - predicted.cdf(1)) < 0.02
    assert np.mean(predicted.cdf(1)) == pytest.approx(np.mean(y < 1), abs=0.02)


@pytest.mark.parametrize("tree_count", [8, 28])
def test_fixed_modes_get_the_uncentered_forest_with_few_trees_too(tree_count):
    """With 8 trees, most rows are in the bags of both of a forest's pilot trees."""
    rng = np.random.default_rng(2)
    X = rng.random((2000, 2))
    y = np.floor(3 * X[:, 0] + 2 * rng.random(2000)) ** 2 + rng.normal(0, 0.05, 2000)
    choices = Forest(n_estimators=tree_count).fit(X, y).choices_
    assert choices.filter(~pl.nth(0))["weight"].sum() >= 0.5


def test_the_sharpest_rows_are_not_overcovered():
    # One table's coverage in a quintile varies by about 0.02.
    coverages = []
    for rng in map(np.random.default_rng, range(3)):
        X = rng.random((12_000, 2))
        is_peak = rng.random(len(X)) < np.clip(1.2 - 2 * X[:, 0], 0, 0.9)
        y = np.where(is_peak, 0.02, 1.0) * rng.normal(size=len(X))
        model = Forest(center=True).fit(X[:5000], y[:5000])
        predicted = model.predict_distribution(X[5000:])
        is_covered = abs(predicted.pit(y[5000:], random_state=0) - 0.5) < 0.25
        coverages.append(is_covered[np.argsort(predicted.std())].reshape(5, -1).mean(axis=1))
    np.testing.assert_allclose(np.mean(coverages, axis=0), 0.5, atol=0.04)
    restored = pickle.loads(pickle.dumps(model)).predict_distribution(X[5000:5500])
    np.testing.assert_array_equal(restored.quantile(0.3), predicted.quantile(0.3)[:500])
