//! The exponential and the logarithm as branch-free polynomials, which vectorize and do not depend
//! on the platform's math library.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::{convert_to_f64, round_to_i64};

/// ln 2 in two parts. The first has trailing zero bits, so its product with an exponent is exact.
const LN_2_HIGH: f64 = 0.693_147_180_369_123_8;
const LN_2_LOW: f64 = 1.908_214_929_270_587_7e-10;
const EXPONENT_BIAS: i64 = 1023;
const MANTISSA_BITS: u32 = 52;

/// Returns 2^`exponent`, which must be a normal number.
#[inline(always)]
fn compute_power_of_two(exponent: i64) -> f64 {
    f64::from_bits((exponent.wrapping_add(EXPONENT_BIAS) as u64) << MANTISSA_BITS)
}

/// Returns e^x, with `x` clamped to ±700.
#[inline(always)]
pub(crate) fn exp(x: f64) -> f64 {
    const FACTORIALS: [f64; 13] =
        [1., 1., 2., 6., 24., 120., 720., 5040., 40320., 362880., 3628800., 39916800., 479001600.];
    // e^x = 2^exponent · e^remainder, with |remainder| ≤ ln(2) / 2 in the Taylor series.
    let x = x.clamp(-700.0, 700.0);
    let exponent = round_to_i64(x * LOG2_E);
    let remainder = x - convert_to_f64(exponent) * LN_2_HIGH - convert_to_f64(exponent) * LN_2_LOW;
    let series =
        FACTORIALS.iter().rev().fold(0.0, |sum, factorial| sum * remainder + 1.0 / factorial);
    series * compute_power_of_two(exponent)
}

/// Returns ln(1 + x), for `x` in [0, 1e300].
#[inline(always)]
pub(crate) fn ln_1p(x: f64) -> f64 {
    const ODD_NUMBERS: [f64; 10] = [19., 17., 15., 13., 11., 9., 7., 5., 3., 1.];
    // 1 + x = 2^exponent · (1 + remainder), where the second factor is within √2 of 1.
    let exponent = (((1.0 + x) * SQRT_2).to_bits() >> MANTISSA_BITS) as i64 - EXPONENT_BIAS;
    let mantissa = (1.0 + x) * compute_power_of_two(-exponent);
    let remainder = if exponent == 0 { x } else { mantissa - 1.0 };
    // ln(1 + remainder) = 2 · atanh(ratio).
    let ratio = remainder / (2.0 + remainder);
    let series = ODD_NUMBERS.iter().fold(0.0, |sum, odd| sum * (ratio * ratio) + 2.0 / odd);
    convert_to_f64(exponent) * LN_2 + ratio * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_and_ln_1p_match_the_standard_library() {
        for step in -6_000..6_000 {
            let x = f64::from(step) * 0.1137;
            assert!((exp(x) / x.exp() - 1.0).abs() < 1e-15, "exp {x}");
            assert!((ln_1p(x.exp()) / x.exp().ln_1p() - 1.0).abs() < 1e-15, "log {x}");
        }
    }
}
