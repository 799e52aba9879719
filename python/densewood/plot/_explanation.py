"""Plots of Shapley values: a waterfall for one row, and a beeswarm for all rows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from densewood._explanation import Explanation, encode_as_floats, format_feature_values
from densewood._runtime import is_integer
from densewood.plot._axes import LITERAL_TEXT, label_axes, resolve_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLORMAP = "coolwarm"
_NEGATIVE_COLOR, _POSITIVE_COLOR, _NEUTRAL_COLOR = "#3b4cc0", "#b40426", "0.45"
_MAX_LABEL_LENGTH = 28
_MAX_SWARM_POINTS = 2000
_SWARM_BIN_COUNT = 100


def explanation(
    explanation: Explanation, row: int | None = None, *, top: int = 12, ax: Axes | None = None
) -> Axes:
    """Draw Shapley values, with the features of the largest magnitude first.

    A waterfall leads from the base value to one row's prediction. A beeswarm has a point for each
    row (up to 2,000) and feature, colored by the rank of the feature's value. Strings and missing
    values are gray.

    Parameters
    ----------
    explanation : Explanation
        The result of a model's `explain`.
    row : int, optional
        The row of a waterfall. The default is a beeswarm, or a waterfall if there is only one row.
    top : int, default=12
        The maximum number of features to show. The others are summed.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    if not isinstance(explanation, Explanation):
        raise TypeError(f"explanation must be an Explanation, got {type(explanation).__name__}")
    if (row_count := len(explanation)) == 0:
        raise ValueError("the explanation has no rows to plot")
    if not (is_integer(top) and top >= 1):
        raise ValueError(f"top must be an integer of at least 1, got {top!r}")
    if row is not None and not (is_integer(row) and -row_count <= row < row_count):
        raise ValueError(f"row must be an index into the {row_count} explained rows, got {row!r}")
    ax = resolve_axes(ax)
    if row is None and row_count > 1:
        _draw_beeswarm(explanation, top, ax)
    else:
        _draw_waterfall(explanation, int(row or 0), top, ax)
    return ax


def _select_features(values: np.ndarray, top: int) -> tuple[list[int], np.ndarray]:
    """Return the `top` features, and their values followed by the sum of the others, if any."""
    order = np.argsort(-np.abs(values).mean(axis=0), kind="stable")
    columns = [values[:, order[:top]]]
    if len(order) > top:
        columns.append(values[:, order[top:]].sum(axis=1, keepdims=True))
    return order[:top].tolist(), np.hstack(columns)


def _label_features(ax: Axes, labels: list[str], feature_count: int) -> None:
    if (other_count := feature_count - len(labels)) > 0:
        labels = [*labels, f"{other_count} other feature{'s' * (other_count > 1)}"]
    ax.set_yticks(range(len(labels)), labels, **LITERAL_TEXT)


def _truncate_label(label: str) -> str:
    return label if len(label) <= _MAX_LABEL_LENGTH else f"{label[: _MAX_LABEL_LENGTH - 1]}…"


def _format_number(number: float, sign: str = "") -> str:
    return format(number, f"{sign},.0f" if 1e3 <= abs(number) < 1e15 else f"{sign}.4g")


def _draw_waterfall(explanation: Explanation, row: int, top: int, ax: Axes) -> None:
    features, (values,) = _select_features(explanation.values[[row]], top)
    base_value, prediction = explanation.base_value, explanation.predictions[row]
    ends = base_value + np.cumsum(values)
    starts, positions = ends - values, np.arange(len(values))
    colors = np.where(values < 0, _NEGATIVE_COLOR, _POSITIVE_COLOR)
    ax.use_sticky_edges = False
    ax.barh(positions, values, 0.7, left=starts, color=colors)
    ax.vlines(ends, positions - 0.35, positions + 1, color=_NEUTRAL_COLOR, linewidth=0.7)
    ax.vlines(base_value, -1, 0.35, color=_NEUTRAL_COLOR, linewidth=0.7)

    low, high = ax.get_xlim()
    ax.set_xlim(low, high + 0.32 * (high - low))

    def add_text(text: str, x: float, y: float, is_left: bool = False) -> None:
        offset, alignment = ((-4, 0), "right") if is_left else ((4, 0), "left")
        ax.annotate(text, (x, y), offset, textcoords="offset points", ha=alignment, va="center")

    for position, (value, right) in enumerate(zip(values, np.maximum(starts, ends), strict=True)):
        add_text(_format_number(value, "+"), right, position)
    for name, x, y in [
        ("background", base_value, -0.8),
        ("this row", prediction, len(values) - 0.2),
    ]:
        add_text(f"{name}: {_format_number(x)}", x, y, x > (low + high) / 2)
    ax.set_ylim(len(values) + 0.3, -1.3)

    columns = [explanation.data.to_series(feature).gather([row]) for feature in features]
    labels = [
        " = ".join(map(_truncate_label, [column.name, *format_feature_values(column)]))
        for column in columns
    ]
    _label_features(ax, labels, explanation.data.width)
    label_axes(ax, explanation.output_name, "")


def _draw_beeswarm(explanation: Explanation, top: int, ax: Axes) -> None:
    from matplotlib import colormaps

    features, values = _select_features(explanation.values, top)
    rows = np.random.default_rng(0).permutation(len(values))[:_MAX_SWARM_POINTS]
    values = values[rows]
    ranks = np.full(values.shape, np.nan)
    for position, feature in enumerate(features):
        ranks[:, position] = _compute_relative_ranks(explanation.data.to_series(feature))[rows]
    bins = np.digitize(values, np.linspace(values.min(), values.max(), _SWARM_BIN_COUNT))
    offsets = np.column_stack([_compute_swarm_offsets(column) for column in bins.T])
    ax.axvline(0, color="0.8", linewidth=0.8, zorder=0)
    points = ax.scatter(
        values,
        np.arange(values.shape[1]) + offsets,
        c=ranks,
        s=10,
        cmap=colormaps[_COLORMAP].with_extremes(bad=_NEUTRAL_COLOR),
        vmin=0,
        vmax=1,
        linewidths=0,
        plotnonfinite=True,
    )
    colorbar = ax.figure.colorbar(points, ax=ax, aspect=40)
    colorbar.set_ticks([0, 1], labels=["low", "high"])
    colorbar.set_label("value of the feature", labelpad=-12)
    ax.set_ylim(values.shape[1] - 0.4, -0.6)
    names = [_truncate_label(explanation.feature_names[feature]) for feature in features]
    _label_features(ax, names, explanation.data.width)
    label_axes(ax, f"contribution to {explanation.output_name}", "")


def _compute_relative_ranks(column: pl.Series) -> np.ndarray:
    """Return each value's rank, scaled to [0, 1]; NaN for strings and for missing values."""
    if column.dtype == pl.String or column.drop_nulls().n_unique() < 2:
        return np.full(len(column), np.nan)
    ranks = encode_as_floats(column.rank())
    return (ranks - np.nanmin(ranks)) / (np.nanmax(ranks) - np.nanmin(ranks))


def _compute_swarm_offsets(bins: np.ndarray) -> np.ndarray:
    """Return vertical offsets that stack the points of each bin on alternating sides."""
    order = np.argsort(bins, kind="stable")
    levels = np.empty(len(bins))
    levels[order] = np.arange(len(bins)) - np.searchsorted(bins[order], bins[order])
    return np.ceil(levels / 2) * (-1) ** levels * 0.8 / max(levels.max() + 1, 8)
