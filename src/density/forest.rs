//! A forest of density trees on one joint space, and the form of the data that it is fitted to.

use std::sync::OnceLock;

use super::{DensityTree, FlatForest, JointSpace};
use crate::base::error::ensure;
use crate::base::memory::MemoryReserve;
use crate::data::{BinnedTable, Sample};
use crate::{Result, limits};

const LAYOUT_BYTES_PER_LEAF: usize = 128;
const MAX_SMALL_BATCH_ROWS: usize = 16;

/// Binned features and outcomes, for the rows of `sample`.
#[derive(Clone, Copy)]
pub(crate) struct TrainingData<'a> {
    pub features: &'a BinnedTable,
    /// For each outcome axis, each row's bin.
    pub outcome_bins: &'a [Vec<u16>],
    pub sample: &'a Sample,
}

#[derive(Clone, Debug)]
pub(crate) struct DensityForest {
    pub space: JointSpace,
    pub trees: Vec<DensityTree>,
    flat_trees: OnceLock<Vec<FlatForest>>,
}

impl DensityForest {
    /// Creates a forest with no trees.
    pub fn new(space: JointSpace) -> Self {
        Self { space, trees: vec![], flat_trees: OnceLock::new() }
    }

    pub fn leaf_count(&self) -> usize {
        self.trees.iter().map(|tree| tree.structure.leaf_count()).sum()
    }

    /// Reserves the memory for the layouts that predicting `row_count` rows may derive on first use.
    /// A few rows need none once any have been predicted, and do not pay for a reserve.
    pub fn reserve_layout_memory(&self, row_count: usize) -> Result<MemoryReserve> {
        match row_count <= MAX_SMALL_BATCH_ROWS && self.flat_trees.get().is_some() {
            true => Ok(MemoryReserve::default()),
            false => MemoryReserve::new(self.leaf_count(), LAYOUT_BYTES_PER_LEAF),
        }
    }

    /// Appends the trees of `other`, which must have the same space.
    pub fn append_trees(&mut self, other: Self) {
        self.trees.extend(other.trees);
        self.flat_trees = OnceLock::new();
    }

    /// Returns each tree as a separate [`FlatForest`], in which nodes keep their indices.
    pub fn get_flat_trees(&self) -> &[FlatForest] {
        self.flat_trees.get_or_init(|| {
            self.trees.chunks(1).map(|tree| FlatForest::new(tree, &self.space)).collect()
        })
    }

    /// Validates a loaded forest, so that prediction cannot panic.
    pub fn validate(&self) -> Result<()> {
        let (tree_count, max_trees) = (self.trees.len(), limits::MAX_TREES);
        ensure!(
            (1..=max_trees).contains(&tree_count),
            Format,
            "a density forest must have 1 to {max_trees} trees, got {tree_count}"
        );
        self.space.validate()?;
        self.trees.iter().try_for_each(|tree| tree.validate(&self.space))
    }
}
