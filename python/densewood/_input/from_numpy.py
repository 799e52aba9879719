"""Converts NumPy columns to buffers, including columns of Python objects."""

import datetime
import math
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas

from densewood._core import IntegerType, parse_numbers
from densewood._input.buffers import (
    NANOSECONDS_PER_UNIT,
    ColumnBuffer,
    IntegerBuffer,
    create_dtype_error,
    create_label_buffer,
    create_numeric_buffer,
    create_time_buffer,
    is_within_exact_range,
)
from densewood._input.from_polars import convert_polars_column

#: The values of `dtype.kind` for booleans, integers and floats.
NUMERIC_DTYPE_KINDS = "biuf"

_NAIVE_EPOCH = datetime.datetime(1970, 1, 1)
_UTC_EPOCH = _NAIVE_EPOCH.replace(tzinfo=datetime.timezone.utc)


def convert_to_array(values: Any) -> np.ndarray:
    """Return any array-like as an array, without changing a value. Masked values become missing."""
    if isinstance(values, np.ndarray):
        if isinstance(values, np.ma.MaskedArray) and values.mask.any():
            is_time = values.dtype.kind in "mM"
            missing_value = np.array("NaT", values.dtype) if is_time else np.array(None)
            return np.where(values.mask, missing_value, values.data)
        return np.asarray(values)
    if not isinstance(values, list | tuple):
        return np.asarray(values)
    item_types = set(map(type, values))
    if any(issubclass(item_type, np.ma.MaskedArray) for item_type in item_types):
        values = [convert_to_array(row)[()] if np.ma.isMaskedArray(row) else row for row in values]
    if str in item_types:
        return np.array(values, dtype=object)
    array = np.asarray(values)
    # NumPy turns numbers into strings beside strings, and rounds large integers beside floats.
    dtype_kind = array.dtype.kind
    if dtype_kind in "US" or (dtype_kind == "f" and not is_within_exact_range(array)):
        return np.array(values, dtype=object)
    return array


def convert_numpy_column(array: np.ndarray, name: str) -> ColumnBuffer:
    """Return the buffer of `array`. Errors refer to the column as `name`."""
    dtype_kind = array.dtype.kind
    if dtype_kind in NUMERIC_DTYPE_KINDS:
        return create_numeric_buffer(array)
    if dtype_kind in "mM":
        return create_time_buffer(
            array, IntegerType.DURATION if dtype_kind == "m" else IntegerType.LOCAL_TIME
        )
    if dtype_kind in "OUT":
        return _convert_objects(array.tolist(), name)
    if dtype_kind == "S":
        return create_label_buffer(np.char.decode(array).tolist())
    if dtype_kind == "c":
        # scikit-learn's estimator checks match this message.
        raise ValueError(f"Complex data not supported: column {name!r} holds complex numbers")
    raise create_dtype_error(name, array.dtype)


def _convert_objects(values: list[Any], name: str) -> ColumnBuffer:
    value_types = set(map(type, values))
    if value_types <= {float, type(None)}:
        return np.array(values, dtype=np.float64)
    if not value_types <= {str, int, bool, type(None)}:
        values = _replace_missing_with_none(values)
        value_types = set(map(type, values))
    value_types.discard(type(None))

    def has_only(*base_types: type) -> bool:
        return all(issubclass(value_type, base_types) for value_type in value_types)

    if not value_types:
        return np.full(len(values), np.nan)
    if has_only(str):
        return create_label_buffer(values)
    if str in value_types and (parsed := _parse_mixed_strings(values)) is not None:
        return _convert_objects(parsed, name)
    if has_only(datetime.timedelta, np.timedelta64):
        return _convert_time_objects(values, name, IntegerType.DURATION)
    if has_only(datetime.date, np.datetime64):
        return _convert_time_objects(values, name, IntegerType.LOCAL_TIME)
    if has_only(Real, Decimal, np.bool_):
        return _convert_number_objects(values, name, is_exact=has_only(Integral, Decimal))
    if has_only(datetime.time):
        return convert_polars_column(pl.Series(values, dtype=pl.Time), name)
    if (pandas := get_pandas()) and has_only(pandas.Period):
        start_times = [value and value.start_time for value in values]
        return _convert_time_objects(start_times, name, IntegerType.LOCAL_TIME)
    if pandas and has_only(pandas.Interval):
        return create_label_buffer([None if value is None else str(value) for value in values])
    type_names = sorted(value_type.__name__ for value_type in value_types)
    raise create_dtype_error(name, " and ".join(type_names))


