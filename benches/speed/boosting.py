"""Boosting against LightGBM and XGBoost, with equal rounds, leaves, bins, rate and threads.

    python -m benches.speed.boosting [SECTION ...] [--tables DIR] [--only NAME ...] [--threads N]

time    fit and prediction, from raw arrays to the result, so binning is included
memory  the peak memory of a fit on 50 columns
"""

import argparse
import time
import warnings
from collections import defaultdict
from dataclasses import replace
from statistics import geometric_mean, median

from benches.harness.boosters import FIT_FUNCTIONS
from benches.harness.boosting_cases import (
    BoostingCase,
    add_case_arguments,
    generate_cases,
    iter_cases,
)
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.timing import get_peak_memory, run_in_new_process

STEPS = ("fit", "predict")


def time_libraries(
    case: BoostingCase, thread_count: int, repeat_count: int
) -> dict[tuple[str, str], float]:
    """Return the median seconds of each (step, library). The libraries' runs are interleaved."""
    durations = defaultdict(list)
    for _ in range(repeat_count):
        for library in FIT_FUNCTIONS:
            start = time.perf_counter()
            predict = case.fit(library, thread_count)
            fit_end = time.perf_counter()
            predict(case.x_test)
            durations["predict", library].append(time.perf_counter() - fit_end)
            durations["fit", library].append(fit_end - start)
    return {key: median(values) for key, values in durations.items()}


def report_time(options: argparse.Namespace) -> None:
    speedups = defaultdict(list)
    print_header("table", "loss", "step", *(f"{name}, ms" for name in FIT_FUNCTIONS), "speedup")
    for case, *_ in iter_cases(options):
        seconds = time_libraries(case, options.threads, options.repeats)
        for step in STEPS:
            baseline_seconds = min(seconds[step, "LightGBM"], seconds[step, "XGBoost"])
            speedup = baseline_seconds / seconds[step, "densewood"]
            speedups[step, case.loss].append(speedup)
            milliseconds = (f"{1000 * seconds[step, library]:.1f}" for library in FIT_FUNCTIONS)
            print_row(case.table_name, case.loss, step, *milliseconds, f"{speedup:.2f}")
    print_header("step", "loss", "geometric mean of the speedups", "minimum")
    for (step, loss), values in sorted(speedups.items()):
        print_row(step, loss, f"{geometric_mean(values):.2f}", f"{min(values):.2f}")


def print_fit_memory(library: str, row_count: int, thread_count: int) -> None:
    case = next(generate_cases("memory", row_count, column_count=50))
    # A small fit first, so that loading the library does not count as part of the fit.
    replace(case, x_train=case.x_train[:100], y_train=case.y_train[:100]).fit(library, thread_count)
    peak_before = get_peak_memory()
    case.fit(library, thread_count)
    print_row(library, f"{peak_before / 2**20:.0f}", f"{get_peak_memory() / 2**20:.0f}")


def report_memory(options: argparse.Namespace) -> None:
    print_header("library", "peak before the fit, MB", "peak, MB")
    for library in ("densewood", "LightGBM"):
        run_in_new_process(print_fit_memory, library, options.rows, options.threads)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    add_case_arguments(parser)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the memory section")
    warnings.simplefilter("ignore")
    run_sections(parser, {"time": report_time, "memory": report_memory})
