//! A tree compiled for bitset traversal: its splits on features, as operations on sets of rows.
//!
//! The sets are stored in numbered slots, and slot 0 starts with the root's. A split on an outcome
//! needs no operation, since both children have their parent's set.

use crate::density::{DensityTree, JointSpace};
use crate::tree::{BinTableLayout, CategoryEntries, RuleCompiler};

/// Splits are evaluated this many at a time, so that their sets stay in the L1 cache.
pub(super) const SPLITS_PER_CHUNK: usize = 128;

/// Returns the layout for the splits of `trees` on features.
pub(super) fn build_table_layout(trees: &[DensityTree], space: &JointSpace) -> BinTableLayout {
    let rules = trees.iter().flat_map(|tree| tree.structure.splits()).map(|split| &split.rule);
    BinTableLayout::new(rules.filter(|rule| space.get_split_axis(rule).is_none()))
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BitsetSplit {
    pub parent_slot: u32,
    /// The right child's slot is the next.
    pub left_slot: u32,
    /// Two entries of the bin table, whose exclusive or is the set of rows that go left.
    pub table_entries: [u32; 2],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct BitsetLeaf {
    pub leaf_index: u32,
    pub slot: u32,
}

#[derive(Clone, Debug)]
pub(super) struct BitsetTree {
    splits: Vec<BitsetSplit>,
    /// Sorted by the chunk of splits that computes their sets.
    leaves: Vec<BitsetLeaf>,
    /// The index of each chunk's first leaf, and then the number of leaves.
    leaf_offsets: Vec<usize>,
    pub slot_count: usize,
    pub category_entries: CategoryEntries,
}

impl BitsetTree {
    pub fn new(tree: &DensityTree, space: &JointSpace, layout: &BinTableLayout) -> Self {
        // At first every set has a slot to itself: split `k` writes slots 2k + 1 and 2k + 2.
        let (mut splits, mut node_slots) = (vec![], vec![0]);
        let mut compiler = RuleCompiler::new(layout);
        for split in tree.structure.splits() {
            let parent_slot = node_slots[split.node as usize];
            if space.get_split_axis(&split.rule).is_some() {
                node_slots.extend([parent_slot, parent_slot]);
                continue;
            }
            let table_entries = compiler.compile_rule(&split.rule);
            let left_slot = 2 * splits.len() as u32 + 1;
            splits.push(BitsetSplit { parent_slot, left_slot, table_entries });
            node_slots.extend([left_slot, left_slot + 1]);
        }

        let chunk_count = splits.len().div_ceil(SPLITS_PER_CHUNK).max(1);
        let unsorted_leaves = (0..)
            .zip(tree.iter_leaf_nodes())
            .map(|(leaf_index, node)| BitsetLeaf { leaf_index, slot: node_slots[node] });
        let (mut leaves, leaf_offsets) = sort_by_chunk(unsorted_leaves.collect(), chunk_count);

        let reused_slots = allocate_slots(&splits, chunk_count);
        for split in &mut splits {
            split.parent_slot = reused_slots[split.parent_slot as usize];
            split.left_slot = reused_slots[split.left_slot as usize];
        }
        leaves.iter_mut().for_each(|leaf| leaf.slot = reused_slots[leaf.slot as usize]);
        let slot_count = reused_slots.iter().max().map_or(1, |&max_slot| max_slot as usize + 1);
        Self {
            splits,
            leaves,
            leaf_offsets,
            slot_count,
            category_entries: compiler.category_entries,
        }
    }

    /// Returns each chunk of splits, with the leaves whose sets it computes. A tree without splits
    /// on features has one empty chunk.
    pub fn iter_chunks(&self) -> impl Iterator<Item = (&[BitsetSplit], &[BitsetLeaf])> {
        let splits = self.splits.chunks(SPLITS_PER_CHUNK).chain([&[][..]]);
        splits.zip(self.leaf_offsets.windows(2).map(|bounds| &self.leaves[bounds[0]..bounds[1]]))
    }
}

/// Returns the chunk that writes `slot`, before slots are reused.
fn get_writing_chunk(slot: u32) -> usize {
    slot.saturating_sub(1) as usize / 2 / SPLITS_PER_CHUNK
}

/// A counting sort. Also returns the index of each chunk's first leaf, and then the number of leaves.
fn sort_by_chunk(leaves: Vec<BitsetLeaf>, chunk_count: usize) -> (Vec<BitsetLeaf>, Vec<usize>) {
    let mut offsets = vec![0; chunk_count + 1];
    leaves.iter().for_each(|leaf| offsets[get_writing_chunk(leaf.slot)] += 1);
    (0..chunk_count).for_each(|chunk| offsets[chunk + 1] += offsets[chunk]);
    let mut sorted = leaves.clone();
    for leaf in leaves.into_iter().rev() {
        let offset = &mut offsets[get_writing_chunk(leaf.slot)];
        *offset -= 1;
        sorted[*offset] = leaf;
    }
    (sorted, offsets)
}

/// Maps each of the distinct slots of `splits` to a reusable slot. The two slots of a split's
/// children are free again after the last chunk that reads either.
fn allocate_slots(splits: &[BitsetSplit], chunk_count: usize) -> Vec<u32> {
    let mut last_reading_chunks: Vec<usize> =
        splits.iter().map(|split| get_writing_chunk(split.left_slot)).collect();
    for split in splits.iter().filter(|split| split.parent_slot > 0) {
        let parent_split = (split.parent_slot as usize - 1) / 2;
        last_reading_chunks[parent_split] = get_writing_chunk(split.left_slot);
    }
    let (mut reused_slots, mut slot_count) = (vec![0], 1);
    let mut free_slots = vec![];
    let mut slots_freed_by_chunk = vec![vec![]; chunk_count];
    for (chunk, last_reading_chunks) in last_reading_chunks.chunks(SPLITS_PER_CHUNK).enumerate() {
        for &last_reading_chunk in last_reading_chunks {
            let left_slot = free_slots.pop().unwrap_or(slot_count);
            slot_count = slot_count.max(left_slot + 2);
            slots_freed_by_chunk[last_reading_chunk].push(left_slot);
            reused_slots.extend([left_slot, left_slot + 1]);
        }
        free_slots.append(&mut slots_freed_by_chunk[chunk]);
    }
    reused_slots
}
