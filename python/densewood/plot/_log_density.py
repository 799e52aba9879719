"""Densities on a logarithmic axis, for amounts whose density on a linear one is a single spike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from densewood._outcome_types import Integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from densewood._distributions.univariate import Distribution

#: The ratio of the distances from the median to the 99% and the 1% quantile, above which the axis
#: is logarithmic. It is 5.7 for an exponential distribution, and 10 for a standard lognormal.
_MIN_SKEW_RATIO = 8
#: The axis is also logarithmic if the rows' medians differ by more than this factor.
_MIN_MEDIAN_RATIO = 10
#: A discrete row has a spread part only if that covers more than this many values.
_MIN_DISCRETE_VALUES = 60
_BIN_COUNT = 24
#: The levels of a spread part between which it is drawn.
_END_LEVELS = [0.005, 0.998]


class SpreadPart(NamedTuple):
    """The part of one row's distribution that is not at its `atoms`, as a piecewise linear CDF."""

    edges: np.ndarray
    cumulative_masses: np.ndarray
    atoms: np.ndarray
    is_discrete: bool

    def find_quantiles(self, levels: Any) -> np.ndarray:
        masses = self.cumulative_masses
        return np.interp(np.multiply(levels, masses[-1]), masses, self.edges)


def find_spread_part(row: Distribution) -> SpreadPart | None:
    """Return the continuous part of `row`, or the like for a wide range of integers."""
    frame, outcome = row.to_frame(), row.outcome
    low, high, masses, densities = (
        frame[name].to_numpy() for name in ("low", "high", "mass", "density")
    )
    is_atom = low == high
    if isinstance(outcome, Integer):
        is_atom &= np.isin(low, [0, *outcome.atoms])
    if is_atom.all():
        return None
    heaviest = np.where(is_atom, 0, masses).argmax()
    is_discrete = bool(np.isclose(row.pmf(high[heaviest])[0], densities[heaviest], atol=0))
    half_step = outcome.step / 2 if isinstance(outcome, Integer) else 0
    if is_discrete and not half_step:
        return None
    edges = np.c_[low - half_step, high + half_step][~is_atom].ravel()
    cumulative_masses = np.r_[0, masses[~is_atom].cumsum()].repeat(2)[1:-1]
    part = SpreadPart(edges, cumulative_masses, low[is_atom], is_discrete)
    is_narrow = np.ptp(part.find_quantiles([0.01, 0.99])) <= _MIN_DISCRETE_VALUES * 2 * half_step
    return None if is_discrete and is_narrow else part


def needs_log_axis(rows: Sequence[Distribution], parts: Sequence[SpreadPart | None]) -> bool:
    """Return whether `rows` are non-negative, and their `parts` are skewed or far apart."""
    quantiles = [part.find_quantiles([0.01, 0.5, 0.99]) for part in parts if part is not None]
    if not quantiles or any(row.ppf(0.001)[0] < 0 for row in rows):
        return False
    lowest, medians, highest = np.transpose(quantiles)
    is_far_apart = lowest.min() > 0 and medians.max() > _MIN_MEDIAN_RATIO * medians.min()
    return bool(
        is_far_apart or np.mean(highest - medians > _MIN_SKEW_RATIO * (medians - lowest)) >= 0.5
    )


def set_log_axis(ax: Axes, atoms: np.ndarray, parts: Sequence[SpreadPart | None]) -> None:
    """Make the x axis logarithmic, with room for an atom at 0."""
    from matplotlib.ticker import StrMethodFormatter

    ends = [part.find_quantiles(_END_LEVELS) for part in parts if part is not None]
    values = np.concatenate([atoms, *ends])
    if values.min() < 0 or values.max() == 0:
        raise ValueError(f"scale='log' needs positive outcomes, but they reach {values.min():.3g}")
    low, high = values[values > 0].min(), values.max()
    if (atoms == 0).any():
        ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(low)), linscale=0.3)
    else:
        ax.set_xscale("log")
    if low >= 1e-3 and high < 1e7:
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.7g}"))


def draw_log_histogram(ax: Axes, part: SpreadPart, color: str) -> Any:
    """Draw the probability per factor of ten. Averaging over bins bounds the height of a spike."""
    low, high = part.find_quantiles(_END_LEVELS)
    edges = np.geomspace(max(low, 1e-12 * high), high, _BIN_COUNT + 1)
    masses = np.diff(np.interp(edges, part.edges, part.cumulative_masses))
    heights = masses / np.diff(np.log10(edges))
    ax.stairs(heights, edges, fill=True, color=color, alpha=0.15, linewidth=0)
    return ax.plot(edges.repeat(2), np.r_[0, heights.repeat(2), 0], color=color)[0]
