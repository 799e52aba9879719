//! The vectorized passes over a histogram. Fixed-point pairs have AVX-512 versions, which give
//! bitwise the same results as the portable ones.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod fixed_point;
mod portable;
#[cfg(test)]
mod tests;

pub(super) use portable::{add_histogram, compute_level_gains, subtract_histogram};

use super::gradient_pair::GradientPair;
use super::split_scan::SplitScanner;
use crate::simd::return_if_avx512;

/// The number of histogram entries that a scan handles at once.
pub(super) const LANES: usize = 8;
/// The low bits of a float that are replaced by an index, so that one integer comparison orders by
/// value and then by index.
pub(super) const INDEX_MASK: i64 = 0xFFFF;

/// Zeroes `bin_sums`, and writes their cumulative sums to `output`, padded with the total.
#[inline]
pub(super) fn drain_cumulative_sums<G: GradientPair>(bin_sums: &mut [G], output: &mut [G]) {
    if G::IS_FIXED_POINT {
        return_if_avx512!(avx512::drain_cumulative_sums(bin_sums, output));
    }
    portable::drain_cumulative_sums(bin_sums, output);
}

/// Finds the `index` for which the left child `cumulative[index] − excluded` has the highest split
/// score. Returns that score and the lowest such index; the score is 0 if no split is allowed.
///
/// A `constraint` of 1 or −1 allows only splits whose right child has the higher or the lower
/// Newton step. The length of `cumulative` must be a multiple of [`LANES`].
pub(super) fn find_best_prefix<G: GradientPair>(
    scanner: &SplitScanner<G>,
    cumulative: &[G],
    excluded: G,
    constraint: f64,
) -> (f64, usize) {
    let key = find_max_key(scanner, cumulative, excluded, constraint);
    (f64::from_bits((key & !INDEX_MASK) as u64), (INDEX_MASK - (key & INDEX_MASK)) as usize)
}

/// A split's key is its score, with `INDEX_MASK − index` in the low bits.
fn find_max_key<G: GradientPair>(
    scanner: &SplitScanner<G>,
    cumulative: &[G],
    excluded: G,
    constraint: f64,
) -> i64 {
    if G::IS_FIXED_POINT && constraint == 0.0 {
        return_if_avx512!(avx512::find_max_key::<G, false>(scanner, cumulative, excluded, 0.0));
    } else if G::IS_FIXED_POINT {
        return_if_avx512!(avx512::find_max_key::<G, true>(
            scanner, cumulative, excluded, constraint
        ));
    }
    match G::IS_FIXED_POINT {
        true => fixed_point::find_max_key(scanner, cumulative, excluded, constraint),
        false => portable::find_max_key(scanner, cumulative, excluded, constraint),
    }
}
