//! Compares each kernel with its scalar version on every supported instruction set, and the scalar
//! version with a direct computation.

use std::fmt::Debug;

use super::*;
use crate::base::rng::{Rng, StreamKey};
use crate::boosting::train::gradient_pair::{FloatPair, GradientStats, PackedI64, PackedI128};
use crate::simd::assert_matches_scalar;

const COUNT_BITS: u32 = 12;
const ROW_COUNT: usize = 100;

/// Calls `$check(bin_sums)` for random histograms of each length and precision.
macro_rules! for_each_histogram {
    ($check:ident) => {
        for bin_count in 1..70 {
            $check(&generate_bin_sums::<PackedI64>(bin_count));
            $check(&generate_bin_sums::<PackedI128>(bin_count));
            $check(&generate_bin_sums::<FloatPair>(bin_count));
        }
    };
}

/// The values are integers, so that float sums are exact too.
fn generate_bin_sums<G: GradientPair>(bin_count: usize) -> Vec<G> {
    let rng = &mut Rng::new(0, StreamKey::Test, bin_count as u64);
    let mut bin_sums = vec![G::default(); bin_count];
    for _ in 0..ROW_COUNT {
        let gradient = rng.next_index(2_000_000) as f64 - 1e6;
        let hessian = rng.next_index(1000) as f64 + 1.0;
        let sum = &mut bin_sums[rng.next_index(bin_count)];
        *sum = *sum + G::pack(GradientStats { gradient, hessian, count: 1.0 }, COUNT_BITS);
    }
    bin_sums
}

fn compute_cumulative<G: GradientPair>(bin_sums: &[G]) -> Vec<G> {
    let sum_prefix =
        |index: usize| bin_sums.iter().take(index + 1).fold(G::default(), |sum, &bin| sum + bin);
    (0..bin_sums.len().next_multiple_of(LANES)).map(sum_prefix).collect()
}

fn unpack_all<G: GradientPair>(pairs: &[G]) -> Vec<GradientStats> {
    pairs.iter().map(|pair| pair.unpack(COUNT_BITS)).collect()
}

fn check_drain<G: GradientPair + Debug>(bin_sums: &[G]) {
    let expected = compute_cumulative(bin_sums);
    let (drained, actual) = assert_matches_scalar(|| {
        let (mut drained, mut output) = (bin_sums.to_vec(), vec![bin_sums[0]; expected.len()]);
        drain_cumulative_sums(&mut drained, &mut output);
        (drained, output)
    });
    assert_eq!(unpack_all(&actual), unpack_all(&expected));
    assert_eq!(unpack_all(&drained), unpack_all(&vec![G::default(); bin_sums.len()]));
}

#[test]
fn draining_writes_cumulative_sums_and_zeroes_the_input() {
    for_each_histogram!(check_drain);
}

fn check_add_and_subtract<G: GradientPair + Debug>(bin_sums: &[G]) {
    let other = generate_bin_sums::<G>(bin_sums.len() + 1);
    let (sums, differences) = assert_matches_scalar(|| {
        let mut sums = bin_sums.to_vec();
        add_histogram(&mut sums, &other);
        let mut differences = sums.clone();
        subtract_histogram(&mut differences, &other);
        (sums, differences)
    });
    let expected: Vec<G> =
        bin_sums.iter().zip(&other).map(|(&left, &right)| left + right).collect();
    assert_eq!(unpack_all(&sums), unpack_all(&expected));
    assert_eq!(unpack_all(&differences), unpack_all(bin_sums));
}

#[test]
fn subtracting_a_histogram_reverses_adding_it() {
    for_each_histogram!(check_add_and_subtract);
}

fn check_level_gains<G: GradientPair>(bin_sums: &[G]) {
    let (cumulative, mean_gradient) = (compute_cumulative(bin_sums), 0.3);
    let (level_count, gain) =
        assert_matches_scalar(|| compute_level_gains(&cumulative, mean_gradient, COUNT_BITS));
    let mut levels = unpack_all(bin_sums);
    levels.retain(|level| level.count > 0.0);
    let expected_gain: f64 = (levels.iter())
        .map(|level| (level.gradient - mean_gradient * level.hessian).powi(2) / level.hessian)
        .sum();
    assert_eq!(level_count, levels.len());
    assert!((gain - expected_gain).abs() <= 1e-12 * expected_gain);
}

#[test]
fn level_gains_sum_over_the_non_empty_bins() {
    for_each_histogram!(check_level_gains);
}

/// The textbook gain of each allowed split, and `None` for the others.
fn compute_reference_gain<G: GradientPair>(
    scanner: &SplitScanner<G>,
    left: G,
    constraint: f64,
) -> Option<f64> {
    let right = scanner.total - left;
    let compute_objective = |sum: G| {
        let stats = sum.unpack(COUNT_BITS);
        stats.gradient * stats.gradient / (stats.hessian + scanner.l2)
    };
    let step_increase = scanner.compute_newton_step(right) - scanner.compute_newton_step(left);
    let is_allowed = [left, right].iter().all(|&sum| scanner.get_count(sum) >= scanner.min_count)
        && step_increase * constraint >= 0.0;
    let gain =
        compute_objective(left) + compute_objective(right) - compute_objective(scanner.total);
    is_allowed.then_some(gain)
}

fn check_best_prefix<G: GradientPair>(bin_sums: &[G]) {
    let cumulative = compute_cumulative(bin_sums);
    let (total, excluded) = (cumulative[bin_sums.len() - 1], cumulative[0]);
    let limits = [(0.5, 0.0), (7.0, 1.0), (20.5, -1.0), (50.0, 0.0), (51.0, 0.0)];
    for (min_count, constraint) in limits {
        for l2 in [0.0, 2.5] {
            let scanner = SplitScanner {
                total,
                count_bits: COUNT_BITS,
                l2,
                min_count,
                null_gain: 0.0,
                count_scale: 1.0,
            };
            let (score, index) = assert_matches_scalar(|| {
                find_best_prefix(&scanner, &cumulative, excluded, constraint)
            });
            let gains: Vec<Option<f64>> = (cumulative.iter())
                .map(|&sum| compute_reference_gain(&scanner, sum - excluded, constraint))
                .collect();
            let Some(max_gain) = gains.iter().flatten().copied().reduce(f64::max) else {
                assert_eq!(score, 0.0);
                continue;
            };
            assert_eq!(Some(index), gains.iter().position(|&gain| gain == Some(max_gain)));
            let gain = scanner.convert_score_to_gain(score);
            assert!((gain - max_gain).abs() <= 1e-6 * max_gain.abs(), "{gain} != {max_gain}");
        }
    }
}

#[test]
fn the_best_prefix_maximizes_the_gain_among_allowed_splits() {
    for_each_histogram!(check_best_prefix);
}
