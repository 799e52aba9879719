//! The best split of a node on one feature. It divides n_xy and n_x and keeps the volume, so
//!
//! gain = Σ over children of n_xy · log(n_xy / n_x), minus the same for the parent.

use super::DensitySplitContext;
use super::counts::CountPair;
use crate::base::rng::Rng;
use crate::density::FeatureInfo;
use crate::tree::Condition;
use crate::tree::grow::{
    OccupiedBin, SplitCriterion, compute_cardinality_penalty, find_best_prefix,
};

/// In nats, for a node whose n_xy is much smaller than its n_x.
const NULL_GAIN_PER_LEVEL: f64 = 0.4;
/// Features with at most this many bins have no cardinality penalty: their splits on noise only add
/// variety to the trees.
const MAX_UNPENALIZED_BINS: f64 = 30.0;
/// The penalty increases linearly up to this many bins.
const MIN_FULLY_PENALIZED_BINS: f64 = 50.0;

/// The criterion for splitting one node on features. A split's score is the log-likelihood of its
/// two children.
pub(super) struct LogLikelihoodCriterion<'a, C> {
    context: DensitySplitContext<'a>,
    total: C,
    /// The node's log-likelihood before the split.
    pub parent_score: f64,
    /// n_xy / n_x.
    xy_fraction: f64,
}

impl<C: CountPair> SplitCriterion for LogLikelihoodCriterion<'_, C> {
    type Sum = C;

    #[inline]
    fn tolerance(&self) -> f64 {
        self.context.tolerance
    }

    #[inline]
    fn score_split(&self, left: C, min_score: f64) -> Option<f64> {
        let DensitySplitContext { limits, logs, .. } = self.context;
        let right = self.total - left;
        let expected = [left.n_x() * self.xy_fraction, right.n_x() * self.xy_fraction];
        if C::is_gain_below([left.n_xy(), right.n_xy()], expected, min_score - self.parent_score) {
            return None;
        }
        let score = left.compute_log_likelihood(logs) + right.compute_log_likelihood(logs);
        let is_better = score > min_score
            && limits.allows_feature_child(left)
            && limits.allows_feature_child(right);
        is_better.then_some(score)
    }
}

impl<'a, C: CountPair> LogLikelihoodCriterion<'a, C> {
    /// Creates the criterion for a node whose counts are `total`.
    pub fn new(context: DensitySplitContext<'a>, total: C) -> Self {
        let parent_score = total.compute_log_likelihood(context.logs);
        Self { context, total, parent_score, xy_fraction: total.n_xy() / total.n_x() }
    }

    /// Returns an upper bound on the gain of any split: that of separating the rows whose outcomes
    /// are in the node from the others.
    pub fn get_max_gain(&self) -> f64 {
        -self.parent_score
    }

    /// Returns the gain and the condition of the best allowed split of at least two occupied `bins`
    /// of `feature`, if that gain exceeds `min_gain`.
    pub fn find_best_split(
        &self,
        feature: FeatureInfo,
        bins: &mut [OccupiedBin<C>],
        min_gain: f64,
        rng: &mut Rng,
    ) -> Option<(f64, Condition)> {
        match feature.is_ordered {
            true => self.find_threshold_split(bins, feature.bin_count, min_gain, rng),
            false => self.find_category_split(bins, feature.bin_count, min_gain),
        }
    }

    /// Missing values, in bin 0, are tried in the right child and then in the left.
    fn find_threshold_split(
        &self,
        bins: &[OccupiedBin<C>],
        bin_count: usize,
        min_gain: f64,
        rng: &mut Rng,
    ) -> Option<(f64, Condition)> {
        let (missing, value_bins) = match bins {
            [OccupiedBin { bin: 0, sum }, value_bins @ ..] => (Some(*sum), value_bins),
            _ => (None, bins),
        };
        let min_score = self.parent_score + min_gain;
        // With missing values on the right, the last prefix separates them from all other values.
        let mut best = find_best_prefix(self, value_bins, C::default(), min_score);
        let mut missing_left =
            missing.is_none() && best.is_some_and(|split| split.is_left_heavier(self.total));
        if let Some(missing) = missing {
            let min_score = best.map_or(min_score, |split| split.score + self.tolerance());
            if let Some(split) = find_best_prefix(self, value_bins, missing, min_score) {
                (best, missing_left) = (Some(split), true);
            }
        }
        let best = best?;

        let last_left_bin = value_bins[best.len - 1].bin;
        let threshold_bin = match value_bins.get(best.len) {
            None => (bin_count - 1) as u16,
            // Every threshold across the empty bins splits these rows equally. Over many trees,
            // drawing one at random interpolates between the two occupied bins.
            Some(first_right) if self.context.is_randomized => {
                last_left_bin + rng.next_index((first_right.bin - last_left_bin).into()) as u16
            }
            Some(_) => last_left_bin,
        };
        Some((best.score - self.parent_score, Condition::Threshold { threshold_bin, missing_left }))
    }

    /// Sorts `levels` by n_xy / n_x. The gain includes the cardinality penalty.
    fn find_category_split(
        &self,
        levels: &mut [OccupiedBin<C>],
        bin_count: usize,
        min_gain: f64,
    ) -> Option<(f64, Condition)> {
        let baseline_score = self.parent_score + self.compute_penalty(bin_count, levels.len());
        let min_score = baseline_score + min_gain;
        // No subset of the levels scores higher than a separate child for each level.
        let max_score: f64 =
            levels.iter().map(|level| level.sum.compute_log_likelihood(self.context.logs)).sum();
        if max_score <= min_score {
            return None;
        }
        let xy_fraction = |level: &OccupiedBin<C>| level.sum.n_xy() / level.sum.n_x();
        levels.sort_by(|a, b| xy_fraction(a).total_cmp(&xy_fraction(b)));
        let best = find_best_prefix(self, levels, C::default(), min_score)?;
        let condition = best.build_category_condition(levels, self.total, bin_count);
        Some((best.score - baseline_score, condition))
    }

    /// Returns the penalty for a feature of `bin_count` bins, of which `level_count` are occupied.
    /// There is none if the caller set `min_gain`.
    fn compute_penalty(&self, bin_count: usize, level_count: usize) -> f64 {
        if self.context.limits.min_gain.is_some() {
            return 0.0;
        }
        let strength = (bin_count as f64 - MAX_UNPENALIZED_BINS)
            / (MIN_FULLY_PENALIZED_BINS - MAX_UNPENALIZED_BINS);
        let null_gain_per_level = strength.clamp(0.0, 1.0) * NULL_GAIN_PER_LEVEL;
        // Levels with one row each gain up to twice as much.
        let sparsity_factor = 1.0 + (level_count as f64 / self.total.n_x()).min(1.0);
        compute_cardinality_penalty(null_gain_per_level, level_count)
            * (1.0 - self.xy_fraction)
            * sparsity_factor
    }
}
