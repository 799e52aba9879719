"""Measurement of time and peak memory."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from timeit import timeit
from typing import Any, NamedTuple

MIN_REPEATS = 3
#: A fast call is repeated until its runs add up to this many seconds.
MIN_TOTAL_SECONDS = 0.1
#: A call that takes longer than this many seconds is not repeated.
MAX_REPEATED_SECONDS = 3.0
MAX_LATENCY_ROWS = 50


class Timing(NamedTuple):
    seconds: float
    result: Any


def time_call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Timing:
    """Return the median time of repeated calls of `function`, and the last call's result."""
    return _repeat_call(partial(function, *args, **kwargs), time.perf_counter)


def time_cpu(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Timing:
    """Like `time_call`, but in CPU time, which other processes affect less."""
    return _repeat_call(partial(function, *args, **kwargs), time.process_time)


def time_cpu_once(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Timing:
    """Return the CPU time and the result of a single call."""
    start = time.process_time()
    result = function(*args, **kwargs)
    return Timing(time.process_time() - start, result)


def _repeat_call(function: Callable[[], Any], read_clock: Callable[[], float]) -> Timing:
    durations: list[float] = []
    total_seconds = 0.0
    while len(durations) < MIN_REPEATS or total_seconds < MIN_TOTAL_SECONDS:
        start = read_clock()
        result = function()
        durations.append(read_clock() - start)
        total_seconds += durations[-1]
        if durations[0] >= MAX_REPEATED_SECONDS:
            break
    return Timing(median(durations), result)


def time_single_row(predict: Callable[[Any, Any], Any], model: Any, X: Any) -> float:
    """Return the median seconds of `predict(model, row)`.

    Each call takes a different row of `X`, so that its tree paths are not in the CPU cache.
    """
    rows = (X[index : index + 1] for index in range(min(len(X), MAX_LATENCY_ROWS)))
    return median(timeit(partial(predict, model, row), number=1) for row in rows)


def get_peak_memory() -> int:
    """Return this process's peak resident memory in bytes."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # macOS reports bytes.
    # On Linux, `ru_maxrss` starts from the parent process's peak.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def reset_peak_memory() -> None:
    """Set this process's peak resident memory to its current resident memory (Linux only)."""
    Path("/proc/self/clear_refs").write_text("5")


def run_in_new_process(function: Callable[..., Any], *args: Any) -> Any:
    """Return `function(*args)` from a new interpreter, whose peak memory is that of this call."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as executor:
        return executor.submit(function, *args).result()


def format_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3g} s"
    if seconds >= 1e-3:
        return f"{seconds * 1e3:.3g} ms"
    return f"{seconds * 1e6:.3g} µs"
