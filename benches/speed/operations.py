"""The cost of operations on a `Distribution`, in CPU time on one thread.

python -m benches.speed.operations
"""

from collections.abc import Callable

import numpy as np

import densewood as dw
from benches.harness.cli import create_parser, print_header, print_row
from benches.harness.timing import format_duration, time_cpu, time_cpu_once

ROW_COUNT = 20_000
LEVELS = np.linspace(0.025, 0.975, 20)


def predict_distributions() -> dict[str, dw.Distribution]:
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(ROW_COUNT, 2))
    outcomes = {
        "continuous": rng.normal(3 * X[:, 0], 0.5 + X[:, 1]),
        "counts": rng.poisson(2 * X[:, 0]),
        "claims": rng.lognormal(X[:, 0], 1.2) * (rng.random(ROW_COUNT) < 0.1),
    }
    model = dw.PartitionForestRegressor(n_estimators=20, n_jobs=1)
    return {
        name: model.fit(X[:4000], y[:4000]).predict_distribution(X) for name, y in outcomes.items()
    }


def report_costs(name: str, rows: dw.Distribution) -> None:
    def measure_quantiles(operate: Callable[[], dw.Distribution]) -> float:
        return time_cpu(lambda: operate().quantile(LEVELS)).seconds

    factors = np.linspace(-2, 2, ROW_COUNT)
    plain_seconds = measure_quantiles(lambda: rows)
    operations = [lambda: rows * factors + 1, lambda: rows.clip(0.5, 3)]
    cells = [f"{measure_quantiles(operate) / plain_seconds:.2f}" for operate in operations]
    for row_count, group_size in ((ROW_COUNT, ROW_COUNT), (1000, 100), (1000, 10)):
        keys = np.arange(row_count) // group_size
        seconds = time_cpu_once(rows[:row_count].sum, keys).seconds
        cells.append(format_duration(seconds / row_count))
    print_row(name, *cells)


if __name__ == "__main__":
    create_parser(__doc__).parse_args()
    sums = (f"sum of {size}, per row" for size in (f"{ROW_COUNT:,}", "100", "10"))
    print_header("outcome", "affine map, over quantiles alone", "clip, likewise", *sums)
    for name, rows in predict_distributions().items():
        report_costs(name, rows)
