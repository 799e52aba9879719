"""The shortcuts for one row, wide tables and many levels give the general path's results."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import densewood as dw

MODELS = {
    "boosting": lambda: dw.BoostingClassifier(n_estimators=15, early_stopping=False),
    "tree": dw.PartitionTreeClassifier,
    "forest": lambda: dw.PartitionForestClassifier(n_estimators=4, preset="fast"),
}


def list_neighbors(values):
    return np.concatenate([np.nextafter(values, -np.inf), values, np.nextafter(values, np.inf)])


@pytest.mark.parametrize("row_count", [1, 300, 3000])
@pytest.mark.parametrize("leaf_count", [4, 20, 60])
def test_a_value_next_to_a_threshold_is_on_its_side(row_count, leaf_count):
    # One tree fits each step exactly, so the prediction reveals the side of every threshold.
    levels = np.exp(np.linspace(0, 2, leaf_count))
    x = np.repeat(levels, 4)[:, None]
    model = dw.BoostingRegressor(
        n_estimators=1,
        learning_rate=1,
        max_leaves=leaf_count,
        min_samples_leaf=1,
        l2_regularization=0,
        early_stopping=False,
    ).fit(x, np.repeat(np.arange(leaf_count), 4))
    thresholds = (levels[:-1] + levels[1:]) / 2
    values = np.append(list_neighbors(thresholds), [-np.inf, np.inf])
    if row_count == 1:
        predicted = [model.predict(np.array([[value]]))[0] for value in values]
    else:
        values = np.resize(values, row_count)
        predicted = model.predict(values[:, None])
    np.testing.assert_allclose(predicted, np.searchsorted(thresholds, values), atol=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_wide_table_gives_the_same_bits_in_every_layout_and_batch_size(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1200, 60)).astype(np.float32).astype(float)
    x[:, 5] = rng.integers(300, size=len(x))
    y = x[:, 0] + x[:, 1] * x[:, 2] + x[:, 5] % 2 + rng.normal(size=len(x)) > 0
    frame = pl.DataFrame(x, schema=[f"c{index}" for index in range(60)])
    model = MODELS[name]().set_params(categorical_features=[5], random_state=0).fit(frame, y)
    x[rng.random(x.shape) < 0.02] = np.nan
    x[::7, 5] += 1000
    frame = pl.DataFrame(x, schema=frame.columns)
    expected = model.predict_proba(frame)
    for count in (2, 600):
        for X in (frame[:count], frame[:count].to_pandas(), frame[:count, ::-1]):
            np.testing.assert_array_equal(model.predict_proba(X), expected[:count])
    for row in range(25):
        single = frame[row]
        for X in (single, single[:, ::-1], single.to_pandas(), single.row(0, named=True)):
            np.testing.assert_array_equal(model.predict_proba(X)[0], expected[row])
    positional = model._copy_without_name_warnings()
    for X in (x, np.asfortranarray(x), x.astype(np.float32), x[:1], x[:1].astype(object)):
        np.testing.assert_array_equal(positional.predict_proba(X), expected[: len(X)])


@pytest.mark.parametrize("offset", [0, 10**6, 2**60, 0.5])
def test_splits_on_many_levels_reproduce_each_level(offset):
    rng = np.random.default_rng(0)
    is_high = rng.random(600) < 0.5
    codes = np.repeat(np.arange(600), 12)
    x = np.column_stack([codes, codes[::-1]]) + offset
    model = dw.BoostingRegressor(n_estimators=40, categorical_features=[0, 1], early_stopping=False)
    predicted = model.fit(x, is_high[codes] + rng.normal(size=len(x)) / 10).predict(x)
    np.testing.assert_array_equal(predicted > 0.5, is_high[codes])
    for row in range(0, len(x), 499):
        assert model.predict(x[row : row + 1])[0] == predicted[row]


def test_an_unused_column_is_still_checked_in_a_single_row():
    x = np.linspace(0, 1, 200)
    day = datetime.date(2024, 1, 1)
    frame = pl.DataFrame({"x": x, "number": 1.0, "day": day})
    model = dw.BoostingRegressor(n_estimators=3).fit(frame, x)
    with pytest.raises(ValueError, match='"day" held dates'):
        model.predict({"x": 0.5, "number": 1.0, "day": 3.0})
    with pytest.raises(ValueError, match='"number" held numbers'):
        model.predict(pl.DataFrame({"x": 0.5, "number": "abc", "day": None}))
    with pytest.raises(ValueError, match='lacks the column "number"'):
        model.predict(pd.DataFrame({"x": [0.5], "day": [np.nan]}))
    with pytest.raises(ValueError, match="two columns named"):
        model.predict(pd.DataFrame([[0.5, 0.7, 1, np.nan]], columns=["x", "x", "number", "day"]))


def test_a_dict_of_numpy_scalars_and_times_matches_its_row_in_a_batch():
    rng = np.random.default_rng(0)
    days = np.datetime64("2024-01-01") + rng.integers(300, size=400)
    columns = {
        "day": days,
        "id": 2**60 + rng.integers(8, size=400),
        "size": rng.random(400, np.float32),
        "is_new": rng.random(400) < 0.5,
        "color": rng.choice(["red", "green"], 400),
    }
    y = days.astype(int) / 50 + columns["id"] % 8 + columns["size"] + columns["is_new"]
    model = dw.BoostingRegressor(n_estimators=20).fit(columns, y + (columns["color"] == "red"))
    expected = model.predict(columns)
    for row in range(20):
        record = {name: values[row] for name, values in columns.items()}
        assert model.predict(record)[0] == expected[row]
        assert model.predict({**record, "day": days[row].item()})[0] == expected[row]


@pytest.mark.parametrize("separator", [" ", "T"])
def test_iso_strings_are_the_times_that_they_denote(separator):
    seconds = np.random.default_rng(0).integers(-(10**9), 2 * 10**9, 300)
    times = np.concatenate([seconds, seconds + 1]).astype("datetime64[s]")
    model = dw.HonestTreeRegressor().fit({"time": times}, times.astype(float))
    texts = np.char.replace(times.astype(str), "T", separator)
    np.testing.assert_array_equal(model.predict({"time": texts}), model.predict({"time": times}))
    for text in ("2023-02-29", "2024-01-31 24:00:00", "2024-13-01"):
        with pytest.raises(ValueError, match=text):
            model.predict({"time": text})


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical])
def test_a_text_column_of_mostly_distinct_values_keeps_its_rows(dtype):
    numbers = pl.Series(np.random.default_rng(0).integers(10**5, size=30_000)).scatter([3, 8], None)
    model = dw.BoostingRegressor(n_estimators=5).fit({"x": numbers[10:500]}, numbers[10:500])
    texts = pl.DataFrame({"x": numbers.cast(pl.String).cast(dtype)})
    np.testing.assert_array_equal(model.predict(texts), model.predict({"x": numbers}))
