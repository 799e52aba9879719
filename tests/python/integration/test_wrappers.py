"""Distributions and scores through scikit-learn's pipelines, searches and target transformers."""

import numpy as np
import pytest
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    PowerTransformer,
    QuantileTransformer,
    StandardScaler,
)

import densewood as dw
from densewood.metrics import neg_crps_scorer, neg_log_loss_scorer

RNG = np.random.default_rng(0)
X = RNG.uniform(size=(900, 2))
Y = RNG.lognormal(3 + X[:, 0], 0.5)
TRAIN, TEST = slice(700), slice(700, None)
TRANSFORMERS = {
    "log": FunctionTransformer(np.log, np.exp),
    "log10": FunctionTransformer(np.log10, lambda z: 10**z),
    "scaled log1p": make_pipeline(FunctionTransformer(np.log1p, np.expm1), StandardScaler()),
    "scaler": StandardScaler(),
    "sqrt": FunctionTransformer(np.sqrt, np.square),
    "reciprocal": FunctionTransformer(np.reciprocal, np.reciprocal),
    "box-cox": PowerTransformer("box-cox"),
    "quantile": QuantileTransformer(n_quantiles=20, output_distribution="normal"),
}


def create_tree():
    return dw.PartitionTreeRegressor(max_leaves=12)


def fit_transformed(transformer, y=Y):
    return TransformedTargetRegressor(create_tree(), transformer=transformer).fit(
        X[TRAIN], y[TRAIN]
    )


@pytest.mark.parametrize("transformer", TRANSFORMERS.values(), ids=TRANSFORMERS)
def test_scores_are_in_units_of_the_outcome(transformer):
    model, y = fit_transformed(transformer), Y[TEST]
    inner, levels = model.regressor_.predict_distribution(X[TEST]), (np.arange(2000) + 0.5) / 2000
    values = model.transformer_.inverse_transform(inner.quantile(levels).reshape(-1, 1))
    errors = y[:, None] - np.sort(values.reshape(len(y), -1), axis=1)
    crps = 2 * np.maximum(levels * errors, (levels - 1) * errors).mean()
    assert -neg_crps_scorer(model, X[TEST], y) == pytest.approx(crps, rel=1e-3)

    # The density is the slope of the CDF.
    below, above = (
        inner.cdf(model.transformer_.transform(y[:, None] + step)[:, 0]) for step in (-1e-6, 1e-6)
    )
    is_compared = (Y[TRAIN].min() < y) & (y < Y[TRAIN].max())
    expected = np.log(np.abs(above - below)[is_compared] / 2e-6).mean()
    score = neg_log_loss_scorer(model, X[TEST], y, sample_weight=is_compared)
    assert score == pytest.approx(expected, abs=1e-3)
    assert np.isfinite(neg_log_loss_scorer(model, X[TEST], y))


def test_log_loss_of_an_atom_has_no_jacobian():
    y = np.where(X[:, 1] < 0.4, 0, Y)
    model = fit_transformed(TRANSFORMERS["scaled log1p"], y)
    atom = model.transformer_.transform([[0.0]])[0, 0]
    expected = np.log(model.regressor_.predict_distribution(X[y == 0]).pmf(atom)).mean()
    assert neg_log_loss_scorer(model, X[y == 0], y[y == 0]) == pytest.approx(expected)


def test_nested_search_gives_quantiles():
    inner = Pipeline([("skip", "passthrough"), ("tree", create_tree())])
    logged = TransformedTargetRegressor(inner, func=np.log, inverse_func=np.exp)
    pipeline = Pipeline([("scale", StandardScaler()), ("model", logged)])
    grid = {"model__regressor__tree__max_leaves": [1, 12]}
    search = GridSearchCV(pipeline, grid, scoring=neg_log_loss_scorer, cv=2).fit(X, Y)
    scaler, best = search.best_estimator_
    expected = np.exp(best.regressor_.predict(scaler.transform(X), quantiles=[0.1, 0.9]))
    np.testing.assert_allclose(dw.predict_distribution(search, X).quantile([0.1, 0.9]), expected)


def test_unsupported_inverse_is_named():
    with pytest.raises(TypeError, match="inverse of PowerTransformer"):
        dw.predict_distribution(fit_transformed(PowerTransformer()), X)
