"""The fits whose outputs are pinned. Together they cover each estimator's code paths."""

from dataclasses import dataclass, field
from functools import cache

import densewood as dw
from densewood import losses
from support.custom_loss import PseudoHuber
from support.portable_data import make_dataset

get_dataset = cache(make_dataset)


@dataclass(frozen=True)
class Case:
    """An estimator, its data, and the call that follows `fit`, if any."""

    estimator: str
    target: str | list[str]
    params: dict = field(default_factory=dict)
    row_count: int = 600
    features: str = "mixed"
    #: The names of columns of `Dataset.row_arguments`.
    weights: str | None = None
    groups: str | None = None
    #: "reestimate" or "calibrate", on new rows.
    post_fit: str | None = None
    has_validation_set: bool = False
    uses_dask: bool = False
    #: The column of `Dataset.targets` that is added to the features as the treatment.
    treatment: str | None = None

    def fit_model(self):
        design = {} if self.treatment is None else {"treatment": self.treatment}
        model = getattr(dw, self.estimator)(**self.params, **design)
        training = get_dataset(self.row_count, 1, self.features)
        if self.uses_dask:
            return self._fit_with_dask(model, training)
        held_out = get_dataset(300, 2, self.features)
        arguments = self._get_arguments(training)
        if self.has_validation_set:
            arguments |= {"X_val": held_out.X, "y_val": held_out.targets[self.target]}
        model.fit(**arguments)
        if self.post_fit is not None:
            getattr(model, self.post_fit)(**self._get_arguments(held_out))
        return model

    def _get_arguments(self, dataset):
        arguments = {"X": dataset.X, "y": dataset.targets[self.target]}
        if self.treatment is not None:
            arguments["X"] = dataset.X.with_columns(dataset.targets[self.treatment])
        for name, column in [("sample_weight", self.weights), ("groups", self.groups)]:
            if column is not None:
                arguments[name] = dataset.row_arguments[column]
        return arguments

    def _fit_with_dask(self, model, dataset):
        import dask
        import dask.dataframe as dd

        row_arguments = [dataset.row_arguments[c] for c in (self.weights, self.groups) if c]
        table = dataset.X.with_columns(dataset.targets[self.target], *row_arguments)
        frame = dd.from_pandas(table.drop("day", strict=False).to_pandas(), npartitions=3)
        with dask.config.set(scheduler="synchronous"):
            return dw.dask.fit(
                model,
                frame,
                self.target,
                sample_weight=self.weights,
                groups=self.groups,
                sample_rows=1000,
            )


def define_cases(estimator, default_target, default_params, variants):
    """Cases by name. A variant's keys are fields of `Case`, or else estimator parameters."""
    cases = {}
    for name, variant in variants.items():
        fields = {key: value for key, value in variant.items() if key in Case.__annotations__}
        params = {key: value for key, value in variant.items() if key not in fields}
        fields = {"target": default_target, "params": default_params | params, **fields}
        cases[f"{estimator}-{name}"] = Case(estimator, **fields)
    return cases


COMMON = {
    "default": {},
    "integer_weights": {"weights": "integer_weight"},
    "fractional_weights": {"weights": "fractional_weight"},
    "groups": {"groups": "group"},
    "high_cardinality": {"features": "high_cardinality", "row_count": 1500},
    "many_bins": {"max_bins": 700, "row_count": 1000},
}
REESTIMATE = {
    "reestimate": {"post_fit": "reestimate"},
    "reestimate_weights_groups": {
        "post_fit": "reestimate",
        "weights": "fractional_weight",
        "groups": "group",
    },
}
DASK = {
    "dask": {"uses_dask": True, "row_count": 1500},
    "dask_weights_groups": {
        "uses_dask": True,
        "row_count": 1500,
        "weights": "fractional_weight",
        "groups": "group",
    },
}
MONOTONIC = {"monotonic_cst": {"size": 1, "age": -1}}

