//! Estimates a classifier's leaves from new rows.

use super::{PartitionClassifier, gather_class_indices};
use crate::data::{RowInfo, Sample, Table};
use crate::density::{LeafUpdate, TrainingData};
use crate::dependence::merge_copies;
use crate::partition::blocked_update::update_all_leaves;
use crate::{Result, Run};

impl PartitionClassifier {
    /// Keeps the splits, and estimates every leaf from these rows alone. The boosted scores remain
    /// as features, but are no longer blended into the probabilities.
    pub fn reestimate(
        &mut self,
        table: &Table,
        codes: &[u32],
        info: RowInfo,
        run: &Run,
    ) -> Result<()> {
        let sample = Sample::from_table(table, info, self.equalizes_weight_tiers())?;
        let class_indices = gather_class_indices(codes, self.class_count(), &sample)?;
        self.reestimate_sample(table, class_indices, &sample, LeafUpdate::Replace, run)
    }

    /// Like [`reestimate`](Self::reestimate), but shrinks fewer rows than the fit had toward its
    /// estimates and keeps the blend, unless they show that the distribution has changed.
    pub fn reestimate_with_shrinkage(
        &mut self,
        table: &Table,
        codes: &[u32],
        info: RowInfo,
        run: &Run,
    ) -> Result<()> {
        let sample = Sample::from_table(table, info, self.equalizes_weight_tiers())?;
        let class_indices = gather_class_indices(codes, self.class_count(), &sample)?;
        let outcomes: Vec<f64> = class_indices.into_iter().map(f64::from).collect();
        let sample = merge_copies(table, &[&outcomes], sample);
        let class_indices = gather_class_indices(codes, self.class_count(), &sample)?;
        self.reestimate_sample(table, class_indices, &sample, LeafUpdate::Shrink, run)
    }

    /// Whether the fit equalized tiers of weights: a forest does, unless it is the published estimator.
    pub(crate) fn equalizes_weight_tiers(&self) -> bool {
        self.forest.trees.len() > 1 && self.smoothing > 0.0
    }

    /// Reestimates from the sample's rows, whose classes are `class_indices`.
    pub(crate) fn reestimate_sample(
        &mut self,
        table: &Table,
        class_indices: Vec<u16>,
        sample: &Sample,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        let update_leaves = |model: &mut Self, class_indices: &[u16], sample: &Sample| {
            model.update_leaves(table, class_indices.to_vec(), sample, update, run)
        };
        update_all_leaves(self, (table, &class_indices, sample), update, update_leaves, run)
    }

    fn update_leaves(
        &mut self,
        table: &Table,
        class_indices: Vec<u16>,
        sample: &Sample,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        let features = &self.transform_rows(table, sample, run)?.features;
        let data = TrainingData { features, outcome_bins: &[class_indices], sample };
        let updated = self.forest.compute_updated_counts(data, update, self.smoothing, run)?;
        let blend = self.blend.take().filter(|_| updated.change_fraction < 1.0);
        self.set_leaf_counts(vec![updated.counts]);
        self.blend = blend.map(|blend| blend.shift_toward_forest(updated.change_fraction));
        Ok(())
    }
}
