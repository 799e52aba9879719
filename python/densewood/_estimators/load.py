"""Restores the estimator that a saved file holds."""

from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

from densewood import _core
from densewood._estimators.base import Estimator, is_fitted_attribute
from densewood._persist import Metadata, read_metadata
from densewood._pickling import set_public_module

#: An estimator's type tag is its public name. Only the module that a file needs is imported.
_MODULE_BY_ESTIMATOR_TAG = {
    "BoostingClassifier": "boosting",
    "BoostingRegressor": "boosting",
    "CausalForest": "causal",
    "CausalTree": "causal",
    "HonestForestRegressor": "honest",
    "HonestTreeRegressor": "honest",
    "PartitionForestClassifier": "partition",
    "PartitionForestRegressor": "partition",
    "PartitionTreeClassifier": "partition",
    "PartitionTreeRegressor": "partition",
}
#: What decoding can raise on JSON that this release did not write.
_DECODING_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    ArithmeticError,
    RecursionError,
)


@set_public_module("densewood")
def load(path: str | PathLike[str]) -> Any:
    """Read a model that `save` wrote, in Python or in Rust. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
        The file to read.

    Returns
    -------
    estimator
        A fitted estimator whose predictions are bitwise identical to those of the saved one.

    Raises
    ------
    ValueError
        If the file is not a model, is truncated or corrupt, or has a newer format.
    """
    data = Path(path).read_bytes()
    model_type, metadata_text = _core.read_model_type_and_metadata(data)
    try:
        metadata = read_metadata(metadata_text)
        estimator = None if metadata is None else _create_unfitted_estimator(metadata)
    except _DECODING_ERRORS as error:
        raise ValueError(
            f"the saved model's metadata is invalid, or from a newer release: {error}"
        ) from error
    if metadata is None or estimator is None:
        return _load_without_metadata(model_type, data)
    model = estimator._get_model_class(model_type).from_bytes(data)
    return estimator._set_fitted_state(model, **metadata.fitted_attributes)


def _import_estimator_class(tag: str) -> type[Estimator]:
    if tag not in _MODULE_BY_ESTIMATOR_TAG:
        raise ValueError(f"{tag!r} is not an estimator")
    return getattr(import_module(f"densewood._estimators.{_MODULE_BY_ESTIMATOR_TAG[tag]}"), tag)


def _create_unfitted_estimator(metadata: Metadata) -> Estimator:
    """Validate `metadata`, and return its estimator with the saved parameters."""
    for name in metadata.fitted_attributes:
        if not is_fitted_attribute(name):
            raise ValueError(f"{name!r} is not the name of a fitted attribute")
    return _import_estimator_class(metadata.estimator_tag)(**metadata.params)


def _load_without_metadata(model_type: str, data: bytes) -> Estimator:
    """Return an estimator with default parameters for a model that was saved from Rust."""
    candidates = [
        cls
        for cls in map(_import_estimator_class, _MODULE_BY_ESTIMATOR_TAG)
        if model_type == cls._get_model_class(model_type).MODEL_TYPE
    ]
    model = candidates[0]._get_model_class(model_type).from_bytes(data) if candidates else None
    for cls in candidates:
        if (estimator := cls._create_from_model(model)) is not None:
            return estimator
    raise ValueError(f"the saved model has the type {model_type!r}, which this release cannot read")
