//! Sums the leaf values of many small trees over a block of rows, with one bit for each row.
//!
//! With a tree's leaves numbered from left to right, let P(j) be the set of rows in leaf j or a
//! later one. A split of the leaves `low..high` at `middle` gives
//!
//! P(middle) = (P(low) ∩ the rows that go right) ∪ P(high).
//!
//! Bit k of the Gray code of a row's leaf changes at each j that has k trailing zeros, so it is the
//! exclusive or of those P(j). Transposing the bits gives each row's index into a table of values.

use std::ops::Range;

use super::bin_table::{
    BITSET_BLOCK_ROWS, BinTable, BinTableLayout, CategoryEntries, RowSet, RuleCompiler,
};
use super::category_lookup::{Transposed, transpose_planes};
use crate::data::{Bin, BinMatrix};
use crate::simd::multiversion;
use crate::tree::TreeStructure;

/// With this many leaves at most, every j fits in a byte.
pub(crate) const MAX_BIT_SLICED_LEAVES: usize = 255;
/// The values of this many trees are added in one pass over the scores.
const TREES_PER_PASS: usize = 8;

/// A value for each Gray code.
type ValueTable = [f64; 256];

#[derive(Clone, Copy, Debug)]
struct SlicedSplit {
    table_entries: [u32; 2],
    low: u8,
    middle: u8,
    high: u8,
}

#[derive(Clone, Debug)]
struct SlicedTree {
    splits: Range<usize>,
    /// The start of the tree's [`ValueTable`], whose unused end overlaps the next tables.
    first_value: usize,
    category_entries: CategoryEntries,
}

/// The trees that add to one score.
#[derive(Clone, Debug, Default)]
pub(crate) struct BitSlicedTrees {
    trees: Vec<SlicedTree>,
    splits: Vec<SlicedSplit>,
    values: Vec<f64>,
}

impl BitSlicedTrees {
    /// Takes each tree with its values by leaf id. None may exceed [`MAX_BIT_SLICED_LEAVES`].
    pub fn new<'a>(
        trees: impl Iterator<Item = (&'a TreeStructure, &'a [f64])>,
        layout: &BinTableLayout,
    ) -> Self {
        let mut sliced = Self::default();
        trees.for_each(|(tree, leaf_values)| sliced.add_tree(tree, leaf_values, layout));
        sliced.values.resize(sliced.values.len() + 256, 0.0);
        sliced
    }

    fn add_tree(&mut self, tree: &TreeStructure, leaf_values: &[f64], layout: &BinTableLayout) {
        let leaf_counts = tree.count_subtree_leaves();
        let (first_split, first_value) = (self.splits.len(), self.values.len());
        let mut compiler = RuleCompiler::new(layout);
        // The id of a right child ends at the leftmost leaf below it.
        let mut first_leaves = Vec::with_capacity(tree.node_count());
        first_leaves.push(0);
        self.values.resize(first_value + tree.leaf_count().next_power_of_two(), 0.0);
        self.values[first_value] = leaf_values[0];
        for (split, &right_value) in tree.splits().iter().zip(&leaf_values[1..]) {
            let low = first_leaves[split.node as usize];
            let middle = low + leaf_counts[first_leaves.len()] as u8;
            let high = low + leaf_counts[split.node as usize] as u8;
            first_leaves.extend([low, middle]);
            self.values[first_value + usize::from(middle ^ middle >> 1)] = right_value;
            let table_entries = compiler.compile_rule(&split.rule);
            self.splits.push(SlicedSplit { table_entries, low, middle, high });
        }
        let (splits, category_entries) =
            (first_split..self.splits.len(), compiler.category_entries);
        self.trees.push(SlicedTree { splits, first_value, category_entries });
    }

    /// Adds the value of each tree in order to the `scores` of the rows of `table`.
    fn add_block_scores(
        &self,
        table: &mut BinTable,
        suffixes: &mut [RowSet; 256],
        scores: &mut [f64],
    ) {
        let mut sums: Transposed<f64> = [[0.0; _]; _];
        scores.iter().enumerate().for_each(|(row, &score)| sums[row % 8][row / 8] = score);
        let mut codes = [[RowSet::default(); 8]; TREES_PER_PASS];
        for trees in self.trees.chunks(TREES_PER_PASS) {
            // Adding −0 changes no sum.
            let mut value_tables = [&[-0.0; 256]; TREES_PER_PASS];
            for ((tree, codes), values) in trees.iter().zip(&mut codes).zip(&mut value_tables) {
                let sets = table.prepare_tree(&tree.category_entries);
                compute_gray_codes(sets, &self.splits[tree.splits.clone()], suffixes, codes);
                *values = self.values[tree.first_value..].first_chunk().unwrap_or(values);
            }
            add_values(
                bytemuck::cast_ref(&codes),
                value_tables,
                scores.len().div_ceil(8),
                &mut sums,
            );
        }
        scores.iter_mut().enumerate().for_each(|(row, score)| *score = sums[row % 8][row / 8]);
    }

    /// Adds the trees of each of `outputs` to its column of the column-major `scores` of `matrix`.
    pub fn add_scores<B: Bin>(
        outputs: &[Self],
        layout: &BinTableLayout,
        matrix: &BinMatrix<B>,
        scores: &mut [f64],
    ) {
        let (row_count, suffixes) = (matrix.row_count(), &mut [RowSet::default(); 256]);
        for start in (0..row_count).step_by(BITSET_BLOCK_ROWS) {
            let rows = start..row_count.min(start + BITSET_BLOCK_ROWS);
            let table = &mut BinTable::new(layout, matrix, rows.clone());
            for (trees, scores) in outputs.iter().zip(scores.chunks_mut(row_count)) {
                trees.add_block_scores(table, suffixes, &mut scores[rows.clone()]);
            }
        }
    }
}

