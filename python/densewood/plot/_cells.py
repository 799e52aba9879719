"""The plot of a partition tree's leaves, as rectangles over one feature and the outcome."""

from __future__ import annotations

from collections.abc import Collection
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from densewood._core import IntegerType
from densewood._estimators.base import Estimator
from densewood._estimators.protocols import SupportsProbabilities, SupportsTreeNodes
from densewood._input import find_column_index
from densewood.plot._axes import LITERAL_TEXT, add_legend, label_axes, resolve_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from densewood._estimators.partition.nodes import TreeNode

#: For each leaf, the (low, high) intervals that it covers on one axis.
LeafIntervals = list[list[tuple[float, float]]]

_MAX_LEVEL_TICKS = 12
#: How far an unbounded leaf is drawn past the finite bounds, as a fraction of their range.
_MARGIN_FRACTION = 0.25


class _AxisUnit(NamedTuple):
    """How a feature's split thresholds are shown. Those of a time are in nanoseconds."""

    scale: float = 1.0
    label_suffix: str = ""
    is_date: bool = False


#: matplotlib measures dates in days.
_AXIS_UNITS = {
    IntegerType.NUMBER: _AxisUnit(),
    IntegerType.LOCAL_TIME: _AxisUnit(1 / 86_400e9, is_date=True),
    IntegerType.INSTANT: _AxisUnit(1 / 86_400e9, " (UTC)", is_date=True),
    IntegerType.DURATION: _AxisUnit(1e-9, " (seconds)"),
    IntegerType.TIME_OF_DAY: _AxisUnit(1 / 3_600e9, " (hour)"),
}


class _VisibleLeaf(NamedTuple):
    """A leaf in the plot. `levels` is `None` if no split above it uses the plotted feature."""

    node: TreeNode
    levels: set[str] | None


