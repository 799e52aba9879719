"""The nodes of a partition tree as regions of the features and outcomes, for reports and plots."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from densewood import _core
from densewood._input import create_class_series
from densewood._input.joint_outcomes import OutcomeVariable

#: The value and the probability mass of each atom.
Atoms = Sequence[tuple[float, float]]


class OutcomeRegion(NamedTuple):
    """The outcome values that a node covers."""

    description: str
    #: The region's columns in `leaves()`: `low` and `high`, or `classes`.
    columns: dict[str, Any]
    #: The density, without `atoms`. `None` if the region is unbounded.
    density: float | None
    #: The node's mass, without `atoms`.
    continuous_mass: float
    #: The atoms of a region that also covers other values.
    atoms: Atoms = ()


class TreeNode(NamedTuple):
    """One node of a partition tree."""

    depth: int
    is_leaf: bool
    #: The conditions on the features between the root and this node.
    rule: str
    #: The last of those conditions, or `None` if the parent splits on an outcome.
    last_condition: str | None
    #: That condition's feature index, with this node's levels if the feature is categorical.
    last_feature: tuple[int, list[str]] | None
    #: For each ordered feature, the half-open interval (low, high] that the node covers.
    bounds: list[tuple[float, float] | None]
    #: For each outcome, the bins or classes that the node covers.
    outcome_bins: list[list[int]]
    n_xy: float
    n_x: float
    mass: float
    region: OutcomeRegion


def list_numeric_nodes(model: _core.PartitionRegressor, outcome_label: str) -> list[TreeNode]:
    """Return the nodes of a tree of one numeric outcome, in depth-first preorder."""
    nodes = []
    for report in model.list_nodes():
        fields = report["node"]
        region = _create_interval_region(
            outcome_label, report["low"], report["high"], fields["mass"], report["atoms"]
        )
        nodes.append(TreeNode(**fields, region=region))
    return nodes


def list_class_nodes(
    model: _core.PartitionClassifier, name: str, classes: np.ndarray
) -> list[TreeNode]:
    """Return the nodes of a tree of one categorical outcome, in depth-first preorder."""
    # `tolist` would turn times in nanoseconds into integers.
    is_time = classes.dtype.kind in "mM"
    outcome = OutcomeVariable(name, list(map(str, classes)) if is_time else classes.tolist())
    series = create_class_series(classes if is_time else outcome.labels)
    nodes = []
    for fields in model.list_nodes():
        region = _create_class_region(outcome, series, fields["outcome_bins"][0], fields["mass"])
        nodes.append(TreeNode(**fields, region=region))
    return nodes


def list_joint_nodes(
    model: _core.JointRegressor, variables: Sequence[OutcomeVariable]
) -> list[TreeNode]:
    """Return the nodes of a tree of multiple outcomes, in depth-first preorder."""
    nodes = []
    series_by_name = {name: create_class_series(labels) for name, labels in variables if labels}
    ancestor_bins: list[list[list[int]]] = []
    for fields, ranges in model.list_nodes():
        outcome_bins = fields["outcome_bins"]
        # With a mass of 1, the density on each axis is the reciprocal of its width.
        axes = [
            _create_class_region(variable, series_by_name[variable.name], bins, 1.0)
            if variable.labels
            else _create_interval_region(variable.name, low, high, 1.0)
            for variable, bins, (low, high) in zip(variables, outcome_bins, ranges, strict=True)
        ]
        columns = {
            f"{variable.name}_{key}": value
            for variable, axis in zip(variables, axes, strict=True)
            for key, value in axis.columns.items()
        }
        densities = [axis.density for axis in axes if axis.density is not None]
        density = fields["mass"] * math.prod(densities) if len(densities) == len(axes) else None

        # Below the root, only the axis that the parent splits on is described.
        del ancestor_bins[fields["depth"] :]
        description = " and ".join(
            axis.description
            for index, axis in enumerate(axes)
            if outcome_bins[index] != (ancestor_bins[-1][index] if ancestor_bins else [])
        )
        ancestor_bins.append(outcome_bins)
        region = OutcomeRegion(description, columns, density, fields["mass"])
        nodes.append(TreeNode(**fields, region=region))
    return nodes


def _create_interval_region(
    name: str, low: float, high: float, mass: float, atoms: Atoms = ()
) -> OutcomeRegion:
    if low == high:
        description = f"{name} = {low:.12g}"
    else:
        description = f"{name} from {low:.12g} to {high:.12g}"
    continuous_mass = max(mass - sum(atom_mass for _, atom_mass in atoms), 0.0)
    width = (high - low) or 1.0
    density = None if width == math.inf else continuous_mass / width
    return OutcomeRegion(description, {"low": low, "high": high}, density, continuous_mass, atoms)


def _create_class_region(
    variable: OutcomeVariable, class_series: pl.Series, class_indices: list[int], mass: float
) -> OutcomeRegion:
    """Return the region of `class_indices`. `class_series` holds every class of `variable`."""
    labels = [variable.labels[index] for index in class_indices]
    description = f"{variable.name} in {{{', '.join(map(repr, labels))}}}"
    columns = {"classes": class_series.gather(class_indices)}
    return OutcomeRegion(description, columns, mass / len(labels), mass)
