"""A new pickle does not depend on the package's private layout, and has a versioned state."""

import copy
import io
import pickle

import numpy as np
import pytest

import densewood as dw
from persist.write_fixtures import SAVED_DIRECTORY
from support.estimators import ALL_CASES, make_mixed_data, parametrize_cases

V1_PICKLES = SAVED_DIRECTORY / "v1" / "pickles"
#: The public modules, and those whose classes `_legacy.py` requires to stay at their paths.
STABLE_MODULES = {
    "densewood",
    "densewood._expr",
    "densewood._scorer",
    "densewood.losses",
    "densewood.metrics",
}


def list_referenced_modules(content):
    modules = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    RecordingUnpickler(io.BytesIO(content)).load()
    return modules


@pytest.mark.parametrize("v1_path", sorted(V1_PICKLES.glob("*.pkl")), ids=lambda path: path.stem)
def test_new_pickle_refers_to_stable_modules_only(v1_path):
    modules = list_referenced_modules(pickle.dumps(pickle.loads(v1_path.read_bytes())))
    package_modules = {module for module in modules if module.startswith("densewood")}
    assert package_modules
    assert package_modules <= STABLE_MODULES


@pytest.mark.parametrize(
    "name", ["BoostingRegressor-tweedie", "Distribution-marginal", "JointDistribution-classes"]
)
def test_newer_state_version_is_rejected(name):
    instance = pickle.loads((V1_PICKLES / f"{name}.pkl").read_bytes())
    state = instance.__getstate__()
    state["_densewood_state_version"] += 1
    with pytest.raises(ValueError, match="state version .* upgrade densewood"):
        instance.__setstate__(state)


@parametrize_cases([case for case in ALL_CASES if case.name.startswith("PartitionForest")])
def test_pickle_and_deepcopy_keep_out_of_bag_results(case, tmp_path):
    X, signal = make_mixed_data()
    y, weights = case.make_target(signal), np.arange(len(signal)) % 5
    model = case.make_estimator(oob_score=True, n_estimators=30).fit(X, y, weights)
    name = "oob_decision_function_" if hasattr(model, "classes_") else "oob_distribution_"

    def get_results(estimator):
        results = getattr(estimator, name)
        return results if isinstance(results, np.ndarray) else results.logpdf(y)

    for duplicate in (pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        np.testing.assert_array_equal(get_results(duplicate), get_results(model))
        assert duplicate.oob_score_ == model.oob_score_
    assert name.encode() not in pickle.dumps(dw.expr(model))
    model.save(tmp_path / "model.dw")
    assert hasattr(model, name)
    assert not hasattr(dw.load(tmp_path / "model.dw"), name)
