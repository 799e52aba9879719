"""Helpers for every plot. Names and labels are drawn literally, and never parsed as math text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from densewood._distributions.univariate import Distribution

if TYPE_CHECKING:
    from matplotlib.axes import Axes

#: The properties of a `Text` that shows a user's names or labels.
LITERAL_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
#: Tick labels are rotated if they would take more than this many characters side by side.
_MAX_HORIZONTAL_CHARACTERS = 60
_MAX_SHOWN_ROWS = 10


def resolve_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure if it is `None`."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError("plots need matplotlib; install it with pip") from error
    return pyplot.subplots(layout="constrained")[1]


def label_axes(ax: Axes, x_label: str, y_label: str) -> None:
    ax.set_xlabel(x_label, **LITERAL_TEXT)
    ax.set_ylabel(y_label, **LITERAL_TEXT)


def set_tick_labels(ax: Axes, labels: Sequence[str]) -> None:
    """Label the x positions 0, 1, ..."""
    ax.set_xticks(range(len(labels)), labels, **LITERAL_TEXT)
    if len(labels) * max(map(len, labels)) > _MAX_HORIZONTAL_CHARACTERS:
        for tick_label in ax.get_xticklabels():
            tick_label.set(rotation=35, horizontalalignment="right", rotation_mode="anchor")


def add_legend(ax: Axes, handles: Sequence[Any], labels: Sequence[str], **options: Any) -> None:
    # The labels are set afterward, because matplotlib omits a label that starts with an underscore.
    legend = ax.legend(handles, ["label"] * len(handles), **options)
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **LITERAL_TEXT)


def name_shown_rows(ax: Axes, row_count: int, labels: Sequence[Any] | None) -> list[str]:
    """Return the names of the first rows, which are drawn. The title counts the rest."""
    if labels is not None and len(labels) != row_count:
        raise ValueError(
            f"labels has {len(labels)} entries, but the distribution has {row_count} rows"
        )
    shown_count = min(row_count, _MAX_SHOWN_ROWS)
    if row_count > shown_count:
        ax.set_title(f"the first {shown_count} of {row_count:,} rows", **LITERAL_TEXT)
    if labels is None:
        return [f"row {row}" for row in range(shown_count)]
    return list(map(str, list(labels)[:shown_count]))


def validate_distribution(distribution: Any) -> None:
    """Raise unless `distribution` is a `Distribution` with at least one row."""
    if not isinstance(distribution, Distribution):
        raise TypeError(
            "this plot takes the Distribution of one outcome first, got "
            f"{type(distribution).__name__}; call predict_distribution, or marginal(name)"
        )
    if len(distribution) == 0:
        raise ValueError("the distribution has no rows to plot")
