"""The operators and methods that derive one distribution from another, and their operands."""

import math
from collections.abc import Callable
from typing import Any, Generic, Literal, NamedTuple, NoReturn, TypeVar

import numpy as np

from densewood._core import Operator
from densewood._input import is_scalar, read_points

ResultT = TypeVar("ResultT")

Closed = Literal["both", "left", "right", "none"]
_INCLUDED_BOUNDS = {
    "both": (True, True),
    "left": (True, False),
    "right": (False, True),
    "none": (False, False),
}
_OPERAND_NAMES = {
    Operator.ADD: ["the operand of +"],
    Operator.SUBTRACT: ["the operand of -"],
    Operator.MULTIPLY: ["the operand of *"],
    Operator.DIVIDE: ["the operand of /"],
    Operator.EXP: [],
    Operator.CLIP: ["lower", "upper"],
    Operator.TRUNCATE: ["lower", "upper"],
}
#: The method for each binary NumPy function, without its underscores.
_METHOD_BY_UFUNC: dict[np.ufunc, str] = {
    np.add: "add",
    np.subtract: "sub",
    np.multiply: "mul",
    np.divide: "truediv",
    np.power: "pow",
}
_UNARY_UFUNCS: dict[np.ufunc, Callable[[Any], Any]] = {
    np.negative: lambda outcome: -outcome,
    np.exp: lambda outcome: outcome.exp(),
    np.expm1: lambda outcome: outcome.exp() - 1,
}


class Operation(NamedTuple):
    """An operator and its operands. `closed` is whether a truncation includes each bound."""

    operator: Operator
    operands: tuple[Any, ...] = ()
    closed: tuple[bool, bool] = (True, True)

    def read_operands(self) -> "Operation":
        """Return this operation with `float64` vectors as operands. Rust checks their values."""
        names = _OPERAND_NAMES[self.operator]
        return self._replace(operands=tuple(map(_read_operand, self.operands, names)))


class OperationsMixin(Generic[ResultT]):
    """Arithmetic, `exp`, `clip` and `truncate`, for a class that implements `_apply_operation`."""

    # Higher than a DataFrame's, so that pandas defers to the reflected operators.
    __pandas_priority__ = 5000

    def _apply_operation(self, operation: Operation) -> ResultT:
        raise NotImplementedError

    def exp(self) -> ResultT:
        """Return the distribution of exp(Y), for a model that was fitted to a logarithm.

        Quantiles up to the level 0.9999 are exactly the exponentials of Y's. An unbounded tail is
        made lighter past that level, so that the mean is finite.
        """
        return self._apply_operation(Operation(Operator.EXP))

    def clip(self, lower: Any = None, upper: Any = None) -> ResultT:
        """Return the distribution of min(max(Y, `lower`), `upper`). The bounds become atoms.

        Parameters
        ----------
        lower, upper : float or array-like of shape (rows,), optional
            A bound for all rows, or one for each. `None` or an infinity is no bound.
        """
        return self._apply_operation(Operation(Operator.CLIP, _resolve_bounds(lower, upper)))

    def truncate(self, lower: Any = None, upper: Any = None, *, closed: Closed = "both") -> ResultT:
        """Return the distribution of Y, given that `lower` ≤ Y ≤ `upper`.

        Parameters
        ----------
        lower, upper : float or array-like of shape (rows,), optional
            A bound for all rows, or one for each. `None` or an infinity is no bound. Each row must
            have a positive probability in its range.
        closed : {"both", "left", "right", "none"}, default="both"
            Which bounds the range includes, which matters at atoms and integers. The amount of a
            claim, given that there is one, is `truncate(0, closed="right")`.
        """
        if not isinstance(closed, str) or closed not in _INCLUDED_BOUNDS:
            raise ValueError(f"closed must be one of {list(_INCLUDED_BOUNDS)}, got {closed!r}")
        bounds = _resolve_bounds(lower, upper)
        return self._apply_operation(Operation(Operator.TRUNCATE, bounds, _INCLUDED_BOUNDS[closed]))

    def __add__(self, term: Any) -> ResultT:
        return self._apply_operation(Operation(Operator.ADD, (term,)))

    def __sub__(self, term: Any) -> ResultT:
        return self._apply_operation(Operation(Operator.SUBTRACT, (term,)))

    def __mul__(self, factor: Any) -> ResultT:
        return self._apply_operation(Operation(Operator.MULTIPLY, (factor,)))

    def __truediv__(self, divisor: Any) -> ResultT:
        return self._apply_operation(Operation(Operator.DIVIDE, (divisor,)))

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> ResultT:
        return self * -1

    def __rsub__(self, minuend: Any) -> ResultT:
        negated: Any = -self
        try:
            return negated + minuend
        except (TypeError, ValueError) as error:
            raise type(error)(str(error).replace("operand of +", "operand of -")) from None

    def __rtruediv__(self, dividend: Any) -> NoReturn:
        raise TypeError("a distribution cannot be the divisor of /, because a / Y is not affine")

    def __rpow__(self, base: Any) -> ResultT:
        bases = _read_operand(base, "the base of **")
        if not (is_valid := (bases > 0) & (bases < np.inf)).all():
            raise ValueError(
                f"the base of ** must be positive and finite, got {bases[~is_valid][0]}"
            )
        exponent: Any = self * (math.log(bases[0]) if is_scalar(base) else np.log(bases))
        return exponent.exp()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method != "__call__" or options:
            return NotImplemented
        if ufunc in _UNARY_UFUNCS:
            return _UNARY_UFUNCS[ufunc](self)
        prefix, operand = ("", inputs[-1]) if inputs[0] is self else ("r", inputs[0])
        operator = getattr(self, f"__{prefix}{_METHOD_BY_UFUNC.get(ufunc)}__", None)
        return NotImplemented if operator is None else operator(operand)


def _resolve_bounds(lower: Any, upper: Any) -> tuple[Any, Any]:
    return -np.inf if lower is None else lower, np.inf if upper is None else upper


def _read_operand(operand: Any, name: str) -> np.ndarray:
    if isinstance(operand, OperationsMixin):
        raise TypeError(
            f"{name} must be a number or one number for each row, got a {type(operand).__name__}; "
            "sum(by=...) adds the rows of one distribution"
        )
    if not (is_scalar(operand) or hasattr(operand, "__len__")):
        raise TypeError(f"{name} must be a number or one number for each row, got {operand!r}")
    return read_points(operand, name)
