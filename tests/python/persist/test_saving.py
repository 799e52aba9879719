"""`save`, `load` and pickle preserve a model, its parameters and its fitted attributes."""

import os
import pickle
import signal
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

import densewood as dw
from support.estimators import (
    ALL_CASES,
    CLASSIFIER_CASES,
    FOREST_REGRESSOR,
    TREE_REGRESSOR,
    assert_bitwise_equal,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
)

X_TEST = make_mixed_data(50, seed=5)[0]


def get_fitted_attributes(model):
    names = (name for name in dir(model) if name.endswith("_") and not name.startswith("_"))
    attributes = {name: getattr(model, name) for name in names if hasattr(model, name)}
    return {
        name: value.rows() if isinstance(value, pl.DataFrame) else value
        for name, value in attributes.items()
    }


@parametrize_cases(ALL_CASES)
def test_loaded_model_equals_saved_model(case, path):
    model = get_fitted_model(case)
    model.save(path)
    for loaded in (dw.load(path), dw.load(str(path)), pickle.loads(pickle.dumps(model))):
        assert type(loaded) is type(model)
        assert loaded.get_params() == model.get_params()
        np.testing.assert_equal(get_fitted_attributes(loaded), get_fitted_attributes(model))
        assert_bitwise_equal(
            predict_all(loaded, X_TEST.select(X_TEST.columns[::-1])), predict_all(model, X_TEST)
        )
    first_save = path.read_bytes()
    dw.load(path).save(path)
    assert path.read_bytes() == first_save
    assert model._model.to_bytes() in pickle.dumps(model)


@parametrize_cases(ALL_CASES)
def test_model_without_metadata_loads(case, path):
    model = get_fitted_model(case)
    path.write_bytes(model._model.to_bytes())
    loaded = dw.load(path)
    assert type(loaded) is type(model)
    assert_bitwise_equal(predict_all(loaded, X_TEST), predict_all(model, X_TEST))
    assert len(loaded.predict(X_TEST)) == len(X_TEST)


@parametrize_cases(CLASSIFIER_CASES)
@pytest.mark.parametrize(
    "labels", [[False, True], [-7, 2**60], [0.0, 3.0], ["", 'é"\n'], np.array([1, 2], np.uint8)]
)
def test_class_labels_keep_their_type(case, labels, path):
    X, signal = make_mixed_data(60)
    model = case.make_estimator().fit(X, np.array(labels)[(signal > 0).astype(int)])
    model.save(path)
    np.testing.assert_array_equal(dw.load(path).classes_, np.array(labels), strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([Decimal(1), Decimal(10**30 + 1)]),
        pd.Series([timedelta(microseconds=1), timedelta(2)], dtype=object),
        pd.Series([pd.Timedelta(1), pd.Timedelta(2)], dtype=object),
        pd.Series(pd.period_range("2020-01", periods=2, freq="M")),
        pd.Series(pd.to_datetime([1, 2], utc=True).tz_convert("Asia/Tokyo")),
        pd.Series(pd.cut([1, 7], [0, 5.5, 10])),
        pd.Series([(1, 2), (3, 4)], dtype="category"),
        np.array([1, 2**63 + 1], np.longdouble),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_non_json_labels_are_predicted_after_loading(labels, path):
    rows = np.arange(40) % 2
    model = dw.PartitionTreeClassifier().fit(rows[:, None], labels[rows])
    model.save(path)
    predictions = dw.load(path).predict([[0], [1]])
    assert [(type(label), label) for label in predictions] == [
        (type(label), label) for label in labels
    ]


def test_unsupported_fitted_attribute_raises_error_before_writing(path):
    path.write_bytes(b"old")
    model = dw.PartitionTreeClassifier().fit([[0], [1]], [Fraction(0), Fraction(1)])
    with pytest.raises(TypeError, match="classes_ holds a Fraction"):
        model.save(path)
    assert path.read_bytes() == b"old"


def test_subclass_loads_as_its_base_estimator(path):
    @dataclass(kw_only=True, repr=False, eq=False)
    class AddsParameter(dw.BoostingRegressor):
        extra: int = 1

    class HidesParameters(dw.BoostingRegressor):
        def __init__(self, extra=1):
            super().__init__(n_estimators=3)
            self.extra = extra

    for model in (AddsParameter(n_estimators=3), HidesParameters()):
        model.fit(*make_mixed_data()).save(path)
        assert dw.load(path).get_params() == dw.BoostingRegressor(n_estimators=3).get_params()
        assert_bitwise_equal(predict_all(dw.load(path), X_TEST), predict_all(model, X_TEST))


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_loaded_model_refits_like_saved_model(generator, path):
    model = dw.BoostingRegressor(n_estimators=9, subsample=0.5, random_state=generator(0))
    model.set_params(monotonic_cst=pd.Series({"rooms": 1, "size": -1}))
    model.fit(*make_mixed_data()).save(path)
    actual, expected = (
        predict_all(estimator.fit(*make_mixed_data()), X_TEST)
        for estimator in (dw.load(path), model)
    )
    assert_bitwise_equal(actual, expected)


def test_calibration_and_declared_outcome_are_saved(path):
    X, signal = make_mixed_data()
    outcome = dw.Continuous(lower=0, atoms=(0,))
    model = dw.PartitionTreeRegressor(outcome=outcome).fit(X[:200], signal[:200].clip(0))
    uncalibrated = model.predict_interval(X_TEST)
    model.calibrate(X[200:], 2 * signal[200:].clip(0)).save(path)
    assert dw.load(path).outcome == outcome
    assert_bitwise_equal(dw.load(path).predict_interval(X_TEST), model.predict_interval(X_TEST))
    assert not np.array_equal(model.predict_interval(X_TEST), uncalibrated)


def test_failed_save_leaves_existing_file_intact(path):
    resource = pytest.importorskip("resource")
    small = TREE_REGRESSOR.fit(pl.DataFrame({"x": [1, 2]}), [1, 2])
    small.save(path)
    old_content, large = path.read_bytes(), get_fitted_model(FOREST_REGRESSOR)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    previous_handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old_content) + 100, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            large.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, previous_handler)
    assert path.read_bytes() == old_content
    assert os.listdir(path.parent) == [path.name]


def test_save_and_load_errors_name_their_cause(path):
    with pytest.raises(NotFittedError):
        TREE_REGRESSOR.make_estimator().save(path)
    with pytest.raises(FileNotFoundError, match="absent"):
        get_fitted_model(TREE_REGRESSOR).save(path.parent / "absent" / "model.dw")
    with pytest.raises(FileNotFoundError):
        dw.load(path)
