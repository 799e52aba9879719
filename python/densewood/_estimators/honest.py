"""Honest trees and forests: conditional means with standard errors."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from densewood import _core
from densewood._estimators.base import Estimator
from densewood._estimators.dependence import DependenceMixin
from densewood._estimators.docstrings import Entry, document_estimator
from densewood._estimators.regression import AlignedRegressorMixin
from densewood._input import Table, read_numeric_outcome, read_row_info, validate_row_alignment
from densewood._pickling import set_public_module
from densewood._runtime import RandomState

HonestT = TypeVar("HonestT", bound="BaseHonestRegressor")

DEFAULTS = _core.get_honest_defaults()

_LEAF_SCHEMA = {
    "rule": pl.String,
    "n_construction": pl.Int64,
    "n_estimation": pl.Int64,
    "mean": pl.Float64,
    "std_error": pl.Float64,
    "fallback": pl.Boolean,
}

TREE_PARAMETER_DOCS = {
    "max_leaves": Entry(
        "int or None", "The maximum number of leaves in a tree, which is grown best split first."
    ),
    "max_depth": Entry("int or None", "The maximum number of splits between the root and a leaf."),
    "min_samples_split": Entry(
        "float", "The minimum weight of construction rows that a node needs to be split."
    ),
    "min_samples_leaf": Entry(
        "float or 'auto'",
        "The minimum weight of construction rows in a leaf. 'auto' is the square root of their "
        "number, clipped to between 5 and 100, and larger for a skewed outcome.",
    ),
    "max_features": Entry(
        "int, float or None",
        "The number or fraction of features drawn for each split; None is all.",
    ),
    "ccp_alpha": Entry(
        "float",
        "The cost of a leaf in cost-complexity pruning, as mean squared error over the "
        "construction rows.",
    ),
    "honest_fraction": Entry(
        "float",
        "The fraction of rows (or groups) in the estimation sample. At 0, all rows are used for "
        "construction, and there are no standard errors until `reestimate`.",
    ),
    "empty_leaf": Entry(
        "{'merge', 'parent', 'nan'}",
        "The prediction in a leaf without estimation rows: the estimate of the leaf that the row "
        "would reach in the other branch of the split, that of the nearest ancestor with rows, "
        "or NaN.",
    ),
}
FOREST_PARAMETER_DOCS = {
    "n_estimators": Entry(
        "int",
        "The number of trees. Standard errors need at least four, and are stable with a few "
        "hundred.",
    ),
    "max_samples": Entry(
        "int, float or 'auto'",
        "The expected number or fraction of rows (or groups) in a tree's subsample. The maximum "
        "is half, because standard errors compare trees trained on different halves. 'auto' is "
        "half, with at most about 65,000 construction rows.",
    ),
    **TREE_PARAMETER_DOCS,
    "min_samples_leaf": Entry(
        "float or 'auto'",
        "The minimum weight of construction rows in a leaf. 'auto' is ten rows of median weight, "
        "and decreases to two as a node's variance falls below the root's.",
    ),
    "empty_leaf": Entry(
        "{'merge', 'parent', 'nan'}",
        "A tree is skipped for a row whose leaf has no estimation rows. This is the fallback when "
        "every tree is skipped, as in `HonestTreeRegressor`.",
    ),
}
_ATTRIBUTE_DOCS = {"outcome_name_": Entry("str", "The name of y in the training data.")}


@dataclass(kw_only=True, repr=False, eq=False)
class BaseHonestEstimator(Estimator, DependenceMixin):
    """An honest tree or forest of any estimand. The defaults come from the crate."""

    max_leaves: int | None = DEFAULTS["max_leaves"]
    max_depth: int | None = DEFAULTS["max_depth"]
    min_samples_split: float = int(DEFAULTS["min_samples_split"])  # An int, as in scikit-learn.
    min_samples_leaf: float | Literal["auto"] = DEFAULTS["min_samples_leaf"]
    max_features: float | None = DEFAULTS["max_features"]
    max_bins: int = DEFAULTS["max_bins"]
    ccp_alpha: float = DEFAULTS["ccp_alpha"]
    honest_fraction: float = DEFAULTS["honest_fraction"]
    empty_leaf: Literal["merge", "parent", "nan"] = DEFAULTS["empty_leaf"]
    categorical_features: Any = None
    random_state: RandomState = DEFAULTS["random_state"]
    n_jobs: int | None = None
    verbose: bool | None = None

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Estimate each row's conditional mean, or its treatment effect in a causal model.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.
        return_std : bool, default=False
            Whether to return standard errors too.

        Returns
        -------
        estimate : ndarray of shape (rows,)
            The estimates.
        std_error : ndarray of shape (rows,)
            Only with `return_std`. NaN for a fallback, for a mean of one row or group, and with
            `honest_fraction=0` until `reestimate`.
        """
        table = self._read_table(X)
        predict = self._model.predict_with_std_errors if return_std else self._model.predict
        return predict(table, self._create_run_options())

    def confidence_interval(self, X: Any, level: float = 0.95) -> np.ndarray:
        """Return a Student's t interval for each estimate. It is not a prediction interval.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and upper bounds; NaN where there is no standard error.
        """
        table = self._read_table(X)
        return self._model.predict_confidence_intervals(table, level, self._create_run_options())

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's fraction of the variation in the estimates that the splits find."""
        return self._model.feature_importances

    def _find_leaves(self, X: Any) -> np.ndarray:
        return self._model.apply(self._read_table(X), self._create_run_options()).astype(np.int64)


