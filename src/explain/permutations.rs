//! The orders in which features are added to a background row.
//!
//! The mean gain over an order and its reverse is exact for interactions of two features. An
//! interaction of three is credited to the two that are not in the middle, so successive orders are
//! chosen to put each feature of each triple in the middle equally often.

use crate::base::rng::{Rng, StreamKey};

const ORDER_COUNT: usize = 12;
const CANDIDATE_COUNT: usize = 100;
/// With more features there are too many triples for a choice among a few candidates to matter.
const MAX_BALANCED_FEATURES: usize = 16;

/// A fixed sequence of orders, whose features are relabeled at random for each background row. Each
/// order is therefore uniformly distributed.
pub(super) struct PermutationDesign {
    orders: Vec<Vec<usize>>,
}

impl PermutationDesign {
    pub fn new(feature_count: usize) -> Self {
        let mut rng = Rng::new(0, StreamKey::ShapleyDesign, 0);
        let mut draw_order = || draw_permutation(feature_count, &mut rng);
        if feature_count > MAX_BALANCED_FEATURES {
            return Self { orders: (0..ORDER_COUNT).map(|_| draw_order()).collect() };
        }
        let mut middle_counts = vec![0usize; feature_count.pow(3)];
        let select_order = |_| {
            let count_repeats = |order: &Vec<usize>| -> usize {
                iter_triple_keys(order).map(|key| middle_counts[key]).sum()
            };
            let candidates = (0..CANDIDATE_COUNT).map(|_| draw_order());
            let order = candidates.min_by_key(count_repeats).unwrap_or_default();
            iter_triple_keys(&order).for_each(|key| middle_counts[key] += 1);
            order
        };
        Self { orders: (0..ORDER_COUNT).map(select_order).collect() }
    }

    /// Returns the features in the order of sample `sample_index` for `background_row`.
    pub fn build_order(&self, background_row: usize, sample_index: usize) -> Vec<usize> {
        let (cycle, order) = (sample_index / ORDER_COUNT, &self.orders[sample_index % ORDER_COUNT]);
        let mut rng = Rng::new(cycle as u64, StreamKey::ShapleyLabels, background_row as u64);
        let labels = draw_permutation(order.len(), &mut rng);
        order.iter().map(|&index| labels[index]).collect()
    }
}

fn draw_permutation(length: usize, rng: &mut Rng) -> Vec<usize> {
    let mut permutation: Vec<usize> = (0..length).collect();
    rng.shuffle(&mut permutation);
    permutation
}

/// Yields a key for each triple of `order`, which identifies its features and the middle one.
fn iter_triple_keys(order: &[usize]) -> impl Iterator<Item = usize> {
    let length = order.len();
    order.iter().enumerate().flat_map(move |(index, &middle)| {
        order[..index].iter().flat_map(move |&first| {
            let lasts = order[index + 1..].iter();
            lasts.map(move |&last| (middle * length + first.min(last)) * length + first.max(last))
        })
    })
}
