"""Single columns of any library, and tables that are converted column by column."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas, is_pandas_index, is_pandas_series

from densewood._input.buffers import create_dtype_error
from densewood._input.from_arrow import is_arrow_instance, unwrap_arrow_array
from densewood._input.from_numpy import convert_to_array


class ColumnCollection(NamedTuple):
    """The unconverted columns of a dict, a list of dicts, a structured array or an Arrow table."""

    names: list[str]
    columns: list[Any]

    def normalize_columns(self) -> list[Any]:
        """Return columns of equal length for `convert_column`. A scalar is broadcast."""
        columns = list(map(normalize_column, self.columns))
        lengths = [len(column) if column.shape else None for column in columns]
        row_count = next((length for length in lengths if length is not None), 1)
        for name, column, length in zip(self.names, columns, lengths, strict=True):
            if len(column.shape) > 1:
                raise create_dtype_error(name, "arrays")
            if length not in (None, row_count):
                raise ValueError(
                    f"column {name!r} has {length} rows, but those before have {row_count}"
                )
        return [column if column.shape else np.repeat(column, row_count) for column in columns]


def normalize_column(values: Any) -> Any:
    """Return `values` as a Polars or pandas series, or else as a NumPy array of any shape."""
    if isinstance(values, np.ndarray | list | tuple):
        return convert_to_array(values)
    if is_arrow_instance(values, "ChunkedArray", "Array"):
        return unwrap_arrow_array(values)
    if isinstance(values, pl.Series) or is_pandas_series(values) or is_pandas_index(values):
        return values
    is_stream_only = hasattr(values, "__arrow_c_stream__") and not hasattr(values, "__array__")
    if is_stream_only or hasattr(values, "__arrow_c_array__"):
        return pl.Series(values)
    if (pandas := get_pandas()) and isinstance(values, pandas.api.extensions.ExtensionArray):
        return pandas.Series(values)
    return convert_to_array(list(values) if isinstance(values, Iterator) else values)


def convert_to_mapping(values: Any) -> Mapping | None:
    """Return a mapping, or a pandas series with a string index as a dict; otherwise `None`."""
    if is_pandas_series(values) and any(isinstance(key, str) for key in values.index):
        return values.to_dict()
    return values if isinstance(values, Mapping) else None
