"""Reads the arguments of a joint model, which refer to outcomes by name and to classes by label."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from densewood._input.buffers import (
    MISSING_CODE,
    LabelBuffer,
    format_label,
    get_missing_mask,
    get_row_values,
)
from densewood._input.from_pandas import convert_column
from densewood._input.outcomes import create_class_series
from densewood._input.table import normalize_frame
from densewood._input.vectors import get_single_column, is_scalar, list_named_columns, read_points
from densewood._outcome_types import OutcomeSpec

#: The encoding of a label that is not a class of the training data.
_UNKNOWN_CLASS = -1.0


class NumericTarget(NamedTuple):
    """The training values of a numeric outcome."""

    name: str
    values: np.ndarray
    spec: OutcomeSpec


class ClassTarget(NamedTuple):
    """The training values of a categorical outcome, as indices into `labels`."""

    name: str
    codes: np.ndarray
    labels: list[str]


class IntervalEvent(NamedTuple):
    """The event `low <= outcome <= high`. Each bound has one value, or one for each row."""

    name: str
    low: np.ndarray
    high: np.ndarray


class ClassEvent(NamedTuple):
    """The event that a categorical outcome is one of `class_indices`."""

    name: str
    class_indices: list[int]


Target = NumericTarget | ClassTarget
Event = IntervalEvent | ClassEvent
#: Each outcome's name with one value, or one for each row. A class is encoded as its index.
NamedValues = list[tuple[str, np.ndarray]]


class OutcomeVariable(NamedTuple):
    """One outcome of a joint model. `labels` is empty unless it is categorical."""

    name: str
    labels: Sequence[Any] = ()

    def encode_values(self, column: Any, reject_unknown: bool = False) -> np.ndarray:
        """Return a scalar or a column as floats: class indices for labels, and NaN if missing.

        An unknown label becomes -1, or raises a `ValueError` if `reject_unknown` is set.
        """
        if not self.labels:
            return read_points(column, self.name)
        column = [column] if is_scalar(column) or column is None else column
        buffer = convert_column(get_single_column(column, self.name), self.name)
        if isinstance(buffer, LabelBuffer):
            levels, codes = buffer.levels, np.where(buffer.codes == MISSING_CODE, 0, buffer.codes)
        else:
            distinct_values, codes = np.unique(get_row_values(buffer), return_inverse=True)
            levels = distinct_values.tolist()
        # A model that was saved from Rust has its labels as strings only.
        index_by_label = {format_label(label): index for index, label in enumerate(self.labels)}
        index_by_label.update((label, index) for index, label in enumerate(self.labels))
        class_indices = [
            index_by_label.get(level, index_by_label.get(str(level), _UNKNOWN_CLASS))
            for level in levels
        ]
        lookup = np.array([*class_indices, np.nan])
        values = lookup[np.where(get_missing_mask(buffer), len(levels), codes)]
        if reject_unknown and (is_unknown := values == _UNKNOWN_CLASS).any():
            label = levels[codes[is_unknown.argmax()]]
            raise ValueError(f"{self.name} has no class {label!r}; it has {list(self.labels)}")
        return values

    def decode_values(self, values: np.ndarray) -> pl.Series:
        """Return the series that `encode_values` would encode as `values`."""
        if self.labels:
            return create_class_series(self.labels).gather(values.astype(np.int64)).alias(self.name)
        return pl.Series(self.name, values)

    def read_event(self, condition: Any) -> Event:
        """Read `(low, high)` or a number; for a categorical outcome, one or more labels."""
        if self.labels:
            is_collection = isinstance(condition, set | frozenset | tuple)
            labels = list(condition) if is_collection else condition
            class_indices = self.encode_values(labels, reject_unknown=True)
            if np.isnan(class_indices).any():
                raise ValueError(f"{self.name} is categorical; pass its labels, got {condition!r}")
            return ClassEvent(self.name, class_indices.astype(int).tolist())
        bounds = (condition, condition) if is_scalar(condition) else condition
        if not isinstance(bounds, Sequence | np.ndarray) or len(bounds) != 2:
            raise ValueError(f"{self.name} is numeric; pass (low, high), got {condition!r}")
        low = -np.inf if bounds[0] is None else bounds[0]
        high = np.inf if bounds[1] is None else bounds[1]
        return IntervalEvent(self.name, self.encode_values(low), self.encode_values(high))


def find_variable(variables: Sequence[OutcomeVariable], key: Any) -> OutcomeVariable:
    """Return the outcome whose name or index is `key`."""
    if isinstance(key, int | np.integer) and -len(variables) <= key < len(variables):
        return variables[int(key)]
    for variable in variables:
        if variable.name == key:
            return variable
    names = [variable.name for variable in variables]
    raise ValueError(f"there is no outcome named {key!r}; the outcomes are {names}")


def match_outcome_columns(variables: Sequence[OutcomeVariable], y: Any) -> list[Any]:
    """Return each outcome's column of `y`: by name in a frame or a dict, else by position."""
    names = [variable.name for variable in variables]
    if isinstance(y, Mapping):
        columns, is_named = list(y.items()), True
    elif len(names) > 1 and _is_flat_sequence(y) and len(y) == len(names):
        return [[value] for value in y]
    else:
        columns, is_named = list_named_columns(y, "y"), normalize_frame(y) is not None
    column_by_name = dict(columns)
    missing_names = [name for name in names if name not in column_by_name]
    if is_named and not missing_names:
        return [column_by_name[name] for name in names]
    was_fitted_unnamed = names == [f"y{index}" for index in range(len(names))]
    is_positional = not is_named or (was_fitted_unnamed and missing_names == names)
    if is_positional and len(columns) == len(names):
        return [column for _, column in columns]
    if is_named:
        raise ValueError(
            f"y lacks the outcomes {missing_names}; its columns are {list(column_by_name)}"
        )
    raise ValueError(f"y has {len(columns)} columns, but the outcomes are {names}")


def read_named_values(variables: Sequence[OutcomeVariable], y: Any) -> NamedValues:
    """Return the encoded values of every outcome in `y`."""
    pairs = zip(variables, match_outcome_columns(variables, y), strict=True)
    return [(variable.name, variable.encode_values(column)) for variable, column in pairs]


def _is_flat_sequence(values: Any) -> bool:
    if isinstance(values, np.ndarray):
        return values.ndim == 1
    return isinstance(values, list | tuple) and all(map(is_scalar, values))
