"""The CPU time of fits to censored outcomes, on one thread and the first fold of each table.

    OMP_NUM_THREADS=1 python -m benches.speed.censored [--tables DIR] [SECTION ...]

`forest` compares the default forest with scikit-survival's, and with its own fit to the same times
as exact values. `aft` compares boosting with XGBoost's `survival:aft`, at 100 trees of 16 leaves.
"""

import argparse
from collections.abc import Iterator

import numpy as np
import xgboost
from scipy.optimize import minimize_scalar
from sksurv.ensemble import RandomSurvivalForest

import densewood as dw
from benches.harness.censored_cases import (
    SurvivalSplit,
    iter_survival_splits,
    load_survival_tables,
)
from benches.harness.censored_simulations import simulate_outcomes
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.timing import format_duration, time_cpu

TREE_COUNT = 100
LEAF_COUNT = 16
LEARNING_RATE = 0.05


def iter_first_splits(options: argparse.Namespace) -> Iterator[tuple[str, SurvivalSplit]]:
    for table in load_survival_tables(options.tables):
        yield table.name, next(iter_survival_splits(table))


def report_forest(options: argparse.Namespace) -> None:
    print_header("table", "fit and predict", "speedup", "fit over that with nothing censored")
    for name, (x_train, y_train, x_test, _) in iter_first_splits(options):
        model = dw.PartitionForestRegressor(n_jobs=1)
        exact_time = time_cpu(model.fit, x_train, y_train["time"]).seconds
        fit_time = time_cpu(model.fit, x_train, y_train).seconds
        own_time = fit_time + time_cpu(model.predict_distribution, x_test).seconds
        peer = RandomSurvivalForest(100, min_samples_leaf=15, n_jobs=1, random_state=0)
        peer_time = time_cpu(peer.fit, x_train, y_train).seconds
        peer_time += time_cpu(peer.predict_survival_function, x_test, return_array=True).seconds
        ratios = f"{peer_time / own_time:.1f}", f"{fit_time / exact_time:.2f}"
        print_row(name, format_duration(own_time), *ratios)


def fit_xgboost(X: np.ndarray, y: np.ndarray, distribution: str) -> xgboost.Booster:
    upper = np.where(y["event"], y["time"], np.inf)
    data = xgboost.DMatrix(X, label_lower_bound=y["time"], label_upper_bound=upper, nthread=1)
    params = {
        "objective": "survival:aft",
        "aft_loss_distribution": distribution,
        # XGBoost starts from 0.5, which would cost it many of the trees.
        "base_score": float(np.median(y["time"])),
        "learning_rate": LEARNING_RATE,
        "grow_policy": "lossguide",
        "max_leaves": LEAF_COUNT,
        "max_depth": 0,
        "nthread": 1,
    }
    return xgboost.train(params, data, TREE_COUNT)


def compute_profile_loss(y: np.ndarray, predictions: np.ndarray, distribution: str) -> float:
    """Return the mean negative log likelihood at its best scale, as XGBoost estimates none."""

    def compute_loss(scale: float) -> float:
        return dw.losses.AFT(distribution, scale).loss(y, np.log(predictions)).mean()

    return minimize_scalar(compute_loss, bounds=(0.05, 10)).fun


def simulate_split(row_count: int) -> SurvivalSplit:
    parts = []
    for seed, count in enumerate([row_count, 20_000]):
        X, _, y, _ = simulate_outcomes("lognormal times", count, seed)
        columns = [np.isfinite(y["upper"]), y["lower"]]
        parts += [X, np.asarray(np.rec.fromarrays(columns, names="event,time"))]
    return SurvivalSplit(*parts)


def report_aft(options: argparse.Namespace) -> None:
    print_header("table", "distribution", "fit", "speedup", "held-out loss", "XGBoost's")
    splits = [*iter_first_splits(options), ("simulation", simulate_split(50_000))]
    for name, (x_train, y_train, x_test, y_test) in splits:
        for distribution in ("normal", "logistic", "extreme"):
            model = dw.BoostingRegressor(
                loss=dw.losses.AFT(distribution),
                n_estimators=TREE_COUNT,
                max_leaves=LEAF_COUNT,
                learning_rate=LEARNING_RATE,
                early_stopping=False,
                n_jobs=1,
            )
            own_time = time_cpu(model.fit, x_train, y_train).seconds
            peer_time, peer = time_cpu(fit_xgboost, x_train, y_train, distribution)
            predictions = model.predict(x_test), peer.predict(xgboost.DMatrix(x_test))
            losses = (f"{compute_profile_loss(y_test, p, distribution):.4f}" for p in predictions)
            speedup = f"{peer_time / own_time:.1f}"
            print_row(name, distribution, format_duration(own_time), speedup, *losses)


if __name__ == "__main__":
    run_sections(create_parser(__doc__), {"forest": report_forest, "aft": report_aft})
