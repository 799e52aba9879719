"""`exposure` and `offset` in partition regressors, against the distributions that generated y."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import densewood as dw

Forest = dw.PartitionForestRegressor
ESTIMATORS = {
    "forest": Forest,
    "uncentered": lambda **params: Forest(center=False, n_estimators=10, **params),
    "honest": lambda **params: Forest(honest=True, n_estimators=10, **params),
    "tree": dw.PartitionTreeRegressor,
}
# Each draws outcomes with the given means, in its own way.
OUTCOMES = {
    "counts": lambda rng, mean: rng.poisson(mean),
    "large counts": lambda rng, mean: rng.poisson(500 * mean),
    "amounts with zeros": lambda rng, mean: rng.gamma(2 * rng.poisson(mean), 0.5),
    "integer amounts": lambda rng, mean: np.ceil(rng.gamma(2 * rng.poisson(mean), 250)),
    "structural zeros": lambda rng, mean: (
        mean * rng.gamma(8, 1 / 4, len(mean)) * (rng.random(len(mean)) < 0.5)
    ),
    "positive": lambda rng, mean: rng.gamma(20 * mean, 1 / 20),
    "signed": lambda rng, mean: rng.normal(mean, 0.5 * np.sqrt(mean)),
}


def draw_policies(rng, row_count):
    X = pl.DataFrame(
        {"age": rng.uniform(0, 1, row_count), "years": rng.uniform(0.05, 1, row_count)}
    )
    return X, 0.4 * 2 ** X["age"].to_numpy()


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("outcome", OUTCOMES)
def test_the_mean_is_proportional_to_the_exposure(estimator, outcome):
    rng = np.random.default_rng(0)
    X, rate = draw_policies(rng, 4000)
    y = OUTCOMES[outcome](rng, rate * X["years"].to_numpy())
    model = ESTIMATORS[estimator](exposure="years").fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.06)
    full_year = model.predict(X[:50].with_columns(years=1.0))
    for years in (1 / 365, 0.3, 2.0, 100.0):
        np.testing.assert_allclose(
            model.predict(X[:50].with_columns(years=years)), years * full_year, rtol=1e-6
        )
    assert model.feature_importances_[1] == 0


@pytest.mark.parametrize("dispersion", [1e-9, 1.0])
def test_counts_are_thinned_and_compounded(dispersion):
    rng = np.random.default_rng(1)
    X, rate = draw_policies(rng, 20_000)
    y = rng.poisson(rate * X["years"].to_numpy() * rng.gamma(1 / dispersion, dispersion, len(X)))
    model = Forest(exposure="years").fit(X, y)
    for years in (1 / 365, 0.5, 4.0):
        mean = 0.4 * np.sqrt(2) * years
        predicted = model.predict_distribution(pl.DataFrame({"age": [0.5], "years": [years]}))
        expected = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean))
        np.testing.assert_allclose(predicted.sf(0), expected.sf(0), rtol=0.07)
        np.testing.assert_allclose(
            predicted.cdf_grid(range(12))[0], expected.cdf(range(12)), atol=0.04
        )
        np.testing.assert_allclose(predicted.var(), expected.var(), rtol=0.15)


@pytest.mark.parametrize(
    ("outcome", "expected"),
    [("amounts with zeros", -np.expm1(-0.4 * np.sqrt(2) / 50)), ("structural zeros", 0.5)],
)
def test_a_short_exposure_thins_events_but_not_structural_zeros(outcome, expected):
    rng = np.random.default_rng(2)
    X, rate = draw_policies(rng, 8000)
    model = Forest(exposure="years").fit(X, OUTCOMES[outcome](rng, rate * X["years"].to_numpy()))
    predicted = model.predict_distribution(pl.DataFrame({"age": [0.5], "years": [1 / 50]}))
    np.testing.assert_allclose(predicted.sf(0), expected, rtol=0.1)


def test_a_weak_relativity_is_not_flattened():
    rng = np.random.default_rng(3)
    X, rate = draw_policies(rng, 40_000)
    X = X.with_columns(noise=rng.random(len(X)), area=rng.choice(list("ABCDEF"), len(X)))
    y = rng.gamma(rng.poisson(0.3 * rate * X["years"].to_numpy()), 1000)
    model = Forest(exposure="years").fit(X, y)
    young, old = (model.predict(X[:500].with_columns(age=age)).sum() for age in (0.0, 1.0))
    assert old / young == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_an_offset_is_added_to_the_mean(estimator):
    rng = np.random.default_rng(4)
    X = pl.DataFrame({"x": rng.random(2000), "forecast": rng.normal(0, 100, 2000)})
    y = X["forecast"] + 3 * X["x"] + rng.normal(size=2000)
    model = ESTIMATORS[estimator](offset="forecast").fit(X, y)
    new = X[:100].with_columns(forecast=1e4)
    np.testing.assert_allclose(model.predict(new), 1e4 + 3 * new["x"], atol=0.3)
    assert np.diff(model.predict_interval(new)).mean() == pytest.approx(2 * 1.645, rel=0.1)


@pytest.mark.parametrize("outcome", ["counts", "amounts with zeros"])
def test_an_offset_is_a_rate_per_unit_of_exposure(outcome):
    rng = np.random.default_rng(5)
    X, _ = draw_policies(rng, 8000)
    X = X.with_columns(tariff=rng.uniform(0.2, 2, len(X)))
    y = OUTCOMES[outcome](rng, (X["years"] * (X["tariff"] + 0.3)).to_numpy())
    model = Forest(exposure="years", offset="tariff").fit(X, y)
    low, high = (
        model.predict(X[:100].with_columns(years=2.0, tariff=tariff)) for tariff in (1.0, 1.5)
    )
    np.testing.assert_allclose(high - low, 1.0, rtol=1e-6)
    assert low.mean() == pytest.approx(2.6, rel=0.05)


def test_a_correction_does_not_take_a_low_offset_almost_to_zero():
    # The true corrections are factors, so their sum overshoots where all three are low.
    rng = np.random.default_rng(7)
    factors = rng.normal(size=(6000, 3))
    X = pl.DataFrame(factors).with_columns(tariff=rng.choice([70.0, 150.0, 300.0], 6000))
    means = X["tariff"].to_numpy() * np.exp(0.3 * factors.sum(axis=1))
    y = means * rng.gamma(0.3, 1 / 0.3, 6000)
    predicted = Forest(offset="tariff", n_estimators=4).fit(X, y).predict(X)
    assert np.min(predicted / means) > 0.2
    assert predicted.sum() == pytest.approx(y.sum(), rel=0.03)


@pytest.mark.parametrize(
    "y", [[2.0], [0, 0, 0], [0, 3, 1], [1.5, -2.0, 0.5], [0.0] * 29 + [7.5]], ids=str
)
def test_proportion_holds_on_tiny_tables(y):
    X = pl.DataFrame({"x": np.arange(len(y)), "years": np.linspace(0.5, 1, len(y))})
    model = Forest(exposure="years").fit(X, y)
    one, three = (model.predict(X.with_columns(years=years)) for years in (1.0, 3.0))
    np.testing.assert_allclose(three, 3 * one, rtol=1e-6, atol=1e-12)


def test_reestimate_updates_the_level_of_the_rate():
    rng = np.random.default_rng(6)
    X, rate = draw_policies(rng, 4000)
    mean = rate * X["years"].to_numpy()
    later = rng.poisson(2 * mean)
    model = Forest(exposure="years").fit(X, rng.poisson(mean)).reestimate(X, later)
    assert model.predict(X).sum() == pytest.approx(later.sum())


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_saved_model_predicts_the_same_values(outcome, tmp_path):
    rng = np.random.default_rng(7)
    X, rate = draw_policies(rng, 600)
    model = Forest(exposure="years", n_estimators=4).fit(
        X, OUTCOMES[outcome](rng, rate * X["years"].to_numpy())
    )
    model.save(tmp_path / "model.dw")
    assert dw.load(tmp_path / "model.dw").predict_frame(X).equals(model.predict_frame(X))


@pytest.mark.parametrize("parameter", ["exposure", "offset"])
def test_a_rare_segment_keeps_its_mean(parameter):
    rng = np.random.default_rng(8)
    X = pl.DataFrame({"is_large": np.arange(6000) < 40, "known": rng.uniform(0.5, 1, 6000)})
    mean = X["known"].to_numpy() * np.where(X["is_large"], 1000, 1)
    model = Forest(**{parameter: "known"}).fit(X, mean + 0.1 * rng.normal(size=6000))
    assert model.predict(X[:40]).mean() == pytest.approx(mean[:40].mean(), rel=0.1)
    assert model.predict(X[40:]).mean() == pytest.approx(mean[40:].mean(), rel=0.1)


def test_overdispersed_counts_keep_their_zeros():
    rng = np.random.default_rng(9)
    X, _ = draw_policies(rng, 20_000)
    y = rng.poisson(X["years"].to_numpy() * rng.gamma(1 / 30, 30, len(X)))
    predicted = (
        Forest(exposure="years").fit(X, y).predict_distribution(X[:20].with_columns(years=5.0))
    )
    assert predicted.pmf(0).mean() == pytest.approx((1 + 30 * 5) ** (-1 / 30), abs=0.03)


def test_rare_events_are_fitted_with_their_zeros():
    rng = np.random.default_rng(1)
    X = pl.DataFrame({"age": rng.integers(18, 80, 30_000), "years": rng.uniform(0.01, 1, 30_000)})
    y = rng.poisson(4 * X["years"] / X["age"])
    model = Forest(exposure="years", n_estimators=4).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.02)
