"""`fit`: validates the arguments, and chooses between an ordinary and a distributed fit."""

from collections.abc import Hashable
from dataclasses import replace
from numbers import Integral
from typing import Any

import dask.dataframe as dd
import numpy as np
from sklearn.base import clone, is_classifier

from densewood import _core
from densewood._estimators.base import Estimator, EstimatorT
from densewood._estimators.protocols import SupportsDistributedFit, SupportsDistribution
from densewood._input import reject_censored
from densewood.dask._columns import SpecialColumns
from densewood.dask._entities import add_entity_groups
from densewood.dask._graph import (
    collect_pilot_rows,
    fit_in_passes,
    fit_on_one_worker,
    inspect_pilot_rows,
    scan_frame,
)
from densewood.dask._scan import ScanResult
from densewood.dask._tasks import FitContext, find_entities, has_copies
from densewood.dask._types import DatasetSummary

_MIN_SAMPLE_ROWS = 1_000
_MAX_DEFAULT_SAMPLE_ROWS = 1_000_000
#: Bounds the default `sample_rows` times the number of columns.
_MAX_DEFAULT_SAMPLE_VALUES = 100_000_000


def fit(
    model: EstimatorT,
    frame: dd.DataFrame,
    target: Hashable,
    *,
    sample_weight: Hashable | None = None,
    groups: Hashable | None = None,
    sample_rows: int | None = None,
) -> EstimatorT:
    """Fit a forest on a Dask frame. Neither the client nor any worker holds a large table.

    The same seed and partitions give the same model, on any number of workers.

    Parameters
    ----------
    model : PartitionForestRegressor, PartitionForestClassifier or HonestForestRegressor
        The estimator to fit.
    frame : dask.dataframe.DataFrame
        The table. Every column that is not named below is a feature. It is read up to five times
        (eight if it has duplicated rows or entities),
        and must yield the same rows in the same order each time.
    target : str
        The outcome's column.
    sample_weight, groups : str, optional
        The columns of weights and of groups. A group may span partitions.
    sample_rows : int, optional
        Maximum number of rows that trees grow on; `max_samples` draws from these. The bins and
        the location model are fitted to a quarter as many, and a table of at most half as many is
        fitted in memory by one worker. The default is 1,000,000, or fewer for over 100 columns.

    Returns
    -------
    model
        The same estimator, fitted: an ordinary model that does not need Dask.
    """
    forest = _validate_estimator(model)
    columns = _validate_columns(frame, SpecialColumns(target, sample_weight, groups))
    sample_rows = _resolve_sample_rows(sample_rows, len(frame.columns))
    params = _build_params(forest, frame, columns)

    scan, partitions = scan_frame(frame, columns, params.seed, is_classifier(model))
    values = scan.outcome_values
    if values is None:
        raise ValueError("the frame has no rows of positive weight; a fit needs at least one")
    classes = values if is_classifier(model) else None

    row_count, unfitted = sum(scan.row_counts), clone(model).set_params(random_state=params.seed)
    if row_count <= sample_rows / 2:
        core_model = fit_on_one_worker(unfitted, columns, partitions)
    else:
        summary = _summarize_dataset(frame, columns, scan)
        context = FitContext(
            estimator=unfitted,
            n_jobs=model.n_jobs,
            columns=columns,
            params=params,
            sampler=_core.RowSampler.from_summary(params, summary, sample_rows),
            classes=classes,
            outcome_range=(values[0], values[-1]) if classes is None else (0, len(classes) - 1),
            weight_scale=max(1.0, row_count / scan.total_weight),
        )
        pilot_rows = collect_pilot_rows(context, partitions)
        if inspect_pilot_rows(has_copies, context, pilot_rows):
            columns = columns._replace(has_copies=True)
        elif _is_honest_forest(forest) and (
            entities := inspect_pilot_rows(find_entities, context, pilot_rows)
        ):
            frame, columns = add_entity_groups(frame, columns, entities, scan.row_counts)
        if columns != context.columns:
            # The rows of a group must share their roles, so those are drawn again.
            scan, partitions = scan_frame(frame, columns, params.seed, is_classifier(model))
            summary = _summarize_dataset(frame, columns, scan)
            sampler = _core.RowSampler.from_summary(params, summary, sample_rows)
            context = replace(context, columns=columns, sampler=sampler)
            pilot_rows = collect_pilot_rows(context, partitions)
        core_model = fit_in_passes(context, partitions, pilot_rows, sample_rows)
    outcome_name = columns.target if isinstance(columns.target, str) else "y"
    forest._set_distributed_result(core_model, outcome_name, classes)
    return model


def _validate_estimator(model: Estimator) -> SupportsDistributedFit:
    if not isinstance(model, SupportsDistributedFit):
        raise TypeError(
            f"a {type(model).__name__} cannot be fitted on Dask; these can: "
            "PartitionForestRegressor, PartitionForestClassifier, HonestForestRegressor"
        )
    if model.get_params().get("oob_score"):
        raise ValueError("oob_score would bring every row to the client; score held-out rows")
    return model


def _is_honest_forest(forest: SupportsDistributedFit) -> bool:
    return not is_classifier(forest) and not isinstance(forest, SupportsDistribution)


def _validate_columns(frame: Any, columns: SpecialColumns) -> SpecialColumns:
    """Return `columns`, with a list of one target replaced by its item."""
    reject_censored(columns.target, "target")
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(f"frame must be a Dask DataFrame, got a {type(frame).__name__}")
    if isinstance(columns.target, list):
        if len(columns.target) != 1:
            raise ValueError(f"a fit on Dask takes one outcome, got target={columns.target!r}")
        columns = columns._replace(target=columns.target[0])
    for parameter, name in columns.get_names().items():
        if name is None and parameter != "target":
            continue
        if not isinstance(name, str | Integral) or name not in frame.columns:
            raise ValueError(f"{parameter} must name one of the frame's columns, got {name!r}")
    return columns


def _resolve_sample_rows(sample_rows: Any, column_count: int) -> int:
    if sample_rows is None:
        default = _MAX_DEFAULT_SAMPLE_VALUES // column_count
        return int(np.clip(default, _MIN_SAMPLE_ROWS, _MAX_DEFAULT_SAMPLE_ROWS))
    if not isinstance(sample_rows, Integral) or sample_rows < _MIN_SAMPLE_ROWS:
        raise ValueError(
            f"sample_rows must be None or at least {_MIN_SAMPLE_ROWS}, got {sample_rows!r}"
        )
    return int(sample_rows)


def _build_params(
    forest: SupportsDistributedFit, frame: dd.DataFrame, columns: SpecialColumns
) -> _core.DistributedParams:
    """Return the parameters of `forest`, validated without reading any row of `frame`."""
    table = forest._read_training_table(columns.select_features(frame._meta))
    values = forest._build_distributed_params(table, str(columns.target))
    if _is_honest_forest(forest):
        params = _core.DistributedParams.for_honest_forest(values)
    elif is_classifier(forest):
        params = _core.DistributedParams.for_classifier(values)
    else:
        params = _core.DistributedParams.for_regressor(values)
    params.validate(len(table.names))
    return params


def _summarize_dataset(
    frame: dd.DataFrame, columns: SpecialColumns, scan: ScanResult
) -> DatasetSummary:
    row_count = sum(scan.row_counts)
    if scan.bucket_row_counts is None:
        return DatasetSummary(row_count, unit_count=row_count, bucket_row_counts=None)
    group_count = round(columns.select_grouping_columns(frame).nunique_approx().compute())
    return DatasetSummary(row_count, max(group_count, 1), scan.bucket_row_counts.tolist())
