//! The outcome's mean at any treatment t: control(x) + t · effect(x).
//!
//! Its effect is only a first guess, which keeps the treatment's noise out of the other term.

use super::regression::{compute_mean, fit_slope, subtract_scaled};
use crate::Result;
use crate::data::{BinnedTable, RawRows};
use crate::location::{CrossFittedMean, MeanFitter, MeanTarget};

#[derive(Clone, Debug)]
pub(crate) struct OutcomeModel {
    /// The mean in the larger of two arms, or at a continuous treatment of 0.
    pub baseline: CrossFittedMean,
    pub contrast: Contrast,
}

#[derive(Clone, Debug)]
pub(crate) enum Contrast {
    /// The constant effect of a continuous treatment.
    Slope(f64),
    /// The smaller arm's mean is a blend of `direct` and of the baseline plus `difference`. The
    /// latter is better where the effect is simpler than the outcome (Künzel et al.'s X-learner).
    Arm {
        is_treated: bool,
        direct: Box<CrossFittedMean>,
        difference: Box<CrossFittedMean>,
        difference_weight: f64,
    },
}

/// The outputs of an [`OutcomeModel`] for some rows.
pub(super) struct OutcomeMeans {
    pub controls: Vec<f64>,
    pub effects: Vec<f64>,
}

impl OutcomeModel {
    /// Fits a model for each arm of `treatments`, which are 0 or 1. Also returns the training rows'
    /// out-of-fold outputs.
    pub(super) fn fit_arms(
        fitter: MeanFitter,
        y: &[f64],
        treatments: &[f64],
    ) -> Result<(Self, OutcomeMeans)> {
        let is_treated = 2.0 * treatments.iter().sum::<f64>() <= treatments.len() as f64;
        let is_in_smaller_arm = |row: usize| (treatments[row] > 0.0) == is_treated;
        let (baseline, baselines) =
            fitter.fit(y, MeanTarget::Real, &|row| !is_in_smaller_arm(row))?;
        let (direct, directs) = fitter.fit(y, MeanTarget::Real, &is_in_smaller_arm)?;
        let excesses = subtract_scaled(y, 1.0, &baselines);
        let (difference, differences) =
            fitter.fit(&excesses, MeanTarget::Real, &is_in_smaller_arm)?;

        let get_disagreement = |row: usize| match is_in_smaller_arm(row) {
            true => baselines[row] + differences[row] - directs[row],
            false => 0.0,
        };
        let disagreements: Vec<f64> = (0..y.len()).map(get_disagreement).collect();
        let residuals = fitter.clip_outliers(&subtract_scaled(y, 1.0, &directs));
        let difference_weight =
            fit_slope(fitter.sample, &disagreements, &disagreements, &residuals).clamp(0.0, 1.0);
        let means = blend_arms(baselines, &directs, &differences, difference_weight, is_treated);
        let (direct, difference) = (Box::new(direct), Box::new(difference));
        let contrast = Contrast::Arm { is_treated, direct, difference, difference_weight };
        Ok((Self { baseline, contrast }, means))
    }

    /// Fits a model with a constant effect of `treatments`, whose residuals are
    /// `treatment_residuals`. Also returns the training rows' out-of-fold outputs.
    pub(super) fn fit_slope(
        fitter: MeanFitter,
        y: &[f64],
        treatments: &[f64],
        treatment_residuals: &[f64],
    ) -> Result<(Self, OutcomeMeans)> {
        // Only the residual is independent of the confounders, so it is the instrument.
        let mean_residual = compute_mean(fitter.sample, |row| treatment_residuals[row]);
        let instrument: Vec<f64> = treatment_residuals.iter().map(|t| t - mean_residual).collect();
        let slope = fit_slope(fitter.sample, &instrument, treatments, &fitter.clip_outliers(y));
        let untreated = subtract_scaled(y, slope, treatments);
        let (baseline, controls) = fitter.fit(&untreated, MeanTarget::Real, &|_| true)?;
        let means = OutcomeMeans { controls, effects: vec![slope; y.len()] };
        Ok((Self { baseline, contrast: Contrast::Slope(slope) }, means))
    }

    /// Returns the outputs for the new rows that `bins` and `raw` both hold.
    pub(super) fn predict(&self, bins: &BinnedTable, raw: RawRows) -> OutcomeMeans {
        let baselines = self.baseline.predict(bins, raw);
        match self.contrast {
            Contrast::Slope(slope) => {
                OutcomeMeans { effects: vec![slope; baselines.len()], controls: baselines }
            }
            Contrast::Arm { is_treated, ref direct, ref difference, difference_weight } => {
                let [directs, differences] =
                    [direct, difference].map(|model| model.predict(bins, raw));
                blend_arms(baselines, &directs, &differences, difference_weight, is_treated)
            }
        }
    }

    pub(super) fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        if let Contrast::Arm { direct, difference, .. } = &self.contrast {
            direct.validate(bin_counts)?;
            difference.validate(bin_counts)?;
        }
        self.baseline.validate(bin_counts)
    }
}

fn blend_arms(
    baselines: Vec<f64>,
    directs: &[f64],
    differences: &[f64],
    difference_weight: f64,
    is_smaller_arm_treated: bool,
) -> OutcomeMeans {
    let blend_row = |(row, baseline): (usize, f64)| {
        let direct_excess = directs[row] - baseline;
        let excess = direct_excess + difference_weight * (differences[row] - direct_excess);
        if is_smaller_arm_treated { (baseline, excess) } else { (baseline + excess, -excess) }
    };
    let (controls, effects) = baselines.into_iter().enumerate().map(blend_row).unzip();
    OutcomeMeans { controls, effects }
}
