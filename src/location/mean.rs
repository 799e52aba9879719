//! The model of where a numeric outcome lies: a hurdle, a location model and the known terms.

use super::hurdle::HurdleRow;
use super::{HurdleModel, KnownTerms, LocationModel, NumericTargets, PowerScale, TargetTransform};
use crate::Result;
use crate::base::error::ensure;
use crate::data::{BinnedTable, RawRows};

const MAX_ABS_LOCATION: f64 = 1e160;

#[derive(Clone, Debug)]
pub(crate) struct MeanModel {
    pub hurdle: Option<HurdleModel>,
    pub transform: TargetTransform,
    pub location: LocationModel,
    /// Set if the model has an exposure or an offset, and so determines each row's mean exactly.
    pub constraint: Option<MeanConstraint>,
    /// Under monotonic constraints, this replaces the transform's slope as the unit of the residual.
    pub power_scale: Option<PowerScale>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MeanConstraint {
    /// The lower limit of the mean per unit of exposure, if the outcome cannot be negative.
    pub min_rate: Option<f64>,
    /// That mean is also at least this fraction of the offset.
    pub min_offset_fraction: Option<f64>,
    /// The residuals' scale is proportional to this power of the exposure.
    pub scale_power: f64,
}

/// The outputs of the location model and of the hurdle (empty without one), for some rows.
#[derive(Clone, Default)]
pub(crate) struct MeanScores {
    pub location: Vec<f64>,
    pub hurdle: Vec<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct RowLocation {
    /// The location in y's units, given a value other than the hurdle's atom.
    pub location: f64,
    /// The unit of the residual before the scale model: y's derivative with respect to the score.
    pub slope: f64,
    /// The probability of a value other than the hurdle's atom.
    pub probability: f64,
}

impl RowLocation {
    /// The hurdle of a model with a [`MeanConstraint`] is at 0.
    pub fn get_mean(self) -> f64 {
        self.location * self.probability
    }
}

/// Returns a row's hurdle probability, and the factor by which its location exceeds the transformed
/// score plus offset. That sum is a mean per event if the hurdle has events, and else per exposure.
pub(super) fn compute_row_factor(
    hurdle: Option<&HurdleModel>,
    hurdle_scores: &[f64],
    known: &KnownTerms,
    row: usize,
) -> [f64; 2] {
    let exposure = known.get_exposure(row);
    let Some(hurdle) = hurdle else { return [1.0, exposure] };
    let HurdleRow { probability, event_count } = hurdle.evaluate_row(hurdle_scores[row], exposure);
    let factor = match (&known.offsets, hurdle.reference_exposure) {
        // An offset is part of the unconditional mean.
        (Some(_), _) => exposure / probability,
        (None, Some(_)) => event_count,
        (None, None) => exposure,
    };
    [probability, factor]
}

impl MeanModel {
    pub fn predict_scores(&self, features: &BinnedTable, raw: RawRows) -> MeanScores {
        let hurdle =
            self.hurdle.as_ref().map_or(vec![], |hurdle| hurdle.model.predict(features, raw));
        MeanScores { location: self.location.predict(features, raw), hurdle }
    }

    pub(super) fn locate_rows(&self, scores: &MeanScores, known: &KnownTerms) -> Vec<RowLocation> {
        let locate_row = |(row, &score): (usize, &f64)| {
            let [probability, factor] =
                compute_row_factor(self.hurdle.as_ref(), &scores.hurdle, known, row);
            let ([mut value, slope], mut slope_factor) = (self.transform.invert(score), factor);
            if let Some(MeanConstraint { min_rate, min_offset_fraction, scale_power }) =
                self.constraint
            {
                let offset = known.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
                value += offset;
                value = min_offset_fraction.map_or(value, |fraction| value.max(fraction * offset));
                value = min_rate.map_or(value, |min_rate| value.max(min_rate));
                slope_factor = libm::pow(factor, scale_power);
            }
            let [location, slope] = [value * factor, slope * slope_factor]
                .map(|value| value.clamp(-MAX_ABS_LOCATION, MAX_ABS_LOCATION));
            let slope = self
                .power_scale
                .map_or(slope, |scale| scale.evaluate(location, known.get_exposure(row)));
            RowLocation { location, slope, probability }
        };
        scores.location.iter().enumerate().map(locate_row).collect()
    }

    /// Shifts the level of a constrained model so that the means of the rows where
    /// `is_included(row)` sum to their outcomes.
    pub(super) fn balance_total(
        &mut self,
        scores: &MeanScores,
        targets: NumericTargets,
        is_included: impl Fn(usize) -> bool,
    ) {
        let NumericTargets { y, known, sample, .. } = targets;
        let [mut actual, mut expected, mut total_factor] = [0.0; 3];
        for (row, location) in self.locate_rows(scores, known).into_iter().enumerate() {
            let [probability, factor] =
                compute_row_factor(self.hurdle.as_ref(), &scores.hurdle, known, row);
            let weight = if is_included(row) { sample.get_weight(row) } else { 0.0 };
            actual += weight * y[row];
            expected += weight * location.get_mean();
            total_factor += weight * probability * factor;
        }
        let [actual, expected] = [actual, expected].map(|total| total / total_factor);
        let mut transform = self.transform;
        transform.shift_level(actual, expected);
        if transform.validate().is_ok() {
            self.transform = transform;
        }
    }

    pub(super) fn validate(&self, bin_counts: &[usize], atom_count: usize) -> Result<()> {
        self.transform.validate()?;
        self.power_scale.iter().try_for_each(PowerScale::validate)?;
        self.hurdle.iter().try_for_each(|hurdle| hurdle.validate(bin_counts, atom_count))?;
        if let Some(MeanConstraint { min_rate, min_offset_fraction, scale_power }) = self.constraint
        {
            let fraction = min_offset_fraction.unwrap_or(0.0);
            let is_valid = (0.0..=1.0).contains(&fraction);
            ensure!(is_valid, Format, "min_offset_fraction must be in [0, 1], got {fraction}");
            let is_valid = (0.0..=1.0).contains(&scale_power);
            ensure!(is_valid, Format, "scale_power must be in [0, 1], got {scale_power}");
            let min_rate = min_rate.unwrap_or(0.0);
            let is_valid = (0.0..MAX_ABS_LOCATION).contains(&min_rate);
            ensure!(is_valid, Format, "min_rate must be in [0, 1e160), got {min_rate}");
        }
        self.location.validate(bin_counts)
    }
}
