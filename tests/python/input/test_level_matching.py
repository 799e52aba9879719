"""Other spellings of a label find its level, and ordered categoricals keep their order."""

import pickle
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import densewood as dw
from support.estimators import (
    ALL_CASES,
    add_noise,
    assert_bitwise_equal,
    parametrize_cases,
    predict_all,
)

TOWNS = ["coast", "São Paulo", "Straße", "hill"]
GRADES = list("qwertyuiop")
#: The eighth grade has no rows.
RANKS = np.random.default_rng(0).choice([0, 1, 2, 3, 4, 5, 6, 8, 9], 200)
RANK_SIGNAL = add_noise(RANKS / 2 - 2)


def build_grades(ranks, levels=GRADES):
    return pd.DataFrame({"grade": pd.Categorical.from_codes(ranks, levels, ordered=True)})


def fit_towns(towns):
    codes = np.arange(200) % len(towns)
    return dw.HonestTreeRegressor().fit({"town": np.array(towns)[codes]}, add_noise(3 * codes))


@parametrize_cases(ALL_CASES)
def test_variant_of_label_gets_prediction_of_its_level(case):
    codes = np.arange(200) % 4
    model = case.fit({"town": np.array(TOWNS)[codes]}, add_noise(codes - 1.5))
    model = pickle.loads(pickle.dumps(model))
    expected = predict_all(model, {"town": TOWNS})
    for variants in (
        [town.upper() for town in TOWNS],
        [f"\u00a0{town}\t" for town in TOWNS],
        [unicodedata.normalize("NFD", town) for town in TOWNS],
        ["ｃｏａｓｔ", *TOWNS[1:]],
    ):
        assert_bitwise_equal(predict_all(model, {"town": variants}), expected)


def test_variant_of_two_levels_is_unseen():
    model = fit_towns(["ab", "c", "AB", "d"])
    assert model.predict({"town": ["ab", "AB"]}) == pytest.approx([0, 6], abs=0.2)
    assert model.check_input({"town": ["Ab", "C"]})["unseen"].item() == 0.5


def test_rare_variant_in_fit_joins_its_level():
    towns = np.array(TOWNS * 50, dtype=object)
    y, retyped = add_noise(np.arange(200) % 4), towns.copy()
    retyped[[0, 4, 3]] = ["Coast", " coast ", "HILL"]
    actual, expected = (dw.BoostingRegressor().fit({"town": x}, y) for x in (retyped, towns))
    assert_bitwise_equal(actual.predict({"town": retyped}), expected.predict({"town": towns}))


@parametrize_cases(ALL_CASES)
def test_ordered_categorical_gives_model_of_its_ranks(case):
    expected = predict_all(case.fit({"grade": RANKS}, RANK_SIGNAL), {"grade": [*range(10), None]})
    model = pickle.loads(pickle.dumps(case.fit(build_grades(RANKS), RANK_SIGNAL)))
    for X in (
        build_grades([*range(10), -1]),
        {"grade": [*map(str.upper, GRADES), "unknown grade"]},
    ):
        assert_bitwise_equal(predict_all(model, X), expected)


@pytest.mark.parametrize(
    "levels",
    [GRADES, range(10), [5, 3, 8, 1, 9, 2, 7, 0, 4, 6], pd.interval_range(0, 20, 10)],
    ids=["strings", "increasing numbers", "other numbers", "intervals"],
)
def test_order_is_read_from_every_container(levels):
    def fit_model(X):
        return dw.BoostingRegressor(n_estimators=10, monotonic_cst={"grade": 1}).fit(X, RANK_SIGNAL)

    expected = fit_model({"grade": RANKS}).predict({"grade": range(10)})
    X = build_grades(RANKS, levels)
    tables = [X, {"grade": X["grade"].array}, pa.table(X)]
    if levels is GRADES:
        tables.append(pl.DataFrame({"grade": X["grade"].tolist()}, {"grade": pl.Enum(GRADES)}))
        tables.append(pa.table(X).to_pandas(types_mapper=pd.ArrowDtype))
    for table in tables:
        assert_bitwise_equal(fit_model(table).predict(build_grades(range(10), levels)), expected)


def test_categorical_features_overrides_order():
    model = dw.BoostingRegressor(categorical_features=["grade"], monotonic_cst=[1])
    with pytest.raises(ValueError, match='"grade" holds categories'):
        model.fit(build_grades(RANKS), RANK_SIGNAL)


def test_rules_name_ordered_levels():
    tree = dw.HonestTreeRegressor(max_leaves=2).fit(build_grades(RANKS), add_noise(RANKS > 3))
    assert tree.leaves()["rule"].to_list() == ['grade <= "r"', 'grade > "r"']
