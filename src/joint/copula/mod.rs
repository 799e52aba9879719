//! The copula: the joint density of the copula outcomes' quantile levels, given the features and
//! the class combination. It is a product of factors, one for each group of outcomes. A factor is
//! a forest or a Gaussian copula, whichever has the higher out-of-bag likelihood.

mod factor;
mod forest;
mod gaussian;
mod grouping;
mod levels;
mod node_table;
mod selection;
mod training;
mod tuning;

pub(crate) use factor::CopulaFactor;
pub(crate) use forest::ForestFactor;
pub(super) use forest::WeightedLeaf;
pub(crate) use gaussian::{
    GaussianFactor, HERMITE_TERM_COUNT, MAX_BOX_PARTICLES, MAX_POINT_PARTICLES, MAX_SCORE,
    ScoreLattice,
};
pub(super) use gaussian::{
    GaussianPosterior, GaussianSampler, GaussianTrainingData, LevelCondition,
};
pub(super) use levels::{
    BinnedLevels, add_uniform_mass, assign_level_bins, build_level_axis, compute_level_range,
    compute_level_ranges,
};
pub(super) use node_table::sum_selected_bins;
pub(super) use training::{CopulaTrainingData, FittedFactor};

use super::OutcomeLayout;
use crate::Result;
use crate::base::error::ensure;
use crate::density::{FeatureInfo, OutcomeAxis};

#[derive(Clone, Debug)]
pub(crate) struct Copula {
    pub factors: Vec<CopulaFactor>,
}

impl Copula {
    /// Returns the index of the factor that models `outcome`, and the outcome's axis index in that
    /// factor; `None` for a conditioning outcome.
    pub fn locate_outcome(&self, outcome: usize) -> Option<(usize, usize)> {
        self.factors.iter().enumerate().find_map(|(factor_index, factor)| {
            Some((factor_index, factor.find_axis_index(outcome)?))
        })
    }

    /// Returns the axis of the quantile levels of `outcome`; `None` for a conditioning outcome.
    pub fn find_axis(&self, outcome: usize) -> Option<&OutcomeAxis> {
        let (factor_index, axis_index) = self.locate_outcome(outcome)?;
        Some(self.factors[factor_index].get_axis(axis_index))
    }

    /// Returns the features of the copula's forests: `table_features`, then the conditioning
    /// outcomes. The bin of a class is its index plus 1, since bin 0 is for missing values.
    pub fn build_feature_infos(
        table_features: &[FeatureInfo],
        layout: &OutcomeLayout,
    ) -> Vec<FeatureInfo> {
        let class_features = layout.conditioning_outcomes.iter().map(|&outcome| FeatureInfo {
            bin_count: layout.class_count(outcome) + 1,
            is_ordered: false,
        });
        table_features.iter().copied().chain(class_features).collect()
    }

    pub fn validate(&self, table_features: &[FeatureInfo], layout: &OutcomeLayout) -> Result<()> {
        let mut actual: Vec<usize> =
            self.factors.iter().flat_map(|factor| factor.outcomes()).copied().collect();
        actual.sort_unstable();
        let expected = layout.list_copula_outcomes();
        ensure!(
            actual == expected,
            Format,
            "the copula's factors must cover the outcomes {expected:?}, got {actual:?}"
        );
        let features = Self::build_feature_infos(table_features, layout);
        self.factors.iter().try_for_each(|factor| match factor {
            CopulaFactor::Forest(factor) => factor.validate(&features),
            CopulaFactor::Gaussian(factor) => factor.validate(),
        })
    }
}
