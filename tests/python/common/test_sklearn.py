"""The estimators in scikit-learn's estimator checks and model selection tools."""

import pickle
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import densewood as dw
from support.estimators import (
    CLASSIFIER_CASES,
    SINGLE_OUTPUT_CASES,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
)

X, SIGNAL = make_mixed_data()
Grade = Enum("Grade", {"LOW": "a", "HIGH": "b"}, type=str)
CLASS_LABELS = {
    "enum list": [Grade.LOW, Grade.HIGH],
    "enum series": pd.Series([Grade.LOW, Grade.HIGH], dtype=object),
    "uint64": [1, 2**63, 2**63 + 1],
    "past 64 bits": [-1, 2**70, 2**70 + 1],
    "int128": pl.Series([2**63, 2**63 + 1], dtype=pl.Int128),
    "cut": pd.cut([1, 7, 12], [0, 5, 10, 15]),
    "cut series": pd.Series(pd.cut([1, 7, 12], [0, 5, 10, 15])),
    "mixed": pd.Series([1, "a"], dtype="category"),
}


def get_expected_failures(estimator):
    if isinstance(
        estimator,
        (
            dw.PartitionTreeRegressor,
            dw.PartitionTreeClassifier,
            dw.BoostingRegressor,
            dw.BoostingClassifier,
        ),
    ):
        return {}
    reason = "as in scikit-learn's forests, a row is sampled as one unit, regardless of its weight"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [case.make_estimator() for case in SINGLE_OUTPUT_CASES],
    expected_failed_checks=get_expected_failures,
)
def test_sklearn_estimator_checks(estimator, check):
    check(estimator)


@parametrize_with_checks(
    [dw.PartitionTreeClassifier(smoothing=1), dw.HonestTreeRegressor(honest_fraction=0)]
)
def test_sklearn_estimator_checks_all_pass_without_row_sampling(estimator, check):
    check(estimator)


def make_scaled_pipeline(estimator):
    scaler = make_column_transformer((StandardScaler(), ["size"]), remainder="passthrough")
    return make_pipeline(scaler.set_output(transform="polars"), estimator)


@parametrize_cases(SINGLE_OUTPUT_CASES)
def test_pipeline_predictions_match_last_step(case):
    y = case.make_target(SIGNAL)
    pipeline = make_scaled_pipeline(case.make_estimator()).fit(X, y)
    transformed = pipeline[0].transform(X)
    direct = case.make_estimator().fit(transformed, y)
    np.testing.assert_array_equal(pipeline.predict(X), direct.predict(transformed))
    if hasattr(direct, "predict_distribution") and not is_classifier(direct):
        expected = direct.predict_distribution(transformed).quantile([0.1, 0.9])
        np.testing.assert_array_equal(pipeline.predict(X, quantiles=[0.1, 0.9]), expected)


@pytest.mark.parametrize("scorer", ["neg_crps_scorer", "neg_log_loss_scorer"])
def test_grid_search_with_densewood_scorer_selects_better_model(scorer):
    grid = {"partitiontreeregressor__max_leaves": [2, 40]}
    scoring = getattr(dw.metrics, scorer)
    search = GridSearchCV(
        make_scaled_pipeline(dw.PartitionTreeRegressor()),
        grid,
        scoring=scoring,
        cv=3,
        error_score="raise",
    ).fit(X, SIGNAL)
    assert search.best_params_ == {"partitiontreeregressor__max_leaves": 40}
    assert scoring(search, X, SIGNAL) == search.score(X, SIGNAL)


@parametrize_cases(SINGLE_OUTPUT_CASES)
def test_parallel_cross_validation_matches_serial(case):
    y = case.make_target(SIGNAL)
    serial, parallel = (
        cross_validate(
            case.make_estimator(),
            X.to_pandas(),
            y,
            cv=KFold(2),
            n_jobs=job_count,
            error_score="raise",
        )
        for job_count in (1, 2)
    )
    np.testing.assert_array_equal(serial["test_score"], parallel["test_score"])
    assert serial["test_score"].min() > 0.2


def test_weights_and_groups_are_routed_to_fit():
    groups, weights = np.arange(300) // 5, 1 + np.arange(300) % 3
    with sklearn.config_context(enable_metadata_routing=True):
        model = dw.PartitionForestRegressor(n_estimators=5)
        model.set_fit_request(groups=True, sample_weight=True).set_score_request(sample_weight=True)
        params = {"groups": groups, "sample_weight": weights}
        results = cross_validate(
            model, X, SIGNAL, cv=GroupKFold(2), params=params, return_estimator=True
        )
    train = next(GroupKFold(2).split(X, groups=groups))[0]
    direct = model.fit(X[train], SIGNAL[train], weights[train], groups[train])
    np.testing.assert_array_equal(results["estimator"][0].predict(X), direct.predict(X))


