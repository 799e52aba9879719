"""Polars expressions from `dw.expr` match the estimator's methods, in every query context."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

import densewood as dw
from support.estimators import (
    ALL_CASES,
    FOREST_REGRESSOR,
    SINGLE_OUTPUT_CASES,
    TREE_CLASSIFIER,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
)

X, SIGNAL = make_mixed_data(200, seed=5)
FRAME = X.with_columns(y=SIGNAL, notes=pl.lit(["a list, which no model reads"]))


def list_expressions(model):
    """Each expression that `model` supports, paired with its expected values."""
    expr = dw.expr(model)
    if hasattr(model, "predict_proba"):
        probabilities = model.predict_proba(X)
        return [
            (expr.predict(), model.predict(X)),
            (expr.proba(), probabilities),
            (expr.proba("yes").alias("yes"), probabilities[:, 1]),
        ]
    means = model.predict(X)
    means = means if means.ndim == 1 else model.predict_frame(X).to_numpy()
    pairs = [(expr.mean(), means), (expr.predict(), means)]
    if hasattr(model, "confidence_interval"):
        pairs.append((expr.confidence_interval(0.8), model.confidence_interval(X, 0.8)))
    if hasattr(model, "predict_distribution") and means.ndim == 1:
        dist = model.predict_distribution(X)
        pairs += [
            (expr.quantile(0.9), dist.ppf(0.9)),
            (expr.quantile([0.9, 0.1]), dist.quantile([0.9, 0.1])),
            (expr.interval(0.8), dist.interval(0.8)),
            (expr.cdf(pl.col("y") + 1), dist.cdf(SIGNAL + 1)),
            (expr.sf(0), dist.sf(0)),
            (expr.logpdf("y"), dist.logpdf(SIGNAL)),
        ]
    return pairs


@parametrize_cases(ALL_CASES)
def test_expressions_match_estimator_methods_in_every_engine(case):
    expressions, arrays = zip(*list_expressions(get_fitted_model(case)), strict=True)
    eager, query = FRAME.select(expressions), FRAME.lazy().select(expressions)
    for column, expected in zip(eager, arrays, strict=True):
        actual = column.struct.unnest() if column.dtype == pl.Struct else column
        np.testing.assert_array_equal(actual.to_numpy(), expected)
    assert query.collect_schema() == eager.schema
    assert_frame_equal(query.collect(), eager, check_exact=True)
    assert_frame_equal(query.collect(engine="streaming"), eager, check_exact=True)
    assert_frame_equal(FRAME.clear().select(expressions), eager.clear())


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_filters_groups_and_windows_match_stored_column(engine):
    expr = dw.expr(get_fitted_model(FOREST_REGRESSOR))
    for expression in (expr.quantile(0.9), expr.cdf("y"), expr.interval().struct.field("low")):
        frame = FRAME.with_columns(stored=expression).lazy()
        for query in (
            lambda value, table=frame: table.filter(value > 0.5),
            lambda value, table=frame: table.select(a=value.max().over("town")),
            lambda value, table=frame: table.select(a=pl.when("garden").then(value)),
            lambda value, table=frame: table.group_by("town").agg(a=value.max()).sort("town"),
            lambda value, table=frame: table.group_by("rooms").agg(a=value.sort()).sort("rooms"),
            lambda value, table=frame: table.group_by(a=value > 0.5).len().sort("a"),
        ):
            assert_frame_equal(
                query(expression).collect(engine=engine), query(pl.col("stored")).collect()
            )


def test_file_is_scored_in_batches_from_required_columns_only(tmp_path, monkeypatch):
    model, batch_shapes = get_fitted_model(TREE_CLASSIFIER), []
    long_frame = pl.concat([FRAME] * 2_000)
    long_frame.write_parquet(tmp_path / "in.parquet", row_group_size=20_000)
    expected, original_method = (
        np.tile(model.predict_proba(X)[:, 1], 2_000),
        type(model).predict_proba,
    )

    def record_batch_shape(self, batch):
        batch_shapes.append(batch.shape)
        return original_method(self, batch)

    monkeypatch.setattr(type(model), "predict_proba", record_batch_shape)
    query = pl.scan_parquet(tmp_path / "in.parquet").select(dw.expr(model).proba("yes"))
    assert "PROJECT 4/6 COLUMNS" in query.explain()
    query.sink_parquet(tmp_path / "out.parquet")
    np.testing.assert_array_equal(pl.read_parquet(tmp_path / "out.parquet")["proba"], expected)
    assert max(batch_shapes) <= (len(long_frame) / 2, 4)


def test_missing_point_gives_null():
    frame = X[:3].with_columns(y=pl.Series([None, np.nan, 0.5]))
    actual = frame.select(dw.expr(get_fitted_model(FOREST_REGRESSOR)).cdf("y")).to_series()
    assert actual.is_null().to_list() == [True, True, False]


def test_interval_expression_uses_calibration():
    model = FOREST_REGRESSOR.fit(*make_mixed_data()).calibrate(X, 3 * SIGNAL)
    actual = X.select(dw.expr(model).interval(0.8)).unnest("interval").to_numpy()
    np.testing.assert_array_equal(actual, model.predict_interval(X, 0.8))
    assert not np.array_equal(actual, model.predict_distribution(X).interval(0.8))


def test_columns_can_be_renamed_or_have_regex_like_names():
    expected = get_fitted_model(FOREST_REGRESSOR).predict(X)
    unusual_names = ["*", "^.*$", "points", "features"]
    renamed = X.rename(dict(zip(X.columns, unusual_names, strict=True))).with_columns(extra=1)
    train, signal = make_mixed_data()
    for expr in (
        dw.expr(get_fitted_model(FOREST_REGRESSOR), columns=unusual_names),
        dw.expr(FOREST_REGRESSOR.fit(train.rows(), signal), columns=unusual_names),
        dw.expr(
            FOREST_REGRESSOR.fit(
                train.rename(dict(zip(X.columns, unusual_names, strict=True))), signal
            )
        ),
    ):
        np.testing.assert_array_equal(renamed.select(expr.mean()).to_series(), expected)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_model_fitted_on_array_reads_same_columns_in_group_by(engine):
    features = X.select("rooms", "size")
    model = FOREST_REGRESSOR.fit(features.to_numpy(), SIGNAL)
    distribution, expr = model.predict_distribution(features.to_numpy()), dw.expr(model)

    def aggregate(frame, expression):
        query = frame.lazy().group_by("rooms").agg(result=expression.max())
        return query.sort("rooms").collect(engine=engine)

    for expression, values in [
        (expr.mean(), model.predict(features.to_numpy())),
        (expr.cdf(0), distribution.cdf(0)),
    ]:
        expected = aggregate(features.with_columns(stored=values), pl.col("stored"))
        assert_frame_equal(aggregate(features, expression), expected)
        for frame in (features.with_columns(y=SIGNAL), features.select("rooms")):
            with pytest.raises(ValueError, match=r"array of 2 columns.*columns=\["):
                aggregate(frame, expression)


def test_refitting_model_does_not_change_existing_expression():
    model = FOREST_REGRESSOR.fit(*make_mixed_data())
    mean, expected = dw.expr(model).mean(), model.predict(X)
    model.fit(X, -SIGNAL)
    np.testing.assert_array_equal(X.select(mean).to_series(), expected)


def test_invalid_request_raises_error_when_expression_is_built():
    forest, classifier = (
        dw.expr(get_fitted_model(FOREST_REGRESSOR)),
        dw.expr(get_fitted_model(TREE_CLASSIFIER)),
    )
    for build_expression, error, message in [
        (lambda: dw.expr(FOREST_REGRESSOR.make_estimator()), NotFittedError, "not fitted"),
        (lambda: dw.expr(get_fitted_model(FOREST_REGRESSOR), ["size"]), ValueError, "1 names"),
        (lambda: forest.quantile(1.5), ValueError, "level"),
        (lambda: forest.interval(90), ValueError, "coverage"),
        (forest.proba, TypeError, "predict_proba"),
        (classifier.mean, TypeError, "classifier"),
        (lambda: classifier.proba("maybe"), ValueError, "not one of"),
    ]:
        with pytest.raises(error, match=message):
            build_expression()


@parametrize_cases(
    [case for case in SINGLE_OUTPUT_CASES if hasattr(case.make_estimator(), "predict_frame")]
)
def test_predict_frame_is_identical_for_every_input_library(case):
    model = get_fitted_model(case)
    for table in (X.to_pandas(), X.to_arrow(), FRAME.lazy()):
        assert_frame_equal(model.predict_frame(table), model.predict_frame(X), check_exact=True)


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("exposure", ["rooms", -3])
def test_invalid_exposure_gives_null_so_rows_can_be_filtered(engine, exposure):
    train, signal = make_mixed_data()
    counts = np.exp(signal).round()
    booster = dw.BoostingRegressor(loss="poisson", exposure=exposure, n_estimators=5)
    booster, forest = (
        booster.fit(train, counts),
        FOREST_REGRESSOR.fit(train, counts, exposure=exposure),
    )
    frame = X[:7].with_columns(rooms=pl.Series([0.0, 2.0, -1.0, None, np.nan, np.inf, 1.0]))
    expr = dw.expr(forest)
    for expression in (dw.expr(booster).mean(), expr.quantile(0.9), expr.interval(), expr.cdf(1)):
        actual = frame.lazy().select(expression).collect(engine=engine).to_series()
        assert actual.is_not_null().arg_true().to_list() == [1, 6]
        assert actual.drop_nulls().equals(frame[[1, 6]].select(expression).to_series())
        assert frame[:1].select(expression).item() is None
    filtered = frame[:4].lazy().filter(pl.col("rooms") > 0).filter(dw.expr(booster).mean() > 0)
    assert_frame_equal(filtered.collect(engine=engine), frame[1])
