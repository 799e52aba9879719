//! [`CopulaFactor`]: the joint density of the quantile levels of one group of outcomes.

use super::{ForestFactor, GaussianFactor};
use crate::density::OutcomeAxis;

#[derive(Clone, Debug)]
pub(crate) enum CopulaFactor {
    /// Represents any dependence among a few outcomes, also one that varies with the features.
    Forest(Box<ForestFactor>),
    /// Represents constant correlations among any number of outcomes.
    Gaussian(GaussianFactor),
}

impl CopulaFactor {
    /// The outcome on each axis.
    pub fn outcomes(&self) -> &[usize] {
        match self {
            Self::Forest(factor) => &factor.outcomes,
            Self::Gaussian(factor) => &factor.outcomes,
        }
    }

    pub fn get_axis(&self, axis_index: usize) -> &OutcomeAxis {
        match self {
            Self::Forest(factor) => &factor.axes()[axis_index],
            Self::Gaussian(factor) => &factor.lattice.axis,
        }
    }

    pub fn find_axis_index(&self, outcome: usize) -> Option<usize> {
        self.outcomes().iter().position(|&other| other == outcome)
    }

    pub fn as_forest(&self) -> Option<&ForestFactor> {
        match self {
            Self::Forest(factor) => Some(factor),
            Self::Gaussian(_) => None,
        }
    }
}
