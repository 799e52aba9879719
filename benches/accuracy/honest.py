"""Honest trees and forests against known means, and against econml's `RegressionForest`.

    python -m benches.accuracy.honest [SECTION ...] [--tables DIR] [--only NAME ...]

coverage  how often 95% confidence intervals contain the true mean, on synthetic data
error     the forest's held-out squared error

Both forests have the same number of trees, and otherwise their default parameters.
"""

import argparse
from collections.abc import Callable
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from joblib import Memory
from scipy.special import expit

import densewood as dw
from benches.harness.baselines import create_econml_forest
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import NUMERIC_TASKS, encode_features, load_tables

FOREST_ROW_COUNT = 5_000
FEATURE_COUNT = 5
#: A tree is cheap, so it is fitted to this many times as many samples as a forest.
TREE_REPEAT_FACTOR = 20


class Surface(NamedTuple):
    """A conditional mean that depends on two of the uniform features, with normal noise."""

    compute_mean: Callable[[np.ndarray], np.ndarray]
    noise_std: float

    def sample_outcome(self, x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.compute_mean(x) + self.noise_std * rng.normal(size=len(x))


SURFACES = {
    "plane": Surface(lambda x: x[:, 0] + x[:, 1], 1.0),
    "wave": Surface(lambda x: np.sin(np.pi * x[:, 0]) + 2 * x[:, 1] ** 2, 1.0),
    "ripple": Surface(lambda x: np.sin(2 * np.pi * x[:, 0]) + x[:, 1], 0.5),
    "steps": Surface(lambda x: np.prod(1 + expit(20 * (x[:, :2] - 1 / 3)), axis=1), 1.0),
    "product": Surface(lambda x: 4 * x[:, 0] * x[:, 1], 0.3),
}


def predict_econml_intervals(
    x: np.ndarray, y: np.ndarray, x_test: np.ndarray, tree_count: int, seed: int
) -> np.ndarray:
    model = create_econml_forest(tree_count, seed=seed).fit(x, y)
    _, low, high = model.predict(x_test, interval=True)
    return np.hstack([low, high])


def predict_econml_means(
    x: np.ndarray, y: np.ndarray, x_test: np.ndarray, tree_count: int
) -> np.ndarray:
    return create_econml_forest(tree_count).fit(x, y).predict(x_test).ravel()


def measure_leaf_coverage(row_count: int, repeat_count: int) -> float:
    """Return the fraction of leaves whose interval contains their mean in a large new sample."""
    surface, rng = SURFACES["wave"], np.random.default_rng(0)
    population = rng.uniform(size=(200_000, FEATURE_COUNT))
    true_means, is_covered = surface.compute_mean(population), []
    for seed in range(repeat_count):
        x = rng.uniform(size=(row_count, FEATURE_COUNT))
        tree = dw.HonestTreeRegressor(random_state=seed).fit(x, surface.sample_outcome(x, rng))
        leaves = tree.apply(population)
        _, first_rows, leaf_sizes = np.unique(leaves, return_index=True, return_counts=True)
        leaf_means = np.bincount(leaves, true_means) / leaf_sizes
        low, high = tree.confidence_interval(population[first_rows]).T
        is_covered.extend(((low <= leaf_means) & (leaf_means <= high))[~np.isnan(low)])
    return float(np.mean(is_covered))


def measure_zero_inflated_coverage(row_count: int, repeat_count: int) -> float:
    """Return the fraction of rows whose interval contains the mean, 1, of a y that is 95% zeros."""
    coverages = []
    for seed in range(repeat_count):
        rng = np.random.default_rng(seed)
        x = rng.uniform(size=(row_count, 3))
        y = (rng.random(row_count) < 0.05) * rng.gamma(1, 20, row_count)
        low, high = dw.HonestTreeRegressor().fit(x, y).confidence_interval(x).T
        coverages.append(np.mean((low <= 1) & (high >= 1)))
    return float(np.mean(coverages))


def measure_level_coverage(level_count: int, repeat_count: int) -> float:
    """Return the fraction of rows whose interval contains their mean, at ten rows a level."""
    coverages = []
    for seed in range(repeat_count):
        rng = np.random.default_rng(seed)
        level, x = rng.integers(0, level_count, 10 * level_count), rng.random(10 * level_count)
        true_means = rng.normal(size=level_count)[level] + x
        features, y = np.column_stack([level, x]), true_means + 0.5 * rng.normal(size=len(x))
        model = dw.HonestForestRegressor(categorical_features=[0]).fit(features, y)
        low, high = model.confidence_interval(features).T
        coverages.append(np.mean((low <= true_means) & (true_means <= high)))
    return float(np.mean(coverages))


def report_coverage(options: argparse.Namespace) -> None:
    tree_repeat_count = TREE_REPEAT_FACTOR * options.repeats
    print_header("outcome", "rows", "coverage of a single tree")
    for row_count in (200, 1_000, 5_000):
        print_row("wave", row_count, f"{measure_leaf_coverage(row_count, tree_repeat_count):.1%}")
    for row_count in (500, 4_000, 40_000):
        coverage = measure_zero_inflated_coverage(row_count, tree_repeat_count)
        print_row("95% zeros", row_count, f"{coverage:.1%}")

    print_header("levels", "coverage of a forest")
    print_row(500, f"{measure_level_coverage(500, options.repeats):.1%}")

    predict_baseline = Memory(options.cache, verbose=0).cache(predict_econml_intervals)
    print_header("mean", "coverage", "width", "econml coverage", "econml width")
    for name, surface in SURFACES.items():
        results = {"densewood": [], "econml": []}
        for seed in range(options.repeats):
            rng = np.random.default_rng(seed)
            x = rng.uniform(size=(FOREST_ROW_COUNT, FEATURE_COUNT))
            x_test = rng.uniform(size=(500, FEATURE_COUNT))
            y, true_means = surface.sample_outcome(x, rng), surface.compute_mean(x_test)
            model = dw.HonestForestRegressor(n_estimators=options.trees, random_state=seed)
            intervals = {
                "densewood": model.fit(x, y).confidence_interval(x_test),
                "econml": predict_baseline(x, y, x_test, options.trees, seed),
            }
            for library in results:
                low, high = intervals[library].T
                is_covered = (low <= true_means) & (true_means <= high)
                results[library].append((is_covered.mean(), np.mean(high - low)))
        columns = []
        for library_results in results.values():
            coverage, width = np.mean(library_results, axis=0)
            columns += [f"{coverage:.1%}", f"{width:.3f}"]
        print_row(name, *columns)


def report_squared_error(options: argparse.Namespace) -> None:
    predict_baseline = Memory(options.cache, verbose=0).cache(predict_econml_means)
    print_header("table", "squared error relative to econml")
    ratios = []
    for table in load_tables(options.tables, options.only, NUMERIC_TASKS):
        densewood_error = econml_error = 0.0
        for split in table.iter_splits():
            x, x_test, _ = encode_features(split, impute=True)
            y, y_test = split.y_train.to_numpy(), split.y_test.to_numpy()
            model = dw.HonestForestRegressor(n_estimators=options.trees, random_state=0)
            model.fit(split.x_train, y)
            densewood_error += np.sum((model.predict(split.x_test) - y_test) ** 2)
            econml_error += np.sum((predict_baseline(x, y, x_test, options.trees) - y_test) ** 2)
        ratios.append(densewood_error / econml_error)
        print_row(table.name, f"{ratios[-1]:.3f}")
    if ratios:
        print_row("geometric mean", f"{geometric_mean(ratios):.3f}")


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--trees", type=int, default=dw.HonestForestRegressor().n_estimators)
    parser.add_argument("--repeats", type=int, default=10, help="samples for each surface")
    parser.add_argument("--cache", metavar="DIR", help="where to cache econml's predictions")
    run_sections(parser, {"coverage": report_coverage, "error": report_squared_error})
