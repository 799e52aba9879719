"""The libraries that partition and honest models are compared with, and their parameters.

Each `predict_*` function fits on a split's training rows and predicts its test rows.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import norm

from benches.harness.datasets import MIN_LARGE_TABLE_ROWS, Split, encode_classes, encode_features
from benches.harness.scores import QUANTILE_LEVELS

CROSS_FIT_FOLD_COUNT = 5


class ValidationSplit(NamedTuple):
    """The row indices for training and for early stopping."""

    train: np.ndarray
    validation: np.ndarray


def split_validation(row_count: int) -> ValidationSplit:
    """Hold out a seeded random tenth of the rows."""
    order = np.random.default_rng(0).permutation(row_count)
    return ValidationSplit(order[row_count // 10 :], order[: row_count // 10])


def fit_early_stopped_lightgbm(
    x: np.ndarray,
    y: np.ndarray,
    objective: dict[str, Any],
    *,
    categorical: list[int],
    thread_count: int,
    rows: ValidationSplit | None = None,
    sample_weight: np.ndarray | None = None,
) -> Callable[[np.ndarray], np.ndarray]:
    """Return the model's prediction function. `rows` defaults to `split_validation`."""
    import lightgbm

    is_large = len(y) > MIN_LARGE_TABLE_ROWS
    params = objective | {
        "num_leaves": 63 if is_large else 15,
        "learning_rate": 0.1 if is_large else 0.05,
        "min_data_in_leaf": 10 if is_large else 3,
        "bagging_fraction": 0.8,
        "bagging_freq": 1,
        "feature_fraction": 0.8,
        "num_threads": thread_count,
        "verbose": -1,
    }
    train, validation = rows or split_validation(len(y))
    train_weight = None if sample_weight is None else sample_weight[train]
    validation_weight = None if sample_weight is None else sample_weight[validation]
    data = lightgbm.Dataset(
        x[train], y[train], weight=train_weight, categorical_feature=categorical
    )
    model = lightgbm.train(
        params,
        data,
        num_boost_round=1500,
        valid_sets=[data.create_valid(x[validation], y[validation], weight=validation_weight)],
        callbacks=[lightgbm.early_stopping(50, verbose=False)],
    )
    return partial(model.predict, num_threads=thread_count)


def select_lightgbm_objective(y: np.ndarray) -> dict[str, Any]:
    """Return the squared error for a float `y`, and the log loss for class indices."""
    if y.dtype.kind == "f":
        return {"objective": "l2"}
    if y.max() == 1:
        return {"objective": "binary"}
    return {"objective": "multiclass", "num_class": int(y.max()) + 1}


