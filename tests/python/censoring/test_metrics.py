"""The metrics and the plot of censored outcomes, against direct computations."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import densewood as dw
from support.censoring import create_survival_array, estimate_kaplan_meier, generate_lifetimes

X, TIMES, Y = generate_lifetimes(150)
HAS_EVENT = np.isfinite(Y["upper"])


@pytest.fixture(scope="module")
def predicted():
    return dw.PartitionForestRegressor(n_estimators=8).fit(X, Y).predict_distribution(X)


def test_log_loss_is_that_of_each_range_given_the_entry(predicted):
    row = predicted[0]
    at_1, at_2, at_3 = row.cdf_grid([1, 2, 3])[0]
    for ends, expected in [
        ((2, 2, None), row.pdf(2)[0]),
        ((2, np.inf, None), 1 - at_2),
        ((-np.inf, 2, None), at_2),
        ((2, 3, 1), (at_3 - at_2) / (1 - at_1)),
        ((-np.inf, 3, 1), (at_3 - at_1) / (1 - at_1)),
        ((2, 2, 1), row.pdf(2)[0] / (1 - at_1)),
        ((-np.inf, np.inf, None), 1),
    ]:
        y = dw.make_censored([ends[0]], *ends[1:])
        assert dw.metrics.log_loss(y, row) == pytest.approx(-np.log(expected), abs=1e-9)


@pytest.mark.parametrize("step", [1, 5])
def test_log_loss_of_integers_includes_an_end_but_not_a_survival_time(step):
    row = (
        dw.PartitionTreeRegressor().fit(X, step * (np.arange(150) % 5)).predict_distribution(X[:1])
    )
    masses = row.pdf_grid(step * np.arange(5))[0]
    for y, expected in [
        (dw.make_censored([2 * step], np.inf), masses[2:].sum()),
        (create_survival_array([False], [2 * step]), masses[3:].sum()),
        (dw.make_censored([0], 3 * step, step), masses[2:4].sum() / masses[2:].sum()),
    ]:
        assert dw.metrics.log_loss(y, row) == pytest.approx(-np.log(expected))


def test_brier_score_matches_its_definition_and_weights_repeat_rows(predicted):
    observed, times = Y["lower"], np.array([0.5, 1, 2, 4])
    at_own_time, at_times = (
        estimate_kaplan_meier(observed, ~HAS_EVENT, t) for t in (observed, times)
    )
    survival = 1 - predicted.cdf_grid(times)
    event_weights = np.divide(1, at_own_time, out=np.zeros(150), where=HAS_EVENT)[:, None]
    scores = np.where(
        observed[:, None] > times, (1 - survival) ** 2 / at_times, survival**2 * event_weights
    ).mean(axis=0)
    expected = np.diff(times) @ (scores[1:] + scores[:-1]) / 2 / 3.5
    for y in (Y, create_survival_array(HAS_EVENT, observed)):
        assert dw.metrics.integrated_brier_score(y, predicted, times) == pytest.approx(expected)

    weights = np.arange(150) % 3
    rows = np.repeat(np.arange(150), weights)
    actual = dw.metrics.integrated_brier_score(Y, predicted, times, sample_weight=weights)
    assert actual == pytest.approx(
        dw.metrics.integrated_brier_score(Y[rows], predicted[rows], times)
    )


@pytest.mark.parametrize(
    ("y", "times", "message"),
    [
        (dw.make_censored([1, 2], [1, 3]), [1, 2], "at row 1; .* use the log loss"),
        (dw.make_censored([1, 3], [1, 3], [0, 2]), [1, 2], "at row 1; .* no late entry"),
        (dw.make_censored([1, 2], [1, np.inf]), [1, 5], "times reach 5, .* only below 2"),
        ([1, 2], [2, 1], "increasing order"),
        ([1, 2], [1], "at least 2"),
        ([1], [1, 2], "1 rows, but there are 2 predictions"),
    ],
)
def test_brier_score_rejects_what_it_cannot_weight(predicted, y, times, message):
    with pytest.raises(ValueError, match=message):
        dw.metrics.integrated_brier_score(y, predicted[:2], times)


def test_concordance_matches_a_comparison_of_all_pairs():
    rng = np.random.default_rng(0)
    lower, weights, scores = rng.integers(1, 12, 90), rng.random(90), rng.integers(0, 9, 90)
    upper, entry = lower + rng.choice([0, 2, np.inf], 90), lower - rng.choice([0, 3, np.inf], 90)
    pair_weights = np.outer(weights, weights) * (entry < upper[:, None]) * (upper[:, None] < lower)
    expected = np.average((1 + np.sign(scores - scores[:, None])) / 2, weights=pair_weights)
    y = dw.make_censored(lower, upper, entry)
    assert dw.metrics.concordance_index(y, scores, sample_weight=weights) == pytest.approx(expected)


def test_survival_plot_draws_the_curves_and_kaplan_meier(predicted):
    ax, entries = Figure().subplots(), Y["lower"] * (np.arange(150) % 2) / 2
    y = dw.make_censored(Y["lower"], Y["upper"], entries)
    assert dw.plot.survival(predicted[:1], y, labels=["_cost $^$"], ax=ax) is ax
    ax.figure.draw_without_rendering()
    solid, dashed, estimate = ax.lines
    np.testing.assert_allclose(solid.get_ydata(), 1 - predicted.cdf_grid(solid.get_xdata())[0])
    assert solid.get_xdata()[-1] == dashed.get_xdata()[0] == Y["lower"].max()
    expected = estimate_kaplan_meier(Y["lower"], HAS_EVENT, estimate.get_xdata(), entries)
    np.testing.assert_allclose(estimate.get_ydata(), expected, atol=1e-12)
    assert ax.get_legend().get_texts()[0].get_text() == "_cost $^$"
    assert (
        dw.plot.survival(predicted, ax=Figure().subplots()).get_title().startswith("the first 10")
    )
