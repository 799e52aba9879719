"""The overhead of each interface to a model: arrays, data frames, expressions, imports and files.

    python -m benches.speed.interfaces [SECTION ...] [--only CASE ...] [--rows N ...] [--no-rust]

libraries    the default forest's quantiles from each type of table
conversions  the same for a model so small that reading the table is most of the work
features     novelty, input checks, explanations, operations, effects, terms, metrics and text
imports      `import densewood`, against importing its dependencies
loading      `dw.load`, against unpickling quantile-forest
streaming    peak memory from `scan_parquet` to `sink_parquet` (Linux only)

Each time is the median CPU time of interleaved calls on synthetic data, so other load on the
machine has little effect on it.
"""

import argparse
import pickle
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

import densewood as dw
from benches.harness import feature_cases
from benches.harness.baselines import create_quantile_forest
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.rust import run_rust_benchmark
from benches.harness.timing import MIN_REPEATS, format_duration

Calls = dict[str, Callable[[], object]]

LEVELS = [0.1, 0.5, 0.9]
TRAIN_ROW_COUNT = 10_000
MIN_LOOP_SECONDS, MAX_LOOP_COUNT = 3e-3, 50
IMPORT_SCRIPTS = {
    "dependencies": "import narwhals, numpy, polars, scipy.sparse, sklearn.base, sklearn.metrics, "
    "tqdm",
    "densewood": "import densewood",
    "all names": "from densewood import *",
}
# A script, so that the measured process imports only what a user's would. It prints its peak in kB.
STREAMING_SCRIPT = """
import sys
import densewood as dw, polars as pl
model, source, target = sys.argv[1:]
pl.scan_parquet(source).select(dw.expr(dw.load(model)).quantile(0.9)).sink_parquet(target)
print(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1])
"""


def generate_frame(
    row_count: int, has_strings: bool = False, seed: int = 0
) -> tuple[pl.DataFrame, np.ndarray]:
    """Return ten features and a heteroscedastic y. With `has_strings`, the last two are strings."""
    rng = np.random.default_rng(seed)
    x = rng.random((row_count, 10))
    y = np.sin(6 * x[:, 0]) + x[:, 1] * x[:, 8] + rng.normal(size=row_count) * (0.1 + x[:, 2] / 2)
    frame = pl.DataFrame(x, schema=[f"x{index}" for index in range(10)])
    labels = (pl.col("x8", "x9") * 20).cast(pl.Int32).cast(pl.String).str.pad_start(8, "_")
    return frame.with_columns(labels) if has_strings else frame, y


def fit_on_frame_and_array(model: Any, has_strings: bool) -> tuple[Any, Any]:
    frame, y = generate_frame(TRAIN_ROW_COUNT, has_strings)
    return model.fit(frame, y), clone(model).fit(frame.to_numpy(), y)


def bind_predict_calls(
    frame_model: Any, array_model: Any, frame: pl.DataFrame, **kwargs: Any
) -> Calls:
    """Return a call of `predict` on `frame` as each library represents it, NumPy first."""
    tables = {"Polars": frame, "pandas": frame.to_pandas(), "Arrow": frame.to_arrow()}
    if frame.height == 1:
        tables["dict"] = frame.row(0, named=True)
    calls: Calls = {"NumPy": partial(array_model.predict, frame.to_numpy(order="c"), **kwargs)}
    return calls | {name: partial(frame_model.predict, X, **kwargs) for name, X in tables.items()}


