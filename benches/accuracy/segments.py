"""The calibration of the default forest within segments of the held-out rows.

    python -m benches.accuracy.segments [--tables DIR] [--only NAME ...] [--summary]

For each table, the rows are grouped by decile of the predicted mean, of the predicted scale (the
standard deviation) and of the exposure, if the table has one. Each segment reports the coverage of
the central 50%, 90% and 99% intervals, and the actual total divided by the expected total.

The summary has each table's worst segment, after subtracting 1.96 standard errors for sampling
error: the coverage error by quintile of the scale, and the error of the total by decile.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

import densewood as dw
from benches.harness.cli import create_parser, print_header, print_row
from benches.harness.datasets import NUMERIC_TASKS, Table, assign_folds, load_tables
from benches.harness.scores import compute_coverage

COVERAGE_LEVELS = (0.5, 0.9, 0.99)
#: The 97.5% quantile of the standard normal distribution.
Z_95 = 1.96
SYNTHETIC_POLICY_COUNT = 50_000


class TotalRatio(NamedTuple):
    """The sum of y divided by the sum of the predicted means."""

    value: float
    std_error: float


def generate_claims_tables() -> Iterator[Table]:
    """Yield claim counts and amounts whose means are exactly proportional to the exposure."""
    rng, count = np.random.default_rng(0), SYNTHETIC_POLICY_COUNT
    age, region = rng.integers(18, 80, count), rng.choice(list("ABCDEF"), count)
    years = np.minimum(rng.uniform(1 / 365, 1.5, count), 1)
    claims = rng.poisson(years * 5 / age * np.where(region == "F", 2, 1))
    features = pl.DataFrame({"age": age, "region": region, "years": years})
    for name, task, y in [
        ("synthetic_claim_counts", "count", claims),
        ("synthetic_claim_amounts", "zero_inflated", rng.gamma(claims, 1_500)),
    ]:
        yield Table(name, task, assign_folds(features.with_columns(y=y)), ["y"], exposure="years")


def iter_tables(directory: str | None, names: list[str] | None) -> Iterator[Table]:
    yield from load_tables(directory, names, NUMERIC_TASKS)
    if not directory:  # None of the packaged tables has an exposure.
        yield from (table for table in generate_claims_tables() if not names or table.name in names)


def predict_test_rows(table: Table) -> pl.DataFrame:
    """Return `y`, `pit`, `mean`, `scale` and any `exposure` for the test rows of every split."""
    frames = []
    for seed, split in enumerate(table.iter_splits()):
        model = dw.PartitionForestRegressor(exposure=table.exposure)
        distribution = model.fit(split.x_train, split.y_train).predict_distribution(split.x_test)
        columns = {
            "y": split.y_test.cast(pl.Float64),
            "pit": distribution.pit(split.y_test, random_state=seed),
            "mean": distribution.mean(),
            "scale": distribution.std(),
        }
        if table.exposure:
            columns["exposure"] = split.x_test[table.exposure]
        frames.append(pl.DataFrame(columns))
    return pl.concat(frames)


def split_by_quantile(rows: pl.DataFrame, column: str, segment_count: int) -> list[pl.DataFrame]:
    """Return segments of about equal size, in increasing order of `column`. Ties stay together."""
    rank = pl.col(column).rank("min").cast(pl.Int64) - 1
    segmented = rows.with_columns(segment=rank * segment_count // rows.height)
    return segmented.sort("segment").partition_by("segment")


def compute_total_ratio(segment: pl.DataFrame) -> TotalRatio:
    """Return R = Σy / Σμ, with the ratio estimator's standard error √Σ(y − Rμ)² / Σμ."""
    y, means = segment["y"].to_numpy(), segment["mean"].to_numpy()
    ratio = y.sum() / means.sum()
    return TotalRatio(ratio, np.linalg.norm(y - ratio * means) / means.sum())


def compute_excess_coverage_error(segment: pl.DataFrame, level: float) -> float:
    """Return the distance of the coverage from `level` that sampling error does not explain."""
    std_error = np.sqrt(level * (1 - level) / segment.height)
    error = abs(compute_coverage(segment["pit"].to_numpy(), level) - level)
    return max(error - Z_95 * std_error, 0)


def compute_excess_total_error(segment: pl.DataFrame) -> float:
    """Return the distance of the total ratio from 1 that sampling error does not explain."""
    ratio = compute_total_ratio(segment)
    return max(abs(ratio.value - 1) - Z_95 * ratio.std_error, 0)


def has_total_ratio(rows: pl.DataFrame) -> bool:
    """A ratio of totals is meaningless for an outcome that can be negative."""
    return rows["y"].min() >= 0


def print_deciles(table_name: str, rows: pl.DataFrame, column: str) -> None:
    print_header(
        *(f"{table_name}, by {column}", "rows", *(f"{level:.0%}" for level in COVERAGE_LEVELS)),
        *("actual mean", "expected mean", "actual / expected"),
    )
    for segment in split_by_quantile(rows, column, 10):
        pit_values, ratio = segment["pit"].to_numpy(), compute_total_ratio(segment)
        print_row(
            f"{segment[column].min():.4g} to {segment[column].max():.4g}",
            segment.height,
            *(f"{compute_coverage(pit_values, level):.1%}" for level in COVERAGE_LEVELS),
            f"{segment['y'].mean():.4g}",
            f"{segment['mean'].mean():.4g}",
            f"{ratio.value:.3f} ± {Z_95 * ratio.std_error:.3f}" if has_total_ratio(rows) else "",
        )


def summarize_worst_segments(rows: pl.DataFrame) -> list[str]:
    """Return the summary's columns for one table."""
    quintiles = split_by_quantile(rows, "scale", 5)
    values = []
    for level in COVERAGE_LEVELS:
        error = max(compute_excess_coverage_error(segment, level) for segment in quintiles)
        values.append(f"{100 * error:.1f}")
    for column in ("mean", "scale", "exposure"):
        if column in rows and has_total_ratio(rows):
            deciles = split_by_quantile(rows, column, 10)
            values.append(f"{max(map(compute_excess_total_error, deciles)):.1%}")
        else:
            values.append("")
    return values


def report_segments(options: argparse.Namespace) -> None:
    summaries = {}
    for table in iter_tables(options.tables, options.only):
        rows = predict_test_rows(table)
        summaries[table.name] = summarize_worst_segments(rows)
        for column in ("mean", "scale", "exposure"):
            if column in rows and not options.summary:
                print_deciles(table.name, rows, column)
    print_header(
        "worst segment, beyond sampling error",
        *(f"{level:.0%} coverage, points" for level in COVERAGE_LEVELS),
        *("total by mean", "total by scale", "total by exposure"),
    )
    for table_name, values in summaries.items():
        print_row(table_name, *values)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--summary", action="store_true", help="print only the summary")
    report_segments(parser.parse_args())
