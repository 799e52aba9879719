"""pandas arguments whose indexes are permutations of each other are rejected."""

import numpy as np
import pandas as pd
import pytest

import densewood as dw
from support.estimators import (
    ALL_CASES,
    TREE_REGRESSOR,
    assert_bitwise_equal,
    parametrize_cases,
    predict_all,
)

ROW_COUNT = 60
SIGNAL = np.random.default_rng(0).normal(size=ROW_COUNT)
X, Y = pd.DataFrame({"x": SIGNAL}), pd.Series(SIGNAL)
WEIGHTS = pd.Series(1.0 + np.arange(ROW_COUNT) % 3)
INDEXES = {
    "strings": pd.Index([f"row{row}" for row in range(ROW_COUNT)]),
    "times": pd.date_range("2020-01-01", periods=ROW_COUNT, tz="UTC"),
    "duplicates": pd.Index(np.arange(ROW_COUNT) // 2),
    "missing": pd.Index([np.nan, *range(1, ROW_COUNT)]),
    "unsortable": pd.Index(["total", *range(1, ROW_COUNT)]),
    "categorical": pd.CategoricalIndex(range(ROW_COUNT)),
    "multiple_levels": pd.MultiIndex.from_product([["a", "b"], range(ROW_COUNT // 2)]),
}


def expect_misalignment(name, other_name):
    return pytest.raises(ValueError, match=f"indexes of {name} and {other_name} hold the same")


@parametrize_cases(ALL_CASES)
def test_every_method_rejects_each_permuted_argument(case):
    target = case.make_target(SIGNAL)
    y = target.to_pandas() if case.is_joint else pd.Series(target)
    model = case.make_estimator().fit(X, y)
    arguments = {"y": y, "sample_weight": WEIGHTS, "groups": pd.Series(range(ROW_COUNT))}
    parameters_by_method = {
        "fit": ["y", "sample_weight", "groups"],
        "reestimate": ["y", "sample_weight", "groups"],
        "score": ["y", "sample_weight"],
        "calibrate": [] if case.is_joint else ["y"],
    }
    for method, parameters in parameters_by_method.items():
        for parameter in parameters if hasattr(model, method) else []:
            with expect_misalignment("X", parameter):
                getattr(model, method)(X, **{"y": y, parameter: arguments[parameter][::-1]})
    if case.name.startswith("Boosting"):
        with expect_misalignment("X_val", "y_val"):
            model.fit(X, y, X_val=X, y_val=y[::-1])
        with expect_misalignment("X_val", "sample_weight_val"):
            model.fit(X, y, X_val=X, y_val=y, sample_weight_val=WEIGHTS[::-1])


@pytest.mark.parametrize("index", INDEXES.values(), ids=INDEXES)
def test_every_index_type_is_compared(index):
    features, y, model = X.set_axis(index), Y.set_axis(index), TREE_REGRESSOR.make_estimator()
    with expect_misalignment("X", "y"):
        model.fit(features, y[::-1])
    expected = predict_all(model.fit(X, SIGNAL), X)
    other_labels = Y.set_axis(range(2 * ROW_COUNT, ROW_COUNT, -1))
    for accepted in (y, other_labels):
        assert_bitwise_equal(predict_all(model.fit(features, accepted), X), expected)


def test_remedy_in_message_matches_rows_by_label():
    features, model = X.sort_values("x"), TREE_REGRESSOR.make_estimator()
    with pytest.raises(ValueError, match=r"pass y\.loc\[X\.index\] .* y\.to_numpy\(\)"):
        model.fit(features, Y)
    assert model.fit(features, Y.loc[features.index]).score(X, Y) > 0.5


def test_arguments_are_compared_without_an_index_on_features():
    model = TREE_REGRESSOR.make_estimator()
    with expect_misalignment("y", "sample_weight"):
        model.fit(X.to_numpy(), Y, WEIGHTS[::-1])
    with expect_misalignment(r"X\['x'\]", "y"):
        model.fit({"x": Y}, Y[::-1])
    with expect_misalignment(r"X\['a'\]", r"X\['b'\]"):
        model.fit({"a": Y, "b": Y}, Y).predict({"a": Y, "b": Y[::-1]})


def test_metrics_and_scorers_reject_permuted_arguments():
    model = TREE_REGRESSOR.fit(X, SIGNAL)
    distribution, metrics = model.predict_distribution(X), dw.metrics
    for scorer in (metrics.neg_crps_scorer, metrics.neg_log_loss_scorer):
        with expect_misalignment("X", "y"):
            scorer(model, X, Y[::-1])
    for metric in (metrics.crps, metrics.log_loss, metrics.coverage, metrics.interval_score):
        with expect_misalignment("y", "sample_weight"):
            metric(Y, distribution, sample_weight=WEIGHTS[::-1])
    with expect_misalignment("y", "predicted"):
        metrics.pinball_loss(Y, Y[::-1], 0.5)
    with expect_misalignment("x", "y"):
        dw.plot.fan(distribution, X["x"], Y[::-1])
