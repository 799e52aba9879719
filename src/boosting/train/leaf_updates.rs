//! Computes each leaf's update: the γ that minimizes Σ wᵢ·loss(yᵢ, scoreᵢ + γ) + ½·l2·γ² over the
//! leaf's in-bag rows.

use super::scores::ScoreTracker;
use crate::base::blocks::RowBlocks;
use crate::loss::{LeafRows, Link, compute_custom_updates, compute_softmax_update};
use crate::math::{compute_weighted_sum, exp};
use crate::tree::LeafId;
use crate::{Result, Run};

/// With fewer training rows, the leaves are computed on one thread.
const MIN_PARALLEL_ROWS: usize = 8192;
/// The rows of one task. The size is fixed, so that sums do not depend on the number of threads.
const BLOCK_ROWS: usize = 1 << 14;
/// Adjacent rows add to different accumulators of a leaf, which shortens the dependency chain.
const ACCUMULATOR_COUNT: usize = 4;

/// Takes the index of a leaf or a node, and returns its in-bag rows.
pub(super) type RowLister<'a> = dyn Fn(usize) -> Vec<u32> + Sync + 'a;

/// Partial sums of two terms over one leaf's rows.
type LeafAccumulators = [[f64; 2]; ACCUMULATOR_COUNT];

impl ScoreTracker<'_> {
    /// Returns the update of `output` for each of the row sets `list_rows(0..leaf_count)`.
    pub fn compute_updates(
        &self,
        output: usize,
        leaf_count: usize,
        list_rows: &RowLister,
        l2: f64,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let empty_leaf = LeafRows {
            rows: &[],
            y: &self.dataset.y,
            log_times: self.dataset.ranges.as_deref(),
            scores: &self.scores[output],
            weights: self.dataset.sample.weights(),
            derivatives: &self.derivatives[output],
        };
        if let Some(custom_loss) = self.custom_loss {
            let rows_by_leaf: Vec<Vec<u32>> = (0..leaf_count).map(list_rows).collect();
            let leaves: Vec<LeafRows> =
                rows_by_leaf.iter().map(|rows| LeafRows { rows, ..empty_leaf }).collect();
            return compute_custom_updates(custom_loss, &leaves, l2, run);
        }
        let compute_update = |leaf_index| {
            let leaf = LeafRows { rows: &list_rows(leaf_index), ..empty_leaf };
            Ok(match self.scores.len() {
                1 => self.loss.compute_leaf_update(leaf, l2),
                _ => compute_softmax_update(leaf, l2),
            })
        };
        if self.dataset.y.len() < MIN_PARALLEL_ROWS {
            (0..leaf_count).map(compute_update).collect()
        } else {
            run.map(0..leaf_count, compute_update)
        }
    }

    /// Returns the unpenalized update of a leaf that holds all rows, for a single output.
    pub fn find_best_constant(&self, run: &Run) -> Result<f64> {
        let row_count = self.dataset.y.len() as u32;
        Ok(self.compute_updates(0, 1, &|_| (0..row_count).collect(), 0.0, run)?[0])
    }

    /// Returns the shift of each output at which the predictions add up to the outcomes, under a
    /// log or logit link. For the Poisson and logistic losses, it is the best constant.
    ///
    /// Under the softmax it is log(observed weight / predicted weight) of each class: a step of
    /// iterative scaling, which decreases the loss although all classes move at once.
    pub fn compute_balancing_shifts(&self, run: &Run) -> Result<Vec<f64>> {
        let (y, sample) = (&self.dataset.y, &self.dataset.sample);
        if self.custom_loss.map_or(self.loss.link(), |loss| loss.link()) == Link::Log {
            let means: Vec<f64> = self.scores[0].iter().map(|&score| exp(score)).collect();
            let ratio = compute_weighted_sum(y, sample.weights())
                / compute_weighted_sum(&means, sample.weights());
            return Ok(vec![if ratio.is_normal() { libm::log(ratio) } else { 0.0 }]);
        }
        if self.scores.len() == 1 {
            return Ok(vec![self.find_best_constant(run)?]);
        }
        let class_weights = self.dataset.sum_class_weights(self.scores.len());
        let updates = self.derivatives.iter().zip(class_weights).map(|(derivatives, observed)| {
            let excess = compute_weighted_sum(&derivatives.gradients, sample.weights());
            let update = -libm::log1p(excess / observed);
            if update.is_finite() { update } else { 0.0 }
        });
        Ok(updates.collect())
    }

    /// Returns the update of each leaf from one pass over the rows' `leaf_ids`, or `None` if the
    /// loss's minimizer is not a function of two sums.
    pub fn compute_updates_from_sums(
        &self,
        leaf_count: usize,
        leaf_ids: &[LeafId],
        in_bag_mask: &[u64],
        l2: f64,
        run: &Run,
    ) -> Result<Option<Vec<f64>>> {
        let terms = self.loss.get_sufficient_terms(&self.derivatives[0]);
        let Some((first_terms, second_terms)) = terms.filter(|_| self.custom_loss.is_none()) else {
            return Ok(None);
        };
        let sums_by_block = RowBlocks::new(leaf_ids.len(), BLOCK_ROWS).map(run, |rows| {
            let ids = &leaf_ids[rows.clone()];
            let mask = &in_bag_mask[rows.start / 64..rows.end.div_ceil(64)];
            let first = &first_terms[rows.clone()];
            let second = second_terms.map(|terms| &terms[rows.clone()]);
            let weights = self.dataset.sample.weights().map(|weights| &weights[rows]);
            // An absent second term is 1. Each case compiles to its own loop.
            Ok(match (second, weights) {
                (None, None) => sum_by_leaf(leaf_count, ids, mask, |row| [first[row], 1.0]),
                (None, Some(weights)) => sum_by_leaf(leaf_count, ids, mask, |row| {
                    [weights[row] * first[row], weights[row]]
                }),
                (Some(second), None) => {
                    sum_by_leaf(leaf_count, ids, mask, |row| [first[row], second[row]])
                }
                (Some(second), Some(weights)) => sum_by_leaf(leaf_count, ids, mask, |row| {
                    [weights[row] * first[row], weights[row] * second[row]]
                }),
            })
        })?;
        let compute_update = |leaf_id: usize| {
            let partial_sums = sums_by_block.iter().flat_map(|block| block[leaf_id]);
            self.loss.compute_update_from_sums(partial_sums.fold([0.0; 2], add_terms), l2)
        };
        Ok(Some((0..leaf_count).map(compute_update).collect()))
    }
}

