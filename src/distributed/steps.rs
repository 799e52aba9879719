//! The steps that each type of forest implements, and the values that they take and return.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::BinnedShard;
use crate::base::error::ensure;
use crate::data::{BinnedTable, Sample};
use crate::density::DensityForest;
use crate::honest::HonestForest;
use crate::partition::{PartitionClassifier, PartitionRegressor};
use crate::persist::as_proto;
use crate::tree::TreeStructure;
use crate::{Error, Result, RowInfo, Run, Table};

/// One type of forest's shared state. [`DistributedState`](super::DistributedState) documents the
/// steps, and validates their arguments.
pub(super) trait DistributedFit {
    /// Returns the number of trees in the finished forest.
    fn tree_count(&self) -> usize;

    /// Returns the binned features of `sample`, and its [`BinnedShard::location_outputs`].
    /// `y` has one value for each row of `sample`.
    fn transform_rows(
        &self,
        table: &Table,
        y: &[f64],
        sample: &Sample,
        run: &Run,
    ) -> Result<(BinnedTable, Vec<f64>)>;

    fn grow_trees(&self, rows: &BinnedShard, trees: Range<usize>, run: &Run) -> Result<BatchTrees>;

    fn append_trees(&mut self, trees: BatchTrees) -> Result<()>;

    fn count_rows(&self, rows: &BinnedShard, run: &Run) -> Result<Vec<f64>>;

    fn finish(
        &self,
        counts: Option<&[f64]>,
        tuning_rows: &BinnedShard,
        run: &Run,
    ) -> Result<FittedForest>;
}

/// The [`RowRole::Pilot`](super::RowRole::Pilot) rows of all shards, in one table.
#[derive(Clone, Copy)]
pub struct PilotData<'a> {
    /// The features.
    pub table: &'a Table<'a>,
    /// The outcomes, or for a classifier the class indices.
    pub y: &'a [f64],
    /// The weights and groups.
    pub info: RowInfo<'a>,
    /// The minimum and maximum of `y` over the whole table.
    pub outcome_range: [f64; 2],
}

/// Trees from [`DistributedState::grow_trees`](super::DistributedState::grow_trees).
#[derive(Serialize, Deserialize)]
pub struct TreeBatch {
    pub(super) indices: Range<usize>,
    pub(super) trees: BatchTrees,
}

#[derive(Serialize, Deserialize)]
pub(super) enum BatchTrees {
    /// One forest for each component of the mixture.
    Regressor(Vec<ComponentTrees>),
    Classifier(#[serde(with = "as_proto")] DensityForest),
    HonestForest(HonestTrees),
}

#[derive(Serialize, Deserialize)]
pub(super) struct ComponentTrees(#[serde(with = "as_proto")] pub DensityForest);

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct HonestTrees {
    #[serde(with = "as_proto")]
    pub structures: Vec<TreeStructure>,
    /// For each tree, the gain of each split.
    pub gains: Vec<Vec<f64>>,
}

/// The result of a distributed fit: the same type of model that a fit in memory returns.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum FittedForest {
    /// A partition forest for a numeric outcome.
    Regressor(Box<PartitionRegressor>),
    /// A partition forest for classes.
    Classifier(Box<PartitionClassifier>),
    /// An honest forest.
    HonestForest(Box<HonestForest>),
}

pub(super) fn build_tree_type_error() -> Error {
    Error::Input("the batch holds the trees of another type of forest".into())
}

/// Regroups summed `counts` into `expected` arrays of `N` values.
pub(super) fn chunk_counts<const N: usize>(counts: &[f64], expected: usize) -> Result<&[[f64; N]]> {
    let (actual, expected) = (counts.len(), expected * N);
    ensure!(actual == expected, Input, "counts must have {expected} values, got {actual}");
    Ok(counts.as_chunks().0)
}
