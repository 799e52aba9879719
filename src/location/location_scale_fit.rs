//! Fits a [`LocationScaleModel`]: the mean model, then the scale of its residuals. Where that scale
//! varies widely, the noisiest rows decide an unweighted fit, so it is repeated with weights 1 / scale².

use super::cells::average_cell_values;
use super::folds::{FoldPlan, Folds};
use super::location_scale::compute_feature_values;
use super::mean_fit::{MeanFit, MeanTrainer};
use super::monotonic_scale::fit_monotonic_scale;
use super::pilot::PilotFits;
use super::{
    FeatureGains, LocationScaleModel, NumericTargets, ScaleModel, Standardization,
    TrainingFeatures, TransformedRows,
};
use crate::data::Feature;
use crate::data::monotonic::has_constraints;
use crate::{Result, Run};

const AVERAGING_GAIN: f64 = 0.15;
const MAX_LOG_SCALE: f64 = 20.0;
const DERIVED_BIN_COUNT: usize = 255;
const MAX_WEIGHTED_FITS: usize = 3;
/// A weighted fit is tried if it would divide the variance of a common mean's estimate by this, over
/// the fraction of the residuals that is noise. Weights do not help with a signal that is hard to fit.
const MIN_EFFICIENCY_GAIN: f64 = 7.0;
const MIN_NOISE_FRACTION: f64 = 0.25;
/// Another is tried if that factor has since grown by this much.
const MIN_EFFICIENCY_GROWTH: f64 = 4.0;
/// A weighted fit is kept if it gains this many nats per row.
const MIN_WEIGHTED_GAIN: f64 = 0.03;

pub(crate) struct LocationScaleFit {
    pub model: LocationScaleModel,
    /// The training rows, transformed out of fold.
    pub rows: TransformedRows,
    pub gains: FeatureGains,
    /// The scale model's output for each training row; empty if there is none.
    pub(super) log_scales: Vec<f64>,
}

impl LocationScaleModel {
    /// Returns `None` if the outcome is constant or there are too few rows.
    pub fn fit(
        features: TrainingFeatures,
        targets: NumericTargets,
        allows_hurdle: bool,
        plan: FoldPlan,
        run: &Run,
    ) -> Result<Option<LocationScaleFit>> {
        let Some(folds) = Folds::new(targets.sample, plan).or_else(|| {
            // An exposure or offset holds on any table, however small.
            (!targets.known.is_empty()).then(|| Folds::from_small_sample(targets.sample, plan))
        }) else {
            return Ok(None);
        };
        let is_count = Standardization::is_count(targets);
        let Some((trainer, pilot)) =
            MeanTrainer::new(features, targets, is_count, allows_hurdle, folds, run)?
        else {
            return Ok(None);
        };
        let fit_model = |precisions: Option<&[f64]>, pilot: PilotFits| {
            let mean_fit = trainer.fit(precisions, pilot, run)?;
            let complete_fit = |mean_fit, is_count| {
                fit_scale(mean_fit, features, targets, is_count, trainer.folds.clone(), run)
            };
            match has_constraints(features.schema) {
                true => fit_monotonic_scale(&mean_fit, targets, &trainer.folds, complete_fit),
                false => complete_fit(mean_fit, is_count),
            }
        };
        let mut fit = fit_model(None, pilot)?;
        let mut previous_gain = 1.0;
        for _ in 0..MAX_WEIGHTED_FITS {
            let Some(precisions) = fit.compute_precisions().filter(|_| trainer.has_squared_loss())
            else {
                break;
            };
            let compute_mean = |term: &dyn Fn(f64) -> f64| {
                trainer.folds.compute_mean(targets.sample, |row| term(precisions[row]))
            };
            let noise_fraction =
                (1.0 - fit.model.mean.location.overfit_ratio).max(MIN_NOISE_FRACTION);
            let efficiency_gain = compute_mean(&|precision| precision) * compute_mean(&f64::recip);
            if efficiency_gain
                < (MIN_EFFICIENCY_GAIN / noise_fraction).max(MIN_EFFICIENCY_GROWTH * previous_gain)
            {
                break;
            }
            let weighted_fit = fit_model(Some(&precisions), PilotFits::default())?;
            let [loss, weighted_loss] =
                [&fit, &weighted_fit].map(|fit| fit.compute_log_loss(targets, &trainer.folds));
            if weighted_loss > loss - MIN_WEIGHTED_GAIN {
                break;
            }
            (fit, previous_gain) = (weighted_fit, efficiency_gain);
        }
        Ok(Some(fit))
    }
}

