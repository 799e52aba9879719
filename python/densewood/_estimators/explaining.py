"""The `explain` method of every estimator, and the outputs that each kind of model can explain."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from densewood import _core
from densewood._explanation import Explanation
from densewood._input import Table, convert_to_frame, convert_to_typed_table, format_label
from densewood._input.joint_outcomes import OutcomeVariable
from densewood._runtime import RunOptions


class ExplanationRequest(NamedTuple):
    """The arguments that the `explain` method of every model in `_core` takes first."""

    table: Table
    background: Table
    tolerance: float
    options: RunOptions


class OutputSpec(NamedTuple):
    """A statistic of a distribution, as Rust reads it."""

    statistic: str
    arguments: Sequence[float] = ()


class ResolvedOutput(NamedTuple):
    """The name of an output, and the arguments that select it in a model of `_core`."""

    name: str
    arguments: tuple[Any, ...] = ()


class ExplainMixin:
    """Adds `explain` to an `Estimator`. One with several outputs overrides `_resolve_output`."""

    def explain(
        self: Any,
        X: Any,
        background: Any,
        output: Any = None,
        *,
        outcome: str | None = None,
        tolerance: float = _core.DEFAULT_TOLERANCE,
    ) -> Explanation:
        """Return each column's contribution to each prediction: interventional Shapley values.

        A row's values add up to its prediction minus the mean prediction for `background`. They
        do not depend on the other rows of `X`, and repeated calls return the same values.

        Parameters
        ----------
        X : array or data frame of shape (rows, features)
            The rows to explain.
        background : array or data frame of shape (rows, features)
            The rows to compare with, such as 100 random training rows.
        output : optional
            For a partition regressor, `"mean"` (the default), `"std"`, a quantile level, or two
            levels for the width of the interval between them. For a classifier, a label; the
            default is the last class. Boosting explains its score on the link scale.
        outcome : str, optional
            The outcome to explain, for a model of multiple outcomes.
        tolerance : float, default=0.04
            Where values are sampled, the standard error to aim for, relative to the root mean
            square of a row's values. 0 requests exact values, whose cost doubles with each
            feature. The values of boosting and of an honest tree are always exact.

        Returns
        -------
        Explanation
        """
        table = convert_to_typed_table(X, self._read_table(X), self._model)
        background_table = self._read_background(background)
        if not (_is_number(tolerance) and 0 <= tolerance <= 1):
            raise ValueError(f"tolerance must be a number in [0, 1], got {tolerance!r}")
        if outcome is not None and self._get_outcome_count() == 1:
            raise ValueError(f"outcome must be None for a model of one outcome, got {outcome!r}")
        resolved = self._resolve_output(output, outcome)
        with self._track_progress() as options:
            request = ExplanationRequest(table, background_table, float(tolerance), options)
            values, base_value, predictions = self._model.explain(request, *resolved.arguments)
        data, names = convert_to_frame(table), self._get_feature_names()
        if table.is_named and self._get_required_columns() is not None:
            data = pl.DataFrame({name: data.get_column(name) for name in names})
        data.columns = names
        return Explanation(values, base_value, predictions, data, resolved.name)

    def _read_background(self: Any, background: Any) -> Table:
        try:
            return convert_to_typed_table(background, self._read_table(background), self._model)
        except (TypeError, ValueError) as error:
            error_type = TypeError if isinstance(error, TypeError) else ValueError
            raise error_type(f"background is invalid: {error}") from error

    def _resolve_output(self, output: Any, outcome: str | None) -> ResolvedOutput:
        if output is not None and not (isinstance(output, str) and output == "mean"):
            raise ValueError(
                f"{type(self).__name__} has one output, so output must be None, got {output!r}; "
                "a partition regressor explains quantiles and the standard deviation"
            )
        return ResolvedOutput(self._get_output_name())

    def _get_output_name(self) -> str:
        return "mean"


def resolve_class_output(classes: Sequence[Any], output: Any, quantity: str) -> ResolvedOutput:
    """Return the `quantity`, such as "probability", of the class with the label `output`."""
    index = len(classes) - 1
    if output is not None:
        matches = (
            index
            for index, label in enumerate(classes)
            if np.shape(label) == np.shape(output) and np.all(label == output)
        )
        if (index := next(matches, -1)) < 0:
            labels = [format_label(label) for label in classes]
            raise ValueError(f"output must be one of the classes {labels}, got {output!r}")
    return ResolvedOutput(f"{quantity} of {format_label(classes[index])}", (index,))


def resolve_statistic_output(output: Any) -> ResolvedOutput:
    """Return the statistic of a numeric outcome's distribution that `output` specifies."""
    if output is None or (isinstance(output, str) and output in ("mean", "std")):
        return ResolvedOutput(output or "mean", (OutputSpec(output or "mean"),))
    is_sequence = isinstance(output, tuple | list | np.ndarray) and np.ndim(output) == 1
    levels = list(output) if is_sequence else [output]
    is_valid = all(_is_number(level) and 0 <= level <= 1 for level in levels)
    if not (is_valid and len(levels) == (2 if is_sequence else 1)):
        raise ValueError(
            "output must be 'mean', 'std', a quantile level in [0, 1], or a pair of levels, got "
            f"{output!r}"
        )
    levels = list(map(float, levels))
    name = " − ".join(f"q{level}" for level in reversed(levels))
    return ResolvedOutput(name, (OutputSpec("width" if is_sequence else "quantile", levels),))


def resolve_joint_output(
    variables: Sequence[OutcomeVariable], outcome: str | None, output: Any
) -> ResolvedOutput:
    """Return a statistic of the numeric `outcome`, or the probability of one of its classes."""
    names = [variable.name for variable in variables]
    if outcome not in names:
        raise ValueError(f"outcome must be one of the model's outcomes {names}, got {outcome!r}")
    if labels := variables[names.index(outcome)].labels:
        name, class_indices = resolve_class_output(labels, output, "probability")
        spec = OutputSpec("probability", class_indices)
    else:
        name, (spec,) = resolve_statistic_output(output)
    return ResolvedOutput(f"{outcome}: {name}", (spec, outcome))


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)
