"""Metrics for predicted distributions, quantiles and intervals.

Lower is better, except for `coverage` and `concordance_index`. Each takes the observed outcomes
first, as scikit-learn's metrics do, and returns the mean over the rows. Pass `neg_crps_scorer` or
`neg_log_loss_scorer` as the `scoring` of a search.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.metrics import log_loss as class_log_loss

from densewood import _core
from densewood._censoring import compute_concordance
from densewood._distributions.joint import JointDistribution
from densewood._distributions.univariate import Distribution
from densewood._input import (
    is_censored,
    read_censored,
    read_outcome_array,
    read_points,
    reject_censored,
    validate_row_alignment,
)
from densewood._input.from_numpy import convert_to_array
from densewood._input.observed import read_metric_weights, read_observed_outcomes
from densewood._input.vectors import get_included_mask, reject_invalid_rows
from densewood._runtime import RandomState, create_run_options
from densewood._scorer import Scorer
from densewood._wrappers import predict_transformed

__all__ = [
    "concordance_index",
    "coverage",
    "crps",
    "energy_score",
    "integrated_brier_score",
    "interval_score",
    "log_loss",
    "neg_crps_scorer",
    "neg_log_loss_scorer",
    "pinball_loss",
]


def log_loss(y: Any, distribution: Any, *, sample_weight: Any = None) -> float:
    """Return the mean of −log p(y), in nats.

    For a censored row, p(y) is the probability of its range. For a truncated row, it is divided by
    the probability of exceeding the entry.

    Parameters
    ----------
    y : array-like of shape (rows,), or a data frame of multiple outcomes
        The observed outcomes, which for one outcome may be censored.
    distribution : Distribution or JointDistribution
        One prediction for each row.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.
    """
    validate_row_alignment(y=y, sample_weight=sample_weight)
    if is_censored(y):
        batch = _require_univariate(distribution, "log_loss with a censored y")._batch
        options = create_run_options(distribution._n_jobs)
        scores = -_core.compute_log_likelihoods(read_censored(y), batch, options)
        return _average_scores(scores, sample_weight)
    if isinstance(distribution, JointDistribution):
        return _average_joint_scores(-distribution.logpdf(y), sample_weight)
    _require_univariate(distribution, "log_loss")
    y = read_observed_outcomes(y, len(distribution), sample_weight)
    return _average_scores(-distribution.logpdf(y), sample_weight)


def crps(y: Any, distribution: Any, *, sample_weight: Any = None) -> float:
    """Return the mean continuous ranked probability score, ∫ (F(t) − 1[y ≤ t])² dt, in y's units.

    Parameters
    ----------
    y : array-like of shape (rows,)
        The observed outcomes.
    distribution : Distribution
        One prediction for each row.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.
    """
    validate_row_alignment(y=y, sample_weight=sample_weight)
    _require_univariate(distribution, "crps")
    y = read_observed_outcomes(y, len(distribution), sample_weight)
    return _average_scores(distribution.crps(y), sample_weight)


def energy_score(
    y: Any,
    distribution: Any,
    *,
    sample_weight: Any = None,
    size: int = 1000,
    random_state: RandomState = 0,
) -> float:
    """Return the mean of E‖Y − y‖ − ½ E‖Y − Y′‖, the CRPS of multiple numeric outcomes.

    Distances are Euclidean, so the outcomes' units matter. The score has no closed form, and is
    estimated without bias from draws. For one outcome it is the exact `crps`.

    Parameters
    ----------
    y : data frame or array-like of shape (rows, outcomes)
        The observed outcomes.
    distribution : JointDistribution or Distribution
        One prediction for each row.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.
    size : int, default=1000
        The number of draws for each row.
    random_state : int, RandomState or None, default=0
        The seed of the draws.
    """
    validate_row_alignment(y=y, sample_weight=sample_weight)
    if not isinstance(distribution, JointDistribution):
        return crps(y, distribution, sample_weight=sample_weight)
    scores = distribution._compute_energy_scores(y, size, random_state)
    return _average_joint_scores(scores, sample_weight)


def pinball_loss(y: Any, predicted: Any, levels: ArrayLike, *, sample_weight: Any = None) -> float:
    """Return the mean of max(τ·e, (τ − 1)·e) over rows and levels τ, with e = y − quantile.

    Parameters
    ----------
    y : array-like of shape (rows,)
        The observed outcomes.
    predicted : Distribution, or array-like of shape (rows, levels)
        A distribution, or any model's quantiles at `levels`.
    levels : float or array-like
        Levels between 0 and 1.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.

    Examples
    --------
    >>> from densewood.metrics import pinball_loss
    >>> pinball_loss([3.0, 0.0], [1.0, 2.0], 0.75)
    1.0
    """
    validate_row_alignment(y=y, predicted=predicted, sample_weight=sample_weight)
    levels = np.atleast_1d(_read_probabilities(levels, "levels"))
    if isinstance(predicted, Distribution):
        predicted = predicted.quantile(levels)
    quantiles = _read_prediction_matrix(predicted, len(levels), "one quantile for each level")
    errors = read_observed_outcomes(y, len(quantiles), sample_weight)[:, None] - quantiles
    losses = np.maximum(levels * errors, (levels - 1) * errors)
    return _average_scores(losses.mean(axis=1), sample_weight)


def interval_score(
    y: Any, predicted: Any, coverage: float = 0.9, *, sample_weight: Any = None
) -> float:
    """Return the mean width, plus 2 / (1 − coverage) times the distance by which y lies outside.

    Parameters
    ----------
    y : array-like of shape (rows,)
        The observed outcomes.
    predicted : Distribution, or array-like of shape (rows, 2)
        A distribution, or any model's lower and upper bounds.
    coverage : float, default=0.9
        The nominal coverage of the intervals.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.
    """
    validate_row_alignment(y=y, predicted=predicted, sample_weight=sample_weight)
    low, high = _read_interval_bounds(predicted, coverage)
    y = read_observed_outcomes(y, len(low), sample_weight)
    distance_outside = np.maximum(low - y, 0) + np.maximum(y - high, 0)
    return _average_scores(high - low + 2 / (1 - coverage) * distance_outside, sample_weight)


def coverage(y: Any, predicted: Any, coverage: float = 0.9, *, sample_weight: Any = None) -> float:
    """Return the fraction of outcomes inside their intervals, bounds included.

    Parameters
    ----------
    y : array-like of shape (rows,)
        The observed outcomes.
    predicted : Distribution, or array-like of shape (rows, 2)
        A distribution, or any model's lower and upper bounds.
    coverage : float, default=0.9
        The probability of the central interval that is taken from a distribution.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.

    Examples
    --------
    >>> from densewood.metrics import coverage
    >>> coverage([1.0, 5.0], [[0.0, 1.0], [0.0, 4.0]])
    0.5
    """
    validate_row_alignment(y=y, predicted=predicted, sample_weight=sample_weight)
    low, high = _read_interval_bounds(predicted, coverage)
    y = read_observed_outcomes(y, len(low), sample_weight)
    return _average_scores((low <= y) & (y <= high), sample_weight)


def integrated_brier_score(
    y: Any, distribution: Any, times: ArrayLike, *, sample_weight: Any = None
) -> float:
    """Return the mean over time of the squared error of the survival probability P(Y > time).

    A row whose status at a time is known is weighted by the inverse of its probability of being
    uncensored, which is the Kaplan-Meier estimate from `y`. That assumes that censoring does not
    depend on the features; `log_loss` does not.

    Parameters
    ----------
    y : array of shape (rows,)
        Exact and right-censored times, from `make_censored` or scikit-survival. A censored row
        counts as event-free at its time.
    distribution : Distribution
        One prediction for each row.
    times : array-like
        At least two increasing times, below the end of the follow-up. The score is integrated over
        them by the trapezoid rule, and divided by their span.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row.
    """
    validate_row_alignment(y=y, sample_weight=sample_weight)
    batch = _require_univariate(distribution, "integrated_brier_score")._batch
    if is_censored(y):
        outcomes = read_censored(y, excludes_time=False)
    else:
        outcomes = read_outcome_array(y, as_censored=True)
    weights = read_metric_weights(sample_weight, len(outcomes))
    options = create_run_options(distribution._n_jobs)
    points = read_points(times, "times")
    return _core.compute_integrated_brier_score(outcomes, batch, points, weights, options)


def concordance_index(y: Any, predicted: Any, *, sample_weight: Any = None) -> float:
    """Return the fraction of comparable pairs of rows that are predicted in the right order.

    This is Harrell's C: 1 is perfect, and 0.5 is random. Two rows are comparable if one's range
    ends before the other's begins, and after the other's entry. A tied prediction counts as half.

    Parameters
    ----------
    y : array of shape (rows,)
        The observed outcomes, which may be censored.
    predicted : Distribution, or array-like of shape (rows,)
        A distribution, whose medians are used, or any model's predicted outcomes. Negate a risk.
    sample_weight : array-like of shape (rows,), optional
        The weight of each row. A pair has the product of its weights.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> y = dw.make_censored([1, 2, 3], [1, np.inf, 3])
    >>> dw.metrics.concordance_index(y, [5.0, 4.0, 6.0])
    0.5
    """
    validate_row_alignment(y=y, predicted=predicted, sample_weight=sample_weight)
    if isinstance(predicted, Distribution):
        predicted = predicted.ppf(0.5)
    return compute_concordance(y, predicted, sample_weight)


# Pickles of state version 1 refer to the two score functions by these names.
def _neg_crps(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """The negated `crps` of a partition regressor, also inside scikit-learn's wrappers."""
    prediction = predict_transformed(estimator, X)
    if not prediction.transformers:
        return -crps(y, prediction.distribution, sample_weight=sample_weight)
    y = read_observed_outcomes(y, len(prediction.distribution), sample_weight)
    return -_average_scores(prediction.compute_crps(y), sample_weight)


