"""The capabilities that only some estimators have. Test for one with `isinstance`.

`metrics`, `plot`, `_expr` and `dask` use an estimator only through these protocols, its public
methods, and the protocol of every estimator that `Estimator` declares.
"""

from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from densewood._core import IntegerType
from densewood._input import Table

if TYPE_CHECKING:
    from densewood._estimators.partition.nodes import TreeNode


@runtime_checkable
class SupportsDistribution(Protocol):
    """Predicts a full distribution for each row."""

    def predict_distribution(self, X: Any) -> Any: ...


@runtime_checkable
class SupportsQuantiles(Protocol):
    """Predicts quantiles and prediction intervals: a partition regressor."""

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> np.ndarray: ...

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray: ...

    def predict_frame(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame: ...


@runtime_checkable
class SupportsProbabilities(Protocol):
    """Predicts the probability of each class: a fitted classifier."""

    classes_: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray: ...


@runtime_checkable
class SupportsConfidenceIntervals(Protocol):
    """Reports the uncertainty of its estimated means: an honest model."""

    def confidence_interval(self, X: Any, level: float = 0.95) -> np.ndarray: ...


@runtime_checkable
class SupportsEffectScores(Protocol):
    """Evaluates its predicted treatment effects on new rows: a causal model."""

    def _compute_effects_and_scores(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's predicted effect and its doubly robust score."""


@runtime_checkable
class SupportsComponentImportances(Protocol):
    """Separates the features' effects on location from those on shape: a fitted partition model."""

    @property
    def location_importances_(self) -> np.ndarray: ...

    @property
    def shape_importances_(self) -> np.ndarray: ...


@runtime_checkable
class SupportsTreeNodes(Protocol):
    """Lists its nodes as regions of the features and outcomes: a partition tree."""

    def _list_nodes(self) -> list["TreeNode"]:
        """Return every node, in depth-first preorder."""

    def _get_outcome_label(self) -> str:
        """Return the name of the quantity that a tree of one outcome splits on."""

    def _has_discrete_outcome(self) -> bool:
        """Return whether a tree of one outcome predicts probabilities, and not densities."""

    def _get_ordered_levels(self, feature_index: int) -> list[str]:
        """Return the levels that an ordered categorical feature's values index; otherwise none."""

    def _get_integer_type(self, feature_index: int) -> IntegerType:
        """Return what the feature's split thresholds measure: a number, or a type of time."""


@runtime_checkable
class SupportsDistributedFit(Protocol):
    """Accepts a model that `densewood.dask` fits: a forest."""

    def _read_training_table(self, X: Any) -> Table:
        """Read the features of one partition."""

    def _build_distributed_params(self, table: Table, outcome_name: str) -> dict[str, Any]:
        """Return the parameters for `_core`, with a `seed`. `table` needs only the columns."""

    def _fit_core_model(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Any:
        """Fit a table in memory, and return the model of `_core`."""

    def _set_distributed_result(
        self, model: Any, outcome_name: str, classes: np.ndarray | None
    ) -> Any:
        """Install the fitted `model` of `_core`, and return `self`. Regressors ignore `classes`."""
