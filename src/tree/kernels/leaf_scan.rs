//! The portable kernels that scan the leaf ids of all rows, 64 at a time, and list those of one leaf.
//! The parent module documents them.

use fearless_simd::prelude::*;
use fearless_simd::{i8x64, mask8x64, mask32x8, u8x16, u8x64, u32x8};

use super::{InBagRows, portable};
use crate::data::Bin;
use crate::simd::with_simd;
use crate::tree::{Condition, LeafId, LeafSplit, compute_left_range};

/// The number of 64-row masks that are computed before their rows are written.
const BLOCK_MASKS: usize = 64;

/// Selects rows from one chunk of 64.
trait ChunkSelector<S: Simd> {
    fn select_rows(&mut self, simd: S, chunk_index: usize) -> u64;
}

/// Writes the in-bag rows that `selector` selects to `output`, and returns their number.
#[inline(always)]
fn list_rows<S: Simd>(
    simd: S,
    mut selector: impl ChunkSelector<S>,
    in_bag: InBagRows,
    output: &mut [u32],
) -> usize {
    let (mut masks, mut first_rows, mut row_count) = ([0; BLOCK_MASKS], [0; BLOCK_MASKS], 0);
    for (block_index, in_bag_masks) in in_bag.mask.chunks(BLOCK_MASKS).enumerate() {
        // Most masks of a small leaf are empty, but too many are not for a branch to predict them.
        let mut mask_count = 0;
        for (chunk_index, in_bag_mask) in (block_index * BLOCK_MASKS..).zip(in_bag_masks) {
            let mask = selector.select_rows(simd, chunk_index) & in_bag_mask;
            masks[mask_count % BLOCK_MASKS] = mask;
            first_rows[mask_count % BLOCK_MASKS] = 64 * chunk_index as u32;
            mask_count += usize::from(mask != 0);
        }
        for (&mask, first_row) in masks[..mask_count].iter().zip(&first_rows) {
            write_rows(simd, mask, in_bag.first_row + first_row, &mut output[row_count..]);
            row_count += mask.count_ones() as usize;
        }
    }
    row_count
}

/// Writes `first_row + lane` for each lane of `mask`, and up to 8 more elements of `output`.
#[inline(always)]
fn write_rows<S: Simd>(simd: S, mut mask: u64, first_row: u32, output: &mut [u32]) {
    if mask.count_ones() > 16 {
        let mut rows = u32x8::simd_from(simd, [0, 1, 2, 3, 4, 5, 6, 7]) + first_row;
        let mut written_count = 0;
        for bits in mask.to_le_bytes() {
            let selected = rows.compress(mask32x8::from_bitmask(simd, bits.into()));
            selected.store_slice(&mut output[written_count..][..8]);
            written_count += bits.count_ones() as usize;
            rows += 8;
        }
        return;
    }
    for rows in output[..16].as_chunks_mut::<4>().0 {
        for row in rows {
            *row = first_row.wrapping_add(mask.trailing_zeros());
            mask &= mask.wrapping_sub(1);
        }
        if mask == 0 {
            break;
        }
    }
}

struct LeafSelector<'a> {
    leaf_ids: &'a [[LeafId; 64]],
    leaf_id: LeafId,
}

impl<S: Simd> ChunkSelector<S> for LeafSelector<'_> {
    #[inline(always)]
    fn select_rows(&mut self, simd: S, chunk_index: usize) -> u64 {
        u8x64::from_slice(simd, &self.leaf_ids[chunk_index]).simd_eq(self.leaf_id).to_bitmask()
    }
}

pub(super) fn list_leaf_rows(
    leaf_ids: &[LeafId],
    leaf_id: LeafId,
    in_bag: InBagRows,
    output: &mut [u32],
) -> usize {
    let selector = LeafSelector { leaf_ids: leaf_ids.as_chunks().0, leaf_id };
    with_simd!(simd => list_rows(simd, selector, in_bag, output))
}

/// A [`Condition`] on one-byte bins.
trait VectorCondition<S: Simd> {
    fn goes_right(&self, bins: u8x64<S>) -> mask8x64<S>;
}

/// Its offset of −128 turns the comparison into a signed one, the only kind that AVX2 has.
struct ThresholdCondition {
    first_bin: u8,
    max_offset: i8,
}

