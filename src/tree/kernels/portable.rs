//! The portable kernels, which do not branch on the data. The parent module documents them.

use fearless_simd::prelude::*;
use fearless_simd::u32x8;

use crate::data::{Bin, BinMatrix};
use crate::simd::{multiversion_avx2, with_simd};
use crate::tree::rule::build_threshold_predicate;
use crate::tree::{Condition, LeafId, LeafSplit, MAX_U8_LEAVES, TreeStructure, compute_left_range};

/// Up to this size, a category set is searched with one vectorized pass for each of its bytes.
const MAX_SCANNED_SET_BYTES: usize = 16;
const SCAN_BLOCK_ROWS: usize = 256;
/// A partition gathers the keys of this many rows at a time.
const PARTITION_BLOCK_ROWS: usize = 1024;

pub(super) fn partition_rows<B: Bin>(
    rows: &mut [u32],
    column: &[B],
    condition: &Condition,
    scratch: &mut [u32],
) -> usize {
    with_simd!(simd => match *condition {
        Condition::Threshold { threshold_bin, missing_left } => {
            let left_range = compute_left_range(threshold_bin, missing_left).map(u32::from);
            partition_by_key(simd, rows, scratch, left_range, |row| column[row].index() as u32)
        }
        Condition::CategorySet(ref left_bins) => {
            let is_left = |row: usize| left_bins.contains(column[row].index()).into();
            partition_by_key(simd, rows, scratch, [1, 0], is_left)
        }
    })
}

/// Sends a row left if `get_key(row)` is in `first_key..=first_key + max_offset`.
#[inline(always)]
fn partition_by_key<S: Simd>(
    simd: S,
    rows: &mut [u32],
    scratch: &mut [u32],
    [first_key, max_offset]: [u32; 2],
    get_key: impl Fn(usize) -> u32,
) -> usize {
    let (vectorized_count, mut left_count) = (rows.len() / 8 * 8, 0);
    for start in (0..vectorized_count).step_by(PARTITION_BLOCK_ROWS) {
        // A block's keys follow the right rows in `scratch`, and are read before those reach them.
        let end = vectorized_count.min(start + PARTITION_BLOCK_ROWS);
        let key_shift = left_count;
        let keys = scratch[start - key_shift..].iter_mut().zip(&rows[start..end]);
        keys.for_each(|(key, &row)| *key = get_key(row as usize));
        for index in (start..end).step_by(8) {
            let keys = u32x8::from_slice(simd, &scratch[index - key_shift..][..8]);
            let row_vector = u32x8::from_slice(simd, &rows[index..][..8]);
            let goes_left = (keys - first_key).simd_le(max_offset);
            row_vector.compress(goes_left).store_slice(&mut rows[left_count..][..8]);
            row_vector.compress(!goes_left).store_slice(&mut scratch[index - left_count..][..8]);
            left_count += goes_left.to_bitmask().count_ones() as usize;
        }
    }
    for index in vectorized_count..rows.len() {
        // Each row is written to both sides, and only one side advances.
        let row = rows[index];
        rows[left_count] = row;
        scratch[index - left_count] = row;
        left_count += usize::from(get_key(row as usize).wrapping_sub(first_key) <= max_offset);
    }
    let right_count = rows.len() - left_count;
    rows[left_count..].copy_from_slice(&scratch[..right_count]);
    left_count
}

pub(super) fn find_leaf_ids<B: Bin>(
    tree: &TreeStructure,
    parent_ids: &[LeafId],
    matrix: &BinMatrix<B>,
    first_row: usize,
    leaf_ids: &mut [LeafId],
) {
    leaf_ids.fill(0);
    for (split_index, (split, &parent_id)) in tree.splits().iter().zip(parent_ids).enumerate() {
        let split = LeafSplit {
            column: &matrix.get_column(split.rule.feature as usize)[first_row..],
            condition: &split.rule.condition,
            parent_id: parent_id.into(),
            right_id: split_index + 1,
        };
        apply_split(leaf_ids, split);
    }
}

multiversion_avx2!(
    /// Gives the right child's id to each row of the split leaf that goes right.
    pub(super) fn apply_split<B: Bin>(leaf_ids: &mut [LeafId], split: LeafSplit<B>) {
        let LeafSplit { column, condition, .. } = split;
        let (parent_id, right_id) = (split.parent_id as LeafId, split.right_id as LeafId);
        let update_id =
            |id, goes_right: bool| if (id == parent_id) & goes_right { right_id } else { id };
        let rows = leaf_ids.iter_mut().zip(column);
        match *condition {
            Condition::Threshold { threshold_bin, missing_left } => {
                let goes_left = build_threshold_predicate(threshold_bin, missing_left);
                rows.for_each(|(id, &bin)| *id = update_id(*id, !goes_left(bin)));
            }
            // Comparisons replace lookups and variable shifts, which byte vectors lack.
            Condition::CategorySet(ref left_bins)
                if left_bins.bytes().len() <= MAX_SCANNED_SET_BYTES =>
            {
                let mut row_bytes = [0; SCAN_BLOCK_ROWS];
                let id_blocks = leaf_ids.chunks_mut(SCAN_BLOCK_ROWS);
                for (leaf_ids, bins) in id_blocks.zip(column.chunks(SCAN_BLOCK_ROWS)) {
                    for (byte_index, &byte) in left_bins.bytes().iter().enumerate() {
                        for (row_byte, bin) in row_bytes.iter_mut().zip(bins) {
                            let holds_bin = bin.index() as u8 >> 3 == byte_index as u8;
                            *row_byte = if holds_bin { byte } else { *row_byte };
                        }
                    }
                    for ((id, bin), &byte) in leaf_ids.iter_mut().zip(bins).zip(&row_bytes) {
                        *id = update_id(*id, select_bit(byte, bin.index() as u8) == 0);
                    }
                }
            }
            Condition::CategorySet(ref left_bins) => {
                rows.for_each(|(id, &bin)| *id = update_id(*id, !left_bins.contains(bin.index())));
            }
        }
    }
);

/// Returns bit `bin % 8` of `byte`, using only shifts by constants.
#[inline(always)]
fn select_bit(byte: u8, bin: u8) -> u8 {
    let shift_if_set = |byte: u8, shift: u8| if bin & shift != 0 { byte >> shift } else { byte };
    shift_if_set(shift_if_set(shift_if_set(byte, 4), 2), 1) & 1
}

#[inline]
pub(super) fn add_leaf_values(leaf_ids: &[LeafId], leaf_values: &[f64], scores: &mut [f64]) {
    let rows = scores.iter_mut().zip(leaf_ids);
    if rows.len() < MAX_U8_LEAVES {
        return rows.for_each(|(score, &leaf_id)| *score += leaf_values[usize::from(leaf_id)]);
    }
    // A table with an entry for every byte needs no bounds checks.
    let mut table = [0.0; MAX_U8_LEAVES];
    table[..leaf_values.len()].copy_from_slice(leaf_values);
    rows.for_each(|(score, &leaf_id)| *score += table[usize::from(leaf_id)]);
}
