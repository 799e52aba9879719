//! Finds leaves by replaying a tree's splits on the leaf ids of a block of rows. The cost is
//! proportional to the number of splits, but each is a vectorized pass over one column.

use crate::data::{Bin, BinMatrix};
use crate::tree::{LeafId, TreeStructure, kernels};

/// The precomputed part of the traversal, for one tree of at most `MAX_U8_LEAVES` leaves.
#[derive(Clone, Debug)]
pub(crate) struct LeafIdTraversal {
    /// The id of the leaf that each split divides.
    parent_ids: Vec<LeafId>,
}

impl LeafIdTraversal {
    pub fn new(tree: &TreeStructure) -> Self {
        let left_child_ids = tree.compute_leaf_ids().into_iter().skip(1).step_by(2);
        Self { parent_ids: left_child_ids.map(|id| id as LeafId).collect() }
    }

    /// Sets `leaf_ids[i]` to the leaf of row `first_row + i` of `matrix`. `tree` must be the one
    /// passed to [`new`](Self::new).
    #[inline]
    pub fn find_leaf_ids<B: Bin>(
        &self,
        tree: &TreeStructure,
        matrix: &BinMatrix<B>,
        first_row: usize,
        leaf_ids: &mut [LeafId],
    ) {
        kernels::find_leaf_ids(tree, &self.parent_ids, matrix, first_row, leaf_ids);
    }
}
