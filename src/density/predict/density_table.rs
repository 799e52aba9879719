//! Sums the leaves that a row reaches in a forest into its probability mass in each bin of the
//! forest's single outcome.

use std::ops::Range;
use std::sync::OnceLock;

use super::bitset_traversal::BitsetTraversal;
use super::bitset_tree::build_table_layout;
use super::kernels::RowLeafPair;
use super::leaf_densities::{RatioQuantizer, TreeDensities, add_leaf};
use super::{FlatForest, MultiLeafTraversal, RowNodePair};
use crate::base::blocks::RowBlocks;
use crate::data::{Bin, BinMatrix, BinnedTable, with_matrix};
use crate::density::{DensityForest, OutcomeAxis};
use crate::simd::multiversion_avx2;
use crate::tree::{BITSET_BLOCK_ROWS, BinTableLayout};
use crate::{Result, Run};

/// A multi-leaf traversal starts from about this many pairs of a row and a tree.
const START_PAIRS_PER_TRAVERSAL: usize = 64;

/// The density ratios of a forest's leaves at one value of `smoothing`. Every method must be passed
/// the forest that the table was built from.
#[derive(Clone, Debug)]
pub(crate) struct LeafDensityTable {
    trees: Vec<TreeDensities>,
    /// The number of leaves before each tree, and then the total.
    leaf_offsets: Vec<usize>,
    flat_forest: OnceLock<FlatForest>,
    layout: BinTableLayout,
}

impl LeafDensityTable {
    /// Builds the table. The layouts for traversal are built on first use.
    pub fn new(forest: &DensityForest, smoothing: f64) -> Self {
        let quantizer = RatioQuantizer::new(forest);
        let trees = forest.trees.iter().map(|tree| {
            let mut densities = TreeDensities::new(tree, &forest.space);
            densities.set_smoothing(tree, &forest.space, smoothing, quantizer);
            densities
        });
        Self::from_trees(forest, trees.collect(), build_table_layout(&forest.trees, &forest.space))
    }

    /// Builds the table and its layout for many rows, in parallel. Call
    /// [`set_smoothing`](Self::set_smoothing) before predicting.
    pub fn build_unsmoothed(forest: &DensityForest, run: &Run) -> Result<Self> {
        let layout = build_table_layout(&forest.trees, &forest.space);
        let trees = run.map(&forest.trees, |tree| {
            let densities = TreeDensities::new(tree, &forest.space);
            densities.get_bitset_tree(tree, &forest.space, &layout);
            Ok(densities)
        })?;
        Ok(Self::from_trees(forest, trees, layout))
    }

    fn from_trees(
        forest: &DensityForest,
        trees: Vec<TreeDensities>,
        layout: BinTableLayout,
    ) -> Self {
        let (mut leaf_offsets, mut leaf_count) = (vec![0], 0);
        for tree in &forest.trees {
            leaf_count += tree.structure.leaf_count();
            leaf_offsets.push(leaf_count);
        }
        Self { trees, leaf_offsets, flat_forest: OnceLock::new(), layout }
    }

    /// Recomputes the density ratios for another `smoothing`.
    pub fn set_smoothing(
        &mut self,
        forest: &DensityForest,
        smoothing: f64,
        run: &Run,
    ) -> Result<()> {
        let quantizer = RatioQuantizer::new(forest);
        run.for_each(self.trees.iter_mut().zip(&forest.trees), |(densities, tree)| {
            densities.set_smoothing(tree, &forest.space, smoothing, quantizer);
            Ok(())
        })
    }

    /// Returns a row-major matrix of each row's mass in each outcome bin. Each row sums to 1.
    ///
    /// A row of `features` uses the trees for which `include_tree(tree_index, row)` is true. If
    /// there are none, its masses are the volumes of the bins.
    pub fn predict_masses(
        &self,
        forest: &DensityForest,
        features: &BinnedTable,
        include_tree: impl Fn(usize, u32) -> bool,
    ) -> Vec<f64> {
        self.predict_rows(forest, features, 0..features.row_count(), &include_tree)
    }

    /// Like [`predict_masses`](Self::predict_masses), in parallel. Returns the result of
    /// `map_block(rows, masses)` for each block of rows. The blocks do not depend on the threads.
    pub fn map_mass_blocks<T: Send>(
        &self,
        forest: &DensityForest,
        features: &BinnedTable,
        include_tree: impl Fn(usize, u32) -> bool + Sync,
        map_block: impl Fn(Range<usize>, Vec<f64>) -> T + Sync,
        run: &Run,
    ) -> Result<Vec<T>> {
        RowBlocks::new(features.row_count(), BITSET_BLOCK_ROWS).map(run, |rows| {
            let masses = self.predict_rows(forest, features, rows.clone(), &include_tree);
            Ok(map_block(rows, masses))
        })
    }

