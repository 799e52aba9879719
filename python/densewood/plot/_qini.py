"""The Qini plot: what treating the rows with the highest predicted effects would gain."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import ndtri

from densewood._estimators.protocols import SupportsEffectScores
from densewood._input.observed import read_metric_weights
from densewood.plot._axes import add_legend, label_axes, resolve_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS = 500
_CRITICAL_VALUE = float(ndtri(0.975))


class _QiniCurve(NamedTuple):
    fractions: np.ndarray
    gains: np.ndarray
    #: The standard error of each gain's distance from the line of random targeting.
    std_errors: np.ndarray
    #: The area between the curve and that line.
    area: float
    area_std_error: float


def qini(model: Any, X: Any, y: Any, *, sample_weight: Any = None, ax: Axes | None = None) -> Axes:
    """Plot the uplift from treating the rows in order of their predicted effect.

    Use held-out rows. At a fraction q, the curve is the gain in the mean of y over all rows if only
    the top q are treated. It ends at the average effect, and the straight line is what random
    targeting would gain. Gains are doubly robust, so the treatment need not have been randomized.

    The band is a pointwise 95% confidence interval for the distance between the curve and the line,
    and the legend gives the area between them, with its 95% margin. Both treat rows as independent.

    Parameters
    ----------
    model : CausalForest or CausalTree
        A fitted model.
    X : array or data frame of shape (rows, columns)
        The features and the treatment, as in `fit`.
    y : array-like of shape (rows,)
        The observed outcomes.
    sample_weight : array-like of shape (rows,), optional
        The weights of the means and of the fractions.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.
    """
    if not isinstance(model, SupportsEffectScores):
        raise TypeError(f"model must be a CausalForest or a CausalTree, got {type(model).__name__}")
    effects, scores = model._compute_effects_and_scores(X, y, sample_weight)
    weights = read_metric_weights(sample_weight, len(scores))
    weights = np.ones(len(scores)) if weights is None else weights
    is_included = weights > 0
    curve = _compute_curve(effects[is_included], scores[is_included], weights[is_included])

    ax = resolve_axes(ax)
    (line,) = ax.plot(curve.fractions, curve.gains)
    margins = _CRITICAL_VALUE * curve.std_errors
    low, high = curve.gains - margins, curve.gains + margins
    ax.fill_between(curve.fractions, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    (diagonal,) = ax.plot([0, 1], [0, curve.gains[-1]], color="gray", linestyle="--")
    area = f"{curve.area:.2g} ± {_CRITICAL_VALUE * curve.area_std_error:.2g}"
    add_legend(ax, [line, diagonal], [f"by predicted effect (area {area})", "at random"])
    outcome_name = getattr(model, "outcome_name_", "y")
    label_axes(ax, "fraction of rows treated", f"gain in mean {outcome_name}")
    ax.set_xlim(0, 1)
    return ax


def _compute_curve(effects: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> _QiniCurve:
    """Return the curve at the distinct `effects`, so the order of tied rows is irrelevant."""
    ranks = np.unique(-effects, return_inverse=True)[1]
    weights = weights / weights.sum()
    deviations = weights * (scores - weights @ scores)
    fractions, gains, squares = (
        np.r_[0, np.bincount(ranks, values).cumsum()]
        for values in (weights, weights * scores, deviations**2)
    )
    # A row's influence on the distance at q is its deviation times (1 − q) if treated, and else −q.
    variances = (1 - fractions) ** 2 * squares + fractions**2 * (squares[-1] - squares)
    area_terms = deviations * (1 - fractions[:-1] - fractions[1:])[ranks] / 2
    points = np.unique(np.linspace(0, len(gains) - 1, _MAX_POINTS).round().astype(int))
    return _QiniCurve(
        fractions[points],
        gains[points],
        np.sqrt(variances[points]),
        float(area_terms.sum()),
        float(np.linalg.norm(area_terms)),
    )
