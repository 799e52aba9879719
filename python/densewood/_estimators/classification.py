"""The methods that every classifier derives from its `predict_proba` and `classes_`."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from densewood._input import (
    read_class_outcome,
    read_row_info,
    reject_censored,
    validate_row_alignment,
)


class ProbabilisticClassifierMixin(ClassifierMixin):
    """scikit-learn's mixin, extended to labels that its metrics reject, such as intervals."""

    classes_: np.ndarray

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class for each row of `X`."""
        return self._select_classes(self.predict_proba(X))

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on `X` against `y`, weighted by `sample_weight`."""
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight)
        reject_censored(y)
        classes = self.classes_
        predicted = self.predict(X)
        if classes.dtype.kind in "bifU" or all(type(label) is str for label in classes):
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        observed = read_class_outcome(y, read_row_info(sample_weight).weights)
        code_by_label = {label: code for code, label in enumerate(observed.classes)}
        predicted_codes = [code_by_label.get(label, -1) for label in predicted]
        return float(accuracy_score(observed.codes, predicted_codes, sample_weight=sample_weight))

    def _select_classes(self, probabilities: np.ndarray) -> np.ndarray:
        return self.classes_[probabilities.argmax(axis=1)]
