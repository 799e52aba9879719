//! The steps of a partition regressor's distributed fit. A small fit on a subsample, the pilot, fixes
//! everything but the trees, which are then grown anew for each forest of its mixture.

use std::ops::Range;

use super::partition::{
    DistributedPartitionForest, build_pilot_params, remove_trees, unflatten_counts,
};
use super::steps::{BatchTrees, ComponentTrees, DistributedFit, build_tree_type_error};
use super::{BinnedShard, FittedForest, PilotData};
use crate::base::bitset::BitSet;
use crate::data::{BinnedTable, Sample};
use crate::location::TransformedRows;
use crate::partition::{
    ForestComponent, PartitionParams, PartitionRegressor, RegressionData, TuningSet,
    compute_max_smoothing,
};
use crate::{Result, Run, Table};

impl DistributedPartitionForest<PartitionRegressor> {
    pub fn fit_regressor(params: &PartitionParams, pilot: PilotData, run: &Run) -> Result<Self> {
        let mut model = build_pilot_params(params).fit(pilot.table, pilot.y, pilot.info, run)?;
        model.components.iter_mut().for_each(|component| remove_trees(component.forest_mut()));
        Ok(Self { params: params.clone(), model })
    }

    /// Returns each component's tree indices: a number in proportion to its weight, and at least 1.
    fn compute_tree_ranges(&self) -> Vec<Range<usize>> {
        let tree_count = self.params.tree_count() as f64;
        let (mut cumulative_weight, mut end) = (0.0, 0);
        let take_range = |component: &ForestComponent| {
            let start = end;
            cumulative_weight += component.weight;
            end = ((cumulative_weight * tree_count).round() as usize).max(start + 1);
            start..end
        };
        self.model.components.iter().map(take_range).collect()
    }
}

impl DistributedFit for DistributedPartitionForest<PartitionRegressor> {
    fn tree_count(&self) -> usize {
        self.compute_tree_ranges().iter().map(Range::len).sum()
    }

    fn transform_rows(
        &self,
        table: &Table,
        y: &[f64],
        sample: &Sample,
        run: &Run,
    ) -> Result<(BinnedTable, Vec<f64>)> {
        self.model.support.validate_outcomes("y", y, sample)?;
        let rows = self.model.transform_rows(table, sample, run)?;
        Ok((rows.features, rows.location_scale.into_flattened()))
    }

    fn grow_trees(&self, rows: &BinnedShard, trees: Range<usize>, run: &Run) -> Result<BatchTrees> {
        let (transformed, sample) = (to_transformed_rows(rows), rows.build_sample());
        let data = RegressionData { rows: &transformed, y: &rows.y, sample: &sample };
        let (encoding, mut forests) = (self.model.build_outcome_encoding(), vec![]);
        for (component, range) in self.model.components.iter().zip(self.compute_tree_ranges()) {
            let overlap = range.start.max(trees.start)..range.end.min(trees.end);
            let grown = component.grow_trees(&encoding, data, &self.params, overlap, run)?;
            forests.push(ComponentTrees(grown.forest));
        }
        Ok(BatchTrees::Regressor(forests))
    }

    fn append_trees(&mut self, trees: BatchTrees) -> Result<()> {
        let BatchTrees::Regressor(forests) = trees else { return Err(build_tree_type_error()) };
        for (component, ComponentTrees(forest)) in self.model.components.iter_mut().zip(forests) {
            component.forest_mut().append_trees(forest);
        }
        Ok(())
    }

    fn count_rows(&self, rows: &BinnedShard, run: &Run) -> Result<Vec<f64>> {
        let (transformed, sample) = (to_transformed_rows(rows), rows.build_sample());
        let data = RegressionData { rows: &transformed, y: &rows.y, sample: &sample };
        let counts = self.model.count_transformed_rows(data, run)?;
        Ok(counts.into_iter().flatten().flatten().flatten().collect())
    }

    fn finish(
        &self,
        counts: Option<&[f64]>,
        tuning_rows: &BinnedShard,
        run: &Run,
    ) -> Result<FittedForest> {
        let forests = self.model.components.iter().map(|component| &component.forest);
        let counts = counts.map(|counts| unflatten_counts(forests, counts)).transpose()?;
        let model = self.finish_model(
            |model| counts.into_iter().for_each(|counts| model.set_leaf_counts(counts)),
            |model| match self.params.smoothing {
                Some(_) => Ok(()),
                None => tune_smoothing(model, tuning_rows, run),
            },
        )?;
        Ok(FittedForest::Regressor(model.into()))
    }
}

fn tune_smoothing(model: &mut PartitionRegressor, rows: &BinnedShard, run: &Run) -> Result<()> {
    let (sample, transformed) = (rows.build_sample(), to_transformed_rows(rows));
    let data =
        RegressionData { rows: &transformed, y: &rows.y, sample: &sample.winsorize_weights() };
    let max_smoothing = compute_max_smoothing(model.overfit_ratio(), data.sample);
    let encoding = model.build_outcome_encoding();
    let tuning_set = encoding.with_forest_rows(data, |data, _| {
        TuningSet::new(&encoding, data, (0..data.y.len() as u32).collect())
    });
    run.for_each(model.components.iter_mut(), |component| {
        // No tree was grown on a tuning row.
        let in_bag_masks = vec![BitSet::default(); component.forest.trees.len()];
        tuning_set.tune_smoothing(component, &in_bag_masks, max_smoothing, run)
    })
}

fn to_transformed_rows(rows: &BinnedShard) -> TransformedRows {
    TransformedRows {
        location_scale: rows.location_outputs.as_chunks().0.to_vec(),
        ..TransformedRows::new(rows.features.clone())
    }
}
