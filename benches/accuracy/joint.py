"""Joint distributions against one model for each outcome, and NGBoost's multivariate normal.

    python -m benches.accuracy.joint [SECTION ...] [--tables DIR] [--only NAME ...]

bivariate  two normal outcomes with a known correlation
tables     public tables
scaling    up to ten normal outcomes

Gains are in nats per held-out row, and times are seconds on one thread. Numeric outcomes are
declared continuous, so that every model's log loss is that of a density.
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.stats import multivariate_normal

import densewood as dw
from benches.harness.baselines import fit_ngboost
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.datasets import (
    Split,
    Table,
    assign_folds,
    encode_features,
    load_r_dataset,
    load_tables,
)
from benches.harness.timing import time_call

TEST_ROW_COUNT = 4_000
# name: (R package, item, outcomes, features)
PACKAGED_TABLES = {
    "athletes": ("DAAG", "ais", ["rcc", "hc", "hg"], ["ht", "wt", "pcBfat", "sex", "sport"]),
    "quake_sizes": ("datasets", "quakes", ["mag", "stations"], ["lat", "long", "depth"]),
    "school_scores": ("Ecdat", "Star", ["tmathssk", "treadssk"], ["classk", "freelunk", "schidkn"]),
    "wage_and_union": ("Ecdat", "Wages", ["lwage", "union"], ["exp", "ed", "ind", "sex", "south"]),
}


class FitResult(NamedTuple):
    log_loss: float
    fit_seconds: float


def evaluate_joint_model(split: Split) -> tuple[FitResult, dw.JointDistribution]:
    """Return the joint model's result and its predictions for the test rows."""
    numeric = [name for name, dtype in split.y_train.schema.items() if dtype.is_numeric()]
    model = dw.PartitionForestRegressor(outcome=dict.fromkeys(numeric, dw.Continuous()), n_jobs=1)
    seconds = time_call(model.fit, split.x_train, split.y_train).seconds
    distribution = model.predict_distribution(split.x_test)
    return FitResult(dw.metrics.log_loss(split.y_test, distribution), seconds), distribution


def evaluate_separate_models(split: Split) -> FitResult:
    """Return the sums over one model for each outcome."""
    log_loss = seconds = 0.0
    for y in split.y_train:
        if y.dtype.is_numeric():
            model = dw.PartitionForestRegressor(outcome=dw.Continuous(), n_jobs=1)
        else:
            model = dw.PartitionForestClassifier(n_jobs=1)
        seconds += time_call(model.fit, split.x_train, y).seconds
        log_loss -= dw.metrics.neg_log_loss_scorer(model, split.x_test, split.y_test[y.name])
    return FitResult(log_loss, seconds)


def evaluate_ngboost(split: Split) -> FitResult:
    """Return NGBoost's result, or NaN if an outcome is categorical."""
    from ngboost.distns import MultivariateNormal

    if not all(dtype.is_numeric() for dtype in split.y_train.dtypes):
        return FitResult(np.nan, np.nan)
    x, x_test, _ = encode_features(split, impute=True)
    y = split.y_train.to_numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds, predict = time_call(fit_ngboost, x, y, Dist=MultivariateNormal(y.shape[1]))
        distribution = predict(x_test)
    return FitResult(-distribution.logpdf(split.y_test.to_numpy()).mean(), seconds)


def generate_split(correlation: np.ndarray, row_count: int, has_sign_flip: bool = False) -> Split:
    """Return normal outcomes with this `correlation` matrix, whose means depend on the features.

    With `has_sign_flip`, the sign of the third feature multiplies the first outcome's noise.
    """
    noise = multivariate_normal(cov=correlation, seed=1).rvs(row_count + TEST_ROW_COUNT)
    x = np.random.default_rng(0).uniform(-1, 1, (len(noise), 5))
    if has_sign_flip:
        noise[:, 0] *= np.sign(x[:, 2])
    phases = np.arange(noise.shape[1])
    y = 2 * x[:, :1] * np.cos(phases) + np.sin(3 * x[:, 1:2] + phases) + noise
    x, y = pl.DataFrame(x), pl.DataFrame(y)
    return Split(x[TEST_ROW_COUNT:], y[TEST_ROW_COUNT:], x[:TEST_ROW_COUNT], y[:TEST_ROW_COUNT])


def compute_max_gain(correlation: np.ndarray) -> float:
    """Return −½ log det(correlation): the true density's gain over the product of its marginals."""
    return abs(np.linalg.slogdet(correlation)[1]) / 2


