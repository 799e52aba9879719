//! Counts rows into the leaves of trees that are already grown. This is the estimation step of an
//! honest fit, of re-estimation and of a distributed fit.

use super::{
    DensityForest, DensityTree, FlatForest, MultiLeafTraversal, OutcomeAxis, RowNodePair,
    TrainingData,
};
use crate::data::{BinnedTable, with_matrix};
use crate::{Result, Run};

/// The number of rows that traverse a tree together.
const BLOCK_ROWS: usize = 2048;

impl DensityForest {
    /// Returns lists of `[n_xy, n_x]` over the rows of `data`: one for each tree, indexed by node
    /// and zero except at the leaves, and then one for each empirical axis, indexed by bin. The
    /// counts of disjoint sets of rows are additive.
    pub fn count_rows(&self, data: TrainingData, run: &Run) -> Result<Vec<Vec<[f64; 2]>>> {
        let all_rows: Vec<u32> = (0..data.sample.len() as u32).collect();
        let blocks: Vec<BinnedTable> =
            all_rows.chunks(BLOCK_ROWS).map(|rows| data.features.select_rows(rows)).collect();
        let trees = self.trees.iter().zip(self.get_flat_trees());
        let mut counts = run.map(trees, |(tree, flat_tree)| {
            self.count_tree_rows(tree, flat_tree, data, &blocks, run)
        })?;
        for (axis, row_bins) in self.space.axes.iter().zip(data.outcome_bins) {
            if axis.is_empirical {
                counts.push(count_axis_rows(axis, row_bins, data));
            }
        }
        Ok(counts)
    }

    /// Returns the length of each list that [`count_rows`](Self::count_rows) returns.
    pub fn list_count_lengths(&self) -> Vec<usize> {
        let node_counts = self.trees.iter().map(|tree| tree.structure.node_count());
        let empirical_axes = self.space.axes.iter().filter(|axis| axis.is_empirical);
        node_counts.chain(empirical_axes.map(OutcomeAxis::bin_count)).collect()
    }

    /// Replaces the counts with a result of [`count_rows`](Self::count_rows). The splits stay.
    pub fn set_leaf_counts(&mut self, mut counts: Vec<Vec<[f64; 2]>>) {
        let axis_counts = counts.split_off(self.trees.len());
        let empirical_axes = self.space.axes.iter_mut().filter(|axis| axis.is_empirical);
        for (axis, bin_counts) in empirical_axes.zip(axis_counts) {
            axis.set_volumes_from_counts(bin_counts.iter().map(|&[n_xy, _]| n_xy));
        }
        for (tree, node_counts) in self.trees.iter_mut().zip(counts) {
            tree.set_leaf_counts(&self.space, node_counts);
        }
    }

    /// `blocks` holds the features of `data`, [`BLOCK_ROWS`] rows at a time.
    fn count_tree_rows(
        &self,
        tree: &DensityTree,
        flat_tree: &FlatForest,
        data: TrainingData,
        blocks: &[BinnedTable],
        run: &Run,
    ) -> Result<Vec<[f64; 2]>> {
        let regions = tree.compute_regions(&self.space);
        let mut traversal = MultiLeafTraversal::default();
        let mut counts = vec![[0.0; 2]; regions.len()];
        for (first_row, block) in (0..).step_by(BLOCK_ROWS).zip(blocks) {
            run.check_cancelled()?;
            let add_rows = |pairs: &[RowNodePair]| {
                for pair in pairs {
                    let (row, node) = (first_row + pair.row as usize, pair.node as usize);
                    let contains_outcome = regions[node].contains_outcome(data.outcome_bins, row);
                    let weight = data.sample.get_weight(row);
                    let [n_xy, n_x] = &mut counts[node];
                    *n_xy += weight * f64::from(u8::from(contains_outcome));
                    *n_x += weight;
                }
            };
            let rows = 0..block.row_count() as u32;
            with_matrix!(block, matrix => {
                traversal.traverse_tree(flat_tree, matrix, rows, add_rows)
            });
        }
        Ok(counts)
    }
}

fn count_axis_rows(axis: &OutcomeAxis, row_bins: &[u16], data: TrainingData) -> Vec<[f64; 2]> {
    let mut counts = vec![[0.0, data.sample.compute_total_weight()]; axis.bin_count()];
    for (row, &bin) in row_bins.iter().enumerate() {
        counts[usize::from(bin)][0] += data.sample.get_weight(row);
    }
    counts
}
