//! The shared histogram, scan and sampler against naive implementations.

use std::collections::BTreeMap;

use super::*;
use crate::base::rng::{Rng, StreamKey};
use crate::data::Bin;

impl BinSum for u32 {
    const MAX_DENSE_BINS_PER_ROW: usize = 1;

    fn weight(self) -> f64 {
        self.into()
    }

    fn is_empty(self) -> bool {
        self == 0
    }
}

/// Scores a split by the weight of its lighter child.
struct BalanceCriterion {
    total: u32,
}

impl SplitCriterion for BalanceCriterion {
    type Sum = u32;

    fn tolerance(&self) -> f64 {
        1.5
    }

    fn score_split(&self, left: u32, cutoff: f64) -> Option<f64> {
        Some(f64::from(left.min(self.total - left))).filter(|&score| score > cutoff)
    }
}

fn assert_histogram_matches_naive_sums<B: Bin>(bin_count: usize) {
    let mut rng = Rng::new(1, StreamKey::Test, 0);
    let column: Vec<B> = (0..5_000).map(|_| B::new(rng.next_index(bin_count))).collect();
    let mut histogram = SparseHistogram::new(bin_count);
    // The sparse and dense passes alternate on one buffer, so each must leave it zeroed.
    for row_count in [0, 1, 5_000, 7, bin_count, bin_count - 1, 2] {
        let rows: Vec<u32> = (0..row_count).map(|_| rng.next_index(column.len()) as u32).collect();
        let weights: Vec<u32> = rows.iter().map(|_| 1 + rng.next_index(9) as u32).collect();
        let mut expected = BTreeMap::new();
        for (&row, weight) in rows.iter().zip(&weights) {
            *expected.entry(column[row as usize].index() as u16).or_insert(0) += weight;
        }
        let bins = histogram.accumulate_rows(&column, bin_count, &rows, &weights);
        let actual: Vec<_> = bins.iter().map(|occupied| (occupied.bin, occupied.sum)).collect();
        assert_eq!(actual, Vec::from_iter(expected));
    }
}

#[test]
fn histogram_matches_naive_sums() {
    assert_histogram_matches_naive_sums::<u8>(20);
    assert_histogram_matches_naive_sums::<u8>(256);
    assert_histogram_matches_naive_sums::<u16>(1_000);
}

#[test]
fn scan_returns_the_first_best_prefix_above_min_score() {
    let bins: Vec<_> =
        (0..).zip([2, 7, 1, 10]).map(|(bin, sum)| OccupiedBin { bin, sum }).collect();
    let scan = |initial_left: u32, min_score: f64| {
        let criterion = BalanceCriterion { total: 20 + initial_left };
        find_best_prefix(&criterion, &bins, initial_left, min_score)
            .map(|split| (split.len, split.left))
    };
    // The third prefix scores 10, which is within the tolerance of the second's 9.
    assert_eq!(scan(0, 0.0), Some((2, 9)));
    assert_eq!(scan(0, 9.0), Some((3, 10)));
    assert_eq!(scan(0, 10.0), None);
    assert_eq!(scan(16, 0.0), Some((1, 18)));
}

#[test]
fn sampler_draws_each_feature_once_per_node() {
    let features = vec![1, 4, 5, 8, 9];
    let mut sampler = FeatureSampler::new(features.clone());
    let mut rng = Rng::new(2, StreamKey::Test, 0);
    for _node in 0..10 {
        let mut drawn: Vec<_> = (0..5).map(|index| sampler.draw_feature(index, &mut rng)).collect();
        drawn.sort_unstable();
        assert_eq!(drawn, features);
    }
}
