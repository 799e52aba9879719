"""Honest partition models: separate rows build the partition and estimate its leaves."""

from functools import partial

import numpy as np
import pytest

import densewood as dw
from support import generators
from support.generators import compute_coverage

ESTIMATED_COLUMNS = ("n_xy", "n_x", "mass", "density")


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("tree_class", [dw.PartitionTreeRegressor, dw.PartitionTreeClassifier])
def test_outcomes_of_estimation_rows_never_change_splits(tree_class, center):
    X, y = generators.make_normal(90, seed=0)
    y = y if tree_class is dw.PartitionTreeRegressor else np.digitize(y, [1.5, 2.5])
    model = tree_class(honest=True, center=center, min_samples_x=2, honest_fraction=1 / 3)
    # A row's weight affects the root's count only if it is an estimation row.
    marker_weights = np.eye(90) * 2.0**-6 + 1
    root_only = tree_class(honest=True, max_leaves=1, honest_fraction=1 / 3)
    is_estimation_row = np.array(
        [root_only.fit(X, y, weights).leaves()["n_x"][0] > 30 for weights in marker_weights]
    )
    assert is_estimation_row.sum() == 30
    before = model.fit(X, y).leaves()
    after = model.fit(X, np.where(is_estimation_row, 2 - y, y)).leaves()
    assert len(before) > 3
    assert before.drop(ESTIMATED_COLUMNS).equals(after.drop(ESTIMATED_COLUMNS))
    assert not before["n_xy"].equals(after["n_xy"])


def test_reestimate_counts_only_new_rows_into_same_leaves():
    X, y = generators.make_normal(600, seed=0)
    tree = dw.PartitionTreeRegressor(max_leaves=10, smoothing=0).fit(X[:300, :1], y[:300])
    before, x, y, weights = tree.leaves(), X[300:, 0], y[300:] + 1, np.arange(300) % 4
    after = tree.reestimate(x[:, None], y, weights).leaves()
    assert before.drop(ESTIMATED_COLUMNS).equals(after.drop(ESTIMATED_COLUMNS))
    for leaf in after.iter_rows(named=True):
        in_x_range = (leaf["x0_low"] < x) & (x <= leaf["x0_high"])
        in_y_range = (leaf["low"] < y) & (y <= leaf["high"])
        assert (leaf["n_x"], leaf["n_xy"]) == (
            weights @ in_x_range,
            weights @ (in_x_range & in_y_range),
        )
        assert leaf["mass"] == pytest.approx(leaf["n_xy"] / leaf["n_x"])


def test_reestimate_follows_drift_and_clears_calibration_and_oob_results():
    X, y = generators.make_normal(4500, seed=0)
    model = dw.PartitionForestRegressor(n_estimators=30, oob_score=True).fit(X[:1500], y[:1500])
    X, y = X[1500:], y[1500:] + 0.5
    initial_bias = np.mean(y[1500:] - model.predict(X[1500:]))
    model.calibrate(X[:50], y[:50]).reestimate(X[:1500], y[:1500])
    dist = model.predict_distribution(X[1500:])
    assert abs(np.mean(y[1500:] - dist.mean())) < initial_bias / 3
    np.testing.assert_array_equal(model.predict_interval(X[1500:]), dist.interval(0.9))
    assert not hasattr(model, "oob_distribution_")


def test_classifier_reestimate_follows_new_labels_and_rejects_unknown_labels():
    X, _ = generators.make_features(600, seed=0)
    model = dw.PartitionForestClassifier(n_estimators=10).fit(X, X[:, 0] > 0.5)
    assert model.reestimate(X, X[:, 0] < 0.5).score(X, X[:, 0] < 0.5) > 0.95
    with pytest.raises(ValueError, match="not a class of the training data"):
        model.reestimate(X, np.full(600, 7))


@pytest.mark.parametrize("make_data", generators.ALL_GENERATORS)
def test_honest_forest_intervals_cover_new_rows(make_data):
    model = dw.PartitionForestRegressor(n_estimators=20, honest=True).fit(*make_data(1500, seed=0))
    X, y = make_data(2000, seed=1)
    pit = model.predict_distribution(X).pit(y, random_state=0)
    assert np.mean(np.abs(pit - 0.5) < 0.4) == pytest.approx(0.8, abs=0.07)


def test_inferred_outcome_type_accepts_any_value_in_reestimate():
    X, y = generators.make_counts(300, seed=0)
    model = dw.PartitionForestRegressor(n_estimators=5).fit(X, y).reestimate(X, 0.3 - y)
    assert np.isfinite(model.predict_distribution(X).logpdf(0.3 - y)).all()


@pytest.mark.parametrize("honest", [False, True])
def test_groups_prevent_leakage_between_duplicate_rows(honest):
    X, rng = generators.make_features(1300, seed=0)
    y, groups = rng.normal(size=1300), np.repeat(np.arange(300), 5)
    duplicated = X[groups], y[groups] + rng.normal(0, 0.01, 1500)
    make_forest = partial(
        dw.PartitionForestRegressor, n_estimators=20, oob_score=True, honest=honest
    )
    assert make_forest().fit(*duplicated).oob_score_ > 0.2
    grouped = make_forest().fit(*duplicated, groups=groups)
    assert grouped.oob_score_ < 0.02
    assert compute_coverage(grouped.predict_interval(X[300:], 0.9), y[300:]) > 0.85
