//! [`LinearSpline`]: a piecewise linear function with a few knots, which is constant beyond them.
//! It lets a correction of the predicted masses vary with a summary of each row.

use crate::Result;
use crate::base::error::ensure;
use crate::math::{Cholesky, compute_weighted_quantile};

/// The knots are these quantiles of the rows. Trees flatten most the outer fifths of their range.
const KNOT_LEVELS: [f64; 4] = [0.02, 0.2, 0.8, 0.98];
/// A knot is dropped if it is closer to the previous one than this fraction of their range.
const MIN_KNOT_SPACING: f64 = 0.03;
/// Values are multiples of 1 / this, which keeps rounding error that depends on y's units out of them.
const VALUE_STEPS: f64 = 4096.0;

#[derive(Clone, Debug)]
pub(crate) struct LinearSpline {
    /// Increasing, and not empty.
    pub knots: Vec<f64>,
    /// One for each knot.
    pub values: Vec<f64>,
}

impl LinearSpline {
    /// Returns the zero function, with knots at quantiles of the finite `points`.
    pub(super) fn from_quantiles(points: &[f64], weights: &[f64]) -> Self {
        let mut knots = Vec::from(KNOT_LEVELS.map(|level| {
            compute_weighted_quantile(&mut points.to_vec(), Some(weights), level, 0.0)
        }));
        let min_spacing = MIN_KNOT_SPACING * (knots[knots.len() - 1] - knots[0]);
        knots.dedup_by(|knot, previous| *knot - *previous <= min_spacing.max(1e-6));
        Self { values: vec![0.0; knots.len()], knots }
    }

    /// Returns the index of the knot on each side of `point`, with its interpolation weight.
    fn locate_point(&self, point: f64) -> [(usize, f64); 2] {
        let end = self.knots.partition_point(|&knot| knot <= point);
        let (left, right) = (end.saturating_sub(1), end.min(self.knots.len() - 1));
        let fraction = match left < right {
            true => (point - self.knots[left]) / (self.knots[right] - self.knots[left]),
            false => 0.0,
        };
        [(left, 1.0 - fraction), (right, fraction)]
    }

    pub(super) fn evaluate(&self, point: f64) -> f64 {
        self.locate_point(point).iter().map(|&(knot, weight)| weight * self.values[knot]).sum()
    }

    /// Takes a step of Fisher scoring, and clamps the values to ±`max_value`. Each of `rows` is
    /// `[point, score, information]`. Returns `None` if the rows do not determine a step.
    pub(super) fn take_scoring_step(
        &mut self,
        rows: impl Iterator<Item = [f64; 3]>,
        max_value: f64,
    ) -> Option<()> {
        let size = self.knots.len();
        let (mut scores, mut matrix) = (vec![0.0; size], vec![0.0; size * size]);
        for [point, score, information] in rows {
            let basis = self.locate_point(point);
            for (knot, weight) in basis {
                scores[knot] += weight * score;
                for (other, other_weight) in basis {
                    matrix[knot * size + other] += weight * other_weight * information;
                }
            }
        }
        let steps = Cholesky::from_lower_triangle(&matrix, size)?.solve_vector(&scores);
        for (value, step) in self.values.iter_mut().zip(steps) {
            *value = (*value + step).clamp(-max_value, max_value);
        }
        self.values.iter().all(|value| value.is_finite()).then_some(())
    }

    /// Replaces each value by `map_value` of it, rounded.
    pub(super) fn map_values(&mut self, map_value: impl Fn(f64) -> f64) {
        for value in &mut self.values {
            *value = (VALUE_STEPS * map_value(*value)).round() / VALUE_STEPS;
        }
    }

    pub(super) fn validate(&self, name: &str, max_value: f64) -> Result<()> {
        let Self { knots, values } = self;
        let (knot_count, value_count) = (knots.len(), values.len());
        ensure!(
            knot_count > 0 && value_count == knot_count,
            Format,
            "{name} needs a value for each of at least 1 knot, got {value_count} for {knot_count}"
        );
        let is_valid = knots.is_sorted() && knots.iter().all(|knot| knot.abs() < 1e4);
        ensure!(is_valid, Format, "the knots of {name} must be increasing and within ±1e4");
        for value in values {
            let is_valid = value.abs() <= max_value;
            ensure!(is_valid, Format, "{name} must be within ±{max_value}, got {value}");
        }
        Ok(())
    }
}
