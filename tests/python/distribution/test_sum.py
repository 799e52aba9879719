"""Totals of independent rows, against convolution by NumPy's FFT on a fine uniform grid."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import densewood as dw
from support.distributions import OUTCOME_TYPES, predict_rows


def discretize_row(row, points):
    """The mass at each of the evenly spaced `points`. A value is divided between its two neighbors
    so that its mean is kept, and the mass past the last point is dropped.
    """
    if isinstance(row.outcome, dw.Integer):
        return np.diff(row.cdf_grid(points)[0], prepend=0)
    low, high, masses = row.to_frame().select("low", "high", "mass").to_numpy().T
    step, result = points[1] - points[0], np.zeros(len(points) + 1)
    for start, end, mass in zip(
        (low - points[0]) / step, (high - points[0]) / step, masses, strict=True
    ):
        if not 0 <= start < len(points) - 1:
            continue
        cuts = np.r_[start, np.arange(int(start) + 1, min(end, len(points) - 1)), end]
        cuts[-1] = min(end, len(points) - 1)
        parts = mass * np.diff(cuts) / (end - start) if end > start else mass
        cells = cuts[:-1].astype(int)
        fractions = (cuts[:-1] + cuts[1:]) / 2 - cells
        result[cells] += parts * (1 - fractions)
        result[cells + 1] += parts * fractions
    return result[:-1]


def compute_reference_cdf(rows, copy_count, start, step, size):
    """The CDF of the total of `copy_count` copies of `rows`, at `start + step * (k + 0.5)`."""
    lowest = np.floor(rows.ppf(1e-12).min() / step)
    points, spectrum = step * (lowest + np.arange(size // 2)), 1
    for row in rows:
        spectrum = spectrum * np.fft.rfft(discretize_row(row, points), size) ** copy_count
    # The convolution is circular, so any window of the total can be read from it.
    shift = round(start / step - lowest * len(rows) * copy_count)
    return np.roll(np.fft.irfft(spectrum), -shift).cumsum()


def assert_matches_reference(rows, copy_count, step, size):
    total = rows[np.tile(np.arange(len(rows)), copy_count)].sum()
    start = step * np.floor(total.ppf(1e-9)[0] / step - 1)
    expected = compute_reference_cdf(rows, copy_count, start, step, size)
    points = start + step * (np.arange(size) + 0.5)
    # The upper half of the grid lacks the mass that was dropped from the rows.
    is_compared = np.arange(size) < size // 2
    assert np.abs(total.cdf_grid(points)[0] - expected)[is_compared].max() < 1e-3
    index = np.searchsorted(expected, 0.995)
    assert total.sf(points[index]) == pytest.approx(1 - expected[index], rel=0.02)
    assert total.mean() == pytest.approx(copy_count * rows.mean().sum(), rel=1e-6)
    assert total.var() == pytest.approx(copy_count * rows.var().sum(), rel=1e-3)
    return total


@pytest.mark.parametrize("copy_count", [1, 5, 100])
@pytest.mark.parametrize("outcome_type", ["continuous", "zero-inflated", "heavy-tailed"])
def test_total_matches_fine_convolution(outcome_type, copy_count):
    rows = predict_rows(outcome_type)[::2]
    step = 0.02 * copy_count**0.5 if outcome_type == "heavy-tailed" else 0.01
    total = assert_matches_reference(rows, copy_count, step, 2**18)
    assert total.pmf(0) == pytest.approx(
        rows.pmf(0).prod() ** copy_count, rel=1e-9 * copy_count, abs=0
    )


def test_total_of_many_claims_is_right_at_high_level():
    assert_matches_reference(predict_rows("zero-inflated")[:2], 10_000, 0.05, 2**18)


def test_total_of_rows_on_different_scales():
    rows = predict_rows("continuous") * [1, -30, 0.1, 1e-6, 0, 2]
    assert_matches_reference(rows, 1, 0.01, 2**18)


@pytest.mark.parametrize(("outcome_type", "step"), [("integer", 1), ("lattice", 0.25)])
def test_total_on_lattice_is_exact(outcome_type, step):
    rows = predict_rows(outcome_type).clip(*predict_rows(outcome_type).interval(0.999).T)
    first, masses = rows.ppf(0), [1]
    for row, lowest in zip(rows, first, strict=True):
        masses = np.convolve(masses, row.pdf_grid(lowest + step * np.arange(50))[0])
    total = rows.sum()
    assert isinstance(total.outcome, dw.Integer)
    assert total.outcome.step == step
    values = first.sum() + step * np.arange(len(masses))
    np.testing.assert_allclose(total.pdf_grid(values)[0], masses, atol=1e-9)


def test_total_on_wide_or_mixed_lattices():
    counts = predict_rows("integer")
    total = assert_matches_reference(counts * [200, 300, 100, 700, 100, 500], 50, 100, 2**13)
    assert total.outcome.step == 100
    total = (counts[:2] * [1, np.pi]).sum()
    assert total.pmf(2 + np.pi) == pytest.approx(counts[0].pmf(2) * counts[1].pmf(1))


def test_total_keeps_atoms_at_limits():
    rows = predict_rows("zero-inflated")[:3].clip(upper=0.7)
    total, zero, limit = rows.sum(), rows.pmf(0), rows.pmf(0.7)
    assert total.pmf(0.7) == pytest.approx((zero.prod() * limit / zero).sum())
    assert total.pmf(total.outcome.upper) == pytest.approx(limit.prod())
    assert total.ppf(0) == 0


@pytest.mark.parametrize("outcome_type", OUTCOME_TYPES)
def test_total_of_one_row_is_that_row(outcome_type):
    rows = predict_rows(outcome_type)
    levels = [0.001, 0.3, 0.9, 0.9999]
    np.testing.assert_allclose(rows.sum(by=range(6)).quantile(levels), rows.quantile(levels))
    assert rows[:0].sum().pmf(0) == 1
    assert len(rows[:0].sum(by=[])) == 0


@pytest.mark.parametrize(
    "keys",
    [
        [10, 9, 10, -1, 9, 10],
        np.array(list("cbcabc")),
        pd.Series(list("cbcabc"), dtype="category"),
        pl.Series(list("xyxzyx"), dtype=pl.Enum(list("zyx"))),
        pl.Series([3, 2, 3, 1, 2, 3]).cast(pl.Date),
        pl.DataFrame({"region": list("babaab"), "year": [1, 2, 1, 1, 2, 1]}),
    ],
)
def test_groups_are_in_sorted_order(keys):
    rows = predict_rows("zero-inflated")
    expected = [rows[group].sum().ppf(0.9)[0] for group in ([3], [1, 4], [0, 2, 5])]
    assert rows.sum(by=keys).ppf(0.9).tolist() == expected


@pytest.mark.parametrize("factor", [1e-150, 1e100])
def test_total_is_scale_equivariant(factor):
    rows = predict_rows("continuous")
    assert (rows * factor).sum().ppf(0.99) / factor == pytest.approx(rows.sum().ppf(0.99), rel=1e-3)


def test_total_does_not_depend_on_thread_count():
    rows = predict_rows("zero-inflated")[np.arange(700) % 6]
    frames = [dw.Distribution(rows._batch, n_jobs=n_jobs).sum().to_frame() for n_jobs in (1, 3)]
    assert frames[0].equals(frames[1])


def test_total_of_constrained_model_is_pickled():
    X = np.random.default_rng(0).uniform(size=(400, 1))
    y = np.random.default_rng(1).beta(1 + 3 * X[:, 0], 1)
    model = dw.PartitionForestRegressor(n_estimators=4, monotonic_cst=[1]).fit(X, y)
    rows = (-model.predict_distribution(X[:5])).clip(-0.5) / 1e6
    assert pickle.loads(pickle.dumps(rows.sum())).mean() == pytest.approx(rows.mean().sum())
