"""`explain` on every estimator, and the conversions, plots and expressions of its result."""

import datetime
import pickle
import sys

import numpy as np
import polars as pl
import pytest
from matplotlib import pyplot
from polars.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError

import densewood as dw
from support.estimators import (
    FOREST_REGRESSOR,
    SINGLE_OUTPUT_CASES,
    TREE_CLASSIFIER,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
)

X, SIGNAL = make_mixed_data()
ROWS, BACKGROUND = X[:6], X[100:115]


@pytest.fixture(autouse=True)
def close_figures():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def explanation():
    return get_fitted_model(FOREST_REGRESSOR).explain(X[:40], BACKGROUND, 0.9)


@parametrize_cases(SINGLE_OUTPUT_CASES)
def test_values_are_the_same_from_every_interface(case, tmp_path):
    model = get_fitted_model(case)
    expected = model.explain(ROWS, BACKGROUND)
    assert expected.feature_names == X.columns
    model.save(tmp_path / "model.dw")
    reordered = ROWS.with_columns(unused=1).to_pandas().iloc[:, ::-1]
    actual = dw.load(tmp_path / "model.dw").explain(reordered, BACKGROUND.to_pandas())
    np.testing.assert_array_equal(actual.values, expected.values)
    assert_frame_equal(actual.data, expected.data, check_dtypes=False)
    np.testing.assert_array_equal(model.explain(ROWS[5], BACKGROUND).values, expected.values[5:])
    assert model.explain(ROWS[:0], BACKGROUND).values.shape == (0, 4)
    query = ROWS.lazy().select(dw.expr(model).explain(BACKGROUND.lazy())).unnest("explanation")
    assert_frame_equal(query.collect(), expected.to_frame(), check_exact=True)


@parametrize_cases(SINGLE_OUTPUT_CASES)
def test_invalid_arguments_are_named(case):
    model = get_fitted_model(case)
    for arguments, message in [
        ({"background": BACKGROUND[:0]}, "background has no rows"),
        ({"background": BACKGROUND.drop("town")}, 'background is invalid: .*"town"'),
        ({"background": None}, "background is invalid"),
        ({"output": "median"}, "output must be .* got 'median'"),
        ({"output": [0.1, 0.5, 0.9]}, "output must be"),
        ({"outcome": "z"}, "outcome must be None"),
        ({"tolerance": -1}, "tolerance must be .* got -1"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.explain(ROWS, **{"background": BACKGROUND, **arguments})
    with pytest.raises(NotFittedError):
        case.make_estimator().explain(ROWS, BACKGROUND)


@pytest.mark.parametrize("output", [1.5, np.nan, True, (0.9, 0.1)], ids=str)
def test_invalid_levels_are_rejected(output):
    with pytest.raises(ValueError, match="output must be"):
        get_fitted_model(FOREST_REGRESSOR).explain(ROWS, BACKGROUND, output)


def test_expression_renames_columns_and_is_null_at_an_invalid_exposure():
    frame = X.select("size", years="rooms")
    model = dw.BoostingRegressor(exposure="years", n_estimators=5).fit(frame, SIGNAL)
    expected = model.explain(frame[:2], frame[100:]).values
    renamed = frame.rename({"size": "area"})
    rows = pl.concat([renamed[:2], renamed[:1].with_columns(years=pl.lit(0, pl.Int64))])
    for background in (frame[100:], renamed[100:].select("years", "area"), frame[100:].to_numpy()):
        expression = dw.expr(model, columns=["area", "years"]).explain(background)
        result = rows.select(expression).unnest("explanation")
        assert result.columns == ["area", "years"]
        assert result.rows() == [*map(tuple, expected), (None, None)]


def test_expression_validates_its_output_when_it_is_built():
    with pytest.raises(ValueError, match=r"classes \['no', 'yes'\], got 'maybe'"):
        dw.expr(get_fitted_model(TREE_CLASSIFIER)).explain(BACKGROUND, "maybe")


def test_data_is_a_copy_that_keeps_times():
    start = datetime.datetime(2024, 3, 1, 12)
    times = pl.Series([start + datetime.timedelta(hours=7 * row) for row in range(59)] + [None])
    frame = pl.DataFrame({"local": times}).with_columns(
        instant=times.dt.replace_time_zone("UTC"),
        date=times.dt.date(),
        time=times.dt.time(),
        duration=times - start,
    )
    model = dw.HonestTreeRegressor().fit(frame, SIGNAL[:60])
    explanation = model.explain(frame, frame)
    assert_frame_equal(explanation.data, frame)
    explanation.plot(), explanation.plot(-1)

    array = np.asfortranarray(np.random.default_rng(0).normal(size=(60, 2)))
    explanation = dw.HonestTreeRegressor().fit(array, SIGNAL[:60]).explain(array, array)
    expected, array[:] = array.copy(), 0
    np.testing.assert_array_equal(explanation.data, expected)
    assert explanation.feature_names == ["x0", "x1"]


def test_explanation_survives_pickling(explanation):
    restored = pickle.loads(pickle.dumps(explanation))
    assert repr(restored) == repr(explanation)
    assert_frame_equal(restored.to_frame(), explanation.to_frame())


def test_waterfall_leads_from_the_base_value_to_the_prediction(explanation):
    ax = explanation.plot(3, top=2)
    first, *_, last = ax.patches
    assert first.get_x() == pytest.approx(explanation.base_value)
    assert last.get_x() + last.get_width() == pytest.approx(explanation.predictions[3])
    assert first.get_width() == pytest.approx(max(explanation.values[3], key=abs))
    assert ax.get_yticklabels()[-1].get_text() == "2 other features"
    with pytest.raises(ValueError, match="row must be .* got 40"):
        explanation.plot(40)


def test_beeswarm_has_a_point_for_each_value(explanation):
    positions = explanation.plot().collections[0].get_offsets()
    np.testing.assert_array_equal(np.sort(positions[:, 0]), np.sort(explanation.values, axis=None))


def test_plots_draw_names_and_labels_literally():
    frame = pl.DataFrame({r"$\bad$": np.where(SIGNAL > 0, r"$\x$", r"$\y$"), "constant": 1})
    model = dw.BoostingClassifier(n_estimators=3).fit(frame, frame[:, 0])
    for row in (None, 0):
        model.explain(frame, frame).plot(row).figure.canvas.draw()


def test_shap_plots_accept_the_conversion(explanation):
    shap = pytest.importorskip("shap")
    converted = explanation.to_shap()
    np.testing.assert_allclose(
        converted.base_values + converted.values.sum(1), explanation.predictions
    )
    shap.plots.waterfall(converted[0], show=False)
    labels = [label.get_text() for label in pyplot.gcf().axes[0].get_yticklabels()]
    assert f"{X['town'][0]} = town" in labels
    for draw, argument in [
        (shap.plots.beeswarm, converted),
        (shap.plots.bar, converted),
        (shap.plots.scatter, converted[:, "town"]),
    ]:
        pyplot.figure()
        draw(argument, show=False)


def test_conversion_without_shap_names_the_package(explanation, monkeypatch):
    monkeypatch.setitem(sys.modules, "shap", None)
    with pytest.raises(ImportError, match="needs the shap package"):
        explanation.to_shap()
