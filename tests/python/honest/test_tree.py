"""An honest tree against scikit-learn's tree, SciPy's intervals, and simulations."""

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

import densewood as dw

X_FOUR_VALUES = np.repeat(np.arange(4.0), 10)[:, None]


def fit_four_leaf_tree(**params):
    """The tree ((0, 1), (2, 3)), with no estimation rows."""
    y = np.array([0.0, 1.0, 10.0, 11.0]).repeat(10)
    return dw.HonestTreeRegressor(honest_fraction=0, **params).fit(X_FOUR_VALUES, y)


@pytest.mark.parametrize(
    "limits", [{"max_depth": 3}, {"max_leaves": 9}, {"ccp_alpha": 0.02}, {"min_samples_split": 90}]
)
def test_tree_without_estimation_rows_matches_sklearn(limits):
    rng = np.random.default_rng(0)
    X, weights = rng.integers(0, 40, (500, 3)).astype(float), rng.integers(1, 4, 500)
    y = np.sin(X[:, 0] / 6) + X[:, 1] / 20 + rng.normal(size=500)
    tree = dw.HonestTreeRegressor(honest_fraction=0, min_samples_leaf=15, **limits)
    sklearn_limits = {name.replace("leaves", "leaf_nodes"): value for name, value in limits.items()}
    reference = DecisionTreeRegressor(min_samples_leaf=15, **sklearn_limits)
    reference.fit(X.repeat(weights, axis=0), y.repeat(weights))
    means, std_errors = tree.fit(X, y, weights).predict(X, return_std=True)
    np.testing.assert_allclose(means, reference.predict(X), atol=1e-12)
    np.testing.assert_allclose(tree.feature_importances_, reference.feature_importances_, atol=1e-9)
    assert np.isnan(std_errors).all()
    assert tree.leaves()["n_estimation"].sum() == 0


def test_leaf_reports_counts_mean_standard_error_and_t_interval():
    X = np.repeat(np.arange(4.0), [1, 2, 7, 6000])[:, None]
    y = np.random.default_rng(0).normal(size=len(X))
    tree = fit_four_leaf_tree().reestimate(X, y)
    leaves, intervals = tree.leaves(), tree.confidence_interval(X_FOUR_VALUES[::10], level=0.9)
    assert leaves["n_construction"].to_list() == [10] * 4
    assert leaves["n_estimation"].to_list() == [1, 2, 7, 6000]
    assert leaves["leaf"].to_list() == tree.apply(X_FOUR_VALUES[::10]).tolist()
    assert leaves["mean"][0] == pytest.approx(y[0])
    assert np.isnan([leaves["std_error"][0], *intervals[0]]).all()
    for leaf in (1, 2, 3):
        leaf_y = y[X[:, 0] == leaf]
        assert leaves["std_error"][leaf] == pytest.approx(stats.sem(leaf_y))
        expected = stats.ttest_1samp(leaf_y, 0).confidence_interval(0.9)
        np.testing.assert_allclose(intervals[leaf], expected, rtol=1e-8)


def test_weights_and_groups_give_sandwich_standard_error_at_any_weight_scale():
    rng = np.random.default_rng(1)
    y, weights, groups = rng.normal(size=60), rng.uniform(0.1, 3, 60), np.arange(60) % 12
    mean = np.average(y, weights=weights)
    influences = np.bincount(groups, weights * (y - mean)) / weights.sum()
    std_error = np.sqrt(12 / 11 * np.sum(influences**2))
    for scale in (1e-6, 1, 1e6):
        tree = fit_four_leaf_tree().reestimate(np.zeros((60, 1)), y, scale * weights, groups)
        expected = stats.t.interval(0.95, 11, mean, std_error)
        np.testing.assert_allclose(tree.confidence_interval([[0]])[0], expected)


@pytest.mark.parametrize(
    ("policy", "fallback_mean"), [("merge", 5.0), ("parent", 7.0), ("nan", float("nan"))]
)
def test_empty_leaf_uses_fallback_is_flagged_and_has_no_interval(policy, fallback_mean):
    X, y = np.array([[2.0], [2], [3], [3]]), [4.0, 6, 8, 10]
    tree = fit_four_leaf_tree(empty_leaf=policy).reestimate(X, y)
    leaves = tree.leaves()
    assert leaves["fallback"].to_list() == [True, True, False, False]
    np.testing.assert_array_equal(leaves["mean"], [fallback_mean, fallback_mean, 5, 9])
    np.testing.assert_array_equal(tree.predict(X_FOUR_VALUES[::10]), leaves["mean"])
    assert np.isnan(tree.confidence_interval(X_FOUR_VALUES[::10])).all(axis=1).tolist() == [
        1,
        1,
        0,
        0,
    ]


def test_leaf_rules_are_conditions_on_named_columns():
    plan, age = np.tile(["basic", "gold", "plus"], 100), np.repeat([30, 50], 150)
    y = np.where(plan == "gold", 10, age / 10)
    tree = dw.HonestTreeRegressor().fit(pl.DataFrame({"plan": plan, "age": age}), y)
    assert tree.leaves().select("rule", "mean").rows() == [
        ('plan in {"basic", "plus"} and age <= 40.0', 3.0),
        ('plan in {"basic", "plus"} and age > 40.0', 5.0),
        ('plan in {"gold"}', 10.0),
    ]