#[inline(always)]
pub(super) fn add_terms(sums: [f64; 2], terms: [f64; 2]) -> [f64; 2] {
    [sums[0] + terms[0], sums[1] + terms[1]]
}

/// Returns each leaf's partial sums of `get_terms(row)` over the rows of `in_bag_mask`.
pub(super) fn sum_by_leaf(
    leaf_count: usize,
    leaf_ids: &[LeafId],
    in_bag_mask: &[u64],
    get_terms: impl Fn(usize) -> [f64; 2],
) -> Vec<LeafAccumulators> {
    let mut sums = vec![LeafAccumulators::default(); leaf_count];
    for (first_row, &bits) in (0..).step_by(64).zip(in_bag_mask) {
        if bits == u64::MAX {
            let row_groups = leaf_ids[first_row..][..64].as_chunks::<ACCUMULATOR_COUNT>().0;
            for (row, ids) in (first_row..).step_by(ACCUMULATOR_COUNT).zip(row_groups) {
                // Loading before the stores lets the four additions overlap.
                let terms: LeafAccumulators = std::array::from_fn(|lane| get_terms(row + lane));
                for (lane, id) in (*ids).into_iter().enumerate() {
                    let sum = &mut sums[usize::from(id)][lane];
                    *sum = add_terms(*sum, terms[lane]);
                }
            }
            continue;
        }
        let mut remaining = bits;
        while remaining != 0 {
            let row = first_row + remaining.trailing_zeros() as usize;
            let sum = &mut sums[usize::from(leaf_ids[row])][row % ACCUMULATOR_COUNT];
            *sum = add_terms(*sum, get_terms(row));
            remaining &= remaining - 1;
        }
    }
    sums
}
