"""What a causal tree and a causal forest share: the fit, average effects and evaluation."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from densewood._estimators.honest import BaseHonestEstimator
from densewood._input import (
    RowInfo,
    Table,
    read_numeric_outcome,
    read_row_info,
    validate_row_alignment,
)
from densewood._input.keys import read_keys
from densewood._input.table import normalize_frame, read_normalized_table
from densewood._input.treatment import CausalRows, TreatmentColumn, drop_columns, get_column
from densewood._input.vectors import convert_to_floats
from densewood._runtime import is_integer

CausalT = TypeVar("CausalT", bound="BaseCausalEstimator")

_AVERAGE_COLUMNS = ("estimate", "std_error", "low", "high")
#: An average warns if more than this fraction of its rows lacks overlap.
_MAX_NO_OVERLAP_FRACTION = 0.1


class HeterogeneityTest(NamedTuple):
    """The result of `test_heterogeneity`."""

    statistic: float
    p_value: float


@dataclass(kw_only=True, repr=False, eq=False)
class BaseCausalEstimator(RegressorMixin, BaseHonestEstimator):
    """An honest model of the conditional average treatment effect."""

    treatment: str | int | None = None
    propensity: float | str | None = None
    control: Any = None

    def fit(
        self: CausalT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> CausalT:
        """Cross-fit the outcome and the propensity, and estimate the effect from their residuals.

        Parameters
        ----------
        X : array or data frame of shape (rows, columns)
            The treatment, any `propensity` column, and the features. These must include every
            confounder, and nothing that the treatment affects.
        y : array or series of shape (rows,)
            The outcome: numbers or booleans.
        sample_weight : array of shape (rows,), optional
            Averages are over the weighted rows. Standard errors use the sandwich estimator, and do
            not depend on the scale of the weights.
        groups : array of shape (rows,), optional
            Clusters. Their rows stay together in every fold and sample, and count as one
            observation in standard errors.

        Returns
        -------
        self

        Raises
        ------
        ValueError
            If the treatment is constant, has a missing value or more than two labels, or is
            determined by the features.
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_training_table(X)
        outcome = read_numeric_outcome(y)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        indices, constant_propensity = self._find_design_columns(table)
        labels = TreatmentColumn(table, indices[0], row_info.weights).find_labels(self.control)
        rows = _build_rows(table, outcome.values, row_info, indices, labels)
        rows = rows._replace(constant_propensity=constant_propensity)
        with self._track_progress() as options:
            model = self._model_class.fit(self._build_core_params(rows.table), rows, options)
        return self._set_fitted_state(
            model,
            outcome_name_=outcome.name,
            treatment_labels_=labels,
            design_columns_={table.names[index]: index for index in indices},
        )

    def estimate_average_effect(self, by: Any = None, level: float = 0.95) -> pl.DataFrame:
        """Estimate the average effect over the training rows, overall or by group.

        The estimate is doubly robust: it is consistent if either the outcome's model or the
        propensity is. It warns if over a tenth of a group's rows lack overlap.

        Parameters
        ----------
        by : array, series or data frame, optional
            A key for each training row. Choose it without looking at the outcomes or at this
            model's predictions; `CausalTree` is for groups that the data choose.
        level : float, default=0.95
            The confidence level, between 0 and 1.

        Returns
        -------
        polars.DataFrame
            The sorted keys of `by`, if any, and `estimate`, `std_error`, `low` and `high`. They are
            NaN for a group that lacks one arm.
        """
        model = self._model
        keys, codes = (pl.DataFrame(), None) if by is None else read_keys(by, "by")
        indices, *values, no_overlap_fractions = zip(
            *model.estimate_average_effect(codes, level), strict=True
        )
        if (fraction := max(no_overlap_fractions)) > _MAX_NO_OVERLAP_FRACTION:
            warnings.warn(
                f"{fraction:.0%} of {'the' if by is None else 'one group of'} rows lack overlap: "
                "rows like them almost never get one of the treatments, so their effect is "
                "extrapolated, and the interval omits that error",
                stacklevel=2,
            )
        averages = pl.DataFrame(dict(zip(_AVERAGE_COLUMNS, values, strict=True)))
        if by is None:
            return averages
        renamed = {name: f"by_{name}" for name in keys.columns if name in _AVERAGE_COLUMNS}
        return keys[list(indices)].rename(renamed).hstack(averages)

    def test_heterogeneity(self) -> HeterogeneityTest:
        """Test the null hypothesis that the effect does not depend on the features.

        Small forests predict the effects in each fold of the training rows from the earlier folds,
        and the test asks whether those predictions hold.

        Returns
        -------
        statistic : float
            Standard normal under the null hypothesis, and large if the effect varies.
        p_value : float
            Its upper tail probability.
        """
        return HeterogeneityTest(*self._model.test_heterogeneity())

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R-score on held-out rows, which needs no true effects. Higher is better.

        It is 1 minus the ratio of two R-losses, Σ w·(y − m(x) − (t − e(x))·effect)²: that of the
        predicted effects and that of the best constant. It is positive if the model predicts how
        the effect varies, and small even then, because the loss is mostly noise.

        Parameters
        ----------
        X, y, sample_weight
            As in `fit`, so `X` includes the treatment.

        Returns
        -------
        float
        """
        rows = self._read_held_out_rows(X, y, sample_weight)
        return self._model.score(rows, self._create_run_options())

    def _compute_effects_and_scores(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        rows = self._read_held_out_rows(X, y, sample_weight)
        return self._model.compute_effects_and_scores(rows, self._create_run_options())

    def _find_design_columns(self, table: Table) -> tuple[list[int], float | None]:
        """Return the indices of the treatment and of any propensity column, and any constant."""
        if self.treatment is None:
            raise ValueError("treatment must be the name or the index of a column of X, got None")
        indices, propensity = [table.find_column(self.treatment, "treatment")], self.propensity
        if isinstance(propensity, str) or is_integer(propensity):
            indices.append(table.find_column(propensity, "propensity"))
            if indices[0] == indices[1]:
                raise ValueError(
                    f"propensity must not be the treatment's column, got {propensity!r}"
                )
            return indices, None
        if propensity is not None and (
            isinstance(propensity, bool) or not isinstance(propensity, Real)
        ):
            raise ValueError(
                f"propensity must be None, a probability, or a column of X, got {propensity!r}"
            )
        return indices, None if propensity is None else float(propensity)

    def _get_design_columns(self) -> dict[str, int]:
        """Return `design_columns_`, which a model that was saved from Rust lacks."""
        return getattr(self, "design_columns_", {})

    def _read_held_out_rows(self, X: Any, y: Any, sample_weight: Any) -> CausalRows:
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight)
        feature_names, columns = self._get_feature_names(), self._get_design_columns()
        if not columns:
            raise ValueError("this model was saved from Rust, so its treatment column is unknown")
        names = self._required_columns and [*feature_names, *columns]
        table = read_normalized_table(X, normalize_frame(X, names), names)
        if table.is_named and self._required_columns:
            parameters = zip(columns, ("treatment", "propensity"), strict=False)
            indices = [table.find_column(name, parameter) for name, parameter in parameters]
        elif len(table.names) == (column_count := len(feature_names) + len(columns)):
            indices = list(columns.values())
        else:
            # scikit-learn's estimator checks match this message.
            raise ValueError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{column_count} features as input, including the treatment"
            )
        row_info = read_row_info(sample_weight, None, table.row_count)
        labels = self.__dict__["treatment_labels_"]
        return _build_rows(table, read_numeric_outcome(y).values, row_info, indices, labels)

    def _drop_unused_columns(self, table: Table) -> Table:
        columns = self._get_design_columns()
        is_positional = not (table.is_named and self._required_columns)
        if columns and is_positional and len(table.names) == self.n_features_in_ + len(columns):
            return drop_columns(table, columns.values())
        return table

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        effects, std_errors = self.predict(X, return_std=True)
        return pl.DataFrame({"effect": effects, "effect_std_error": std_errors})

    def _get_output_name(self) -> str:
        return "effect"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # `predict` does not estimate y, and even a perfect model has a low R-score.
        tags.regressor_tags.poor_score = True
        return tags


def _build_rows(
    table: Table, y: np.ndarray, row_info: RowInfo, indices: list[int], labels: list[Any] | None
) -> CausalRows:
    """`indices` are those of the treatment and of any propensity column."""
    treatments = TreatmentColumn(table, indices[0], row_info.weights).encode(labels)
    propensities = None
    if len(indices) > 1:
        name = f"the propensity {table.names[indices[1]]!r}"
        propensities = convert_to_floats(get_column(table, indices[1]), name)
    features = drop_columns(table, indices)
    return CausalRows(
        features, y, table.names[indices[0]], treatments, None, propensities, row_info
    )
