"""Repeats calls under a rising cap on the address space. An abort ends this script's process."""

import pickle
import re
import resource
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import densewood as dw
from support.estimators import ALL_CASES, assert_bitwise_equal, predict_all

FIRST_HEADROOM_BYTES = 2**20
HEADROOM_RATIO = 2


def call_with_headroom(call, headroom_bytes):
    used_bytes = 1024 * int(re.search(r"VmSize:\s+(\d+)", Path("/proc/self/status").read_text())[1])
    limits = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + int(headroom_bytes), limits[1]))
    try:
        return call()
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def call_until_success(name, call, check_failure=lambda: None):
    """Return the result of `call` at the first cap that suffices, which must not be the lowest."""
    print(name, flush=True)
    headroom_bytes = FIRST_HEADROOM_BYTES
    while True:
        try:
            result = call_with_headroom(call, headroom_bytes)
        except MemoryError:
            check_failure()
            headroom_bytes *= HEADROOM_RATIO
            assert headroom_bytes < 2**32
        else:
            assert headroom_bytes > FIRST_HEADROOM_BYTES, f"{name} did not reach its cap"
            return result


def make_data(row_count, column_count):
    X = np.random.default_rng(0).random((row_count, column_count), np.float32)
    return X, X[:, 0] - X[:, 1]


def check_fit(case, X, signal, **params):
    """Check that failed fits keep the previous model, and that the last fit learns."""
    model = case.make_estimator(verbose=False)
    model.set_params(**{name: params[name] for name in params.keys() & model.get_params()})
    y, X_test = case.make_target(signal), X[:20]
    previous = predict_all(model.fit(X[:40], y[:40]), X_test)
    call_until_success(
        f"{case} on {X.shape}",
        partial(model.fit, X, y),
        lambda: assert_bitwise_equal(predict_all(model, X_test), previous),
    )
    assert np.corrcoef(predict_all(model, X_test)[:, 0], signal[:20])[0, 1] > 0.3


def check_fits():
    # More threads than cores, so that some caps leave no room for their stacks.
    small_model = {"n_estimators": 4, "max_leaves": 8, "center": False, "n_jobs": 4}
    for shape in [(100_000, 2), (4000, 500)]:
        for case in ALL_CASES:
            check_fit(case, *make_data(*shape), **small_model, smoothing=1.0, max_features=None)


def check_causal_fit_on_frame():
    X, signal = make_data(12_000, 3)
    is_treated = np.arange(len(X)) % 2
    levels = pl.format("level {}", (500 * pl.col("column_2")).cast(pl.Int32))
    frame = pl.DataFrame(X).with_columns(level=levels, is_treated=is_treated)
    model = dw.CausalTree(treatment="is_treated", n_jobs=4, verbose=False)
    # This starts Polars' threads, which it cannot do under a cap.
    model.fit(frame[:1100], signal[:1100])
    call_until_success("causal fit on a frame", partial(model.fit, frame, signal + is_treated))


def check_predictions():
    X, signal = make_data(2_000_000, 2)
    for model in (dw.BoostingRegressor(n_estimators=2), dw.HonestTreeRegressor(max_leaves=4)):
        expected = model.fit(X[:200], signal[:200]).predict(X)
        actual = call_until_success(f"{model}.predict", partial(model.predict, X))
        assert_bitwise_equal(actual, expected)
    model = dw.PartitionTreeRegressor(max_outcome_bins=100).fit(X[:500], signal[:500])
    dist = call_until_success("distribution", partial(model.predict_distribution, X[:80_000]))
    call_until_success("selection", lambda: dist[::-1])
    data = call_until_success("pickle.dumps", partial(pickle.dumps, dist))
    assert len(call_until_success("pickle.loads", partial(pickle.loads, data))) == len(dist)


if __name__ == "__main__":
    check_causal_fit_on_frame()
    check_fits()
    check_predictions()