@pytest.mark.parametrize("name", ["neg_crps_scorer", "neg_log_loss_scorer"])
def test_scorers_use_routed_weights_on_request(name):
    scorer, weights = pickle.loads(pickle.dumps(getattr(dw.metrics, name))), np.arange(300) % 3
    train, test = np.arange(200), np.arange(200, 300)
    model = dw.PartitionTreeRegressor().fit(X[train], SIGNAL[train], weights[train])

    def cross_validate_with(scoring):
        params, cv = {"sample_weight": weights}, [(train, test)]
        return cross_validate(model, X, SIGNAL, cv=cv, scoring={"c": scoring}, params=params)

    with pytest.raises(RuntimeError, match="needs metadata routing"):
        scorer.set_score_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError):
            cross_validate_with(scorer.set_score_request(sample_weight=None))
        for request, expected_weights in ((True, weights[test]), (False, None)):
            copied = pickle.loads(pickle.dumps(scorer.set_score_request(sample_weight=request)))
            assert cross_validate_with(copied)["test_c"] == scorer(
                model, X[test], SIGNAL[test], expected_weights
            )


@pytest.mark.parametrize("name", ["neg_crps_scorer", "neg_log_loss_scorer"])
def test_set_score_request_leaves_shared_scorer_unchanged(name):
    shared = getattr(dw.metrics, name)
    with sklearn.config_context(enable_metadata_routing=True):
        scorers = [shared.set_score_request(sample_weight=value) for value in (True, False)]
    requests = [scorer.get_metadata_routing().score.requests for scorer in (*scorers, shared)]
    assert [request["sample_weight"] for request in requests] == [True, False, None]


def test_multi_metric_search_passes_weights_to_densewood_scorer():
    scoring = {"densewood": dw.metrics.neg_log_loss_scorer, "sklearn": get_scorer("neg_log_loss")}
    search = GridSearchCV(
        dw.PartitionTreeClassifier(), {"max_leaves": [4]}, scoring=scoring, refit="densewood", cv=2
    )
    results = search.fit(X, SIGNAL > 0, sample_weight=np.arange(300) % 3).cv_results_
    assert results["mean_test_densewood"] == pytest.approx(results["mean_test_sklearn"])


@parametrize_cases(SINGLE_OUTPUT_CASES)
def test_permutation_importance_finds_strongest_feature(case):
    X_test, signal = make_mixed_data(seed=5)
    result = permutation_importance(
        get_fitted_model(case),
        X_test.to_pandas(),
        case.make_target(signal),
        n_repeats=2,
        random_state=0,
    )
    assert X_test.columns[result.importances_mean.argmax()] == "size"


@parametrize_cases(SINGLE_OUTPUT_CASES)
def test_partial_dependence_follows_signal(case):
    frame, model = X.drop_nulls().to_pandas(), get_fitted_model(case)
    by_size = partial_dependence(model, frame, ["size"], grid_resolution=3)["average"][0]
    assert by_size[0] < by_size[1] < by_size[2]
    by_town = partial_dependence(model, frame, ["town"], categorical_features=["town"])
    assert by_town["grid_values"][0][by_town["average"][0].argmax()] == "c"


@parametrize_cases(CLASSIFIER_CASES)
@pytest.mark.parametrize("label_type", CLASS_LABELS)
def test_predictions_equal_original_labels(case, label_type):
    labels = CLASS_LABELS[label_type]
    rows = np.arange(120) % len(labels)
    y = [labels[row] for row in rows] if isinstance(labels, list) else labels[rows]
    X = pl.DataFrame({"x": rows})
    model = case.make_estimator().fit(X, y)
    assert model.classes_.tolist() == list(labels)
    assert model.predict(X).tolist() == list(y)
    assert model.score(X, y) == 1
    assert X.select(dw.expr(model).predict()).n_unique() == len(labels)
    if hasattr(model, "reestimate"):
        assert model.reestimate(X, y).predict(X).tolist() == list(y)


def test_enum_labels_name_columns_by_their_values():
    X, y = pl.DataFrame({"x": [0, 1] * 30}), list(Grade) * 30
    model = dw.PartitionTreeClassifier().fit(X, y)
    assert model.predict_frame(X).columns == ["y_mode", "y_p_a", "y_p_b"]
    joint = dw.PartitionTreeRegressor().fit(X, {"grade": y, "size": np.arange(60.0)})
    assert joint.predict_frame(X)["grade_mode"].to_list() == y
    assert (joint.predict_distribution(X[:1]).probability({"grade": Grade.LOW}) > 0.5).all()


@parametrize_cases(SINGLE_OUTPUT_CASES)
@pytest.mark.filterwarnings("error")
def test_feature_names_in_only_fit_or_predict_give_warning(case):
    frame = X.drop("town").cast(pl.Float64)
    array = frame.to_numpy()
    named, unnamed = case.fit(frame, SIGNAL), case.fit(array, SIGNAL)
    with pytest.warns(UserWarning, match=f"X does not have valid feature names, but {case.name}"):
        named.predict(array)
    with pytest.warns(UserWarning, match="X has feature names, but .* was fitted without"):
        unnamed.predict(frame)
    if "Boosting" in case.name:
        with pytest.warns(UserWarning, match="X_val does not have valid feature names"):
            case.make_estimator().fit(frame, SIGNAL > 0, X_val=array, y_val=SIGNAL > 0)
    unnamed.predict(pd.DataFrame(array))
    case.fit(pd.DataFrame(array), SIGNAL).predict(array)
    for model in (named, unnamed):
        frame.select(dw.expr(model).predict())
        if hasattr(model, "predict_interval"):
            frame.select(dw.expr(model).interval())
