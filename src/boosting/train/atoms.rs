//! The step size of a leaf whose quantile is at an atom of the outcome, such as an amount of 0.
//!
//! If the scores approach the atom from the side where the loss is flatter, early stopping ends
//! before they converge. And the quantile is discontinuous in the rows, so noise moves a small leaf
//! far. In leaves that are near the atom, a confidence interval for the quantile prevents both.

use super::scores::ScoreTracker;
use crate::loss::Loss;

/// The half-width of the interval, in standard errors, that must lie within the atom for a whole step.
const ARRIVAL_CRITICAL_VALUE: f64 = 2.5;
/// The half-width of the interval that must exclude the atom for a step away from it. It is larger,
/// because the leaf is the most extreme of many candidates.
const DEPARTURE_CRITICAL_VALUE: f64 = 3.6;
/// An atom has at least this fraction of the rows.
const MIN_ATOM_FRACTION: f64 = 0.1;
/// A score is near the atom within this fraction of the other outcomes' median distance from it.
const MAX_RELATIVE_DISTANCE: f64 = 0.4;
/// The fraction of a leaf's weight that must be at the atom, and the fraction that must score near it.
const MIN_LEAF_FRACTION: f64 = 0.7;
/// The search for an atom reads about this many outcomes.
const MAX_SEARCH_ROWS: usize = 2000;

/// The most frequent outcome, under a loss that estimates the quantile at `level`.
#[derive(Clone, Copy)]
pub(super) struct QuantileAtom {
    value: f64,
    level: f64,
    /// The distance within which a score is near `value`.
    max_distance: f64,
}

impl QuantileAtom {
    /// Returns `None` unless `loss` estimates a quantile above the median and `y` has an atom with
    /// most other values above it, or the reverse.
    pub fn find(loss: Loss, y: &[f64]) -> Option<Self> {
        let Loss::Quantile(level) = loss else { return None };
        let mut values: Vec<f64> =
            y.iter().copied().step_by(y.len().div_ceil(MAX_SEARCH_ROWS)).collect();
        values.sort_unstable_by(f64::total_cmp);
        let ties = values.chunk_by(|a, b| a == b).max_by_key(|ties| ties.len())?;
        let (value, is_atom) =
            (ties[0], ties.len() as f64 > (MIN_ATOM_FRACTION * values.len() as f64).max(1.0));
        let mut distances: Vec<f64> =
            values.iter().filter(|&&y| y != value).map(|y| (y - value).abs()).collect();
        distances.sort_unstable_by(f64::total_cmp);
        let max_distance = MAX_RELATIVE_DISTANCE * distances.get(distances.len() / 2)?;
        let balance: f64 =
            values.iter().filter(|&&y| y != value).map(|y| (y - value).signum()).sum();
        (is_atom && balance * (level - 0.5) > 0.0).then_some(Self { value, level, max_distance })
    }

    /// Returns the factor that replaces the learning rate, if any, for a leaf with this `update` and
    /// these `rows` of `train`.
    pub fn select_step(self, train: &ScoreTracker, rows: &[u32], update: f64) -> Option<f64> {
        let [mut total, mut squared, mut below, mut tied, mut near, mut distance_sum] = [0.0; 6];
        for row in rows.iter().map(|&row| row as usize) {
            let (y, weight) = (train.dataset.y[row], train.dataset.sample.get_weight(row));
            let distance = self.value - train.scores[0][row];
            (total, squared) = (total + weight, squared + weight * weight);
            below += weight * f64::from(y < self.value);
            tied += weight * f64::from(y == self.value);
            near += weight * f64::from(distance.abs() <= self.max_distance);
            distance_sum += weight * distance;
        }
        if near.min(tied) < MIN_LEAF_FRACTION * total {
            return None;
        }
        // The standard errors by which the quantile's rank lies inside the atom; negative outside.
        let rank = self.level * total;
        let depth = (rank - below).min(below + tied - rank)
            / (self.level * (1.0 - self.level) * squared).sqrt();
        // A step that passes the atom can leave it too.
        if update.abs() > 2.0 * (distance_sum / total).abs() || update * distance_sum <= 0.0 {
            (depth > -DEPARTURE_CRITICAL_VALUE).then_some(0.0)
        } else {
            (depth > ARRIVAL_CRITICAL_VALUE).then_some(1.0)
        }
    }
}
