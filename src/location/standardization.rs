//! How a predicted location becomes a row's shift and scale: the forests see (y − shift) / scale.
//!
//! Where the outcome is concentrated near its lower bound, as amounts and counts are, the shift is
//! that bound, so that no predicted mass falls below it.

use super::folds::Folds;
use super::mean::RowLocation;
use super::{MeanModel, Nonlinearity, NumericTargets};
use crate::Result;
use crate::base::error::ensure;
use crate::data::Sample;
use crate::distribution::Support;

/// An outcome is near its bound when its mean absolute residual is this fraction of its mean
/// distance from the bound.
const NEAR_BOUND_RATIO: f64 = 0.45;
/// An integer outcome whose positive values are larger on average is an amount, and not a count.
const MAX_MEAN_COUNT: f64 = 30.0;
const MAX_DISPERSION: f64 = 1e3;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Standardization {
    /// The shift is the location.
    LocationScale,
    /// The shift is `bound`, and the scale is the location's distance from it plus `min_scale`.
    FromLowerBound { bound: f64, min_scale: f64 },
    /// The shift is `bound`, which is an atom, and only the scale model changes `scale`. Only models
    /// from format 1 have this.
    AboveAtom { bound: f64, scale: f64 },
    /// The forests see y's quantile level under a negative binomial distribution with the row's
    /// mean, whose variance is mean + dispersion · mean². That family is closed under thinning.
    Count { dispersion: f64 },
}

/// Whether `y` is integer from 0 upward, and too small on average to be an amount.
pub(crate) fn is_small_count(y: &[f64], support: &Support, sample: &Sample) -> bool {
    let iter_positive = || (0..y.len()).filter(|&row| y[row] > 0.0);
    let total: f64 = iter_positive().map(|row| sample.get_weight(row) * y[row]).sum();
    let weight: f64 = iter_positive().map(|row| sample.get_weight(row)).sum();
    support.has_unit_step()
        && (support.lower, support.upper) == (Some(0.0), None)
        && total <= MAX_MEAN_COUNT * weight
}

impl Standardization {
    /// Whether the outcome is a small count with an exposure or offset.
    pub(super) fn is_count(targets: NumericTargets) -> bool {
        let NumericTargets { y, known, support, sample } = targets;
        !known.is_empty() && support.atoms.is_empty() && is_small_count(y, support, sample)
    }

    /// Estimates the dispersion by moments, with each row weighted by about its precision.
    pub(super) fn fit_count(
        targets: NumericTargets,
        locations: &[RowLocation],
        folds: &Folds,
    ) -> Self {
        let NumericTargets { y, sample, .. } = targets;
        let compute_mean = |term: &dyn Fn(f64, f64) -> f64| {
            folds.compute_mean(sample, |row| {
                let mean = locations[row].location;
                term(y[row], mean) / (1.0 + mean).powi(2)
            })
        };
        let excess_variance = compute_mean(&|y, mean| (y - mean).powi(2) - y);
        let dispersion = excess_variance / compute_mean(&|_, mean| mean * mean);
        Self::Count {
            dispersion: if dispersion > 0.0 { dispersion.min(MAX_DISPERSION) } else { 0.0 },
        }
    }

    /// `locations` are the training rows', out of fold.
    pub(super) fn select(
        model: &MeanModel,
        targets: NumericTargets,
        locations: &[RowLocation],
        folds: &Folds,
    ) -> Self {
        let NumericTargets { y, support, sample, .. } = targets;
        let Some(lower) = support.lower else { return Self::LocationScale };
        let mean_distance = folds.compute_mean(sample, |row| y[row] - lower);
        let mean_residual =
            folds.compute_mean(sample, |row| (y[row] - locations[row].location).abs());
        if mean_residual < NEAR_BOUND_RATIO * mean_distance || mean_distance < 1e-290 {
            return Self::LocationScale;
        }
        let min_scale = match model.transform.nonlinearity {
            _ if model.constraint.is_some() => 1e-9 * mean_distance,
            Nonlinearity::Log { offset } => {
                (offset * model.transform.range).min(mean_distance / 10.0)
            }
            _ => mean_distance / 10.0,
        };
        let (min_scale, half_width) = (min_scale.max(1e-300), support.get_half_width());
        let hurdle_atom_index = model.hurdle.as_ref().map(|hurdle| hurdle.atom_index);
        // Past a hurdle at the bound, an integer outcome starts at the next integer.
        let is_past_hurdle =
            hurdle_atom_index.is_some() && hurdle_atom_index == support.find_atom_index(lower);
        let bound = if is_past_hurdle { lower + half_width } else { lower - half_width };
        Self::FromLowerBound { bound, min_scale }
    }

    /// Returns `[shift, scale]` before the scale model's factor; for counts, `[mean, dispersion]`.
    pub(super) fn compute_shift_and_scale(self, row: RowLocation) -> [f64; 2] {
        match self {
            Self::LocationScale => [row.location, row.slope],
            Self::FromLowerBound { bound, min_scale } => {
                [bound, (row.location - bound).max(0.0) + min_scale]
            }
            Self::AboveAtom { bound, scale } => [bound, scale],
            Self::Count { dispersion } => [row.location, dispersion],
        }
    }

    pub(super) fn validate(self) -> Result<()> {
        match self {
            Self::LocationScale => {}
            Self::FromLowerBound { bound, min_scale: scale } | Self::AboveAtom { bound, scale } => {
                ensure!(
                    bound.abs() < 1e160,
                    Format,
                    "the lower bound must be within ±1e160, got {bound}"
                );
                let is_valid = (1e-300..1e160).contains(&scale);
                ensure!(is_valid, Format, "the base scale must be in [1e-300, 1e160), got {scale}");
            }
            Self::Count { dispersion } => {
                let is_valid = (0.0..=MAX_DISPERSION).contains(&dispersion);
                ensure!(
                    is_valid,
                    Format,
                    "dispersion must be in [0, {MAX_DISPERSION}], got {dispersion}"
                );
            }
        }
        Ok(())
    }
}
