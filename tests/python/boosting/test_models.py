"""Boosted models against exact leaf values and a reference booster, and their parameters."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import log_loss

import densewood as dw
from support.boosting import (
    SQUARED_ERROR,
    CustomPoisson,
    LogCosh,
    get_loss_case,
    grow_reference_tree,
    make_booster,
    make_data,
    make_stump,
    parametrize_losses,
)


@parametrize_losses
@pytest.mark.parametrize("learning_rate", [1.0, 0.5])
def test_stump_leaf_is_minimizer_times_learning_rate(case, learning_rate):
    rng = np.random.default_rng(0)
    leaf_index, weights = np.arange(81) % 2, rng.uniform(1, 3, 81)
    y = case.draw_outcomes(rng, leaf_index - 0.5)
    model = make_stump(loss=case.loss, learning_rate=learning_rate, l2_regularization=0.5)
    scores = case.apply_link(model.fit(leaf_index[:, None], y, weights).predict([[0], [1]]))
    initial_score = dw.leaf_update(case.loss, y, 0, weights)
    updates = [
        dw.leaf_update(
            case.loss, y[leaf_index == leaf], initial_score, weights[leaf_index == leaf], 0.5
        )
        for leaf in (0, 1)
    ]
    np.testing.assert_allclose(scores, initial_score + learning_rate * np.array(updates), rtol=1e-9)


@parametrize_losses
@pytest.mark.parametrize(("l2", "weighted"), [(0.0, False), (2.0, True)])
def test_trees_match_reference_booster(case, l2, weighted):
    X, y = make_data(case, 3000)
    # Columns with few values are bundled into one histogram.
    X = np.round(X * [1, 3, 1])
    X[::7, 1] = np.nan
    weights = np.random.default_rng(0).uniform(1, 3, len(y)) if weighted else np.ones(len(y))
    model = make_booster(loss=case.loss, n_estimators=3, max_leaves=5, learning_rate=0.5)
    model.set_params(min_samples_leaf=30, l2_regularization=l2).fit(X, y, weights)
    score = np.full(len(y), dw.leaf_update(case.loss, y, 0, weights))
    for actual in model.staged_predict(X):
        hessians = {
            "Poisson": np.exp(score),
            "Tweedie": np.exp(0.6 * score),
            "Logistic": expit(score) * expit(-score),
        }.get(type(case.loss).__name__, 1.0)
        for rows in grow_reference_tree(
            X, case.loss.gradient(y, score), hessians, weights, 5, 30, l2
        ):
            score[rows] += 0.5 * dw.leaf_update(case.loss, y[rows], score[rows], weights[rows], l2)
        np.testing.assert_allclose(case.apply_link(actual), score, atol=1e-8)


@parametrize_losses
def test_recorded_losses_match_staged_predictions(case):
    (X, y), (X_val, y_val) = make_data(case), make_data(case, seed=1)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    model = make_booster(loss=case.loss, subsample=0.6, max_features=2)
    model.fit(X, y, X_val=X_val, y_val=y_val, sample_weight_val=weights)
    stages = list(model.staged_predict(X))
    assert len(stages) == model.n_iter_ == 20
    np.testing.assert_array_equal(stages[-1], model.predict(X))
    train_losses = [case.formula(y, case.apply_link(stage)).mean() for stage in stages]
    np.testing.assert_allclose(model.train_loss_[1:], train_losses)
    validation_losses = [
        case.formula(y_val, case.apply_link(stage)) for stage in model.staged_predict(X_val)
    ]
    np.testing.assert_allclose(
        model.validation_loss_[1:], np.average(validation_losses, 1, weights)
    )
    assert model.validation_loss_[-1] < model.validation_loss_[0]


@parametrize_losses
def test_monotonic_constraints_are_satisfied_and_model_fits_trend(case):
    X, y = make_data(case)
    model = make_booster(loss=case.loss, monotonic_cst=[1, -1, 0], learning_rate=0.3, subsample=0.8)
    model.set_params(min_samples_leaf=5).fit(X, y)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 25)] * 3, indexing="ij"), axis=-1)
    predictions = model.predict(grid.reshape(-1, 3)).reshape(grid.shape[:3])
    assert (np.diff(predictions, axis=0) >= 0).all()
    assert (np.diff(predictions, axis=1) <= 0).all()
    assert case.apply_link(predictions[-1]).mean() - case.apply_link(predictions[0]).mean() > 1


def test_monotonic_fit_of_one_feature_converges_to_isotonic_regression():
    x = np.arange(60.0)
    y = x / 20 + np.random.default_rng(0).normal(size=60)
    model = make_booster(
        monotonic_cst={"x": 1}, n_estimators=300, min_samples_leaf=1, learning_rate=0.05
    )
    frame = pl.DataFrame({"x": x})
    squared_errors, isotonic_errors = (
        (predictions - y) ** 2
        for predictions in (model.fit(frame, y).predict(frame), isotonic_regression(y))
    )
    assert isotonic_errors.mean() <= squared_errors.mean() < 1.03 * isotonic_errors.mean()


def test_monotonic_constraints_in_series_are_matched_by_name():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    by_name = {"b": 1, "a": 0}
    actual, expected = (
        make_booster(monotonic_cst=constraints).fit(X, -X["a"]).predict(X)
        for constraints in (pd.Series(by_name), by_name)
    )
    np.testing.assert_array_equal(actual, expected)


def test_softmax_leaf_minimizes_loss_with_other_scores_fixed():
    leaf_index = np.arange(90) % 2
    y = np.random.default_rng(0).integers(0, 3 + 2 * leaf_index) % 3
    model = make_stump(estimator_class=dw.BoostingClassifier, learning_rate=0.5).fit(
        leaf_index[:, None], y
    )
    initial_scores = np.log(np.bincount(y) / len(y))
    for leaf, scores in enumerate(model.decision_function([[0], [1]])):
        for actual, direction in zip(scores - initial_scores, np.eye(3), strict=True):

            def compute_loss(step, direction=direction, leaf=leaf):
                return -log_softmax(initial_scores + step * direction)[y[leaf_index == leaf]].sum()

            assert actual == pytest.approx(minimize_scalar(compute_loss).x / 2, abs=1e-6)


@pytest.mark.parametrize("class_count", [2, 5])
def test_classifier_losses_match_stages_and_never_increase(class_count):
    X, signal = make_data(SQUARED_ERROR)
    y = np.array(list("edcba"))[np.argsort(np.argsort(signal)) * class_count // len(signal)]
    model = make_booster(dw.BoostingClassifier, learning_rate=1.0, min_samples_leaf=2, max_leaves=6)
    stages = list(model.fit(X, y).staged_predict_proba(X))
    np.testing.assert_allclose(
        model.train_loss_[1:], [log_loss(y, stage) for stage in stages], atol=1e-9
    )
    assert (np.diff(model.train_loss_) <= 0).all()
    np.testing.assert_array_equal(list(model.staged_predict(X))[-1], model.predict(X))
    assert model.score(X, y) > 0.9


def test_early_stopping_keeps_rounds_up_to_best_round():
    (X, y), (X_val, y_val) = make_data(SQUARED_ERROR), make_data(SQUARED_ERROR, seed=1)
    full = make_booster(n_estimators=200).fit(X, y, X_val=X_val, y_val=y_val)
    stopped = make_booster(n_estimators=200, early_stopping=True).fit(
        X, y, X_val=X_val, y_val=y_val
    )
    assert stopped.n_iter_ == full.validation_loss_.argmin() < 100
    np.testing.assert_array_equal(
        stopped.predict(X), list(full.staged_predict(X))[stopped.n_iter_ - 1]
    )


def test_small_dataset_is_refitted_on_all_rows_after_early_stopping():
    X, y = make_data(SQUARED_ERROR)
    auto, stopped = (dw.BoostingRegressor(early_stopping=mode).fit(X, y) for mode in ("auto", True))
    refitted = dw.BoostingRegressor(early_stopping=False, n_estimators=stopped.n_iter_).fit(X, y)
    np.testing.assert_array_equal(auto.validation_loss_, stopped.validation_loss_)
    np.testing.assert_array_equal(auto.predict(X), refitted.predict(X))


def test_validation_split_keeps_groups_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(200), 10)
    X, y = rng.normal(size=(200, 3))[groups], rng.normal(size=200)[groups]
    # Without `groups`, a fit still finds exact copies, and under "auto" also entities.
    y += 0.01 * rng.normal(size=len(y))
    leaky, grouped = (
        dw.BoostingRegressor(n_estimators=99, early_stopping=True).fit(X, y, groups=group_ids)
        for group_ids in (None, groups)
    )
    assert leaky.validation_loss_[-1] < 0.3 * leaky.validation_loss_[0]
    assert grouped.validation_loss_[-1] > 0.8 * grouped.validation_loss_[0]


def test_subsample_draws_requested_fraction_of_rows():
    # With a leaf for each drawn row, exactly those rows are predicted without error.
    y = np.random.default_rng(0).normal(size=2000)
    model = make_stump(max_leaves=None, subsample=0.3, max_bins=2000).fit(y[:, None], y)
    assert np.isclose(model.predict(y[:, None]), y, 0, 1e-12).mean() == pytest.approx(0.3, abs=0.03)


@pytest.mark.parametrize("loss", ["poisson", dw.losses.Tweedie(1.5), CustomPoisson()])
def test_exposure_multiplies_mean_and_is_not_a_feature(loss):
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"years": rng.uniform(0.1, 3, 4000), "young": rng.random(4000) < 0.5})
    y = rng.poisson(X["years"].to_numpy() * np.where(X["young"], 2, 0.5))
    model = make_booster(loss=loss, exposure="years", n_estimators=60).fit(X, y)
    doubled = X.select("young", pl.col("years") * 2)
    np.testing.assert_allclose(model.predict(doubled), 2 * model.predict(X))
    np.testing.assert_allclose(model.predict({"years": [1, 1], "young": [1, 0]}), [2, 0.5], 0.1)
    assert model.feature_importances_.tolist() == [0, 1]
    with pytest.raises(ValueError, match='"years" is 0 at row 1'):
        model.predict({"years": [1, 0], "young": [1, 0]})


def test_importances_are_fractions_of_total_gain():
    X = np.indices((2, 2, 2)).reshape(3, -1).T
    model = make_stump(max_leaves=4).fit(X, X @ [2.0, 1.0, 0.0])
    np.testing.assert_allclose(model.feature_importances_, [0.8, 0.2, 0])


def test_custom_loss_is_called_on_entire_arrays():
    call_sizes = []

    class RecordingLoss(LogCosh):
        def gradient(self, y, score):
            call_sizes.append(len(y))
            return super().gradient(y, score)

    make_booster(loss=RecordingLoss(), n_estimators=10, max_leaves=60, min_samples_leaf=2).fit(
        *make_data(SQUARED_ERROR)
    )
    assert len(call_sizes) < 10 * 30


def test_custom_logit_loss_matches_built_in_loss():
    class CustomLogistic(dw.losses.Logistic):
        def gradient(self, y, score):
            return expit(score) - y

    X, y = make_data(get_loss_case("Logistic"))
    models = [
        make_stump(estimator_class=dw.BoostingClassifier, loss=loss, min_samples_leaf=50).fit(X, y)
        for loss in (CustomLogistic(), "log_loss")
    ]
    np.testing.assert_allclose(*(model.predict_proba(X) for model in models))


def test_saved_model_keeps_link_of_custom_loss_but_not_its_code(tmp_path):
    X, y = make_data(get_loss_case("Poisson"))
    model = make_booster(loss=CustomPoisson()).fit(X, y)
    model.save(tmp_path / "model")
    loaded = dw.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="CustomPoisson was not saved"):
        loaded.fit(X, y)


@pytest.mark.parametrize(
    ("params", "fit_arguments", "message"),
    [
        ({"loss": "gamma"}, {}, "y is 0 at row 1"),
        (
            {"loss": "poisson"},
            {"X_val": {"a": [1], "b": ["u"]}, "y_val": [-1]},
            "y_val is -1 at row 0",
        ),
        ({}, {"X_val": {"a": [1], "b": ["u"]}, "y_val": [1, 2]}, "y_val has 2 rows"),
        ({}, {"y_val": [1]}, "both X_val and y_val"),
        ({"exposure": "a", "loss": "absolute_error"}, {}, "log link"),
        ({"monotonic_cst": {"b": 1}}, {}, '"b" holds categories'),
        ({"monotonic_cst": {"c": 1}}, {}, "no such column"),
        ({"monotonic_cst": [1]}, {}, "1 entries"),
        ({"monotonic_cst": [2, 0]}, {}, "1, -1 or 0"),
        ({"early_stopping": True}, {"groups": [1, 1, 1]}, "more than 1"),
    ],
)
def test_invalid_fit_raises_error_with_cause(params, fit_arguments, message):
    with pytest.raises(ValueError, match=message):
        dw.BoostingRegressor(**params).fit(
            {"a": [1, 2, 3], "b": list("uvu")}, [1, 0, 2], **fit_arguments
        )
