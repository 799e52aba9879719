//! Grows the structure of one boosted tree, always splitting the leaf with the highest gain.

use super::BoosterConfig;
use super::bundles::FeatureBundles;
use super::gradient_pair::{FloatPair, GradientPair, PackedI64, PackedI128};
use super::grid::FeatureGrid;
use super::histogram::{HistogramLayout, HistogramSource};
use super::kernels::subtract_histogram;
use super::leaf_updates::RowLister;
use super::quantization::{Precision, Quantization, RowGradients};
use super::shards::{ChildRequest, RowShards};
use super::splitter::{GradientSplitter, GrowingLeaf, SplitInfo};
use crate::base::memory::MemoryReserve;
use crate::base::rng::Rng;
use crate::data::{Bin, BinMatrix, BinnedTable, with_matrix};
use crate::simd::AlignedBuffer;
use crate::tree::{
    BestFirstQueue, LeafId, LeafIdTraversal, LeafSplit, MAX_U8_LEAVES, RowStorage, SplitRule,
    TreeStructure,
};
use crate::{Result, Run};

const SPLITS_PER_CANCELLATION_CHECK: usize = 64;
/// A smaller leaf is rarely split, so it releases its histogram while that is still in the cache.
const MIN_HISTOGRAM_ROWS: usize = 24;

/// The inputs for growing one tree.
pub(super) struct BoostingContext<'a> {
    pub gradients: RowGradients<'a>,
    pub quantization: Quantization,
    pub bundles: &'a FeatureBundles,
    /// One bit for each training row.
    pub in_bag_mask: &'a [u64],
    pub row_storage: RowStorage,
    pub rng: Rng,
    pub config: &'a BoosterConfig,
    /// The loss reduction that a split below the root needs.
    pub min_split_gain: f64,
    /// The number of threads available to this tree.
    pub thread_count: usize,
    pub run: &'a Run,
}

/// A grown tree whose leaves have no values yet.
pub(super) struct TreeSkeleton<'a> {
    pub structure: TreeStructure,
    /// The second-order estimate of the loss reduction of each split.
    pub split_gains: Vec<f64>,
    /// Takes a leaf id, and returns that leaf's in-bag rows.
    pub list_leaf_rows: Box<RowLister<'a>>,
    /// The leaf id of every training row, unless there are more than `MAX_U8_LEAVES` leaves.
    pub leaf_ids: Option<Vec<LeafId>>,
}

/// A grower for each [`Precision`], which can change from tree to tree.
pub(super) struct BoostedTreeGrower {
    packed_i64: HistogramGrower<PackedI64>,
    packed_i128: HistogramGrower<PackedI128>,
    float_pair: HistogramGrower<FloatPair>,
}

impl BoostedTreeGrower {
    pub fn new(grids: &[FeatureGrid]) -> Self {
        Self {
            packed_i64: HistogramGrower::new(grids),
            packed_i128: HistogramGrower::new(grids),
            float_pair: HistogramGrower::new(grids),
        }
    }

    pub fn grow_tree(
        &mut self,
        table: &BinnedTable,
        context: BoostingContext,
    ) -> Result<TreeSkeleton<'_>> {
        with_matrix!(table, matrix => match context.quantization.precision {
            Precision::PackedI64 => self.packed_i64.grow_tree(matrix, context),
            Precision::PackedI128 => self.packed_i128.grow_tree(matrix, context),
            Precision::FloatPair => self.float_pair.grow_tree(matrix, context),
        })
    }
}

struct SplittableLeaf<G> {
    leaf: GrowingLeaf<G>,
    /// Empty if it was released.
    histogram: AlignedBuffer<G>,
    split: SplitInfo<G>,
}

/// Reuses its buffers from tree to tree.
struct HistogramGrower<G> {
    layout: HistogramLayout,
    pairs: Vec<G>,
    shards: RowShards<G>,
    splitter: GradientSplitter<G>,
}

impl<G: GradientPair> HistogramGrower<G> {
    fn new(grids: &[FeatureGrid]) -> Self {
        Self {
            layout: HistogramLayout::new(grids),
            pairs: vec![],
            shards: RowShards::default(),
            splitter: GradientSplitter::new(grids),
        }
    }

    fn grow_tree<B: Bin>(
        &mut self,
        matrix: &BinMatrix<B>,
        mut context: BoostingContext,
    ) -> Result<TreeSkeleton<'_>> {
        let Self { layout, pairs, shards, splitter } = self;
        let BoostingContext { quantization, in_bag_mask, row_storage, config, run, .. } = context;
        // A split can allocate a histogram, and each thread one for its part of the rows.
        let histogram_count =
            config.compute_leaf_limit().min(SPLITS_PER_CANCELLATION_CHECK) + context.thread_count;
        let _reserve = MemoryReserve::new(histogram_count * layout.entry_count(), size_of::<G>())?;
        context.gradients.quantize(quantization, pairs, run)?;
        let source = HistogramSource { features: context.bundles, layout, pairs };
        let root = shards.reset(source, in_bag_mask, row_storage, context.thread_count, run)?;
        splitter.start_tree();

