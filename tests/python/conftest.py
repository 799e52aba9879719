"""Command-line options of the test suite."""

import pytest

pytest.register_assert_rewrite("support")


def pytest_addoption(parser):
    parser.addoption(
        "--update-hashes",
        action="store_true",
        help="rewrite the selected cases in characterization/hashes.json",
    )
