//! Blends boosted scores F with a forest's probabilities q:  p ∝ exp(a · F + c) · q^b.
//!
//! The weights a and b are fitted on rows that neither model was trained on, so they also calibrate.
//! Each class's intercept c then makes its probabilities add up to its weight. Without it, a rare
//! class would get too few: a geometric mean of two models is below their arithmetic mean.

use crate::Result;
use crate::base::error::ensure;
use crate::location::LogRange;

/// The initial weights, and the mean of their normal prior.
const PRIOR_MEAN: ScoreBlend = ScoreBlend {
    score_weight: 0.7,
    forest_weight: 0.3,
    intercepts: vec![],
    log_range: LogRange::DEFAULT,
};
const PRIOR_PRECISION: f64 = 4.0;
const NEWTON_STEP_COUNT: usize = 12;
const MAX_STEP_SIZE: f64 = 0.3;
const MAX_WEIGHT: f64 = 10.0;
/// The precision of the intercepts' prior, in rows. It keeps those of separable classes near 0.
const INTERCEPT_PRECISION: f64 = 0.1;
const MAX_INTERCEPT_STEP: f64 = 1.0;
const INTERCEPT_TOLERANCE: f64 = 1e-3;
const MAX_INTERCEPT: f64 = 100.0;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ScoreBlend {
    pub score_weight: f64,
    pub forest_weight: f64,
    /// One for each class, or empty if all are 0.
    pub intercepts: Vec<f64>,
    pub log_range: LogRange,
}

impl ScoreBlend {
    /// Returns the weights that minimize the penalized log loss, by damped Newton steps.
    /// `probabilities` and `scores` are row-major. `row_weight` is the weight of one observation.
    pub fn fit(
        probabilities: &[f64],
        scores: &[f64],
        class_indices: &[u16],
        weights: &[f64],
        row_weight: f64,
    ) -> Self {
        let mut blend = PRIOR_MEAN;
        let logs: Vec<f64> =
            probabilities.iter().map(|&value| blend.log_range.compute_log(value)).collect();
        for _ in 0..NEWTON_STEP_COUNT {
            let step = blend.compute_newton_step(&logs, scores, class_indices, weights);
            let damping = (MAX_STEP_SIZE / step[0].abs().max(step[1].abs())).min(1.0);
            blend.score_weight = (blend.score_weight - damping * step[0]).max(0.0);
            blend.forest_weight = (blend.forest_weight - damping * step[1]).max(0.0);
        }
        // With no signal both models predict the class frequencies, which a zero sum would make uniform.
        let class_count = scores.len() / class_indices.len();
        if blend.validate(class_count).is_err() || blend.score_weight + blend.forest_weight == 0.0 {
            blend = PRIOR_MEAN;
        }
        let mut blended = probabilities.to_vec();
        blend.apply(&mut blended, scores, class_count);
        blend.intercepts =
            fit_intercepts(&blended, class_indices, weights, INTERCEPT_PRECISION * row_weight);
        blend
    }

    /// Returns the blend that is `fraction` of the way to the forest alone.
    pub fn shift_toward_forest(mut self, fraction: f64) -> Self {
        self.score_weight *= 1.0 - fraction;
        self.forest_weight += fraction * (1.0 - self.forest_weight);
        self.intercepts.iter_mut().for_each(|intercept| *intercept *= 1.0 - fraction);
        self
    }

    /// Returns the amount to subtract from `[score_weight, forest_weight]`.
    fn compute_newton_step(
        &self,
        log_probabilities: &[f64],
        scores: &[f64],
        class_indices: &[u16],
        weights: &[f64],
    ) -> [f64; 2] {
        let class_count = scores.len() / class_indices.len();
        let mut gradient = [
            PRIOR_PRECISION * (self.score_weight - PRIOR_MEAN.score_weight),
            PRIOR_PRECISION * (self.forest_weight - PRIOR_MEAN.forest_weight),
        ];
        // The entries of the symmetric Hessian in a and b.
        let [mut aa, mut ab, mut bb] = [PRIOR_PRECISION, 0.0, PRIOR_PRECISION];
        let mut blended = vec![0.0; class_count];
        let rows =
            scores.chunks_exact(class_count).zip(log_probabilities.chunks_exact(class_count));
        for ((scores, logs), (&class, weight)) in rows.zip(class_indices.iter().zip(weights)) {
            for k in 0..class_count {
                blended[k] = self.score_weight * scores[k] + self.forest_weight * logs[k];
            }
            self.log_range.apply_softmax(&mut blended);
            let compute_mean = |term: &dyn Fn(usize) -> f64| {
                (0..class_count).map(|k| blended[k] * term(k)).sum::<f64>()
            };
            let (mean_score, mean_log) = (compute_mean(&|k| scores[k]), compute_mean(&|k| logs[k]));
            gradient[0] += weight * (mean_score - scores[usize::from(class)]);
            gradient[1] += weight * (mean_log - logs[usize::from(class)]);
            aa += weight * compute_mean(&|k| (scores[k] - mean_score) * (scores[k] - mean_score));
            ab += weight * compute_mean(&|k| (scores[k] - mean_score) * (logs[k] - mean_log));
            bb += weight * compute_mean(&|k| (logs[k] - mean_log) * (logs[k] - mean_log));
        }
        let determinant = aa * bb - ab * ab;
        let step = [
            (bb * gradient[0] - ab * gradient[1]) / determinant,
            (aa * gradient[1] - ab * gradient[0]) / determinant,
        ];
        // A weight that would become negative stays at 0, and the other is optimized alone.
        if self.forest_weight == 0.0 && step[1] > 0.0 {
            [gradient[0] / aa, 0.0]
        } else if self.score_weight == 0.0 && step[0] > 0.0 {
            [0.0, gradient[1] / bb]
        } else {
            step
        }
    }

