//! Chooses the split of one leaf: a forced split near the root, or else the best split on a sampled
//! feature or on an outcome, with fallbacks for a leaf where no single split has enough gain.

use super::counts::CountPair;
use super::feature_split::LogLikelihoodCriterion;
use super::outcome_split::OutcomeNode;
use super::{DensityGrower, DensityLeaf, DensitySplitCandidate, TOLERANCE};
use crate::data::Bin;
use crate::tree::SplitRule;

/// Except near the root, a leaf with a smaller n_xy gets no forced split.
const MIN_FORCED_SPLIT_N_XY: f64 = 6.0;
/// With up to this many bins, scoring every threshold is faster than screening them.
const MAX_UNSCREENED_BINS: usize = 32;

impl<B: Bin, C: CountPair> DensityGrower<'_, B, C> {
    /// Returns the split of `leaf`, after `gather_leaf_counts` has returned its `total`.
    pub(super) fn find_best_split(
        &mut self,
        leaf: &DensityLeaf<C>,
        total: C,
    ) -> Option<DensitySplitCandidate> {
        let limits = self.context.limits;
        self.context.tolerance = TOLERANCE * total.n_x();
        if limits.max_depth.is_some_and(|max_depth| leaf.depth >= max_depth)
            || total.n_xy() < limits.min_samples_split
            || total.n_x() < limits.min_samples_x
        {
            return None;
        }
        if let Some(&axis_index) = self.forced_axes.get(leaf.depth)
            && leaf.region.selections[axis_index].len() == self.space.axes[axis_index].bin_count()
            && let Some(rule) = self.find_forced_rule(leaf, axis_index)
        {
            return Some(DensitySplitCandidate { gain: f64::MAX, rule });
        }

        let mut best = self.search_features(leaf, total);
        self.search_outcomes(leaf, &mut best);

        // A leaf whose n_xy is most of its n_x can lack a split for the same reason as the root.
        if best.is_none()
            && limits.forced_split_count > 0
            && total.n_xy() >= MIN_FORCED_SPLIT_N_XY.max(total.n_x() / 2.0)
        {
            let axis_index = self.rng.next_index(self.axes.len());
            if let Some(rule) = self.find_forced_rule(leaf, axis_index) {
                return Some(DensitySplitCandidate { gain: self.compute_min_gain(&None), rule });
            }
        }
        self.search_outcome_feature_pairs(leaf, total, &mut best);
        self.search_outcome_pairs(leaf, &mut best);
        best.or_else(|| self.search_feature_pairs(leaf, total))
    }

    /// Returns the rule that about halves the n_xy of `leaf` on axis `axis_index`.
    pub(super) fn find_forced_rule(
        &mut self,
        leaf: &DensityLeaf<C>,
        axis_index: usize,
    ) -> Option<SplitRule> {
        let node = OutcomeNode::from_leaf(leaf, &self.leaf_row_counts);
        let condition =
            self.axes[axis_index].find_forced_split(node, &self.context, &mut self.rng)?;
        Some(self.space.build_outcome_rule(axis_index, condition))
    }

    /// Returns the gain that a split must exceed to replace `best`.
    fn compute_min_gain(&self, best: &Option<DensitySplitCandidate>) -> f64 {
        let tolerance = self.context.tolerance;
        best.as_ref().map_or(self.min_gain - tolerance, |best| best.gain + tolerance)
    }

    /// Returns the best split on a sample of the features that are not constant in `leaf`.
    fn search_features(
        &mut self,
        leaf: &DensityLeaf<C>,
        total: C,
    ) -> Option<DensitySplitCandidate> {
        let limits = self.context.limits;
        let criterion = LogLikelihoodCriterion::new(self.context, total);
        let can_split = criterion.get_max_gain() > self.compute_min_gain(&None)
            && total.n_x() >= 2.0 * limits.min_samples_x;
        if !can_split {
            return None;
        }
        let feature_count = self.sampler.features().len();
        let is_sampling = limits.features_per_split < feature_count;
        let (mut best, mut searched_count) = (None, 0);
        for drawn_count in 0..feature_count {
            let min_gain = self.compute_min_gain(&best);
            // In a small leaf, an early feature often separates the rows perfectly.
            if searched_count == limits.features_per_split || min_gain >= criterion.get_max_gain() {
                break;
            }
            let feature = match is_sampling {
                true => self.sampler.draw_feature(drawn_count, &mut self.rng),
                false => self.sampler.features()[drawn_count],
            };
            let (info, column) = (self.space.features[feature], self.matrix.get_column(feature));
            let (rows, row_counts) = (&leaf.rows, &self.leaf_row_counts);
            let mut merged;
            let bins = match leaf.histograms.get(feature).map(|sums| &sums[..info.bin_count]) {
                Some(sums)
                    if info.is_ordered
                        && sums.len() > MAX_UNSCREENED_BINS
                        && sums[0].is_empty() =>
                {
                    merged = criterion.merge_at_best_threshold(sums, min_gain);
                    merged.as_mut().map_or(&mut [][..], |bins| bins)
                }
                Some(sums) => self.histogram.list_occupied_bins(sums),
                None => self.histogram.accumulate_rows(column, info.bin_count, rows, row_counts),
            };
            if bins.len() < 2 {
                continue;
            }
            searched_count += 1;
            if let Some((gain, condition)) =
                criterion.find_best_split(info, bins, min_gain, &mut self.rng)
            {
                let rule = SplitRule { feature: feature as u32, condition };
                best = Some(DensitySplitCandidate { gain, rule });
            }
        }
        best
    }

    /// Replaces `best` if a split of `leaf` on an outcome has a higher gain.
    fn search_outcomes(&mut self, leaf: &DensityLeaf<C>, best: &mut Option<DensitySplitCandidate>) {
        let limits = self.context.limits;
        let [_, auto_min_gain] = limits.auto_min_gains;
        let min_outcome_gain = if limits.min_gain.is_none() { auto_min_gain } else { 0.0 };
        let node = OutcomeNode::from_leaf(leaf, &self.leaf_row_counts);
        for axis_index in 0..self.axes.len() {
            let min_gain =
                self.compute_min_gain(best).max(min_outcome_gain - self.context.tolerance);
            if let Some((gain, condition)) =
                self.axes[axis_index].find_best_split(node, min_gain, &self.context)
            {
                let rule = self.space.build_outcome_rule(axis_index, condition);
                *best = Some(DensitySplitCandidate { gain, rule });
            }
        }
    }
}
