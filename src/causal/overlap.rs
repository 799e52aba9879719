//! Rejects data in which the features determine the treatment, so that no effect can be estimated.

use super::regression::compute_mean;
use super::{Propensity, Treatment};
use crate::Result;
use crate::base::error::ensure;
use crate::data::Sample;

/// Two arms do not overlap if the out-of-fold propensities rank them this well. A model errs near
/// any boundary, so the limit is below 1. A rank, unlike a residual, is not affected by shrinkage.
const MAX_AUC: f64 = 0.985;
/// Nor do doses, if the features leave less than this fraction of their variance.
const MIN_UNEXPLAINED_VARIANCE: f64 = 0.01;

/// `treatments` and `propensities` are rescaled, with one for each row of `sample`.
pub(super) fn validate_overlap(
    sample: &Sample,
    treatment: Treatment,
    [treatments, propensities]: [&[f64]; 2],
    is_binary: bool,
) -> Result<()> {
    let is_estimated = matches!(treatment.propensity, Propensity::Estimated);
    let (has_overlap, evidence) = if is_binary {
        let auc = if is_estimated { compute_auc(treatments, propensities) } else { 0.5 };
        (auc <= MAX_AUC, format!("they separate its arms with an AUC of {auc:.3}"))
    } else {
        let mean = compute_mean(sample, |row| treatments[row]);
        let unexplained = compute_mean(sample, |row| (treatments[row] - propensities[row]).powi(2))
            / compute_mean(sample, |row| (treatments[row] - mean).powi(2));
        let minimum = if is_estimated { MIN_UNEXPLAINED_VARIANCE } else { f64::EPSILON };
        let percentage = 100.0 * (1.0 - unexplained);
        (unexplained >= minimum, format!("they explain {percentage:.1}% of its variance"))
    };
    ensure!(
        has_overlap,
        Input,
        "there is no overlap: the other columns determine {} ({evidence}), so no similar rows got \
         different treatments; remove the columns that record the treatment or follow from it, or \
         keep only the rows that could have had another treatment",
        treatment.describe()
    );
    Ok(())
}

/// Returns the probability that a treated row has a higher propensity than a control row, with ties
/// counting half.
fn compute_auc(treatments: &[f64], propensities: &[f64]) -> f64 {
    let mut rows: Vec<(f64, f64)> =
        propensities.iter().copied().zip(treatments.iter().copied()).collect();
    rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let [mut control_count, mut treated_count, mut ordered_pairs] = [0.0; 3];
    for ties in rows.chunk_by(|a, b| a.0 == b.0) {
        let treated: f64 = ties.iter().map(|row| row.1).sum();
        let controls = ties.len() as f64 - treated;
        ordered_pairs += treated * (control_count + controls / 2.0);
        control_count += controls;
        treated_count += treated;
    }
    ordered_pairs / (control_count * treated_count)
}
