"""The time and the error of `explain`, against LightGBM and shap, in CPU time on one thread.

OMP_NUM_THREADS=1 python -m benches.speed.explain [SECTION ...] [--tables DIR] [--only NAME ...]
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import shap

import densewood as dw
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import NUMERIC_TASKS, encode_features, load_tables
from benches.harness.timing import format_duration, time_cpu_once

BACKGROUND_COUNT = 100
BOOSTING_ROW_COUNT = 10_000
MAX_TRAINING_ROWS = 5_000
MAX_EXACT_FEATURES = 10


def iter_problems(options: argparse.Namespace) -> Iterator[tuple[str, np.ndarray, Any, Any]]:
    """Yield each table's name, its shuffled training features and outcomes, and its test rows."""
    rng = np.random.default_rng(0)
    for table in load_tables(options.tables, options.only, NUMERIC_TASKS):
        split = table.get_split()
        x, x_test, _ = encode_features(split, impute=True)
        rows = rng.permutation(len(x))[:MAX_TRAINING_ROWS]
        yield table.name, x[rows], split.y_train.to_numpy()[rows], rng.permutation(x_test)


def report_boosting(options: argparse.Namespace) -> None:
    print_header("table", "leaves", "explain", "LightGBM pred_contrib", "speedup")
    for name, x, y, x_test in iter_problems(options):
        rows = np.resize(x_test, (BOOSTING_ROW_COUNT, x.shape[1]))
        for leaf_count in (8, 31, 127):
            shared = {"n_estimators": options.trees, "learning_rate": 0.1, "n_jobs": 1}
            model = dw.BoostingRegressor(
                max_leaves=leaf_count, min_samples_leaf=5, early_stopping=False, **shared
            ).fit(x, y)
            baseline = lightgbm.LGBMRegressor(
                num_leaves=leaf_count, min_child_samples=5, verbose=-1, **shared
            ).fit(x, y)
            seconds, _ = time_cpu_once(model.explain, rows, x[:BACKGROUND_COUNT])
            # LightGBM's time is proportional to the rows, so a tenth of them is timed.
            predict = partial(baseline.booster_.predict, pred_contrib=True, num_threads=1)
            baseline_seconds = 10 * time_cpu_once(predict, rows[: len(rows) // 10])[0]
            durations = map(format_duration, (seconds, baseline_seconds))
            print_row(name, leaf_count, *durations, f"{baseline_seconds / seconds:.1f}")


def run_permutation_explainer(predict: Any, rows: Any, background: Any, effort: int) -> np.ndarray:
    explainer = shap.PermutationExplainer(predict, background, seed=0)
    return explainer(rows, max_evals=effort * (2 * rows.shape[1] + 1), silent=True).values


def run_kernel_explainer(predict: Any, rows: Any, background: Any, effort: int) -> np.ndarray:
    np.random.seed(0)
    sample_count = (effort + 1) * 2 * rows.shape[1]
    explainer = shap.KernelExplainer(predict, background)
    return explainer.shap_values(rows, nsamples=sample_count, l1_reg=False, silent=True)


def find_time_at_error(explain: Callable[[int], Any], exact: np.ndarray, max_error: float) -> float:
    """Return the time at which `explain(effort)` has `max_error`, interpolated on a log scale."""
    previous = None
    for effort in (1, 2, 4, 8, 16, 32, 64):
        seconds, values = time_cpu_once(explain, effort)
        error = compute_relative_error(values, exact)
        if error <= max_error:
            if previous is None:
                return seconds
            # An exact result has no slope, so the error is taken to fall linearly to it.
            scale = np.log if error > 1e-9 else np.asarray
            errors = scale([error, previous[1], max_error])
            return np.exp(np.interp(errors[2], errors[:2], np.log([seconds, previous[0]])))
        previous = seconds, error
    return seconds


def compute_relative_error(values: np.ndarray, exact: np.ndarray) -> float:
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def report_forest(options: argparse.Namespace) -> None:
    print_header(
        "table",
        "features",
        "error",
        "time for a row",
        "speedup over exact",
        "kernel",
        "permutation",
    )
    for name, x, y, x_test in iter_problems(options):
        if x.shape[1] > MAX_EXACT_FEATURES:
            continue
        model = dw.PartitionForestRegressor(n_jobs=1).fit(x, y)
        rows, background = x_test[: options.rows], x[:BACKGROUND_COUNT]
        seconds, explanation = time_cpu_once(model.explain, rows, background)
        # shap compiles its code on the first call.
        shap.ExactExplainer(model.predict, background[:2])(rows[:1], silent=True)
        run_permutation_explainer(model.predict, rows[:1], background[:2], 1)
        exact_explainer = shap.ExactExplainer(model.predict, background)
        exact_seconds, exact = time_cpu_once(exact_explainer, rows, silent=True)
        error = compute_relative_error(explanation.values, exact.values)
        baseline_seconds = [exact_seconds] + [
            find_time_at_error(partial(run, model.predict, rows, background), exact.values, error)
            for run in (run_kernel_explainer, run_permutation_explainer)
        ]
        speedups = (f"{baseline / seconds:.1f}" for baseline in baseline_seconds)
        print_row(name, x.shape[1], f"{error:.1%}", format_duration(seconds / len(rows)), *speedups)


def report_scaling(options: argparse.Namespace) -> None:
    print_header("features", "partition forest", "honest forest")
    rng = np.random.default_rng(0)
    for feature_count in (10, 20, 40, 80):
        x = rng.normal(size=(2_000, feature_count))
        y = x[:, 0] * x[:, 1] + x[:, :8].sum(axis=1) + rng.normal(size=len(x))
        durations = []
        for model in (dw.PartitionForestRegressor(n_jobs=1), dw.HonestForestRegressor(n_jobs=1)):
            rows, background = x[-options.rows :], x[:BACKGROUND_COUNT]
            durations.append(time_cpu_once(model.fit(x, y).explain, rows, background)[0])
        print_row(feature_count, *(format_duration(total / options.rows) for total in durations))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--trees", type=int, default=100, help="the number of boosted trees")
    parser.add_argument("--rows", type=int, default=5, help="the rows that a forest explains")
    sections = {"boosting": report_boosting, "forest": report_forest, "scaling": report_scaling}
    run_sections(parser, sections)