BOOSTING = COMMON | {
    "monotonic": MONOTONIC,
    "subsampled": {"subsample": 0.6, "max_features": 0.5, "groups": "group"},
    "extreme_weights": {"weights": "extreme_weight"},
    "validation_set": {"has_validation_set": True, "learning_rate": 0.5, "n_iter_no_change": 3},
    "depth_limit": {"max_depth": 3, "l2_regularization": 5.0, "early_stopping": False},
    "large": {"row_count": 40_000, "features": "numeric", "n_estimators": 6},
}
BOOSTING_REGRESSOR = BOOSTING | {
    "absolute_error": {"loss": "absolute_error"},
    "absolute_error_ties": {"loss": "absolute_error", "target": "rating"},
    "absolute_error_monotonic": {"loss": "absolute_error", **MONOTONIC},
    "quantile": {"loss": losses.Quantile(0.8), "weights": "fractional_weight"},
    "quantile_zeros": {"loss": losses.Quantile(0.3), "target": "claim"},
    "huber": {"loss": "huber", "target": "outliers"},
    "huber_threshold": {"loss": losses.Huber(0.5), "weights": "integer_weight"},
    "poisson": {"loss": "poisson", "target": "visits", "l2_regularization": 0.0},
    "poisson_exposure": {"loss": "poisson", "target": "events", "exposure": "years"},
    "gamma": {"loss": "gamma", "target": "amount"},
    "gamma_monotonic": {"loss": "gamma", "target": "amount", **MONOTONIC},
    "tweedie": {"loss": losses.Tweedie(1.4), "target": "claim", "exposure": "years"},
    "logistic": {"loss": losses.Logistic(), "target": "sold"},
    "custom_loss": {"loss": PseudoHuber(), "n_estimators": 5},
    "wide": {"features": "wide", "n_estimators": 8},
    "many_leaves": {
        "row_count": 3000,
        "max_leaves": 400,
        "min_samples_leaf": 2,
        "n_estimators": 4,
    },
}
BOOSTING_CLASSIFIER = BOOSTING | {
    "three_classes": {"target": "grade"},
    "three_classes_full_step": {"target": "grade", "learning_rate": 1.0, "subsample": 0.7},
    "ten_classes": {"target": "decile", "weights": "fractional_weight"},
}

HONEST = COMMON | REESTIMATE
HONEST |= {
    "skewed": {"target": "amount"},
    "pruned": {"ccp_alpha": 0.01, "min_samples_leaf": 3},
    "size_limits": {"max_leaves": 9, "max_depth": 4, "max_features": 3, "min_samples_split": 30},
    "no_estimation_rows": {"honest_fraction": 0.0},
    **{
        f"empty_leaf_{rule}": {"empty_leaf": rule, "min_samples_leaf": 1, "honest_fraction": 0.2}
        for rule in ["merge", "parent", "nan"]
    },
    "large": {"row_count": 8000, "features": "numeric"},
}
HONEST_FOREST = HONEST | DASK
HONEST_FOREST |= {
    "small_subsamples": {"max_samples": 0.2, "n_estimators": 60},
    "wide": {"features": "wide"},
}

