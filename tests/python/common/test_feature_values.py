"""Ordered feature values stay distinct and in order, at any magnitude and in any unit."""

from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from support.estimators import (
    ALL_CASES,
    add_noise,
    assert_bitwise_equal,
    parametrize_cases,
    predict_all,
    predict_signal,
)

pytestmark = parametrize_cases(ALL_CASES)

MAX_FLOAT = np.finfo(float).max
TIMESTAMP_NS = 1_700_000_000_000_000_000
ADJACENT_VALUES = {
    "tiny": pl.Series([0.0, 1e-17]),
    "denormal": pl.Series([-5e-324, 0.0, 5e-324]),
    "next float": pl.Series([1.0, np.nextafter(1, 2), np.nextafter(np.nextafter(1, 2), 2)]),
    "huge": pl.Series([-MAX_FLOAT, -1e308, 1e308, MAX_FLOAT]),
    "infinite": pl.Series([-np.inf, -MAX_FLOAT, MAX_FLOAT, np.inf]),
    "both infinities": pl.Series([-np.inf, np.inf]),
    "nanoseconds": pl.Series([TIMESTAMP_NS, TIMESTAMP_NS + 1, TIMESTAMP_NS + 2]).cast(
        pl.Datetime("ns")
    ),
    "int64": pl.Series([-(2**63), -(2**63) + 1, 2**63 - 2, 2**63 - 1]),
    "int64 and null": pl.Series([2**60, 2**60 + 1, None]),
    "uint64": pl.Series([2**64 - 2, 2**64 - 1], dtype=pl.UInt64),
    "int128": pl.Series([2**63, 2**63 + 1, None], dtype=pl.Int128),
    "decimals": pl.Series([Decimal(10**18 + step) for step in range(3)], dtype=pl.Decimal(38, 0)),
    "decimals with scale": pl.Series(
        [Decimal(10**19), Decimal(10**19 + 1)], dtype=pl.Decimal(38, 2)
    ),
    "dates": pl.Series([date(1, 1, 1), date(2024, 2, 29), date(9999, 12, 31)]),
    "durations": pl.Series([timedelta(microseconds=-1), timedelta(0), timedelta(days=10**6)]),
}


@pytest.mark.parametrize("name", ADJACENT_VALUES)
def test_adjacent_values_stay_distinct(case, name):
    values = ADJACENT_VALUES[name].to_frame("x")
    rows = np.arange(120 * len(values)) % len(values)
    model = case.fit(values[rows], add_noise((-1.0) ** rows))
    assert (predict_signal(model, values) * (-1.0) ** np.arange(len(values)) > 0.3).all()


def test_negative_zero_equals_zero(case):
    x = np.tile([-0.0, 0.0, 1.0], 100)[:, None]
    model = case.fit(x, add_noise(np.tile([-1, 1, 1], 100)))
    assert_bitwise_equal(predict_all(model, [[-0.0]]), predict_all(model, [[0.0]]))


def test_same_instant_gives_same_prediction_in_any_unit_and_time_zone(case):
    hours = pl.datetime_range(datetime(2024, 3, 25), datetime(2024, 4, 5), "1h", eager=True)
    X = hours.dt.replace_time_zone("UTC").to_frame("at")
    model = case.fit(X, add_noise(np.linspace(-2, 2, len(X))))
    expected, timestamp = predict_all(model, X), pl.col("at")
    for table in (
        X.select(timestamp.dt.cast_time_unit("ns")),
        X.select(timestamp.dt.cast_time_unit("ms")),
        X.select(timestamp.dt.convert_time_zone("Europe/Berlin")),
        X.select(timestamp.dt.convert_time_zone("Asia/Tokyo")).to_pandas(),
        X.to_pandas().astype("datetime64[s, UTC]"),
        X.to_arrow().cast(pa.schema({"at": pa.timestamp("s", "+05:30")})),
        X.to_pandas().astype(pd.ArrowDtype(pa.timestamp("us", "+05:30"))),
        pd.DataFrame(
            {"at": X.select(timestamp.dt.convert_time_zone("Asia/Tokyo"))["at"].to_list()},
            dtype=object,
        ),
    ):
        assert_bitwise_equal(predict_all(model, table), expected)
    with pytest.raises(ValueError, match='"at" held datetimes with a time zone'):
        predict_all(model, hours.to_frame("at"))


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_date_equals_its_midnight(case):
    days = pl.date_range(date(2024, 1, 1), date(2024, 8, 1), eager=True).to_frame("day")
    model = case.fit(days, add_noise(np.linspace(-2, 2, len(days))))
    for table in (days.cast(pl.Datetime("us")), days.to_pandas(), days.to_numpy()):
        assert_bitwise_equal(predict_all(model, table), predict_all(model, days))


@pytest.mark.parametrize(
    ("fit_dtype", "predict_dtype"),
    [(pl.Date, pl.String), (pl.String, pl.Int64), (pl.Date, pl.Int32), (pl.Int64, pl.Duration)],
)
def test_column_with_changed_dtype_raises_error_with_its_name(case, fit_dtype, predict_dtype):
    X = pl.DataFrame({"other": np.zeros(40), "code": np.arange(40) % 4})
    model = case.fit(X.cast({"code": fit_dtype}), np.arange(40) % 4 - 1.5)
    with pytest.raises(ValueError, match='column "code" held .* in the fit and holds'):
        predict_all(model, X.cast({"code": predict_dtype}))


def test_wide_decimals_stay_distinct_in_every_library(case):
    values = [Decimal(10**18), Decimal(10**18 + 1), None] * 100
    X = pl.DataFrame({"x": pl.Series(values, dtype=pl.Decimal(38, 0))})
    model = case.fit(X, add_noise(np.tile([1, -1, 1], 100)))
    for table in (
        pd.DataFrame({"x": values}),
        pa.table({"x": pa.array(values, pa.decimal256(50))}),
    ):
        assert_bitwise_equal(predict_all(model, table), predict_all(model, X))


def test_datetime_objects_do_not_overflow(case):
    datetimes = [datetime(2020, 1, 1), datetime(2021, 1, 1), datetime(9999, 12, 31)] * 100
    X, signal = pl.DataFrame({"at": datetimes}), add_noise(np.tile([-1, -1, 1], 100))
    model, nanosecond_timestamp = case.fit(X, signal), pd.Timestamp(datetimes[0]).as_unit("ns")
    mixed = pd.DataFrame({"at": pd.Series([nanosecond_timestamp, *datetimes[1:]], dtype=object)})
    assert_bitwise_equal(predict_all(model, mixed), predict_all(model, X))
    for out_of_range in (
        [nanosecond_timestamp + pd.Timedelta(1), datetimes[2]],
        [timedelta(1), timedelta.max],
    ):
        with pytest.raises(
            ValueError, match="column 'at' holds 9999.* out of range at the precision"
        ):
            case.fit({"at": out_of_range * 150}, signal)
