//! The portable split scan for fixed-point pairs. It first lists the chunks of a histogram that can
//! hold an allowed split, since most of a small leaf's chunks have no rows.

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use fearless_simd::{f64x4, u64x4};

use super::{INDEX_MASK, LANES};
use crate::boosting::train::gradient_pair::GradientPair;
use crate::boosting::train::split_scan::SplitScanner;
use crate::simd::with_simd;

/// 2^52. An integer below it that replaces its mantissa is added to it exactly.
const CONVERSION_BIAS: f64 = (1_u64 << 52) as f64;
/// The number of chunks that are listed at a time.
const BLOCK_CHUNKS: usize = 32;

pub(super) fn find_max_key<G: GradientPair>(
    scanner: &SplitScanner<G>,
    cumulative: &[G],
    excluded: G,
    constraint: f64,
) -> i64 {
    with_simd!(simd => match constraint == 0.0 {
        true => scan_chunks::<_, G, false>(simd, scanner, cumulative, excluded, constraint),
        false => scan_chunks::<_, G, true>(simd, scanner, cumulative, excluded, constraint),
    })
}

/// Returns the word of `pair` with the gradient and the count, and the word with the hessian.
#[inline(always)]
fn get_words<G: GradientPair>(pair: &G) -> [u64; 2] {
    let words: &[u64] = cast_slice(std::slice::from_ref(pair));
    [words[0], words[words.len() - 1]]
}

/// [`get_words`] for the first four of `pairs`.
#[inline(always)]
fn load_words<S: Simd, G: GradientPair>(simd: S, pairs: &[G]) -> (u64x4<S>, u64x4<S>) {
    let words: &[u64] = cast_slice(&pairs[..4]);
    let first = u64x4::from_slice(simd, &words[..4]);
    match words.len() {
        4 => (first, first),
        _ => first.deinterleave(u64x4::from_slice(simd, &words[4..])),
    }
}

/// Returns `values − offset` exactly, for `values` below 2^52.
#[inline(always)]
fn convert_to_floats<S: Simd>(values: u64x4<S>, offset: f64) -> f64x4<S> {
    (values | CONVERSION_BIAS.to_bits()).bitcast::<f64x4<S>>() - (CONVERSION_BIAS + offset)
}

#[inline(always)]
fn scan_chunks<S: Simd, G: GradientPair, const IS_CONSTRAINED: bool>(
    simd: S,
    scanner: &SplitScanner<G>,
    cumulative: &[G],
    excluded: G,
    constraint: f64,
) -> i64 {
    let &SplitScanner { total, count_bits, l2, min_count, .. } = scanner;
    let (total, min_count) = (total.unpack(count_bits), min_count.ceil());
    let max_count = total.count - min_count;
    if max_count < min_count {
        return 0;
    }
    let count_mask = (1 << count_bits) - 1;
    // This makes every gradient positive, since AVX2 has no signed shift of 64-bit lanes.
    let gradient_offset = 1_u64 << (62 - count_bits).min(51);
    let [excluded_packed, excluded_hessian] = get_words(&excluded);
    let packed_offset = (gradient_offset << count_bits).wrapping_sub(excluded_packed);
    let [lowest_count, highest_count] =
        [min_count, max_count].map(|count| count as u64 + (excluded_packed & count_mask));

    let lane_indices = u64x4::simd_from(simd, [0, 1, 2, 3]);
    let (mut max_keys, mut previous_count) = (f64x4::splat(simd, 0.0), lowest_count - 1);
    let mut chunk_indices = [0_u8; BLOCK_CHUNKS];
    let blocks = cumulative.as_chunks::<LANES>().0.chunks(BLOCK_CHUNKS);
    for (block_index, chunks) in blocks.enumerate() {
        // A chunk without rows repeats the previous split, which wins the tie.
        let mut listed_count = 0;
        for (chunk_index, chunk) in chunks.iter().enumerate() {
            let count = (get_words(&chunk[LANES - 1])[0] & count_mask).min(highest_count + 1);
            chunk_indices[listed_count % BLOCK_CHUNKS] = chunk_index as u8;
            listed_count += usize::from(count > previous_count);
            previous_count = previous_count.max(count);
        }
        for &chunk_index in &chunk_indices[..listed_count] {
            let chunk = &chunks[usize::from(chunk_index)];
            let first_index = (block_index * BLOCK_CHUNKS + usize::from(chunk_index)) * LANES;
            let key_offsets = lane_indices + first_index as u64;
            let mut keys = [max_keys; LANES / 4];
            for (half, keys) in keys.iter_mut().enumerate() {
                let (packed, hessian) = load_words(simd, &chunk[4 * half..]);
                let packed = packed + packed_offset;
                let count = convert_to_floats(packed & count_mask, 0.0);
                let left_gradient = convert_to_floats(packed >> count_bits, gradient_offset as f64);
                let hessian = match size_of::<G>() {
                    8 => count,
                    _ => convert_to_floats(hessian, excluded_hessian as f64),
                };
                let left_hessian = hessian + l2;
                let right_hessian = f64x4::splat(simd, total.hessian) - hessian + l2;
                let right_gradient = f64x4::splat(simd, total.gradient) - left_gradient;
                let contrast = left_gradient * right_hessian - right_gradient * left_hessian;
                let mut is_allowed = count.simd_ge(min_count) & count.simd_le(max_count);
                if IS_CONSTRAINED {
                    is_allowed &= (contrast * constraint).simd_ge(0.0);
                }
                let scores = contrast * contrast / (left_hessian * right_hessian);
                let key_bits = (scores.bitcast::<u64x4<S>>() | INDEX_MASK as u64)
                    - (key_offsets + 4 * half as u64);
                *keys = (key_bits & is_allowed.to_vector().bitcast::<u64x4<S>>()).bitcast();
            }
            // Floats that are not negative have the order of their bits.
            max_keys = max_keys.max(keys[0].max(keys[1]));
        }
    }
    max_keys.reduce_max().to_bits() as i64
}
