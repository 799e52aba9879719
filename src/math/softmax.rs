//! Converts class scores to probabilities.

/// Replaces each score Fₖ by e^Fₖ / Σ e^Fⱼ.
///
/// `exponential` computes e^x for x ≤ 0. It is a parameter because each model's predictions depend
/// on the rounding and the lower clamp of its own exponential.
#[inline]
pub(crate) fn apply_softmax(scores: &mut [f64], exponential: impl Fn(f64) -> f64) {
    let max_score = scores.iter().copied().fold(f64::MIN, f64::max);
    scores.iter_mut().for_each(|score| *score = exponential(*score - max_score));
    let total: f64 = scores.iter().sum();
    scores.iter_mut().for_each(|score| *score /= total);
}

#[cfg(test)]
mod tests {
    use super::apply_softmax;

    #[test]
    fn large_scores_do_not_overflow() {
        let mut scores = [1_000.0, 1_000.0 + 3f64.ln()];
        apply_softmax(&mut scores, f64::exp);
        assert!((scores[0] - 0.25).abs() < 1e-12 && (scores[1] - 0.75).abs() < 1e-12);
    }
}