    /// Replaces the forest's `probabilities` by the blended ones.
    pub fn apply(&self, probabilities: &mut [f64], scores: &[f64], class_count: usize) {
        for (value, score) in probabilities.iter_mut().zip(scores) {
            *value =
                self.score_weight * score + self.forest_weight * self.log_range.compute_log(*value);
        }
        self.convert_logits(probabilities, class_count);
    }

    pub fn ignores_forest(&self) -> bool {
        self.forest_weight == 0.0
    }

    /// Returns the probabilities of a blend that [ignores the forest](Self::ignores_forest).
    pub fn convert_scores(&self, scores: &[f64], class_count: usize) -> Vec<f64> {
        let mut logits: Vec<f64> = scores.iter().map(|score| self.score_weight * score).collect();
        self.convert_logits(&mut logits, class_count);
        logits
    }

    /// Adds the intercepts to the row-major `logits`, and replaces them by probabilities.
    fn convert_logits(&self, logits: &mut [f64], class_count: usize) {
        for row in logits.chunks_exact_mut(class_count) {
            row.iter_mut().zip(&self.intercepts).for_each(|(value, intercept)| *value += intercept);
            self.log_range.apply_softmax(row);
        }
    }

    pub fn validate(&self, class_count: usize) -> Result<()> {
        let count = self.intercepts.len();
        ensure!(
            count == 0 || count == class_count,
            Format,
            "a blend of {class_count} classes has {count} intercepts"
        );
        for intercept in &self.intercepts {
            ensure!(
                intercept.abs() <= MAX_INTERCEPT,
                Format,
                "a blend's intercept must be within ±{MAX_INTERCEPT}, got {intercept}"
            );
        }
        for weight in [self.score_weight, self.forest_weight] {
            let is_valid = (0.0..=MAX_WEIGHT).contains(&weight);
            ensure!(is_valid, Format, "a blend weight must be in [0, {MAX_WEIGHT}], got {weight}");
        }
        self.log_range.validate()
    }
}

/// Returns the shift of each class's log probability that minimizes the log loss of the row-major
/// `probabilities`, under a normal prior of this `precision`.
fn fit_intercepts(
    probabilities: &[f64],
    class_indices: &[u16],
    weights: &[f64],
    precision: f64,
) -> Vec<f64> {
    let class_count = probabilities.len() / class_indices.len();
    let mut intercepts = vec![0.0; class_count];
    for _ in 0..NEWTON_STEP_COUNT {
        let factors: Vec<f64> = intercepts.iter().map(|&intercept| libm::exp(intercept)).collect();
        let mut derivatives: Vec<[f64; 2]> =
            intercepts.iter().map(|intercept| [precision * intercept, precision]).collect();
        for (row, (&class, weight)) in
            probabilities.chunks_exact(class_count).zip(class_indices.iter().zip(weights))
        {
            let shifted =
                row.iter().zip(&factors).map(|(probability, factor)| probability * factor);
            let total: f64 = shifted.clone().sum();
            for (other, ([gradient, hessian], value)) in
                derivatives.iter_mut().zip(shifted).enumerate()
            {
                let probability = value / total;
                *gradient += weight * (probability - f64::from(other == usize::from(class)));
                // Twice the Hessian's diagonal bounds the Hessian, so all classes can step at once.
                *hessian += 2.0 * weight * probability * (1.0 - probability);
            }
        }
        let mut max_step: f64 = 0.0;
        for (intercept, [gradient, hessian]) in intercepts.iter_mut().zip(derivatives) {
            let step = (gradient / hessian).clamp(-MAX_INTERCEPT_STEP, MAX_INTERCEPT_STEP);
            (*intercept, max_step) = (*intercept - step, max_step.max(step.abs()));
        }
        if max_step < INTERCEPT_TOLERANCE {
            break;
        }
    }
    intercepts
}
