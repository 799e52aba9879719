"""The parameter `monotonic_cst`, which boosting and partition models share."""

from typing import Any

import numpy as np

from densewood._input import Table, convert_to_mapping

#: The end of the first sentence of the parameter's description.
CONSTRAINT_FORMATS = (
    "and -1 where they must be non-increasing: a dict by name or index, a pandas series by name, "
    "or a list with an entry for each column (0 is unconstrained)."
)


def resolve_monotonic_constraints(monotonic_cst: Any, table: Table) -> Any:
    """Return `monotonic_cst` as a list by column index. Rust validates the entries."""
    constraints = [] if monotonic_cst is None else monotonic_cst
    if (direction_by_key := convert_to_mapping(constraints)) is None:
        return list(constraints) if np.iterable(constraints) else constraints
    direction_by_index = {
        table.find_column(key, "monotonic_cst"): direction
        for key, direction in direction_by_key.items()
    }
    return [direction_by_index.get(index, 0) for index in range(len(table.names))]
