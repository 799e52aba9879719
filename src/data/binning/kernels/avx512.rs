//! The threshold search for AVX-512. It reads each level of a binary search tree from registers,
//! which is faster than gathering from memory.

use std::arch::x86_64::*;

use crate::data::Bin;
use crate::simd::avx512::{kernels, load_partial, lookup_table, store_partial};

const LANES: usize = 8;
/// The number of vectors whose searches overlap.
const VECTORS: usize = 4;

/// The searches of one vector of values.
#[derive(Clone, Copy)]
struct VectorSearch {
    values: __m512d,
    /// Each value's current node of the search tree.
    nodes: __m512i,
}

kernels!(
    /// Requires one-byte bins and at most 255 thresholds.
    pub(super) fn bin_floats<B: Bin>(values: &[f64], thresholds: &[f64], output: &mut [B]) {
        // The root is node 1, and node k has the children 2k and 2k + 1 (Eytzinger layout).
        let depth = (thresholds.len() + 1).next_power_of_two().ilog2();
        let mut tree = [f64::INFINITY; 256];
        for (rank, &threshold) in (1_usize..).zip(thresholds) {
            tree[(rank | 1 << depth) >> (rank.trailing_zeros() + 1) & 255] = threshold;
        }
        let one = _mm512_set1_epi64(1);
        let batches = values.chunks(LANES * VECTORS);
        for (batch, output) in batches.zip(output.chunks_mut(LANES * VECTORS)) {
            let mut searches = [VectorSearch { values: _mm512_setzero_pd(), nodes: one }; VECTORS];
            for (vector_index, search) in searches.iter_mut().enumerate() {
                let remaining = batch.get(LANES * vector_index..).unwrap_or_default();
                search.values = _mm512_castsi512_pd(load_partial(remaining));
            }
            // Moves each search to a child. The nodes of `$level` are among the 16 · `$pairs`
            // that start at `$first_node`.
            macro_rules! descend {
                ($($level:literal: $pairs:literal from $first_node:literal),*) => {$(
                    if $level < depth {
                        for VectorSearch { values, nodes } in &mut searches {
                            let pivots = lookup_table::<$pairs>(&tree[$first_node..], *nodes);
                            let is_above = _mm512_cmplt_pd_mask(pivots, *values);
                            let left_child = _mm512_add_epi64(*nodes, *nodes);
                            *nodes = _mm512_mask_add_epi64(left_child, is_above, left_child, one);
                        }
                    }
                )*};
            }
            descend!(0: 1 from 0, 1: 1 from 0, 2: 1 from 0, 3: 1 from 0);
            descend!(4: 1 from 16, 5: 2 from 32, 6: 4 from 64, 7: 8 from 128);
            // Leaf 2^depth + r has r thresholds below it, so it is bin r + 1.
            let leaf_to_bin = _mm512_set1_epi64(1 - (1 << depth));
            let mut packed = [0; VECTORS];
            for (bytes, VectorSearch { values, nodes }) in packed.iter_mut().zip(searches) {
                let is_not_nan = _mm512_cmpord_pd_mask(values, values);
                let bins = _mm512_maskz_add_epi64(is_not_nan, nodes, leaf_to_bin);
                *bytes = _mm_cvtsi128_si64(_mm512_cvtepi64_epi8(bins));
            }
            let bins = _mm512_setr_epi64(packed[0], packed[1], packed[2], packed[3], 0, 0, 0, 0);
            store_partial(output, bins);
        }
    }
);
