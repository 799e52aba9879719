//! Fits a [`MeanModel`]: the hurdle, then the choice of target, then the location model.

use std::borrow::Cow;

use super::data::LocationData;
use super::folds::Folds;
use super::linear::fit_linear_model;
use super::mean::{MeanScores, compute_row_factor};
use super::offset_floor::select_min_offset_fraction;
use super::pilot::{PilotFits, compute_pilot_loss, find_dominant_loss};
use super::rare_segments::find_segment_rows;
use super::stack::LocationFit;
use super::{
    FeatureGains, HurdleModel, LocationModel, MeanConstraint, MeanModel, Nonlinearity,
    NumericTargets, TargetTransform, TrainingFeatures,
};
use crate::boosting::BoostingDataset;
use crate::data::Sample;
use crate::data::monotonic::has_constraints;
use crate::loss::Loss;
use crate::outcome::{DistinctValues, MAX_OUTLIER_FRACTION};
use crate::{Result, Run, math};

/// A target with less skewness is not transformed.
const MIN_SKEWNESS: f64 = 0.3;
/// Above this skewness, the default transform is the square root.
const SQRT_SKEWNESS: f64 = 0.7;
/// Another transform must gain this many nats per row, since the scale model makes up for less.
const MIN_TRANSFORM_GAIN: f64 = 0.3;
/// Under an exposure or offset, more distant rows than this are a segment and not outliers.
const MAX_CONSTRAINED_OUTLIERS: usize = 4;
/// Under an exposure or offset, the mean is at least this fraction of the average.
const MIN_RATE_FRACTION: f64 = 1e-3;

/// Everything about a mean model but its location model, which can be fitted more than once.
pub(super) struct MeanTrainer<'a> {
    features: TrainingFeatures<'a>,
    targets: NumericTargets<'a>,
    hurdle: Option<HurdleModel>,
    hurdle_scores: Vec<f64>,
    hurdle_gains: FeatureGains,
    transform: TargetTransform,
    loss: Loss,
    /// The location model's target and weights.
    target: Vec<f64>,
    sample: Cow<'a, Sample>,
    /// Excludes outliers and, unless there is an offset, the hurdle's atom.
    pub folds: Folds,
}

#[derive(Clone)]
pub(super) struct MeanFit {
    pub model: MeanModel,
    /// Out of fold.
    pub scores: MeanScores,
    pub gains: FeatureGains,
}

impl<'a> MeanTrainer<'a> {
    /// Fits the hurdle and chooses the target, and also returns what that choice has fitted to it.
    /// Returns `None` if there is nothing to fit.
    pub fn new(
        features: TrainingFeatures<'a>,
        targets: NumericTargets<'a>,
        is_count: bool,
        allows_hurdle: bool,
        mut folds: Folds,
        run: &Run,
    ) -> Result<Option<(Self, PilotFits)>> {
        let NumericTargets { y, known, support, sample } = targets;
        let (mut hurdle, mut hurdle_scores, mut hurdle_gains) = Default::default();
        let atom_index = HurdleModel::select_atom(targets, &folds).filter(|&index| {
            // Without known terms, the forests handle an atom whose hurdle cannot be monotonic.
            let is_usable = match known.is_empty() {
                true => {
                    !has_constraints(features.schema)
                        || HurdleModel::find_direction(index, targets) != 0
                }
                false => support.atoms[index] == 0.0,
            };
            allows_hurdle && !is_count && is_usable
        });
        if let Some(index) = atom_index {
            let fit = HurdleModel::fit(index, features, targets, &folds, run)?;
            (hurdle, hurdle_scores, hurdle_gains) = (Some(fit.model), fit.scores, fit.gains);
            if known.offsets.is_none() {
                folds.try_exclude_rows(|row| y[row] == support.atoms[index]);
            }
        }
        // The target is y per unit of each row's factor, and a row with more units counts for more.
        let get_factor = |row| match known.offsets {
            Some(_) => known.get_exposure(row),
            None => compute_row_factor(Option::as_ref(&hurdle), &hurdle_scores, known, row)[1],
        };
        let factors: Vec<f64> = (0..y.len()).map(get_factor).collect();
        let get_offset = |row: usize| known.offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
        let rates: Vec<f64> = (0..y.len())
            .map(|row| (y[row] / factors[row] - get_offset(row)).clamp(-1e155, 1e155))
            .collect();
        let sample = match known.exposures {
            Some(_) => Cow::Owned(sample.multiply_weights(&factors)),
            None => Cow::Borrowed(sample),
        };
        let collect_values = |folds: &Folds| {
            DistinctValues::from_included_rows(&rates, sample.weights(), |row| {
                folds.is_included(row)
            })
        };
        let mut values = collect_values(&folds);
        let [low, high] = values.find_weighted_inlier_range();
        let is_distant = |row: usize| folds.is_included(row) && !(low..=high).contains(&rates[row]);
        let distant_rows: Vec<u32> =
            (0..y.len() as u32).filter(|&row| is_distant(row as usize)).collect();
        let is_segment = find_segment_rows(features.bins, &distant_rows);
        let is_outlier = |row: usize| !(low..=high).contains(&rates[row]) && !is_segment[row];
        let outlier_count =
            (0..y.len()).filter(|&row| folds.is_included(row) && is_outlier(row)).count();
        // No forest corrects a constrained mean, so it must fit a rare segment too, unclipped.
        let max_outlier_count = match known.is_empty() {
            true => (MAX_OUTLIER_FRACTION * folds.included_row_count() as f64).ceil() as usize,
            false if is_count => 0,
            false => MAX_CONSTRAINED_OUTLIERS,
        };
        if (1..=max_outlier_count).contains(&outlier_count) && folds.try_exclude_rows(is_outlier) {
            values = collect_values(&folds);
        }
        let is_clipped = known.is_empty() && !is_segment.contains(&true);
        let identity = match TargetTransform::fit_identity(&values, is_clipped) {
            Some(identity) => identity,
            None if hurdle.is_none() && known.is_empty() => return Ok(None),
            None => TargetTransform::from_constant(values.values[0]),
        };
        let mut trainer = Self {
            features,
            targets,
            hurdle,
            hurdle_scores,
            hurdle_gains,
            transform: identity,
            loss: Loss::Squared,
            target: vec![],
            sample,
            folds,
        };
        let pilot = trainer.select_target(&rates, &values, is_count, run)?;
        trainer.target = rates.iter().map(|&rate| trainer.transform.apply(rate)).collect();
        if trainer.loss == Loss::Gamma {
            // Rows of the hurdle's atom are excluded, but their loss is evaluated.
            trainer.target.iter_mut().for_each(|target| *target = target.max(1e-30));
        }
        Ok(Some((trainer, pilot)))
    }

