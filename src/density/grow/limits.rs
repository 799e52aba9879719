//! The constraints that a split must satisfy, and the other inputs of every split search.

use super::counts::{CountPair, LogTable};

/// Gains per row, and relative volumes, that differ by less than this are equal.
pub(super) const TOLERANCE: f64 = 1e-12;

/// Constraints on the growth of a tree. Counts are sums of row weights.
#[derive(Clone, Debug)]
pub(crate) struct SplitLimits {
    pub max_leaves: Option<usize>,
    pub max_depth: Option<usize>,
    /// Minimum n_xy of a node that may be split.
    pub min_samples_split: f64,
    /// Minimum n_xy of a child.
    pub min_samples_xy: f64,
    /// Minimum n_x of a child.
    pub min_samples_x: f64,
    /// Minimum n_y of a child: the count of the rows in its bins on the axis that is split,
    /// whatever their features.
    pub min_samples_y: f64,
    /// Minimum gain of a split, in nats per row of the tree's sample.
    pub min_gain: Option<f64>,
    /// If `min_gain` is `None`, the minimum gain in nats of any split, and of a split on an
    /// outcome.
    pub auto_min_gains: [f64; 2],
    /// Minimum volume of a child's outcome region.
    pub min_volume_fraction: f64,
    /// The number of features that are tried in a node, not counting those that are constant there.
    pub features_per_split: usize,
    /// The number of axes, sampled for each tree, that are split regardless of gain near the root.
    /// At 0, every split must reach the minimum gain by itself.
    pub forced_split_count: usize,
}

impl SplitLimits {
    /// Whether a split on a feature may produce a child with these `counts`.
    #[inline]
    pub(super) fn allows_feature_child<C: CountPair>(&self, counts: C) -> bool {
        counts.n_xy() >= self.min_samples_xy
            && counts.n_x() >= self.min_samples_x
            && !counts.is_empty()
    }

    /// Whether a split on an outcome may produce a child with these counts and this `volume`.
    pub(super) fn allows_outcome_child(&self, n_xy: f64, n_y: f64, volume: f64) -> bool {
        n_xy >= self.min_samples_xy
            && n_y >= self.min_samples_y
            && volume >= self.min_volume_fraction * (1.0 - TOLERANCE)
    }
}

#[derive(Clone, Copy)]
pub(super) struct DensitySplitContext<'a> {
    pub limits: &'a SplitLimits,
    pub logs: &'a LogTable,
    /// Gains that differ by less than this many nats are tied. It is proportional to the current
    /// node's n_x, so that large weights in other nodes do not hide this one's gains.
    pub tolerance: f64,
    /// Whether the tree is one of many that should differ from each other.
    pub is_randomized: bool,
}
