"""Reads y as numbers, as classes, or as multiple named outcomes."""

import warnings
from collections.abc import Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas
from sklearn.exceptions import DataConversionWarning

from densewood._core import holds_numbers
from densewood._input.buffers import ColumnBuffer, LabelBuffer, format_label, get_missing_mask
from densewood._input.censored import is_censored, read_censored
from densewood._input.from_pandas import convert_column
from densewood._input.from_polars import replace_series_name
from densewood._input.training_table import is_categorical_column
from densewood._input.vectors import (
    convert_to_floats,
    get_comparison_keys,
    get_included_mask,
    list_named_columns,
    reject_invalid_rows,
)

_REMEDY = "convert it, or use a classifier"
#: The NumPy time types that Polars converts. It rejects coarser units, such as seconds.
_POLARS_TIME_DTYPES = ("M8[D]", "M8[ms]", "M8[us]", "M8[ns]", "m8[ms]", "m8[us]", "m8[ns]")


class NumericOutcome(NamedTuple):
    """An outcome's name and its `float64` values."""

    name: str
    values: np.ndarray


class ClassOutcome(NamedTuple):
    """A categorical outcome. `codes` holds each row's `uint32` index into the sorted `classes`."""

    name: str
    codes: np.ndarray
    classes: np.ndarray


def read_numeric_outcome(y: Any, name: str = "y") -> NumericOutcome:
    """Read one outcome, called `name` unless it has a name. Rust rejects its missing values."""
    name, column = _get_single_outcome(y, name)
    return NumericOutcome(name, convert_to_floats(convert_column(column, name), name, _REMEDY))


def read_outcome_array(y: Any, name: str = "y", *, as_censored: bool = False) -> np.ndarray:
    """Read one outcome as a vector, or if it is censored or `as_censored`, as 3 columns."""
    if is_censored(y):
        return read_censored(y, name)
    values = read_numeric_outcome(y, name).values
    if not as_censored:
        return values
    return np.column_stack([values, values, np.full(len(values), -np.inf)])


def read_outcome_columns(y: Any) -> dict[str, np.ndarray | None]:
    """Return the `float64` values of each column of `y` by name.

    Among multiple columns, the result is `None` for one whose strings are categories.
    """
    values_by_name: dict[str, np.ndarray | None] = {}
    columns = _list_outcome_columns(y, "y")
    for name, column in columns:
        if name in values_by_name:
            raise ValueError(f"y has two columns named {name!r}; rename one")
        buffer = convert_column(column, name)
        is_categorical = (
            isinstance(buffer, LabelBuffer)
            and len(columns) > 1
            and (is_categorical_column(column) or not holds_numbers(buffer))
        )
        values_by_name[name] = None if is_categorical else convert_to_floats(buffer, name, _REMEDY)
    return values_by_name


def read_class_outcome(y: Any, weights: np.ndarray | None = None, name: str = "y") -> ClassOutcome:
    """Read one categorical outcome. A row of weight 0 adds no class, and gets code 0."""
    name, column = _get_single_outcome(y, name)
    buffer = convert_column(column, name)
    is_missing = get_missing_mask(buffer)
    is_included = get_included_mask(len(is_missing), weights)
    reject_invalid_rows(is_missing & is_included, name)
    included_rows = np.flatnonzero(is_included)
    codes = np.zeros(len(is_included), np.uint32)

    if not isinstance(buffer, LabelBuffer):
        _reject_continuous_values(buffer, is_included, name)
        keys = get_comparison_keys(column, buffer)[is_included]
        _, first_indices, codes[is_included] = np.unique(
            keys, return_index=True, return_inverse=True
        )
        classes = _take_original_values(column, included_rows[first_indices])
        return ClassOutcome(name, codes, _narrow_object_dtype(classes))

    codes[is_included], levels = _sort_used_levels(buffer.codes[is_included], buffer.levels)
    row_by_class = np.zeros(len(levels), np.intp)
    row_by_class[codes[is_included]] = included_rows
    classes = _take_original_values(column, row_by_class)
    if classes.dtype != object or all(type(label) in (str, np.str_) for label in classes):
        dtype = str if isinstance(y, list | tuple) else _get_string_dtype(column)
        return ClassOutcome(name, codes, np.array(levels, dtype=dtype))
    if (pandas := get_pandas()) and all(isinstance(label, pandas.Interval) for label in classes):
        # Intervals sort by value: as strings, 10 would come before 5.
        order = np.argsort(classes)
        codes[is_included] = np.argsort(order)[codes[is_included]]
        classes = classes[order]
    return ClassOutcome(name, codes, classes)


