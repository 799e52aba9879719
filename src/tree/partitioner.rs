//! Tracks which leaf of a growing tree contains each in-bag row, for one contiguous range of rows.

use std::ops::Range;

use super::kernels::{self, InBagRows, ROW_LIST_PADDING, partition_rows};
use super::{LeafId, LeafSplit, MAX_U8_LEAVES};
use crate::data::{Bin, BinnedTable};
use crate::simd::{AlignedBuffer, Isa, get_active_isa};

/// How a [`RowPartitioner`] stores the leaves. Both ways return the same rows, in increasing order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum RowStorage {
    /// Row indices grouped by leaf. A split moves the rows of one leaf.
    #[default]
    RowLists,
    /// One [`LeafId`] per row. A split scans all rows.
    LeafIds,
}

impl RowStorage {
    /// Returns the faster storage for a tree of up to `max_leaves` leaves on `table`. Scanning all
    /// ids costs less than moving one leaf's rows if the vectors are wide or the leaves are few.
    pub fn select(max_leaves: usize, table: &BinnedTable) -> Self {
        let max_scanned_leaves = match (get_active_isa(), table) {
            (Isa::Avx512, _) => MAX_U8_LEAVES,
            (Isa::Avx2, BinnedTable::U8(_)) => MAX_U8_LEAVES / 2,
            (Isa::Neon, BinnedTable::U8(_)) => MAX_U8_LEAVES / 4,
            _ => 0,
        };
        if max_leaves <= max_scanned_leaves { Self::LeafIds } else { Self::RowLists }
    }
}

/// Identifies leaves by their leaf ids, and reuses its buffers from tree to tree.
#[derive(Default)]
pub(crate) struct RowPartitioner {
    storage: RowStorage,
    row_range: Range<usize>,
    /// One bit for each row of `row_range`.
    in_bag_mask: Vec<u64>,
    /// One id for each bit of `in_bag_mask`. With `RowLists`, all stay 0.
    leaf_ids: AlignedBuffer<LeafId>,
    /// With `RowLists`, the in-bag rows, grouped by leaf. With `LeafIds`, the rows last returned.
    rows: Vec<u32>,
    /// With `RowLists`, each leaf's range in `rows`.
    leaf_ranges: Vec<Range<usize>>,
    scratch: Vec<u32>,
}

impl RowPartitioner {
    /// Starts a tree with the in-bag rows of `row_range` in its root, and returns those rows.
    ///
    /// `in_bag_mask` has a bit for each row of the table, followed by zeros. `row_range` must start
    /// at a multiple of 64, and end at one or at the end of the table.
    pub fn reset(
        &mut self,
        row_range: Range<usize>,
        in_bag_mask: &[u64],
        storage: RowStorage,
    ) -> &[u32] {
        let mask_range = row_range.start / 64..row_range.end.div_ceil(64);
        in_bag_mask[mask_range].clone_into(&mut self.in_bag_mask);
        self.leaf_ids.reset_length(64 * self.in_bag_mask.len());
        self.leaf_ids.fill(0);
        self.rows.resize(row_range.len() + ROW_LIST_PADDING, 0);
        self.row_range = row_range;
        self.storage = storage;

        let in_bag = InBagRows { first_row: self.row_range.start as u32, mask: &self.in_bag_mask };
        let row_count = kernels::list_leaf_rows(&self.leaf_ids, 0, in_bag, &mut self.rows);
        self.leaf_ranges.clear();
        self.leaf_ranges.push(0..row_count);
        &self.rows[..row_count]
    }

    /// Applies `split`, whose column covers the whole table. Returns the in-bag rows of the left
    /// child if `list_left`, and otherwise those of the right child.
    pub fn split_leaf<B: Bin>(&mut self, split: LeafSplit<B>, list_left: bool) -> &[u32] {
        match self.storage {
            RowStorage::RowLists => {
                let Range { start, end } = self.leaf_ranges[split.parent_id];
                let rows = &mut self.rows[start..end];
                let middle =
                    start + partition_rows(rows, split.column, split.condition, &mut self.scratch);
                self.leaf_ranges[split.parent_id].end = middle;
                self.leaf_ranges.push(middle..end);
                &self.rows[if list_left { start..middle } else { middle..end }]
            }
            RowStorage::LeafIds => {
                let row_count = kernels::split_and_list_rows(
                    &mut self.leaf_ids,
                    LeafSplit { column: &split.column[self.row_range.clone()], ..split },
                    list_left,
                    InBagRows { first_row: self.row_range.start as u32, mask: &self.in_bag_mask },
                    &mut self.rows,
                );
                &self.rows[..row_count]
            }
        }
    }

    /// Reverts the last split, which created leaf `right_id` from leaf `parent_id`.
    pub fn undo_split(&mut self, parent_id: usize, right_id: usize) {
        match self.storage {
            RowStorage::RowLists => {
                if let Some(right_range) = self.leaf_ranges.pop() {
                    self.leaf_ranges[parent_id].end = right_range.end;
                }
            }
            RowStorage::LeafIds => {
                let (parent_id, right_id) = (parent_id as LeafId, right_id as LeafId);
                for leaf_id in self.leaf_ids.iter_mut() {
                    *leaf_id = if *leaf_id == right_id { parent_id } else { *leaf_id };
                }
            }
        }
    }

