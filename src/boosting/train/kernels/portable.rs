//! The portable kernels, most of which the compiler vectorizes for each instruction set.

use super::{INDEX_MASK, LANES};
use crate::boosting::train::gradient_pair::{GradientPair, GradientStats};
use crate::boosting::train::split_scan::SplitScanner;
use crate::simd::multiversion;

pub(super) fn drain_cumulative_sums<G: GradientPair>(bin_sums: &mut [G], output: &mut [G]) {
    let (entries, padding) = output.split_at_mut(bin_sums.len());
    let mut total = G::default();
    for (entry, &sum) in entries.iter_mut().zip(&*bin_sums) {
        total = total + sum;
        *entry = total;
    }
    padding.fill(total);
    bin_sums.fill(G::default());
}

multiversion!(
    pub(crate) fn add_histogram<G: GradientPair>(target: &mut [G], source: &[G]) {
        target.iter_mut().zip(source).for_each(|(entry, &other)| *entry = *entry + other);
    }

    pub(crate) fn subtract_histogram<G: GradientPair>(target: &mut [G], source: &[G]) {
        target.iter_mut().zip(source).for_each(|(entry, &other)| *entry = *entry - other);
    }

    /// Returns the number of non-empty bins, and the gain Σ (G − `mean_gradient`·H)² / H of giving
    /// each of them its own leaf.
    pub(crate) fn compute_level_gains<G: GradientPair>(
        cumulative: &[G],
        mean_gradient: f64,
        count_bits: u32,
    ) -> (usize, f64) {
        let (mut level_counts, mut gains) = ([0; LANES], [0.0; LANES]);
        let mut previous_chunk_end = G::default();
        for chunk in cumulative.as_chunks::<LANES>().0 {
            for lane in 0..LANES {
                let previous = if lane == 0 { previous_chunk_end } else { chunk[lane - 1] };
                let GradientStats { gradient, hessian, count } =
                    (chunk[lane] - previous).unpack(count_bits);
                let deviation = gradient - mean_gradient * hessian;
                let gain = deviation * deviation / hessian;
                level_counts[lane] += usize::from(count > 0.0);
                gains[lane] += if count > 0.0 { gain } else { 0.0 };
            }
            previous_chunk_end = chunk[LANES - 1];
        }
        // `black_box` keeps the final reduction from changing how the loop is vectorized.
        (level_counts.iter().sum(), std::hint::black_box(gains).iter().sum())
    }

    pub(super) fn find_max_key<G: GradientPair>(
        scanner: &SplitScanner<G>,
        cumulative: &[G],
        excluded: G,
        constraint: f64,
    ) -> i64 {
        let &SplitScanner { total, count_bits, l2, min_count, .. } = scanner;
        let total = total.unpack(count_bits);
        let mut max_key = 0;
        for (index, &sum) in cumulative.iter().enumerate() {
            let left = (sum - excluded).unpack(count_bits);
            let left_hessian = left.hessian + l2;
            let right_hessian = total.hessian - left.hessian + l2;
            let right_gradient = total.gradient - left.gradient;
            let contrast = left.gradient * right_hessian - right_gradient * left_hessian;
            let is_allowed = (left.count >= min_count)
                & (total.count - left.count >= min_count)
                & (contrast * constraint >= 0.0)
                & (G::IS_FIXED_POINT | (left_hessian * right_hessian > 0.0));
            let score = contrast * contrast / (left_hessian * right_hessian);
            let score_bits = score.to_bits() as i64;
            max_key =
                max_key.max(if is_allowed { (score_bits | INDEX_MASK) - index as i64 } else { 0 });
        }
        max_key
    }
);