def _parse_mixed_strings(values: list[Any]) -> list[Any] | None:
    """Replace each string by its number or by `None`, if all are numbers or missing markers.

    pandas mixes types when it reads a spreadsheet, or a long CSV file in chunks.
    """
    strings = list({value for value in values if isinstance(value, str)})
    numbers, is_valid = parse_numbers(strings, plain_only=True)
    if not is_valid.all():
        return None
    number_by_string = dict(zip(strings, numbers.tolist(), strict=True))
    return [number_by_string[value] if isinstance(value, str) else value for value in values]


def _replace_missing_with_none(values: list[Any]) -> list[Any]:
    pandas = get_pandas()
    pandas_na = pandas and pandas.NA
    # NaN and NaT are the only values of these types that differ from themselves.
    nan_types = (float, np.generic, Decimal, datetime.datetime)
    return [
        None if value is pandas_na or (isinstance(value, nan_types) and value != value) else value
        for value in values
    ]


def _convert_number_objects(values: list[Any], name: str, is_exact: bool) -> ColumnBuffer:
    """Return floats, or 64-bit integers if `is_exact` values are integers too large for floats."""
    try:
        floats = np.array(values, dtype=np.float64)
    except OverflowError:
        raise ValueError(f"column {name!r} holds a number too large for a float") from None
    if is_exact and not is_within_exact_range(floats) and not np.isinf(floats).any():
        integers = [int(value or 0) for value in values]
        if any(integer != (value or 0) for integer, value in zip(integers, values, strict=True)):
            return floats
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(integers) and max(integers) <= np.iinfo(dtype).max:
                return IntegerBuffer(np.array(integers, dtype), ~np.isnan(floats))
    return floats


def _convert_time_objects(values: list[Any], name: str, integer_type: IntegerType) -> ColumnBuffer:
    """Return times in the finest unit among `values`, or in a coarser one if that overflows."""
    present_values = [value for value in values if value is not None]
    zone_flags = {getattr(value, "tzinfo", None) is not None for value in present_values}
    if len(zone_flags) > 1:
        raise create_dtype_error(name, "datetimes with a time zone and without")
    if True in zone_flags:
        integer_type = IntegerType.INSTANT
    counts, units = zip(*map(_split_count_and_unit, present_values), strict=True)
    # Python's integers cannot overflow, whereas NumPy's can when it changes a unit.
    nanoseconds = [count * unit for count, unit in zip(counts, units, strict=True)]
    finest_unit = min(units)
    common_divisor = math.gcd(*nanoseconds)
    max_magnitude = max(map(abs, nanoseconds))
    for unit in NANOSECONDS_PER_UNIT.values():
        if unit >= finest_unit and common_divisor % unit == 0 and max_magnitude // unit < 2**63:
            is_present = np.array([value is not None for value in values])
            integers = np.zeros(len(values), np.int64)
            integers[is_present] = [time // unit for time in nanoseconds]
            return IntegerBuffer(integers, is_present, integer_type, unit)
    extreme_value = present_values[list(map(abs, nanoseconds)).index(max_magnitude)]
    raise ValueError(
        f"column {name!r} holds {extreme_value}, which is out of range at the precision of its "
        "times; round them, or replace that value with a missing value"
    )


def _split_count_and_unit(value: Any) -> tuple[int, int]:
    """Return a time as an integer count of some unit, and that unit in nanoseconds."""
    if hasattr(value, "to_numpy"):  # pandas stores nanoseconds, which `datetime` would drop.
        value = value.to_numpy()
    elif isinstance(value, datetime.datetime):
        value = value - (_NAIVE_EPOCH if value.tzinfo is None else _UTC_EPOCH)
    elif isinstance(value, datetime.date):
        return (value - _NAIVE_EPOCH.date()).days, NANOSECONDS_PER_UNIT["D"]
    if isinstance(value, datetime.timedelta):
        return value // datetime.timedelta.resolution, NANOSECONDS_PER_UNIT["us"]
    unit, unit_multiple = np.datetime_data(value.dtype)
    if unit in NANOSECONDS_PER_UNIT:
        return int(value.view(np.int64)) * unit_multiple, NANOSECONDS_PER_UNIT[unit]
    buffer = create_time_buffer(np.array([value]), IntegerType.DURATION)
    return int(buffer.values[0]), buffer.nanoseconds_per_unit
