"""The time to fit a causal forest and predict its rows with intervals, against econml.

    OMP_NUM_THREADS=1 python -m benches.speed.causal [--tables DIR] [--replications N]

The baseline is `CausalForestDML`, with its default nuisance models and with LightGBM. Times are CPU
times on one thread. Without DIR (see harness/causal_cases.py), the data is simulated.
"""

from statistics import geometric_mean

import densewood as dw
from benches.harness.causal_cases import (
    CausalCase,
    load_replications,
    predict_econml_effects,
    simulate_case,
)
from benches.harness.cli import create_parser, print_header, print_row
from benches.harness.timing import format_duration, time_cpu_once


def predict_intervals(case: CausalCase) -> None:
    dw.CausalForest(treatment="treatment", n_jobs=1).fit(case.X, case.y).confidence_interval(case.X)


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--replications", type=int, default=3, help="data sets of each table")
    options = parser.parse_args()
    tables = load_replications(options.tables) or {
        "simulation": [simulate_case("confounded", "wave", 4_000, seed) for seed in range(3)]
    }
    # Imports and just-in-time compilation must not count.
    warm_up_case = simulate_case("randomized", "none", 100, 0)
    predict_intervals(warm_up_case)
    predict_econml_effects(warm_up_case, True)

    print_header("table", "time", "speedup over econml", "over econml with LightGBM")
    for name, cases in tables.items():
        times = [
            (
                time_cpu_once(predict_intervals, case).seconds,
                time_cpu_once(predict_econml_effects, case, False).seconds,
                time_cpu_once(predict_econml_effects, case, True).seconds,
            )
            for case in cases[: options.replications]
        ]
        own, *baselines = map(geometric_mean, zip(*times, strict=True))
        print_row(name, format_duration(own), *(f"{baseline / own:.1f}" for baseline in baselines))