        let max_leaves = config.compute_leaf_limit();
        let mut structure = TreeStructure::default();
        let mut split_gains = vec![];
        // Indexed by leaf id.
        let mut row_counts = vec![root.row_count];
        let mut new_leaves = [Some((GrowingLeaf::new_root(&root.histogram), root.histogram)), None];
        let mut queue = BestFirstQueue::new(0.0);
        while structure.leaf_count() < max_leaves {
            for (leaf, mut histogram) in new_leaves.iter_mut().filter_map(Option::take) {
                let Some(split) = splitter.find_best_split(&leaf, &histogram, layout, &mut context)
                else {
                    shards.release_histogram(histogram);
                    continue;
                };
                if G::IS_FIXED_POINT && row_counts[leaf.leaf_id] < MIN_HISTOGRAM_ROWS {
                    shards.release_histogram(std::mem::take(&mut histogram));
                }
                // Without `max_leaves` every split is made, and depth-first order holds the fewest
                // histograms.
                let priority = config.max_leaves.map_or(leaf.depth as f64, |_| split.gain);
                queue.push(priority, leaf.node.into(), SplittableLeaf { leaf, histogram, split });
            }
            let Some(SplittableLeaf { leaf, mut histogram, split }) = queue.pop() else { break };
            if structure.leaf_count().is_multiple_of(SPLITS_PER_CANCELLATION_CHECK) {
                run.check_cancelled()?;
            }

            // Partition the rows, and build the histogram of the smaller child.
            let (parent_id, right_id) = (leaf.leaf_id, structure.leaf_count());
            let [left, right] =
                leaf.build_children(&split, structure.node_count() as u32, right_id, &context);
            let is_left_smaller = left.get_count(&context) <= right.get_count(&context);
            let needs_histogram = structure.leaf_count() + 1 < max_leaves
                && (left.is_splittable(&context) || right.is_splittable(&context));
            let parent_row_count = row_counts[parent_id];
            if needs_histogram && histogram.is_empty() {
                histogram = shards.rebuild_histogram(source, parent_id, parent_row_count);
            }
            let column = matrix.get_column(split.feature_index);
            let smaller = shards.split_leaf(
                source,
                LeafSplit { column, condition: &split.condition, parent_id, right_id },
                ChildRequest { is_left: is_left_smaller, needs_histogram, parent_row_count },
                run,
            )?;
            // Rounding errors in float histograms can give an empty child a positive count.
            if smaller.row_count == 0 || smaller.row_count == parent_row_count {
                shards.undo_split(parent_id, right_id);
                shards.release_histogram(histogram);
                shards.release_histogram(smaller.histogram);
                continue;
            }

            let left_row_count = if is_left_smaller {
                smaller.row_count
            } else {
                parent_row_count - smaller.row_count
            };
            row_counts[parent_id] = left_row_count;
            row_counts.push(parent_row_count - left_row_count);
            let rule =
                SplitRule { feature: split.feature_index as u32, condition: split.condition };
            structure.split_leaf(leaf.node, rule);
            split_gains.push(quantization.convert_gain_to_loss(split.gain));
            if !needs_histogram {
                shards.release_histogram(histogram);
                continue;
            }

            // The parent's histogram becomes the larger child's.
            subtract_histogram(&mut histogram, &smaller.histogram);
            new_leaves = match is_left_smaller {
                true => [Some((left, smaller.histogram)), Some((right, histogram))],
                false => [Some((left, histogram)), Some((right, smaller.histogram))],
            };
        }
        queue.into_leaves().for_each(|unsplit| shards.release_histogram(unsplit.histogram));

        let leaf_ids = (structure.leaf_count() <= MAX_U8_LEAVES).then(|| {
            shards.collect_leaf_ids().unwrap_or_else(|| find_leaf_ids(&structure, matrix))
        });
        let list_leaf_rows =
            Box::new(move |leaf_id| shards.list_leaf_rows(leaf_id, row_counts[leaf_id]));
        Ok(TreeSkeleton { structure, split_gains, list_leaf_rows, leaf_ids })
    }
}

fn find_leaf_ids<B: Bin>(structure: &TreeStructure, matrix: &BinMatrix<B>) -> Vec<LeafId> {
    let mut leaf_ids = vec![0; matrix.row_count()];
    LeafIdTraversal::new(structure).find_leaf_ids(structure, matrix, 0, &mut leaf_ids);
    leaf_ids
}
