"""Honest standard errors on copies of rows and on entities, without explicit groups."""

import numpy as np
import polars as pl
import pytest

import densewood as dw


@pytest.mark.parametrize("estimator_class", [dw.HonestTreeRegressor, dw.HonestForestRegressor])
def test_repeated_rows_give_the_intervals_of_the_clean_table(estimator_class):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(600, 3))
    y = X[:, 0] + rng.normal(size=600)
    clean = estimator_class().fit(X, y)
    repeated = estimator_class().fit(np.tile(X, (5, 1)), np.tile(y, 5))
    assert repeated.dependence_.rows() == [("duplicates", [], 600)]
    assert clean.dependence_.is_empty()
    widths = [np.diff(model.confidence_interval(X)).mean() for model in (clean, repeated)]
    assert widths[1] == pytest.approx(widths[0], rel=0.15)
    expected = clean.reestimate(X, -y).confidence_interval(X)
    actual = clean.reestimate(np.tile(X, (5, 1)), np.tile(-y, 5)).confidence_interval(X)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize("estimator_class", [dw.HonestTreeRegressor, dw.HonestForestRegressor])
def test_intervals_cover_with_a_daily_feature_and_a_day_effect(estimator_class):
    coverages = []
    for seed in range(4):
        rng, day = np.random.default_rng(seed), np.arange(150).repeat(24)
        X = pl.DataFrame({"humidity": rng.uniform(size=150)[day], "wind": rng.random(len(day))})
        y = rng.normal(size=150)[day] + 0.5 * rng.normal(size=len(day))
        low, high = estimator_class().fit(X, y).confidence_interval(X).T
        coverages.append(np.mean(~((low > 0) | (high < 0))))
    assert np.mean(coverages) > 0.88


def test_tree_finds_entities_in_a_table_whose_bins_come_from_a_sample():
    rng, day = np.random.default_rng(0), np.arange(1000).repeat(24)
    X = np.c_[rng.uniform(size=1000)[day], rng.random(len(day))]
    noise = rng.normal(size=len(day))
    assert dw.HonestTreeRegressor().fit(X, noise).dependence_.is_empty()
    model = dw.HonestTreeRegressor().fit(X, rng.normal(size=1000)[day] + noise)
    assert model.dependence_["type"].to_list() in (["key"], ["runs"])
