"""Generates the Parameters and Attributes sections of the estimators' docstrings.

Each parameter is described once, in its family's table, and its default is read from the class.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, NamedTuple, TypeVar

ClassT = TypeVar("ClassT", bound=type[Any])

_LINE_WIDTH = 88


class Entry(NamedTuple):
    """The type and the description of a parameter or an attribute."""

    type_name: str
    description: str


_COMMON_PARAMETERS = {
    "max_bins": Entry("int", "The maximum number of bins of a feature."),
    "categorical_features": Entry(
        "list of str, int or bool, or None",
        "The columns to treat as unordered categories even if they hold or denote numbers or "
        "times: names, indices or a mask.",
    ),
    "random_state": Entry(
        "int, RandomState, Generator or None",
        "The seed of every random draw. The same seed returns a bitwise identical model.",
    ),
    "n_jobs": Entry(
        "int or None",
        "The number of threads; None uses every available core. Results do not depend on it.",
    ),
    "verbose": Entry(
        "bool or None",
        "Whether to show a progress bar. None shows one during a long fit, in a terminal or a "
        "notebook.",
    ),
}
_COMMON_ATTRIBUTES = {
    "n_features_in_": Entry("int", "The number of columns in X."),
    "feature_names_in_": Entry("ndarray of str", "The names of X's columns, if it had any."),
}


def document_estimator(
    parameters: Mapping[str, Entry], attributes: Mapping[str, Entry]
) -> Callable[[ClassT], ClassT]:
    """Return a decorator that inserts the sections before a dataclass docstring's Examples.

    The entries common to all estimators are added to `parameters` and `attributes`. A parameter
    that the class lacks is skipped, so that a family can share one table.
    """

    def insert_sections(cls: ClassT) -> ClassT:
        defaults = {field.name: field.default for field in fields(cls)}
        parameter_text = "".join(
            _format_entry(f"{name} : {entry.type_name}, default={defaults[name]!r}", entry)
            for name, entry in {**parameters, **_COMMON_PARAMETERS}.items()
            if name in defaults
        )
        attribute_text = "".join(
            _format_entry(f"{name} : {entry.type_name}", entry)
            for name, entry in {**_COMMON_ATTRIBUTES, **attributes}.items()
        )
        sections = (
            f"Parameters\n----------\n{parameter_text}\nAttributes\n----------\n{attribute_text}\n"
        )
        docstring = inspect.cleandoc(cls.__doc__ or "")
        cls.__doc__ = docstring.replace("Examples\n", f"{sections}Examples\n", 1)
        return cls

    return insert_sections


def _format_entry(heading: str, entry: Entry) -> str:
    body = textwrap.fill(
        entry.description, _LINE_WIDTH, initial_indent="    ", subsequent_indent="    "
    )
    return f"{heading}\n{body}\n"
