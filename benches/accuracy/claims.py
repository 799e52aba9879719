"""Poisson deviance of claim counts with exposure, against LightGBM and a Poisson GLM.

    python -m benches.accuracy.claims [--tables DIR] [--only NAME ...]

Every model takes the exposure as an offset. The baselines fit the rate, weighted by the exposure,
which has the same likelihood.
"""

import argparse
from collections.abc import Callable

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import densewood as dw
from benches.accuracy.segments import iter_tables
from benches.harness.baselines import fit_early_stopped_lightgbm
from benches.harness.cli import create_parser, print_header, print_row
from benches.harness.datasets import Split, encode_features

#: Returns the test rows' rates, from a split of rates and the training rows' exposures.
RateModel = Callable[[Split, np.ndarray], np.ndarray]


def predict_lightgbm_rates(split: Split, exposures: np.ndarray) -> np.ndarray:
    x, x_test, categorical = encode_features(split, impute=False)
    predict = fit_early_stopped_lightgbm(
        x,
        split.y_train.to_numpy(),
        {"objective": "poisson"},
        categorical=categorical,
        thread_count=1,
        sample_weight=exposures,
    )
    return predict(x_test)


def predict_glm_rates(split: Split, exposures: np.ndarray) -> np.ndarray:
    x, x_test, categorical = encode_features(split, impute=True)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    model = make_pipeline(
        make_column_transformer((one_hot, categorical), remainder=StandardScaler()),
        PoissonRegressor(alpha=1e-4, solver="newton-cholesky"),
    )
    return model.fit(x, split.y_train, poissonregressor__sample_weight=exposures).predict(x_test)


BASELINES: dict[str, RateModel] = {"LightGBM": predict_lightgbm_rates, "GLM": predict_glm_rates}


def report_deviances(options: argparse.Namespace) -> None:
    print_header("table", "densewood", *BASELINES)
    for table in iter_tables(options.tables, options.only):
        if table.task != "count" or table.exposure is None:
            continue
        split, column = table.get_split(), table.exposure
        model = dw.PartitionForestRegressor(exposure=column).fit(split.x_train, split.y_train)
        exposures, test_exposures = split.x_train[column], split.x_test[column].to_numpy()
        rates = Split(
            split.x_train.drop(column),
            split.y_train / exposures,
            split.x_test.drop(column),
            split.y_test,
        )
        means = [model.predict(split.x_test)]
        means += [test_exposures * fit(rates, exposures.to_numpy()) for fit in BASELINES.values()]
        print_row(table.name, *(f"{mean_poisson_deviance(split.y_test, m):.5f}" for m in means))


if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--only", nargs="+", help="table names")
    report_deviances(parser.parse_args())
