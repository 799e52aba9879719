//! Estimates the leaves of a partition from the rows that they contain.

use super::LeafError;
use super::std_error::compute_leaf_errors;
use crate::data::Sample;
use crate::honest::{Estimand, LeafSums, LeafSupport, OutcomeNormalizer};

/// The leaf and the outcome of each row of `sample`.
pub(super) struct RowsWithLeaves<'a> {
    pub sample: &'a Sample,
    pub leaves: &'a [u32],
    pub y: &'a [f64],
    pub normalizer: OutcomeNormalizer,
}

impl RowsWithLeaves<'_> {
    pub fn get_offset(&self, row: usize) -> f64 {
        self.normalizer.to_offset(self.y[row])
    }

    pub fn compute_leaf_sums(&self, leaf_count: usize) -> Vec<LeafSums> {
        let mut leaf_sums = vec![LeafSums::default(); leaf_count];
        for (row, &leaf) in self.leaves.iter().enumerate() {
            leaf_sums[leaf as usize].add_row(self.get_offset(row), self.sample.get_weight(row));
        }
        leaf_sums
    }
}

/// The sums and the standard error of each leaf.
pub(crate) struct EstimatedLeaves {
    pub normalizer: OutcomeNormalizer,
    pub sums: Vec<LeafSums>,
    pub errors: Vec<LeafError>,
}

impl EstimatedLeaves {
    /// Estimates `leaf_count` leaves from the rows of `sample`, which are in `leaves`.
    pub fn new(
        estimand: &dyn Estimand,
        sample: &Sample,
        leaves: &[u32],
        leaf_count: usize,
    ) -> Self {
        let y = estimand.gather_scores(sample);
        let normalizer = OutcomeNormalizer::from_outcomes(&y);
        let rows = RowsWithLeaves { sample, leaves, y: &y, normalizer };
        let mut sums = rows.compute_leaf_sums(leaf_count);
        let mut errors = compute_leaf_errors(&rows, &sums);
        let supports = estimand.assess_leaves(sample, leaves, leaf_count);
        for ((sums, error), support) in sums.iter_mut().zip(&mut errors).zip(supports) {
            match support {
                LeafSupport::Full => {}
                LeafSupport::Limited(0) => *error = LeafError::UNDEFINED,
                LeafSupport::Limited(max_degrees) => {
                    error.degrees_of_freedom = error.degrees_of_freedom.min(max_degrees);
                }
                LeafSupport::Unidentified => {
                    (*sums, *error) = (LeafSums::default(), LeafError::UNDEFINED);
                }
            }
        }
        Self { normalizer, sums, errors }
    }

    /// Returns the estimate of `leaf`, or NaN if it is empty.
    pub fn compute_estimate(&self, leaf: usize) -> f64 {
        self.normalizer.to_outcome(self.sums[leaf].compute_mean())
    }
}
