//! Leaf ids: a numbering of the leaves that stays valid while a tree grows, as in LightGBM.
//!
//! The root has id 0. In split `k`, the left child inherits its parent's id and the right child
//! gets id `k + 1`. With one byte per row, a split is then one vectorized pass over the rows.

use super::{Condition, TreeStructure};

/// A leaf id in a tree with at most [`MAX_U8_LEAVES`] leaves.
pub(crate) type LeafId = u8;
pub(crate) const MAX_U8_LEAVES: usize = 256;

/// The split of one leaf, together with the data that it reads.
#[derive(Clone, Copy)]
pub(crate) struct LeafSplit<'a, B> {
    /// The split feature's bin for each row.
    pub column: &'a [B],
    pub condition: &'a Condition,
    /// The id of the leaf, and afterwards of its left child.
    pub parent_id: usize,
    pub right_id: usize,
}

impl TreeStructure {
    /// Returns each node's id as a leaf, for a tree of any size.
    pub fn compute_leaf_ids(&self) -> Vec<u32> {
        let mut leaf_ids = Vec::with_capacity(self.node_count());
        leaf_ids.push(0);
        for (right_id, split) in (1..).zip(self.splits()) {
            leaf_ids.extend([leaf_ids[split.node as usize], right_id]);
        }
        leaf_ids
    }
}
