//! The AVX-512 kernels, which process 64 rows per vector. The parent module documents them.
//! A `u64` mask has one bit for each of those rows.

use std::arch::x86_64::*;

use super::{InBagRows, portable};
use crate::base::bitset::BitSet;
use crate::data::{Bin, BinMatrix};
use crate::simd::avx512::{
    kernels, load, load_partial, lookup_table, mask_first_lanes, store, store_partial,
};
use crate::tree::{Condition, LeafId, LeafSplit, TreeStructure, compute_left_range};

/// The leaf ids of this many rows, in 8 vectors, stay in registers while a whole tree is applied.
const TRAVERSAL_BLOCK_ROWS: usize = 8 * 64;
/// A partition gathers the bins of this many rows at a time.
const PARTITION_BLOCK_ROWS: usize = 512;

const LANE_INDICES: [u8; 64] = {
    let (mut indices, mut lane) = ([0; 64], 0);
    while lane < 64 {
        indices[lane] = lane as u8;
        lane += 1;
    }
    indices
};

/// Evaluates `$body` with `$mask_right(bins, mask)` bound to a function that takes up to 64 bins
/// and returns the lanes of `mask` that go right. This keeps the match outside the loop.
macro_rules! with_condition {
    ($condition:expr, $bin:ty, |$mask_right:ident| $body:expr) => {
        match *$condition {
            Condition::Threshold { threshold_bin, missing_left } => {
                let [first_bin, max_offset] = compute_left_range(threshold_bin, missing_left);
                let $mask_right =
                    |bins: &[$bin], mask| mask_outside_range(bins, mask, first_bin, max_offset);
                $body
            }
            Condition::CategorySet(ref left_bins) => {
                let set_vector = load_partial(left_bins.bytes());
                let $mask_right =
                    |bins: &[$bin], mask| mask_outside_set(bins, mask, left_bins, set_vector);
                $body
            }
        }
    };
}