def encode_classes(
    y: Any, classes: np.ndarray, weights: np.ndarray | None = None, name: str = "y"
) -> np.ndarray:
    """Return each row's `uint32` index into the `classes` of an earlier fit."""
    outcome = read_class_outcome(y, weights, name)
    code_by_label = {label: code for code, label in enumerate(classes)}
    for code, label in enumerate(outcome.classes):
        if label not in code_by_label:
            is_included = get_included_mask(len(outcome.codes), weights)
            row = np.argmax((outcome.codes == code) & is_included)
            raise ValueError(
                f"{name} is {format_label(label)!r} at row {row}, which is not a class of the "
                "training data"
            )
    fitted_codes = [code_by_label[label] for label in outcome.classes]
    return np.array(fitted_codes or [0], np.uint32)[outcome.codes]


def create_class_series(classes: np.ndarray | Sequence[Any]) -> pl.Series:
    """Return `classes` as a Polars series; as strings if Polars has no dtype for them."""
    if isinstance(classes, np.ndarray) and classes.dtype != object:
        is_time = classes.dtype.kind in "mM"
        if is_time and classes.dtype not in _POLARS_TIME_DTYPES:
            classes = classes.astype(f"{classes.dtype.kind}8[ms]")
        return pl.Series(classes.astype(float) if classes.dtype == np.longdouble else classes)
    if not any(isinstance(label, str) for label in classes):
        series = pl.Series(list(classes), strict=False)
        if series.dtype != pl.Object and series.to_list() == list(classes):
            return series
    return pl.Series(list(map(format_label, classes)))


def _list_outcome_columns(y: Any, name: str) -> list[tuple[str, Any]]:
    if y is None:
        # scikit-learn's estimator checks match this message.
        raise ValueError(f"this call requires {name} to be passed, but the target {name} is None")
    columns = list_named_columns(y, name)
    if not columns:
        raise ValueError(f"{name} has no columns; at least one is required")
    return columns


def _get_single_outcome(y: Any, name: str) -> tuple[str, Any]:
    """Return the name and the column of `y`, which must have exactly one."""
    columns = _list_outcome_columns(y, name)
    if len(columns) > 1:
        raise ValueError(f"{name} has {len(columns)} columns, but this estimator takes one outcome")
    column_name, column = columns[0]
    if isinstance(column, np.ndarray) and np.asarray(y).ndim == 2:
        # scikit-learn's estimator checks match this message.
        warnings.warn(
            f"A column-vector {name} was passed when a 1d array was expected; use {name}.ravel()",
            DataConversionWarning,
            stacklevel=4,
        )
    return column_name, column


def _sort_used_levels(codes: np.ndarray, levels: list[str]) -> tuple[np.ndarray, list[str]]:
    """Return `codes` renumbered to index the sorted levels that occur, and those levels."""
    used_codes = sorted(np.flatnonzero(np.bincount(codes)).tolist(), key=levels.__getitem__)
    rank_by_code = np.zeros(len(levels), np.uint32)
    rank_by_code[used_codes] = np.arange(len(used_codes))
    return rank_by_code[codes], [format_label(levels[code]) for code in used_codes]


def _take_original_values(column: Any, rows: np.ndarray) -> np.ndarray:
    """Return the values of `column` at `rows`, in the type that the caller passed."""
    if isinstance(column, pl.Series):
        column = replace_series_name(column).gather(rows)
        is_128_bit = column.dtype.is_integer() and str(column.dtype).endswith("128")
        return np.array(column.to_list(), dtype=object) if is_128_bit else column.to_numpy()
    return np.asarray(column.take(rows))


def _narrow_object_dtype(classes: np.ndarray) -> np.ndarray:
    """Return an array of objects in a native dtype, if one represents every value exactly."""
    if classes.dtype != object:
        return classes
    labels = classes.tolist()
    narrowed = np.array(labels)
    if narrowed.dtype.kind == "f" and all(isinstance(label, Integral) for label in labels):
        return classes.astype(np.uint64) if min(labels, default=0) >= 0 else classes
    return narrowed if narrowed.dtype.kind != "f" or narrowed.tolist() == labels else classes


def _get_string_dtype(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "SU":
        return column.dtype.kind
    return object


def _reject_continuous_values(buffer: ColumnBuffer, is_included: np.ndarray, name: str) -> None:
    if not (isinstance(buffer, np.ndarray) and buffer.dtype.kind == "f"):
        return
    reject_invalid_rows(np.isinf(buffer) & is_included, name, "infinite")
    is_fractional = (buffer != np.floor(buffer)) & is_included
    if is_fractional.any():
        row = is_fractional.argmax()
        # scikit-learn's estimator checks match this message.
        raise ValueError(
            f"Unknown label type: {name} is continuous ({buffer[row]} at row {row}); use a "
            "regressor, or pass the classes as strings"
        )
