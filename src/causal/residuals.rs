//! The residuals of the outcome and of the treatment, and the doubly robust score that they give.

use super::outcome_model::OutcomeMeans;
use super::regression::subtract_scaled;

/// What the nuisance models leave of some rows, in rescaled units.
pub(super) struct Residuals {
    /// y − m(x).
    pub outcomes: Vec<f64>,
    /// t − e(x).
    pub treatments: Vec<f64>,
    /// Var(t | x).
    pub treatment_variances: Vec<f64>,
}

impl Residuals {
    pub fn new(
        y: &[f64],
        treatments: &[f64],
        propensities: &[f64],
        means: &OutcomeMeans,
        treatment_variances: Option<Vec<f64>>,
    ) -> Self {
        let compute_residual =
            |row: usize| y[row] - means.controls[row] - propensities[row] * means.effects[row];
        Self {
            outcomes: (0..y.len()).map(compute_residual).collect(),
            treatments: subtract_scaled(treatments, 1.0, propensities),
            treatment_variances: treatment_variances
                .unwrap_or_else(|| propensities.iter().map(|e| e * (1.0 - e)).collect()),
        }
    }

    /// Returns what remains of the outcome's residual in `row` if its effect is `effect`.
    pub fn compute_error(&self, row: usize, effect: f64) -> f64 {
        self.outcomes[row] - self.treatments[row] * effect
    }

    /// Returns the doubly robust score of `row`, given a guess `effect` that did not use the row:
    ///
    /// effect + (t − e) / Var(t | x) · (y − m − (t − e) · effect).
    ///
    /// For a binary treatment this is augmented inverse propensity weighting.
    pub fn compute_score(&self, row: usize, effect: f64) -> f64 {
        let inverse_propensity_weight = self.treatments[row] / self.treatment_variances[row];
        effect + inverse_propensity_weight * self.compute_error(row, effect)
    }
}
