//! Finds the best threshold in a large node's histogram. A vectorized bound on the gain, which needs
//! no logarithm, rules out most thresholds, and only the others are scored.

use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::counts::{CountPair, bound_gain_term};
use super::feature_split::LogLikelihoodCriterion;
use crate::simd::with_simd;
use crate::tree::grow::{OccupiedBin, SplitCriterion};

/// Covers the rounding error of the bound, for each unit of the node's n_xy.
const ROUNDING_MARGIN: f64 = 4e-6;

impl<C: CountPair> LogLikelihoodCriterion<'_, C> {
    /// Merges the bins on each side of the best threshold in `sums`, which has at most 256 bins and
    /// no missing values. Returns `None` if only one bin is occupied.
    ///
    /// The two results have the same best split as `sums` if its gain exceeds `min_gain`.
    pub fn merge_at_best_threshold(
        &self,
        sums: &[C],
        min_gain: f64,
    ) -> Option<[OccupiedBin<C>; 2]> {
        let (mut buffer, mut total) = ([C::default(); 256], C::default());
        for (entry, &sum) in buffer.iter_mut().zip(sums) {
            total = total + sum;
            *entry = total;
        }
        let cumulative = &buffer[..sums.len()];
        let find_next_bin = |left: C| cumulative.partition_point(|sum| sum.n_x() <= left.n_x());
        let first_bin = find_next_bin(C::default());
        let last_bin = cumulative.partition_point(|sum| sum.n_x() < total.n_x());
        if first_bin == last_bin {
            return None;
        }

        let (mut candidates, chunks) = ([0; 32], first_bin / 8..last_bin.div_ceil(8));
        let min_bound = (min_gain - ROUNDING_MARGIN * total.n_xy()) as f32;
        let (left_sums, flags) = (&buffer.as_chunks().0[chunks.clone()], &mut candidates[chunks]);
        screen_thresholds(left_sums, total, min_bound, flags);
        let (mut best_bin, mut min_score) = (first_bin, self.parent_score + min_gain);
        for (word_start, bytes) in (0..).step_by(64).zip(candidates.as_chunks().0) {
            let mut bits = u64::from_le_bytes(*bytes);
            while bits != 0 {
                let bin = word_start + bits.trailing_zeros() as usize;
                // An empty bin repeats the previous threshold's score, and so cannot replace it.
                if let Some(score) = self.score_split(buffer[bin], min_score) {
                    (best_bin, min_score) = (bin, score + self.tolerance());
                }
                bits &= bits - 1;
            }
        }
        let left = buffer[best_bin];
        let sides = [(best_bin, left), (find_next_bin(left), total - left)];
        Some(sides.map(|(bin, sum)| OccupiedBin { bin: bin as u16, sum }))
    }
}

/// Sets one bit of `flags` for each of `left_sums`: whether it divides `total` into two children
/// that are not empty, with a gain that can exceed `min_gain`.
fn screen_thresholds<C: CountPair>(
    left_sums: &[[C; 8]],
    total: C,
    min_gain: f32,
    flags: &mut [u8],
) {
    with_simd!(simd => {
        let total_xy = f32x8::splat(simd, total.n_xy() as f32);
        let total_x = f32x8::splat(simd, total.n_x() as f32);
        let xy_fraction = total_xy / total_x;
        for (flags, left_sums) in flags.iter_mut().zip(left_sums) {
            let [n_xy, n_x] = C::load_vectors(simd, left_sums);
            let left = bound_gain_term!(n_xy, n_x * xy_fraction);
            let right = bound_gain_term!(total_xy - n_xy, (total_x - n_x) * xy_fraction);
            // An empty child makes both sides 0.
            let can_gain = (left.0 * right.1 + right.0 * left.1).simd_gt(left.1 * right.1 * min_gain);
            *flags = can_gain.to_bitmask() as u8;
        }
    });
}

#[cfg(test)]
mod tests {
    use super::super::counts::{IntegerCounts, LogTable};
    use super::super::{DensitySplitContext, SplitLimits};
    use super::*;
    use crate::base::rng::{Rng, StreamKey};
    use crate::density::FeatureInfo;
    use crate::simd::for_each_isa;
    use crate::tree::grow::SparseHistogram;

    const LIMITS: SplitLimits = SplitLimits {
        max_leaves: None,
        max_depth: None,
        min_samples_split: 2.0,
        min_samples_xy: 0.0,
        min_samples_x: 3.0,
        min_samples_y: 1.0,
        min_gain: None,
        auto_min_gains: [1.0; 2],
        min_volume_fraction: 0.0,
        features_per_split: 1,
        forced_split_count: 1,
    };

    #[test]
    fn merged_bins_have_the_split_of_a_full_scan() {
        let (logs, rng) = (&LogTable::new(30_001), &mut Rng::new(0, StreamKey::Test, 0));
        let context =
            DensitySplitContext { limits: &LIMITS, logs, tolerance: 1e-9, is_randomized: true };
        for case in 0..120 {
            let (row_count, xy_fraction) = ([100, 1000, 30_000][case % 3], rng.next_uniform());
            let feature = FeatureInfo { bin_count: 3 + rng.next_index(254), is_ordered: true };
            let mut sums = vec![IntegerCounts::default(); feature.bin_count];
            for _ in 0..row_count {
                let (row, bin) =
                    (IntegerCounts::from_weight(1.0), 1 + rng.next_index(sums.len() - 1));
                let is_inside = rng.next_uniform() < xy_fraction;
                sums[bin] = sums[bin] + if is_inside { row } else { row.to_x_only() };
            }
            let criterion = LogLikelihoodCriterion::new(context, IntegerCounts::sum_counts(&sums));
            let find_split = |bins: &mut [_], min_gain| {
                criterion.find_best_split(
                    feature,
                    bins,
                    min_gain,
                    &mut Rng::new(1, StreamKey::Test, 0),
                )
            };
            let histogram = &mut SparseHistogram::new(256);
            let best_gain =
                find_split(histogram.list_occupied_bins(&sums), 0.0).map_or(0.0, |split| split.0);
            for min_gain in [0.0, best_gain - 1e-8, best_gain + 1e-8] {
                let expected = find_split(histogram.list_occupied_bins(&sums), min_gain);
                for_each_isa(|isa| {
                    let merged = &mut criterion.merge_at_best_threshold(&sums, min_gain).unwrap();
                    assert_eq!(find_split(merged, min_gain), expected, "{isa}, case {case}");
                });
            }
        }
    }
}
