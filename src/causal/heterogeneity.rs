//! A test of whether the effect varies with the features, by sequential cross-validation (Wager,
//! *Sequential validation of treatment heterogeneity*, 2024).
//!
//! A small forest on the earlier folds predicts the effects in each fold, and the test asks whether
//! they correlate with that fold's residuals. If every fold predicted every other, each pair of rows
//! would count twice, and the statistic would not be standard normal.

use std::f64::consts::SQRT_2;

use super::fit::CausalData;
use super::regression::{compute_mean, fit_slope, sum_by_unit};
use crate::base::rng::{Rng, StreamKey};
use crate::data::gather_rows;
use crate::data::sampling::SamplingUnits;
use crate::honest::HonestForestParams;
use crate::{Result, Run};

const FOLD_COUNT: u8 = 5;
/// Small trees spend few splits on noise, which would dilute the correlation.
const MAX_LEAVES: usize = 6;

/// The result of testing the null hypothesis that the effect is the same for all feature values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct HeterogeneityTest {
    /// Standard normal under the null hypothesis, and large if the effect varies.
    pub statistic: f64,
    /// The upper tail probability of `statistic`.
    pub p_value: f64,
}

impl HeterogeneityTest {
    pub(super) fn from_statistic(statistic: f64) -> Self {
        Self { statistic, p_value: libm::erfc(statistic / SQRT_2) / 2.0 }
    }
}

/// Returns Σ w·h·t̃·(ỹ − t̃·τ) over its standard error, for the standardized predictions h and the
/// best constant effect τ.
pub(super) fn compute_statistic(
    data: &CausalData,
    params: &HonestForestParams,
    run: &Run,
) -> Result<f64> {
    let (sample, residuals) = (&*data.sample.winsorize_weights(), &data.residuals);
    let treatments = &residuals.treatments;
    let mut rng = Rng::new(params.tree.seed, StreamKey::HeterogeneityFolds, 0);
    let folds = SamplingUnits::new(sample).assign_folds(FOLD_COUNT.into(), &mut rng);
    let list_rows = |is_selected: &dyn Fn(u8) -> bool| -> Vec<u32> {
        (0..sample.len() as u32).filter(|&row| is_selected(folds[row as usize])).collect()
    };
    let outcomes = data.scatter_values(residuals.outcomes.iter().copied());
    let mut predictions = vec![0.0; sample.len()];
    for fold in 1..FOLD_COUNT {
        let (training_rows, rows) =
            (list_rows(&|other| other < fold), list_rows(&|other| other == fold));
        if rows.is_empty() {
            break;
        }
        let estimand = data.build_estimand(&outcomes);
        let forest = data.fit_small_forest(params, &estimand, &training_rows, MAX_LEAVES, run)?;
        let effects = forest.predict_rows(&data.binned, &rows, run)?;
        let squares: Vec<f64> = gather_rows(treatments, &rows).iter().map(|t| t * t).collect();
        let weighted = sample.select_rows(&rows).multiply_weights(&squares);
        // Subtracting one of the effects makes constant predictions exactly 0.
        let mean = compute_mean(&weighted, |index| effects[index] - effects[0]);
        let get_deviation = |index: usize| effects[index] - effects[0] - mean;
        let std_dev = compute_mean(&weighted, |index| get_deviation(index).powi(2)).sqrt();
        // Weak predictions correlate with the effect in proportion to the root of their sample size.
        let factor = if std_dev > 0.0 { f64::from(fold).sqrt() / std_dev } else { 0.0 };
        for (index, &row) in rows.iter().enumerate() {
            predictions[row as usize] = factor * get_deviation(index);
        }
    }
    let average = fit_slope(sample, treatments, treatments, &residuals.outcomes);
    let [sum, variance] = sum_by_unit(sample, |row| {
        predictions[row] * treatments[row] * residuals.compute_error(row, average)
    });
    Ok(if variance > 0.0 { sum / variance.sqrt() } else { 0.0 })
}
