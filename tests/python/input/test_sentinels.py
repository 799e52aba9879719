"""A rare code for "not measured" does not share a bin with real values."""

import pickle

import numpy as np
import pytest

import densewood as dw


def assert_values_are_isolated(x, sentinels):
    """A tree can separate the `sentinels` exactly only if no bin mixes them with other values."""
    is_sentinel = np.isin(x, sentinels)
    model = dw.BoostingRegressor(
        n_estimators=1, learning_rate=1.0, min_samples_leaf=1, early_stopping=False
    )
    predictions = model.fit(x[:, None], is_sentinel * 1.0).predict(x[:, None])
    assert predictions[is_sentinel].min() > 0.5
    assert predictions[~is_sentinel].max() < 0.01


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize(
    "sentinels", [[-99999], [9_999_999], [-1], [-9, -8, -7], [-99999, 9_999_999], [9999]], ids=str
)
def test_sentinel_has_own_bin(sentinels, dtype):
    x = np.random.default_rng(0).uniform(0, 100_000, 10_000).astype(dtype)
    x[: 12 * len(sentinels)] = sentinels * 12
    assert_values_are_isolated(x, sentinels)


def test_sentinel_is_separated_from_frequent_value():
    x = np.random.default_rng(0).normal(size=10_000).clip(0)
    x[:10] = -99999
    assert_values_are_isolated(x, [-99999])


def test_sentinel_that_binning_subsample_misses_has_own_bin():
    x = np.random.default_rng(0).random(400_000)
    x[[5, 100_000, 300_001]] = -99999
    assert_values_are_isolated(x, [-99999])


def test_honest_forest_isolates_sentinel_with_fewer_rows_than_a_leaf():
    rng = np.random.default_rng(0)
    x, is_sentinel = rng.uniform(0, 10, 8000), np.arange(8000) < 30
    y = np.where(is_sentinel, 50, x) + rng.normal(size=8000)
    model = dw.HonestForestRegressor(n_estimators=40).fit(
        np.where(is_sentinel, -999, x)[:, None], y
    )
    assert model.predict([[-999], [0.01]]) == pytest.approx([50, 0], abs=3)


@pytest.mark.parametrize(("sentinel", "count"), [(-99999, 4), (999, 20)])
def test_sentinel_leaves_linear_signal_as_precise_as_missing_value(sentinel, count):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (1200, 3))
    mean = X @ [3, 2, 1]
    y, errors = mean[:1000] + 0.3 * rng.normal(size=1000), []
    for value in (sentinel, np.nan):
        X[:count, 0] = value
        model = dw.PartitionForestRegressor(n_estimators=5).fit(X[:1000], y)
        errors.append(np.std(pickle.loads(pickle.dumps(model)).predict(X[1000:]) - mean[1000:]))
    assert errors[0] < 1.5 * errors[1]
