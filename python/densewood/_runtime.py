"""The arguments of a call into Rust besides its data: thread count, seed and progress callback."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

RandomState = int | np.random.RandomState | np.random.Generator | None

#: With `verbose=None`, a call that returns within this time shows no progress bar.
_PROGRESS_DELAY_SECONDS = 2.0
_MAX_JOBS = 2**16


class OutOfMemoryError(MemoryError, ValueError):
    """A call could not get its memory. 0.1.0 raised `ValueError` for a result that did not fit."""


class _ProgressBar(tqdm):
    # Ctrl-C while drawing leaves tqdm's lock held, and a monitor thread would then block the exit.
    monitor_interval = 0


class RunOptions(NamedTuple):
    """The thread count of one call, and a callback that receives (completed, total) work."""

    n_jobs: int | None = None
    progress_callback: Callable[[int, int], None] | None = None


_DEFAULT_RUN_OPTIONS = RunOptions()


def create_run_options(n_jobs: Any) -> RunOptions:
    """Return options without a progress bar. `None` and -1 use every core, and -2 all but one."""
    if n_jobs is None:
        return _DEFAULT_RUN_OPTIONS
    if not is_integer(n_jobs) or n_jobs == 0 or abs(n_jobs) > _MAX_JOBS:
        raise ValueError(
            f"n_jobs must be None or a non-zero integer from -{_MAX_JOBS} to {_MAX_JOBS}, "
            f"got {n_jobs!r}"
        )
    return RunOptions(int(n_jobs))


@contextmanager
def track_progress(n_jobs: Any, verbose: Any, title: str) -> Iterator[RunOptions]:
    """Yield options whose callback updates a progress bar labeled `title`.

    With `verbose=None`, the bar appears after a delay, and only in a terminal or a notebook.
    """
    options = create_run_options(n_jobs)
    if not (verbose is None or isinstance(verbose, Integral | np.bool_)):
        raise ValueError(f"verbose must be None, True or False, got {verbose!r}")
    if not (_is_interactive() if verbose is None else verbose):
        yield options
        return
    # The text bar also works in notebooks, where it needs no widgets.
    with _ProgressBar(
        desc=title,
        total=1,
        delay=0 if verbose else _PROGRESS_DELAY_SECONDS,
        leave=bool(verbose),
        miniters=0,
        bar_format="{l_bar}{bar}| {elapsed}",
    ) as bar:

        def update_bar(completed: int, total: int) -> None:
            bar.total = max(total, completed, 1)
            bar.update(completed - bar.n)

        yield options._replace(progress_callback=update_bar)
        bar.n = bar.total


def resolve_seed(random_state: Any) -> int:
    """Return a 64-bit seed. As in scikit-learn, `None` draws it from NumPy's global generator."""
    if is_integer(random_state) and 0 <= random_state < 2**64:
        return int(random_state)
    if isinstance(random_state, np.random.RandomState | np.random.Generator | None):
        return int.from_bytes((random_state or np.random).bytes(8), "little")
    raise ValueError(
        "random_state must be None, an integer from 0 to 2**64 - 1, a RandomState or a "
        f"Generator, got {random_state!r}"
    )


def is_integer(value: Any) -> bool:
    """Return whether `value` is a Python or NumPy integer. A `bool` is not."""
    return isinstance(value, Integral) and not isinstance(value, bool)


def _is_interactive() -> bool:
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return is_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())
