"""Reads the targets and builds the predictions of a partition regressor with multiple outcomes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from densewood import _core
from densewood._core import OutcomeDomain, Statistic
from densewood._distributions.query import Query
from densewood._estimators.summaries import create_numeric_summary
from densewood._input import RowInfo, Table, encode_classes, format_label, read_class_outcome
from densewood._input.joint_outcomes import (
    ClassTarget,
    NumericTarget,
    OutcomeVariable,
    Target,
    match_outcome_columns,
)
from densewood._input.vectors import list_named_columns
from densewood._outcome_types import AUTO_OUTCOME, OutcomeSpec, OutcomeType, create_outcome_type
from densewood._runtime import RunOptions


def read_targets(
    y: Any,
    values_by_name: Mapping[str, np.ndarray | None],
    specs: Sequence[OutcomeSpec],
    row_info: RowInfo,
) -> tuple[list[Target], list[OutcomeVariable]]:
    """Return the targets of a fit and their variables, given `read_outcome_columns(y)`.

    A column is categorical if it holds strings, or if its entry in `specs` declares it so.
    """
    targets: list[Target] = []
    variables = []
    for (name, column), spec in zip(list_named_columns(y, "y"), specs, strict=True):
        values = values_by_name[name]
        if values is not None and spec.domain != OutcomeDomain.CATEGORICAL:
            targets.append(NumericTarget(name, values, spec))
            variables.append(OutcomeVariable(name))
        elif spec.domain in (OutcomeDomain.AUTO, OutcomeDomain.CATEGORICAL):
            _, codes, classes = read_class_outcome(column, row_info.weights, name)
            targets.append(ClassTarget(name, codes, list(map(format_label, classes))))
            variables.append(OutcomeVariable(name, classes.tolist()))
        else:
            domain = "integer" if spec.domain == OutcomeDomain.INTEGER else "continuous"
            raise ValueError(f"{name} holds strings, but it is declared {domain}")
    return targets, variables


def read_fitted_targets(
    variables: Sequence[OutcomeVariable], y: Any, row_info: RowInfo
) -> list[Target]:
    """Return the values in `y` of a fitted model's `variables`, with the fitted class codes."""
    targets: list[Target] = []
    for variable, column in zip(variables, match_outcome_columns(variables, y), strict=True):
        name, labels = variable
        if labels:
            codes = encode_classes(column, np.array(labels, object), row_info.weights, name)
            targets.append(ClassTarget(name, codes, list(map(format_label, labels))))
        else:
            targets.append(NumericTarget(name, variable.encode_values(column), AUTO_OUTCOME))
    return targets


def create_outcome_attributes(variables: Sequence[OutcomeVariable]) -> dict[str, Any]:
    """Return the fitted attributes that record the names and labels of `variables`."""
    return {
        "outcome_names_": [name for name, _ in variables],
        "outcome_labels_": {name: labels for name, labels in variables if labels},
    }


def get_outcome_types(model: _core.JointRegressor) -> dict[str, OutcomeType]:
    pairs = zip(model.variables, model.outcomes, strict=True)
    return {name: create_outcome_type(fields) for (name, _), fields in pairs}


def predict_means(model: _core.JointRegressor, table: Table, options: RunOptions) -> np.ndarray:
    """Return the means of the outcomes, which must all be numeric, of shape (rows, outcomes)."""
    variables = model.variables
    for name, labels in variables:
        if labels:
            raise ValueError(
                f"predict returns means, but {name!r} is categorical; use predict_frame for means "
                "and modes, or predict_distribution"
            )
    return model.predict_mean(table, options).reshape(table.row_count, len(variables))


def predict_summary(
    model: _core.JointRegressor,
    variables: Sequence[OutcomeVariable],
    table: Table,
    levels: np.ndarray,
    options: RunOptions,
) -> pl.DataFrame:
    """Return each numeric outcome's mean and quantiles at `levels`, and each other one's mode."""
    queries = [(variable.name, _create_summary_query(variable, levels)) for variable in variables]
    marginal_results = model.predict_marginals(table, queries, options)
    columns: list[pl.Series] = []
    for variable, results in zip(variables, marginal_results, strict=True):
        if variable.labels:
            modes = variable.decode_values(results.argmax(axis=1))
            columns.append(modes.alias(f"{variable.name}_mode"))
        else:
            columns += create_numeric_summary(variable.name, levels, results).get_columns()
    return pl.DataFrame(columns)


def _create_summary_query(variable: OutcomeVariable, levels: np.ndarray) -> Query:
    if variable.labels:
        return Query(Statistic.PDF_GRID, np.arange(len(variable.labels), dtype=float))
    return Query(Statistic.MEAN_AND_QUANTILES, levels)
