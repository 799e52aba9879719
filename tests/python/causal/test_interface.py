"""The causal estimators' input, errors, saving, expressions, explanations and Qini plot."""

import pickle

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import densewood as dw
from support.experiments import make_study, parametrize_causal_estimators

X, Y = make_study(500)
FEATURES = X.drop("t")


def fit_tree(X=X, y=Y, **params):
    return dw.CausalTree(**{"treatment": "t", **params}).fit(X, y)


def label_treatment(control, treated):
    return X.with_columns(t=np.where(X["t"] == 1, treated, control))


@parametrize_with_checks(
    [dw.CausalTree(treatment=0)],
    expected_failed_checks=lambda _: {
        "check_n_features_in": "the treatment is not a feature",
        "check_n_features_in_after_fitting": "the treatment is not a feature",
        "check_estimators_pickle": "its data has missing treatments",
        "check_sample_weight_equivalence_on_dense_data": "a row is one unit, whatever its weight",
    },
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@parametrize_causal_estimators
def test_containers_and_thread_counts_give_identical_effects(estimator_class):
    expected = estimator_class(treatment="t", n_jobs=1).fit(X, Y).predict(X, return_std=True)
    from_pandas = estimator_class(treatment="t", n_jobs=3).fit(X.to_pandas(), Y)
    np.testing.assert_array_equal(from_pandas.predict(FEATURES, return_std=True), expected)
    array = X.select("a", "t", "b", "c").to_numpy()
    from_array = estimator_class(treatment=1).fit(array, Y)
    for rows in (array, FEATURES.to_numpy()):
        np.testing.assert_array_equal(from_array.predict(rows, return_std=True), expected)
    assert from_array.score(array, Y) == from_pandas.score(X.select("t", "c", "b", "a"), Y)
    assert from_array.predict(array[:1]) == expected[0][0]
    assert from_array.predict(array[:0]).shape == (0,)


@pytest.mark.parametrize(
    ("control", "treated", "parameter"),
    [
        (False, True, None),
        (1, 2, None),
        ("no", "Yes", None),
        ("Placebo", "Drug", None),
        ("old", "new", "old"),
        (2, 1, 2),
    ],
)
def test_effect_is_that_of_the_treated_label_against_the_control(control, treated, parameter):
    tree = fit_tree(label_treatment(control, treated), control=parameter)
    assert tree.treatment_labels_ == [control, treated]
    assert tree.leaves().equals(fit_tree().leaves())
    assert tree.score(label_treatment(control, treated), Y) == fit_tree().score(X, Y)


@pytest.mark.parametrize(
    ("treatment", "params", "message"),
    [
        (pl.lit(1), {}, "'t' is constant"),
        (pl.lit("a"), {}, "'t' is constant"),
        (pl.when(pl.int_range(500) != 17).then("t"), {}, "1 missing values .first at row 17"),
        (pl.Series(["x", "y", "z", "x"] * 125), {}, "3 labels"),
        ((pl.col("a") * 3).floor(), {"categorical_features": ["t"]}, "3 labels"),
        (pl.col("a") > 0.5, {}, "no overlap"),
        (pl.col("a") + pl.col("b") > 1, {}, "no overlap"),
        (2 * pl.col("a") - pl.col("b"), {}, "no overlap"),
        (pl.col("t") / (pl.int_range(500) != 3), {}, "row 3"),
        (pl.col("t"), {"propensity": 1.0}, "overlap requires"),
        (pl.col("t"), {"propensity": "t"}, "propensity must not be"),
        (pl.col("t"), {"propensity": [0.5]}, "propensity must be"),
        (pl.col("t"), {"control": "none"}, "control must be"),
        (pl.col("t"), {"treatment": None}, "treatment must be"),
        (pl.col("t"), {"treatment": "dose"}, "treatment names 'dose'"),
        (pl.col("t"), {"honest_fraction": 0}, "honest_fraction"),
    ],
)
def test_invalid_design_raises_an_error_that_names_the_cause(treatment, params, message):
    with pytest.raises(ValueError, match=message):
        fit_tree(X.with_columns(t=treatment), **params)


def test_propensity_of_zero_in_one_row_is_rejected():
    propensities = np.where(np.arange(500) == 4, 0, 0.5)
    with pytest.raises(ValueError, match="propensity is 0 at row 4; overlap"):
        fit_tree(X.with_columns(p=propensities), propensity="p")


@parametrize_causal_estimators
def test_zero_weight_drops_a_row(estimator_class):
    is_kept = np.arange(500) % 3 > 0
    expected = estimator_class(treatment="t").fit(X.filter(is_kept), Y[is_kept])
    dirty = X.with_columns(t=np.where(is_kept, X["t"], np.nan))
    actual = estimator_class(treatment="t").fit(dirty, np.where(is_kept, Y, np.nan), 1.0 * is_kept)
    np.testing.assert_array_equal(actual.confidence_interval(X), expected.confidence_interval(X))
    assert actual.estimate_average_effect().equals(expected.estimate_average_effect())


@pytest.mark.parametrize(("y_scale", "dose_scale"), [(2.0**400, 1), (2.0**-400, 2.0**20)])
def test_effects_follow_the_units_of_the_outcome_and_the_dose(y_scale, dose_scale):
    X, y = make_study(500, design="continuous")
    forest = dw.CausalForest(treatment="t", n_estimators=20)
    expected = clone(forest).fit(X, y).confidence_interval(X)
    forest.fit(X.with_columns(pl.col("t") * dose_scale), y * y_scale)
    np.testing.assert_allclose(forest.confidence_interval(X) / y_scale * dose_scale, expected)


@parametrize_causal_estimators
@pytest.mark.parametrize("row_count", [2, 3, 12])
def test_few_rows_give_a_finite_effect(estimator_class, row_count):
    rows = FEATURES[:row_count].with_columns(t=np.arange(row_count) % 2)
    assert np.isfinite(estimator_class(treatment="t").fit(rows, Y[:row_count]).predict(X)).all()


@parametrize_causal_estimators
def test_constant_outcome_has_no_effect(estimator_class):
    model = estimator_class(treatment="t").fit(X, np.full(500, 7.0))
    assert (model.predict(X) == 0).all()
    assert model.test_heterogeneity().p_value >= 0.5


def test_one_outlier_keeps_accuracy_on_most_rows():
    X, y = make_study(3000)
    y[7] = 1e6
    errors = dw.CausalForest(treatment="t").fit(X, y).predict(X) - 2 * X["a"].to_numpy()
    assert np.median(np.abs(errors)) < 0.3


@parametrize_causal_estimators
@pytest.mark.parametrize("design", ["confounded", "continuous"])
def test_saved_and_pickled_models_give_identical_results(estimator_class, design, tmp_path):
    X, y = make_study(300, design=design)
    weights, groups = np.linspace(1, 2, 300), np.arange(300) // 2
    model = estimator_class(treatment="t").fit(X, y, weights, groups)
    model.save(tmp_path / "model.dw")
    for copy in (dw.load(tmp_path / "model.dw"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        np.testing.assert_array_equal(copy.confidence_interval(X), model.confidence_interval(X))
        by = X["a"] > 0.5
        assert copy.estimate_average_effect(by).equals(model.estimate_average_effect(by))
        assert copy.test_heterogeneity() == model.test_heterogeneity()
        assert copy.score(X, y) == model.score(X, y)


def test_search_by_score_selects_the_true_subgroups():
    X, y = make_study(1500, compute_effect=lambda X: 2.0 * (X["a"].to_numpy() > 0.5))
    search = GridSearchCV(dw.CausalTree(treatment="t"), {"max_leaves": [1, 2, 12]}, cv=3)
    assert search.fit(X, y).best_params_ == {"max_leaves": 2}
    # The effect explains a variance of 1/4, beside noise of variance 1.
    assert search.best_score_ == pytest.approx(0.2, abs=0.06)


@parametrize_causal_estimators
def test_expressions_and_explanations_need_no_treatment(estimator_class):
    model = estimator_class(treatment="t").fit(X, Y)
    expr = dw.expr(model)
    frame = FEATURES.lazy().select(expr.predict(), expr.confidence_interval().struct.unnest())
    expected = np.column_stack([model.predict(X), model.confidence_interval(X)])
    np.testing.assert_array_equal(frame.collect().to_numpy(), expected)
    explanation = model.explain(FEATURES[:20], X[:30])
    assert list(explanation.feature_names) == ["a", "b", "c"]
    np.testing.assert_allclose(explanation.base_value + explanation.values.sum(1), expected[:20, 0])
    assert np.abs(explanation.values).mean(axis=0).argmax() == 0


def test_qini_curve_matches_the_true_gains_under_confounding():
    def compute_effect(X):
        return np.where(X["a"] > 0.7, 4.0, -1.0)

    tree = fit_tree(*make_study(2000, 1, "confounded", compute_effect), max_leaves=2)
    X, y = make_study(8000, 2, "confounded", compute_effect)
    ax = dw.plot.qini(tree, X, pl.Series("$spend$", y), ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0, 0], [0.3, 1.2], [1, 0.5]], atol=0.08)
    area = float(ax.get_legend().get_texts()[0].get_text().split()[4])
    assert area == pytest.approx((1.2 - 0.3 * 0.5) / 2, abs=0.04)
    with pytest.raises(TypeError, match="CausalForest"):
        dw.plot.qini(dw.HonestTreeRegressor(), X, y)
