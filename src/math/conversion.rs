//! Conversions between `f64` and `i64` that vectorize. x86-64 has no vector instruction for `as`
//! between these types before AVX-512.

/// 1.5 · 2^52. Adding it to a number of magnitude below 2^51 leaves the nearest integer in the low
/// bits of the mantissa.
const ROUNDING_BIAS: f64 = 6_755_399_441_055_744.0;

/// Rounds `value`, whose magnitude must be below 2^51, to the nearest integer (ties to even).
#[inline(always)]
pub(crate) fn round_to_i64(value: f64) -> i64 {
    ((value + ROUNDING_BIAS).to_bits() as i64).wrapping_sub(ROUNDING_BIAS.to_bits() as i64)
}

/// Converts `value`, whose magnitude must be below 2^51, exactly.
#[inline(always)]
pub(crate) fn convert_to_f64(value: i64) -> f64 {
    f64::from_bits(value.wrapping_add(ROUNDING_BIAS.to_bits() as i64) as u64) - ROUNDING_BIAS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversions_match_the_standard_library() {
        for value in [0.0, 0.5, 1.5, -2.5, -7.7, 1e15 + 0.25, -2e15_f64] {
            let expected = value.round_ties_even();
            assert_eq!(round_to_i64(value), expected as i64);
            assert_eq!(convert_to_f64(expected as i64), expected);
        }
    }
}
