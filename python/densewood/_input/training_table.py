"""Reads X for a fit, with the categories and level orders that its column types declare."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl
from narwhals.dependencies import get_pandas, get_pyarrow

from densewood._core import IntegerType
from densewood._input.buffers import IntegerBuffer, LabelBuffer, get_row_values
from densewood._input.columns import ColumnCollection, convert_to_mapping, normalize_column
from densewood._input.from_arrow import is_arrow_instance, is_dictionary_type
from densewood._input.from_pandas import convert_categories, convert_column, is_categorical_dtype
from densewood._input.table import Table, normalize_frame, read_normalized_table


def read_training_table(X: Any, categorical_features: Any, monotonic_cst: Any = None) -> Table:
    """Read `X` for a fit. A column in `categorical_features` is unordered, whatever its type.

    A Polars Enum has no flag for whether its order matters, so it is ordered only if it has a
    constraint in `monotonic_cst`.
    """
    frame = normalize_frame(X)
    table = read_normalized_table(X, frame)
    unordered_indices = set(table.find_categorical_features(categorical_features))
    constrained_indices = _find_constrained_indices(table, monotonic_cst)
    level_orders = []
    for index, column in _iter_categorical_columns(frame):
        if index in unordered_indices:
            continue
        levels = _convert_ordered_levels(column, table.names[index], index in constrained_indices)
        if levels is None:
            unordered_indices.add(index)
        elif isinstance(levels, LabelBuffer):
            level_orders.append((index, [levels.levels[code] for code in levels.codes]))
        elif not _is_increasing(values := get_row_values(levels)):
            if isinstance(levels, IntegerBuffer) and levels.integer_type != IntegerType.NUMBER:
                unordered_indices.add(index)
            else:
                level_orders.append((index, list(map(str, values.tolist()))))
    return table._replace(
        categorical_indices=tuple(sorted(unordered_indices)), level_orders=tuple(level_orders)
    )


def is_categorical_column(column: Any) -> bool:
    """Return whether the type of a Polars, pandas or Arrow column declares categories."""
    if isinstance(column, pl.Series):
        return isinstance(column.dtype, pl.Categorical | pl.Enum)
    if is_arrow_instance(column, "ChunkedArray", "Array"):
        return is_dictionary_type(column.type)
    return get_pandas() is not None and is_categorical_dtype(getattr(column, "dtype", None))


def _iter_categorical_columns(frame: Any) -> Iterable[tuple[int, Any]]:
    """Return the index and the values of each categorical column of a normalized `frame`."""
    if frame is None:
        return ()
    if isinstance(frame, pl.DataFrame | ColumnCollection):
        columns = frame.get_columns() if isinstance(frame, pl.DataFrame) else frame.columns
        return (item for item in enumerate(columns) if is_categorical_column(item[1]))
    dtypes = enumerate(frame.dtypes)
    return ((index, frame.iloc[:, index]) for index, dtype in dtypes if is_categorical_dtype(dtype))


def _convert_ordered_levels(column: Any, name: str, is_constrained: bool) -> Any:
    """Return the buffer of a categorical column's levels in their order, or `None` if unordered."""
    if isinstance(column, pl.Series):
        if is_constrained and isinstance(column.dtype, pl.Enum):
            return convert_column(column.dtype.categories, name)
        return None
    if not is_arrow_instance(column, "ChunkedArray", "Array"):
        if isinstance(column.dtype, get_pandas().CategoricalDtype):
            categories = column.dtype.categories
            return convert_categories(categories, name) if column.dtype.ordered else None
        column = normalize_column(column).array.__arrow_array__()
    if not column.type.ordered:
        return None
    # The chunks may each have a part of the dictionary, and the longest has the most of its order.
    pa = get_pyarrow()
    dictionaries = [chunk.dictionary for chunk in getattr(column, "chunks", [column])]
    dictionaries.sort(key=len, reverse=True)
    if any(not dictionary.equals(dictionaries[0]) for dictionary in dictionaries):
        dictionaries = [pa.concat_arrays(dictionaries).unique()]
    if not dictionaries or dictionaries[0].null_count:
        return None
    return convert_column(normalize_column(dictionaries[0]), name)


def _is_increasing(values: np.ndarray) -> bool:
    return bool((values[:-1] < values[1:]).all())


def _find_constrained_indices(table: Table, monotonic_cst: Any) -> set[int]:
    """Return the columns with a non-zero constraint. The estimator validates the directions."""
    if (direction_by_key := convert_to_mapping(monotonic_cst)) is not None:
        items = [
            (table.find_column(key, "monotonic_cst"), direction)
            for key, direction in direction_by_key.items()
        ]
    else:
        items = list(enumerate(monotonic_cst)) if np.iterable(monotonic_cst) else []
    return {index for index, direction in items if np.isscalar(direction) and direction != 0}
