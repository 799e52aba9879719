"""The parameters and fitted attributes that all partition estimators share.

The defaults come from the crate. The classes are dataclasses only to generate their `__init__`.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import polars as pl

from densewood import _core
from densewood._estimators.base import Estimator
from densewood._estimators.constraints import resolve_monotonic_constraints
from densewood._estimators.dependence import DependenceMixin
from densewood._input import Table
from densewood._outcome_types import AUTO_OUTCOME, OutcomeSpec
from densewood._runtime import RandomState

Auto = Literal["auto"]
PartitionT = TypeVar("PartitionT", bound="BasePartition")

FOREST_DEFAULTS = _core.get_partition_defaults(is_tree=False)
TREE_DEFAULTS = _core.get_partition_defaults(is_tree=True)


@dataclass(kw_only=True, repr=False, eq=False)
class BasePartition(Estimator, DependenceMixin):
    """A model whose trees split the joint space of the features and the outcomes."""

    _unsaved_attributes: ClassVar[tuple[str, ...]] = ("oob_distribution_", "oob_decision_function_")
    _is_tree: ClassVar[bool]

    max_leaves: int | None = FOREST_DEFAULTS["max_leaves"]
    max_depth: int | None = FOREST_DEFAULTS["max_depth"]
    min_samples_split: float = FOREST_DEFAULTS["min_samples_split"]
    min_samples_xy: float = FOREST_DEFAULTS["min_samples_xy"]
    min_samples_x: float = FOREST_DEFAULTS["min_samples_x"]
    min_samples_y: float = FOREST_DEFAULTS["min_samples_y"]
    min_gain: float | Auto = FOREST_DEFAULTS["min_gain"]
    min_volume_fraction: float = FOREST_DEFAULTS["min_volume_fraction"]
    boundaries_expansion_factor: float = FOREST_DEFAULTS["boundaries_expansion_factor"]
    max_bins: int = FOREST_DEFAULTS["max_bins"]
    max_outcome_bins: int | None = FOREST_DEFAULTS["max_outcome_bins"]
    measure: Literal["marginal", "length"] = FOREST_DEFAULTS["measure"]
    smoothing: float | Auto = FOREST_DEFAULTS["smoothing"]
    honest: bool = FOREST_DEFAULTS["honest"]
    honest_fraction: float = FOREST_DEFAULTS["honest_fraction"]
    center: bool | Auto = FOREST_DEFAULTS["center"]
    monotonic_cst: Any = None
    categorical_features: Any = None
    random_state: RandomState = FOREST_DEFAULTS["random_state"]
    n_jobs: int | None = None
    verbose: bool | None = None

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's fraction of the total gain, for location and shape together."""
        return np.array(self._model.importances["overall"])

    @property
    def location_importances_(self) -> np.ndarray:
        """Each feature's fraction of the location model's gain; all 0 without that model."""
        return np.array(self._model.importances["location"])

    @property
    def shape_importances_(self) -> np.ndarray:
        """Each feature's fraction of the trees' gain: scale and shape, given a location model."""
        return np.array(self._model.importances["shape"])

    @property
    def choices_(self) -> pl.DataFrame:
        """A row for each forest in the model: `centred`, `weight`, `smoothing` and its size."""
        return pl.DataFrame(self._model.forest_summaries)

    @property
    def center_rounds_(self) -> int | None:
        """The number of boosting rounds in the location model; `None` without that model."""
        return self._model.center_round_count

    @classmethod
    def _create_from_model(cls: type[PartitionT], model: Any) -> PartitionT | None:
        tree_count = sum(summary["trees"] for summary in model.forest_summaries)
        if (tree_count == 1) != cls._is_tree:
            return None
        return cls()._set_fitted_state(model, **cls._get_default_attributes(model))

    @staticmethod
    def _get_default_attributes(model: Any) -> dict[str, Any]:
        """Return the fitted attributes for a `model` that was saved without metadata."""
        raise NotImplementedError

    def _build_partition_params(
        self, table: Table, outcome: OutcomeSpec = AUTO_OUTCOME
    ) -> dict[str, Any]:
        """Return every parameter that Rust reads, including the forest's that a tree lacks."""
        constraints = resolve_monotonic_constraints(self.monotonic_cst, table)
        params = self._build_core_params(table, outcome=outcome, monotonic_cst=constraints)
        return {**TREE_DEFAULTS, "oob_score": False, **params}

    def _replace_model(self: PartitionT, model: Any, keep_oob_results: bool = False) -> PartitionT:
        """Install an updated `model`, keep the fitted attributes, and return `self`."""
        attributes = {
            name: value
            for name, value in self._get_fitted_attributes().items()
            if keep_oob_results or not name.startswith("oob_")
        }
        return self._set_fitted_state(model, **attributes)


@dataclass(kw_only=True, repr=False, eq=False)
class BasePartitionForest(BasePartition):
    """An ensemble of partition trees, each trained on a sample of the rows."""

    _is_tree: ClassVar[bool] = False

    preset: Literal["fast", "default", "accurate"] = FOREST_DEFAULTS["preset"]
    n_estimators: int | Auto = FOREST_DEFAULTS["n_estimators"]
    max_samples: float | Auto | None = FOREST_DEFAULTS["max_samples"]
    max_features: float | Auto | None = FOREST_DEFAULTS["max_features"]
    bootstrap: bool = FOREST_DEFAULTS["bootstrap"]
    oob_score: bool = False

    def score_novelty(self, X: Any) -> np.ndarray:
        """Return how far each row of `X` is treated as unlike the training rows.

        A row scores 1 if it has a new entity, a time outside the training period, an unseen
        level, or a missing value in a column that had none. Its prediction is then wider.

        Parameters
        ----------
        X : data frame or array-like
            The features.

        Returns
        -------
        ndarray of shape (rows,)
            Scores from 0 to 1. Each depends on its own row alone.
        """
        return self._model.score_novelty(self._read_table(X), self._create_run_options())[:, 0]
