"""The partition forest's time, memory and size, against baselines that are timed in the same run.

    python -m benches.speed.partition [SECTION ...] [--tables DIR] [--only NAME ...]

tables  fit, prediction and model size; a ratio is the baseline's cost divided by densewood's,
        except for densewood's fit in units of one early-stopped LightGBM model
levels  fit and prediction against one LightGBM model for each of the 20 quantile levels
large   time and peak memory on large synthetic tables, or on the tables in `--only` (Linux only)
paper   ten trees with the paper's parameters, against its authors' package
"""

import argparse
import pickle
import resource
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import polars as pl

import densewood as dw
from benches.harness.baselines import (
    create_quantile_forest,
    fit_early_stopped_lightgbm,
    predict_lightgbm_quantiles,
)
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import NUMERIC_TASKS, Split, encode_features, load_tables
from benches.harness.scores import QUANTILE_LEVELS
from benches.harness.synthetic import generate_regression
from benches.harness.timing import (
    get_peak_memory,
    reset_peak_memory,
    run_in_new_process,
    time_call,
    time_single_row,
)

# (rows, columns)
LARGE_SHAPES = [(100_000, 20), (100_000, 200), (1_000_000, 20), (5_000_000, 20)]

# The authors' package can exhaust the machine's memory, so its input and address space are capped.
MAX_PAPER_ROWS, MAX_PAPER_BYTES = 10_000, 12 << 30
PAPER_PARAMS = {
    "n_estimators": 10,
    "max_leaves": 101,
    "max_depth": 5,
    "max_samples": 0.8,
    "max_features": 0.8,
    "min_samples_xy": 1,
    "min_samples_x": 1,
    "min_samples_y": 1,
}
PAPER_SCRIPT = f"""
import sys, time, polars as pl
from partition_tree.sklearn import PartitionForestRegressor
frame = pl.read_parquet(sys.argv[1])
model = PartitionForestRegressor(
    **{PAPER_PARAMS}, min_volume_fraction=0, boundaries_expansion_factor=0.1
)
start = time.process_time()
model.fit(frame.drop("y").to_numpy(), frame["y"].to_numpy())
print(time.process_time() - start)
"""


class Costs(NamedTuple):
    fit_seconds: float
    batch_seconds: float
    single_row_seconds: float
    pickle_bytes: int

    @property
    def total_seconds(self) -> float:
        return self.fit_seconds + self.batch_seconds


def measure_costs(model: Any, x: Any, y: Any, x_test: Any) -> Costs:
    predict = partial(type(model).predict, quantiles=list(QUANTILE_LEVELS))
    return Costs(
        fit_seconds=time_call(model.fit, x, y).seconds,
        batch_seconds=time_call(predict, model, x_test).seconds,
        single_row_seconds=time_single_row(predict, model, x_test),
        pickle_bytes=len(pickle.dumps(model)),
    )


def compare_costs(split: Split, thread_count: int) -> dict[str, float]:
    """Return a value for each column of the report. The second forest runs on one thread only."""

    def measure_densewood(**params: Any) -> Costs:
        model = dw.PartitionForestRegressor(n_jobs=thread_count, **params)
        return measure_costs(model, split.x_train, split.y_train, split.x_test)

    def measure_quantile_forest(**params: Any) -> Costs:
        x, x_test, _ = encode_features(split, impute=True)
        model = create_quantile_forest(thread_count=thread_count, **params)
        return measure_costs(model, x, split.y_train.to_numpy(), x_test)

    def time_lightgbm_fit() -> float:
        x, _, categorical = encode_features(split, impute=False)
        arguments = (x, split.y_train.to_numpy(), {"objective": "l2"})
        fit = partial(
            fit_early_stopped_lightgbm, categorical=categorical, thread_count=thread_count
        )
        return time_call(fit, *arguments).seconds

    default, uncentered = measure_densewood(), measure_densewood(center=False)
    baseline = measure_quantile_forest()
    columns = {
        "seconds": default.total_seconds,
        "fit seconds": default.fit_seconds,
        "batch seconds": default.batch_seconds,
        "fit and predict": baseline.total_seconds / default.total_seconds,
        "batch": baseline.batch_seconds / default.batch_seconds,
        "fit in LightGBM fits": default.fit_seconds / time_lightgbm_fit(),
        "one row": baseline.single_row_seconds / default.single_row_seconds,
        "size": baseline.pickle_bytes / default.pickle_bytes,
        "uncentered fit": baseline.fit_seconds / uncentered.fit_seconds,
        "uncentered batch": baseline.batch_seconds / uncentered.batch_seconds,
        "uncentered fit seconds": uncentered.fit_seconds,
    }
    if thread_count == 1:
        large_leaves = measure_quantile_forest(min_samples_leaf=10)
        columns["quantile-forest 10"] = large_leaves.total_seconds / default.total_seconds
    return columns


