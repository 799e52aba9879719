"""Fit forests on a Dask frame that is too large for one machine, and predict on one lazily.

This needs the `dask` extra. Work runs on Dask's current scheduler, such as a `distributed.Client`.
"""

try:
    import dask.dataframe  # noqa: F401
except ImportError as error:
    raise ImportError(
        "densewood.dask requires Dask; install it with `pip install 'dask[dataframe,distributed]'`"
    ) from error

from densewood.dask._fit import fit
from densewood.dask._predict import predict_frame

__all__ = ["fit", "predict_frame"]
