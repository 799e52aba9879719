//! The map between y and the location model's score: outliers clipped, skew reduced, units removed.

use crate::Result;
use crate::base::error::ensure;
use crate::outcome::{DistinctValues, MAX_OUTLIER_FRACTION};

/// The logarithm's offset is this quantile of u, so that it does not depend on y's origin.
const LOG_OFFSET_LEVEL: f64 = 0.01;
const MIN_LOG_OFFSET: f64 = 1e-15;
const MAX_LOG_LINK_SCORE: f64 = 50.0;
/// Targets are multiples of 1 / this, so that y's units do not change the fit through rounding error.
const QUANTIZATION_STEPS: f64 = (1u64 << 28) as f64;

/// score = (g(u) − mean) / std_dev, where u = (y − low) / range and g is the nonlinearity.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TargetTransform {
    pub low: f64,
    pub range: f64,
    pub nonlinearity: Nonlinearity,
    pub mean: f64,
    pub std_dev: f64,
}

/// All but `LogLink` transform the target, with u clipped to [0, 1].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Nonlinearity {
    Identity,
    /// √(u + offset).
    Sqrt {
        offset: f64,
    },
    /// log(u + offset).
    Log {
        offset: f64,
    },
    /// The score is the log of u's mean, and the target is u itself.
    LogLink,
}

impl TargetTransform {
    /// Returns the linear transform that standardizes the target, or `None` if it is constant.
    pub(super) fn fit_identity(target: &DistinctValues, is_clipped: bool) -> Option<Self> {
        let DistinctValues { values, weights } = target;
        let [low, high] = match is_clipped {
            true => find_clipped_range(values, weights),
            false => [values[0], values[values.len() - 1]],
        };
        let (range, nonlinearity) = (high - low, Nonlinearity::Identity);
        let transform = Self { low, range, nonlinearity, mean: 0.0, std_dev: 1.0 };
        range.is_normal().then(|| transform.refit(nonlinearity, target))?
    }

    /// Returns a linear transform that maps `value` to 0.
    pub(super) fn from_constant(value: f64) -> Self {
        let range = if value.is_normal() { value.abs() } else { 1.0 };
        Self { low: value, range, nonlinearity: Nonlinearity::Identity, mean: 0.0, std_dev: 1.0 }
    }

    pub(super) fn from_log_link(unit: f64) -> Self {
        Self { low: 0.0, range: unit, nonlinearity: Nonlinearity::LogLink, mean: 0.0, std_dev: 1.0 }
    }

    /// Returns the square root and the logarithm on the clipped range of this linear transform.
    pub(super) fn list_concave_transforms(self, target: &DistinctValues) -> Vec<Self> {
        let low_quantile = target.find_quantile_above(self.low, LOG_OFFSET_LEVEL);
        let log_offset = ((low_quantile - self.low) / self.range).clamp(MIN_LOG_OFFSET, 0.5);
        let nonlinearities = [
            Nonlinearity::Sqrt { offset: self.mean / 10.0 },
            Nonlinearity::Log { offset: log_offset },
        ];
        nonlinearities
            .into_iter()
            .filter_map(|nonlinearity| self.refit(nonlinearity, target))
            .collect()
    }

    fn refit(self, nonlinearity: Nonlinearity, target: &DistinctValues) -> Option<Self> {
        let transform = Self { nonlinearity, ..self };
        let apply = |&y: &f64| transform.apply_nonlinearity(transform.compute_fraction(y));
        let values: Vec<f64> = target.values.iter().map(apply).collect();
        let mean = target.average_terms(values.iter().copied());
        let std_dev =
            target.average_terms(values.iter().map(|value| (value - mean) * (value - mean))).sqrt();
        (std_dev > 1e-30).then_some(Self { mean, std_dev, ..transform })
    }

    fn compute_fraction(&self, y: f64) -> f64 {
        ((y - self.low) / self.range).clamp(0.0, 1.0)
    }

