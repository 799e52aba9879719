"""Fan charts of many rows, and densities of skewed amounts, stay readable and right."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import densewood as dw

RNG = np.random.default_rng(0)
X = pl.DataFrame({"size": RNG.uniform(size=2000), "town": RNG.choice(["b", "a", "c"], 2000)})
PRICES = RNG.normal(X["size"].to_numpy() + 4 * (X["town"] == "a").to_numpy(), 0.3)
CLAIMS = RNG.lognormal(7, 1.3, 2000) * (RNG.random(2000) < 0.2)


@pytest.fixture
def ax():
    figure = Figure(figsize=(3, 2), dpi=30)
    yield figure.subplots()
    figure.draw_without_rendering()


@cache
def predict_rows(name):
    y = {"prices": PRICES, "claims": CLAIMS, "rounded claims": CLAIMS.round()}[name]
    return dw.PartitionTreeRegressor(max_leaves=30).fit(X, y).predict_distribution(X)


def test_fan_over_category_draws_each_mixture_once(ax):
    dist, towns = predict_rows("prices"), X["town"].clone().scatter(range(50), None)
    dw.plot.fan(dist, towns, PRICES, coverages=[0.8], ax=ax)
    assert [label.get_text() for label in ax.get_xticklabels()] == ["a", "b", "c", "(missing)"]
    for town, box in zip("abc", ax.containers[0], strict=False):
        rows = dist[(towns == town).fill_null(False).to_numpy()]
        levels = rows.cdf_grid([box.get_y(), box.get_y() + box.get_height()]).mean(axis=0)
        assert levels == pytest.approx([0.1, 0.9], abs=0.01)


@pytest.mark.parametrize(
    ("x", "bins", "point_count"),
    [
        (X["size"], "auto", 20),
        (X["size"].clone().scatter(0, None), 5, 5),
        (X["size"], None, 2000),
        ((X["size"] * 4).cast(int).cast(pl.Date), "auto", 4),
        (np.arange(2000), "auto", 2000),
        (pl.Series(np.arange(2000) ** 2).cast(pl.Datetime), "auto", 2000),
    ],
)
def test_fan_pools_rows_unless_they_form_a_series(x, bins, point_count, ax):
    dw.plot.fan(predict_rows("prices"), x, PRICES, bins=bins, ax=ax)
    assert len(ax.lines[0].get_xdata()) == point_count


def test_fan_of_claims_shows_mean_and_keeps_its_scale(ax):
    dist = predict_rows("claims")
    dw.plot.fan(dist, X["size"], CLAIMS, ax=ax)
    assert ax.lines[1].get_ydata().mean() == pytest.approx(dist.mean().mean())
    assert ax.get_ylim()[1] < CLAIMS.max() / 3


@pytest.mark.parametrize("name", ["claims", "rounded claims"])
def test_density_of_claims_is_logarithmic(name, ax):
    row = predict_rows(name)[0]
    row.plot(ax)
    assert ax.get_xscale() == "symlog"
    edges, heights = ax.lines[0].get_data()
    assert heights[1:] @ np.diff(np.log10(edges)) == pytest.approx(row.sf(0)[0], rel=0.01)
    np.testing.assert_allclose(ax.figure.axes[1].lines[0].get_xydata(), [[0, row.pmf(0)[0]]])


@pytest.mark.parametrize(
    "operate",
    [
        lambda d: (d - 500).clip(0, 5000),
        lambda d: d.clip(0, 3).exp(),
        lambda d: d.truncate(0, closed="right") * -1,
        lambda d: d.sum(),
        lambda d: d * 0,
    ],
)
@pytest.mark.parametrize("name", ["claims", "rounded claims"])
def test_result_of_an_operation_is_plotted(name, operate, ax):
    dist = operate(predict_rows(name)[:3])
    assert dist.plot(ax).lines
    dw.plot.fan(dist, ax=Figure().subplots())


def test_invalid_arguments_are_named(ax):
    with pytest.raises(ValueError, match="bins must be"):
        dw.plot.fan(predict_rows("prices"), bins=0, ax=ax)
    with pytest.raises(ValueError, match="scale='log' needs positive"):
        dw.plot.density(predict_rows("prices")[0] - 9, scale="log", ax=ax)
