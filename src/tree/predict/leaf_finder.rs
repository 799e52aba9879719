//! Finds leaves by following each row's path from the root. The paths of many rows or trees are
//! interleaved so that their loads overlap, and no branch depends on the data.

use std::hint::select_unpredictable;

use crate::data::{Bin, BinnedTable, with_matrix};
use crate::tree::{Condition, TreeStructure, compute_left_range};

/// Set in a node reference that holds a leaf index, and clear in one that indexes `nodes`.
const LEAF_FLAG: u32 = 1 << 31;
/// Set in [`FlatSplitNode::feature`] for a categorical split.
const CATEGORICAL_FLAG: u32 = 1 << 31;
/// The number of interleaved paths. A path's index fits in a byte.
const BLOCK_SIZE: usize = 256;

#[derive(Clone, Copy, Debug)]
struct FlatSplitNode {
    feature: u32,
    /// For a threshold, the result of [`compute_left_range`]: `first_bin | max_offset << 16`. For a
    /// categorical split, the offset of its bitset in `category_sets`.
    condition: u32,
    /// References to the right and the left child, indexed by whether a row goes left.
    children: [u32; 2],
}

/// One or more flattened trees. Leaves are indexed from left to right, continuing from one tree to
/// the next.
#[derive(Clone, Debug, Default)]
pub(crate) struct LeafFinder {
    /// A reference to each tree's root.
    roots: Vec<u32>,
    nodes: Vec<FlatSplitNode>,
    /// The concatenated bitsets of the categorical splits.
    category_sets: Vec<u8>,
}

impl LeafFinder {
    pub fn new(tree: &TreeStructure) -> Self {
        let mut finder = Self::default();
        finder.add_tree(tree);
        finder
    }

    pub fn add_tree(&mut self, tree: &TreeStructure) {
        let references = self.assign_node_references(tree);
        for (split_index, split) in tree.splits().iter().enumerate() {
            let (flag, condition) = match split.rule.condition {
                Condition::Threshold { threshold_bin, missing_left } => {
                    let [first_bin, max_offset] =
                        compute_left_range(threshold_bin, missing_left).map(u32::from);
                    (0, first_bin | max_offset << 16)
                }
                Condition::CategorySet(ref left_bins) => {
                    let offset = self.category_sets.len() as u32;
                    self.category_sets.extend(left_bins.bytes());
                    (CATEGORICAL_FLAG, offset)
                }
            };
            let children = [references[2 * split_index + 2], references[2 * split_index + 1]];
            let feature = split.rule.feature | flag;
            self.nodes.push(FlatSplitNode { feature, condition, children });
        }
        self.roots.push(references[0]);
    }

    /// Returns the reference that each node of `tree` will have once the tree is added.
    fn assign_node_references(&self, tree: &TreeStructure) -> Vec<u32> {
        let (splits, leaf_counts) = (tree.splits(), tree.count_subtree_leaves());
        // Until a node is split, it refers to the first leaf of its subtree.
        let mut references = vec![LEAF_FLAG + self.leaf_count() as u32; tree.node_count()];
        for (index, split) in splits.iter().enumerate() {
            let (parent, left_child) = (split.node as usize, 2 * index + 1);
            let first_leaf = references[parent];
            references[parent] = (self.nodes.len() + index) as u32;
            references[left_child] = first_leaf;
            references[left_child + 1] = first_leaf + leaf_counts[left_child];
        }
        references
    }

    pub fn leaf_count(&self) -> usize {
        self.nodes.len() + self.roots.len()
    }

