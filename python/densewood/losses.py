"""Losses for boosting, each a function of an outcome y and a raw score F, and the leaf update."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import partial
from numbers import Real
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from densewood import _core
from densewood._core import Link, LossType
from densewood._input import is_censored, read_censored, read_floats, read_row_info

__all__ = [
    "AFT",
    "AbsoluteError",
    "Gamma",
    "Huber",
    "Logistic",
    "Loss",
    "Poisson",
    "Quantile",
    "SquaredError",
    "Tweedie",
]

_LINKS = {"identity": Link.IDENTITY, "log": Link.LOG, "logit": Link.LOGIT}
_AFT_TYPES = {
    "normal": LossType.AFT_NORMAL,
    "logistic": LossType.AFT_LOGISTIC,
    "extreme": LossType.AFT_EXTREME,
}

#: A function of (y, score) that returns a `float64` value for each row.
_RowFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


class _BuiltInLossSpec(NamedTuple):
    """A loss that Rust implements, with its level, threshold, power or scale."""

    loss_type: LossType
    parameter: float | None


class _CustomLossSpec(NamedTuple):
    """A loss that Rust evaluates by calling Python."""

    link: Link
    compute_losses: _RowFunction
    compute_gradients: _RowFunction


_LossSpec = _BuiltInLossSpec | _CustomLossSpec


@dataclass(frozen=True)
class Unsaved:
    """A placeholder in a loaded estimator for an object whose code was not saved: a custom loss."""

    name: str


class Loss(ABC):
    """The base class of every loss. For a custom loss, define `loss` and `gradient`.

    Both are vectorized. No second derivative is needed, and the loss need not be convex: a leaf
    takes the first local minimum in the descent direction, and never a step that raises its loss.

    Attributes
    ----------
    link : {"identity", "log", "logit"}
        The link function between a prediction and its score. A saved model stores the link, but
        not the code of the loss.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> class LogCosh(dw.losses.Loss):
    ...     def loss(self, y, score):
    ...         return np.logaddexp(score - y, y - score)
    ...
    ...     def gradient(self, y, score):
    ...         return np.tanh(score - y)
    >>> round(dw.leaf_update(LogCosh(), [1.0, 5.0], 0.0), 6)
    3.0
    """

    link: ClassVar[str] = "identity"

    @abstractmethod
    def loss(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return each row's loss, given its outcome `y` and its `score`."""

    @abstractmethod
    def gradient(self, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Return each row's derivative of the loss with respect to `score`."""

    def _create_spec(self) -> _LossSpec:
        if not isinstance(self.link, str) or self.link not in _LINKS:
            raise ValueError(f"a loss's link must be one of {tuple(_LINKS)}, got {self.link!r}")
        return _CustomLossSpec(
            _LINKS[self.link],
            partial(self._call_method, "loss"),
            partial(self._call_method, "gradient"),
        )

    def _call_method(self, method_name: str, y: np.ndarray, score: np.ndarray) -> np.ndarray:
        # The line search evaluates extreme scores, and backtracks from those that overflow.
        with np.errstate(all="ignore"):
            values = np.asarray(getattr(self, method_name)(y, score), np.float64, order="C")
        if values.shape != y.shape:
            raise ValueError(
                f"{type(self).__name__}.{method_name} must return one value for each row, "
                f"of shape {y.shape}, got shape {values.shape}"
            )
        return values


@dataclass(frozen=True)
class _BuiltInLoss(Loss):
    _loss_type: ClassVar[LossType]

    def loss(self, y: Any, score: Any) -> np.ndarray:
        """Return each row's loss, given its outcome `y` and its `score`."""
        return self._compute_losses_and_gradients(y, score)[0]

    def gradient(self, y: Any, score: Any) -> np.ndarray:
        """Return each row's derivative of the loss with respect to `score`."""
        return self._compute_losses_and_gradients(y, score)[1]

    def _compute_losses_and_gradients(self, y: Any, score: Any) -> tuple[np.ndarray, np.ndarray]:
        spec = self._create_built_in_spec()
        return _core.compute_losses_and_gradients(spec, *_read_y_and_scores(y, score, "score"))

    def _create_built_in_spec(self) -> _BuiltInLossSpec:
        return self._create_typed_spec(self._loss_type, next(iter(astuple(self)), None))

    def _create_typed_spec(self, loss_type: LossType, parameter: Any) -> _BuiltInLossSpec:
        if not isinstance(parameter, Real | None):
            raise ValueError(f"the parameter of {self!r} must be a number")
        return _BuiltInLossSpec(loss_type, None if parameter is None else float(parameter))

    def _create_spec(self) -> _LossSpec:
        cls = type(self)
        is_overridden = (
            cls.loss is not _BuiltInLoss.loss or cls.gradient is not _BuiltInLoss.gradient
        )
        return super()._create_spec() if is_overridden else self._create_built_in_spec()


@dataclass(frozen=True)
class SquaredError(_BuiltInLoss):
    """½(y - F)², which estimates the mean."""

    _loss_type = LossType.SQUARED_ERROR


@dataclass(frozen=True)
class AbsoluteError(_BuiltInLoss):
    """|y - F|, which estimates the median."""

    _loss_type = LossType.ABSOLUTE_ERROR


@dataclass(frozen=True)
class Quantile(_BuiltInLoss):
    """The pinball loss, which estimates a quantile.

    Parameters
    ----------
    level : float
        The quantile's level, between 0 and 1.
    """

    _loss_type = LossType.QUANTILE
    level: float = 0.5


@dataclass(frozen=True)
class Huber(_BuiltInLoss):
    """Squared error for small residuals, and absolute error for large ones.

    Parameters
    ----------
    threshold : float, optional
        The absolute residual at which the loss becomes linear. The default is 1.345 robust
        standard deviations of y, computed once before the first round.
    """

    _loss_type = LossType.HUBER
    threshold: float | None = None


@dataclass(frozen=True)
class Poisson(_BuiltInLoss):
    """exp(F) - y·F, for the mean of counts. y must be non-negative."""

    _loss_type = LossType.POISSON
    link = "log"


@dataclass(frozen=True)
class Gamma(_BuiltInLoss):
    """y·exp(-F) + F, for the mean of positive amounts."""

    _loss_type = LossType.GAMMA
    link = "log"


@dataclass(frozen=True)
class Tweedie(_BuiltInLoss):
    """exp((2-p)F)/(2-p) - y·exp((1-p)F)/(1-p), for the mean of amounts that are often 0.

    Parameters
    ----------
    power : float
        p, from 1 (Poisson) to 2 (gamma).
    """

    _loss_type = LossType.TWEEDIE
    link = "log"
    power: float = 1.5


@dataclass(frozen=True)
class Logistic(_BuiltInLoss):
    """log(1 + exp(F)) - y·F, for the probability that a binary y is 1."""

    _loss_type = LossType.LOGISTIC
    link = "logit"


@dataclass(frozen=True)
class AFT(_BuiltInLoss):
    """The accelerated failure time loss, for a positive y that may be censored and truncated.

    It is the negative log likelihood under log y = F + scale·Z. The prediction exp(F) is the
    median of y, or under `"extreme"` its 63.2% quantile.

    Parameters
    ----------
    distribution : {"normal", "logistic", "extreme"}
        That of Z, which makes y lognormal, log-logistic or Weibull.
    scale : float, optional
        By default a fit estimates it on held-out rows before the first round, and reports it as
        `aft_scale_`. Outside a fit, as in `loss` and `leaf_update`, the default is 1.

    Examples
    --------
    >>> import densewood as dw, numpy as np
    >>> y = dw.make_censored([1.0, 1.0], [1.0, np.inf])
    >>> round(dw.leaf_update(dw.losses.AFT("extreme"), y, 0.0), 4)
    0.6931
    """

    link = "log"
    distribution: Literal["normal", "logistic", "extreme"] = "normal"
    scale: float | None = None

    def _create_built_in_spec(self) -> _BuiltInLossSpec:
        if not isinstance(self.distribution, str) or self.distribution not in _AFT_TYPES:
            raise ValueError(
                f"the distribution of the AFT loss must be one of {tuple(_AFT_TYPES)}, "
                f"got {self.distribution!r}"
            )
        return self._create_typed_spec(_AFT_TYPES[self.distribution], self.scale)


_LOSS_BY_NAME: dict[str, Loss] = {
    "aft": AFT(),
    "squared_error": SquaredError(),
    "absolute_error": AbsoluteError(),
    "huber": Huber(),
    "poisson": Poisson(),
    "gamma": Gamma(),
    "logistic": Logistic(),
    "log_loss": Logistic(),
}
#: For each name of a loss that needs a parameter, an example of the object to pass.
_EXAMPLE_BY_NAME: dict[str, Loss] = {"quantile": Quantile(0.9), "tweedie": Tweedie(1.5)}


def leaf_update(
    loss: str | Loss, y: Any, current: Any, sample_weight: Any = None, l2: float = 0.0
) -> float:
    """Return a leaf's update before shrinkage: the u that minimizes Σ w·loss(y, F + u) + ½·l2·u².

    Parameters
    ----------
    loss : str or Loss
        As in `BoostingRegressor`. A Huber loss without a threshold estimates one from these
        residuals.
    y : array of shape (rows,)
        The outcomes in the leaf. With `AFT`, they may be censored.
    current : array of shape (rows,), or float
        Their scores F, on the link scale.
    sample_weight : array of shape (rows,), optional
        The weights w, which are not normalized.
    l2 : float, default=0
        The strength of the L2 penalty.

    Returns
    -------
    float
        The minimizer, or the midpoint of an interval of minimizers. If the loss has no minimum
        (all-zero counts, a single class, only right-censored times), a step of 2 in the descent
        direction; under `AFT`, of 2 scales.

    Examples
    --------
    >>> import densewood as dw
    >>> dw.leaf_update("absolute_error", [8, 11, 14, 25, 10], [7, 9, 12, 15, 11])
    2.0
    """
    y, current = _read_y_and_scores(y, current, "current")
    weights = read_row_info(sample_weight, row_count=len(y)).weights
    return _core.compute_leaf_update(_resolve_loss(loss), y, current, weights, l2)


def _resolve_loss(loss: Any) -> _LossSpec:
    """Return the `loss` parameter, a name or an object, in the form that Rust reads."""
    if isinstance(loss, Unsaved):
        raise ValueError(f"the code of the loss {loss.name} was not saved; set loss to fit again")
    resolved = _LOSS_BY_NAME.get(loss) if isinstance(loss, str) else loss
    if not isinstance(resolved, Loss):
        if isinstance(loss, str) and (example := _EXAMPLE_BY_NAME.get(loss.lower())):
            raise ValueError(
                f"loss={loss!r} needs a parameter; pass an object such as "
                f"densewood.losses.{example!r}"
            )
        names = ", ".join(map(repr, _LOSS_BY_NAME))
        raise ValueError(
            f"loss must be one of {names}, or an instance of densewood.losses.Loss such as "
            f"Quantile(level) or Tweedie(power), got {loss!r}"
        )
    return resolved._create_spec()


def _read_y_and_scores(y: Any, scores: Any, scores_name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the outcomes and the scores as arrays. A scalar score applies to every row."""
    y = read_censored(y) if is_censored(y) else read_floats(y, "y")
    return y, read_floats(np.full(len(y), scores) if np.isscalar(scores) else scores, scores_name)
