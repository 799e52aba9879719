"""Results are bitwise identical for any container, column order or memory layout.

Unsupported shapes and types are rejected.
"""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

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

# Multiples of 1/8, which every float type represents exactly.
X_DENSE = np.random.default_rng(0).integers(-40, 40, (120, 3)) / 8
SIGNAL = add_noise(X_DENSE[:, 0] - X_DENSE[:, 2])


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def make_unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def make_strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


LAYOUTS = [
    np.asfortranarray,
    make_strided,
    lambda array: array[::-1].copy()[::-1],
    make_read_only,
    make_unaligned,
    lambda array: array.astype(">f8"),
    lambda array: array.astype(np.float32),
    lambda array: array.astype(np.float16),
    lambda array: array.astype(np.longdouble),
    lambda array: array.astype(object),
    np.ma.masked_array,
    np.ndarray.tolist,
]


def test_single_row_and_batch_predictions_are_bitwise_identical(case):
    model, X = get_fitted_model(case), make_mixed_data(1100, seed=5)[0]
    batch = predict_all(model, X)
    for row in (0, 7, 8, 255, 256, 1023, 1024, 1099):
        assert_bitwise_equal(predict_all(model, X[row]), batch[row : row + 1])


def test_every_array_layout_is_bitwise_identical_and_not_modified(case):
    model = case.fit(X_DENSE, SIGNAL)
    expected = predict_all(model, X_DENSE)
    for layout in LAYOUTS:
        X = layout(X_DENSE.copy())
        assert_bitwise_equal(predict_all(model, X), expected)
        assert_bitwise_equal(predict_all(case.fit(X, SIGNAL), X_DENSE), expected)
        np.testing.assert_array_equal(np.asarray(X, float), X_DENSE)


def test_outcomes_and_weights_accept_any_layout(case):
    y, weights = np.round(SIGNAL), np.arange(120.0) % 3
    y = np.column_stack([y, y**2]) if case.is_joint else y.clip(-1, 1)
    expected = predict_all(case.make_estimator().fit(X_DENSE, y, sample_weight=weights), X_DENSE)
    for layout in LAYOUTS:
        converted_y, converted_weights = layout(y.copy()), layout(weights.copy())
        model = case.make_estimator().fit(X_DENSE, converted_y, sample_weight=converted_weights)
        assert_bitwise_equal(predict_all(model, X_DENSE), expected)
        np.testing.assert_array_equal(np.asarray(converted_y, float), y)
        np.testing.assert_array_equal(np.asarray(converted_weights, float), weights)


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_every_table_container_is_bitwise_identical(case):
    X, signal = make_mixed_data()
    expected = predict_all(get_fitted_model(case), X)
    chunked = pl.concat(X.iter_slices(70), rechunk=False)
    shuffled_index = np.random.default_rng(0).permutation(len(X))
    for table in (
        chunked,
        chunked.to_arrow(),
        pl.concat([X[-3:], X, X[:2]], rechunk=True)[3:-2],
        X.lazy(),
        X.cast({"rooms": pl.UInt8, "garden": pl.Int16}).fill_null(np.nan),
        X.cast({"rooms": pl.Decimal(5, 2)}),
        X.to_pandas().convert_dtypes(),
        X.to_pandas().set_index(shuffled_index),
        X.to_pandas().astype(object),
        X.to_arrow().combine_chunks().to_batches()[0],
        X.to_dict(as_series=False),
        X.to_dict(),
        {name: column.to_numpy(dtype=object) for name, column in X.to_pandas().items()},
        X.to_pandas().to_records(index=False),
        pa.table(X.to_pandas().set_index(shuffled_index)),
        pa.table(X.to_pandas().set_index(pd.Index(signal, name="leak"))).to_batches()[0],
        X.rows(),
    ):
        assert_bitwise_equal(predict_all(get_fitted_model(case), table), expected)
        assert_bitwise_equal(predict_all(case.fit(table, signal), X), expected)


def test_columns_are_matched_by_name_or_rejected(case):
    model, X = get_fitted_model(case), make_mixed_data(30, seed=5)[0]
    expected, reordered = predict_all(model, X), X.select(X.columns[::-1])
    extra = reordered.with_columns(notes=pl.lit([1, 2]))
    for table in (reordered, reordered.to_pandas(), extra, extra.to_pandas(), extra.to_arrow()):
        assert_bitwise_equal(predict_all(model, table), expected)
    for incomplete in (X.drop("rooms"), X.rename({"rooms": "Rooms"}), extra.drop("rooms").lazy()):
        with pytest.raises(ValueError, match='lacks the column "rooms"'):
            predict_all(model, incomplete)
    with pytest.raises(ValueError, match="X has 3 features, but .* is expecting 4"):
        predict_all(model, np.zeros((2, 3)))
    with pytest.raises(ValueError, match='two columns named "rooms"'):
        predict_all(model, X.to_pandas()[[*X.columns, "rooms"]])


