"""The first pass over a frame: validates it, and finds its size and its outcome's values."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from densewood import _core
from densewood._input import read_class_outcome, read_floats, read_row_info, reject_censored
from densewood.dask._columns import SpecialColumns


class ScanResult(NamedTuple):
    """Statistics of the rows of positive weight in one or more consecutive partitions."""

    #: One for each partition.
    row_counts: list[int]
    #: One for each partition.
    fingerprints: list[int]
    total_weight: float = 0.0
    #: Sorted: the classes, or each partition's minimum and maximum. `None` if there are no rows.
    outcome_values: np.ndarray | None = None
    #: `None` without groups.
    bucket_row_counts: np.ndarray | None = None


def scan_partition(
    partition: Any, index: int, columns: SpecialColumns, seed: int, has_classes: bool
) -> ScanResult:
    with prefix_errors(index):
        kept = columns.drop_zero_weight_rows(partition)
        if not len(kept):
            return ScanResult([0], [0])
        # Validation sees every row, so that the row indices in its errors match the partition.
        weights, groups = columns.get_weights(partition), columns.get_groups(partition)
        info = read_row_info(weights, groups, len(partition))
        target, name = partition[columns.target], str(columns.target)
        # A column of objects can hold the records of a censored array.
        reject_censored(target.iloc[0], name)
        if has_classes:
            _, y, outcome_values = read_class_outcome(target, info.weights)
        else:
            y, kept_y = read_floats(target, name), read_floats(kept[columns.target], name)
            outcome_values = np.array([kept_y.min(), kept_y.max()])
        _core.validate_shard(name, y.astype(float), info)
    hashes = columns.hash_groups(kept)
    return ScanResult(
        row_counts=[len(kept)],
        fingerprints=[columns.compute_fingerprint(kept)],
        total_weight=len(kept) if info.weights is None else info.weights.sum(),
        outcome_values=outcome_values,
        bucket_row_counts=None if hashes is None else _core.count_bucket_rows(seed, hashes),
    )


def merge_scans(scans: list[ScanResult]) -> ScanResult:
    values = [scan.outcome_values for scan in scans if scan.outcome_values is not None]
    buckets = [scan.bucket_row_counts for scan in scans if scan.bucket_row_counts is not None]
    return ScanResult(
        row_counts=[count for scan in scans for count in scan.row_counts],
        fingerprints=[fingerprint for scan in scans for fingerprint in scan.fingerprints],
        total_weight=sum(scan.total_weight for scan in scans),
        outcome_values=np.unique(np.concatenate(values)) if values else None,
        bucket_row_counts=np.sum(buckets, axis=0) if buckets else None,
    )


@contextmanager
def prefix_errors(partition_index: int) -> Iterator[None]:
    """Name the partition in each `ValueError`, whose row indices are relative to it."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in partition {partition_index}, {error}") from error
