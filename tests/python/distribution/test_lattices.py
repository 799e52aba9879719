"""An outcome on a lattice behaves as its integer index does, in other units."""

import pickle

import numpy as np
import pytest

import densewood as dw
from support.generators import make_features

LEVELS = [0.001, 0.3, 0.5, 0.999]


def make_indices(row_count=500):
    X, rng = make_features(row_count, seed=0)
    return X, np.round(20 * X[:, 0] + rng.normal(0, 5, row_count))


@pytest.mark.parametrize(("step", "origin"), [(5, 0), (10, 3), (0.25, 0), (1, 0.5), (0.05, 0)])
@pytest.mark.parametrize("center", [False, True])
def test_lattice_is_equivalent_to_its_indices(step, origin, center, tmp_path):
    X, indices = make_indices()
    y = origin + step * indices
    model = dw.PartitionForestRegressor(n_estimators=5, center=center)
    expected = model.fit(X, indices).predict_distribution(X[:20])
    model.fit(X, y).save(tmp_path / "model.dw")
    assert model.outcome_ == dw.Integer(step=step, origin=origin)
    dist = pickle.loads(pickle.dumps(dw.load(tmp_path / "model.dw").predict_distribution(X[:20])))

    for query in (
        lambda d: d.quantile(LEVELS),
        lambda d: d.sample(20, random_state=0),
        lambda d: d.mean(),
        lambda d: d.mode(),
    ):
        np.testing.assert_allclose((query(dist) - origin) / step, query(expected), atol=1e-5)
    np.testing.assert_allclose(dist.std() / step, expected.std(), rtol=1e-5)
    np.testing.assert_allclose(dist.crps(y[:20]) / step, expected.crps(indices[:20]), rtol=1e-5)
    np.testing.assert_allclose(dist.cdf(y[:20]), expected.cdf(indices[:20]), rtol=1e-5)
    np.testing.assert_allclose(dist.to_frame()["density"], expected.to_frame()["density"], 1e-4)
    assert dist[0].pmf(dist[0].hdr()["high"][0]) > 0
    np.testing.assert_allclose(dist.to_frame()["low"], origin + step * expected.to_frame()["low"])
    grid = origin + step * np.arange(-1000, 1000)
    np.testing.assert_allclose(dist[[0] * len(grid)].pmf(grid).sum(), 1)
    assert (dist.pmf(origin + step / 5) == 0).all()
    np.testing.assert_array_equal(dist.logpdf(origin + step / 5), dist.logpdf(origin))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        ([2, 4, 8, 10], dw.Integer(lower=0)),
        ([0] * 200 + [50_000], dw.Integer(lower=0)),
        ([0, 2, 4] * 40, dw.Integer(0, 4, step=2)),
        (np.arange(40) * 5 + 7, dw.Integer(lower=2, step=5, origin=2)),
        (np.arange(200) / 10, dw.Continuous(lower=0)),
    ],
)
def test_step_is_inferred_only_from_evidence(y, expected):
    assert dw.PartitionTreeRegressor().fit(np.zeros((len(y), 1)), y).outcome_ == expected


def test_declared_lattice_gives_exact_decimals_and_rejects_other_values():
    X, indices = make_indices()
    model = dw.PartitionTreeRegressor(outcome=dw.Integer(-3, 5, step=0.1)).fit(X, indices * 0.1)
    draws = model.predict_distribution(X).sample(5, random_state=0)
    np.testing.assert_array_equal(draws, draws.round(1))
    with pytest.raises(ValueError, match=r"multiples of 0\.1"):
        model.reestimate(X, indices * 0.1 + 0.03)
    with pytest.raises(ValueError, match="step must be"):
        model.set_params(outcome=dw.Integer(step=0)).fit(X, indices)


def test_reestimated_and_calibrated_intervals_stay_on_lattice():
    X, indices = make_indices(900)
    y = 5 * indices
    model = dw.PartitionTreeRegressor().fit(X[:300], y[:300]).reestimate(X[300:600], y[300:600] + 1)
    interval = model.calibrate(X[600:], y[600:]).predict_interval(X[600:], 0.9)
    assert (interval % 5 == 0).all()
    assert dw.metrics.coverage(y[600:], interval) >= 0.9


@pytest.mark.parametrize("center", [False, True])
def test_joint_distribution_stays_on_lattice(center):
    X, indices = make_indices()
    Y = np.c_[5 * indices, indices + np.random.default_rng(1).normal(size=500)]
    model = dw.PartitionForestRegressor(n_estimators=10, center=center).fit(X, Y)
    dist = model.predict_distribution(X[:2])
    draws = dist[0].sample(20_000, random_state=0).to_numpy()[:, -2:]
    assert (draws[:, 0] % 5 == 0).all()
    np.testing.assert_allclose(dist.cov()[:, 0, 0], dist.marginal(0).var(), rtol=1e-4)
    np.testing.assert_allclose(dist.cov()[0], np.cov(draws.T), rtol=0.1)
    assert np.isfinite(dist.logpdf(Y[:2] + 1)).all()


def test_density_plot_has_a_stem_at_each_lattice_value():
    from matplotlib.figure import Figure

    X, indices = make_indices()
    dist = dw.PartitionTreeRegressor().fit(X, 5 * indices).predict_distribution(X[:1])
    assert (np.diff(dist.plot(Figure().subplots()).lines[0].get_xdata()) == 5).all()
