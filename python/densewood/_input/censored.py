"""Recognizes a censored y, and converts it to the matrix that Rust reads."""

from typing import Any

import numpy as np
import polars as pl

from densewood._core import validate_censored

CENSORED_FIELDS = ("lower", "upper", "entry")
CENSORED_DTYPE = np.dtype([(field, np.float64) for field in CENSORED_FIELDS])


def is_censored(y: Any) -> bool:
    """Return whether `y` is from `make_censored`, or is scikit-survival's (event, time) array."""
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pl.Struct):
        return tuple(field.name for field in dtype.fields) == CENSORED_FIELDS
    return isinstance(dtype, np.dtype) and (dtype.names == CENSORED_FIELDS or _has_events(dtype))


def create_censoring_error(name: str) -> ValueError:
    """Return the error of a call that cannot use its censored argument `name`."""
    return ValueError(
        f"{name} is censored, which this call does not support. A censored outcome is accepted by "
        "fit and score of a partition regressor or of a BoostingRegressor with losses.AFT, and by "
        "log_loss, integrated_brier_score and concordance_index in densewood.metrics"
    )


def reject_censored(y: Any, name: str = "y") -> None:
    if is_censored(y):
        raise create_censoring_error(name)


def read_censored(y: Any, name: str = "y", *, excludes_time: bool = True) -> np.ndarray:
    """Return the validated lower ends, upper ends and entries of a censored `y`, as 3 columns.

    A scikit-survival row without an event outlived its time. With `excludes_time`, its lower end
    is therefore the next float.
    """
    if isinstance(y, pl.Series):
        y = y.struct.unnest().cast(pl.Float64).to_numpy(structured=True)
    if y.ndim != 1:
        raise ValueError(f"{name} must have one value for each row, got shape {y.shape}")
    if _has_events(y.dtype):
        has_event, time = (y[field] for field in y.dtype.names)
        time = time.astype(np.float64)
        lower = np.where(has_event, time, np.nextafter(time, np.inf)) if excludes_time else time
        columns = [lower, np.where(has_event, time, np.inf), np.full(len(y), -np.inf)]
    else:
        columns = [y[field] for field in CENSORED_FIELDS]
    matrix = np.ascontiguousarray(np.column_stack(columns), np.float64)
    validate_censored(name, matrix)
    return matrix


def _has_events(dtype: np.dtype) -> bool:
    return len(dtype.names or ()) == 2 and dtype[0].kind == "b" and dtype[1].kind in "fiu"
