//! Traversals that find the one leaf of each row: [`LeafFinder`] follows each row's path from the
//! root, [`LeafIdTraversal`] applies each split to a byte for each row of a block, and
//! [`BitSlicedTrees`] to a bit for each row.

mod bin_table;
mod bit_sliced;
mod category_lookup;
mod leaf_finder;
mod leaf_id_traversal;

pub(crate) use bin_table::{
    BITSET_BLOCK_ROWS, BinTable, BinTableLayout, CategoryEntries, RowSet, RuleCompiler,
    WORDS_PER_SET,
};
pub(crate) use bit_sliced::{BitSlicedTrees, MAX_BIT_SLICED_LEAVES};
pub(crate) use leaf_finder::LeafFinder;
pub(crate) use leaf_id_traversal::LeafIdTraversal;
