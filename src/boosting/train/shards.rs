//! Divides the training rows into contiguous shards, which threads partition and build histograms
//! of in parallel.

use super::gradient_pair::GradientPair;
use super::histogram::{HistogramBuilder, HistogramSource};
use super::kernels::add_histogram;
use crate::data::Bin;
use crate::simd::AlignedBuffer;
use crate::tree::{LeafId, LeafSplit, ROW_LIST_PADDING, RowPartitioner, RowStorage};
use crate::{Result, Run};

/// Work is parallelized from this cost up. A cost is a number of histogram additions.
const MIN_PARALLEL_COST: usize = 1 << 15;
/// The approximate cost of partitioning one row.
const PARTITION_COST: usize = 2;
const MIN_SHARD_COST: usize = 4 * MIN_PARALLEL_COST;
const MIN_SHARD_ROWS: usize = 2048;
/// Float sums depend on the shards, so their number must not depend on the number of threads.
const MAX_FLOAT_SHARDS: usize = 8;

#[derive(Default)]
struct RowShard<G> {
    partitioner: RowPartitioner,
    builder: HistogramBuilder<G>,
    histogram: AlignedBuffer<G>,
}

/// Reuses its buffers from tree to tree.
#[derive(Default)]
pub(super) struct RowShards<G> {
    shards: Vec<RowShard<G>>,
    histogram_pool: Vec<AlignedBuffer<G>>,
}

/// What [`RowShards::split_leaf`] computes after the split.
#[derive(Clone, Copy)]
pub(super) struct ChildRequest {
    /// Selects the left or the right child.
    pub is_left: bool,
    pub needs_histogram: bool,
    /// The number of in-bag rows before the split, for estimating the cost.
    pub parent_row_count: usize,
}

pub(super) struct NodeHistogram<G> {
    /// The number of in-bag rows in the node.
    pub row_count: usize,
    /// Empty unless it was requested.
    pub histogram: AlignedBuffer<G>,
}

fn estimate_cost<G>(source: &HistogramSource<G>, row_count: usize) -> usize {
    row_count * (source.features.bundle_count() + PARTITION_COST)
}

impl<G: GradientPair> RowShards<G> {
    /// Starts a tree with the rows of `in_bag_mask` in its root, and returns the root's histogram.
    pub fn reset(
        &mut self,
        source: HistogramSource<G>,
        in_bag_mask: &[u64],
        storage: RowStorage,
        thread_count: usize,
        run: &Run,
    ) -> Result<NodeHistogram<G>> {
        let row_count = source.pairs.len();
        let cost = estimate_cost(&source, row_count);
        let max_shards = if G::IS_FIXED_POINT { thread_count } else { MAX_FLOAT_SHARDS };
        let shard_count =
            (cost / MIN_SHARD_COST).min(row_count / MIN_SHARD_ROWS).clamp(1, max_shards);
        let shard_size = row_count.div_ceil(shard_count).next_multiple_of(64);
        self.shards.resize_with(row_count.div_ceil(shard_size), RowShard::default);
        self.process_shards(source, cost, true, run, |shard_index, partitioner| {
            let rows = shard_index * shard_size..row_count.min((shard_index + 1) * shard_size);
            partitioner.reset(rows, in_bag_mask, storage)
        })
    }

    /// Applies `split` to every shard, and returns the size and histogram of one child.
    pub fn split_leaf<B: Bin>(
        &mut self,
        source: HistogramSource<G>,
        split: LeafSplit<B>,
        child: ChildRequest,
        run: &Run,
    ) -> Result<NodeHistogram<G>> {
        let cost = estimate_cost(&source, child.parent_row_count);
        self.process_shards(source, cost, child.needs_histogram, run, |_, partitioner| {
            partitioner.split_leaf(split, child.is_left)
        })
    }

    /// Reverts the last split, which created leaf `right_id` from leaf `parent_id`.
    pub fn undo_split(&mut self, parent_id: usize, right_id: usize) {
        self.shards.iter_mut().for_each(|shard| shard.partitioner.undo_split(parent_id, right_id));
    }

