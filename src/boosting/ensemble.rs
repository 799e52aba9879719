//! An additive ensemble of trees, and the raw scores that it assigns to binned rows.
//!
//! A large batch applies each split to a block of rows at once ([`BitSlicedTrees`], or
//! [`LeafIdTraversal`] for few trees). A small batch, or a very large tree, follows each row's path
//! ([`LeafFinder`]). All are built lazily.

use std::sync::OnceLock;

use crate::Result;
use crate::base::error::ensure;
use crate::data::{Bin, BinMatrix, BinnedTable, FeatureUsage, with_matrix};
use crate::simd::has_avx512_kernels;
use crate::tree::{
    BinTableLayout, BitSlicedTrees, LeafFinder, LeafIdTraversal, MAX_BIT_SLICED_LEAVES,
    MAX_U8_LEAVES, TreeStructure, add_leaf_values,
};

/// The rows whose leaf ids are computed together.
const BLOCK_ROWS: usize = 1024;
/// Following one row's path costs about as much as applying this many splits to a block.
const SPLITS_PER_PATH: usize = 5;
/// Converting one feature of a block to sets costs about as much as this many splits save.
const SPLITS_PER_TABLE_FEATURE: usize = 24;

/// Trees flattened for following each row's path.
#[derive(Clone, Debug, Default)]
struct FlatEnsemble {
    finder: LeafFinder,
    /// In the order of the finder's leaves.
    leaf_values: Vec<f64>,
}

impl FlatEnsemble {
    fn new(trees: &[BoostedTree]) -> Self {
        let mut flat = Self::default();
        for BoostedTree { structure, leaf_values, .. } in trees {
            flat.finder.add_tree(structure);
            let leaf_ids = structure.compute_leaf_ids();
            let leaves = structure.list_leaves().into_iter();
            flat.leaf_values.extend(leaves.map(|node| leaf_values[leaf_ids[node] as usize]));
        }
        flat
    }
}

/// Trees compiled for bit-sliced traversal.
#[derive(Clone, Debug)]
struct BitSlicedEnsemble {
    layout: BinTableLayout,
    outputs: Vec<BitSlicedTrees>,
}

