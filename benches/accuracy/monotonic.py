"""The default forest's held-out score under monotonic constraints, over that without them.

    python -m benches.accuracy.monotonic [generated] [tables] [--tables DIR] [--only NAME ...]

The score is the CRPS, or for two classes the log loss. The constraints on public tables are the
plausible ones, and need not be exactly true.
"""

import argparse
import time
from statistics import geometric_mean
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone, is_classifier
from sklearn.metrics import log_loss

import densewood as dw
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import Split, load_tables

TEST_ROW_COUNT = 5_000
GENERATED_CONSTRAINTS = [1, 1, -1, 0, 0, 0]
#: For each outcome, a function of the signal, the features and a generator that draws it.
GENERATORS: dict[str, Any] = {
    "normal": lambda signal, x, rng: rng.normal(signal, 0.5),
    "precise": lambda signal, x, rng: rng.normal(signal, 0.1),
    "scale by a free column": lambda signal, x, rng: rng.normal(signal, 0.1 + x[:, 4]),
    "scale by a constrained column": lambda signal, x, rng: rng.normal(signal, 0.3 + 0.6 * x[:, 0]),
    "lognormal": lambda signal, x, rng: rng.lognormal(signal, 0.3),
    "count": lambda signal, x, rng: rng.poisson(np.exp(signal)),
    "rating": lambda signal, x, rng: np.clip(np.round(rng.normal(2.5 + signal, 0.6)), 1, 5),
    "zero-inflated": lambda signal, x, rng: (
        (rng.logistic(signal) > 1.5) * rng.gamma(2, np.exp(signal / 2))
    ),
    "two classes": lambda signal, x, rng: rng.logistic(2 * signal) > 1,
}
TABLE_CONSTRAINTS = {
    "bemtpl97_counts": {"bm": 1},
    "california_housing": {"median_income": 1},
    "concrete": {"x7": 1},
    "datacar_amount": {"agecat": -1},
    "diamonds": {"carat": 1},
    "power": {"x0": -1},
    "adult": {"education_num": 1, "hours_per_week": 1},
}


def compare_models(name: str, model: Any, constraints: Any, splits: list[Split]) -> float:
    """Print and return the ratio of the scores, summed over `splits`."""
    scores, seconds = np.zeros(2), np.zeros(2)
    for split in splits:
        for index, value in enumerate((constraints, None)):
            start = time.process_time()
            fitted = clone(model).set_params(monotonic_cst=value).fit(split.x_train, split.y_train)
            seconds[index] += time.process_time() - start
            if is_classifier(model):
                scores[index] += log_loss(split.y_test, fitted.predict_proba(split.x_test))
            else:
                scores[index] += fitted.predict_distribution(split.x_test).crps(split.y_test).mean()
    print_row(name, f"{scores[0] / scores[1]:.3f}", f"{seconds[0] / seconds[1]:.1f}")
    return scores[0] / scores[1]


def generate_split(name: str, row_count: int, seed: int) -> Split:
    rng = np.random.default_rng(seed)
    x = rng.uniform(size=(row_count + TEST_ROW_COUNT, 6))
    signal = 1.5 * x[:, 0] * (0.5 + x[:, 3]) + (x[:, 1] > 0.6) - x[:, 2] ** 2
    y = pl.Series(GENERATORS[name](signal + 0.5 * np.sin(6 * x[:, 3]), x, rng))
    frame = pl.DataFrame(x)
    return Split(frame[:row_count], y[:row_count], frame[row_count:], y[row_count:])


def report_generated(options: argparse.Namespace) -> None:
    print_header("outcome", "score", "fit time")
    ratios = []
    for name in options.only or GENERATORS:
        model = (
            dw.PartitionForestClassifier()
            if name == "two classes"
            else dw.PartitionForestRegressor()
        )
        splits = [generate_split(name, options.rows, seed) for seed in range(options.seeds)]
        ratios.append(compare_models(name, model, GENERATED_CONSTRAINTS, splits))
    print_row("geometric mean", f"{geometric_mean(ratios):.3f}", "")


def report_tables(options: argparse.Namespace) -> None:
    print_header("table", "score", "fit time")
    for table in load_tables(options.tables, options.only or TABLE_CONSTRAINTS):
        model = dw.PartitionForestRegressor(exposure=table.exposure)
        if table.task == "classification":
            model = dw.PartitionForestClassifier()
        compare_models(table.name, model, TABLE_CONSTRAINTS[table.name], list(table.iter_splits()))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="outcome or table names")
    parser.add_argument(
        "--rows", type=int, default=3_000, help="training rows of a generated table"
    )
    parser.add_argument("--seeds", type=int, default=2)
    run_sections(parser, {"generated": report_generated, "tables": report_tables})
