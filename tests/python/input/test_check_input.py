"""`check_input` agrees with counts of the same values in Polars."""

import datetime as dt
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import densewood as dw
from support.estimators import ALL_CASES, make_mixed_data, parametrize_cases

SAVED_DIRECTORY = Path(__file__).parents[2] / "saved" / "v1"


def make_table(row_count, seed):
    """The mixed data, with a date, a constant label and a column without values."""
    X, signal = make_mixed_data(row_count, seed)
    days = np.datetime64("2020-01-01") + np.random.default_rng(seed).integers(0, 3000, row_count)
    return X.with_columns(day=days, country=pl.lit("fr"), empty=pl.lit(None, pl.Float64)), signal


def count_fractions(training, new):
    """The reference implementation, for one column."""
    if training.dtype == pl.Boolean:
        training, new = training.cast(pl.Int8), new.cast(pl.Int8)
    is_ordered = training.dtype != pl.String and training.count() > 0
    is_outside = ~new.is_between(training.min(), training.max()) if is_ordered else None
    is_unseen = None if is_ordered else ~new.is_in(training.drop_nulls().to_list())
    return {
        "column": new.name,
        "missing": new.null_count() / len(new),
        "unseen": 0.0 if is_ordered else is_unseen.sum() / len(new),
        "out_of_range": is_outside.sum() / len(new) if is_ordered else 0.0,
        "training_missing": training.null_count() / len(training),
    }


@parametrize_cases(ALL_CASES)
def test_fractions_match_reference(case, tmp_path):
    X, signal = make_table(300, 0)
    case.fit(X, signal).save(tmp_path / "model.dw")
    new = make_table(600, 5)[0].with_columns(
        pl.col("size") * 2,
        pl.col("day") + dt.timedelta(200),
        pl.col("town").replace({"a": "island", "b": None}),
        country=pl.when(pl.col("garden")).then(pl.lit("de")).otherwise("country"),
        empty=pl.col("size"),
    )
    expected = pl.DataFrame([count_fractions(X[name], new[name]) for name in X.columns])
    model = dw.load(tmp_path / "model.dw")
    assert_frame_equal(model.check_input(new.select(new.columns[::-1])), expected)
    assert_frame_equal(model.check_input(new.to_pandas()), expected)
    own = model.check_input(X)
    assert own["missing"].equals(own["training_missing"])
    assert own["unseen"].sum() == own["out_of_range"].sum() == 0
    assert model.check_input(X.clear())["missing"].sum() == 0


def test_markers_are_missing_and_words_are_unseen():
    model = dw.BoostingRegressor().fit({"x": [f"{row}.5" for row in range(99)] + ["?"]}, range(100))
    check = model.check_input({"x": ["n/a", "n/a", "pending", "1e3", "3"]})
    assert check.row(0) == ("x", 0.4, 0.2, 0.2, 0.01)


def test_rows_of_weight_zero_are_not_training_data():
    X = {"x": [1.0, 2.0, 50.0, None], "years": [1.0, 2.0, 50.0, 3.0]}
    model = dw.BoostingRegressor(exposure="years").fit(X, [1, 2, 3, 4], [1, 1, 0, 0])
    assert model.check_input(X).rows() == [("x", 0.25, 0, 0.25, 0), ("years", 0, 0, 0.5, 0)]


def test_unreadable_column_raises_same_error_as_prediction():
    model = dw.BoostingRegressor().fit({"x": range(50)}, range(50))
    with pytest.raises(ValueError, match='"x" held numbers'):
        model.check_input({"x": dt.date(2020, 1, 1)})


def test_format_1_model_has_no_training_statistics():
    model = dw.load(SAVED_DIRECTORY / "PartitionForestRegressor-centred.dw")
    check = model.check_input(dict.fromkeys(model.feature_names_in_))
    assert (check["missing"] == 1).all()
    assert check["out_of_range"].count() == check["training_missing"].count() == 0
