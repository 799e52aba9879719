"""Under any cap on the address space, a call returns or raises `MemoryError`, and never aborts."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS and /proc")

#: Otherwise glibc keeps freed blocks and 64 MB for each thread mapped, and a call can fit in those.
MALLOC_SETTINGS = {"MALLOC_ARENA_MAX": "1", "MALLOC_MMAP_THRESHOLD_": "1048576"}


def test_calls_under_a_memory_cap_raise_memory_error_and_keep_the_estimator():
    process = subprocess.run(
        [sys.executable, "-m", "support.memory_caps"],
        cwd=Path(__file__).parents[1],
        env=os.environ | MALLOC_SETTINGS,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert process.returncode == 0, process.stdout + process.stderr
