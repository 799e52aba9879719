"""`plot.lift` draws each segment's actual and expected mean, with valid error bars."""

from datetime import date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from scipy import stats

import densewood as dw

# Parsed as mathtext, this string would fail to draw.
MATHTEXT_LIKE = "_cost $^$"


def draw_lift(*args, **kwargs):
    """Return the axes, and a frame of what they show for each segment."""
    ax = Figure().subplots()
    assert dw.plot.lift(*args, ax=ax, **kwargs) is ax
    actual_line, _, (bars,) = ax.containers[0]
    expected_line = next(line for line in ax.lines if line.get_markersize() == 16)
    segments = {
        "label": [label.get_text() for label in ax.get_xticklabels()],
        "actual": actual_line.get_ydata().astype(float),
        "expected": expected_line.get_ydata(),
        "margin": [np.ptp(bar[:, 1]) / 2 if len(bar) else np.nan for bar in bars.get_segments()],
    }
    return ax, pd.DataFrame(segments)


def test_deciles_match_a_sorted_table_and_bars_match_the_t_interval():
    rng = np.random.default_rng(0)
    means = rng.uniform(size=200)
    y = rng.normal(means)
    ax, segments = draw_lift(means, y)
    deciles = np.argsort(means).reshape(10, 20)
    np.testing.assert_allclose(segments["actual"], y[deciles].mean(axis=1))
    np.testing.assert_allclose(segments["expected"], means[deciles].mean(axis=1))
    interval = stats.ttest_rel(y[deciles], means[deciles], axis=1).confidence_interval()
    np.testing.assert_allclose(segments["margin"], (interval.high - interval.low) / 2)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("decile of predicted y", "mean y")


def test_exposure_ranks_by_rate_and_balances_weight_times_exposure():
    rates, exposure = np.array([1, 2, 3, 4]), np.array([6.0, 1, 1, 1])
    y, weights = [5, 3, 2, 7], [1, 2, 2, 2]
    _, segments = draw_lift(rates * exposure, y, bins=2, exposure=exposure, sample_weight=weights)
    np.testing.assert_allclose(segments["actual"], [5 / 6, 4])
    np.testing.assert_allclose(segments["expected"], [1, 3])


def test_bars_cover_the_true_rate_95_percent_of_the_time():
    rng, segment_count = np.random.default_rng(0), 400
    by = np.arange(segment_count).repeat(200)
    exposure, weights = rng.uniform(0.1, 1, len(by)), rng.uniform(1, 3, len(by))
    means = exposure * rng.gamma(2, size=len(by))
    options = {"by": by, "bins": segment_count, "exposure": exposure, "sample_weight": weights}
    _, segments = draw_lift(means, rng.poisson(means), **options)
    is_covered = (segments["actual"] - segments["expected"]).abs() < segments["margin"]
    assert is_covered.mean() == pytest.approx(0.95, abs=0.03)


def test_a_zero_weight_removes_its_row_and_the_scale_of_weights_has_no_effect():
    _, expected = draw_lift([1, 2, 3], [1, 3, 2], by=["a", "a", "a"])
    weights, by = [5, 0, 5, 5], ["a", "b", "a", "a"]
    _, actual = draw_lift([1, np.nan, 2, 3], [1, None, 3, 2], by=by, sample_weight=weights)
    pd.testing.assert_frame_equal(actual, expected)


def test_tied_predictions_share_a_segment_and_constant_outcomes_have_no_bar():
    means = np.r_[np.zeros(80), np.arange(1, 21)]
    _, segments = draw_lift(means, means > 5)
    np.testing.assert_allclose(segments["expected"], [0, 5.5, 15.5])
    assert segments["margin"].isna().tolist() == [True, False, True]


def test_equal_rates_share_a_segment_whatever_their_exposure():
    exposure = np.random.default_rng(0).uniform(0.1, 1, 200)
    _, segments = draw_lift(np.tile([0.1, 0.7], 100) * exposure, exposure, exposure=exposure)
    np.testing.assert_allclose(segments["expected"], [0.1, 0.7])


