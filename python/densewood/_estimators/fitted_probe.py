"""Accepts the row of zeros that MAPIE predicts to check that a model is fitted.

That row is invalid for a model with string or time columns, or with an exposure.
"""

from typing import Any

import numpy as np

from densewood._estimators.term_columns import get_term_indices
from densewood._input import read_table
from densewood._runtime import create_run_options

#: Stands for an exposure of 0, so that the predicted mean is the limit there.
_NEGLIGIBLE_EXPOSURE = 1e-30


def is_fitted_probe(X: Any, feature_count: int) -> bool:
    """Return whether `X` is `np.zeros((1, feature_count))`."""
    is_row = type(X) is np.ndarray and X.shape == (1, feature_count) and X.dtype == np.float64
    return is_row and X.item(0) == 0 and not X.any()


def convert_fitted_probe(probe: np.ndarray, model: Any) -> np.ndarray:
    """Return the nearest row to `probe` that a `model` of `_core` accepts."""
    try:
        model.check_input(read_table(probe), create_run_options(1))
        row = probe.copy()
    except ValueError:  # A number is no value of some column, but a missing value is one of any.
        row = np.full_like(probe, np.nan)
    for term, index in get_term_indices(model).items():
        if index is not None:
            row[0, index] = _NEGLIGIBLE_EXPOSURE if term == "exposure" else 0
    return row
