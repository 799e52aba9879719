"""Default boosting on few rows, rare outcomes and atoms, against the true distribution."""

import numpy as np
import pytest
from scipy.special import softmax

import densewood as dw


def draw_classes(rng, probabilities):
    return (rng.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)


@pytest.mark.parametrize("class_count", [2, 4])
@pytest.mark.parametrize("row_count", [20, 45, 80])
def test_classifier_on_few_rows_is_not_much_worse_than_uniform_probabilities(
    class_count, row_count
):
    rng, losses = np.random.default_rng(0), []
    for _ in range(8):
        X = rng.normal(size=(row_count + 300, 4))
        y = draw_classes(rng, softmax(1.2 * X[:, :class_count], axis=1))
        y[:class_count] = np.arange(class_count)
        model = dw.BoostingClassifier().fit(X[:row_count], y[:row_count])
        probabilities = model.predict_proba(X[row_count:])
        losses.append(-np.log(probabilities[np.arange(300), y[row_count:]]).mean())
    assert np.mean(losses) < 1.1 * np.log(class_count)


def test_separable_classes_are_predicted_without_certainty():
    x = np.r_[0:10, 20:30][:, None]
    probabilities = dw.BoostingClassifier().fit(x, x[:, 0] > 15).predict_proba([[25]])
    assert 0.8 < probabilities[0, 1] < 0.99


def test_regressor_on_few_rows_does_not_interpolate_noise():
    rng, errors = np.random.default_rng(0), []
    for _ in range(10):
        X, y = rng.normal(size=(230, 3)), rng.normal(size=30)
        errors.append(np.mean(dw.BoostingRegressor().fit(X[:30], y).predict(X[30:]) ** 2))
    assert np.mean(errors) < 0.15


def test_regressor_on_few_rows_fits_a_clear_signal():
    rng, scores = np.random.default_rng(0), []
    for _ in range(10):
        X = rng.normal(size=(230, 4))
        y = 2 * X[:, 0] + X[:, 1]
        scores.append(dw.BoostingRegressor().fit(X[:30], y[:30]).score(X[30:], y[30:]))
    assert np.mean(scores) > 0.7


@pytest.mark.parametrize("rare_count", [1, 5, 40])
@pytest.mark.parametrize("common_class_count", [1, 3])
def test_rare_class_keeps_its_prevalence_on_new_rows(rare_count, common_class_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(13_000, 4))
    y = 1 + draw_classes(rng, softmax(X[:3000, 1 : 1 + common_class_count], axis=1))
    y[np.argsort(X[:3000, 0] + rng.gumbel(size=3000))[-rare_count:]] = 0
    probabilities = dw.BoostingClassifier().fit(X[:3000], y).predict_proba(X[3000:])[:, 0]
    assert probabilities.mean() == pytest.approx(rare_count / 3000, rel=0.4)
    assert probabilities.min() > 1e-7


@pytest.mark.parametrize("loss", ["poisson", dw.losses.Tweedie(1.5)])
def test_rare_counts_keep_their_mean_on_new_rows(loss):
    X, y = np.random.default_rng(0).normal(size=(13_000, 4)), np.arange(3000) < 5
    predictions = dw.BoostingRegressor(loss=loss).fit(X[:3000], y).predict(X[3000:])
    assert predictions.mean() == pytest.approx(y.mean(), rel=0.2)


def test_aggregated_rows_with_frequency_weights_are_fitted():
    x, y, counts = [[0], [0], [1], [1]], [0, 1, 0, 1], [900, 100, 300, 700]
    probabilities = dw.BoostingClassifier().fit(x, y, counts).predict_proba([[0], [1]])
    np.testing.assert_allclose(probabilities[:, 1], [0.1, 0.7], atol=0.03)


def test_duplicate_rows_do_not_validate_each_other():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 3)).repeat(4, 0), rng.normal(size=30).repeat(4)
    assert dw.BoostingRegressor().fit(X, y).predict(X).std() < 0.5 * y.std()


@pytest.mark.parametrize(
    ("level", "nonzero_fraction", "sign"), [(0.9, 0.05, 1), (0.5, 0.3, 1), (0.2, 0.1, -1)]
)
def test_quantile_reaches_an_atom(level, nonzero_fraction, sign):
    rng = np.random.default_rng(0)
    X = rng.random((8000, 3))
    is_nonzero = rng.random(8000) < np.where(X[:, 0] > 0.5, 0.95, nonzero_fraction)
    y = sign * is_nonzero * rng.exponential(100, 8000)
    model = dw.BoostingRegressor(loss=dw.losses.Quantile(level)).fit(X[:4000], y[:4000])
    assert np.abs(model.predict(X[4000:][X[4000:, 0] < 0.48])).mean() < 3
