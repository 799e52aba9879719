//! Refits, from new rows, what the forests' leaves do not determine: the hurdle's intercept, and the
//! level of a constrained mean.

use super::mean::MeanScores;
use super::{LocationScaleModel, NumericTargets, Standardization, TargetTransform};
use crate::math::{Pooling, estimate_design_effect};

/// The parameters that [`LocationScaleModel::refit_level`] changes.
#[derive(Clone, Copy)]
pub(crate) struct ModelLevel {
    hurdle_intercept: f64,
    transform: TargetTransform,
}

impl LocationScaleModel {
    pub fn has_level(&self) -> bool {
        self.mean.hurdle.is_some() || self.mean.constraint.is_some()
    }

    pub fn get_level(&self) -> ModelLevel {
        let hurdle_intercept = self.mean.hurdle.as_ref().map_or(0.0, |hurdle| hurdle.intercept);
        ModelLevel { hurdle_intercept, transform: self.mean.transform }
    }

    pub fn set_level(&mut self, level: ModelLevel) {
        self.mean.hurdle.iter_mut().for_each(|hurdle| hurdle.intercept = level.hurdle_intercept);
        self.mean.transform = level.transform;
    }

    /// Refits the level to `targets`, whose rows have these `scores`. It is shrunk toward a fit whose
    /// forests counted `forest_weight`, which is 0 for an estimate from `targets` alone.
    pub fn refit_level(
        &mut self,
        scores: &MeanScores,
        targets: NumericTargets,
        forest_weight: f64,
    ) {
        let NumericTargets { y, known, support, sample } = targets;
        let mut locations = self.mean.locate_rows(scores, known);
        let new_weight = sample.compute_total_weight();
        // The forests do not count the rows at the hurdle's atom.
        let counted_weight: f64 =
            (0..y.len()).map(|row| sample.get_weight(row) * locations[row].probability).sum();
        let fitted_weight =
            forest_weight * (new_weight / counted_weight.max(f64::MIN_POSITIVE)).min(1e30);
        let residuals: Vec<f64> =
            y.iter().zip(&locations).map(|(y, row)| y - row.get_mean()).collect();
        let design_effect = estimate_design_effect(&residuals);
        let pooling = Pooling { fitted_weight, new_weight, design_effect, new_row_count: y.len() };

        if let Some(hurdle) = &mut self.mean.hurdle {
            let (atom, fitted_intercept) = (support.atoms[hurdle.atom_index], hurdle.intercept);
            let fraction = pooling.shrink_change(compute_chi_squared(targets, |row| {
                let probability = locations[row].probability;
                [
                    f64::from(u8::from(y[row] != atom)) - probability,
                    probability * (1.0 - probability),
                ]
            }));
            hurdle.refit_intercept(&scores.hurdle, targets);
            hurdle.intercept += (1.0 - fraction) * (fitted_intercept - hurdle.intercept);
            locations = self.mean.locate_rows(scores, known);
        }
        if self.mean.constraint.is_some() {
            let is_count = matches!(self.standardization, Standardization::Count { .. });
            let fraction = pooling.shrink_change(compute_chi_squared(targets, |row| {
                let (mean, location) = (locations[row].get_mean(), locations[row].location);
                // The variance of the hurdle alone, and that of a Poisson count.
                [y[row] - mean, mean * (location - mean) + if is_count { mean } else { 0.0 }]
            }));
            let shrink_outcome =
                |row: usize| y[row] + (1.0 - fraction) * (locations[row].get_mean() - y[row]);
            let y = &(0..y.len()).map(shrink_outcome).collect::<Vec<f64>>();
            self.mean.balance_total(scores, NumericTargets { y, ..targets }, |_| true);
        }
    }
}

/// Returns the χ² statistic of the weighted sum of residuals. `get_residual(row)` returns a row's
/// residual and a lower bound on its variance, which the residuals understate if events are rare.
fn compute_chi_squared(targets: NumericTargets, get_residual: impl Fn(usize) -> [f64; 2]) -> f64 {
    let [mut total, mut empirical_variance, mut min_variance] = [0.0; 3];
    for row in 0..targets.y.len() {
        let ([residual, variance], weight) = (get_residual(row), targets.sample.get_weight(row));
        total += weight * residual;
        empirical_variance += (weight * residual).powi(2);
        min_variance += weight * weight * variance;
    }
    total * total / empirical_variance.max(min_variance)
}
