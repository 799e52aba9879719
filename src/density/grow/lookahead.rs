//! Two-step searches, for a split that has no gain itself but whose children have splits that do.
//!
//! Two features can interact as an exclusive or. Two outcomes can depend on each other
//! symmetrically, so that each alone is uniform in the node. A feature can change the outcome's
//! scale and not the node's share of it. In each case no single split gains.

use super::counts::CountPair;
use super::feature_split::LogLikelihoodCriterion;
use super::outcome_split::OutcomeNode;
use super::{DensityGrower, DensityLeaf, DensitySplitCandidate, MAX_NULL_GAIN};
use crate::data::Bin;
use crate::tree::{Condition, SplitRule};

/// Pairs of features are tried among at most this many.
const MAX_LOOKAHEAD_FEATURES: usize = 10;
/// The number of axes that are sampled for the first of two splits on outcomes.
const MAX_LOOKAHEAD_AXES: usize = 3;
/// With fewer rows, dependence between outcomes cannot be distinguished from noise.
const MIN_OUTCOME_PAIR_ROWS: usize = 48;

/// An outcome and then a feature are tried down to this depth.
const MAX_OUTCOME_FEATURE_DEPTH: usize = 2;

/// The rows of one child of a tentative split.
#[derive(Default)]
struct ChildRows<C> {
    rows: Vec<u32>,
    row_counts: Vec<C>,
}

