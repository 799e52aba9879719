//! Rescales outcomes so large or so small that their losses would overflow or underflow. The scale
//! is a power of two, so dividing by it is exact.

use std::borrow::Cow;

use super::Loss;

/// Outcomes are rescaled only if their largest magnitude is beyond 2 to plus or minus this power.
const MAX_UNSCALED_EXPONENT: i32 = 200;

/// Multiplying the outcome by c multiplies the loss by c^`loss`, and a leaf's update by c^`update`.
#[derive(Clone, Copy)]
pub(super) struct ScalingExponents {
    pub loss: f64,
    pub update: f64,
}

/// Converts a problem to and from an equivalent one whose outcomes are divided by 2^`log2_scale`.
#[derive(Clone, Copy)]
pub(crate) struct LossScaling {
    loss: Loss,
    log2_scale: i32,
}

impl LossScaling {
    pub const IDENTITY: Self = Self { loss: Loss::Squared, log2_scale: 0 };

    /// The scaling nearest to 1 that brings `y` into the safe range.
    pub fn from_outcomes(loss: Loss, y: &[f64]) -> Self {
        let max_magnitude = y.iter().fold(0.0, |max_magnitude, y| y.abs().max(max_magnitude));
        let (_, exponent) = libm::frexp(max_magnitude);
        let safe_exponent = exponent.clamp(-MAX_UNSCALED_EXPONENT, MAX_UNSCALED_EXPONENT);
        Self { loss, log2_scale: exponent - safe_exponent }
    }

    /// Returns the divisor of the outcomes.
    pub fn get_scale(self) -> f64 {
        libm::ldexp(1.0, self.log2_scale)
    }

    pub fn scale_outcomes(self, y: Cow<'_, [f64]>) -> Cow<'_, [f64]> {
        if self.log2_scale == 0 { y } else { y.iter().map(|y| y / self.get_scale()).collect() }
    }

    /// Returns the loss and the L2 penalty that give the same model on the scaled outcomes.
    pub fn scale_loss_and_l2(self, l2: f64) -> (Loss, f64) {
        let (scale, exponents) = (self.get_scale(), self.get_exponents());
        let scaled_l2 = l2 * libm::pow(scale, 2.0 * exponents.update - exponents.loss);
        let scaled_loss = match self.loss {
            Loss::Huber(threshold) => {
                Loss::Huber((threshold / scale).clamp(f64::MIN_POSITIVE, f64::MAX))
            }
            loss => loss,
        };
        (scaled_loss, scaled_l2.min(f64::MAX))
    }

    /// Converts mean `losses` back to the outcome's original scale, up to an additive constant.
    pub fn unscale_losses(self, mut losses: Vec<f64>) -> Vec<f64> {
        // The whole factor may overflow where the product does not.
        let sqrt_factor = libm::pow(self.get_scale(), self.get_exponents().loss / 2.0);
        losses.iter_mut().for_each(|loss| *loss = *loss * sqrt_factor * sqrt_factor);
        losses
    }

    fn get_exponents(self) -> ScalingExponents {
        self.loss.with_family(|family| family.get_scaling_exponents())
    }
}
