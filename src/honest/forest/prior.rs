//! An empirical Bayes prior on the within-group correlation of trees.
//!
//! Unless there are thousands of trees, one row's estimate of the correlation has an error as large
//! as itself. Shrinking it toward the other rows' stabilizes it, and truncating the prior at 0
//! keeps every variance positive.

use std::f64::consts::{PI, SQRT_2};

use super::accumulator::VarianceComponents;
use super::groups::TreeGroups;

/// A normal distribution with these parameters, truncated at 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct CorrelationPrior {
    pub mean: f64,
    pub std_dev: f64,
}

impl CorrelationPrior {
    /// Fits the prior to the estimated `correlations` of some training rows, by their moments.
    pub(super) fn fit(correlations: &[f64], groups: TreeGroups) -> Self {
        let count = correlations.len().max(1) as f64;
        let mean = (correlations.iter().sum::<f64>() / count).clamp(0.0, 1.0);
        let variance = correlations.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count;
        let noise = groups.compute_correlation_std_error(mean);
        // The floors allow for atypical rows, and for error in the mean itself.
        let std_dev = (variance - noise * noise).max(0.0).sqrt().max(mean / 2.0).max(noise / 2.0);
        Self { mean, std_dev }
    }

    /// Returns the variance of the forest's prediction for a row with these `components`:
    ///
    /// posterior mean of the correlation · tree variance + Monte Carlo variance.
    pub(super) fn compute_forest_variance(
        self,
        components: VarianceComponents,
        groups: TreeGroups,
    ) -> f64 {
        let noise = groups.compute_correlation_std_error(self.mean);
        let data_weight = self.std_dev.powi(2) / (self.std_dev.powi(2) + noise * noise);
        let posterior_location = self.mean + data_weight * (components.correlation - self.mean);
        let posterior_scale = noise * data_weight.sqrt();
        // A normal distribution truncated at 0 has mean scale · (z + φ(z) / Φ(z)).
        let z = (posterior_location / posterior_scale).max(-20.0);
        let inverse_mills_ratio =
            libm::exp(-z * z / 2.0) * (2.0 / PI).sqrt() / libm::erfc(-z / SQRT_2);
        let correlation = posterior_scale * (z + inverse_mills_ratio);
        correlation * components.tree_variance + components.monte_carlo_variance
    }
}
