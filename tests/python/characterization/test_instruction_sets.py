"""Every instruction set that the processor supports gives the pinned outputs.

`DENSEWOOD_ISA` is read once per process, so each instruction set runs in a subprocess.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from densewood import _core

#: `test_hashes.py` covers the active one in this process.
OTHER_ISAS = [isa for isa in _core.list_supported_isas() if isa != _core.get_active_isa()]


def run_with_isa(isa, *python_arguments):
    return subprocess.run(
        [sys.executable, *python_arguments],
        env={**os.environ, "DENSEWOOD_ISA": isa},
        capture_output=True,
        text=True,
    )


@pytest.mark.parametrize("isa", _core.list_supported_isas())
def test_environment_variable_selects_instruction_set(isa):
    process = run_with_isa(isa, "-c", "from densewood import _core; print(_core.get_active_isa())")
    assert process.stdout.strip() == isa, process.stderr


@pytest.mark.parametrize("isa", OTHER_ISAS)
def test_outputs_match_pinned_hashes_on_instruction_set(isa):
    tests_path = Path(__file__).with_name("test_hashes.py")
    process = run_with_isa(isa, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests_path)
    assert process.returncode == 0, process.stdout + process.stderr


def test_unknown_instruction_set_is_rejected():
    script = "import densewood as dw; dw.HonestTreeRegressor().fit([[0], [1]], [0, 1])"
    error_line = run_with_isa("sse2", "-c", script).stderr.splitlines()[-1]
    assert error_line.startswith("ValueError: the environment variable DENSEWOOD_ISA")
    assert 'got "sse2"' in error_line