    /// Writes the in-bag rows of leaf `leaf_id` to `output`, and returns their number. `output`
    /// needs [`ROW_LIST_PADDING`] more elements than that.
    pub fn list_leaf_rows(&self, leaf_id: usize, output: &mut [u32]) -> usize {
        match self.storage {
            RowStorage::RowLists => {
                let rows = &self.rows[self.leaf_ranges[leaf_id].clone()];
                output[..rows.len()].copy_from_slice(rows);
                rows.len()
            }
            RowStorage::LeafIds => {
                let first_row = self.row_range.start as u32;
                let in_bag = InBagRows { first_row, mask: &self.in_bag_mask };
                kernels::list_leaf_rows(&self.leaf_ids, leaf_id as LeafId, in_bag, output)
            }
        }
    }

    /// Appends the leaf id of every row of the range to `leaf_ids`, which must hold those of the
    /// earlier rows. Returns `false` instead if the leaves of out-of-bag rows are unknown. The tree
    /// must have at most [`MAX_U8_LEAVES`] leaves.
    pub fn append_leaf_ids(&self, leaf_ids: &mut Vec<LeafId>) -> bool {
        if self.storage == RowStorage::LeafIds {
            leaf_ids.extend_from_slice(&self.leaf_ids[..self.row_range.len()]);
            return true;
        }
        if self.leaf_ranges.iter().map(Range::len).sum::<usize>() < self.row_range.len() {
            return false;
        }
        leaf_ids.resize(self.row_range.end, 0);
        let leaf_ids = &mut leaf_ids[..];
        for (leaf_id, range) in self.leaf_ranges.iter().enumerate().skip(1) {
            let rows = &self.rows[range.clone()];
            rows.iter().for_each(|&row| leaf_ids[row as usize] = leaf_id as LeafId);
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::for_each_isa;
    use crate::tree::testing::{TreeCase, for_each_case};

    /// Replays the splits of the case's tree, each of which is first applied and then undone.
    fn check_partitioner<B: Bin>(case: &TreeCase<B>, storage: RowStorage, is_bagged: bool) {
        let row_count = case.matrix.row_count();
        let first_row = row_count / 200 * 64;
        let is_in_bag = |row: usize| !is_bagged || !(row * row).is_multiple_of(5);
        let mut in_bag_mask = vec![0; row_count.div_ceil(64)];
        for row in (0..row_count).filter(|&row| is_in_bag(row)) {
            in_bag_mask[row / 64] |= 1 << (row % 64);
        }
        let list_expected = |leaf_ids: &[usize], leaf_id: usize| -> Vec<u32> {
            let rows = (first_row..row_count).filter(|&row| is_in_bag(row));
            rows.filter(|&row| leaf_ids[row] == leaf_id).map(|row| row as u32).collect()
        };

        let mut leaf_ids = vec![0; row_count];
        let mut partitioner = RowPartitioner::default();
        let root_rows = partitioner.reset(first_row..row_count, &in_bag_mask, storage);
        assert_eq!(root_rows, list_expected(&leaf_ids, 0));

        let node_ids = case.tree.compute_leaf_ids();
        for (right_id, split) in (1..).zip(case.tree.splits()) {
            let column = case.matrix.get_column(split.rule.feature as usize);
            let condition = &split.rule.condition;
            let parent_id = node_ids[split.node as usize] as usize;
            for (leaf_id, bin) in leaf_ids.iter_mut().zip(column) {
                if *leaf_id == parent_id && !condition.goes_left(bin.index()) {
                    *leaf_id = right_id;
                }
            }
            let split = LeafSplit { column, condition, parent_id, right_id };
            assert_eq!(partitioner.split_leaf(split, true), list_expected(&leaf_ids, parent_id));
            partitioner.undo_split(parent_id, right_id);
            assert_eq!(partitioner.split_leaf(split, false), list_expected(&leaf_ids, right_id));
        }

        let mut output = vec![0; row_count + ROW_LIST_PADDING];
        for leaf_id in 0..case.tree.leaf_count() {
            let listed_count = partitioner.list_leaf_rows(leaf_id, &mut output);
            assert_eq!(output[..listed_count], list_expected(&leaf_ids, leaf_id));
        }
        let mut actual_ids = case.expected_leaf_ids[..first_row].to_vec();
        if partitioner.append_leaf_ids(&mut actual_ids) {
            assert_eq!(actual_ids, case.expected_leaf_ids);
        } else {
            assert!(is_bagged && storage == RowStorage::RowLists);
        }
    }

    #[test]
    fn both_storages_list_the_rows_of_each_leaf_on_every_isa() {
        for storage in [RowStorage::RowLists, RowStorage::LeafIds] {
            for is_bagged in [false, true] {
                for_each_isa(|_| {
                    for_each_case!(|case| check_partitioner(case, storage, is_bagged))
                });
            }
        }
    }

    #[test]
    fn leaf_ids_are_selected_only_for_small_trees_with_vector_kernels() {
        let table = &BinnedTable::U8(crate::data::BinMatrix::new(vec![0], 1, 1));
        for_each_isa(|isa| {
            assert_eq!(RowStorage::select(31, table) == RowStorage::LeafIds, isa != Isa::Scalar);
            assert_eq!(RowStorage::select(MAX_U8_LEAVES + 1, table), RowStorage::RowLists);
        });
    }
}
