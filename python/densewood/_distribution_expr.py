"""Polars expressions for statistics of a predicted distribution, after any operations on it."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import polars as pl

from densewood._core import Operator
from densewood._distributions.operations import Operation, OperationsMixin
from densewood._distributions.query import validate_coverage
from densewood._distributions.univariate import Distribution
from densewood._estimators.term_columns import compute_valid_term_mask
from densewood._input.from_polars import select_exact_column
from densewood._pickling import add_state_version, split_state_version

#: A distribution stores every row's masses, so a long frame is evaluated in blocks of this size.
_BLOCK_ROWS = 2**15
INTERVAL_FIELDS = ["low", "high"]

#: An expression, a column name or a number.
Points = pl.Expr | str | float


class _ModelInputs(Protocol):
    """The part of `ModelExpr` that passes a frame's columns to its model."""

    _estimator: Any
    _term_indices: dict[str, int | None]

    def _pack_features(self) -> pl.Expr: ...

    def _unpack_features(self, features: pl.Series) -> pl.DataFrame: ...


class DistributionExpr(OperationsMixin["DistributionExpr"]):
    """A model's predicted distribution after operations, such as `(expr(model) - 500).clip(0)`.

    Operands and points are expressions, column names or numbers. A result is null in a row where
    one of them is missing.
    """

    def __init__(self, model: _ModelInputs, operations: Sequence[Operation] = ()) -> None:
        self._model = model
        self._operations = tuple(operations)

    def mean(self) -> pl.Expr:
        """Return the mean."""
        return self._create_expr("mean", Distribution.mean)

    def std(self) -> pl.Expr:
        """Return the standard deviation."""
        return self._create_expr("std", Distribution.std)

    def quantile(self, q: float | Sequence[float]) -> pl.Expr:
        """Return the quantile at level `q`; for multiple levels, a struct of `q0.1`, `q0.9`, ..."""
        levels = np.atleast_1d(q).tolist()
        names = [f"q{level}" for level in levels]
        if np.ndim(q) == 0:
            return self._create_expr(names[0], lambda rows: rows.ppf(levels[0]))
        return self._create_expr("quantiles", lambda rows: rows.quantile(levels), field_names=names)

    def interval(self, coverage: float = 0.9) -> pl.Expr:
        """Return the central interval, as a struct of `low` and `high`."""
        coverage = validate_coverage(coverage)
        return self._create_expr(
            "interval", lambda rows: rows.interval(coverage), field_names=INTERVAL_FIELDS
        )

    def cdf(self, y: Points) -> pl.Expr:
        """Return P(Y ≤ y)."""
        return self._create_expr("cdf", Distribution.cdf, [y])

    def sf(self, y: Points) -> pl.Expr:
        """Return P(Y > y)."""
        return self._create_expr("sf", Distribution.sf, [y])

    def logpdf(self, y: Points) -> pl.Expr:
        """Return the log density at `y`."""
        return self._create_expr("logpdf", Distribution.logpdf, [y])

    def __getstate__(self) -> dict[str, Any]:
        operations = [
            (str(operator).removeprefix("Operator."), operands, closed)
            for operator, operands, closed in self._operations
        ]
        return add_state_version({"model": self._model, "operations": operations})

    def __setstate__(self, state: dict[str, Any]) -> None:
        _, entries = split_state_version(state)
        operations = [
            Operation(getattr(Operator, name), operands, closed)
            for name, operands, closed in entries["operations"]
        ]
        DistributionExpr.__init__(self, entries["model"], operations)

    def _apply_operation(self, operation: Operation) -> "DistributionExpr":
        for operand in operation.operands:
            if not (isinstance(operand, pl.Expr) or np.isscalar(operand)):
                raise TypeError(
                    "an operand must be an expression, a column name or a number, got a "
                    f"{type(operand).__name__}"
                )
        return DistributionExpr(self._model, [*self._operations, operation])

    def _evaluate_block(
        self, X: pl.DataFrame, arguments: np.ndarray, evaluate: Callable[..., np.ndarray]
    ) -> np.ndarray:
        """`arguments` has a column for each operand in order, and then those of `evaluate`."""
        distribution, columns = self._model._estimator.predict_distribution(X), iter(arguments.T)
        for operation in self._operations:
            operands = tuple(next(columns) for _ in operation.operands)
            distribution = distribution._apply_operation(operation._replace(operands=operands))
        return evaluate(distribution, *columns)

    def _create_expr(
        self,
        name: str,
        evaluate: Callable[..., np.ndarray],
        points: Sequence[Points] = (),
        field_names: list[str] | None = None,
    ) -> pl.Expr:
        """Return an expression for `evaluate(distribution, *points)`; a struct if it has fields."""
        schema = None if field_names is None else create_float_schema(name, field_names)

        def evaluate_batch(batch: pl.Series) -> pl.Series:
            fields = batch.struct.unnest()
            X = self._model._unpack_features(fields["features"])
            arguments = fields.drop("features").to_numpy().reshape(len(X), fields.width - 1)
            is_valid = compute_valid_term_mask(X, self._model._term_indices)
            is_valid &= ~np.isnan(arguments).any(axis=1)
            if not is_valid.all():
                X, arguments = X.filter(is_valid), arguments[is_valid]
            starts = range(0, max(len(X), 1), _BLOCK_ROWS)
            blocks = [slice(start, start + _BLOCK_ROWS) for start in starts]
            results = np.concatenate(
                [self._evaluate_block(X[rows], arguments[rows], evaluate) for rows in blocks]
            )
            if schema is None:
                return scatter_among_nulls(pl.Series(results), is_valid)
            struct = pl.from_numpy(results, schema, orient="row").to_struct()
            return scatter_among_nulls(struct, is_valid)

        operands = [operand for operation in self._operations for operand in operation.operands]
        arguments: dict[str, Any] = {
            f"argument{index}": _convert_to_float_expr(argument)
            for index, argument in enumerate([*operands, *points])
        }
        inputs = pl.struct(features=self._model._pack_features(), **arguments)
        dtype = pl.Float64() if schema is None else pl.Struct(schema)
        return inputs.map_batches(evaluate_batch, dtype, is_elementwise=True).alias(name)


def _convert_to_float_expr(argument: Points) -> pl.Expr:
    if isinstance(argument, str):
        argument = select_exact_column(argument)
    return (argument if isinstance(argument, pl.Expr) else pl.lit(argument)).cast(pl.Float64)


def create_float_schema(name: str, field_names: list[str]) -> pl.Schema:
    """Return the schema of the struct `name`, which has a `Float64` for each of `field_names`."""
    schema = pl.Schema(dict.fromkeys(field_names, pl.Float64()))
    if len(schema) != len(field_names):
        raise ValueError(f"the fields of {name} must be distinct, got {field_names}")
    return schema


def scatter_among_nulls(results: pl.Series, is_valid: np.ndarray) -> pl.Series:
    """Return `results` at the rows where `is_valid` is true, and null in the other rows."""
    if len(results) == len(is_valid):
        return results
    indices = np.where(is_valid, np.cumsum(is_valid) - 1, len(results))
    return results.extend_constant(None, 1).gather(indices)
