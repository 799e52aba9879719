"""Takes the treatment and the propensity out of X, and encodes a treatment's two labels."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from densewood._input.buffers import ColumnBuffer, LabelBuffer, get_missing_mask
from densewood._input.table import Table
from densewood._input.vectors import (
    RowInfo,
    convert_to_floats,
    get_included_mask,
    reject_invalid_rows,
)

#: A label that is one of these, in any letter case, is the control arm by default.
_CONTROL_LABELS = ("control", "placebo", "untreated")
_MAX_LISTED_LABELS = 5


class CausalRows(NamedTuple):
    """The arguments of a causal model's fit or evaluation, as Rust reads them."""

    table: Table
    y: np.ndarray
    treatment_name: str
    treatments: np.ndarray
    constant_propensity: float | None
    propensities: np.ndarray | None
    row_info: RowInfo


def get_column(table: Table, index: int) -> ColumnBuffer:
    """Return the buffer of one column of `table`."""
    buffers: Sequence[Any] = table.buffers
    return buffers[0][:, index] if _is_matrix(buffers[0]) else buffers[index]


def drop_columns(table: Table, indices: Collection[int]) -> Table:
    """Return `table` without the columns at `indices`."""
    kept = [index for index in range(len(table.names)) if index not in indices]
    if not kept:
        raise ValueError(
            f"X has only the columns {table.names} (n_features={len(indices)}); add a feature"
        )
    new_indices = {index: new_index for new_index, index in enumerate(kept)}
    first: Any = table.buffers[0]
    return table._replace(
        names=[table.names[index] for index in kept],
        buffers=[first.take(kept, axis=1)]
        if _is_matrix(first)
        else [table.buffers[index] for index in kept],
        categorical_indices=tuple(
            new_indices[index] for index in table.categorical_indices if index in new_indices
        ),
        level_orders=tuple(
            (new_indices[index], order)
            for index, order in table.level_orders
            if index in new_indices
        ),
    )


def _is_matrix(buffer: object) -> bool:
    return isinstance(buffer, np.ndarray) and buffer.ndim == 2


class TreatmentColumn:
    """The treatments of some rows: numbers, or else labels. Rows of weight 0 are ignored."""

    def __init__(self, table: Table, index: int, weights: np.ndarray | None) -> None:
        buffer = get_column(table, index)
        self._name = f"the treatment {table.names[index]!r}"
        self._is_categorical = index in table.categorical_indices
        self._level_order = dict(table.level_orders).get(index, [])
        self._is_included = get_included_mask(table.row_count, weights)
        self._levels: list[str] | None = None
        try:
            self._values = convert_to_floats(buffer, self._name)
        except ValueError:
            if not isinstance(buffer, LabelBuffer):
                raise
            self._levels = buffer.levels
            self._values = np.where(get_missing_mask(buffer), np.nan, buffer.codes)
        reject_invalid_rows(np.isnan(self._values) & self._is_included, self._name)

    def find_labels(self, control: Any) -> list[Any] | None:
        """Return the control and the treated label, or `None` for a continuous treatment."""
        labels = self._list_labels()
        if len(labels) == 1:
            raise ValueError(
                f"{self._name} is constant: it is {labels[0]!r} in all n_samples="
                f"{self._is_included.sum()} rows; an effect requires rows with different treatments"
            )
        if len(labels) != 2:
            if labels and (self._levels is not None or self._is_categorical or control is not None):
                listed = ", ".join(map(repr, labels[:_MAX_LISTED_LABELS]))
                raise ValueError(
                    f"{self._name} has {len(labels)} labels ({listed}"
                    f"{', ...' * (len(labels) > _MAX_LISTED_LABELS)}), but an effect compares two; "
                    "fit one model for each treatment, on its rows and the control rows"
                )
            return None
        if control is None:
            return sorted(labels, key=lambda label: str(label).casefold() not in _CONTROL_LABELS)
        if self._levels is None and isinstance(control, str):
            with suppress(ValueError):
                control = float(control)
        if control not in labels:
            raise ValueError(f"control must be one of {labels} in {self._name}, got {control!r}")
        return sorted(labels, key=lambda label: label != control)

    def encode(self, labels: Sequence[Any] | None) -> np.ndarray:
        """Return each row's index into the two `labels`, or its number if there are none."""
        if labels is None:
            if self._levels is not None:
                raise ValueError(f"{self._name} held numbers in the fit, but holds strings")
            return self._values
        if unknown := [label for label in self._list_labels() if label not in labels]:
            raise ValueError(f"{self._name} has {unknown[0]!r}, but the fit had only {labels}")
        if self._levels is None:
            return (self._values == labels[1]).astype(float)
        treated_codes = [code for code, level in enumerate(self._levels) if level == labels[1]]
        return np.isin(self._values, treated_codes).astype(float)

    def _list_labels(self) -> list[Any]:
        """Return the distinct values in increasing order, with whole numbers as integers."""
        values = np.unique(self._values[self._is_included]).tolist()
        if self._levels is None:
            return [int(value) if value.is_integer() else value for value in values]
        labels = {self._levels[int(code)] for code in values}
        if self._level_order and labels <= set(self._level_order):
            return sorted(labels, key=self._level_order.index)
        return sorted(labels, key=lambda label: (label.casefold(), label))
