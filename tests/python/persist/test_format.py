"""The file format: its version, what it may contain, and how invalid files are rejected."""

import json
import pickle
import re
import zlib

import numpy as np
import pytest

import densewood as dw
from persist.write_fixtures import SAVED_DIRECTORY
from support.estimators import (
    ALL_CASES,
    TREE_REGRESSOR,
    get_fitted_model,
    make_mixed_data,
    parametrize_cases,
    predict_all,
)

CURRENT_VERSION = 2
X_TEST = make_mixed_data(50, seed=5)[0]
#: Between them, these hold every class that a parameter or a label can have.
V1_MODELS = sorted((SAVED_DIRECTORY / "v1" / "models").glob("*.dw"))
MODULE_PATH = re.compile(rb"\b(densewood|numpy|pandas|support|builtins)\.[a-z_]{2,}")


def add_checksum(content):
    """Complete `content`, a file without its checksum, with a valid length and checksum."""
    content = content[:12] + (len(content) - 20).to_bytes(8, "little") + content[20:]
    return content + zlib.crc32(content).to_bytes(4, "little")


def replace_version(content, version):
    return add_checksum(content[:8] + version.to_bytes(4, "little") + content[12:-4])


@pytest.mark.parametrize("v1_path", V1_MODELS, ids=lambda v1_path: v1_path.stem)
def test_new_file_has_current_version_and_no_module_path(v1_path, path):
    dw.load(v1_path).save(path)
    content = path.read_bytes()
    assert int.from_bytes(content[8:12], "little") == CURRENT_VERSION
    assert MODULE_PATH.search(content) is None


def test_module_path_pattern_matches_format_1():
    paths = {match[0] for file in V1_MODELS for match in MODULE_PATH.finditer(file.read_bytes())}
    assert paths == {b"densewood._kinds", b"densewood.losses"}


@pytest.mark.parametrize(
    ("version", "message"),
    [
        (0, "format version is 0"),
        (CURRENT_VERSION + 1, rf"newer format \(version {CURRENT_VERSION + 1}\).*upgrade"),
        (2**32 - 1, "newer format"),
    ],
)
def test_unknown_format_version_is_rejected(version, message, path):
    get_fitted_model(TREE_REGRESSOR).save(path)
    for content in (path.read_bytes(), V1_MODELS[0].read_bytes()):
        path.write_bytes(replace_version(content, version))
        with pytest.raises(ValueError, match=message):
            dw.load(path)


@parametrize_cases(ALL_CASES)
def test_payload_of_another_format_version_is_rejected(case, path):
    get_fitted_model(case).save(path)
    v1_path = next(file for file in V1_MODELS if file.stem.startswith(case.name))
    for content, version in [(path.read_bytes(), 1), (v1_path.read_bytes(), CURRENT_VERSION)]:
        path.write_bytes(replace_version(content, version))
        with pytest.raises(ValueError, match="the saved model"):
            dw.load(path)


@parametrize_cases(ALL_CASES)
def test_truncated_or_corrupted_file_raises_error_with_cause(case, path):
    get_fitted_model(case).save(path)
    original = path.read_bytes()

    def flip_bit(offset):
        return original[:offset] + bytes([original[offset] ^ 4]) + original[offset + 1 :]

    for content, message in [
        *(
            (original[:size], "truncated")
            for size in (0, 5, 10, 20, len(original) // 2, len(original) - 1)
        ),
        *(
            (flip_bit(offset), "checksum")
            for offset in range(20, len(original), len(original) // 10)
        ),
        (flip_bit(3), "not a densewood model"),
        (pickle.dumps(get_fitted_model(case)), "not a densewood model"),
        # Corruption by a transfer in text mode.
        (original.decode("latin-1").encode("utf-8"), "not a densewood model"),
        (original.replace(b"\0", b" "), "newer format"),
        (original[:20] + original[20:].replace(b"\n", b"\r\n") + b"\r\n", "damaged"),
        (original + b"\n", "1 bytes follow its checksum"),
        (replace_version(original, 99), "newer format"),
        (add_checksum(original[:-9]), "damaged"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            dw.load(path)


@parametrize_cases(ALL_CASES)
def test_corrupted_bytes_with_valid_checksum_are_rejected_or_safe(case, path):
    case.fit(*make_mixed_data(40)).save(path)
    original, rng, rejected_count = path.read_bytes()[:-4], np.random.default_rng(0), 0
    for offset in rng.integers(20, len(original), 150):
        path.write_bytes(add_checksum(original[:offset] + rng.bytes(1) + original[offset + 1 :]))
        try:
            assert len(predict_all(dw.load(path), X_TEST)) == len(X_TEST)
        except ValueError:
            rejected_count += 1
    assert rejected_count > 0


@pytest.mark.parametrize(
    "override",
    [
        {"version": 99},
        {"version": 2, "params": {"outcome": {"object": ["builtins.print", {}]}}},
        {"version": 2, "params": {"outcome": {"object": ["densewood._kinds", "Integer", {}]}}},
        {"estimator": "load"},
        {"params": {"outcome": {"object": ["builtins", "print", {}]}}},
        {"params": {"outcome": {"object": ["densewood._kinds", "dataclass", {}]}}},
        {"fitted": {"classes_": {"pandas": ["read_pickle", ["model.pkl"]]}}},
        {"fitted": {"classes_": {"decimal": "one"}}},
        {"fitted": {"predict": 1}},
        {"fitted": {"__class__": 1}},
        {"fitted": {"wide_": {"array": ["V1000000000", [0]]}}},
    ],
)
def test_metadata_cannot_construct_arbitrary_objects(override, path):
    metadata = {"estimator": "PartitionTreeRegressor", "params": {}, "fitted": {}, **override}
    path.write_bytes(get_fitted_model(TREE_REGRESSOR)._model.to_bytes(json.dumps(metadata)))
    with pytest.raises(ValueError, match="metadata is invalid"):
        dw.load(path)
