"""The accelerated failure time loss, against SciPy's distributions and a scalar minimizer."""

import pickle

import numpy as np
import pytest
from scipy import optimize, stats

import densewood as dw
from densewood.losses import AFT
from support.censoring import censor_right, generate_lifetimes

NOISES = {"normal": stats.norm, "logistic": stats.logistic, "extreme": stats.gumbel_l}


def generate_ranges(row_count=60):
    """Return rows of every type, and a score for each."""
    rng = np.random.default_rng(0)
    times, row_types = rng.lognormal(size=row_count), np.arange(row_count) % 4
    lower = np.where(row_types == 1, rng.choice([0, -np.inf], row_count), times)
    upper = times * np.choose(row_types, [1, 1, 1.5, np.inf])
    entry = np.where(rng.random(row_count) < 0.3, times / 3, -np.inf)
    return dw.make_censored(lower, upper, entry), rng.normal(0, 0.3, row_count)


@pytest.mark.parametrize("name", NOISES)
def test_loss_and_gradient_are_those_of_the_likelihood(name):
    (y, scores), loss, noise = generate_ranges(), AFT(name, scale=0.8), NOISES[name]
    with np.errstate(divide="ignore"):
        lower, upper, entry = (
            (np.log(np.maximum(y[field], 0)) - scores) / 0.8 for field in y.dtype.names
        )
    probabilities = noise.sf(np.maximum(lower, entry)) - noise.sf(upper)
    is_exact = lower == upper
    probabilities[is_exact] = noise.pdf(lower[is_exact]) / 0.8 / y["lower"][is_exact]
    expected = noise.logsf(entry) - np.log(probabilities)
    np.testing.assert_allclose(loss.loss(y, scores), expected, rtol=1e-9, atol=1e-12)
    differences = (loss.loss(y, scores + 1e-6) - loss.loss(y, scores - 1e-6)) / 2e-6
    np.testing.assert_allclose(loss.gradient(y, scores), differences, atol=1e-6)
    for far_score in (-700.0, 700.0):
        assert np.isfinite([loss.loss(y, far_score), loss.gradient(y, far_score)]).all()


@pytest.mark.parametrize("name", NOISES)
@pytest.mark.parametrize(("l2", "shift"), [(0, 0), (0, 25), (0, -25), (7, 1)])
@pytest.mark.parametrize("rows", [slice(None), [0, 3, 4, 7]], ids=["all", "right-censored"])
def test_a_leaf_minimizes_the_loss(name, l2, shift, rows):
    y, scores = (values[rows] for values in generate_ranges())
    loss, weights = AFT(name, scale=0.5), 1 + np.arange(len(y)) % 3

    def compute_total(step):
        return weights @ loss.loss(y, scores + shift + step) + l2 * step**2 / 2

    expected = optimize.minimize_scalar(compute_total, (-shift - 1, -shift + 1), tol=1e-12).x
    assert dw.leaf_update(loss, y, scores + shift, weights, l2) == pytest.approx(expected, abs=1e-6)


def test_a_leaf_without_a_minimum_takes_a_bounded_step():
    assert dw.leaf_update(AFT(), dw.make_censored([1, 2], np.inf), 0.0) == 2
    assert dw.leaf_update(AFT(scale=0.5), dw.make_censored(0, [1, 2]), 0.0) == -1
    assert dw.leaf_update(AFT(), dw.make_censored([0], np.inf), 0.0) == 0
    for name in NOISES:
        assert -40 < dw.leaf_update(AFT(name), dw.make_censored([1.001], 1.001, 1), 0.0) < 0


@pytest.mark.parametrize("name", NOISES)
def test_boosting_recovers_the_location_and_the_scale(name):
    rng = np.random.default_rng(1)
    X = rng.uniform(-1, 1, (3000, 2))
    times = np.exp(5 + X[:, 0] + 0.4 * NOISES[name].rvs(size=3000, random_state=rng))
    y = censor_right(times, np.exp(5 + X[:, 0] / 2 + rng.normal(size=3000)))
    model = dw.BoostingRegressor(loss=AFT(name), max_leaves=4).fit(X, y)
    assert model.aft_scale_ == pytest.approx(0.4, rel=0.2)
    errors = np.log(model.predict(X)) - 5 - X[:, 0]
    assert abs(errors.mean()) < 0.05
    assert errors.std() < 0.15
    assert np.all(np.diff(model.train_loss_) <= 0)
    assert model.score(X, y) > 0.7


@pytest.mark.parametrize("row_count", [30, 150, 500])
def test_boosting_takes_every_option_of_a_fit(row_count, tmp_path):
    X, times, y = generate_lifetimes(row_count)
    X[:, 2] = 1 + np.arange(row_count) % 2
    model = dw.BoostingRegressor(loss="aft", exposure=2, monotonic_cst=[1, 0, 0], n_estimators=30)
    model.fit(X, y, 1 + np.arange(row_count) % 3)
    np.testing.assert_allclose(model.predict(X * [1, 1, 2]), 2 * model.predict(X))
    assert np.all(model.predict(X + np.array([1, 0, 0])) >= model.predict(X))

    model.fit(X, times, groups=np.arange(row_count) // 2, X_val=X, y_val=y)
    loss = AFT(scale=model.aft_scale_)
    assert model.validation_loss_[-1] == pytest.approx(
        loss.loss(y, np.log(model.predict(X))).mean()
    )
    model.set_params(loss=loss).save(tmp_path / "model.dw")
    for other in (dw.load(tmp_path / "model.dw"), pickle.loads(pickle.dumps(model))):
        assert (other.loss, other.aft_scale_) == (loss, model.aft_scale_)
        np.testing.assert_array_equal(other.predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        (AFT("weibull"), [1, 2], "must be one of .* got 'weibull'"),
        (AFT(scale=0), [1, 2], "scale of the AFT loss .* got 0"),
        (AFT(), [1, 0], "y is 0 at row 1; .* positive times"),
        (AFT(), dw.make_censored([1, -1], [1, 0]), "at row 1; .* positive times"),
    ],
)
def test_invalid_parameters_and_times_are_rejected(loss, y, message):
    with pytest.raises(ValueError, match=message):
        dw.BoostingRegressor(loss=loss).fit([[0], [1]], y)
