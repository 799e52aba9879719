"""The accuracy of the default forest on censored outcomes.

    python -m benches.accuracy.censored [--tables DIR] [SECTION ...]

`survival` compares integrated Brier scores with scikit-survival's models. `simulation` compares
quantiles and limited means with 40 uncensored outcomes for each of 2,500 new rows, and the fit with
one to the uncensored outcomes.
"""

import argparse
from statistics import geometric_mean

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sksurv.ensemble import GradientBoostingSurvivalAnalysis, RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import integrated_brier_score

import densewood as dw
from benches.harness.censored_cases import (
    SurvivalSplit,
    iter_survival_splits,
    load_survival_tables,
    select_evaluation_times,
)
from benches.harness.censored_simulations import SIMULATIONS, simulate_outcomes
from benches.harness.cli import create_parser, print_header, print_row, run_sections
from benches.harness.timing import time_cpu_once

BASELINES = {
    "Cox": make_pipeline(StandardScaler(), CoxPHSurvivalAnalysis(alpha=0.1)),
    "survival forest": RandomSurvivalForest(100, min_samples_leaf=15, random_state=0),
    "boosted Cox": GradientBoostingSurvivalAnalysis(random_state=0),
}
LEVELS = np.array([0.1, 0.25, 0.5, 0.75, 0.9])
TEST_ROW_COUNT = 2_500
DRAW_COUNT = 40


def score_split(split: SurvivalSplit, times: np.ndarray, baselines: list[str]) -> list[float]:
    """Return the integrated Brier score of densewood, and of each of `baselines`."""
    x_train, y_train, x_test, y_test = split
    predicted = dw.PartitionForestRegressor().fit(x_train, y_train).predict_distribution(x_test)
    curves = [1 - predicted.cdf_grid(times)]
    for name in baselines:
        functions = BASELINES[name].fit(x_train, y_train).predict_survival_function(x_test)
        curves.append(np.array([function(times) for function in functions]))
    return [integrated_brier_score(y_test, y_test, survival, times) for survival in curves]


def report_survival(options: argparse.Namespace) -> None:
    print_header("table", "densewood", *options.baselines, "ratio to the best")
    ratios = []
    for table in load_survival_tables(options.tables):
        times, splits = select_evaluation_times(table), iter_survival_splits(table)
        scores = np.mean([score_split(split, times, options.baselines) for split in splits], axis=0)
        ratios.append(scores[0] / min(scores[1:], default=np.nan))
        print_row(table.name, *(f"{score:.4f}" for score in scores), f"{ratios[-1]:.3f}")
    if options.baselines:
        print(f"\ngeometric mean of the ratios: {geometric_mean(ratios):.3f}")


def measure_simulation(name: str, row_count: int, seed: int) -> list[float]:
    """Return the censored fraction, the ratio of the fit times, and the errors of both fits."""
    rng = np.random.default_rng(1000)
    X_test = rng.normal(size=(TEST_ROW_COUNT, 6))
    draws = SIMULATIONS[name](rng, *np.tile(X_test[:, :3], (DRAW_COUNT, 1)).T)
    actual = draws.values.reshape(DRAW_COUNT, -1)
    own_limits = np.broadcast_to(draws.limits, actual.size)[:TEST_ROW_COUNT]
    X, values, y, is_observed = simulate_outcomes(name, row_count, seed)
    seconds, errors = [], []
    for data in [(X[is_observed], y), (X, values)]:
        fit_time, model = time_cpu_once(dw.PartitionForestRegressor(n_jobs=1).fit, *data)
        predicted = model.predict_distribution(X_test)
        seconds.append(fit_time)
        # At an atom, the predicted probability up to a quantile exceeds its level.
        errors += [
            np.mean(actual <= quantile) - predicted.cdf(quantile).mean()
            for quantile in predicted.quantile(LEVELS).T
        ]
        for limit in (own_limits, np.quantile(actual, 0.95)):
            limited = actual.clip(max=limit)
            bias = predicted.clip(upper=limit).mean().mean() - limited.mean()
            errors.append(bias / np.abs(limited).mean())
    censored_fraction = np.mean(np.isinf(y["lower"]) | np.isinf(y["upper"]))
    return [censored_fraction, seconds[0] / seconds[1], *errors]


def report_simulations(options: argparse.Namespace) -> None:
    """Print errors in percentage points of coverage, and in percent of the mean magnitude."""
    titles = [f"coverage at {level:.0%}" for level in LEVELS]
    titles += ["mean up to the row's limit", "mean up to the 95% quantile"]
    print_header("simulation", "censored", *titles, "worst coverage, uncensored", "fit time ratio")
    for name in options.simulations:
        seeds = range(options.replications)
        results = np.mean([measure_simulation(name, options.rows, seed) for seed in seeds], axis=0)
        errors, reference = 100 * results[2:].reshape(2, -1)
        cells = [f"{error:+.1f}" for error in [*errors, max(reference[: len(LEVELS)], key=abs)]]
        print_row(name, f"{results[0]:.0%}", *cells, f"{results[1]:.1f}")


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--baselines", nargs="*", choices=BASELINES, default=list(BASELINES))
    parser.add_argument("--rows", type=int, default=10_000, help="training rows of a simulation")
    parser.add_argument("--replications", type=int, default=2, help="fits of each simulation")
    parser.add_argument("--simulations", nargs="*", choices=SIMULATIONS, default=list(SIMULATIONS))
    run_sections(parser, {"survival": report_survival, "simulation": report_simulations})
