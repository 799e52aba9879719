"""The queries of a joint distribution are mutually consistent, for each mix of outcome types."""

import itertools
import pickle
from functools import cache

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import densewood as dw

ROW_COUNT = 3
OUTCOME_SETS = {
    "numbers": ["size", "profit"],
    "count and class": ["count", "kind"],
    "every type": ["kind", "profit", "count", "size"],
    "many classes": ["kind", "shop", "town", "size"],
}
MODEL_PARAMS = {"centered": {}, "uncentered": {"center": False}}


def make_data(row_count=500):
    """Features, and outcomes of each type that share a latent variable. `profit` is often 0."""
    rng = np.random.default_rng(0)
    X, latent = rng.uniform(-1, 1, (row_count, 2)), rng.normal(size=row_count)
    size, profit, *others = X[:, 0] + latent + 0.5 * rng.normal(size=(6, row_count))
    columns = {
        "size": size,
        "profit": np.where(abs(profit) < 0.4, 0, profit),
        "count": np.clip(others[0] + 2, 0, 5).round(),
        "kind": np.array(["a", "b", "c"])[np.digitize(others[1], [-0.5, 0.5])],
        "shop": np.array(list("pqrs"))[np.digitize(others[2], [-1, 0, 1])],
        "town": np.array(list("vwxyz"))[np.digitize(others[3], [-1, -0.3, 0.3, 1])],
    }
    return X, pl.DataFrame(columns)


@cache
def predict_joint(outcome_set, params_name):
    X, Y = make_data()
    forest = dw.PartitionForestRegressor(n_estimators=16, **MODEL_PARAMS[params_name])
    return forest.fit(X, Y[OUTCOME_SETS[outcome_set]]).predict_distribution(X[:ROW_COUNT]), Y[
        :ROW_COUNT, OUTCOME_SETS[outcome_set]
    ]


@pytest.fixture(params=itertools.product(OUTCOME_SETS, MODEL_PARAMS), ids=" ".join)
def case(request):
    return predict_joint(*request.param)


def evaluate_density(dist, values):
    """The density of one outcome, from a data frame of probabilities or a distribution."""
    if isinstance(dist, pl.DataFrame):
        return np.array([dist[row, label] for row, label in enumerate(values)])
    return dist.pdf(values if isinstance(dist, dw.Distribution) else {values.name: values})


def build_quadrature(dist, name):
    """Points and weights that integrate a function that is constant on the marginal's segments."""
    marginal = dist.marginal(name)
    if isinstance(marginal, pl.DataFrame):
        return np.array(marginal.columns), np.ones(marginal.width)
    if isinstance(marginal.outcome, dw.Integer):
        return np.arange(-1.0, 1000), np.ones(1001)
    low, high = marginal.to_frame().select("low", "high").to_numpy().T
    return (low + high) / 2, np.where(low == high, 1, high - low)


def test_total_probability_is_one(case):
    dist, _ = case
    numeric_box = dict.fromkeys(dist.numeric_names, (None, None))
    class_box = {
        name: dist.marginal(name).columns for name in dist.names if name not in numeric_box
    }
    assert_allclose(dist.probability(numeric_box | class_box), 1, rtol=1e-12)


def test_density_satisfies_chain_rule(case):
    dist, Y = case
    for order in (Y.columns, Y.columns[::-1]):
        conditional, product = dist, 1.0
        for name in order[:-1]:
            product *= evaluate_density(conditional.marginal(name), Y[name])
            conditional = conditional.given({name: Y[name]})
        assert_allclose(
            product * evaluate_density(conditional, Y[order[-1]]), dist.pdf(Y), rtol=1e-9
        )


def test_marginal_is_joint_integrated_over_other_outcomes(case):
    dist, Y = case
    row = dist[0].given(Y[:1, 2:].to_dict()) if Y.width > 2 else dist[0]
    for kept, summed in (Y.columns[:2], Y.columns[1::-1]):
        points, weights = build_quadrature(row, summed)
        joint = row[[0] * len(points)].pdf({kept: Y[kept][0], summed: points})
        assert_allclose(
            joint @ weights, evaluate_density(row.marginal(kept), Y[kept][:1]), rtol=1e-8
        )


def test_box_on_one_outcome_has_its_marginal_probability(case):
    dist, _ = case
    for name in dist.names:
        marginal = dist.marginal(name)
        if isinstance(marginal, pl.DataFrame):
            expected = marginal[:, 0] + marginal[:, 2]
            assert_allclose(dist.probability({name: marginal.columns[:3:2]}), expected, rtol=1e-9)
        else:
            high = np.array([0.0, 1.5, 3.0])
            expected = marginal.cdf(high) - marginal.cdf(0) + marginal.pmf(0)
            assert_allclose(dist.probability({name: (0, high)}), expected, rtol=1e-9, atol=1e-15)


def test_means_and_variances_match_marginals(case):
    dist, _ = case
    marginals = [dist.marginal(name) for name in dist.numeric_names]
    assert_allclose(
        dist.mean().T, [marginal.mean() for marginal in marginals], rtol=1e-7, atol=1e-9
    )
    assert_allclose(
        np.diagonal(dist.cov(), 0, 1, 2).T, [marginal.var() for marginal in marginals], rtol=1e-5
    )


def test_samples_match_probabilities_and_covariances(case):
    dist, Y = case
    for row_dist in [dist[0]] + [dist[0].given({Y.columns[0]: Y[0, 0]})] * (Y.width > 2):
        draws = row_dist.sample(40_000, random_state=0)
        box = {
            name: (0, 2) if name in row_dist.numeric_names else [Y[0, name]]
            for name in row_dist.names
        }
        conditions = [
            pl.col(name).is_between(*constraint)
            if isinstance(constraint, tuple)
            else pl.col(name).is_in(constraint)
            for name, constraint in box.items()
        ]
        probability = row_dist.probability(box)[0]
        assert (
            abs(draws.filter(conditions).height - 40_000 * probability)
            < 4 * np.sqrt(40_000 * probability) + 1
        )
        assert_allclose(
            np.cov(draws[row_dist.numeric_names].to_numpy().T), row_dist.cov()[0], atol=0.04
        )


def test_selected_and_pickled_rows_give_same_results(case):
    dist, Y = case
    unpickled = pickle.loads(pickle.dumps(dist[[2, 0]]))
    assert_array_equal(unpickled.logpdf(Y[[2, 0]]), dist.logpdf(Y)[[2, 0]])
    empty = dist[:0]
    assert empty.sample(3).height == len(empty.logpdf(Y[:0])) == len(empty.cov()) == 0


def test_energy_score_matches_definition_on_independent_samples():
    dist, Y = predict_joint("numbers", "centered")
    samples, other_samples = (dist.sample(50_000, seed)[Y.columns].to_numpy() for seed in (1, 2))
    mean_distance = np.linalg.norm(samples - Y.to_numpy().repeat(50_000, axis=0), axis=1).mean()
    expected = mean_distance - np.linalg.norm(samples - other_samples, axis=1).mean() / 2
    assert dw.metrics.energy_score(Y, dist, size=50_000) == pytest.approx(expected, abs=0.01)
    marginal = dist.marginal("size")
    assert dw.metrics.energy_score(Y["size"], marginal) == dw.metrics.crps(Y["size"], marginal)
