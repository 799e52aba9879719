//! The model of a numeric outcome that comes before the forests. It gives each row a shift and a
//! scale, and appends the predicted location and log scale to its features.

use super::mean::{MeanScores, RowLocation};
use super::{KnownTerms, MeanModel, ScaleModel, Standardization, TransformedRows};
use crate::Result;
use crate::base::error::ensure;
use crate::data::{BinnedTable, Binning, Feature, RawRows};
use crate::distribution::Support;

#[derive(Clone, Debug)]
pub(crate) struct LocationScaleModel {
    pub mean: MeanModel,
    /// The location, binned as a feature of the scale model and the forests.
    pub location_feature: Feature,
    pub standardization: Standardization,
    /// The mean of |y − shift| / scale over the training rows, before the scale model's factor.
    pub mean_abs_residual: f64,
    pub scale: Option<ScaleModel>,
    /// The mean of the folds' models has a lower squared error than one of them, by about this
    /// fraction of the overfit ratio.
    pub averaging_gain: f64,
    /// The scale model's output is clipped to ± this.
    pub max_log_scale: f64,
}

/// How a row's distribution is moved to the mean that an exposure or offset requires.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum MeanAdjustment {
    Shift,
    ScaleAboutZero,
    ScaleAboutShift,
}

impl LocationScaleModel {
    /// Whether the location is monotonic in some features, which nothing else then reads.
    pub fn is_monotonic(&self) -> bool {
        self.location_feature.is_constrained()
    }

    /// Returns `None` without an exposure or offset. A monotonic model moves a distribution in the same
    /// way as its location does, so that the results are ordered by their means.
    pub fn select_mean_adjustment(&self) -> Option<MeanAdjustment> {
        let is_non_negative = self.mean.constraint?.min_rate.is_some();
        let is_scaled = match (self.mean.power_scale, self.standardization) {
            (None, _) => is_non_negative,
            (Some(scale), Standardization::LocationScale) => scale.power == 1.0,
            (Some(_), _) if is_non_negative => return Some(MeanAdjustment::ScaleAboutShift),
            (Some(_), _) => false,
        };
        Some(if is_scaled { MeanAdjustment::ScaleAboutZero } else { MeanAdjustment::Shift })
    }

    /// Transforms the new rows that `features`, `raw` and `known` hold.
    pub fn transform_rows(
        &self,
        features: BinnedTable,
        raw: RawRows,
        known: &KnownTerms,
    ) -> TransformedRows {
        self.transform_scored_rows(self.mean.predict_scores(&features, raw), features, raw, known)
    }

    /// [`transform_rows`](Self::transform_rows) for rows whose `scores` are already predicted.
    pub fn transform_scored_rows(
        &self,
        scores: MeanScores,
        mut features: BinnedTable,
        raw: RawRows,
        known: &KnownTerms,
    ) -> TransformedRows {
        let locations = self.mean.locate_rows(&scores, known);
        let values = compute_feature_values(&self.mean, scores, &locations, known);
        self.location_feature.append_derived_bins(&mut features, &values);
        let log_scales = self.scale.as_ref().map_or(vec![], |scale| scale.predict(&features, raw));
        let scale_factor = match self.standardization {
            Standardization::LocationScale => {
                (1.0 - self.averaging_gain * self.overfit_ratio()).sqrt()
            }
            _ => 1.0,
        };
        self.build_rows(features, &locations, &log_scales, scale_factor)
    }

    pub(super) fn build_rows(
        &self,
        mut features: BinnedTable,
        locations: &[RowLocation],
        log_scales: &[f64],
        scale_factor: f64,
    ) -> TransformedRows {
        let compute_row = |(row, &location): (usize, &RowLocation)| {
            let [shift, base_scale] = self.standardization.compute_shift_and_scale(location);
            let relative_scale = log_scales.get(row).map_or(1.0, |log_scale| {
                libm::exp(log_scale.clamp(-self.max_log_scale, self.max_log_scale))
            });
            let scale = base_scale * self.mean_abs_residual * relative_scale * scale_factor;
            [shift, scale.clamp(1e-300, 1e160)]
        };
        if let Some(scale) = &self.scale {
            scale.feature.append_derived_bins(&mut features, log_scales);
        }
        let mut rows = TransformedRows::new(features);
        rows.location_scale = locations.iter().enumerate().map(compute_row).collect();
        if self.mean.hurdle.is_some() {
            rows.hurdle_probabilities = locations.iter().map(|row| row.probability).collect();
        }
        if self.mean.constraint.is_some() {
            rows.means = locations.iter().map(|row| row.get_mean()).collect();
        }
        rows
    }

    /// The index in the support of the hurdle's atom, if there is a hurdle.
    pub fn hurdle_atom_index(&self) -> Option<usize> {
        self.mean.hurdle.as_ref().map(|hurdle| hurdle.atom_index)
    }

    /// Returns the derived features, in the order in which they are appended.
    pub fn list_derived_features(&self) -> Vec<Feature> {
        let scale_feature = self.scale.as_ref().map(|scale| &scale.feature);
        std::iter::once(&self.location_feature).chain(scale_feature).cloned().collect()
    }

    pub fn overfit_ratio(&self) -> f64 {
        self.mean.location.overfit_ratio
    }

    pub fn round_count(&self) -> usize {
        self.mean.location.ensembles.round_count()
    }

    pub fn validate(&self, binning: &Binning, support: &Support) -> Result<()> {
        self.standardization.validate()?;
        for (name, value, range) in [
            ("mean_abs_residual", self.mean_abs_residual, 1e-12..=1e9),
            ("averaging_gain", self.averaging_gain, 0.0..=0.5),
            ("max_log_scale", self.max_log_scale, 0.0..=100.0),
        ] {
            ensure!(range.contains(&value), Format, "{name} must be in {range:?}, got {value}");
        }
        let mut bin_counts = binning.get_bin_counts();
        self.mean.validate(&bin_counts, support.atoms.len())?;
        self.location_feature.validate_derived()?;
        bin_counts.push(self.location_feature.bin_count());
        self.scale.iter().try_for_each(|scale| scale.validate(&bin_counts))
    }
}

/// Returns the values of the derived location feature, which rise with y and have no units.
pub(super) fn compute_feature_values(
    model: &MeanModel,
    scores: MeanScores,
    locations: &[RowLocation],
    known: &KnownTerms,
) -> Vec<f64> {
    match known.is_empty() {
        true => scores.location,
        false => locations.iter().map(|row| row.location / model.transform.range).collect(),
    }
}