@dataclass(kw_only=True, repr=False, eq=False)
class BaseHonestRegressor(AlignedRegressorMixin, BaseHonestEstimator):
    """An honest model of the conditional mean."""

    def fit(
        self: HonestT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> HonestT:
        """Choose the splits on a construction sample, and estimate the leaves on the other rows.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Numbers, times and strings, with or without missing values.
        y : array or series of shape (rows,)
            The outcome.
        sample_weight : array of shape (rows,), optional
            Frequency weights. Standard errors use the sandwich estimator, and do not depend on
            the scale of the weights.
        groups : array of shape (rows,), optional
            Rows with the same value stay together in every sample, and count as one observation
            in standard errors.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_training_table(X)
        outcome = read_numeric_outcome(y)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        with self._track_progress() as options:
            params = self._build_core_params(table)
            model = self._model_class.fit(params, table, outcome.values, row_info, options)
        return self._set_fitted_state(model, outcome_name_=outcome.name)

    def reestimate(
        self: HonestT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> HonestT:
        """Keep the splits, and estimate the leaves from these rows alone.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `fit`. Standard errors are valid if none of these rows, or their groups, was
            used to choose a split.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_table(X)
        outcome = read_numeric_outcome(y)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        model = self._model.reestimate(table, outcome.values, row_info, self._create_run_options())
        return self._set_fitted_state(model, outcome_name_=self._get_outcome_name(outcome.name))

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of each row's leaf. Leaves are numbered from 0, left to right.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.

        Returns
        -------
        ndarray of shape (rows,) for a tree, (rows, trees) for a forest
            For a tree, the `leaf` column of `leaves()`.
        """
        return self._find_leaves(X)

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        name = self._get_outcome_name("y")
        means, std_errors = self.predict(X, return_std=True)
        return pl.DataFrame({f"{name}_mean": means, f"{name}_std_error": std_errors})

    def _get_outcome_name(self, default: str) -> str:
        """Return `outcome_name_`, or `default` for a model that was saved without metadata."""
        return getattr(self, "outcome_name_", default)


@set_public_module("densewood")
@document_estimator(TREE_PARAMETER_DOCS, _ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class HonestTreeRegressor(BaseHonestRegressor):
    """A regression tree whose splits are chosen on some rows, and its leaves estimated on others.

    Given the splits, each leaf's mean is unbiased for the population mean in that leaf, and its
    standard error is that of a sample mean.

    Examples
    --------
    >>> import numpy as np
    >>> import densewood as dw
    >>> x = np.arange(400.0).reshape(-1, 1) // 200
    >>> tree = dw.HonestTreeRegressor().fit(x, 3 * x[:, 0])
    >>> tree.leaves().select("rule", "mean").rows()
    [('x0 <= 0.5', 0.0), ('x0 > 0.5', 3.0)]
    """

    _model_class: ClassVar[Any] = _core.HonestTree

    def leaves(self) -> pl.DataFrame:
        """List the leaves, from left to right.

        Returns
        -------
        polars.DataFrame
            The columns `leaf`, `rule` (the conditions on the features), the row counts
            `n_construction` and `n_estimation`, `mean`, `std_error` (NaN where there is none) and
            `fallback`: whether the leaf has no estimation rows, so that `empty_leaf` applies.
        """
        leaves = pl.DataFrame(self._model.list_leaves(), _LEAF_SCHEMA)
        return leaves.insert_column(0, pl.Series("leaf", np.arange(leaves.height, dtype=np.int64)))


@set_public_module("densewood")
@document_estimator(FOREST_PARAMETER_DOCS, _ATTRIBUTE_DOCS)
@dataclass(kw_only=True, repr=False, eq=False)
class HonestForestRegressor(BaseHonestRegressor):
    """An average of honest trees on subsamples, with standard errors.

    The standard errors come from the bootstrap of little bags: groups of trees that share a
    half-sample.

    Examples
    --------
    >>> import numpy as np
    >>> import densewood as dw
    >>> rng = np.random.default_rng(0)
    >>> x = rng.uniform(size=(2000, 2))
    >>> forest = dw.HonestForestRegressor().fit(x, x[:, 0] + rng.normal(size=2000))
    >>> low, high = forest.confidence_interval([[0.5, 0.5]])[0]
    >>> bool(low < 0.5 < high)
    True
    """

    _model_class: ClassVar[Any] = _core.HonestForest

    n_estimators: int = DEFAULTS["n_estimators"]
    max_samples: float | Literal["auto"] = DEFAULTS["max_samples"]

    def _build_distributed_params(self, table: Table, outcome_name: str) -> dict[str, Any]:
        return self._build_core_params(table)

    def _set_distributed_result(
        self, model: Any, outcome_name: str, classes: np.ndarray | None
    ) -> "HonestForestRegressor":
        return self._set_fitted_state(model, outcome_name_=outcome_name)
