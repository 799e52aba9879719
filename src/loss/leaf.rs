//! The rows of one leaf, from which a loss computes that leaf's update.

use super::Derivatives;
use crate::data::{Censored, gather_rows};
use crate::math::compute_weighted_sum;

/// The magnitude of the update of a leaf whose loss has no finite minimizer: one in which all
/// counts are zero, or all rows have the same class.
pub(super) const FALLBACK_STEP: f64 = 2.0;

/// A leaf's row indices, and the arrays over all rows that they index.
#[derive(Clone, Copy)]
pub(crate) struct LeafRows<'a> {
    pub rows: &'a [u32],
    pub y: &'a [f64],
    /// Under the AFT loss, the logarithms of censored times, which replace `y`.
    pub log_times: Option<&'a [Censored]>,
    pub scores: &'a [f64],
    pub weights: Option<&'a [f64]>,
    /// Evaluated at `scores`.
    pub derivatives: &'a Derivatives,
}

impl LeafRows<'_> {
    /// Returns the leaf's entries of `values`, an array over all rows.
    pub(super) fn gather_values(&self, values: &[f64]) -> Vec<f64> {
        gather_rows(values, self.rows)
    }

    pub(super) fn gather_weights(&self) -> Option<Vec<f64>> {
        self.weights.map(|weights| self.gather_values(weights))
    }

    /// Returns y − F for each of the leaf's rows.
    pub(super) fn compute_residuals(&self) -> Vec<f64> {
        self.rows.iter().map(|&row| self.y[row as usize] - self.scores[row as usize]).collect()
    }

    /// Returns the weighted sums, over the leaf, of two arrays over all rows. `None` stands for an
    /// array of ones.
    pub(super) fn sum_terms(&self, first: &[f64], second: Option<&[f64]>) -> [f64; 2] {
        let weights = self.gather_weights();
        let sum_term = |term| compute_weighted_sum(&self.gather_values(term), weights.as_deref());
        let sum_weights = || match &weights {
            Some(weights) => compute_weighted_sum(weights, None),
            None => self.rows.len() as f64,
        };
        [sum_term(first), second.map_or_else(sum_weights, sum_term)]
    }
}
