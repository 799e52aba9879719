//! The built-in losses, one family to a file, and the trait that they implement. The softmax loss
//! has several scores for each row, so it provides free functions instead.

mod aft;
mod aft_leaf;
mod huber;
mod logistic;
mod pinball;
mod softmax;
mod squared;
mod tweedie;

pub use aft::Aft;
pub(super) use huber::{HuberLoss, estimate_huber_threshold};
pub(super) use logistic::LogisticLoss;
pub(super) use pinball::PinballLoss;
pub(crate) use softmax::{compute_softmax_update, evaluate_softmax};
pub(super) use squared::SquaredLoss;
pub(super) use tweedie::TweedieLoss;

use super::scaling::ScalingExponents;
use super::{Derivatives, DerivativesMut, HessianType, LeafRows, Link};
use crate::Result;

/// Two arrays over all rows, whose weighted sums over a leaf determine its update. `None` stands
/// for an array of ones.
pub(crate) type SufficientTerms<'a> = (&'a [f64], Option<&'a [f64]>);

/// The outcomes for which a loss is defined.
pub(super) struct OutcomeDomain {
    pub contains: fn(f64) -> bool,
    /// The end of the error message for any other outcome.
    pub requirement: &'static str,
}

/// A loss with one score F for each row. A call covers a block of rows or a leaf, so dynamic
/// dispatch stays outside the loops over rows.
pub(super) trait LossFamily {
    fn link(&self) -> Link {
        Link::Identity
    }

    fn get_hessian_type(&self) -> HessianType {
        HessianType::Constant
    }

    /// Fails if the loss's parameter is out of range.
    fn validate_parameter(&self) -> Result<()> {
        Ok(())
    }

    /// Returns `None` if every finite outcome is valid.
    fn get_outcome_domain(&self) -> Option<OutcomeDomain> {
        None
    }

    fn get_scaling_exponents(&self) -> ScalingExponents;

    /// Writes the unweighted loss and derivatives of each row of `y` at its score.
    fn evaluate_rows(
        &self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    );

    /// Returns the update before shrinkage: argmin over γ of Σ wᵢ·loss(yᵢ, Fᵢ + γ) + ½·l2·γ².
    fn compute_leaf_update(&self, leaf: LeafRows, l2: f64) -> f64;

    /// Returns the terms whose sums determine a leaf's update, if the loss has such terms. A caller
    /// can then update every leaf in one pass over the rows.
    fn get_sufficient_terms<'a>(
        &self,
        _derivatives: &'a Derivatives,
    ) -> Option<SufficientTerms<'a>> {
        None
    }

    /// Returns the update of a leaf from its weighted sums of the sufficient terms.
    fn compute_update_from_sums(&self, _sums: [f64; 2], _l2: f64) -> f64 {
        unreachable!("get_sufficient_terms returns None for this loss")
    }
}

/// Writes the `(loss, gradient)` that `evaluate_row(y, score)` returns for each row.
#[inline(always)]
fn write_losses_and_gradients(
    y: &[f64],
    scores: &[f64],
    losses: &mut [f64],
    gradients: &mut [f64],
    evaluate_row: impl Fn(f64, f64) -> (f64, f64),
) {
    let outputs = losses.iter_mut().zip(gradients);
    for ((&y, &score), (loss, gradient)) in y.iter().zip(scores).zip(outputs) {
        (*loss, *gradient) = evaluate_row(y, score);
    }
}
