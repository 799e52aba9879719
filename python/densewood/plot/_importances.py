"""The bar chart of feature importances."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from densewood._estimators.protocols import SupportsComponentImportances
from densewood.plot._axes import LITERAL_TEXT, add_legend, label_axes, resolve_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def importances(model: Any, *, top: int = 20, ax: Axes | None = None) -> Axes:
    """Draw the features' importances, the largest first.

    A partition model with a location model has two bars for each feature: its importance for the
    location, and for the spread and shape.

    Parameters
    ----------
    model : estimator
        A fitted estimator of this package.
    top : int, default=20
        The maximum number of features to show.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure.
    """
    check_is_fitted(model)
    if top < 1:
        raise ValueError(f"top must be at least 1, got {top}")
    bars = {"importance": model.feature_importances_}
    if isinstance(model, SupportsComponentImportances) and model.location_importances_.any():
        bars = {
            "location": model.location_importances_,
            "spread and shape": model.shape_importances_,
        }
    order = np.argsort(-np.max(list(bars.values()), axis=0), kind="stable")[:top]
    names = model._get_feature_names()
    positions = np.arange(len(order))
    height = 0.8 / len(bars)

    ax = resolve_axes(ax)
    handles = [
        ax.barh(positions - 0.4 + index * height, fractions[order], height, align="edge")
        for index, fractions in enumerate(bars.values())
    ]
    ax.set_yticks(positions, [names[feature] for feature in order], **LITERAL_TEXT)
    ax.set_ylim(len(order) - 0.5, -0.5)
    if len(bars) > 1:
        add_legend(ax, handles, list(bars), loc="lower right")
    label_axes(ax, "fraction of the gain", "feature")
    return ax
