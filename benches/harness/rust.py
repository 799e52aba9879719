"""Runs `speed/calls.rs`, which times the crate without Python."""

import json
import subprocess
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike


def run_rust_benchmark(
    case_name: str,
    directory: str,
    arrays: Mapping[str, ArrayLike],
    column_count: int,
    thread_count: int,
) -> list[float]:
    """Write `arrays` to files of those names in `directory`, and return the measured seconds."""
    for file_name, values in arrays.items():
        np.asarray(values, dtype="<f8").tofile(Path(directory, file_name))
    arguments = [case_name, directory, str(column_count), str(thread_count)]
    command = ["cargo", "bench", "--quiet", "--bench", "calls", "--", *arguments]
    return json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[2]))
