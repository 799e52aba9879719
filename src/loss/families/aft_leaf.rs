//! Finds the exact leaf update of the accelerated failure time loss, by Newton's method on its gradient.

use crate::data::Censored;
use crate::loss::AftDistribution;
use crate::loss::leaf::FALLBACK_STEP;
use crate::loss::noise::MAX_EXPONENT;
use crate::math::{compute_weighted_sum, compute_weighted_sums, exp, find_increasing_root};
use crate::simd::multiversion;

/// A truncated likelihood can rise forever. A root this many scales past every row is no minimum.
const MAX_ROOT_DISTANCE: f64 = 30.0;

/// The loss of a leaf as a function of its update s, in scales. Its rows are sorted by type, so that
/// the sums have a closed form or a loop with no branch.
pub(super) struct LeafProblem {
    distribution: AftDistribution,
    /// The standardized residuals and the weights of the exact rows.
    values: [Vec<f64>; 2],
    /// The same for the terms −log P(Z > z − s): right-censored rows, and entries with negated weights.
    tails: [Vec<f64>; 2],
    /// Left-censored and interval-censored rows, without their entries.
    others: Vec<(Censored, f64)>,
    has_entries: bool,
}

impl LeafProblem {
    pub fn new(distribution: AftDistribution, row_count: usize) -> Self {
        let [values, tails] = [(); 2].map(|()| [(); 2].map(|()| Vec::with_capacity(row_count)));
        Self { distribution, values, tails, others: vec![], has_entries: false }
    }

    #[inline(always)]
    pub fn add_row(&mut self, z: Censored, weight: f64) {
        let push = |[ends, weights]: &mut [Vec<f64>; 2], end: f64, weight: f64| {
            ends.push(end);
            weights.push(weight);
        };
        if z.is_truncated() {
            // A row that is censored at its entry has no information.
            if z.entry == z.lower && z.upper == f64::INFINITY {
                return;
            }
            push(&mut self.tails, z.entry, -weight);
            self.has_entries = true;
        }
        if (z.is_exact() | (z.upper == f64::INFINITY)) & z.lower.is_finite() {
            push(if z.is_exact() { &mut self.values } else { &mut self.tails }, z.lower, weight);
        } else if z.upper.is_finite() {
            self.others.push((z.with_entry(f64::NEG_INFINITY), weight));
        }
    }

    /// Returns the s that minimizes the loss plus ½·`l2`·s².
    pub fn find_minimizer(self, l2: f64) -> f64 {
        let has_upper_end = !self.values[0].is_empty() || !self.others.is_empty();
        let has_lower_end = !self.values[0].is_empty()
            || !self.tails[0].is_empty()
            || self.others.iter().any(|(z, _)| z.lower.is_finite());
        if l2 == 0.0 && !(has_lower_end && has_upper_end) {
            return FALLBACK_STEP * (f64::from(has_lower_end) - f64::from(has_upper_end));
        }
        let other_ends = self.others.iter().flat_map(|(z, _)| [z.lower, z.upper]);
        let ends = (self.values[0].iter().chain(&self.tails[0]).copied())
            .chain(other_ends.filter(|end| end.is_finite()));
        let [min_end, max_end] =
            ends.fold([f64::INFINITY, f64::NEG_INFINITY], |[min, max], end| {
                [if end < min { end } else { min }, if end > max { end } else { max }]
            });
        if min_end > max_end {
            return 0.0;
        }
        let root = self.find_root(f64::clamp(0.0, min_end, max_end), max_end, l2);
        let is_unbounded = self.has_entries && l2 == 0.0 && root < min_end - MAX_ROOT_DISTANCE;
        if is_unbounded { -FALLBACK_STEP } else { root }
    }

    /// Returns the root of the penalized gradient, by Newton's method from `start`.
    fn find_root(&self, start: f64, max_end: f64, l2: f64) -> f64 {
        let Self { distribution, values, tails, others, .. } = self;
        // `sum_terms(s)` gives the first two derivatives with respect to z, without `others`.
        let solve = |start: f64, sum_terms: &dyn Fn(f64) -> [f64; 2]| {
            find_increasing_root(start, 1.0, |step| {
                let [mut slope, mut curvature] = sum_terms(step);
                for &(z, weight) in others {
                    let terms = distribution.evaluate_row(z.map_ends(|end| end - step));
                    (slope, curvature) = (slope + weight * terms[1], curvature + weight * terms[2]);
                }
                [l2 * step - slope, (l2 + curvature).max(f64::MIN_POSITIVE)]
            })
        };
        let [value_weight, value_sum] = sum_terms(values, |z| [1.0, z]);
        match distribution {
            AftDistribution::Normal => solve(start, &|step| {
                let [slope, curvature] = sum_terms(tails, |end| {
                    let hazard = AftDistribution::Normal.evaluate_upper_tail(end - step)[1];
                    [hazard, hazard * (hazard - (end - step))]
                });
                [slope + value_sum - value_weight * step, curvature + value_weight]
            }),
            AftDistribution::Logistic => {
                let rows = [values, tails]
                    .map(|[ends, weights]| (compute_exponentials(ends, start, -1.0), weights));
                solve(start, &|step| {
                    let factor = exp((step - start).min(MAX_EXPONENT));
                    let [value_terms, tail_terms] = rows
                        .each_ref()
                        .map(|(odds, weights)| sum_logistic_terms(odds, weights, factor));
                    [
                        2.0 * value_terms[0] - value_weight + tail_terms[0],
                        2.0 * value_terms[1] + tail_terms[1],
                    ]
                })
            }
            AftDistribution::Extreme => {
                let sum_hazards = |[ends, weights]: &[Vec<f64>; 2]| {
                    compute_weighted_sum(&compute_exponentials(ends, max_end, 1.0), Some(weights))
                };
                let hazard_sum = (sum_hazards(values) + sum_hazards(tails)).max(0.0);
                // This is the root if there is no penalty and no other row.
                let closed_form = max_end + libm::log(hazard_sum / value_weight);
                solve(if closed_form.is_finite() { closed_form } else { start }, &|step| {
                    let hazard = hazard_sum * exp((max_end - step).min(MAX_EXPONENT));
                    [hazard - value_weight, hazard]
                })
            }
        }
    }
}

#[inline(always)]
fn sum_terms<const N: usize>(
    [ends, weights]: &[Vec<f64>; 2],
    compute_terms: impl Fn(f64) -> [f64; N],
) -> [f64; N] {
    ends.iter().zip(weights).fold([0.0; N], |sums, (&end, weight)| {
        let terms = compute_terms(end);
        std::array::from_fn(|index| sums[index] + weight * terms[index])
    })
}

multiversion!(
    /// Returns Σ weight · p and Σ weight · p · (1 − p), where p = 1 / (1 + `factor` · odds).
    fn sum_logistic_terms(odds: &[f64], weights: &[f64], factor: f64) -> [f64; 2] {
        compute_weighted_sums(odds, Some(weights), |odds| {
            let probability = 1.0 / (1.0 + odds * factor);
            [probability, probability * (1.0 - probability)]
        })
    }

    /// Returns e^(`sign` · (end − `origin`)) for each of `ends`.
    fn compute_exponentials(ends: &[f64], origin: f64, sign: f64) -> Vec<f64> {
        let mut values = ends.to_vec();
        for value in &mut values {
            *value = exp((sign * (*value - origin)).min(MAX_EXPONENT));
        }
        values
    }
);
