"""Partition regressors recover the uncensored distribution, under every option of a fit."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import densewood as dw
from support.censoring import censor_right, generate_lifetimes

LEVELS = np.array([0.1, 0.25, 0.5, 0.75])
X_TEST = generate_lifetimes(1000, seed=1)[0]


def compute_lifetime_coverage(model):
    """Return the true probability below each predicted quantile of `generate_lifetimes`."""
    log_quantiles = np.log(model.predict(X_TEST, quantiles=LEVELS))
    return stats.norm.cdf(log_quantiles, 1 + 0.6 * X_TEST[:, :1], 0.7).mean(axis=0)


@pytest.mark.parametrize(
    "model",
    [
        dw.PartitionForestRegressor(),
        dw.PartitionForestRegressor(honest=True),
        dw.PartitionForestRegressor(monotonic_cst=[1, 0, 0]),
        dw.PartitionForestRegressor(center=False, n_estimators=16),
        dw.PartitionTreeRegressor(),
    ],
    ids=repr,
)
def test_quantiles_cover_under_censoring_that_depends_on_the_features(model):
    X, _, y = generate_lifetimes(8000 if model.honest else 3000)
    assert 0.4 < np.isinf(y["upper"]).mean() < 0.5
    np.testing.assert_allclose(compute_lifetime_coverage(model.fit(X, y)), LEVELS, atol=0.025)
    if model.monotonic_cst:
        grid = np.column_stack([np.linspace(-3, 3, 40), np.zeros((40, 2))])
        assert np.all(np.diff(model.predict(grid, quantiles=LEVELS), axis=0) >= -1e-9)


@pytest.mark.parametrize("preset", ["fast", "accurate"])
def test_every_preset_estimates_the_uncensored_outcome(preset):
    X, times, y = generate_lifetimes(300, seed=2)
    model = dw.PartitionForestRegressor(preset=preset)
    expected = model.fit(X, times).predict(X_TEST, quantiles=0.5)
    log_ratios = np.log(model.fit(X, y).predict(X_TEST, quantiles=0.5) / expected)
    # The recorded values are lower by about 0.35.
    assert abs(log_ratios.mean()) < 0.1


def test_weights_select_the_population_and_a_row_of_weight_zero_is_dropped():
    X, _, y = generate_lifetimes(2400)
    is_shifted = np.arange(2400) % 4 == 0
    for field in ("lower", "upper"):
        y[field][is_shifted] *= 5
    groups = np.arange(2400) // 3
    model = dw.PartitionForestRegressor().fit(X, y, np.where(is_shifted, 0.001, 1), groups)
    np.testing.assert_allclose(compute_lifetime_coverage(model), LEVELS, atol=0.035)

    tree, kept = dw.PartitionTreeRegressor(), ~is_shifted
    np.testing.assert_array_equal(
        tree.fit(X, y, kept).predict(X_TEST), tree.fit(X[kept], y[kept]).predict(X_TEST)
    )


def test_the_limited_mean_of_claims_above_deductibles_is_unbiased():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    losses = rng.gamma(2, 800 * np.exp(0.4 * X[:, 0]))
    limits = np.choose(np.digitize(X[:, 0] + rng.normal(size=6000), [0, 1.2]), [1e3, 2e3, 1e4])
    deductibles = rng.choice([0, 250, 500], 6000)
    is_seen = losses > deductibles
    y = censor_right(losses[is_seen], limits[is_seen], deductibles[is_seen])
    assert np.isinf(y["upper"]).mean() > 0.3
    predicted = dw.PartitionForestRegressor().fit(X[is_seen], y).predict_distribution(X)
    for cap in (limits, 5000):
        expected = np.minimum(losses, cap).mean()
        assert predicted.clip(upper=cap).mean().mean() == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("term", [None, "exposure", "offset"])
def test_stock_outs_give_integer_demand_and_the_intended_service_level(term):
    rng = np.random.default_rng(1)
    X = pl.DataFrame({"price": rng.normal(size=2500), "term": rng.uniform(1, 3, 2500)})
    rates, terms = 4 * np.exp(-0.3 * X["price"].to_numpy()), X["term"].to_numpy()
    means = rates + terms if term == "offset" else rates * terms
    y = censor_right(rng.poisson(means), np.ceil(means * rng.uniform(0.7, 1.7, 2500)))
    model = dw.PartitionForestRegressor(**({term: "term"} if term else {})).fit(X, y)
    assert isinstance(model.outcome_, dw.Integer)
    assert model.outcome_.upper is None
    demand = model.predict_distribution(X)
    assert demand.mean().mean() == pytest.approx(means.mean(), rel=0.03)
    orders = demand.ppf(0.9)
    expected_service = demand.cdf(orders).mean()
    assert stats.poisson.cdf(orders, means).mean() == pytest.approx(expected_service, abs=0.02)


def test_a_limit_is_no_atom_or_bound_and_a_true_atom_stays():
    rng = np.random.default_rng(2)
    X, amounts = rng.normal(size=(1500, 1)), rng.lognormal(size=1500) * (rng.random(1500) < 0.6)
    model = dw.PartitionForestRegressor().fit(X, censor_right(amounts, 1.5))
    assert model.outcome_ == dw.Continuous(lower=0, atoms=[0])
    predicted = model.predict_distribution(X)
    assert predicted.sf(1.5).mean() == pytest.approx(np.mean(amounts > 1.5), abs=0.015)


def test_a_declared_support_bounds_the_open_ends():
    rng = np.random.default_rng(3)
    X, ratings = rng.normal(size=(600, 1)), rng.integers(1, 6, 600)
    model = dw.PartitionTreeRegressor(outcome=dw.Integer(1, 5))
    model.fit(X, censor_right(ratings, rng.choice([2.5, 5, 9], 600)))
    masses = model.predict_distribution(X).pdf_grid(range(1, 6)).mean(axis=0)
    np.testing.assert_allclose(masses, 0.2, atol=0.05)
    with pytest.raises(ValueError, match=r"\[6.0, inf\] at row 1; that range has no value"):
        model.fit(X[:2], dw.make_censored([1, 6], [1, np.inf]))


@pytest.mark.parametrize("entry", [None, 0])
@pytest.mark.parametrize("params", [{}, {"honest": True}, {"oob_score": True}], ids=repr)
def test_with_nothing_censored_the_fit_is_the_ordinary_one(entry, params):
    X, times, _ = generate_lifetimes(200)
    actual, expected = (
        dw.PartitionForestRegressor(**params).fit(X, y).predict(X_TEST, quantiles=LEVELS)
        for y in (dw.make_censored(times, times, entry), times)
    )
    np.testing.assert_array_equal(actual, expected)


def test_honest_splits_do_not_depend_on_the_estimation_outcomes():
    X, _, y = generate_lifetimes(300)

    def list_splits(outcomes):
        tree = dw.PartitionTreeRegressor(honest=True, max_leaves=8).fit(X, outcomes)
        return tree.leaves()["rule"].to_list()

    expected, is_unchanged = list_splits(y), []
    for row in np.flatnonzero(np.isfinite(y["upper"]))[:12]:
        changed = y.copy()
        changed[row] = (50, 50, -np.inf)
        is_unchanged.append(list_splits(changed) == expected)
    assert 2 < sum(is_unchanged) < 12


def test_the_fit_is_reproducible_and_survives_saving(tmp_path):
    X, _, y = generate_lifetimes(400)
    model = dw.PartitionForestRegressor(n_jobs=1, oob_score=True).fit(X, y)
    assert model.oob_score_ == dw.metrics.concordance_index(y, model.oob_distribution_) > 0.6
    model.save(tmp_path / "model.dw")
    for other in (
        dw.PartitionForestRegressor(n_jobs=3, oob_score=True).fit(X, y),
        dw.load(tmp_path / "model.dw"),
        pickle.loads(pickle.dumps(model)),
    ):
        np.testing.assert_array_equal(other.predict(X_TEST), model.predict(X_TEST))
    values = model.explain(X[:10], X[:10], output=0.5).values
    assert np.abs(values).mean(axis=0).argmax() == 0


def test_searches_split_and_score_a_censored_outcome():
    X, _, y = generate_lifetimes(300)
    pipeline = make_pipeline(StandardScaler(), dw.PartitionForestRegressor(n_estimators=8))
    assert cross_val_score(pipeline, X, y, cv=2, error_score="raise").min() > 0.65
    scorer, grid = dw.metrics.neg_log_loss_scorer, {"max_leaves": [1, 30]}
    search = GridSearchCV(dw.PartitionTreeRegressor(), grid, scoring=scorer, cv=2).fit(X, y)
    assert search.best_params_ == {"max_leaves": 30}


@pytest.mark.parametrize("is_censored", [False, True])
def test_subjects_with_near_copies_are_blocked_by_their_key(is_censored):
    X, times, y = generate_lifetimes(300)
    rng = np.random.default_rng(4)
    rows = rng.permutation(np.repeat(np.arange(300), 3))
    features = np.column_stack([X[rows], rng.random(900) < 0.2])
    outcomes = y if is_censored else times
    model = dw.PartitionForestRegressor().fit(features, outcomes[rows])
    assert model.dependence_.select("type", "groups").rows() == [("key", 300)]
    new_times = generate_lifetimes(1000, seed=1)[1]
    intervals = model.predict_interval(np.column_stack([X_TEST, np.zeros(1000)]))
    expected_intervals = dw.PartitionForestRegressor().fit(X, outcomes).predict_interval(X_TEST)
    expected = dw.metrics.coverage(new_times, expected_intervals)
    assert dw.metrics.coverage(new_times, intervals) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(
    ("lower", "upper", "entry"),
    [
        ([1], [2], None),
        ([5, 5], [5, np.inf], None),
        ([0, 0, 0, 0], [0, 0, 0, np.inf], None),
        ([-np.inf, 3], [1, np.inf], None),
        ([-np.inf, -np.inf, 2.5], [np.inf, 4, 2.5], [1, -np.inf, 2.5]),
        ([1, 2, 3], [1, 2, 3], [0, 1.5, 3]),
        ([1e-200, 1e150, 1], [1e-200, np.inf, 1e100], None),
        ([1e9 + 0.5, 1e9 + 0.75, 1e9], [1e9 + 0.5, np.inf, 1e9 + 1], None),
    ],
)
@pytest.mark.parametrize("repeat_count", [1, 15])
def test_degenerate_outcomes_give_a_valid_distribution(lower, upper, entry, repeat_count):
    y = np.tile(dw.make_censored(lower, upper, entry), repeat_count)
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    predicted = dw.PartitionForestRegressor(n_estimators=4).fit(X, y).predict_distribution(X)
    assert np.isfinite(predicted.quantile([0.01, 0.5, 0.99])).all()
    assert np.isfinite(dw.metrics.log_loss(y, predicted))