    /// Returns the in-bag rows of leaf `leaf_id` in increasing order, given their `row_count`.
    pub fn list_leaf_rows(&self, leaf_id: usize, row_count: usize) -> Vec<u32> {
        let mut rows = vec![0; row_count + ROW_LIST_PADDING];
        let mut listed_count = 0;
        for shard in &self.shards {
            listed_count += shard.partitioner.list_leaf_rows(leaf_id, &mut rows[listed_count..]);
        }
        rows.truncate(row_count);
        rows
    }

    /// Returns the histogram of leaf `leaf_id`, given its `row_count`.
    pub fn rebuild_histogram(
        &mut self,
        source: HistogramSource<G>,
        leaf_id: usize,
        row_count: usize,
    ) -> AlignedBuffer<G> {
        let (rows, mut histogram) =
            (self.list_leaf_rows(leaf_id, row_count), self.take_histogram(source));
        self.shards[0].builder.build_histogram(source, &[&rows], &mut histogram);
        histogram
    }

    /// Returns a buffer from the pool, with unspecified content.
    fn take_histogram(&mut self, source: HistogramSource<G>) -> AlignedBuffer<G> {
        let mut histogram = self.histogram_pool.pop().unwrap_or_default();
        histogram.reset_length(source.layout.entry_count());
        histogram
    }

    /// Returns the leaf id of every row, if the partitioners know those of the out-of-bag rows too.
    pub fn collect_leaf_ids(&self) -> Option<Vec<LeafId>> {
        let mut leaf_ids = vec![];
        let mut shards = self.shards.iter();
        shards.all(|shard| shard.partitioner.append_leaf_ids(&mut leaf_ids)).then_some(leaf_ids)
    }

    /// Returns the buffer of `histogram` to the pool.
    pub fn release_histogram(&mut self, histogram: AlignedBuffer<G>) {
        if !histogram.is_empty() {
            self.histogram_pool.push(histogram);
        }
    }

    /// Calls `select_rows(shard_index, partitioner)` for each shard. Returns the total number of
    /// the selected rows and, if `needs_histogram`, their histogram.
    fn process_shards(
        &mut self,
        source: HistogramSource<G>,
        cost: usize,
        needs_histogram: bool,
        run: &Run,
        select_rows: impl Fn(usize, &mut RowPartitioner) -> &[u32] + Sync,
    ) -> Result<NodeHistogram<G>> {
        let entry_count = source.layout.entry_count();
        let mut histogram =
            if needs_histogram { self.take_histogram(source) } else { AlignedBuffer::default() };

        if let [RowShard { partitioner, builder, .. }] = &mut self.shards[..] {
            let rows = select_rows(0, partitioner);
            if needs_histogram {
                builder.build_histogram(source, &[rows], &mut histogram);
            }
            return Ok(NodeHistogram { row_count: rows.len(), histogram });
        }

        if cost < MIN_PARALLEL_COST {
            let mut builder = std::mem::take(&mut self.shards[0].builder);
            let row_lists: Vec<&[u32]> = (self.shards.iter_mut().enumerate())
                .map(|(shard_index, shard)| select_rows(shard_index, &mut shard.partitioner))
                .collect();
            if needs_histogram {
                builder.build_histogram(source, &row_lists, &mut histogram);
            }
            let row_count = row_lists.iter().map(|rows| rows.len()).sum();
            self.shards[0].builder = builder;
            return Ok(NodeHistogram { row_count, histogram });
        }

        let row_counts = run.map(self.shards.iter_mut().enumerate(), |(shard_index, shard)| {
            let rows = select_rows(shard_index, &mut shard.partitioner);
            if needs_histogram {
                shard.histogram.reset_length(entry_count);
                shard.builder.build_histogram(source, &[rows], &mut shard.histogram);
            }
            Ok(rows.len())
        })?;
        if needs_histogram {
            std::mem::swap(&mut histogram, &mut self.shards[0].histogram);
            self.shards[1..]
                .iter()
                .for_each(|shard| add_histogram(&mut histogram, &shard.histogram));
        }
        Ok(NodeHistogram { row_count: row_counts.iter().sum(), histogram })
    }
}
