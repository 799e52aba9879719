"""Distributed fits on Dask.

    python -m benches.speed.scale [SECTION ...] [--model partition|honest] [--rows N]

memory    peak memory on a table that is larger than the workers' memory
accuracy  the held-out loss, against a fit in one process
workers   the speedup of two workers over one

Tables are synthetic, and are written as Parquet to a temporary directory. Each worker is a
single-threaded process on this machine.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.utils import format_bytes, key_split
from distributed import Client, LocalCluster, get_task_stream

import densewood as dw
from benches.harness.cli import create_parser, run_sections
from benches.harness.synthetic import compute_friedman_mean
from benches.harness.timing import Timing, get_peak_memory

ESTIMATOR_CLASSES = {"partition": dw.PartitionForestRegressor, "honest": dw.HonestForestRegressor}
TEST_ROW_COUNT = 30_000


def generate_frame(row_count: int, column_count: int, seed: int) -> pd.DataFrame:
    """Return Friedman's first function, with skewed noise whose scale depends on a feature."""
    rng = np.random.default_rng(seed)
    columns = rng.uniform(size=(column_count, row_count))
    y = compute_friedman_mean(columns) + (0.5 + 2 * columns[5]) * rng.gamma(2, size=row_count)
    return pd.DataFrame({f"x{index}": column for index, column in enumerate(columns)} | {"y": y})


@contextmanager
def write_parquet_files(
    options: argparse.Namespace, row_count: int, column_count: int, rows_per_file: int = 100_000
) -> Iterator[Path]:
    """Yield a temporary directory of Parquet files. `--rows` and `--columns` override the shape."""
    row_count, column_count = options.rows or row_count, options.columns or column_count
    with tempfile.TemporaryDirectory() as directory:
        for index, start in enumerate(range(0, row_count, rows_per_file), start=1):
            frame = generate_frame(min(rows_per_file, row_count - start), column_count, seed=index)
            frame.to_parquet(Path(directory, f"{index:05}.parquet"), use_dictionary=False)
        print(f"{create_estimator(options)} on {row_count:,} rows by {column_count}", flush=True)
        yield Path(directory)


@contextmanager
def start_cluster(worker_count: int, memory_limit: str | None = None) -> Iterator[Client]:
    cluster = LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        memory_limit=memory_limit,
        host="127.0.0.1",
        dashboard_address=None,
    )
    with cluster, Client(cluster) as client:
        client.run(lambda: dw.dask.__name__)  # Import on the workers before any timing starts.
        yield client


def create_estimator(options: argparse.Namespace, n_jobs: int | None = 1) -> Any:
    params = {"n_estimators": options.trees} if options.trees else {}
    return ESTIMATOR_CLASSES[options.model](n_jobs=n_jobs, **params)


def time_distributed_fit(options: argparse.Namespace, directory: Path) -> Timing:
    """Fit on the current cluster, and print the compute time of each type of task."""
    frame = dd.read_parquet(directory)
    start = time.perf_counter()
    with get_task_stream() as task_stream:
        model = dw.dask.fit(create_estimator(options), frame, "y", sample_rows=options.sample_rows)
    timing = Timing(time.perf_counter() - start, model)

    seconds_by_task = Counter()
    for task in task_stream.data:
        for event in task["startstops"]:
            if event["action"] == "compute":
                seconds_by_task[key_split(task["key"])] += event["stop"] - event["start"]
    slow_tasks = {name: seconds for name, seconds in seconds_by_task.items() if seconds > 0.05}
    print(", ".join(f"{name} {seconds:.1f} s" for name, seconds in slow_tasks.items()))
    return timing


def compute_test_loss(model: Any) -> float:
    """Return a partition forest's CRPS, or an honest forest's squared error."""
    test = generate_frame(TEST_ROW_COUNT, model.n_features_in_, seed=0)
    if isinstance(model, dw.PartitionForestRegressor):
        return dw.metrics.crps(test["y"], model.predict_distribution(test))
    return np.mean((model.predict(test) - test["y"]) ** 2)


def report_memory(options: argparse.Namespace) -> None:
    with (
        write_parquet_files(options, row_count=8_000_000, column_count=50) as directory,
        start_cluster(2, options.memory_limit) as client,
    ):
        file_bytes = sum(path.stat().st_size for path in directory.iterdir())
        initial_workers = set(client.nthreads())
        seconds, model = time_distributed_fit(options, directory)
        peaks_by_worker = client.run(get_peak_memory)
    print(f"{format_bytes(file_bytes)} of Parquet, on two workers of {options.memory_limit}")
    print(f"{seconds:.0f} s; workers restarted: {len(initial_workers - set(peaks_by_worker))}")
    print("peak memory of the workers:", *map(format_bytes, peaks_by_worker.values()))
    print("peak memory of the client:", format_bytes(get_peak_memory()))
    print(f"loss {compute_test_loss(model):.4f}")


def report_accuracy(options: argparse.Namespace) -> None:
    with write_parquet_files(options, row_count=1_000_000, column_count=10) as directory:
        with start_cluster(2):
            dask_loss = compute_test_loss(time_distributed_fit(options, directory).result)
        frame = pd.read_parquet(directory)
    model = create_estimator(options, n_jobs=None).fit(frame.drop(columns="y"), frame["y"])
    local_loss = compute_test_loss(model)
    ratio = dask_loss / local_loss
    print(f"loss on Dask {dask_loss:.4f}, in one process {local_loss:.4f}, ratio {ratio:.4f}")


def report_workers(options: argparse.Namespace) -> None:
    seconds = {}
    files = write_parquet_files(
        options, row_count=2_000_000, column_count=10, rows_per_file=125_000
    )
    with files as directory:
        for worker_count in (2, 1):
            with start_cluster(worker_count):
                seconds[worker_count] = time_distributed_fit(options, directory).seconds
            print(f"{worker_count} workers: {seconds[worker_count]:.1f} s", flush=True)
    print(f"two workers are {seconds[1] / seconds[2]:.2f} times as fast as one")


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--model", choices=ESTIMATOR_CLASSES, default="partition")
    for flag in ("--rows", "--columns", "--trees", "--sample-rows"):
        parser.add_argument(flag, type=int)
    parser.add_argument("--memory-limit", default="1.4GB", help="of each worker")
    # `memory` runs first, because the client's peak covers the whole life of the process.
    sections = {"memory": report_memory, "accuracy": report_accuracy, "workers": report_workers}
    run_sections(parser, sections)
