"""Fixed data and a fixed seed give fixed outputs, bit for bit.

After an intended change to a model, rewrite `hashes.json`, for all cases or those that match `-k`:

    pytest tests/python/characterization/test_hashes.py --update-hashes [-k BoostingRegressor]
"""

import json
from pathlib import Path

import pytest

from characterization.cases import CASES, get_dataset
from support.outputs import collect_attributes, collect_predictions, collect_queries, hash_output

HASHES_PATH = Path(__file__).with_name("hashes.json")
#: Batch sizes select different tree traversals.
BATCH_SIZES = {"one_row": 1, "small_batch": 20, "large_batch": 600}


def hash_outputs(outputs):
    """One hash of all `outputs`."""
    return hash_output([int(hash_output(outputs[name])[:12], 16) for name in sorted(outputs)])


def compute_hashes(case):
    model, test_set = case.fit_model(), get_dataset(600, 3, case.features)
    X, y = test_set.X, test_set.targets[case.target]
    hashes = {"attributes": hash_outputs(collect_attributes(model))}
    for name, size in BATCH_SIZES.items():
        hashes[name] = hash_outputs(collect_predictions(model, X[:size], y[:size]))
    if hasattr(model, "oob_distribution_"):
        training_y = get_dataset(case.row_count, 1, case.features).targets[case.target]
        hashes["out_of_bag"] = hash_outputs(collect_queries(model.oob_distribution_, training_y))
    return hashes


def read_hashes():
    return json.loads(HASHES_PATH.read_text())


def write_hashes(hashes):
    """Write one line for each case that still exists."""
    lines = [f'"{name}": {json.dumps(hashes[name])}' for name in sorted(CASES) if name in hashes]
    HASHES_PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")


@pytest.mark.parametrize("name", CASES)
def test_outputs_match_pinned_hashes(name, pytestconfig):
    hashes = compute_hashes(CASES[name])
    if pytestconfig.getoption("--update-hashes"):
        assert not hasattr(pytestconfig, "workerinput"), "--update-hashes cannot run with -n"
        write_hashes(read_hashes() | {name: hashes})
    assert hashes == read_hashes()[name]


def test_every_pinned_hash_has_a_case():
    assert set(read_hashes()) == set(CASES)
