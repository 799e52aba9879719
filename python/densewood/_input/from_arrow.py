"""Converts each Arrow column to a column of NumPy, Polars or pandas, whichever reads its type."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import get_pyarrow


def is_arrow_instance(values: Any, *class_names: str) -> bool:
    """Return whether `values` is an instance of a named class of PyArrow, which is optional."""
    pa = get_pyarrow()
    return pa is not None and any(isinstance(values, getattr(pa, name)) for name in class_names)


def is_dictionary_type(arrow_type: Any) -> bool:
    return get_pyarrow().types.is_dictionary(arrow_type)


def is_readable_by_polars(table: Any) -> bool:
    """Return whether Polars converts every column of `table` correctly, in a single call."""
    primitive_ids = _get_primitive_type_ids()
    return all(
        arrow_type.id in primitive_ids
        # Polars drops the order of a dictionary.
        or (
            is_dictionary_type(arrow_type)
            and _is_string_type(arrow_type.value_type)
            and not arrow_type.ordered
        )
        or (get_pyarrow().types.is_timestamp(arrow_type) and arrow_type.tz in (None, "UTC"))
        for arrow_type in table.schema.types
    )


def read_arrow_stream(stream: Any) -> Any:
    """Return an Arrow C stream as a PyArrow or Polars table; `None` if it holds a single column."""
    try:
        # Polars ignores pandas' metadata, and cannot read every type.
        pa = import_module("pyarrow")
    except ImportError:
        series = pl.Series(stream)
        return series.struct.unnest() if series.dtype == pl.Struct else None
    try:
        reader = pa.RecordBatchReader.from_stream(stream)
    except pa.ArrowInvalid:  # The stream's type is not a struct.
        return None
    return reader.read_all()


def unwrap_arrow_array(array: Any) -> Any:
    """Return an array or a chunked array as a column of NumPy, Polars or pandas."""
    pa = get_pyarrow()
    arrow_type = array.type
    if pa.types.is_dictionary(arrow_type):
        if _is_pandas_extension(arrow_type.value_type):
            return _decode_pandas_dictionary(array)
        if not _is_string_type(arrow_type.value_type):
            return unwrap_arrow_array(array.cast(arrow_type.value_type))
    elif _is_pandas_extension(arrow_type):
        return array.to_pandas()
    elif pa.types.is_decimal256(arrow_type) or arrow_type.num_fields:
        # Polars panics on 256-bit decimals, also inside a nested type.
        return np.fromiter(array.to_pylist(), object, len(array))
    elif pa.types.is_timestamp(arrow_type) and arrow_type.tz:
        # Polars rejects time zones such as +05:30.
        array = array.cast(pa.timestamp(arrow_type.unit, "UTC"))
    return pl.from_arrow(array)


def get_pandas_index_names(table: Any) -> list[str]:
    """Return the columns that hold the index of the pandas frame that `table` was made from."""
    index_columns = (table.schema.pandas_metadata or {}).get("index_columns", [])
    return [name for name in index_columns if isinstance(name, str)]


@cache
def _get_primitive_type_ids() -> frozenset[int]:
    integers = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    aliases = [*integers, "float", "double", "bool", "string", "large_string", "date32", "null"]
    return frozenset(get_pyarrow().type_for_alias(alias).id for alias in aliases)


def _is_string_type(arrow_type: Any) -> bool:
    types = get_pyarrow().types
    return (
        types.is_string(arrow_type)
        or types.is_large_string(arrow_type)
        or types.is_string_view(arrow_type)
    )


def _is_pandas_extension(arrow_type: Any) -> bool:
    """Return whether `arrow_type` is the extension type of pandas' periods or intervals."""
    return getattr(arrow_type, "extension_name", "").startswith("pandas.")


def _decode_pandas_dictionary(array: Any) -> np.ndarray:
    """Return a dictionary array of intervals or periods as objects, with `None` for nulls."""
    # The nulls are dropped first, because pandas would give them arbitrary integer bounds.
    chunks = [chunk.drop_null().dictionary_decode() for chunk in getattr(array, "chunks", [array])]
    non_null = get_pyarrow().chunked_array(chunks, array.type.value_type).to_pandas()
    values = np.full(len(array), None)
    values[np.asarray(array.is_valid())] = non_null.to_numpy(dtype=object)
    return values
