//! The penalty that stops high-cardinality categorical features from winning splits on noise.

/// Returns the gain that the best subset of `level_count` levels is expected to have when the
/// feature is unrelated to the outcome, in excess of a binary feature's gain:
///
/// penalty = `null_gain_per_level` · (`level_count` − 2).
///
/// A grower subtracts it from the gain of a categorical split. `null_gain_per_level` depends on the
/// criterion: for the squared error it is (2/π)·σ², since splitting m standard normal level means
/// at their median explains 2/π of their sum of squares. The penalty is linear in it, so a caller
/// may apply a node's scale to the result instead.
#[inline]
pub(crate) fn compute_cardinality_penalty(null_gain_per_level: f64, level_count: usize) -> f64 {
    null_gain_per_level * level_count.saturating_sub(2) as f64
}
