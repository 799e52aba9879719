"""Metrics against scoringrules and scikit-learn."""

import numpy as np
import polars as pl
import pytest
import scoringrules
from sklearn.metrics import get_scorer, mean_pinball_loss

from densewood import metrics
from support.estimators import (
    FOREST_REGRESSOR,
    TREE_CLASSIFIER,
    get_fitted_model,
    make_mixed_data,
)

X, Y = make_mixed_data(40, seed=5)
WEIGHTS = np.arange(40.0) % 4


@pytest.fixture(scope="module")
def dist():
    return get_fitted_model(FOREST_REGRESSOR).predict_distribution(X)


def test_crps_matches_quantile_approximation(dist):
    levels = (np.arange(4000) + 0.5) / 4000
    expected = scoringrules.crps_quantile(Y, dist.quantile(levels), levels, backend="numpy")
    assert metrics.crps(Y, dist) == pytest.approx(expected.mean(), rel=1e-4)


def test_log_loss_matches_derivative_of_cdf(dist):
    density = (dist.cdf(Y + 1e-6) - dist.cdf(Y - 1e-6)) / 2e-6
    assert metrics.log_loss(Y, dist) == pytest.approx(-np.log(density).mean(), rel=1e-5)


def test_pinball_loss_matches_scoringrules_and_sklearn(dist):
    levels = np.array([0.1, 0.75])
    quantiles = dist.quantile(levels)
    expected = scoringrules.quantile_score(Y[:, None], quantiles, levels, backend="numpy").mean()
    for predicted in (dist, quantiles, pl.DataFrame(quantiles)):
        assert metrics.pinball_loss(Y, predicted, levels) == pytest.approx(expected)
    assert metrics.pinball_loss(Y, quantiles[:, 0], 0.1, sample_weight=WEIGHTS) == pytest.approx(
        mean_pinball_loss(Y, quantiles[:, 0], alpha=0.1, sample_weight=WEIGHTS)
    )


def test_interval_score_and_coverage_match_definitions(dist):
    low, high = dist.interval(0.6).T
    expected = scoringrules.interval_score(Y, low, high, 0.4, backend="numpy").mean()
    coverage = sum(lower <= y <= upper for lower, y, upper in zip(low, Y, high, strict=True)) / len(
        Y
    )
    assert 0 < coverage < 1
    for predicted in (dist, dist.interval(0.6)):
        assert metrics.interval_score(Y, predicted, 0.6) == pytest.approx(expected)
        assert metrics.coverage(Y, predicted, 0.6) == pytest.approx(coverage)


@pytest.mark.parametrize(
    "metric", [metrics.crps, metrics.log_loss, metrics.interval_score, metrics.coverage]
)
def test_weights_equal_repeated_rows_and_missing_values_are_rejected(dist, metric):
    repeated = np.repeat(np.arange(40), WEIGHTS.astype(int))
    with_missing = np.where(WEIGHTS == 0, np.nan, Y)
    expected = metric(Y[repeated], dist[repeated])
    assert metric(pl.Series(with_missing), dist, sample_weight=WEIGHTS) == pytest.approx(expected)
    with pytest.raises(ValueError, match=r"10 missing or infinite values \(first at row 0\)"):
        metric(with_missing, dist)
    with pytest.raises(ValueError, match="y has 1 rows, but there are 40 predictions"):
        metric(Y[:1], dist)
    with pytest.raises(ValueError, match="sample_weight has 10 negative"):
        metric(Y, dist, sample_weight=WEIGHTS - 1)


def test_scorers_return_negated_metrics(dist):
    model, classifier = (
        get_fitted_model(FOREST_REGRESSOR),
        get_fitted_model(TREE_CLASSIFIER),
    )
    assert metrics.neg_crps_scorer(model, X, Y) == -dist.crps(Y).mean()
    assert metrics.neg_log_loss_scorer(model, X, Y) == dist.logpdf(Y).mean()
    labels = np.where(Y > 0, "yes", "no")
    expected = get_scorer("neg_log_loss")(classifier, X, labels)
    assert metrics.neg_log_loss_scorer(classifier, X, labels) == pytest.approx(expected)
    with pytest.raises(TypeError, match="needs predict_distribution"):
        metrics.neg_crps_scorer(classifier, X, labels)


@pytest.mark.parametrize("metric", [metrics.crps, metrics.log_loss])
def test_swapped_arguments_raise_type_error(metric, dist):
    with pytest.raises(TypeError, match="requires the Distribution of one outcome, got ndarray"):
        metric(dist, Y)
