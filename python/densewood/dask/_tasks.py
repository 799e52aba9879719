"""The functions that workers run. Each converts its partitions, and calls one step of `_core`."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from dask.dataframe.dispatch import concat

from densewood import _core
from densewood._core import BinnedShard, DistributedState, RowRole
from densewood._estimators.protocols import SupportsDistributedFit
from densewood._input import Table, encode_classes, read_floats, read_row_info
from densewood._runtime import RunOptions, create_run_options
from densewood.dask._columns import SpecialColumns
from densewood.dask._scan import prefix_errors
from densewood.dask._types import PilotData, RowKeys, ShardData

#: For the tasks that Dask runs concurrently.
_SINGLE_THREAD = RunOptions(1)


class PartitionInfo(NamedTuple):
    """A partition's position in the frame, and its fingerprint in the first pass."""

    partition_index: int
    first_row: int
    fingerprint: int


@dataclass(frozen=True, eq=False)
class FitContext:
    """What the tasks of one fit share, once the frame has been scanned."""

    #: An unfitted copy, which reads the partitions' features.
    estimator: SupportsDistributedFit
    n_jobs: int | None
    columns: SpecialColumns
    params: _core.DistributedParams
    sampler: _core.RowSampler
    #: `None` for a regressor.
    classes: np.ndarray | None
    #: The minimum and maximum outcome, or class index.
    outcome_range: tuple[float, float]
    #: Multiplies every weight, so that all partitions have the scale of the whole frame.
    weight_scale: float

    def prepare_partition(self, partition: Any, info: PartitionInfo) -> tuple[Any, RowKeys]:
        """Return the rows of positive weight, and their keys."""
        kept = self.columns.drop_zero_weight_rows(partition)
        if self.columns.compute_fingerprint(kept) != info.fingerprint:
            raise ValueError(
                "the rows changed between two passes; the frame must yield the same rows in the "
                "same order each time, so write it to Parquet or persist it first"
            )
        return kept, RowKeys(info.first_row, len(kept), self.columns.hash_groups(kept))

    def read_features(self, rows: Any) -> Table:
        return self.estimator._read_training_table(self.columns.select_features(rows))

    def read_outcomes(self, rows: Any) -> np.ndarray:
        target = rows[self.columns.target]
        if self.classes is None:
            return read_floats(target, "y").astype(float)
        return encode_classes(target, self.classes).astype(float)

    def read_weights(self, rows: Any) -> np.ndarray | None:
        weights = self.columns.get_weights(rows)
        if weights is None:
            return None
        return read_floats(weights, "sample_weight") * self.weight_scale


def concat_frames(frames: list[Any]) -> Any:
    """Join `frames`. An ordered categorical keeps its order if it is the same in all of them."""
    ordered_dtypes = {
        name: dtype
        for name, dtype in frames[0].dtypes.items()
        if getattr(dtype, "ordered", False) and all(frame[name].dtype == dtype for frame in frames)
    }
    joined = concat(frames, ignore_order=True)
    return joined.astype(ordered_dtypes) if ordered_dtypes else joined


def fit_in_memory(
    estimator: SupportsDistributedFit, columns: SpecialColumns, partitions: list[Any]
) -> Any:
    frame = concat_frames(partitions)
    X, y = columns.select_features(frame), frame[columns.target]
    return estimator._fit_core_model(X, y, columns.get_weights(frame), columns.get_groups(frame))


def select_pilot_rows(context: FitContext, partition: Any, info: PartitionInfo) -> Any:
    with prefix_errors(info.partition_index):
        kept, keys = context.prepare_partition(partition, info)
    return kept.take(context.sampler.select_rows(RowRole.PILOT, keys))


def _read_pilot(context: FitContext, rows: Any) -> PilotData:
    info = read_row_info(context.read_weights(rows), context.columns.get_groups(rows), len(rows))
    table, y = context.read_features(rows), context.read_outcomes(rows)
    return PilotData(table, y, info, context.outcome_range)


def has_copies(context: FitContext, pilot_rows: Any) -> bool:
    table, y, info, _ = _read_pilot(context, pilot_rows)
    return _core.has_copies(table, y, info)


def find_entities(context: FitContext, pilot_rows: Any) -> dict[str, Any] | None:
    table, y, info, _ = _read_pilot(context, pilot_rows)
    return _core.find_entities(table, y, info, create_run_options(context.n_jobs))


def fit_shared_state(context: FitContext, pilot_rows: Any) -> DistributedState:
    pilot, run = _read_pilot(context, pilot_rows), create_run_options(context.n_jobs)
    return DistributedState.fit(context.params, pilot, context.sampler, run)


def get_tree_count(state: DistributedState) -> int:
    return state.tree_count


def bin_partition(
    context: FitContext, state: DistributedState, role: RowRole, partition: Any, info: PartitionInfo
) -> BinnedShard | None:
    """Return the rows that have `role`, or `None` if there are none."""
    with prefix_errors(info.partition_index):
        kept, keys = context.prepare_partition(partition, info)
        selected = context.sampler.select_rows(role, keys)
        if not len(selected):
            return None
        table, y = context.read_features(kept), context.read_outcomes(kept)
        shard = ShardData(table, y, context.read_weights(kept), keys)
        return state.bin_rows(shard, selected, _SINGLE_THREAD)


def concat_shards(shards: list[BinnedShard | None]) -> BinnedShard | None:
    return BinnedShard.concat([shard for shard in shards if shard is not None])


def grow_trees(state: DistributedState, rows: BinnedShard, start: int, end: int) -> bytes:
    return state.grow_trees(rows, start, end, _SINGLE_THREAD)


def append_trees(state: DistributedState, batches: list[bytes]) -> DistributedState:
    return state.with_trees(batches)


def count_rows(state: DistributedState, shards: list[BinnedShard | None]) -> np.ndarray | None:
    rows = concat_shards(shards)
    return None if rows is None else state.count_rows(rows, _SINGLE_THREAD)


def sum_counts(counts: list[np.ndarray | None]) -> np.ndarray | None:
    arrays = [array for array in counts if array is not None]
    return sum(arrays[1:], arrays[0]) if arrays else None


def finish_model(
    context: FitContext, state: DistributedState, counts: np.ndarray | None, rows: BinnedShard
) -> Any:
    return state.finish(counts, rows, create_run_options(context.n_jobs))
