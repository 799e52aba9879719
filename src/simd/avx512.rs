//! Building blocks for kernels written with AVX-512 intrinsics: their target features, and loads
//! and stores that stay within their slices.

use std::arch::x86_64::*;

use bytemuck::Pod;

const VECTOR_BYTES: usize = 64;

/// Compiles each function with the AVX-512 features enabled. Call one through `return_if_avx512!`.
/// Invoke the macro with parentheses, so that rustfmt formats the functions.
macro_rules! kernels {
    ($($function:item)*) => {$(
        #[inline]
        #[target_feature(enable = "avx512f,avx512bw,avx512cd,avx512dq,avx512vl,avx512vbmi2,bmi2,popcnt")]
        $function
    )*};
}
pub(crate) use kernels;

/// The number of values of type `T` that fill a vector exactly.
const fn count_lanes<T>() -> usize {
    const { assert!(VECTOR_BYTES.is_multiple_of(size_of::<T>())) };
    VECTOR_BYTES / size_of::<T>()
}

kernels!(
    /// Returns a mask of the first `count` of 64 lanes.
    pub(crate) fn mask_first_lanes(count: usize) -> u64 {
        _bzhi_u64(u64::MAX, count.min(64) as u32)
    }

    /// Loads the first 64 bytes of `source`. Panics if there are fewer.
    pub(crate) fn load<T: Pod>(source: &[T]) -> __m512i {
        let source = &source[..const { count_lanes::<T>() }];
        // SAFETY: the slice holds 64 bytes, none of them padding.
        unsafe { _mm512_loadu_si512(source.as_ptr().cast()) }
    }

    /// Loads up to 64 bytes of `source`, and fills the other lanes with zeros.
    pub(crate) fn load_partial<T: Pod>(source: &[T]) -> __m512i {
        let mask = mask_first_lanes(size_of_val(source));
        // SAFETY: bytes past the slice are masked, and are not read.
        unsafe { _mm512_maskz_loadu_epi8(mask, source.as_ptr().cast()) }
    }

    /// Writes `vector` to the first 64 bytes of `target`. Panics if there are fewer.
    pub(crate) fn store<T: Pod>(target: &mut [T], vector: __m512i) {
        let target = &mut target[..const { count_lanes::<T>() }];
        // SAFETY: the slice holds 64 bytes, and any bytes are a valid `T`.
        unsafe { _mm512_storeu_si512(target.as_mut_ptr().cast(), vector) }
    }

    /// Writes as much of `vector` as fits in `target`.
    pub(crate) fn store_partial<T: Pod>(target: &mut [T], vector: __m512i) {
        let mask = mask_first_lanes(size_of_val(target));
        // SAFETY: bytes past the slice are masked, and any bytes are a valid `T`.
        unsafe { _mm512_mask_storeu_epi8(target.as_mut_ptr().cast(), mask, vector) }
    }

    /// Returns `table[index % (16 * PAIRS)]` for each lane of `indices`, without a gather. `PAIRS`
    /// is the number of pairs of vectors that hold the table, and must be a power of two.
    pub(crate) fn lookup_table<const PAIRS: usize>(table: &[f64], indices: __m512i) -> __m512d {
        let mut candidates = [indices; PAIRS];
        let pairs = table[..16 * PAIRS].as_chunks::<16>().0;
        for (candidate, pair) in candidates.iter_mut().zip(pairs) {
            *candidate = _mm512_permutex2var_epi64(load(pair), indices, load(&pair[8..]));
        }
        // Each higher bit of the index halves the candidates.
        for level in 0..PAIRS.ilog2() {
            let is_upper = _mm512_test_epi64_mask(indices, _mm512_set1_epi64(16 << level));
            for pair in 0..PAIRS >> (level + 1) {
                let (lower, upper) = (candidates[2 * pair], candidates[2 * pair + 1]);
                candidates[pair] = _mm512_mask_blend_epi64(is_upper, lower, upper);
            }
        }
        _mm512_castsi512_pd(candidates[0])
    }
);
