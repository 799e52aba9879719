//! Converts one tree's gradients and hessians to the narrowest [`GradientPair`] that resolves them.

use std::ops::Range;

use super::gradient_pair::{GradientPair, GradientStats};
use crate::base::blocks::RowBlocks;
use crate::loss::{Derivatives, HessianType};
use crate::math::{compute_weighted_sum, compute_weighted_sums, convert_to_f64, round_to_i64};
use crate::simd::multiversion;
use crate::{Result, Run};

/// The rows of one task. The size is fixed, so that sums do not depend on the number of threads.
const BLOCK_ROWS: usize = 1 << 14;
/// A fixed-point sum stays below 2 to this power, so that it converts to a float quickly.
const MAX_SUM_BITS: u32 = 50;
const MAX_COUNT_BITS: u32 = 32;
/// The `count_scale` for weights that are not integers. It affects only `min_samples_leaf`.
const FRACTIONAL_COUNT_SCALE: f64 = 16.0;
/// A non-zero gradient that is smaller than this after scaling is coarse: rounding distorts it.
const MIN_RESOLVED_GRADIENT: f64 = 8.0;
/// If a larger fraction of the non-zero gradients is coarse, the tree uses floats.
const MAX_COARSE_FRACTION: f64 = 0.25;

/// Selects the implementation of [`GradientPair`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Precision {
    PackedI64,
    PackedI128,
    FloatPair,
}

/// The derivatives and weights of the training rows, for one tree.
#[derive(Clone, Copy)]
pub(super) struct RowGradients<'a> {
    pub derivatives: &'a Derivatives,
    pub hessian_type: HessianType,
    pub weights: Option<&'a [f64]>,
    pub has_integer_weights: bool,
    pub total_weight: f64,
}

/// The units of one tree's histograms. Each scale is a power of two, so scaling is exact.
#[derive(Clone, Copy, Debug)]
pub(super) struct Quantization {
    pub precision: Precision,
    pub count_bits: u32,
    pub gradient_scale: f64,
    pub hessian_scale: f64,
    pub count_scale: f64,
    /// Σ w·g² / Σ w·h after scaling: the expected gain of a split on a noise feature.
    pub null_gain: f64,
}

impl Quantization {
    /// Returns the loss reduction ½·G²/H that corresponds to a `gain` G²/H of scaled sums.
    pub fn convert_gain_to_loss(self, gain: f64) -> f64 {
        gain * self.hessian_scale / self.gradient_scale / self.gradient_scale / 2.0
    }
}

impl RowGradients<'_> {
    /// Returns the largest scales at which no sum overflows, and the precision that they need.
    pub fn select_quantization(self, run: &Run) -> Result<Quantization> {
        let Self { derivatives, hessian_type, has_integer_weights, total_weight, .. } = self;
        let [abs_gradient_sum, hessian_sum] =
            self.sum_blocks(run, |rows, weights| sum_magnitudes(self, rows, weights))?;
        let hessian_sum =
            if hessian_type == HessianType::Constant { total_weight } else { hessian_sum };

        // Rounding a fractional weight adds up to 1 to the count.
        let (count_scale, rounding_margin) = match has_integer_weights {
            true => (1.0, 0.0),
            false => (FRACTIONAL_COUNT_SCALE, derivatives.gradients.len() as f64),
        };
        let max_count = total_weight * count_scale + rounding_margin;
        let count_bits = libm::frexp(max_count).1.clamp(1, MAX_COUNT_BITS as i32 + 1) as u32;

        let gradient_scale = compute_scale(abs_gradient_sum, MAX_SUM_BITS.min(61 - count_bits));
        let [coarse_weight, nonzero_weight, square_sum] =
            self.sum_blocks(run, |rows, weights| {
                measure_resolution(&derivatives.gradients[rows], weights, gradient_scale)
            })?;
        // Under log loss, a small gradient means a confident, correct prediction, and may be lost.
        let is_too_coarse = hessian_type != HessianType::Bernoulli
            && coarse_weight > MAX_COARSE_FRACTION * nonzero_weight;
        let precision = if is_too_coarse || count_bits > MAX_COUNT_BITS {
            Precision::FloatPair
        } else if hessian_type == HessianType::Constant && has_integer_weights {
            Precision::PackedI64
        } else {
            Precision::PackedI128
        };

        let hessian_scale = match precision {
            Precision::PackedI64 => 1.0,
            _ => compute_scale(hessian_sum, MAX_SUM_BITS),
        };
        Ok(Quantization {
            precision,
            count_bits,
            gradient_scale,
            hessian_scale,
            count_scale,
            null_gain: square_sum / (hessian_sum * hessian_scale).max(1.0),
        })
    }

    /// Sets `pairs` to each row's weighted and scaled statistics.
    pub fn quantize<G: GradientPair>(
        self,
        quantization: Quantization,
        pairs: &mut Vec<G>,
        run: &Run,
    ) -> Result<()> {
        pairs.resize(self.derivatives.gradients.len(), G::default());
        run.for_each(pairs.chunks_mut(BLOCK_ROWS).enumerate(), |(block_index, pairs)| {
            quantize_block(self, quantization, block_index * BLOCK_ROWS, pairs);
            Ok(())
        })
    }

    /// Returns the sum of `sum_block(rows, their weights)` over all blocks of rows.
    fn sum_blocks<const N: usize>(
        self,
        run: &Run,
        sum_block: impl Fn(Range<usize>, Option<&[f64]>) -> [f64; N] + Sync,
    ) -> Result<[f64; N]> {
        let blocks = RowBlocks::new(self.derivatives.gradients.len(), BLOCK_ROWS);
        let block_sums = blocks.map(run, |rows| {
            Ok(sum_block(rows.clone(), self.weights.map(|weights| &weights[rows])))
        })?;
        Ok(std::array::from_fn(|term| block_sums.iter().map(|sums| sums[term]).sum()))
    }
}