def compare_with_lightgbm_quantiles(split: Split, thread_count: int) -> dict[str, float]:
    model = dw.PartitionForestRegressor(n_jobs=thread_count)
    costs = measure_costs(model, split.x_train, split.y_train, split.x_test)
    seconds = time_call(predict_lightgbm_quantiles, split, thread_count).seconds
    return {"LightGBM quantile": seconds / costs.total_seconds}


def report_tables(
    compare: Callable[[Split, int], dict[str, float]], options: argparse.Namespace
) -> None:
    tables = load_tables(options.tables, options.only, NUMERIC_TASKS)
    splits = {table.name: table.get_split() for table in tables if options.only or table.is_large}
    for thread_count in options.threads if splits else []:
        rows: list[dict[str, float]] = []
        for name, split in splits.items():
            rows.append(compare(split, thread_count))
            if len(rows) == 1:
                print_header(f"table, n_jobs={thread_count}", *rows[0])
            print_row(name, *(f"{value:.3g}" for value in rows[-1].values()))
        columns = [[row[title] for row in rows] for title in rows[0]]
        print_row("geometric mean", *(f"{geometric_mean(column):.3g}" for column in columns))
        print_row("minimum", *(f"{min(column):.3g}" for column in columns))


def load_training_rows(directory: str | None, table_name: str) -> tuple[Any, Any]:
    split = next(load_tables(directory, [table_name])).get_split()
    return split.x_train, split.y_train


def print_time_and_memory(name: str, load_data: Callable[[], tuple[Any, Any]]) -> None:
    """Print the time and the added peak memory of one fit and of one prediction."""
    model = dw.PartitionForestRegressor()
    x, y = load_data()
    peak_before, start = get_peak_memory(), time.perf_counter()
    model.fit(x, y)
    fit_seconds, fit_bytes = time.perf_counter() - start, get_peak_memory() - peak_before

    reset_peak_memory()
    peak_before, start = get_peak_memory(), time.perf_counter()
    result_bytes = model.predict(x, quantiles=QUANTILE_LEVELS).nbytes
    predict_seconds = time.perf_counter() - start
    predict_bytes = get_peak_memory() - peak_before - result_bytes
    print_row(
        name,
        *(f"{fit_seconds:.1f} s", f"{fit_bytes / 2**20:.0f} MB"),
        *(f"{predict_seconds:.1f} s", f"{predict_bytes / 2**20:.0f} MB"),
    )


def report_large_tables(options: argparse.Namespace) -> None:
    print_header("table", "fit", "added memory", "20 quantiles", "added memory beyond the result")
    if options.only:
        loaders = {name: partial(load_training_rows, options.tables, name) for name in options.only}
    else:
        loaders = {
            f"{rows:,} by {columns}": partial(generate_regression, rows, columns)
            for rows, columns in LARGE_SHAPES
        }
    for name, load_data in loaders.items():
        run_in_new_process(print_time_and_memory, name, load_data)


def report_paper(options: argparse.Namespace) -> None:
    if not options.paper_python:
        print("paper: skipped; pass --paper-python, an interpreter with partition-tree 0.0.6")
        return
    model = dw.PartitionForestRegressor(
        **PAPER_PARAMS,
        bootstrap=True,
        center=False,
        measure="length",
        min_gain=0,
        n_jobs=1,
        outcome=dw.Continuous(tails=False),
        smoothing=0,
    )
    limit_memory = partial(resource.setrlimit, resource.RLIMIT_AS, (MAX_PAPER_BYTES,) * 2)
    print_header("table", "speedup of the fit")
    for table in load_tables(options.tables, options.only, ["regression"]):
        split = table.get_split()
        x = encode_features(split, impute=True).train[:MAX_PAPER_ROWS]
        y = split.y_train.cast(pl.Float64)[:MAX_PAPER_ROWS]
        with tempfile.NamedTemporaryFile() as file:
            pl.DataFrame(x).with_columns(y=y).write_parquet(file.name)
            command = [options.paper_python, "-c", PAPER_SCRIPT, file.name]
            baseline_seconds = float(subprocess.check_output(command, preexec_fn=limit_memory))
        print_row(table.name, f"{baseline_seconds / time_call(model.fit, x, y).seconds:.0f}")


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--paper-python", help="an interpreter with partition-tree 0.0.6")
    sections = {
        "tables": partial(report_tables, compare_costs),
        "levels": partial(report_tables, compare_with_lightgbm_quantiles),
        "large": report_large_tables,
        "paper": report_paper,
    }
    run_sections(parser, sections)
