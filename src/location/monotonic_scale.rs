//! How the scale may depend on the location under monotonic constraints.
//!
//! A quantile is location + z · scale, clipped at the outcome's lower bound. It increases with the
//! location for every z if the scale is constant, or a power of at most 1 of the location's distance
//! from that bound. The scale model multiplies it by a function of the unconstrained features.

use super::folds::Folds;
use super::mean::RowLocation;
use super::mean_fit::MeanFit;
use super::{LocationScaleFit, NumericTargets, Standardization};
use crate::base::error::ensure;
use crate::{Result, math};

const POWERS: [f64; 3] = [0.0, 0.5, 1.0];
/// The distance from the bound is at least this quantile of the outcomes' distances.
const MIN_DISTANCE_LEVEL: f64 = 0.01;
const MIN_DISTANCE: f64 = 1e-300;
/// The count family describes integers up to this, whose variance is at least this fraction of the mean.
const MAX_COUNT: f64 = 2000.0;
const MIN_COUNT_VARIANCE_RATIO: f64 = 0.5;

/// log scale = intercept + power · log max(location − bound, min_distance)
/// + exposure_power · log exposure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PowerScale {
    pub intercept: f64,
    pub power: f64,
    pub bound: f64,
    pub min_distance: f64,
    pub exposure_power: f64,
}

impl PowerScale {
    pub(super) fn evaluate(&self, location: f64, exposure: f64) -> f64 {
        libm::exp(self.compute_log(location, exposure).clamp(-690.0, 368.0))
    }

    fn compute_log(&self, location: f64, exposure: f64) -> f64 {
        let log_distance = libm::log((location - self.bound).max(self.min_distance));
        self.intercept + self.power * log_distance + self.exposure_power * libm::log(exposure)
    }

    /// Returns the scales to choose from, with no intercept or exposure power yet.
    fn list_candidates(targets: NumericTargets, folds: &Folds) -> Vec<Self> {
        let NumericTargets { y, known, support, .. } = targets;
        let constant = Self {
            intercept: 0.0,
            power: 0.0,
            bound: 0.0,
            min_distance: MIN_DISTANCE,
            exposure_power: 0.0,
        };
        match support.lower {
            // A known mean is matched by scaling about 0 at power 1, and otherwise by a shift. At power ½
            // that preserves the order only if values are clipped at 0, and are not rounded.
            Some(lower @ 0.0..) if !known.is_empty() => {
                let is_usable = |&power: &f64| power != 0.5 || (lower == 0.0 && !support.integer);
                POWERS
                    .into_iter()
                    .filter(is_usable)
                    .map(|power| Self { power, ..constant })
                    .collect()
            }
            Some(_) if known.is_empty() => {
                let [bound, _] = support.get_continuous_bounds();
                let rows = (0..y.len()).filter(|&row| folds.is_included(row));
                let mut distances: Vec<f64> =
                    rows.map(|row| y[row] - bound).filter(|&distance| distance > 0.0).collect();
                distances.sort_unstable_by(f64::total_cmp);
                let quantile =
                    distances.get((MIN_DISTANCE_LEVEL * distances.len() as f64) as usize);
                let min_distance = quantile.map_or(MIN_DISTANCE, |value| value.max(MIN_DISTANCE));
                POWERS.map(|power| Self { power, bound, min_distance, ..constant }).into()
            }
            _ => vec![constant],
        }
    }