/// Adds each tree's value to the first `byte_count` of each row of `sums`.
#[inline(never)]
fn add_values(
    codes: &[Transposed<u8>; TREES_PER_PASS],
    value_tables: [&ValueTable; TREES_PER_PASS],
    byte_count: usize,
    sums: &mut Transposed<f64>,
) {
    for (bit, sums) in sums.iter_mut().enumerate() {
        for (byte, sum) in sums[..byte_count].iter_mut().enumerate() {
            let trees = codes.iter().zip(value_tables);
            *sum = trees
                .fold(*sum, |sum, (codes, values)| sum + values[usize::from(codes[bit][byte])]);
        }
    }
}

multiversion!(
    /// Writes the Gray code of each row's leaf to `codes`, which then hold a [`Transposed<u8>`].
    fn compute_gray_codes(
        sets: &[RowSet],
        splits: &[SlicedSplit],
        suffixes: &mut [RowSet; 256],
        codes: &mut [RowSet; 8],
    ) {
        let leaf_count = splits.len() + 1;
        (suffixes[0], suffixes[leaf_count]) = (!RowSet::default(), RowSet::default());
        for &SlicedSplit { table_entries: [start, end], low, middle, high } in splits {
            let goes_right = !(sets[start as usize] ^ sets[end as usize]);
            suffixes[usize::from(middle)] =
                suffixes[usize::from(low)] & goes_right | suffixes[usize::from(high)];
        }
        for (bit, plane) in codes.iter_mut().enumerate() {
            let (mut sum, mut leaf) = (RowSet::default(), 1 << bit);
            while leaf < leaf_count {
                // `black_box` stops the compiler from vectorizing across leaves, which is slower.
                sum = sum ^ *std::hint::black_box(&suffixes[leaf % 256]);
                leaf += 2 << bit;
            }
            *plane = sum;
        }
        transpose_planes(codes);
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::for_each_isa;
    use crate::tree::testing::{TreeCase, for_each_case};

    /// Nine copies of the case's tree fill one pass and part of another.
    fn check_scores<B: Bin>(TreeCase { matrix, tree, expected_leaf_ids }: &TreeCase<B>) {
        let leaf_values: Vec<f64> = (0..tree.leaf_count()).map(|id| 0.1 * id as f64).collect();
        let layout = BinTableLayout::new(tree.splits().iter().map(|split| &split.rule));
        let trees = BitSlicedTrees::new([(tree, &leaf_values[..]); 9].into_iter(), &layout);
        let sum_values = |&id: &u8| (0..9).fold(1.0, |sum, _| sum + leaf_values[usize::from(id)]);
        let expected: Vec<f64> = expected_leaf_ids.iter().map(sum_values).collect();
        for_each_isa(|isa| {
            let mut actual = vec![1.0; matrix.row_count()];
            BitSlicedTrees::add_scores(std::slice::from_ref(&trees), &layout, matrix, &mut actual);
            assert_eq!(actual, expected, "{isa}");
        });
    }

    #[test]
    fn scores_match_a_traversal_of_each_row() {
        for_each_case!(|case| if case.tree.leaf_count() <= MAX_BIT_SLICED_LEAVES {
            check_scores(case);
        });
        check_scores(&TreeCase::<u8>::new(1500, 256, MAX_BIT_SLICED_LEAVES));
    }
}
