//! The scale model: a gamma regression of the absolute residual, so its score is a log scale.

use std::borrow::Cow;

use super::blend::Blend;
use super::cells::average_cell_values;
use super::data::LocationData;
use super::folds::Folds;
use super::gaussian_process::{ProcessContext, add_gaussian_process};
use super::learner::{apply_learners, validate_learners};
use super::linear::fit_linear_model;
use super::schedule::BoostingSchedule;
use super::stack::{add_scaled, apportion_gain};
use super::transform::quantize_target;
use super::{CrossFit, FoldEnsembles, TrainingFeatures, WeightedLearner};
use crate::base::error::ensure;
use crate::boosting::BoostingDataset;
use crate::data::{BinnedTable, Feature, RawRows, Sample};
use crate::learners::linear::LinearModel;
use crate::loss::Loss;
use crate::{Result, Run, math};

/// Absolute residuals, which have mean 1, are capped at this, or at this multiple of the
/// `MIN_SEGMENT_ROWS`th largest.
const MAX_RESIDUAL: f64 = 20.0;
/// The gamma loss needs a positive target, so this is added to each residual: less where the
/// smallest residuals show a segment with a far smaller scale.
const RESIDUAL_OFFSET: f64 = 0.05;
const LOW_SCALE_FACTOR: f64 = 1.5;
const MIN_RESIDUAL_OFFSET: f64 = 1e-7;
const MIN_SEGMENT_ROWS: usize = 20;
/// A scale model that gains fewer nats per row is discarded.
const MIN_GAIN: f64 = 0.002;
/// The trees start from a linear model if that gains this many nats per row.
const MIN_LINEAR_GAIN: f64 = 0.02;
const CALIBRATION_STEP_COUNT: usize = 3;
const DERIVED_BIN_COUNT: usize = 64;

/// log scale = intercept + slope · (linear + trees).
#[derive(Clone, Debug)]
pub(crate) struct ScaleModel {
    pub linear: Option<LinearModel>,
    pub ensembles: FoldEnsembles,
    /// Applied in order to the trees' score.
    pub learners: Vec<WeightedLearner>,
    /// `[intercept, slope]`, fitted out of fold. Early stopping and the residuals' offset understate
    /// large differences in scale, and a slope above 1 restores them.
    pub calibration: [f64; 2],
    /// The log scale, binned as a feature of the forests.
    pub feature: Feature,
}

impl ScaleModel {
    /// Fits `abs_residuals`, which have mean 1. The last of `features` is the derived location, which
    /// has no unbinned values. The feature gains are in nats per row. Returns `None` if the scale
    /// does not vary.
    pub(super) fn fit(
        features: TrainingFeatures,
        abs_residuals: Vec<f64>,
        sample: &Sample,
        folds: &Folds,
        run: &Run,
    ) -> Result<Option<CrossFit<Self>>> {
        let TrainingFeatures { bins, raw, schema } = features;
        let (residuals, offset) = cap_residuals(abs_residuals, folds);
        let dataset = BoostingDataset {
            features: Cow::Borrowed(bins),
            y: residuals.iter().map(|residual| quantize_target(residual + offset)).collect(),
            ranges: None,
            offsets: None,
            sample: Cow::Borrowed(sample),
        };
        let data =
            LocationData { loss: Loss::Gamma, dataset, raw, schema: &schema[..schema.len() - 1] };
        let compute_loss = |scores: &[f64]| data.compute_mean_loss(folds, |row| scores[row]);
        let initial_loss = data.compute_constant_loss(folds);
        let linear = fit_linear_model(&data, folds, run)?
            .map(|fit| (initial_loss - compute_loss(&fit.out_of_fold), fit))
            .filter(|&(nats, _)| nats > MIN_LINEAR_GAIN);
        let mut feature_gains = vec![0.0; schema.len()];
        let (dataset, linear_nats) = match &linear {
            Some((nats, fit)) => {
                apportion_gain(&mut feature_gains, *nats, &fit.feature_gains);
                (data.build_residual_dataset(&fit.out_of_fold, folds).0, *nats)
            }
            None => (data.borrow_dataset(), 0.0),
        };
        let schedule = BoostingSchedule::for_scale(folds.included_row_count());
        let (trees, losses) = FoldEnsembles::fit(&dataset, schema, schedule, folds, run)?;
        let tree_nats = losses.initial - losses.validation;
        if linear_nats + tree_nats < MIN_GAIN {
            return Ok(None);
        }
        apportion_gain(&mut feature_gains, tree_nats, &trees.feature_gains);
        let mut blend = Blend::new(&dataset, Loss::Gamma, trees.out_of_fold, folds);
        let context = ProcessContext {
            budget: folds.budget.scale_process,
            data: &data,
            linear: linear.as_ref().map(|(_, fit)| fit),
            residual_scale: 1.0,
            feature_gains: &feature_gains,
            tree_gain: linear_nats + tree_nats,
        };
        add_gaussian_process(context, &mut blend, folds, run)?;
        let (learners, mut log_scales) = blend.into_learners();
        if let Some((_, fit)) = &linear {
            log_scales = add_scaled(log_scales, 1.0, &fit.out_of_fold);
        }
        let calibration = fit_calibration(&log_scales, &residuals, sample, folds);
        apply_calibration(&mut log_scales, calibration);
        average_cell_values(&mut log_scales, bins, folds);
        let feature =
            Feature::fit_derived("spread", &log_scales, sample.weights(), DERIVED_BIN_COUNT);
        let linear = linear.map(|(_, fit)| fit.model);
        let model = Self { linear, ensembles: trees.model, learners, calibration, feature };
        Ok(Some(CrossFit { model, out_of_fold: log_scales, feature_gains }))
    }

