"""Keeps pickles independent of the private layout, with public module paths and versioned states.

A state holds built-in values and public objects only. To change one, increment `STATE_VERSION` and
migrate the earlier versions in `__setstate__`.
"""

from collections.abc import Callable
from typing import Any, TypeVar

ObjectT = TypeVar("ObjectT")

STATE_VERSION = 2
#: A state without this key has version 1.
_VERSION_KEY = "_densewood_state_version"


def set_public_module(module_name: str) -> Callable[[ObjectT], ObjectT]:
    """Return a decorator that makes pickles refer to a class or function in `module_name`."""

    def set_module(definition: ObjectT) -> ObjectT:
        definition.__module__ = module_name
        return definition

    return set_module


def add_state_version(state: dict[str, Any]) -> dict[str, Any]:
    """Return a copy of `state` that records the current version."""
    return {**state, _VERSION_KEY: STATE_VERSION}


def split_state_version(state: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """Return the version of `state`, and a copy of its other entries."""
    entries = dict(state)
    version = entries.pop(_VERSION_KEY, 1)
    if version > STATE_VERSION:
        raise ValueError(
            f"the pickle has state version {version}, but this release reads versions up to "
            f"{STATE_VERSION}; upgrade densewood"
        )
    return version, entries


def copy_attributes(instance: ObjectT) -> ObjectT:
    """Return a shallow copy, for `__copy__`: the default would serialize it in `__getstate__`."""
    duplicate = object.__new__(type(instance))
    vars(duplicate).update(vars(instance))
    return duplicate
