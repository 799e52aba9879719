"""The lift plot: actual against expected means within segments of the rows."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.stats import t as student_t

from densewood._distributions.joint import JointDistribution
from densewood._distributions.univariate import Distribution
from densewood._input import validate_row_alignment
from densewood._input.observed import read_metric_weights, read_observed_outcomes
from densewood._input.vectors import list_named_columns, read_floats, reject_invalid_rows
from densewood.plot._axes import add_legend, label_axes, resolve_axes, set_tick_labels
from densewood.plot._segments import Segments, segment_by_column, segment_by_rank

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class _SegmentMeans(NamedTuple):
    actual: float
    expected: float
    #: The half-width of the 95% confidence interval of `actual - expected`.
    margin: float


def lift(
    predicted: Any,
    y: Any,
    *,
    by: Any = None,
    bins: int = 10,
    sample_weight: Any = None,
    exposure: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the actual and the expected mean of y, by decile of the prediction or by a column.

    Use held-out rows. The error bars are 95% confidence intervals for the difference between the
    two means, so an expected mean outside its bar indicates a bias in that segment. They treat
    rows as independent, and are too short in a segment with only a few non-zero outcomes. A
    segment whose outcomes are all equal has no bar.

    Parameters
    ----------
    predicted : Distribution, or array-like of shape (rows,)
        A distribution, or any model's predicted means. These already include the exposure.
    y : array-like of shape (rows,)
        The observed outcomes.
    by : array-like of shape (rows,), optional
        The column that defines the segments: numbers, times or labels. Missing values form a
        separate segment. The default is the predicted mean per unit of exposure.
    bins : int, default=10
        The maximum number of segments of non-missing values. With more distinct values than
        this, numbers and times are grouped into ranges of about equal weight times exposure, in
        which ties stay together, and the rarest labels are pooled.
    sample_weight : array-like of shape (rows,), optional
        The weights of the means. Their scale does not affect the error bars.
    exposure : array-like of shape (rows,), optional
        Each row's positive exposure. The means are then rates: Σ w·y / Σ w·exposure.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on.
    """
    if not isinstance(bins, Integral) or bins < 1:
        raise ValueError(f"bins must be a positive integer, got {bins!r}")
    validate_row_alignment(
        y=y, predicted=predicted, by=by, sample_weight=sample_weight, exposure=exposure
    )
    y_name, means = _read_means(predicted, y)
    row_count = len(means)
    observed = read_observed_outcomes(y, row_count, sample_weight)
    weights = read_metric_weights(sample_weight, row_count)
    weights = np.ones(row_count) if weights is None else weights
    is_included = weights > 0
    if not is_included.any():
        raise ValueError("there are no rows to plot, or every sample_weight is zero")
    reject_invalid_rows(~np.isfinite(means) & is_included, "predicted", "missing or infinite")
    exposures = np.ones(row_count) if exposure is None else _read_exposures(exposure, is_included)
    means, observed, weights, exposures = (
        values[is_included] for values in (means, observed, weights, exposures)
    )

    if exposure is not None:
        y_name = f"{y_name} per unit of {_get_column_name(exposure, 'exposure')}"
    if by is None:
        segments = segment_by_rank(_compute_rates(means, exposures), weights * exposures, bins)
        bin_name = "decile" if len(segments.labels) == 10 else "quantile bin"
        x_label = f"{bin_name} of predicted {y_name}"
    else:
        segments = segment_by_column(by, is_included, weights * exposures, bins)
        x_label = _get_column_name(by, "segment")
    masks = (segments.indices == index for index in range(len(segments.labels)))
    segment_means = [
        _compute_segment_means(observed[mask], means[mask], weights[mask], exposures[mask])
        for mask in masks
    ]

    ax = resolve_axes(ax)
    _draw_segments(ax, segments, segment_means)
    label_axes(ax, x_label, f"mean {y_name}")
    return ax


def _get_column_name(values: Any, default: str) -> str:
    return list_named_columns(values, default)[0][0]


def _read_means(predicted: Any, y: Any) -> tuple[str, np.ndarray]:
    """Return the outcome's name and the predicted means."""
    if isinstance(predicted, JointDistribution):
        raise TypeError("predicted must be of one outcome, got a JointDistribution; call marginal")
    if isinstance(y, Distribution):
        raise TypeError("y must be the observed outcomes, got a Distribution; pass it first")
    if isinstance(predicted, Distribution):
        return predicted.name, predicted.mean()
    return _get_column_name(y, "y"), read_floats(predicted, "predicted")


def _read_exposures(exposure: Any, is_included: np.ndarray) -> np.ndarray:
    """Read `exposure`, which must be finite and positive in the rows where `is_included`."""
    exposures = read_floats(exposure, "exposure")
    if len(exposures) != len(is_included):
        raise ValueError(f"exposure has {len(exposures)} rows, but y has {len(is_included)}")
    is_valid = np.isfinite(exposures) & (exposures > 0)
    reject_invalid_rows(~is_valid & is_included, "exposure", "non-positive or missing")
    return exposures


def _compute_rates(means: np.ndarray, exposures: np.ndarray) -> np.ndarray:
    """Return `means / exposures` to 12 digits, so that rounding error does not break ties."""
    mantissas, exponents = np.frexp(means / exposures)
    return np.ldexp(mantissas.round(12), exponents)


def _compute_segment_means(
    y: np.ndarray, means: np.ndarray, weights: np.ndarray, exposures: np.ndarray
) -> _SegmentMeans:
    """Return one segment's means per unit of exposure.

    Their difference d = Σ w·(y − μ) / Σ w·e is a ratio estimator. On n rows, its squared standard
    error is n / (n − 1) · Σ (w·(y − μ − d·e))² / (Σ w·e)².
    """
    weights = weights / (weights @ exposures)
    actual, expected = weights @ y, weights @ means
    if np.ptp(y) == 0:  # The sample says nothing about the variance of y.
        return _SegmentMeans(actual, expected, np.nan)
    influences = weights * (y - means - (actual - expected) * exposures)
    std_error = np.sqrt(len(y) / (len(y) - 1)) * np.linalg.norm(influences)
    return _SegmentMeans(actual, expected, student_t.ppf(0.975, len(y) - 1) * std_error)


def _draw_segments(ax: Axes, segments: Segments, segment_means: list[_SegmentMeans]) -> None:
    actual, expected, margins = np.array(segment_means).T
    positions, joined = np.arange(len(actual)), slice(segments.ordered_count)
    actual_handle = ax.errorbar(positions, actual, margins, fmt="o", markersize=4, capsize=3)
    (expected_handle,) = ax.plot(positions, expected, "_", color="0.2", markersize=16)
    ax.plot(positions[joined], expected[joined], color="0.2", linestyle="--", linewidth=1)
    set_tick_labels(ax, segments.labels)
    ax.set_xlim(-0.5, len(positions) - 0.5)
    add_legend(ax, [actual_handle, expected_handle], ["actual, with 95% interval", "expected"])
