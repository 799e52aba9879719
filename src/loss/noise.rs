//! The standardized noise Z of a censored regression: the negative log likelihood of a value or a
//! range of Z, with its derivatives.

use serde::{Deserialize, Serialize};

use super::normal_tail::{LOG_SQRT_TAU, evaluate_normal_tail};
use crate::data::Censored;
use crate::math::{exp, ln_1p};

/// The probability of a narrower range is its width times a density, which avoids cancellation.
const MIN_RANGE_WIDTH: f64 = 1e-5;
/// The extreme value distribution's e^z is capped at e to this power, so that its sums are finite.
pub(super) const MAX_EXPONENT: f64 = 200.0;

/// The distribution of the noise in an accelerated failure time model.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum AftDistribution {
    /// The standard normal distribution: times are lognormal.
    #[default]
    Normal,
    /// The standard logistic distribution: times are log-logistic.
    Logistic,
    /// The minimum extreme value distribution, P(Z > z) = exp(−e^z): times are Weibull.
    Extreme,
}

/// A negative log likelihood L of a range, with its derivatives with respect to `[lower, upper]`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RangeLoss {
    pub loss: f64,
    pub gradient: [f64; 2],
    /// The diagonal of the Hessian. The other entries are the product of the two gradients.
    pub curvature: [f64; 2],
}

impl AftDistribution {
    /// Returns −log f(z) and its first two derivatives.
    #[inline(always)]
    pub(crate) fn evaluate_value(self, z: f64) -> [f64; 3] {
        if self == Self::Normal {
            return [z * z / 2.0 + LOG_SQRT_TAU, z, 1.0];
        }
        let [cumulative_hazard, hazard] = self.evaluate_upper_tail(z);
        match self {
            Self::Logistic => {
                [2.0 * cumulative_hazard - z, 2.0 * hazard - 1.0, 2.0 * hazard * (1.0 - hazard)]
            }
            _ => [cumulative_hazard - z, hazard - 1.0, hazard],
        }
    }

    /// Returns −log P(Z > z) and f(z) / P(Z > z).
    #[inline(always)]
    pub(crate) fn evaluate_upper_tail(self, z: f64) -> [f64; 2] {
        match self {
            Self::Normal => evaluate_normal_tail(z),
            Self::Logistic => {
                let odds = exp(-z.abs());
                [z.max(0.0) + ln_1p(odds), if z > 0.0 { 1.0 } else { odds } / (1.0 + odds)]
            }
            Self::Extreme => [exp(z.min(MAX_EXPONENT)); 2],
        }
    }

    /// Returns −log P(Z ≤ z) and f(z) / P(Z ≤ z).
    fn evaluate_lower_tail(self, z: f64) -> [f64; 2] {
        match self {
            Self::Normal | Self::Logistic => self.evaluate_upper_tail(-z),
            Self::Extreme if z < -40.0 => [-z, 1.0],
            Self::Extreme => {
                let hazard = exp(z.min(MAX_EXPONENT));
                [-libm::log(-libm::expm1(-hazard)), hazard / libm::expm1(hazard)]
            }
        }
    }

    /// Evaluates −log P(`lower` < Z ≤ `upper`). Either end may be infinite.
    #[inline(always)]
    pub(crate) fn evaluate_range(self, lower: f64, upper: f64) -> RangeLoss {
        let (loss, gradient) = match (lower.is_finite(), upper.is_finite()) {
            (false, false) => return RangeLoss::default(),
            (true, false) => {
                let [loss, ratio] = self.evaluate_upper_tail(lower);
                (loss, [ratio, 0.0])
            }
            (false, true) => {
                let [loss, ratio] = self.evaluate_lower_tail(upper);
                (loss, [0.0, -ratio])
            }
            (true, true) => self.evaluate_interval(lower, upper),
        };
        let compute_curvature = |z: f64, slope: f64| match z.is_finite() {
            true => slope * (slope - self.evaluate_value(z)[1]),
            false => 0.0,
        };
        let curvature =
            [compute_curvature(lower, gradient[0]), compute_curvature(upper, gradient[1])];
        RangeLoss { loss, gradient, curvature }
    }

    /// Returns the loss and the gradient of a finite range, as a difference of its smaller tails.
    fn evaluate_interval(self, lower: f64, upper: f64) -> (f64, [f64; 2]) {
        let is_above_zero = lower + upper > 0.0;
        let [[near_loss, near_ratio], [far_loss, far_ratio]] = match is_above_zero {
            true => [lower, upper].map(|z| self.evaluate_upper_tail(z)),
            false => [upper, lower].map(|z| self.evaluate_lower_tail(z)),
        };
        let fraction = (-libm::expm1(near_loss - far_loss)).max(1e-30);
        let [near, far] = [near_ratio / fraction, far_ratio * (1.0 - fraction) / fraction];
        (near_loss - libm::log(fraction), if is_above_zero { [near, -far] } else { [far, -near] })
    }

    /// Returns the negative log likelihood of the row `z`, and its first two derivatives with respect
    /// to a shift of all its ends. An exact value has a density.
    #[inline(always)]
    pub(crate) fn evaluate_row(self, z: Censored) -> [f64; 3] {
        let sum_ends = |RangeLoss { loss, gradient, curvature }| {
            let cross_term = 2.0 * gradient[0] * gradient[1];
            [loss, gradient[0] + gradient[1], curvature[0] + curvature[1] + cross_term]
        };
        let width = z.upper - z.lower;
        let mut terms = match width < MIN_RANGE_WIDTH {
            true => self.evaluate_value(z.lower + width / 2.0),
            false => sum_ends(self.evaluate_range(z.lower, z.upper)),
        };
        if 0.0 < width && width < MIN_RANGE_WIDTH {
            terms[0] -= libm::log(width);
        }
        if z.is_truncated() {
            let entry_terms = sum_ends(self.evaluate_range(z.entry, f64::INFINITY));
            terms = std::array::from_fn(|order| terms[order] - entry_terms[order]);
        }
        terms
    }
}
