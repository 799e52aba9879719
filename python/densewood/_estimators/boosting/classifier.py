"""Gradient boosting for a categorical outcome."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from densewood import _core
from densewood._estimators.boosting.base import PARAMETER_DOCS, BaseBoosting
from densewood._estimators.classification import ProbabilisticClassifierMixin
from densewood._estimators.docstrings import Entry, document_estimator
from densewood._estimators.explaining import ResolvedOutput, resolve_class_output
from densewood._estimators.summaries import create_class_summary
from densewood._input import (
    encode_classes,
    read_class_outcome,
    read_row_info,
    validate_row_alignment,
)
from densewood._pickling import set_public_module
from densewood.losses import Loss

_PARAMETER_DOCS = {
    "loss": Entry(
        "'log_loss' or densewood.losses.Loss",
        "A custom loss requires two classes and a logit link.",
    ),
    **PARAMETER_DOCS,
}


@set_public_module("densewood")
@document_estimator(_PARAMETER_DOCS, {"classes_": Entry("ndarray", "The sorted class labels.")})
@dataclass(kw_only=True, repr=False, eq=False)
class BoostingClassifier(ProbabilisticClassifierMixin, BaseBoosting):
    """Gradient-boosted classification trees, with each leaf at the exact minimizer of its loss.

    With three or more classes, each round grows one tree for each class. A leaf then minimizes the
    log loss with the other classes' scores fixed, and a round that would increase the loss is
    halved or dropped.

    Examples
    --------
    >>> import densewood as dw
    >>> dw.BoostingClassifier().fit([[1], [2], [8], [9]], ["a", "a", "b", "b"]).predict([[7]])
    array(['b'], dtype='<U1')
    """

    _model_class: ClassVar[Any] = _core.BoostingClassifier

    loss: str | Loss = "log_loss"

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
    ) -> "BoostingClassifier":
        """Fit the probabilities of the classes in `y` given `X`.

        Parameters
        ----------
        X, y, sample_weight, groups, X_val, y_val, sample_weight_val
            As in `BoostingRegressor.fit`, with class labels as the outcomes.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_training_table(X)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        outcome = read_class_outcome(y, row_info.weights)

        def encode_y_val(weights: np.ndarray | None) -> np.ndarray:
            return encode_classes(y_val, outcome.classes, weights, "y_val")

        validation = self._read_validation_data(
            table, X_val, y_val, sample_weight_val, encode_y_val
        )
        params = self._build_boosting_params(table)
        labels = (outcome.codes, len(outcome.classes))
        with self._track_progress() as options:
            model = _core.BoostingClassifier.fit(
                params, table, labels, row_info, validation, options
            )
        return self._set_fitted_state(model, classes_=outcome.classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each of `classes_`, of shape (rows, classes)."""
        return self._model.predict_proba(self._read_table(X), self._create_run_options())

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the log odds of the second of two classes; with more, a score for each class."""
        scores = self._model.predict_scores(self._read_table(X), self._create_run_options())
        class_count = self._model.class_count
        return scores.reshape(-1, class_count) if class_count > 2 else scores

    def staged_predict_proba(self, X: Any) -> Iterator[np.ndarray]:
        """Iterate over the probabilities after each round. The last equal `predict_proba(X)`."""
        stages = self._model.staged_predict_proba(self._read_table(X), self._create_run_options())
        class_count = self._model.class_count
        return (probabilities.reshape(-1, class_count) for probabilities in stages)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """Iterate over the most probable classes for `X` after each round."""
        return map(self._select_classes, self.staged_predict_proba(X))

    def _resolve_output(self, output: Any, outcome: str | None) -> ResolvedOutput:
        quantity = "log odds" if len(self.classes_) == 2 else "score"
        return resolve_class_output(list(self.classes_), output, quantity)

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        return create_class_summary("y", self.classes_, self.predict_proba(X))

    @classmethod
    def _create_from_model(cls, model: Any) -> "BoostingClassifier":
        return cls()._set_fitted_state(model, classes_=np.arange(model.class_count))