/// Returns the power of two that scales `total` to just below 2^`bits`.
fn compute_scale(total: f64, bits: u32) -> f64 {
    libm::ldexp(1.0, (bits as i32 - libm::frexp(total).1).min(1000))
}

/// Returns p(1 − p), given the log loss's gradient p − y.
#[inline(always)]
fn compute_bernoulli_hessian(gradient: f64) -> f64 {
    gradient.abs() * (1.0 - gradient.abs())
}

multiversion!(
    /// Returns `[Σ w·|g|, Σ w·h]` over `rows`. For a constant hessian the second is left at 0.
    fn sum_magnitudes(
        source: RowGradients,
        rows: Range<usize>,
        weights: Option<&[f64]>,
    ) -> [f64; 2] {
        let gradients = &source.derivatives.gradients[rows.clone()];
        let [abs_gradient_sum] = compute_weighted_sums(gradients, weights, |g| [g.abs()]);
        let hessian_sum = match source.hessian_type {
            HessianType::Constant => 0.0,
            HessianType::Bernoulli => {
                compute_weighted_sums(gradients, weights, |g| [compute_bernoulli_hessian(g)])[0]
            }
            HessianType::Stored => {
                compute_weighted_sum(&source.derivatives.hessians[rows], weights)
            }
        };
        [abs_gradient_sum, hessian_sum]
    }

    /// Returns the weight of the coarse gradients, the weight of the non-zero gradients, and Σ
    /// w·g², after each gradient g is multiplied by `scale`.
    fn measure_resolution(gradients: &[f64], weights: Option<&[f64]>, scale: f64) -> [f64; 3] {
        compute_weighted_sums(gradients, weights, |gradient| {
            let magnitude = gradient.abs() * scale;
            let is_nonzero = magnitude > 0.0;
            let is_coarse = is_nonzero & (magnitude < MIN_RESOLVED_GRADIENT);
            let indicator = |condition| if condition { 1.0 } else { 0.0 };
            [indicator(is_coarse), indicator(is_nonzero), magnitude * magnitude]
        })
    }

    /// Sets `pairs[i]` to the statistics of row `first_row + i`.
    fn quantize_block<G: GradientPair>(
        source: RowGradients,
        quantization: Quantization,
        first_row: usize,
        pairs: &mut [G],
    ) {
        let block = first_row..first_row + pairs.len();
        let gradients = &source.derivatives.gradients[block.clone()];
        // Without stored hessians, any slice of the same length serves as a placeholder.
        let stored_hessians = source.derivatives.hessians.get(block).unwrap_or(gradients);
        let rows = pairs.iter_mut().zip(gradients.iter().zip(stored_hessians));
        let scale_row = |gradient: f64, stored_hessian: f64| {
            let hessian = match source.hessian_type {
                HessianType::Constant => 1.0,
                HessianType::Bernoulli => compute_bernoulli_hessian(gradient),
                HessianType::Stored => stored_hessian,
            };
            GradientStats {
                gradient: gradient * quantization.gradient_scale,
                hessian: hessian * quantization.hessian_scale,
                count: quantization.count_scale,
            }
        };
        let Some(weights) = source.weights else {
            return rows.for_each(|(pair, (&gradient, &hessian))| {
                *pair = G::pack(scale_row(gradient, hessian), quantization.count_bits);
            });
        };
        // Rounding before weighting makes an integer weight equivalent to repeating the row.
        let rounds_first = G::IS_FIXED_POINT && source.has_integer_weights;
        for ((pair, (&gradient, &hessian)), weight) in rows.zip(&weights[first_row..]) {
            let apply_weight = |value: f64| {
                weight * if rounds_first { convert_to_f64(round_to_i64(value)) } else { value }
            };
            let stats = scale_row(gradient, hessian);
            let weighted = GradientStats {
                gradient: apply_weight(stats.gradient),
                hessian: apply_weight(stats.hessian),
                count: apply_weight(stats.count),
            };
            *pair = G::pack(weighted, quantization.count_bits);
        }
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::{Rng, StreamKey};
    use crate::boosting::train::gradient_pair::{FloatPair, PackedI64, PackedI128};
    use crate::simd::assert_matches_scalar;

    fn quantize_rows<G: GradientPair>(source: RowGradients) -> (Quantization, Vec<G>) {
        let (run, mut pairs) = (&Run::with_threads(1), vec![]);
        let quantization = source.select_quantization(run).unwrap();
        source.quantize(quantization, &mut pairs, run).unwrap();
        (quantization, pairs)
    }

    #[test]
    fn a_large_count_is_exact_and_a_larger_one_selects_floats() {
        let derivatives = &Derivatives { gradients: vec![-3.0, -3.0], ..Derivatives::default() };
        for (total_weight, expected_precision) in
            [(67_108_863.0, Precision::PackedI64), (4_294_967_296.0, Precision::FloatPair)]
        {
            let source = RowGradients {
                derivatives,
                hessian_type: HessianType::Constant,
                weights: Some(&[total_weight - 1.0, 1.0]),
                has_integer_weights: true,
                total_weight,
            };
            let quantization = source.select_quantization(&Run::default()).unwrap();
            assert_eq!(quantization.precision, expected_precision);
            if expected_precision == Precision::PackedI64 {
                let (_, pairs) = quantize_rows::<PackedI64>(source);
                let gradient = -3.0 * total_weight * quantization.gradient_scale;
                let expected =
                    GradientStats { gradient, hessian: total_weight, count: total_weight };
                assert_eq!((pairs[0] + pairs[1]).unpack(quantization.count_bits), expected);
            }
        }
    }

    #[test]
    fn quantization_is_identical_on_every_isa() {
        let rng = &mut Rng::new(0, StreamKey::Test, 0);
        let mut draw_column = || (0..1003).map(|_| rng.next_uniform()).collect::<Vec<_>>();
        let gradients = draw_column().iter().map(|value| 2.0 * value - 1.0).collect();
        let derivatives = &Derivatives { gradients, hessians: draw_column(), ..Default::default() };
        let fractional_weights = draw_column();
        let integer_weights: Vec<f64> = draw_column().iter().map(|w| (3.0 * w).ceil()).collect();
        for hessian_type in [HessianType::Constant, HessianType::Bernoulli, HessianType::Stored] {
            for (weights, has_integer_weights) in
                [(None, true), (Some(&integer_weights), true), (Some(&fractional_weights), false)]
            {
                let source = RowGradients {
                    derivatives,
                    hessian_type,
                    weights: weights.map(Vec::as_slice),
                    has_integer_weights,
                    total_weight: weights.map_or(1003.0, |weights| weights.iter().sum()),
                };
                assert_matches_scalar(|| quantize_rows::<PackedI64>(source));
                assert_matches_scalar(|| quantize_rows::<PackedI128>(source));
                assert_matches_scalar(|| quantize_rows::<FloatPair>(source));
            }
        }
    }
}
