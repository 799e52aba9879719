//! Chooses subgradients for rows whose residual is near zero under the absolute or quantile loss.
//!
//! The loss is not differentiable there, and any value between its two slopes is a subgradient.
//! With tied outcomes, such as counts, whole regions reach a zero residual, and a fixed choice
//! would attract the same useless splits in every round. So after each tree, the subgradients of
//! these rows are shifted to cancel the gradient sum of their leaf. They also move toward the
//! slope on the side of their residual, as in the method of multipliers, so that a region whose
//! residuals are small but not zero attracts a split again, and the fit converges.

use super::leaf_updates::{add_terms, sum_by_leaf};
use super::scores::ScoreTracker;
use crate::loss::Loss;
use crate::math::compute_weighted_sums;
use crate::simd::multiversion;
use crate::tree::{LeafId, MAX_U8_LEAVES};

/// A residual counts as zero if its loss under the smaller slope is at most this fraction of the
/// mean loss.
const MAX_RELATIVE_LOSS: f64 = 0.08;
/// The change of a subgradient in one round, relative to the smaller slope, at the largest residual
/// that counts as zero.
const MULTIPLIER_STEP: f64 = 0.5;
/// If a smaller fraction of the weight has a zero residual, the gradients are left unchanged.
const MIN_ZERO_RESIDUAL_FRACTION: f64 = 0.1;
/// Each row's loss is capped at this multiple of the mean loss when that mean is computed.
const MAX_LOSS_RATIO: f64 = 50.0;
const MAX_CAP_ITERATIONS: usize = 12;
const BLOCK_ROWS: usize = 1024;

/// The slopes of a piecewise linear loss, for a score below and above the outcome.
#[derive(Clone, Copy)]
struct Subdifferential {
    min_slope: f64,
    max_slope: f64,
}

impl Subdifferential {
    fn from_loss(loss: Loss) -> Option<Self> {
        match loss {
            Loss::Absolute => Some(Self { min_slope: -1.0, max_slope: 1.0 }),
            Loss::Quantile(level) => Some(Self { min_slope: -level, max_slope: 1.0 - level }),
            _ => None,
        }
    }
}

#[derive(Default)]
pub(super) struct SubgradientState {
    /// The subgradient of each row with a zero residual, and NaN for the others. Empty if few rows
    /// have a zero residual.
    subgradients: Vec<f64>,
}

impl SubgradientState {
    /// Before a tree is grown, replaces the gradient of each zero-residual row of `train` by its
    /// stored subgradient. `mean_loss` is the current training loss.
    pub fn assign_subgradients(&mut self, train: &mut ScoreTracker, mean_loss: f64) {
        let Some(slopes) = Subdifferential::from_loss(train.loss) else { return };
        let Some(tolerance) = find_residual_tolerance(train, slopes, mean_loss) else {
            return self.subgradients.clear();
        };
        let (y, scores) = (&*train.dataset.y, &train.scores[0]);
        self.subgradients.resize(y.len(), f64::NAN);
        let max_step = MULTIPLIER_STEP * (-slopes.min_slope).min(slopes.max_slope);
        let rows = self.subgradients.iter_mut().zip(&mut train.derivatives[0].gradients);
        for ((subgradient, gradient), (y, score)) in rows.zip(y.iter().zip(scores)) {
            let has_zero_residual = (score - y).abs() <= tolerance;
            let stored = if subgradient.is_nan() { *gradient } else { *subgradient };
            let step = max_step * ((score - y) / tolerance.max(f64::MIN_POSITIVE));
            let assigned = (stored + step).clamp(slopes.min_slope, slopes.max_slope);
            (*subgradient, *gradient) =
                if has_zero_residual { (assigned, assigned) } else { (f64::NAN, *gradient) };
        }
    }

    /// After a tree is grown, shifts the subgradients in each leaf toward a gradient sum of zero,
    /// within the subdifferential.
    pub fn update_subgradients(
        &mut self,
        train: &ScoreTracker,
        leaf_ids: &[LeafId],
        in_bag_mask: &[u64],
    ) {
        let Some(slopes) = Subdifferential::from_loss(train.loss) else { return };
        if self.subgradients.is_empty() {
            return;
        }
        let (gradients, sample) = (&train.derivatives[0].gradients, &train.dataset.sample);
        let sums_by_leaf = sum_by_leaf(MAX_U8_LEAVES, leaf_ids, in_bag_mask, |row| {
            let has_zero_residual = !self.subgradients[row].is_nan();
            [gradients[row], f64::from(has_zero_residual)].map(|term| term * sample.get_weight(row))
        });
        let shifts: Vec<f64> = (sums_by_leaf.into_iter())
            .map(|partial_sums| partial_sums.into_iter().fold([0.0; 2], add_terms))
            .map(|[gradient_sum, weight]| if weight > 0.0 { gradient_sum / weight } else { 0.0 })
            .collect();
        for (subgradient, &leaf_id) in self.subgradients.iter_mut().zip(leaf_ids) {
            let shifted = *subgradient - shifts[usize::from(leaf_id)];
            *subgradient = shifted.clamp(slopes.min_slope, slopes.max_slope);
        }
    }
}