impl LocationScaleFit {
    /// Returns each row's 1 / scale² on the transformed target, scaled so that the lowest is 1; or
    /// `None` if the scale is constant or is not that of a residual.
    fn compute_precisions(&self) -> Option<Vec<f64>> {
        let highest = self.log_scales.iter().copied().reduce(f64::max)?;
        let compute_precision =
            |log_scale: &f64| libm::exp(2.0 * (highest - log_scale).min(MAX_LOG_SCALE));
        matches!(self.model.standardization, Standardization::LocationScale)
            .then(|| self.log_scales.iter().map(compute_precision).collect())
    }

    /// Returns the out-of-fold Laplace log loss, with each row's term limited.
    pub(super) fn compute_log_loss(&self, targets: NumericTargets, folds: &Folds) -> f64 {
        folds.compute_mean(targets.sample, |row| {
            let [shift, scale] = self.rows.location_scale[row];
            libm::log(scale) + ((targets.y[row] - shift).abs() / scale).min(20.0)
        })
    }
}

/// Completes a model from its mean model.
fn fit_scale(
    mean_fit: MeanFit,
    features: TrainingFeatures,
    targets: NumericTargets,
    is_count: bool,
    mut folds: Folds,
    run: &Run,
) -> Result<LocationScaleFit> {
    let MeanFit { model: mean, scores, mut gains } = mean_fit;
    let NumericTargets { y, known, support, sample } = targets;
    let locations = mean.locate_rows(&scores, known);
    let mut values = compute_feature_values(&mean, scores, &locations, known);
    average_cell_values(&mut values, features.bins, &folds);
    let mut location_feature =
        Feature::fit_derived("centre", &values, sample.weights(), DERIVED_BIN_COUNT);
    location_feature.direction = i8::from(has_constraints(features.schema));
    let mut bins = features.bins.clone();
    location_feature.append_derived_bins(&mut bins, &values);

    if let Some(hurdle) = &mean.hurdle {
        folds.try_exclude_rows(|row| y[row] == support.atoms[hurdle.atom_index]);
    }
    let standardization = match is_count {
        true => Standardization::fit_count(targets, &locations, &folds),
        false => Standardization::select(&mean, targets, &locations, &folds),
    };
    let (mut mean_abs_residual, mut scale, mut log_scales) = (1.0, None, vec![]);
    if !is_count {
        let compute_abs_residual = |row: usize| {
            let [shift, scale] = standardization.compute_shift_and_scale(locations[row]);
            ((y[row] - shift).abs() / scale).min(1e30)
        };
        let can_fit_scale = folds.try_exclude_rows(|row| support.find_atom_index(y[row]).is_some());
        mean_abs_residual = folds.compute_mean(sample, compute_abs_residual).clamp(1e-12, 1e9);
        let abs_residuals = (0..y.len()).map(|row| compute_abs_residual(row) / mean_abs_residual);
        let schema = [features.schema, std::slice::from_ref(&location_feature)].concat();
        let (bins, schema) =
            TrainingFeatures { bins: &bins, schema: &schema, ..features }.redirect_constraints(0);
        if can_fit_scale
            && let Some(fit) = ScaleModel::fit(
                TrainingFeatures { bins: &bins, schema: &schema, ..features },
                abs_residuals.collect(),
                sample,
                &folds,
                run,
            )?
        {
            gains.set_scale_gains(&fit.feature_gains);
            (scale, log_scales) = (Some(fit.model), fit.out_of_fold);
        }
    }
    let model = LocationScaleModel {
        mean,
        location_feature,
        standardization,
        mean_abs_residual,
        scale,
        averaging_gain: AVERAGING_GAIN,
        max_log_scale: MAX_LOG_SCALE,
    };
    let rows = model.build_rows(bins, &locations, &log_scales, 1.0);
    Ok(LocationScaleFit { model, rows, gains, log_scales })
}
