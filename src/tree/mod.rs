//! What all tree models share: split rules, the tree structure, the parts of a grower, and
//! traversals that find each row's leaf.

pub(crate) mod grow;
mod kernels;
mod leaf_id;
mod partitioner;
mod predict;
mod queue;
mod region;
mod rule;
mod structure;
#[cfg(test)]
mod testing;

pub(crate) use kernels::{ROW_LIST_PADDING, add_leaf_values, partition_rows};
pub(crate) use leaf_id::{LeafId, LeafSplit, MAX_U8_LEAVES};
pub(crate) use partitioner::{RowPartitioner, RowStorage};
pub(crate) use predict::{
    BITSET_BLOCK_ROWS, BinTable, BinTableLayout, BitSlicedTrees, CategoryEntries, LeafFinder,
    LeafIdTraversal, MAX_BIT_SLICED_LEAVES, RowSet, RuleCompiler, WORDS_PER_SET,
};
pub(crate) use queue::BestFirstQueue;
pub(crate) use region::FeatureRegion;
pub(crate) use rule::{Condition, SplitRule, compute_left_range};
pub(crate) use structure::{NodeSplit, TreeStructure};
