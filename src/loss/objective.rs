//! The loss that a user requests, and its resolution against the training data.

use std::sync::Arc;

use super::families::estimate_huber_threshold;
use super::{Aft, AftDistribution, CustomLoss, Link, Loss};
use crate::Result;
use crate::base::error::bail;
use crate::data::Sample;

/// What a boosted model minimizes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Objective {
    /// One of the crate's losses.
    BuiltIn(Loss),
    /// The Huber loss, with a threshold estimated from the median absolute deviation of the
    /// outcome.
    ScaledHuber,
    /// The accelerated failure time loss, with a scale that a fit estimates on held-out rows. Outside
    /// a fit, the scale is 1.
    ScaledAft(AftDistribution),
    /// A user-defined loss.
    Custom(Arc<dyn CustomLoss>),
}

impl From<Loss> for Objective {
    fn from(loss: Loss) -> Self {
        Self::BuiltIn(loss)
    }
}

impl Objective {
    /// Wraps a user-defined loss.
    pub fn custom(loss: impl CustomLoss + 'static) -> Self {
        Self::Custom(Arc::new(loss))
    }

    /// How this objective's scores map to predictions.
    pub fn link(&self) -> Link {
        match self {
            Self::BuiltIn(loss) => loss.link(),
            Self::ScaledHuber => Link::Identity,
            Self::ScaledAft(_) => Link::Log,
            Self::Custom(loss) => loss.link(),
        }
    }

    /// Returns the loss if it is the accelerated failure time loss, the one that accepts censoring.
    pub(crate) fn get_aft(&self) -> Option<Aft> {
        match *self {
            Self::BuiltIn(Loss::Aft(aft)) => Some(aft),
            Self::ScaledAft(distribution) => Some(Aft { distribution, scale: 1.0 }),
            _ => None,
        }
    }

    /// Like [`get_aft`](Self::get_aft), but fails for any other loss, or for an invalid scale. `name` is
    /// that of the censored argument.
    pub(crate) fn require_aft(&self, name: &str) -> Result<Aft> {
        let Some(aft) = self.get_aft() else {
            bail!(
                Parameter,
                "{name} is censored, which only the AFT loss supports; pass that loss, or use a partition regressor"
            );
        };
        Loss::Aft(aft).canonicalize().map(|_| aft)
    }

    /// See [`Loss::validate_outcomes`]. The other objectives accept every finite outcome.
    pub(crate) fn validate_outcomes(&self, name: &str, y: &[f64], sample: &Sample) -> Result<()> {
        match self {
            Self::BuiltIn(loss) => loss.canonicalize()?.validate_outcomes(name, y, sample),
            Self::ScaledAft(_) => {
                Loss::Aft(self.require_aft(name)?).validate_outcomes(name, y, sample)
            }
            Self::ScaledHuber | Self::Custom(_) => Ok(()),
        }
    }

    /// Validates the loss's parameter, or estimates it from the scale of `values`: the outcomes of
    /// a fit, or the residuals of a leaf.
    pub(crate) fn resolve_loss(
        &self,
        values: &[f64],
        weights: Option<&[f64]>,
    ) -> Result<ResolvedLoss> {
        Ok(match self {
            Self::BuiltIn(loss) => ResolvedLoss::BuiltIn(loss.canonicalize()?),
            Self::ScaledHuber => {
                ResolvedLoss::BuiltIn(Loss::Huber(estimate_huber_threshold(values, weights)))
            }
            Self::ScaledAft(_) => ResolvedLoss::BuiltIn(Loss::Aft(self.require_aft("y")?)),
            Self::Custom(loss) => ResolvedLoss::Custom(Arc::clone(loss)),
        })
    }
}

/// An [`Objective`] whose parameter is known and valid.
#[derive(Clone, Debug)]
pub(crate) enum ResolvedLoss {
    BuiltIn(Loss),
    Custom(Arc<dyn CustomLoss>),
}
