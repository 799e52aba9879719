"""Converts the metadata document of an earlier version to the current version."""

from typing import Any

METADATA_VERSION = 2

#: Version 1 identifies a class by its module path and name. This table is frozen.
_TAG_BY_V1_PATH = {
    "densewood._kinds.Categorical": "categorical_outcome",
    "densewood._kinds.Continuous": "continuous_outcome",
    "densewood._kinds.Integer": "integer_outcome",
    "densewood.losses.AbsoluteError": "absolute_error_loss",
    "densewood.losses.Gamma": "gamma_loss",
    "densewood.losses.Huber": "huber_loss",
    "densewood.losses.Logistic": "logistic_loss",
    "densewood.losses.Poisson": "poisson_loss",
    "densewood.losses.Quantile": "quantile_loss",
    "densewood.losses.SquaredError": "squared_error_loss",
    "densewood.losses.Tweedie": "tweedie_loss",
}


def migrate_document(document: dict[str, Any]) -> dict[str, Any]:
    """Return the parsed JSON `document` in the current version. Version 1 has no `version` key."""
    version = document.get("version", 1)
    if version == 1:
        return _replace_module_paths(document)
    if version != METADATA_VERSION:
        raise ValueError(f"version must be from 1 to {METADATA_VERSION}, got {version!r}")
    return document


def _replace_module_paths(node: Any) -> Any:
    """Replace each `{"object": [module, class, fields]}` by `{"object": [tag, fields]}`."""
    if isinstance(node, list):
        return [_replace_module_paths(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.keys() != {"object"}:
        return {key: _replace_module_paths(value) for key, value in node.items()}
    module_name, class_name, fields = node["object"]
    path = f"{module_name}.{class_name}"
    if path not in _TAG_BY_V1_PATH:
        raise ValueError(f"{path} is not a parameter class")
    return {"object": [_TAG_BY_V1_PATH[path], _replace_module_paths(fields)]}