kernels!(
    /// Applies `compare`, which takes 32 two-byte bins, to up to 64 `bins`.
    fn compare_u16_bins<B: Bin>(bins: &[B], compare: impl Fn(__m512i) -> u32) -> u64 {
        let (low, high) = bins.split_at(bins.len().min(32));
        u64::from(compare(load_partial(low))) | u64::from(compare(load_partial(high))) << 32
    }

    /// Returns the lanes of `mask` whose bin is not in `first_bin..=first_bin + max_offset`.
    fn mask_outside_range<B: Bin>(bins: &[B], mask: u64, first_bin: u16, max_offset: u16) -> u64 {
        if size_of::<B>() == 1 {
            let offsets = _mm512_sub_epi8(load_partial(bins), _mm512_set1_epi8(first_bin as i8));
            return _mm512_mask_cmpgt_epu8_mask(mask, offsets, _mm512_set1_epi8(max_offset as i8));
        }
        let first_bin = _mm512_set1_epi16(first_bin as i16);
        let max_offset = _mm512_set1_epi16(max_offset as i16);
        mask & compare_u16_bins(bins, |bins| {
            _mm512_cmpgt_epu16_mask(_mm512_sub_epi16(bins, first_bin), max_offset)
        })
    }

    /// Returns the lanes of `mask` whose bin is not in `set`. `set_vector` is its first 512 bits.
    fn mask_outside_set<B: Bin>(bins: &[B], mask: u64, set: &BitSet, set_vector: __m512i) -> u64 {
        if size_of::<B>() == 1 {
            // A byte shuffle looks up 16 bytes, so a bin's top bit selects one half of the set.
            let bins = load_partial(bins);
            let byte_indices = _mm512_and_si512(_mm512_srli_epi16::<3>(bins), _mm512_set1_epi8(15));
            let lower_half = _mm512_shuffle_i32x4::<0x00>(set_vector, set_vector);
            let upper_half = _mm512_shuffle_i32x4::<0x55>(set_vector, set_vector);
            let lower_bytes = _mm512_shuffle_epi8(lower_half, byte_indices);
            let is_upper = _mm512_movepi8_mask(bins);
            let bytes = _mm512_mask_shuffle_epi8(lower_bytes, is_upper, upper_half, byte_indices);
            let powers_of_two = _mm512_set1_epi64(0x8040_2010_0804_0201_u64 as i64);
            let bit_indices = _mm512_and_si512(bins, _mm512_set1_epi8(7));
            let bits = _mm512_shuffle_epi8(powers_of_two, bit_indices);
            return _mm512_mask_testn_epi8_mask(mask, bytes, bits);
        }
        if set.bytes().len() <= 64 {
            return mask
                & compare_u16_bins(bins, |bins| {
                    let chunks = _mm512_permutexvar_epi16(_mm512_srli_epi16::<4>(bins), set_vector);
                    let bit_indices = _mm512_and_si512(bins, _mm512_set1_epi16(15));
                    let bits = _mm512_srlv_epi16(chunks, bit_indices);
                    _mm512_testn_epi16_mask(bits, _mm512_set1_epi16(1))
                });
        }
        let (mut remaining, mut outside) = (mask & mask_first_lanes(bins.len()), 0);
        while remaining != 0 {
            let lane = remaining.trailing_zeros();
            outside |= u64::from(!set.contains(bins[lane as usize].index())) << lane;
            remaining &= remaining - 1;
        }
        outside
    }

    /// Returns the lanes of `ids` that equal `leaf_id`.
    fn mask_leaf(ids: __m512i, leaf_id: LeafId) -> u64 {
        _mm512_cmpeq_epi8_mask(ids, _mm512_set1_epi8(leaf_id as i8))
    }

    /// Returns `ids` with the lanes of `mask` set to `leaf_id`.
    fn replace_ids(ids: __m512i, mask: u64, leaf_id: LeafId) -> __m512i {
        _mm512_mask_mov_epi8(ids, mask, _mm512_set1_epi8(leaf_id as i8))
    }

    /// Writes `first_row + lane` for each lane of `mask`, and returns their number. It overwrites
    /// up to 16 more elements of `output`.
    fn write_rows(mask: u64, first_row: u32, output: &mut [u32]) -> usize {
        let mut lanes = _mm512_maskz_compress_epi8(mask, load(&LANE_INDICES));
        let row_count = mask.count_ones() as usize;
        let mut written_count = 0;
        loop {
            let offsets = _mm512_cvtepu8_epi32(_mm512_castsi512_si128(lanes));
            let rows = _mm512_add_epi32(offsets, _mm512_set1_epi32(first_row as i32));
            store(&mut output[written_count..], rows);
            written_count += 16;
            if written_count >= row_count {
                return row_count;
            }
            lanes = _mm512_alignr_epi32::<4>(lanes, lanes);
        }
    }

    pub(super) fn list_leaf_rows(
        leaf_ids: &[LeafId],
        leaf_id: LeafId,
        in_bag: InBagRows,
        output: &mut [u32],
    ) -> usize {
        let mut row_count = 0;
        let chunks = leaf_ids.as_chunks::<64>().0.iter().zip(in_bag.mask);
        for ((ids, in_bag_mask), first_row) in chunks.zip((in_bag.first_row..).step_by(64)) {
            let listed = mask_leaf(load(ids), leaf_id) & in_bag_mask;
            row_count += write_rows(listed, first_row, &mut output[row_count..]);
        }
        row_count
    }

    pub(super) fn split_and_list_rows<B: Bin>(
        leaf_ids: &mut [LeafId],
        split: LeafSplit<B>,
        list_left: bool,
        in_bag: InBagRows,
        output: &mut [u32],
    ) -> usize {
        let (parent_id, right_id) = (split.parent_id as LeafId, split.right_id as LeafId);
        let inversion = if list_left { u64::MAX } else { 0 };
        let (full_bins, last_bins) = split.column.as_chunks::<64>();
        let chunks = leaf_ids.as_chunks_mut::<64>().0.iter_mut().zip(in_bag.mask);
        let mut chunks = chunks.zip((in_bag.first_row..).step_by(64));
        let mut row_count = 0;
        with_condition!(split.condition, B, |mask_right| {
            let mut split_chunk =
                |bins: &[B], ids: &mut [LeafId; 64], in_bag_mask: u64, first_row| {
                    let old_ids = load(ids);
                    let in_parent = mask_leaf(old_ids, parent_id);
                    let goes_right = mask_right(bins, in_parent);
                    store(ids, replace_ids(old_ids, goes_right, right_id));
                    let listed = (goes_right ^ inversion) & in_parent & in_bag_mask;
                    row_count += write_rows(listed, first_row, &mut output[row_count..]);
                };
            full_bins.iter().zip(&mut chunks).for_each(|(bins, ((ids, &mask), first_row))| {
                split_chunk(bins, ids, mask, first_row)
            });
            chunks
                .for_each(|((ids, &mask), first_row)| split_chunk(last_bins, ids, mask, first_row));
        });
        row_count
    }

    /// Returns the leaf ids of `row_count` rows in `VECTORS` vectors. The last may be partial.
    fn traverse_block<B: Bin, const VECTORS: usize>(
        tree: &TreeStructure,
        parent_ids: &[LeafId],
        matrix: &BinMatrix<B>,
        first_row: usize,
        row_count: usize,
    ) -> [__m512i; VECTORS] {
        let mut id_vectors = [_mm512_setzero_si512(); VECTORS];
        for (split_index, (split, &parent_id)) in tree.splits().iter().zip(parent_ids).enumerate() {
            let column = &matrix.get_column(split.rule.feature as usize)[first_row..][..row_count];
            let (full_bins, last_bins) = column.split_at(64 * (VECTORS - 1));
            let full_bins = full_bins.as_chunks::<64>().0;
            let right_id = split_index as LeafId + 1;
            with_condition!(&split.rule.condition, B, |mask_right| {
                for (index, ids) in id_vectors.iter_mut().enumerate() {
                    let bins = if index + 1 < VECTORS { &full_bins[index] } else { last_bins };
                    let goes_right = mask_right(bins, mask_leaf(*ids, parent_id));
                    *ids = replace_ids(*ids, goes_right, right_id);
                }
            });
        }
        id_vectors
    }

    pub(super) fn find_leaf_ids<B: Bin>(
        tree: &TreeStructure,
        parent_ids: &[LeafId],
        matrix: &BinMatrix<B>,
        first_row: usize,
        leaf_ids: &mut [LeafId],
    ) {
        let first_rows = (first_row..).step_by(TRAVERSAL_BLOCK_ROWS);
        for (first_row, block) in first_rows.zip(leaf_ids.chunks_mut(TRAVERSAL_BLOCK_ROWS)) {
            macro_rules! match_vector_count {
                ($($vectors:literal)*) => {
                    match block.len().div_ceil(64) {
                        $($vectors => {
                            let id_vectors = traverse_block::<B, $vectors>(
                                tree, parent_ids, matrix, first_row, block.len(),
                            );
                            let chunks = block.chunks_mut(64).zip(id_vectors);
                            chunks.for_each(|(chunk, ids)| store_partial(chunk, ids));
                        })*
                        _ => unreachable!(),
                    }
                };
            }
            match_vector_count!(1 2 3 4 5 6 7 8);
        }
    }

    /// Takes at most `16 * PAIRS` leaf values, which stay in `PAIRS` pairs of registers.
    pub(super) fn add_leaf_values<const PAIRS: usize>(
        leaf_ids: &[LeafId],
        leaf_values: &[f64],
        scores: &mut [f64],
    ) {
        let mut table = [[0.0; 16]; PAIRS];
        let table = table.as_flattened_mut();
        table[..leaf_values.len()].copy_from_slice(leaf_values);
        let (id_chunks, last_ids) = leaf_ids.as_chunks::<8>();
        let (score_chunks, last_scores) = scores.as_chunks_mut::<8>();
        for (&ids, scores) in id_chunks.iter().zip(score_chunks) {
            let ids = _mm512_cvtepu8_epi64(_mm_cvtsi64_si128(i64::from_le_bytes(ids)));
            let values = lookup_table::<PAIRS>(table, ids);
            let sums = _mm512_add_pd(_mm512_castsi512_pd(load(scores)), values);
            store(scores, _mm512_castpd_si512(sums));
        }
        portable::add_leaf_values(last_ids, leaf_values, last_scores);
    }

    /// `scratch` must have 16 more elements than `rows`.
    pub(super) fn partition_rows<B: Bin>(
        rows: &mut [u32],
        column: &[B],
        condition: &Condition,
        scratch: &mut [u32],
    ) -> usize {
        let (mut left_count, mut right_count) = (0, 0);
        let mut bins = [B::default(); PARTITION_BLOCK_ROWS];
        with_condition!(condition, B, |mask_right| {
            for start in (0..rows.len()).step_by(PARTITION_BLOCK_ROWS) {
                let end = rows.len().min(start + PARTITION_BLOCK_ROWS);
                let block = bins.iter_mut().zip(&rows[start..end]);
                block.for_each(|(bin, &row)| *bin = column[row as usize]);
                for (chunk_start, bins) in (start..end).step_by(64).zip(bins.as_chunks::<64>().0) {
                    let is_valid = mask_first_lanes(end - chunk_start);
                    let goes_right = mask_right(bins, is_valid);
                    for (index, shift) in (chunk_start..end).step_by(16).zip([0, 16, 32, 48]) {
                        let row_vector = load_partial(&rows[index..]);
                        let left = ((is_valid & !goes_right) >> shift) as u16;
                        let right = (goes_right >> shift) as u16;
                        // The lanes after the left rows overwrite only rows that have been read.
                        let left_rows = _mm512_maskz_compress_epi32(left, row_vector);
                        store_partial(&mut rows[left_count..], left_rows);
                        let right_rows = _mm512_maskz_compress_epi32(right, row_vector);
                        store(&mut scratch[right_count..], right_rows);
                        left_count += left.count_ones() as usize;
                        right_count += right.count_ones() as usize;
                    }
                }
            }
        });
        rows[left_count..].copy_from_slice(&scratch[..right_count]);
        left_count
    }
);
