"""The plot of predicted survival curves, beside the Kaplan-Meier estimate of observed times."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from densewood._input import read_outcome_array
from densewood._outcome_types import Integer
from densewood.plot._axes import (
    add_legend,
    label_axes,
    name_shown_rows,
    resolve_axes,
    validate_distribution,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from densewood._distributions.univariate import Distribution

_POINT_COUNT = 400
#: The axis extends past the end of the data by this fraction of its span.
_EXTRAPOLATED_FRACTION = 0.2


def survival(
    distribution: Distribution,
    y: Any = None,
    *,
    labels: Sequence[Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw each row's survival curve, P(Y > t).

    Parameters
    ----------
    distribution : Distribution
        The rows to draw, such as `dist[0]` or `dist[[3, 8]]`. At most the first ten are drawn.
    y : array, optional
        Observed outcomes, such as the training ones, which may be censored. The curves are dashed
        past the end of these data. If they are exact or right-censored, with or without an entry,
        their Kaplan-Meier estimate is drawn too.
    labels : sequence, optional
        A name for each row, for the legend.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    validate_distribution(distribution)
    ax = resolve_axes(ax)
    names = name_shown_rows(ax, len(distribution), labels)
    shown = distribution[: len(names)]
    outcomes = None if y is None else read_outcome_array(y, as_censored=True)
    start, data_end, end = _find_time_range(shown, outcomes)
    times = np.union1d(np.linspace(start, end, _POINT_COUNT), [data_end])
    style = "steps-post" if isinstance(shown.outcome, Integer) else "default"

    handles: list[Any] = []
    for curve in 1 - shown.cdf_grid(times):
        is_observed, is_extrapolated = times <= data_end, times >= data_end
        (line,) = ax.plot(times[is_observed], curve[is_observed], drawstyle=style)
        color = line.get_color()
        ax.plot(times[is_extrapolated], curve[is_extrapolated], "--", color=color, drawstyle=style)
        handles.append(line)
    if outcomes is not None and (estimate := _estimate_kaplan_meier(outcomes)) is not None:
        steps = np.r_[start, estimate[0], data_end], np.r_[1, estimate[1], estimate[1][-1]]
        handles += ax.step(*steps, where="post", color="0.45", linewidth=1, zorder=1)
        names.append("Kaplan-Meier, all rows")
    if end > data_end:
        handles.append(ax.axvspan(data_end, end, color="0.93", zorder=0))
        names.append("extrapolated")
    ax.set(xlim=(start, end), ylim=(0, 1.02))
    if len(names) > 1 or labels is not None:
        add_legend(ax, handles, names)
    label_axes(ax, distribution.name, "probability of a larger value")
    return ax


def _find_time_range(
    distribution: Distribution, outcomes: np.ndarray | None
) -> tuple[float, float, float]:
    """Return the start of the axis, the end of the data, and the end of the axis."""
    quantiles = distribution.quantile([0.001, 0.95])
    start, end = float(quantiles[:, 0].min()), float(quantiles[:, 1].max())
    values = np.array([]) if outcomes is None else outcomes[:, :2][np.isfinite(outcomes[:, :2])]
    if len(values):
        start, end = min(start, values.min()), values.max()
    if 0 <= start <= end / 4:
        start = 0.0
    if end <= start:
        end = start + max(abs(start), 1.0)
    is_open = outcomes is not None and len(values) > 0 and np.isinf(outcomes[:, 1]).any()
    return start, end, end + is_open * _EXTRAPOLATED_FRACTION * (end - start)


def _estimate_kaplan_meier(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the event times and the survival after each; `None` for other censoring."""
    lower, upper, entry = outcomes.T
    has_event = lower == upper
    if not (has_event.any() and np.all(has_event | (upper == np.inf))):
        return None
    times, event_counts = np.unique(lower[has_event], return_counts=True)
    entered_counts = np.searchsorted(
        np.sort(np.minimum(entry, np.nextafter(lower, -np.inf))), times
    )
    # A censored row is not at risk at its own lower end, which may have been its event.
    exits = np.sort(np.where(has_event, lower, np.nextafter(lower, -np.inf)))
    return times, np.cumprod(1 - event_counts / (entered_counts - np.searchsorted(exits, times)))