    fn apply_nonlinearity(&self, fraction: f64) -> f64 {
        match self.nonlinearity {
            Nonlinearity::Sqrt { offset } => (fraction + offset).sqrt(),
            Nonlinearity::Log { offset } => libm::log(fraction + offset),
            Nonlinearity::Identity | Nonlinearity::LogLink => fraction,
        }
    }

    /// Returns the target that the location model is trained on.
    pub(super) fn apply(&self, y: f64) -> f64 {
        match self.nonlinearity {
            Nonlinearity::LogLink => y / self.range,
            _ => quantize_target(
                (self.apply_nonlinearity(self.compute_fraction(y)) - self.mean) / self.std_dev,
            ),
        }
    }

    /// Returns the y that has this `score`, and the derivative of y with respect to the score.
    pub(super) fn invert(&self, score: f64) -> [f64; 2] {
        let transformed = self.mean + self.std_dev * score;
        let clamp_to_range =
            || transformed.clamp(self.apply_nonlinearity(0.0), self.apply_nonlinearity(2.0));
        let (fraction, slope) = match self.nonlinearity {
            Nonlinearity::Identity => (transformed.clamp(-1.0, 2.0), 1.0),
            Nonlinearity::Sqrt { offset } => {
                let root = clamp_to_range();
                (root * root - offset, 2.0 * root)
            }
            Nonlinearity::Log { offset } => {
                let value = libm::exp(clamp_to_range());
                (value - offset, value)
            }
            Nonlinearity::LogLink => {
                let value = libm::exp(transformed.clamp(-MAX_LOG_LINK_SCORE, MAX_LOG_LINK_SCORE));
                (value, value)
            }
        };
        [self.low + self.range * fraction, self.range * self.std_dev * slope]
    }

    /// Moves every inverted score so that a mean of `expected` becomes `actual`.
    pub(super) fn shift_level(&mut self, actual: f64, expected: f64) {
        match self.nonlinearity {
            Nonlinearity::LogLink => self.mean += libm::log((actual / expected).clamp(1e-6, 1e6)),
            _ => self.low += actual - expected,
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let (offset, min_offset) = match self.nonlinearity {
            Nonlinearity::Sqrt { offset } => (offset, 0.0),
            Nonlinearity::Log { offset } => (offset, MIN_LOG_OFFSET),
            Nonlinearity::Identity | Nonlinearity::LogLink => (0.0, 0.0),
        };
        for (name, value, valid_range) in [
            ("low", self.low, -1e160..1e160),
            ("mean", self.mean, -1e160..1e160),
            ("range", self.range, f64::MIN_POSITIVE..1e160),
            ("std_dev", self.std_dev, 1e-30..1e3),
            ("offset", offset, min_offset..1.0),
        ] {
            let is_valid = valid_range.contains(&value);
            ensure!(
                is_valid,
                Format,
                "the transform's {name} must be in {valid_range:?}, got {value}"
            );
        }
        Ok(())
    }
}

pub(super) fn quantize_target(value: f64) -> f64 {
    (value * QUANTIZATION_STEPS).round() / QUANTIZATION_STEPS
}

/// Returns the range of the sorted distinct `values`, narrowed where a few lie far outside the rest.
fn find_clipped_range(values: &[f64], weights: &[f64]) -> [f64; 2] {
    let last = values.len() - 1;
    let max_trimmed_weight = (MAX_OUTLIER_FRACTION * weights.iter().sum::<f64>()).max(1.0);
    let max_trimmed_count = (values.len() / 100).max(1).min(last.saturating_sub(1));
    let count_trimmed = |weights: &mut dyn Iterator<Item = &f64>| {
        let mut trimmed_weight = 0.0;
        let is_trimmed = |weight: &&f64| {
            trimmed_weight += **weight;
            trimmed_weight <= max_trimmed_weight
        };
        weights.take(max_trimmed_count).take_while(is_trimmed).count()
    };
    let low = values[count_trimmed(&mut weights.iter())];
    let high = values[last - count_trimmed(&mut weights.iter().rev())];
    let margin = 0.5 * (high - low);
    if margin > 0.0 {
        [values[0].max(low - margin), values[last].min(high + margin)]
    } else {
        [values[0], values[last]]
    }
}
