"""The methods of `Distribution` agree with each other and quadrature, for each outcome type."""

import pickle

import numpy as np
import polars as pl
import pytest

import densewood as dw
from support import generators

LEVELS = np.linspace(0.01, 0.99, 50)
#: Midpoints and weights of a quadrature rule on (0, 1) that is finer toward both ends.
EDGES = 1 / (1 + np.exp(-np.linspace(-25, 25, 60_001)))
NODES, WEIGHTS = (EDGES[1:] + EDGES[:-1]) / 2, np.diff(EDGES)


@pytest.fixture(scope="module", params=generators.ALL_GENERATORS)
def case(request):
    """The predicted distributions of 6 held-out rows, and their outcomes."""
    X, y = request.param(806, seed=0)
    model = dw.PartitionForestRegressor(n_estimators=20).fit(X[6:], y[6:])
    return model.predict_distribution(X[:6]), y[:6]


@pytest.fixture
def dist(case):
    return case[0]


def is_integer(dist):
    return isinstance(dist.outcome, dw.Integer)


def test_density_integrates_to_one(dist):
    for row in dist:
        if is_integer(dist):
            mass = row.pdf_grid(np.arange(-20_000, 20_000)).sum()
        else:
            edges = np.unique(row.quantile(EDGES))
            mass = row.pdf_grid((edges[1:] + edges[:-1]) / 2)[0] @ np.diff(edges)
            mass += sum(row.pmf(atom)[0] for atom in dist.outcome.atoms)
        assert mass == pytest.approx(1, abs=2e-3)


def test_cdf_and_ppf_are_inverses(dist):
    for level in LEVELS:
        point = dist.ppf(level)
        assert (dist.cdf(point) >= level - 1e-12).all()
        assert (dist.cdf(point) - dist.pmf(point) <= level + 1e-12).all()
        np.testing.assert_allclose(dist.ppf(dist.cdf(point)), point, atol=1e-9)
        np.testing.assert_allclose(dist.sf(point), 1 - dist.cdf(point), atol=1e-12)


def test_moments_and_scores_match_quadrature(case):
    dist, y = case
    quantiles = dist.quantile(NODES)
    mean, tolerances = quantiles @ WEIGHTS, {"rtol": 2e-3, "atol": 5e-4}
    np.testing.assert_allclose(dist.mean(), mean, **tolerances)
    np.testing.assert_allclose(dist.var(), (quantiles - mean[:, None]) ** 2 @ WEIGHTS, **tolerances)
    np.testing.assert_allclose(dist.std() ** 2, dist.var())
    deviations = quantiles - y[:, None]
    np.testing.assert_allclose(
        dist.crps(y), 2 * ((deviations > 0) - NODES) * deviations @ WEIGHTS, **tolerances
    )
    np.testing.assert_allclose(dist.expected_excess(y), deviations.clip(0) @ WEIGHTS, **tolerances)
    in_tail = NODES > 0.8
    shortfall = np.average(quantiles[:, in_tail], axis=1, weights=WEIGHTS[in_tail])
    np.testing.assert_allclose(dist.expected_shortfall(0.8), shortfall, **tolerances)


def test_samples_follow_cdf(dist):
    draws = dist.sample(20_000, random_state=0)
    for point in dist.quantile(LEVELS[::5]).T:
        empirical_cdf = (draws <= point[:, None]).mean(axis=1)
        np.testing.assert_allclose(empirical_cdf, dist.cdf(point), atol=0.015)
    np.testing.assert_array_equal(draws, dist.sample(20_000, random_state=0))
    assert not np.array_equal(draws, dist.sample(20_000, random_state=1))


def test_pit_of_samples_is_uniform(dist):
    repeated = dist[np.zeros(5000, int)]
    pit = repeated.pit(repeated.sample(1, random_state=0), random_state=0)
    np.testing.assert_allclose(np.quantile(pit, LEVELS), LEVELS, atol=0.03)


