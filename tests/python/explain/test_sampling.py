"""The Shapley values of partition models add up, and are near those from the definition."""

import datetime

import numpy as np
import polars as pl
import pytest

import densewood as dw
from support.estimators import ALL_CASES, get_fitted_model, make_mixed_data
from support.shapley import (
    assert_adds_up,
    assert_is_exact,
    compute_exact_values,
    compute_relative_error,
    make_interacting_data,
)

STATISTICS = {
    None: lambda distribution: distribution.mean(),
    "std": lambda distribution: distribution.std(),
    0.9: lambda distribution: distribution.ppf(0.9),
    (0.05, 0.95): lambda distribution: distribution.ppf(0.95) - distribution.ppf(0.05),
}


@pytest.fixture(scope="module")
def wide_problem():
    X, y = make_interacting_data(8)
    return dw.PartitionForestRegressor(n_estimators=10).fit(X, y), X


@pytest.mark.parametrize("output", STATISTICS, ids=str)
def test_sampled_values_are_within_5_percent_and_add_up(wide_problem, output):
    model, X = wide_problem
    rows, background = X[:3], X[100:140]

    def predict(X):
        return STATISTICS[output](model.predict_distribution(X))

    explanation = model.explain(rows, background, output)
    assert_adds_up(explanation, predict, rows, background)
    expected = compute_exact_values(predict, rows, background)
    assert compute_relative_error(explanation.values, expected) < 0.05


def test_zero_tolerance_is_exact(wide_problem):
    model, X = wide_problem
    explanation = model.explain(X[:1], X[100:120], tolerance=0)
    assert_is_exact(explanation, model.predict, X[:1], X[100:120])


def test_sampled_values_do_not_depend_on_the_batch_or_the_threads(wide_problem):
    model, X = wide_problem
    expected = model.set_params(n_jobs=1).explain(X[:4], X[100:150]).values
    model.set_params(n_jobs=3)
    np.testing.assert_array_equal(model.explain(X[:4], X[100:150]).values, expected)
    np.testing.assert_array_equal(model.explain(X[3:4], X[100:150]).values, expected[3:])


def test_subsampled_background_still_adds_up(wide_problem):
    model, X = wide_problem
    explanation = model.explain(X[:3], X, tolerance=0.1)
    assert_adds_up(explanation, model.predict, X[:3], X)
    assert compute_relative_error(explanation.values, model.explain(X[:3], X).values) < 0.15


@pytest.mark.parametrize("scale", [1e-200, 1e140])
def test_values_scale_with_the_outcome(scale):
    X, y = make_interacting_data(8)
    models = [dw.PartitionTreeRegressor().fit(X, y * factor) for factor in (1, scale)]
    expected, values = (model.explain(X[:3], X[100:150]).values for model in models)
    assert compute_relative_error(values / scale, expected) < 1e-6


def test_over_64_features_add_up_and_unused_ones_get_nothing():
    X, y = make_interacting_data(70)
    model = dw.PartitionTreeRegressor(max_leaves=12).fit(X, y)
    explanation = model.explain(X[:2], X[100:110])
    assert_adds_up(explanation, model.predict, X[:2], X[100:110])
    assert (explanation.values[:, model.feature_importances_ == 0] == 0).all()
    with pytest.raises(ValueError, match="tolerance = 0 .* the limit is"):
        model.explain(X[:2], X[100:110], tolerance=0)


def test_exposure_and_offset_are_credited():
    X, signal = make_mixed_data()
    rng = np.random.default_rng(1)
    X = X.with_columns(years=rng.uniform(0.2, 3, 300), tariff=rng.uniform(0, 2, 300))
    y = rng.poisson(X["years"] * (X["tariff"] + np.exp(signal / 2)))
    model = dw.PartitionForestRegressor(n_estimators=5, exposure="years", offset="tariff").fit(X, y)
    explanation = model.explain(X[:3], X[100:110])
    assert_is_exact(explanation, model.predict, X[:3], X[100:110])
    assert (explanation.values[:, -2:] != 0).all()


@pytest.mark.parametrize(
    "estimator_class", [dw.PartitionForestClassifier, dw.PartitionTreeClassifier]
)
def test_class_probability_is_exact_with_few_features(estimator_class):
    X, signal = make_mixed_data()
    model = estimator_class().fit(X, np.array(["a", "b", "c"])[np.digitize(signal, [-0.5, 1])])
    for label, index in [("a", 0), (None, 2)]:
        explanation = model.explain(X[:2], X[100:120], label)
        assert_is_exact(
            explanation, lambda X, index=index: model.predict_proba(X)[:, index], X[:2], X[100:120]
        )


def test_joint_model_explains_a_named_outcome():
    X, signal = make_mixed_data()
    y = pl.DataFrame({"z": signal, "sign": np.where(signal > 0, "up", "down")})
    model = dw.PartitionForestRegressor(n_estimators=5).fit(X, y)
    rows, background = X[:2], X[100:110]

    def predict_quantile(X):
        return model.predict_frame(X, [0.8])["z_q0.8"].to_numpy()

    def predict_probability(X):
        return model.predict_distribution(X).marginal("sign")["down"].to_numpy()

    explanation = model.explain(rows, background, 0.8, outcome="z")
    assert_is_exact(explanation, predict_quantile, rows, background)
    explanation = model.explain(rows, background, "down", outcome="sign")
    assert_is_exact(explanation, predict_probability, rows, background)
    with pytest.raises(ValueError, match=r"outcome must be one of .*\['z', 'sign'\], got None"):
        model.explain(rows, background)


def test_background_may_have_other_types_than_the_rows():
    X, y = make_mixed_data()
    days = np.random.default_rng(0).integers(0, 400, 300)
    X = X.with_columns(
        day=pl.lit(datetime.date(2020, 1, 1)) + pl.duration(days=pl.Series(days)),
        code=pl.Series(days % 3, dtype=pl.UInt64) + 2**63,
    )
    model = dw.PartitionTreeRegressor(max_leaves=60).fit(X, y + days / 100 + days % 3)
    rows, background = X[:3].with_columns(size=pl.lit(None, pl.Float64)), X[100:120]
    converted = background.cast(
        {"rooms": pl.Float32, "day": pl.Datetime("ns"), "town": pl.Enum(list("zdcba"))}
    )
    explanation = model.explain(rows.with_columns(size=None), converted.to_pandas().iloc[:, ::-1])
    assert_is_exact(explanation, model.predict, rows, background)


def test_infinite_output_is_an_error():
    model, (X, _) = get_fitted_model(ALL_CASES[1]), make_mixed_data()
    with pytest.raises(ValueError, match="inf for row 0 of X"):
        model.explain(X[:1], X[:5], 1.0)
