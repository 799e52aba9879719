"""The `exposure` and `offset` columns of boosted models."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import densewood as dw
from support.boosting import CustomPoisson, make_booster, parametrize_losses

MEAN_LOSSES = ["squared_error", "gamma", dw.losses.Tweedie(1.5), CustomPoisson()]


@pytest.mark.parametrize("power", [1.0, 1.2, 1.5, 1.9])
def test_premiums_add_up_to_claims_when_short_policies_claim_more_per_year(power):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(0.01, 1, 10_000), rng.random((10_000, 3))])
    y = rng.gamma(rng.poisson(0.15 * np.sqrt(X[:, 0]) * (0.5 + X[:, 1])), 1000)
    model = dw.BoostingRegressor(loss=dw.losses.Tweedie(power), exposure=0).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.01)


@pytest.mark.parametrize("loss", MEAN_LOSSES)
def test_exposure_equals_fitting_the_rate_with_exposure_as_weight(loss):
    rng = np.random.default_rng(0)
    X = rng.uniform(0.1, 1, (900, 3)).round(2)  # A bin for each value, whatever the weights.
    years, y = X[:, 0], rng.gamma(3 * X[:, 0], 1 + X[:, 1])
    train, val = slice(600), slice(600, None)
    params = {"loss": loss, "early_stopping": True, "min_samples_leaf": 20}
    actual = make_booster(exposure=0, **params).fit(X[train], y[train], X_val=X[val], y_val=y[val])
    rates = y / years
    validation = {"X_val": X[val, 1:], "y_val": rates[val], "sample_weight_val": years[val]}
    expected = make_booster(**params).fit(X[train, 1:], rates[train], years[train], **validation)
    np.testing.assert_allclose(actual.predict(X), years * expected.predict(X[:, 1:]))
    np.testing.assert_allclose(actual.validation_loss_, expected.validation_loss_)


@parametrize_losses
def test_offset_is_added_to_the_score_in_fit_validation_and_stages(case):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (400, 2))
    y = case.draw_outcomes(rng, X.sum(axis=1))
    model = make_booster(loss=case.loss, offset=0).fit(X, y, X_val=X[:99], y_val=y[:99])
    scores = case.apply_link(np.array(list(model.staged_predict(X))))
    np.testing.assert_allclose(model.train_loss_[1:], case.formula(y, scores).mean(axis=1))
    np.testing.assert_allclose(model.validation_loss_[1:], case.formula(y, scores)[:, :99].mean(1))
    shifted = case.apply_link(model.predict(X + np.array([0.5, 0])))
    np.testing.assert_allclose(shifted, scores[-1] + 0.5)
    assert model.feature_importances_.tolist() == [0, 1]


@pytest.mark.parametrize("scale", [1, 1e100])
def test_huber_threshold_follows_the_outcome_minus_the_offset(scale):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(300, 2)) * [1000 * scale, 1], rng.standard_cauchy(300) * scale
    actual = make_booster(loss="huber", offset=0).fit(X, X[:, 0] + noise).predict(X)
    expected = make_booster(loss="huber").fit(X[:, 1:], noise).predict(X[:, 1:])
    np.testing.assert_allclose(actual - X[:, 0], expected, atol=1e-6 * scale)


def test_classifier_offset_is_in_log_odds_and_needs_two_classes():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2)) * 2
    y = rng.random(3000) < expit(X[:, 0] - 1)
    model = dw.BoostingClassifier(offset=0).fit(X, y)
    assert np.abs(model.decision_function(X) - (X[:, 0] - 1)).mean() < 0.2
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expit(model.decision_function(X)))
    with pytest.raises(ValueError, match="offset needs at most two classes"):
        model.fit(X, np.arange(3000) % 3)


@pytest.mark.parametrize("loss", ["squared_error", "poisson", dw.losses.Tweedie(1.5)])
def test_terms_survive_saving_and_give_null_in_expressions_where_invalid(loss, tmp_path):
    rng = np.random.default_rng(0)
    X = pl.DataFrame(rng.uniform(0.5, 2, (5000, 3)), ["age", "years", "tariff"])
    y = rng.poisson(X["years"] * np.exp(X["tariff"]))
    model = make_booster(loss=loss, exposure="years", offset="tariff").fit(X, y)
    expected = model.predict(X)
    np.testing.assert_array_equal(model.predict(X.to_pandas().iloc[:, ::-1]), expected)
    np.testing.assert_array_equal(model.predict(X[-1:]), expected[-1:])
    np.testing.assert_allclose(model.predict(X.with_columns(pl.col("years") * 2)), 2 * expected)

    model.save(tmp_path / "python")
    (tmp_path / "rust").write_bytes(model._model.to_bytes())
    copies = [dw.load(tmp_path / "python"), dw.load(tmp_path / "rust")]
    invalid = X[:3].with_columns(tariff=pl.Series([X["tariff"][0], None, np.inf]))
    for copy in (*copies, pickle.loads(pickle.dumps(model))):
        actual = invalid.select(dw.expr(copy).mean()).to_series()
        assert actual.to_list() == [expected[0], None, None]
    with pytest.raises(ValueError, match='offset "tariff" is NaN at row 1'):
        model.predict(invalid)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"offset": "a", "exposure": "a"}, "different columns"),
        ({"offset": "b"}, "must hold numbers"),
        ({"offset": "c"}, "no such column"),
        ({"offset": "a", "loss": "poisson"}, "900 at row 2; it is on the link scale"),
        ({"offset": "a", "monotonic_cst": {"a": -1}}, "-1 for the offset"),
        ({"exposure": "a"}, "y / exposure is inf at row 0"),
    ],
)
def test_invalid_term_raises_error_with_cause(params, message):
    with pytest.raises(ValueError, match=message):
        dw.BoostingRegressor(**params).fit({"a": [1e-310, 2, 900], "b": list("uvu")}, [1, 0, 2])
