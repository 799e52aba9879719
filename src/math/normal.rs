//! The standard normal distribution function.

/// Returns P(Z ≤ z).
pub(crate) fn compute_normal_level(z: f64) -> f64 {
    libm::erfc(-z * std::f64::consts::FRAC_1_SQRT_2) / 2.0
}
