"""The time of every public method of every estimator.

    python -m benches.speed.calls [SECTION ...] [--shapes NAME ...] [--only ESTIMATOR ...] [--quick]

baselines   the fit and the main prediction on each shape, as a speedup over the fastest baseline
interfaces  each method through NumPy, Polars, pandas and Rust, on 1 to 1,000,000 rows
queries     each method of a distribution, and the saving and reporting of a fitted model
"""

import argparse
import pickle
import tempfile
import warnings
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

import densewood as dw
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.estimators import ESTIMATOR_CASES, Baseline, EstimatorCase
from benches.harness.rust import run_rust_benchmark
from benches.harness.scores import QUANTILE_LEVELS
from benches.harness.synthetic import SHAPES, Dataset, Shape, generate_dataset
from benches.harness.timing import (
    Timing,
    format_duration,
    time_call,
    time_cpu,
    time_cpu_once,
    time_single_row,
)

#: One baseline tree takes minutes on the huge shape, so that shape runs only when named.
DEFAULT_SHAPES = [name for name in SHAPES if name != "huge"]
TEST_ROW_COUNT = 5_000
#: With `--quick`, a fit that takes longer is not repeated.
MAX_QUICK_REPEATED_SECONDS = 0.1
BATCH_SIZES = (1, 100, 10_000, 1_000_000)
LIBRARIES = ("NumPy", "Polars", "pandas")
#: These return hundreds of numbers for each row, so they skip the larger batches.
WIDE_RESULT_CALLS, MAX_WIDE_RESULT_ROWS = ("predict_distribution", "staged_predict"), 10_000


class Measurement(NamedTuple):
    fit_seconds: float
    batch_seconds: float
    single_row_seconds: float
    loss: float


class Timers(NamedTuple):
    time_fit: Callable[..., Timing] = time_call
    time_batch: Callable[..., Timing] = time_call


