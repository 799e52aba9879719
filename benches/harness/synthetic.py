"""Synthetic tables, in shapes that no default parameter was tuned on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

CATEGORY_LEVEL_COUNT = 2_000
CATEGORICAL_COLUMNS = [3, 4, 5]


@dataclass(frozen=True)
class Shape:
    row_count: int
    column_count: int
    #: "weights", "nulls", "levels", or empty for none of these.
    variant: str = ""
    class_count: int = 2

    def __str__(self) -> str:
        variant = f"{self.class_count} classes" if self.class_count > 2 else self.variant
        return f"{self.row_count:,} x {self.column_count:,} {variant}".strip()


SHAPES = {
    "tiny": Shape(200, 3),
    "small": Shape(2_000, 10),
    "wide": Shape(2_000, 2_000),
    "medium": Shape(20_000, 10),
    "weights": Shape(20_000, 10, "weights"),
    "nulls": Shape(20_000, 10, "nulls"),
    "levels": Shape(20_000, 10, "levels"),
    "classes": Shape(10_000, 10, class_count=100),
    "large": Shape(1_000_000, 20),
    "huge": Shape(5_000_000, 20),
}


@dataclass(frozen=True)
class Dataset:
    x: np.ndarray
    #: One outcome of each type: "number", "class" and "pair".
    outcomes: dict[str, np.ndarray]
    #: The indices of the categorical columns.
    categorical: list[int]
    sample_weight: np.ndarray | None

    def convert_features(self, library: str, row_count: int | None = None) -> Any:
        """Return the first `row_count` rows for NumPy, Polars or pandas.

        In a data frame, categorical columns are strings.
        """
        x = self.x[:row_count]
        if library == "NumPy":
            return x
        frame = pl.DataFrame(x, schema=[f"x{index}" for index in range(x.shape[1])], orient="row")
        labels = pl.nth(self.categorical).cast(pl.Int32).cast(pl.String)
        frame = frame.with_columns(labels).fill_nan(None)
        return frame.to_pandas() if library == "pandas" else frame


def generate_regression(
    row_count: int, column_count: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y. The first three columns set y's mean, and the last its noise scale."""
    rng = np.random.default_rng([row_count, column_count, seed])
    x = rng.standard_normal((row_count, column_count))
    noise = np.exp(x[:, -1] / 2) * rng.standard_normal(row_count) / 2
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + noise


def generate_dataset(shape: Shape, row_count: int, seed: int) -> Dataset:
    """Return `row_count` rows with the columns, variant and classes of `shape`."""
    x, y = generate_regression(row_count, shape.column_count, seed)
    rng = np.random.default_rng(seed)
    categorical, sample_weight = [], None
    if shape.variant == "weights":
        sample_weight = rng.lognormal(size=row_count)
    if shape.variant == "nulls":
        x[:, 3:-1][rng.random(x[:, 3:-1].shape) < 0.9] = np.nan
    if shape.variant == "levels":
        # The first of these columns shifts the outcome, and the others are noise.
        categorical = CATEGORICAL_COLUMNS
        x[:, categorical] = rng.integers(CATEGORY_LEVEL_COUNT, size=(row_count, len(categorical)))
        y += np.sin(x[:, categorical[0]] ** 2) / 2
    if shape.class_count == 2:
        classes = (y > 0).astype(int)
    else:
        # The class is the centroid nearest to a noisy copy of the first five columns.
        centroids = np.random.default_rng(0).standard_normal((shape.class_count, 5))
        noisy_x = x[:, :5] + rng.standard_normal((row_count, 5)) / 4
        classes = (noisy_x @ centroids.T - (centroids**2).sum(axis=1) / 2).argmax(axis=1)
    pair = np.column_stack([y, y / 2 + x[:, 0] + rng.standard_normal(row_count)])
    return Dataset(x, {"number": y, "class": classes, "pair": pair}, categorical, sample_weight)


def compute_friedman_mean(columns: np.ndarray) -> np.ndarray:
    """Return Friedman's first function of the first five `columns`, which are uniform on [0, 1]."""
    a, b, c, d, e = columns[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e
