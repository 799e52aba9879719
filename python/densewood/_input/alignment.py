"""Rejects pandas arguments whose rows match by label but not by position."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series


def validate_row_alignment(**arguments: Any) -> None:
    """Raise a `ValueError` if two pandas indexes hold the same labels in different orders.

    Rows are matched by position, whereas pandas would match these by label. Indexes with different
    labels, as after `reset_index` on one of them, suggest no other matching and are accepted.
    """
    distinct_indexes: dict[str, Any] = {}
    for parameter, values in arguments.items():
        for name, index in _iter_indexes(values, parameter):
            if not any(map(index.equals, distinct_indexes.values())):
                distinct_indexes[name] = index
    for (name, index), (other_name, other_index) in combinations(distinct_indexes.items(), 2):
        if (row := _find_first_permuted_row(index, other_index)) is not None:
            is_unique = index.is_unique
            remedy = f"pass {other_name}.loc[{name}.index]" if is_unique else "sort both alike"
            raise ValueError(
                f"the indexes of {name} and {other_name} hold the same labels in different orders "
                f"(first at row {row}), but rows are matched by position; {remedy} to match by "
                f"label, or pass {other_name}.to_numpy() if the positions are correct"
            )


def _iter_indexes(values: Any, name: str) -> Iterator[tuple[str, Any]]:
    """Yield the name and index of a pandas object, or of each one in a dict of columns."""
    if isinstance(values, nw.DataFrame | nw.Series):
        values = values.to_native()
    if is_pandas_dataframe(values) or is_pandas_series(values):
        yield name, values.index
    elif isinstance(values, Mapping):
        for key, column in values.items():
            if is_pandas_series(column):
                yield f"{name}[{key!r}]", column.index


def _find_first_permuted_row(index: Any, other_index: Any) -> int | None:
    """Return the first row whose labels differ, if one index is a permutation of the other."""
    if len(index) != len(other_index) or len(index) < 2:
        return None
    try:
        # Labels need not be sortable, so their codes are compared.
        codes, other_codes = index.append(other_index).factorize()[0].reshape(2, -1)
    except TypeError:  # pandas cannot match unhashable labels either.
        return None
    is_different = codes != other_codes
    if is_different.any() and np.array_equal(np.sort(codes), np.sort(other_codes)):
        return int(is_different.argmax())
    return None