impl<S: Simd> VectorCondition<S> for ThresholdCondition {
    #[inline(always)]
    fn goes_right(&self, bins: u8x64<S>) -> mask8x64<S> {
        (bins - self.first_bin).bitcast::<i8x64<S>>().simd_gt(self.max_offset)
    }
}

/// The bitset of the bins that go left. A shuffle looks up 16 bytes, so it is in two halves.
struct CategoryCondition<S: Simd>([u8x64<S>; 2]);

impl<S: Simd> VectorCondition<S> for CategoryCondition<S> {
    #[inline(always)]
    fn goes_right(&self, bins: u8x64<S>) -> mask8x64<S> {
        let byte_indices = (bins >> 3) & 15;
        let lower = self.0[0].swizzle_dyn_within_blocks(byte_indices);
        let upper = self.0[1].swizzle_dyn_within_blocks(byte_indices);
        let bytes = bins.bitcast::<i8x64<S>>().simd_lt(0).select(upper, lower);
        let powers_of_two = [1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0];
        let bits = u8x64::block_splat(u8x16::simd_from(bins.simd, powers_of_two));
        (bytes & bits.swizzle_dyn_within_blocks(bins & 7)).simd_eq(0)
    }
}

/// Applies a split to the leaf ids, and selects one child.
struct ChildSelector<'a, C> {
    leaf_ids: &'a mut [[LeafId; 64]],
    full_bins: &'a [[u8; 64]],
    /// The bins after `full_bins`, padded with zeros.
    last_bins: &'a [u8; 64],
    condition: C,
    parent_id: LeafId,
    right_id: LeafId,
    child_id: LeafId,
}

impl<S: Simd, C: VectorCondition<S>> ChunkSelector<S> for ChildSelector<'_, C> {
    #[inline(always)]
    fn select_rows(&mut self, simd: S, chunk_index: usize) -> u64 {
        let bins = self.full_bins.get(chunk_index).unwrap_or(self.last_bins);
        let stored_ids = &mut self.leaf_ids[chunk_index];
        let ids = u8x64::from_slice(simd, stored_ids);
        let moves =
            ids.simd_eq(self.parent_id) & self.condition.goes_right(u8x64::from_slice(simd, bins));
        let ids = moves.select(u8x64::splat(simd, self.right_id), ids);
        ids.store_slice(stored_ids);
        ids.simd_eq(self.child_id).to_bitmask()
    }
}

pub(super) fn split_and_list_rows<B: Bin>(
    leaf_ids: &mut [LeafId],
    split: LeafSplit<B>,
    list_left: bool,
    in_bag: InBagRows,
    output: &mut [u32],
) -> usize {
    let (parent_id, right_id) = (split.parent_id as LeafId, split.right_id as LeafId);
    let child_id = if list_left { parent_id } else { right_id };
    if size_of::<B>() > 1 {
        portable::apply_split(leaf_ids, split);
        return list_leaf_rows(leaf_ids, child_id, in_bag, output);
    }
    let (full_bins, remainder) = bytemuck::cast_slice(split.column).as_chunks();
    let (leaf_ids, last_bins) = (leaf_ids.as_chunks_mut().0, &pad_bytes(remainder));
    macro_rules! list_child_rows {
        ($simd:ident, $condition:expr) => {{
            let condition = $condition;
            let selector = ChildSelector {
                leaf_ids,
                full_bins,
                last_bins,
                condition,
                parent_id,
                right_id,
                child_id,
            };
            list_rows($simd, selector, in_bag, output)
        }};
    }
    match *split.condition {
        Condition::Threshold { threshold_bin, missing_left } => {
            let [first_bin, max_offset] =
                compute_left_range(threshold_bin, missing_left).map(|bin| bin as u8 ^ 0x80);
            let condition = ThresholdCondition { first_bin, max_offset: max_offset as i8 };
            with_simd!(simd => list_child_rows!(simd, condition))
        }
        Condition::CategorySet(ref left_bins) => {
            let set = pad_bytes(left_bins.bytes());
            with_simd!(simd => list_child_rows!(simd, CategoryCondition([
                u8x64::block_splat(u8x16::from_slice(simd, &set[..16])),
                u8x64::block_splat(u8x16::from_slice(simd, &set[16..32])),
            ])))
        }
    }
}

/// Returns at most 64 `bytes`, followed by zeros.
fn pad_bytes(bytes: &[u8]) -> [u8; 64] {
    let mut padded = [0; 64];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}
