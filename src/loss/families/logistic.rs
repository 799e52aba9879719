//! The logistic loss, log(1 + e^F) − y·F, for y of 0 or 1. A row's gradient is negative for class
//! 1, and its magnitude is the predicted probability of the wrong class.

use super::{LossFamily, OutcomeDomain, write_losses_and_gradients};
use crate::loss::leaf::FALLBACK_STEP;
use crate::loss::scaling::ScalingExponents;
use crate::loss::{DerivativesMut, HessianType, LeafRows, Link};
use crate::math::{compute_weighted_sums, exp, find_increasing_root, ln_1p};
use crate::simd::multiversion;

/// The bound on the first Newton step of a leaf's update, in log odds.
const MAX_FIRST_STEP: f64 = 2.0;
/// Probabilities that have rounded to 0 or 1 never change, so the search stops at this update.
const MAX_UPDATE: f64 = 300.0;

pub(in crate::loss) struct LogisticLoss;

impl LossFamily for LogisticLoss {
    fn link(&self) -> Link {
        Link::Logit
    }

    fn get_hessian_type(&self) -> HessianType {
        HessianType::Bernoulli
    }

    fn get_outcome_domain(&self) -> Option<OutcomeDomain> {
        Some(OutcomeDomain {
            contains: |y| y == 0.0 || y == 1.0,
            requirement: "the logistic loss requires 0 or 1",
        })
    }

    fn get_scaling_exponents(&self) -> ScalingExponents {
        ScalingExponents { loss: 0.0, update: 0.0 }
    }

    fn evaluate_rows(
        &self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        evaluate_logistic(y, scores, losses, derivatives.gradients);
    }

    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64 {
        let gradients = leaf.gather_values(&leaf.derivatives.gradients);
        if has_saturated_gradient(&gradients) {
            compute_update_from_scores(leaf, l2)
        } else {
            compute_update_from_gradients(&gradients, leaf.gather_weights().as_deref(), l2)
        }
    }
}

/// Returns a leaf's update from its rows' `gradients`, with no exponential for each row.
pub(super) fn compute_update_from_gradients(
    gradients: &[f64],
    weights: Option<&[f64]>,
    l2: f64,
) -> f64 {
    let is_class_one = gradients[0].is_sign_negative();
    if l2 == 0.0 && gradients.iter().all(|gradient| gradient.is_sign_negative() == is_class_one) {
        return if is_class_one { FALLBACK_STEP } else { -FALLBACK_STEP };
    }
    find_increasing_root(0.0, MAX_FIRST_STEP, |step| {
        let clamped_step = step.clamp(-MAX_UPDATE, MAX_UPDATE);
        let [gradient, hessian] = sum_logistic_derivatives(gradients, weights, clamped_step);
        let barrier = (step - clamped_step) * 1e30;
        [gradient + l2 * step + barrier, hessian + l2]
    })
}

/// Returns a leaf's update from its scores, which is accurate where probabilities round to 0 or 1.
fn compute_update_from_scores(leaf: LeafRows, l2: f64) -> f64 {
    let (y, scores) = (leaf.gather_values(leaf.y), leaf.gather_values(leaf.scores));
    if l2 == 0.0 && y.iter().all(|&class| class == y[0]) {
        return if y[0] > 0.5 { FALLBACK_STEP } else { -FALLBACK_STEP };
    }
    let weights = leaf.gather_weights().unwrap_or_else(|| vec![1.0; y.len()]);
    find_increasing_root(0.0, MAX_FIRST_STEP, |step| {
        // A probability is 0 or 1 plus a small remainder. Summing the two parts separately avoids
        // cancellation.
        let (mut rounded_sum, mut remainder_sum, mut hessian) = (0.0, 0.0, 0.0);
        for ((y, score), weight) in y.iter().zip(&scores).zip(&weights) {
            let tail = 1.0 / (1.0 + exp((score + step).abs()));
            let (rounded, remainder) = if score + step > 0.0 { (1.0, -tail) } else { (0.0, tail) };
            rounded_sum += weight * (rounded - y);
            remainder_sum += weight * remainder;
            hessian += weight * tail * (1.0 - tail);
        }
        [rounded_sum + remainder_sum + l2 * step, hessian + l2]
    })
}

multiversion!(
    fn evaluate_logistic(y: &[f64], scores: &[f64], losses: &mut [f64], gradients: &mut [f64]) {
        write_losses_and_gradients(y, scores, losses, gradients, |y, score| {
            let (wrong_log_odds, sign) = if y > 0.5 { (-score, -1.0) } else { (score, 1.0) };
            let smaller_odds = exp(-wrong_log_odds.abs());
            let numerator = if wrong_log_odds > 0.0 { 1.0 } else { smaller_odds };
            let wrong_probability = numerator / (1.0 + smaller_odds);
            (wrong_log_odds.max(0.0) + ln_1p(smaller_odds), sign * wrong_probability)
        });
    }

    /// Whether a probability is so near 0 or 1 that its odds cannot be recovered from the gradient.
    fn has_saturated_gradient(gradients: &[f64]) -> bool {
        // Without short-circuiting, the loop vectorizes.
        !gradients.iter().fold(true, |all_precise, gradient| {
            all_precise & (gradient.abs() > 1e-40) & (gradient.abs() < 1.0 - 1e-5)
        })
    }

    /// Returns the weighted sums of the gradients and hessians, with `step` added to every score.
    fn sum_logistic_derivatives(gradients: &[f64], weights: Option<&[f64]>, step: f64) -> [f64; 2] {
        let (odds_ratio, inverse_odds_ratio) = (exp(step), exp(-step));
        compute_weighted_sums(gradients, weights, |gradient| {
            let scaled = gradient * if gradient > 0.0 { odds_ratio } else { inverse_odds_ratio };
            let new_gradient = scaled / (1.0 - gradient.abs() + scaled.abs());
            [new_gradient, new_gradient.abs() * (1.0 - new_gradient.abs())]
        })
    }
);
