"""A request that exceeds a limit, or the available memory, raises `ValueError`."""

import contextlib
import re
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import densewood as dw
from support.estimators import (
    ALL_CASES,
    CLASSIFIER_CASES,
    ENSEMBLE_CASES,
    SINGLE_OUTPUT_CASES,
    TREE_REGRESSOR,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
)

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_DATA and /proc")

X, SIGNAL = make_mixed_data()


@contextlib.contextmanager
def assert_rejected(message):
    """Assert that the block raises `message`, with memory capped at current usage plus 500 MB."""
    import resource

    used_bytes = int(re.search(r"VmData:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    limits = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (used_bytes + 500 * 10**6, limits[1]))
    try:
        with pytest.raises(ValueError, match=message):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, limits)


@parametrize_cases(ALL_CASES)
def test_too_many_rows_or_columns_are_rejected(case):
    model = get_fitted_model(case)
    for shape, message in [((10**9 + 1, 4), "too many rows"), ((2, 10**9), "too many columns")]:
        with assert_rejected(message):
            case.fit(np.broadcast_to(0.0, shape), SIGNAL)
        with assert_rejected(message):
            predict_all(model, np.broadcast_to(0.0, shape))


@parametrize_cases(ALL_CASES)
def test_max_columns_and_bins_are_accepted(case):
    X_wide = np.zeros((8, 100_000), np.float32)
    X_wide[:, -1] = np.arange(8)
    model = case.fit(X_wide, np.arange(8) - 3.5, max_bins=65_535, verbose=False)
    assert np.isfinite(predict_all(model, X_wide)[:, 0]).all()
    with assert_rejected("max_bins"):
        case.fit(X, SIGNAL, max_bins=65_536)


@parametrize_cases(ENSEMBLE_CASES)
def test_too_many_trees_are_rejected(case):
    for tree_count in (100_001, 10**12):
        with assert_rejected("too many (trees|rounds)"):
            case.fit(X, SIGNAL, n_estimators=tree_count)


@parametrize_cases(CLASSIFIER_CASES)
def test_too_many_classes_are_rejected(case):
    with assert_rejected("too many classes"):
        case.make_estimator().fit(np.zeros((2001, 1)), np.arange(2001))


def test_too_many_boosting_scores_are_rejected():
    rows = np.arange(200_000)
    with assert_rejected("too many scores"):
        dw.BoostingClassifier().fit(rows[:, None], rows % 2000)


def test_too_many_outcomes_outcome_bins_or_atoms_are_rejected():
    with assert_rejected("too many outcomes"):
        TREE_REGRESSOR.make_estimator().fit(X, np.tile(SIGNAL[:, None], 33))
    with assert_rejected("max_outcome_bins"):
        TREE_REGRESSOR.fit(X, SIGNAL, max_outcome_bins=20_001)
    with assert_rejected("too many atoms"):
        TREE_REGRESSOR.fit(X, SIGNAL, outcome=dw.Continuous(atoms=range(1001)))


@pytest.mark.parametrize(
    ("size", "message"), [(10**7, "too many values"), (10**6, "fit in memory")]
)
def test_oversized_result_is_rejected(size, message):
    model, points = get_fitted_model(TREE_REGRESSOR), np.linspace(0, 1, size)
    dist = model.predict_distribution(X)
    for query in (
        dist.quantile,
        dist.pdf_grid,
        dist.cdf_grid,
        lambda levels: dist.sample(len(levels)),
    ):
        with assert_rejected(message):
            query(points)
    with assert_rejected(message):
        model.predict(X, quantiles=points)
    with assert_rejected("too many values"):
        dist.sample(10**12)


def test_oversized_distribution_is_rejected():
    X_long = np.zeros((3 * 10**6, 1), np.float32)
    model = TREE_REGRESSOR.fit(SIGNAL[:, None], SIGNAL, max_outcome_bins=100)
    with assert_rejected("fit in memory"):
        model.predict_distribution(X_long)


@parametrize_cases([case for case in SINGLE_OUTPUT_CASES if "Tree" in case.name])
def test_levels_beyond_limit_share_one_bin(case):
    codes = np.arange(4 * 16_010) % 16_010
    levels = pl.DataFrame({"level": codes}).select(pl.col("level").cast(pl.String).str.zfill(5))
    model = case.fit(levels, codes % 2 - 0.5, max_leaves=4)
    pooled = predict_all(model, pl.DataFrame({"level": ["16008", "16009", "unseen"]}))
    assert (pooled == pooled[0]).all()
