"""Model files and pickles from earlier releases load, and give bitwise identical outputs."""

import hashlib
import json
import pickle

import numpy as np
import pytest

import densewood as dw
from persist.fixture_outputs import EDGE_ROWS, describe_fixture, describe_reestimated
from persist.write_fixtures import SAVED_DIRECTORY, write_fixtures
from support.estimators import assert_bitwise_equal, predict_all

#: Models whose JSON file holds one array of predictions.
BASIC_MODELS = sorted(SAVED_DIRECTORY.glob("*/*.dw"))
MODELS = sorted(SAVED_DIRECTORY.glob("*/models/*.dw"))
PICKLES = sorted(SAVED_DIRECTORY.glob("*/pickles/*.pkl"))
ESTIMATOR_NAMES = {name for name in dw.__all__ if name.endswith(("Regressor", "Classifier"))}
V1_DIGEST = "eb179ff69c7fa1e30a850d627d77cf9cf03d78cc453f844c1645163b2105c1e1"


def parametrize_paths(paths):
    ids = [path.relative_to(SAVED_DIRECTORY).as_posix() for path in paths]
    return pytest.mark.parametrize("path", paths, ids=ids)


def read_expectations(path):
    return json.loads(path.with_suffix(".json").read_text())


def load_fixture(path):
    return dw.load(path) if path.suffix == ".dw" else pickle.loads(path.read_bytes())


def resave_model(model, directory):
    model.save(directory / "resaved.dw")
    return dw.load(directory / "resaved.dw")


def assert_contains(actual, expected, key_path=""):
    """Assert equality on the keys of `expected`. A later release may add parameters and outputs."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert key in actual, f"{key_path}/{key} is missing"
            assert_contains(actual[key], value, f"{key_path}/{key}")
    elif isinstance(expected, list) and any(isinstance(item, dict | list) for item in expected):
        for index, items in enumerate(zip(actual, expected, strict=True)):
            assert_contains(*items, f"{key_path}/{index}")
    else:
        assert actual == expected, key_path


def assert_matches_expectations(fixture, path):
    expected = read_expectations(path)
    assert_contains(describe_fixture(fixture, expected["target"]), expected["description"])
    if "reestimated" in expected:
        assert_contains(describe_reestimated(fixture, expected["target"]), expected["reestimated"])


def predict_edge_rows(model):
    if getattr(model, "n_outputs_", 1) > 1:
        return model.predict_distribution(EDGE_ROWS).marginal("price").quantile([0.1, 0.5, 0.9])
    if hasattr(model, "predict_interval"):
        return np.hstack([predict_all(model, EDGE_ROWS), model.predict_interval(EDGE_ROWS, 0.5)])
    return predict_all(model, EDGE_ROWS)


@parametrize_paths(BASIC_MODELS)
def test_basic_model_gives_recorded_predictions(path, tmp_path):
    model, expected = dw.load(path), np.array(read_expectations(path))
    assert path.stem.startswith(type(model).__name__)
    assert_bitwise_equal(predict_edge_rows(model), expected)
    assert_bitwise_equal(predict_edge_rows(resave_model(model, tmp_path)), expected)


@parametrize_paths(MODELS + PICKLES)
def test_fixture_gives_recorded_outputs(path):
    assert_matches_expectations(load_fixture(path), path)


@parametrize_paths(MODELS)
def test_model_resaved_in_current_format_gives_recorded_outputs(path, tmp_path):
    assert_matches_expectations(resave_model(dw.load(path), tmp_path), path)


@parametrize_paths(PICKLES)
def test_repickled_object_gives_recorded_outputs(path):
    assert_matches_expectations(pickle.loads(pickle.dumps(load_fixture(path))), path)


@pytest.mark.parametrize("paths", [BASIC_MODELS + MODELS, PICKLES], ids=["files", "pickles"])
def test_every_estimator_has_a_fixture(paths):
    assert {path.stem.partition("-")[0] for path in paths} >= ESTIMATOR_NAMES


def test_format_1_fixtures_are_unchanged():
    """Only the first release can write these files, so they must never be regenerated."""
    directory, digest = SAVED_DIRECTORY / "v1", hashlib.sha256()
    paths = [path for path in directory.rglob("*") if path.suffix in (".dw", ".pkl")]
    for path in sorted(paths, key=lambda path: path.relative_to(directory).as_posix()):
        digest.update(path.read_bytes() + json.dumps(read_expectations(path)).encode())
    assert digest.hexdigest() == V1_DIGEST


def test_writer_rejects_an_existing_directory(tmp_path):
    with pytest.raises(FileExistsError):
        write_fixtures(tmp_path)
    assert not list(tmp_path.iterdir())
