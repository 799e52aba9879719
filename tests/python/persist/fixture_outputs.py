"""Describes a loaded fixture as JSON: what the writer records and the tests compare.

The frozen files in `tests/saved` depend on these inputs: add entries, but change no existing one.
"""

import copy
import dataclasses
import inspect
from datetime import date

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, clone

import densewood as dw
from support import outputs
from support.portable_data import make_dataset

TRAINING_SET = make_dataset(400, 11, "basic")
TEST_SET = make_dataset(600, 12, "basic")
#: Missing, unseen and extreme values. `tests/exercise/mod.rs` builds the same table.
EDGE_ROWS = pl.DataFrame(
    {
        "size": [-1.5, 0.0, 0.7, None, 1e9],
        "rooms": [1, 2, 3, 4, 5],
        "town": ["a", "b", "c", "unseen", None],
        "day": [date(2024, 1, 1), date(2024, 2, 1), None, date(2024, 4, 1), date(1900, 1, 1)],
    }
)
#: Larger outputs are recorded as a hash.
MAX_RECORDED_VALUES = 50
METADATA_ATTRIBUTES = [
    "classes_",
    "feature_names_in_",
    "n_features_in_",
    "n_outputs_",
    "oob_score_",
    "outcome_",
    "outcome_labels_",
    "outcome_name_",
    "outcome_names_",
]


def describe_value(value):
    """A parameter, attribute or label as JSON, with its type but no module path."""
    if isinstance(value, dict):
        return {"dict": [describe_value(item) for item in value.items()]}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [describe_value(item) for item in value]}
    if isinstance(value, np.ndarray):
        items = value.astype(str).tolist() if value.dtype.kind in "mM" else value.tolist()
        return {"dtype": value.dtype.kind, "items": [describe_value(item) for item in items]}
    class_name = type(value).__name__
    if dataclasses.is_dataclass(value):
        is_public = class_name in [*dw.__all__, *dw.losses.__all__]
        fields = {name: describe_value(field) for name, field in vars(value).items()}
        return {"class": class_name, **fields} if is_public else fields
    return class_name if isinstance(value, dw.losses.Loss) else f"{class_name}: {value}"


def describe_outputs(named_outputs):
    """Each output as text that round-trips every bit, or as a hash if it is large."""
    descriptions = {}
    for name, output in named_outputs.items():
        values = outputs.to_floats(output)
        is_small = values.size <= MAX_RECORDED_VALUES
        descriptions[name] = str(values.tolist()) if is_small else outputs.hash_output(values)
    return descriptions


def describe_params(estimator):
    params = {name: describe_value(value) for name, value in estimator.get_params().items()}
    return {"class": type(estimator).__name__, "params": params}


def describe_model(model, target):
    """The parameters, attributes and predictions of a model fitted on the `target` column(s)."""
    y = TEST_SET.targets[target]
    metadata = {name: getattr(model, name) for name in METADATA_ATTRIBUTES if hasattr(model, name)}
    description = {
        **describe_params(model),
        "metadata": {name: describe_value(value) for name, value in metadata.items()},
        "attributes": describe_outputs(outputs.collect_attributes(model)),
        "edge_rows": describe_outputs(outputs.collect_predictions(model, EDGE_ROWS, y[:5])),
        "batch": describe_outputs(outputs.collect_predictions(model, TEST_SET.X, y)),
    }
    if hasattr(model, "classes_"):
        description["labels"] = describe_value(model.predict(EDGE_ROWS))
    return description


def describe_reestimated(model, target):
    y = TEST_SET.targets[target]
    reestimated = copy.copy(model).reestimate(TEST_SET.X, y)
    return describe_outputs(outputs.collect_predictions(reestimated, EDGE_ROWS, y[:5]))


def describe_distribution(distribution, target):
    queries = outputs.collect_queries(distribution, TEST_SET.targets[target][: len(distribution)])
    names = [name for name in ["name", "names", "outcome"] if hasattr(distribution, name)]
    metadata = {name: describe_value(getattr(distribution, name)) for name in names}
    return {"metadata": metadata, "queries": describe_outputs(queries)}


def describe_scorer(scorer):
    """Its name, its routing request, and whether it scores a model as its metric does."""
    X, y = TEST_SET.X[:100], TEST_SET.targets["price"][:100]
    model = dw.PartitionTreeRegressor(max_leaves=8).fit(X, y)
    metric = dw.metrics.crps if "crps" in repr(scorer) else dw.metrics.log_loss
    return {
        "name": repr(scorer),
        "requests": scorer.get_metadata_routing().score.requests,
        "matches_metric": scorer(model, X, y) == -metric(y, model.predict_distribution(X)),
    }


def describe_fixture(fixture, target):
    """Describe any object that a user can save or pickle."""
    if isinstance(fixture, list):
        return {str(index): describe_fixture(item, target) for index, item in enumerate(fixture)}
    if isinstance(fixture, dw.Distribution | dw.JointDistribution):
        return describe_distribution(fixture, target)
    if isinstance(fixture, BaseEstimator):
        if fixture.__sklearn_is_fitted__():
            return describe_model(fixture, target)
        clone(fixture).fit(TEST_SET.X[:60], TEST_SET.targets[target][:60])  # Must not raise.
        return describe_params(fixture)
    if hasattr(fixture, "get_metadata_routing"):
        return describe_scorer(fixture)
    if inspect.isfunction(fixture):
        return {"function": fixture.__name__}
    if hasattr(fixture, "quantile"):
        return describe_outputs({"mean": EDGE_ROWS.select(fixture.mean())})
    return describe_value(fixture)