PARTITION = COMMON | REESTIMATE
PARTITION |= {
    "centered": {"center": True},
    "uncentered": {"center": False},
    "honest_centered": {"honest": True, "center": True},
    "honest_uncentered": {"honest": True, "center": False, "groups": "group"},
    "size_limits": {
        "center": False,
        "max_leaves": 20,
        "max_depth": 6,
        "min_samples_xy": 3,
        "min_samples_y": 5,
        "min_gain": 0.001,
        "min_volume_fraction": 0.01,
        "smoothing": 4.0,
    },
}
PARTITION_FOREST = PARTITION | DASK
PARTITION_FOREST |= {
    "out_of_bag": {"oob_score": True},
    "fast": {"preset": "fast"},
    "accurate": {"preset": "accurate", "row_count": 200},
    "bootstrap": {"bootstrap": True, "center": False, "oob_score": True, "max_samples": 0.7},
    "uncentered_weights": {"center": False, "weights": "fractional_weight", "max_features": 2},
    "wide": {"features": "wide", "row_count": 400},
    "large": {"row_count": 6000, "features": "numeric", "n_estimators": 4},
}
PARTITION_REGRESSOR = {
    **{
        target: {"target": target}
        for target in ["amount", "claim", "capped", "rounded", "bimodal", "visits", "rating"]
    },
    "calibrated": {"post_fit": "calibrate"},
    "calibrated_counts": {"post_fit": "calibrate", "target": "visits"},
    "length_measure": {"measure": "length", "center": False},
    "bounded": {"target": "fraction", "outcome": dw.Continuous(0, 1)},
    "no_tails": {"outcome": dw.Continuous(tails=False), "center": False},
    "joint": {"target": ["price", "cost"]},
    "joint_classes": {"target": ["price", "visits", "grade"]},
}
PARTITION_FOREST_REGRESSOR = {
    **{
        f"centered_{target}": {"target": target, "center": True}
        for target in ["amount", "skewed", "claim", "outliers", "visits", "hours"]
    },
    "auto_size": {"n_estimators": "auto"},
    "exposure": {"target": "events", "exposure": "years"},
    "exposure_centered": {"target": "claim", "exposure": "years", "center": True},
    "many_outcome_bins": {"max_outcome_bins": 400, "row_count": 1000, "center": False},
    "tiny": {"row_count": 12},
    "joint_uncentered": {"target": ["price", "cost", "claim"], "center": False},
    "joint_independent": {"target": ["price", "cost", "independent"], "center": True},
    "joint_only_classes": {"target": ["grade", "decile"], "outcome": dw.Categorical()},
    "joint_out_of_bag": {"target": ["cost", "grade"], "oob_score": True, "groups": "group"},
    "joint_honest": {"target": ["price", "cost"], "honest": True, "weights": "integer_weight"},
    "joint_reestimate": {"target": ["price", "cost", "grade"], "post_fit": "reestimate"},
}
PARTITION_CLASSIFIER = {
    "two_classes": {"target": "sold"},
    "two_classes_centered": {"target": "sold", "center": True},
    "ten_classes": {"target": "decile"},
}

CAUSAL = {
    "binary": {"treatment": "sold"},
    "known_propensity": {"treatment": "sold", "propensity": 0.5, "target": "claim"},
    "continuous": {"treatment": "price"},
    "weights_groups": {"treatment": "sold", "weights": "fractional_weight", "groups": "group"},
}

CASES = {
    **define_cases("CausalTree", "cost", {}, CAUSAL),
    **define_cases("CausalForest", "cost", {"n_estimators": 16}, CAUSAL),
    **define_cases("BoostingRegressor", "price", {"n_estimators": 20}, BOOSTING_REGRESSOR),
    **define_cases("BoostingClassifier", "sold", {"n_estimators": 20}, BOOSTING_CLASSIFIER),
    **define_cases("HonestTreeRegressor", "price", {}, HONEST),
    **define_cases("HonestForestRegressor", "price", {"n_estimators": 16}, HONEST_FOREST),
    **define_cases("PartitionTreeRegressor", "price", {}, PARTITION | PARTITION_REGRESSOR),
    **define_cases("PartitionTreeClassifier", "grade", {}, PARTITION | PARTITION_CLASSIFIER),
    **define_cases(
        "PartitionForestRegressor",
        "price",
        {"n_estimators": 8},
        PARTITION_FOREST | PARTITION_REGRESSOR | PARTITION_FOREST_REGRESSOR,
    ),
    **define_cases(
        "PartitionForestClassifier",
        "grade",
        {"n_estimators": 8},
        PARTITION_FOREST | PARTITION_CLASSIFIER,
    ),
}
