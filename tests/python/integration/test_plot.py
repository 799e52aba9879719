"""Plots show the model's values, and render user-supplied names literally."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import densewood as dw
from support.estimators import ALL_CASES, get_fitted_model, make_mixed_data, parametrize_cases

# Matplotlib would fail to parse this name as mathtext.
SPECIAL_NAME = "_cost $^$"
RNG = np.random.default_rng(0)
X = pl.DataFrame({SPECIAL_NAME: RNG.uniform(0, 4, 600)})
SIZE = X[SPECIAL_NAME].to_numpy()
OUTCOMES = {
    "continuous": RNG.normal(SIZE, 0.5),
    "counts": RNG.poisson(SIZE),
    "large counts": RNG.poisson(1000 * SIZE),
    "zeros": np.where(RNG.random(600) < SIZE / 4, RNG.gamma(2, size=600), 0),
    "constant": np.full(600, 2.5),
}


@pytest.fixture
def ax():
    """Axes that must be labeled and drawable after the test."""
    figure = Figure(figsize=(3, 2), dpi=30)
    yield (ax := figure.subplots())
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    figure.draw_without_rendering()


def fit_tree(outcome_name, **params):
    return dw.PartitionTreeRegressor(max_leaves=12, **params).fit(
        X, pl.Series(SPECIAL_NAME, OUTCOMES[outcome_name])
    )


def collect_texts(ax):
    return {text.get_text() for text in ax.figure.findobj(Text)}


@pytest.mark.parametrize("outcome_name", OUTCOMES)
def test_density_curve_and_stems_sum_to_probability_one(outcome_name, ax):
    row = fit_tree(outcome_name).predict_distribution(X)[3]
    assert row.plot(ax=ax) is ax
    total = 0
    for line in (line for axes in ax.figure.axes for line in axes.lines):
        points, heights = line.get_data()
        np.testing.assert_allclose(heights, row.pdf_grid(points)[0])
        areas = np.diff(points) * (heights[1:] + heights[:-1]) / 2
        total += heights.sum() if line.get_marker() == "o" else areas.sum()
    assert total == pytest.approx(1, abs=0.03)
    assert ax.get_xlabel() == SPECIAL_NAME
    assert ax.get_ylabel() == (
        "density" if outcome_name in ("continuous", "zeros") else "probability"
    )
    assert len(ax.figure.axes) == (2 if outcome_name == "zeros" else 1)


def test_long_batch_shows_first_rows_with_note(ax):
    dist = fit_tree("continuous").predict_distribution(X)
    dw.plot.density(dist, labels=[f"{SPECIAL_NAME} {row}" for row in range(600)], ax=ax)
    assert len(ax.lines) == 10
    assert {"the first 10 of 600 rows", f"{SPECIAL_NAME} 9"} <= collect_texts(ax)


@pytest.mark.parametrize(
    "x",
    [
        None,
        X[SPECIAL_NAME][:4],
        pl.Series([date(2024, month, 1) for month in (3, 1, 2, 4)]),
        pl.Series([3, 1, 2, 4]).cast(pl.Datetime("ms", "Asia/Tokyo")).to_pandas(),
        [SPECIAL_NAME, "b", "a", "c"],
    ],
    ids=["none", "numbers", "dates", "instants", "labels"],
)
def test_fan_chart_draws_intervals_in_order_of_x(x, ax):
    dist = fit_tree("continuous").predict_distribution(X[:4])
    assert dw.plot.fan(dist, x, [1, 2, 3, 4], coverages=[0.8], ax=ax) is ax
    order = np.arange(4) if x is None or isinstance(x, list) else np.argsort(x.to_numpy())
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), dist.median()[order])
    np.testing.assert_array_equal(ax.lines[1].get_ydata(), order + 1)
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == set(dist.interval(0.8).flat)
    assert {"median", "observed", "80% interval"} <= collect_texts(ax)


def test_pit_histogram_shows_bias(ax):
    dist, y = fit_tree("continuous").predict_distribution(X), OUTCOMES["continuous"] + 0.5
    assert dw.plot.pit(dist, y, bins=2, ax=ax) is ax
    fraction_above = np.mean(y > dist.median())
    assert [bar.get_height() for bar in ax.containers[0]] == pytest.approx(
        [2 - 2 * fraction_above, 2 * fraction_above]
    )


@pytest.mark.parametrize("outcome_name", ["continuous", "counts"])
def test_coverage_curve_matches_coverage_metric(outcome_name, ax):
    dist, y = fit_tree(outcome_name).predict_distribution(X), OUTCOMES[outcome_name]
    nominal, observed = dw.plot.coverage(dist, y, ax=ax).lines[0].get_data()
    assert observed == pytest.approx([dw.metrics.coverage(y, dist, level) for level in nominal])
    assert ("predicted, bounds included" in collect_texts(ax)) == (outcome_name == "counts")


@parametrize_cases(ALL_CASES)
def test_importances_are_sorted_in_descending_order(case, ax):
    assert dw.plot.importances(get_fitted_model(case), top=2, ax=ax) is ax
    assert ax.get_yticklabels()[0].get_text() == "size"
    assert len(ax.get_yticklabels()) == 2


@pytest.mark.parametrize("outcome_name", OUTCOMES)
def test_tree_with_one_feature_shows_every_leaf(outcome_name, ax):
    tree = fit_tree(outcome_name)
    assert tree.plot(ax=ax) is ax
    leaves = tree.leaves()
    # A leaf that contains the atom at 0 and other values is drawn as a line and a rectangle.
    continuous_mass = (leaves["density"] * (leaves["high"] - leaves["low"])).fill_null(
        leaves["mass"]
    )
    shared_count = (
        (leaves["low"] < leaves["high"]) & (continuous_mass < 0.999 * leaves["mass"])
    ).sum()
    assert (
        sum(len(collection.get_paths()) for collection in ax.collections)
        == len(leaves) + shared_count
    )
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_title()) == (SPECIAL_NAME, SPECIAL_NAME, "")


@pytest.mark.parametrize("feature", ["size", "town", "day", "nothing", 1])
@pytest.mark.parametrize("is_classification", [False, True])
def test_slice_of_tree_covers_plot_area(feature, is_classification, ax):
    frame, signal = make_mixed_data()
    days = (pl.Series(signal).rank() + 19_000).cast(pl.Int32).cast(pl.Date)
    frame = frame.with_columns(pl.col("town").replace("c", SPECIAL_NAME), nothing=None)
    frame = frame.with_columns(day=days if feature == "day" else None)
    tree = dw.PartitionTreeClassifier() if is_classification else dw.PartitionTreeRegressor()
    tree.fit(frame, np.where(signal > 0, SPECIAL_NAME, "no") if is_classification else signal).plot(
        feature, ax=ax
    )
    corners = np.array([path.vertices[[0, 2]] for path in ax.collections[0].get_paths()])
    total_area = np.prod(corners[:, 1].max(axis=0) - corners[:, 0].min(axis=0))
    assert np.prod(corners[:, 1] - corners[:, 0], axis=1).sum() == pytest.approx(total_area)


def test_atom_in_shared_leaf_is_drawn_with_its_mass(ax):
    y = np.random.default_rng(0).normal(size=len(X)).clip(0)
    tree = dw.PartitionTreeRegressor(max_leaves=1, outcome=dw.Continuous(0, 5, [0])).fit(X, y)
    line, rectangles = tree.plot(ax=ax).collections
    assert line.get_linewidth() == pytest.approx(0.5 + 8 * np.mean(y == 0), rel=0.01)
    assert rectangles.get_array().data == pytest.approx(np.mean(y > 0) / 5, rel=0.01)


def test_swapped_arguments_are_rejected():
    with pytest.raises(TypeError, match="takes the Distribution of one outcome first"):
        dw.plot.pit(SIZE, fit_tree("counts").predict_distribution(X))


def test_plot_of_joint_tree_raises_error_with_alternatives(ax):
    y = pl.DataFrame({name: OUTCOMES[name] for name in ("continuous", "counts")})
    tree = dw.PartitionTreeRegressor(max_leaves=8).fit(X, y)
    with pytest.raises(ValueError, match=r"predict_distribution\(X\)\[0\].plot\(\).*leaves\(\)"):
        tree.plot()
    assert tree.predict_distribution(X)[0].plot(ax=ax) is ax
    assert len(tree.leaves()) == 8