    /// Sets `leaves[i]` to the leaf of `rows[i]` in the first tree.
    pub fn find_leaves(&self, table: &BinnedTable, rows: &[u32], leaves: &mut [u32]) {
        let (references, row_offsets) = (&mut [0; BLOCK_SIZE], &mut [0; BLOCK_SIZE]);
        for (rows, leaves) in rows.chunks(BLOCK_SIZE).zip(leaves.chunks_mut(BLOCK_SIZE)) {
            references[..rows.len()].fill(self.roots[0]);
            for (offset, &row) in row_offsets.iter_mut().zip(rows) {
                *offset = row as usize * table.feature_count();
            }
            self.traverse_block(table, |path| row_offsets[path], references, rows.len());
            for (leaf, reference) in leaves.iter_mut().zip(&*references) {
                *leaf = reference & !LEAF_FLAG;
            }
        }
    }

    /// Calls `on_leaf` with the leaf of `row` in each tree, in order.
    #[inline]
    pub fn for_each_leaf(&self, table: &BinnedTable, row: usize, mut on_leaf: impl FnMut(usize)) {
        let (references, row_offset) = (&mut [0; BLOCK_SIZE], row * table.feature_count());
        for roots in self.roots.chunks(BLOCK_SIZE) {
            references[..roots.len()].copy_from_slice(roots);
            self.traverse_block(table, |_| row_offset, references, roots.len());
            references[..roots.len()]
                .iter()
                .for_each(|&leaf| on_leaf((leaf & !LEAF_FLAG) as usize));
        }
    }

    /// Replaces each of the first `path_count` `references` by that of the leaf which its path
    /// reaches. The row of path `i` starts at `get_row_offset(i)` in the row-major bins.
    fn traverse_block(
        &self,
        table: &BinnedTable,
        get_row_offset: impl Fn(usize) -> usize,
        references: &mut [u32; BLOCK_SIZE],
        path_count: usize,
    ) {
        with_matrix!(table, matrix => {
            let bins = matrix.get_row_major();
            match self.category_sets.is_empty() {
                true => self.follow_paths::<_, false>(bins, get_row_offset, references, path_count),
                false => self.follow_paths::<_, true>(bins, get_row_offset, references, path_count),
            }
        });
    }

    /// Each pass advances every unfinished path by one level.
    #[inline(never)]
    fn follow_paths<B: Bin, const HAS_CATEGORIES: bool>(
        &self,
        bins: &[B],
        get_row_offset: impl Fn(usize) -> usize,
        references: &mut [u32; BLOCK_SIZE],
        mut active_count: usize,
    ) {
        let mut active_paths: [u8; BLOCK_SIZE] = std::array::from_fn(|path| path as u8);
        while active_count > 0 {
            let mut kept_count = 0;
            for index in 0..active_count {
                let path = active_paths[index];
                // The remainder only removes a bounds check.
                active_paths[kept_count % BLOCK_SIZE] = path;
                kept_count += usize::from(references[usize::from(path)] < LEAF_FLAG);
            }
            active_count = kept_count;
            for &path in &active_paths[..active_count] {
                let path = usize::from(path);
                let node = &self.nodes[references[path] as usize];
                let feature =
                    if HAS_CATEGORIES { node.feature & !CATEGORICAL_FLAG } else { node.feature };
                let bin = bins[get_row_offset(path) + feature as usize].index();
                let goes_left = self.goes_left::<HAS_CATEGORIES>(node, bin);
                references[path] = node.children[usize::from(goes_left)];
            }
        }
    }

    #[inline(always)]
    fn goes_left<const HAS_CATEGORIES: bool>(&self, node: &FlatSplitNode, bin: usize) -> bool {
        let (first_bin, max_offset) = (node.condition as u16, (node.condition >> 16) as u16);
        let is_in_range = (bin as u16).wrapping_sub(first_bin) <= max_offset;
        if !HAS_CATEGORIES {
            return is_in_range;
        }
        let is_categorical = node.feature >= CATEGORICAL_FLAG;
        let byte_index = select_unpredictable(is_categorical, node.condition as usize + bin / 8, 0);
        let byte = self.category_sets[byte_index];
        select_unpredictable(is_categorical, byte >> (bin % 8) & 1 == 1, is_in_range)
    }
}
