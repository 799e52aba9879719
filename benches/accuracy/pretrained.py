"""Each preset against pretrained models, on the benchmark of Izbicki et al.

    python -m benches.accuracy.pretrained [SECTION ...] --tables DIR [--rows N ...] [--plot PATH]

protocol  checks the protocol against the published linear baseline
presets   each preset's CRPS, relative to TabICL's, and its time
peers     the same for the presets and for the baselines that run here (runs only when named)

DIR, or its subdirectory `cde`, holds a Parquet file for each table, a `catalog.json` with their
`target` columns, and `published.csv` with the columns `table`, `rows`, `tabicl`, `tabpfn` and
`linear_gaussian`. The tables and the published scores are from
github.com/rizbicki/tabDensityComparisons.
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.integrate import cumulative_trapezoid, trapezoid
from scipy.stats import norm
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold, cross_val_predict, train_test_split
from sklearn.preprocessing import StandardScaler

import densewood as dw
from benches.harness.baseline_scores import TimedScore
from benches.harness.baselines import QUANTILE_BASELINES
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import Split
from benches.harness.plots import plot_crps_against_time
from benches.harness.scores import PRESETS, QUANTILE_LEVELS

SEED_COUNT = 5
GRID_POINT_COUNT = 200
#: The published scores of the linear baseline are reproduced within this relative error.
PROTOCOL_TOLERANCE = 1e-5

#: Fits on a split's training rows, and returns its test rows' densities on a grid.
DensityEstimator = Callable[[Split, np.ndarray], np.ndarray]


class Task(NamedTuple):
    name: str
    splits: list[Split]
    published: dict[str, float]


def load_tasks(options: argparse.Namespace, row_count: int) -> Iterator[Task]:
    directory = find_directory(options.tables)
    if directory is None:
        return
    catalog = json.loads((directory / "catalog.json").read_text())
    for published in pl.read_csv(directory / "published.csv").filter(rows=row_count).to_dicts():
        name = published["table"]
        if not options.only or name in options.only:
            frame = pl.read_parquet(directory / f"{name}.parquet").drop("fold", strict=False)
            splits = build_splits(frame, catalog[name]["target"][0], row_count)
            yield Task(name, list(splits), published)


def find_directory(tables: str | None) -> Path | None:
    candidates = [Path(tables), Path(tables, "cde")] if tables else []
    return next((path for path in candidates if (path / "published.csv").exists()), None)


def build_splits(frame: pl.DataFrame, target: str, row_count: int) -> Iterator[Split]:
    x = frame.drop(target).to_dummies(pl.selectors.string()).cast(pl.Float64).to_numpy()
    y = frame[target].cast(pl.Float64).to_numpy()
    if len(y) > row_count:
        rows = np.random.RandomState(42).permutation(len(y))[:row_count]
        x, y = x[rows], y[rows]
    for seed in range(SEED_COUNT):
        x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.25, random_state=seed)
        scaler = StandardScaler().fit(x_train)
        train, test = (pl.DataFrame(scaler.transform(part)) for part in (x_train, x_test))
        yield Split(train, pl.Series(y_train), test, pl.Series(y_test))


def score_task(estimate_density: DensityEstimator, task: Task) -> TimedScore:
    """Return the mean CRPS on the protocol's grid, and the CPU time to fit and to predict."""
    scores = []
    for split in task.splits:
        y_train, y_test = np.asarray(split.y_train), np.asarray(split.y_test)
        margin = 0.05 * np.ptp(y_train)
        grid = np.linspace(y_train.min() - margin, y_train.max() + margin, GRID_POINT_COUNT)
        start = time.process_time()
        densities = estimate_density(split, grid)
        seconds = time.process_time() - start
        cdf = cumulative_trapezoid(densities, grid, initial=0)
        cdf /= np.maximum(cdf[:, -1:], 1e-300)
        scores.append((trapezoid((cdf - (grid >= y_test[:, None])) ** 2, grid).mean(), seconds))
    return TimedScore(*np.mean(scores, axis=0))


