"""How the time and the peak memory of each feature grow with ten times the input (Linux only).

    python -m benches.speed.growth [--only NAME ...] [--rows N]

Times are CPU times on one thread. Memory is what the call adds to the peak of a new process.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

import densewood as dw
from benches.harness.cli import create_parser, print_header, print_row
from benches.harness.timing import (
    format_duration,
    get_peak_memory,
    reset_peak_memory,
    run_in_new_process,
)

COLUMN_COUNT, LEVEL_COUNT = 6, 20
#: Takes the features and the outcome, and returns the call to measure.
Setup = Callable[[pl.DataFrame, np.ndarray], Callable[[], object]]

create_forest = partial(dw.PartitionForestRegressor, n_jobs=1)


def generate_panel(rows: int, columns: int, levels: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Return numeric columns and a key, whose levels have their own effects on a positive y."""
    rng = np.random.default_rng(0)
    x, keys = rng.random((columns, rows)), rng.integers(levels, size=rows)
    log_mean = x[0] + np.sin(5 * x[1]) * x[2] + rng.normal(0, 0.3, levels)[keys]
    X = pl.DataFrame({f"x{index}": column for index, column in enumerate(x)})
    return X.with_columns(key="k" + pl.Series(keys).cast(pl.String)), rng.gamma(4, np.exp(log_mean))


def prepare_exposure(X: pl.DataFrame, y: np.ndarray) -> Callable[[], object]:
    counts = np.random.default_rng(1).poisson(y / 10 * X["x3"].to_numpy())
    return partial(create_forest(exposure="x3").fit, X, counts)


def prepare_text(X: pl.DataFrame, y: np.ndarray) -> Callable[[], object]:
    model = dw.BoostingRegressor(n_estimators=10, n_jobs=1)
    return partial(model.fit, X.cast(pl.String), y)


def prepare_causal(X: pl.DataFrame, y: np.ndarray) -> Callable[[], object]:
    treated = X.with_columns(pl.col("x3") > 0.5)
    return partial(dw.CausalForest(treatment="x3", n_jobs=1).fit, treated, y)


def prepare_explanation(X: pl.DataFrame, y: np.ndarray) -> Callable[[], object]:
    model = dw.BoostingRegressor(n_jobs=1).fit(X[:1000], y[:1000])
    return partial(model.explain, X, X[:20])


def prepare_input_check(X: pl.DataFrame, y: np.ndarray) -> Callable[[], object]:
    return partial(dw.BoostingRegressor(n_estimators=10, n_jobs=1).fit(X, y).check_input, X)


def prepare_sum(X: pl.DataFrame, y: np.ndarray) -> Callable[[], object]:
    distribution = create_forest().fit(X[:1000], y[:1000]).predict_distribution(X)
    return partial(distribution.sum, X["key"])


SETUPS: dict[str, Setup] = {
    "default": lambda X, y: partial(create_forest().fit, X, y),
    "monotonic": lambda X, y: partial(create_forest(monotonic_cst={"x0": 1}).fit, X, y),
    "exposure": prepare_exposure,
    "text": prepare_text,
    "causal": prepare_causal,
    "explain": prepare_explanation,
    "check_input": prepare_input_check,
    "sum": prepare_sum,
}


def measure_call(name: str, rows: int, columns: int, levels: int) -> tuple[float, int]:
    """Return the seconds of the call, and the bytes that it adds to the peak memory."""
    warnings.simplefilter("ignore")
    call = SETUPS[name](*generate_panel(rows, columns, levels))
    reset_peak_memory()
    peak_before, start = get_peak_memory(), time.process_time()
    call()
    return time.process_time() - start, get_peak_memory() - peak_before


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=SETUPS, default=list(SETUPS))
    parser.add_argument("--rows", type=int, default=10_000, help="rows of the smaller table")
    options = parser.parse_args()
    shape = np.array([options.rows, COLUMN_COUNT, LEVEL_COUNT])
    titles = (f"10x {size}: time, memory" for size in ("rows", "columns", "levels"))
    print_header("feature", "time", "memory", *titles)
    for name in options.only:
        seconds, byte_count = run_in_new_process(measure_call, name, *shape)
        # Less than this is within the allocator's noise.
        byte_count = max(byte_count, 2**20)
        cells = []
        for factors in 1 + 9 * np.eye(3, dtype=int):
            larger_seconds, larger_bytes = run_in_new_process(measure_call, name, *shape * factors)
            cells.append(f"{larger_seconds / seconds:.1f}x, {larger_bytes / byte_count:.1f}x")
        print_row(name, format_duration(seconds), f"{byte_count / 2**20:.0f} MB", *cells)
