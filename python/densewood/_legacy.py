"""The module paths that pickles of state version 1 name, and where each object is defined.

Those pickles also name objects that are still defined at the same path, and must stay there: the
model and distribution classes of `_core` with their `from_bytes`, the classes of `losses`,
`_expr.ModelExpr`, `_scorer.Scorer`, `metrics._neg_crps` and `metrics._neg_log_loss`.
"""

import sys
from importlib import import_module
from types import ModuleType


def _map_public_names(*names: str) -> dict[str, str]:
    return {name: f"densewood.{name}" for name in names}


#: For each legacy module, the qualified name of every object that a pickle can look up in it.
_LEGACY_MODULES = {
    "densewood._boosting": _map_public_names("BoostingClassifier", "BoostingRegressor"),
    "densewood._distribution": _map_public_names("Distribution"),
    "densewood._honest": _map_public_names("HonestForestRegressor", "HonestTreeRegressor"),
    "densewood._joint": {},
    "densewood._joint.distribution": _map_public_names("JointDistribution"),
    "densewood._joint.outcomes": {"Variable": "densewood._input.joint_outcomes.OutcomeVariable"},
    "densewood._kinds": _map_public_names("Categorical", "Continuous", "Integer"),
    "densewood._loading": _map_public_names("load"),
    "densewood._notes": {"Unsaved": "densewood.losses.Unsaved"},
    "densewood._partition": {},
    "densewood._partition.estimators": _map_public_names(
        "PartitionForestClassifier",
        "PartitionForestRegressor",
        "PartitionTreeClassifier",
        "PartitionTreeRegressor",
    ),
}


class _LegacyModule(ModuleType):
    """A module that imports each of its objects on first access."""

    def __getattr__(self, name: str) -> object:
        qualified_name = _LEGACY_MODULES[self.__name__].get(name)
        if qualified_name is None:
            raise AttributeError(f"module {self.__name__!r} has no attribute {name!r}")
        module_name, _, object_name = qualified_name.rpartition(".")
        return getattr(import_module(module_name), object_name)


def register_legacy_modules() -> None:
    """Add the legacy modules to `sys.modules`, where `pickle` looks after importing the package."""
    for module_name in _LEGACY_MODULES:
        sys.modules[module_name] = _LegacyModule(module_name)
