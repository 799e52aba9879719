"""The partition forest as a skpro probabilistic regressor, which sktime's forecasters accept too.

It requires skpro, the `skpro` extra.
"""

try:
    import skpro  # noqa: F401
except ImportError as error:
    raise ImportError(
        "densewood.skpro requires skpro; install it with `pip install skpro`"
    ) from error

from densewood.skpro._distribution import PartitionDistribution
from densewood.skpro._regressor import PartitionForestRegressor

__all__ = ["PartitionDistribution", "PartitionForestRegressor"]
