//! The inner loops that apply split conditions to many rows. Each function here calls the AVX-512
//! or the portable version, which give identical results.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod leaf_scan;
mod portable;
#[cfg(test)]
mod tests;

use super::{Condition, LeafId, LeafSplit, TreeStructure};
use crate::data::{Bin, BinMatrix};
use crate::simd::return_if_avx512;

/// A kernel that writes a list of rows may overwrite this many elements past its end.
pub(crate) const ROW_LIST_PADDING: usize = 16;
/// With fewer rows, the portable partition is faster.
const MIN_VECTORIZED_ROWS: usize = 48;

/// The in-bag rows of a contiguous range: `first_row + i` for each set bit `i` of `mask`.
#[derive(Clone, Copy)]
pub(super) struct InBagRows<'a> {
    pub first_row: u32,
    pub mask: &'a [u64],
}

/// Moves the `rows` whose bin in `column` goes left under `condition` to the front, and returns
/// their number. The partition is stable.
pub(crate) fn partition_rows<B: Bin>(
    rows: &mut [u32],
    column: &[B],
    condition: &Condition,
    scratch: &mut Vec<u32>,
) -> usize {
    if scratch.len() < rows.len() + ROW_LIST_PADDING {
        scratch.resize(rows.len() + ROW_LIST_PADDING, 0);
    }
    if rows.len() >= MIN_VECTORIZED_ROWS {
        return_if_avx512!(avx512::partition_rows(rows, column, condition, scratch));
    }
    portable::partition_rows(rows, column, condition, scratch)
}

/// Writes the in-bag rows of leaf `leaf_id` to `output` in increasing order, and returns their
/// number. `leaf_ids` has an element for each bit of the in-bag mask.
pub(super) fn list_leaf_rows(
    leaf_ids: &[LeafId],
    leaf_id: LeafId,
    in_bag: InBagRows,
    output: &mut [u32],
) -> usize {
    return_if_avx512!(avx512::list_leaf_rows(leaf_ids, leaf_id, in_bag, output));
    leaf_scan::list_leaf_rows(leaf_ids, leaf_id, in_bag, output)
}

/// Applies `split` to `leaf_ids`, and then does [`list_leaf_rows`] for the left child if
/// `list_left`, or else for the right child. The split's column covers the same rows as `leaf_ids`.
pub(super) fn split_and_list_rows<B: Bin>(
    leaf_ids: &mut [LeafId],
    split: LeafSplit<B>,
    list_left: bool,
    in_bag: InBagRows,
    output: &mut [u32],
) -> usize {
    return_if_avx512!(avx512::split_and_list_rows(leaf_ids, split, list_left, in_bag, output));
    leaf_scan::split_and_list_rows(leaf_ids, split, list_left, in_bag, output)
}

/// Sets `leaf_ids[i]` to the leaf of row `first_row + i` of `matrix`. `parent_ids` holds the id of
/// the leaf that each split of `tree` divides.
pub(super) fn find_leaf_ids<B: Bin>(
    tree: &TreeStructure,
    parent_ids: &[LeafId],
    matrix: &BinMatrix<B>,
    first_row: usize,
    leaf_ids: &mut [LeafId],
) {
    return_if_avx512!(avx512::find_leaf_ids(tree, parent_ids, matrix, first_row, leaf_ids));
    portable::find_leaf_ids(tree, parent_ids, matrix, first_row, leaf_ids);
}

/// Adds `leaf_values[leaf_ids[i]]` to each `scores[i]`.
pub(crate) fn add_leaf_values(leaf_ids: &[LeafId], leaf_values: &[f64], scores: &mut [f64]) {
    if leaf_values.len() <= 16 {
        return_if_avx512!(avx512::add_leaf_values::<1>(leaf_ids, leaf_values, scores));
    } else if leaf_values.len() <= 32 {
        return_if_avx512!(avx512::add_leaf_values::<2>(leaf_ids, leaf_values, scores));
    } else if leaf_values.len() <= 64 {
        return_if_avx512!(avx512::add_leaf_values::<4>(leaf_ids, leaf_values, scores));
    }
    portable::add_leaf_values(leaf_ids, leaf_values, scores);
}
