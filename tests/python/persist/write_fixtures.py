"""Writes model files and pickles in the current format to `tests/saved`, with expected outputs.

Run `python -m persist.write_fixtures` in `tests/python` when a format is released. It only creates
a new directory: existing fixtures are frozen.
"""

import copy
import json
import pickle
import tempfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import sklearn

import densewood as dw
from densewood import losses
from persist.fixture_fits import FOREST, TREE, list_fits, make_forest
from persist.fixture_outputs import (
    EDGE_ROWS,
    TEST_SET,
    TRAINING_SET,
    describe_fixture,
    describe_reestimated,
)
from support.custom_loss import PseudoHuber

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved"
PRICE_COST, MIXED = ["price", "cost"], ["price", "visits", "grade"]
#: Three labels of each type.
LABELS = {
    "float": np.array([-1.0, 2.0, 1e15]),
    "uint64": np.array([0, 7, 2**64 - 1], np.uint64),
    "unicode": np.array(["", 'é "\n', "日本"]),
    "bytes": np.array([b"a", b"b", b"c"]),
    "datetime64": np.array(["1969-01-01", "2024-01-01", "2024-06-01"], "M8[D]"),
    "timedelta64": np.array([-1, 2, 3], "m8[s]"),
    "date": [date(2024, month, 1) for month in (1, 2, 3)],
    "datetime": [datetime(2024, 1, 1, hour) for hour in (1, 2, 3)],
    "time": [time(hour) for hour in (1, 2, 3)],
    "timedelta": [timedelta(days) for days in (1, 2, 3)],
    "decimal": [Decimal("1.00"), Decimal("2.00"), Decimal("3.00")],
    "interval": pd.Categorical([pd.Interval(left, left + 1) for left in (0, 1, 2)]),
    "period": pd.PeriodIndex([pd.Period(f"2024-0{month}") for month in (1, 2, 3)]),
    "timestamp": pd.CategoricalIndex(pd.date_range("2024-01-01", periods=3, tz="UTC")),
    "tuple": pd.Categorical([(1, "a"), (1, "b"), (2, "a")]),
}


def make_tree(**params):
    return dw.PartitionTreeRegressor(**{**TREE, "max_outcome_bins": 12, **params})


def make_booster(**params):
    return dw.BoostingRegressor(**{**FOREST, **params})


def list_estimators():
    """Each fixture's name, target column(s) and unfitted estimator."""
    declared_outcomes = {"price": dw.Continuous(lower=-20), "decile": dw.Categorical()}
    return [
        ("continuous", "claim", make_tree(outcome=dw.Continuous(0, 1000, atoms=[0]))),
        ("no_tails", "price", make_tree(outcome=dw.Continuous(tails=False))),
        ("integer", "hours", make_tree(outcome=dw.Integer(lower=0, atoms=[0]))),
        ("length_measure", "price", make_tree(measure="length")),
        ("categorical", ["price", "decile"], make_tree(outcome=declared_outcomes)),
        ("calibrated", "price", make_forest(oob_score=True)),
        ("uncentered", "capped", make_forest(center=False, bootstrap=True, max_samples=0.7)),
        ("honest", "price", make_forest(honest=True, center=False)),
        ("honest_centered", "price", make_forest(honest=True, center=True)),
        # The standardizations of the location model.
        ("around_location", "price", make_forest(center=True)),
        ("around_location_skewed", "skewed", make_forest(center=True)),
        ("from_lower_bound", "amount", make_forest(center=True, random_state=0)),
        ("above_atom", "claim", make_forest(center=True)),
        ("exposure", "visits", make_forest(center=True, exposure="rooms")),
        ("joint_centered", PRICE_COST, make_forest(center=True, n_estimators=8)),
        ("joint_classes", MIXED, make_forest(center=True, n_estimators=8)),
        ("joint_honest", MIXED, make_forest(honest=True, center=False)),
        ("two_classes", "sold", dw.PartitionForestClassifier(**FOREST, center=True)),
        ("honest", "grade", dw.PartitionForestClassifier(**FOREST, honest=True, center=False)),
        ("three_classes", "grade", dw.PartitionTreeClassifier(**TREE)),
        ("weights_groups", "price", dw.HonestTreeRegressor(**TREE, empty_leaf="parent")),
        ("weights_groups", "price", dw.HonestForestRegressor(**TREE, n_estimators=16)),
        ("squared_error", "price", make_booster(loss=losses.SquaredError(), max_bins=300)),
        ("absolute_error", "price", make_booster(loss=losses.AbsoluteError())),
        ("quantile", "price", make_booster(loss=losses.Quantile(0.8), monotonic_cst={"size": 1})),
        ("huber", "price", make_booster(loss=losses.Huber(0.5), categorical_features=["rooms"])),
        ("poisson", "visits", make_booster(loss=losses.Poisson())),
        ("gamma", "amount", make_booster(loss=losses.Gamma())),
        ("tweedie", "claim", make_booster(loss=losses.Tweedie(1.3), exposure="rooms")),
        ("custom_loss", "price", make_booster(loss=PseudoHuber())),
        ("two_classes", "sold", dw.BoostingClassifier(**FOREST, loss=losses.Logistic())),
    ]