    /// Fits the exposure's power and the intercept to the logarithms of the absolute residuals.
    fn fit_terms(&mut self, targets: NumericTargets, locations: &[RowLocation], folds: &Folds) {
        let NumericTargets { y, known, sample, support } = targets;
        let get_point = |row: usize| {
            let (location, exposure) = (locations[row].location, known.get_exposure(row));
            let log_ratio = libm::log((y[row] - location).abs()) - self.compute_log(location, 1.0);
            [libm::log(exposure), log_ratio, sample.get_weight(row)]
        };
        let rows = (0..y.len()).filter(|&row| folds.is_included(row));
        let points: Vec<[f64; 3]> =
            rows.map(get_point).filter(|point| point[1].is_finite()).collect();
        let slope = math::fit_slope(points.iter().copied()).map_or(0.0, |fit| fit.slope);
        self.exposure_power = (16.0 * slope.clamp(-1.0, 1.0)).round() / 16.0;
        let total_weight: f64 = points.iter().map(|point| point[2]).sum();
        let terms = points
            .iter()
            .map(|[x, y, weight]| weight / total_weight * (y - self.exposure_power * x));
        self.intercept =
            terms.reduce(|a, b| a + b).unwrap_or((1.0 - self.power) * libm::log(support.range));
    }

    pub(super) fn validate(&self) -> Result<()> {
        let is_valid = self.intercept.abs() <= 1e4
            && (0.0..=1.0).contains(&self.power)
            && self.bound.abs() < 1e160
            && (MIN_DISTANCE..1e160).contains(&self.min_distance)
            && self.exposure_power.abs() <= 1.0;
        ensure!(is_valid, Format, "a monotonic model has the invalid {self:?}");
        Ok(())
    }
}

/// Whether an outcome with a known mean is a count with at least about a Poisson variance. Its scale
/// may then be a square root, which a rounded [`PowerScale`] cannot be.
fn is_dispersed_count(targets: NumericTargets, locations: &[RowLocation], folds: &Folds) -> bool {
    let NumericTargets { y, known, support, sample } = targets;
    let is_count = support.has_unit_step()
        && (support.lower, support.upper) == (Some(0.0), None)
        && support.atoms.is_empty()
        && y.iter().all(|&count| count <= MAX_COUNT);
    let compute_variance_ratio =
        |row: usize| (y[row] - locations[row].location).powi(2) / locations[row].location;
    !known.is_empty()
        && is_count
        && folds.compute_mean(sample, compute_variance_ratio) >= MIN_COUNT_VARIANCE_RATIO
}

/// Completes `mean_fit` by `fit_scale(mean_fit, is_count)` with each candidate [`PowerScale`], and returns the fit with
/// the lowest out-of-fold log loss.
pub(super) fn fit_monotonic_scale(
    mean_fit: &MeanFit,
    targets: NumericTargets,
    folds: &Folds,
    fit_scale: impl Fn(MeanFit, bool) -> Result<LocationScaleFit>,
) -> Result<LocationScaleFit> {
    let locations = mean_fit.model.locate_rows(&mean_fit.scores, targets.known);
    let is_count =
        Standardization::is_count(targets) || is_dispersed_count(targets, &locations, folds);
    let fit_candidate = |mut scale: PowerScale| -> Result<(f64, LocationScaleFit)> {
        scale.fit_terms(targets, &locations, folds);
        let mut mean_fit = mean_fit.clone();
        mean_fit.model.power_scale = Some(scale);
        let mut fit = fit_scale(mean_fit, is_count)?;
        // The weights of a repeated fit need the scales of the transformed target.
        fit.log_scales.resize(locations.len(), 0.0);
        for (row, (log_scale, location)) in fit.log_scales.iter_mut().zip(&locations).enumerate() {
            *log_scale += scale.compute_log(location.location, targets.known.get_exposure(row))
                - libm::log(location.slope.max(f64::MIN_POSITIVE));
        }
        Ok((fit.compute_log_loss(targets, folds), fit))
    };
    let candidates = PowerScale::list_candidates(targets, folds);
    let (mut best_loss, mut best) = fit_candidate(candidates[0])?;
    // The other standardizations do not read the power scale.
    if matches!(best.model.standardization, Standardization::LocationScale) {
        for &candidate in &candidates[1..] {
            let (loss, fit) = fit_candidate(candidate)?;
            if loss < best_loss {
                (best_loss, best) = (loss, fit);
            }
        }
    }
    Ok(best)
}
