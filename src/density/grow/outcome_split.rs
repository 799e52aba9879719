//! The best split of a node on one outcome. It divides n_xy and the volume v and keeps n_x, so
//!
//! gain = Σ over children of n_xy · log(n_xy / v), minus the same for the parent.

use std::ops::Range;

use super::counts::CountPair;
use super::{DensityLeaf, DensitySplitContext};
use crate::base::rng::Rng;
use crate::density::{BinSelection, JointSpace, OutcomeAxis, OutcomeRegion};
use crate::tree::Condition;
use crate::tree::grow::add_to_bins;

/// An axis with more bins has no [`LogVolumeTable`], whose size is quadratic.
const MAX_LOG_VOLUME_TABLE_BINS: usize = 256;
/// A randomized forced split sends a fraction of n_xy left that is uniform on an interval of this
/// width around 1/2.
const FORCED_FRACTION_WIDTH: f64 = 0.8;

/// The log volume of every range of an ordered axis's bins, shared by all trees. It is a symmetric
/// matrix over the bin edges, so that a scan reads consecutive entries for both children.
pub(super) struct LogVolumeTable(Vec<f64>);

impl LogVolumeTable {
    pub fn new(axis: &OutcomeAxis) -> Self {
        let has_table = axis.is_ordered && axis.bin_count() <= MAX_LOG_VOLUME_TABLE_BINS;
        let edge_count = if has_table { axis.bin_count() + 1 } else { 0 };
        let mut table = vec![f64::NEG_INFINITY; edge_count * edge_count];
        for end in 0..edge_count {
            for start in 0..end {
                let log_volume = libm::log(axis.get_range_volume(start, end));
                table[start * edge_count + end] = log_volume;
                table[end * edge_count + start] = log_volume;
            }
        }
        Self(table)
    }

    /// Returns the log volume between two edges of `axis`, in either order.
    #[inline]
    fn get_log_volume(&self, axis: &OutcomeAxis, fixed_edge: usize, other_edge: usize) -> f64 {
        let entry = self.0.get(fixed_edge * (axis.bin_count() + 1) + other_edge).copied();
        entry.unwrap_or_else(|| libm::log(axis.get_range_volume(fixed_edge, other_edge).abs()))
    }
}

/// A node's outcome region, and the rows whose features and outcomes are both in the node.
#[derive(Clone, Copy)]
pub(super) struct OutcomeNode<'a, C> {
    pub region: &'a OutcomeRegion,
    pub rows: &'a [u32],
    /// For each of `rows`.
    pub row_counts: &'a [C],
}

impl<'a, C> OutcomeNode<'a, C> {
    /// `row_counts` has the counts of each row of `leaf`.
    pub fn from_leaf(leaf: &'a DensityLeaf<C>, row_counts: &'a [C]) -> Self {
        let DensityLeaf { region, rows, xy_row_count, .. } = leaf;
        Self { region, rows: &rows[..*xy_row_count], row_counts: &row_counts[..*xy_row_count] }
    }
}

/// An outcome axis, with the bins of one tree's sample on it.
pub(super) struct SampledAxis<'a, C> {
    axis: &'a OutcomeAxis,
    axis_index: usize,
    log_volumes: &'a LogVolumeTable,
    pub row_bins: Vec<u16>,
    /// The total weight of the sample below each bin edge.
    cumulative_n_y: Vec<f64>,
    /// The current node's counts in each bin. All zero between searches.
    histogram: Vec<C>,
}

impl<'a, C: CountPair> SampledAxis<'a, C> {
    /// `row_bins` and `row_counts` have one value for each row of the sample.
    pub fn new(
        space: &'a JointSpace,
        axis_index: usize,
        log_volumes: &'a LogVolumeTable,
        row_bins: Vec<u16>,
        row_counts: &[C],
    ) -> Self {
        let axis = &space.axes[axis_index];
        let mut cumulative_n_y = vec![0.0; axis.bin_count() + 1];
        for (&bin, counts) in row_bins.iter().zip(row_counts) {
            cumulative_n_y[usize::from(bin) + 1] += counts.n_x();
        }
        for edge in 1..cumulative_n_y.len() {
            cumulative_n_y[edge] += cumulative_n_y[edge - 1];
        }
        let histogram = vec![C::default(); axis.bin_count()];
        Self { axis, axis_index, log_volumes, row_bins, cumulative_n_y, histogram }
    }