    fn predict_rows(
        &self,
        forest: &DensityForest,
        features: &BinnedTable,
        rows: Range<usize>,
        include_tree: &impl Fn(usize, u32) -> bool,
    ) -> Vec<f64> {
        let axis = &forest.space.axes[0];
        let edge_count = axis.bin_count() + 1;
        let max_multi_leaf_rows = self.compute_max_multi_leaf_rows();
        let mut masses = Vec::with_capacity(rows.len() * axis.bin_count());
        // For each row of a block, the difference array of its summed density ratios.
        let mut differences = vec![];
        for start in rows.clone().step_by(BITSET_BLOCK_ROWS) {
            let block = start..rows.end.min(start + BITSET_BLOCK_ROWS);
            differences.clear();
            differences.resize(block.len() * edge_count, 0);
            // Without the memory for its table of bins, the slower traversal gives the same result.
            let reserve = (block.len() > max_multi_leaf_rows)
                .then(|| BitsetTraversal::reserve_memory(&self.layout));
            with_matrix!(features, matrix => if let Some(Ok(_)) = reserve {
                self.add_leaves_by_bitset(forest, matrix, block, include_tree, &mut differences)
            } else {
                self.add_leaves_by_level(forest, matrix, block, include_tree, &mut differences)
            });
            let block_start = masses.len();
            masses.resize(block_start + differences.len() / edge_count * axis.bin_count(), 0.0);
            write_masses(axis, &differences, &mut masses[block_start..]);
        }
        masses
    }

    /// Returns the number of rows up to which the multi-leaf traversal is the faster one. For each
    /// tree, the bitset traversal costs its number of leaves plus its part of the bin table, while
    /// the multi-leaf traversal costs about the square root of its number of leaves for each row.
    fn compute_max_multi_leaf_rows(&self) -> usize {
        let (tree_count, leaf_count) =
            (self.trees.len().max(1), self.leaf_offsets[self.trees.len()]);
        let bitset_cost = (leaf_count + self.layout.entry_count()) / tree_count;
        let row_cost = 2 * (leaf_count / tree_count).isqrt() + 8;
        bitset_cost / row_cost
    }

    /// Adds the leaves that `rows` reach to their `differences`, with a [`BitsetTraversal`].
    fn add_leaves_by_bitset<B: Bin>(
        &self,
        DensityForest { space, trees, .. }: &DensityForest,
        matrix: &BinMatrix<B>,
        rows: Range<usize>,
        include_tree: &impl Fn(usize, u32) -> bool,
        differences: &mut [i64],
    ) {
        let mut traversal = BitsetTraversal::new(&self.layout, matrix, rows.clone());
        let row_stride = differences.len() / rows.len();
        for (tree_index, (densities, tree)) in self.trees.iter().zip(trees).enumerate() {
            let included_rows = (0..rows.len() as u32)
                .filter(|row| include_tree(tree_index, rows.start as u32 + row));
            let (segments, differences) = (&densities.segments[..], &mut *differences);
            let on_leaves = |pairs: &[RowLeafPair]| {
                for pair in pairs {
                    let segment = segments[pair.leaf_index()];
                    add_leaf(segments, segment, differences, pair.row() * row_stride);
                }
            };
            let bitset_tree = densities.get_bitset_tree(tree, space, &self.layout);
            traversal.traverse_block(bitset_tree, included_rows, segments, on_leaves);
        }
    }

    /// Adds the leaves that `rows` reach to their `differences`, with a [`MultiLeafTraversal`].
    fn add_leaves_by_level<B: Bin>(
        &self,
        DensityForest { space, trees, .. }: &DensityForest,
        matrix: &BinMatrix<B>,
        rows: Range<usize>,
        include_tree: &impl Fn(usize, u32) -> bool,
        differences: &mut [i64],
    ) {
        let flat_forest = self.flat_forest.get_or_init(|| FlatForest::new(trees, space));
        let mut traversal = MultiLeafTraversal::default();
        let row_stride = differences.len() / rows.len();
        let trees_per_traversal = START_PAIRS_PER_TRAVERSAL.div_ceil(rows.len());
        for first_tree in (0..trees.len()).step_by(trees_per_traversal) {
            let tree_indices = first_tree..trees.len().min(first_tree + trees_per_traversal);
            let starts = tree_indices.flat_map(|tree_index| {
                (rows.start as u32..rows.end as u32)
                    .filter(move |&row| include_tree(tree_index, row))
                    .map(move |row| RowNodePair { row, node: flat_forest.roots[tree_index] })
            });
            traversal.traverse_from(flat_forest, matrix, starts, |pairs| {
                // The pairs of one level are sorted by tree.
                let mut tree_index = first_tree;
                for &RowNodePair { row, node } in pairs {
                    let forest_leaf_index = flat_forest.get_leaf_index(node);
                    while self.leaf_offsets[tree_index + 1] <= forest_leaf_index {
                        tree_index += 1;
                    }
                    let leaf_index = forest_leaf_index - self.leaf_offsets[tree_index];
                    let row_offset = (row as usize - rows.start) * row_stride;
                    let segments = &self.trees[tree_index].segments;
                    add_leaf(segments, segments[leaf_index], differences, row_offset);
                }
            });
        }
    }
}

multiversion_avx2!(
    /// Writes the normalized mass in each bin of `axis`, from the `differences` of some rows.
    fn write_masses(axis: &OutcomeAxis, differences: &[i64], masses: &mut [f64]) {
        let (bin_count, volumes) = (axis.bin_count(), axis.cumulative_volumes());
        let rows = differences.chunks_exact(bin_count + 1).zip(masses.chunks_exact_mut(bin_count));
        for (differences, masses) in rows {
            // A row that reached no leaf gets a constant ratio.
            let mut ratio = i64::from(differences.iter().all(|&difference| difference == 0));
            let (bins, mut total_mass) = (volumes.windows(2).zip(differences), 0.0);
            for (mass, (bounds, difference)) in masses.iter_mut().zip(bins) {
                ratio += difference;
                *mass = ratio as f64 * (bounds[1] - bounds[0]);
                total_mass += *mass;
            }
            masses.iter_mut().for_each(|mass| *mass /= total_mass);
        }
    }
);
