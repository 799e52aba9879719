//! The histograms of all features over one large node, from which its children's are derived.
//!
//! Most splits of a large node separate a few rows, or keep all rows and change only whose outcomes
//! count. Subtracting those rows is then much cheaper than adding up the children's.

use super::counts::CountPair;
use super::{DensityGrower, DensityLeaf};
use crate::data::Bin;
use crate::simd::multiversion;
use crate::tree::grow::MAX_RANKED_ROWS;

/// More than 256, so that the same bin of different features maps to different cache sets.
const FEATURE_STRIDE: usize = 264;
/// With more features, the histograms do not fit in the cache.
const MAX_FEATURES: usize = 64;
/// Updating every feature pays if a node searches at least one in this many.
const MAX_FEATURES_PER_SEARCHED: usize = 4;

/// For each feature, the counts in each one-byte bin. Empty if the node keeps none.
pub(super) type NodeHistograms<C> = Vec<[C; FEATURE_STRIDE]>;

impl<B: Bin, C: CountPair> DensityGrower<'_, B, C> {
    /// Gives `root` its histograms, if they are exact and save time. Best-first growth would hold
    /// those of too many leaves at once.
    pub(super) fn start_histograms(&mut self, root: &mut DensityLeaf<C>) {
        let (limits, feature_count) = (self.context.limits, self.matrix.feature_count());
        if C::IS_EXACT
            && size_of::<B>() == 1
            && limits.max_leaves.is_none()
            && feature_count
                <= MAX_FEATURES.min(MAX_FEATURES_PER_SEARCHED * limits.features_per_split)
            && root.rows.len() > MAX_RANKED_ROWS
        {
            self.build_histograms(root);
        }
    }

    /// Gives each large one of `children` its histograms, from those of their `parent`.
    pub(super) fn divide_histograms(
        &mut self,
        parent: NodeHistograms<C>,
        is_outcome_split: bool,
        children: &mut [DensityLeaf<C>; 2],
    ) {
        let [mut larger, mut smaller] = children.each_mut();
        if larger.rows.len() < smaller.rows.len() {
            std::mem::swap(&mut larger, &mut smaller);
        }
        if parent.is_empty() {
            return;
        }
        if larger.rows.len() <= MAX_RANKED_ROWS {
            return self.histogram_pool.push(parent);
        }
        larger.histograms = parent;
        if is_outcome_split {
            smaller.histograms = self.histogram_pool.pop().unwrap_or_default();
            smaller.histograms.clone_from(&larger.histograms);
            self.remove_outcomes(larger, smaller);
            self.remove_outcomes(smaller, larger);
        } else if smaller.rows.len() <= MAX_RANKED_ROWS {
            self.apply_leaf_rows(smaller, &mut larger.histograms, C::sub);
        } else {
            self.build_histograms(smaller);
            subtract_counts(
                larger.histograms.as_flattened_mut(),
                smaller.histograms.as_flattened(),
            );
        }
    }

    fn build_histograms(&mut self, leaf: &mut DensityLeaf<C>) {
        let mut histograms = self.histogram_pool.pop().unwrap_or_default();
        histograms.resize(self.matrix.feature_count(), [C::default(); FEATURE_STRIDE]);
        histograms.as_flattened_mut().fill(C::default());
        self.apply_leaf_rows(leaf, &mut histograms, C::add);
        leaf.histograms = histograms;
    }

    /// Subtracts the n_xy of `sibling` from the histograms of `leaf`.
    fn remove_outcomes(&self, leaf: &mut DensityLeaf<C>, sibling: &DensityLeaf<C>) {
        let rows = &sibling.rows[..sibling.xy_row_count];
        self.apply_rows(rows, &mut leaf.histograms, |counts| counts - counts.to_x_only(), C::sub);
    }

    /// Replaces the sum in each bin of each row of `leaf` by `operation(sum, the row's counts)`.
    fn apply_leaf_rows(
        &self,
        leaf: &DensityLeaf<C>,
        histograms: &mut NodeHistograms<C>,
        operation: impl Fn(C, C) -> C + Copy,
    ) {
        let (xy_rows, x_only_rows) = leaf.rows.split_at(leaf.xy_row_count);
        self.apply_rows(xy_rows, histograms, |counts| counts, operation);
        self.apply_rows(x_only_rows, histograms, C::to_x_only, operation);
    }

    fn apply_rows(
        &self,
        rows: &[u32],
        histograms: &mut [[C; FEATURE_STRIDE]],
        select_counts: impl Fn(C) -> C,
        operation: impl Fn(C, C) -> C,
    ) {
        let (bins, feature_count) = (self.matrix.get_row_major(), histograms.len());
        for &row in rows {
            let counts = select_counts(self.row_counts[row as usize]);
            let row_bins = &bins[row as usize * feature_count..][..feature_count];
            for (histogram, bin) in histograms.iter_mut().zip(row_bins) {
                histogram[bin.index()] = operation(histogram[bin.index()], counts);
            }
        }
    }
}

multiversion!(
    fn subtract_counts<C: CountPair>(target: &mut [C], source: &[C]) {
        target.iter_mut().zip(source).for_each(|(sum, &other)| *sum = *sum - other);
    }
);
