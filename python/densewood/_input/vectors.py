"""Reads the arguments that have one value for each row: weights, groups and other vectors."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import issparse

from densewood._core import IntegerType, parse_numbers
from densewood._input.buffers import (
    ColumnBuffer,
    LabelBuffer,
    get_missing_mask,
    get_row_values,
    is_within_exact_range,
)
from densewood._input.censored import reject_censored
from densewood._input.columns import ColumnCollection, normalize_column
from densewood._input.from_pandas import convert_column
from densewood._input.table import normalize_frame


class RowInfo(NamedTuple):
    """`float64` weights and `uint32` group codes. Rust validates their lengths and values."""

    weights: np.ndarray | None = None
    groups: np.ndarray | None = None


def read_row_info(sample_weight: Any = None, groups: Any = None, row_count: int = 1) -> RowInfo:
    """Read the weights and groups of a fit. A scalar weight is repeated `row_count` times."""
    if np.isscalar(sample_weight):
        sample_weight = np.full(row_count, sample_weight)
    weights = None if sample_weight is None else read_floats(sample_weight, "sample_weight")
    return RowInfo(weights, None if groups is None else _encode_groups(groups, weights))


def read_floats(values: Any, name: str) -> np.ndarray:
    """Read the argument `name` as a contiguous `float64` vector, with NaN for missing values."""
    return convert_to_floats(convert_column(get_single_column(values, name), name), name)


def read_points(values: Any, name: str) -> np.ndarray:
    """Read the argument `name`, a scalar or a vector, as a contiguous `float64` vector."""
    if is_scalar(values):
        values = np.reshape(values, 1)
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype == np.float64:
        return np.require(values, requirements=["C", "A"])
    return read_floats(values, name)


def is_scalar(value: Any) -> bool:
    return np.isscalar(value) or isinstance(value, str) or getattr(value, "ndim", None) == 0


def list_named_columns(values: Any, name: str) -> list[tuple[str, Any]]:
    """Return the name and the unconverted values of each column of the argument `name`.

    An unnamed column is called `name`, followed by its index if there are multiple columns.
    """
    reject_censored(values, name)
    if issparse(values):
        raise TypeError(f"{name} is a sparse matrix, which is not supported; pass {name}.toarray()")
    if (frame := normalize_frame(values)) is not None:
        if isinstance(frame, pl.DataFrame):
            return [(series.name or name, series) for series in frame]
        if isinstance(frame, ColumnCollection):
            names = [column_name or name for column_name in frame.names]
            return list(zip(names, frame.normalize_columns(), strict=True))
        return [(str(label), series) for label, series in frame.items()]
    array = normalize_column(values)
    if not isinstance(array, np.ndarray):
        return [(array.name if isinstance(array.name, str) and array.name else name, array)]
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must have one value for each row, got shape {array.shape}")
    if array.ndim == 1 or array.shape[1] == 1:
        return [(name, array.reshape(-1))]
    return [(f"{name}{index}", column) for index, column in enumerate(array.T)]


def get_single_column(values: Any, name: str) -> Any:
    """Return the unconverted column of the argument `name`, which must have exactly one."""
    columns = list_named_columns(values, name)
    if len(columns) != 1:
        raise ValueError(f"{name} must have one column, got {len(columns)}")
    return columns[0][1]


def convert_to_floats(buffer: ColumnBuffer, name: str, remedy: str = "convert it") -> np.ndarray:
    """Return a buffer as contiguous `float64`, with NaN for missing values and missing markers.

    The error for a string that is not a number suggests `remedy`.
    """
    if isinstance(buffer, np.ndarray):
        return np.ascontiguousarray(buffer, np.float64)
    if isinstance(buffer, LabelBuffer):
        # The appended marker stands for `MISSING_CODE`.
        numbers, is_valid = parse_numbers([*buffer.levels, ""], plain_only=False)
        codes = np.minimum(buffer.codes, len(buffer.levels))
        if not (is_row_valid := is_valid[codes]).all():
            row = is_row_valid.argmin()
            raise ValueError(
                f"{name} holds strings such as {buffer.levels[codes[row]]!r} (row {row}), but it "
                f"must hold numbers in one unambiguous format; {remedy}"
            )
        return numbers[codes]
    if buffer.integer_type != IntegerType.NUMBER:
        raise ValueError(f"{name} holds times, but it must hold numbers; convert it first")
    return np.where(get_missing_mask(buffer), np.nan, buffer.values)


def parse_string_vector(values: Any, name: str) -> Any:
    """Return a series or vector of strings or objects as floats, and other `values` unchanged."""
    dtype = getattr(values, "dtype", None)
    holds_strings = isinstance(dtype, pl.String) or getattr(dtype, "kind", None) in ("O", "U", "T")
    return read_floats(values, name) if holds_strings and len(values.shape) == 1 else values


def get_comparison_keys(column: Any, buffer: ColumnBuffer) -> np.ndarray:
    """Return keys that are equal where the values of `column` are, given its `buffer`.

    The keys also sort as the values do, unless those are strings.
    """
    is_float = isinstance(buffer, np.ndarray) and buffer.dtype.kind == "f"
    keys = get_row_values(buffer)
    if is_float and not is_within_exact_range(keys):
        # Integers beyond 64 bits are exact only as Python objects.
        values = column.to_list() if isinstance(column, pl.Series) else column.tolist()
        return np.where(np.isnan(keys), 0, np.array(values, dtype=object))
    return keys


def get_included_mask(row_count: int, weights: np.ndarray | None) -> np.ndarray:
    """Return whether each row has a non-zero weight. Rust rejects weights of another length."""
    if weights is None or len(weights) != row_count:
        return np.ones(row_count, bool)
    return weights != 0


def reject_invalid_rows(is_invalid: np.ndarray, name: str, reason: str = "missing") -> None:
    """Raise a `ValueError` if any row of the argument `name` is invalid for `reason`."""
    if is_invalid.any():
        raise ValueError(
            f"{name} has {is_invalid.sum()} {reason} values (first at row {is_invalid.argmax()}); "
            "drop those rows"
        )


def _encode_groups(groups: Any, weights: np.ndarray | None) -> np.ndarray:
    """Return one code for each distinct value, or for each distinct row of multiple columns."""
    codes = None
    for name, column in list_named_columns(groups, "groups"):
        try:
            buffer = convert_column(column, name)
        except TypeError:  # Any hashable values identify groups: UUIDs, tuples or mixed types.
            ids: dict[Any, float] = {None: np.nan}
            buffer = np.array([ids.setdefault(value, len(ids)) for value in column], float)
        is_missing = get_missing_mask(buffer)
        reject_invalid_rows(is_missing & get_included_mask(len(is_missing), weights), "groups")
        column_codes = _rank_values(get_comparison_keys(column, buffer))
        codes = column_codes if codes is None else _rank_values(codes * len(codes) + column_codes)
    if codes is None:
        raise ValueError("groups has no columns; at least one is required")
    return codes.astype(np.uint32)


def _rank_values(values: np.ndarray) -> np.ndarray:
    """Return each value's index among the sorted distinct values."""
    return np.unique(values, return_inverse=True)[1]
