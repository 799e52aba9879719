//! The enum of built-in losses. Each method forwards to the variant's [`LossFamily`].

use serde::{Deserialize, Serialize};

use super::families::{
    Aft, HuberLoss, LogisticLoss, LossFamily, PinballLoss, SquaredLoss, SufficientTerms,
    TweedieLoss,
};
use super::{Derivatives, DerivativesMut, HessianType, LeafRows, Link};
use crate::Result;
use crate::data::Sample;

/// A built-in loss of an outcome y and a score F.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Loss {
    /// ½(y − F)².
    #[default]
    Squared,
    /// |y − F|.
    Absolute,
    /// The pinball loss at this level, in (0, 1).
    Quantile(f64),
    /// Squared where |y − F| is below this threshold, and linear beyond it.
    Huber(f64),
    /// e^F − y·F.
    Poisson,
    /// y·e^−F + F.
    Gamma,
    /// e^((2−p)F) / (2 − p) − y·e^((1−p)F) / (1 − p), for a power p between 1 and 2.
    Tweedie(f64),
    /// log(1 + e^F) − y·F, for y of 0 or 1.
    Logistic,
    /// The negative log likelihood of a positive time y, which may be censored, if log y is F plus noise.
    Aft(Aft),
}

impl Loss {
    /// Calls `operation` on the implementation of this loss.
    #[inline]
    pub(super) fn with_family<T>(self, operation: impl FnOnce(&dyn LossFamily) -> T) -> T {
        match self {
            Self::Squared => operation(&SquaredLoss),
            Self::Absolute => operation(&PinballLoss::ABSOLUTE),
            Self::Quantile(level) => operation(&PinballLoss::new(level)),
            Self::Huber(threshold) => operation(&HuberLoss { threshold }),
            Self::Poisson => operation(&TweedieLoss::Poisson),
            Self::Gamma => operation(&TweedieLoss::Gamma),
            Self::Tweedie(power) => operation(&TweedieLoss::Compound { power }),
            Self::Logistic => operation(&LogisticLoss),
            Self::Aft(aft) => operation(&aft),
        }
    }

    /// How this loss's scores map to predictions.
    pub fn link(self) -> Link {
        self.with_family(|family| family.link())
    }

    /// Validates the parameter, and returns the loss with Tweedie's powers 1 and 2 replaced by
    /// their limits, at which its formula is undefined.
    pub(super) fn canonicalize(self) -> Result<Self> {
        match self {
            Self::Tweedie(1.0) => Ok(Self::Poisson),
            Self::Tweedie(2.0) => Ok(Self::Gamma),
            _ => self.with_family(|family| family.validate_parameter()).map(|()| self),
        }
    }

    /// Fails at the first of `y` that is outside the loss's domain. `y` has one value for each row
    /// of `sample`, and `name` is the argument's name in the message.
    pub(crate) fn validate_outcomes(self, name: &str, y: &[f64], sample: &Sample) -> Result<()> {
        match self.with_family(|family| family.get_outcome_domain()) {
            Some(domain) => sample.validate_values(name, y, domain.requirement, domain.contains),
            None => Ok(()),
        }
    }

    pub(crate) fn get_hessian_type(self) -> HessianType {
        self.with_family(|family| family.get_hessian_type())
    }

    /// See [`LossFamily::evaluate_rows`].
    pub(crate) fn evaluate_rows(
        self,
        y: &[f64],
        scores: &[f64],
        losses: &mut [f64],
        derivatives: DerivativesMut,
    ) {
        self.with_family(|family| family.evaluate_rows(y, scores, losses, derivatives));
    }

    /// See [`LossFamily::compute_leaf_update`].
    pub(crate) fn compute_leaf_update(self, leaf: LeafRows, l2: f64) -> f64 {
        self.with_family(|family| family.compute_leaf_update(leaf, l2))
    }

    /// See [`LossFamily::get_sufficient_terms`].
    pub(crate) fn get_sufficient_terms(
        self,
        derivatives: &Derivatives,
    ) -> Option<SufficientTerms<'_>> {
        self.with_family(|family| family.get_sufficient_terms(derivatives))
    }

    /// See [`LossFamily::compute_update_from_sums`].
    pub(crate) fn compute_update_from_sums(self, sums: [f64; 2], l2: f64) -> f64 {
        self.with_family(|family| family.compute_update_from_sums(sums, l2))
    }
}
