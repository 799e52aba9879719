//! Finds the leaves that a block of rows reaches, with one bit for each row.
//!
//! A split on a feature is then two bitwise operations on a few words. The cost depends on the size
//! of the tree and not on the number of rows, so [`MultiLeafTraversal`](super::MultiLeafTraversal)
//! is faster for small blocks.

use std::ops::Range;

use super::bitset_tree::{BitsetLeaf, BitsetSplit, BitsetTree};
use super::kernels::{RowLeafPair, SetBitQueue};
use crate::Result;
use crate::base::memory::MemoryReserve;
use crate::data::{Bin, BinMatrix};
use crate::simd::{multiversion, prefetch};
use crate::tree::{BinTable, BinTableLayout, RowSet};

/// A block of rows, prepared for traversing any tree of a forest.
pub(super) struct BitsetTraversal {
    bin_table: BinTable,
    slots: Vec<RowSet>,
    reached_leaves: Vec<BitsetLeaf>,
    queue: SetBitQueue,
}

impl BitsetTraversal {
    /// Reserves the memory that [`new`](Self::new) allocates.
    pub fn reserve_memory(layout: &BinTableLayout) -> Result<MemoryReserve> {
        MemoryReserve::new(layout.entry_count(), size_of::<RowSet>())
    }

    /// Prepares at most `BITSET_BLOCK_ROWS` `rows` of `matrix`, and numbers them from 0.
    pub fn new<B: Bin>(layout: &BinTableLayout, matrix: &BinMatrix<B>, rows: Range<usize>) -> Self {
        let bin_table = BinTable::new(layout, matrix, rows);
        Self { bin_table, slots: vec![], reached_leaves: vec![], queue: SetBitQueue::default() }
    }

    /// Calls `on_leaves` with every leaf of `tree` that each of `rows` reaches, in batches and in an
    /// unspecified order. `leaf_data` is what it will read for each leaf index, which is prefetched.
    #[inline]
    pub fn traverse_block<T>(
        &mut self,
        tree: &BitsetTree,
        rows: impl Iterator<Item = u32>,
        leaf_data: &[T],
        mut on_leaves: impl FnMut(&[RowLeafPair]),
    ) {
        let Self { bin_table, slots, reached_leaves, queue } = self;
        let mut root_rows = RowSet::default();
        rows.for_each(|row| root_rows.insert_row(row as usize));
        let sets = bin_table.prepare_tree(&tree.category_entries);
        slots.resize(slots.len().max(tree.slot_count), RowSet::default());
        slots[0] = root_rows;

        let mut chunks = tree.iter_chunks();
        loop {
            match chunks.next() {
                Some((splits, leaves)) => {
                    evaluate_splits(sets, slots, splits);
                    let reached_count = select_reached_leaves(slots, leaves, reached_leaves);
                    let leaves = &reached_leaves[..reached_count];
                    leaves.iter().for_each(|leaf| prefetch(&leaf_data[leaf.leaf_index as usize]));
                    queue.push_leaves(slots, leaves);
                }
                None if queue.is_empty() => return,
                None => {}
            }
            on_leaves(queue.pop_rows());
        }
    }
}

multiversion!(
    /// Writes those of `leaves` whose sets are not empty to `reached`, and returns their number.
    fn select_reached_leaves(
        slots: &[RowSet],
        leaves: &[BitsetLeaf],
        reached: &mut Vec<BitsetLeaf>,
    ) -> usize {
        reached.extend_from_slice(leaves.get(reached.len()..).unwrap_or_default());
        let (reached, mut reached_count) = (&mut reached[..], 0);
        for &leaf in leaves {
            reached[reached_count] = leaf;
            let union = slots[leaf.slot as usize].0.iter().fold(0, |union, word| union | word);
            reached_count += usize::from(union != 0);
        }
        reached_count
    }

    /// Writes the sets of the two children of each of `splits` to their `slots`.
    fn evaluate_splits(sets: &[RowSet], slots: &mut [RowSet], splits: &[BitsetSplit]) {
        for &BitsetSplit { parent_slot, left_slot, table_entries: [start, end] } in splits {
            let goes_left = sets[end as usize] ^ sets[start as usize];
            let parent_rows = slots[parent_slot as usize];
            let children = &mut slots[left_slot as usize..][..2];
            children[0] = parent_rows & goes_left;
            children[1] = parent_rows & !goes_left;
        }
    }
);
