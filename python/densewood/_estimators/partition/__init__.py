"""Partition trees and forests."""

from densewood._estimators.partition.estimators import (
    PartitionForestClassifier,
    PartitionForestRegressor,
    PartitionTreeClassifier,
    PartitionTreeRegressor,
)

__all__ = [
    "PartitionForestClassifier",
    "PartitionForestRegressor",
    "PartitionTreeClassifier",
    "PartitionTreeRegressor",
]
