//! The squared-error split criterion, and the best split of one node on one feature under it.

use std::f64::consts::FRAC_2_PI;
use std::ops::Add;

use crate::tree::Condition;
use crate::tree::grow::{
    BinSum, OccupiedBin, SplitCriterion, compute_cardinality_penalty, find_best_prefix,
};

/// Gains that differ by less than this fraction of the node's squared error are tied.
const RELATIVE_TOLERANCE: f64 = 1e-11;
/// A minimum gain that every allowed split exceeds.
pub(super) const ANY_GAIN: f64 = -1.0;

/// The total weight of some rows, and the weighted sum of their outcomes.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(super) struct OutcomeSum {
    pub weight: f64,
    pub weighted_sum: f64,
}

impl Add for OutcomeSum {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self {
            weight: self.weight + other.weight,
            weighted_sum: self.weighted_sum + other.weighted_sum,
        }
    }
}

impl BinSum for OutcomeSum {
    const MAX_DENSE_BINS_PER_ROW: usize = 2;

    #[inline]
    fn weight(self) -> f64 {
        self.weight
    }

    #[inline]
    fn is_empty(self) -> bool {
        self.weight <= 0.0
    }
}

/// The best split on one feature.
pub(super) struct FeatureSplit {
    pub condition: Condition,
    /// The decrease in the node's squared error.
    pub gain: f64,
    /// The gain minus the cardinality penalty.
    pub penalized_gain: f64,
}

/// The criterion for one node.
#[derive(Clone, Copy)]
pub(super) struct SquaredErrorCriterion {
    pub total: OutcomeSum,
    /// Σ weight · (y − mean)² over the node's rows.
    pub squared_error: f64,
    /// The contribution of one row to `squared_error`.
    pub noise_variance: f64,
    pub min_leaf_weight: f64,
    /// A range of weights that a child may have too, because it then consists of low-weight rows.
    pub low_leaf_weights: [f64; 2],
}

impl SplitCriterion for SquaredErrorCriterion {
    type Sum = OutcomeSum;

    #[inline]
    fn tolerance(&self) -> f64 {
        RELATIVE_TOLERANCE * self.squared_error
    }

    #[inline]
    fn compute_cutoff(&self, min_gain: f64) -> f64 {
        min_gain / self.total.weight
    }

    /// With child weights L and R, and a sum S of deviations from the node's mean on the left,
    ///
    /// gain = S² · (L + R) / (L · R).
    #[inline]
    fn score_split(&self, left: OutcomeSum, cutoff: f64) -> Option<f64> {
        let total_weight = self.total.weight;
        let right_weight = total_weight - left.weight;
        let min_weight = self.min_leaf_weight.min(self.low_leaf_weights[0]);
        // The floor rejects a right child that consists only of rounding error in `total_weight`.
        let min_right_weight = min_weight.max(total_weight * 1e-15);
        let deviation = left.weighted_sum - left.weight * self.compute_mean();
        let (numerator, denominator) = (deviation * deviation, left.weight * right_weight);
        let is_better = (numerator > cutoff * denominator)
            & (left.weight >= min_weight)
            & (right_weight >= min_right_weight);
        let is_allowed =
            |weight| weight >= self.min_leaf_weight || weight <= self.low_leaf_weights[1];
        (is_better && is_allowed(left.weight) && is_allowed(right_weight))
            .then(|| numerator / denominator * total_weight)
    }
}

impl SquaredErrorCriterion {
    #[inline]
    fn compute_mean(&self) -> f64 {
        self.total.weighted_sum / self.total.weight
    }

    /// Returns the best threshold split of at least two occupied `bins`, if its gain exceeds
    /// `min_gain`. Missing values, in bin 0, are tried in the left child and then in the right.
    pub fn find_threshold_split(
        &self,
        bins: &[OccupiedBin<OutcomeSum>],
        min_gain: f64,
    ) -> Option<FeatureSplit> {
        if bins[0].bin > 0 {
            return self.scan_thresholds(bins, None, min_gain);
        }
        let missing_left = self.scan_thresholds(bins, Some(true), min_gain);
        let min_gain =
            missing_left.as_ref().map_or(min_gain, |split| split.gain + self.tolerance());
        self.scan_thresholds(&bins[1..], Some(false), min_gain).or(missing_left)
    }

    /// Tries a threshold midway between each two neighbors in `bins`. If `missing_left` is `None`,
    /// missing values go to the heavier child.
    fn scan_thresholds(
        &self,
        bins: &[OccupiedBin<OutcomeSum>],
        missing_left: Option<bool>,
        min_gain: f64,
    ) -> Option<FeatureSplit> {
        let best =
            find_best_prefix(self, &bins[..bins.len() - 1], OutcomeSum::default(), min_gain)?;
        let threshold_bin = match bins[best.len - 1].bin {
            0 => 0,
            last_left_bin => last_left_bin.midpoint(bins[best.len].bin - 1),
        };
        let missing_left = missing_left.unwrap_or_else(|| best.is_left_heavier(self.total));
        let condition = Condition::Threshold { threshold_bin, missing_left };
        Some(FeatureSplit { condition, gain: best.score, penalized_gain: best.score })
    }

    /// Returns the best split of at least two occupied `levels` of a categorical feature with
    /// `bin_count` bins, if its penalized gain exceeds `min_gain`. Sorts `levels` by mean outcome.
    pub fn find_category_split(
        &self,
        levels: &mut [OccupiedBin<OutcomeSum>],
        bin_count: usize,
        min_gain: f64,
    ) -> Option<FeatureSplit> {
        // Standardized and in single precision, so that rounding error does not order equal means.
        let std_dev = (self.squared_error / self.total.weight).sqrt().max(f64::MIN_POSITIVE);
        let origin = self.compute_mean() - std_dev;
        let sort_key = |level: &OccupiedBin<OutcomeSum>| {
            ((level.sum.weighted_sum / level.sum.weight - origin) / std_dev) as f32
        };
        levels.sort_by(|a, b| sort_key(a).total_cmp(&sort_key(b)));

        let best =
            find_best_prefix(self, &levels[..levels.len() - 1], OutcomeSum::default(), ANY_GAIN)?;
        let penalty = compute_cardinality_penalty(FRAC_2_PI, levels.len()) * self.noise_variance;
        let penalized_gain = (best.score - penalty).max(0.0);
        (penalized_gain > min_gain).then(|| FeatureSplit {
            condition: best.build_category_condition(levels, self.total, bin_count),
            gain: best.score,
            penalized_gain,
        })
    }
}
