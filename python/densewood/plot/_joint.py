"""The heat map of one row's joint density over two outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from densewood._distributions.joint import JointDistribution
from densewood._input.joint_outcomes import OutcomeVariable
from densewood._outcome_types import Integer
from densewood.plot._axes import LITERAL_TEXT, label_axes, resolve_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_BINS = 60
#: The probability in each tail that is not drawn.
_TAIL_PROBABILITY = 0.004


class _Axis(NamedTuple):
    """One outcome's bin edges, and each bin's event and width."""

    variable: OutcomeVariable
    edges: np.ndarray
    events: list[Any]
    widths: np.ndarray


def joint(
    distribution: JointDistribution, x: str | int = 0, y: str | int = 1, *, ax: Axes | None = None
) -> Axes:
    """Draw one row's density over two outcomes, marginalized over the others.

    Each tile shows its exact probability divided by its area, including any atom in it.

    Parameters
    ----------
    distribution : JointDistribution
        The row to draw, such as `dist[0]`.
    x, y : str or int
        The outcomes, by name or index. The default is the first two.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    if not isinstance(distribution, JointDistribution):
        raise TypeError(
            f"distribution must be a JointDistribution, got {type(distribution).__name__}"
        )
    if len(distribution) == 0:
        raise ValueError("the distribution has no rows to plot")
    x_variable, y_variable = distribution._find_variable(x), distribution._find_variable(y)
    if x_variable == y_variable:
        raise ValueError(f"x and y must be different outcomes, but both are {x_variable.name!r}")
    row = distribution[0]
    x_axis, y_axis = _create_axis(row, x_variable), _create_axis(row, y_variable)
    density = _compute_tile_masses(row, x_axis, y_axis) / np.outer(y_axis.widths, x_axis.widths)

    ax = resolve_axes(ax)
    from matplotlib.colors import PowerNorm

    # A square-root scale keeps low densities visible beside an atom or a sharp peak.
    norm = PowerNorm(0.5, vmin=0)
    tiles = ax.pcolormesh(x_axis.edges, y_axis.edges, density, cmap="Blues", norm=norm)
    ax.figure.colorbar(tiles, ax=ax, label="density")
    for variable, set_ticks in ((x_variable, ax.set_xticks), (y_variable, ax.set_yticks)):
        if variable.labels:
            set_ticks(range(len(variable.labels)), list(map(str, variable.labels)), **LITERAL_TEXT)
    label_axes(ax, x_variable.name, y_variable.name)
    if len(distribution) > 1:
        ax.set_title(f"the first of {len(distribution):,} rows", fontsize="medium")
    return ax


def _create_axis(row: JointDistribution, variable: OutcomeVariable) -> _Axis:
    if class_count := len(variable.labels):
        edges = np.arange(class_count + 1) - 0.5
        return _Axis(variable, edges, list(variable.labels), np.ones(class_count))
    marginal = row.marginal(variable.name)
    low, high = marginal.quantile([_TAIL_PROBABILITY, 1 - _TAIL_PROBABILITY])[0]
    if isinstance(marginal.outcome, Integer):
        step = marginal.outcome.step
        value_count = np.round((high - low) / step) + 1
        bin_size = np.ceil(value_count / _MAX_BINS)
        edges = low + step * (bin_size * np.arange(np.ceil(value_count / bin_size) + 1) - 0.5)
    else:
        margin = 0.0 if high > low else max(0.5, abs(low) / 100)
        edges = np.unique(np.linspace(low - margin, high + margin, _MAX_BINS + 1))
    # An event is a closed interval, so each bin must end just below the next.
    upper_bounds = np.append(np.nextafter(edges[1:-1], -np.inf), edges[-1])
    events = list(zip(edges[:-1], upper_bounds, strict=True))
    return _Axis(variable, edges, events, np.diff(edges))


def _compute_tile_masses(row: JointDistribution, x_axis: _Axis, y_axis: _Axis) -> np.ndarray:
    """Return each tile's probability, of shape (y bins, x bins)."""
    if x_axis.variable.labels and not y_axis.variable.labels:
        return _compute_tile_masses(row, y_axis, x_axis).T
    if x_axis.variable.labels:
        batch, x_events = row, x_axis.events
    else:
        # With one copy of the row for each x bin, a single call evaluates them all.
        batch, x_events = row[[0] * len(x_axis.events)], [tuple(np.transpose(x_axis.events))]

    def compute_masses_at(y_event: Any) -> np.ndarray:
        x_name, y_name = x_axis.variable.name, y_axis.variable.name
        return np.concatenate(
            [batch.probability({x_name: x_event, y_name: y_event}) for x_event in x_events]
        )

    return np.array([compute_masses_at(y_event) for y_event in y_axis.events])
