"""Copies a table's buffers to a Polars frame, from which a model reads the same values."""

from typing import Literal

import numpy as np
import polars as pl

from densewood._core import IntegerType, Record
from densewood._input.buffers import (
    NANOSECONDS_PER_UNIT,
    IntegerBuffer,
    LabelBuffer,
    get_missing_mask,
)
from densewood._input.table import Table

_TIME_UNITS: tuple[Literal["ms", "us", "ns"], ...] = ("ms", "us", "ns")


def convert_to_frame(table: Table) -> pl.DataFrame:
    """Return a copy of `table`. Labels become strings, and every missing value becomes null."""
    columns: list[pl.Series] = []
    for buffer in table.buffers:
        assert not isinstance(buffer, Record), "convert_to_typed_table replaces a Record"
        if isinstance(buffer, LabelBuffer):
            levels = pl.Series([*buffer.levels, None], dtype=pl.String)
            columns.append(levels.gather(np.minimum(buffer.codes, len(buffer.levels))))
        elif isinstance(buffer, IntegerBuffer):
            columns.append(_convert_integers(buffer))
        else:
            vectors = buffer.T if buffer.ndim == 2 else [buffer]
            columns += [pl.Series(vector.copy(), nan_to_null=True) for vector in vectors]
    return pl.DataFrame(dict(zip(table.names, columns, strict=True)))


def _convert_integers(buffer: IntegerBuffer) -> pl.Series:
    missing_rows = np.flatnonzero(get_missing_mask(buffer))
    integers = pl.Series(buffer.values.copy()).scatter(missing_rows, None)
    integer_type, nanoseconds = buffer.integer_type, buffer.nanoseconds_per_unit
    if integer_type == IntegerType.NUMBER:
        return integers
    if integer_type == IntegerType.TIME_OF_DAY:
        return (integers * nanoseconds).cast(pl.Time)
    if integer_type == IntegerType.LOCAL_TIME and nanoseconds == NANOSECONDS_PER_UNIT["D"]:
        return integers.cast(pl.Date)
    unit = next(unit for unit in _TIME_UNITS if nanoseconds % NANOSECONDS_PER_UNIT[unit] == 0)
    integers *= nanoseconds // NANOSECONDS_PER_UNIT[unit]
    if integer_type == IntegerType.DURATION:
        return integers.cast(pl.Duration(unit))
    return integers.cast(pl.Datetime(unit, "UTC" if integer_type == IntegerType.INSTANT else None))
