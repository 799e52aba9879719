"""Presets, and the learners that fit what trees cannot, against known functions and densities."""

import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from scipy.stats import norm

import densewood as dw
from support.generators import compute_coverage

PRESETS = ["fast", "default", "accurate"]


def compute_signal(X):
    """A smooth function of oblique directions, with a standard deviation of about 1."""
    return np.sin(X[:, 0] + X[:, 1] - X[:, 2]) + 0.6 * X[:, 2] * X[:, 3]


def make_smooth(row_count, seed, noise=0.02):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1.7, 1.7, (row_count, 5))
    return X, compute_signal(X) + rng.normal(0, noise, row_count)


@cache
def get_smooth_model(preset):
    return dw.PartitionForestRegressor(preset=preset).fit(*make_smooth(600, 0))


def compute_rmse(actual, expected):
    return np.sqrt(np.mean((actual - expected) ** 2))


def test_each_preset_is_more_accurate_than_the_faster_one():
    X, y = make_smooth(2000, 1)
    fast, default, accurate = (
        get_smooth_model(preset).predict_distribution(X).crps(y).mean() for preset in PRESETS
    )
    assert accurate < default < 0.8 * fast


@pytest.mark.parametrize("preset", PRESETS)
def test_intervals_cover_a_smooth_outcome(preset):
    X, y = make_smooth(2000, 1)
    assert 0.86 < compute_coverage(get_smooth_model(preset).predict_interval(X, 0.9), y) < 0.96


def test_large_table_is_fitted_to_within_its_noise():
    model = dw.PartitionForestRegressor().fit(*make_smooth(3000, 0))
    X, _ = make_smooth(2000, 1)
    assert compute_rmse(model.predict(X), compute_signal(X)) < 0.02


def test_many_noise_features_do_not_narrow_the_intervals_of_a_small_table():
    """A kernel that was trained on the rows that validate it would overfit them."""
    coverages = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(1200, 25))
        y = np.tanh(X[:, 0] + X[:, 1]) + rng.normal(0, 0.5, 1200)
        model = dw.PartitionForestRegressor().fit(X[:200], y[:200])
        coverages.append(compute_coverage(model.predict_interval(X[200:], 0.9), y[200:]))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("class_count", [2, 4])
def test_classifier_fits_a_smooth_boundary(class_count):
    X, _ = make_smooth(3000, 0)
    scores = 3 * np.outer(compute_signal(X), np.linspace(-1, 1, class_count))
    scores[:, 1:-1] += 2 * X[:, [0]] * X[:, [4]]
    expected = softmax(scores, axis=1)
    y = (expected.cumsum(axis=1) < np.random.default_rng(1).uniform(size=(3000, 1))).sum(axis=1)
    divergences = []
    for preset in ["fast", "default"]:
        model = dw.PartitionForestClassifier(preset=preset).fit(X[:1000], y[:1000])
        actual = model.predict_proba(X[1000:])
        divergences.append((expected[1000:] * np.log(expected[1000:] / actual)).sum(axis=1).mean())
    assert divergences[1] < 0.75 * divergences[0]


def test_classifier_matches_a_logistic_regression_on_its_own_model():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 12))
    expected = expit(X.sum(axis=1) * 0.6)
    y = rng.uniform(size=3000) < expected
    actual, reference = (
        compute_rmse(model.fit(X[:800], y[:800]).predict_proba(X[800:])[:, 1], expected[800:])
        for model in (dw.PartitionForestClassifier(), LogisticRegression())
    )
    assert actual < 1.4 * reference


def test_joint_model_uses_the_same_learners():
    X, y = make_smooth(2600, 0)
    outcomes = pl.DataFrame({"a": y, "b": np.random.default_rng(1).normal(y, 0.05)})
    model = dw.PartitionForestRegressor().fit(X[:600], outcomes[:600])
    assert compute_rmse(model.predict(X[600:]), compute_signal(X[600:])[:, None]) < 0.08


@pytest.mark.parametrize("step", [0.0001, 0.1, 1 / 7])
def test_few_evenly_spaced_values_move_with_the_location(step):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2600, 4))
    means = 1.5 * X.sum(axis=1) - 20
    indices = np.round(rng.normal(means, 0.7))
    model = dw.PartitionForestRegressor().fit(X[:600], indices[:600] * step)
    assert model.outcome_.step == pytest.approx(step)
    expected = norm.cdf(indices + 0.5, means, 0.7) - norm.cdf(indices - 0.5, means, 0.7)
    actual = model.predict_distribution(X[600:]).logpdf(indices[600:] * step)
    assert np.mean(np.log(expected[600:]) - actual) < 0.1


@pytest.mark.parametrize("preset", PRESETS)
def test_preset_survives_saving_and_any_thread_count(preset, tmp_path):
    model, (X, _) = get_smooth_model(preset), make_smooth(50, 1)
    model.save(tmp_path / "model.dw")
    refitted = dw.PartitionForestRegressor(preset=preset, n_jobs=3).fit(*make_smooth(600, 0))
    for other in [dw.load(tmp_path / "model.dw"), pickle.loads(pickle.dumps(model)), refitted]:
        assert other.preset == preset
        np.testing.assert_array_equal(other.predict(X, [0.1, 0.9]), model.predict(X, [0.1, 0.9]))
    np.testing.assert_array_equal(model.predict(X[7:8]), model.predict(X)[7:8])


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_explicit_parameters_override_the_preset(preset):
    model = dw.PartitionForestRegressor(preset=preset, n_estimators=5, smoothing=7, center=False)
    choices = model.fit(*make_smooth(100, 0)).choices_
    assert choices.select("centred", "trees", "smoothing").rows() == [(False, 5, 7)]


def test_unknown_preset_is_rejected():
    with pytest.raises(ValueError, match=r"preset.*fast.*accurate.*best"):
        dw.PartitionForestRegressor(preset="best").fit(*make_smooth(20, 0))


@pytest.mark.parametrize("preset", ["fast", "default"])
def test_rare_distant_segment_keeps_its_mean(preset):
    rng = np.random.default_rng(0)
    x, is_rare = rng.uniform(size=10_000), np.arange(10_000) < 30
    y = np.where(is_rare, 5, x) + rng.normal(0, 0.1, len(x))
    model = dw.PartitionForestRegressor(preset=preset).fit(np.c_[x, is_rare], y)
    assert model.predict(np.array([[0.5, 1]])) == pytest.approx(5, rel=0.15)


@pytest.mark.parametrize("is_smooth", [True, False])
def test_rounds_boosted_beside_the_process_do_not_depend_on_threads(is_smooth):
    rng = np.random.default_rng(0)
    X = rng.random((2200, 4))
    signal = (
        np.sin(3 * X.sum(axis=1)) if is_smooth else (X > 0.6).sum(axis=1) % 2 + X[:, 0] * 9 // 1
    )
    y = signal + 0.02 * rng.normal(size=len(X))
    one, three = (
        dw.PartitionForestRegressor(n_estimators=2, n_jobs=count).fit(X, y) for count in (1, 3)
    )
    # Boosting ends after its first 100 rounds or so only if the process outweighs it.
    assert (one.center_rounds_ < 110) == is_smooth
    np.testing.assert_array_equal(one.predict(X[:200]), three.predict(X[:200]))
