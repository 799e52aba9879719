"""The pairs of a table and a loss that the boosting benchmarks run on."""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

import densewood as dw
from benches.harness.boosters import FIT_FUNCTIONS, Predict
from benches.harness.datasets import Split, Table, encode_features, load_tables
from benches.harness.synthetic import compute_friedman_mean

QUANTILE_LEVEL = 0.9
TWEEDIE_POWER = 1.5
# name: (rows, columns)
SYNTHETIC_SHAPES = {
    "1k": (1_000, 10),
    "10k": (10_000, 20),
    "100k": (100_000, 20),
    "1m": (1_000_000, 20),
}
#: The tables that are taken from a `--tables` directory, unless `--only` names others.
DEFAULT_TABLE_NAMES = (
    "bemtpl97_counts",
    "datacar_counts",
    "datacar_amount",
    "adult",
    "flights_delay",
    "protein",
    "concrete",
)
#: Each loss, as each library specifies it.
OBJECTIVES: dict[str, dict[str, Any]] = {
    "squared": {
        "densewood": "squared_error",
        "LightGBM": {"objective": "l2"},
        "XGBoost": {"objective": "reg:squarederror"},
    },
    "absolute": {
        "densewood": "absolute_error",
        "LightGBM": {"objective": "l1"},
        "XGBoost": {"objective": "reg:absoluteerror"},
    },
    "quantile": {
        "densewood": dw.losses.Quantile(QUANTILE_LEVEL),
        "LightGBM": {"objective": "quantile", "alpha": QUANTILE_LEVEL},
        "XGBoost": {"objective": "reg:quantileerror", "quantile_alpha": QUANTILE_LEVEL},
    },
    "poisson": {
        "densewood": "poisson",
        "LightGBM": {"objective": "poisson"},
        "XGBoost": {"objective": "count:poisson"},
    },
    "logistic": {
        "densewood": dw.losses.Logistic(),
        "LightGBM": {"objective": "binary"},
        "XGBoost": {"objective": "binary:logistic"},
    },
    "tweedie": {
        "densewood": dw.losses.Tweedie(TWEEDIE_POWER),
        "LightGBM": {"objective": "tweedie", "tweedie_variance_power": TWEEDIE_POWER},
        "XGBoost": {"objective": "reg:tweedie", "tweedie_variance_power": TWEEDIE_POWER},
    },
}
METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "squared": metrics.mean_squared_error,
    "absolute": metrics.mean_absolute_error,
    "quantile": partial(metrics.mean_pinball_loss, alpha=QUANTILE_LEVEL),
    "poisson": metrics.mean_poisson_deviance,
    "logistic": metrics.log_loss,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=TWEEDIE_POWER),
}
LOSSES_BY_TASK = {
    "regression": ("squared", "absolute", "quantile"),
    "count": ("poisson",),
    "zero_inflated": ("squared", "tweedie"),
    "classification": ("logistic",),
}


@dataclass(frozen=True)
class BoostingCase:
    table_name: str
    loss: str
    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    categorical: list[int]

    def fit(self, library: str, thread_count: int, **options: Any) -> Predict:
        """Fit `library` to the training rows, and return its prediction function."""
        return FIT_FUNCTIONS[library](
            self.x_train,
            self.y_train,
            OBJECTIVES[self.loss][library],
            categorical=self.categorical,
            thread_count=thread_count,
            **options,
        )


def add_case_arguments(parser: argparse.ArgumentParser) -> None:
    """Add `--threads`, and the options that `iter_cases` reads."""
    parser.add_argument("--only", nargs="+", help=f"table names, or {', '.join(SYNTHETIC_SHAPES)}")
    parser.add_argument("--losses", nargs="+", choices=OBJECTIVES, default=list(OBJECTIVES))
    parser.add_argument("--threads", type=int, default=1)


def iter_cases(options: argparse.Namespace) -> Iterator[list[BoostingCase]]:
    """Yield, for each selected table and loss, a case for each of the table's splits."""
    names = options.only or (DEFAULT_TABLE_NAMES if options.tables else None)
    for table in load_tables(options.tables, names, LOSSES_BY_TASK):
        for loss in LOSSES_BY_TASK[table.task]:
            if len(table.targets) == 1 and loss in options.losses:
                yield [_build_case(table, split, loss) for split in table.iter_splits()]
    for name, shape in SYNTHETIC_SHAPES.items():
        if not options.only or name in options.only:
            for case in generate_cases(name, *shape):
                if case.loss in options.losses:
                    yield [case]


def generate_cases(name: str, row_count: int, column_count: int) -> Iterator[BoostingCase]:
    """Yield a case for each loss but Tweedie. Five columns are informative, and the rest noise."""
    rng = np.random.default_rng(0)
    test_row_count = min(max(row_count, 5_000), 100_000)
    x = rng.random((row_count + test_row_count, column_count))
    signal = (compute_friedman_mean(x.T) - 14) / 5
    continuous = signal + rng.normal(size=len(x)) * (0.2 + 0.4 * x[:, 3])
    outcomes = dict.fromkeys(LOSSES_BY_TASK["regression"], continuous)
    outcomes["poisson"] = rng.poisson(np.exp(signal / 2))
    outcomes["logistic"] = rng.logistic(2 * signal) > 0
    train, test = slice(row_count), slice(row_count, None)
    for loss, outcome in outcomes.items():
        y = outcome.astype(float)
        yield BoostingCase(name, loss, x[train], y[train], x[test], y[test], categorical=[])


def _build_case(table: Table, split: Split, loss: str) -> BoostingCase:
    x_train, x_test, categorical = encode_features(split, impute=False)
    y = np.concatenate([split.y_train, split.y_test])
    if table.task == "classification":
        y = y == min(y)  # The first class against the rest.
    y_train, y_test = np.split(y.astype(float), [len(x_train)])
    return BoostingCase(table.name, loss, x_train, y_train, x_test, y_test, categorical)
