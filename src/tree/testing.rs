//! Random trees and tables for tests, and reference implementations that handle one row at a time.

use std::ops::Range;

use super::{Condition, LeafId, SplitRule, TreeStructure, partition_rows};
use crate::base::bitset::BitSet;
use crate::base::rng::{Rng, StreamKey};
use crate::data::{Bin, BinMatrix};

const FEATURE_COUNT: usize = 3;

pub(super) struct TreeCase<B: Bin> {
    pub matrix: BinMatrix<B>,
    pub tree: TreeStructure,
    /// Each row's leaf, from the reference traversal.
    pub expected_leaf_ids: Vec<LeafId>,
}

impl<B: Bin> TreeCase<B> {
    pub fn new(row_count: usize, bin_count: usize, leaf_count: usize) -> Self {
        let rng = &mut Rng::new(row_count as u64, StreamKey::Test, bin_count as u64);
        let bins = (0..row_count * FEATURE_COUNT).map(|_| B::new(rng.next_index(bin_count)));
        let matrix = BinMatrix::new(bins.collect(), row_count, FEATURE_COUNT);
        let tree = generate_tree(leaf_count, bin_count, rng);
        let node_ids = tree.compute_leaf_ids();
        let find_leaf_id = |row| node_ids[find_leaf_node(&tree, &matrix, row)] as LeafId;
        let expected_leaf_ids = (0..row_count).map(find_leaf_id).collect();
        Self { matrix, tree, expected_leaf_ids }
    }
}

/// Evaluates `$body` for a range of [`TreeCase`]s of both bin types. The numbers of rows, leaves
/// and bins lie on both sides of the limits at which the kernels change their method.
macro_rules! for_each_case {
    (|$case:ident| $body:expr) => {
        for (row_count, leaf_count) in
            [(1, 1), (31, 2), (64, 16), (65, 17), (200, 33), (513, 64), (1500, 256)]
        {
            for bin_count in [2, 9, 128, 129, 256] {
                let $case = &TreeCase::<u8>::new(row_count, bin_count, leaf_count);
                $body;
            }
            for bin_count in [9, 257, 512, 513] {
                let $case = &TreeCase::<u16>::new(row_count, bin_count, leaf_count);
                $body;
            }
        }
    };
}
pub(super) use for_each_case;

fn generate_condition(bin_count: usize, rng: &mut Rng) -> Condition {
    if rng.next_index(2) == 0 {
        let threshold_bin = 1 + rng.next_index(bin_count - 1) as u16;
        return Condition::Threshold { threshold_bin, missing_left: rng.next_index(2) == 0 };
    }
    let left_bins = (0..bin_count).filter(|_| rng.next_index(2) == 0);
    Condition::CategorySet(BitSet::new(bin_count, left_bins))
}

fn generate_tree(leaf_count: usize, bin_count: usize, rng: &mut Rng) -> TreeStructure {
    let mut tree = TreeStructure::default();
    let mut leaves = vec![0];
    while leaves.len() < leaf_count {
        let node = leaves.swap_remove(rng.next_index(leaves.len()));
        let feature = rng.next_index(FEATURE_COUNT) as u32;
        let condition = generate_condition(bin_count, rng);
        leaves.extend(tree.split_leaf(node, SplitRule { feature, condition }));
    }
    tree
}

fn find_leaf_node<B: Bin>(tree: &TreeStructure, matrix: &BinMatrix<B>, row: usize) -> usize {
    let mut node = 0;
    for (split_index, split) in tree.splits().iter().enumerate() {
        if split.node as usize == node {
            let bin = matrix.get_column(split.rule.feature as usize)[row].index();
            node = 2 * split_index + if split.rule.condition.goes_left(bin) { 1 } else { 2 };
        }
    }
    node
}

impl TreeStructure {
    /// Groups `rows` by leaf, and returns each node's range in them.
    pub fn group_rows_by_node<B: Bin>(
        &self,
        matrix: &BinMatrix<B>,
        rows: &mut [u32],
    ) -> Vec<Range<usize>> {
        let mut node_ranges = Vec::with_capacity(self.node_count());
        let mut scratch = Vec::new();
        node_ranges.push(0..rows.len());
        for split in self.splits() {
            let Range { start, end } = node_ranges[split.node as usize];
            let column = matrix.get_column(split.rule.feature as usize);
            let condition = &split.rule.condition;
            let left_count = partition_rows(&mut rows[start..end], column, condition, &mut scratch);
            node_ranges.extend([start..start + left_count, start + left_count..end]);
        }
        node_ranges
    }
}
