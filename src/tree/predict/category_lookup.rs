//! Evaluates the splits on a categorical feature with many levels, eight at a time. One lookup for
//! each row gives a byte with a bit for each split, and a transposition turns those into sets of rows.

use super::bin_table::{BITSET_BLOCK_ROWS, RowSet};
use crate::base::bitset::BitSet;
use crate::data::Bin;
use crate::simd::multiversion;

pub(super) const SPLITS_PER_LOOKUP: usize = 8;

/// Row `8 * byte + bit` of a block is at `[bit][byte]`, where a transposition leaves it.
pub(super) type Transposed<T> = [[T; BITSET_BLOCK_ROWS / 8]; 8];

/// Up to [`SPLITS_PER_LOOKUP`] splits on one feature.
#[derive(Clone, Debug, Default)]
pub(crate) struct CategoryLookup {
    /// The position of the feature among those that are looked up.
    pub(super) column: usize,
    /// Bit k of a bin's entry says whether it goes left at split k.
    left_masks: Vec<u8>,
}

impl CategoryLookup {
    pub(super) fn new(column: usize) -> Self {
        Self { column, left_masks: vec![] }
    }

    pub(super) fn set_split(&mut self, split_index: usize, left_bins: &BitSet) {
        self.left_masks.resize(self.left_masks.len().max(8 * left_bins.bytes().len()), 0);
        for (masks, &byte) in self.left_masks.as_chunks_mut().0.iter_mut().zip(left_bins.bytes()) {
            // Moves bit i of `byte` to the lowest bit of byte i.
            let isolated = (u64::from(byte) * 0x0101_0101_0101_0101) & 0x8040_2010_0804_0201;
            let spread = (isolated + 0x7F7F_7F7F_7F7F_7F7F) >> 7 & 0x0101_0101_0101_0101;
            *masks = (u64::from_le_bytes(*masks) | spread << split_index).to_le_bytes();
        }
    }

    /// Returns the rows that go left at each split.
    pub(super) fn find_left_rows(&self, bins: &Transposed<u16>) -> [RowSet; SPLITS_PER_LOOKUP] {
        let mut planes = [RowSet::default(); SPLITS_PER_LOOKUP];
        look_up_planes(&self.left_masks, bins, &mut planes);
        planes
    }
}

/// Returns the `bins` of a block's rows in the order that a lookup reads them.
pub(super) fn transpose_bins<B: Bin>(bins: &[B]) -> Transposed<u16> {
    let mut transposed: Transposed<u16> = [[0; _]; _];
    bins.iter()
        .enumerate()
        .for_each(|(row, bin)| transposed[row % 8][row / 8] = bin.index() as u16);
    transposed
}

/// Transposes the 8 × 8 bits at each byte position of the eight `planes`.
#[inline(always)]
pub(super) fn transpose_planes(planes: &mut [RowSet; 8]) {
    swap_bit_blocks::<4>(planes, 0x0F);
    swap_bit_blocks::<2>(planes, 0x33);
    swap_bit_blocks::<1>(planes, 0x55);
    planes.iter_mut().flat_map(|plane| &mut plane.0).for_each(|word| *word = word.to_le());
}

/// In each byte of each pair of `planes` that are `SHIFT` apart, exchanges the bits of the second
/// that are in `mask` with the other bits of the first.
#[inline(always)]
fn swap_bit_blocks<const SHIFT: usize>(planes: &mut [RowSet; 8], mask: u8) {
    for pair in 0..4 {
        let low = pair / SHIFT * 2 * SHIFT + pair % SHIFT;
        let (mut first, mut second) = (planes[low].0, planes[low + SHIFT].0);
        for (first, second) in first.iter_mut().zip(&mut second) {
            let swapped = (*first >> SHIFT ^ *second) & u64::from_ne_bytes([mask; 8]);
            (*first, *second) = (*first ^ swapped << SHIFT, *second ^ swapped);
        }
        (planes[low].0, planes[low + SHIFT].0) = (first, second);
    }
}

multiversion!(
    fn look_up_planes(left_masks: &[u8], bins: &Transposed<u16>, planes: &mut [RowSet; 8]) {
        let masks: &mut [u8; BITSET_BLOCK_ROWS] = bytemuck::cast_mut(planes);
        for (mask, &bin) in masks.iter_mut().zip(bins.as_flattened()) {
            *mask = left_masks.get(usize::from(bin)).copied().unwrap_or(0);
        }
        transpose_planes(planes);
    }
);
