"""Fixtures for the tests of saved files."""

import pytest


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.dw"
