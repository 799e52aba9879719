"""Interventional Shapley values by their definition, and assertions on an explanation."""

from math import comb

import numpy as np
import polars as pl


def compute_exact_values(predict, X, background):
    """The Shapley values of `predict` for each row of `X`, from every subset of its columns."""
    feature_count, background_count = X.shape[1], len(background)
    masks = np.arange(2**feature_count)
    is_member = (masks[:, None] >> np.arange(feature_count) & 1).astype(bool)
    values = np.zeros((len(X), feature_count))
    for row in range(len(X)):
        indices = np.where(
            is_member[:, None], background_count + row, np.arange(background_count)[:, None]
        ).reshape(-1, feature_count)
        if isinstance(X, pl.DataFrame):
            columns = zip(pl.concat([background, X]), indices.T, strict=True)
            hybrids = pl.DataFrame([column.gather(rows) for column, rows in columns])
        else:
            hybrids = np.take_along_axis(np.vstack([background, X]), indices, axis=0)
        worths = predict(hybrids).reshape(len(masks), -1).mean(axis=1)
        for feature in range(feature_count):
            without = masks[~is_member[:, feature]]
            counts = [comb(feature_count - 1, size) for size in is_member[without].sum(axis=1)]
            gains = worths[without | 1 << feature] - worths[without]
            values[row, feature] = (gains / counts).sum() / feature_count
    return values


def assert_adds_up(explanation, predict, X, background):
    predictions, background_predictions = predict(X), predict(background)
    tolerance = {"rtol": 0, "atol": 1e-12 * np.abs([*predictions, *background_predictions]).max()}
    np.testing.assert_allclose(explanation.predictions, predictions, **tolerance)
    np.testing.assert_allclose(explanation.base_value, background_predictions.mean(), **tolerance)
    totals = explanation.base_value + explanation.values.sum(axis=1)
    np.testing.assert_allclose(totals, predictions, **tolerance)


def assert_is_exact(explanation, predict, X, background):
    assert_adds_up(explanation, predict, X, background)
    expected = compute_exact_values(predict, X, background)
    np.testing.assert_allclose(explanation.values, expected, rtol=0, atol=1e-10)


def compute_relative_error(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def make_interacting_data(feature_count, row_count=600):
    """Normal features, and an outcome with an interaction of three and a varying scale."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, feature_count))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + 2 * (X[:, :3] > 0).all(axis=1) + X[:, 3:].mean(axis=1)
    return X, signal + 0.3 * np.exp(0.5 * X[:, 3]) * rng.normal(size=row_count)
