//! The treatment effect as an estimand of the honest engine.

use std::borrow::Cow;

use super::regression::compute_mean;
use crate::data::Sample;
use crate::data::sampling::SamplingUnits;
use crate::honest::{Estimand, Labels, LeafSupport};

/// A treatment residual is at least this fraction of their root mean square, to bound its label.
const MIN_RELATIVE_RESIDUAL: f64 = 0.01;

/// The effect τ in a leaf solves Σ w·t̃·(ỹ − t̃·τ) = 0, for the residuals t̃ and ỹ. Each field has an
/// entry for every row of the table, or none if the caller does not use it.
pub(super) struct TreatmentEffect<'a> {
    /// ỹ, in units such that ỹ / t̃ is an effect.
    pub outcome_residuals: &'a [f64],
    /// t̃. A row is in the treated arm if it is positive, also for a continuous treatment.
    pub treatment_residuals: &'a [f64],
    /// The doubly robust scores.
    pub scores: &'a [f64],
}

/// Returns the labels ỹ / t̃ with the weights w·t̃², whose mean is Σ w·t̃·ỹ / Σ w·t̃², and whose
/// squared error is the R-loss. A node's weight then measures its information on the effect.
pub(super) fn compute_ratio_labels(
    outcome_residuals: &[f64],
    treatment_residuals: &[f64],
    sample: &Sample,
) -> Labels<'static> {
    let mean_square = compute_mean(sample, |row| treatment_residuals[row].powi(2));
    let min_magnitude = (MIN_RELATIVE_RESIDUAL * mean_square.sqrt()).max(f64::EPSILON);
    let (values, squares): (Vec<f64>, Vec<f64>) = (outcome_residuals.iter())
        .zip(treatment_residuals.iter().map(|t| t.abs().max(min_magnitude).copysign(*t)))
        .map(|(outcome, treatment)| (outcome / treatment, treatment * treatment))
        .unzip();
    Labels { values: Cow::Owned(values), sample: Cow::Owned(sample.multiply_weights(&squares)) }
}

impl Estimand for TreatmentEffect<'_> {
    fn relabel<'a>(&'a self, sample: &'a Sample) -> Labels<'a> {
        let [outcomes, treatments] = [self.outcome_residuals, self.treatment_residuals]
            .map(|residuals| sample.gather_values(residuals));
        compute_ratio_labels(&outcomes, &treatments, sample)
    }

    /// The labels' mean would weight a leaf's rows by their overlap. That of the scores does not.
    fn gather_scores(&self, sample: &Sample) -> Cow<'_, [f64]> {
        sample.gather_values(self.scores)
    }

    fn assess_leaves(
        &self,
        sample: &Sample,
        leaves: &[u32],
        leaf_count: usize,
    ) -> Vec<LeafSupport> {
        let (units, treatments) =
            (SamplingUnits::new(sample), sample.gather_values(self.treatment_residuals));
        let get_cell =
            |&row: &usize| (units.get_unit_index(row), leaves[row], treatments[row] > 0.0);
        let mut rows: Vec<usize> = (0..sample.len()).collect();
        rows.sort_by_key(get_cell);
        // For each arm of each leaf, the sums of its units' weights and of their squares.
        let mut sums = vec![[[0.0; 2]; 2]; leaf_count];
        for cell_rows in rows.chunk_by(|a, b| get_cell(a) == get_cell(b)) {
            let (_, leaf, is_treated) = get_cell(&cell_rows[0]);
            let weight: f64 = cell_rows.iter().map(|&row| sample.get_weight(row)).sum();
            let [sum, square_sum] = &mut sums[leaf as usize][usize::from(is_treated)];
            (*sum, *square_sum) = (*sum + weight, *square_sum + weight * weight);
        }
        sums.into_iter().map(assess_arms).collect()
    }
}

impl TreatmentEffect<'_> {
    /// Returns the numbers of control and of treated rows of `sample` in each leaf.
    pub fn count_arms(&self, sample: &Sample, leaves: &[u32], leaf_count: usize) -> Vec<[u64; 2]> {
        let mut counts = vec![[0; 2]; leaf_count];
        for (&leaf, &treatment) in
            leaves.iter().zip(&*sample.gather_values(self.treatment_residuals))
        {
            counts[leaf as usize][usize::from(treatment > 0.0)] += 1;
        }
        counts
    }
}

/// Returns Welch's degrees of freedom for two arms with equal variances, each of which has Kish's
/// effective number of units: (Σ weight)² / Σ weight².
fn assess_arms(weight_sums: [[f64; 2]; 2]) -> LeafSupport {
    if weight_sums.iter().any(|&[sum, _]| sum == 0.0) {
        return LeafSupport::Unidentified;
    }
    let counts = weight_sums.map(|[sum, square_sum]| sum * sum / square_sum);
    let variance: f64 = counts.iter().map(|count| count.recip()).sum();
    let spread: f64 = counts.iter().map(|n| (n * n * (n - 1.0).max(0.0)).recip()).sum();
    LeafSupport::Limited((variance * variance / spread).round() as u64)
}
