//! The treatment of a fit, and its validation. The models see the treatment and the outcome rescaled
//! to [0, 1], so that no product of them overflows.

use crate::Result;
use crate::base::error::{bail, ensure};
use crate::data::Sample;
use crate::limits::{MAX_OUTCOME_MAGNITUDE, MIN_OUTCOME_RANGE};

/// The treatment that each row received.
#[derive(Clone, Copy, Debug)]
pub struct Treatment<'a> {
    /// The name in error messages.
    pub name: &'a str,
    /// With two distinct values, the effect is that of the higher against the lower. With more, it
    /// is the effect of one unit.
    pub values: &'a [f64],
    /// How the treatment was assigned.
    pub propensity: Propensity<'a>,
}

/// The probability of the higher of two treatments, or else the expected treatment, given the
/// features.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub enum Propensity<'a> {
    /// Unknown, so a model estimates it.
    #[default]
    Estimated,
    /// The same for every row, as in a simple randomized experiment.
    Constant(f64),
    /// One for each row.
    ByRow(&'a [f64]),
}

/// Maps a value to (value − `low`) / `width`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct UnitRange {
    pub low: f64,
    pub width: f64,
}

impl UnitRange {
    /// Returns the range of `values`, or `None` if they are constant.
    pub(super) fn fit(values: &[f64]) -> Option<Self> {
        let low = values.iter().copied().fold(f64::INFINITY, f64::min);
        let width = values.iter().copied().fold(low, f64::max) - low;
        (width >= MIN_OUTCOME_RANGE).then_some(Self { low, width })
    }

    pub(super) fn rescale(self, value: f64) -> f64 {
        (value - self.low) / self.width
    }

    pub(super) fn rescale_all(self, values: &[f64]) -> Vec<f64> {
        values.iter().map(|&value| self.rescale(value)).collect()
    }

    pub(super) fn validate(self) -> Result<()> {
        let Self { low, width } = self;
        let is_valid = low.is_finite() && width.is_normal() && width > 0.0;
        ensure!(is_valid, Format, "a range must be finite and non-empty, got {low} + {width}");
        Ok(())
    }
}

/// Returns the entries of `values`, the argument `name`, for the rows of `sample`.
pub(super) fn gather_numbers(sample: &Sample, name: &str, values: &[f64]) -> Result<Vec<f64>> {
    let values = sample.gather_outcome(name, values)?;
    let requirement = format!("it must be within ±{MAX_OUTCOME_MAGNITUDE:e}");
    let is_valid = |value: f64| value.abs() <= MAX_OUTCOME_MAGNITUDE;
    sample.validate_values(name, &values, &requirement, is_valid)?;
    Ok(values.into_owned())
}

impl Treatment<'_> {
    pub(super) fn describe(&self) -> String {
        format!("the treatment {:?}", self.name)
    }

    /// Returns the range of the treatment in `sample`, and whether it has only two values.
    pub(super) fn fit_range(&self, sample: &Sample) -> Result<(UnitRange, bool)> {
        let values = gather_numbers(sample, &self.describe(), self.values)?;
        let Some(range) = UnitRange::fit(&values) else {
            bail!(
                Input,
                "{} is constant: it is {} in all n_samples={} rows; an effect requires rows with \
                 different treatments",
                self.describe(),
                values[0],
                values.len()
            );
        };
        Ok((range, values.iter().all(|&value| is_arm(range.rescale(value)))))
    }

    /// Returns the rescaled treatment of each row of `sample`.
    pub(super) fn gather_values(
        &self,
        sample: &Sample,
        range: UnitRange,
        is_binary: bool,
    ) -> Result<Vec<f64>> {
        let (name, UnitRange { low, width }) = (self.describe(), range);
        let values = gather_numbers(sample, &name, self.values)?;
        if is_binary {
            let requirement = format!("it was {low} or {} in the fit", low + width);
            sample.validate_values(&name, &values, &requirement, |t| is_arm(range.rescale(t)))?;
        }
        Ok(range.rescale_all(&values))
    }

    /// Returns the rescaled propensity of each row of `sample`, if it is known.
    pub(super) fn gather_propensities(
        &self,
        sample: &Sample,
        range: UnitRange,
        is_binary: bool,
    ) -> Result<Option<Vec<f64>>> {
        const OVERLAP: &str = "overlap requires a probability strictly between 0 and 1";
        let is_valid = |propensity: f64| !is_binary || (0.0 < propensity && propensity < 1.0);
        let values = match self.propensity {
            Propensity::Estimated => return Ok(None),
            Propensity::Constant(value) => {
                ensure!(is_valid(value), Parameter, "propensity is {value}; {OVERLAP}");
                let is_finite = value.abs() <= MAX_OUTCOME_MAGNITUDE;
                ensure!(is_finite, Parameter, "propensity must be finite, got {value}");
                vec![value; sample.len()]
            }
            Propensity::ByRow(values) => {
                let values = gather_numbers(sample, "propensity", values)?;
                sample.validate_values("propensity", &values, OVERLAP, is_valid)?;
                values
            }
        };
        if is_binary {
            return Ok(Some(values));
        }
        let requirement = format!("it must be the expected value of {}", self.describe());
        let is_near_range = |value: f64| (-1.0..=2.0).contains(&range.rescale(value));
        sample.validate_values("propensity", &values, &requirement, is_near_range)?;
        Ok(Some(range.rescale_all(&values)))
    }
}

fn is_arm(rescaled_treatment: f64) -> bool {
    rescaled_treatment == 0.0 || rescaled_treatment == 1.0
}
