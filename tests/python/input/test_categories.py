"""Categories are matched by label, at any cardinality and from any data frame library."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from support.estimators import (
    ALL_CASES,
    add_noise,
    assert_bitwise_equal,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
    predict_signal,
)

pytestmark = parametrize_cases(ALL_CASES)


def test_frame_with_one_level_is_matched_by_label(case):
    model, X = get_fitted_model(case), make_mixed_data(seed=5)[0]
    only_c = X["town"] == "c"
    expected = predict_all(model, X)[only_c.to_numpy()]
    for dtype in (pl.String, pl.Categorical, pl.Enum(["c"]), pl.Enum(["z", "c", "a"])):
        assert_bitwise_equal(predict_all(model, X.filter(only_c).cast({"town": dtype})), expected)


def test_every_string_dtype_fits_same_model(case):
    X, signal = make_mixed_data()
    expected = predict_all(get_fitted_model(case), X)
    reversed_levels = ["unused", "d", "c", "b", "a"]
    for table in (
        X.cast({"town": pl.Categorical}),
        X.cast({"town": pl.Enum(reversed_levels)}),
        X.to_pandas().astype({"town": object}),
        X.to_pandas().astype({"town": "string"}),
        X.to_pandas().astype({"town": pd.CategoricalDtype(reversed_levels)}),
        X.to_pandas(use_pyarrow_extension_array=True),
        X.to_arrow(),
    ):
        assert_bitwise_equal(predict_all(case.fit(table, signal), X), expected)
        assert_bitwise_equal(predict_all(get_fitted_model(case), table), expected)


def test_long_and_short_frames_encode_labels_identically(case):
    model, X = get_fitted_model(case), make_mixed_data(1500, seed=5)[0]
    X = X.with_columns(town=pl.when(pl.col("rooms") > 1).then("town"))
    expected = np.vstack([predict_all(model, chunk) for chunk in X.iter_slices(500)])
    for dtype in (pl.String, pl.Categorical, pl.Enum(["d", "a", "c", "b"])):
        assert_bitwise_equal(predict_all(model, X.cast({"town": dtype})), expected)


def test_unseen_level_is_treated_as_missing(case):
    model, X = get_fitted_model(case), make_mixed_data(20, seed=5)[0]
    unseen = predict_all(model, X.with_columns(town=pl.lit("elsewhere")))
    assert np.isfinite(unseen).all()
    for null in (pl.lit(None), pl.lit(None, pl.String)):
        assert_bitwise_equal(predict_all(model, X.with_columns(town=null)), unseen)


def test_nulls_absent_from_training_go_to_larger_child(case):
    is_rare = np.arange(600) % 6 == 0
    signal = add_noise(np.where(is_rare, -1, 1))
    for common_value, rare_value in ((0.0, 1.0), (1.0, 0.0), ("a", "b"), ("b", "a")):
        X = pl.DataFrame({"x": np.where(is_rare, rare_value, common_value)})
        assert predict_signal(case.fit(X, signal), X.clear(1))[0] > 0.5


@pytest.mark.parametrize("level_count", [31, 32, 33, 63, 64, 65, 255, 256, 257, 5000])
def test_any_level_count_is_fitted(case, level_count):
    rng = np.random.default_rng(level_count)
    effect, labels = rng.choice([-1.0, 1.0], level_count), np.arange(level_count).astype(str)
    # An honest fit chooses splits on half of a level's rows.
    rows_per_level = 16 if level_count < 1000 or "Honest" in case.name else 6
    codes = rng.permutation(np.arange(level_count * rows_per_level) % level_count)
    fewer_trees = {"n_estimators": 4} if level_count > 1000 and "Forest" in case.name else {}
    model = case.fit(
        pl.DataFrame({"level": labels[codes]}), add_noise(effect[codes]), **fewer_trees
    )
    is_correct = np.sign(predict_signal(model, pl.DataFrame({"level": labels}))) == effect
    assert is_correct.mean() > 0.9


def test_id_column_does_not_reduce_accuracy(case):
    (X, signal), (X_test, truth) = make_mixed_data(), make_mixed_data(seed=5)
    with_ids = case.fit(X.with_columns(id=pl.format("row {}", pl.int_range(300))), signal)
    X_test = X_test.with_columns(id=pl.format("new {}", pl.int_range(300)))
    truth = np.sign(truth) if case.name.endswith("Classifier") else truth
    errors = [
        np.std(predict_signal(model, X_test) - truth)
        for model in (with_ids, get_fitted_model(case))
    ]
    assert errors[0] < 1.1 * errors[1]


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_numeric_categories_are_matched_by_value(case):
    codes = np.arange(400) % 8
    signal = add_noise(np.where(codes % 2, 1, -1))
    named = case.fit(pl.DataFrame({"store": codes}), signal, categorical_features=["store"])
    expected = predict_all(named, pl.DataFrame({"store": [3, 4]}))
    assert expected[0, 0] > expected[1, 0] + 0.5
    for table in ([[3.0], [4.0]], pd.DataFrame({"store": pd.Categorical([3, 4], [4, 3])})):
        assert_bitwise_equal(predict_all(named, table), expected)
    positional = case.fit(codes[:, None].astype(np.float32), signal, categorical_features=[0])
    assert_bitwise_equal(predict_all(positional, [[3], [4]]), expected)


def test_pandas_categorical_stays_categorical_in_arrow_and_dict(case):
    codes = np.arange(400) % 8
    signal = add_noise(np.where(codes % 2, 1, -1))
    for column in (
        pd.Categorical(codes, range(1, 8)),
        pd.cut(codes, range(8)).as_unordered(),
        pd.qcut(codes + np.linspace(0, 0.5, 400), 8).as_unordered(),
        pd.Categorical(pd.date_range("2020", periods=8)[codes]),
    ):
        X = pd.DataFrame({"store": column})
        model = case.fit(X, signal, max_leaves=3)
        assert (np.sign(predict_signal(model, X)) == np.sign(signal)).mean() > 0.95
        assert_bitwise_equal(predict_all(model, pa.table(X)), predict_all(model, X))
        for table in (pa.table(X), {"store": X["store"]}, {"store": column}):
            assert_bitwise_equal(
                predict_all(case.fit(table, signal, max_leaves=3), table), predict_all(model, X)
            )


def test_mixed_type_categories_are_matched_by_string_form(case):
    signal = add_noise(np.tile([1, -1, 1], 100))
    mixed = pd.DataFrame({"x": pd.Categorical([1, "a", 2.5] * 100)})
    strings = pl.DataFrame({"x": ["1", "a", "2.5"] * 100})
    assert_bitwise_equal(
        predict_all(case.fit(mixed, signal), mixed), predict_all(case.fit(strings, signal), strings)
    )
    with pytest.raises(ValueError, match="column 'x' has two categories with the same string"):
        case.fit(pd.DataFrame({"x": pd.Categorical([1, "1", 2] * 100)}), signal)
