//! The AVX-512 kernels, for fixed-point pairs of one or two `i64`s.
//! The parent module documents them.

use std::arch::x86_64::*;

use super::{INDEX_MASK, LANES};
use crate::boosting::train::gradient_pair::GradientPair;
use crate::boosting::train::split_scan::SplitScanner;
use crate::simd::avx512::{kernels, load, load_partial, store, store_partial};

kernels!(
    /// Returns the cumulative sums of the pairs in one vector.
    fn compute_cumulative_sums<G>(mut sums: __m512i) -> __m512i {
        let zero = _mm512_setzero_si512();
        if size_of::<G>() == 8 {
            sums = _mm512_add_epi64(sums, _mm512_alignr_epi64::<7>(sums, zero));
        }
        sums = _mm512_add_epi64(sums, _mm512_alignr_epi64::<6>(sums, zero));
        _mm512_add_epi64(sums, _mm512_alignr_epi64::<4>(sums, zero))
    }

    pub(super) fn drain_cumulative_sums<G: GradientPair>(bin_sums: &mut [G], output: &mut [G]) {
        let pairs_per_vector = 64 / size_of::<G>();
        let zero = _mm512_setzero_si512();
        // This permutation broadcasts the last pair of a vector.
        let last_pair_start = 8 - size_of::<G>() as i64 / 8;
        let last_pair_lanes = _mm512_set4_epi64(7, last_pair_start, 7, last_pair_start);
        let mut total = zero;
        let mut accumulate = |pairs| {
            let local_sums = compute_cumulative_sums::<G>(pairs);
            let sums = _mm512_add_epi64(local_sums, total);
            total = _mm512_add_epi64(total, _mm512_permutexvar_epi64(last_pair_lanes, local_sums));
            sums
        };
        let tail_start = bin_sums.len() / pairs_per_vector * pairs_per_vector;
        let chunks = bin_sums.chunks_exact_mut(pairs_per_vector);
        for (chunk, entries) in chunks.zip(output.chunks_exact_mut(pairs_per_vector)) {
            store(entries, accumulate(load(chunk)));
            store(chunk, zero);
        }
        let mut tail = load_partial(&bin_sums[tail_start..]);
        store_partial(&mut bin_sums[tail_start..], zero);
        for entries in output[tail_start..].chunks_mut(pairs_per_vector) {
            store_partial(entries, accumulate(std::mem::replace(&mut tail, zero)));
        }
    }

    /// Returns the first `i64` of each of `pairs` (gradient and count), and the last (the hessian,
    /// if there are two).
    fn deinterleave_pairs<G: GradientPair>(pairs: &[G; LANES]) -> [__m512i; 2] {
        if size_of::<G>() == 8 {
            return [load(pairs); 2];
        }
        let even_lanes = _mm512_setr_epi64(0, 2, 4, 6, 8, 10, 12, 14);
        let odd_lanes = _mm512_add_epi64(even_lanes, _mm512_set1_epi64(1));
        [even_lanes, odd_lanes]
            .map(|lanes| _mm512_permutex2var_epi64(load(pairs), lanes, load(&pairs[4..])))
    }

    pub(super) fn find_max_key<G: GradientPair, const IS_CONSTRAINED: bool>(
        scanner: &SplitScanner<G>,
        cumulative: &[G],
        excluded: G,
        constraint: f64,
    ) -> i64 {
        let &SplitScanner { total, count_bits, l2, min_count, .. } = scanner;
        let total = total.unpack(count_bits);
        // Both children are large enough if `left_count − min_count` is in `0..=max_excess`.
        let max_excess = (total.count - 2.0 * min_count.ceil()) as i64;
        if max_excess < 0 {
            return 0;
        }
        let max_excess = _mm512_set1_epi64(max_excess);
        let min_count = _mm512_set1_epi64(min_count.ceil() as i64);
        let gradient_shift = _mm512_set1_epi64(count_bits.into());
        let count_mask = _mm512_set1_epi64((1 << count_bits) - 1);
        let total_gradient = _mm512_set1_pd(total.gradient);
        let total_hessian = _mm512_set1_pd(total.hessian);
        let (l2, constraint) = (_mm512_set1_pd(l2), _mm512_set1_pd(constraint));
        let [excluded_packed, excluded_hessian] = deinterleave_pairs(&[excluded; LANES]);
        let index_mask = _mm512_set1_epi64(INDEX_MASK);

        let mut index_bits =
            _mm512_sub_epi64(index_mask, _mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7));
        let mut max_keys = _mm512_setzero_si512();
        for chunk in cumulative.as_chunks::<LANES>().0 {
            let [packed, hessian] = deinterleave_pairs(chunk);
            let packed = _mm512_sub_epi64(packed, excluded_packed);
            let hessian = _mm512_sub_epi64(hessian, excluded_hessian);
            let left_count = _mm512_and_si512(packed, count_mask);
            let left_gradient = _mm512_cvtepi64_pd(_mm512_srav_epi64(packed, gradient_shift));
            let hessian =
                _mm512_cvtepi64_pd(if size_of::<G>() == 8 { left_count } else { hessian });
            let left_hessian = _mm512_add_pd(hessian, l2);
            let right_hessian = _mm512_add_pd(_mm512_sub_pd(total_hessian, hessian), l2);
            let right_gradient = _mm512_sub_pd(total_gradient, left_gradient);
            let contrast = _mm512_sub_pd(
                _mm512_mul_pd(left_gradient, right_hessian),
                _mm512_mul_pd(right_gradient, left_hessian),
            );
            let excess = _mm512_sub_epi64(left_count, min_count);
            let mut is_allowed = _mm512_cmple_epu64_mask(excess, max_excess);
            if IS_CONSTRAINED {
                let signed_contrast = _mm512_mul_pd(contrast, constraint);
                is_allowed &=
                    _mm512_cmp_pd_mask::<_CMP_GE_OQ>(signed_contrast, _mm512_setzero_pd());
            }
            let scores = _mm512_div_pd(
                _mm512_mul_pd(contrast, contrast),
                _mm512_mul_pd(left_hessian, right_hessian),
            );
            let score_bits = _mm512_andnot_si512(index_mask, _mm512_castpd_si512(scores));
            let keys = _mm512_or_si512(score_bits, index_bits);
            max_keys = _mm512_mask_max_epi64(max_keys, is_allowed, max_keys, keys);
            index_bits = _mm512_sub_epi64(index_bits, _mm512_set1_epi64(LANES as i64));
        }
        _mm512_reduce_max_epi64(max_keys)
    }
);