    /// Returns the log scales of the new rows that `features` and `raw` both hold.
    pub fn predict(&self, features: &BinnedTable, raw: RawRows) -> Vec<f64> {
        let mut log_scales = self.ensembles.predict(features);
        apply_learners(&self.learners, &mut log_scales, features, raw);
        if let Some(linear) = &self.linear {
            log_scales = add_scaled(log_scales, 1.0, &linear.predict(features, raw));
        }
        apply_calibration(&mut log_scales, self.calibration);
        log_scales
    }

    /// The last of `bin_counts` is the derived location's.
    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        let is_valid = self.calibration.iter().all(|value| value.abs() <= 1e3);
        ensure!(
            is_valid,
            Format,
            "the scale's calibration must be within ±1e3, got {:?}",
            self.calibration
        );
        let column_bin_counts = &bin_counts[..bin_counts.len() - 1];
        self.linear.iter().try_for_each(|linear| linear.validate(column_bin_counts))?;
        validate_learners(&self.learners, column_bin_counts, 1)?;
        self.feature.validate_derived()?;
        self.ensembles.validate(bin_counts, 1)
    }
}

/// Returns the `[intercept, slope]` on `log_scales` with the lowest gamma loss.
fn fit_calibration(
    log_scales: &[f64],
    residuals: &[f64],
    sample: &Sample,
    folds: &Folds,
) -> [f64; 2] {
    let compute_mean = |term: &dyn Fn(usize) -> f64| folds.compute_mean(sample, term);
    let center = compute_mean(&|row| log_scales[row]);
    let (mut slope, mut intercept) = (1.0, 0.0);
    for step in 0..=CALIBRATION_STEP_COUNT {
        let compute_ratio =
            |(y, log_scale): (&f64, &f64)| y * math::exp(-slope * (log_scale - center));
        let ratios: Vec<f64> = residuals.iter().zip(log_scales).map(compute_ratio).collect();
        let [total, first, second] = [0, 1, 2]
            .map(|power| compute_mean(&|row| ratios[row] * (log_scales[row] - center).powi(power)));
        intercept = libm::log(total) - slope * center;
        if step < CALIBRATION_STEP_COUNT {
            // A Newton step on the loss with the intercept at its minimum.
            let variance = (second / total - (first / total).powi(2)).max(1e-12);
            slope = ((slope + first / total / variance).clamp(0.5, 1.5) * 256.0).round() / 256.0;
        }
    }
    if intercept.abs() <= 1e3 { [intercept, slope] } else { [0.0, 1.0] }
}

fn apply_calibration(log_scales: &mut [f64], [intercept, slope]: [f64; 2]) {
    log_scales.iter_mut().for_each(|log_scale| *log_scale = intercept + slope * *log_scale);
}

/// Returns the capped residuals, and the offset that the gamma regression adds to them.
fn cap_residuals(abs_residuals: Vec<f64>, folds: &Folds) -> (Vec<f64>, f64) {
    let included_rows = (0..abs_residuals.len()).filter(|&row| folds.is_included(row));
    let mut values: Vec<f64> = included_rows.map(|row| abs_residuals[row]).collect();
    let (count, rank) = (values.len(), MIN_SEGMENT_ROWS.min(values.len() / 2));
    let mut find_value = |rank: usize| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
    let max_value = MAX_RESIDUAL.max(2.0 * find_value(count - 1 - rank));
    // Near 0 the residuals are about uniform, so a low quantile over its level is a scale.
    let low_rank = rank.max(count / 50);
    let low_scale = find_value(low_rank) * count as f64 / (low_rank + 1) as f64;
    let offset =
        (RESIDUAL_OFFSET * (LOW_SCALE_FACTOR * low_scale).min(1.0)).max(MIN_RESIDUAL_OFFSET);
    (abs_residuals.into_iter().map(|value| quantize_target(value.min(max_value))).collect(), offset)
}
