"""densewood, LightGBM and XGBoost with equal rounds, leaves, bins and learning rate.

Each `fit_*` function returns the fitted model's prediction function.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import densewood as dw

ROUND_COUNT = 100
MAX_LEAVES = 31
MAX_BINS = 255
LEARNING_RATE = 0.1
MIN_SAMPLES_LEAF = 20
#: With a validation set, these two replace `ROUND_COUNT`.
MAX_ROUNDS, EARLY_STOPPING_ROUNDS = 1500, 50

DENSEWOOD_PARAMS = {
    "n_estimators": ROUND_COUNT,
    "learning_rate": LEARNING_RATE,
    "max_leaves": MAX_LEAVES,
    "max_bins": MAX_BINS,
    "min_samples_leaf": MIN_SAMPLES_LEAF,
    "early_stopping": False,
}

Predict = Callable[[np.ndarray], np.ndarray]


def fit_densewood(
    x: np.ndarray,
    y: np.ndarray,
    loss: Any,
    *,
    categorical: list[int],
    thread_count: int,
    validation: tuple[np.ndarray, np.ndarray] | None = None,
) -> Predict:
    model = dw.BoostingRegressor(
        **DENSEWOOD_PARAMS, loss=loss, categorical_features=categorical, n_jobs=thread_count
    )
    if validation is None:
        return model.fit(x, y).predict
    model.set_params(
        early_stopping=True, n_estimators=MAX_ROUNDS, n_iter_no_change=EARLY_STOPPING_ROUNDS
    )
    return model.fit(x, y, X_val=validation[0], y_val=validation[1]).predict


def fit_lightgbm(
    x: np.ndarray,
    y: np.ndarray,
    objective: dict[str, Any],
    *,
    categorical: list[int],
    thread_count: int,
    sample_weight: np.ndarray | None = None,
    validation: tuple[np.ndarray, np.ndarray] | None = None,
) -> Predict:
    import lightgbm

    params = objective | {
        "learning_rate": LEARNING_RATE,
        "num_leaves": MAX_LEAVES,
        "max_bin": MAX_BINS,
        "min_data_in_leaf": MIN_SAMPLES_LEAF,
        "num_threads": thread_count,
        "verbose": -1,
    }
    data = lightgbm.Dataset(x, y, weight=sample_weight, categorical_feature=categorical)
    if validation is None:
        model = lightgbm.train(params, data, ROUND_COUNT)
    else:
        params["early_stopping_round"] = EARLY_STOPPING_ROUNDS
        model = lightgbm.train(params, data, MAX_ROUNDS, [data.create_valid(*validation)])
    return partial(model.predict, num_threads=thread_count)


def fit_xgboost(
    x: np.ndarray,
    y: np.ndarray,
    objective: dict[str, Any],
    *,
    categorical: list[int],
    thread_count: int,
    sample_weight: np.ndarray | None = None,
) -> Predict:
    import xgboost

    params = objective | {
        "eta": LEARNING_RATE,
        "grow_policy": "lossguide",
        "max_leaves": MAX_LEAVES,
        "max_depth": 0,
        "max_bin": MAX_BINS,
        "lambda": 0,
        "nthread": thread_count,
    }
    data = xgboost.QuantileDMatrix(
        x,
        y,
        weight=sample_weight,
        max_bin=MAX_BINS,
        feature_types=["c" if column in categorical else "q" for column in range(x.shape[1])],
        enable_categorical=True,
        nthread=thread_count,
    )
    return xgboost.train(params, data, ROUND_COUNT).inplace_predict


def select_xgboost_objective(y: np.ndarray) -> dict[str, Any]:
    """Return the squared error for a float `y`, and the log loss for class indices."""
    if y.dtype.kind == "f":
        return {"objective": "reg:squarederror"}
    if y.max() == 1:
        return {"objective": "binary:logistic"}
    return {"objective": "multi:softprob", "num_class": int(y.max()) + 1}


FIT_FUNCTIONS: dict[str, Callable[..., Predict]] = {
    "densewood": fit_densewood,
    "LightGBM": fit_lightgbm,
    "XGBoost": fit_xgboost,
}
