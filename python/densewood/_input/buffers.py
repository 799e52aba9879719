"""The column buffers that Rust borrows (`src/python/table.rs`), and their constructors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from densewood._core import IntegerType

#: The code of a missing value in a `LabelBuffer`.
MISSING_CODE = 2**32 - 1
NANOSECONDS_PER_UNIT = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9, "D": 86_400 * 10**9}

_MAX_EXACT_INTEGER = 2.0**53
_BORROWABLE_DTYPES = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.uint64)))


class IntegerBuffer(NamedTuple):
    """Integers or times. `is_present` is false in missing rows, or `None` if there are none."""

    values: np.ndarray
    is_present: np.ndarray | None
    integer_type: IntegerType = IntegerType.NUMBER
    nanoseconds_per_unit: int = 1


class LabelBuffer(NamedTuple):
    """Strings, as each row's `uint32` index into `levels`, or `MISSING_CODE`."""

    codes: np.ndarray
    levels: list[str]


#: One column, or a numeric matrix of multiple columns.
ColumnBuffer = np.ndarray | IntegerBuffer | LabelBuffer


def create_numeric_buffer(array: np.ndarray) -> np.ndarray:
    """Return `array` with a dtype and layout that Rust can borrow, copying only if necessary."""
    dtype = array.dtype
    if dtype in _BORROWABLE_DTYPES:
        flags = array.flags
        return array if flags.forc and flags.aligned else array.copy()
    if dtype.itemsize == 8 and dtype.kind in "iu":
        return array.astype(dtype.newbyteorder("="))
    return array.astype(np.float32 if dtype.itemsize <= 2 else np.float64)


def create_time_buffer(array: np.ndarray, integer_type: IntegerType) -> IntegerBuffer:
    """Return the buffer of a `datetime64` or `timedelta64` vector."""
    unit, unit_multiple = np.datetime_data(array.dtype)
    if unit not in NANOSECONDS_PER_UNIT or unit_multiple != 1:
        unit = "s" if unit in "YMWDhms" else "ns"
    array = np.ascontiguousarray(array, f"{array.dtype.kind}8[{unit}]")
    values = create_numeric_buffer(array.view(np.int64))
    return IntegerBuffer(values, ~np.isnat(array), integer_type, NANOSECONDS_PER_UNIT[unit])


def create_label_buffer(labels: Sequence[str | None]) -> LabelBuffer:
    """Return the buffer of `labels`, with its levels in order of first appearance."""
    levels = [label for label in dict.fromkeys(labels) if label is not None]
    code_by_label: dict[str | None, int] = {label: code for code, label in enumerate(levels)}
    code_by_label[None] = MISSING_CODE
    codes = np.fromiter(map(code_by_label.__getitem__, labels), np.uint32, len(labels))
    return LabelBuffer(codes, levels)


def format_label(label: object) -> str:
    """Return the string that Rust stores for `label`; for a `(str, Enum)` member, its value."""
    return str.__str__(label) if isinstance(label, str) else str(label)


def get_missing_mask(buffer: ColumnBuffer) -> np.ndarray:
    """Return whether each row's value is missing."""
    if isinstance(buffer, LabelBuffer):
        return np.equal(buffer.codes, MISSING_CODE)
    if isinstance(buffer, IntegerBuffer):
        is_present = buffer.is_present
        return np.zeros(len(buffer.values), bool) if is_present is None else ~is_present
    return np.isnan(buffer)


def get_row_values(buffer: ColumnBuffer) -> np.ndarray:
    """Return the array that has one entry for each row: the values, or the labels' codes."""
    if isinstance(buffer, np.ndarray):
        return buffer
    return buffer.codes if isinstance(buffer, LabelBuffer) else buffer.values


def is_within_exact_range(floats: np.ndarray) -> bool:
    """Return whether `floats` are small enough that no integer was rounded in converting them."""
    return not (np.abs(floats) >= _MAX_EXACT_INTEGER).any()


def create_dtype_error(column_name: str, dtype: object) -> TypeError:
    """Return the error for a column of an unsupported type."""
    return TypeError(
        f"column {column_name!r} holds {dtype}, but a value must be a string, a number, a boolean "
        "or a time; drop the column or convert it"
    )
