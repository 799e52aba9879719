//! The squared error, ½(y − F)². A leaf's update is its mean residual, shrunk by the penalty.

use super::{LossFamily, SufficientTerms, write_losses_and_gradients};
use crate::loss::scaling::ScalingExponents;
use crate::loss::{Derivatives, DerivativesMut, LeafRows};
use crate::simd::multiversion;

pub(in crate::loss) struct SquaredLoss;

impl LossFamily for SquaredLoss {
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
        evaluate_squared(y, scores, losses, derivatives.gradients);
    }

    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64 {
        self.compute_update_from_sums(leaf.sum_terms(&leaf.derivatives.gradients, None), l2)
    }

    fn get_sufficient_terms<'a>(
        &self,
        derivatives: &'a Derivatives,
    ) -> Option<SufficientTerms<'a>> {
        Some((&derivatives.gradients, None))
    }

    fn compute_update_from_sums(&self, [gradient_sum, weight_sum]: [f64; 2], l2: f64) -> f64 {
        -gradient_sum / (weight_sum + l2)
    }
}

multiversion!(
    fn evaluate_squared(y: &[f64], scores: &[f64], losses: &mut [f64], gradients: &mut [f64]) {
        write_losses_and_gradients(y, scores, losses, gradients, |y, score| {
            let error = score - y;
            (0.5 * error * error, error)
        });
    }
);