/// Returns the largest residual that counts as zero, or `None` if too few rows are within it.
fn find_residual_tolerance(
    train: &ScoreTracker,
    slopes: Subdifferential,
    mean_loss: f64,
) -> Option<f64> {
    let (y, scores, weights) =
        (&*train.dataset.y, &train.scores[0], train.dataset.sample.weights());
    let (mut tolerance, mut zero_residual_weight) = (0.0, 0.0);
    // Outliers must not set the scale, so the losses are capped until their mean stops halving.
    let (mut previous_mean, mut capped_mean) = (2.0 * mean_loss, mean_loss);
    for _ in 0..MAX_CAP_ITERATIONS {
        if capped_mean > previous_mean / 2.0 {
            break;
        }
        previous_mean = capped_mean;
        tolerance = MAX_RELATIVE_LOSS * capped_mean / (-slopes.min_slope).min(slopes.max_slope);
        let max_loss = MAX_LOSS_RATIO * capped_mean;
        let [loss_sum, weight] =
            summarize_residuals(y, scores, weights, slopes, max_loss, tolerance);
        capped_mean = loss_sum / train.total_weight;
        zero_residual_weight = weight;
    }
    let has_too_few = zero_residual_weight < MIN_ZERO_RESIDUAL_FRACTION * train.total_weight;
    (!has_too_few).then_some(tolerance)
}

multiversion!(
    /// Returns the weighted sum of the losses, each capped at `max_loss`, and the weight of the
    /// rows whose residual is within `tolerance` of zero.
    fn summarize_residuals(
        y: &[f64],
        scores: &[f64],
        weights: Option<&[f64]>,
        slopes: Subdifferential,
        max_loss: f64,
        tolerance: f64,
    ) -> [f64; 2] {
        let mut sums = [0.0; 2];
        let mut residuals = [0.0; BLOCK_ROWS];
        for (first_row, y) in (0..).step_by(BLOCK_ROWS).zip(y.chunks(BLOCK_ROWS)) {
            let rows = residuals.iter_mut().zip(y.iter().zip(&scores[first_row..]));
            rows.for_each(|(residual, (y, score))| *residual = score - y);
            let weights = weights.map(|weights| &weights[first_row..first_row + y.len()]);
            let block_sums = compute_weighted_sums(&residuals[..y.len()], weights, |residual| {
                let loss = (residual * slopes.min_slope).max(residual * slopes.max_slope);
                [loss.min(max_loss), f64::from(residual.abs() <= tolerance)]
            });
            sums = add_terms(sums, block_sums);
        }
        sums
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::assert_matches_scalar;

    #[test]
    fn the_residual_summary_matches_a_direct_sum_on_every_isa() {
        let y: Vec<f64> = (0..2500).map(|row| f64::from(row).sin()).collect();
        let scores = vec![0.1; y.len()];
        let weights: Vec<f64> = y.iter().map(|y| 1.5 + y).collect();
        let slopes = Subdifferential::from_loss(Loss::Quantile(0.3)).unwrap();
        for weights in [None, Some(&weights[..])] {
            let actual = assert_matches_scalar(|| {
                summarize_residuals(&y, &scores, weights, slopes, 0.5, 0.2)
            });
            let mut expected = [0.0; 2];
            for (row, y) in y.iter().enumerate() {
                let (residual, weight) = (y - 0.1, weights.map_or(1.0, |weights| weights[row]));
                let loss = if residual > 0.0 { 0.3 * residual } else { -0.7 * residual };
                expected[0] += weight * loss.min(0.5);
                expected[1] += weight * f64::from(residual.abs() <= 0.2);
            }
            assert!(
                (actual[0] - expected[0]).abs() < 1e-9 && (actual[1] - expected[1]).abs() < 1e-9
            );
        }
    }
}
