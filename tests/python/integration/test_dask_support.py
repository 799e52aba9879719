"""Each option and kind of input works in a distributed fit, or raises an error that names it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

import densewood as dw

ROW_COUNT = 2400
RNG = np.random.default_rng(0)
X, EXTRA, NOISE = RNG.random(ROW_COUNT), RNG.uniform(1, 2, ROW_COUNT), RNG.normal(size=ROW_COUNT)
#: The signal is 1 where x is above 0.5, and otherwise 0.
IS_POSITIVE = X > 0.5
FRAME = pd.DataFrame({"x": X, "extra": EXTRA, "y": 1 + IS_POSITIVE + 0.1 * NOISE})
CLASS_FRAME = FRAME.assign(y=IS_POSITIVE)
CENSORED = dw.make_censored(FRAME["y"], np.where(EXTRA < 1.5, FRAME["y"], np.inf))
ENTITIES = np.arange(ROW_COUNT) % 30
DATES = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(ROW_COUNT) // 20, "D")


class Case(NamedTuple):
    model: Any
    frame: pd.DataFrame = FRAME
    #: A predicate of the fitted model, or a pattern of the error's message.
    expected: Callable[[Any], Any] | str = lambda _: True
    target: Any = "y"
    sample_weight: str | None = None


def create_regressor(**params):
    return dw.PartitionForestRegressor(n_estimators=4, **params)


def create_classifier(**params):
    return dw.PartitionForestClassifier(n_estimators=4, **params)


def create_honest_forest():
    return dw.HonestForestRegressor(n_estimators=24)


def predict_change(model, extra):
    return model.predict(FRAME[:20].assign(extra=extra).drop(columns="y"))


def is_increasing(model):
    grid = pd.DataFrame({"x": np.linspace(0, 1, 50), "extra": 1.5})
    values = model.predict_proba(grid)[:, 1] if is_classifier(model) else model.predict(grid)
    return np.all(np.diff(values) >= -1e-9)


def has_dependence(name):
    return lambda model: name in model.dependence_["type"]


def add_heavy_rows(frame):
    """Append rows of another outcome and weight 1e12, so that most partitions have one tier."""
    heavy = frame[:1200].assign(extra=EXTRA[:1200] + 1, y=frame["y"].min(), weight=1e12)
    return pd.concat([frame.assign(weight=1.0), heavy], ignore_index=True)


CASES = {
    "preset": Case(
        dw.PartitionForestRegressor(preset="fast"),
        expected=lambda model: model.choices_["trees"].sum() < 20,
    ),
    "preset of a classifier": Case(create_classifier(preset="accurate"), CLASS_FRAME),
    "offset": Case(
        create_regressor(offset="extra"),
        FRAME.assign(extra=EXTRA / 10, y=FRAME["y"] + EXTRA / 10),
        lambda model: np.allclose(predict_change(model, 3) - predict_change(model, 1), 2),
    ),
    "exposure": Case(
        create_regressor(exposure="extra"),
        FRAME.assign(extra=1 + EXTRA / 10, y=FRAME["y"] * (1 + EXTRA / 10)),
        lambda model: np.allclose(predict_change(model, 3) / predict_change(model, 1), 3),
    ),
    "invalid exposure": Case(
        create_regressor(exposure="extra"),
        FRAME.assign(extra=np.append(EXTRA[1:], -1)),
        "exposure",
    ),
    "monotonic_cst": Case(create_regressor(monotonic_cst={"x": 1}), expected=is_increasing),
    "monotonic_cst of a classifier": Case(
        create_classifier(monotonic_cst=[1, 0]), CLASS_FRAME, is_increasing
    ),
    "monotonic_cst of no column": Case(
        create_regressor(monotonic_cst={"z": 1}), expected="monotonic_cst"
    ),
    "outcome on a lattice": Case(
        create_regressor(),
        FRAME.assign(y=5 * np.round(20 * FRAME["y"])),
        lambda model: model.outcome_.step == 5,
    ),
    "numbers as text": Case(
        create_regressor(),
        FRAME.assign(x=FRAME["x"].map("{:.5f}".format), extra=np.where(EXTRA < 1.9, "1", "n/a")),
    ),
    "dates as text": Case(
        create_honest_forest(),
        FRAME.assign(x=(DATES[0] + pd.to_timedelta(np.round(2000 * X), "D")).astype(str)),
    ),
    "ordered categorical": Case(
        create_regressor(), FRAME.assign(x=pd.cut(X, np.linspace(0, 1, 9), labels=[*"hgfedcba"]))
    ),
    "sentinel": Case(create_regressor(), FRAME.assign(extra=np.where(EXTRA < 1.99, EXTRA, -99999))),
    "duplicates": Case(create_regressor(), pd.concat([FRAME[:400]] * 6, ignore_index=True)),
    "key": Case(
        create_regressor(),
        FRAME.assign(extra=EXTRA[ENTITIES], y=FRAME["y"] + 0.15 * NOISE[ENTITIES]),
        has_dependence("key"),
    ),
    "time": Case(
        create_regressor(),
        FRAME.assign(extra=DATES, y=FRAME["y"] + 0.3 * np.sin(np.arange(ROW_COUNT) / 200)),
        has_dependence("time"),
    ),
    **{
        f"extreme weights, {type(model).__name__}": Case(
            model, add_heavy_rows(frame), sample_weight="weight"
        )
        for model, frame in [
            (create_regressor(), FRAME),
            (create_classifier(), CLASS_FRAME),
            (create_honest_forest(), FRAME),
        ]
    },
    "censored array": Case(create_regressor(), expected="target.*censored", target=CENSORED),
    "censored column": Case(create_regressor(), FRAME.assign(y=list(CENSORED)), "censored"),
    "columns of two ends": Case(create_regressor(), expected="one outcome", target=["y", "extra"]),
    "AFT": Case(dw.BoostingRegressor(loss=dw.losses.AFT()), expected="BoostingRegressor cannot"),
    "CausalForest": Case(dw.CausalForest(treatment="extra"), expected="CausalForest cannot"),
    "CausalTree": Case(dw.CausalTree(treatment="extra"), expected="CausalTree cannot"),
}


@pytest.mark.parametrize("name", CASES)
def test_option_works_or_raises_error_that_names_it(name, tmp_path):
    model, frame, expected, target, sample_weight = CASES[name]

    def fit_model():
        with dask.config.set({"scheduler": "synchronous", "dataframe.convert-string": False}):
            partitions = dd.from_pandas(frame, npartitions=3)
            dw.dask.fit(model, partitions, target, sample_weight=sample_weight, sample_rows=2000)

    if isinstance(expected, str):
        with pytest.raises((TypeError, ValueError), match=expected):
            fit_model()
        return
    fit_model()
    assert expected(model)
    rows = frame[:400].drop(columns=["y", "weight"], errors="ignore")
    predictions = model.predict(rows).astype(float)
    assert np.corrcoef(predictions, IS_POSITIVE[:400])[0, 1] > 0.85
    assert len(model.check_input(rows)) == 2
    assert np.isfinite(model.explain(rows[:2], rows[:4]).values).all()
    model.save(tmp_path / "model.dw")
    np.testing.assert_array_equal(dw.load(tmp_path / "model.dw").predict(rows), predictions)