def cells(tree: Any, feature: str | int | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a partition tree's leaves over a feature and the outcome, colored by their density.

    The plot is a slice: at a split on another feature, it follows the child whose subtree splits
    on this one, or else the child with more rows. An unbounded leaf spreads its probability over
    the range that is drawn. An atom is a line whose width shows its probability.

    Parameters
    ----------
    tree : PartitionTreeRegressor or PartitionTreeClassifier
        A fitted tree of one outcome.
    feature : str or int, optional
        The feature's name or index. The default is the most important one.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    if not (isinstance(tree, Estimator) and isinstance(tree, SupportsTreeNodes)):
        raise TypeError(f"tree must be a partition tree, got {type(tree).__name__}")
    feature_names = tree._get_feature_names()
    if (outcome_count := tree._get_outcome_count()) > 1:
        raise ValueError(
            f"cells requires a tree of one outcome, got {outcome_count} outcomes; use "
            "predict_distribution(X)[0].plot() for a row's joint density, or leaves() for a table"
        )
    key = int(tree.feature_importances_.argmax()) if feature is None else feature
    feature_index = find_column_index(feature_names, key, "feature")
    nodes = tree._list_nodes()
    visible_leaves = _select_visible_leaves(nodes, feature_index)
    leaves = [leaf.node for leaf in visible_leaves]

    ax = resolve_axes(ax)
    unit = _AXIS_UNITS[tree._get_integer_type(feature_index)]
    if levels := tree._get_ordered_levels(feature_index):
        x_intervals = _set_up_level_axis(ax, visible_leaves, feature_index, levels)
    else:
        x_intervals = _set_up_feature_axis(ax, nodes, visible_leaves, feature_index, unit.scale)
    if unit.is_date:
        ax.xaxis_date()
        ax.tick_params(axis="x", labelrotation=30)
    classes = tree.classes_ if isinstance(tree, SupportsProbabilities) else None
    y_intervals = _set_up_outcome_axis(ax, leaves, classes)
    color_label = "probability" if tree._has_discrete_outcome() else "density"
    _draw_leaves(ax, leaves, x_intervals, y_intervals, color_label)
    label_axes(ax, feature_names[feature_index] + unit.label_suffix, tree._get_outcome_label())
    if len(leaves) < sum(node.is_leaf for node in nodes):
        ax.set_title("a slice through the other features", fontsize="medium")
    return ax


def _select_visible_leaves(nodes: list[TreeNode], feature_index: int) -> list[_VisibleLeaf]:
    """Return the leaves in the slice along a feature, given the `nodes` in preorder."""
    children: list[list[int]] = [[] for _ in nodes]
    ancestors: list[int] = []
    above_feature_split: set[int] = set()
    for index, node in enumerate(nodes):
        del ancestors[node.depth :]
        if ancestors:
            children[ancestors[-1]].append(index)
        if _get_split_levels(node, feature_index) is not None:
            above_feature_split.update(ancestors)
        ancestors.append(index)

    def get_priority(index: int) -> tuple[bool, float, int]:
        return index in above_feature_split, nodes[index].n_x, index

    leaves = []
    stack: list[tuple[int, set[str] | None]] = [(0, None)]
    while stack:
        index, levels = stack.pop()
        if not children[index]:
            leaves.append(_VisibleLeaf(nodes[index], levels))
            continue
        split = nodes[children[index][0]].last_feature
        if split is None:  # A split on the outcome.
            stack += [(child, levels) for child in children[index]]
        elif split[0] == feature_index:
            for child in children[index]:
                child_levels = set(_get_split_levels(nodes[child], feature_index) or ())
                stack.append((child, child_levels if levels is None else child_levels & levels))
        else:
            stack.append((max(children[index], key=get_priority), levels))
    return leaves


def _get_split_levels(node: TreeNode, feature_index: int) -> list[str] | None:
    """Return the levels that the parent's split sends to `node`, if it splits on this feature."""
    if node.last_feature is None:
        return None
    split_feature, levels = node.last_feature
    return levels if split_feature == feature_index else None


def _set_up_feature_axis(
    ax: Axes, nodes: list[TreeNode], leaves: list[_VisibleLeaf], feature_index: int, scale: float
) -> LeafIntervals:
    """Set the ticks and limits of the x axis, and return each leaf's intervals on it."""
    labels = sorted(
        {level for node in nodes for level in _get_split_levels(node, feature_index) or ()}
    )
    if labels:
        ax.set_xticks(range(len(labels)), labels, **LITERAL_TEXT)
        ax.set_xlim(-0.5, len(labels) - 0.5)
        return [
            _get_category_intervals(labels, labels if levels is None else levels)
            for _, levels in leaves
        ]
    unbounded = (-np.inf, np.inf)
    intervals: LeafIntervals = []
    for node, levels in leaves:
        bounds = unbounded if levels is None else node.bounds[feature_index]
        # A leaf of missing values only has no bounds, and is not drawn.
        intervals.append([(bounds[0] * scale, bounds[1] * scale)] if bounds else [])
    if all(leaf_intervals == [unbounded] for leaf_intervals in intervals):
        ax.set_xticks([0], ["all values"])
    return _clip_intervals(intervals, ax.set_xlim)


def _set_up_level_axis(
    ax: Axes, leaves: list[_VisibleLeaf], feature_index: int, levels: list[str]
) -> LeafIntervals:
    """Like `_set_up_feature_axis`, for an ordered categorical, whose values index its `levels`."""
    step = -(-len(levels) // _MAX_LEVEL_TICKS)
    ax.set_xticks(range(0, len(levels), step), levels[::step], **LITERAL_TEXT)
    ax.set_xlim(-0.5, len(levels) - 0.5)
    intervals: LeafIntervals = []
    for node, path_levels in leaves:
        bounds = (-np.inf, np.inf) if path_levels is None else node.bounds[feature_index]
        ends = np.floor(np.clip(bounds or (), -1, len(levels) - 1)) + 0.5
        intervals.append([(ends[0], ends[1])] if bounds else [])
    return intervals


def _set_up_outcome_axis(
    ax: Axes, leaves: list[TreeNode], classes: np.ndarray | None
) -> LeafIntervals:
    """Set the ticks and limits of the y axis, and return each leaf's intervals on it."""
    if classes is None:
        regions = [leaf.region.columns for leaf in leaves]
        return _clip_intervals(
            [[(region["low"], region["high"])] for region in regions], ax.set_ylim
        )
    ax.set_yticks(range(len(classes)), list(map(str, classes)), **LITERAL_TEXT)
    ax.set_ylim(-0.5, len(classes) - 0.5)
    class_indices = list(range(len(classes)))
    return [_get_category_intervals(class_indices, leaf.outcome_bins[0]) for leaf in leaves]


def _get_category_intervals(
    labels: list[Any], selected: Collection[Any]
) -> list[tuple[float, float]]:
    return [(index - 0.5, index + 0.5) for index, label in enumerate(labels) if label in selected]


def _clip_intervals(intervals: LeafIntervals, set_limits: Any) -> LeafIntervals:
    """Clip unbounded `intervals` just past the finite bounds, and call `set_limits` to show all."""
    bounds = np.array([interval for leaf in intervals for interval in leaf]).reshape(-1)
    finite = bounds[np.isfinite(bounds)] if np.isfinite(bounds).any() else np.zeros(1)
    margin = _MARGIN_FRACTION * (np.ptp(finite) or max(abs(finite[0]), 1))
    low, high = np.clip([bounds.min(), bounds.max()], finite.min() - margin, finite.max() + margin)
    set_limits(low - margin / 10, high + margin / 10)
    return [[(max(start, low), min(end, high)) for start, end in leaf] for leaf in intervals]


def _draw_leaves(
    ax: Axes,
    leaves: list[TreeNode],
    x_intervals: LeafIntervals,
    y_intervals: LeafIntervals,
    color_label: str,
) -> None:
    from matplotlib.collections import PolyCollection

    corners, densities = [], []
    atom_line = None
    for leaf, leaf_x, leaf_y in zip(leaves, x_intervals, y_intervals, strict=True):
        for (left, right), (low, high) in product(leaf_x, leaf_y):
            for value, mass in [(low, leaf.mass)] if low == high else leaf.region.atoms:
                width = 0.5 + 8 * min(mass, 1)
                atom_line = ax.hlines(value, left, right, color="C3", linewidth=width, zorder=3)
            if low < high:
                corners.append([(left, low), (right, low), (right, high), (left, high)])
                densities.append(leaf.region.density or leaf.region.continuous_mass / (high - low))
    rectangles = PolyCollection(
        corners, array=densities, cmap="Blues", edgecolor="0.4", linewidth=0.5
    )
    rectangles.set_clim(0, max(densities, default=0) or 1)
    ax.add_collection(rectangles, autolim=False)
    ax.figure.colorbar(rectangles, ax=ax, label=color_label)
    if atom_line is not None:
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom - 0.03 * (top - bottom), top + 0.03 * (top - bottom))
        add_legend(ax, [atom_line], ["an atom (thicker is more probable)"], loc="upper left")
