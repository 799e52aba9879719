//! Equally spaced normal scores, one for each bin of the quantile levels.
//!
//! By Poisson summation, a normal density with standard deviation σ sums to 1 / h over a lattice of
//! spacing h, with a relative error of 2·exp(−2π²σ²/h²). On a fine enough lattice, the marginals
//! and the conditionals of a discrete normal distribution therefore follow the continuous formulas.

use std::f64::consts::TAU;
use std::ops::Range;

use crate::Result;
use crate::base::error::ensure;
use crate::density::OutcomeAxis;

/// A score beyond this has a probability of about 1e-12, near the resolution of a quantile level.
pub(crate) const MAX_SCORE: f64 = 7.0;
/// The highest degree in the Hermite expansion of a function of a score.
pub(crate) const HERMITE_TERM_COUNT: usize = 40;
/// Bounds the number of bins, and thereby a correlation to at most 0.9964.
const MIN_SPACING: f64 = 0.05;
/// The bins attenuate a correlation by spacing² / 12, which this bounds by 0.3%.
const MAX_SPACING: f64 = 0.2;
/// The minimum of σ / h, at which the error of Poisson summation is 1e-12.
const MIN_STD_PER_SPACING: f64 = 1.2;
/// Scores more than this many standard deviations from the mean have probability 0.
const MAX_DEVIATION: f64 = 9.0;
/// A normal tail beyond this many standard deviations has a negligible mass, 4e-11.
const NEGLIGIBLE_TAIL_DEVIATION: f64 = 6.5;

#[derive(Clone, Debug)]
pub(crate) struct ScoreLattice {
    pub spacing: f64,
    /// A bin's volume is the standard normal probability of its score.
    pub axis: OutcomeAxis,
}

impl ScoreLattice {
    /// Returns the lattice of a saved model.
    pub fn from_spacing(spacing: f64) -> Result<Self> {
        ensure!(
            (MIN_SPACING..=MAX_SPACING).contains(&spacing),
            Format,
            "score_spacing must be between {MIN_SPACING} and {MAX_SPACING}, got {spacing}"
        );
        Ok(Self::new(spacing))
    }

    /// Returns the coarsest lattice for correlation matrices whose eigenvalues are at least
    /// `min_eigenvalue`, or else the finest lattice.
    pub(super) fn from_min_eigenvalue(min_eigenvalue: f64) -> Self {
        let spacing = min_eigenvalue.max(0.0).sqrt() / MIN_STD_PER_SPACING;
        Self::new(spacing.clamp(MIN_SPACING, MAX_SPACING))
    }

    fn new(spacing: f64) -> Self {
        let radius = (MAX_SCORE / spacing) as i32;
        let (mut cumulative_volumes, mut total) = (vec![0.0], 0.0);
        for score in (-radius..=radius).map(|offset| f64::from(offset) * spacing) {
            total += libm::exp(-score * score / 2.0);
            cumulative_volumes.push(total);
        }
        cumulative_volumes.iter_mut().for_each(|volume| *volume /= total);
        // `OutcomeAxis::new` would enlarge the outermost bins.
        let axis = OutcomeAxis { cumulative_volumes, is_ordered: true, is_empirical: false };
        Self { spacing, axis }
    }

    /// Returns the smallest eigenvalue that a correlation matrix may have on this lattice. Every
    /// conditional variance is then at least as large.
    pub(super) fn get_min_eigenvalue(&self) -> f64 {
        let min_std = MIN_STD_PER_SPACING * self.spacing;
        min_std * min_std
    }

    pub(super) fn get_all_bins(&self) -> Range<usize> {
        0..self.axis.bin_count()
    }

    pub(super) fn get_score(&self, bin: usize) -> f64 {
        (bin as f64 - (self.axis.bin_count() / 2) as f64) * self.spacing
    }

    /// Returns each of `bins` that has a positive probability, with that probability, under the
    /// normal distribution of `mean` and `std` truncated to the lattice.
    pub(super) fn iter_probabilities(
        &self,
        mean: f64,
        std: f64,
        bins: Range<usize>,
    ) -> impl Iterator<Item = (usize, f64)> + Clone + use<> {
        let max_score = -self.get_score(0);
        let mean = mean.clamp(-max_score, max_score);
        let total: f64 = if mean.abs() + NEGLIGIBLE_TAIL_DEVIATION * std < max_score {
            TAU.sqrt() * std / self.spacing
        } else {
            self.iter_kernel(mean, std, self.get_all_bins()).map(|(_, value)| value).sum()
        };
        let scale = 1.0 / total;
        self.iter_kernel(mean, std, bins).map(move |(bin, value)| (bin, value * scale))
    }

    /// Returns exp(−(score − mean)² / (2·std²)) for each of `bins` near `mean`. The ratios of
    /// consecutive values form a geometric sequence, so a bin costs two multiplications.
    fn iter_kernel(
        &self,
        mean: f64,
        std: f64,
        bins: Range<usize>,
    ) -> impl Iterator<Item = (usize, f64)> + Clone + use<> {
        let find_next_bin =
            |score: f64| ((score - self.get_score(0)) / self.spacing + 1.0) as usize;
        let start = bins.start.max(find_next_bin(mean - MAX_DEVIATION * std));
        let end = bins.end.min(find_next_bin(mean + MAX_DEVIATION * std));
        let (deviation, step) = ((self.get_score(start) - mean) / std, self.spacing / std);
        let mut value = libm::exp(-deviation * deviation / 2.0);
        let mut ratio = libm::exp(-step * (deviation + step / 2.0));
        let ratio_decay = libm::exp(-step * step);
        (start..end).map(move |bin| {
            let current = value;
            (value, ratio) = (value * ratio, ratio * ratio_decay);
            (bin, current)
        })
    }
}

/// A function of a standard normal variable, as its coefficients in the orthonormal Hermite
/// polynomials of degrees 1 to [`HERMITE_TERM_COUNT`].
#[derive(Clone)]
pub(super) struct HermiteSeries(pub [f64; HERMITE_TERM_COUNT]);

impl HermiteSeries {
    /// Returns the coefficients Σ weight · Heₙ(x) / √n! over the `(x, weight)` in `terms`.
    pub fn from_weighted_points(terms: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut sums = [0.0; HERMITE_TERM_COUNT];
        for (x, weight) in terms {
            let (mut previous, mut current) = (weight, weight * x);
            for (degree, sum) in (1..).zip(&mut sums) {
                *sum += current;
                (previous, current) = (current, x * current - f64::from(degree) * previous);
            }
        }
        let mut factorial = 1.0;
        for (degree, sum) in (1..).zip(&mut sums) {
            factorial *= f64::from(degree);
            *sum /= factorial.sqrt();
        }
        Self(sums)
    }

    /// Returns the covariance of the two functions if their arguments have `correlation`. By
    /// Mehler's formula it is Σ aₙ · bₙ · correlationⁿ.
    pub fn compute_covariance(&self, other: &Self, correlation: f64) -> f64 {
        self.0.iter().zip(&other.0).rev().fold(0.0, |sum, (a, b)| (sum + a * b) * correlation)
    }
}