def _neg_log_loss(estimator: Any, X: Any, y: Any, sample_weight: Any) -> float:
    """The negated log loss of a partition regressor or a classifier, also inside such wrappers."""
    if is_classifier(estimator):
        reject_censored(y)
        probabilities = estimator.predict_proba(X)
        loss = class_log_loss(
            y, probabilities, sample_weight=sample_weight, labels=estimator.classes_
        )
        return -float(loss)
    prediction = predict_transformed(estimator, X)
    if not prediction.transformers:
        return -log_loss(y, prediction.distribution, sample_weight=sample_weight)
    y = read_observed_outcomes(y, len(prediction.distribution), sample_weight)
    # A row of weight 0 takes another's outcome, which is in the transformer's domain.
    is_included = get_included_mask(len(y), read_metric_weights(sample_weight, len(y)))
    y = np.where(is_included, y, y[is_included.argmax()])
    return _average_scores(prediction.compute_logpdf(y), sample_weight)


neg_crps_scorer = Scorer("neg_crps_scorer", _neg_crps)
neg_log_loss_scorer = Scorer("neg_log_loss_scorer", _neg_log_loss)


def _require_univariate(distribution: Any, operation: str) -> Distribution:
    if not isinstance(distribution, Distribution):
        raise TypeError(
            f"{operation} requires the Distribution of one outcome, got "
            f"{type(distribution).__name__}"
        )
    return distribution


