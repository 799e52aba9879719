//! The steps of a partition classifier's distributed fit.

use std::ops::Range;

use super::partition::{
    DistributedPartitionForest, build_pilot_params, compute_tuning_weights, remove_trees,
    unflatten_counts,
};
use super::steps::{BatchTrees, DistributedFit, build_tree_type_error};
use super::{BinnedShard, FittedForest, PilotData};
use crate::base::error::bail;
use crate::data::{BinnedTable, Sample};
use crate::density::{DensityForest, TrainingData};
use crate::location::ScoredRows;
use crate::partition::{ClassTuningSet, PartitionClassifier, PartitionParams};
use crate::{Result, Run, Table};

impl DistributedPartitionForest<PartitionClassifier> {
    pub fn fit_classifier(params: &PartitionParams, pilot: PilotData, run: &Run) -> Result<Self> {
        let PilotData { table, y, info, outcome_range: [_, max_class] } = pilot;
        let codes: Vec<u32> = y.iter().map(|&code| code as u32).collect();
        let class_count = (max_class as usize).saturating_add(1);
        let mut model =
            build_pilot_params(params).fit_classes(table, &codes, class_count, info, run)?;
        remove_trees(&mut model.forest);
        Ok(Self { params: params.clone(), model })
    }
}

impl DistributedFit for DistributedPartitionForest<PartitionClassifier> {
    fn tree_count(&self) -> usize {
        self.params.tree_count()
    }

    fn transform_rows(
        &self,
        table: &Table,
        y: &[f64],
        sample: &Sample,
        run: &Run,
    ) -> Result<(BinnedTable, Vec<f64>)> {
        let class_count = self.model.class_count();
        let is_class = |code: f64| code.fract() == 0.0 && (0.0..class_count as f64).contains(&code);
        if let Some(code) = y.iter().find(|&&code| !is_class(code)) {
            bail!(Input, "y must hold class indices below {class_count}, got {code}");
        }
        let rows = self.model.transform_rows(table, sample, run)?;
        Ok((rows.features, rows.scores))
    }

    fn grow_trees(&self, rows: &BinnedShard, trees: Range<usize>, run: &Run) -> Result<BatchTrees> {
        let (outcome_bins, sample) = (&[collect_class_indices(rows)], &rows.build_sample());
        let data = TrainingData { features: &rows.features, outcome_bins, sample };
        let space = &self.model.forest.space;
        let limits = self.params.build_split_limits(space.splittable_count(), 1);
        let bagging = self.params.build_bagging(sample, trees);
        let grown = DensityForest::grow_trees(space, data, &limits, &bagging, run)?;
        Ok(BatchTrees::Classifier(grown.forest))
    }

    fn append_trees(&mut self, trees: BatchTrees) -> Result<()> {
        let BatchTrees::Classifier(forest) = trees else { return Err(build_tree_type_error()) };
        self.model.forest.append_trees(forest);
        Ok(())
    }

    fn count_rows(&self, rows: &BinnedShard, run: &Run) -> Result<Vec<f64>> {
        let (outcome_bins, sample) = (&[collect_class_indices(rows)], &rows.build_sample());
        let data = TrainingData { features: &rows.features, outcome_bins, sample };
        Ok(self.model.forest.count_rows(data, run)?.into_iter().flatten().flatten().collect())
    }

    fn finish(
        &self,
        counts: Option<&[f64]>,
        tuning_rows: &BinnedShard,
        run: &Run,
    ) -> Result<FittedForest> {
        let forests = [&self.model.forest];
        let counts = counts.map(|counts| unflatten_counts(forests, counts)).transpose()?;
        let model = self.finish_model(
            |model| counts.into_iter().for_each(|counts| model.set_leaf_counts(counts)),
            |model| tune_classifier(model, tuning_rows, self.params.smoothing, run),
        )?;
        Ok(FittedForest::Classifier(model.into()))
    }
}

/// Chooses the blend, and the smoothing unless `fixed_smoothing` is set.
fn tune_classifier(
    model: &mut PartitionClassifier,
    rows: &BinnedShard,
    fixed_smoothing: Option<f64>,
    run: &Run,
) -> Result<()> {
    let weights = compute_tuning_weights(rows);
    let tuning_set = ClassTuningSet {
        scored: ScoredRows {
            features: rows.features.clone(),
            scores: rows.location_outputs.clone(),
        },
        class_indices: collect_class_indices(rows),
        row_weight: weights.iter().sum::<f64>() / weights.len() as f64,
        weights,
    };
    // No tree was grown on a tuning row.
    let include_tree = |_, _| true;
    (model.smoothing, model.blend) =
        tuning_set.tune(&model.forest, fixed_smoothing, include_tree, run)?;
    Ok(())
}

fn collect_class_indices(rows: &BinnedShard) -> Vec<u16> {
    rows.y.iter().map(|&code| code as u16).collect()
}
