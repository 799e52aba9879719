//! Adjusts a round's trees after they are grown, so that the training loss never increases and the
//! predictions add up to the outcomes.

use super::Booster;
use crate::boosting::ensemble::BoostedTree;
use crate::tree::{LeafId, TreeStructure};
use crate::{Result, Run};

/// A round that increases the training loss is halved up to this many times, and then set to zero.
const MAX_HALVINGS: usize = 6;
/// The relative change in a mean loss that rounding errors can explain.
const LOSS_ROUNDING_TOLERANCE: f64 = 1e-12;

impl Booster<'_> {
    /// A backtracking line search: shrinks the leaf values of `trees` until the training loss is at
    /// most `previous_loss`. Returns that loss, whose scores are the last trial.
    pub(super) fn backtrack_step(
        &mut self,
        trees: &mut [BoostedTree],
        leaf_ids: &[Option<Vec<LeafId>>],
        previous_loss: f64,
        run: &Run,
    ) -> Result<f64> {
        let mut loss = self.train.evaluate_trial(trees, leaf_ids, run)?;
        // An increase that can only be a rounding error must not slow down the rows that improve.
        if loss - previous_loss <= LOSS_ROUNDING_TOLERANCE * previous_loss.abs()
            && self.config.is_descent_guaranteed()
            && self.train.custom_loss.is_none()
        {
            return Ok(loss.min(previous_loss));
        }
        for halving_count in 0..=MAX_HALVINGS {
            if loss <= previous_loss {
                break;
            }
            for value in trees.iter_mut().flat_map(|tree| &mut tree.leaf_values) {
                *value = if halving_count < MAX_HALVINGS { *value / 2.0 } else { 0.0 };
            }
            loss = self.train.evaluate_trial(trees, leaf_ids, run)?;
        }
        // Zero leaf values leave the scores, and so the loss, unchanged.
        Ok(loss.min(previous_loss))
    }

    /// Adds each output's balancing shift to all leaves of its tree, unless the loss would then
    /// exceed `previous_loss`. `trees` must be those of the last trial, whose loss is `trial_loss`.
    /// Returns the loss of the new last trial.
    pub(super) fn refit_intercept(
        &mut self,
        trees: &mut [BoostedTree],
        trial_loss: f64,
        previous_loss: f64,
        run: &Run,
    ) -> Result<f64> {
        self.train.accept_trial();
        let updates = self.train.compute_balancing_shifts(run)?;
        let create_constant = |&update| BoostedTree::new(TreeStructure::default(), vec![update]);
        let constants: Vec<BoostedTree> = updates.iter().map(create_constant).collect();
        let loss = self.train.evaluate_trial(&constants, &[], run)?;
        if loss.is_nan() || loss > previous_loss {
            self.train.evaluate_trial(&[], &[], run)?;
            return Ok(trial_loss);
        }
        for (tree, update) in trees.iter_mut().zip(updates) {
            let leaf_values = tree.leaf_values.iter().map(|value| value + update).collect();
            *tree = BoostedTree::new(std::mem::take(&mut tree.structure), leaf_values);
        }
        Ok(loss)
    }
}
