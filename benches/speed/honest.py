"""The honest forest's speedup over econml's `RegressionForest`, with the same number of trees.

python -m benches.speed.honest [--tables DIR] [--only NAME ...] [--trees N] [--threads N]
"""

import argparse
from statistics import geometric_mean

import densewood as dw
from benches.harness.baselines import create_econml_forest
from benches.harness.cli import create_parser, print_header, print_row
from benches.harness.datasets import NUMERIC_TASKS, encode_features, load_tables
from benches.harness.timing import time_call


def report_speedups(options: argparse.Namespace) -> None:
    print_header("table", "fit", "prediction with standard errors")
    speedups = []
    for table in load_tables(options.tables, options.only, NUMERIC_TASKS):
        split = table.get_split()
        x, x_test, _ = encode_features(split, impute=True)
        y = split.y_train.to_numpy()
        baseline = create_econml_forest(options.trees, options.threads)
        model = dw.HonestForestRegressor(
            n_estimators=options.trees, n_jobs=options.threads, random_state=0
        )
        fit_speedup = time_call(baseline.fit, x, y).seconds / time_call(model.fit, x, y).seconds
        predict_speedup = (
            time_call(baseline.predict_and_var, x_test).seconds
            / time_call(model.predict, x_test, return_std=True).seconds
        )
        speedups.append((fit_speedup, predict_speedup))
        print_row(table.name, f"{fit_speedup:.1f}", f"{predict_speedup:.1f}")
    means = (f"{geometric_mean(column):.1f}" for column in zip(*speedups, strict=True))
    print_row("geometric mean", *means)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    parser.add_argument("--trees", type=int, default=dw.HonestForestRegressor().n_estimators)
    parser.add_argument("--threads", type=int, default=1)
    report_speedups(parser.parse_args())
