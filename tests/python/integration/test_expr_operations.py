"""Operations in expressions give the same results as on a `Distribution`."""

import pickle

import numpy as np
import polars as pl
import pytest

import densewood as dw

RNG = np.random.default_rng(0)
FRAME = pl.DataFrame({"size": RNG.uniform(size=300), "limit": RNG.integers(2, 9, 300)})
MODEL = dw.PartitionTreeRegressor().fit(FRAME.select("size"), RNG.normal(FRAME["size"], 0.5))


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_expression_matches_distribution(engine):
    paid = (2 * dw.expr(MODEL).truncate(upper=3).exp() - pl.col("size")).clip(0.5, "limit")
    paid = pickle.loads(pickle.dumps(paid))
    source = MODEL.predict_distribution(FRAME)
    expected = (2 * source.truncate(upper=3).exp() - FRAME["size"]).clip(0.5, FRAME["limit"])
    columns = [paid.mean(), paid.std(), paid.quantile(0.3), paid.sf("size"), paid.interval(0.8)]
    result = FRAME.lazy().select(columns).collect(engine=engine).unnest("interval")
    statistics = [expected.mean(), expected.std(), expected.ppf(0.3), expected.sf(FRAME["size"])]
    np.testing.assert_array_equal(result, np.column_stack([*statistics, expected.interval(0.8)]))
    assert result.columns == ["mean", "std", "q0.3", "sf", "low", "high"]


def test_std_needs_no_operation():
    expected = MODEL.predict_distribution(FRAME).std()
    np.testing.assert_array_equal(FRAME.select(dw.expr(MODEL).std())["std"], expected)


def test_missing_operand_gives_null():
    frame = pl.DataFrame({"size": [0.2, 0.4], "factor": [None, 2.0]})
    quantiles = (dw.expr(MODEL) * "factor").quantile([0.1, 0.9])
    assert frame.select(quantiles).to_series().is_null().to_list() == [True, False]
    assert frame[:1].select(quantiles).to_series().is_null().all()
    assert frame[:0].select(quantiles).height == 0


def test_array_operand_is_rejected():
    with pytest.raises(TypeError, match="got a ndarray"):
        dw.expr(MODEL) * np.ones(3)
