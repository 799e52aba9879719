"""A joint model keeps the correlations among many outcomes, and its queries agree on them."""

import pickle
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import densewood as dw

TEST_ROW_COUNT = 200


def build_equicorrelation(size, correlation):
    return correlation + (1 - correlation) * np.eye(size)


def build_chain(size, correlation):
    return correlation ** abs(np.subtract.outer(np.arange(size), np.arange(size)))


CORRELATIONS = {
    "three": build_equicorrelation(3, 0.8),
    "many": build_equicorrelation(32, 0.5),
    "weak": build_equicorrelation(16, 0.07),
    "negative": build_equicorrelation(6, -0.15),
    "blocks": np.kron(np.eye(3), build_equicorrelation(4, 0.7)),
    "chain": build_chain(10, 0.8),
    "alternating": build_chain(8, -0.7),
}


def generate_data(correlation, row_count=1000, seed=0):
    """Return features, and normal outcomes of variance 1 around the first feature."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 2))
    noise = rng.normal(size=(row_count, len(correlation))) @ np.linalg.cholesky(correlation).T
    return X, X[:, :1] + noise


def make_forest(**params):
    return dw.PartitionForestRegressor(**{"n_estimators": 16, **params})


def normalize_covariance(covariance):
    std = np.sqrt(np.diag(covariance))
    return covariance / np.outer(std, std)


def compute_gain_over_marginals(dist, Y):
    marginal_scores = [dist.marginal(index).logpdf(y) for index, y in enumerate(Y.T)]
    return np.mean(dist.logpdf(Y) - np.sum(marginal_scores, axis=0))


def convert_to_counts(latent):
    return stats.poisson.ppf(stats.norm.cdf(latent), 0.7)


@cache
def fit_counts():
    """Return a model of eight sparse counts that do not depend on the features, and its data."""
    X, Y = generate_data(build_equicorrelation(8, 0.6), 1500)
    Y = convert_to_counts(Y - X[:, :1])
    return make_forest().fit(X, Y), X, Y


@cache
def fit_chain():
    X, Y = generate_data(CORRELATIONS["chain"], 2500)
    return dw.PartitionForestRegressor().fit(X, Y), X, Y


@pytest.mark.parametrize(
    ("name", "center"), [(name, "auto") for name in CORRELATIONS] + [("blocks", False)]
)
def test_correlations_and_variance_of_sum_match_true_values(name, center):
    expected = CORRELATIONS[name]
    # The error of the marginals adds to the variance of a sum, which matters where that is small.
    X, Y = generate_data(expected, 2500 if expected.sum() < len(expected) else 1000)
    dist = make_forest(center=center).fit(X, Y).predict_distribution(X[:20])
    actual = normalize_covariance(dist.cov().mean(axis=0))
    assert np.sqrt(np.mean((actual - expected) ** 2)) < 0.05
    assert np.sqrt(actual.sum()) == pytest.approx(np.sqrt(expected.sum()), rel=0.1)


def test_gain_is_near_mutual_information():
    correlation = CORRELATIONS["chain"]
    X, Y = generate_data(correlation, TEST_ROW_COUNT, seed=1)
    gain = compute_gain_over_marginals(fit_chain()[0].predict_distribution(X), Y)
    assert gain > 0.8 * -np.linalg.slogdet(correlation)[1] / 2


def test_conditional_distribution_matches_normal_regression():
    dist = fit_chain()[0].predict_distribution(np.full((1, 2), 0.5))
    conditional = dist.given({"y3": 1.5, "y5": 1.5}).marginal("y4")
    assert conditional.mean()[0] == pytest.approx(0.5 + 1.6 / 1.64, abs=0.2)
    assert conditional.std()[0] == pytest.approx(np.sqrt(0.36 / 1.64), rel=0.2)


def test_counts_keep_their_correlation():
    model, X, Y = fit_counts()
    dist = model.predict_distribution(X[:20])
    assert np.sqrt(dist.cov().mean(axis=0).sum()) == pytest.approx(Y.sum(axis=1).std(), rel=0.05)
    all_zero = dist.probability(dict.fromkeys(range(8), (0, 0)))
    assert all_zero.mean() == pytest.approx(np.mean(Y.sum(axis=1) == 0), abs=0.03)
    assert_allclose(dist.pdf(np.zeros((20, 8))), all_zero, rtol=0.15)


@pytest.mark.parametrize("fit_model", [fit_chain, fit_counts])
@pytest.mark.parametrize("given_count", [0, 4])
def test_samples_match_box_probability_and_covariance(fit_model, given_count):
    model, X, Y = fit_model()
    dist = model.predict_distribution(X[:1])
    if given_count:
        dist = dist.given({index: Y[0, index] for index in range(given_count)})
    draws = dist.sample(20_000, random_state=0)[dist.names].to_numpy()
    probability = dist.probability(dict.fromkeys(dist.names, (None, 1)))[0]
    assert probability == pytest.approx(np.mean(np.all(draws <= 1, axis=1)), abs=0.02)
    assert_allclose(np.cov(draws.T), dist.cov()[0], atol=0.06)


def test_density_of_continuous_outcomes_satisfies_chain_rule():
    model, X, Y = fit_chain()
    dist, Y = model.predict_distribution(X[:5]), Y[:5]
    conditional, expected = dist, 0.0
    for index in [7, 2, 9, 0, 4, 5, 1, 8, 3]:
        name = dist.names[index]
        expected += conditional.marginal(name).logpdf(Y[:, index])
        conditional = conditional.given({name: Y[:, index]})
    assert_allclose(dist.logpdf(Y), expected + conditional.logpdf(Y[:, 6]), atol=1e-8)


def test_monte_carlo_results_do_not_depend_on_batch_or_serialization():
    model, X, Y = fit_counts()
    dist, box = model.predict_distribution(X[:9]), dict.fromkeys(range(8), (0, 1))
    loaded_model = pickle.loads(pickle.dumps(model))
    for subset in (
        loaded_model.predict_distribution(X[[8, 2]]),
        pickle.loads(pickle.dumps(dist[[8, 2]])),
    ):
        assert_array_equal(subset.logpdf(Y[[8, 2]]), dist.logpdf(Y[:9])[[8, 2]])
        assert_array_equal(subset.probability(box), dist.probability(box)[[8, 2]])


def test_outlier_in_one_outcome_has_bounded_copula_loss():
    model, X, Y = fit_chain()
    Y = Y[:1] + 50 * (np.arange(10) == 4)
    assert compute_gain_over_marginals(model.predict_distribution(X[:1]), Y) > -np.log(len(X)) - 0.1


@pytest.mark.parametrize("honest", [False, True])
def test_out_of_bag_gain_is_close_to_test_gain(honest):
    correlation = build_equicorrelation(12, 0.5)
    (X, Y), (X_new, Y_new) = generate_data(correlation, 300), generate_data(correlation, 600, 1)
    model = make_forest(oob_score=True, honest=honest).fit(X, Y)
    oob_dist = pickle.loads(pickle.dumps(model.oob_distribution_))
    expected = compute_gain_over_marginals(model.predict_distribution(X_new), Y_new)
    assert compute_gain_over_marginals(oob_dist, Y) == pytest.approx(expected, abs=0.5)


def test_reestimate_replaces_correlations():
    model = make_forest().fit(*generate_data(build_chain(5, 0.7)))
    expected = build_chain(5, -0.5)
    X, Y = generate_data(expected, seed=1)
    covariance = model.reestimate(X, Y).predict_distribution(X[:20]).cov().mean(axis=0)
    assert_allclose(normalize_covariance(covariance), expected, atol=0.1)


def test_duplicate_and_constant_outcomes_are_fitted():
    X, Y = generate_data(build_equicorrelation(4, 0.5), 400)
    Y = np.column_stack([Y, Y[:, 0], -Y[:, 1], np.ones(len(Y))])
    dist = make_forest().fit(X, Y).predict_distribution(X[:20])
    assert np.isfinite(dist.logpdf(Y[:20])).all()
    correlation = normalize_covariance(dist.cov().mean(axis=0)[:6, :6])
    assert correlation[0, 4] > 0.9
    assert correlation[1, 5] < -0.9


def test_means_equal_those_of_the_marginals():
    X, Y = generate_data(CORRELATIONS["three"], row_count=400)
    Y[:, 2] = convert_to_counts(Y[:, 2])
    model = make_forest(n_estimators=4, preset="fast", random_state=0).fit(X, Y)
    dist = model.predict_distribution(X[:20])
    expected = np.column_stack([dist.marginal(index).mean() for index in range(3)])
    assert_allclose(dist.mean(), expected, rtol=1e-9, atol=1e-9)
    assert_array_equal(model.predict(X[:20]), dist.mean())
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[:1]), dist.mean()[:1])