@pytest.mark.parametrize("library", ["numpy", "polars", "pandas"])
@pytest.mark.parametrize(
    ("values", "expected_labels"),
    [
        ([3.0, None, 1.5, 1.5], ["1.5", "3", "(missing)"]),
        ([4, 3, 2, 1], ["1 to 2", "3 to 4"]),
        ([2021.0, 2020.0, 2021.0, 2020.0], ["2020", "2021"]),
        ([1.00002, 1.00001, 1.00001, 1.00001], ["1.00001", "1.00002"]),
        ([True, False, True, True], ["False", "True"]),
        (["b", None, MATHTEXT_LIKE, "b"], [MATHTEXT_LIKE, "b", "(missing)"]),
        (["c", "b", "a", "b"], ["b", "(2 others)"]),
        ([date(2024, month, 1) for month in (2, 1, 1, 2)], ["2024-01-01", "2024-02-01"]),
        ([datetime(2024, 1, 1, 6)] * 4, ["2024-01-01 06:00:00"]),
        ([None] * 4, ["(missing)"]),
    ],
)
def test_a_column_is_labeled_alike_in_every_library(values, expected_labels, library):
    series = pl.Series(values)
    by = {
        "numpy": series.to_numpy(),
        "polars": series,
        "pandas": series.to_pandas().set_axis([7, 5, 3, 1]),
    }
    ax, segments = draw_lift([1, 2, 3, 4], [1, 2, 3, 5], by=by[library], bins=2)
    assert segments["label"].tolist() == expected_labels
    ax.figure.draw_without_rendering()


@pytest.mark.parametrize("library", ["polars", "pandas"])
def test_ordered_categories_keep_their_order(library):
    order, values = ["low", "medium", "unused", "high"], ["high", "low", "medium", "low"]
    by = {
        "polars": pl.Series(values, dtype=pl.Enum(order)),
        "pandas": pd.Series(pd.Categorical(values, order, ordered=True)),
    }
    _, segments = draw_lift([9, 1, 5, 3], [8, 0, 4, 2], by=by[library])
    assert segments["label"].tolist() == ["low", "medium", "high"]
    assert segments["expected"].tolist() == [2, 5, 9]
    assert segments["actual"].tolist() == [1, 4, 8]


def test_a_distribution_is_drawn_as_its_means_and_names_are_not_mathtext():
    x = pl.Series(MATHTEXT_LIKE, np.linspace(1, 2, 100))
    model = dw.PartitionTreeRegressor(max_leaves=6).fit(x.to_frame(), x**2)
    distribution = model.predict_distribution(x.to_frame())
    ax, segments = draw_lift(distribution, (x**2).to_numpy(), by=x, exposure=x)
    _, expected = draw_lift(distribution.mean(), x**2, by=x, exposure=x)
    pd.testing.assert_frame_equal(segments, expected)
    assert ax.get_xlabel() == MATHTEXT_LIKE
    assert ax.get_ylabel() == f"mean {MATHTEXT_LIKE} per unit of {MATHTEXT_LIKE}"
    ax.figure.draw_without_rendering()
    with pytest.raises(TypeError, match="y must be the observed outcomes"):
        dw.plot.lift(x, distribution)


def test_a_joint_distribution_is_rejected():
    x = np.random.default_rng(0).normal(size=(40, 2))
    distribution = dw.PartitionTreeRegressor(max_leaves=2).fit(x, x).predict_distribution(x)
    with pytest.raises(TypeError, match="call marginal"):
        dw.plot.lift(distribution, x[:, 0])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"bins": 0}, "bins must be a positive integer, got 0"),
        ({"bins": 2.5}, "bins must be a positive integer, got 2.5"),
        ({"y": [1]}, "y has 1 rows, but there are 2 predictions"),
        ({"by": ["a"]}, "by has 1 rows, but y has 2"),
        ({"exposure": [1]}, "exposure has 1 rows, but y has 2"),
        ({"by": np.eye(2)}, "by must have one column"),
        ({"y": [1, None]}, r"y has 1 missing or infinite values \(first at row 1\)"),
        ({"predicted": [np.inf, 1]}, "predicted has 1 missing or infinite"),
        ({"exposure": [1, 0]}, "exposure has 1 non-positive"),
        ({"sample_weight": [-1, 1]}, "sample_weight has 1 negative or missing"),
        ({"sample_weight": [0, 0]}, "every sample_weight is zero"),
        ({"predicted": [], "y": []}, "no rows to plot"),
    ],
)
def test_invalid_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        dw.plot.lift(**{"predicted": [1, 2], "y": [1, 2]} | arguments)
