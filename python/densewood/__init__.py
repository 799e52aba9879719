"""Predict the whole distribution of an outcome from a table.

Every public name is imported on first access, so `import densewood` loads no dependency.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from densewood._core import __version__ as __version__
from densewood._legacy import register_legacy_modules as _register_legacy_modules

if TYPE_CHECKING:
    from densewood import dask as dask
    from densewood import losses as losses
    from densewood import metrics as metrics
    from densewood import plot as plot
    from densewood import skpro as skpro
    from densewood._censoring import make_censored
    from densewood._distributions.joint import JointDistribution
    from densewood._distributions.univariate import Distribution
    from densewood._estimators.boosting import BoostingClassifier, BoostingRegressor
    from densewood._estimators.causal import CausalForest, CausalTree
    from densewood._estimators.honest import HonestForestRegressor, HonestTreeRegressor
    from densewood._estimators.load import load
    from densewood._estimators.partition import (
        PartitionForestClassifier,
        PartitionForestRegressor,
        PartitionTreeClassifier,
        PartitionTreeRegressor,
    )
    from densewood._explanation import Explanation
    from densewood._expr import expr
    from densewood._outcome_types import Categorical, Continuous, Integer
    from densewood._wrappers import predict_distribution
    from densewood.losses import leaf_update

__all__ = [
    "BoostingClassifier",
    "BoostingRegressor",
    "Categorical",
    "CausalForest",
    "CausalTree",
    "Continuous",
    "Distribution",
    "Explanation",
    "HonestForestRegressor",
    "HonestTreeRegressor",
    "Integer",
    "JointDistribution",
    "PartitionForestClassifier",
    "PartitionForestRegressor",
    "PartitionTreeClassifier",
    "PartitionTreeRegressor",
    "expr",
    "leaf_update",
    "load",
    "make_censored",
    "predict_distribution",
]

_SUBMODULES = ("dask", "losses", "metrics", "plot", "skpro")
#: The module that defines each name of `__all__`.
_DEFINING_MODULES = {
    "BoostingClassifier": "_estimators.boosting",
    "BoostingRegressor": "_estimators.boosting",
    "Categorical": "_outcome_types",
    "CausalForest": "_estimators.causal",
    "CausalTree": "_estimators.causal",
    "Continuous": "_outcome_types",
    "Distribution": "_distributions.univariate",
    "Explanation": "_explanation",
    "HonestForestRegressor": "_estimators.honest",
    "HonestTreeRegressor": "_estimators.honest",
    "Integer": "_outcome_types",
    "JointDistribution": "_distributions.joint",
    "PartitionForestClassifier": "_estimators.partition",
    "PartitionForestRegressor": "_estimators.partition",
    "PartitionTreeClassifier": "_estimators.partition",
    "PartitionTreeRegressor": "_estimators.partition",
    "expr": "_expr",
    "leaf_update": "losses",
    "load": "_estimators.load",
    "make_censored": "_censoring",
    "predict_distribution": "_wrappers",
}

if not TYPE_CHECKING:  # Type checkers would accept any misspelled name as a lazy attribute.

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _DEFINING_MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_DEFINING_MODULES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_SUBMODULES, "__version__"]


_register_legacy_modules()
