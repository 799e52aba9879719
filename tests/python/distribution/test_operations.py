"""Arithmetic, `exp`, `clip` and `truncate`, against the same operations on a row's quantiles."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats

import densewood as dw
from support.distributions import OUTCOME_TYPES, predict_rows

parametrize_outcomes = pytest.mark.parametrize("outcome_type", OUTCOME_TYPES)
FACTORS = np.array([2.0, -0.1, 0.0, 3.0, -7.0, 1 / 3])
LEVELS = (np.arange(20_000) + 0.5) / 20_000
#: Each applies to a distribution and to a matrix of its values, with `a` as the per-row operand.
CHAINS = {
    "deductible": lambda y, a: (y - 0.7).clip(0, 1.6),
    "per row": lambda y, a: (a * y + 0.1).clip(-2.5, 3 + abs(a)) / 3,
    "negated": lambda y, a: (1 - y.clip(-1, 6)).clip(-3.3, None).clip(None, 0.8),
    "nested": lambda y, a: y.clip(1.2, 2.6).clip(1.4, 2.9) * -2,
    "outside": lambda y, a: y.clip(0, 1).clip(2.5, 4) - a,
    "exp": lambda y, a: 5 - np.exp(y.clip(-2, 3.5) / 2).clip(1.1, None),
    "exp twice": lambda y, a: np.exp(-np.exp(y.clip(-2, 2) * a / 7)),
}


@parametrize_outcomes
@pytest.mark.parametrize("chain", CHAINS.values(), ids=CHAINS)
def test_every_statistic_matches_transformed_quantiles(outcome_type, chain):
    source = predict_rows(outcome_type)
    dist = chain(source, FACTORS)
    values = np.sort(chain(source.quantile(LEVELS), FACTORS[:, None]), axis=1)
    np.testing.assert_allclose(dist.quantile(LEVELS), values, rtol=1e-9, atol=1e-9)
    tolerance = {"rtol": 0, "atol": 3e-4 * np.ptp(values)}
    np.testing.assert_allclose(dist.mean(), values.mean(axis=1), **tolerance)
    np.testing.assert_allclose(dist.std(), values.std(axis=1), rtol=0.01, atol=tolerance["atol"])
    for y in (values[:, 0], values[:, 9000], values[:, -1], values[:, 9000] + 0.01):
        errors = values - y[:, None]
        np.testing.assert_allclose(dist.cdf(y), np.mean(errors <= 0, axis=1), atol=1e-4)
        np.testing.assert_allclose(dist.sf(y), np.mean(errors > 0, axis=1), atol=1e-4)
        np.testing.assert_allclose(dist.pmf(y), np.mean(errors == 0, axis=1), atol=1e-4)
        excess = errors.clip(0).mean(axis=1)
        np.testing.assert_allclose(dist.expected_excess(y), excess, **tolerance)
        crps = 2 * (excess - (errors * LEVELS).mean(axis=1))
        np.testing.assert_allclose(dist.crps(y), crps, **tolerance)
    frame = dist.to_frame()
    np.testing.assert_allclose(np.bincount(frame["row"], frame["mass"]), 1)
    for row, low, high in dist.hdr(0.8).group_by("row").agg("low", "high").iter_rows():
        is_inside = np.abs(values[row, :, None].clip(low, high) - values[row, :, None]) < 1e-12
        assert is_inside.any(axis=1).mean() > 0.799
    assert (dist.pdf(dist.mode()) > 0).all()


@parametrize_outcomes
def test_affine_map_is_exact(outcome_type):
    source, factors = predict_rows(outcome_type), np.where(FACTORS == 0, 1e-9, FACTORS)
    dist, y = factors * source + 5 * factors, source.ppf(0.87)
    z, scales = factors * y + 5 * factors, np.abs(factors)
    np.testing.assert_allclose(dist.mean(), factors * (source.mean() + 5), rtol=1e-11)
    np.testing.assert_allclose(dist.var(), scales**2 * source.var(), rtol=1e-10)
    # The source's own CRPS loses digits in the far segments of a heavy tail.
    tolerance = 1e-4 if outcome_type == "heavy-tailed" else 1e-10
    np.testing.assert_allclose(dist.crps(z), scales * source.crps(y), rtol=tolerance)
    log_slopes = np.where(source.pmf(y) > 0, 0, np.log(scales))
    np.testing.assert_allclose(dist.logpdf(z), source.logpdf(y) - log_slopes, rtol=1e-10)


def test_clipped_bound_is_an_atom_with_a_left_limit():
    source = predict_rows("heavy-tailed")
    dist = (source - 0.1).clip(0, 3)
    np.testing.assert_allclose(dist.logpdf(3), np.log(source.sf(3.1)))
    np.testing.assert_allclose(dist.cdf(np.nextafter(3, 0)), source.cdf(3.1))
    np.testing.assert_allclose(dist.mean(), np.subtract(*map(source.expected_excess, [0.1, 3.1])))
    assert (dist.quantile([0, 1]) == [0, 3]).all()
    assert (dist.logpdf(3.5) == -np.inf).all()
    assert np.isfinite(dist.var()).all()
    assert np.isinf((-source).clip(upper=0).var()).all()
    assert np.isfinite(source.clip(upper=1e100).var()).all()


@parametrize_outcomes
@pytest.mark.parametrize("closed", ["both", "left", "right", "none"])
def test_truncation_is_conditional_probability(outcome_type, closed):
    source = predict_rows(outcome_type)
    lower, middle, upper = source.quantile([0.1, 0.9, 0.99]).T
    dist = source.truncate(lower, upper, closed=closed)
    below = source.cdf(lower) - (closed in ("both", "left")) * source.pmf(lower)
    inside = source.cdf(upper) - (closed in ("left", "none")) * source.pmf(upper) - below
    np.testing.assert_allclose(dist.cdf(middle), (source.cdf(middle) - below) / inside)
    np.testing.assert_allclose(dist.pdf(middle), source.pdf(middle) / inside)
    assert (dist.pdf(upper + 1) == 0).all()
    mirrored = {"left": "right", "right": "left"}.get(closed, closed)
    np.testing.assert_allclose(
        (-source).truncate(-upper, -lower, closed=mirrored).mean(), -dist.mean()
    )


def test_truncation_far_in_the_tail_keeps_precision():
    source = predict_rows("continuous")
    lower = source.ppf(1 - 1e-9)
    expected = lower + source.expected_excess(lower) / source.sf(lower)
    np.testing.assert_allclose(source.truncate(lower).mean(), expected, rtol=1e-3)


@pytest.mark.parametrize("sigma", [0.2, 1.0])
def test_exp_recovers_lognormal(sigma):
    log_y = np.random.default_rng(0).normal(8, sigma, 4000)
    model = dw.PartitionForestRegressor(n_estimators=8).fit(np.zeros((4000, 1)), log_y)
    source, truth = model.predict_distribution([[0]]), stats.lognorm(sigma, scale=np.exp(8))
    dist, levels = source.exp(), [1e-9, 0.5, 0.9999]
    np.testing.assert_allclose(dist.quantile(levels), np.exp(source.quantile(levels)), rtol=1e-9)
    np.testing.assert_allclose(dist.logpdf(np.exp(8.1)), source.logpdf(8.1) - 8.1)
    assert dist.mean() == pytest.approx(truth.mean(), rel=0.04)
    assert dist.std() == pytest.approx(truth.std(), rel=0.2)
    assert truth.ppf(0.01) < dist.mode() < truth.ppf(0.7)
    assert dist.cdf(0) == dist.pdf(-1) == 0
    assert (-source).exp().mean() == pytest.approx(np.exp(sigma**2 / 2 - 8), rel=0.04)


def test_exp_keeps_atoms_and_integers():
    amounts = predict_rows("zero-inflated")
    np.testing.assert_allclose(np.expm1(amounts / 9).pmf(0), amounts.pmf(0))
    counts = predict_rows("integer")
    np.testing.assert_allclose((2**counts).pmf(8), counts.pmf(3))
    assert np.isfinite(counts.exp().mean()).all()


def test_outcome_type_follows_operations():
    counts, amounts = predict_rows("integer"), predict_rows("zero-inflated")
    assert (5 * counts + 2).outcome == dw.Integer(lower=2, step=5, origin=2)
    assert (counts - np.arange(6)).outcome == dw.Integer(lower=-5)
    assert counts.truncate(0.5, 4, closed="left").outcome == dw.Integer(1, 3)
    assert counts.clip(upper=2.5).outcome == dw.Continuous(0, 2.5, [2.5])
    assert (amounts - 1).clip(0, 9).outcome == dw.Continuous(0, 9, [0, 9])
    assert (counts * FACTORS)[3].outcome == dw.Integer(lower=0, step=3)


@pytest.mark.parametrize("convert", [list, np.array, pd.Series, pl.Series])
def test_operand_may_be_any_vector(convert):
    source, operand = predict_rows("continuous"), convert(FACTORS)
    np.testing.assert_allclose((source - operand).mean(), source.mean() - FACTORS)
    if convert is not pl.Series:  # Its operators never defer to the right operand.
        np.testing.assert_allclose((operand - source).mean(), FACTORS - source.mean())
        np.testing.assert_allclose((operand * source).mean(), FACTORS * source.mean())
        np.testing.assert_allclose((operand + source).mean(), FACTORS + source.mean())


@parametrize_outcomes
def test_result_is_sliced_and_pickled(outcome_type):
    source = predict_rows(outcome_type)
    totals = (source * FACTORS).sum(by=[0, 1, 2, 0, 1, 2])
    for dist in (source.truncate(upper=9).exp() * FACTORS, (totals - [1, 2, 3]).clip(0)):
        expected = dist.quantile([0.1, 0.9])
        np.testing.assert_array_equal(dist[[2, 0]].quantile([0.1, 0.9]), expected[[2, 0]])
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(dist)).mean(), dist.mean())
        assert len(pickle.loads(pickle.dumps(dist[:0] + 1)).mean()) == 0
        assert np.isfinite(dw.metrics.crps(dist.median(), dist))


@pytest.mark.parametrize(
    ("operate", "error", "message"),
    [
        (lambda d: d + np.nan, ValueError, r"operand of \+ must be finite.*NaN"),
        (lambda d: [1, 2] - d, ValueError, "operand of - has 2 values for 6 rows"),
        (lambda d: d * np.ones((6, 2)), ValueError, r"operand of \* must have one column"),
        (lambda d: d * "a", ValueError, r"operand of \* holds strings"),
        (lambda d: d / FACTORS, ValueError, "operand of / must be non-zero.*at row 2"),
        (lambda d: d + None, TypeError, r"operand of \+ must be a number.*None"),
        (lambda d: d + d, TypeError, "got a Distribution"),
        (lambda d: 1 / d, TypeError, "not affine"),
        (lambda d: (-2) ** d, ValueError, r"base of \*\* must be positive"),
        (lambda d: np.sqrt(d), TypeError, "sqrt"),
        (lambda d: d.clip(2, FACTORS), ValueError, "lower must be at most upper.*at row 1"),
        (lambda d: d.clip(np.inf), ValueError, "lower must be"),
        (lambda d: d.truncate(2.2, 2.8), ValueError, "row 0 has no probability"),
        (lambda d: d.truncate(0, closed="open"), ValueError, "closed must be"),
        (lambda d: (1000 * d).exp(), ValueError, "exp overflows at row 0"),
        (lambda d: d.sum(by=[1, 2]), ValueError, "by has 2 keys for 6 rows"),
        (lambda d: d.sum(by=[*"abcde", None]), ValueError, "by has 1 missing"),
    ],
)
def test_invalid_operand_is_named(operate, error, message):
    with pytest.raises(error, match=message):
        operate(predict_rows("integer"))
