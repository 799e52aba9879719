"""Boosting on data that has caused failures in other libraries."""

import numpy as np
import pytest

import densewood as dw
from support.boosting import (
    BUILT_IN_LOSS_CASES,
    SQUARED_ERROR,
    get_loss_case,
    make_booster,
    make_data,
    make_stump,
    parametrize_losses,
)

parametrize_built_in_losses = pytest.mark.parametrize(
    "case", BUILT_IN_LOSS_CASES, ids=lambda case: repr(case.loss)
)


@pytest.mark.parametrize("minority_value", [-10, 10])
def test_absolute_error_fits_minority_above_or_below_median(minority_value):
    x = np.repeat([0, 1], [140, 60])
    model = dw.BoostingRegressor(loss="absolute_error").fit(x[:, None], x * minority_value)
    np.testing.assert_allclose(model.predict([[0], [1]]), [0, minority_value], atol=0.01)


@pytest.mark.parametrize("level", [0.2, 0.5, 0.9])
def test_quantile_loss_fits_counts_with_ties(level):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 8, 8000)
    y = rng.poisson(0.1 + x**2 / 16)
    loss = dw.losses.Quantile(level)
    true_quantiles = np.array([np.quantile(y[x == value], level) for value in range(8)])[x]
    model = make_booster(loss=loss, n_estimators=300, max_leaves=3).fit(x[:, None], y)
    assert model.train_loss_[-1] < 1.002 * loss.loss(y, true_quantiles).mean()


@pytest.mark.parametrize("as_strings", [False, True])
def test_exact_xor_is_fitted_among_noise_features(as_strings):
    X = np.tile(np.indices((2, 2, 2, 2)).reshape(4, -1).T, (30, 1))
    y, X = X[:, 1] ^ X[:, 3], X.astype(str) if as_strings else X
    np.testing.assert_allclose(make_booster(n_estimators=100).fit(X, y).predict(X), y, atol=0.01)
    assert make_booster(dw.BoostingClassifier).fit(X, y).score(X, y) == 1


@parametrize_built_in_losses
def test_training_loss_never_increases_over_10_000_rounds(case):
    X, y = make_data(case, 40)
    model = make_booster(loss=case.loss, n_estimators=10_000, learning_rate=1.0, max_leaves=3)
    model.set_params(min_samples_leaf=2).fit(X, y)
    assert (np.diff(model.train_loss_) <= 0).all()
    assert np.isfinite(model.predict(X)).all()
    # Recompute the losses from predictions. A probability of exactly 0 or 1 has no finite score.
    stages = np.array(list(model.staged_predict(X)))
    if case.loss.link == "logit":
        stages = stages.clip(1e-15, 1 - 1e-15)
    losses = case.formula(y, case.apply_link(stages)).mean(axis=1)
    assert np.diff(losses).max() < 1e-9


@parametrize_losses
def test_integer_weights_equal_repeated_rows_and_zero_drops_rows(case):
    X, y = make_data(case, 150)
    repeat_counts = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = make_booster(loss=case.loss, n_estimators=5).fit(
        X, np.where(repeat_counts, y, np.nan), repeat_counts
    )
    repeated = make_booster(loss=case.loss, n_estimators=5).fit(
        X.repeat(repeat_counts, 0), y.repeat(repeat_counts)
    )
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-7)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error", "huber", "poisson", "gamma"])
@pytest.mark.parametrize("scale", [1e-300, 1e-6, 1e6, 1e300])
def test_predictions_scale_with_outcome(loss, scale):
    X, y = make_data(get_loss_case("Gamma"))
    actual, expected = (
        dw.BoostingRegressor(loss=loss).fit(X, y * factor).predict(X) for factor in (scale, 1)
    )
    np.testing.assert_allclose(actual / scale, expected, rtol=1e-6)


def test_predictions_shift_with_large_offset():
    X, y = make_data(SQUARED_ERROR)
    actual, expected = (make_booster().fit(X, y + offset).predict(X) for offset in (1e9, 0))
    np.testing.assert_allclose(actual - 1e9, expected, atol=1e-4)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize("large_fraction", [0.01, 0.5, 0.9])
