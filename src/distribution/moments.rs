//! Expectations under one row's distribution, each a sum of closed forms over its segments.

use super::piecewise_mass::PiecewiseMass;
use super::{RowDistribution, Segment};

/// Below this variance, the squares of deviations may have underflowed.
const MIN_EXACT_VARIANCE: f64 = 1e-250;
/// 2⁵⁰⁰, by which deviations are then multiplied.
const UNDERFLOW_FACTOR: f64 = f64::from_bits((1023 + 500) << 52);

impl RowDistribution<'_> {
    /// Sums `term(segment, mass_below)` over the segments from index `first` on.
    #[inline(always)]
    fn sum_segments(&self, first: usize, term: impl Fn(Segment, f64) -> f64) -> f64 {
        self.segments.sum_terms(first, &self.cumulative_masses, term)
    }

    /// E(Y − origin). An `origin` near the values avoids cancellation when they are far from 0.
    fn compute_mean_offset(&self, origin: f64) -> f64 {
        let term = |Segment { low, high, mass }, _| mass * ((low - origin) + (high - origin));
        self.sum_segments(0, term) / 2.0
    }

    pub fn mean(&self) -> f64 {
        let median = self.quantile(0.5);
        median + self.compute_mean_offset(median)
    }

    pub fn has_infinite_variance(&self) -> bool {
        self.heavy_tails != [false; 2]
    }

    pub fn variance(&self) -> f64 {
        if self.has_infinite_variance() { f64::INFINITY } else { self.compute_scaled_variance(1.0) }
    }

    pub fn compute_std_dev(&self) -> f64 {
        match self.variance() {
            ..MIN_EXACT_VARIANCE => {
                self.compute_scaled_variance(UNDERFLOW_FACTOR).sqrt() / UNDERFLOW_FACTOR
            }
            variance => variance.sqrt(),
        }
    }

    /// Returns the variance of `factor` · Y over the segments.
    #[inline(always)]
    fn compute_scaled_variance(&self, factor: f64) -> f64 {
        // The uniform noise that is added to an integer has variance step² / 12, which is subtracted.
        let (mean, step) = (self.mean(), factor * self.support.step());
        self.sum_segments(0, |Segment { low, high, mass }, _| {
            let offset = factor * (((low - mean) + (high - mean)) / 2.0);
            let width = factor * (high - low);
            mass * offset * offset + (mass * width * width - mass * step * step) * (1.0 / 12.0)
        })
        .max(0.0)
    }

    /// E max(Y − threshold, 0).
    pub fn expected_excess(&self, threshold: f64) -> f64 {
        if threshold.is_infinite() {
            return (-threshold).max(0.0);
        }
        // The excess is linear in `threshold` between lattice values, and segments end midway.
        let start = self.support.to_continuous_threshold(threshold);
        let PiecewiseMass { edges, masses } = &self.segments;
        let first = edges[..masses.len()].partition_point(|&low| low < start);
        let full_sum = self.sum_segments(first, |Segment { low, high, mass }, _| {
            mass * ((low - threshold) + (high - threshold))
        });
        let partial_term = if first > 0 && edges[first] > start {
            let Segment { low, high, mass } = self.segments.get_segment(first - 1);
            mass * ((high - start) / (high - low)) * ((start - threshold) + (high - threshold))
        } else {
            0.0
        };
        (full_sum + partial_term) / 2.0
    }

    /// The continuous ranked probability score, E|Y − y| − ½ E|Y − Y′|. The second term is
    /// ∫ F (1 − F).
    pub fn crps(&self, y: f64) -> f64 {
        if y.is_infinite() {
            return f64::INFINITY;
        }
        let mut half_mean_difference =
            self.sum_segments(0, |Segment { low, high, mass }, below| {
                let mid_level = below + mass / 2.0;
                (high - low) * (mid_level * (1.0 - mid_level) - mass * mass * (1.0 / 12.0))
            });
        if self.support.integer {
            // The uniform noise on a value adds step / 6 times that value's squared mass.
            let step = self.support.step();
            let term = |Segment { low, high, mass }, _| mass * mass / (high - low).max(step);
            half_mean_difference -= self.sum_segments(0, term) * step * step / 6.0;
        }
        let mean_absolute_error = 2.0 * self.expected_excess(y) - self.compute_mean_offset(y);
        (mean_absolute_error - half_mean_difference).max(0.0)
    }
}
