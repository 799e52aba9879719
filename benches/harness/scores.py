"""Scores that every library can be compared on."""

from typing import Any

import numpy as np

PRESETS = ("fast", "default", "accurate")
QUANTILE_LEVELS = (np.arange(20) + 0.5) / 20
#: The log loss clips probabilities to this, because a random forest predicts exact zeros.
MIN_PROBABILITY = 1e-4


def compute_crps(y: Any, quantiles: np.ndarray) -> float:
    """Return twice the mean pinball loss at `QUANTILE_LEVELS`, after sorting each row."""
    errors = np.asarray(y, dtype=float)[:, None] - np.sort(quantiles, axis=1)
    return float(2 * np.maximum(QUANTILE_LEVELS * errors, (QUANTILE_LEVELS - 1) * errors).mean())


def compute_log_loss(class_indices: np.ndarray, probabilities: np.ndarray) -> float:
    """Return the mean log loss. A vector of `probabilities` is that of class 1 of two."""
    if probabilities.ndim == 1:
        probabilities = np.column_stack([1 - probabilities, probabilities])
    likelihoods = probabilities[np.arange(len(class_indices)), class_indices]
    return float(-np.log(np.maximum(likelihoods, MIN_PROBABILITY)).mean())


def compute_squared_error(y: Any, means: np.ndarray) -> float:
    y = np.asarray(y)
    return float(np.mean((y - means.reshape(y.shape)) ** 2))


def compute_coverage(pit_values: np.ndarray, level: float) -> float:
    """Return the fraction of rows inside their central interval at `level`.

    `pit_values` are randomized probability integral transforms, so a calibrated model has a
    coverage of `level` on counts and atoms too.
    """
    return float(np.mean(np.abs(pit_values - 0.5) < level / 2))
