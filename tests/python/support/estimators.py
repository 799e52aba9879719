"""Every estimator behind one interface, for the tests that run on all of them."""

from dataclasses import dataclass, field

import numpy as np
import polars as pl
import pytest
from sklearn.base import is_classifier

import densewood as dw


@dataclass(frozen=True)
class EstimatorCase:
    """An estimator class with its default parameters, except for fewer trees."""

    name: str
    params: dict = field(default_factory=dict)
    is_joint: bool = False

    def __str__(self):
        return self.name + "-joint" * self.is_joint

    def make_estimator(self, **params):
        return getattr(dw, self.name)(**{**self.params, **params})

    def make_target(self, signal):
        """An outcome that increases with `signal`. For a classifier, the threshold is 0."""
        signal = np.asarray(signal, dtype=float)
        if self.name.endswith("Classifier"):
            return np.where(signal > 0, "yes", "no")
        return pl.DataFrame({"z": signal, "b": np.cos(7 * signal)}) if self.is_joint else signal

    def fit(self, X, signal, **params):
        return self.make_estimator(**params).fit(X, self.make_target(signal))


TREE_REGRESSOR = EstimatorCase("PartitionTreeRegressor")
FOREST_REGRESSOR = EstimatorCase("PartitionForestRegressor", {"n_estimators": 10})
TREE_CLASSIFIER = EstimatorCase("PartitionTreeClassifier")
ALL_CASES = [
    TREE_REGRESSOR,
    FOREST_REGRESSOR,
    EstimatorCase("PartitionForestRegressor", {"n_estimators": 10}, is_joint=True),
    TREE_CLASSIFIER,
    EstimatorCase("PartitionForestClassifier", {"n_estimators": 10}),
    EstimatorCase("HonestTreeRegressor"),
    EstimatorCase("HonestForestRegressor", {"n_estimators": 20}),
    EstimatorCase("BoostingRegressor", {"n_estimators": 50}),
    EstimatorCase("BoostingClassifier", {"n_estimators": 50}),
]
SINGLE_OUTPUT_CASES = [case for case in ALL_CASES if not case.is_joint]
ENSEMBLE_CASES = [case for case in ALL_CASES if "n_estimators" in case.params]
CLASSIFIER_CASES = [case for case in ALL_CASES if case.name.endswith("Classifier")]


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=str)


def predict_all(model, X):
    """The model's main predictions, a row for each row of `X`. Column 0 estimates the signal."""
    if is_classifier(model):
        return model.predict_proba(X)[:, ::-1]
    if hasattr(model, "confidence_interval"):
        return np.column_stack(model.predict(X, return_std=True))
    means = model.predict(X)
    if means.ndim == 1 and hasattr(model, "predict_distribution"):
        return np.column_stack([means, model.predict(X, quantiles=[0.05, 0.5, 0.95])])
    return means[:, None] if means.ndim == 1 else means


def predict_signal(model, X):
    """The prediction on the signal's scale; for a classifier, it is in [-1, 1]."""
    prediction = predict_all(model, X)[:, 0]
    return 2 * prediction - 1 if is_classifier(model) else prediction


def assert_bitwise_equal(actual, expected):
    np.testing.assert_array_equal(actual.view(np.uint64), expected.view(np.uint64), strict=True)


def add_noise(signal, seed=0):
    return np.asarray(signal, float) + 0.2 * np.random.default_rng(seed).normal(size=len(signal))


def make_mixed_data(row_count=300, seed=0):
    """Float (with missing values), integer, boolean and string features, and a noisy signal."""
    rng = np.random.default_rng(seed)
    size, rooms = rng.normal(size=row_count), rng.integers(1, 6, row_count)
    garden, town = rng.random(row_count) < 0.5, rng.choice(["a", "b", "c", "d"], row_count)
    signal = size + 0.3 * (rooms - 3) + 0.5 * garden + 1.5 * (town == "c") - 0.6
    size[rng.random(row_count) < 0.05] = np.nan
    frame = pl.DataFrame({"size": size, "rooms": rooms, "garden": garden, "town": town})
    return frame.fill_nan(None), add_noise(signal, seed + 1)


_FITTED_MODELS = {}


def get_fitted_model(case):
    """`case` fitted on `make_mixed_data()`. The model is cached, so tests must not modify it."""
    if str(case) not in _FITTED_MODELS:
        _FITTED_MODELS[str(case)] = case.fit(*make_mixed_data())
    return _FITTED_MODELS[str(case)]
