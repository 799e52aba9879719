"""The plot of predicted densities, with atoms and counts drawn as probability masses."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from densewood._outcome_types import Integer
from densewood.plot._axes import (
    add_legend,
    label_axes,
    name_shown_rows,
    resolve_axes,
    validate_distribution,
)
from densewood.plot._log_density import (
    SpreadPart,
    draw_log_histogram,
    find_spread_part,
    needs_log_axis,
    set_log_axis,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from densewood._distributions.univariate import Distribution

_MAX_STEMS = 60
_MAX_LATTICE_POINTS = 5000
_PROBE_LEVELS = np.linspace(0.001, 0.999, 999)


class _RowSupport(NamedTuple):
    """One row's support, split into values with positive mass and points with a density."""

    discrete_values: np.ndarray
    masses: np.ndarray
    continuous_points: np.ndarray


def density(
    distribution: Distribution,
    *,
    labels: Sequence[Any] | None = None,
    scale: Literal["auto", "linear", "log"] = "auto",
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's density. Counts and atoms are stems, whose heights are probabilities.

    Parameters
    ----------
    distribution : Distribution
        The rows to draw, such as `dist[0]` or `dist[[3, 8]]`. At most the first ten are drawn.
    labels : sequence, optional
        A name for each row, for the legend.
    scale : {"auto", "linear", "log"}, default="auto"
        The outcome's axis. "auto" is logarithmic for non-negative, strongly skewed amounts, and
        for rows of very different sizes. The curve is then the probability per factor of ten, so
        its area is still a probability.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    validate_distribution(distribution)
    if scale not in ("auto", "linear", "log"):
        raise ValueError(f"scale must be 'auto', 'linear' or 'log', got {scale!r}")
    ax = resolve_axes(ax)
    names = name_shown_rows(ax, len(distribution), labels)
    shown_rows = [distribution[row] for row in range(len(names))]
    parts = [find_spread_part(row) for row in shown_rows]
    is_log = scale == "log" or (scale == "auto" and needs_log_axis(shown_rows, parts))
    supports = [_find_support(*pair, is_log) for pair in zip(shown_rows, parts, strict=True)]
    has_curve = any(len(support.continuous_points) for support in supports)
    has_masses = any(len(support.discrete_values) for support in supports)

    curve_label = "probability per factor of ten" if is_log else "density"
    label_axes(ax, distribution.name, curve_label if has_curve else "probability")
    if is_log:
        set_log_axis(ax, np.concatenate([support.discrete_values for support in supports]), parts)
    # A mass is not a density, so beside a curve it needs a separate axis.
    mass_ax: Any = ax.twinx() if has_curve and has_masses else ax
    handles, first_color = [], len(ax.lines)
    for index, (row, support, part) in enumerate(zip(shown_rows, supports, parts, strict=True)):
        color = f"C{first_color + index}"
        artists = [_draw_masses(mass_ax, support, color)] if len(support.discrete_values) else []
        if part is not None and is_log:
            artists.append(draw_log_histogram(ax, part, color))
        elif len(support.continuous_points):
            artists.append(_draw_curve(ax, row, support, color))
        handles.append(artists[-1])
    ax.set_ylim(0, None, auto=None)
    if mass_ax is not ax:
        mass_ax.set(ylabel="probability of a single value (stems)", ylim=(0, 1.02))
    elif not (has_curve or is_log) and all(
        (support.discrete_values % 1 == 0).all() for support in supports
    ):
        ax.locator_params("x", integer=True, min_n_ticks=1)
    if len(names) > 1 or labels is not None:
        add_legend(mass_ax, handles, names)
    return ax


def _find_support(row: Distribution, part: SpreadPart | None, is_log: bool) -> _RowSupport:
    points, outcome = np.unique(row.quantile(_PROBE_LEVELS)), row.outcome
    if part is not None and (is_log or not part.is_discrete):
        atoms = np.intersect1d(points, part.atoms)
        return _RowSupport(atoms, _compute_masses(row, atoms), part.find_quantiles(_PROBE_LEVELS))
    if isinstance(outcome, Integer):
        # Include the values between two probe quantiles, or a line would bridge the gaps.
        step_count = round(np.ptp(points) / outcome.step)
        steps = np.linspace(0, step_count, min(step_count + 1, _MAX_LATTICE_POINTS)).round()
        points = np.union1d(points, points[0] + outcome.step * steps)
    masses = _compute_masses(row, points)
    return _RowSupport(points[masses > 0], masses[masses > 0], points[:0])


def _compute_masses(row: Distribution, points: np.ndarray) -> np.ndarray:
    return row[np.zeros(len(points), int)].pmf(points)


def _draw_masses(ax: Axes, support: _RowSupport, color: str) -> Any:
    values, masses = support.discrete_values, support.masses
    if len(values) > _MAX_STEMS + 1:
        return ax.plot(values, masses, color=color, drawstyle="steps-mid")[0]
    ax.vlines(values, 0, masses, color=color, alpha=0.7)
    return ax.plot(values, masses, "o", color=color, markersize=5)[0]


def _draw_curve(ax: Axes, row: Distribution, support: _RowSupport, color: str) -> Any:
    # A uniform grid resolves the gaps between modes, and the quantiles resolve narrow peaks.
    low, high = np.quantile(support.continuous_points, [0.002, 0.998])
    points = support.continuous_points
    points = np.union1d(points[(low <= points) & (points <= high)], np.linspace(low, high, 500))
    points = points[_compute_masses(row, points) == 0]
    heights = row.pdf_grid(points)[0]
    ax.fill_between(points, heights, color=color, alpha=0.15, linewidth=0)
    return ax.plot(points, heights, color=color)[0]
