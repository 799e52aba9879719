"""The parameters that name a column of X which is a term of the prediction, and not a feature.

An estimator supports one by declaring a field of that name. Rust receives the column's index,
and the fitted model reports it as `exposure_index` or `offset_index`.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import polars as pl

from densewood._input import find_column_index, read_floats

#: The crate's `MAX_OUTCOME_MAGNITUDE`.
_MAX_OFFSET_MAGNITUDE = 1e150
#: For each parameter, which of its column's values a prediction accepts.
_VALIDATORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "exposure": lambda values: np.isfinite(values) & (values > 0),
    "offset": lambda values: np.abs(values) <= _MAX_OFFSET_MAGNITUDE,
}


def find_term_indices(params: Mapping[str, Any], names: list[str]) -> dict[str, int | None]:
    """Return the index into `names` of each term's column, or `None` if `params` specifies none."""
    return {
        term: None if params.get(term) is None else find_column_index(names, params[term], term)
        for term in _VALIDATORS
    }


def get_term_indices(model: Any) -> dict[str, int | None]:
    """Return the index of each term's column in a fitted `model` of `_core`, or `None`."""
    return {term: getattr(model, f"{term}_index", None) for term in _VALIDATORS}


def compute_valid_term_mask(X: pl.DataFrame, term_indices: Mapping[str, int | None]) -> np.ndarray:
    """Return whether a prediction accepts each row's values in the columns at `term_indices`."""
    is_valid = np.ones(X.height, bool)
    for term, index in term_indices.items():
        if index is not None:
            column = X.to_series(index)
            is_valid &= _VALIDATORS[term](read_floats(column, f"the {term} {column.name!r}"))
    return is_valid
