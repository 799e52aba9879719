//! Predicted means with standard errors, and their confidence intervals.

use rustc_hash::FxHashMap;
use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use super::LeafError;
use super::skewness::compute_tail_distance;
use crate::Result;
use crate::base::error::ensure;

/// From here on, inverting the incomplete beta function loses precision, while the series of the t
/// quantile in 1/ν needs few terms.
const MIN_SERIES_DEGREES_OF_FREEDOM: f64 = 5_000.0;

/// A mean and its standard error for each row.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Estimates {
    /// The estimated means.
    pub mean: Vec<f64>,
    /// Their standard errors. NaN for a fallback, or for a mean of too few rows.
    pub std_error: Vec<f64>,
    /// The number of independent rows or groups behind each standard error, minus one.
    pub degrees_of_freedom: Vec<u64>,
    /// How each estimate's variance grows with the true mean. It is 0 unless the noise is skewed.
    variance_slopes: Vec<f64>,
    /// The outcome's standard deviation over all leaves. Set only if a standard error is 0.
    pub(super) outcome_std_dev: f64,
}

impl Estimates {
    /// Returns each row's confidence interval at `level`, as a row-major matrix of lower and upper
    /// bounds: the mean ± Student's t times the standard error. NaN without a standard error.
    ///
    /// If the noise is skewed, the bound on the side of its long tail is that of a score interval,
    /// which lies farther out.
    ///
    /// A leaf whose k outcomes are equal has a standard error of 0, which does not show that new
    /// outcomes are equal too. Its interval uses s/√k, where s is the standard deviation of y.
    pub fn compute_intervals(&self, level: f64) -> Result<Vec<f64>> {
        validate_level(level)?;
        let mut critical_values = FxHashMap::default();
        let mut bounds = Vec::new();
        let rows = self.mean.iter().zip(&self.std_error).zip(&self.degrees_of_freedom);
        for (((mean, &std_error), &degrees_of_freedom), &slope) in rows.zip(&self.variance_slopes) {
            let std_error = match std_error == 0.0 {
                true => self.outcome_std_dev / (degrees_of_freedom as f64 + 1.0).sqrt(),
                false => std_error,
            };
            let critical_value = *critical_values
                .entry(degrees_of_freedom)
                .or_insert_with(|| compute_critical_value(level, degrees_of_freedom as f64));
            let mut distances = [std_error * critical_value; 2];
            if slope != 0.0 {
                distances[usize::from(slope > 0.0)] =
                    compute_tail_distance(std_error, slope, critical_value);
            }
            bounds.extend([mean - distances[0], mean + distances[1]]);
        }
        Ok(bounds)
    }

    pub(super) fn push_row(&mut self, mean: f64, error: LeafError) {
        self.mean.push(mean);
        self.std_error.push(error.std_error);
        self.degrees_of_freedom.push(error.degrees_of_freedom);
        self.variance_slopes.push(error.variance_slope);
    }

    pub(crate) fn concat_blocks(blocks: Vec<Self>) -> Self {
        let row_count = blocks.iter().map(|block| block.mean.len()).sum();
        let mut estimates = Self::default();
        estimates.degrees_of_freedom.reserve_exact(row_count);
        let Self { mean, std_error, variance_slopes, .. } = &mut estimates;
        for column in [mean, std_error, variance_slopes] {
            column.reserve_exact(row_count);
        }
        for block in blocks {
            estimates.mean.extend(block.mean);
            estimates.std_error.extend(block.std_error);
            estimates.degrees_of_freedom.extend(block.degrees_of_freedom);
            estimates.variance_slopes.extend(block.variance_slopes);
        }
        estimates
    }
}

pub(crate) fn validate_level(level: f64) -> Result<()> {
    ensure!(level > 0.0 && level < 1.0, Parameter, "level must be in (0, 1), got {level}");
    Ok(())
}

/// Returns the t with P(|T| ≤ t) = `level` under Student's distribution, or NaN if
/// `degrees_of_freedom` is 0.
pub(crate) fn compute_critical_value(level: f64, degrees_of_freedom: f64) -> f64 {
    let tail_probability = (1.0 - level) / 2.0;
    if degrees_of_freedom < MIN_SERIES_DEGREES_OF_FREEDOM {
        return StudentsT::new(0.0, 1.0, degrees_of_freedom)
            .map_or(f64::NAN, |distribution| -distribution.inverse_cdf(tail_probability));
    }
    let z = -Normal::standard().inverse_cdf(tail_probability);
    let first_order = (z.powi(3) + z) / 4.0;
    let second_order = (5.0 * z.powi(5) + 16.0 * z.powi(3) + 3.0 * z) / 96.0;
    z + (first_order + second_order / degrees_of_freedom) / degrees_of_freedom
}
