//! What the distributed fits of partition regressors and classifiers have in common. Their shared
//! state is a small ordinary model, fitted to the pilot rows, whose trees are then replaced.

use serde::{Deserialize, Serialize};

use super::BinnedShard;
use super::steps::chunk_counts;
use crate::Result;
use crate::density::DensityForest;
use crate::partition::{LeafCounts, PartitionParams};
use crate::persist::{ProtoConvert, as_proto};

/// Enough trees to choose the mixture weights.
const MAX_PILOT_TREES: usize = 16;

#[derive(Clone, Serialize, Deserialize)]
#[serde(bound = "Model: ProtoConvert")]
pub(super) struct DistributedPartitionForest<Model> {
    pub params: PartitionParams,
    #[serde(with = "as_proto")]
    pub model: Model,
}

impl<Model: Clone> DistributedPartitionForest<Model> {
    /// Returns the model after `set_counts` and `tune`. Tuning sees the final counts, except in an
    /// honest fit, where nothing may depend on the estimation rows.
    pub fn finish_model(
        &self,
        set_counts: impl FnOnce(&mut Model),
        tune: impl FnOnce(&mut Model) -> Result<()>,
    ) -> Result<Model> {
        let mut model = self.model.clone();
        if get_estimation_fraction(&self.params) > 0.0 {
            tune(&mut model)?;
            set_counts(&mut model);
        } else {
            set_counts(&mut model);
            tune(&mut model)?;
        }
        Ok(model)
    }
}

/// Returns the fraction of units that are reserved for estimating the leaves.
pub(super) fn get_estimation_fraction(params: &PartitionParams) -> f64 {
    if params.honest { params.honest_fraction } else { 0.0 }
}

pub(super) fn build_pilot_params(params: &PartitionParams) -> PartitionParams {
    let n_estimators = Some(params.tree_count().min(MAX_PILOT_TREES));
    PartitionParams { n_estimators, honest: false, ..params.clone() }
}

pub(super) fn remove_trees(forest: &mut DensityForest) {
    *forest = DensityForest::new(forest.space.clone());
}

/// Returns each row's weight for tuning, with outliers capped.
pub(super) fn compute_tuning_weights(rows: &BinnedShard) -> Vec<f64> {
    let sample = rows.build_sample();
    let winsorized = sample.winsorize_weights();
    (0..sample.len()).map(|row| winsorized.get_weight(row)).collect()
}

/// Restores the nested counts of `forests` from the flat form in which they are summed.
pub(super) fn unflatten_counts<'a>(
    forests: impl IntoIterator<Item = &'a DensityForest>,
    counts: &[f64],
) -> Result<LeafCounts> {
    let lengths: Vec<_> = forests.into_iter().map(DensityForest::list_count_lengths).collect();
    let mut pairs = chunk_counts(counts, lengths.iter().flatten().sum())?.iter().copied();
    let mut take_pairs = |&length: &usize| pairs.by_ref().take(length).collect();
    Ok(lengths.iter().map(|forest| forest.iter().map(&mut take_pairs).collect()).collect())
}
