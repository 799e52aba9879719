"""Predicts through scikit-learn's pipelines, searches and target transformers, none of which
forwards `predict_distribution`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    RobustScaler,
    StandardScaler,
)
from sklearn.utils.validation import check_is_fitted

from densewood._distributions.univariate import Distribution
from densewood._estimators.protocols import SupportsDistribution
from densewood._outcome_types import Integer
from densewood._pickling import set_public_module

_AFFINE_SCALERS = (MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler)
#: Quadrature nodes over the quantile levels, which are densest in the tails, and their weights.
_ANGLES = (np.arange(512) + 0.5) * np.pi / 512
_LEVELS, _LEVEL_WEIGHTS = (1 - np.cos(_ANGLES)) / 2, np.sin(_ANGLES) / np.sin(_ANGLES).sum()
_QUADRATURE_BLOCK_ROWS = 2048
#: The step of a central difference, as a fraction of the width of a row's 99% interval.
_RELATIVE_STEP = 1e-5


@runtime_checkable
class _FittedSearch(Protocol):
    """A hyperparameter search, by scikit-learn's convention."""

    best_estimator_: Any


class TransformedPrediction(NamedTuple):
    """The `distribution` of y after `transformers`, which are monotone and apply in order."""

    distribution: Any
    transformers: Sequence[Any] = ()

    def invert_transformers(self) -> Any:
        """Return the distribution of y. Raises `TypeError` if no operation is the inverse."""
        distribution = self.distribution
        for transformer in reversed(self.transformers):
            distribution = _invert_transformer(transformer, distribution)
        return distribution

    def compute_crps(self, y: np.ndarray) -> np.ndarray:
        """Return each row's CRPS in y's units."""
        try:
            return self.invert_transformers().crps(y)
        except TypeError:
            starts = range(0, len(y), _QUADRATURE_BLOCK_ROWS)
            blocks = (slice(start, start + _QUADRATURE_BLOCK_ROWS) for start in starts)
            return np.concatenate([self._integrate_pinball_loss(y, rows) for rows in blocks])

    def compute_logpdf(self, y: np.ndarray) -> np.ndarray:
        """Return each row's log density in y's units, by a change of variable."""
        points, distribution = y, self.distribution
        for transformer in self.transformers:
            points = np.ravel(transformer.transform(points.reshape(-1, 1)))
        log_densities = distribution.logpdf(points)
        if isinstance(distribution.outcome, Integer):
            return log_densities
        widths = np.ptp(distribution.interval(0.99), axis=1)
        steps = _RELATIVE_STEP * np.maximum(widths, 1e-3 * np.abs(points))
        below, at, above = self._map_to_outcome(points + np.outer([-1, 0, 1], steps))
        with np.errstate(divide="ignore", invalid="ignore"):
            # At the edge of the inverse's domain, one of the two differences is NaN.
            left, right = np.abs(at - below), np.abs(above - at)
            log_slopes = np.log((np.fmin(left, right) + np.fmax(left, right)) / (2 * steps))
        is_atom = np.isin(points, distribution.outcome.atoms)
        return log_densities - np.where(is_atom | ~np.isfinite(log_slopes), 0, log_slopes)

    def _map_to_outcome(self, points: np.ndarray) -> np.ndarray:
        values = points.reshape(-1, 1)
        for transformer in reversed(self.transformers):
            is_finite = np.isfinite(values[:, 0])
            inverted = np.full(values.shape, np.nan)
            with np.errstate(all="ignore"):
                inverted[is_finite] = transformer.inverse_transform(values[is_finite])
            values = inverted
        return values.reshape(points.shape)

    def _integrate_pinball_loss(self, y: np.ndarray, rows: slice) -> np.ndarray:
        quantiles = self._map_to_outcome(self.distribution[rows].quantile(_LEVELS))
        # A quantile past the inverse's domain takes the value of the last one inside it.
        is_valid = np.isfinite(quantiles)
        first, last = is_valid.argmax(axis=1), len(_LEVELS) - 1 - is_valid[:, ::-1].argmax(axis=1)
        nearest = np.clip(np.arange(len(_LEVELS)), first[:, None], last[:, None])
        # The levels are symmetric, so sorting undoes a decreasing transformer.
        errors = y[rows, None] - np.sort(np.take_along_axis(quantiles, nearest, axis=1), axis=1)
        return 2 * (np.maximum(_LEVELS * errors, (_LEVELS - 1) * errors) * _LEVEL_WEIGHTS).sum(1)


