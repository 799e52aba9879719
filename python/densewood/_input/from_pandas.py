"""Converts pandas columns to buffers. It does not need PyArrow, which is optional for pandas."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas

from densewood._core import IntegerType
from densewood._input.buffers import (
    MISSING_CODE,
    ColumnBuffer,
    IntegerBuffer,
    LabelBuffer,
    create_label_buffer,
    create_numeric_buffer,
    create_time_buffer,
    format_label,
    is_within_exact_range,
)
from densewood._input.from_arrow import is_dictionary_type, unwrap_arrow_array
from densewood._input.from_numpy import NUMERIC_DTYPE_KINDS, convert_numpy_column
from densewood._input.from_polars import convert_polars_column

#: Up to this many rows, one copy of a frame is faster than a call for each column.
_MAX_COPIED_ROWS = 200
_MAX_COPIED_PREDICTION_ROWS = 2_000


def convert_column(column: Any, name: str) -> ColumnBuffer:
    """Return the buffer of a NumPy, Polars or pandas column. Errors refer to it as `name`."""
    if isinstance(column, np.ndarray):
        return convert_numpy_column(column, name)
    if isinstance(column, pl.Series):
        return convert_polars_column(column, name)
    return convert_pandas_column(column, name)


def convert_pandas_matrix(frame: Any, is_prediction: bool) -> np.ndarray | None:
    """Return a numeric frame as one array, or `None` if it should be converted column by column."""
    dtypes = set(frame.dtypes.tolist())
    if not all(
        isinstance(dtype, np.dtype) and dtype.kind in NUMERIC_DTYPE_KINDS for dtype in dtypes
    ):
        return None
    if len(frame) <= (_MAX_COPIED_PREDICTION_ROWS if is_prediction else _MAX_COPIED_ROWS):
        matrix = frame.to_numpy(dtype=np.float64)
        is_exact = all(dtype.kind == "f" for dtype in dtypes) or is_within_exact_range(matrix)
        return create_numeric_buffer(matrix) if is_exact else None
    if len(dtypes) > 1:
        return None
    first_column = frame.iloc[:, 0].to_numpy()
    # The columns of a row-major array are strided, so each would be copied.
    if not first_column.flags.c_contiguous:
        return create_numeric_buffer(frame.to_numpy())
    # If one row is a view, the frame is a single array, and `to_numpy` copies nothing.
    is_view = np.may_share_memory(frame.iloc[:1].to_numpy(), first_column)
    if is_view and (matrix := frame.to_numpy()).flags.forc:
        return create_numeric_buffer(matrix)
    return None


def convert_pandas_column(series: Any, name: str) -> ColumnBuffer:
    """Return the buffer of a pandas series or index. Errors refer to it as `name`."""
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return convert_numpy_column(series.to_numpy(), name)
    pandas = get_pandas()
    array = series.array
    if isinstance(dtype, pandas.CategoricalDtype):
        return _take_levels(convert_categories(dtype.categories, name), array.codes)
    if isinstance(dtype, pandas.ArrowDtype):
        return convert_column(unwrap_arrow_array(array.__arrow_array__()), name)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return create_time_buffer(array.tz_convert(None).to_numpy(), IntegerType.INSTANT)
    if isinstance(dtype, pandas.PeriodDtype):
        return create_time_buffer(array.to_timestamp().to_numpy(), IntegerType.LOCAL_TIME)
    if isinstance(dtype, pandas.StringDtype):
        codes, levels = array.factorize()
        return _take_levels(convert_numpy_column(np.asarray(levels, dtype=object), name), codes)
    if isinstance(dtype, pandas.SparseDtype):
        return convert_numpy_column(np.asarray(array), name)
    if dtype.kind in "iu":
        values = array.to_numpy(dtype=f"{dtype.kind}8", na_value=0)
        return IntegerBuffer(create_numeric_buffer(values), ~array.isna())
    if dtype.kind in "bf":
        return create_numeric_buffer(array.to_numpy(dtype=np.float64, na_value=np.nan))
    return convert_numpy_column(array.to_numpy(dtype=object), name)


def is_categorical_dtype(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return False
    pandas = get_pandas()
    if isinstance(dtype, pandas.ArrowDtype):
        return is_dictionary_type(dtype.pyarrow_dtype)
    return isinstance(dtype, pandas.CategoricalDtype)


def convert_categories(categories: Any, name: str) -> ColumnBuffer:
    """Return the buffer of `categories`: by value if their type is supported, else as strings."""
    # Unlike in a column of objects, a string among numbers is a category, and is not parsed.
    if not (categories.inferred_type.startswith("mixed") and str in set(map(type, categories))):
        with suppress(TypeError):
            return convert_pandas_column(categories, name)
    labels = create_label_buffer(list(map(format_label, categories)))
    if len(labels.levels) < len(categories):
        raise ValueError(f"column {name!r} has two categories with the same string; rename one")
    return labels


def _take_levels(levels: ColumnBuffer, codes: np.ndarray) -> ColumnBuffer:
    """Return `levels[codes]`. A missing value is appended to `levels`, for the code -1."""
    if isinstance(levels, LabelBuffer):
        return levels._replace(codes=np.append(levels.codes, np.uint32(MISSING_CODE))[codes])
    if isinstance(levels, np.ndarray):
        if levels.dtype.kind == "f":
            return np.append(levels, np.nan)[codes]
        levels = IntegerBuffer(levels, None)
    values = np.append(levels.values, levels.values.dtype.type(0))[codes]
    return levels._replace(values=values, is_present=codes >= 0)