def cross_fit_lightgbm(split: Split, thread_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the fold models' average prediction of the test rows, and out-of-fold residuals."""
    x, x_test, categorical = encode_features(split, impute=False)
    y = np.asarray(split.y_train, dtype=float)
    folds = np.random.default_rng(0).permutation(len(y)) % CROSS_FIT_FOLD_COUNT
    residuals, test_means = np.empty(len(y)), np.zeros(len(x_test))
    for fold in range(CROSS_FIT_FOLD_COUNT):
        rows = ValidationSplit(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        predict = fit_early_stopped_lightgbm(
            x, y, {"objective": "l2"}, categorical=categorical, thread_count=thread_count, rows=rows
        )
        residuals[rows.validation] = y[rows.validation] - predict(x[rows.validation])
        test_means += predict(x_test) / CROSS_FIT_FOLD_COUNT
    return test_means, residuals


def predict_lightgbm_with_residuals(split: Split, thread_count: int) -> np.ndarray:
    test_means, residuals = cross_fit_lightgbm(split, thread_count)
    return test_means[:, None] + np.quantile(residuals, QUANTILE_LEVELS)


def predict_lightgbm_quantiles(
    split: Split, thread_count: int, levels: np.ndarray = QUANTILE_LEVELS
) -> np.ndarray:
    x, x_test, categorical = encode_features(split, impute=False)
    y = np.asarray(split.y_train, dtype=float)
    fit = partial(fit_early_stopped_lightgbm, categorical=categorical, thread_count=thread_count)
    objectives = [{"objective": "quantile", "alpha": level} for level in levels]
    return np.column_stack([fit(x, y, objective)(x_test) for objective in objectives])


def create_quantile_forest(tree_count: int = 100, thread_count: int = 1, **params: Any) -> Any:
    from quantile_forest import RandomForestQuantileRegressor

    return RandomForestQuantileRegressor(tree_count, n_jobs=thread_count, random_state=0, **params)


def predict_quantile_forest(split: Split, thread_count: int, min_samples_leaf: int) -> np.ndarray:
    x, x_test, _ = encode_features(split, impute=True)
    model = create_quantile_forest(thread_count=thread_count, min_samples_leaf=min_samples_leaf)
    model.fit(x, np.asarray(split.y_train, dtype=float))
    return model.predict(x_test, quantiles=list(QUANTILE_LEVELS))


def predict_catboost(split: Split, thread_count: int, loss_function: str) -> np.ndarray:
    from catboost import CatBoostRegressor

    x, x_test, _ = encode_features(split, impute=False)
    y = np.asarray(split.y_train, dtype=float)
    train, validation = split_validation(len(y))
    model = CatBoostRegressor(
        loss_function=loss_function,
        iterations=1000,
        learning_rate=0.08,
        thread_count=thread_count,
        verbose=False,
        allow_writing_files=False,
    )
    model.fit(x[train], y[train], eval_set=(x[validation], y[validation]), early_stopping_rounds=50)
    return model.predict(x_test)


def predict_catboost_quantiles(split: Split, thread_count: int) -> np.ndarray:
    levels = ",".join(f"{level:.3f}" for level in QUANTILE_LEVELS)
    return predict_catboost(split, thread_count, f"MultiQuantile:alpha={levels}")


def predict_catboost_normal(split: Split, thread_count: int) -> np.ndarray:
    means, variances = predict_catboost(split, thread_count, "RMSEWithUncertainty").T
    return norm.ppf(QUANTILE_LEVELS, means[:, None], np.sqrt(variances)[:, None])


def fit_ngboost(x: np.ndarray, y: np.ndarray, **params: Any) -> Callable[[np.ndarray], Any]:
    """Return a function that predicts NGBoost's distribution at its best round."""
    from ngboost import NGBRegressor

    train, validation = split_validation(len(y))
    model = NGBRegressor(
        n_estimators=600,
        learning_rate=0.04,
        minibatch_frac=min(1.0, 8000 / len(train)),
        verbose=False,
        random_state=0,
        **params,
    )
    model.fit(
        x[train], y[train], X_val=x[validation], Y_val=y[validation], early_stopping_rounds=30
    )
    return partial(model.pred_dist, max_iter=model.best_val_loss_itr + 1)


def predict_ngboost(split: Split, _thread_count: int) -> np.ndarray:
    x, x_test, _ = encode_features(split, impute=True)
    normal = fit_ngboost(x, np.asarray(split.y_train, dtype=float))(x_test).params
    return norm.ppf(QUANTILE_LEVELS, normal["loc"][:, None], normal["scale"][:, None])


def predict_lightgbm_classes(split: Split, thread_count: int) -> np.ndarray:
    x, x_test, categorical = encode_features(split, impute=False)
    y, _ = encode_classes(split)
    predict = fit_early_stopped_lightgbm(
        x, y, select_lightgbm_objective(y), categorical=categorical, thread_count=thread_count
    )
    return predict(x_test)


def predict_random_forest_classes(split: Split, thread_count: int) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier

    x, x_test, _ = encode_features(split, impute=True)
    y, _ = encode_classes(split)
    model = RandomForestClassifier(n_jobs=thread_count, random_state=0)
    return model.fit(x, y).predict_proba(x_test)


def create_econml_forest(
    tree_count: int, thread_count: int = 1, seed: int = 0, **params: Any
) -> Any:
    from econml.grf import RegressionForest

    return RegressionForest(tree_count, n_jobs=thread_count, random_state=seed, **params)


#: Each returns the test rows' quantiles at `QUANTILE_LEVELS`.
QUANTILE_BASELINES: dict[str, Callable[[Split, int], np.ndarray]] = {
    "LightGBM + residuals": predict_lightgbm_with_residuals,
    "LightGBM quantile": predict_lightgbm_quantiles,
    "quantile-forest 1": partial(predict_quantile_forest, min_samples_leaf=1),
    "quantile-forest 10": partial(predict_quantile_forest, min_samples_leaf=10),
    "CatBoost quantile": predict_catboost_quantiles,
    "CatBoost normal": predict_catboost_normal,
    "NGBoost": predict_ngboost,
}
#: Each returns the test rows' class probabilities.
CLASS_BASELINES = {
    "LightGBM": predict_lightgbm_classes,
    "random forest": predict_random_forest_classes,
}
