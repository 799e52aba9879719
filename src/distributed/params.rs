//! The forests that can be fitted in shards.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::honest::HonestForestParams;
use crate::partition::PartitionParams;

/// The type of forest to fit, with its parameters.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum DistributedParams {
    /// A partition forest for a numeric outcome.
    Regressor(PartitionParams),
    /// A partition forest for classes. Outcomes are class indices.
    Classifier(PartitionParams),
    /// An honest forest.
    HonestForest(HonestForestParams),
}

impl DistributedParams {
    /// Validates the parameters for a table of `feature_count` features, without reading any row.
    pub fn validate(&self, feature_count: usize) -> Result<()> {
        match self {
            Self::Regressor(params) | Self::Classifier(params) => params.validate(feature_count),
            Self::HonestForest(params) => params.validate(),
        }
    }

    pub(super) fn equalizes_weight_tiers(&self) -> bool {
        match self {
            Self::Regressor(params) | Self::Classifier(params) => params.equalizes_weight_tiers(),
            Self::HonestForest(_) => true,
        }
    }

    /// Returns the seed of every random choice.
    pub fn get_seed(&self) -> u64 {
        match self {
            Self::Regressor(params) | Self::Classifier(params) => params.seed,
            Self::HonestForest(params) => params.tree.seed,
        }
    }
}
