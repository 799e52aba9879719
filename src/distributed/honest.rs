//! The steps of an honest forest's distributed fit.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::steps::{BatchTrees, DistributedFit, HonestTrees, build_tree_type_error, chunk_counts};
use super::{BinnedShard, FittedForest, PilotData, RowSampler};
use crate::data::{BinnedTable, Binning, Sample, equalize_weight_tiers};
use crate::honest::{
    GrownTree, HonestFitState, HonestForestParams, HonestRows, LeafSums, OutcomeNormalizer,
    RowAssignment,
};
use crate::persist::as_proto;
use crate::tree::TreeStructure;
use crate::{Result, Run, Table};

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct DistributedHonestForest {
    #[serde(with = "HonestFitStateDef")]
    shared: HonestFitState,
    trees: HonestTrees,
}

/// The serialized form of [`HonestFitState`].
#[derive(Serialize, Deserialize)]
#[serde(remote = "HonestFitState")]
struct HonestFitStateDef {
    params: HonestForestParams,
    #[serde(with = "as_proto")]
    binning: Binning,
    #[serde(with = "as_proto")]
    assignment: RowAssignment,
    #[serde(with = "as_proto")]
    normalizer: OutcomeNormalizer,
    median_weight: f64,
    unit_count: u64,
}

impl DistributedHonestForest {
    pub fn fit(
        params: &HonestForestParams,
        pilot: PilotData,
        sampler: &RowSampler,
        run: &Run,
    ) -> Result<Self> {
        let PilotData { table, info, outcome_range, .. } = pilot;
        let sample = equalize_weight_tiers(table, Sample::new(table.row_count(), info)?);
        let sizes = sampler.get_sample_sizes();
        params.validate()?;
        let binning = Binning::fit(table, &sample, params.tree.max_bins, run)?;
        let shared = HonestFitState::new(params, binning, &outcome_range, &sample, sizes);
        Ok(Self { shared, trees: HonestTrees::default() })
    }
}

impl DistributedFit for DistributedHonestForest {
    fn tree_count(&self) -> usize {
        self.shared.assignment.groups.tree_count
    }

    fn transform_rows(
        &self,
        table: &Table,
        _y: &[f64],
        sample: &Sample,
        run: &Run,
    ) -> Result<(BinnedTable, Vec<f64>)> {
        Ok((self.shared.binning.encode_sample(table, sample, run)?, vec![]))
    }

    fn grow_trees(&self, rows: &BinnedShard, trees: Range<usize>, run: &Run) -> Result<BatchTrees> {
        let rows = borrow_honest_rows(rows);
        let grown = run.map(trees, |index| self.shared.grow_tree(&rows, index, run))?;
        let (structures, gains) =
            grown.into_iter().map(|tree| (tree.structure, tree.gains)).unzip();
        Ok(BatchTrees::HonestForest(HonestTrees { structures, gains }))
    }

    fn append_trees(&mut self, trees: BatchTrees) -> Result<()> {
        let BatchTrees::HonestForest(trees) = trees else { return Err(build_tree_type_error()) };
        self.trees.structures.extend(trees.structures);
        self.trees.gains.extend(trees.gains);
        Ok(())
    }

    fn count_rows(&self, rows: &BinnedShard, run: &Run) -> Result<Vec<f64>> {
        let rows = borrow_honest_rows(rows);
        let sums = run.map(self.trees.structures.iter().enumerate(), |(index, structure)| {
            Ok(self.shared.compute_leaf_sums(&rows, index, structure))
        })?;
        Ok(sums.into_iter().flatten().flat_map(flatten_sums).collect())
    }

    fn finish(
        &self,
        counts: Option<&[f64]>,
        tuning_rows: &BinnedShard,
        run: &Run,
    ) -> Result<FittedForest> {
        let HonestTrees { structures, gains } = self.trees.clone();
        let leaf_count = structures.iter().map(TreeStructure::leaf_count).sum();
        let counts = chunk_counts(counts.unwrap_or_default(), leaf_count)?;
        let mut sums = counts.iter().map(unflatten_sums);
        let trees = std::iter::zip(structures, gains).map(|(structure, gains)| {
            let leaf_sums = sums.by_ref().take(structure.leaf_count()).collect();
            (GrownTree { structure, gains }, leaf_sums)
        });
        let model =
            self.shared.build_forest(trees.collect(), &borrow_honest_rows(tuning_rows), run)?;
        Ok(FittedForest::HonestForest(model.into()))
    }
}

fn flatten_sums(sums: LeafSums) -> [f64; 3] {
    [sums.row_count as f64, sums.weight, sums.weighted_offset_sum]
}

fn unflatten_sums(&[row_count, weight, weighted_offset_sum]: &[f64; 3]) -> LeafSums {
    LeafSums { row_count: row_count as u64, weight, weighted_offset_sum }
}

fn borrow_honest_rows(rows: &BinnedShard) -> HonestRows<'_> {
    HonestRows {
        binned: Cow::Borrowed(&rows.features),
        y: Cow::Borrowed(&rows.y),
        weights: rows.weights.as_deref().map(Cow::Borrowed),
        unit_keys: Cow::Borrowed(&rows.unit_keys),
    }
}