    /// Sets the transform and the loss.
    fn select_target(
        &mut self,
        rates: &[f64],
        values: &DistinctValues,
        is_count: bool,
        run: &Run,
    ) -> Result<PilotFits> {
        let (identity, known, mut pilot) =
            (self.transform, self.targets.known, PilotFits::default());
        let mean_rate = values.compute_mean(|rate| rate);
        let can_use_log_link =
            known.offsets.is_none() && values.values[0] >= 0.0 && mean_rate.is_normal();
        if is_count && can_use_log_link {
            (self.transform, self.loss) =
                (TargetTransform::from_log_link(mean_rate), Loss::Poisson);
            return Ok(pilot);
        }
        if known.is_empty() || can_use_log_link {
            (self.transform, pilot) = self.select_transform(rates, values, run)?;
        }
        if !known.is_empty() && self.transform.nonlinearity != Nonlinearity::Identity {
            // A transformed target gives a biased mean; a link does not.
            pilot = PilotFits::default();
            let mean_rate = self.folds.compute_mean(&self.sample, |row| rates[row]);
            if mean_rate.is_normal() {
                self.transform = TargetTransform::from_log_link(mean_rate);
                self.loss = if values.values[0] > 0.0 { Loss::Gamma } else { Loss::Poisson };
            } else {
                self.transform = identity;
            }
        }
        Ok(pilot)
    }

    /// Returns the square root for a skewed target and else the identity, unless a pilot's normal
    /// likelihood of y (Box and Cox) is clearly higher under the other of them or the logarithm.
    fn select_transform(
        &self,
        rates: &[f64],
        values: &DistinctValues,
        run: &Run,
    ) -> Result<(TargetTransform, PilotFits)> {
        let identity = self.transform;
        let skewness = values.compute_mean(|rate| identity.apply(rate).powi(3));
        if skewness < MIN_SKEWNESS {
            return Ok((identity, PilotFits::default()));
        }
        let candidates = std::iter::once(identity).chain(identity.list_concave_transforms(values));
        let losses = run.map(candidates.enumerate(), |(index, transform)| {
            let target = rates.iter().map(|&rate| transform.apply(rate)).collect();
            let data = self.build_data(target, Cow::Borrowed(&self.sample));
            let pilot_loss = compute_pilot_loss(&data, &self.folds)?;
            // Trees alone would prefer a concave transform of a precise linear signal.
            let linear = if index == 0 { fit_linear_model(&data, &self.folds, run)? } else { None };
            let error = linear
                .as_ref()
                .and_then(|fit| {
                    find_dominant_loss(&data, &fit.out_of_fold, pilot_loss, &self.folds)
                })
                .unwrap_or(pilot_loss);
            let get_slope = |rate| transform.invert(transform.apply(rate))[1] / identity.range;
            let loss = 0.5 * libm::log(error.max(1e-30))
                + values.compute_mean(|rate| libm::log(get_slope(rate)));
            let is_default = index == usize::from(skewness > SQRT_SKEWNESS);
            let pilot = PilotFits { loss: Some(pilot_loss), linear };
            Ok((loss - if is_default { MIN_TRANSFORM_GAIN } else { 0.0 }, (transform, pilot)))
        })?;
        Ok(losses
            .into_iter()
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .map_or((identity, PilotFits::default()), |best| best.1))
    }

