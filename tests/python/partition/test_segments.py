"""Predictions are right for each segment of a table, against the distribution that generated it."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats

import densewood as dw

Forest = dw.PartitionForestRegressor
UNCENTERED = [Forest(center=False, n_estimators=20), dw.PartitionTreeRegressor()]


def draw_two_segments(rng, row_count, scale_ratio, signal=0.0):
    X = np.c_[rng.random((row_count, 2)), rng.random(row_count) < 0.5]
    scale = np.where(X[:, 2], scale_ratio, 1.0)
    mean = scale * signal * np.sin(5 * X[:, 0])
    return X, mean + scale * rng.normal(size=row_count), mean, scale


@pytest.mark.parametrize("signal", [0, 2])
@pytest.mark.parametrize("scale_ratio", [10, 1e3, 1e5])
def test_each_segment_gets_its_own_scale(scale_ratio, signal):
    rng = np.random.default_rng(0)
    X, y, _, _ = draw_two_segments(rng, 3000, scale_ratio, signal)
    X_new, _, mean, scale = draw_two_segments(rng, 400, scale_ratio, signal)
    predicted = Forest().fit(X, y).predict_distribution(X_new)
    for segment in (scale == 1, scale > 1):
        assert np.median((predicted.std() / scale)[segment]) == pytest.approx(1, rel=0.15)
        assert np.mean(np.abs((predicted.mean() - mean) / scale)[segment]) < 0.3


@pytest.mark.parametrize("estimator", UNCENTERED, ids=repr)
@pytest.mark.parametrize("scale_ratio", [10, 1e3, 1e5])
def test_narrow_segment_keeps_its_tails_without_a_location_model(estimator, scale_ratio):
    X, y, _, scale = draw_two_segments(np.random.default_rng(0), 3000, scale_ratio)
    predicted = estimator.fit(X, y).predict_distribution(X[scale == 1][:300])
    assert np.median(predicted.std()) == pytest.approx(1, rel=0.15)
    assert np.median(predicted.quantile(0.99)) == pytest.approx(stats.norm.ppf(0.99), rel=0.2)


@pytest.mark.parametrize("estimator", [Forest(), *UNCENTERED], ids=repr)
def test_small_series_beside_large_ones_get_their_own_mean_and_width(estimator):
    rng = np.random.default_rng(1)
    series = np.tile(np.arange(40), 100)
    level = np.geomspace(1, 1e5, 40)[series]
    X = pl.DataFrame({"id": series.astype(str), "lag": level * rng.lognormal(0, 0.05, 4000)})
    estimator.fit(X, level * rng.lognormal(0, 0.2, 4000))
    is_small = series < 8
    predicted = estimator.predict_distribution(X.filter(is_small))
    width = np.diff(predicted.quantile([0.05, 0.95]))[:, 0] / level[is_small]
    assert width.mean() == pytest.approx(np.ptp(stats.lognorm(0.2).interval(0.9)), rel=0.2)
    assert np.mean(predicted.mean() / level[is_small]) == pytest.approx(np.exp(0.02), rel=0.06)


def test_means_of_mostly_zero_amounts_follow_the_severity():
    rng = np.random.default_rng(2)
    X = rng.random((30_000, 2))
    severity = np.exp(4 * X[:, 0])
    y = severity * rng.gamma(2, 0.5, len(X)) * (rng.random(len(X)) < 0.05)
    model = Forest().fit(X, y)
    for decile in (X[:, 0] < 0.1, X[:, 0] > 0.9):
        predicted = model.predict_distribution(X[decile])
        assert predicted.mean().sum() / (0.05 * severity[decile].sum()) == pytest.approx(
            1, rel=0.15
        )
        assert predicted.pmf(0).mean() == pytest.approx(0.95, abs=0.01)


@pytest.mark.parametrize("estimator", UNCENTERED, ids=repr)
@pytest.mark.parametrize(("row_count", "nonzero_fraction"), [(5000, 1), (20_000, 0.15)])
def test_skewed_means_keep_their_range_without_a_location_model(
    estimator, row_count, nonzero_fraction
):
    rng = np.random.default_rng(2)
    X = rng.random((row_count, 2))
    severity = np.exp(4 * X[:, 0])
    y = severity * rng.gamma(1, 1, row_count) * (rng.random(row_count) < nonzero_fraction)
    means = pickle.loads(pickle.dumps(estimator.fit(X, y))).predict(X)
    assert means.sum() == pytest.approx(y.sum(), rel=0.03)
    for decile in (X[:, 0] < 0.1, X[:, 0] > 0.9):
        expected = nonzero_fraction * severity[decile].sum()
        assert means[decile].sum() == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize("estimator", UNCENTERED, ids=repr)
def test_outer_deciles_of_rare_lognormal_amounts_keep_their_means(estimator):
    rng, ratios = np.random.default_rng(7), []
    for _ in range(3):
        X = rng.random((20_000, 2))
        severity = np.exp(4 * X[:, 0])
        y = severity * rng.lognormal(-0.5, 1, len(X)) * (rng.random(len(X)) < 0.1)
        estimator.fit(X, y)
        deciles = X[:, 0] < 0.1, X[:, 0] > 0.9
        ratios.append([estimator.predict(X[rows]).sum() / severity[rows].sum() for rows in deciles])
    lowest, highest = np.mean(ratios, axis=0) / 0.1
    assert lowest == pytest.approx(1, rel=0.15)
    assert highest == pytest.approx(1, rel=0.25)


def test_reestimate_updates_the_probability_of_a_frequent_atom():
    rng = np.random.default_rng(3)
    X = rng.random((4000, 2))
    amounts = rng.gamma(2, 1, 4000) * (rng.random(4000) < np.repeat([0.7, 0.3], 2000))
    model = Forest().fit(X[:2000], amounts[:2000]).reestimate(X[2000:], amounts[2000:])
    assert model.predict_distribution(X[:200]).pmf(0).mean() == pytest.approx(0.7, abs=0.03)


def test_a_totals_row_does_not_move_the_other_means():
    rng = np.random.default_rng(4)
    X = rng.uniform(400, 2500, (800, 2))
    y = X.sum(axis=1) + rng.normal(0, 30, 800)
    model = Forest().fit(np.vstack([X, X.sum(axis=0)]), np.append(y, y.sum()))
    np.testing.assert_allclose(model.predict(X), X.sum(axis=1), rtol=0.02)


@pytest.mark.parametrize("noise", [1e-3, 1e-6])
def test_a_precise_linear_signal_is_fitted_to_its_noise(noise):
    rng = np.random.default_rng(5)
    X = pl.DataFrame(
        {"a": rng.normal(size=3000), "b": rng.random(3000), "c": rng.choice(list("xyz"), 3000)}
    )
    y = (3 * X["a"] - X["b"] + (X["c"] == "y").cast(pl.Float64)).to_numpy() + noise * rng.normal(
        size=3000
    )
    model = Forest().fit(X[:1500], y[:1500])
    assert np.std(model.predict(X[1500:]) - y[1500:]) == pytest.approx(noise, rel=0.15)
    coverage = dw.metrics.coverage(y[1500:], model.predict_interval(X[1500:]))
    assert coverage == pytest.approx(0.9, abs=0.03)


def test_a_linear_fit_to_many_noise_features_keeps_coverage():
    rng, coverages = np.random.default_rng(6), []
    for _ in range(10):
        X, y = rng.normal(size=(1200, 60)), rng.normal(size=1200)
        intervals = Forest().fit(X[:200], y[:200]).predict_interval(X[200:])
        coverages.append(dw.metrics.coverage(y[200:], intervals))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.025)
