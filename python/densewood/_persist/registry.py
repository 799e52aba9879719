"""The type tags that identify the package's classes in a saved file.

A tag is part of the format: it does not change when its class is renamed or moved.
"""

from densewood import losses
from densewood._outcome_types import Categorical, Continuous, Integer

#: The dataclasses that a parameter can hold. Reading a file constructs no other class of ours.
PARAMETER_CLASS_BY_TAG: dict[str, type] = {
    "categorical_outcome": Categorical,
    "continuous_outcome": Continuous,
    "integer_outcome": Integer,
    "absolute_error_loss": losses.AbsoluteError,
    "aft_loss": losses.AFT,
    "gamma_loss": losses.Gamma,
    "huber_loss": losses.Huber,
    "logistic_loss": losses.Logistic,
    "poisson_loss": losses.Poisson,
    "quantile_loss": losses.Quantile,
    "squared_error_loss": losses.SquaredError,
    "tweedie_loss": losses.Tweedie,
}
TAG_BY_PARAMETER_CLASS = {cls: tag for tag, cls in PARAMETER_CLASS_BY_TAG.items()}
