"""Causal estimates and their intervals against known effects and classical formulas."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import densewood as dw
from support.experiments import compute_linear_effect, make_study, parametrize_causal_estimators

DESIGNS = ["randomized", "confounded", "continuous"]


@pytest.mark.parametrize("design", DESIGNS)
def test_forest_recovers_a_linear_effect_and_its_intervals_cover(design):
    X, y = make_study(3000, 1, design)
    forest, effects = dw.CausalForest(treatment="t").fit(X, y), compute_linear_effect(X)
    low, high = forest.confidence_interval(X.drop("t")).T
    assert np.sqrt(np.mean((forest.predict(X) - effects) ** 2)) < 0.2
    assert np.mean((low <= effects) & (effects <= high)) > 0.88
    assert np.mean(high - low) < 0.9
    assert forest.feature_importances_[0] > 0.8
    assert forest.test_heterogeneity().p_value < 1e-4


@pytest.mark.parametrize("design", ["confounded", "continuous"])
def test_constant_effect_under_confounding_gives_nominal_rates(design):
    statistics, leaf_coverages, average_z_scores = [], [], []
    for seed in range(30):
        X, y = make_study(400, seed, design, lambda X: 1.0)
        tree = dw.CausalTree(treatment="t", random_state=seed).fit(X, y)
        statistics.append(tree.test_heterogeneity().statistic)
        leaf_coverages.extend(tree.leaves().select(pl.lit(1).is_between("low", "high")).to_series())
        estimate, std_error, *_ = tree.estimate_average_effect().row(0)
        average_z_scores.append((estimate - 1) / std_error)
    assert np.mean(leaf_coverages) == pytest.approx(0.95, abs=0.05)
    for z_scores in (statistics, average_z_scores):
        assert stats.kstest(z_scores, "norm").pvalue > 0.01


def test_tree_leaves_estimate_unweighted_subgroup_effects_under_confounding():
    """The effect is largest where overlap is poorest, so an overlap-weighted mean would be low."""
    X, y = make_study(12_000, 2, "confounded", lambda X: 30 * (X["b"].to_numpy() - 0.5) ** 2)
    tree = dw.CausalTree(treatment="t", max_leaves=1).fit(X, y)
    _, _, effect, std_error, *_ = tree.leaves().row(0)
    assert abs(effect - 2.5) < 3 * std_error < 0.15


def test_default_tree_has_a_dozen_subgroups_with_both_arms():
    X, y = make_study(4000)
    tree = dw.CausalTree(treatment="t", propensity=0.5).fit(X, y)
    leaves = tree.leaves()
    assert leaves.height == 12
    assert min(leaves["n_treated"].min(), leaves["n_control"].min()) >= 10
    assert leaves["n_treated"].sum() + leaves["n_control"].sum() == 2000
    expected = leaves[tree.apply(X)].select("effect", "std_error", "low", "high").to_numpy()
    actual = np.column_stack([*tree.predict(X, return_std=True), tree.confidence_interval(X)])
    np.testing.assert_array_equal(actual, expected)


def test_average_effect_without_informative_features_matches_welch():
    X, y = make_study(2000, 3)
    treated, control = y[X["t"] == 1], y[X["t"] == 0]
    tree = dw.CausalTree(treatment="t").fit(X.select("t", constant=0), y)
    expected = stats.ttest_ind(treated, control, equal_var=False).confidence_interval(0.9)
    actual = tree.estimate_average_effect(level=0.9).select("low", "high").row(0)
    np.testing.assert_allclose(actual, expected, atol=0.005)


def test_known_propensities_correct_for_a_confounder_that_is_not_a_feature():
    X, y = make_study(6000, 4, "confounded", lambda X: 1.0)
    X = X.with_columns(p=1 / (1 + (1.5 - 3 * pl.col("b")).exp())).drop("b")
    known = dw.CausalTree(treatment="t", propensity="p").fit(X, y)
    unknown = dw.CausalTree(treatment="t").fit(X.drop("p"), y)
    assert known.feature_names_in_.tolist() == ["a", "c"]
    assert known.estimate_average_effect()["estimate"][0] == pytest.approx(1, abs=0.12)
    assert unknown.estimate_average_effect()["estimate"][0] > 1.5


def test_average_effects_by_group_follow_sorted_keys_and_add_up():
    X, y = make_study(3000, 5)
    tree = dw.CausalTree(treatment="t").fit(X, y)
    half = pl.Series("half", np.where(X["a"] > 0.5, "high", "low")).scatter(range(300), None)
    averages = tree.estimate_average_effect(by=half)
    assert averages.columns == ["half", "estimate", "std_error", "low", "high"]
    assert averages["half"].to_list() == ["high", "low", None]
    assert (abs(averages["estimate"] - pl.Series([1.5, 0.5, 1])) < 3 * averages["std_error"]).all()
    sizes = [(half == "high").sum(), (half == "low").sum(), 300]
    overall = tree.estimate_average_effect()["estimate"][0]
    assert np.average(averages["estimate"], weights=sizes) == pytest.approx(overall)
    assert tree.estimate_average_effect(by=half.to_pandas()).equals(averages)
    assert tree.estimate_average_effect(by=X["t"])["estimate"].is_nan().all()
    with pytest.raises(ValueError, match="by has 10 rows"):
        tree.estimate_average_effect(by=half[:10])


@parametrize_causal_estimators
def test_weights_define_the_population(estimator_class):
    X, y = make_study(3000, 6, compute_effect=lambda X: 4.0 * (X["c"].to_numpy() > 0.5))
    weights = np.where(X["c"] > 0.5, 3.0, 1.0) * 1e-3
    model = estimator_class(treatment="t", max_depth=0).fit(X, y, weights)
    assert model.estimate_average_effect()["estimate"][0] == pytest.approx(3, abs=0.15)
    assert np.average(model.predict(X), weights=weights) == pytest.approx(3, abs=0.2)


def test_one_dominant_weight_gives_no_interval_for_the_average():
    X, y = make_study(1000, 6)
    tree = dw.CausalTree(treatment="t").fit(X, y, np.where(np.arange(1000) == 3, 1e6, 1))
    assert tree.estimate_average_effect()["std_error"].is_nan().all()
    assert tree.test_heterogeneity().p_value < 0.01


def test_cluster_randomized_intervals_cover_only_with_groups():
    z_scores = {"clustered": [], "independent": []}
    for seed in range(16):
        rng, clusters = np.random.default_rng(seed), np.arange(40).repeat(12)
        X = pl.DataFrame({"x": rng.random(480), "t": (rng.permutation(40) < 20)[clusters]})
        y = X["t"].to_numpy() + rng.normal(size=40)[clusters] + rng.normal(size=480)
        for name, groups in (("clustered", clusters), ("independent", np.arange(480))):
            tree = dw.CausalTree(treatment="t", propensity=0.5).fit(X, y, groups=groups)
            estimate, std_error, *_ = tree.estimate_average_effect().row(0)
            z_scores[name].append((estimate - 1) / std_error)
    assert 0.7 < np.std(z_scores["clustered"]) < 1.35
    assert np.std(z_scores["independent"]) > 1.8


def test_repeated_rows_do_not_shrink_the_standard_error():
    X, y = make_study(600, 7)
    clean = dw.CausalTree(treatment="t").fit(X, y).estimate_average_effect()
    tree = dw.CausalTree(treatment="t").fit(pl.concat([X] * 5), np.tile(y, 5))
    assert tree.dependence_.rows() == [("duplicates", [], 600)]
    std_errors = tree.estimate_average_effect(by=np.zeros(3000))["std_error"]
    assert std_errors[0] == pytest.approx(clean["std_error"][0], rel=0.1)


def test_leaf_without_one_arm_is_a_marked_fallback():
    X, y = make_study(400, 8)
    tree = dw.CausalTree(treatment="t", min_samples_leaf=2, max_leaves=None).fit(X, y)
    leaves = tree.leaves()
    lacks_arm = (leaves["n_treated"] == 0) | (leaves["n_control"] == 0)
    assert (lacks_arm & (leaves["n_treated"] + leaves["n_control"] > 1)).any()
    assert leaves["fallback"].equals(lacks_arm)
    assert leaves.filter("fallback").select(pl.col("std_error", "low").is_nan().all()).row(0) == (
        1,
        1,
    )
    assert np.isfinite(tree.predict(X)).all()


def test_rows_without_overlap_get_wide_intervals_and_a_warning():
    X, y = make_study(3000, 9, compute_effect=lambda X: 0.0)
    X = X.with_columns(t=pl.col("t") * (pl.col("c") > 0.4))
    forest = dw.CausalForest(treatment="t").fit(X, y)
    std_errors = forest.predict(X, return_std=True)[1]
    assert std_errors[X["c"] < 0.3].mean() > 3 * std_errors[X["c"] > 0.5].mean()
    with pytest.warns(UserWarning, match="lack overlap"):
        forest.estimate_average_effect()
