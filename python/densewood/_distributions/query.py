"""The queries that Rust evaluates on each row's distribution, and checks of their arguments."""

from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from densewood._core import Statistic
from densewood._input import is_scalar
from densewood._runtime import is_integer


class Query(NamedTuple):
    """A statistic to evaluate. `values` are its points or levels; the rest is for draws."""

    statistic: Statistic
    values: np.ndarray | None = None
    sample_size: int = 0
    seed: int = 0


def squeeze_scalar_axis(results: np.ndarray, points: Any) -> np.ndarray:
    """Drop the second axis of `results` if `points` is a scalar, as NumPy does."""
    return results[:, 0] if is_scalar(points) else results


def validate_coverage(coverage: Any) -> float:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise ValueError(f"coverage must be a number in (0, 1), got {coverage!r}")
    return float(coverage)


def validate_sample_size(size: Any) -> int:
    if not isinstance(size, Integral) or not 0 <= int(size) < 2**63:
        raise ValueError(f"size must be an integer from 0 to 2**63 - 1, got {size!r}")
    return int(size)


def resolve_row_indices(rows: Any, row_count: int) -> np.ndarray:
    """Return the indices that `rows` selects: an integer, a slice, a mask or a list of integers."""
    if is_integer(rows):
        if not -row_count <= int(rows) < row_count:
            raise IndexError(f"row {rows} is out of range for {row_count} rows")
        return np.array([int(rows) % row_count], np.uintp)
    indices = np.arange(row_count, dtype=np.uintp)[rows]
    if indices.ndim != 1:
        raise IndexError(
            f"rows must be an integer, a slice, a mask or a list of integers, got {rows!r}"
        )
    return np.ascontiguousarray(indices)
