"""Tail indices, gross errors and inferred bounds, against known distributions."""

import numpy as np
import pytest
from scipy import stats

import densewood as dw
from support.generators import make_features

ESTIMATORS = {
    "forest": lambda: dw.PartitionForestRegressor(n_estimators=20),
    "uncentered": lambda: dw.PartitionForestRegressor(n_estimators=20, center=False),
    "tree": dw.PartitionTreeRegressor,
}
parametrize_estimators = pytest.mark.parametrize("make_model", ESTIMATORS.values(), ids=ESTIMATORS)


def fit_marginal(y, **parameters):
    model = dw.PartitionTreeRegressor(max_leaves=1, center=False, **parameters)
    return model.fit(np.zeros((len(y), 1)), y).predict_distribution([[0]])


@pytest.mark.parametrize("truth", [stats.pareto(1.5), stats.t(3), stats.norm()])
@pytest.mark.parametrize("sign", [1, -1])
def test_extreme_quantiles_match_true_distribution(truth, sign):
    samples = sign * truth.rvs((41, 3000), random_state=np.random.default_rng(0))
    tail_masses = np.array([1e-4, 1e-5])
    levels = 1 - tail_masses if sign > 0 else tail_masses
    quantiles = [sign * fit_marginal(y).quantile(levels)[0] for y in samples]
    np.testing.assert_allclose(np.median(quantiles, axis=0), truth.isf(tail_masses), rtol=0.35)


def test_light_tail_gives_outlier_a_moderate_log_density():
    assert fit_marginal(np.random.default_rng(0).normal(size=3000)).logpdf(20) > -35


def test_variance_is_infinite_only_for_unbounded_heavy_tail():
    X, rng = make_features(4000, seed=0)
    y = rng.pareto(1.1, 4000) * (rng.random(4000) < 0.5)
    dist = fit_marginal(y)
    assert dist.var() == dist.std() == np.inf
    assert dist.mode() == 0
    assert dist.mean() == pytest.approx(y.mean(), rel=0.08)
    assert np.isfinite(fit_marginal(y, outcome=dw.Continuous(0, 1e7, [0])).var())
    joint = ESTIMATORS["forest"]().fit(X, np.c_[y, rng.normal(size=4000)])
    assert (np.isinf(joint.predict_distribution(X[:3]).cov()) == [[1, 0], [0, 0]]).all()


@parametrize_estimators
@pytest.mark.parametrize(
    "compute_scale",
    [lambda x: 1, lambda x: np.exp(3 * stats.norm.ppf(x)), lambda x: 1 + 999 * (x > 0.99)],
    ids=["constant", "lognormal", "small segment"],
)
def test_mixture_of_scales_has_finite_variance(make_model, compute_scale):
    X, rng = make_features(2000, seed=0)
    y = compute_scale(X[:, 0]) * rng.lognormal(0, 1, 2000)
    assert np.isfinite(make_model().fit(X, y).predict_distribution(X[:50]).std()).all()


@pytest.mark.parametrize("rate", [0.05, 2])
@pytest.mark.parametrize("seed", range(3))
def test_clustered_residuals_have_finite_variance(rate, seed):
    rng = np.random.default_rng(seed)
    y = rng.poisson(rate, 1000) + rng.normal(0, 1e-3, 1000)
    assert fit_marginal(y).std() == pytest.approx(y.std(), rel=0.25)


@parametrize_estimators
@pytest.mark.parametrize("errors", [[1e6], [-1e6], [1e3, 1e6, 1e6]])
@pytest.mark.parametrize("decimals", [0, 6])
def test_gross_errors_do_not_move_other_means(make_model, errors, decimals):
    X, rng = make_features(1000, seed=0)
    y = np.round(2 * X[:, 0] + rng.uniform(size=1000), decimals)
    errors = errors if decimals else errors[-1:]
    means = make_model().fit(X, np.r_[errors, y[len(errors) :]]).predict(X)
    assert means.mean() == pytest.approx(y.mean(), rel=0.03)


def test_totals_row_beside_heavy_tail_is_ignored():
    y = np.random.default_rng(0).lognormal(0, 1.5, 1000)
    assert fit_marginal(np.append(y, y.sum())).mean() == pytest.approx(y.mean(), rel=0.1)


def test_small_segment_keeps_its_large_values():
    X, rng = make_features(1000, seed=0)
    is_large = np.arange(1000) < 15
    X, y = np.c_[X, is_large], rng.uniform(1, 2, 1000) * np.where(is_large, 1000, 1)
    assert ESTIMATORS["forest"]().fit(X, y).predict(X[:15]).mean() == pytest.approx(1500, rel=0.3)


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (stats.beta(5, 2), 1),
        (stats.beta(2, 4), 1),
        (stats.beta(5, 2, scale=100), 100),
        (stats.beta(5, 2, scale=1e-3), None),
        (stats.beta(5, 2, scale=80), None),
        (stats.norm(50, 12), None),
    ],
)
def test_upper_bound_is_inferred_only_for_proportions(truth, expected):
    dist = fit_marginal(truth.rvs(1000, random_state=np.random.default_rng(0)))
    assert dist.outcome.upper == expected
    assert dist.quantile(1 - 1e-9) <= (expected or np.inf)
    assert np.isfinite(dist.logpdf(101))


def test_std_does_not_underflow():
    y = np.random.default_rng(0).normal(size=300)
    assert fit_marginal(y * 1e-279).std() * 1e279 == pytest.approx(fit_marginal(y).std())


@pytest.mark.parametrize("decimals", [0, 6])
def test_calibration_past_inferred_bound_covers_exactly(decimals):
    X, rng = make_features(999, seed=0)
    y = np.round(rng.gamma(2, 10, 999), decimals)
    model = dw.PartitionTreeRegressor().fit(X[:500], y[:500])
    X, y = X[500:], y[500:] * rng.choice([1, -1], 499, p=[0.8, 0.2])
    interval = model.calibrate(X, y).predict_interval(X, 0.9)
    assert np.isfinite(interval).all()
    assert 450 / 499 <= dw.metrics.coverage(y, interval) < (0.903 if decimals else 0.92)