def get_cpu_seconds() -> float:
    """Return the CPU time of this process and of its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def time_interleaved_calls(calls: Calls, min_seconds: float) -> dict[str, float]:
    """Return the median CPU seconds of each of `calls`."""
    durations: dict[str, list[float]] = {name: [] for name in calls}
    deadline, repeat_count = time.perf_counter() + min_seconds, 0
    while repeat_count < MIN_REPEATS or time.perf_counter() < deadline:
        for name, call in calls.items():
            # A fast call is repeated, since reading the CPU clock takes microseconds.
            loop_count = min(
                MAX_LOOP_COUNT, 1 + int(MIN_LOOP_SECONDS / min(durations[name], default=1))
            )
            if loop_count > 1:
                call()  # The other calls have evicted its data from the cache.
            start = get_cpu_seconds()
            for _ in range(loop_count):
                call()
            durations[name].append(max(get_cpu_seconds() - start, 1e-9) / loop_count)
        repeat_count += 1
    return {name: float(np.median(values)) for name, values in durations.items()}


def compare_calls(title: str, calls: Calls, min_seconds: float = 0.5) -> None:
    """Print the time of the first of `calls`, and the others' as multiples of it."""
    medians = list(time_interleaved_calls(calls, min_seconds).items())
    reference_name, reference_seconds = medians[0]
    ratios = [f"{name} {seconds / reference_seconds:.2f}x" for name, seconds in medians[1:]]
    reference = f"{reference_name} {reference_seconds * 1e3:.3f} ms"
    print(f"{title:<40} {reference}; {', '.join(ratios)}", flush=True)


def describe_rows(row_count: int, has_strings: bool) -> str:
    return f"{row_count:,} rows" + (", with strings" if has_strings else "")


def report_libraries(_: argparse.Namespace) -> None:
    for has_strings in (False, True):
        model, array_model = fit_on_frame_and_array(dw.PartitionForestRegressor(), has_strings)
        for row_count in (1, 100, 10_000):
            frame = generate_frame(row_count, has_strings, seed=1)[0]
            calls = bind_predict_calls(model, array_model, frame, quantiles=LEVELS)
            calls["predict_frame"] = partial(model.predict_frame, frame, LEVELS)
            calls["expr"] = partial(frame.select, dw.expr(model).quantile(LEVELS))
            compare_calls(f"forest, {describe_rows(row_count, has_strings)}", calls)


def report_conversions(_: argparse.Namespace) -> None:
    for has_strings in (False, True):
        tree = dw.HonestTreeRegressor(max_leaves=8)
        model, array_model = fit_on_frame_and_array(tree, has_strings)
        for row_count in (1, 200_000):
            frame = generate_frame(row_count, has_strings, seed=1)[0]
            calls = bind_predict_calls(model, array_model, frame)
            calls["expr"] = partial(frame.select, dw.expr(model).mean())
            compare_calls(f"8 leaves, {describe_rows(row_count, has_strings)}", calls)


def time_feature_in_rust(name: str, model: Any, arguments: feature_cases.Arguments) -> float:
    """Return the seconds of the case `name` in `feature_calls.rs`, on `arguments` from Polars."""
    X = arguments.X.select(model.feature_names_in_)
    arrays = {
        "numbers": X.select(pl.selectors.numeric()).to_numpy().T,
        "times": arguments.times,
        "upper_times": arguments.upper_times,
    }
    texts = [text for column in X.select(pl.selectors.string()) for text in column]
    with tempfile.TemporaryDirectory() as directory:
        model.save(Path(directory, "model"))
        Path(directory, "texts").write_text("\n".join(texts))
        return run_rust_benchmark(name, directory, arrays, X.width, thread_count=1)[0]


def fit_feature_models(case: feature_cases.FeatureCase, column_count: int) -> tuple[Any, Any]:
    """Return the model of `case` fitted on a frame, and on an array."""
    row_count = feature_cases.TRAIN_ROW_COUNT
    train, y = feature_cases.generate_arguments(row_count, column_count, case.has_text, seed=0)
    model = clone(case.model).set_params(n_jobs=1, random_state=0)
    return clone(model).fit(train.X, y), model.fit(train.X.to_numpy(), y)


