"""A list of dicts and an Arrow C stream give the results of the equivalent data frame."""

import datetime
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from support.estimators import (
    ALL_CASES,
    TREE_REGRESSOR,
    assert_bitwise_equal,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
)

X, SIGNAL = make_mixed_data()


class ArrowStream:
    """Exposes only the Arrow C stream of `source`."""

    def __init__(self, source):
        self._source = source

    def __arrow_c_stream__(self, requested_schema=None):
        return self._source.__arrow_c_stream__(requested_schema)


def create_single_use_stream(frame):
    return ArrowStream(frame.to_arrow().to_reader(max_chunksize=70))


@parametrize_cases(ALL_CASES)
@pytest.mark.parametrize("convert", [pl.DataFrame.to_dicts, create_single_use_stream])
def test_fit_and_prediction_match_data_frame(case, convert):
    model = case.fit(convert(X), SIGNAL)
    assert list(model.feature_names_in_) == X.columns
    reordered = X.select(*X.columns[::-1], unused=pl.lit([1, 2]))
    assert_bitwise_equal(predict_all(model, X), predict_all(get_fitted_model(case), X))
    np.testing.assert_array_equal(model.predict(convert(reordered)), model.predict(X))


@parametrize_cases(ALL_CASES)
def test_single_dict_matches_row_of_data_frame(case):
    model, rows = (
        get_fitted_model(case),
        X.filter(pl.col("size").is_null() | (pl.col("rooms") == 1))[:8],
    )
    for row, expected in zip(rows.to_dicts(), predict_all(model, rows), strict=True):
        numpy_scalars = {**row, "rooms": np.int32(row["rooms"]), "town": np.str_(row["town"])}
        for table in ({"unused": [], **row}, [row], numpy_scalars):
            assert_bitwise_equal(predict_all(model, table)[0], expected)


def test_omitted_key_is_a_missing_value():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(int(9 * value)) for value in SIGNAL]
    frame = X.with_columns(day=pl.Series([None, *days[1:]]))
    records = [
        {name: value for name, value in record.items() if value is not None}
        for record in frame.to_dicts()
    ]
    assert_bitwise_equal(
        predict_all(TREE_REGRESSOR.fit(records, SIGNAL), frame),
        predict_all(TREE_REGRESSOR.fit(frame, SIGNAL), records),
    )


def test_invalid_records_raise_errors_that_name_the_cause():
    model, record = get_fitted_model(TREE_REGRESSOR), X.row(0, named=True)
    with pytest.raises(ValueError, match="town"):
        model.predict(X.drop("town").to_dicts())
    with pytest.raises(TypeError, match="row 1 has type tuple"):
        model.predict([record, X.row(1)])
    with pytest.raises(TypeError, match="column 'size' holds list"):
        model.predict([{**record, "size": [1, 2]}])


def test_stream_keeps_pandas_index_and_categorical_metadata():
    frame = X.to_pandas().astype({"rooms": "category"}).set_axis(pd.Index(SIGNAL, name="id"))
    assert_bitwise_equal(
        predict_all(TREE_REGRESSOR.fit(ArrowStream(pa.table(frame)), SIGNAL), frame),
        predict_all(TREE_REGRESSOR.fit(frame, SIGNAL), frame),
    )


@pytest.mark.parametrize("has_pyarrow", [True, False])
def test_streams_are_read_as_features_and_outcome(has_pyarrow, monkeypatch):
    expected = get_fitted_model(TREE_REGRESSOR).predict(X)
    if not has_pyarrow:
        monkeypatch.setitem(sys.modules, "pyarrow", None)
    model = TREE_REGRESSOR.make_estimator().fit(ArrowStream(X), ArrowStream(pl.Series(SIGNAL)))
    np.testing.assert_array_equal(model.predict(ArrowStream(X)), expected)
