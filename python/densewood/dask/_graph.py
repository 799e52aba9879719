"""Builds and runs the task graph of each pass over a frame."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, groupby
from typing import Any, NamedTuple, TypeVar

import dask.dataframe as dd
from dask.base import compute, persist
from dask.delayed import Delayed, delayed

from densewood._core import RowRole
from densewood._estimators.protocols import SupportsDistributedFit
from densewood.dask import _tasks
from densewood.dask._columns import SpecialColumns
from densewood.dask._scan import ScanResult, merge_scans, scan_partition
from densewood.dask._tasks import FitContext, PartitionInfo

T = TypeVar("T")

_TREES_PER_TASK = 5
#: The rows of one counting task, as a fraction of `sample_rows`. Its result is as large as the
#: model, so it must count enough rows to be worth sending.
_COUNT_BATCH_FRACTION = 0.25


class ScannedPartition(NamedTuple):
    data: Delayed
    info: PartitionInfo


def scan_frame(
    frame: dd.DataFrame, columns: SpecialColumns, seed: int, has_classes: bool
) -> tuple[ScanResult, list[ScannedPartition]]:
    """Return the statistics of `frame`, and its partitions that have rows of positive weight."""
    partitions = frame.to_delayed()
    scan_task = delayed(
        partial(scan_partition, columns=columns, seed=seed, has_classes=has_classes)
    )
    scans = [scan_task(partition, index) for index, partition in enumerate(partitions)]
    scan: ScanResult = _reduce_in_order(merge_scans, scans, fan_in=16).compute()
    first_rows = list(accumulate(scan.row_counts, initial=0))
    return scan, [
        ScannedPartition(data, PartitionInfo(index, first_rows[index], scan.fingerprints[index]))
        for index, data in enumerate(partitions)
        if scan.row_counts[index]
    ]


def fit_on_one_worker(
    estimator: SupportsDistributedFit, columns: SpecialColumns, partitions: list[ScannedPartition]
) -> Any:
    """Return the `_core` model of an ordinary fit to all `partitions`."""
    kept = [delayed(columns.drop_zero_weight_rows)(partition.data) for partition in partitions]
    return delayed(partial(_tasks.fit_in_memory, estimator, columns))(kept).compute()


def collect_pilot_rows(context: FitContext, partitions: list[ScannedPartition]) -> Delayed:
    """Return the frame of the pilot rows, which stays on a worker."""
    shared = delayed(context, traverse=False)
    frames = [delayed(_tasks.select_pilot_rows)(shared, *item) for item in partitions]
    return _persist_and_wait(delayed(_tasks.concat_frames)(frames))[0]


def inspect_pilot_rows(
    task: Callable[[FitContext, Any], T], context: FitContext, pilot_rows: Delayed
) -> T:
    """Return the result of `task`, which runs where `pilot_rows` are."""
    return delayed(task)(delayed(context, traverse=False), pilot_rows).compute()


def fit_in_passes(
    context: FitContext, partitions: list[ScannedPartition], pilot_rows: Delayed, sample_rows: int
) -> Any:
    """Return the `_core` model of a distributed fit, which reads `partitions` up to twice more."""
    # As a task of its own, the context is sent to each worker once.
    shared = delayed(context, traverse=False)

    (state,) = _persist_and_wait(delayed(_tasks.fit_shared_state)(shared, pilot_rows))

    def bin_partitions(role: RowRole, batch: list[ScannedPartition]) -> list[Delayed]:
        return [delayed(_tasks.bin_partition)(shared, state, role, *item) for item in batch]

    def collect_rows(role: RowRole) -> Delayed:
        return _reduce_in_order(_tasks.concat_shards, bin_partitions(role, partitions), fan_in=64)

    growth_rows, tuning_rows = _persist_and_wait(
        collect_rows(RowRole.GROWTH), collect_rows(RowRole.TUNING)
    )
    forest = _grow_forest(state, growth_rows)
    del growth_rows  # Frees it on the workers.

    counts = None
    if context.sampler.needs_estimation_pass:
        batch_counts = [
            delayed(_tasks.count_rows)(forest, bin_partitions(RowRole.ESTIMATION, batch))
            for batch in _batch_partitions(partitions, _COUNT_BATCH_FRACTION * sample_rows)
        ]
        counts = _reduce_in_order(_tasks.sum_counts, batch_counts, fan_in=2)
    return delayed(_tasks.finish_model)(shared, forest, counts, tuning_rows).compute()


def _grow_forest(state: Delayed, rows: Delayed) -> Delayed:
    """Return `state` with all of its trees, grown on `rows`."""
    tree_count = delayed(_tasks.get_tree_count)(state).compute()
    batches = [
        delayed(_tasks.grow_trees)(state, rows, start, min(start + _TREES_PER_TASK, tree_count))
        for start in range(0, tree_count, _TREES_PER_TASK)
    ]
    (forest,) = _persist_and_wait(delayed(_tasks.append_trees)(state, batches))
    return forest


def _persist_and_wait(*results: Delayed) -> tuple[Delayed, ...]:
    """Compute `results` and keep them on the workers.

    Passes must not overlap: Dask would keep each partition in memory for the later one.
    """
    persisted = persist(*results)
    compute(*(delayed(type)(result) for result in persisted))
    return persisted


def _reduce_in_order(
    combine: Callable[[list[Any]], Any], items: list[Delayed], fan_in: int
) -> Delayed:
    """Combine `items` in a fixed tree, so that sums are bitwise identical on any workers."""
    while len(items) > 1:
        starts = range(0, len(items), fan_in)
        items = [delayed(combine)(items[start : start + fan_in]) for start in starts]
    return items[0]


def _batch_partitions(
    partitions: list[ScannedPartition], batch_rows: float
) -> Iterator[list[ScannedPartition]]:
    """Group consecutive `partitions` into batches of about `batch_rows` rows."""
    for _, batch in groupby(partitions, lambda partition: partition.info.first_row // batch_rows):
        yield list(batch)
