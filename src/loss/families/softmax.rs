//! The multiclass cross-entropy, log Σₖ e^Fₖ − F_y, with one score Fₖ for each class.

use super::logistic::compute_update_from_gradients;
use crate::loss::{DerivativesMut, LeafRows};
use crate::math::{exp, ln_1p};
use crate::simd::multiversion;

/// Returns a leaf's update of one class's score, with the other scores fixed. That is the logistic
/// update of the class against the rest.
pub(crate) fn compute_softmax_update(leaf: LeafRows, l2: f64) -> f64 {
    let gradients = leaf.gather_values(&leaf.derivatives.gradients);
    compute_update_from_gradients(&gradients, leaf.gather_weights().as_deref(), l2)
}

multiversion!(
    /// Writes each row's loss, and each class's gradient pₖ − 1{y = k}. `y` holds class indices;
    /// `scores` and `derivatives` have one entry for each class.
    pub(crate) fn evaluate_softmax(
        y: &[f64],
        scores: &[&mut [f64]],
        losses: &mut [f64],
        derivatives: &mut [DerivativesMut],
    ) {
        // Every pass but the last runs along the rows of one class, so that it vectorizes.
        let mut max_scores = scores[0].to_vec();
        for class_scores in scores {
            for (max_score, &score) in max_scores.iter_mut().zip(&**class_scores) {
                *max_score = max_score.max(score);
            }
        }
        // Each row's sum of exponentials, and then its reciprocal.
        let mut normalizers = vec![0.0; y.len()];
        for (class_scores, class_derivatives) in scores.iter().zip(&mut *derivatives) {
            let inputs = class_scores.iter().zip(&max_scores);
            let outputs = class_derivatives.gradients.iter_mut().zip(&mut normalizers);
            for ((exponential, sum), (score, max_score)) in outputs.zip(inputs) {
                *exponential = exp(score - max_score);
                *sum += *exponential;
            }
        }
        for ((loss, sum), max_score) in losses.iter_mut().zip(&mut normalizers).zip(max_scores) {
            *loss = max_score + ln_1p(*sum - 1.0);
            *sum = 1.0 / *sum;
        }
        for class_derivatives in &mut *derivatives {
            for (gradient, reciprocal) in class_derivatives.gradients.iter_mut().zip(&normalizers) {
                *gradient *= reciprocal;
            }
        }
        for (row, (&class, loss)) in y.iter().zip(losses).enumerate() {
            *loss -= scores[class as usize][row];
            derivatives[class as usize].gradients[row] -= 1.0;
        }
    }
);
