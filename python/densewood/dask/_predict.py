"""Lazy predictions, one partition at a time."""

from collections.abc import Sequence
from typing import Any

import dask.dataframe as dd
import numpy as np
from dask.delayed import delayed
from sklearn.utils.validation import check_is_fitted

from densewood._estimators.base import Estimator
from densewood._estimators.protocols import SupportsQuantiles


def predict_frame(
    model: Estimator, frame: dd.DataFrame, quantiles: Sequence[float] = ()
) -> dd.DataFrame:
    """Predict for each row of a Dask frame, lazily. The model is sent to each worker once.

    Parameters
    ----------
    model : estimator
        Any fitted estimator of this package. Fitting it again does not change the result.
    frame : dask.dataframe.DataFrame
        The rows. A model fitted on named columns reads only those.
    quantiles : sequence of float, default=()
        Quantile levels, for a partition regressor.

    Returns
    -------
    dask.dataframe.DataFrame
        With the frame's index and partitions. The columns are those of the model's own
        `predict_frame`: `price_mean`, `price_q0.1`, or `species_mode`, `species_p_adelie`. Honest
        models return `price_mean` and `price_std_error`. Boosting names its outcome `y`.
    """
    if not isinstance(model, Estimator):
        raise TypeError(f"predict_frame takes a densewood estimator, got a {type(model).__name__}")
    if not isinstance(frame, dd.DataFrame):
        raise TypeError(f"frame must be a Dask DataFrame, got a {type(frame).__name__}")
    check_is_fitted(model)
    if np.size(quantiles) and not isinstance(model, SupportsQuantiles):
        raise ValueError(f"a {type(model).__name__} has no quantiles; use a partition regressor")
    if (columns := model._get_required_columns()) is not None:
        frame = frame[[name for name in frame.columns if str(name) in columns]]
    predictor = _PartitionPredictor(model, quantiles)
    meta = predictor.predict(frame._meta)
    # As a task of its own, the model is sent to each worker once, not with every partition.
    return frame.map_partitions(_predict_partition, delayed(predictor, traverse=False), meta=meta)


class _PartitionPredictor:
    """A snapshot of a fitted model, and the quantile levels to predict."""

    def __init__(self, model: Estimator, quantiles: Sequence[float]) -> None:
        # Dask runs partitions concurrently, so each takes one thread unless `n_jobs` is set.
        self.model = model._copy_for_prediction().set_params(n_jobs=model.n_jobs or 1)
        self.quantiles = np.array(quantiles)

    def predict(self, partition: Any) -> Any:
        summary = self.model._predict_summary(partition, self.quantiles)
        return summary.to_pandas().set_axis(partition.index)


def _predict_partition(partition: Any, predictor: _PartitionPredictor) -> Any:
    return predictor.predict(partition)
