//! Groups of trees that share a half-sample: the "little bags" of Athey, Tibshirani and Wager
//! (2019, section 4).
//!
//! The variance of a forest over half-samples is its sampling variance, and equals the covariance
//! of two trees in the same group.

use crate::Result;
use crate::base::error::ensure;

/// About the ratio of a tree's variance to the forest's, which is the most informative group size.
const DEFAULT_MAX_GROUP_SIZE: usize = 8;

/// A division of a forest's trees into groups whose sizes differ by at most one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TreeGroups {
    pub tree_count: usize,
    /// Whether trees are assigned to the groups in turn. If not, a group's trees are consecutive.
    pub is_round_robin: bool,
    /// A group has min(⌊√`tree_count`⌋, `max_group_size`) trees, plus its part of the remainder.
    pub max_group_size: usize,
}

/// The numbers of ordered pairs of distinct trees.
#[derive(Clone, Copy)]
pub(super) struct TreePairCounts {
    pub within_groups: f64,
    pub between_groups: f64,
}

impl TreeGroups {
    pub(super) fn new(tree_count: usize) -> Self {
        Self { tree_count, is_round_robin: false, max_group_size: DEFAULT_MAX_GROUP_SIZE }
    }

    /// Returns the groups for re-estimation on new rows. Their trees share no half-sample of the
    /// construction rows, whose effect would be counted as variance of the new rows.
    pub(super) fn to_round_robin(self) -> Self {
        Self { is_round_robin: true, ..self }
    }

    pub(super) fn group_count(self) -> usize {
        self.tree_count / self.tree_count.isqrt().min(self.max_group_size)
    }

    pub(super) fn get_group_index(self, tree_index: usize) -> usize {
        match self.is_round_robin {
            true => tree_index % self.group_count(),
            false => tree_index * self.group_count() / self.tree_count,
        }
    }

    /// Returns the indices of the trees in `group`.
    pub(super) fn iter_trees(self, group: usize) -> impl ExactSizeIterator<Item = usize> {
        let first_tree = |group: usize| (group * self.tree_count).div_ceil(self.group_count());
        match self.is_round_robin {
            true => (group..self.tree_count).step_by(self.group_count()),
            false => (first_tree(group)..first_tree(group + 1)).step_by(1),
        }
    }

    pub(super) fn count_pairs(self) -> TreePairCounts {
        let squared_size_sum: usize =
            (0..self.group_count()).map(|group| self.iter_trees(group).len().pow(2)).sum();
        TreePairCounts {
            within_groups: (squared_size_sum - self.tree_count) as f64,
            between_groups: (self.tree_count as f64).powi(2) - squared_size_sum as f64,
        }
    }

    /// Returns the standard deviation of one row's estimate of the within-group correlation, if its
    /// true value is `correlation`.
    pub(super) fn compute_correlation_std_error(self, correlation: f64) -> f64 {
        let group_count = self.group_count() as f64;
        let group_size = self.tree_count as f64 / group_count;
        (correlation + (1.0 - correlation) / group_size) * (2.0 / (group_count - 1.0)).sqrt()
    }

    pub(super) fn validate(self) -> Result<()> {
        ensure!(self.max_group_size > 0, Format, "max_group_size must be at least 1, got 0");
        Ok(())
    }
}
