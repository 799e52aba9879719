//! What a causal tree and a causal forest both learn from their training data.

use super::{AverageEffect, HeterogeneityTest, NuisanceModel, TrainingScores};
use crate::Result;
use crate::data::Binning;
use crate::dependence::Dependence;

/// The results of a fit that do not depend on its trees: the nuisance models, the average effects
/// and the test for heterogeneity.
#[derive(Clone, Debug)]
pub struct Study {
    pub(crate) binning: Binning,
    pub(crate) nuisance: NuisanceModel,
    pub(crate) training: TrainingScores,
    pub(crate) heterogeneity_statistic: f64,
    pub(crate) dependences: Vec<Dependence>,
}

impl Study {
    /// Returns the doubly robust average effect with its confidence interval at `level`: one for
    /// each distinct key of `by`, in increasing order, or else one for all rows. `by` has a key for
    /// each training row, and must not depend on the outcome or on the fit.
    pub fn estimate_average_effect(
        &self,
        by: Option<&[u32]>,
        level: f64,
    ) -> Result<Vec<AverageEffect>> {
        self.training.estimate_averages(by, level)
    }

    /// Tests whether the effect varies with the features.
    pub fn test_heterogeneity(&self) -> HeterogeneityTest {
        HeterogeneityTest::from_statistic(self.heterogeneity_statistic)
    }

    /// Whether the treatment had two values.
    pub fn is_binary(&self) -> bool {
        self.nuisance.is_binary()
    }

    pub(super) fn validate(&self) -> Result<()> {
        self.binning.validate()?;
        self.dependences
            .iter()
            .try_for_each(|found| found.validate(self.binning.features().len()))?;
        self.nuisance.validate(&self.binning.get_bin_counts())?;
        self.training.validate()
    }
}