impl<B: Bin, C: CountPair> DensityGrower<'_, B, C> {
    /// Returns the median split on a feature whose two children have the highest gain from a
    /// further split on a feature, if that gain is significant. Only a leaf whose n_x is at least
    /// half of the sample's is searched.
    pub(super) fn search_feature_pairs(
        &mut self,
        leaf: &DensityLeaf<C>,
        total: C,
    ) -> Option<DensitySplitCandidate> {
        let limits = self.context.limits;
        let mut min_gain = MAX_NULL_GAIN.max(3.0 * self.min_gain);
        if limits.forced_split_count == 0
            || 2.0 * total.n_x() < self.total_weight
            || LogLikelihoodCriterion::new(self.context, total).get_max_gain() < min_gain
        {
            return None;
        }
        self.complete_leaf_counts(leaf);
        let mut features = self.sampler.features().to_vec();
        features.truncate(MAX_LOOKAHEAD_FEATURES.min(limits.features_per_split.max(2)));
        let mut best = None;
        for &feature in &features {
            let Some(condition) = self.find_median_split(leaf, total, feature) else { continue };
            let column = self.matrix.get_column(feature);
            let [left, right] = split_rows(&leaf.rows, &self.leaf_row_counts, column, &condition);
            // The order matters, since each search draws from `rng`.
            let gain = self.compute_best_feature_gain(&right, &features)
                + self.compute_best_feature_gain(&left, &features);
            if gain > min_gain {
                let rule = SplitRule { feature: feature as u32, condition };
                best = Some(DensitySplitCandidate { gain: self.min_gain, rule });
                min_gain = gain;
            }
        }
        best
    }

    /// Returns the allowed split on `feature` that comes closest to halving the n_x of `leaf`. The
    /// levels of a categorical feature are taken in the order of their bins.
    fn find_median_split(
        &self,
        leaf: &DensityLeaf<C>,
        total: C,
        feature: usize,
    ) -> Option<Condition> {
        let (info, column) = (self.space.features[feature], self.matrix.get_column(feature));
        let mut cumulative = vec![C::default(); info.bin_count];
        for (&row, &counts) in leaf.rows.iter().zip(&self.leaf_row_counts) {
            let sum = &mut cumulative[column[row as usize].index()];
            *sum = *sum + counts;
        }
        for bin in 1..info.bin_count {
            cumulative[bin] = cumulative[bin] + cumulative[bin - 1];
        }
        let allows_child =
            |counts: C| self.context.limits.allows_feature_child(counts) && counts.n_x() >= 1.0;
        let distance = |bin: usize| (cumulative[bin].n_x() - total.n_x() / 2.0).abs();
        let last_left_bin = (0..info.bin_count)
            .filter(|&bin| allows_child(cumulative[bin]) && allows_child(total - cumulative[bin]))
            .min_by(|&a, &b| distance(a).total_cmp(&distance(b)))?;
        Some(if info.is_ordered {
            Condition::Threshold { threshold_bin: last_left_bin as u16, missing_left: true }
        } else {
            let (left_bins, right_bins) = (0..=last_left_bin, last_left_bin + 1..info.bin_count);
            Condition::from_categories(info.bin_count, left_bins, right_bins, true)
        })
    }

    /// Returns the highest gain of a split of `child` on one of `features`, or 0 if there is none.
    fn compute_best_feature_gain(&mut self, child: &ChildRows<C>, features: &[usize]) -> f64 {
        let ChildRows { rows, row_counts } = child;
        let criterion = LogLikelihoodCriterion::new(self.context, C::sum_counts(row_counts));
        let mut best_gain = 0.0;
        for &feature in features {
            let (info, column) = (self.space.features[feature], self.matrix.get_column(feature));
            let bins = self.histogram.accumulate_rows(column, info.bin_count, rows, row_counts);
            if bins.len() > 1
                && let Some((gain, _)) =
                    criterion.find_best_split(info, bins, best_gain, &mut self.rng)
            {
                best_gain = gain;
            }
        }
        best_gain
    }

    /// Unless the gain of `best` is significant, replaces it with a forced split on the outcome if
    /// splits of its two children on features have a significant gain. Only for a space with a
    /// `significant_deviance`, whose smoothing relies on the tree finding such splits.
    pub(super) fn search_outcome_feature_pairs(
        &mut self,
        leaf: &DensityLeaf<C>,
        total: C,
        best: &mut Option<DensitySplitCandidate>,
    ) {
        let min_gain = 2.0 * self.space.significant_deviance;
        if leaf.depth > MAX_OUTCOME_FEATURE_DEPTH
            || self.context.limits.forced_split_count == 0
            || total.n_xy() < 2.0 * min_gain
            || best.as_ref().is_some_and(|split| split.gain > min_gain / 2.0)
        {
            return;
        }
        let Some(rule) = self.find_forced_rule(leaf, 0) else { return };
        self.complete_leaf_counts(leaf);
        let features = self.sampler.features().to_vec();
        let mut gain = 0.0;
        for is_left in [true, false] {
            let get_counts = |(&row, &counts): (&u32, &C)| {
                let bin = self.axes[0].row_bins[row as usize].index();
                if rule.condition.goes_left(bin) == is_left { counts } else { counts.to_x_only() }
            };
            let row_counts = leaf.rows.iter().zip(&self.leaf_row_counts).map(get_counts).collect();
            gain += self.compute_best_feature_gain(
                &ChildRows { rows: leaf.rows.clone(), row_counts },
                &features,
            );
        }
        if gain > min_gain {
            *best = Some(DensitySplitCandidate { gain, rule });
        }
    }

    /// Unless the gain of `best` is significant, replaces it with the forced split on an outcome
    /// whose two children have the highest gain from splits on another outcome, if that gain is.
    pub(super) fn search_outcome_pairs(
        &mut self,
        leaf: &DensityLeaf<C>,
        best: &mut Option<DensitySplitCandidate>,
    ) {
        let mut min_gain = MAX_NULL_GAIN.max(2.0 * self.min_gain);
        if self.context.limits.forced_split_count < 2
            || leaf.xy_row_count < MIN_OUTCOME_PAIR_ROWS
            || best.as_ref().is_some_and(|split| split.gain > min_gain)
        {
            return;
        }
        let mut first_axes: Vec<usize> = (0..self.axes.len()).collect();
        self.rng.partial_shuffle(&mut first_axes, MAX_LOOKAHEAD_AXES);
        for first_axis in first_axes.into_iter().take(MAX_LOOKAHEAD_AXES) {
            let Some(rule) = self.find_forced_rule(leaf, first_axis) else { continue };
            let node = OutcomeNode::from_leaf(leaf, &self.leaf_row_counts);
            let column = &self.axes[first_axis].row_bins;
            let children = split_rows(node.rows, node.row_counts, column, &rule.condition);
            let child_regions = self.space.split_region(&leaf.region, &rule);
            for second_axis in (0..self.axes.len()).filter(|&axis| axis != first_axis) {
                let mut gain = 0.0;
                for (region, ChildRows { rows, row_counts }) in child_regions.iter().zip(&children)
                {
                    let child = OutcomeNode { region, rows, row_counts };
                    let split = self.axes[second_axis].find_best_split(child, 0.0, &self.context);
                    gain += split.map_or(0.0, |(gain, _)| gain);
                }
                if gain > min_gain {
                    *best = Some(DensitySplitCandidate { gain, rule: rule.clone() });
                    min_gain = gain;
                }
            }
        }
    }
}

/// Returns the left and the right child's `rows` and `row_counts`, under `condition` on `column`.
fn split_rows<B: Bin, C: CountPair>(
    rows: &[u32],
    row_counts: &[C],
    column: &[B],
    condition: &Condition,
) -> [ChildRows<C>; 2] {
    let mut children: [ChildRows<C>; 2] = Default::default();
    for (&row, &counts) in rows.iter().zip(row_counts) {
        let child = &mut children[usize::from(!condition.goes_left(column[row as usize].index()))];
        child.rows.push(row);
        child.row_counts.push(counts);
    }
    children
}
