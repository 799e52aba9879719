"""Gradient boosting whose leaf values minimize the loss exactly."""

from densewood._estimators.boosting.classifier import BoostingClassifier
from densewood._estimators.boosting.regressor import BoostingRegressor

__all__ = ["BoostingClassifier", "BoostingRegressor"]
