//! A first model of how the effect varies, which the honest forest then corrects.
//!
//! Averages over leaves flatten slopes and sharp features, which the location model keeps. It gives
//! two candidates: the difference between the arms' models, and a fit to the residuals (Nie and
//! Wager's R-learner). The R-loss Σ w·(y − m − (t − e)·τ)² blends them, and shrinks the blend.

use super::OutcomeModel;
use super::estimand::compute_ratio_labels;
use super::nuisance::NuisanceFit;
use super::regression::{compute_mean, fit_shrunk_slope, fit_slope, subtract_scaled};
use crate::Result;
use crate::data::{BinnedTable, RawRows};
use crate::location::{CrossFittedMean, MeanFitter, MeanTarget};

/// Early stopping shrinks a model, so its best multiple can exceed 1, but not by much.
const MAX_SCALE: f64 = 1.25;

/// effect = `intercept` + `direct_weight` · `direct` + `arm_weight` · the outcome model's effect.
#[derive(Clone, Debug)]
pub(crate) struct BaseEffect {
    pub direct: CrossFittedMean,
    pub intercept: f64,
    pub direct_weight: f64,
    pub arm_weight: f64,
}

impl BaseEffect {
    /// Returns the model, and each training row's out-of-fold effect.
    pub(super) fn fit(fitter: MeanFitter, nuisance: &NuisanceFit) -> Result<(Self, Vec<f64>)> {
        let (sample, arm_effects) = (fitter.sample, &nuisance.effects);
        let treatments = &nuisance.residuals.treatments;
        let labels = compute_ratio_labels(&nuisance.residuals.outcomes, treatments, sample);
        let weighted = MeanFitter { sample: &labels.sample, ..fitter };
        let (direct, direct_effects) = weighted.fit(&labels.values, MeanTarget::Real, &|_| true)?;

        let outcomes = fitter.clip_outliers(&nuisance.residuals.outcomes);
        let average = fit_slope(sample, treatments, treatments, &outcomes);
        let errors = subtract_scaled(&outcomes, average, treatments);
        // A candidate's mean, and how its deviation from that mean would move each outcome.
        let center_effects = |effects: &[f64]| -> (f64, Vec<f64>) {
            let mean = compute_mean(&labels.sample, |row| effects[row]);
            (mean, effects.iter().zip(treatments).map(|(effect, t)| t * (effect - mean)).collect())
        };
        let (direct_mean, direct_terms) = center_effects(&direct_effects);
        let (arm_mean, arm_terms) = center_effects(arm_effects);
        let disagreements = subtract_scaled(&arm_terms, 1.0, &direct_terms);
        let direct_errors = subtract_scaled(&errors, 1.0, &direct_terms);
        let arm_share = match nuisance.model.is_binary() {
            true => fit_shrunk_slope(sample, &disagreements, &direct_errors, 0.5).clamp(0.0, 1.0),
            false => 0.0,
        };
        let blended_terms = subtract_scaled(&direct_terms, -arm_share, &disagreements);
        let scale = fit_shrunk_slope(sample, &blended_terms, &errors, 0.0).clamp(0.0, MAX_SCALE);

        let (direct_weight, arm_weight) = (scale * (1.0 - arm_share), scale * arm_share);
        let intercept = average - direct_weight * direct_mean - arm_weight * arm_mean;
        let model = Self { direct, intercept, direct_weight, arm_weight };
        let effects = model.blend_effects(&direct_effects, arm_effects);
        Ok((model, effects))
    }

    /// Returns the effects of the new rows that `bins` and `raw` both hold.
    pub(super) fn predict(
        &self,
        outcome: &OutcomeModel,
        bins: &BinnedTable,
        raw: RawRows,
    ) -> Vec<f64> {
        let create_zeros = || vec![0.0; bins.row_count()];
        let direct_effects = (self.direct_weight != 0.0).then(|| self.direct.predict(bins, raw));
        let arm_effects = (self.arm_weight != 0.0).then(|| outcome.predict(bins, raw).effects);
        self.blend_effects(
            &direct_effects.unwrap_or_else(create_zeros),
            &arm_effects.unwrap_or_else(create_zeros),
        )
    }

    fn blend_effects(&self, direct_effects: &[f64], arm_effects: &[f64]) -> Vec<f64> {
        let blend_row =
            |(direct, arm)| self.intercept + self.direct_weight * direct + self.arm_weight * arm;
        direct_effects.iter().copied().zip(arm_effects.iter().copied()).map(blend_row).collect()
    }
}
