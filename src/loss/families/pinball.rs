//! The pinball (quantile) loss, and the absolute error, which is twice that loss at level ½.
//! A leaf's update is a weighted quantile of its residuals.

use super::{LossFamily, write_losses_and_gradients};
use crate::Result;
use crate::base::error::ensure;
use crate::loss::scaling::ScalingExponents;
use crate::loss::{DerivativesMut, LeafRows};
use crate::math::compute_weighted_quantile;
use crate::simd::multiversion;

/// multiplier · max(level·(y − F), (1 − level)·(F − y)).
#[derive(Clone, Copy)]
pub(in crate::loss) struct PinballLoss {
    level: f64,
    multiplier: f64,
}

impl PinballLoss {
    pub const ABSOLUTE: Self = Self { level: 0.5, multiplier: 2.0 };

    pub fn new(level: f64) -> Self {
        Self { level, multiplier: 1.0 }
    }
}

impl LossFamily for PinballLoss {
    fn validate_parameter(&self) -> Result<()> {
        let level = self.level;
        ensure!(
            level > 0.0 && level < 1.0,
            Parameter,
            "the level of the quantile loss must be in (0, 1), got {level}"
        );
        Ok(())
    }

    fn get_scaling_exponents(&self) -> ScalingExponents {
        ScalingExponents { loss: 1.0, update: 1.0 }
    }

    fn evaluate_rows(
        &self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        evaluate_pinball(*self, y, scores, losses, derivatives.gradients);
    }

    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64 {
        let (weights, mut residuals) = (leaf.gather_weights(), leaf.compute_residuals());
        let l2 = l2 / self.multiplier;
        compute_weighted_quantile(&mut residuals, weights.as_deref(), self.level, l2)
    }
}

multiversion!(
    fn evaluate_pinball(
        pinball: PinballLoss,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        gradients: &mut [f64],
    ) {
        let overestimate_cost = pinball.multiplier * (1.0 - pinball.level);
        let underestimate_cost = pinball.multiplier * pinball.level;
        write_losses_and_gradients(y, scores, losses, gradients, |y, score| {
            // The subgradient at an error of exactly 0 is 0.
            let error = score - y;
            let positive_part = if error > 0.0 { overestimate_cost } else { 0.0 };
            let negative_part = if error < 0.0 { underestimate_cost } else { 0.0 };
            let gradient = positive_part - negative_part;
            (gradient * error, gradient)
        });
    }
);
