"""The calls besides a plain prediction whose interface overhead `speed/interfaces.py` times.

The models are small, so that they do not hide the cost of reading their arguments.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

import densewood as dw
from benches.harness.synthetic import generate_regression

TRAIN_ROW_COUNT = 3_000
BACKGROUND_ROW_COUNT = 20
BRIER_TIMES = [0.5, 1.0, 2.0]


@dataclass(frozen=True)
class Arguments:
    """The arguments of a call, all from one library."""

    X: Any
    background: Any
    #: Positive. They serve as operands, and as the lower ends of a censored outcome.
    times: Any
    upper_times: Any


@dataclass(frozen=True)
class FeatureCase:
    model: Any
    call: Callable[[Any, Arguments], Any]
    max_rows: int = 1_000_000
    has_text: bool = False
    #: Whether the call reads only `Arguments.X`, so that a dict can stand for one row.
    accepts_dict: bool = True


def generate_arguments(
    row_count: int, column_count: int, has_text: bool, seed: int
) -> tuple[Arguments, np.ndarray]:
    """Return the arguments in Polars, and y. Column 3 is binary, and column 4 is positive."""
    x, y = generate_regression(row_count, column_count, seed)
    x[:, 3], x[:, 4] = x[:, 3] > 0, np.exp(x[:, 4] / 4)
    frame = pl.DataFrame(x, schema=[f"x{index}" for index in range(column_count)], orient="row")
    if has_text:
        seconds = (pl.col("x1") * 1e7).cast(pl.Int64) + 1_700_000_000
        frame = frame.with_columns(
            x0=(pl.col("x0") * 1000).round(2).cast(pl.String),
            x1=pl.from_epoch(seconds).dt.to_string("%Y-%m-%d %H:%M:%S"),
        )
    times = np.exp(y / 2)
    upper_times = np.where(np.arange(row_count) % 3 == 2, np.inf, times)
    background = frame[:BACKGROUND_ROW_COUNT]
    return Arguments(frame, background, pl.Series(times), pl.Series(upper_times)), times


def convert_arguments(arguments: Arguments, library: str) -> Arguments:
    """Convert Polars `arguments` for NumPy or pandas. For "dict", X is its first row."""

    def convert_values(values: Any) -> Any:
        if library == "NumPy":
            return np.ascontiguousarray(values.to_numpy())
        return values.to_pandas() if library == "pandas" else values

    converted = {name: convert_values(values) for name, values in vars(arguments).items()}
    if library == "dict":
        converted["X"] = arguments.X.row(0, named=True)
    return Arguments(**converted)


def predict_rows(model: Any, arguments: Arguments) -> np.ndarray:
    return model.predict(arguments.X)


def apply_operations(model: Any, arguments: Arguments) -> np.ndarray:
    return (model.predict_distribution(arguments.X) * arguments.times).clip(0.5, 3).mean()


def compute_concordance(_model: Any, arguments: Arguments) -> float:
    y = dw.make_censored(arguments.times, arguments.upper_times)
    return dw.metrics.concordance_index(y, arguments.times)


def compute_brier_score(model: Any, arguments: Arguments) -> float:
    y = dw.make_censored(arguments.times, arguments.upper_times)
    distribution = model.predict_distribution(arguments.X)
    return dw.metrics.integrated_brier_score(y, distribution, BRIER_TIMES)


SMALL_TREE = dw.PartitionTreeRegressor(max_leaves=64)
SMALL_FOREST = dw.PartitionForestRegressor(n_estimators=5, preset="fast")
SMALL_BOOSTER = dw.BoostingRegressor(n_estimators=20, early_stopping=False)

#: `speed/feature_calls.rs` has the same calls under the same names.
FEATURE_CASES = {
    "score_novelty": FeatureCase(SMALL_FOREST, lambda model, args: model.score_novelty(args.X)),
    "check_input": FeatureCase(SMALL_BOOSTER, lambda model, args: model.check_input(args.X)),
    "explain": FeatureCase(
        SMALL_BOOSTER, lambda model, args: model.explain(args.X, args.background), max_rows=20_000
    ),
    "operations": FeatureCase(SMALL_TREE, apply_operations, max_rows=20_000, accepts_dict=False),
    "causal": FeatureCase(dw.CausalForest(treatment=3, n_estimators=8), predict_rows),
    "terms": FeatureCase(
        dw.BoostingRegressor(n_estimators=20, early_stopping=False, exposure=4, offset=5),
        predict_rows,
    ),
    "concordance": FeatureCase(SMALL_TREE, compute_concordance, accepts_dict=False),
    "brier": FeatureCase(SMALL_TREE, compute_brier_score, max_rows=20_000, accepts_dict=False),
    "text": FeatureCase(SMALL_BOOSTER, predict_rows, has_text=True),
}
