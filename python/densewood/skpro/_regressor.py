"""Adapts `densewood.PartitionForestRegressor` to skpro's regressor interface."""

import inspect
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from skpro.regression.base import BaseProbaRegressor

from densewood._estimators import partition
from densewood._input import read_floats, reject_censored, validate_row_alignment
from densewood._input.vectors import reject_invalid_rows
from densewood._pickling import set_public_module
from densewood.skpro._distribution import PartitionDistribution

_FOREST_SIGNATURE = inspect.signature(partition.PartitionForestRegressor.__init__)


@set_public_module("densewood.skpro")
class PartitionForestRegressor(BaseProbaRegressor):
    """A skpro regressor with the parameters of `densewood.PartitionForestRegressor`.

    `predict_proba` returns a `PartitionDistribution`.

    Attributes
    ----------
    estimator_ : densewood.PartitionForestRegressor
        The fitted forest.

    Examples
    --------
    >>> from densewood.skpro import PartitionForestRegressor
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> model = PartitionForestRegressor(n_estimators=10).fit(X, y)
    >>> model.predict_interval(X[:3], coverage=0.8).shape
    (3, 2)
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "densewood",
        "maintainers": "densewood",
        "capability:missing": True,
        "capability:survival": True,
    }

    def __init__(self, **params: Any) -> None:
        arguments = _FOREST_SIGNATURE.bind(self, **params)
        arguments.apply_defaults()
        self.__dict__.update(arguments.kwargs)
        super().__init__()

    # skpro reads the parameters from this signature, so they are defined only once.
    __init__.__signature__ = _FOREST_SIGNATURE  # type: ignore[attr-defined]

    def fit(self, X: Any, y: Any, C: Any = None) -> "PartitionForestRegressor":
        """Fit the forest. `C` is 1 in the rows whose outcome exceeds `y`, and 0 where it is `y`."""
        reject_censored(y)
        return super().fit(X, y, C)

    def _fit(
        self, X: pd.DataFrame, y: pd.DataFrame, C: pd.DataFrame | None = None
    ) -> "PartitionForestRegressor":
        if y.shape[1] != 1:
            raise ValueError(f"y must have one column, got {y.shape[1]}; fit a model for each")
        self._outcome_columns = y.columns
        forest = partition.PartitionForestRegressor(**self.get_params(deep=False))
        self.estimator_ = forest.fit(X, y if C is None else _build_survival_array(y, C))
        return self

    def _predict(self, X: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame(self.estimator_.predict(X), X.index, self._outcome_columns)

    def _predict_proba(self, X: pd.DataFrame) -> PartitionDistribution:
        distribution = self.estimator_.predict_distribution(X)
        return PartitionDistribution(distribution, X.index, self._outcome_columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the parameters of the instances that skpro's `check_estimator` tests."""
        return [{"n_estimators": 5}, {"n_estimators": 3, "center": False, "max_leaves": 8}]


def _build_survival_array(y: pd.DataFrame, C: pd.DataFrame) -> np.ndarray:
    """Return scikit-survival's (event, time) array, in which a censored row exceeds its time."""
    validate_row_alignment(y=y, C=C)
    indicators = read_floats(C, "C")
    reject_invalid_rows(~np.isin(indicators, [0, 1]), "C", "non-binary")
    outcomes = np.empty(len(y), [("event", bool), ("time", float)])
    outcomes["event"], outcomes["time"] = indicators == 0, read_floats(y, "y")
    return outcomes
