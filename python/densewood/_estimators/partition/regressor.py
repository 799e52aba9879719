"""Fitting and prediction for the partition regressors. `multi_output` handles multiple outcomes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.metrics import r2_score
from sklearn.utils import Tags

from densewood import _core
from densewood._core import Statistic
from densewood._distributions.joint import JointDistribution
from densewood._distributions.query import Query, squeeze_scalar_axis, validate_coverage
from densewood._distributions.univariate import Distribution
from densewood._estimators.explaining import (
    ResolvedOutput,
    resolve_joint_output,
    resolve_statistic_output,
)
from densewood._estimators.partition import multi_output
from densewood._estimators.partition.base import BasePartition
from densewood._estimators.regression import AlignedRegressorMixin
from densewood._estimators.summaries import create_numeric_summary
from densewood._input import (
    RowInfo,
    Table,
    is_censored,
    read_censored,
    read_numeric_outcome,
    read_outcome_columns,
    read_points,
    read_row_info,
    validate_row_alignment,
)
from densewood._input.joint_outcomes import NumericTarget, OutcomeVariable, Target
from densewood._outcome_types import create_outcome_type, resolve_outcome_specs

RegressorT = TypeVar("RegressorT", bound="BasePartitionRegressor")

_MEAN_QUERY = Query(Statistic.MEAN)


@dataclass(kw_only=True, repr=False, eq=False)
class BasePartitionRegressor(AlignedRegressorMixin, BasePartition):
    """A partition model of one numeric outcome, or of multiple outcomes jointly."""

    _model_class: ClassVar[Any] = _core.PartitionRegressor

    outcome: Any = "auto"
    exposure: str | int | None = None
    offset: str | int | None = None

    def fit(
        self: RegressorT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> RegressorT:
        """Fit the conditional distribution of `y` given `X`.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Numbers, times and strings, with or without missing values.
        y : array, series or data frame
            The outcome, or one column for each of multiple outcomes. One outcome may be
            censored and truncated: see `make_censored`.
        sample_weight : array of shape (rows,), optional
            Frequency weights.
        groups : array of shape (rows,), optional
            Rows with the same value stay together in every fold, subsample and honest split.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_training_table(X)
        values_by_name = {"y": read_censored(y)} if is_censored(y) else read_outcome_columns(y)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        specs = resolve_outcome_specs(self.outcome, list(values_by_name))
        if len(values_by_name) > 1:
            targets, variables = multi_output.read_targets(y, values_by_name, specs, row_info)
            return self._fit_multi_output(table, targets, variables, row_info)
        ((name, values),) = values_by_name.items()
        assert values is not None  # Only one of multiple outcomes can be categorical.
        return self._fit_single_output(table, NumericTarget(name, values, specs[0]), row_info)

    @property
    def n_outputs_(self) -> int:
        """The number of outcomes."""
        self._model  # noqa: B018 (raises `NotFittedError`)
        return len(self.outcome_names_)

    @property
    def outcome_(self) -> Any:
        """The fitted outcome type; for multiple outcomes, a dict of types by name."""
        if self.n_outputs_ > 1:
            return multi_output.get_outcome_types(self._model)
        return create_outcome_type(self._model.outcome)

    def predict(self, X: Any, quantiles: ArrayLike | None = None) -> np.ndarray:
        """Return each row's mean, or its quantiles.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.
        quantiles : sequence of float, optional
            Levels in [0, 1].

        Returns
        -------
        ndarray
            Of shape (rows,) for the mean, (rows, outcomes) for the means of multiple outcomes,
            and (rows, levels) for quantiles.
        """
        table = self._read_table(X)
        if quantiles is None:
            if self.n_outputs_ > 1:
                return multi_output.predict_means(self._model, table, self._create_run_options())
            return self._model.predict(table, _MEAN_QUERY, self._create_run_options())[:, 0]
        model = self._get_single_output_model("predict with quantiles")
        query = Query(Statistic.QUANTILES, read_points(quantiles, "quantiles"))
        results = model.predict(table, query, self._create_run_options())
        return squeeze_scalar_axis(results, quantiles)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Return each row's central prediction interval; after `calibrate`, a conformal one.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.
        coverage : float, default=0.9
            The fraction of outcomes that the intervals should contain.

        Returns
        -------
        ndarray of shape (rows, 2)
            The lower and upper bounds, both inclusive.
        """
        model = self._get_single_output_model("predict_interval")
        table = self._read_table(X)
        return model.predict_interval(
            table, validate_coverage(coverage), self._create_run_options()
        )

    def predict_distribution(self, X: Any) -> Any:
        """Return each row's full distribution.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.

        Returns
        -------
        Distribution or JointDistribution
            A `JointDistribution` for multiple outcomes.
        """
        batch = self._model.predict_distribution(self._read_table(X), self._create_run_options())
        if self.n_outputs_ > 1:
            return JointDistribution(batch, self._list_variables(), self.n_jobs)
        return Distribution(batch, self.outcome_names_[0], self.n_jobs)

    def predict_frame(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        """Return each row's mean and quantiles, as a data frame.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The features.
        quantiles : sequence of float, default=()
            Distinct levels in [0, 1].

        Returns
        -------
        polars.DataFrame
            With columns such as `price_mean` and `price_q0.1`. An unnamed outcome is `y`.
            A categorical outcome has one column, such as `species_mode`.
        """
        table = self._read_table(X)
        levels = read_points(quantiles, "quantiles")
        if len(set(levels.tolist())) < len(levels):
            raise ValueError(f"quantiles must be distinct to name columns, got {levels.tolist()}")
        options = self._create_run_options()
        if self.n_outputs_ > 1:
            variables = self._list_variables()
            return multi_output.predict_summary(self._model, variables, table, levels, options)
        results = self._model.predict(table, Query(Statistic.MEAN_AND_QUANTILES, levels), options)
        return create_numeric_summary(self.outcome_names_[0], levels, results)

    def calibrate(self: RegressorT, X: Any, y: Any) -> RegressorT:
        """Calibrate `predict_interval` by split conformal prediction. Distributions do not change.

        Parameters
        ----------
        X, y
            Rows that were not used in the fit, from the same population as future rows. A
            coverage of c requires at least c / (1 − c) rows.

        Returns
        -------
        self
        """
        model = self._get_single_output_model("calibrate")
        validate_row_alignment(X=X, y=y)
        values = read_numeric_outcome(y).values
        calibrated = model.calibrate(self._read_table(X), values, self._create_run_options())
        return self._replace_model(calibrated, keep_oob_results=True)

    def reestimate(
        self: RegressorT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> RegressorT:
        """Keep the splits and the location model, and estimate every leaf from these rows.

        Fewer rows than the fit had are shrunk toward its estimates, unless they show that the
        distribution has changed. With `honest=True`, these rows alone are used.

        This discards the calibration and the out-of-bag results.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `fit`.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_table(X)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        if self.n_outputs_ > 1:
            y = multi_output.read_fitted_targets(self._list_variables(), y, row_info)
        else:
            y = read_numeric_outcome(y).values
        with self._track_progress() as options:
            model = self._model.reestimate(table, y, row_info, bool(self.honest), options)
            return self._replace_model(model)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_single_output(
        self: RegressorT, table: Table, target: NumericTarget, row_info: RowInfo
    ) -> RegressorT:
        params = self._build_partition_params(table, target.spec)
        with self._track_progress() as options:
            model, oob_batch = _core.PartitionRegressor.fit(
                params, table, target.values, row_info, options
            )
        attributes: dict[str, Any] = {"outcome_names_": [target.name]}
        if oob_batch is not None:
            distribution = Distribution(oob_batch, target.name, self.n_jobs)
            attributes |= _compute_oob_attributes(distribution, [target], row_info)
        return self._set_fitted_state(model, **attributes)

    def _fit_multi_output(
        self: RegressorT,
        table: Table,
        targets: list[Target],
        variables: list[OutcomeVariable],
        row_info: RowInfo,
    ) -> RegressorT:
        params = self._build_partition_params(table)
        with self._track_progress() as options:
            model, oob_batch = _core.JointRegressor.fit(params, table, targets, row_info, options)
        attributes = multi_output.create_outcome_attributes(variables)
        if oob_batch is not None:
            distribution = JointDistribution(oob_batch, variables, self.n_jobs)
            attributes |= _compute_oob_attributes(distribution, targets, row_info)
        return self._set_fitted_state(model, **attributes)

    def _list_variables(self) -> list[OutcomeVariable]:
        labels = self.outcome_labels_
        return [OutcomeVariable(name, labels.get(name, ())) for name in self.outcome_names_]

    def _get_single_output_model(self, operation: str) -> _core.PartitionRegressor:
        if self.n_outputs_ > 1:
            raise ValueError(
                f"{operation} requires one outcome, but the model has {self.n_outputs_}; use "
                "predict_distribution(X).marginal(name)"
            )
        return self._model

    def _predict_order(self, X: Any) -> np.ndarray:
        # The mean depends on the extrapolated tail.
        self._get_single_output_model("score with a censored y")
        return self.predict(X, quantiles=0.5)

    def _get_outcome_count(self) -> int:
        return self.n_outputs_

    def _resolve_output(self, output: Any, outcome: str | None) -> ResolvedOutput:
        if self.n_outputs_ > 1:
            return resolve_joint_output(self._list_variables(), outcome, output)
        return resolve_statistic_output(output)

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        return self.predict_frame(X, quantiles)

    @classmethod
    def _get_model_class(cls, model_type: str) -> Any:
        is_joint = model_type == _core.JointRegressor.MODEL_TYPE
        return _core.JointRegressor if is_joint else cls._model_class

    @staticmethod
    def _get_default_attributes(model: Any) -> dict[str, Any]:
        if isinstance(model, _core.JointRegressor):
            variables = list(map(OutcomeVariable._make, model.variables))
            return multi_output.create_outcome_attributes(variables)
        return {"outcome_names_": ["y"]}


def _compute_oob_attributes(
    distribution: Distribution | JointDistribution, targets: Sequence[Target], row_info: RowInfo
) -> dict[str, Any]:
    """Return the out-of-bag `distribution`, and the R² of its means for the numeric `targets`.

    The score of a censored outcome, whose values have three columns, is the concordance index.
    """
    columns = [target.values for target in targets if isinstance(target, NumericTarget)]
    rows = slice(None) if row_info.weights is None else row_info.weights > 0
    weights = None if row_info.weights is None else row_info.weights[rows]
    score = np.nan
    if isinstance(distribution, Distribution) and columns[0].ndim == 2:
        score = _core.compute_concordance(columns[0], distribution.ppf(0.5), row_info.weights)
    elif columns:
        y = np.column_stack(columns)
        score = r2_score(y[rows], distribution.mean()[rows], sample_weight=weights)
    return {"oob_distribution_": distribution, "oob_score_": float(score)}
