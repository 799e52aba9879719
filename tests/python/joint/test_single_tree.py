"""A single tree on many outcomes keeps their correlations, and its leaves count the rows."""

import numpy as np
import polars as pl
import pytest

import densewood as dw


def generate_outcomes(outcome_count, row_count=1500):
    """Return features, and outcomes of variance 1 and correlation 0.5 around the first feature."""
    rng = np.random.default_rng(0)
    X = rng.random((row_count, 2))
    noise = rng.normal(size=(row_count, 1)) + rng.normal(size=(row_count, outcome_count))
    return X, X[:, :1] + np.sqrt(0.5) * noise


@pytest.mark.parametrize("outcome_count", [2, 3, 4, 12])
def test_the_sum_of_the_outcomes_has_its_true_variance(outcome_count):
    X, Y = generate_outcomes(outcome_count)
    covariance = dw.PartitionTreeRegressor().fit(X, Y).predict_distribution(X[:50]).cov()
    expected = np.sqrt(outcome_count * (outcome_count + 1) / 2)
    assert np.sqrt(covariance.mean(axis=0).sum()) == pytest.approx(expected, rel=0.07)


def test_leaves_list_a_tree_for_each_of_many_outcomes():
    X, Y = generate_outcomes(4, row_count=400)
    features, outcomes = pl.DataFrame(X, ["u", "v"]), pl.DataFrame(Y, list("abcd"))
    tree = dw.PartitionTreeRegressor().fit(features, outcomes)
    leaves, rows = tree.leaves(), features.hstack(outcomes)
    assert leaves["n_xy"].sum() == 4 * len(X)
    for leaf in leaves.sample(60, seed=0).iter_rows(named=True):
        conditions = (
            pl.col(name).is_between(leaf[f"{name}_low"], leaf[f"{name}_high"], closed="right")
            for name in rows.columns
            if leaf.get(f"{name}_low") is not None
        )
        assert rows.filter(*conditions).height == leaf["n_xy"]
    roots = [line for line in tree.export_text().splitlines() if not line.startswith("|")]
    assert [line.split()[0] for line in roots] == list("abcd")


def test_leaves_list_the_tree_of_a_categorical_outcome_too():
    X, Y = generate_outcomes(4, row_count=300)
    outcomes = pl.DataFrame(Y).with_columns(sign=np.where(Y[:, 0] > 0.5, "high", "low"))
    leaves = dw.PartitionTreeRegressor().fit(X, outcomes).leaves()
    assert leaves["n_xy"].sum() == 5 * len(X)
    assert set(leaves["sign_classes"].list.join(" ")) == {"high", "low", "high low"}


@pytest.mark.parametrize("params", [{"max_leaves": 30}, {"max_depth": 4}, {"smoothing": 0}])
def test_a_specified_tree_is_one_partition_of_all_outcomes(params):
    X, Y = generate_outcomes(5, row_count=200)
    assert dw.PartitionTreeRegressor(**params).fit(X, Y).leaves()["n_xy"].sum() == len(X)
