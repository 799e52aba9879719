"""Reads the columns that divide rows into groups for a report."""

from typing import Any

import numpy as np
import polars as pl

from densewood._input.from_pandas import convert_column
from densewood._input.table import Table
from densewood._input.to_polars import convert_to_frame
from densewood._input.vectors import list_named_columns


def read_keys(values: Any, name: str) -> tuple[pl.DataFrame, np.ndarray]:
    """Return the sorted distinct rows of the argument `name`, and each row's index among them.

    A missing value is a key too, and sorts last.
    """
    columns = []
    for column_name, column in list_named_columns(values, name):
        if not isinstance(column, pl.Series):
            table = Table([column_name], [convert_column(column, column_name)], True)
            is_boolean = getattr(column.dtype, "kind", None) == "b"
            column = convert_to_frame(table).to_series()
            column = column.cast(pl.Boolean) if is_boolean else column
        columns.append(column.alias(column_name))
    if not columns:
        raise ValueError(f"{name} has no columns; at least one is required")
    rows = pl.DataFrame(columns)
    keys = rows.unique().sort(pl.all(), nulls_last=True)
    index_name = "_" + max(keys.columns, key=len)
    indexed = rows.join(
        keys.with_row_index(index_name),
        keys.columns,
        "left",
        nulls_equal=True,
        maintain_order="left",
    )
    return keys, np.array(indexed.get_column(index_name).to_numpy(), np.uint32)
