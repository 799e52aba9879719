"""The arguments of `_core`'s distributed steps. The crate's `distributed` module documents them."""

from typing import NamedTuple

import numpy as np

from densewood._input import RowInfo, Table


class DatasetSummary(NamedTuple):
    row_count: int
    unit_count: int
    bucket_row_counts: list[int] | None


class RowKeys(NamedTuple):
    first_row: int
    row_count: int
    group_hashes: np.ndarray | None


class ShardData(NamedTuple):
    table: Table
    y: np.ndarray
    weights: np.ndarray | None
    keys: RowKeys


class PilotData(NamedTuple):
    table: Table
    y: np.ndarray
    info: RowInfo
    outcome_range: tuple[float, float]
