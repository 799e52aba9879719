//! Grows one density tree on one sample of rows, until `max_leaves` is reached or no leaf has an
//! allowed split. The gain of a split is its increase in the conditional log-likelihood, in nats.

mod bagging;
mod counts;
mod feature_split;
mod limits;
mod lookahead;
mod node_histograms;
mod outcome_split;
mod splitter;
mod threshold_screen;

pub(crate) use self::bagging::{Bagging, GrownForest};
use self::counts::CountPair;
pub(crate) use self::limits::SplitLimits;
use self::limits::{DensitySplitContext, TOLERANCE};
use self::node_histograms::NodeHistograms;
use self::outcome_split::{LogVolumeTable, SampledAxis};
use super::{DensityTree, JointSpace, NodeCounts, OutcomeRegion};
use crate::base::rng::Rng;
use crate::data::{Bin, BinMatrix};
use crate::tree::grow::{FeatureSampler, SparseHistogram};
use crate::tree::{BestFirstQueue, Condition, SplitRule, TreeStructure, partition_rows};
use crate::{Result, Run};

/// The best of many splits on noise gains up to about this many nats.
const MAX_NULL_GAIN: f64 = 8.0;
/// The number of feature values that are read between checks for cancellation.
const CANCELLATION_CHECK_INTERVAL: usize = 1 << 20;

/// The rows that one tree is grown on.
struct TreeSample<'a, B> {
    matrix: &'a BinMatrix<B>,
    /// For each outcome axis, each row's bin.
    outcome_bins: Vec<Vec<u16>>,
    weights: &'a [f64],
}

/// A leaf that may still be split.
struct DensityLeaf<C> {
    node: u32,
    depth: usize,
    region: OutcomeRegion,
    /// The rows whose features are in the leaf.
    rows: Vec<u32>,
    /// The outcomes of this many rows, at the front of `rows`, are in the leaf too.
    xy_row_count: usize,
    histograms: NodeHistograms<C>,
}

struct DensitySplitCandidate {
    gain: f64,
    rule: SplitRule,
}

struct DensityGrower<'a, B, C> {
    space: &'a JointSpace,
    matrix: &'a BinMatrix<B>,
    axes: Vec<SampledAxis<'a, C>>,
    /// The counts of each row of the sample, in a node that contains its outcome.
    row_counts: Vec<C>,
    total_weight: f64,
    context: DensitySplitContext<'a>,
    /// The gain in nats that a split must reach.
    min_gain: f64,
    rng: Rng,
    sampler: FeatureSampler,
    /// The axis that is split regardless of gain, at each of the first depths.
    forced_axes: Vec<usize>,
    /// The counts of the rows of the leaf that is being searched; see `gather_leaf_counts`.
    leaf_row_counts: Vec<C>,
    histogram: SparseHistogram<C>,
    histogram_pool: Vec<NodeHistograms<C>>,
    scratch: Vec<u32>,
}

