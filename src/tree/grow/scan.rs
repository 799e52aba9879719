//! The scan of a histogram for its best split: each prefix of the bins is tried as the left child.
//! Ordered features scan their bins in order, and categorical features sort theirs first.

use super::{BinSum, OccupiedBin};
use crate::tree::Condition;

/// Scores the candidate splits of one node. Higher is better.
pub(crate) trait SplitCriterion {
    type Sum: BinSum;

    /// Scores that differ by less than this are tied, and the first candidate wins.
    fn tolerance(&self) -> f64;

    /// Converts `min_score` to the form that [`score_split`](Self::score_split) compares with, so
    /// that a criterion can move a division out of the scan.
    #[inline]
    fn compute_cutoff(&self, min_score: f64) -> f64 {
        min_score
    }

    /// Returns the score of the split whose left child sums to `left`, or `None` if it does not
    /// exceed `cutoff` or a child is too small.
    fn score_split(&self, left: Self::Sum, cutoff: f64) -> Option<f64>;
}

/// A split that sends the first `len` of the scanned bins left.
#[derive(Clone, Copy)]
pub(crate) struct PrefixSplit<S> {
    pub len: usize,
    pub left: S,
    pub score: f64,
}

/// Returns the prefix of `bins` with the highest score, if that exceeds `min_score`. The left child
/// also contains the rows summed in `initial_left`, such as those with a missing value.
#[inline]
pub(crate) fn find_best_prefix<C: SplitCriterion>(
    criterion: &C,
    bins: &[OccupiedBin<C::Sum>],
    initial_left: C::Sum,
    min_score: f64,
) -> Option<PrefixSplit<C::Sum>> {
    let mut left = initial_left;
    let mut cutoff = criterion.compute_cutoff(min_score);
    let mut best = PrefixSplit { len: 0, left, score: min_score };
    for (index, occupied) in bins.iter().enumerate() {
        left = left + occupied.sum;
        if let Some(score) = criterion.score_split(left, cutoff) {
            best = PrefixSplit { len: index + 1, left, score };
            cutoff = criterion.compute_cutoff(score + criterion.tolerance());
        }
    }
    (best.len > 0).then_some(best)
}

impl<S: BinSum> PrefixSplit<S> {
    /// Whether the left child has at least half the weight of a node that sums to `total`. Values
    /// that the node's rows do not have are sent to the heavier child.
    pub fn is_left_heavier(&self, total: S) -> bool {
        2.0 * self.left.weight() >= total.weight()
    }

    /// Builds the condition for a categorical feature of `bin_count` bins, from the node's `levels`
    /// in the order that they were scanned, and their `total`.
    pub fn build_category_condition(
        &self,
        levels: &[OccupiedBin<S>],
        total: S,
        bin_count: usize,
    ) -> Condition {
        let (left, right) = levels.split_at(self.len);
        let get_bin = |level: &OccupiedBin<S>| usize::from(level.bin);
        let (left, right) = (left.iter().map(get_bin), right.iter().map(get_bin));
        Condition::from_categories(bin_count, left, right, self.is_left_heavier(total))
    }
}