def test_integer_column_names_of_pandas_are_matched_by_name(case):
    X = pd.DataFrame(X_DENSE)
    model = case.fit(X, SIGNAL)
    assert_bitwise_equal(predict_all(model, X[[2, 0, 1]]), predict_all(model, X_DENSE))


def test_column_names_do_not_affect_model(case):
    X, signal = make_mixed_data()
    renamed = X.rename({"size": "^.*$", "rooms": "y", "garden": "", "town": "target_group"})
    assert_bitwise_equal(
        predict_all(case.fit(renamed, signal), renamed), predict_all(get_fitted_model(case), X)
    )


def test_empty_and_constant_columns_do_not_affect_model(case):
    X, signal = make_mixed_data()
    padded = X.with_columns(
        nothing=None, nan=np.nan, blank=pl.lit(None, pl.String), one=1, word=pl.lit("same")
    )
    model = case.fit(padded, signal)
    assert_bitwise_equal(predict_all(model, padded), predict_all(get_fitted_model(case), X))
    assert not model.feature_importances_[4:].any()
    filled = padded.with_columns(nothing=pl.lit("text"), nan=2.0, one=5)
    assert_bitwise_equal(predict_all(model, filled), predict_all(model, padded))


def test_uninformative_features_give_constant_prediction(case):
    X = pl.DataFrame({"nothing": [None] * 200, "one": 1.0})
    predictions = predict_signal(case.fit(X, add_noise(np.tile([1, 1, 1, -1], 50))), X)
    assert np.ptp(predictions) == 0
    assert predictions[0] == pytest.approx(0.5, abs=0.25)


def test_nested_columns_and_sparse_matrices_are_rejected(case):
    X, signal = make_mixed_data()
    for nested in (pl.concat_list("rooms"), pl.struct("rooms"), pl.concat_arr("rooms")):
        with_nested = X.with_columns(rooms=nested)
        for table in (with_nested, with_nested.to_pandas(), with_nested.to_arrow()):
            with pytest.raises(TypeError, match="column 'rooms' holds"):
                case.fit(table, signal)
            with pytest.raises(TypeError, match="column 'rooms' holds"):
                predict_all(get_fitted_model(case), table)
    with pytest.raises(TypeError, match=r"pass X.toarray\(\)"):
        case.fit(sparse.csr_matrix(X_DENSE), SIGNAL)


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_zero_rows_give_empty_prediction_and_fit_error(case):
    model, X = get_fitted_model(case), make_mixed_data()[0]
    column_count = predict_all(model, X[0]).shape[1]
    empty_arrow_table = pa.table(dict.fromkeys(X.columns, ()))
    for empty in (X.clear(), X.clear().to_pandas(), empty_arrow_table, np.empty((0, 4))):
        assert predict_all(model, empty).shape == (0, column_count)
        assert len(model.predict(empty)) == 0
        with pytest.raises(ValueError, match="no rows"):
            case.fit(empty, [])


def test_dict_and_structured_array_accept_same_types_as_data_frame(case):
    seconds = np.array([1, 2, 3] * 40, "M8[s]")
    columns = {"a": [1, 2.5, None] * 40, "b": ["a", np.nan, "b", "b"] * 30, "c": seconds, "d": 1}
    frame = pd.DataFrame(columns)
    model = case.fit(frame, SIGNAL)
    for table in (columns, frame.to_records(index=False)):
        assert_bitwise_equal(predict_all(case.fit(table, SIGNAL), table), predict_all(model, frame))
    with pytest.raises(ValueError, match="column 'c' has 2 rows, but those before have 120"):
        predict_all(model, {**columns, "c": seconds[:2]})


def test_list_of_masked_rows_keeps_masks(case):
    masked = np.ma.masked_greater(X_DENSE, 3)
    model = case.fit(masked.filled(np.nan), SIGNAL * np.where(masked.mask[:, 0], -1, 1))
    for rows in (masked, list(masked)):
        assert_bitwise_equal(predict_all(model, rows), predict_all(model, masked.filled(np.nan)))


@pytest.mark.parametrize("name", ["*", "^a.*$"])
def test_regex_like_names_work_for_any_dtype_in_long_and_lazy_frames(case, name):
    rows = np.arange(1200) % 3
    for values in (
        pl.Series(["a", "b", None]),
        pl.Series([2**60, 2**60 + 1, None]),
        pl.Series([2**63, 2**63 + 1, None], dtype=pl.Int128),
    ):
        simple_name, regex_name = (
            pl.DataFrame({key: values[rows], "ab": 1}) for key in ("x", name)
        )
        expected = predict_all(case.fit(simple_name, rows - 0.5), simple_name)
        wider = regex_name.hstack([pl.Series("abc", rows)])
        assert_bitwise_equal(predict_all(case.fit(regex_name, rows - 0.5), wider.lazy()), expected)
