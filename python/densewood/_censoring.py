"""The constructor of a censored outcome, and the score that estimators give one."""

from typing import Any

import numpy as np

from densewood import _core
from densewood._input import (
    is_scalar,
    read_floats,
    read_outcome_array,
    read_points,
    validate_row_alignment,
)
from densewood._input.censored import CENSORED_DTYPE, read_censored
from densewood._input.observed import read_metric_weights
from densewood._pickling import set_public_module


@set_public_module("densewood")
def make_censored(lower: Any, upper: Any, entry: Any = None) -> np.ndarray:
    """Return a y whose rows are known only to lie in a range, or were observed only above a limit.

    Each argument is an array or a series with one value for each row, or a number for all rows.

    Parameters
    ----------
    lower, upper : array-like or float
        The ends of the range, both inclusive. Equal ends are an exact value, and an infinite end
        is open: `upper=inf` is right censoring, and `lower=-inf` is left censoring.
    entry : array-like or float, optional
        Left truncation: the row is in the data only because its outcome exceeded this, as a claim
        exceeds its deductible. Use `-inf` for a row that is not truncated.

    Returns
    -------
    ndarray of shape (rows,)
        A structured array with the fields `lower`, `upper` and `entry`, which splitters can index.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> sales, stock = np.array([3, 8, 5]), np.array([10, 8, 6])
    >>> y = dw.make_censored(sales, np.where(sales < stock, sales, np.inf))
    >>> y["upper"]
    array([ 3., inf,  5.])
    """
    arguments = {"lower": lower, "upper": upper, "entry": -np.inf if entry is None else entry}
    validate_row_alignment(**arguments)
    columns = {name: read_points(values, name) for name, values in arguments.items()}
    lengths = {name: len(columns[name]) for name in columns if not is_scalar(arguments[name])}
    if len(set(lengths.values())) != 1:
        raise ValueError(
            "lower, upper and entry must have one value for each row, or be numbers beside one "
            f"that does; got the lengths {lengths}"
        )
    y = np.empty(max(lengths.values()), CENSORED_DTYPE)
    for name, column in columns.items():
        y[name] = column
    read_censored(y)
    return y


def compute_concordance(y: Any, predicted: Any, sample_weight: Any) -> float:
    """Return the concordance index of `predicted`, one number for each row of `y`."""
    outcomes = read_outcome_array(y, as_censored=True)
    weights = read_metric_weights(sample_weight, len(outcomes))
    return _core.compute_concordance(outcomes, read_floats(predicted, "predicted"), weights)
