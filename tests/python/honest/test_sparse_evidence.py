"""Honest models on many small category levels and on rare outcomes, against known means."""

import pickle

import numpy as np
import polars as pl
import pytest

import densewood as dw


def make_level_data(row_counts, level_std, seed):
    """Return X, y and the true mean, for levels with these `row_counts` and normal effects."""
    rng = np.random.default_rng(seed)
    level = rng.permutation(np.repeat(np.arange(len(row_counts)), row_counts))
    x = rng.uniform(size=len(level))
    mean = level_std * rng.normal(size=len(row_counts))[level] + x
    return pl.DataFrame({"level": level.astype(str), "x": x}), mean + rng.normal(size=len(x)), mean


def compute_is_covered(model, X, mean):
    low, high = model.confidence_interval(X).T
    return (low <= mean) & (mean <= high)


def test_forest_size_is_linear_in_the_level_count():
    forest = dw.HonestForestRegressor(n_estimators=8)
    small, large = (
        len(pickle.dumps(forest.fit(*make_level_data([6] * level_count, 2.0, 0)[:2])))
        for level_count in (1000, 8000)
    )
    assert large < 10 * small


@pytest.mark.parametrize("level_std", [0.3, 2.0])
def test_forest_intervals_cover_levels_of_ten_rows(level_std):
    X, y, mean = make_level_data([10] * 400, level_std, 1)
    forest = dw.HonestForestRegressor().fit(X, y)
    assert 0.9 < compute_is_covered(forest, X, mean).mean() < 0.995
    restored = pickle.loads(pickle.dumps(forest))
    np.testing.assert_array_equal(restored.confidence_interval(X), forest.confidence_interval(X))


def test_forest_intervals_follow_the_size_of_a_level():
    row_counts = np.repeat([2, 8, 100], [300, 200, 40])
    X, y, mean = make_level_data(row_counts, 1.0, 2)
    forest = dw.HonestForestRegressor().fit(X, y)
    sizes = row_counts[X["level"].cast(int).to_numpy()]
    predictions, std_errors = forest.predict(X, return_std=True)
    for rows in (sizes == 2, sizes == 8, sizes == 100):
        actual_error = np.sqrt(np.mean((predictions - mean)[rows] ** 2))
        assert std_errors[rows].mean() == pytest.approx(actual_error, rel=0.2)


def test_forest_interval_of_an_unseen_level_spans_the_levels():
    X, y, mean = make_level_data([20] * 100, 2.0, 3)
    forest = dw.HonestForestRegressor().fit(X, y)
    assert compute_is_covered(forest, X.with_columns(level=pl.lit("new")), mean).mean() > 0.9


def test_levels_without_an_effect_leave_forest_intervals_narrow():
    X, y, _ = make_level_data([10] * 400, 0.0, 4)
    assert dw.HonestForestRegressor().fit(X, y).predict(X, return_std=True)[1].mean() < 0.2


@pytest.mark.parametrize("sign", [1, -1])
def test_tree_intervals_cover_the_mean_of_a_few_rare_amounts(sign):
    coverages = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, y = rng.uniform(size=(500, 3)), (rng.random(500) < 0.05) * rng.gamma(1, 20, 500)
        tree = pickle.loads(pickle.dumps(dw.HonestTreeRegressor().fit(X, sign * y)))
        coverages.append(compute_is_covered(tree, X, sign).mean())
    assert 0.93 < np.mean(coverages) < 0.99


def test_forest_intervals_cover_the_rate_of_a_rare_event():
    coverages = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = rng.uniform(size=(500, 3)), rng.random(500) < 0.03
        forest = pickle.loads(pickle.dumps(dw.HonestForestRegressor().fit(X, y)))
        coverages.append(compute_is_covered(forest, X, 0.03).mean())
    assert np.mean(coverages) > 0.92
