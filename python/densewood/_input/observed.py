"""Reads the observed outcomes and the weights with which predictions are evaluated."""

from typing import Any

import numpy as np

from densewood._input.vectors import get_included_mask, read_floats, reject_invalid_rows


def read_observed_outcomes(y: Any, row_count: int, sample_weight: Any = None) -> np.ndarray:
    """Read `row_count` finite outcomes. A row of weight 0 may be missing, and is set to 0."""
    y = read_floats(y, "y")
    if len(y) != row_count:
        raise ValueError(f"y has {len(y)} rows, but there are {row_count} predictions")
    is_included = get_included_mask(row_count, read_metric_weights(sample_weight, row_count))
    reject_invalid_rows(~np.isfinite(y) & is_included, "y", "missing or infinite")
    return np.where(is_included, y, 0.0)


def read_metric_weights(sample_weight: Any, row_count: int) -> np.ndarray | None:
    """Read `row_count` finite, non-negative weights, or return `None` if there are none."""
    if sample_weight is None:
        return None
    weights = read_floats(sample_weight, "sample_weight")
    if len(weights) != row_count:
        raise ValueError(f"sample_weight has {len(weights)} rows, but y has {row_count}")
    is_valid = np.isfinite(weights) & (weights >= 0)
    reject_invalid_rows(~is_valid, "sample_weight", "negative or missing")
    return weights
