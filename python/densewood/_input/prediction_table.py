"""Reads X for a prediction. One row is read as Python scalars, with no array for each column."""

import datetime
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas, is_pandas_dataframe

from densewood._core import create_record, read_record
from densewood._input.buffers import create_numeric_buffer, is_within_exact_range
from densewood._input.from_numpy import convert_numpy_column
from densewood._input.from_polars import SCALAR_TYPES
from densewood._input.table import Table, create_positional_names, read_table

_TIME_TYPES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)


def read_prediction_table(X: Any, required_columns: list[str] | None, feature_count: int) -> Table:
    """Like `read_table`, for a model of `feature_count` features. A buffer may be a `Record`."""
    table = None
    if type(X) is np.ndarray:
        if X.dtype.hasobject and X.shape == (1, feature_count):
            table = _read_positional_row(X[0].tolist())
    elif required_columns is not None:
        row = X[0] if type(X) is list and len(X) == 1 else X
        if type(row) is dict:
            table = _read_dict_row(row, required_columns)
        elif isinstance(X, pl.DataFrame):
            table = _read_polars_row(X, required_columns) if X.height == 1 else None
        elif is_pandas_dataframe(X) and len(X) == 1:
            table = _read_pandas_row(X, required_columns)
    return read_table(X, required_columns) if table is None else table


# Each of these returns `None` for a row that needs the general conversion, or that is invalid.


def _read_positional_row(values: Any) -> Table | None:
    record = create_record(values) if type(values) is list else None
    return record and Table(create_positional_names(len(values)), [record], False)


def _read_dict_row(row: dict[Any, Any], required_columns: list[str]) -> Table | None:
    if (record := read_record(row, required_columns)) is not None:
        return Table(required_columns, [record], True, is_aligned=True)
    time_names = [name for name in required_columns if isinstance(row.get(name), _TIME_TYPES)]
    other_names = [name for name in required_columns if name not in time_names]
    if not (time_names and other_names) or (record := read_record(row, other_names)) is None:
        return None
    times = [convert_numpy_column(np.fromiter([row[name]], object), name) for name in time_names]
    return Table(other_names + time_names, [record, *times], True)


def _read_named_values(names: list[Any], values: Any, required_columns: list[str]) -> Table | None:
    if names == required_columns:
        record = create_record(list(values))
    else:
        row = dict(zip(names, values, strict=True))
        record = read_record(row, required_columns) if len(row) == len(names) else None
    return record and Table(required_columns, [record], True, is_aligned=True)


def _read_polars_row(frame: pl.DataFrame, required_columns: list[str]) -> Table | None:
    if not SCALAR_TYPES.issuperset(map(type, frame.dtypes)):
        return None
    return _read_named_values(frame.columns, frame.row(0), required_columns)


def _read_pandas_row(frame: Any, required_columns: list[str]) -> Table | None:
    names = frame.columns.tolist()
    if not names:
        return None
    try:
        matrix = frame.to_numpy()
    except (ValueError, TypeError, OverflowError, NotImplementedError):
        return None
    if matrix.dtype.kind in "if" and is_within_exact_range(matrix):
        if names == required_columns:
            return Table(required_columns, [create_numeric_buffer(matrix)], True, is_aligned=True)
    elif matrix.dtype.kind != "O" or _has_mixed_categories(frame):
        return None
    return _read_named_values(list(map(str, names)), matrix[0].tolist(), required_columns)


def _has_mixed_categories(frame: Any) -> bool:
    """Return whether a column has categories of several types, which are matched as strings."""
    categorical_type = get_pandas().CategoricalDtype
    return any(
        isinstance(dtype, categorical_type) and dtype.categories.inferred_type.startswith("mixed")
        for dtype in frame.dtypes.tolist()
    )
