"""The base class of every estimator: scikit-learn's protocol, input tables, saving and pickling."""

import warnings
from contextlib import AbstractContextManager
from dataclasses import fields
from os import PathLike
from typing import Any, ClassVar, TypeVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from densewood import _core
from densewood._estimators.explaining import ExplainMixin
from densewood._estimators.fitted_probe import convert_fitted_probe, is_fitted_probe
from densewood._estimators.term_columns import find_term_indices, get_term_indices
from densewood._input import Table, read_prediction_table, read_training_table
from densewood._persist import Metadata, write_metadata
from densewood._pickling import add_state_version, copy_attributes, split_state_version
from densewood._runtime import (
    RandomState,
    RunOptions,
    create_run_options,
    resolve_seed,
    track_progress,
)

EstimatorT = TypeVar("EstimatorT", bound="Estimator")

#: Fitted attributes that `save` omits, because the model determines them.
_SCHEMA_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
#: Private attributes that a pickle omits. It holds the model as bytes, under `_MODEL_STATE_KEY`.
_TRANSIENT_ATTRIBUTES = ("_core_model", "_required_columns", "_warns_of_unmatched_names")
_MODEL_STATE_KEY = "_densewood_model"
_CHECK_FRACTIONS = ("missing", "unseen", "out_of_range", "training_missing")


