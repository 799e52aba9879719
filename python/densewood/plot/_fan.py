"""The fan chart: nested prediction intervals along a feature or over time."""

from __future__ import annotations

from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from densewood._core import IntegerType
from densewood._distributions.query import validate_coverage
from densewood._input import read_floats, validate_row_alignment
from densewood._input.buffers import ColumnBuffer, IntegerBuffer, LabelBuffer, get_row_values
from densewood._input.from_pandas import convert_column
from densewood._input.vectors import list_named_columns
from densewood.plot._axes import (
    add_legend,
    label_axes,
    resolve_axes,
    set_tick_labels,
    validate_distribution,
)
from densewood.plot._segments import segment_by_column

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from densewood._distributions.univariate import Distribution


#: The number of ranges into which a numeric x is pooled, and of labels that get their own tick.
_MAX_RANGES = 20
_MAX_LABELS = 25
#: Up to this many rows with distinct x are drawn one by one, however much they differ.
_MAX_UNPOOLED_ROWS = 30
#: A curve zigzags if it rises and falls by more than this multiple of its range.
_MAX_VARIATION_RATIO = 4
#: A mixture's quantiles are taken from this many rows of it, each at these levels.
_MAX_MIXTURE_ROWS = 300
_MIXTURE_LEVELS = (np.arange(1000) + 0.5) / 1000
_MAX_POOLED_DOTS = 3000
_BOX_WIDTH = 0.7


