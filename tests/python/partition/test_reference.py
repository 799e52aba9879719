"""With the paper's settings, the crate grows the same tree as the reference implementation."""

from dataclasses import asdict

import numpy as np
import polars as pl
import pytest

import densewood as dw
from support.reference_tree import ReferenceTree

PAPER_PARAMS = {"center": False, "smoothing": 0, "measure": "length"}
SETTINGS = {
    "published": {},
    "few leaves": {"max_leaves": 7, "max_depth": 20},
    "counts": {"min_samples_split": 9, "min_samples_xy": 2, "min_samples_x": 6, "min_samples_y": 5},
    "gain": {"min_gain": 0.02, "min_samples_xy": 0, "max_depth": 8},
    "volume": {"min_volume_fraction": 0.3, "boundaries_expansion_factor": 0.4},
}


def make_small_data(seed):
    rng = np.random.default_rng(seed)
    row_count = rng.integers(15, 40)
    size, level = rng.integers(0, 8, row_count) / 4, rng.integers(0, 4, row_count)
    features = [size, np.array(list("abcd"))[level], rng.normal(size=row_count).round(1)]
    y = (size + level % 2 + rng.normal(size=row_count) / 2).round(1)
    weights = rng.integers(1, 4, row_count) if seed % 2 else np.ones(row_count)
    return features, y, weights.astype(float)


def assert_same_leaves(model, reference):
    actual = model.leaves().select("n_xy", "n_x", "density").rows()
    expected = [
        (*reference.count_rows(box)[:2], reference.compute_density(box)) for box in reference.boxes
    ]
    np.testing.assert_allclose(sorted(actual), sorted(expected), rtol=1e-9)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("seed", range(4))
def test_regressor_matches_reference_tree(seed, settings):
    features, y, weights = make_small_data(seed)
    reference = ReferenceTree(**settings).fit(features, y, weights)
    X = pl.DataFrame(features)
    model = dw.PartitionTreeRegressor(
        outcome=dw.Continuous(tails=False), **PAPER_PARAMS, **asdict(reference)
    )
    dist = model.fit(X, y, weights).predict_distribution(X)
    assert_same_leaves(model, reference)
    for points in np.random.default_rng(seed).uniform(y.min() - 1, y.max() + 1, (5, len(y))):
        np.testing.assert_allclose(dist.pdf(points), reference.pdf(features, points), rtol=1e-8)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("seed", range(4))
def test_classifier_matches_reference_tree(seed, settings):
    features, y, weights = make_small_data(seed)
    y = np.array(list("wxyz"))[np.digitize(y, [0.3, 1.0, 2.0])]
    reference = ReferenceTree(**settings).fit(features, y, weights)
    X = pl.DataFrame(features)
    model = dw.PartitionTreeClassifier(**PAPER_PARAMS, **asdict(reference)).fit(X, y, weights)
    assert_same_leaves(model, reference)
    expected = [reference.pdf(features, np.full(len(y), label)) for label in model.classes_]
    np.testing.assert_allclose(model.predict_proba(X).T, expected, rtol=1e-8)


@pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("outcome_types", ["numbers", "class first", "class last", "classes"])
@pytest.mark.parametrize("seed", range(2))
def test_two_outcomes_match_reference_tree(seed, outcome_types, settings):
    features, y, weights = make_small_data(seed)
    rng = np.random.default_rng(seed + 10)
    second_y = (y + rng.normal(size=len(y))).round(1)
    labels = [
        np.array(list("wxyz"))[np.digitize(column, [0.3, 1.0, 2.0])] for column in (y, second_y)
    ]
    outcomes = [
        labels[0] if outcome_types in ("class first", "classes") else y,
        labels[1] if outcome_types in ("class last", "classes") else second_y,
    ]
    reference = ReferenceTree(**settings).fit(features, outcomes, weights)
    X, Y = pl.DataFrame(features), pl.DataFrame(outcomes, schema=["z", "b"])
    declared = {
        column.name: dw.Continuous(tails=False) for column in Y if column.dtype.is_numeric()
    }
    model = dw.PartitionTreeRegressor(outcome=declared, **PAPER_PARAMS, **asdict(reference))
    dist = model.fit(X, Y, weights).predict_distribution(X)
    assert_same_leaves(model, reference)
    for _ in range(5):
        points = [
            rng.permutation(column) if column.dtype.kind == "U" else rng.normal(column, 0.5)
            for column in outcomes
        ]
        actual = dist.pdf(dict(zip("zb", points, strict=True)))
        np.testing.assert_allclose(actual, reference.pdf(features, points), rtol=1e-8)
