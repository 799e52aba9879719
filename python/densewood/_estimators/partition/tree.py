"""The methods of a single partition tree: its nodes as a data frame, as text and as a plot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import polars as pl

from densewood._core import IntegerType
from densewood._estimators.partition.base import TREE_DEFAULTS, Auto, BasePartition
from densewood._estimators.partition.nodes import TreeNode

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The fields of `TreeNode` that are columns of `leaves()`.
_NODE_COLUMNS = ("rule", "depth", "n_xy", "n_x", "mass")


@dataclass(kw_only=True, repr=False, eq=False)
class BasePartitionTree(BasePartition):
    """A single partition tree, trained on every row and feature."""

    _is_tree: ClassVar[bool] = True

    min_samples_x: float = TREE_DEFAULTS["min_samples_x"]
    min_gain: float | Auto = TREE_DEFAULTS["min_gain"]
    center: bool | Auto = TREE_DEFAULTS["center"]

    def leaves(self) -> pl.DataFrame:
        """List the leaves, each of which is a region of the features and the outcomes.

        Returns
        -------
        polars.DataFrame
            One row for each leaf, with these columns:

            - `leaf`, `rule` (the conditions on the features) and `depth`.
            - `n_xy` (the training rows in the leaf), `n_x` (those that satisfy the rule) and
              `mass` (the probability of the leaf's outcomes given the rule, before a row's leaves
              are normalized to sum to 1 and a skewed outcome's mean is corrected).
            - The leaf's outcomes, as `low` and `high` or as `classes`, and their `density`, which
              excludes any atom among them and is null in an unbounded tail.
            - Each ordered feature's bounds, such as `size_low` (exclusive) and `size_high`
              (inclusive). Those of an ordered categorical are indices into its levels.
        """
        leaves = [node for node in self._list_nodes() if node.is_leaf]
        columns = {
            name: pl.Series([getattr(leaf, name) for leaf in leaves]) for name in _NODE_COLUMNS
        }
        for name in leaves[0].region.columns:
            columns[name] = pl.Series([leaf.region.columns[name] for leaf in leaves])
        columns["density"] = pl.Series([leaf.region.density for leaf in leaves], dtype=pl.Float64)
        for feature_index, feature_name in enumerate(self._get_feature_names()):
            intervals = [leaf.bounds[feature_index] for leaf in leaves]
            if any(intervals):
                for end_index, end_name in enumerate(("low", "high")):
                    ends = [interval and interval[end_index] for interval in intervals]
                    columns[f"{feature_name}_{end_name}"] = pl.Series(ends, dtype=pl.Float64)
        return pl.DataFrame({"leaf": range(len(leaves)), **columns})

    def export_text(self) -> str:
        """Return the tree as indented text: one line for each node, with counts at the leaves."""
        lines = []
        for node in self._list_nodes():
            line = "|   " * node.depth + (node.last_condition or node.region.description)
            if node.is_leaf:
                line += f": {node.n_xy:g} of {node.n_x:g} rows, mass {node.mass:.3g}"
            lines.append(line)
        return "\n".join(lines)

    def plot(self, feature: str | int | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw the leaves over `feature` and the outcome, with `densewood.plot.cells`."""
        from densewood import plot

        return plot.cells(self, feature, ax=ax)

    def _list_nodes(self) -> list[TreeNode]:
        raise NotImplementedError

    def _get_ordered_levels(self, feature_index: int) -> list[str]:
        return self._model.get_ordered_levels(feature_index)

    def _get_integer_type(self, feature_index: int) -> IntegerType:
        return self._model.get_integer_type(feature_index)
