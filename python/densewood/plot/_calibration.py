"""Calibration plots, which compare predicted probabilities with held-out outcomes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.stats import binom

from densewood._input.observed import read_observed_outcomes
from densewood._runtime import RandomState
from densewood.plot._axes import add_legend, label_axes, resolve_axes, validate_distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from densewood._distributions.univariate import Distribution

_BAND_LABEL = "95% range if calibrated"


def pit(
    distribution: Distribution,
    y: Any,
    *,
    bins: int = 20,
    random_state: RandomState = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the histogram of F(y), which is uniform for a calibrated model.

    A U shape means that the predictions are too narrow, a hump too wide, and a slope biased.

    Parameters
    ----------
    distribution : Distribution
        The predictions.
    y : array-like of shape (rows,)
        The observed outcomes.
    bins : int, default=20
        The number of bars.
    random_state : int, default=0
        The seed that randomizes each count or atom over its jump in F.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    validate_distribution(distribution)
    row_count = len(distribution)
    y = read_observed_outcomes(y, row_count)
    levels = distribution.pit(y, random_state=random_state)
    heights, edges = np.histogram(levels, bins, range=(0, 1), density=True)
    low, high = np.array(binom.interval(0.95, row_count, 1 / bins)) * bins / row_count

    ax = resolve_axes(ax)
    bars = ax.bar(edges[:-1], heights, 1 / bins, align="edge", alpha=0.7, edgecolor="white")
    band = ax.axhspan(low, high, color="0.4", alpha=0.25, linewidth=0)
    uniform_line = ax.axhline(1, color="0.2", linestyle="--", linewidth=1)
    ax.set(xlim=(0, 1), ylim=(0, 1.35 * max(heights.max(), high)))
    add_legend(
        ax,
        [bars, uniform_line, band],
        ["observed", "calibrated", _BAND_LABEL],
        ncols=2,
        loc="upper center",
    )
    label_axes(ax, f"predicted probability below the observed {distribution.name}", "density")
    return ax


def coverage(distribution: Distribution, y: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the empirical coverage of central intervals against their nominal coverage.

    Intervals are closed, so with counts and atoms their probability exceeds the nominal coverage.
    A second line then shows the probability that the model assigns to them.

    Parameters
    ----------
    distribution : Distribution
        The predictions.
    y : array-like of shape (rows,)
        The observed outcomes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    validate_distribution(distribution)
    row_count = len(distribution)
    y = read_observed_outcomes(y, row_count)
    nominal = np.r_[0.01, np.arange(1, 20) / 20, 0.99]
    coverages = [_compute_coverages(distribution, y, level) for level in nominal]
    empirical, predicted = np.array(coverages).T
    low, high = np.array(binom.interval(0.95, row_count, predicted.clip(0, 1))) / row_count

    ax = resolve_axes(ax)
    handles: dict[str, Any] = {
        "observed": ax.plot(nominal, empirical, "o-", markersize=4, zorder=3)[0],
        "nominal": ax.plot([0, 1], [0, 1], color="0.2", linestyle="--", linewidth=1)[0],
    }
    if np.abs(predicted - nominal).max() > 0.005:
        handles["predicted, bounds included"] = ax.plot(
            nominal, predicted, color="0.4", linewidth=1
        )[0]
    handles[_BAND_LABEL] = ax.fill_between(nominal, low, high, color="0.4", alpha=0.25, linewidth=0)
    ax.set(xlim=(0, 1), ylim=(0, 1))
    add_legend(ax, list(handles.values()), list(handles), loc="lower right")
    label_axes(ax, "nominal coverage", f"fraction of {distribution.name} inside its interval")
    return ax


def _compute_coverages(
    distribution: Distribution, y: np.ndarray, level: float
) -> tuple[float, float]:
    """Return the empirical and the predicted coverage of the central intervals at `level`."""
    low, high = distribution.interval(level).T
    probabilities = distribution.cdf(high) - distribution.cdf(low) + distribution.pmf(low)
    return float(np.mean((low <= y) & (y <= high))), float(probabilities.mean())