def estimate_linear_density(split: Split, grid: np.ndarray) -> np.ndarray:
    x, y = split.x_train.to_numpy(), np.asarray(split.y_train)
    folds = KFold(5, shuffle=True, random_state=42)
    std_dev = np.std(y - cross_val_predict(LinearRegression(), x, y, cv=folds), ddof=1)
    means = LinearRegression().fit(x, y).predict(split.x_test.to_numpy())
    return norm.pdf(grid, means[:, None], std_dev)


def estimate_forest_density(preset: str, split: Split, grid: np.ndarray) -> np.ndarray:
    model = dw.PartitionForestRegressor(preset=preset, n_jobs=1).fit(split.x_train, split.y_train)
    return np.gradient(model.predict_distribution(split.x_test).cdf_grid(grid), grid, axis=1)


def estimate_baseline_density(name: str, split: Split, grid: np.ndarray) -> np.ndarray:
    """Interpolate the distribution function between the baseline's quantiles."""
    quantiles = np.sort(QUANTILE_BASELINES[name](split, 1), axis=1)
    cdf = [np.interp(grid, row, QUANTILE_LEVELS, left=0, right=1) for row in quantiles]
    return np.gradient(cdf, grid, axis=1)


def report_protocol(options: argparse.Namespace) -> None:
    errors = [
        abs(score_task(estimate_linear_density, task).score / task.published["linear_gaussian"] - 1)
        for row_count in options.rows
        for task in load_tasks(options, row_count)
    ]
    if not errors:
        return print("Skipped: --tables must name a directory with published.csv.")
    print(f"The linear baseline differs from {len(errors)} published scores by {max(errors):.1e}.")
    if max(errors) > PROTOCOL_TOLERANCE:
        raise SystemExit(f"that is above the tolerance of {PROTOCOL_TOLERANCE}")


def report_estimators(baselines: list[str], options: argparse.Namespace) -> None:
    estimators: dict[str, DensityEstimator] = {
        **{preset: partial(estimate_forest_density, preset) for preset in options.presets},
        **{name: partial(estimate_baseline_density, name) for name in baselines},
    }
    for row_count in options.rows if find_directory(options.tables) else []:
        print_header(f"{row_count} rows", *estimators, "TabPFN")
        ratios, seconds = [], []
        for task in load_tasks(options, row_count):
            scores = [score_task(estimator, task) for estimator in estimators.values()]
            crps = [*(score.score for score in scores), task.published["tabpfn"]]
            ratios.append(np.divide(crps, task.published["tabicl"]))
            seconds.append([score.seconds for score in scores])
            print_row(task.name, *(f"{ratio:.3f}" for ratio in ratios[-1]))
        medians = list(map(median, np.transpose(ratios)))
        times = list(map(geometric_mean, np.transpose(seconds)))
        print_row("median", *(f"{ratio:.3f}" for ratio in medians))
        print_row("seconds", *(f"{value:.2f}" for value in times), "")
        if options.plot:
            plot_crps_against_time(
                dict(zip(estimators, map(TimedScore, medians, times), strict=False)),
                options.plot.format(rows=row_count),
                title=f"{len(ratios)} tables of {row_count:,} rows; lower left is better",
                ylabel="median CRPS relative to TabICL v2",
                references={"TabICL v2": 1.0},
            )


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 5000])
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    parser.add_argument(
        "--baselines", nargs="+", choices=QUANTILE_BASELINES, default=list(QUANTILE_BASELINES)
    )
    parser.add_argument("--plot", metavar="PATH", help="save a plot; {rows} is the row count")
    sections = {
        "protocol": report_protocol,
        "presets": partial(report_estimators, []),
        "peers": lambda options: report_estimators(options.baselines, options),
    }
    run_sections(parser, sections, optional=["peers"])
