"""Fitting and prediction for the partition classifiers."""

from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from densewood import _core
from densewood._estimators.classification import ProbabilisticClassifierMixin
from densewood._estimators.explaining import ResolvedOutput, resolve_class_output
from densewood._estimators.partition.base import BasePartition
from densewood._estimators.summaries import create_class_summary
from densewood._input import (
    encode_classes,
    read_class_outcome,
    read_row_info,
    validate_row_alignment,
)

ClassifierT = TypeVar("ClassifierT", bound="BasePartitionClassifier")


class BasePartitionClassifier(ProbabilisticClassifierMixin, BasePartition):
    """A partition model of one categorical outcome."""

    _model_class: ClassVar[Any] = _core.PartitionClassifier

    outcome_names_: list[str]

    def fit(
        self: ClassifierT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> ClassifierT:
        """Fit the probabilities of the classes in `y` given `X`.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Numbers, times and strings, with or without missing values.
        y : array or series of shape (rows,)
            The class labels.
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
        row_info = read_row_info(sample_weight, groups, table.row_count)
        name, codes, classes = read_class_outcome(y, row_info.weights)
        with self._track_progress() as options:
            model, oob_probabilities = _core.PartitionClassifier.fit(
                self._build_partition_params(table), table, codes, len(classes), row_info, options
            )
        attributes: dict[str, Any] = {"classes_": classes, "outcome_names_": [name]}
        if oob_probabilities is not None:
            is_correct = oob_probabilities.argmax(axis=1) == codes
            attributes["oob_decision_function_"] = oob_probabilities
            attributes["oob_score_"] = float(np.average(is_correct, weights=row_info.weights))
        return self._set_fitted_state(model, **attributes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each of `classes_`, of shape (rows, classes)."""
        return self._model.predict_proba(self._read_table(X), self._create_run_options())

    def predict_frame(self, X: Any) -> pl.DataFrame:
        """Return each row's most probable class and its probabilities, as a data frame.

        The columns are named for the outcome: `species_mode`, `species_p_adelie`, ...
        """
        probabilities = self.predict_proba(X)
        return create_class_summary(self.outcome_names_[0], self.classes_, probabilities)

    def reestimate(
        self: ClassifierT, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> ClassifierT:
        """Keep the splits, and estimate every leaf from these rows.

        Fewer rows than the fit had are shrunk toward its estimates, unless they show that the
        distribution has changed. With `honest=True`, these rows alone are used.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `fit`. Each label must be one of `classes_`.

        Returns
        -------
        self
        """
        validate_row_alignment(X=X, y=y, sample_weight=sample_weight, groups=groups)
        table = self._read_table(X)
        row_info = read_row_info(sample_weight, groups, table.row_count)
        codes = encode_classes(y, self.classes_, row_info.weights)
        with self._track_progress() as options:
            model = self._model.reestimate(table, codes, row_info, bool(self.honest), options)
            return self._replace_model(model)

    def _resolve_output(self, output: Any, outcome: str | None) -> ResolvedOutput:
        return resolve_class_output(list(self.classes_), output, "probability")

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        return self.predict_frame(X)

    @staticmethod
    def _get_default_attributes(model: Any) -> dict[str, Any]:
        return {"classes_": np.arange(model.class_count), "outcome_names_": ["y"]}
