"""A reference partition tree, written directly from its formulas, to test the crate against.

The axes are the features, followed by the outcomes. A box has one region for each axis: an interval
(low, high] or a set of labels.
"""

import math
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

TOLERANCE = 1e-12


class Split(NamedTuple):
    gain: float
    axis: int
    threshold: float
    children: list


class Leaf(NamedTuple):
    creation_index: int
    box: list
    depth: int
    #: Every split that satisfies the constraints.
    splits: list[Split]


def is_in_region(region, values):
    if isinstance(region, frozenset):
        return np.isin(values, list(region))
    return (region[0] < values) & (values <= region[1])


def measure_region(region):
    return len(region) if isinstance(region, frozenset) else region[1] - region[0]


def replace_region(box, axis, region):
    return [*box[:axis], region, *box[axis + 1 :]]


def to_list(y):
    return y if isinstance(y, list) else [y]


@dataclass
class ReferenceTree:
    max_leaves: int = 101
    max_depth: int = 5
    min_samples_split: float = 2
    min_samples_xy: float = 1
    min_samples_x: float = 1
    min_samples_y: float = 1
    min_gain: float = 0.0
    min_volume_fraction: float = 0.0
    boundaries_expansion_factor: float = 0.1

    def fit(self, features, y, weights):
        """Grow the tree best-first. `y` is one outcome, or a list of outcomes."""
        self.columns, self.weights = [*features, *to_list(y)], weights
        self.feature_count = len(features)
        self.root = [self._find_root_region(axis) for axis in range(len(self.columns))]
        indices = count()
        leaves = [self._build_leaf(self.root, 0, next(indices))]
        while len(leaves) < self.max_leaves and any(leaf.splits for leaf in leaves):
            split, leaf = self._find_best_split(leaves)
            leaves.remove(leaf)
            for child in split.children:
                leaves.append(self._build_leaf(child, leaf.depth + 1, next(indices)))
        self.boxes = [leaf.box for leaf in leaves]
        return self

    def count_rows(self, box):
        """n_xy, n_x, and the minimum n_y over the outcomes."""
        masks = np.array(list(map(is_in_region, box, self.columns)))
        n_xy = self.weights[masks.all(axis=0)].sum()
        n_x = self.weights[masks[: self.feature_count].all(axis=0)].sum()
        return n_xy, n_x, min(self.weights[mask].sum() for mask in masks[self.feature_count :])

    def compute_volume(self, box):
        return math.prod(map(measure_region, box[self.feature_count :]))

    def compute_density(self, box):
        n_xy, n_x, _ = self.count_rows(box)
        return n_xy / (n_x * self.compute_volume(box)) if n_xy else 0.0

    def pdf(self, features, y):
        """The histogram of the boxes that contain each row's features, normalized to mass 1."""
        height, mass = np.zeros((2, len(features[0])))
        for box in self.boxes:
            contains_x = np.all(list(map(is_in_region, box, features)), axis=0)
            outcome_regions = box[self.feature_count :]
            contains_y = np.all(list(map(is_in_region, outcome_regions, to_list(y))), axis=0)
            density = contains_x * self.compute_density(box)
            height += density * contains_y
            mass += density * self.compute_volume(box)
        return height / mass

    @staticmethod
    def _find_best_split(leaves):
        """The split of maximum gain, and its leaf. Ties go by axis, threshold, then older leaf."""
        max_gain = max(split.gain for leaf in leaves for split in leaf.splits)
        tied = [
            (split, leaf)
            for leaf in leaves
            for split in leaf.splits
            if split.gain > max_gain - TOLERANCE
        ]
        return min(tied, key=lambda pair: (pair[0].axis, pair[0].threshold, pair[1].creation_index))

    def _find_root_region(self, axis):
        column = self.columns[axis]
        if column.dtype.kind == "U":
            return frozenset(column)
        if axis < self.feature_count:
            return (-math.inf, math.inf)
        margin = self.boundaries_expansion_factor * np.ptp(column)
        return (column.min() - margin, column.max() + margin)

    def _compute_score(self, box):
        """The box's contribution to the mean log likelihood."""
        n_xy = self.count_rows(box)[0]
        return n_xy / self.weights.sum() * math.log(self.compute_density(box)) if n_xy else 0.0

    def _build_leaf(self, box, depth, creation_index):
        can_split = depth < self.max_depth and self.count_rows(box)[0] >= self.min_samples_split
        return Leaf(creation_index, box, depth, list(self._iter_splits(box)) if can_split else [])

    def _iter_splits(self, box):
        for axis in range(len(box)):
            for threshold, regions in self._iter_child_regions(box, axis):
                children = [replace_region(box, axis, region) for region in regions]
                if all(map(self._satisfies_constraints, children)):
                    gain = sum(map(self._compute_score, children)) - self._compute_score(box)
                    if gain > self.min_gain - TOLERANCE:
                        yield Split(gain, axis, threshold, children)

    def _iter_child_regions(self, box, axis):
        """Each candidate threshold on `axis`, with the regions of its two children."""
        region = box[axis]
        if not isinstance(region, frozenset):
            for below, above in pairwise(np.unique(self.columns[axis])):
                if region[0] < (threshold := (below + above) / 2) < region[1]:
                    yield threshold, [(region[0], threshold), (threshold, region[1])]
            return
        boxes = {level: replace_region(box, axis, frozenset([level])) for level in sorted(region)}
        levels = [level for level in boxes if self.count_rows(boxes[level])[1]]
        levels.sort(key=lambda level: round(self.compute_density(boxes[level]), 10))
        for end in range(1, len(levels)):
            yield 0, [frozenset(levels[:end]), frozenset(levels[end:])]

    def _satisfies_constraints(self, box):
        n_xy, n_x, n_y = self.count_rows(box)
        min_volume = (self.min_volume_fraction - TOLERANCE) * self.compute_volume(self.root)
        return (
            n_xy >= self.min_samples_xy
            and n_x >= self.min_samples_x
            and n_y >= self.min_samples_y
            and self.compute_volume(box) >= min_volume
        )