impl BitSlicedEnsemble {
    /// Returns `None` if a tree is too large, or if traversing by leaf ids is faster.
    fn new(trees: &[BoostedTree], output_count: usize) -> Option<Self> {
        let splits = trees.iter().flat_map(|tree| tree.structure.splits());
        let layout = BinTableLayout::new(splits.clone().map(|split| &split.rule));
        if splits.count() < SPLITS_PER_TABLE_FEATURE * layout.count_features()
            || trees.iter().any(|tree| tree.leaf_values.len() > MAX_BIT_SLICED_LEAVES)
        {
            return None;
        }
        let compile_output = |output| {
            let trees = trees.iter().skip(output).step_by(output_count);
            BitSlicedTrees::new(trees.map(|tree| (&tree.structure, &tree.leaf_values[..])), &layout)
        };
        Some(Self { outputs: (0..output_count).map(compile_output).collect(), layout })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct BoostedTree {
    pub structure: TreeStructure,
    /// What each leaf adds to the score, indexed by leaf id.
    pub leaf_values: Vec<f64>,
    /// Used with at most `MAX_U8_LEAVES` leaves.
    traversal: OnceLock<LeafIdTraversal>,
    /// Used with more leaves.
    flat: OnceLock<Box<FlatEnsemble>>,
}

impl BoostedTree {
    pub fn new(structure: TreeStructure, leaf_values: Vec<f64>) -> Self {
        Self { structure, leaf_values, traversal: OnceLock::new(), flat: OnceLock::new() }
    }

    /// Adds the leaf value of row `first_row + i` of `table` to each `scores[i]`.
    pub fn add_scores(&self, table: &BinnedTable, first_row: usize, scores: &mut [f64]) {
        if self.leaf_values.len() <= MAX_U8_LEAVES {
            with_matrix!(table, matrix => self.add_scores_by_split(matrix, first_row, scores));
        } else {
            self.add_scores_by_path(table, first_row, scores);
        }
    }

    fn add_scores_by_split<B: Bin>(
        &self,
        matrix: &BinMatrix<B>,
        first_row: usize,
        scores: &mut [f64],
    ) {
        let traversal = self.traversal.get_or_init(|| LeafIdTraversal::new(&self.structure));
        let mut buffer = [0; BLOCK_ROWS];
        let blocks = (first_row..).step_by(BLOCK_ROWS).zip(scores.chunks_mut(BLOCK_ROWS));
        for (first_row, scores) in blocks {
            let leaf_ids = &mut buffer[..scores.len()];
            traversal.find_leaf_ids(&self.structure, matrix, first_row, leaf_ids);
            add_leaf_values(leaf_ids, &self.leaf_values, scores);
        }
    }

    fn add_scores_by_path(&self, table: &BinnedTable, first_row: usize, scores: &mut [f64]) {
        let flat = self.flat.get_or_init(|| FlatEnsemble::new(std::slice::from_ref(self)).into());
        let rows: Vec<u32> = (first_row as u32..).take(scores.len()).collect();
        let mut leaves = vec![0; rows.len()];
        flat.finder.find_leaves(table, &rows, &mut leaves);
        for (score, leaf) in scores.iter_mut().zip(leaves) {
            *score += flat.leaf_values[leaf as usize];
        }
    }

    fn validate(&self, tree_index: usize, bin_counts: &[usize]) -> Result<()> {
        let (leaf_count, value_count) = (self.structure.leaf_count(), self.leaf_values.len());
        ensure!(
            value_count == leaf_count,
            Format,
            "boosted tree {tree_index} has {leaf_count} leaves, but {value_count} leaf values"
        );
        for value in &self.leaf_values {
            ensure!(
                value.is_finite(),
                Format,
                "the leaf values of boosted tree {tree_index} must be finite, got {value}"
            );
        }
        self.structure.validate(|rule| rule.is_valid(bin_counts))
    }
}

/// A row's score for each output is that output's base score plus one tree from each round.
#[derive(Clone, Debug)]
pub(crate) struct TreeEnsemble {
    pub base_scores: Vec<f64>,
    /// Ordered by round, then by output.
    pub trees: Vec<BoostedTree>,
    flat: OnceLock<FlatEnsemble>,
    bit_sliced: OnceLock<Option<BitSlicedEnsemble>>,
}

impl TreeEnsemble {
    pub fn new(base_scores: Vec<f64>) -> Self {
        Self { base_scores, trees: vec![], flat: OnceLock::new(), bit_sliced: OnceLock::new() }
    }

    pub fn output_count(&self) -> usize {
        self.base_scores.len()
    }

    pub fn round_count(&self) -> usize {
        self.trees.len() / self.output_count()
    }

    /// Records what the trees read of each feature.
    pub fn record_usage(&self, usage: &mut FeatureUsage) {
        let splits = self.trees.iter().flat_map(|tree| tree.structure.splits());
        splits.for_each(|split| split.rule.record_usage(usage));
    }

    /// Adds the scores of the rows of `block` to the column-major `scores`.
    pub fn add_scores(&self, block: &BinnedTable, scores: &mut [f64]) {
        let row_count = block.row_count();
        if row_count == 0 {
            return;
        }
        for (scores, base_score) in scores.chunks_mut(row_count).zip(&self.base_scores) {
            scores.iter_mut().for_each(|score| *score += base_score);
        }
        if row_count <= self.compute_max_path_rows() {
            return self.add_tree_scores_by_path(block, scores);
        }
        // With AVX-512, a split of 64 leaf ids takes only three instructions.
        let compile = || BitSlicedEnsemble::new(&self.trees, self.output_count());
        if !has_avx512_kernels()
            && let Some(BitSlicedEnsemble { layout, outputs }) =
                self.bit_sliced.get_or_init(compile)
        {
            return with_matrix!(block, matrix => {
                BitSlicedTrees::add_scores(outputs, layout, matrix, scores)
            });
        }
        for (output, scores) in scores.chunks_mut(row_count).enumerate() {
            let output_trees = self.trees.iter().skip(output).step_by(self.output_count());
            output_trees.for_each(|tree| tree.add_scores(block, 0, scores));
        }
    }

    /// Returns the number of rows up to which following paths is faster, going by the middle tree.
    fn compute_max_path_rows(&self) -> usize {
        let middle_tree = self.trees.get(self.trees.len() / 2);
        let leaf_count = middle_tree.map_or(0, |tree| tree.leaf_values.len());
        (leaf_count.min(MAX_U8_LEAVES) / SPLITS_PER_PATH).max(1)
    }

    fn add_tree_scores_by_path(&self, block: &BinnedTable, scores: &mut [f64]) {
        let flat = self.flat.get_or_init(|| FlatEnsemble::new(&self.trees));
        let row_count = block.row_count();
        for row in 0..row_count {
            if self.output_count() == 1 {
                let mut score = scores[row];
                flat.finder.for_each_leaf(block, row, |leaf| score += flat.leaf_values[leaf]);
                scores[row] = score;
                continue;
            }
            // Consecutive trees cycle through the outputs.
            let mut index = row;
            flat.finder.for_each_leaf(block, row, |leaf| {
                scores[index] += flat.leaf_values[leaf];
                index = if index + row_count < scores.len() { index + row_count } else { row };
            });
        }
    }

    /// Validates a loaded ensemble, which must have `output_count` outputs and split on features
    /// with these `bin_counts`.
    pub fn validate(&self, bin_counts: &[usize], output_count: usize) -> Result<()> {
        let (score_count, tree_count) = (self.base_scores.len(), self.trees.len());
        ensure!(output_count > 0, Format, "a boosted ensemble must have at least 1 output, got 0");
        ensure!(
            score_count == output_count,
            Format,
            "a boosted ensemble of {output_count} outputs has {score_count} base scores"
        );
        ensure!(
            tree_count.is_multiple_of(output_count),
            Format,
            "the number of boosted trees must be a multiple of {output_count}, got {tree_count}"
        );
        for score in &self.base_scores {
            ensure!(score.is_finite(), Format, "base_scores must be finite, got {score}");
        }
        self.trees.iter().enumerate().try_for_each(|(index, tree)| tree.validate(index, bin_counts))
    }
}
