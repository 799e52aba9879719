"""Turns the entities that a pilot sample shows into a column of groups."""

from itertools import accumulate
from typing import Any

import dask.dataframe as dd
import numpy as np

from densewood.dask._columns import SpecialColumns, hash_values

#: A block's ends can divide an entity, so it holds several.
_RUNS_PER_BLOCK = 4
_MIN_BLOCK_COUNT = 8


def add_entity_groups(
    frame: dd.DataFrame,
    columns: SpecialColumns,
    entities: dict[str, Any],
    row_counts: list[int],
) -> tuple[dd.DataFrame, SpecialColumns]:
    """Return `frame` with a column of groups. `row_counts` has each partition's rows in the fit."""
    name = "entity"
    while name in frame.columns:
        name += "_"
    key_names = columns.select_features(frame._meta).columns[entities["features"]]
    first_rows = list(accumulate(row_counts, initial=0))
    block_count = max(entities["groups"] // _RUNS_PER_BLOCK, _MIN_BLOCK_COUNT)

    def add_groups(partition: Any, partition_info: Any = None) -> Any:
        if entities["type"] == "key":
            groups = hash_values(partition[key_names]).view(np.int64)
        else:
            start, end = first_rows[partition_info["number"] :][:2]
            rows = np.linspace(start, end, len(partition), endpoint=False)
            groups = (rows * block_count // first_rows[-1]).astype(np.int64)
        return partition.assign(**{name: groups})

    meta = frame._meta.assign(**{name: np.zeros(0, np.int64)})
    return frame.map_partitions(add_groups, meta=meta), columns._replace(groups=name)
