"""Separates a partition's features from its target, weights and groups."""

import zlib
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from pandas.util import hash_pandas_object

from densewood._input import read_floats


class SpecialColumns(NamedTuple):
    """The names of the columns that are not features, named as the parameters of `fit`."""

    target: Hashable
    sample_weight: Hashable | None
    groups: Hashable | None
    #: Whether equal rows are copies, each set of which is then a group.
    has_copies: bool = False

    def get_names(self) -> dict[str, Hashable | None]:
        return {"target": self.target, "sample_weight": self.sample_weight, "groups": self.groups}

    def select_grouping_columns(self, frame: Any) -> Any:
        """Return the columns whose values are equal within a group; `None` without groups."""
        if not self.has_copies:
            return self.get_groups(frame)
        return frame if self.sample_weight is None else frame.drop(columns=[self.sample_weight])

    def select_features(self, partition: Any) -> Any:
        return partition.drop(
            columns=[name for name in self.get_names().values() if name is not None]
        )

    def get_weights(self, partition: Any) -> Any:
        return None if self.sample_weight is None else partition[self.sample_weight]

    def get_groups(self, partition: Any) -> Any:
        return None if self.groups is None else partition[self.groups]

    def drop_zero_weight_rows(self, partition: Any) -> Any:
        if self.sample_weight is None:
            return partition
        return partition[read_floats(partition[self.sample_weight], "sample_weight") != 0]

    def hash_groups(self, partition: Any) -> np.ndarray | None:
        columns = self.select_grouping_columns(partition)
        return None if columns is None else hash_values(columns)

    def compute_fingerprint(self, partition: Any) -> int:
        """Return a checksum that changes with the row order, on which the rows' roles depend."""
        return zlib.crc32(hash_values(partition[self.target]).tobytes())


def hash_values(column: Any) -> np.ndarray:
    return hash_pandas_object(column, index=False).to_numpy()
