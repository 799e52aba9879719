"""Threads, processes, interruptions and copies."""

import copy
import os
import pickle
import signal
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from support.estimators import (
    ALL_CASES,
    ENSEMBLE_CASES,
    assert_bitwise_equal,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
)

requires_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def run_python(code, **environment):
    """Run `code` in a new process, assert that it succeeds, and return its stdout."""
    process = subprocess.run(
        [sys.executable, "-c", code],
        cwd=Path(__file__).parents[1],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@parametrize_cases(ALL_CASES)
def test_any_thread_count_is_bitwise_identical(case):
    X, y = make_mixed_data(3000)
    weights = np.random.default_rng(0).lognormal(size=len(y))
    first, *others = (
        predict_all(
            case.make_estimator(n_jobs=thread_count).fit(
                X, case.make_target(y), sample_weight=weights
            ),
            X,
        )
        for thread_count in (1, 2, 7)
    )
    for actual in others:
        assert_bitwise_equal(actual, first)


@requires_posix
def test_new_process_and_forked_child_are_bitwise_identical():
    output = run_python(
        """
import os, zlib
from support.estimators import ALL_CASES, make_mixed_data, predict_all
# Polars is not fork-safe, so the child gets lists of rows.
X, y = make_mixed_data()
rows, targets = X.rows(), [case.make_target(y) for case in ALL_CASES]
targets = [y if hasattr(y, "dtype") else y.to_numpy() for y in targets]
def fit_all():
    return [case.make_estimator(n_jobs=2).fit(rows, y) for case, y in zip(ALL_CASES, targets)]
def print_checksums(models):
    print(*(zlib.crc32(predict_all(model, rows).tobytes()) for model in models), flush=True)
models = fit_all()
print_checksums(models)
if os.fork() == 0:
    print_checksums(models)
    print_checksums(fit_all())
    os._exit(0)
assert os.wait()[1] == 0
""",
        PYTHONHASHSEED="1",
    )
    X = make_mixed_data()[0]
    expected = " ".join(
        str(zlib.crc32(predict_all(get_fitted_model(case), X).tobytes())) for case in ALL_CASES
    )
    assert output.splitlines() == [expected] * 3


@requires_posix
def test_forked_child_reads_pandas_and_dicts_and_returns_frames():
    run_python(
        """
import os, signal
from support.estimators import TREE_REGRESSOR, make_mixed_data
X, y = make_mixed_data(1500)
model, tables = TREE_REGRESSOR.fit(X, y), [X.to_pandas(), X.to_dict(as_series=False)]
def build_frames():
    for table in tables:
        dist = model.predict_distribution(table)
        dist.hdr(), dist.to_frame(), model.predict_frame(table, [0.5])
build_frames()
if os.fork() == 0:
    signal.alarm(20)
    build_frames()
    os._exit(0)
assert os.wait()[1] == 0
"""
    )


@parametrize_cases([case for case in ENSEMBLE_CASES if "Forest" in case.name])
def test_consecutive_seeds_give_independent_trees(case):
    # If seed 2's trees were seed 1's shifted by one, their forests would be far closer.
    X, y = make_mixed_data()
    first, *others = (
        predict_all(case.fit(X, y, random_state=seed), X)[:, 0] for seed in (1, 2, 10**6, 77)
    )
    consecutive_distance, *other_distances = (np.std(other - first) for other in others)
    assert consecutive_distance > 0.6 * min(other_distances) > 0


@requires_posix
@parametrize_cases(ALL_CASES)
def test_keyboard_interrupt_stops_fit_and_leaves_estimator_unchanged(case):
    X = make_mixed_data()[0]
    model = copy.copy(get_fitted_model(case))
    expected = predict_all(model, X)
    rng = np.random.default_rng(0)
    large_X, large_y = (
        rng.random((50_000, 20), np.float32),
        case.make_target(rng.normal(size=50_000)),
    )
    large_X = np.tile(large_X, (1, 1 if case in ENSEMBLE_CASES else 10))
    long_fit_params = {"n_estimators": 100_000, "early_stopping": False}
    model.set_params(
        **{name: value for name, value in long_fit_params.items() if name in model.get_params()}
    )
    # The signal comes from another thread, which runs only if the fit releases the GIL.
    timer = threading.Timer(0.03, signal.raise_signal, [signal.SIGINT])
    # A process that a shell started in the background ignores SIGINT by default.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            model.fit(large_X, large_y)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, previous_handler)
    assert model.n_features_in_ == 4
    assert_bitwise_equal(predict_all(model, X), expected)


@parametrize_cases(ALL_CASES)
def test_python_threads_can_share_one_model(case):
    model, tables = get_fitted_model(case), [make_mixed_data(200, seed)[0] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda X: predict_all(model, X), tables))
    for actual, X in zip(results, tables, strict=True):
        assert_bitwise_equal(actual, predict_all(model, X))


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
def test_default_thread_count_respects_omp_num_threads_and_affinity():
    output = run_python(
        """
import os
import numpy as np
import densewood as dw
X = np.random.default_rng(0).random((500, 2))
def count_new_threads(**params):
    model = dw.PartitionForestRegressor(n_estimators=4, **params)
    before = len(os.listdir("/proc/self/task"))
    model.fit(X, X[:, 0]).predict(X)
    return len(os.listdir("/proc/self/task")) - before
print(count_new_threads())
del os.environ["OMP_NUM_THREADS"]
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(count_new_threads(), count_new_threads(n_jobs=3), count_new_threads(n_jobs=3))
""",
        OMP_NUM_THREADS="1",
    )
    assert output.split() == ["0", "0", "3", "0"]


@parametrize_cases(ALL_CASES)
def test_copies_are_equal_and_independent(case):
    (X, y), (other_X, other_y) = make_mixed_data(), make_mixed_data(100, seed=5)
    model = case.fit(X, y)
    expected = predict_all(model, X)
    copies = [copy.copy(model), copy.deepcopy(model), pickle.loads(pickle.dumps(model))]
    with pytest.raises(NotFittedError):
        clone(model).predict(X)
    copies.append(clone(model).fit(X, case.make_target(y)))

    model.fit(other_X.select("rooms", "size").to_numpy(), case.make_target(other_y))
    assert not hasattr(model, "feature_names_in_")
    for model_copy in copies:
        assert model_copy.get_params() == model.get_params()
        assert_bitwise_equal(predict_all(model_copy, X), expected)
    assert_bitwise_equal(predict_all(model.fit(X, case.make_target(y)), X), expected)


@parametrize_cases(ALL_CASES)
def test_failed_fit_leaves_estimator_unchanged(case):
    X, y = make_mixed_data()
    model = copy.copy(get_fitted_model(case))
    with pytest.raises(ValueError, match="rows"):
        model.fit(X.drop("town"), case.make_target(y[1:]))
    assert list(model.feature_names_in_) == X.columns
    assert_bitwise_equal(predict_all(model, X), predict_all(get_fitted_model(case), X))