@set_public_module("densewood")
def predict_distribution(estimator: Any, X: Any) -> Any:
    """Return the predicted distributions of a partition regressor inside scikit-learn's wrappers.

    Parameters
    ----------
    estimator : estimator
        A fitted partition regressor, inside any nesting of `Pipeline`, searches,
        `FrozenEstimator` and `TransformedTargetRegressor`. A target's transformer must be a
        scaler, or have an `inverse_func` that consists of arithmetic, `np.exp` and `np.expm1`.
    X : array or data frame of shape (rows, features)
        The input of the outermost estimator.

    Returns
    -------
    Distribution or JointDistribution
        In the units of the y that `estimator` was fitted to.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> from sklearn.compose import TransformedTargetRegressor
    >>> X = np.random.default_rng(0).uniform(size=(200, 1))
    >>> y = np.random.default_rng(1).lognormal(X[:, 0])
    >>> tree = dw.PartitionTreeRegressor()
    >>> model = TransformedTargetRegressor(tree, func=np.log, inverse_func=np.exp).fit(X, y)
    >>> dw.predict_distribution(model, X[:3]).quantile([0.1, 0.9]).shape
    (3, 2)
    """
    return predict_transformed(estimator, X).invert_transformers()


def predict_transformed(estimator: Any, X: Any) -> TransformedPrediction:
    """Unwrap `estimator`, and return the prediction of the model inside it."""
    if isinstance(estimator, Pipeline):
        has_transformers = any(
            step not in (None, "passthrough") for _, step in estimator.steps[:-1]
        )
        features = estimator[:-1].transform(X) if has_transformers else X
        return predict_transformed(estimator[-1], features)
    if isinstance(estimator, FrozenEstimator):
        return predict_transformed(estimator.estimator, X)
    if isinstance(estimator, _FittedSearch):
        return predict_transformed(estimator.best_estimator_, X)
    if isinstance(estimator, TransformedTargetRegressor):
        check_is_fitted(estimator)
        distribution, transformers = predict_transformed(estimator.regressor_, X)
        if not isinstance(distribution, Distribution):
            raise TypeError("a TransformedTargetRegressor must have one outcome, got multiple")
        return TransformedPrediction(distribution, [estimator.transformer_, *transformers])
    if not isinstance(estimator, SupportsDistribution):
        raise TypeError(
            f"this needs predict_distribution, which {type(estimator).__name__} lacks; use a "
            "partition regressor, and fit a search with refit=True"
        )
    return TransformedPrediction(estimator.predict_distribution(X))


def _invert_transformer(transformer: Any, distribution: Distribution) -> Distribution:
    if isinstance(transformer, Pipeline):
        steps = [step for _, step in transformer.steps if step not in (None, "passthrough")]
        return TransformedPrediction(distribution, steps).invert_transformers()
    if isinstance(transformer, _AFFINE_SCALERS):
        at_zero, at_one = np.ravel(transformer.inverse_transform([[0.0], [1.0]]))
        return distribution * (at_one - at_zero) + at_zero
    result, cause = None, None
    if isinstance(transformer, FunctionTransformer):
        if transformer.inverse_func is None:
            return distribution
        try:
            result = transformer.inverse_func(distribution, **(transformer.inv_kw_args or {}))
        except (AttributeError, IndexError, TypeError, ValueError) as error:
            cause = error
    if not isinstance(result, Distribution):
        raise TypeError(
            f"the inverse of {transformer!r} cannot be applied to a distribution; pass the inner "
            "regressor's quantiles through its inverse_transform"
        ) from cause
    return result
