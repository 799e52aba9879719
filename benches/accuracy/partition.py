"""The accuracy of the default partition forests, against the best baseline on each table.

    python -m benches.accuracy.partition [SECTION ...] [--tables DIR] [--only NAME ...]

regression      CRPS, coverage and squared error
presets         each preset's CRPS, and its fit time in units of one LightGBM point model
classification  the classifier's log loss
likelihood      the log loss on five UCI tables, against published results
baselines       every baseline's score, which fills the cache (runs only when named)
"""

import argparse
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

import densewood as dw
from benches.harness.baseline_scores import (
    get_baseline_scores,
    get_lightgbm_squared_error,
)
from benches.harness.baselines import fit_early_stopped_lightgbm
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import (
    NUMERIC_TASKS,
    Split,
    Table,
    encode_classes,
    encode_features,
    load_tables,
)
from benches.harness.scores import (
    PRESETS,
    QUANTILE_LEVELS,
    compute_coverage,
    compute_crps,
    compute_log_loss,
    compute_squared_error,
)
from benches.harness.timing import time_call

# Wielopolski and Zięba (2022), arXiv:2206.04140: the best tree method's log loss on each table.
PUBLISHED_LOG_LOSSES = {
    "concrete": 2.75,
    "energy": 0.60,
    "kin8nm": -1.03,
    "power": 2.60,
    "protein": 2.02,
}


class ForestScores(NamedTuple):
    crps: float
    coverage_50: float
    coverage_90: float
    squared_error: float
    #: The sum of the training rows' predicted means, divided by the sum of y.
    total_ratio: float


def score_split(split: Split, **params: Any) -> ForestScores:
    model = dw.PartitionForestRegressor(n_jobs=1, **params).fit(split.x_train, split.y_train)
    quantiles = model.predict(split.x_test, quantiles=QUANTILE_LEVELS)
    y, distribution = split.y_test.to_numpy(), model.predict_distribution(split.x_test)
    pit_values = distribution.pit(y, random_state=0)
    return ForestScores(
        crps=compute_crps(y, quantiles),
        coverage_50=compute_coverage(pit_values, 0.5),
        coverage_90=compute_coverage(pit_values, 0.9),
        squared_error=compute_squared_error(y, distribution.mean()),
        total_ratio=model.predict(split.x_train).sum() / split.y_train.sum(),
    )


def score_table(table: Table, **params: Any) -> ForestScores:
    """Return the mean scores, over the splits of `table`, of a forest with `params`."""
    scores = [
        score_split(split, exposure=table.exposure, **params) for split in table.iter_splits()
    ]
    return ForestScores(*np.mean(scores, axis=0))


def report_regression(options: argparse.Namespace) -> None:
    print_header(
        "table", "best baseline", "CRPS", "50%", "90%", "squared error", "total", "uncentered"
    )
    ratios = []
    for table in load_tables(options.tables, options.only, NUMERIC_TASKS):
        baselines, forest = get_baseline_scores(table), score_table(table)
        best_name = min(baselines, key=lambda name: baselines[name].score)
        quantile_forest_crps = min(baselines[f"quantile-forest {size}"].score for size in (1, 10))
        crps_ratio = forest.crps / baselines[best_name].score
        squared_error_ratio = forest.squared_error / get_lightgbm_squared_error(table)
        uncentered_ratio = score_table(table, center=False).crps / quantile_forest_crps
        ratios.append((crps_ratio, squared_error_ratio, uncentered_ratio))
        print_row(
            table.name,
            best_name,
            f"{crps_ratio:.3f}",
            f"{forest.coverage_50:.1%}",
            f"{forest.coverage_90:.1%}",
            f"{squared_error_ratio:.3f}",
            f"{forest.total_ratio:.3f}",
            f"{uncentered_ratio:.3f}",
        )
    if not ratios:
        return
    crps, squared_error, uncentered = (
        f"{geometric_mean(column):.3f}" for column in zip(*ratios, strict=True)
    )
    print_row("geometric mean", "", crps, "", "", squared_error, "", uncentered)