def test_leaf_mean_has_bias_and_variance_of_sample_mean():
    """The mean is x, uniform on the first leaf (-0.5, 0.5), and the noise has variance 1/4."""
    rng, tree, draws = np.random.default_rng(2), fit_four_leaf_tree(), []
    for _ in range(4000):
        X = rng.uniform(-0.5, 3.5, (10, 1))
        tree.reestimate(X, X[:, 0] + rng.normal(0, 0.5, 10))
        draws.append((np.sum(X <= 0.5), tree.predict([[0.4]])[0]))
    counts, means = np.transpose(draws)
    variance, leaf_sizes = 1 / 12 + 1 / 4, np.arange(1, 11)
    assert means[counts > 0].mean() == pytest.approx(0, abs=0.02)
    for count in (1, 2, 3, 4):
        conditional_means = means[counts == count]
        assert conditional_means.var() == pytest.approx(variance / count, rel=0.15)
        assert np.mean((conditional_means - 0.4) ** 2) == pytest.approx(
            variance / count + 0.4**2, rel=0.12
        )
    mean_inverse_count = np.average(1 / leaf_sizes, weights=stats.binom.pmf(leaf_sizes, 10, 1 / 4))
    assert means[counts > 0].var() == pytest.approx(variance * mean_inverse_count, rel=0.07)


@pytest.mark.parametrize("cluster_size", [1, 5])
def test_intervals_cover_true_leaf_means(cluster_size):
    """Rows of a cluster share their features and most of their noise."""
    rng, covered = np.random.default_rng(3), []
    grid = np.indices((12, 12)).reshape(2, -1).T
    truth, groups = np.sin(grid[:, 0] / 2), np.arange(600).repeat(cluster_size)
    for seed in range(400):
        grid_index = rng.integers(0, len(grid), 600)[groups]
        y = truth[grid_index] + rng.normal(size=600)[groups] + 0.3 * rng.normal(size=len(groups))
        tree = dw.HonestTreeRegressor(random_state=seed, min_samples_leaf=15 * cluster_size)
        leaf = tree.fit(grid[grid_index], y, groups=groups if cluster_size > 1 else None).apply(
            grid
        )
        _, first_rows, leaf_sizes = np.unique(leaf, return_index=True, return_counts=True)
        low, high = tree.confidence_interval(grid[first_rows]).T
        means = np.bincount(leaf, truth) / leaf_sizes
        covered.extend((low <= means) & (means <= high))
    assert 0.94 <= np.mean(covered) <= 0.96


def test_honest_intervals_cover_on_pure_noise_and_adaptive_intervals_do_not():
    rng, adaptive, honest = np.random.default_rng(4), [], []
    for _ in range(150):
        X, y = rng.uniform(size=(600, 5)), rng.normal(size=600)
        adaptive_tree = dw.HonestTreeRegressor(honest_fraction=0).fit(X, y).reestimate(X, y)
        for tree, covered in (
            (adaptive_tree, adaptive),
            (dw.HonestTreeRegressor().fit(X, y), honest),
        ):
            leaves = tree.leaves()
            half_width = (
                stats.t.ppf(0.975, leaves["n_estimation"] - 1) * leaves["std_error"].to_numpy()
            )
            covered.extend(leaves["mean"].abs().to_numpy() <= half_width)
    assert np.mean(adaptive) < 0.8
    assert np.mean(honest) == pytest.approx(0.95, abs=0.015)


def make_zero_inflated_data(row_count, seed):
    """Noise features, and an outcome with mean 1 that is 0 in 95% of the rows."""
    rng = np.random.default_rng(seed)
    return rng.uniform(size=(row_count, 3)), (rng.random(row_count) < 0.05) * rng.gamma(
        1, 20, row_count
    )


def test_intervals_cover_mean_of_zero_inflated_outcome():
    covered = []
    for seed in range(60):
        X, y = make_zero_inflated_data(4000, seed)
        low, high = dw.HonestTreeRegressor().fit(X, y).confidence_interval(X[:200]).T
        assert (low < high).all()
        covered.append((low <= 1) & (high >= 1))
    assert np.mean(covered) > 0.88


def test_auto_leaf_size_increases_only_for_skewed_noise():
    X, amounts = make_zero_inflated_data(2500, 0)
    noise = np.random.default_rng(1).normal(size=2500)
    small_group, with_outlier = 20 * (X[:, 0] > 0.96) + noise, np.r_[1e6, noise[1:]]
    for y, should_increase in (
        (noise, False),
        (small_group, False),
        (with_outlier, False),
        (amounts, True),
    ):
        auto, fixed = (
            dw.HonestTreeRegressor(honest_fraction=0, min_samples_leaf=size).fit(X, y).leaves()
            for size in ("auto", 50)
        )
        assert auto["n_construction"].min() > 300 if should_increase else auto.equals(fixed)


def test_leaf_with_constant_outcome_uses_overall_std_for_interval():
    y = np.r_[np.full(10, 0.1), np.random.default_rng(0).normal(size=30)]
    tree = fit_four_leaf_tree().reestimate(X_FOUR_VALUES, y)
    assert tree.leaves()["std_error"][0] == 0
    expected = stats.t.interval(0.95, 9, 0.1, y.std() / np.sqrt(10))
    np.testing.assert_allclose(tree.confidence_interval(X_FOUR_VALUES[:1])[0], expected)
    constant = dw.HonestTreeRegressor().fit(X_FOUR_VALUES, np.full(40, 0.1))
    assert constant.confidence_interval(X_FOUR_VALUES[:1]).tolist() == [[0.1, 0.1]]


def test_no_interval_has_zero_width_when_one_outcome_differs():
    for row in range(40):
        tree = dw.HonestTreeRegressor().fit(X_FOUR_VALUES, 1.0 * (np.arange(40) == row))
        assert not (np.diff(tree.confidence_interval(X_FOUR_VALUES)) == 0).any()
