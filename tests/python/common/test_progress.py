"""A long fit shows a progress bar if stderr is interactive, and prints nothing otherwise."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest

import densewood as dw
from densewood import _runtime
from support.estimators import (
    ALL_CASES,
    ENSEMBLE_CASES,
    TREE_REGRESSOR,
    make_mixed_data,
    parametrize_cases,
)


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


class RaisesOnProgress(io.StringIO):
    def write(self, text):
        if re.search(r" [1-9]\d?%", text) and not self.getvalue():
            super().write(text)
            raise LookupError("progress reported")


def capture_fit_output(monkeypatch, stream, case, **params):
    monkeypatch.setattr(sys, "stderr", stream)
    case.fit(*make_mixed_data(50), **params)
    return stream.getvalue()


@parametrize_cases(ALL_CASES)
def test_short_fit_is_silent_unless_verbose(case, monkeypatch):
    monkeypatch.setattr(_runtime, "_PROGRESS_DELAY_SECONDS", 1e6)
    assert capture_fit_output(monkeypatch, Terminal(), case) == ""
    assert f"{case.name}: 100%" in capture_fit_output(
        monkeypatch, io.StringIO(), case, verbose=True
    )


@pytest.mark.parametrize("stream_class", [Terminal, Notebook])
def test_long_fit_shows_progress_on_interactive_streams_only(stream_class, monkeypatch):
    monkeypatch.setattr(_runtime, "_PROGRESS_DELAY_SECONDS", 0)
    assert TREE_REGRESSOR.name in capture_fit_output(monkeypatch, stream_class(), TREE_REGRESSOR)
    assert capture_fit_output(monkeypatch, stream_class(), TREE_REGRESSOR, verbose=False) == ""
    assert capture_fit_output(monkeypatch, io.StringIO(), TREE_REGRESSOR) == ""


@parametrize_cases(ENSEMBLE_CASES)
def test_progress_advances_during_fit_and_stream_error_stops_fit(case, monkeypatch):
    monkeypatch.setattr(sys, "stderr", RaisesOnProgress())
    params = {"n_estimators": 10_000, "early_stopping": False, "verbose": True}
    model = case.make_estimator()
    model.set_params(
        **{name: value for name, value in params.items() if name in model.get_params()}
    )
    X, signal = make_mixed_data(3000)
    with pytest.raises(LookupError, match="progress reported"):
        model.fit(X, case.make_target(signal))


@pytest.mark.parametrize(
    "tree",
    [
        dw.HonestTreeRegressor(min_samples_leaf=1, honest_fraction=0, verbose=True),
        dw.PartitionTreeRegressor(smoothing=1, verbose=True),
    ],
    ids=["honest", "partition"],
)
def test_progress_of_single_tree_advances_during_growth(tree, monkeypatch):
    monkeypatch.setattr(sys, "stderr", RaisesOnProgress())
    X = np.random.default_rng(0).normal(size=(300_000, 30))
    with pytest.raises(LookupError, match="progress reported"):
        tree.fit(X, X.sum(axis=1))


def test_progress_bar_starts_no_thread_that_could_block_exit():
    script = (
        "import threading, densewood as dw\n"
        "dw.BoostingRegressor(verbose=True).fit([[0], [1]], [0, 1])\n"
        "assert threading.active_count() == 1"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