def report_features(options: argparse.Namespace) -> None:
    print_header("call", "rows", "NumPy", "Polars", "pandas", "dict", "Rust")
    for name in options.only or feature_cases.FEATURE_CASES:
        case = feature_cases.FEATURE_CASES[name]
        model, array_model = fit_feature_models(case, options.columns)
        for row_count in options.rows:
            if row_count > case.max_rows or (row_count == 1 and not case.accepts_dict):
                continue
            test, _ = feature_cases.generate_arguments(row_count, options.columns, case.has_text, 1)
            calls: Calls = {
                library: partial(
                    case.call,
                    array_model if library == "NumPy" else model,
                    feature_cases.convert_arguments(test, library),
                )
                for library in ["NumPy", "Polars", "pandas", *["dict"] * (row_count == 1)]
            }
            durations = time_interleaved_calls(calls, min_seconds=0.15)
            if not options.no_rust:
                durations["Rust"] = time_feature_in_rust(name, model, test)
            ratios = (
                f"{durations[library] / durations['NumPy']:.2f}" if library in durations else ""
                for library in ("Polars", "pandas", "dict", "Rust")
            )
            print_row(name, f"{row_count:,}", format_duration(durations["NumPy"]), *ratios)


def report_imports(_: argparse.Namespace) -> None:
    calls: Calls = {
        name: partial(subprocess.run, [sys.executable, "-c", script], check=True)
        for name, script in IMPORT_SCRIPTS.items()
    }
    compare_calls("import", calls, min_seconds=10)


def report_loading(_: argparse.Namespace) -> None:
    frame, y = generate_frame(TRAIN_ROW_COUNT)
    with tempfile.TemporaryDirectory() as directory:
        model_path, baseline_path = Path(directory, "model"), Path(directory, "baseline")
        dw.PartitionForestRegressor().fit(frame, y).save(model_path)
        baseline = create_quantile_forest(thread_count=-1).fit(frame.to_numpy(), y)
        baseline_path.write_bytes(pickle.dumps(baseline, protocol=pickle.HIGHEST_PROTOCOL))
        sizes = [f"{path.stat().st_size / 1e6:.1f}" for path in (model_path, baseline_path)]
        calls: Calls = {
            "dw.load": lambda: dw.load(model_path),
            "with a first prediction": lambda: dw.load(model_path).predict(frame[0]),
            "quantile-forest": lambda: pickle.loads(baseline_path.read_bytes()),
        }
        compare_calls(f"load ({' and '.join(sizes)} MB)", calls)


def report_streaming(_: argparse.Namespace) -> None:
    if sys.platform != "linux":
        return
    with tempfile.TemporaryDirectory() as directory:
        model_path, source, target = (Path(directory, name) for name in ("model", "in", "out"))
        frame, y = generate_frame(TRAIN_ROW_COUNT, has_strings=True)
        dw.PartitionTreeRegressor(max_leaves=32).fit(frame, y).save(model_path)
        million_rows = generate_frame(10**6, has_strings=True)[0].lazy()
        for copy_count in (2, 8):
            pl.concat([million_rows] * copy_count).sink_parquet(source)
            command = [sys.executable, "-c", STREAMING_SCRIPT, model_path, source, target]
            peak_megabytes = int(subprocess.check_output(command)) / 1e3
            print(f"streaming {copy_count} million rows: peak {peak_megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    sections = {
        "libraries": report_libraries,
        "conversions": report_conversions,
        "features": report_features,
        "imports": report_imports,
        "loading": report_loading,
        "streaming": report_streaming,
    }
    parser = create_parser(__doc__)
    group = parser.add_argument_group("options of the section `features`")
    group.add_argument("--only", nargs="+", choices=feature_cases.FEATURE_CASES)
    group.add_argument("--rows", nargs="+", type=int, default=[1, 200, 20_000, 1_000_000])
    group.add_argument("--columns", type=int, default=24)
    group.add_argument("--no-rust", action="store_true", help="do not build and run calls.rs")
    run_sections(parser, sections)
