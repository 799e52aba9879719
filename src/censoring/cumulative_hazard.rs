//! The cumulative hazard of the noise Z, −log P(Z > z), and its inverse.

use crate::loss::AftDistribution;
use crate::math::find_increasing_root;

/// Below this, the cumulative hazard of a normal variable is about to underflow.
const MIN_NOISE: f64 = -30.0;
/// Keeps the cumulative hazard of a finite value, and its sums, finite in single precision.
const MAX_CUMULATIVE_HAZARD: f64 = 1e6;

pub(super) fn compute_cumulative_hazard(noise: AftDistribution, z: f64) -> f64 {
    match z {
        f64::NEG_INFINITY => 0.0,
        f64::INFINITY => z,
        _ => noise.evaluate_upper_tail(z.max(MIN_NOISE))[0].min(MAX_CUMULATIVE_HAZARD),
    }
}

pub(super) fn invert_cumulative_hazard(noise: AftDistribution, target: f64) -> f64 {
    let log_target = libm::log(target.max(f64::MIN_POSITIVE));
    let root = find_increasing_root(0.0, 1.0, |z| {
        let [cumulative_hazard, hazard] = noise.evaluate_upper_tail(z.max(MIN_NOISE));
        [libm::log(cumulative_hazard) - log_target, hazard / cumulative_hazard]
    });
    root.max(MIN_NOISE)
}

/// Converts −log P(Z > z) to −log P(Z ≤ z), and back.
pub(super) fn reverse_cumulative_hazard(value: f64) -> f64 {
    match value > std::f64::consts::LN_2 {
        true => -libm::log1p(-libm::exp(-value)),
        false => -libm::log(-libm::expm1(-value)),
    }
}
