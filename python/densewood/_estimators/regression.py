"""The methods that every regressor derives from its `predict`."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from densewood._censoring import compute_concordance
from densewood._input import is_censored, parse_string_vector, validate_row_alignment
from densewood._input.censored import create_censoring_error


class AlignedRegressorMixin(RegressorMixin):
    """scikit-learn's mixin, extended to reject pandas arguments whose rows are misaligned."""

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of `predict` on `X` against `y`, weighted by `sample_weight`.

        For a censored `y`, an estimator that can be fitted to one returns the concordance index.
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight)
        if is_censored(y):
            return compute_concordance(y, self._predict_order(X), sample_weight)
        weights = parse_string_vector(sample_weight, "sample_weight")
        return super().score(X, parse_string_vector(y, "y"), weights)

    def _predict_order(self, X: Any) -> np.ndarray:
        """Return the predictions whose order is compared with that of the censored `y`."""
        raise create_censoring_error("y")
