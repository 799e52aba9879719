//! Prediction with a density forest.
//!
//! A row follows one child of a split on a feature and both children of a split on an outcome, so
//! it reaches many leaves in each tree. Two traversals find them: `multi_leaf` for few rows, and
//! `bitset_traversal` for many. `density_table` sums those leaves into a distribution.

mod bitset_traversal;
mod bitset_tree;
mod density_table;
mod kernels;
mod leaf_densities;
mod multi_leaf;
mod sorted_table;
#[cfg(test)]
mod tests;

pub(crate) use density_table::LeafDensityTable;
pub(crate) use multi_leaf::{FlatForest, MultiLeafTraversal, RowNodePair};
pub(crate) use sorted_table::{SortedMassTable, includes_all_trees};

pub(crate) use crate::tree::BITSET_BLOCK_ROWS;
