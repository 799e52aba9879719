"""Gradient boosting for a numeric outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from densewood import _core
from densewood._estimators.boosting.base import PARAMETER_DOCS, BaseBoosting
from densewood._estimators.docstrings import Entry, document_estimator
from densewood._estimators.regression import AlignedRegressorMixin
from densewood._input import is_censored, read_outcome_array, read_row_info, validate_row_alignment
from densewood._pickling import set_public_module
from densewood.losses import Loss

_PARAMETER_DOCS = {
    "loss": Entry(
        "str or densewood.losses.Loss",
        "'squared_error', 'absolute_error', 'huber', 'poisson', 'gamma', 'aft', or a loss object.",
    ),
    "exposure": Entry(
        "str, int or None",
        "A column of X to which the mean is proportional, and which is not a feature. The loss "
        "must be the squared error or have a log link.",
    ),
    **PARAMETER_DOCS,
}


@set_public_module("densewood")
@document_estimator(_PARAMETER_DOCS, {})
@dataclass(kw_only=True, repr=False, eq=False)
class BoostingRegressor(AlignedRegressorMixin, BaseBoosting):
    """Gradient-boosted regression trees, with each leaf at the exact minimizer of its loss.

    Examples
    --------
    >>> import densewood as dw
    >>> model = dw.BoostingRegressor(loss="poisson").fit([[20], [22], [50], [55]], [3, 3, 1, 1])
    >>> model.predict([[21], [60]]).round(3)
    array([3., 1.])
    """

    _model_class: ClassVar[Any] = _core.BoostingRegressor

    loss: str | Loss = "squared_error"
    exposure: str | int | None = None

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> "BoostingRegressor":
        """Fit the model to predict `y` from `X`.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Numbers, times and strings, with or without missing values.
        y : array or series of shape (rows,)
            The outcomes, within the domain of the loss. With `losses.AFT`, they may be
            censored: see `make_censored`.
        sample_weight : array of shape (rows,), optional
            Frequency weights.
        groups : array of shape (rows,), optional
            Rows with the same value stay together in each subsample and in the validation split.
        X_val, y_val, sample_weight_val : optional
            Validation data for early stopping, used instead of a split of `X`.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_training_table(X)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        # Rust reads both outcomes in one form.
        has_censoring = is_censored(y) or is_censored(y_val)
        y = read_outcome_array(y, "y", as_censored=has_censoring)

        def encode_y_val(_weights: np.ndarray | None) -> np.ndarray:
            return read_outcome_array(y_val, "y_val", as_censored=has_censoring)

        validation = self._read_validation_data(
            table, X_val, y_val, sample_weight_val, encode_y_val
        )
        params = self._build_boosting_params(table)
        with self._track_progress() as options:
            model = _core.BoostingRegressor.fit(params, table, y, row_info, validation, options)
        return self._set_fitted_state(model)

    @property
    def aft_scale_(self) -> float | None:
        """The scale of the noise in log y under `losses.AFT`; `None` for any other loss."""
        return self._model.aft_scale

    def predict(self, X: Any) -> np.ndarray:
        """Return the prediction for each row of `X`, on the outcome's scale."""
        return self._model.predict(self._read_table(X), self._create_run_options())

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Iterate over the predictions for `X` after each round. The last equal `predict(X)`."""
        return self._model.staged_predict(self._read_table(X), self._create_run_options())

    def _predict_order(self, X: Any) -> np.ndarray:
        if self.aft_scale_ is None:
            return super()._predict_order(X)
        return self.predict(X)

    def _get_output_name(self) -> str:
        return "score"

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        return pl.DataFrame({"y_mean": self.predict(X)})
