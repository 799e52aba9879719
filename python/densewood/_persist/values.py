"""Encodes Python values as JSON. A value that JSON lacks is an object whose one key is its type.

Decoding constructs only built-in values, NumPy arrays and scalars, four scalar classes of pandas
and the classes in the registry, so it runs no code from a file.
"""

import copy
import dataclasses
import datetime
import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from importlib import import_module
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from densewood._input import convert_to_mapping
from densewood._persist.registry import PARAMETER_CLASS_BY_TAG, TAG_BY_PARAMETER_CLASS
from densewood._runtime import resolve_seed
from densewood.losses import Unsaved

#: `datetime` precedes `date`, which is its base class.
_ISO_FORMAT_CLASSES: dict[str, Any] = {
    "datetime": datetime.datetime,
    "date": datetime.date,
    "time": datetime.time,
}
#: For each scalar class of pandas, a function that returns a value's constructor arguments.
_PANDAS_ARGUMENT_GETTERS: dict[str, Callable[[Any], list[Any]]] = {
    "Timestamp": lambda value: [value.isoformat()],
    "Timedelta": lambda value: [value.to_numpy()],
    "Period": lambda value: [None, value.freqstr, value.ordinal],
    "Interval": lambda value: [value.left, value.right, value.closed],
}
#: For each type with no decoder of its own, a function from its decoded content to its value.
_CONSTRUCTORS: dict[str, Callable[[Any], Any]] = {
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "dict": dict,
    "float": float,
    "longdouble": np.longdouble,
    "scalar": lambda array: array[()],
    "timedelta": lambda fields: datetime.timedelta(*fields),
    "tuple": tuple,
    "unsaved": Unsaved,
}
_SUPPORTED_DTYPE_KINDS = "biufmMOSU"


def encode_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the encoding of each parameter in `values`, by name."""
    return {name: encode_value(value) for name, value in values.items()}


def decode_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of each encoded field, by name."""
    return {name: _decode_value(encoded) for name, encoded in fields.items()}


def encode_value(value: Any, fitted_attribute: str | None = None) -> Any:
    """Return `value` as built-in values that `json` can write.

    `fitted_attribute` names the attribute that holds `value`, and is `None` for a parameter. An
    unsupported object raises a `TypeError` in an attribute, and becomes `Unsaved` in a parameter.
    """
    if isinstance(value, np.ndarray) and value.dtype.kind in _SUPPORTED_DTYPE_KINDS:
        items = value.astype(np.int64) if value.dtype.kind in "mM" else value
        return {"array": [value.dtype.str, encode_value(items.tolist(), fitted_attribute)]}
    if isinstance(value, np.datetime64 | np.timedelta64):
        return {"scalar": encode_value(np.array(value))}
    if isinstance(value, np.longdouble):
        return {"longdouble": np.format_float_scientific(value)}
    if isinstance(value, np.generic) and value.dtype.kind in _SUPPORTED_DTYPE_KINDS:
        return encode_value(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, tuple):
        return {"tuple": encode_value(list(value), fitted_attribute)}
    if (mapping := convert_to_mapping(value)) is not None:
        return {"dict": [encode_value(list(item), fitted_attribute) for item in mapping.items()]}
    if isinstance(value, list) or (isinstance(value, Iterable) and fitted_attribute is None):
        return [encode_value(item, fitted_attribute) for item in value]
    return _encode_instance(value, fitted_attribute)


def _encode_instance(value: Any, fitted_attribute: str | None) -> Any:
    cls = type(value)
    class_name = cls.__name__
    if class_name in _PANDAS_ARGUMENT_GETTERS and cls is getattr(get_pandas(), class_name, None):
        arguments = _PANDAS_ARGUMENT_GETTERS[class_name](value)
        return {"pandas": [class_name, encode_value(arguments, fitted_attribute)]}
    for type_name, time_class in _ISO_FORMAT_CLASSES.items():
        if isinstance(value, time_class):
            return {type_name: value.isoformat()}
    if isinstance(value, datetime.timedelta):
        return {"timedelta": [value.days, value.seconds, value.microseconds]}
    if isinstance(value, Decimal):
        return {"decimal": str(value)}
    if cls in TAG_BY_PARAMETER_CLASS:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"object": [TAG_BY_PARAMETER_CLASS[cls], encode_fields(fields)]}
    if fitted_attribute is not None:
        raise TypeError(
            f"{fitted_attribute} holds a {class_name}, which a saved file cannot store; use pickle"
        )
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return resolve_seed(copy.deepcopy(value))  # The seed that the next fit would draw.
    return {"unsaved": value.name if isinstance(value, Unsaved) else class_name}


def _decode_value(encoded: Any) -> Any:
    if isinstance(encoded, list):
        return [_decode_value(item) for item in encoded]
    if not isinstance(encoded, dict):
        return encoded
    ((type_name, content),) = encoded.items()
    if type_name in _ISO_FORMAT_CLASSES:
        return _ISO_FORMAT_CLASSES[type_name].fromisoformat(content)
    if type_name == "array":
        return _decode_array(*content)
    if type_name == "object":
        return _decode_parameter_object(*content)
    if type_name == "pandas":
        return _decode_pandas_scalar(*content)
    return _CONSTRUCTORS[type_name](_decode_value(content))


def _decode_array(dtype: str, items: Any) -> np.ndarray:
    dtype_kind = np.dtype(dtype).kind
    if dtype_kind not in _SUPPORTED_DTYPE_KINDS:
        raise ValueError(f"arrays of dtype {dtype} are not supported")
    is_vector = isinstance(items, list) and not any(isinstance(item, list) for item in items)
    if dtype_kind == "O" and is_vector:
        return np.fromiter(_decode_value(items), object)  # A tuple is one label, not a row.
    # The items determine the string length, so that a small file cannot force a large allocation.
    return np.array(_decode_value(items), dtype=dtype_kind if dtype_kind in "SU" else dtype)


def _decode_pandas_scalar(class_name: str, arguments: list[Any]) -> Any:
    if class_name not in _PANDAS_ARGUMENT_GETTERS:
        raise ValueError(f"pandas.{class_name} is not a supported label class")
    return getattr(import_module("pandas"), class_name)(*_decode_value(arguments))


def _decode_parameter_object(tag: str, fields: dict[str, Any]) -> Any:
    if tag not in PARAMETER_CLASS_BY_TAG:
        raise ValueError(f"{tag!r} is not the type tag of a parameter class")
    return PARAMETER_CLASS_BY_TAG[tag](**decode_fields(fields))
