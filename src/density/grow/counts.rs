//! The pair of counts (n_xy, n_x), in two representations that histograms can add quickly: packed
//! integers for integer weights, and floats for any others.

use std::ops::{Add, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::prelude::*;
use fearless_simd::{f32x8, i32x16, u64x8};

use crate::tree::grow::BinSum;

/// The natural logarithms of 0, 1, 2, and so on. Entry 0 is 0, since it occurs only in 0 · log 0.
pub(super) struct LogTable(Vec<f64>);

impl LogTable {
    pub fn new(len: usize) -> Self {
        Self((0..len).map(|count| libm::log(count.max(1) as f64)).collect())
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// Returns the numerator and the denominator of an upper bound on observed · log(observed / expected),
/// for floats or vectors. It uses log t ≤ (t − 1)(t + 5) / (4t + 2), which is tight near 1.
macro_rules! bound_gain_term {
    ($observed:expr, $expected:expr) => {{
        let (observed, expected) = ($observed, $expected);
        (
            observed * (observed - expected) * (observed + expected * 5.0),
            expected * (observed * 4.0 + expected * 2.0),
        )
    }};
}
pub(super) use bound_gain_term;

/// The counts n_xy and n_x of some rows. The [`BinSum::weight`] is n_x.
pub(super) trait CountPair: BinSum + Sub<Output = Self> {
    /// Whether sums do not depend on their order, and a subtraction undoes an addition.
    const IS_EXACT: bool;

    /// Returns the counts of one row whose outcome is in the node.
    fn from_weight(weight: f64) -> Self;

    /// Returns the counts of the same rows in a node that does not contain their outcomes.
    fn to_x_only(self) -> Self;

    fn n_xy(self) -> f64;

    #[inline]
    fn n_x(self) -> f64 {
        self.weight()
    }

    /// Returns the n_xy and the n_x of eight `counts`.
    #[inline(always)]
    fn load_vectors<S: Simd>(simd: S, counts: &[Self; 8]) -> [f32x8<S>; 2] {
        let n_xy = f32x8::simd_from(simd, counts.map(|counts| counts.n_xy() as f32));
        [n_xy, f32x8::simd_from(simd, counts.map(|counts| counts.n_x() as f32))]
    }

    /// Returns log n_xy, or 0 if n_xy is 0.
    fn compute_log_xy(self, logs: &LogTable) -> f64;

    /// Returns n_xy · log(n_xy / n_x): a node's log-likelihood, without the term in its volume.
    fn compute_log_likelihood(self, logs: &LogTable) -> f64;

    /// Returns `true` only if gain = Σ observed · log(observed / expected) is below `min_gain`. A
    /// representation whose logarithms are slow overrides this with a cheap bound.
    #[inline]
    fn is_gain_below(_observed: [f64; 2], _expected: [f64; 2], _min_gain: f64) -> bool {
        false
    }

    #[inline]
    fn sum_counts(counts: &[Self]) -> Self {
        counts.iter().fold(Self::default(), |sum, &row_counts| sum + row_counts)
    }
}

/// Integer counts in one word: n_xy in the high 32 bits, and n_x in the low. Both must be smaller
/// than the length of the [`LogTable`].
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct IntegerCounts(u64);

impl Add for IntegerCounts {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for IntegerCounts {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl BinSum for IntegerCounts {
    const MAX_DENSE_BINS_PER_ROW: usize = 1;

    #[inline]
    fn weight(self) -> f64 {
        f64::from(self.0 as u32)
    }

    #[inline]
    fn is_empty(self) -> bool {
        self.0 == 0
    }
}

impl CountPair for IntegerCounts {
    const IS_EXACT: bool = true;

    #[inline]
    fn from_weight(weight: f64) -> Self {
        Self((weight as u64) << 32 | weight as u64)
    }

    #[inline]
    fn to_x_only(self) -> Self {
        Self(u64::from(self.0 as u32))
    }

    #[inline]
    fn n_xy(self) -> f64 {
        f64::from((self.0 >> 32) as u32)
    }

    #[cfg(target_endian = "little")]
    #[inline(always)]
    fn load_vectors<S: Simd>(simd: S, counts: &[Self; 8]) -> [f32x8<S>; 2] {
        let words = u64x8::from_slice(simd, bytemuck::cast_slice(counts));
        let (first, second) = words.bitcast::<i32x16<S>>().split();
        let (n_x, n_xy) = first.deinterleave(second);
        [n_xy.to_float(), n_x.to_float()]
    }

    #[inline]
    fn compute_log_xy(self, logs: &LogTable) -> f64 {
        logs.0[(self.0 >> 32) as usize]
    }

    #[inline]
    fn compute_log_likelihood(self, logs: &LogTable) -> f64 {
        self.n_xy() * (self.compute_log_xy(logs) - logs.0[self.0 as u32 as usize])
    }
}

/// Sums of arbitrary weights. They are deterministic, since one thread grows each tree.
#[derive(Clone, Copy, Default)]
pub(super) struct WeightedCounts {
    n_xy: f64,
    n_x: f64,
}

impl Add for WeightedCounts {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { n_xy: self.n_xy + other.n_xy, n_x: self.n_x + other.n_x }
    }
}

impl Sub for WeightedCounts {
    type Output = Self;

    /// Keeps 0 ≤ n_xy ≤ n_x despite rounding.
    #[inline]
    fn sub(self, other: Self) -> Self {
        let n_x = (self.n_x - other.n_x).max(0.0);
        Self { n_xy: (self.n_xy - other.n_xy).max(0.0).min(n_x), n_x }
    }
}

impl BinSum for WeightedCounts {
    const MAX_DENSE_BINS_PER_ROW: usize = 1;

    #[inline]
    fn weight(self) -> f64 {
        self.n_x
    }

    #[inline]
    fn is_empty(self) -> bool {
        self.n_x == 0.0
    }
}

impl CountPair for WeightedCounts {
    const IS_EXACT: bool = false;

    #[inline]
    fn from_weight(weight: f64) -> Self {
        Self { n_xy: weight, n_x: weight }
    }

    #[inline]
    fn to_x_only(self) -> Self {
        Self { n_xy: 0.0, ..self }
    }

    #[inline]
    fn n_xy(self) -> f64 {
        self.n_xy
    }

    #[inline]
    fn compute_log_xy(self, _: &LogTable) -> f64 {
        if self.n_xy > 0.0 { libm::log(self.n_xy) } else { 0.0 }
    }

    #[inline]
    fn compute_log_likelihood(self, _: &LogTable) -> f64 {
        if self.n_xy > 0.0 { self.n_xy * libm::log(self.n_xy / self.n_x) } else { 0.0 }
    }

    #[inline]
    fn is_gain_below(observed: [f64; 2], expected: [f64; 2], min_gain: f64) -> bool {
        let upper_bound = |child: usize| {
            let (numerator, denominator) = bound_gain_term!(observed[child], expected[child]);
            numerator / denominator
        };
        let rounding_margin = 1e-9 * (observed[0] + observed[1]);
        upper_bound(0) + upper_bound(1) + rounding_margin < min_gain
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::{Rng, StreamKey};

    #[test]
    fn gain_bound_is_never_below_the_gain_and_is_tight_for_small_gains() {
        let mut rng = Rng::new(5, StreamKey::Test, 0);
        for decades in [0.1, 1.0, 12.0].repeat(1000) {
            let mut draw_pair = || [(); 2].map(|()| libm::pow(10.0, decades * rng.next_uniform()));
            let ([left, right], proportions) = (draw_pair(), draw_pair());
            let expected =
                proportions.map(|value| value * (left + right) / (proportions[0] + proportions[1]));
            let gain =
                left * libm::log(left / expected[0]) + right * libm::log(right / expected[1]);
            let is_below =
                |min_gain| WeightedCounts::is_gain_below([left, right], expected, min_gain);
            assert!(!is_below(gain));
            assert!(decades > 0.1 || is_below(1.01 * gain + 1e-6));
        }
    }
}
