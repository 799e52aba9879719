//! The nuisance models, which remove from the outcome and from the treatment what the features
//! predict. To first order, an error in them does not bias an effect estimated on the residuals.

use super::overlap::validate_overlap;
use super::regression::{compute_mean, subtract_scaled};
use super::residuals::Residuals;
use super::treatment::gather_numbers;
use super::{OutcomeModel, Propensity, Treatment, UnitRange};
use crate::Result;
use crate::base::error::bail;
use crate::data::{BinnedTable, RawRows, Sample};
use crate::location::{CrossFittedMean, MeanFitter, MeanTarget};

/// An estimated probability of an arm is at least this fraction of that arm's share of the rows.
/// A row at that limit lacks overlap.
const MIN_RELATIVE_PROBABILITY: f64 = 0.02;
/// A continuous treatment's variance given the features is at least this fraction of its average.
const MIN_RELATIVE_VARIANCE: f64 = 0.1;

#[derive(Clone, Debug)]
pub(crate) struct NuisanceModel {
    pub outcome_range: UnitRange,
    pub treatment_range: UnitRange,
    pub propensity: PropensityModel,
    /// The variance of a continuous treatment given the features. `None` for a binary treatment.
    pub treatment_variance: Option<LimitedMean>,
    pub outcome: OutcomeModel,
}

/// The mean of the rescaled treatment.
#[derive(Clone, Debug)]
pub(crate) enum PropensityModel {
    Estimated(Box<LimitedMean>),
    Constant(f64),
    /// Given for each row.
    ByRow,
}

/// A mean that is clamped to `limits`.
#[derive(Clone, Debug)]
pub(crate) struct LimitedMean {
    pub mean: CrossFittedMean,
    pub limits: [f64; 2],
}

impl LimitedMean {
    /// Returns the model, and each row's out-of-fold mean.
    fn fit(
        fitter: MeanFitter,
        y: &[f64],
        target: MeanTarget,
        limits: [f64; 2],
    ) -> Result<(Self, Vec<f64>)> {
        let (mean, values) = fitter.fit(y, target, &|_| true)?;
        Ok((Self { mean, limits }, clamp_values(values, limits)))
    }

    fn predict(&self, bins: &BinnedTable, raw: RawRows) -> Vec<f64> {
        clamp_values(self.mean.predict(bins, raw), self.limits)
    }
}

pub(super) struct NuisanceFit {
    pub model: NuisanceModel,
    /// Out of fold.
    pub residuals: Residuals,
    /// The outcome model's effect for each row, out of fold.
    pub effects: Vec<f64>,
    /// Whether rows with such features almost never get one of the two treatments.
    pub lacks_overlap: Vec<bool>,
}

impl NuisanceModel {
    pub(super) fn fit(fitter: MeanFitter, y: &[f64], treatment: Treatment) -> Result<NuisanceFit> {
        let sample = fitter.sample;
        let y = gather_numbers(sample, "y", y)?;
        let outcome_range = UnitRange::fit(&y).unwrap_or(UnitRange { low: y[0], width: 1.0 });
        let y = outcome_range.rescale_all(&y);
        let (treatment_range, is_binary) = treatment.fit_range(sample)?;
        let treatments = treatment.gather_values(sample, treatment_range, is_binary)?;
        let known = treatment.gather_propensities(sample, treatment_range, is_binary)?;
        let (propensity, propensities) = match (known, treatment.propensity) {
            (None, _) => estimate_propensity(fitter, &treatments, is_binary)?,
            (Some(values), Propensity::Constant(_)) => {
                (PropensityModel::Constant(values[0]), values)
            }
            (Some(values), _) => (PropensityModel::ByRow, values),
        };
        let treatment_residuals = subtract_scaled(&treatments, 1.0, &propensities);
        validate_overlap(sample, treatment, [&treatments, &propensities], is_binary)?;
        let limits: &[f64] = match &propensity {
            PropensityModel::Estimated(model) if is_binary => &model.limits,
            _ => &[],
        };
        let lacks_overlap = propensities.iter().map(|value| limits.contains(value)).collect();

        let (mut treatment_variance, mut variances) = (None, None);
        let (outcome, means) = if is_binary {
            OutcomeModel::fit_arms(fitter, &y, &treatments)?
        } else {
            let squares: Vec<f64> = treatment_residuals.iter().map(|t| t * t).collect();
            let min_variance = MIN_RELATIVE_VARIANCE * compute_mean(sample, |row| squares[row]);
            let (model, means) =
                LimitedMean::fit(fitter, &squares, MeanTarget::NonNegative, [min_variance, 1.0])?;
            (treatment_variance, variances) = (Some(model), Some(means));
            OutcomeModel::fit_slope(fitter, &y, &treatments, &treatment_residuals)?
        };
        Ok(NuisanceFit {
            residuals: Residuals::new(&y, &treatments, &propensities, &means, variances),
            model: Self { outcome_range, treatment_range, propensity, treatment_variance, outcome },
            effects: means.effects,
            lacks_overlap,
        })
    }

