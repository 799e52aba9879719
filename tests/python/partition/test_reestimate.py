"""`reestimate` shrinks few rows toward the fit, and follows rows that show a change."""

import copy
import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import log_loss

import densewood as dw


def draw_data(rng, outcome, row_count, shift=0.0):
    X = rng.random((row_count, 3))
    mean = 3 * X[:, 0] + shift
    y = mean + (0.3 + X[:, 1]) * rng.normal(size=row_count)
    if outcome == "classes":
        return X, np.digitize(y, [1, 2.5])
    if outcome == "claims":
        return X, (rng.random(row_count) < 0.15 + 0.3 * shift) * rng.gamma(2, 1 + X[:, 0])
    if outcome == "counts":
        return X + np.array([0, 0, 0.5]), rng.poisson(
            0.1 * (1 + mean) * (1 + shift) * (X[:, 2] + 0.5)
        )
    if outcome == "joint":
        return X, y[:, None] + 0.4 * rng.normal(size=(row_count, 5))
    return X, y


def compute_loss(model, X, y):
    if hasattr(model, "predict_proba"):
        return log_loss(y, model.predict_proba(X))
    dist = model.predict_distribution(X)
    if y.ndim > 1:
        return np.exp(-dist.logpdf(y).mean() / y.shape[1])
    return dist.crps(y).mean()


MODELS = {
    "tree": ("numbers", dw.PartitionTreeRegressor()),
    "forest": ("numbers", dw.PartitionForestRegressor(n_estimators=10)),
    "uncentered": ("numbers", dw.PartitionForestRegressor(n_estimators=10, center=False)),
    "hurdle": ("claims", dw.PartitionForestRegressor(n_estimators=10)),
    "exposure": ("counts", dw.PartitionForestRegressor(n_estimators=10, exposure=2)),
    "tree classifier": ("classes", dw.PartitionTreeClassifier()),
    "forest classifier": ("classes", dw.PartitionForestClassifier(n_estimators=10)),
    "joint": ("joint", dw.PartitionForestRegressor(n_estimators=5, center=False)),
}


@cache
def get_fitted_model(name):
    outcome, model = MODELS[name]
    return outcome, model.fit(*draw_data(np.random.default_rng(0), outcome, 1500))


def compute_loss_ratio(name, row_count, shift, seed):
    """The loss on new rows after `reestimate`, relative to that before."""
    (outcome, model), rng = get_fitted_model(name), np.random.default_rng(seed)
    updated = copy.copy(model).reestimate(*draw_data(rng, outcome, row_count, shift))
    test_set = draw_data(rng, outcome, 300, shift)
    return compute_loss(updated, *test_set) / compute_loss(model, *test_set)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("row_count", [1, 30, 200])
def test_few_rows_of_the_same_distribution_do_no_harm(name, row_count):
    assert np.mean([compute_loss_ratio(name, row_count, 0, seed) for seed in (1, 2)]) < 1.01


@pytest.mark.parametrize("name", MODELS)
def test_fewer_rows_than_the_fit_follow_a_changed_distribution(name):
    assert compute_loss_ratio(name, 400, shift=1.5, seed=1) < 0.9


@pytest.mark.parametrize("name", ["hurdle", "exposure"])
def test_few_rows_without_a_claim_keep_the_means(name):
    outcome, model = get_fitted_model(name)
    X, _ = draw_data(np.random.default_rng(1), outcome, 200)
    updated = copy.copy(model).reestimate(X[:10], np.zeros(10))
    np.testing.assert_allclose(updated.predict(X), model.predict(X), rtol=0.05)


def test_model_with_pooled_fractional_weights_can_be_loaded():
    rng = np.random.default_rng(0)
    (X, y), weights = draw_data(rng, "numbers", 40), rng.lognormal(0, 4, 40)
    model = dw.PartitionForestRegressor(center=False).fit(X, y, weights)
    model.reestimate(X[:7], y[:7], weights[:7])
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_joint_model_with_a_hurdle_accepts_a_single_group():
    X, y = draw_data(np.random.default_rng(0), "claims", 300)
    Y = np.column_stack([y, y + X[:, 1]])
    model = dw.PartitionForestRegressor(preset="fast").fit(X, Y)
    expected = model.predict(X).mean(axis=0)
    model.reestimate(X[:5], Y[:5], groups=np.zeros(5))
    np.testing.assert_allclose(model.predict(X).mean(axis=0), expected, rtol=0.1)


def test_short_run_of_correlated_rows_does_little_harm():
    (outcome, model), rng = get_fitted_model("forest"), np.random.default_rng(1)
    X, test_set = draw_data(rng, outcome, 30)[0], draw_data(rng, outcome, 300)
    excursion = np.sin(np.linspace(0, np.pi, 30)) * (0.3 + X[:, 1]) * 2
    updated = copy.copy(model).reestimate(X, 3 * X[:, 0] + excursion)
    assert compute_loss(updated, *test_set) < 1.02 * compute_loss(model, *test_set)


def test_honest_model_counts_few_rows_alone():
    X, y = draw_data(np.random.default_rng(0), "numbers", 600)
    tree = dw.PartitionTreeRegressor(honest=True, max_leaves=6).fit(X, y)
    assert tree.reestimate(X[:30], y[:30]).leaves()["n_xy"].sum() == 30


def test_recent_rows_update_the_prediction_of_future_dates():
    rng, days = np.random.default_rng(0), np.arange(2400) // 4
    X = pl.DataFrame({"day": pl.Series(days, dtype=pl.Int32).cast(pl.Date), "x": rng.random(2400)})
    level = np.cumsum(rng.normal(0, 0.15, 600))[days]
    y = level + 2 * X["x"].to_numpy() + rng.normal(0, np.where(days < 500, 0.3, 1.2))
    model = dw.PartitionForestRegressor(n_estimators=10).fit(X[:2000], y[:2000])
    assert model.score_novelty(X[2200:]).min() > 0.5
    before = dw.metrics.coverage(y[2200:], model.predict_interval(X[2200:]))
    model.reestimate(X[2000:2200], y[2000:2200])
    assert dw.metrics.coverage(y[2200:], model.predict_interval(X[2200:])) > before + 0.2