    /// Returns the gain and the condition of the best allowed split of `node` on this axis, if that
    /// gain exceeds `min_gain`.
    pub fn find_best_split(
        &mut self,
        node: OutcomeNode<C>,
        min_gain: f64,
        context: &DensitySplitContext,
    ) -> Option<(f64, Condition)> {
        match &node.region.selections[self.axis_index] {
            selection if selection.len() < 2 => None,
            &BinSelection::Range(start, end) => {
                self.find_threshold_split(node, start..end, min_gain, context)
            }
            BinSelection::Set(bins) => self.find_category_split(node, bins, min_gain, context),
        }
    }

    fn find_threshold_split(
        &mut self,
        node: OutcomeNode<C>,
        bins: Range<usize>,
        min_gain: f64,
        context: &DensitySplitContext,
    ) -> Option<(f64, Condition)> {
        let total = self.fill_histogram(node);
        let Self { axis, log_volumes, ref cumulative_n_y, ref mut histogram, .. } = *self;
        let (start, end) = (bins.start, bins.end);
        let parent_volume = axis.get_range_volume(start, end);
        let score_child = |counts: C, fixed_edge: usize, other_edge: usize| {
            compute_score(counts, log_volumes.get_log_volume(axis, fixed_edge, other_edge), context)
        };
        let allows_child = |counts: C, start: usize, end: usize| {
            let n_y = cumulative_n_y[end] - cumulative_n_y[start];
            let volume = node.region.volume * axis.get_range_volume(start, end) / parent_volume;
            context.limits.allows_outcome_child(counts.n_xy(), n_y, volume)
        };

        let parent_score = score_child(total, start, end);
        let parent_density = total.n_xy() / parent_volume;
        let (mut left, mut min_score, mut best) = (C::default(), parent_score + min_gain, None);
        for edge in start + 1..end {
            left = left + std::mem::take(&mut histogram[edge - 1]);
            let right = total - left;
            let expected = [
                axis.get_range_volume(start, edge) * parent_density,
                axis.get_range_volume(edge, end) * parent_density,
            ];
            if C::is_gain_below([left.n_xy(), right.n_xy()], expected, min_score - parent_score) {
                continue;
            }
            let score = score_child(left, start, edge) + score_child(right, end, edge);
            if score > min_score
                && allows_child(left, start, edge)
                && allows_child(right, edge, end)
            {
                best = Some((score - parent_score, edge));
                min_score = score + context.tolerance;
            }
        }
        histogram[end - 1] = C::default();
        best.map(|(gain, edge)| (gain, build_threshold_condition(edge)))
    }

    /// Scans the prefixes of `bins` in order of density.
    fn find_category_split(
        &mut self,
        node: OutcomeNode<C>,
        bins: &[usize],
        min_gain: f64,
        context: &DensitySplitContext,
    ) -> Option<(f64, Condition)> {
        let (axis, total) = (self.axis, self.fill_histogram(node));
        let mut levels: Vec<(usize, C)> =
            bins.iter().map(|&bin| (bin, std::mem::take(&mut self.histogram[bin]))).collect();
        let density = |&(bin, counts): &(usize, C)| counts.n_xy() / axis.get_bin_volume(bin);
        levels.sort_by(|a, b| density(a).total_cmp(&density(b)));
        let total_n_y: f64 = bins.iter().map(|&bin| self.get_n_y(bin)).sum();
        let parent_volume = axis.compute_volume(&node.region.selections[self.axis_index]);
        let score_child =
            |counts: C, volume: f64| compute_score(counts, libm::log(volume), context);
        let allows_child = |counts: C, n_y: f64, axis_volume: f64| {
            let volume = node.region.volume * axis_volume / parent_volume;
            context.limits.allows_outcome_child(counts.n_xy(), n_y, volume)
        };

        let parent_score = score_child(total, parent_volume);
        let (mut left, mut left_n_y, mut left_volume) = (C::default(), 0.0, 0.0);
        let (mut min_score, mut best) = (parent_score + min_gain, None);
        for (prefix_len, &(bin, counts)) in (1..levels.len()).zip(&levels) {
            left = left + counts;
            left_n_y += self.get_n_y(bin);
            left_volume += axis.get_bin_volume(bin);
            let (right, right_volume) = (total - left, parent_volume - left_volume);
            let score = score_child(left, left_volume) + score_child(right, right_volume);
            if score > min_score
                && allows_child(left, left_n_y, left_volume)
                && allows_child(right, total_n_y - left_n_y, right_volume)
            {
                best = Some((score - parent_score, prefix_len));
                min_score = score + context.tolerance;
            }
        }
        let (gain, prefix_len) = best?;
        let left_bins = levels[..prefix_len].iter().map(|&(bin, _)| bin);
        Some((gain, Condition::from_categories(axis.bin_count(), left_bins, [], false)))
    }

