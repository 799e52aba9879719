//! The Huber loss: squared for residuals within a threshold, and linear beyond it. A leaf's update
//! is the root of the summed gradient.

use super::{LossFamily, write_losses_and_gradients};
use crate::Result;
use crate::base::error::ensure;
use crate::loss::scaling::ScalingExponents;
use crate::loss::{DerivativesMut, LeafRows};
use crate::math::{compute_weighted_quantile, compute_weighted_sums, find_increasing_root};
use crate::simd::multiversion;

/// The default threshold in median absolute deviations. For a normal distribution that is 1.345
/// standard deviations, at which the estimate has 95% of the mean's efficiency.
const THRESHOLD_IN_MADS: f64 = 1.345 * 1.4826;

pub(in crate::loss) struct HuberLoss {
    pub threshold: f64,
}

impl LossFamily for HuberLoss {
    fn validate_parameter(&self) -> Result<()> {
        let threshold = self.threshold;
        ensure!(
            threshold > 0.0 && threshold.is_finite(),
            Parameter,
            "the threshold of the Huber loss must be positive and finite, got {threshold}"
        );
        Ok(())
    }

    fn get_scaling_exponents(&self) -> ScalingExponents {
        ScalingExponents { loss: 2.0, update: 1.0 }
    }

    fn evaluate_rows(
        &self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        evaluate_huber(self.threshold, y, scores, losses, derivatives.gradients);
    }

    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64 {
        let threshold = self.threshold;
        let (weights, residuals) = (leaf.gather_weights(), leaf.compute_residuals());
        let root = find_increasing_root(0.0, threshold, |step| {
            let [gradient, hessian] =
                sum_huber_derivatives(&residuals, weights.as_deref(), threshold, step);
            [gradient + l2 * step, hessian + l2]
        });
        let is_quadratic = |residual: &f64| (residual - root).abs() < threshold * (1.0 - 1e-7);
        if l2 > 0.0 || residuals.iter().any(is_quadratic) {
            return root;
        }
        // With no residual in the quadratic region the minimum is flat, so take its midpoint.
        let nearest_below =
            residuals.iter().copied().filter(|&value| value < root).reduce(f64::max);
        let nearest_above =
            residuals.iter().copied().filter(|&value| value >= root).reduce(f64::min);
        nearest_below.zip(nearest_above).map_or(root, |(below, above)| below.midpoint(above))
    }
}

multiversion!(
    fn evaluate_huber(
        threshold: f64,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        gradients: &mut [f64],
    ) {
        write_losses_and_gradients(y, scores, losses, gradients, |y, score| {
            let error = score - y;
            let gradient = error.max(-threshold).min(threshold);
            (gradient * (error - 0.5 * gradient), gradient)
        });
    }

    /// Returns the weighted sums of the gradients and hessians, with `step` added to every score.
    fn sum_huber_derivatives(
        residuals: &[f64],
        weights: Option<&[f64]>,
        threshold: f64,
        step: f64,
    ) -> [f64; 2] {
        compute_weighted_sums(residuals, weights, |residual| {
            let error = step - residual;
            [error.max(-threshold).min(threshold), if error.abs() < threshold { 1.0 } else { 0.0 }]
        })
    }
);

/// Returns a threshold proportional to the median absolute deviation of `values`. If that is 0,
/// because most values are equal, it uses the median of the nonzero deviations.
pub(in crate::loss) fn estimate_huber_threshold(values: &[f64], weights: Option<&[f64]>) -> f64 {
    let median = compute_median(values.to_vec(), weights);
    let deviations: Vec<f64> = values.iter().map(|value| (value - median).abs()).collect();
    let mut scale = compute_median(deviations.clone(), weights);
    if scale == 0.0 {
        let (nonzero_deviations, nonzero_weights): (Vec<f64>, Vec<f64>) = (0..values.len())
            .filter(|&row| deviations[row] > 0.0)
            .map(|row| (deviations[row], weights.map_or(1.0, |weights| weights[row])))
            .unzip();
        scale = match nonzero_deviations.is_empty() {
            true => 1.0,
            false => compute_median(nonzero_deviations, Some(&nonzero_weights)),
        };
    }
    (THRESHOLD_IN_MADS * scale).min(f64::MAX)
}

fn compute_median(mut values: Vec<f64>, weights: Option<&[f64]>) -> f64 {
    compute_weighted_quantile(&mut values, weights, 0.5, 0.0)
}