class Estimator(ExplainMixin, BaseEstimator):
    """A scikit-learn estimator that wraps one immutable model of `_core`.

    A subclass computes a complete model and then calls `_set_fitted_state`, so that a call that
    fails or is interrupted leaves the estimator unchanged.
    """

    #: The class in `_core` of the fitted model.
    _model_class: ClassVar[Any]
    #: Fitted attributes with an entry for each training row. A pickle stores them; `save` does not.
    _unsaved_attributes: ClassVar[tuple[str, ...]] = ()
    _warns_of_unmatched_names = True

    categorical_features: Any
    n_jobs: int | None
    random_state: RandomState
    verbose: bool | None

    n_features_in_: int
    feature_names_in_: np.ndarray
    _required_columns: list[str] | None

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to a file that `densewood.load` and the Rust crate can read.

        The write is atomic: if it fails, an existing file is unchanged.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Raises
        ------
        TypeError
            If a fitted attribute holds an object that the format cannot store.
        """
        model = self._model
        fitted_attributes = {
            name: value
            for name, value in self._get_fitted_attributes().items()
            if name not in _SCHEMA_ATTRIBUTES and name not in self._unsaved_attributes
        }
        estimator_tag = self._get_public_class().__name__
        metadata = Metadata(estimator_tag, self._get_public_params(), fitted_attributes)
        _core.write_atomically(path, model.to_bytes(write_metadata(metadata)))

    def check_input(self, X: Any) -> pl.DataFrame:
        """Compare each feature of `X` with the training data, to find drift and broken columns.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            Read as for a prediction, with the same errors.

        Returns
        -------
        polars.DataFrame
            One row for each feature, with its name in `column`, and these fractions of the rows:

            - `missing`, which includes strings such as `n/a` that the model reads as missing.
            - `unseen`: new levels, levels that the fit pooled as rare, and words among numbers.
            - `out_of_range`: values below the training minimum or above the maximum.
            - `training_missing`: the fraction of the training rows that was missing.

            The last two are null for a model that release 0.1.0 saved.
        """
        checks = self._model.check_input(self._read_table(X), self._create_run_options())
        schema = {"column": pl.String, **dict.fromkeys(_CHECK_FRACTIONS, pl.Float64)}
        return pl.DataFrame(checks, schema)

    # The protocol of every estimator, which `plot`, `_expr` and `dask` call. `protocols` declares
    # what only some estimators offer.

    def _get_feature_names(self) -> list[str]:
        """Return the names of the training features: `x0`, `x1`, ... if X had none."""
        return self._model.feature_names

    def _get_required_columns(self) -> list[str] | None:
        """Return the columns that prediction reads, or `None` if it matches them by position."""
        return self._required_columns

    def _get_term_indices(self) -> dict[str, int | None]:
        """Return the feature indices of the fitted model's `exposure` and `offset`."""
        return get_term_indices(self._model)

    def _get_outcome_count(self) -> int:
        return 1

    def _predict_summary(self, X: Any, quantiles: ArrayLike = ()) -> pl.DataFrame:
        """Return the predictions for `X` as named columns. `quantiles` needs a distribution."""
        raise NotImplementedError

    def _copy_for_prediction(self: EstimatorT) -> EstimatorT:
        """Return a copy without the training rows' results, which would enlarge its pickle."""
        duplicate = copy_attributes(self)
        for name in self._unsaved_attributes:
            duplicate.__dict__.pop(name, None)
        return duplicate

    def _copy_without_name_warnings(self: EstimatorT) -> EstimatorT:
        """Return a copy for a caller that has already put the columns in the training order."""
        duplicate = self._copy_for_prediction()
        duplicate._warns_of_unmatched_names = False
        return duplicate

    # Fitted state.

    @property
    def _model(self) -> Any:
        try:
            return self.__dict__["_core_model"]
        except KeyError:
            name = type(self).__name__
            raise NotFittedError(f"This {name} is not fitted yet; call fit first") from None

    def _get_fitted_attributes(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if is_fitted_attribute(name)}

    def _set_fitted_state(self: EstimatorT, model: Any, **fitted_attributes: Any) -> EstimatorT:
        """Replace the model and every fitted attribute in one assignment, and return `self`."""
        names = model.feature_names
        state = {name: value for name, value in vars(self).items() if not is_fitted_attribute(name)}
        state.update(
            fitted_attributes, _core_model=model, n_features_in_=len(names), _required_columns=None
        )
        if model.is_named:
            state.update(feature_names_in_=np.array(names, dtype=object), _required_columns=names)
        self.__dict__ = state
        return self

    def _fit_core_model(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Any:
        """Call `fit`, and return the fitted model of `_core`."""
        return self.fit(X, y, sample_weight, groups)._model

    @classmethod
    def _get_model_class(cls, model_type: str) -> Any:
        """Return the class in `_core` to read a saved `model_type`. It rejects any other type."""
        return cls._model_class

    @classmethod
    def _create_from_model(cls: type[EstimatorT], model: Any) -> EstimatorT | None:
        """Wrap a `model` saved without metadata; `None` if it belongs to another estimator."""
        return cls()._set_fitted_state(model)

    # Arguments for `_core`.

    def _read_training_table(self, X: Any) -> Table:
        """Read `X` for a fit, with its categorical and ordered categorical columns marked."""
        monotonic_cst = getattr(self, "monotonic_cst", None)
        return read_training_table(X, self.categorical_features, monotonic_cst)

    def _read_table(self, X: Any) -> Table:
        """Read `X` for the fitted model. A data frame's other columns are not converted."""
        self._model  # noqa: B018 (raises `NotFittedError`)
        required_columns = self._required_columns
        if is_fitted_probe(X, self.n_features_in_):
            X = convert_fitted_probe(X, self._model)
        table = read_prediction_table(X, required_columns, self.n_features_in_)
        table = self._drop_unused_columns(table)
        if len(table.names) != self.n_features_in_ and not (table.is_named and required_columns):
            # scikit-learn's estimator checks match this message.
            raise ValueError(
                f"X has {len(table.names)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        if table.is_named != (required_columns is not None) and self._warns_of_unmatched_names:
            self._warn_of_unmatched_names(table, required_columns)
        return table

    def _drop_unused_columns(self, table: Table) -> Table:
        """Return `table` without the columns that only a fit reads."""
        return table

    def _warn_of_unmatched_names(
        self, table: Table, training_names: list[str] | None, argument_name: str = "X"
    ) -> None:
        """Warn, as scikit-learn does, that only one of `table` and the training data has names."""
        names = training_names or table.names
        # pandas labels unnamed columns 0, 1, ..., which already are their positions.
        if all(name == str(index) for index, name in enumerate(names)):
            return
        has, fitted = ("has", "without") if table.is_named else ("does not have valid", "with")
        warnings.warn(
            f"{argument_name} {has} feature names, but {type(self).__name__} was fitted {fitted} "
            "feature names; columns are matched by position",
            stacklevel=4,
        )

    @classmethod
    def _get_public_class(cls) -> Any:
        """Return this class, or the package's estimator that a user's subclass extends."""
        return next(base for base in cls.__mro__ if base.__module__ == "densewood")

    def _get_public_params(self) -> dict[str, Any]:
        """Return the parameters of `_get_public_class`, whichever a subclass adds or hides."""
        names = sorted(field.name for field in fields(self._get_public_class()))
        return {name: getattr(self, name) for name in names}

    def _build_core_params(self, table: Table, **overrides: Any) -> dict[str, Any]:
        """Return the parameters for a fit on `table`, with a `seed` and the terms' indices."""
        params = self._get_public_params()
        term_indices = find_term_indices(params, table.names)
        seed = resolve_seed(self.random_state)
        return {**params, **term_indices, "seed": seed, **overrides}

    def _create_run_options(self) -> RunOptions:
        return create_run_options(self.n_jobs)

    def _track_progress(self) -> AbstractContextManager[RunOptions]:
        return track_progress(self.n_jobs, self.verbose, type(self).__name__)

    # The protocols of `copy`, `pickle` and scikit-learn.

    def __copy__(self: EstimatorT) -> EstimatorT:
        return copy_attributes(self)

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: value for name, value in vars(self).items() if name not in _TRANSIENT_ATTRIBUTES
        }
        if self.__sklearn_is_fitted__():
            state[_MODEL_STATE_KEY] = (self._model.MODEL_TYPE, self._model.to_bytes())
        return add_state_version(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, attributes = split_state_version(state)
        model = None
        if version == 1:
            model = attributes.pop("_fitted_model", None)
            attributes.pop("_columns", None)
            attributes.pop("_matches_columns", None)
        elif _MODEL_STATE_KEY in attributes:
            model_type, data = attributes.pop(_MODEL_STATE_KEY)
            model = self._get_model_class(model_type).from_bytes(data)
        self.__dict__.update(attributes)
        if model is not None:
            self._set_fitted_state(model, **self._get_fitted_attributes())

    def __sklearn_is_fitted__(self) -> bool:
        return "_core_model" in self.__dict__

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags


def is_fitted_attribute(name: str) -> bool:
    """Return whether `name` follows scikit-learn's convention for fitted attributes."""
    return name.endswith("_") and not name.startswith("_")
