//! Finds a node's best split on one feature, from that feature's cumulative histogram.
//!
//! With G and H the sums of gradients and hessians, and H' = H + l2,
//!
//! ```text
//! gain  = G_left² / H'_left + G_right² / H'_right − G² / H'
//! score = (G_left·H'_right − G_right·H'_left)² / (H'_left·H'_right)
//! ```
//!
//! Within a node the gain increases with the score, so the scans maximize the score, which avoids
//! cancellation.

use super::gradient_pair::{GradientPair, GradientStats};
use super::kernels::find_best_prefix;
use super::monotonic::UpdateBounds;
use crate::tree::Condition;

/// A split that keeps a smaller fraction of its gain under monotonic bounds has no gain.
const MIN_BOUNDED_GAIN_FRACTION: f64 = 1e-9;

/// One node's totals and split constraints, in the units of the tree's `Quantization`.
#[derive(Clone, Copy)]
pub(super) struct SplitScanner<G> {
    pub total: G,
    pub count_bits: u32,
    pub l2: f64,
    /// The minimum count of a child.
    pub min_count: f64,
    pub null_gain: f64,
    /// The count of one row of weight 1.
    pub count_scale: f64,
}

/// The best split on one feature.
pub(super) struct ScoredSplit<G> {
    pub score: f64,
    pub left_sum: G,
    pub condition: Condition,
}

/// Returns the sum of the rows in `bin` alone.
pub(super) fn get_bin_sum<G: GradientPair>(cumulative: &[G], bin: usize) -> G {
    if bin > 0 { cumulative[bin] - cumulative[bin - 1] } else { cumulative[0] }
}

impl<G: GradientPair> SplitScanner<G> {
    pub fn get_count(&self, sum: G) -> f64 {
        sum.unpack(self.count_bits).count
    }

    /// Whether the left child has at least half of the node's weight. Bins without training rows go
    /// to the larger child.
    pub fn is_left_larger(&self, left_sum: G) -> bool {
        2.0 * self.get_count(left_sum) >= self.get_count(self.total)
    }

    /// gain = (score − G²·l2 / (H + l2)) / (H + 2·l2).
    pub fn convert_score_to_gain(&self, score: f64) -> f64 {
        let GradientStats { gradient, hessian, .. } = self.total.unpack(self.count_bits);
        (score - gradient * gradient * self.l2 / (hessian + self.l2)) / (hessian + 2.0 * self.l2)
    }

    /// Returns −G / (H + l2).
    pub fn compute_newton_step(&self, sum: G) -> f64 {
        let GradientStats { gradient, hessian, .. } = sum.unpack(self.count_bits);
        -gradient / (hessian + self.l2)
    }

    /// Returns the best threshold on an ordered feature, if its score exceeds `min_score`.
    /// `constraint` is the feature's monotonic constraint.
    pub fn find_threshold_split(
        &self,
        cumulative: &[G],
        constraint: f64,
        min_score: f64,
    ) -> Option<ScoredSplit<G>> {
        // First with missing values on the right. The last prefix separates them from all others.
        let missing_sum = cumulative[0];
        let (mut score, mut bin) = find_best_prefix(self, cumulative, missing_sum, constraint);
        let mut missing_left = false;
        if self.get_count(missing_sum) > 0.0 {
            let (left_score, left_bin) =
                find_best_prefix(self, cumulative, G::default(), constraint);
            if left_score > score && left_bin > 0 {
                (score, bin, missing_left) = (left_score, left_bin, true);
            }
        }
        (score > min_score)
            .then(|| self.build_threshold_split(cumulative, bin, missing_left, score))
    }

    /// Returns the allowed split whose children are closest in weight, with a score of 0.
    pub fn find_balanced_split(
        &self,
        cumulative: &[G],
        is_categorical: bool,
    ) -> Option<ScoredSplit<G>> {
        let bin_count = cumulative.len();
        let get_smaller_count = |bin: usize| {
            self.get_count(cumulative[bin]).min(self.get_count(self.total - cumulative[bin]))
        };
        let last_left_bin = (0..bin_count)
            .rev()
            .max_by(|&a, &b| get_smaller_count(a).total_cmp(&get_smaller_count(b)))
            .filter(|&bin| get_smaller_count(bin) >= self.min_count)?;
        let mut split = self.build_threshold_split(cumulative, last_left_bin, true, 0.0);
        if is_categorical {
            let has_rows = |&bin: &usize| self.get_count(get_bin_sum(cumulative, bin)) > 0.0;
            split.condition = Condition::from_categories(
                bin_count,
                (0..=last_left_bin).filter(has_rows),
                (last_left_bin + 1..bin_count).filter(has_rows),
                self.is_left_larger(split.left_sum),
            );
        }
        Some(split)
    }

    /// Returns the fraction of a split's gain that remains when the Newton steps are clamped to
    /// `bounds`.
    pub fn compute_bounded_gain_fraction(&self, left_sum: G, bounds: UpdateBounds) -> f64 {
        let fraction = self.compute_bounded_gain(left_sum, bounds)
            / self.compute_bounded_gain(left_sum, UpdateBounds::UNBOUNDED);
        if fraction > MIN_BOUNDED_GAIN_FRACTION { fraction.min(1.0) } else { 0.0 }
    }

    fn compute_bounded_gain(&self, left_sum: G, bounds: UpdateBounds) -> f64 {
        let compute_loss_reduction = |sum: G| {
            let GradientStats { gradient, hessian, .. } = sum.unpack(self.count_bits);
            let step = bounds.clamp(self.compute_newton_step(sum));
            -step * (2.0 * gradient + (hessian + self.l2) * step)
        };
        compute_loss_reduction(left_sum) + compute_loss_reduction(self.total - left_sum)
            - compute_loss_reduction(self.total)
    }

    /// Returns the split that sends the training rows up to `bin` left.
    fn build_threshold_split(
        &self,
        cumulative: &[G],
        bin: usize,
        missing_left: bool,
        score: f64,
    ) -> ScoredSplit<G> {
        let missing_sum = cumulative[0];
        let left_sum = if missing_left { cumulative[bin] } else { cumulative[bin] - missing_sum };
        // All thresholds in a run of empty bins split the training rows alike. The middle one
        // generalizes best, unless the run extends to the end.
        let empty_count = (cumulative[bin + 1..].iter())
            .take_while(|&&sum| self.get_count(sum - cumulative[bin]) == 0.0)
            .count();
        let is_last = bin + empty_count + 1 == cumulative.len();
        let threshold_bin = (bin + if is_last { empty_count } else { empty_count / 2 }) as u16;
        let has_missing = self.get_count(missing_sum) > 0.0;
        let missing_left = if has_missing { missing_left } else { self.is_left_larger(left_sum) };
        ScoredSplit {
            score,
            left_sum,
            condition: Condition::Threshold { threshold_bin, missing_left },
        }
    }
}
