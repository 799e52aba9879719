//! The state that every process of a fit shares, for any type of forest.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::honest::DistributedHonestForest;
use super::partition::DistributedPartitionForest;
use super::steps::DistributedFit;
use super::weight_tiers::BinnedTiers;
use super::{
    BinnedShard, DistributedParams, FittedForest, PilotData, RowSampler, ShardData, TreeBatch,
};
use crate::base::error::ensure;
use crate::partition::{PartitionClassifier, PartitionRegressor};
use crate::{Result, Run};

/// What all trees of a forest share, and the trees that have been appended so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct DistributedState {
    forest: AnyForest,
    weight_tiers: Option<BinnedTiers>,
    appended_tree_count: usize,
}

#[derive(Clone, Serialize, Deserialize)]
enum AnyForest {
    Regressor(Box<DistributedPartitionForest<PartitionRegressor>>),
    Classifier(Box<DistributedPartitionForest<PartitionClassifier>>),
    Honest(Box<DistributedHonestForest>),
}

impl AnyForest {
    fn as_fit(&self) -> &dyn DistributedFit {
        match self {
            Self::Regressor(forest) => &**forest,
            Self::Classifier(forest) => &**forest,
            Self::Honest(forest) => &**forest,
        }
    }

    fn as_fit_mut(&mut self) -> &mut dyn DistributedFit {
        match self {
            Self::Regressor(forest) => &mut **forest,
            Self::Classifier(forest) => &mut **forest,
            Self::Honest(forest) => &mut **forest,
        }
    }
}

impl DistributedState {
    /// Fits the shared state to the `pilot` rows that `sampler` selected. It has no trees yet.
    pub fn fit(
        params: &DistributedParams,
        pilot: PilotData,
        sampler: &RowSampler,
        run: &Run,
    ) -> Result<Self> {
        params.validate(pilot.table.columns().len())?;
        let forest = match params {
            DistributedParams::Regressor(params) => AnyForest::Regressor(
                DistributedPartitionForest::fit_regressor(params, pilot, run)?.into(),
            ),
            DistributedParams::Classifier(params) => AnyForest::Classifier(
                DistributedPartitionForest::fit_classifier(params, pilot, run)?.into(),
            ),
            DistributedParams::HonestForest(params) => {
                AnyForest::Honest(DistributedHonestForest::fit(params, pilot, sampler, run)?.into())
            }
        };
        let weight_tiers = match params.equalizes_weight_tiers() {
            true => BinnedTiers::fit(forest.as_fit(), pilot, run)?,
            false => None,
        };
        Ok(Self { forest, weight_tiers, appended_tree_count: 0 })
    }

    /// Returns the number of trees in the finished forest.
    pub fn tree_count(&self) -> usize {
        self.forest.as_fit().tree_count()
    }

    /// Bins the given `rows` of a shard, of which there must be at least one.
    pub fn bin_rows(&self, shard: ShardData, rows: &[u32], run: &Run) -> Result<BinnedShard> {
        let mut binned = BinnedShard::new(self.forest.as_fit(), shard, rows, run)?;
        if let (Some(tiers), Some(weights)) = (&self.weight_tiers, &mut binned.weights) {
            tiers.equalize_weights(&binned.features, weights);
        }
        Ok(binned)
    }

    /// Grows the trees with these `indices` on the growth `rows` of all shards.
    pub fn grow_trees(
        &self,
        rows: &BinnedShard,
        indices: Range<usize>,
        run: &Run,
    ) -> Result<TreeBatch> {
        let tree_count = self.tree_count();
        let is_in_bounds = indices.start <= indices.end && indices.end <= tree_count;
        ensure!(is_in_bounds, Input, "indices must be within 0..{tree_count}, got {indices:?}");
        let trees = self.forest.as_fit().grow_trees(rows, indices.clone(), run)?;
        Ok(TreeBatch { indices, trees })
    }

    /// Appends `batch`. Batches must be appended in the order of their indices.
    pub fn append_trees(&mut self, batch: TreeBatch) -> Result<()> {
        let (actual, expected) = (batch.indices.start, self.appended_tree_count);
        ensure!(actual == expected, Input, "batch must start at tree {expected}, got {actual}");
        self.forest.as_fit_mut().append_trees(batch.trees)?;
        self.appended_tree_count = batch.indices.end;
        Ok(())
    }

    /// Returns what estimation `rows` add to the leaves of every tree. The results for different
    /// rows are summed elementwise.
    pub fn count_rows(&self, rows: &BinnedShard, run: &Run) -> Result<Vec<f64>> {
        self.validate_all_appended()?;
        self.forest.as_fit().count_rows(rows, run)
    }

    /// Returns the model, tuned on the `tuning_rows` of all shards. `counts` is the sum of
    /// [`count_rows`](Self::count_rows), if [`RowSampler::needs_estimation_pass`].
    pub fn finish(
        &self,
        counts: Option<&[f64]>,
        tuning_rows: &BinnedShard,
        run: &Run,
    ) -> Result<FittedForest> {
        self.validate_all_appended()?;
        let forest = self.forest.as_fit().finish(counts, tuning_rows, run)?;
        // The state may have been deserialized, which does not validate it.
        match &forest {
            FittedForest::Regressor(model) => model.validate(),
            FittedForest::Classifier(model) => model.validate(),
            FittedForest::HonestForest(model) => model.validate(),
        }?;
        Ok(forest)
    }

    fn validate_all_appended(&self) -> Result<()> {
        let (actual, expected) = (self.appended_tree_count, self.tree_count());
        ensure!(actual == expected, Input, "all {expected} trees must be appended, got {actual}");
        Ok(())
    }
}
