"""Groups rows into the labeled segments of a lift plot or a fan chart."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from densewood._input.buffers import LabelBuffer, get_missing_mask
from densewood._input.from_pandas import convert_column
from densewood._input.sorted_keys import sort_levels
from densewood._input.vectors import get_comparison_keys, get_single_column


class Segments(NamedTuple):
    #: Each row's index into `labels`.
    indices: np.ndarray
    labels: list[str]
    #: How many of the first segments follow a numeric or time order, so that a line may join them.
    ordered_count: int


def segment_by_rank(values: np.ndarray, weights: np.ndarray, max_count: int) -> Segments:
    """Return at most `max_count` quantile bins of `values`, labeled from 1."""
    indices = _assign_quantile_bins(values, weights, max_count)
    count = int(indices.max()) + 1
    return Segments(indices, [str(index + 1) for index in range(count)], count)


def segment_by_column(
    by: Any, is_included: np.ndarray, weights: np.ndarray, max_count: int
) -> Segments:
    """Return at most `max_count` segments of the column `by`, and one for its missing values.

    `weights` and the result's indices are for the rows where `is_included` is true.
    """
    column = get_single_column(by, "by")
    buffer = convert_column(column, "by")
    is_missing = get_missing_mask(buffer)
    if len(is_missing) != len(is_included):
        raise ValueError(f"by has {len(is_missing)} rows, but y has {len(is_included)}")
    rows = np.flatnonzero(is_included & ~is_missing)
    is_present = ~is_missing[is_included]
    keys = get_comparison_keys(column, buffer)[rows]
    if isinstance(buffer, LabelBuffer):
        level_order = sort_levels(column, buffer.levels)
        present = _segment_labels(keys, buffer.levels, level_order, weights[is_present], max_count)
    else:
        indices = _assign_quantile_bins(keys, weights[is_present], max_count)
        labels = _label_ranges(column, rows, keys, indices)
        present = Segments(indices, labels, len(labels))

    all_indices = np.full(len(is_present), len(present.labels))
    all_indices[is_present] = present.indices
    missing_labels = [] if is_present.all() else ["(missing)"]
    return Segments(all_indices, present.labels + missing_labels, present.ordered_count)


def _assign_quantile_bins(keys: np.ndarray, weights: np.ndarray, max_count: int) -> np.ndarray:
    """Return each row's bin, numbered consecutively from 0. Equal keys share a bin."""
    distinct_keys, ranks = np.unique(keys, return_inverse=True)
    if len(distinct_keys) <= max_count:
        return ranks
    key_weights = np.bincount(ranks, weights)
    # A key goes to the bin that contains the midpoint of its weight.
    midpoints = (key_weights.cumsum() - key_weights / 2) / key_weights.sum()
    key_bins = np.minimum(np.floor(midpoints * max_count), max_count - 1)
    return np.unique(key_bins, return_inverse=True)[1][ranks]


def _segment_labels(
    codes: np.ndarray, levels: list[str], order: list[int], weights: np.ndarray, max_count: int
) -> Segments:
    """Return a segment for each code in `order` that occurs, pooling the rarest if needed."""
    level_weights = np.bincount(codes.astype(np.intp), weights, minlength=len(levels))
    shown = [code for code in order if level_weights[code] > 0]
    pooled_labels = []
    if len(shown) > max_count:
        by_weight = sorted(shown, key=lambda code: -level_weights[code])
        pooled_labels = [f"({len(shown) - max_count + 1} others)"]
        shown = sorted(by_weight[: max_count - 1], key=shown.index)
    index_by_code = np.full(len(levels), len(shown))
    index_by_code[shown] = np.arange(len(shown))
    labels = [levels[code] for code in shown] + pooled_labels
    return Segments(index_by_code[codes], labels, ordered_count=0)


def _label_ranges(
    column: Any, rows: np.ndarray, keys: np.ndarray, indices: np.ndarray
) -> list[str]:
    """Return the range of `column` in each segment. `keys` and `indices` are those of `rows`."""
    values_by_position = getattr(column, "iloc", column)
    endpoints = []
    for index in np.unique(indices):
        segment_rows, segment_keys = rows[indices == index], keys[indices == index]
        for row in segment_rows[[segment_keys.argmin(), segment_keys.argmax()]]:
            endpoints.append(values_by_position[int(row)])
    texts = _format_values(endpoints)
    ranges = zip(texts[::2], texts[1::2], strict=True)
    return [low if low == high else f"{low} to {high}" for low, high in ranges]


def _format_values(values: Sequence[Any]) -> list[str]:
    """Format segments' lower and upper endpoints, with enough digits to tell the segments apart."""
    for digit_count in range(3, 18):
        texts = [_format_value(value, digit_count) for value in values]
        if len(set(texts[::2])) == len(texts[::2]):
            break
    return texts


def _format_value(value: Any, digit_count: int) -> str:
    if isinstance(value, np.datetime64):
        value = value.astype("datetime64[us]").item()
    if not isinstance(value, float | np.floating):
        return str(value).removesuffix(" 00:00:00")
    if 10**digit_count <= abs(float(value)) < 1e12:  # Short enough to need no exponent.
        return f"{value:.0f}"
    return f"{value:.{digit_count}g}"