def time_quick_fit(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Timing:
    """Return the CPU time of one call, or the median of several if it is short."""
    timing = time_cpu_once(function, *args, **kwargs)
    is_short = timing.seconds < MAX_QUICK_REPEATED_SECONDS
    return time_cpu(function, *args, **kwargs) if is_short else timing


def select_cases(options: argparse.Namespace, shape: Shape) -> dict[str, EstimatorCase]:
    """Return the cases in `--only`. A shape with many classes is for classifiers only."""
    cases = {name: ESTIMATOR_CASES[name] for name in options.only or ESTIMATOR_CASES}
    is_binary = shape.class_count == 2
    return {name: case for name, case in cases.items() if is_binary or case.outcome == "class"}


def generate_train_and_test(shape: Shape, test_row_count: int) -> tuple[Dataset, Dataset]:
    train = generate_dataset(shape, shape.row_count, seed=0)
    return train, generate_dataset(shape, test_row_count, seed=1)


def time_fit(
    case: EstimatorCase,
    train: Dataset,
    library: str,
    thread_count: int,
    timer: Callable[..., Timing] = time_call,
) -> Timing:
    model = case.estimator_class(
        n_jobs=thread_count, categorical_features=train.categorical, **case.params
    )
    X, y = train.convert_features(library), train.outcomes[case.outcome]
    return timer(model.fit, X, y, sample_weight=train.sample_weight)


def measure_densewood(
    case: EstimatorCase, train: Dataset, test: Dataset, thread_count: int, timers: Timers
) -> Measurement:
    fit_seconds, model = time_fit(case, train, "NumPy", thread_count, timers.time_fit)
    batch_seconds, predictions = timers.time_batch(case.main_call, model, test.x)
    single_row_seconds = time_single_row(case.main_call, model, test.x)
    loss = case.compute_loss(test.outcomes[case.outcome], predictions)
    return Measurement(fit_seconds, batch_seconds, single_row_seconds, loss)


def measure_baseline(
    baseline: Baseline,
    case: EstimatorCase,
    train: Dataset,
    test: Dataset,
    thread_count: int,
    timers: Timers,
) -> Measurement:
    if not baseline.accepts_missing:
        train, test = (replace(dataset, x=np.nan_to_num(dataset.x)) for dataset in (train, test))
    fit_seconds, fit = timers.time_fit(
        baseline.fit, train, train.outcomes[case.outcome], thread_count
    )
    if fit.time_factor != 1:
        # A few trees do not predict the loss of 100, or the fixed cost of a prediction.
        return Measurement(fit_seconds * fit.time_factor, np.nan, np.nan, np.nan)
    batch_seconds, predictions = timers.time_batch(baseline.predict, fit.model, test.x)
    single_row_seconds = time_single_row(baseline.predict, fit.model, test.x)
    loss = case.compute_loss(test.outcomes[case.outcome], predictions)
    return Measurement(fit_seconds, batch_seconds, single_row_seconds, loss)


def format_ratio_summary(ratios: np.ndarray) -> str:
    """Return the geometric mean and the range of the `ratios` that are not NaN."""
    ratios = ratios[~np.isnan(ratios)]
    if len(ratios) == 0:
        return ""
    return f"{geometric_mean(ratios):.3g} ({ratios.min():.3g} to {ratios.max():.3g})"


def report_baselines(options: argparse.Namespace) -> None:
    ratios_by_estimator = defaultdict(list)
    timers = Timers(time_quick_fit, time_cpu) if options.quick else Timers()
    print_header("shape", "estimator", "fit", "batch", "one row", "loss")
    for shape in (SHAPES[name] for name in options.shapes or DEFAULT_SHAPES):
        train, test = generate_train_and_test(shape, TEST_ROW_COUNT)
        for name, case in select_cases(options, shape).items():
            *durations, loss = measure_densewood(case, train, test, options.threads, timers)
            baseline_measurements = [
                measure_baseline(baseline, case, train, test, options.threads, timers)
                for baseline in case.baselines
            ]
            *best_durations, best_loss = np.min(baseline_measurements, axis=0)
            speedups = np.divide(best_durations, durations)
            columns = (
                f"{format_duration(seconds)} ({speedup:.3g}x)"
                for seconds, speedup in zip(durations, speedups, strict=True)
            )
            print_row(shape, name, *columns, f"{loss / best_loss:.3f}")
            ratios_by_estimator[name].append([*speedups, loss / best_loss])
    ratios_by_estimator["all"] = [row for rows in ratios_by_estimator.values() for row in rows]
    for name, rows in ratios_by_estimator.items():
        print_row("geometric mean", name, *map(format_ratio_summary, np.array(rows).T))


def time_in_rust(
    name: str, train: Dataset, test: Dataset, options: argparse.Namespace
) -> list[float]:
    """Run `calls.rs`, and return the seconds of the fit and then of the main call on each batch."""
    arrays = {
        "x_train": train.x.T,
        "y_train": train.outcomes[ESTIMATOR_CASES[name].outcome].T,
        "weights": [] if train.sample_weight is None else train.sample_weight,
        "x_test": test.x.T,
        "categorical": train.categorical,
        "batch_sizes": options.batches,
        "levels": QUANTILE_LEVELS,
    }
    with tempfile.TemporaryDirectory() as directory:
        return run_rust_benchmark(name, directory, arrays, train.x.shape[1], options.threads)


def print_interface_row(labels: list[object], row_count: int, durations: list[float]) -> None:
    """Print the first of `durations`, which is NumPy's, and the others relative to it."""
    ratios = (f"{seconds / durations[0]:.2f}" for seconds in durations[1:])
    print_row(*labels, f"{row_count:,}", format_duration(durations[0]), *ratios)


def report_interfaces(options: argparse.Namespace) -> None:
    print_header("shape", "estimator", "call", "rows", *LIBRARIES, "Rust")
    for shape in (SHAPES[name] for name in options.shapes or ["medium"]):
        train, test = generate_train_and_test(shape, max(options.batches))
        batches = {
            (library, size): test.convert_features(library, size)
            for library in LIBRARIES
            for size in options.batches
        }
        for name, case in select_cases(options, shape).items():
            rust_fit_seconds, *rust_batch_seconds = time_in_rust(name, train, test, options)
            fits = {
                library: time_fit(case, train, library, options.threads) for library in LIBRARIES
            }
            durations = [*(fit.seconds for fit in fits.values()), rust_fit_seconds]
            print_interface_row([shape, name, "fit"], shape.row_count, durations)

            for title, call in case.calls.items():
                for size, rust_seconds in zip(options.batches, rust_batch_seconds, strict=True):
                    if title in WIDE_RESULT_CALLS and size > MAX_WIDE_RESULT_ROWS:
                        continue
                    durations = [
                        time_call(call, fit.result, batches[library, size]).seconds
                        for library, fit in fits.items()
                    ]
                    if call is case.main_call:
                        durations.append(rust_seconds)
                    print_interface_row([shape, name, title], size, durations)

            y = test.outcomes[case.outcome][:TEST_ROW_COUNT]
            for method in case.refit_methods:
                durations = []
                for library, fit in fits.items():
                    X = test.convert_features(library, len(y))
                    durations.append(time_call(getattr(copy(fit.result), method), X, y).seconds)
                print_interface_row([shape, name, method], len(y), durations)


def list_queries(test: Dataset) -> dict[str, dict[str, tuple[Any, ...]]]:
    """Return, for each estimator, the arguments of each method of its distribution."""
    y = test.outcomes["number"]
    return {
        "forest": {
            **dict.fromkeys(("quantile", "pdf_grid", "cdf_grid"), (list(QUANTILE_LEVELS),)),
            **dict.fromkeys(("pdf", "logpdf", "pmf", "cdf", "sf", "crps", "pit"), (y,)),
            **dict.fromkeys(("ppf", "expected_excess", "expected_shortfall"), (0.9,)),
            **dict.fromkeys(("mean", "var", "std", "median", "mode", "interval", "hdr"), ()),
            "sample": (20,),
            "to_frame": (),
        },
        "joint": {
            "mean": (),
            "cov": (),
            "logpdf": (test.outcomes["pair"],),
            "sample": (20,),
            "marginal": (1,),
            "probability": ({0: (0, 1), 1: (0, 1)},),
            "given": ({0: y},),
        },
    }


def report_queries(options: argparse.Namespace) -> None:
    print_header("shape", "estimator", "call", "time", "relative time")
    for shape in (SHAPES[name] for name in options.shapes or ["medium"]):
        train, test = generate_train_and_test(shape, TEST_ROW_COUNT)
        queries = list_queries(test)
        for name, case in select_cases(options, shape).items():
            fit_seconds, model = time_fit(case, train, "NumPy", options.threads)
            if name in queries:
                predict_seconds, distribution = time_call(model.predict_distribution, test.x)
                for method, arguments in queries[name].items():
                    seconds = time_call(getattr(distribution, method), *arguments).seconds
                    relative = f"{seconds / predict_seconds:.2f} predictions"
                    print_row(shape, name, method, format_duration(seconds), relative)
            for title, seconds in time_model_exports(model).items():
                relative = f"{seconds / fit_seconds:.3f} fits"
                print_row(shape, name, title, format_duration(seconds), relative)


def time_model_exports(model: Any) -> dict[str, float]:
    """Return the seconds to save, load and pickle `model`, and to list a single tree's leaves."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "model")
        calls = {
            "save": partial(model.save, path),
            "load": partial(dw.load, path),
            "pickle": partial(pickle.dumps, model),
        }
        for method in ("leaves", "export_text"):
            if hasattr(model, method):
                calls[method] = getattr(model, method)
        return {title: time_call(call).seconds for title, call in calls.items()}


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES)
    parser.add_argument("--only", nargs="+", choices=ESTIMATOR_CASES)
    parser.add_argument("--batches", nargs="+", type=int, default=BATCH_SIZES, help="row counts")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--quick", action="store_true", help="baselines: use CPU time, and run long fits once"
    )
    warnings.simplefilter("ignore")
    sections = {
        "baselines": report_baselines,
        "interfaces": report_interfaces,
        "queries": report_queries,
    }
    run_sections(parser, sections)