    fn build_data<'d>(&'d self, y: Cow<'d, [f64]>, sample: Cow<'d, Sample>) -> LocationData<'d> {
        let TrainingFeatures { bins, raw, schema } = self.features;
        let dataset = BoostingDataset {
            features: Cow::Borrowed(bins),
            y,
            ranges: None,
            offsets: None,
            sample,
        };
        LocationData { loss: self.loss, dataset, raw, schema }
    }

    pub fn has_squared_loss(&self) -> bool {
        self.loss == Loss::Squared
    }

    /// Fits the location model. `precisions` multiply the rows' weights, and are at least 1.
    /// `pilot` must have been fitted with the same weights.
    pub fn fit(&self, precisions: Option<&[f64]>, pilot: PilotFits, run: &Run) -> Result<MeanFit> {
        let sample = match precisions {
            Some(precisions) => Cow::Owned(self.sample.scale_weights(precisions)),
            None => Cow::Borrowed(&*self.sample),
        };
        let data = self.build_data(Cow::Borrowed(&self.target), sample);
        let LocationFit { model: location, scores, gains } =
            LocationModel::fit_after_pilot(&data, pilot, &self.folds, run)?;
        let (hurdle, transform) = (self.hurdle.clone(), self.transform);
        let mut model =
            MeanModel { hurdle, transform, location, constraint: None, power_scale: None };
        let scores = MeanScores { location: scores, hurdle: self.hurdle_scores.clone() };
        if !self.targets.known.is_empty() {
            self.constrain_model(&mut model, &scores);
        }
        Ok(MeanFit { model, scores, gains: gains.merge_location_gains(&self.hurdle_gains) })
    }

    fn constrain_model(&self, model: &mut MeanModel, scores: &MeanScores) {
        let NumericTargets { y, known, support, sample } = self.targets;
        let is_non_negative = support.lower.is_some_and(|lower| lower >= 0.0);
        let min_rate = is_non_negative.then(|| match self.loss {
            Loss::Squared => {
                let rate =
                    self.folds.compute_mean(&self.sample, |row| y[row] / known.get_exposure(row));
                (MIN_RATE_FRACTION * rate).clamp(0.0, 1e150)
            }
            _ => 0.0,
        });
        let mut constraint =
            MeanConstraint { min_rate, min_offset_fraction: None, scale_power: 0.0 };
        model.constraint = Some(constraint);
        let is_atom = |row: usize| model.hurdle.is_some() && y[row] == 0.0;
        let is_included: Vec<bool> =
            (0..y.len()).map(|row| self.folds.is_included(row) || is_atom(row)).collect();
        model.balance_total(scores, self.targets, |row| is_included[row]);
        if is_non_negative && known.offsets.is_some() {
            let fraction = select_min_offset_fraction(
                self.targets,
                &model.locate_rows(scores, known),
                &is_included,
            );
            constraint.min_offset_fraction = (fraction > 0.0).then_some(fraction);
            model.constraint = Some(constraint);
            model.balance_total(scores, self.targets, |row| is_included[row]);
        }

        // A sum of independent parts has power ½, and a rate that varies between rows has power 1.
        let locations = model.locate_rows(scores, known);
        let get_point = |row: usize| {
            let [_, factor] = compute_row_factor(model.hurdle.as_ref(), &scores.hurdle, known, row);
            let residual = ((y[row] - locations[row].location) / locations[row].slope).abs();
            [libm::log(factor), libm::log(residual), sample.get_weight(row)]
        };
        let rows = (0..y.len()).filter(|&row| self.folds.is_included(row));
        let fit = math::fit_slope(rows.map(get_point).filter(|point| point[1].is_finite()));
        let scale_power = fit.map_or(0.5, |fit| (16.0 * fit.slope.clamp(0.0, 1.0)).round() / 16.0);
        model.constraint = Some(MeanConstraint { scale_power, ..constraint });
    }
}
