"""Many noise features, or high-cardinality ones, do not reduce a partition model's accuracy."""

import numpy as np
import pytest

import densewood as dw
from support import generators


def compute_log_loss(model, X, y):
    return -model.predict_distribution(X).logpdf(y).mean()


@pytest.mark.parametrize(
    "model",
    [
        dw.PartitionTreeRegressor(),
        dw.PartitionForestRegressor(),
        dw.PartitionForestRegressor(center=False),
    ],
    ids=repr,
)
@pytest.mark.parametrize("level_count", [100, 1000])
def test_categorical_noise_features_have_little_effect_on_log_loss(model, level_count):
    X, y = generators.make_normal(5000, seed=0)
    baseline_loss = compute_log_loss(
        model.set_params(categorical_features=None).fit(X[:3000], y[:3000]), X[3000:], y[3000:]
    )
    X = np.column_stack([X, np.random.default_rng(0).integers(level_count, size=(5000, 2))])
    model.set_params(categorical_features=[-2, -1]).fit(X[:3000], y[:3000])
    assert compute_log_loss(model, X[3000:], y[3000:]) < baseline_loss + 0.05


def test_high_cardinality_feature_can_determine_shape():
    rng = np.random.default_rng(0)
    level = rng.integers(100, size=6000)
    y = np.where(level % 2, 1, -1) * (rng.exponential(size=6000) - 1)
    model = dw.PartitionForestRegressor(categorical_features=[0]).fit(level[:, None], y)
    medians = model.predict(np.arange(100)[:, None], quantiles=0.5)
    truth = np.where(np.arange(100) % 2, 1, -1) * (np.log(2) - 1)
    assert np.abs(medians - truth).mean() < 0.12


def test_wide_table_keeps_feature_that_only_affects_shape():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 150))
    y = 2 * X[:, 0] + np.sign(X[:, 5]) * (rng.exponential(size=4000) - 1)
    auto, full = (
        dw.PartitionForestRegressor(max_features=max_features).fit(X[:2000], y[:2000])
        for max_features in ("auto", 0.7)
    )
    assert auto.shape_importances_[5] > 10 * np.delete(auto.shape_importances_, 5).max()
    assert (
        compute_log_loss(auto, X[2000:], y[2000:])
        < compute_log_loss(full, X[2000:], y[2000:]) + 0.03
    )