def report_bivariate(options: argparse.Namespace) -> None:
    print_header("case", "gain", "target", "maximum gain", "time / separate", "correct sign")
    for name, rho, has_sign_flip, target_gain in [
        ("correlation 0.8", 0.8, False, 0.40),
        ("sign set by a feature", 0.8, True, 0.30),
        ("independent", 0.0, False, -0.05),
    ]:
        correlation = np.array([[1, rho], [rho, 1]])
        split = generate_split(correlation, options.rows or 20_000, has_sign_flip)
        joint, distribution = evaluate_joint_model(split)
        separate = evaluate_separate_models(split)
        true_signs = np.sign(split.x_test[:, 2].to_numpy()) if has_sign_flip else 1
        sign_accuracy = np.mean(np.sign(distribution.cov()[:, 0, 1]) == true_signs)
        print_row(
            name,
            f"{separate.log_loss - joint.log_loss:.3f}",
            f"{target_gain:.2f}",
            f"{compute_max_gain(correlation):.3f}",
            f"{joint.fit_seconds / separate.fit_seconds:.2f}",
            f"{sign_accuracy:.1%}" if rho else "",
        )


def load_joint_tables(directory: str | None, names: list[str] | None) -> Iterator[Table]:
    if directory:
        yield from load_tables(directory, names, ["multi_output", "mixed_output"])
        return
    for name, (package, item, outcomes, features) in PACKAGED_TABLES.items():
        if not names or name in names:
            frame = load_r_dataset(package, item)[outcomes + features]
            yield Table(name, "multi_output", assign_folds(frame), outcomes)


def report_tables(options: argparse.Namespace) -> None:
    print_header(
        "table", "joint", "separate", "NGBoost", "fit seconds", "time / separate", "NGBoost / time"
    )
    for table in load_joint_tables(options.tables, options.only):
        results = [
            [
                evaluate_joint_model(split)[0],
                evaluate_separate_models(split),
                evaluate_ngboost(split),
            ]
            for split in table.iter_splits()
        ]
        joint, separate, ngboost = (FitResult(*means) for means in np.mean(results, axis=0))
        print_row(
            table.name,
            *(f"{result.log_loss:.3f}" for result in (joint, separate, ngboost)),
            f"{joint.fit_seconds:.2f}",
            f"{joint.fit_seconds / separate.fit_seconds:.2f}",
            f"{ngboost.fit_seconds / joint.fit_seconds:.1f}",
        )


def build_correlation(structure: str, outcome_count: int) -> np.ndarray:
    """Return the correlation matrix of the "shared", "chain" or "pairs" structure."""
    row, column = np.indices((outcome_count, outcome_count))
    off_diagonal = {
        "shared": 0.5,
        "chain": 0.8 ** abs(row - column),
        "pairs": 0.8 * (row // 2 == column // 2),
    }
    return np.where(row == column, 1.0, off_diagonal[structure])


def report_scaling(options: argparse.Namespace) -> None:
    print_header(
        *("structure", "outcomes", "gain", "maximum gain", "std of the sum / true"),
        *("fit seconds per outcome", "time / separate"),
        *("logpdf, µs per value", "mean, µs per value"),
    )
    cases = [("shared", 2), ("shared", 5), ("shared", 10), ("chain", 10), ("pairs", 10)]
    for structure, outcome_count in cases:
        correlation = build_correlation(structure, outcome_count)
        split = generate_split(correlation, options.rows or 5_000)
        joint, distribution = evaluate_joint_model(split)
        separate = evaluate_separate_models(split)
        value_count = outcome_count * TEST_ROW_COUNT
        print_row(
            structure,
            outcome_count,
            f"{separate.log_loss - joint.log_loss:.2f}",
            f"{compute_max_gain(correlation):.2f}",
            f"{np.sqrt(distribution[:100].cov().sum() / 100 / correlation.sum()):.2f}",
            f"{joint.fit_seconds / outcome_count:.2f}",
            f"{joint.fit_seconds / separate.fit_seconds:.2f}",
            f"{1e6 * time_call(distribution.logpdf, split.y_test).seconds / value_count:.0f}",
            f"{1e6 * time_call(distribution.mean).seconds / value_count:.0f}",
        )


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--rows", type=int, help="training rows of the synthetic tables")
    sections = {"bivariate": report_bivariate, "tables": report_tables, "scaling": report_scaling}
    run_sections(parser, sections)
