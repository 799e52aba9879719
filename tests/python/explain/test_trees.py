"""The Shapley values of boosted and honest models equal those from the definition."""

import numpy as np
import polars as pl
import pytest

import densewood as dw
from support.estimators import make_mixed_data
from support.shapley import (
    assert_adds_up,
    assert_is_exact,
    compute_exact_values,
    compute_relative_error,
    make_interacting_data,
)

ROWS, BACKGROUND = slice(0, 4), slice(100, 180)


@pytest.mark.parametrize("terms", [(), ("exposure",), ("offset",), ("exposure", "offset")], ids=str)
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_boosted_score_is_exact_and_credits_exposure_and_offset(loss, terms):
    X, signal = make_mixed_data()
    rng = np.random.default_rng(1)
    X = X.with_columns(exposure=rng.uniform(0.2, 3, 300), offset=rng.normal(size=300))
    y = 50 * np.exp(signal / 2) * X["exposure"]
    model = dw.BoostingRegressor(loss=loss, n_estimators=20, **{term: term for term in terms})
    model.fit(X, y)
    predict = model.predict if loss == "squared_error" else lambda X: np.log(model.predict(X))
    explanation = model.explain(X[ROWS], X[BACKGROUND])
    assert_is_exact(explanation, predict, X[ROWS], X[BACKGROUND])
    assert all((explanation.to_frame()[term] != 0).all() for term in terms)


def test_boosted_classifier_explains_the_score_of_each_label():
    X, signal = make_mixed_data()
    rows, background = X[ROWS], X[BACKGROUND]
    binary = dw.BoostingClassifier(n_estimators=10, offset="rooms").fit(X, signal > 0)
    assert_is_exact(binary.explain(rows, background), binary.decision_function, rows, background)
    negated = binary.explain(rows, background, False)
    assert_is_exact(negated, lambda X: -binary.decision_function(X), rows, background)

    model = dw.BoostingClassifier(n_estimators=10).fit(X, np.digitize(signal, [-0.5, 1]) + 5)
    for label, index in [(5, 0), (6, 1), (None, 2)]:
        explanation = model.explain(rows, background, label)
        assert_is_exact(
            explanation,
            lambda X, index=index: model.decision_function(X)[:, index],
            rows,
            background,
        )


def test_deep_trees_with_many_bins_are_exact():
    X, y = make_interacting_data(12, 1500)
    model = dw.BoostingRegressor(
        n_estimators=2, max_leaves=None, min_samples_leaf=1, max_bins=600, early_stopping=False
    ).fit(X, y)
    assert_is_exact(model.explain(X[:1], X[BACKGROUND]), model.predict, X[:1], X[BACKGROUND])


def test_path_with_over_64_features_matches_the_closed_form():
    X = np.vstack([np.eye(100), np.zeros((100, 100))])
    y = X @ np.arange(100.0, 200.0)
    model = dw.BoostingRegressor(
        n_estimators=1, learning_rate=1, max_leaves=None, min_samples_leaf=1, early_stopping=False
    ).fit(X, y)
    differences = model.predict(X[:100]) - model.predict(X[-1:])
    assert (differences > 50).all()
    np.testing.assert_allclose(
        model.explain(X[:100], X[-1:]).values, np.diag(differences), atol=1e-9
    )
    assert_adds_up(model.explain(X, X), model.predict, X, X)


@pytest.mark.parametrize("empty_leaf", ["merge", "parent"])
@pytest.mark.parametrize(
    "estimator",
    [
        dw.HonestTreeRegressor(),
        dw.HonestForestRegressor(n_estimators=2),
        dw.HonestForestRegressor(n_estimators=20),
    ],
    ids=["tree", "2 trees", "20 trees"],
)
def test_honest_model_with_weights_and_empty_leaves_is_exact(estimator, empty_leaf):
    X, y = make_mixed_data()
    weights = np.random.default_rng(0).exponential(size=300)
    model = estimator.set_params(empty_leaf=empty_leaf, min_samples_leaf=2, honest_fraction=0.1)
    model.fit(X, y, weights)
    assert_is_exact(model.explain(X[ROWS], X[BACKGROUND]), model.predict, X[ROWS], X[BACKGROUND])


def test_nan_prediction_of_an_empty_leaf_is_an_error():
    X, y = make_mixed_data()
    model = dw.HonestTreeRegressor(empty_leaf="nan", min_samples_leaf=2, honest_fraction=0.1)
    with pytest.raises(ValueError, match="NaN for row .* empty_leaf"):
        model.fit(X, y).explain(X, X)


def test_wide_honest_forest_is_nearly_exact():
    X, y = make_interacting_data(11)
    model = dw.HonestForestRegressor(n_estimators=40).fit(X, y)
    rows, background = X[:2], X[100:115]
    explanation = model.explain(rows, background)
    assert_adds_up(explanation, model.predict, rows, background)
    expected = compute_exact_values(model.predict, rows, background)
    assert compute_relative_error(explanation.values, expected) < 0.01
    exact = model.explain(rows, background, tolerance=0)
    np.testing.assert_allclose(exact.values, expected, atol=1e-10)


@pytest.mark.parametrize("estimator_class", [dw.BoostingRegressor, dw.HonestForestRegressor])
def test_constant_model_has_zero_values(estimator_class):
    X = pl.DataFrame({"a": np.arange(30), "b": ["x"] * 30})
    explanation = estimator_class().fit(X, np.full(30, 7.0)).explain(X, X)
    assert (explanation.values == 0).all()
    assert explanation.base_value == pytest.approx(7)
