//! Grows the trees of a forest in parallel, each on a seeded sample of the rows.

use std::ops::Range;

use super::counts::{IntegerCounts, LogTable, WeightedCounts};
use super::{DensityGrower, DensitySplitContext, LogVolumeTable, SplitLimits, TreeSample};
use crate::base::bitset::BitSet;
use crate::base::memory::MemoryReserve;
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{gather_rows, with_matrix};
use crate::density::{DensityForest, JointSpace, TrainingData};
use crate::{Result, Run};

/// Samples with integer weights use a table of logarithms if their total weight is below this.
const MAX_LOG_TABLE_WEIGHT: f64 = (1 << 22) as f64;
/// Callers count one unit of progress for each tree, which is too coarse for a single tree.
const SINGLE_TREE_PROGRESS_TOTAL: u64 = 100;

/// Which trees to grow, and how to sample the rows of each.
#[derive(Clone, Debug)]
pub(crate) struct Bagging {
    /// Each index selects a separate random stream.
    pub tree_indices: Range<usize>,
    /// The number of rows, or of groups, that are drawn for each tree.
    pub unit_count: usize,
    pub with_replacement: bool,
    pub seed: u64,
}

/// The memory that growing a tree needs for each row, besides two copies of its features.
const TREE_ROW_BYTES: usize = 64;

/// A forest, with the by-products of its growth that only a fit needs.
pub(crate) struct GrownForest {
    pub forest: DensityForest,
    /// The rows that each tree was grown on.
    pub in_bag_masks: Vec<BitSet>,
    /// Each feature's gain in nats per row, summed over the trees.
    pub feature_gains: Vec<f64>,
}

impl DensityForest {
    /// Grows the trees of `bagging` on `data`.
    pub fn grow_trees(
        space: &JointSpace,
        data: TrainingData,
        limits: &SplitLimits,
        bagging: &Bagging,
        run: &Run,
    ) -> Result<GrownForest> {
        let (sample, units) = (data.sample, SamplingUnits::new(data.sample));
        let logs = build_log_table(data, bagging, units.len());
        let volumes: Vec<_> = space.axes.iter().map(LogVolumeTable::new).collect();
        let is_randomized = bagging.with_replacement
            || bagging.unit_count < units.len()
            || limits.features_per_split < space.splittable_count();
        let context = DensitySplitContext { limits, logs: &logs, tolerance: 0.0, is_randomized };
        let progress_per_tree =
            if bagging.tree_indices == (0..1) { SINGLE_TREE_PROGRESS_TOTAL } else { 1 };
        run.add_progress_total(progress_per_tree - 1);

        let results = run.map(bagging.tree_indices.clone(), |tree_index| {
            let _reserve = MemoryReserve::new(
                1,
                2 * data.features.byte_count() + sample.len() * TREE_ROW_BYTES,
            )?;
            let mut rng = Rng::new(bagging.seed, StreamKey::DensityTree, tree_index as u64);
            let draws = units.draw_rows(bagging.unit_count, bagging.with_replacement, &mut rng);
            let weights: Vec<f64> = (draws.iter())
                .map(|&(row, draw_count)| sample.get_weight(row as usize) * f64::from(draw_count))
                .collect();
            let rows: Vec<u32> = draws.into_iter().map(|(row, _)| row).collect();
            let outcome_bins =
                data.outcome_bins.iter().map(|row_bins| gather_rows(row_bins, &rows)).collect();
            let has_integer_counts = weights.iter().sum::<f64>() < logs.len() as f64;
            let grown_tree = with_matrix!(&data.features.select_rows(&rows), matrix => {
                let sample = TreeSample { matrix, outcome_bins, weights: &weights };
                if has_integer_counts {
                    DensityGrower::<_, IntegerCounts>::new(space, &volumes, sample, context, rng)
                        .grow_tree(progress_per_tree, run)
                } else {
                    DensityGrower::<_, WeightedCounts>::new(space, &volumes, sample, context, rng)
                        .grow_tree(progress_per_tree, run)
                }
            })?;
            Ok((grown_tree, BitSet::new(sample.len(), rows.iter().map(|&row| row as usize))))
        })?;

        let mut grown = GrownForest {
            forest: Self::new(space.clone()),
            in_bag_masks: vec![],
            feature_gains: vec![0.0; space.features.len()],
        };
        for ((tree, tree_gains), in_bag_mask) in results {
            grown.forest.trees.push(tree);
            grown.in_bag_masks.push(in_bag_mask);
            grown.feature_gains.iter_mut().zip(tree_gains).for_each(|(sum, gain)| *sum += gain);
        }
        Ok(grown)
    }
}

/// Returns a table that covers the total weight of nearly every tree's sample, which is drawn from
/// `unit_count` units. It is empty if the weights are not integers or are too large.
fn build_log_table(data: TrainingData, bagging: &Bagging, unit_count: usize) -> LogTable {
    let expected_weight =
        data.sample.compute_total_weight() * bagging.unit_count as f64 / unit_count as f64;
    let is_usable = data.sample.has_integer_weights() && expected_weight < MAX_LOG_TABLE_WEIGHT;
    LogTable::new(if is_usable { (1.25 * expected_weight) as usize + 64 } else { 0 })
}
