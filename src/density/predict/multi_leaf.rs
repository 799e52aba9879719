//! Breadth-first traversal to every leaf that a row reaches. All (row, node) pairs of a block
//! advance one level at a time, without branching on the data.

use std::hint::select_unpredictable;

use crate::data::{Bin, BinMatrix};
use crate::density::{DensityTree, JointSpace};
use crate::tree::{Condition, compute_left_range};

/// A node of a [`FlatForest`]. A row goes right if its bin is outside
/// `first_left_bin..=first_left_bin + left_span`, or if the bin is in the node's category set.
#[derive(Clone, Copy, Debug)]
struct MultiLeafNode {
    /// The index of the left child, or the leaf index if the node is a leaf.
    child_index: u32,
    feature: u32,
    /// The start of the node's set in `category_sets`, or 0 if it has none.
    set_offset: u32,
    left_span: u16,
    first_left_bin: u8,
    /// The number of children that a row continues to: 0 at a leaf, 1 at a split on a feature, and
    /// 2 at a split on an outcome.
    fan_out: u8,
}

impl MultiLeafNode {
    /// Its condition sends every bin left.
    const LEAF: Self = Self {
        child_index: 0,
        feature: 0,
        set_offset: 0,
        left_span: u16::MAX,
        first_left_bin: 0,
        fan_out: 0,
    };
}

/// Trees laid out for traversal. Node indices and leaf indices continue from one tree to the next.
#[derive(Clone, Debug)]
pub(crate) struct FlatForest {
    nodes: Vec<MultiLeafNode>,
    /// A zero byte, and then for each categorical split a bitset of the bins that go right.
    category_sets: Vec<u8>,
    /// The root node of each tree.
    pub(super) roots: Vec<u32>,
}

impl FlatForest {
    pub fn new(trees: &[DensityTree], space: &JointSpace) -> Self {
        let (mut nodes, mut category_sets, mut roots) = (vec![], vec![0], vec![]);
        for tree in trees {
            let root = nodes.len();
            roots.push(root as u32);
            nodes.resize(root + tree.structure.node_count(), MultiLeafNode::LEAF);
            for (left_child, split) in (root as u32 + 1..).step_by(2).zip(tree.structure.splits()) {
                let node = &mut nodes[root + split.node as usize];
                node.child_index = left_child;
                if space.get_split_axis(&split.rule).is_some() {
                    node.fan_out = 2;
                    continue;
                }
                (node.feature, node.fan_out) = (split.rule.feature, 1);
                match &split.rule.condition {
                    &Condition::Threshold { threshold_bin, missing_left } => {
                        let [first_bin, span] = compute_left_range(threshold_bin, missing_left);
                        (node.first_left_bin, node.left_span) = (first_bin as u8, span);
                    }
                    Condition::CategorySet(left_bins) => {
                        node.set_offset = category_sets.len() as u32;
                        category_sets.extend(left_bins.bytes().iter().map(|byte| !byte));
                    }
                }
            }
        }
        let leaves = nodes.iter_mut().filter(|node| node.fan_out == 0);
        leaves.zip(0..).for_each(|(leaf, leaf_index)| leaf.child_index = leaf_index);
        Self { nodes, category_sets, roots }
    }

    /// Returns the leaf index of `node`, which must be a leaf.
    #[inline]
    pub(super) fn get_leaf_index(&self, node: u32) -> usize {
        self.nodes[node as usize].child_index as usize
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RowNodePair {
    pub row: u32,
    pub node: u32,
}

/// Buffers that are reused from one traversal to the next.
#[derive(Default)]
pub(crate) struct MultiLeafTraversal {
    level: Vec<RowNodePair>,
    next_level: Vec<RowNodePair>,
    leaves: Vec<RowNodePair>,
}

impl MultiLeafTraversal {
    /// Calls `on_leaves` with every leaf of the first tree of `forest` that each of `rows` of
    /// `matrix` reaches, one level at a time. The order of a row's leaves does not depend on the
    /// other rows.
    pub fn traverse_tree<B: Bin>(
        &mut self,
        forest: &FlatForest,
        matrix: &BinMatrix<B>,
        rows: impl Iterator<Item = u32>,
        on_leaves: impl FnMut(&[RowNodePair]),
    ) {
        self.traverse_from(forest, matrix, rows.map(|row| RowNodePair { row, node: 0 }), on_leaves);
    }

    /// Like [`traverse_tree`](Self::traverse_tree), from any `starts`. Traversing several trees at
    /// once overlaps their cache misses.
    pub(super) fn traverse_from<B: Bin>(
        &mut self,
        forest: &FlatForest,
        matrix: &BinMatrix<B>,
        starts: impl Iterator<Item = RowNodePair>,
        mut on_leaves: impl FnMut(&[RowNodePair]),
    ) {
        let mut level_len = 0;
        for start in starts {
            ensure_length(&mut self.level, level_len + 1);
            self.level[level_len] = start;
            level_len += 1;
        }
        while level_len > 0 {
            ensure_length(&mut self.next_level, 2 * level_len + 2);
            ensure_length(&mut self.leaves, level_len + 1);
            let level = &self.level[..level_len];
            let (next_level, leaves) = (&mut self.next_level[..], &mut self.leaves[..]);
            let leaf_count;
            (level_len, leaf_count) = match forest.category_sets.len() > 1 {
                true => advance_level::<B, true>(forest, matrix, level, next_level, leaves),
                false => advance_level::<B, false>(forest, matrix, level, next_level, leaves),
            };
            on_leaves(&self.leaves[..leaf_count]);
            std::mem::swap(&mut self.level, &mut self.next_level);
        }
    }
}

fn ensure_length(buffer: &mut Vec<RowNodePair>, min_length: usize) {
    if buffer.len() < min_length {
        buffer.resize((2 * min_length).max(64), RowNodePair::default());
    }
}

/// Writes the children that the pairs in `level` continue to into `next_level`, and the pairs that
/// are at a leaf into `leaves`. Returns the number of each.
#[inline(never)]
fn advance_level<B: Bin, const HAS_CATEGORY_SETS: bool>(
    forest: &FlatForest,
    matrix: &BinMatrix<B>,
    level: &[RowNodePair],
    next_level: &mut [RowNodePair],
    leaves: &mut [RowNodePair],
) -> (usize, usize) {
    let (bins, feature_count) = (matrix.get_row_major(), matrix.feature_count());
    let nodes = &forest.nodes[..];
    let (mut next_len, mut leaf_count) = (0, 0);
    for &RowNodePair { row, node: node_index } in level {
        let node = &nodes[node_index as usize];
        let bin = bins[row as usize * feature_count + node.feature as usize].index();
        let mut goes_right =
            u32::from((bin as u16).wrapping_sub(node.first_left_bin.into()) > node.left_span);
        if HAS_CATEGORY_SETS {
            let byte_index =
                select_unpredictable(node.set_offset > 0, node.set_offset as usize + bin / 8, 0);
            goes_right |= u32::from(forest.category_sets[byte_index] >> (bin % 8) & 1);
        }
        // Both outputs are always written, and `fan_out` decides how much of them is kept.
        let children = [node.child_index + goes_right, node.child_index + 1];
        next_level[next_len..next_len + 2]
            .copy_from_slice(&children.map(|node| RowNodePair { row, node }));
        next_len += usize::from(node.fan_out);
        leaves[leaf_count] = RowNodePair { row, node: node_index };
        leaf_count += usize::from(node.fan_out == 0);
    }
    (next_len, leaf_count)
}