    pub fn is_binary(&self) -> bool {
        self.treatment_variance.is_none()
    }

    /// Returns the factor from a rescaled effect to the original units.
    pub(super) fn get_effect_unit(&self) -> f64 {
        self.outcome_range.width / if self.is_binary() { 1.0 } else { self.treatment_range.width }
    }

    /// Returns the rescaled outcome, treatment and known propensity of the new rows in `sample`.
    pub(super) fn read_rows(
        &self,
        sample: &Sample,
        y: &[f64],
        treatment: Treatment,
    ) -> Result<ObservedRows> {
        let (range, is_binary) = (self.treatment_range, self.is_binary());
        Ok(ObservedRows {
            y: self.outcome_range.rescale_all(&gather_numbers(sample, "y", y)?),
            treatments: treatment.gather_values(sample, range, is_binary)?,
            propensities: treatment.gather_propensities(sample, range, is_binary)?,
        })
    }

    /// Returns the residuals of the new rows that `bins` and `raw` both hold, which are `rows` from
    /// index `start` on.
    pub(super) fn compute_residuals(
        &self,
        bins: &BinnedTable,
        raw: RawRows,
        rows: &ObservedRows,
        start: usize,
    ) -> Result<Residuals> {
        let range = start..start + bins.row_count();
        let propensities = match (&rows.propensities, &self.propensity) {
            (Some(known), _) => known[range.clone()].to_vec(),
            (None, &PropensityModel::Constant(value)) => vec![value; range.len()],
            (None, PropensityModel::Estimated(model)) => model.predict(bins, raw),
            (None, PropensityModel::ByRow) => {
                bail!(Input, "the fit had a propensity for each row, so these rows need one too")
            }
        };
        let variances = self.treatment_variance.as_ref().map(|model| model.predict(bins, raw));
        let (y, treatments) = (&rows.y[range.clone()], &rows.treatments[range]);
        let means = self.outcome.predict(bins, raw);
        Ok(Residuals::new(y, treatments, &propensities, &means, variances))
    }

    pub(super) fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        self.outcome_range.validate()?;
        self.treatment_range.validate()?;
        if let PropensityModel::Estimated(model) = &self.propensity {
            model.mean.validate(bin_counts)?;
        }
        self.treatment_variance.iter().try_for_each(|model| model.mean.validate(bin_counts))?;
        self.outcome.validate(bin_counts)
    }
}

/// Validated new rows, in rescaled units.
pub(super) struct ObservedRows {
    y: Vec<f64>,
    treatments: Vec<f64>,
    propensities: Option<Vec<f64>>,
}

fn clamp_values(values: Vec<f64>, [low, high]: [f64; 2]) -> Vec<f64> {
    values.into_iter().map(|value| value.max(low).min(high)).collect()
}

/// Returns the model, and each row's out-of-fold propensity.
fn estimate_propensity(
    fitter: MeanFitter,
    treatments: &[f64],
    is_binary: bool,
) -> Result<(PropensityModel, Vec<f64>)> {
    let share = compute_mean(fitter.sample, |row| treatments[row]);
    let (target, limits) = match is_binary {
        true => (
            MeanTarget::Binary,
            [MIN_RELATIVE_PROBABILITY * share, 1.0 - MIN_RELATIVE_PROBABILITY * (1.0 - share)],
        ),
        false => (MeanTarget::Real, [0.0, 1.0]),
    };
    let (model, propensities) = LimitedMean::fit(fitter, treatments, target, limits)?;
    Ok((PropensityModel::Estimated(Box::new(model)), propensities))
}
