"""Each densewood estimator at its defaults, with its public methods and its baselines."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.tree import DecisionTreeClassifier

import densewood as dw
from benches.harness import baselines, boosters
from benches.harness.scores import (
    QUANTILE_LEVELS,
    compute_crps,
    compute_log_loss,
    compute_squared_error,
)
from benches.harness.synthetic import Dataset

#: Takes a fitted model and a table.
Call = Callable[[Any, Any], Any]

FOREST_TREE_COUNT = 100
#: A baseline forest grows fewer trees where trees × rows × columns would exceed this.
MAX_FOREST_WORK = 2e7


class BaselineFit(NamedTuple):
    model: Any
    #: What to multiply the fit's time by: over 1 for a forest that grew only some of its trees.
    time_factor: float = 1.0


@dataclass(frozen=True)
class Baseline:
    #: Takes the training set, its outcome and the thread count.
    fit: Callable[[Dataset, np.ndarray, int], BaselineFit]
    #: The counterpart of the estimator's main call.
    predict: Call
    accepts_missing: bool


@dataclass(frozen=True)
class EstimatorCase:
    estimator_class: type
    #: A key of `Dataset.outcomes`.
    outcome: str
    calls: dict[str, Call]
    #: Takes the outcome and the main call's result.
    compute_loss: Callable[[np.ndarray, Any], float]
    baselines: list[Baseline]
    #: The methods of a fitted model that take X and y.
    refit_methods: tuple[str, ...] = ()
    params: dict[str, Any] = field(default_factory=dict)

    @property
    def main_call(self) -> Call:
        """The first of `calls`. It is scored, and timed against the baselines and in Rust."""
        return next(iter(self.calls.values()))


def bind_method(name: str, **kwargs: Any) -> Call:
    return lambda model, X: getattr(model, name)(X, **kwargs)


def bind_methods(*names: str) -> dict[str, Call]:
    return {name: bind_method(name) for name in names}


def build_forest_baseline(
    create_forest: Callable[[int, int], Any], predict: Call, tree_group_size: int = 1
) -> Baseline:
    """`create_forest` takes a tree count, a multiple of `tree_group_size`, and a thread count."""

    def fit(train: Dataset, y: np.ndarray, thread_count: int) -> BaselineFit:
        group_budget = MAX_FOREST_WORK / train.x.size / tree_group_size
        group_count = int(np.clip(group_budget, thread_count, FOREST_TREE_COUNT // tree_group_size))
        tree_count = tree_group_size * group_count
        # quantile-forest fails on weights with a multi-output y.
        sample_weight = train.sample_weight if y.ndim == 1 else None
        model = create_forest(tree_count, thread_count).fit(train.x, y, sample_weight=sample_weight)
        return BaselineFit(model, FOREST_TREE_COUNT / tree_count)

    return Baseline(fit, predict, accepts_missing=False)


def build_tree_baseline(create_tree: Callable[[], Any], predict: Call) -> Baseline:
    def fit(train: Dataset, y: np.ndarray, _thread_count: int) -> BaselineFit:
        return BaselineFit(create_tree().fit(train.x, y, sample_weight=train.sample_weight))

    return Baseline(fit, predict, accepts_missing=False)


def build_boosting_baseline(
    fit_booster: Callable[..., boosters.Predict],
    select_objective: Callable[[np.ndarray], dict[str, Any]],
) -> Baseline:
    def fit(train: Dataset, y: np.ndarray, thread_count: int) -> BaselineFit:
        predict = fit_booster(
            train.x,
            y,
            select_objective(y),
            categorical=train.categorical,
            thread_count=thread_count,
            sample_weight=train.sample_weight,
        )
        return BaselineFit(predict)

    return Baseline(fit, lambda predict, X: predict(X), accepts_missing=True)


create_quantile_tree = partial(
    baselines.create_quantile_forest, 1, min_samples_leaf=10, bootstrap=False, max_samples_leaf=None
)
create_class_tree = partial(DecisionTreeClassifier, min_samples_leaf=10, random_state=0)
create_econml_tree = partial(
    baselines.create_econml_forest, 1, inference=False, max_samples=1.0, min_samples_leaf=20
)

predict_quantiles = bind_method("predict", quantiles=list(QUANTILE_LEVELS))
DISTRIBUTION_CALLS = {
    "20 quantiles": predict_quantiles,
    **bind_methods("predict", "predict_interval", "predict_distribution"),
    "predict_frame": bind_method("predict_frame", quantiles=list(QUANTILE_LEVELS)),
}
CLASS_CALLS = bind_methods("predict_proba", "predict", "predict_log_proba", "predict_frame")
# The main call computes standard errors too, and only the means are scored.
HONEST_CALLS: dict[str, Call] = {
    "predict with errors": lambda model, X: model.predict(X, return_std=True)[0],
    **bind_methods("predict", "confidence_interval", "apply"),
}
STAGED_CALLS: dict[str, Call] = {"staged_predict": lambda model, X: list(model.staged_predict(X))}
BOOSTING_BASELINES = [
    build_boosting_baseline(boosters.fit_lightgbm, baselines.select_lightgbm_objective),
    build_boosting_baseline(boosters.fit_xgboost, boosters.select_xgboost_objective),
]

ESTIMATOR_CASES = {
    "forest": EstimatorCase(
        dw.PartitionForestRegressor,
        outcome="number",
        calls=DISTRIBUTION_CALLS,
        compute_loss=compute_crps,
        baselines=[build_forest_baseline(baselines.create_quantile_forest, predict_quantiles)],
        refit_methods=("calibrate", "reestimate"),
    ),
    "tree": EstimatorCase(
        dw.PartitionTreeRegressor,
        outcome="number",
        calls=DISTRIBUTION_CALLS,
        compute_loss=compute_crps,
        baselines=[build_tree_baseline(create_quantile_tree, predict_quantiles)],
        refit_methods=("calibrate", "reestimate"),
    ),
    "joint": EstimatorCase(
        dw.PartitionForestRegressor,
        outcome="pair",
        calls=bind_methods("predict", "predict_distribution", "predict_frame"),
        compute_loss=compute_squared_error,
        baselines=[
            build_forest_baseline(
                baselines.create_quantile_forest, bind_method("predict", quantiles="mean")
            )
        ],
        refit_methods=("reestimate",),
    ),
    "class-forest": EstimatorCase(
        dw.PartitionForestClassifier,
        outcome="class",
        calls=CLASS_CALLS,
        compute_loss=compute_log_loss,
        baselines=[
            build_boosting_baseline(
                baselines.fit_early_stopped_lightgbm, baselines.select_lightgbm_objective
            )
        ],
        refit_methods=("reestimate",),
    ),
    "class-tree": EstimatorCase(
        dw.PartitionTreeClassifier,
        outcome="class",
        calls=CLASS_CALLS,
        compute_loss=compute_log_loss,
        baselines=[build_tree_baseline(create_class_tree, bind_method("predict_proba"))],
        refit_methods=("reestimate",),
    ),
    "honest-forest": EstimatorCase(
        dw.HonestForestRegressor,
        outcome="number",
        calls=HONEST_CALLS,
        compute_loss=compute_squared_error,
        baselines=[
            build_forest_baseline(
                baselines.create_econml_forest,
                lambda model, X: model.predict_and_var(X)[0],
                tree_group_size=4,
            )
        ],
        refit_methods=("reestimate",),
        params={"n_estimators": FOREST_TREE_COUNT},
    ),
    "honest-tree": EstimatorCase(
        dw.HonestTreeRegressor,
        outcome="number",
        calls=HONEST_CALLS,
        compute_loss=compute_squared_error,
        baselines=[build_tree_baseline(create_econml_tree, bind_method("predict"))],
        refit_methods=("reestimate",),
    ),
    "boosting": EstimatorCase(
        dw.BoostingRegressor,
        outcome="number",
        calls=bind_methods("predict") | STAGED_CALLS,
        compute_loss=compute_squared_error,
        baselines=BOOSTING_BASELINES,
        params=boosters.DENSEWOOD_PARAMS,
    ),
    "class-boosting": EstimatorCase(
        dw.BoostingClassifier,
        outcome="class",
        calls=bind_methods("predict_proba", "predict", "decision_function") | STAGED_CALLS,
        compute_loss=compute_log_loss,
        baselines=BOOSTING_BASELINES,
        params=boosters.DENSEWOOD_PARAMS,
    ),
}
