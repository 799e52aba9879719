"""Builds the data frames of `predict_frame`, whose columns are named for the outcome."""

import numpy as np
import polars as pl

from densewood._input import create_class_series, format_label


def create_numeric_summary(name: str, levels: np.ndarray, results: np.ndarray) -> pl.DataFrame:
    """Return the frame of `results`, whose columns are the mean and the quantiles at `levels`."""
    column_names = [f"{name}_mean", *(f"{name}_q{level}" for level in levels.tolist())]
    return pl.from_numpy(np.asfortranarray(results), column_names, orient="row")


def create_class_summary(name: str, classes: np.ndarray, probabilities: np.ndarray) -> pl.DataFrame:
    """Return each row's most probable class, and its probability of each of `classes`."""
    column_names = [f"{name}_p_{format_label(label)}" for label in classes]
    modes = create_class_series(classes).gather(probabilities.argmax(axis=1))
    columns = dict(zip(column_names, probabilities.T, strict=True))
    return pl.DataFrame({f"{name}_mode": modes, **columns})
