"""Converts Polars columns to buffers."""

import numpy as np
import polars as pl

from densewood._core import IntegerType
from densewood._input.buffers import (
    MISSING_CODE,
    ColumnBuffer,
    IntegerBuffer,
    LabelBuffer,
    create_dtype_error,
    create_label_buffer,
    create_numeric_buffer,
    create_time_buffer,
    is_within_exact_range,
)

#: Up to this many rows, a Python loop is faster than the fixed cost of a Polars query.
_MAX_PYTHON_LOOP_ROWS = 1_000
#: With more levels, a join is faster than building an Enum.
_MAX_ENUM_LEVELS = 20_000
#: For a frame this short and wide, one copy is faster than a call for each column.
_MAX_MATRIX_ROWS = 50
_MAX_PREDICTION_MATRIX_ROWS = 1_000
_MIN_MATRIX_COLUMNS = 50
#: From this many values, a conversion first checks that this much memory is available.
_MIN_MEMORY_CHECK_VALUES = 10_000
_BASE_CONVERSION_BYTES = 2**25
_CONVERSION_BYTES_PER_ROW = 64

_FLOAT_TYPES = {pl.Float64, pl.Float32}
_NARROW_INTEGER_TYPES = {pl.Int8, pl.Int16, pl.Int32, pl.UInt8, pl.UInt16, pl.UInt32}
_INTEGER_64_TYPES = {pl.Int64, pl.UInt64}
_PRIMITIVE_NUMERIC_TYPES = _FLOAT_TYPES | _NARROW_INTEGER_TYPES | _INTEGER_64_TYPES
_STRING_TYPES = {pl.String, pl.Categorical, pl.Enum}
#: The types whose values keep their meaning as Python scalars.
SCALAR_TYPES = frozenset({*_PRIMITIVE_NUMERIC_TYPES, *_STRING_TYPES, pl.Boolean, pl.Null})


def convert_polars_matrix(frame: pl.DataFrame, is_prediction: bool) -> np.ndarray | None:
    """Return a numeric frame as one array, or `None` if it should be converted column by column."""
    max_rows = _MAX_PREDICTION_MATRIX_ROWS if is_prediction else _MAX_MATRIX_ROWS
    if frame.height > max_rows or frame.width < _MIN_MATRIX_COLUMNS:
        return None
    dtype_classes = set(map(type, frame.dtypes))
    if not dtype_classes <= _PRIMITIVE_NUMERIC_TYPES:
        return None
    _check_conversion_memory(frame.height * frame.width, 8)
    matrix = frame.to_numpy()
    is_exact = dtype_classes.isdisjoint(_INTEGER_64_TYPES) or is_within_exact_range(matrix)
    return create_numeric_buffer(matrix) if is_exact else None


def convert_polars_column(series: pl.Series, name: str) -> ColumnBuffer:
    """Return the buffer of `series`. Errors refer to the column as `name`."""
    dtype = series.dtype
    dtype_class = type(dtype)
    is_primitive = dtype_class in _PRIMITIVE_NUMERIC_TYPES
    _check_conversion_memory(len(series), 8 if is_primitive else _CONVERSION_BYTES_PER_ROW)
    if is_primitive:
        values = series.to_numpy()
        # Polars converts integers to floats if any is null, which rounds the large ones.
        was_cast = dtype_class in _INTEGER_64_TYPES and values.dtype.kind == "f"
        if was_cast and not is_within_exact_range(values):
            series = replace_series_name(series)
            return IntegerBuffer(series.fill_null(0).to_numpy(), series.is_not_null().to_numpy())
        return create_numeric_buffer(values)
    if dtype_class in _STRING_TYPES:
        return _convert_strings(series)
    if dtype_class is pl.Date or dtype_class is pl.Datetime:
        has_zone = isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
        return create_time_buffer(
            series.to_numpy(), IntegerType.INSTANT if has_zone else IntegerType.LOCAL_TIME
        )
    if dtype_class is pl.Duration:
        return create_time_buffer(series.to_numpy(), IntegerType.DURATION)
    if dtype_class is pl.Time:
        since_midnight = series.cast(pl.Int64).cast(pl.Duration("ns"))
        return create_time_buffer(since_midnight.to_numpy(), IntegerType.TIME_OF_DAY)
    if dtype_class is pl.Boolean or dtype_class is pl.Null or dtype.is_float():
        return series.cast(pl.Float64).to_numpy()
    if dtype.is_numeric():
        return _convert_128_bit_numbers(replace_series_name(series), name)
    raise create_dtype_error(name, dtype)


def select_exact_column(name: str) -> pl.Expr:
    """Return an expression for the column `name`, even if Polars would parse it as a pattern."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return pl.col(f"^{pl.escape_regex(name)}$" if is_pattern else name)


def replace_series_name(series: pl.Series) -> pl.Series:
    """Return `series` under a fixed name. Many of its methods fail if the name is a pattern."""
    return series.alias("values")


def _check_conversion_memory(value_count: int, value_bytes: int) -> None:
    # Polars aborts if an allocation fails, whereas NumPy raises `MemoryError`.
    if value_count >= _MIN_MEMORY_CHECK_VALUES:
        np.empty(_BASE_CONVERSION_BYTES + value_bytes * value_count, np.uint8)


def _convert_128_bit_numbers(series: pl.Series, name: str) -> ColumnBuffer:
    """Return decimals or 128-bit integers as floats, or as 64-bit integers to avoid rounding."""
    floats = series.cast(pl.Float64).to_numpy()
    if not is_within_exact_range(floats):
        for dtype in (pl.Int64, pl.UInt64):
            narrowed = series.cast(dtype, strict=False)
            if narrowed.cast(series.dtype, strict=False).equals(series):
                return convert_polars_column(narrowed, name)
    return floats


def _convert_strings(series: pl.Series) -> LabelBuffer:
    if len(series) <= _MAX_PYTHON_LOOP_ROWS:
        return create_label_buffer(series.to_list())
    series = replace_series_name(series)
    if isinstance(series.dtype, pl.Enum):
        levels = series.dtype.categories
    else:
        levels = series.unique().drop_nulls().cast(pl.String)
        if len(levels) > _MAX_ENUM_LEVELS:
            return LabelBuffer(_find_level_indices(series, levels), levels.to_list())
        series = series.cast(pl.Enum(levels))
    codes = series.to_physical().cast(pl.UInt32).fill_null(MISSING_CODE)
    return LabelBuffer(codes.to_numpy(), levels.to_list())


def _find_level_indices(series: pl.Series, levels: pl.Series) -> np.ndarray:
    """Return each row's index into `levels`, or `MISSING_CODE`. Both series have the same name."""
    rows, indexed_levels = series.cast(pl.String).to_frame(), levels.to_frame().with_row_index()
    indices = rows.join(indexed_levels, series.name, "left", maintain_order="left")["index"]
    return indices.cast(pl.UInt32).fill_null(MISSING_CODE).to_numpy()