impl<'a, B: Bin, C: CountPair> DensityGrower<'a, B, C> {
    /// `log_volumes` has one table for each axis of `space`.
    fn new(
        space: &'a JointSpace,
        log_volumes: &'a [LogVolumeTable],
        sample: TreeSample<'a, B>,
        context: DensitySplitContext<'a>,
        mut rng: Rng,
    ) -> Self {
        let limits = context.limits;
        let total_weight: f64 = sample.weights.iter().sum();
        let row_counts: Vec<C> = sample.weights.iter().copied().map(C::from_weight).collect();
        let axes = (sample.outcome_bins.into_iter().enumerate())
            .map(|(index, row_bins)| {
                SampledAxis::new(space, index, &log_volumes[index], row_bins, &row_counts)
            })
            .collect();
        let mut forced_axes: Vec<usize> = (0..space.axes.len()).collect();
        rng.shuffle(&mut forced_axes);
        forced_axes.truncate(limits.forced_split_count);
        let sampler = FeatureSampler::new(space.sample_tree_features(&mut rng));
        let max_bin_count = space.features.iter().map(|info| info.bin_count).fold(1, usize::max);
        let [auto_min_gain, _] = limits.auto_min_gains;
        Self {
            space,
            matrix: sample.matrix,
            axes,
            row_counts,
            total_weight,
            context,
            min_gain: limits.min_gain.map_or(auto_min_gain, |per_row| per_row * total_weight),
            rng,
            sampler,
            forced_axes,
            leaf_row_counts: Vec::new(),
            histogram: SparseHistogram::new(max_bin_count),
            histogram_pool: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Returns the tree, and each feature's gain in excess of noise, in nats per row. Advances the
    /// progress of `run` by `progress_total` in all, as rows reach their final leaves.
    fn grow_tree(mut self, progress_total: u64, run: &Run) -> Result<(DensityTree, Vec<f64>)> {
        let SplitLimits { max_leaves, features_per_split, .. } = *self.context.limits;
        let mut tree = DensityTree { structure: TreeStructure::default(), counts: Vec::new() };
        let mut feature_gains = vec![0.0; self.space.features.len()];
        let mut queue = BestFirstQueue::new(TOLERANCE * self.total_weight);
        // Without `max_leaves` every allowed split is made, and depth-first order stays in cache.
        let mut stack = Vec::new();
        let mut new_leaves = vec![self.build_root()];
        let (mut values_since_check, mut finished_row_count, mut reported_progress) = (0, 0, 0);
        loop {
            for leaf in new_leaves.drain(..) {
                values_since_check += leaf.rows.len() * features_per_split;
                let total = self.gather_leaf_counts(&leaf);
                tree.counts.push(NodeCounts::new(total.n_xy(), total.n_x()));
                match self.find_best_split(&leaf, total) {
                    Some(split) if max_leaves.is_some() => {
                        queue.push(split.gain, compute_tie_rank(&leaf, &split.rule), (leaf, split));
                    }
                    Some(split) => stack.push((leaf, split)),
                    None => finished_row_count += leaf.xy_row_count as u64,
                }
            }
            if values_since_check > CANCELLATION_CHECK_INTERVAL {
                values_since_check = 0;
                let progress = progress_total * finished_row_count / self.row_counts.len() as u64;
                run.advance_progress(progress - reported_progress);
                reported_progress = progress;
                run.check_cancelled()?;
            }
            if max_leaves.is_some_and(|max_leaves| tree.structure.leaf_count() >= max_leaves) {
                break;
            }
            let Some((leaf, split)) = stack.pop().or_else(|| queue.pop()) else { break };
            if self.space.get_split_axis(&split.rule).is_none() {
                let excess_gain = (split.gain - MAX_NULL_GAIN).max(split.gain * 1e-3);
                feature_gains[split.rule.feature as usize] +=
                    excess_gain / f64::from(tree.counts[0].n_x);
            }
            let (node, left_node) = (leaf.node, tree.structure.node_count() as u32);
            new_leaves.extend(self.split_leaf(leaf, &split.rule, left_node));
            tree.structure.split_leaf(node, split.rule);
        }
        run.advance_progress(progress_total - reported_progress);
        Ok((tree, feature_gains))
    }

    fn build_root(&mut self) -> DensityLeaf<C> {
        let row_count = self.row_counts.len();
        let mut root = DensityLeaf {
            node: 0,
            depth: 0,
            region: self.space.build_root_region(),
            rows: (0..row_count as u32).collect(),
            xy_row_count: row_count,
            histograms: vec![],
        };
        self.start_histograms(&mut root);
        root
    }

    /// Fills `leaf_row_counts` for the first `xy_row_count` rows of `leaf`, and for the others unless
    /// it has histograms. Returns the sum over all of its rows.
    fn gather_leaf_counts(&mut self, leaf: &DensityLeaf<C>) -> C {
        let (xy_rows, row_counts) = (&leaf.rows[..leaf.xy_row_count], &self.row_counts[..]);
        self.leaf_row_counts.clear();
        self.leaf_row_counts.extend(xy_rows.iter().map(|&row| row_counts[row as usize]));
        if let Some(histogram) = leaf.histograms.first() {
            return C::sum_counts(histogram);
        }
        self.complete_leaf_counts(leaf);
        C::sum_counts(&self.leaf_row_counts)
    }

    /// Appends the counts that `leaf_row_counts` lacks for `leaf`.
    fn complete_leaf_counts(&mut self, leaf: &DensityLeaf<C>) {
        let (rows, row_counts) = (&leaf.rows[self.leaf_row_counts.len()..], &self.row_counts[..]);
        self.leaf_row_counts.extend(rows.iter().map(|&row| row_counts[row as usize].to_x_only()));
    }

    /// Returns the children of `leaf` under `rule`, as nodes `left_node` and `left_node + 1`.
    fn split_leaf(
        &mut self,
        leaf: DensityLeaf<C>,
        rule: &SplitRule,
        left_node: u32,
    ) -> [DensityLeaf<C>; 2] {
        // The left child reuses the parent's list of rows.
        let DensityLeaf { depth, region, mut rows, xy_row_count, histograms, .. } = leaf;
        let (xy_rows, x_only_rows) = rows.split_at_mut(xy_row_count);
        let (condition, scratch) = (&rule.condition, &mut self.scratch);
        let (left_xy_count, right_rows) = match self.space.get_split_axis(rule) {
            // Both children keep every row, and differ in whose outcomes they contain.
            Some(axis_index) => {
                let column = &self.axes[axis_index].row_bins;
                let left_xy_count = partition_rows(xy_rows, column, condition, scratch);
                let (left_xy_rows, right_xy_rows) = xy_rows.split_at(left_xy_count);
                (left_xy_count, [right_xy_rows, left_xy_rows, x_only_rows].concat())
            }
            None => {
                let column = self.matrix.get_column(rule.feature as usize);
                let left_xy_count = partition_rows(xy_rows, column, condition, scratch);
                let left_x_only_count = partition_rows(x_only_rows, column, condition, scratch);
                let right_rows =
                    [&xy_rows[left_xy_count..], &x_only_rows[left_x_only_count..]].concat();
                rows.copy_within(xy_row_count..xy_row_count + left_x_only_count, left_xy_count);
                rows.truncate(left_xy_count + left_x_only_count);
                (left_xy_count, right_rows)
            }
        };
        let [left_region, right_region] = self.space.split_region(&region, rule);
        let build_child = |node, region, rows, xy_row_count| DensityLeaf {
            node,
            depth: depth + 1,
            region,
            rows,
            xy_row_count,
            histograms: vec![],
        };
        let mut children = [
            build_child(left_node, left_region, rows, left_xy_count),
            build_child(left_node + 1, right_region, right_rows, xy_row_count - left_xy_count),
        ];
        self.divide_histograms(
            histograms,
            self.space.get_split_axis(rule).is_some(),
            &mut children,
        );
        children
    }
}

/// Orders splits of equal gain: by feature, then by threshold, then by node.
fn compute_tie_rank<C>(leaf: &DensityLeaf<C>, rule: &SplitRule) -> u64 {
    let threshold_bin = match rule.condition {
        Condition::Threshold { threshold_bin, .. } => threshold_bin,
        Condition::CategorySet(_) => 0,
    };
    u64::from(rule.feature) << 46 | u64::from(threshold_bin) << 30 | u64::from(leaf.node)
}
