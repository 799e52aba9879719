//! Finds a node's best split on a categorical feature: sorts the levels by their mean gradient, and
//! scans the prefixes of that order. The score is penalized for the number of levels.

use super::gradient_pair::{GradientPair, GradientStats};
use super::kernels::{INDEX_MASK, LANES, compute_level_gains, find_best_prefix};
use super::split_scan::{ScoredSplit, SplitScanner, get_bin_sum};
use crate::tree::Condition;
use crate::tree::grow::compute_cardinality_penalty;

/// On a feature that is unrelated to the gradients, the best subset gains about this multiple of
/// the null gain for each level after the second.
const NULL_GAIN_PER_LEVEL: f64 = 0.64;
/// The penalty leaves this fraction of a score, so that the split is still made if there is no
/// other, as on a table of a few rows.
const MIN_SCORE_FRACTION: f64 = 1e-3;
/// For sorting, a level's mean gradient is shrunk toward the node's as if by this many rows
/// (LightGBM's `cat_smooth`).
const PRIOR_ROW_COUNT: f64 = 10.0;

/// Scratch buffers for the levels that have rows in the node, in sorted order.
#[derive(Default)]
pub(super) struct SortedLevels<G> {
    sort_keys: Vec<i64>,
    cumulative: Vec<G>,
}

impl<G: GradientPair> SplitScanner<G> {
    /// Returns the best subset of levels, if its penalized score exceeds `min_score`.
    pub fn find_categorical_split(
        &self,
        cumulative: &[G],
        min_score: f64,
        levels: &mut SortedLevels<G>,
    ) -> Option<ScoredSplit<G>> {
        let GradientStats { gradient, hessian, count } = self.total.unpack(self.count_bits);
        let mean_gradient = gradient / hessian;
        let (level_count, max_gain) =
            compute_level_gains(cumulative, mean_gradient, self.count_bits);
        if level_count < 2 {
            return None;
        }
        let null_score_per_level = NULL_GAIN_PER_LEVEL * self.null_gain * hessian;
        let penalty = compute_cardinality_penalty(null_score_per_level, level_count);
        let penalize = |score: f64| (score - penalty).max(score * MIN_SCORE_FRACTION);

        // No subset gains more than a leaf for each level, so the sort can often be skipped.
        let max_score =
            (hessian + 2.0 * self.l2) * max_gain + 2.0 * self.l2 * gradient * mean_gradient;
        if penalize(max_score) <= min_score {
            return None;
        }

        let prior_hessian = PRIOR_ROW_COUNT * self.count_scale * hessian / count;
        self.sort_levels(cumulative, mean_gradient, prior_hessian, levels);
        let (score, last_left) = find_best_prefix(self, &levels.cumulative, G::default(), 0.0);
        let score = penalize(score);
        (score > min_score).then(|| {
            let left_sum = levels.cumulative[last_left];
            let (left_keys, right_keys) = levels.sort_keys.split_at(last_left + 1);
            let condition = Condition::from_categories(
                cumulative.len(),
                left_keys.iter().map(decode_bin),
                right_keys.iter().map(decode_bin),
                self.is_left_larger(left_sum),
            );
            ScoredSplit { score, left_sum, condition }
        })
    }

    /// Fills `levels` in increasing order of (G − `mean_gradient`·H) / (H + `prior_hessian`).
    fn sort_levels(
        &self,
        cumulative: &[G],
        mean_gradient: f64,
        prior_hessian: f64,
        levels: &mut SortedLevels<G>,
    ) {
        levels.sort_keys.clear();
        for bin in 0..cumulative.len() {
            let GradientStats { gradient, hessian, count } =
                get_bin_sum(cumulative, bin).unpack(self.count_bits);
            if count > 0.0 {
                let shrunk_mean = (gradient - mean_gradient * hessian) / (hessian + prior_hessian);
                levels.sort_keys.push(encode_sort_key(shrunk_mean, bin));
            }
        }
        levels.sort_keys.sort_unstable();

        let mut total = G::default();
        levels.cumulative.clear();
        levels.cumulative.extend(levels.sort_keys.iter().map(|key| {
            total = total + get_bin_sum(cumulative, decode_bin(key));
            total
        }));
        levels.cumulative.resize(levels.cumulative.len().next_multiple_of(LANES), total);
    }
}

/// Returns an integer that orders by `value` and then by `bin`. Integers sort several times as fast
/// as floats.
fn encode_sort_key(value: f64, bin: usize) -> i64 {
    let bits = value.to_bits() as i64;
    (if bits < 0 { bits ^ i64::MAX } else { bits }) & !INDEX_MASK | bin as i64
}

fn decode_bin(sort_key: &i64) -> usize {
    (sort_key & INDEX_MASK) as usize
}
