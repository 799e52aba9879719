//! [`Query`]: the quantities that can be computed from each row's distribution, and their
//! evaluation for one row.

use super::statistics::RowStatistics;
use crate::Result;
use crate::base::error::ensure;
use crate::base::rng::{Rng, StreamKey};

/// A quantity to compute for each row. Results are row-major, with [`width`](Self::width) values
/// per row.
///
/// A row-wise argument has either one value for all rows, or one for each. A NaN point yields NaN.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Query<'a> {
    /// The mean.
    Mean,
    /// The variance, which is infinite if an unbounded tail has an index of at least ½.
    Var,
    /// The standard deviation.
    Std,
    /// The midpoint of the interval of maximum density.
    Mode,
    /// Row-wise: the density at y, which is a probability at integers and atoms.
    Pdf(&'a [f64]),
    /// Row-wise: the logarithm of that density.
    LogPdf(&'a [f64]),
    /// Row-wise: P(Y = y).
    Pmf(&'a [f64]),
    /// Row-wise: P(Y ≤ y).
    Cdf(&'a [f64]),
    /// Row-wise: P(Y > y).
    Sf(&'a [f64]),
    /// Row-wise: the quantile at a level.
    Ppf(&'a [f64]),
    /// Row-wise: the continuous ranked probability score at y.
    Crps(&'a [f64]),
    /// Row-wise, with a seed: the randomized probability integral transform of y.
    Pit(&'a [f64], u64),
    /// Row-wise: the halfspace depth of y, min(P(Y ≤ y), P(Y ≥ y)).
    Depth(&'a [f64]),
    /// Row-wise: E max(Y − t, 0) for a threshold t.
    ExpectedExcess(&'a [f64]),
    /// Row-wise: the mean of the quantiles above a level.
    ExpectedShortfall(&'a [f64]),
    /// The quantile at each of these levels.
    Quantiles(&'a [f64]),
    /// The mean, followed by the quantile at each of these levels.
    MeanAndQuantiles(&'a [f64]),
    /// The density at each of these points.
    PdfGrid(&'a [f64]),
    /// P(Y ≤ y) at each of these points.
    CdfGrid(&'a [f64]),
    /// This number of random draws, with a seed.
    Sample(usize, u64),
}

impl Query<'_> {
    /// The number of result values per row.
    pub fn width(&self) -> usize {
        match *self {
            Self::Quantiles(points) | Self::PdfGrid(points) | Self::CdfGrid(points) => points.len(),
            Self::MeanAndQuantiles(levels) => levels.len() + 1,
            Self::Sample(size, _) => size,
            _ => 1,
        }
    }

    fn get_row_wise_values(&self) -> Option<&[f64]> {
        match *self {
            Self::Pdf(values)
            | Self::LogPdf(values)
            | Self::Pmf(values)
            | Self::Cdf(values)
            | Self::Sf(values)
            | Self::Ppf(values)
            | Self::Crps(values)
            | Self::Depth(values)
            | Self::Pit(values, _)
            | Self::ExpectedExcess(values)
            | Self::ExpectedShortfall(values) => Some(values),
            _ => None,
        }
    }

    fn get_quantile_levels(&self) -> &[f64] {
        match *self {
            Self::Ppf(levels)
            | Self::ExpectedShortfall(levels)
            | Self::Quantiles(levels)
            | Self::MeanAndQuantiles(levels) => levels,
            _ => &[],
        }
    }

    /// The quantiles and the CDF of an integer outcome can be computed before rounding.
    fn needs_rounding(&self) -> bool {
        use Query::*;
        !matches!(
            self,
            Cdf(_) | CdfGrid(_) | Ppf(_) | Quantiles(_) | MeanAndQuantiles(_) | Sample(..)
        )
    }

    pub(crate) fn validate(&self, row_count: usize) -> Result<()> {
        if let Some(value_count) = self.get_row_wise_values().map(<[f64]>::len) {
            ensure!(
                value_count == 1 || value_count == row_count,
                Input,
                "got {value_count} values for {row_count} rows; pass one, or one for each row"
            );
        }
        for level in self.get_quantile_levels() {
            ensure!(
                (0.0..=1.0).contains(level),
                Input,
                "a quantile level must be in [0, 1], not {level}"
            );
        }
        Ok(())
    }

    /// Writes one row's result to `output`. `distribution` must not be rounded yet, and `row`
    /// selects the row-wise argument and the random stream.
    pub(super) fn evaluate_row(
        &self,
        distribution: &mut impl RowStatistics,
        row: usize,
        output: &mut [f64],
    ) {
        if self.needs_rounding() {
            distribution.round_if_integer();
        }
        let argument =
            &[self.get_row_wise_values().map_or(f64::NAN, |all| get_broadcast_value(all, row))];
        let compute_pdf = |y| libm::exp(distribution.logpdf(y));
        let compute_quantile = |level| distribution.quantile(level);
        match *self {
            Self::Mean => output[0] = distribution.mean(),
            Self::Var => output[0] = distribution.variance(),
            Self::Std => output[0] = distribution.compute_std_dev(),
            Self::Mode => output[0] = distribution.mode(),
            Self::Pdf(_) => map_points(argument, output, compute_pdf),
            Self::LogPdf(_) => map_points(argument, output, |y| distribution.logpdf(y)),
            Self::Pmf(_) => map_points(argument, output, |y| distribution.pmf(y)),
            Self::Cdf(_) => map_points(argument, output, |y| distribution.cdf(y)),
            Self::Sf(_) => map_points(argument, output, |y| distribution.sf(y)),
            Self::Ppf(_) => map_points(argument, output, compute_quantile),
            Self::Crps(_) => map_points(argument, output, |y| distribution.crps(y)),
            Self::Pit(_, seed) => map_points(argument, output, |y| {
                distribution
                    .pit(y, Rng::new(seed, StreamKey::RandomizedPit, row as u64).next_uniform())
            }),
            Self::Depth(_) => map_points(argument, output, |y| {
                distribution.cdf(y).min(distribution.sf(y) + distribution.pmf(y))
            }),
            Self::ExpectedExcess(_) => {
                map_points(argument, output, |threshold| distribution.expected_excess(threshold))
            }
            Self::ExpectedShortfall(_) => {
                map_points(argument, output, |level| distribution.expected_shortfall(level))
            }
            Self::Quantiles(levels) => map_points(levels, output, compute_quantile),
            Self::MeanAndQuantiles(levels) => {
                map_points(levels, &mut output[1..], compute_quantile);
                distribution.round_if_integer();
                output[0] = distribution.mean();
            }
            Self::PdfGrid(points) => map_points(points, output, compute_pdf),
            Self::CdfGrid(points) => map_points(points, output, |y| distribution.cdf(y)),
            Self::Sample(_, seed) => {
                let mut rng = Rng::new(seed, StreamKey::DistributionSample, row as u64);
                output.fill_with(|| distribution.quantile(rng.next_uniform()));
            }
        }
    }
}

/// Returns the value for `row`, where `values` has one value for all rows or one for each.
#[inline]
pub(crate) fn get_broadcast_value(values: &[f64], row: usize) -> f64 {
    values[row.min(values.len() - 1)]
}

/// Writes `function(point)` for each of `points` to `output`, propagating NaN.
fn map_points(points: &[f64], output: &mut [f64], function: impl Fn(f64) -> f64) {
    for (result, &point) in output.iter_mut().zip(points) {
        *result = if point.is_nan() { f64::NAN } else { function(point) };
    }
}
