"""Reads X, from any library, as the table that Rust borrows."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series
from scipy.sparse import issparse

from densewood._core import Record, validate_shape
from densewood._input.alignment import validate_row_alignment
from densewood._input.buffers import (
    ColumnBuffer,
    create_numeric_buffer,
    format_label,
    get_row_values,
)
from densewood._input.columns import ColumnCollection
from densewood._input.from_arrow import (
    get_pandas_index_names,
    is_arrow_instance,
    is_readable_by_polars,
    read_arrow_stream,
)
from densewood._input.from_numpy import NUMERIC_DTYPE_KINDS, convert_numpy_column, convert_to_array
from densewood._input.from_pandas import (
    convert_column,
    convert_pandas_column,
    convert_pandas_matrix,
)
from densewood._input.from_polars import (
    convert_polars_column,
    convert_polars_matrix,
    select_exact_column,
)
from densewood._runtime import is_integer


class Table(NamedTuple):
    """The buffers of X. A model matches them by name if `is_named`, and by position otherwise."""

    names: list[str]
    buffers: Sequence[ColumnBuffer | Record]
    is_named: bool
    #: Only a fit reads these: the unordered categorical columns, and the ordered ones' levels.
    categorical_indices: tuple[int, ...] = ()
    level_orders: tuple[tuple[int, list[str]], ...] = ()
    #: Whether `names` are the required columns in their order, so that Rust need not match them.
    is_aligned: bool = False

    @property
    def row_count(self) -> int:
        buffer = self.buffers[0]
        return 1 if isinstance(buffer, Record) else len(get_row_values(buffer))

    def find_column(self, key: Any, parameter: str) -> int:
        """Return the index of the column that `parameter` specifies by the name or index `key`."""
        if isinstance(key, str) and not self.is_named:
            raise ValueError(f"{parameter} names {key!r}, but X has no column names; pass an index")
        return find_column_index(self.names, key, parameter)

    def find_categorical_features(self, categorical_features: Any) -> list[int]:
        """Return the indices of the columns that are given by names, indices or a mask."""
        if categorical_features is None:
            return []
        is_single = isinstance(categorical_features, str) or not np.iterable(categorical_features)
        keys = [categorical_features] if is_single else list(categorical_features)
        if keys and all(isinstance(key, bool | np.bool_) for key in keys):
            if len(keys) != len(self.names):
                raise ValueError(
                    f"categorical_features is a mask of {len(keys)} entries, but X has "
                    f"{len(self.names)} columns"
                )
            keys = np.flatnonzero(keys).tolist()
        return [self.find_column(key, "categorical_features") for key in keys]


def find_column_index(names: list[str], key: Any, parameter: str) -> int:
    """Return the index into `names` that `parameter` specifies by the name or index `key`."""
    if isinstance(key, str):
        if key not in names:
            raise ValueError(f"{parameter} names {key!r}, but X has no such column")
        return names.index(key)
    if not is_integer(key):
        raise ValueError(f"{parameter} must be a column name or index, got {key!r}")
    if not -len(names) <= int(key) < len(names):
        raise ValueError(f"{parameter} refers to column {key}, but X has {len(names)} columns")
    return int(key) % len(names)


def read_table(X: Any, required_columns: list[str] | None = None) -> Table:
    """Read `X`. If it is a data frame with the `required_columns`, no other column is converted."""
    if isinstance(X, np.ndarray) and X.dtype.names is None:
        return _read_array(X)
    return read_normalized_table(X, normalize_frame(X, required_columns), required_columns)


def read_normalized_table(X: Any, frame: Any, required_columns: list[str] | None = None) -> Table:
    """Read `X`, given its `frame` from `normalize_frame`."""
    if frame is None:
        return _read_array(X)
    if not len(frame.columns):
        raise ValueError("X has no columns; at least one is required")
    if isinstance(frame, ColumnCollection):
        validate_row_alignment(X=dict(zip(frame.names, frame.columns, strict=True)))
        columns = frame.normalize_columns()
        validate_shape(len(columns[0]), len(columns))
        buffers = list(map(convert_column, columns, frame.names))
        return Table(frame.names, buffers, True)
    validate_shape(*frame.shape)
    if isinstance(frame, pl.DataFrame):
        return _read_polars_frame(frame, required_columns)
    return _read_pandas_frame(frame, required_columns)


def normalize_frame(data: Any, required_columns: list[str] | None = None) -> Any:
    """Return a Polars frame, a pandas frame or a `ColumnCollection`; `None` for other `data`."""
    if isinstance(data, pl.DataFrame) or is_pandas_dataframe(data):
        return data
    if isinstance(data, list | tuple):
        has_records = bool(data) and isinstance(data[0], Mapping)
        return _collect_records(data, required_columns) if has_records else None
    if isinstance(data, pl.Series) or is_pandas_series(data):
        return None
    if isinstance(data, np.ndarray):
        names = list(data.dtype.names or ())
        columns = map(data.__getitem__, names)
        return _collect_columns(names, columns, required_columns) if names else None
    if isinstance(data, Mapping) and not issparse(data):
        return _collect_columns(list(map(format_label, data)), data.values(), required_columns)
    if is_arrow_instance(data, "Table", "RecordBatch"):
        return _normalize_arrow_table(data, required_columns)
    if is_arrow_instance(data, "RecordBatchReader"):
        return _normalize_arrow_table(data.read_all(), required_columns)
    if isinstance(data, pl.LazyFrame):
        if required_columns and set(required_columns) <= set(data.collect_schema().names()):
            data = data.select(map(select_exact_column, required_columns))
        return data.collect()
    return _normalize_with_narwhals(data, required_columns)


def _normalize_with_narwhals(data: Any, required_columns: list[str] | None) -> Any:
    frame = nw.from_native(data, pass_through=True)
    if not isinstance(frame, nw.DataFrame | nw.LazyFrame):
        table = read_arrow_stream(data) if hasattr(data, "__arrow_c_stream__") else None
        return None if table is None else normalize_frame(table, required_columns)
    if required_columns and set(required_columns) <= set(frame.collect_schema().names()):
        frame = frame.select(required_columns)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if frame.implementation.is_pandas() or frame.implementation.is_pyarrow():
        return normalize_frame(frame.to_native(), required_columns)
    return frame.to_polars()


def _collect_columns(
    names: list[str], columns: Iterable[Any], required_columns: list[str] | None
) -> ColumnCollection:
    columns = list(columns)
    if (indices := _find_required_indices(names, required_columns)) is None:
        return ColumnCollection(names, columns)
    return ColumnCollection(
        [names[index] for index in indices], [columns[index] for index in indices]
    )


def _collect_records(
    records: Sequence[Any], required_columns: list[str] | None
) -> ColumnCollection:
    """Return a column for each key of any record. It is missing in the records without that key."""
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise TypeError(
                f"row 0 is a dict, but row {row} has type {type(record).__name__}; pass every row "
                "as a dict"
            )
    keys = list(dict.fromkeys(key for record in records for key in record))
    if (
        indices := _find_required_indices(list(map(format_label, keys)), required_columns)
    ) is not None:
        keys = [keys[index] for index in indices]
    columns = [
        np.fromiter((record.get(key) for record in records), object, len(records)) for key in keys
    ]
    return ColumnCollection(list(map(format_label, keys)), columns)


def _normalize_arrow_table(table: Any, required_columns: list[str] | None) -> Any:
    names = table.column_names
    if required_columns is None:
        # The index of a pandas frame is not a feature, unless a fitted model requires it.
        index_names = get_pandas_index_names(table)
        required_columns = [name for name in names if name not in index_names]
    if (indices := _find_required_indices(names, required_columns)) is not None:
        table = table.select(indices)
    if is_readable_by_polars(table):
        return pl.from_arrow(table)
    return ColumnCollection(table.column_names, table.columns)


def _find_required_indices(
    names: list[str], required_columns: list[str] | None
) -> list[int] | None:
    """Return the indices of the `required_columns` in `names`, or `None` to keep every column."""
    if required_columns is None or names == required_columns:
        return None
    required_names = set(required_columns)
    indices = [index for index, name in enumerate(names) if name in required_names]
    if len(indices) < len(required_names):
        # The error for an absent column points out another spelling of its name.
        folded_names = {name.strip().casefold() for name in required_names.difference(names)}
        indices += [
            index
            for index, name in enumerate(names)
            if name not in required_names and name.strip().casefold() in folded_names
        ]
    return indices if 0 < len(indices) < len(names) else None


def _read_array(X: Any) -> Table:
    if issparse(X):
        raise TypeError("X is a sparse matrix, which is not supported; pass X.toarray()")
    array = convert_to_array(X)
    # scikit-learn's estimator checks match both messages.
    if array.ndim != 2:
        raise ValueError(
            f"X must be a table or a 2D array, got {type(X).__name__} of shape {array.shape}. "
            "Reshape your data: X.reshape(-1, 1) is one feature and X.reshape(1, -1) one row"
        )
    if array.shape[1] == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape={array.shape}) while a minimum of 1 is required."
        )
    validate_shape(*array.shape)
    names = create_positional_names(array.shape[1])
    if array.dtype.kind in NUMERIC_DTYPE_KINDS:
        return Table(names, [create_numeric_buffer(array)], False)
    return Table(names, list(map(convert_numpy_column, array.T, names)), False)


@lru_cache(maxsize=8)
def create_positional_names(column_count: int) -> list[str]:
    return [f"x{index}" for index in range(column_count)]


def _read_polars_frame(frame: pl.DataFrame, required_columns: list[str] | None) -> Table:
    names = frame.columns
    if (indices := _find_required_indices(names, required_columns)) is not None:
        names = [names[index] for index in indices]
        frame = pl.DataFrame([frame.to_series(index) for index in indices])
    if (matrix := convert_polars_matrix(frame, required_columns is not None)) is not None:
        return Table(names, [matrix], True, is_aligned=names == required_columns)
    return Table(names, list(map(convert_polars_column, frame.get_columns(), names)), True)


def _read_pandas_frame(frame: Any, required_columns: list[str] | None) -> Table:
    # Non-string labels count as names too, so that reordered columns are still matched correctly.
    labels = frame.columns.tolist()
    names = labels if labels == required_columns else list(map(str, labels))
    if (indices := _find_required_indices(names, required_columns)) is not None:
        names = [names[index] for index in indices]
        frame = frame.take(indices, axis=1)
    if (matrix := convert_pandas_matrix(frame, required_columns is not None)) is not None:
        return Table(names, [matrix], True, is_aligned=names == required_columns)
    buffers = [
        convert_pandas_column(series, name)
        for name, (_, series) in zip(names, frame.items(), strict=True)
    ]
    return Table(names, buffers, True)