def test_grid_queries_match_row_wise_queries(case):
    dist, y = case
    np.testing.assert_array_equal(dist.pdf_grid(y).diagonal(), dist.pdf(y))
    np.testing.assert_array_equal(dist.cdf_grid(y).diagonal(), dist.cdf(y))
    np.testing.assert_array_equal(dist.quantile(LEVELS[:6]).diagonal(), dist.ppf(LEVELS[:6]))
    np.testing.assert_array_equal(dist.interval(0.5), dist.quantile([0.25, 0.75]))
    np.testing.assert_array_equal(dist.median(), dist.quantile(0.5))
    np.testing.assert_allclose(np.exp(dist.logpdf(y)), dist.pdf(y))


def test_highest_density_region_has_requested_coverage_and_contains_mode(dist):
    for (row,), region in dist.hdr(0.8).group_by("row"):
        row_dist, (low, high) = dist[[row] * len(region)], region.select("low", "high")
        mass = (row_dist.cdf(high) - row_dist.cdf(low) + row_dist.pmf(low)).sum()
        # A point mass cannot be divided, whether or not it is the mode.
        point_masses = [row_dist.pmf(atom)[0] for atom in dist.outcome.atoms]
        excess = max([row_dist.pmf(row_dist.mode())[0], *point_masses])
        assert 0.8 - 1e-9 <= mass <= 0.8 + excess + 1e-9
        assert ((low <= row_dist.mode()[0]) & (high >= row_dist.mode()[0])).any()
        if not dist.outcome.atoms:
            assert (high - low).sum() <= np.ptp(row_dist.interval(0.8)[0]) + 1e-9


def test_to_frame_describes_entire_distribution(dist):
    frame = dist.to_frame().with_columns(middle=(pl.col("low") + pl.col("high")) / 2)
    sums = frame.group_by("row", maintain_order=True).agg(
        pl.sum("mass"), mean=pl.col("mass").dot("middle")
    )
    np.testing.assert_allclose(sums["mass"], 1)
    np.testing.assert_allclose(sums["mean"], dist.mean())
    frame = frame.filter(is_integer(dist) | (pl.col("high") - pl.col("low") > 1e-9))
    points = frame["low"] if is_integer(dist) else frame["middle"]
    np.testing.assert_allclose(dist[frame["row"]].pdf(points), frame["density"])


@pytest.mark.parametrize("rows", [2, -1, slice(None, None, -2), [3, 3, 0], [True, False] * 3, []])
def test_row_selection_matches_numpy(dist, rows):
    np.testing.assert_array_equal(dist[rows].mean(), np.atleast_1d(dist.mean()[rows]))


def test_pickled_distribution_is_bitwise_identical(dist):
    unpickled = pickle.loads(pickle.dumps(dist))
    np.testing.assert_array_equal(unpickled.quantile(LEVELS), dist.quantile(LEVELS))


def test_infinite_points_give_limits_and_missing_points_give_nan(dist):
    points = [-np.inf, np.inf, None, -1e300, 1e300, np.nan]
    np.testing.assert_array_equal(dist.cdf(points), [0, 1, np.nan, 0, 1, np.nan])
    np.testing.assert_array_equal(dist.sf(points), [1, 0, np.nan, 1, 0, np.nan])
    np.testing.assert_array_equal(dist.pdf(points), [0, 0, np.nan, 0, 0, np.nan])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: d.cdf([1, 2]), ValueError, "2 values for 6 rows"),
        (lambda d: d.cdf("a"), ValueError, "holds strings"),
        (lambda d: d.quantile([0.5, 90]), ValueError, "not 90"),
        (lambda d: d.ppf(np.nan), ValueError, "not NaN"),
        (lambda d: d.interval(90), ValueError, "coverage"),
        (lambda d: d.sample(-1), ValueError, "size"),
        (lambda d: d.sample(10**12), ValueError, "too many values"),
        (lambda d: d[6], IndexError, "row 6"),
    ],
)
def test_invalid_argument_raises_error_with_cause(dist, call, error, message):
    with pytest.raises(error, match=message):
        call(dist)


def test_masked_point_is_treated_as_missing(case):
    dist, y = case
    masked = np.ma.masked_array(y, np.arange(6) % 2, dtype=float)
    np.testing.assert_array_equal(dist.cdf(masked), dist.cdf(masked.filled(np.nan)))
    assert np.isnan(dist.cdf(masked)[1])
