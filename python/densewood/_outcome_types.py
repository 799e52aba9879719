"""The outcome types that a caller declares and a fitted model reports, and their form in Rust."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from densewood._core import OutcomeDomain
from densewood._pickling import set_public_module


@set_public_module("densewood")
@dataclass(frozen=True)
class Continuous:
    """A real-valued outcome. When it is declared, no bound or atom is inferred from the data.

    Parameters
    ----------
    lower, upper : float, optional
        The minimum and the maximum value.
    atoms : sequence of float, default=()
        Values with positive probability, such as zero claims or a price cap.
    tails : bool, default=True
        Whether values beyond the training range are possible. Without tails, the support extends
        past the training extremes by `boundaries_expansion_factor` times their range.

    Examples
    --------
    >>> import densewood as dw
    >>> dw.Continuous(lower=0, atoms=[0])
    Continuous(lower=0, upper=None, atoms=(0,), tails=True)
    """

    lower: float | None = None
    upper: float | None = None
    atoms: Sequence[float] = ()
    tails: bool = True

    def __post_init__(self) -> None:
        _normalize_and_validate_support(self)
        if not isinstance(self.tails, bool | np.bool_):
            raise ValueError(f"tails must be True or False, got {self.tails!r}")


@set_public_module("densewood")
@dataclass(frozen=True)
class Integer:
    """An integer outcome, such as a count. When it is declared, no bound or atom is inferred.

    Parameters
    ----------
    lower, upper : int, optional
        The minimum and the maximum value.
    atoms : sequence of int, default=()
        Values whose probability does not shift with the location, such as zero hours of work.
    step, origin : float, default=1 and 0
        The possible values are `origin + step * k` for integers k. Both may be fractional.

    Examples
    --------
    >>> import densewood as dw
    >>> dw.Integer(lower=0, step=5)
    Integer(lower=0, upper=None, atoms=(), step=5, origin=0)
    """

    lower: float | None = None
    upper: float | None = None
    atoms: Sequence[float] = ()
    step: float = 1
    origin: float = 0

    def __post_init__(self) -> None:
        _normalize_and_validate_support(self)
        for name, value in (("step", self.step), ("origin", self.origin)):
            if not isinstance(value, Real):
                raise ValueError(f"{name} must be a number, got {value!r}")


@set_public_module("densewood")
@dataclass(frozen=True)
class Categorical:
    """An outcome whose values are unordered labels, even if they are stored as numbers."""


OutcomeType = Continuous | Integer | Categorical


class OutcomeSpec(NamedTuple):
    """An outcome type as it is passed to Rust."""

    domain: OutcomeDomain
    lower: float | None = None
    upper: float | None = None
    atoms: Sequence[float] = ()
    tails: bool = True
    step: float = 1
    origin: float = 0


AUTO_OUTCOME = OutcomeSpec(OutcomeDomain.AUTO)


def resolve_outcome_specs(outcome: Any, names: Sequence[str]) -> list[OutcomeSpec]:
    """Return what the `outcome` parameter declares for each of y's columns, given their `names`."""
    if not isinstance(outcome, Mapping):
        return [_create_outcome_spec(outcome)] * len(names)
    for name in outcome:
        if name not in names:
            raise ValueError(
                f"outcome has the key {name!r}, but the columns of y are {list(names)}"
            )
    return [_create_outcome_spec(outcome.get(name, "auto")) for name in names]


def create_outcome_type(fields: Mapping[str, Any]) -> OutcomeType:
    """Return the public object for the `fields` of an `OutcomeSpec` that Rust reports."""
    spec = OutcomeSpec(**fields)
    if spec.domain == OutcomeDomain.CATEGORICAL:
        return Categorical()
    if spec.domain == OutcomeDomain.INTEGER:
        lower, upper = (
            None if bound is None else _narrow_to_int(bound) for bound in (spec.lower, spec.upper)
        )
        atoms = [_narrow_to_int(atom) for atom in spec.atoms]
        return Integer(lower, upper, atoms, _narrow_to_int(spec.step), _narrow_to_int(spec.origin))
    return Continuous(spec.lower, spec.upper, spec.atoms, spec.tails)


def _narrow_to_int(value: float) -> float:
    return int(value) if value == int(value) else value


def _create_outcome_spec(outcome: Any) -> OutcomeSpec:
    if isinstance(outcome, Continuous):
        return OutcomeSpec(
            OutcomeDomain.CONTINUOUS, outcome.lower, outcome.upper, outcome.atoms, outcome.tails
        )
    if isinstance(outcome, Integer):
        return OutcomeSpec(
            OutcomeDomain.INTEGER,
            outcome.lower,
            outcome.upper,
            outcome.atoms,
            step=outcome.step,
            origin=outcome.origin,
        )
    if isinstance(outcome, Categorical):
        return OutcomeSpec(OutcomeDomain.CATEGORICAL)
    if isinstance(outcome, str) and outcome == "auto":
        return AUTO_OUTCOME
    raise ValueError(
        "outcome must be 'auto', Continuous(), Integer(), Categorical() or a dict of these by "
        f"column name, got {outcome!r}"
    )


def _normalize_and_validate_support(outcome: Continuous | Integer) -> None:
    """Store `atoms` as a tuple, and check that the bounds and atoms are numbers."""
    atoms = tuple(outcome.atoms) if np.iterable(outcome.atoms) else (outcome.atoms,)
    object.__setattr__(outcome, "atoms", atoms)
    for atom in atoms:
        if not isinstance(atom, Real):
            raise ValueError(f"atoms must be numbers, got {atom!r}")
    for name, bound in (("lower", outcome.lower), ("upper", outcome.upper)):
        if not isinstance(bound, Real | None):
            raise ValueError(f"{name} must be a number or None, got {bound!r}")
