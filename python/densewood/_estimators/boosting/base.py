"""The parameters, fitted attributes and validation data that both boosting estimators share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from densewood import _core
from densewood._estimators.base import Estimator
from densewood._estimators.constraints import CONSTRAINT_FORMATS, resolve_monotonic_constraints
from densewood._estimators.dependence import DependenceMixin
from densewood._estimators.docstrings import Entry
from densewood._input import (
    Table,
    read_floats,
    read_table,
    validate_row_alignment,
)
from densewood._runtime import RandomState
from densewood.losses import Loss, _resolve_loss

_DEFAULTS = _core.get_boosting_defaults()

PARAMETER_DOCS = {
    "offset": Entry(
        "str, int or None",
        "A column of X that is added to the score, on the link scale, and is not a feature. A "
        "classifier must have two classes.",
    ),
    "n_estimators": Entry("int", "The maximum number of boosting rounds."),
    "learning_rate": Entry(
        "float", "The shrinkage factor of each leaf's update, on the link scale."
    ),
    "max_leaves": Entry("int or None", "The maximum number of leaves in a tree; None is no limit."),
    "max_depth": Entry("int or None", "The maximum depth of a tree; None is no limit."),
    "min_samples_leaf": Entry(
        "float or 'auto'",
        "The minimum total weight in a leaf. 'auto' is 20, or less on a table too small for that.",
    ),
    "l2_regularization": Entry(
        "float", "The strength λ of the penalty ½·λ·u² on a leaf's update u."
    ),
    "subsample": Entry("float", "The probability that a row (or group) is drawn for a round."),
    "max_features": Entry(
        "int, float or None", "The number or fraction of features drawn for each split."
    ),
    "monotonic_cst": Entry(
        "dict, list or None",
        f"1 where predictions must be non-decreasing in a column, {CONSTRAINT_FORMATS}",
    ),
    "early_stopping": Entry(
        "bool or 'auto'",
        "Whether the model keeps only the rounds up to its best validation loss. 'auto' does too, "
        "but cross-validates a table that is too small for one split, and refits that, or any of "
        "up to 20,000 rows, on all rows. It also regularizes rare classes, outcomes with many "
        "zeros and quantiles.",
    ),
    "validation_fraction": Entry(
        "float", "The fraction of rows (or groups) held out for early stopping, without `X_val`."
    ),
    "n_iter_no_change": Entry(
        "int", "The fit stops after this many rounds without a new best validation loss."
    ),
}


class ValidationData(NamedTuple):
    """`X_val`, `y_val` and `sample_weight_val`, as Rust reads them."""

    table: Table
    y: np.ndarray
    weights: np.ndarray | None


@dataclass(kw_only=True, repr=False, eq=False)
class BaseBoosting(Estimator, DependenceMixin):
    """A boosted ensemble. The defaults come from the crate."""

    loss: str | Loss
    offset: str | int | None = None
    n_estimators: int = _DEFAULTS["n_estimators"]
    learning_rate: float = _DEFAULTS["learning_rate"]
    max_leaves: int | None = _DEFAULTS["max_leaves"]
    max_depth: int | None = _DEFAULTS["max_depth"]
    min_samples_leaf: float | Literal["auto"] = _DEFAULTS["min_samples_leaf"]
    max_bins: int = _DEFAULTS["max_bins"]
    l2_regularization: float = _DEFAULTS["l2_regularization"]
    subsample: float = _DEFAULTS["subsample"]
    max_features: float | None = _DEFAULTS["max_features"]
    monotonic_cst: Any = None
    early_stopping: bool | Literal["auto"] = _DEFAULTS["early_stopping"]
    validation_fraction: float = _DEFAULTS["validation_fraction"]
    n_iter_no_change: int = _DEFAULTS["n_iter_no_change"]
    categorical_features: Any = None
    random_state: RandomState = _DEFAULTS["random_state"]
    n_jobs: int | None = None
    verbose: bool | None = None

    @property
    def n_iter_(self) -> int:
        """The number of rounds in the model."""
        return self._model.round_count

    @property
    def train_loss_(self) -> np.ndarray:
        """The mean training loss of the initial constant, then after each round in the model."""
        return self._model.train_losses

    @property
    def validation_loss_(self) -> np.ndarray:
        """The mean validation loss at the same points; empty without validation rows."""
        return self._model.validation_losses

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's fraction of the total split gain."""
        return self._model.feature_importances

    def _build_boosting_params(self, table: Table) -> dict[str, Any]:
        constraints = resolve_monotonic_constraints(self.monotonic_cst, table)
        loss = _resolve_loss(self.loss)
        return self._build_core_params(table, loss=loss, monotonic_cst=constraints)

    def _read_validation_data(
        self,
        training_table: Table,
        X_val: Any,
        y_val: Any,
        sample_weight_val: Any,
        encode_y: Callable[[np.ndarray | None], np.ndarray],
    ) -> ValidationData | None:
        """Read the validation arguments, if any. `encode_y` reads `y_val`, given the weights."""
        if X_val is None and y_val is None and sample_weight_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError("validation data requires both X_val and y_val")
        validate_row_alignment(X_val=X_val, y_val=y_val, sample_weight_val=sample_weight_val)
        weights = None
        if sample_weight_val is not None:
            weights = read_floats(sample_weight_val, "sample_weight_val")
        training_names = training_table.names if training_table.is_named else None
        table = read_table(X_val, training_names)
        if table.is_named != training_table.is_named:
            self._warn_of_unmatched_names(table, training_names, "X_val")
        return ValidationData(table, encode_y(weights), weights)