    /// Returns the allowed split that comes closest to halving n_xy, regardless of gain. In a
    /// randomized tree, the target is a random fraction instead of a half.
    ///
    /// If the outcomes follow the base measure, no split on an outcome has a gain, and if n_xy
    /// equals n_x, no split on a feature has one. Only a forced split lets such a tree grow.
    pub fn find_forced_split(
        &mut self,
        node: OutcomeNode<C>,
        context: &DensitySplitContext,
        rng: &mut Rng,
    ) -> Option<Condition> {
        let (axis, total) = (self.axis, self.fill_histogram(node));
        let selection = &node.region.selections[self.axis_index];
        let mut bins = selection.list_bins();
        if !axis.is_ordered {
            rng.shuffle(&mut bins);
        }
        let target_offset = match context.is_randomized {
            true => FORCED_FRACTION_WIDTH * (rng.next_uniform() - 0.5),
            false => 0.0,
        };
        let total_n_y: f64 = bins.iter().map(|&bin| self.get_n_y(bin)).sum();
        let parent_volume = axis.compute_volume(selection);
        let allows_child = |counts: C, n_y: f64, volume_fraction: f64| {
            let volume = node.region.volume * volume_fraction;
            context.limits.allows_outcome_child(counts.n_xy(), n_y, volume)
        };

        let (mut left, mut left_n_y, mut left_volume_fraction) = (C::default(), 0.0, 0.0);
        let mut best = None;
        for (prefix_len, &bin) in (1..bins.len()).zip(&bins) {
            left = left + self.histogram[bin];
            left_n_y += self.get_n_y(bin);
            left_volume_fraction += axis.get_bin_volume(bin) / parent_volume;
            let right = total - left;
            let distance = (left.n_xy() / total.n_xy() - 0.5 - target_offset).abs();
            if best.is_none_or(|(min_distance, _)| distance < min_distance - 1e-9)
                && left.n_xy() * right.n_xy() > 0.0
                && allows_child(left, left_n_y, left_volume_fraction)
                && allows_child(right, total_n_y - left_n_y, 1.0 - left_volume_fraction)
            {
                best = Some((distance, prefix_len));
            }
        }
        bins.iter().for_each(|&bin| self.histogram[bin] = C::default());
        let (_, prefix_len) = best?;
        if axis.is_ordered {
            return Some(build_threshold_condition(bins[prefix_len]));
        }
        let left_bins = bins[..prefix_len].iter().copied();
        Some(Condition::from_categories(axis.bin_count(), left_bins, [], false))
    }

    /// Adds the rows of `node` to `histogram`, and returns their total.
    fn fill_histogram(&mut self, node: OutcomeNode<C>) -> C {
        add_to_bins(&self.row_bins, node.rows, node.row_counts, &mut self.histogram);
        C::sum_counts(node.row_counts)
    }

    fn get_n_y(&self, bin: usize) -> f64 {
        self.cumulative_n_y[bin + 1] - self.cumulative_n_y[bin]
    }
}

/// Returns n_xy · log(n_xy / v): a node's log-likelihood, without the term in n_x.
#[inline]
fn compute_score<C: CountPair>(counts: C, log_volume: f64, context: &DensitySplitContext) -> f64 {
    counts.n_xy() * (counts.compute_log_xy(context.logs) - log_volume)
}

/// Returns the condition that sends the bins below `edge` left.
fn build_threshold_condition(edge: usize) -> Condition {
    Condition::Threshold { threshold_bin: (edge - 1) as u16, missing_left: true }
}
