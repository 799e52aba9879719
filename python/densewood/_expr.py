"""Wraps the predictions of a fitted estimator as Polars expressions."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from densewood._core import DEFAULT_TOLERANCE
from densewood._distribution_expr import (
    INTERVAL_FIELDS,
    DistributionExpr,
    Points,
    create_float_schema,
    scatter_among_nulls,
)
from densewood._distributions.operations import Operation, OperationsMixin
from densewood._estimators.base import Estimator
from densewood._estimators.protocols import (
    SupportsConfidenceIntervals,
    SupportsDistribution,
    SupportsProbabilities,
    SupportsQuantiles,
)
from densewood._estimators.term_columns import compute_valid_term_mask
from densewood._input import convert_to_frame, create_class_series, format_label, read_table
from densewood._input.from_polars import select_exact_column
from densewood._pickling import add_state_version, set_public_module, split_state_version

ArrayPredictor = Callable[[pl.DataFrame], np.ndarray]


@set_public_module("densewood")
def expr(model: Estimator, columns: Sequence[str] | None = None) -> "ModelExpr":
    """Use a fitted model inside Polars queries: eager, lazy or streaming.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package. Fitting it again does not change the expressions.
    columns : sequence of str, optional
        The frame's columns for the model's features, in the training order. The default is
        the training names; a model fitted on an array reads every column by position,
        including the keys of a `group_by`.

    Returns
    -------
    ModelExpr
        Its methods return expressions that read the model's columns and no others.

    Examples
    --------
    >>> import densewood as dw, polars as pl
    >>> frame = pl.DataFrame({"size": [1.0, 2.0, 3.0] * 20, "price": [10.0, 20.0, 30.0] * 20})
    >>> model = dw.HonestTreeRegressor().fit(frame.drop("price"), frame["price"])
    >>> frame.select(estimate=dw.expr(model).mean()).dtypes
    [Float64]
    """
    return ModelExpr(model, columns)


class ModelExpr(OperationsMixin[DistributionExpr]):
    """The predictions of one model as expressions; see `expr`.

    Each expression is named for its method, such as `mean` or `q0.9`. It is null in a row whose
    exposure is missing, infinite or not positive, or whose offset is missing or infinite.

    For a partition regressor, arithmetic, `exp`, `clip` and `truncate` give a `DistributionExpr`.
    """

    def __init__(self, model: Estimator, columns: Sequence[str] | None = None) -> None:
        if not isinstance(model, Estimator):
            raise TypeError(f"model must be a densewood estimator, got {type(model).__name__}")
        check_is_fitted(model)
        if columns is not None and len(columns) != model.n_features_in_:
            raise ValueError(
                f"columns has {len(columns)} names, but the model has {model.n_features_in_} "
                "features"
            )
        self._estimator = model._copy_without_name_warnings()
        self._input_columns = model._get_required_columns() if columns is None else list(columns)
        self._term_indices = model._get_term_indices()

    def predict(self) -> pl.Expr:
        """Return the model's `predict`: the class, or the statistic that its loss estimates."""
        estimator = self._estimator
        if estimator._get_outcome_count() > 1:
            return self.mean().alias("prediction")
        if not isinstance(estimator, SupportsProbabilities):
            return self._create_float_expr("prediction", estimator.predict)
        labels = create_class_series(estimator.classes_)

        def predict_labels(X: pl.DataFrame) -> pl.Series:
            return labels.gather(estimator.predict_proba(X).argmax(axis=1))

        return self._create_expr("prediction", predict_labels, labels.dtype)

    def mean(self) -> pl.Expr:
        """Return a regressor's prediction; for multiple outcomes, `predict_frame` as a struct."""
        estimator = self._estimator
        if isinstance(estimator, SupportsProbabilities):
            raise TypeError("a classifier has no mean; use proba() or predict()")
        if estimator._get_outcome_count() == 1:
            return self._create_float_expr("mean", estimator.predict)
        dtype = pl.Struct(estimator._predict_summary(self._create_empty_input()).schema)
        return self._create_expr("mean", lambda X: estimator._predict_summary(X).to_struct(), dtype)

    def std(self) -> pl.Expr:
        """Return the standard deviation of a partition regressor's distribution."""
        return self._get_distribution().std()

    def quantile(self, q: float | Sequence[float]) -> pl.Expr:
        """Return the quantile at level `q`; for multiple levels, a struct of `q0.1`, `q0.9`, ..."""
        estimator = self._estimator
        if not isinstance(estimator, SupportsQuantiles):
            self._raise_unsupported("predict_distribution")
        levels = np.atleast_1d(q).tolist()
        names = [f"q{level}" for level in levels]

        def predict_quantiles(X: Any) -> np.ndarray:
            return estimator.predict(X, quantiles=levels)

        predict_quantiles(self._create_empty_input())
        if np.ndim(q) == 0:
            return self._create_float_expr(names[0], lambda X: predict_quantiles(X)[:, 0])
        return self._create_struct_expr("quantiles", predict_quantiles, names)

    def interval(self, coverage: float = 0.9) -> pl.Expr:
        """Return `predict_interval` as a struct of `low` and `high`, calibrated if the model is."""
        estimator = self._estimator
        if not isinstance(estimator, SupportsQuantiles):
            self._raise_unsupported("predict_interval")
        estimator.predict_interval(self._create_empty_input(), coverage)
        return self._create_struct_expr(
            "interval", lambda X: estimator.predict_interval(X, coverage), INTERVAL_FIELDS
        )

    def confidence_interval(self, level: float = 0.95) -> pl.Expr:
        """Return an honest model's interval for the mean, as a struct of `low` and `high`."""
        estimator = self._estimator
        if not isinstance(estimator, SupportsConfidenceIntervals):
            self._raise_unsupported("confidence_interval")
        estimator.confidence_interval(self._create_empty_input(), level)
        return self._create_struct_expr(
            "confidence_interval",
            lambda X: estimator.confidence_interval(X, level),
            INTERVAL_FIELDS,
        )

    def proba(self, label: Any = None) -> pl.Expr:
        """Return a struct of each class's probability, or the probability of one `label`."""
        estimator = self._estimator
        if not isinstance(estimator, SupportsProbabilities):
            self._raise_unsupported("predict_proba")
        classes = estimator.classes_
        if label is None:
            field_names = list(map(format_label, classes))
            return self._create_struct_expr("proba", estimator.predict_proba, field_names)
        if label not in list(classes):
            raise ValueError(f"{label!r} is not one of the model's classes, {classes.tolist()}")
        index = list(classes).index(label)
        return self._create_float_expr("proba", lambda X: estimator.predict_proba(X)[:, index])

    def cdf(self, y: Points) -> pl.Expr:
        """Return P(Y ≤ y) for an expression, a column name or a number; null if `y` is missing."""
        return self._get_distribution().cdf(y)

    def sf(self, y: Points) -> pl.Expr:
        """Return P(Y > y) for an expression, a column name or a number; null if `y` is missing."""
        return self._get_distribution().sf(y)

    def logpdf(self, y: Points) -> pl.Expr:
        """Return the log density at an expression, a column or a number; null if `y` is missing."""
        return self._get_distribution().logpdf(y)

    def explain(
        self,
        background: Any,
        output: Any = None,
        *,
        outcome: str | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
    ) -> pl.Expr:
        """Return the `values` of the model's `explain`, as a struct with a field for each feature.

        `background` has the queried frame's column names or the training names, or is an array.
        """
        estimator = self._estimator._copy_for_prediction()
        estimator.verbose = False
        training_names = estimator._get_feature_names()
        names = self._input_columns or training_names
        accepted_names = self._input_columns and list(dict.fromkeys([*names, *training_names]))
        table = read_table(background, accepted_names)
        # The copy keeps later changes to `background` out of a lazy query.
        background = convert_to_frame(table)
        if self._input_columns and table.is_named and set(names) <= set(table.names):
            background = background.select(map(select_exact_column, names))
            background.columns = training_names
        elif not table.is_named and background.width == len(names):
            background.columns = training_names

        def compute_values(X: Any) -> np.ndarray:
            return estimator.explain(
                X, background, output, outcome=outcome, tolerance=tolerance
            ).values

        compute_values(self._create_empty_input())
        return self._create_struct_expr("explanation", compute_values, names)

    def __repr__(self) -> str:
        return f"expr({self._estimator!r})"

    def __getstate__(self) -> dict[str, Any]:
        return add_state_version({"model": self._estimator, "columns": self._input_columns})

    def __setstate__(self, state: dict[str, Any]) -> None:
        version, arguments = split_state_version(state)
        if version == 1:
            arguments = {"model": arguments["_model"], "columns": arguments["_columns"]}
        ModelExpr.__init__(self, **arguments)

    def _raise_unsupported(self, method_name: str) -> NoReturn:
        class_name = type(self._estimator).__name__
        raise TypeError(f"this expression needs {method_name}, which {class_name} lacks")

    def _create_empty_input(self) -> np.ndarray:
        """Return an X without rows. Predicting it validates the arguments before a query runs."""
        return np.empty((0, self._estimator.n_features_in_))

    def _pack_features(self) -> pl.Expr:
        if self._input_columns is not None:
            return pl.struct(list(map(select_exact_column, self._input_columns)))
        # Unlike `pl.all()`, indices include the keys of a `group_by`. The extra index lets
        # `_unpack_features` detect a frame with too many columns.
        indices = range(self._estimator.n_features_in_ + 1)
        return pl.struct(pl.selectors.by_index(indices, require_all=False))

    def _unpack_features(self, features: pl.Series) -> pl.DataFrame:
        X = features.struct.unnest()
        if X.width != (feature_count := self._estimator.n_features_in_):
            raise ValueError(
                f"the model was fitted on an array of {feature_count} columns, but the frame has "
                f"{'more' if X.width > feature_count else X.width}; list the features in training "
                "order with expr(model, columns=[...])"
            )
        training_names = self._estimator._get_required_columns()
        if training_names is not None and training_names != self._input_columns:
            X.columns = training_names
        return X

    def _create_expr(
        self, name: str, predict: Callable[[pl.DataFrame], pl.Series], dtype: Any
    ) -> pl.Expr:
        def predict_batch(features: pl.Series) -> pl.Series:
            X = self._unpack_features(features)
            # An earlier filter cannot exclude the invalid rows, because Polars may merge it with a
            # later filter that contains this expression.
            if (is_valid := compute_valid_term_mask(X, self._term_indices)).all():
                return predict(X)
            return scatter_among_nulls(predict(X.filter(is_valid)), is_valid)

        features = self._pack_features()
        return features.map_batches(predict_batch, dtype, is_elementwise=True).alias(name)

    def _create_float_expr(self, name: str, predict: ArrayPredictor) -> pl.Expr:
        return self._create_expr(name, lambda X: pl.Series(predict(X)), pl.Float64)

    def _create_struct_expr(
        self, name: str, predict: ArrayPredictor, field_names: list[str]
    ) -> pl.Expr:
        schema = create_float_schema(name, field_names)

        def predict_struct(X: pl.DataFrame) -> pl.Series:
            return pl.from_numpy(predict(X), schema, orient="row").to_struct()

        return self._create_expr(name, predict_struct, pl.Struct(schema))

    def _get_distribution(self) -> DistributionExpr:
        estimator = self._estimator
        if not isinstance(estimator, SupportsDistribution):
            self._raise_unsupported("predict_distribution")
        if (outcome_count := estimator._get_outcome_count()) > 1:
            raise TypeError(f"this expression needs one outcome, but the model has {outcome_count}")
        return DistributionExpr(self)

    def _apply_operation(self, operation: Operation) -> DistributionExpr:
        return self._get_distribution()._apply_operation(operation)