@pytest.mark.parametrize("scaled_values", ["weights", "outcomes"])
def test_signal_is_fitted_beside_rows_1e12_times_as_large(loss, large_fraction, scaled_values):
    rng = np.random.default_rng(0)
    is_large, x = rng.random(20_000) < large_fraction, rng.integers(0, 2, 20_000)
    scale, y = np.where(is_large, 1e12, 1.0), np.where(is_large, 5.0, 1.0 + 2 * x)
    y, weights = (y, scale * 1.5) if scaled_values == "weights" else (y * scale, None)
    model = make_booster(loss=loss, learning_rate=1.0, n_estimators=4, max_leaves=4)
    model.fit(np.column_stack([is_large, x]), y, weights)
    np.testing.assert_allclose(model.predict([[0, 0], [0, 1]]), [1, 3], rtol=1e-2)


@pytest.mark.parametrize("weights", [np.full(400, 1 / 400), np.append(1e6, np.ones(399))])
def test_tiny_or_unbalanced_weights_keep_accuracy(weights):
    X, y = make_data(SQUARED_ERROR)
    assert dw.BoostingRegressor().fit(X, y, weights).score(*make_data(SQUARED_ERROR, seed=1)) > 0.35


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_one_outlier_has_little_effect_on_robust_loss(loss):
    X, y = make_data(SQUARED_ERROR, 2000)
    clean, with_outlier = (
        make_booster(loss=loss).fit(X, np.append(first_value, y[1:])).predict(X)
        for first_value in (0, 1e6)
    )
    assert np.abs(clean - with_outlier).mean() < 0.1


@pytest.mark.parametrize("loss", ["poisson", dw.losses.Tweedie(1.5)])
def test_all_zero_counts_in_region_give_positive_finite_predictions(loss):
    x = np.arange(200) % 2
    predictions = (
        make_booster(loss=loss, n_estimators=5000).fit(x[:, None], x * 1e12).predict([[0], [1]])
    )
    assert 0 < predictions[0] < 1e-6
    assert predictions[1] == pytest.approx(1e12)


def test_labels_independent_of_features_give_marginal_probability():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2000, 5)), rng.random(2000) < 0.3
    assert np.abs(dw.BoostingClassifier().fit(X, y).predict_proba(X)[:, 1] - 0.3).mean() < 0.05


@pytest.mark.parametrize("row_count", [1, 2, 100])
def test_constant_outcome_is_predicted_exactly(row_count):
    X = np.arange(row_count)[:, None]
    for loss in ("squared_error", "absolute_error", "huber", "poisson", "gamma"):
        np.testing.assert_allclose(
            dw.BoostingRegressor(loss=loss).fit(X, [7] * row_count).predict(X), 7
        )
    assert (
        dw.BoostingClassifier().fit(X, ["a"] * row_count).predict_proba(X).tolist()
        == [[1]] * row_count
    )


def test_class_with_one_row_is_never_in_validation_split():
    x = np.arange(300.0)[:, None]
    y = np.append(np.arange(299) // 150, 2)
    for seed in range(12):
        model = dw.BoostingClassifier(min_samples_leaf=1, random_state=seed, n_estimators=60)
        rare_probabilities = model.fit(x, y).predict_proba(x)[:, 2]
        assert rare_probabilities[-1] > 10 * rare_probabilities[-9]


def test_unlimited_tree_interpolates_every_row():
    y = np.random.default_rng(0).normal(size=3000)
    X = np.arange(3000)[:, None]
    np.testing.assert_allclose(make_stump(max_leaves=None, max_bins=3000).fit(X, y).predict(X), y)


@pytest.mark.parametrize("variant", ["squared", "absolute", "float sums", "many leaves", "classes"])
def test_large_fit_is_bitwise_identical_for_any_thread_count(variant):
    X, y = make_data(SQUARED_ERROR, 70_000)
    weights = np.exp(20 * X[:, 2]) if variant == "float sums" else None
    params = {
        "absolute": {"loss": "absolute_error"},
        "many leaves": {"max_leaves": 300},
        "classes": {"estimator_class": dw.BoostingClassifier},
    }.get(variant, {})
    y = np.digitize(y, [0, 1]) if variant == "classes" else y
    models = [
        make_booster(n_estimators=3, subsample=0.7, n_jobs=thread_count, **params)
        for thread_count in (1, 2, 7)
    ]
    assert len({model.fit(X, y, weights)._model.to_bytes() for model in models}) == 1