def report_presets(options: argparse.Namespace) -> None:
    """Print each preset's CRPS over the best baseline's, and its fit time over one LightGBM's."""
    print_header(
        "table", *(f"{name} {column}" for name in options.presets for column in ("CRPS", "fit"))
    )
    ratios = []
    for table in load_tables(options.tables, options.only, NUMERIC_TASKS):
        best_crps = min(baseline.score for baseline in get_baseline_scores(table).values())
        split = table.get_split()
        x, _, categorical = encode_features(split, impute=False)
        y = np.asarray(split.y_train, dtype=float)
        fit_lightgbm = partial(fit_early_stopped_lightgbm, categorical=categorical, thread_count=1)
        lightgbm_seconds = time_call(fit_lightgbm, x, y, {"objective": "l2"}).seconds
        ratios.append([])
        for preset in options.presets:
            model = dw.PartitionForestRegressor(preset=preset, exposure=table.exposure, n_jobs=1)
            seconds = time_call(model.fit, split.x_train, split.y_train).seconds
            ratios[-1] += [
                score_table(table, preset=preset).crps / best_crps,
                seconds / lightgbm_seconds,
            ]
        print_row(table.name, *(f"{ratio:.3f}" for ratio in ratios[-1]))
    print_row(
        "geometric mean", *(f"{geometric_mean(column):.3f}" for column in np.transpose(ratios))
    )


def report_classification(options: argparse.Namespace) -> None:
    print_header("table", "log loss", "relative to the best baseline")
    ratios = []
    for table in load_tables(options.tables, options.only, ["classification"]):
        losses = []
        for split in table.iter_splits():
            model = dw.PartitionForestClassifier().fit(split.x_train, split.y_train)
            _, y_test = encode_classes(split)
            losses.append(compute_log_loss(y_test, model.predict_proba(split.x_test)))
        best_loss = min(baseline.score for baseline in get_baseline_scores(table).values())
        ratios.append(np.mean(losses) / best_loss)
        print_row(table.name, f"{np.mean(losses):.4f}", f"{ratios[-1]:.3f}")
    if ratios:
        print_row("geometric mean", "", f"{geometric_mean(ratios):.3f}")


def report_likelihood(options: argparse.Namespace) -> None:
    """Follow the published protocol: 20 random 90/10 splits, or 5 for protein."""
    print_header("table", "log loss", "standard error", "best published")
    for table in load_tables(options.tables, PUBLISHED_LOG_LOSSES):
        if options.only and table.name not in options.only:
            continue
        x, y = table.frame.drop("fold", *table.targets), table.frame[table.targets[0]]
        losses = []
        for seed in range(5 if table.name == "protein" else 20):
            test, train = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 10])
            model = dw.PartitionForestRegressor(outcome=dw.Continuous()).fit(x[train], y[train])
            losses.append(-model.predict_distribution(x[test]).logpdf(y[test]).mean())
        std_error = np.std(losses, ddof=1) / np.sqrt(len(losses))
        published = PUBLISHED_LOG_LOSSES[table.name]
        print_row(table.name, f"{np.mean(losses):.2f}", f"{std_error:.2f}", published)


def report_baselines(options: argparse.Namespace) -> None:
    print_header("table", "baseline", "score")
    for table in load_tables(options.tables, options.only, [*NUMERIC_TASKS, "classification"]):
        for name, baseline in get_baseline_scores(table).items():
            print_row(table.name, name, f"{baseline.score:.5g}")
        if table.task != "classification":
            print_row(table.name, "LightGBM mean", f"{get_lightgbm_squared_error(table):.5g}")


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    sections = {
        "regression": report_regression,
        "presets": report_presets,
        "classification": report_classification,
        "likelihood": report_likelihood,
        "baselines": report_baselines,
    }
    run_sections(parser, sections, optional=["baselines"])
