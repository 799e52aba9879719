"""Orders the labels of a column, and ranks rows by the sorted order of their keys."""

from typing import Any

import numpy as np
import polars as pl

from densewood._input.buffers import LabelBuffer, get_missing_mask
from densewood._input.from_pandas import convert_column
from densewood._input.vectors import get_comparison_keys, list_named_columns, reject_invalid_rows


def sort_levels(column: Any, levels: list[str]) -> list[int]:
    """Return the codes of `levels` in the column's declared order, or else alphabetically."""
    codes = range(len(levels))
    if isinstance(column.dtype, pl.Enum):
        ranks = {level: rank for rank, level in enumerate(column.dtype.categories)}
        return sorted(codes, key=lambda code: ranks[levels[code]])
    if getattr(column.dtype, "ordered", False):  # The codes of a pandas category are its order.
        return list(codes)
    return sorted(codes, key=levels.__getitem__)


def rank_keys(keys: Any, name: str) -> np.ndarray:
    """Return each row's `uint32` index among the sorted distinct rows of the argument `name`."""
    columns = [_rank_column(column, name) for _, column in list_named_columns(keys, name)]
    if not columns:
        raise ValueError(f"{name} has no columns; at least one is required")
    ranks = columns[0]
    for column in columns[1:]:
        ranks = np.unique(ranks * len(ranks) + column, return_inverse=True)[1]
    return ranks.astype(np.uint32)


def _rank_column(column: Any, name: str) -> np.ndarray:
    buffer = convert_column(column, name)
    reject_invalid_rows(get_missing_mask(buffer), name)
    keys = get_comparison_keys(column, buffer)
    if isinstance(buffer, LabelBuffer):
        keys = np.argsort(sort_levels(column, buffer.levels))[keys]
    return np.unique(keys, return_inverse=True)[1]
