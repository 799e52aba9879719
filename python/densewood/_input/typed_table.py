"""Replaces the strings of a table by the numbers and times that a fitted model reads from them."""

from typing import Any

from densewood._core import Record
from densewood._input.buffers import IntegerBuffer, LabelBuffer
from densewood._input.table import Table, normalize_frame, read_normalized_table


def convert_to_typed_table(X: Any, table: Table, model: Any) -> Table:
    """Return `table`, which was read from `X`, with the column types of a `model` of `_core`.

    The result has no `Record`, so Python can read each of its buffers.
    """
    if isinstance(table.buffers[0], Record):
        table = read_normalized_table(X, normalize_frame(X, table.names), table.names)
    feature_names = model.feature_names if table.is_named and model.is_named else table.names
    index_by_name = {name: index for index, name in enumerate(feature_names)}
    buffers = list(table.buffers)
    # A table with strings has one buffer for each column.
    for position, (name, buffer) in enumerate(zip(table.names, buffers, strict=False)):
        if isinstance(buffer, LabelBuffer) and name in index_by_name:
            parsed = model.parse_strings(index_by_name[name], buffer)
            if parsed is not None:
                buffers[position] = IntegerBuffer(*parsed) if isinstance(parsed, tuple) else parsed
    return table._replace(buffers=buffers)
