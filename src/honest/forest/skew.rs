//! The variance slope of a forest's predictions, for outcomes with skewed noise.

use super::HonestRows;
use super::accumulator::PredictionAccumulator;
use crate::honest::OutcomeNormalizer;
use crate::honest::skewness::{PowerSums, compute_own_weight};

/// slope = `typical_slope` · (standard error / `typical_std_error`) ^ `exponent`, in offsets.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ForestSkew {
    pub typical_slope: f64,
    pub typical_std_error: f64,
    pub exponent: f64,
}

impl ForestSkew {
    /// Fits the slope to the residuals of `probe_rows`, whose predictions are `accumulators`, and
    /// typically have the standard error `typical_std_error`. Returns `None` if they are not skewed.
    pub(super) fn fit(
        rows: &HonestRows,
        normalizer: OutcomeNormalizer,
        probe_rows: &[u32],
        accumulators: &[PredictionAccumulator],
        typical_std_error: f64,
    ) -> Option<Self> {
        let mut sums = PowerSums::default();
        for (&row, accumulator) in probe_rows.iter().zip(accumulators) {
            if let Some(mean) = accumulator.compute_mean() {
                let residual = normalizer.to_offset(rows.y[row as usize]) - mean;
                sums.add_residual(rows.get_weight(row) * residual);
            }
        }
        let weights = probe_rows.iter().map(|&row| rows.get_weight(row));
        let mean_weight = weights.sum::<f64>() / probe_rows.len() as f64;
        let noise_variance = sums.squares / sums.count as f64 / (mean_weight * mean_weight);
        // A prediction is as precise as a mean of this many rows.
        let effective_row_count = (noise_variance / typical_std_error.powi(2)).max(1.0);
        let typical_slope = sums.compute_significant_slope() / mean_weight / effective_row_count;
        let observation_count =
            effective_row_count * sums.compute_effective_count() / sums.count as f64;
        // Where most outcomes are one value, a small standard error shows that the others are
        // rare, and not that they are small. That leaves the slope unchanged.
        let outcomes = probe_rows.iter().map(|&row| rows.y[row as usize] * typical_slope.signum());
        let lowest = outcomes.clone().fold(f64::INFINITY, f64::min);
        let varying_fraction =
            outcomes.filter(|&y| y > lowest).count() as f64 / probe_rows.len() as f64;
        let exponent = compute_own_weight(observation_count) * varying_fraction;
        (typical_slope.is_normal() && typical_std_error > 0.0).then_some(Self {
            typical_slope,
            typical_std_error,
            exponent,
        })
    }

    pub(super) fn compute_slope(self, std_error: f64) -> f64 {
        self.typical_slope * libm::pow(std_error / self.typical_std_error, self.exponent)
    }
}