def _read_probabilities(values: ArrayLike, name: str) -> np.ndarray:
    array = np.asarray(values, dtype=np.float64)
    if array.ndim > 1 or array.size == 0:
        raise ValueError(f"{name} must be a number or a non-empty vector, got shape {array.shape}")
    if not np.all((array > 0) & (array < 1)):
        raise ValueError(f"{name} must be strictly between 0 and 1, got {values!r}")
    return array


def _read_prediction_matrix(predicted: Any, column_count: int, description: str) -> np.ndarray:
    array = np.asarray(convert_to_array(predicted), dtype=np.float64)
    array = array[:, None] if array.ndim == 1 and column_count == 1 else array
    if array.ndim != 2 or array.shape[1] != column_count:
        raise ValueError(f"each row of predicted must have {description}, got shape {array.shape}")
    reject_invalid_rows(np.asarray(np.isnan(array).any(axis=1)), "predicted")
    return array


def _read_interval_bounds(predicted: Any, coverage: float) -> np.ndarray:
    """Return the lower and the upper bounds, of shape (2, rows)."""
    _read_probabilities(coverage, "coverage")
    if isinstance(predicted, Distribution):
        predicted = predicted.interval(coverage)
    return _read_prediction_matrix(predicted, 2, "a lower and an upper bound").T


def _average_joint_scores(scores: np.ndarray, sample_weight: Any) -> float:
    # A joint distribution validates y's names and length, and scores a missing outcome as NaN.
    is_included = get_included_mask(len(scores), read_metric_weights(sample_weight, len(scores)))
    reject_invalid_rows(np.isnan(scores) & is_included, "y")
    return _average_scores(scores, sample_weight)


def _average_scores(scores: np.ndarray, sample_weight: Any) -> float:
    weights = read_metric_weights(sample_weight, len(scores))
    is_included = get_included_mask(len(scores), weights)
    if not is_included.any():
        raise ValueError("there are no rows to score, or every sample weight is zero")
    included_weights = None if weights is None else weights[is_included]
    return float(np.average(scores[is_included], weights=included_weights))