def fan(
    distribution: Distribution,
    x: Any = None,
    y: Any = None,
    *,
    coverages: Sequence[float] = (0.5, 0.8, 0.95),
    bins: int | Literal["auto"] | None = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw the median and central intervals along `x`.

    Where rows with similar x differ in other features, they are pooled: the intervals are those of
    the mixture of their distributions, so they should cover the same fractions of the dots. A
    pooled chart adds the mean if the median is constant, as for amounts that are mostly 0.

    Parameters
    ----------
    distribution : Distribution
        The predictions.
    x : array-like of shape (rows,), optional
        Each row's coordinate: numbers or times, in any order, or labels. The default is its index.
    y : array-like of shape (rows,), optional
        The observed outcomes, drawn as dots. A pooled chart draws at most 3,000 of them, and marks
        those far outside the intervals at the edge of the axes.
    coverages : sequence of float, default=(0.5, 0.8, 0.95)
        The probability of each interval.
    bins : int, "auto" or None, default="auto"
        The maximum number of labels, or of ranges of x with equal row counts, into which rows are
        pooled. `None` draws each row. "auto" draws each row of a time series, an evenly spaced
        grid, a smooth curve or a few distinct x, and pools otherwise.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    validate_distribution(distribution)
    validate_row_alignment(x=x, y=y)
    if not (bins is None or bins == "auto" or (isinstance(bins, Integral) and bins > 0)):
        raise ValueError(f"bins must be a positive integer, 'auto' or None, got {bins!r}")
    row_count = len(distribution)
    x_name, column = ("row", np.arange(row_count)) if x is None else list_named_columns(x, "x")[0]
    positions = np.asarray(column if isinstance(column, np.ndarray) else column.to_numpy())
    observed = None if y is None else read_floats(y, "y")
    for name, values in (("x", positions), ("y", observed)):
        if values is not None and len(values) != row_count:
            raise ValueError(f"{name} has {len(values)} rows, but the distribution has {row_count}")
    coverages = sorted(map(validate_coverage, coverages), reverse=True)
    # The median, then the lower and the upper bound of each interval.
    levels = [0.5, *(level for c in coverages for level in ((1 - c) / 2, (1 + c) / 2))]
    quantiles = distribution.quantile(levels)
    buffer = convert_column(column, x_name)
    has_labels = isinstance(buffer, LabelBuffer) or positions.dtype == bool
    if bins == "auto":
        max_count = _MAX_LABELS if has_labels else _MAX_RANGES
        bins = max_count if _needs_pooling(buffer, quantiles) else None

    ax = resolve_axes(ax)
    means = None
    if bins is None:
        if has_labels:
            set_tick_labels(ax, list(map(str, positions)))
            positions = np.arange(row_count)
        order = np.argsort(positions, kind="stable")
        centers = positions = positions[order]
        quantiles, observed = quantiles[order], None if observed is None else observed[order]
    else:
        segments = segment_by_column(column, np.ones(row_count, bool), np.ones(row_count), bins)
        segment_count = len(segments.labels) if has_labels else segments.ordered_count
        groups = [np.flatnonzero(segments.indices == index) for index in range(segment_count)]
        if not groups:
            raise ValueError(f"x has only missing values in its {row_count} rows")
        medians = quantiles[:, 0]
        quantiles = np.array(
            [_pool_quantiles(distribution, rows, medians, levels) for rows in groups]
        )
        if np.ptp(quantiles[:, 0]) == 0:
            means = np.array([distribution[rows].mean().mean() for rows in groups])
        if has_labels:
            set_tick_labels(ax, segments.labels)
            jitter = np.random.default_rng(0).uniform(-0.45, 0.45, row_count)
            centers, positions = np.arange(segment_count), segments.indices + _BOX_WIDTH * jitter
        else:
            centers = np.array([np.sort(positions[rows])[len(rows) // 2] for rows in groups])

    has_boxes = has_labels and bins is not None
    bands = [
        _draw_band(ax, centers, quantiles[:, 2 * rank + 1 : 2 * rank + 3], has_boxes, alpha)
        for rank, alpha in enumerate(np.linspace(0.15, 0.4, len(coverages)))
    ]
    handles = {"median": _draw_line(ax, centers, quantiles[:, 0], has_boxes, "C0")}
    if means is not None:
        handles["mean"] = _draw_line(ax, centers, means, has_boxes, "C1")
    if observed is not None and bins is None:
        handles["observed"] = ax.plot(positions, observed, ".", color="0.2", markersize=3)[0]
    elif observed is not None:
        drawn = quantiles if means is None else np.c_[quantiles, means]
        handles |= _draw_pooled_dots(ax, positions, observed, centers, drawn)
    if positions.dtype.kind in "MO":
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    band_labels = [f"{coverage * 100:g}% interval" for coverage in coverages]
    layout: dict[str, Any] = {}
    if bins is not None:  # The intervals can fill the axes, so the legend gets its own strip.
        bottom, top = ax.get_ylim()
        ax.set_ylim(bottom, top + 0.16 * (top - bottom))
        layout = {"loc": "upper center", "ncols": 4, "fontsize": "small", "columnspacing": 1}
    add_legend(ax, [*handles.values(), *bands[::-1]], [*handles, *band_labels[::-1]], **layout)
    label_axes(ax, x_name, distribution.name)
    return ax


def _needs_pooling(x: ColumnBuffer, quantiles: np.ndarray) -> bool:
    """Return whether a line through each row's `quantiles` would be unreadable."""
    keys = get_row_values(x)
    order = np.argsort(keys, kind="stable")
    gaps = np.diff(keys[order].astype(float))
    if isinstance(x, LabelBuffer):
        return bool((gaps == 0).any())
    is_time = isinstance(x, IntegerBuffer) and x.integer_type != IntegerType.NUMBER
    if len(keys) < 2 or ((gaps > 0).all() and (is_time or len(keys) <= _MAX_UNPOOLED_ROWS)):
        return False
    if gaps[0] > 0 and np.allclose(gaps, gaps[0], rtol=1e-3, atol=0):
        return False
    changes = np.abs(np.diff(quantiles[order], axis=0))
    is_ambiguous = changes[gaps == 0].any()
    return bool(
        is_ambiguous or changes.sum() > _MAX_VARIATION_RATIO * np.ptp(quantiles, axis=0).sum()
    )


def _pool_quantiles(
    distribution: Distribution, rows: np.ndarray, medians: np.ndarray, levels: list[float]
) -> np.ndarray:
    """Return the quantiles of the equal mixture of `rows`, given every row's median."""
    count = min(len(rows), _MAX_MIXTURE_ROWS)
    # Rows that are evenly spaced by rank represent the others better than a random sample.
    ranks = ((np.arange(count) + 0.5) * len(rows) / count).astype(int)
    sample = distribution[rows[np.argsort(medians[rows], kind="stable")[ranks]]]
    return np.quantile(sample.quantile(_MIXTURE_LEVELS), levels, method="inverted_cdf")


def _draw_band(
    ax: Axes, centers: np.ndarray, bounds: np.ndarray, is_box: bool, alpha: float
) -> Any:
    low, high = bounds.T
    if not is_box:
        return ax.fill_between(centers, low, high, color="C0", alpha=alpha, linewidth=0)
    boxes = ax.bar(centers, high - low, _BOX_WIDTH, low, color="C0", alpha=alpha, linewidth=0)
    for box in boxes:
        box.sticky_edges.y.clear()  # A bar's base would otherwise get no margin.
    return boxes


def _draw_line(ax: Axes, centers: np.ndarray, values: np.ndarray, is_box: bool, color: str) -> Any:
    if is_box:
        return ax.hlines(values, centers - _BOX_WIDTH / 2, centers + _BOX_WIDTH / 2, color=color)
    return ax.plot(centers, values, color=color)[0]


def _clip_to_vicinity(values: np.ndarray, reference: np.ndarray, margin: float) -> np.ndarray:
    """Limit `values` to the range of `reference`, widened at each end by the fraction `margin`."""
    padding = margin * np.ptp(reference) or np.inf
    return np.clip(values, reference.min() - padding, reference.max() + padding)


def _draw_pooled_dots(
    ax: Axes, x: np.ndarray, y: np.ndarray, centers: np.ndarray, bounds: np.ndarray
) -> dict[str, Any]:
    """Draw a sample of the outcomes `y`, behind the intervals that have `bounds` at `centers`."""
    rows = np.random.default_rng(0).permutation(len(y))[:_MAX_POOLED_DOTS]
    x, y = x[rows], y[rows]
    shown_x, shown_y = x, _clip_to_vicinity(y, bounds, 0.5)
    is_outside = np.abs(shown_y - y) > 0
    if x.dtype.kind in "fiu":
        shown_x = _clip_to_vicinity(x.astype(float), centers.astype(float), 0.4)
        is_outside |= np.abs(shown_x - x) > 0
    style: dict[str, Any] = {"color": "0.3", "alpha": 0.5, "markeredgewidth": 0, "zorder": 0.5}
    dots = ax.plot(x[~is_outside], y[~is_outside], ".", markersize=3, **style)
    handles = {"observed": dots[0]}
    if is_outside.any():
        marks = ax.plot(shown_x[is_outside], shown_y[is_outside], "D", markersize=3, **style)
        handles["off the scale"] = marks[0]
    return handles
