//! The weights of a [`Sample`]: their normalization and sums, the weight of one observation, and
//! copies of the sample with capped or rescaled weights.

use std::borrow::Cow;

use super::Sample;
use crate::Result;
use crate::base::error::ensure;

const MAX_TOTAL_WEIGHT: f64 = 1e30;
/// A winsorized weight is at most this multiple of the 95th percentile of the weights.
const MAX_WEIGHT_RATIO: f64 = 10.0;
const NEGLIGIBLE_WEIGHT_FRACTION: f64 = 1e-6;

impl Sample {
    pub fn has_integer_weights(&self) -> bool {
        self.weights().is_none_or(|weights| weights.iter().all(|weight| weight.fract() == 0.0))
    }

    pub fn compute_total_weight(&self) -> f64 {
        self.weights().map_or(self.len() as f64, |weights| weights.iter().sum())
    }

    /// Returns the weight of each code below `code_count`. `codes` has one for each table row.
    pub(super) fn sum_weights_by_code(&self, codes: &[u32], code_count: usize) -> Vec<f64> {
        let mut weight_by_code = vec![0.0; code_count];
        for (row, &code) in self.gather_values(codes).iter().enumerate() {
            if let Some(weight) = weight_by_code.get_mut(code as usize) {
                *weight += self.get_weight(row);
            }
        }
        weight_by_code
    }

    /// Whether a weight is a number of separate observations. Otherwise each row is one.
    pub fn has_frequency_weights(&self) -> bool {
        !self.has_merged_copies() && self.has_integer_weights()
    }

    /// Returns the weight of one observation: the mean, unless many rows would be negligible in that
    /// unit although they weigh 1 or more.
    pub fn compute_observation_weight(&self) -> f64 {
        let Some(weights) = self.weights().filter(|_| !self.has_frequency_weights()) else {
            return 1.0;
        };
        let mean = self.compute_total_weight() / self.len() as f64;
        let low_weights = weights
            .iter()
            .filter(|&weight| (1.0..NEGLIGIBLE_WEIGHT_FRACTION * mean).contains(weight));
        match low_weights.clone().count() {
            count if count > self.len() / 20 => low_weights.sum::<f64>() / count as f64,
            _ => mean,
        }
    }

    /// Returns the same rows with winsorized weights, scaled so that an observation has weight 1.
    pub fn standardize_weights(&self) -> Cow<'_, Self> {
        let sample = self.winsorize_weights();
        let Some(weights) = sample.weights().filter(|_| !self.has_frequency_weights()) else {
            return sample;
        };
        let unit = sample.compute_observation_weight();
        let weights: Vec<f64> =
            weights.iter().map(|weight| (weight / unit).max(f64::MIN_POSITIVE)).collect();
        Cow::Owned(
            self.with_weights(weights.iter().any(|&weight| weight != 1.0).then_some(weights)),
        )
    }

    /// Returns the same rows, with each weight multiplied by its entry of `factors` and the total
    /// weight unchanged.
    pub fn multiply_weights(&self, factors: &[f64]) -> Self {
        let products =
            factors.iter().enumerate().map(|(row, factor)| factor * self.get_weight(row));
        let scale = self.compute_total_weight() / products.clone().sum::<f64>();
        let weights = products.map(|product| (product * scale).max(f64::MIN_POSITIVE)).collect();
        self.with_weights(Some(weights))
    }

    /// Returns the same rows, with each weight multiplied by its entry of `factors`.
    pub fn scale_weights(&self, factors: &[f64]) -> Self {
        let weights = factors.iter().enumerate().map(|(row, factor)| factor * self.get_weight(row));
        self.with_weights(Some(weights.collect()))
    }

    /// Returns the same rows with extreme weights capped, for estimates that a few rows must not
    /// dominate.
    pub fn winsorize_weights(&self) -> Cow<'_, Self> {
        let Some(weights) = self.weights() else { return Cow::Borrowed(self) };
        let percentile_index = (weights.len() - 1) * 19 / 20;
        let percentile =
            *weights.to_vec().select_nth_unstable_by(percentile_index, f64::total_cmp).1;
        let max_weight = MAX_WEIGHT_RATIO * percentile;
        let mut weights: Vec<f64> = weights.iter().map(|weight| weight.min(max_weight)).collect();
        scale_up_to_unit_mean(&mut weights);
        Cow::Owned(self.with_weights(Some(weights)))
    }
}

/// Scales positive `weights` up to a mean of at least 1. Returns `None` if all would then be 1.
pub(super) fn normalize_weights(mut weights: Vec<f64>) -> Result<Option<Vec<f64>>> {
    let total: f64 = weights.iter().sum();
    ensure!(
        total <= MAX_TOTAL_WEIGHT,
        TooLarge,
        "sample_weight sums to more than {MAX_TOTAL_WEIGHT:e} ({total:e}); scale it down"
    );
    if weights[0] <= 1.0 && weights.iter().all(|&weight| weight == weights[0]) {
        return Ok(None);
    }
    scale_up_to_unit_mean(&mut weights);
    Ok(Some(weights))
}

/// Scales `weights` to mean 1 if their mean is below 1.
fn scale_up_to_unit_mean(weights: &mut [f64]) {
    let (total, count) = (weights.iter().sum::<f64>(), weights.len() as f64);
    if total < count {
        weights.iter_mut().for_each(|weight| *weight = *weight / total * count);
    }
}