def fit_models():
    """Each fitted model and its target column(s), by file name."""
    models, (weights, groups) = {}, TRAINING_SET.row_arguments["fractional_weight", "group"]
    for name, target, estimator in list_estimators():
        row_arguments = (weights, groups) if name == "weights_groups" else ()
        estimator.fit(TRAINING_SET.X, TRAINING_SET.targets[target], *row_arguments)
        if name == "calibrated":
            estimator.calibrate(TEST_SET.X[:60], TEST_SET.targets[target][:60])
        models[f"{type(estimator).__name__}-{name}"] = estimator, target
    for name, estimator, X, y, target in list_fits():
        models[f"{type(estimator).__name__}-{name}"] = estimator.fit(X, y), target
    for name, labels in LABELS.items():
        labels = np.array(labels, object) if isinstance(labels, list) else labels
        y = labels[TRAINING_SET.targets["decile"].to_numpy() // 4]
        model = dw.BoostingClassifier(max_bins=8, max_leaves=3, n_estimators=2).fit(
            TRAINING_SET.X, y
        )
        models[f"BoostingClassifier-labels_{name}"] = model, "decile"
    return models


def list_pickled_objects(models, models_directory):
    """Each object to pickle and its target column(s), by file name."""

    def predict_distribution(name):
        return models[name][0].predict_distribution(EDGE_ROWS)

    with sklearn.config_context(enable_metadata_routing=True):
        weighted_scorer = copy.copy(dw.metrics.neg_crps_scorer)
        weighted_scorer = weighted_scorer.set_score_request(sample_weight=True)
    joint = predict_distribution("PartitionForestRegressor-joint_classes")
    numeric_joint = predict_distribution("PartitionForestRegressor-joint_centered")
    amounts = predict_distribution("PartitionForestRegressor-above_atom")
    prices = predict_distribution("PartitionForestRegressor-around_location")
    derived = (0.5 * prices + np.arange(5)).truncate(-1, 9).exp().clip(0.5, 100)
    pickled_models = [
        "BoostingClassifier-two_classes",
        "BoostingRegressor-custom_loss",
        "BoostingRegressor-tweedie",
        "CausalForest-binary",
        "CausalTree-binary",
        "HonestForestRegressor-weights_groups",
        "HonestTreeRegressor-weights_groups",
        "PartitionForestClassifier-honest",
        "PartitionForestRegressor-calibrated",
        "PartitionTreeClassifier-three_classes",
        "PartitionTreeRegressor-categorical",
        "PartitionTreeRegressor-integer",
    ]
    estimator_names = [name for name in dw.__all__ if name.endswith(("Regressor", "Classifier"))]
    unfitted = [getattr(dw, name)() for name in estimator_names]
    unfitted += [make_tree(outcome=dw.Integer(0)), make_booster(loss=losses.Huber())]
    scorers = [dw.metrics.neg_crps_scorer, dw.metrics.neg_log_loss_scorer, weighted_scorer]
    loss_objects = [getattr(losses, name)() for name in losses.__all__ if name != "Loss"]
    loaded_custom_loss = dw.load(models_directory / "BoostingRegressor-custom_loss.dw")
    return {
        **{name: models[name] for name in pickled_models},
        "BoostingRegressor-unsaved_loss": (loaded_custom_loss, "price"),
        **{
            f"Distribution-{name.partition('-')[2]}": (predict_distribution(name), models[name][1])
            for name in [
                "PartitionForestRegressor-calibrated",
                "PartitionForestRegressor-above_atom",
                "PartitionForestRegressor-exposure",
                "PartitionTreeRegressor-length_measure",
            ]
        },
        "Distribution-derived": (derived, "price"),
        "Distribution-sum": (amounts.sum(), "amount"),
        "Distribution-marginal": (joint.marginal("visits"), "visits"),
        "Distribution-conditional": (numeric_joint.given({"cost": 0.5}), "price"),
        "JointDistribution-numeric": (numeric_joint, PRICE_COST),
        "JointDistribution-classes": (joint, MIXED),
        "JointDistribution-conditional": (joint.given({"visits": 2}), ["price", "grade"]),
        "unfitted_estimators": (unfitted, "rating"),
        "losses": ([*loss_objects, losses.Quantile(0.9), losses.Huber(2.0)], None),
        "outcome_types": ([dw.Continuous(0, 9, [0], False), dw.Integer(1), dw.Categorical()], None),
        "scorers": (scorers, None),
        "functions": ([dw.load, dw.expr, dw.leaf_update, dw.metrics.crps], None),
        "expression": (dw.expr(models["PartitionTreeRegressor-continuous"][0]), None),
    }


def write_expectations(path, fixture, target, reestimates=False):
    expected = {"target": target, "description": describe_fixture(fixture, target)}
    if reestimates:
        expected["reestimated"] = describe_reestimated(fixture, target)
    path.with_suffix(".json").write_text(json.dumps(expected, indent=0) + "\n")


def write_fixtures(output_directory):
    """Create `output_directory`, which must not exist, with `models` and `pickles` in it."""
    output_directory.mkdir()
    models_directory, pickles_directory = output_directory / "models", output_directory / "pickles"
    models_directory.mkdir()
    pickles_directory.mkdir()
    models = fit_models()
    for name, (model, target) in models.items():
        path = models_directory / f"{name}.dw"
        model.save(path)
        # Only honest estimators specify the result of `reestimate` exactly.
        reestimates = "honest" in name.lower()
        write_expectations(path, dw.load(path), target, reestimates)
    for name, (fixture, target) in list_pickled_objects(models, models_directory).items():
        path = pickles_directory / f"{name}.pkl"
        path.write_bytes(pickle.dumps(fixture, protocol=4))
        write_expectations(path, pickle.loads(path.read_bytes()), target)


def get_format_version():
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.dw"
        dw.HonestTreeRegressor().fit(TRAINING_SET.X, TRAINING_SET.targets["price"]).save(path)
        return int.from_bytes(path.read_bytes()[8:12], "little")


if __name__ == "__main__":
    write_fixtures(SAVED_DIRECTORY / f"v{get_format_version()}")
