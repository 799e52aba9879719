//! Estimates a regressor's leaves from new rows.

use super::model::TRANSFORM_BLOCK_ROWS;
use super::{ForestComponent, PartitionRegressor, RegressionData};
use crate::base::blocks::RowBlocks;
use crate::data::{RawRows, RowInfo, Sample, Table};
use crate::density::LeafUpdate;
use crate::dependence::merge_copies;
use crate::location::{
    KnownTerms, LocationScaleModel, MeanScores, NumericTargets, TransformedRows,
};
use crate::partition::LeafCounts;
use crate::partition::blocked_update::update_all_leaves;
use crate::{Result, Run};

impl PartitionRegressor {
    /// Keeps the splits, the outcome bins and the location and scale model, and estimates every
    /// leaf from these rows alone, as well as the overall probability of a frequent atom and the
    /// level of a mean with an exposure or offset. Clears the calibration.
    pub fn reestimate(&mut self, table: &Table, y: &[f64], info: RowInfo, run: &Run) -> Result<()> {
        let sample = Sample::from_table(table, info, self.equalizes_weight_tiers())?;
        let y = &sample.gather_outcome("y", y)?;
        self.reestimate_sample(table, "y", y, &sample, LeafUpdate::Replace, run)
    }

    /// Like [`reestimate`](Self::reestimate), but shrinks fewer rows than the fit had toward its
    /// estimates, unless they show that the distribution has changed.
    pub fn reestimate_with_shrinkage(
        &mut self,
        table: &Table,
        y: &[f64],
        info: RowInfo,
        run: &Run,
    ) -> Result<()> {
        let sample = Sample::from_table(table, info, self.equalizes_weight_tiers())?;
        let sample = merge_copies(table, &[&sample.gather_outcome("y", y)?], sample);
        let y = &sample.gather_outcome("y", y)?;
        self.reestimate_sample(table, "y", y, &sample, LeafUpdate::Shrink, run)
    }

    /// Whether the fit equalized tiers of weights: a forest does, unless it is the published estimator.
    pub(crate) fn equalizes_weight_tiers(&self) -> bool {
        self.components.iter().map(|component| component.forest.trees.len()).sum::<usize>() > 1
            && (self.location_scale.is_some() || self.components[0].smoothing > 0.0)
    }

    /// Reestimates from the sample's rows, whose outcome is called `name` and has values `y`. Leaves
    /// the model unchanged on error.
    pub(crate) fn reestimate_sample(
        &mut self,
        table: &Table,
        name: &str,
        y: &[f64],
        sample: &Sample,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        self.support.validate_outcomes(name, y, sample)?;
        let update_leaves = |model: &mut Self, y: &[f64], sample: &Sample| {
            model.update_leaves(table, y, sample, update, run)
        };
        update_all_leaves(self, (table, y, sample), update, update_leaves, run)?;
        self.calibration_scores.clear();
        Ok(())
    }

    fn update_leaves(
        &mut self,
        table: &Table,
        y: &[f64],
        sample: &Sample,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        let fitted_level = self.location_scale.as_ref().map(LocationScaleModel::get_level);
        let counts = self.refit_level(table, y, sample, update, run).and_then(|mut rows| {
            // The residuals must be in the units that prediction uses for these rows.
            if let (Some(model), Some(drift)) = (&self.location_scale, &self.drift) {
                let encoder = &self.binning.build_encoder(table)?;
                model.widen_rows(
                    &mut rows,
                    drift.compute_variances(RawRows::new(encoder, sample.rows())),
                );
            }
            self.compute_updated_counts(RegressionData { rows: &rows, y, sample }, update, run)
        });
        if let (Err(_), Some(model), Some(level)) =
            (&counts, &mut self.location_scale, fitted_level)
        {
            model.set_level(level);
        }
        counts.map(|counts| self.set_leaf_counts(counts))
    }

    /// Refits the level, if the model has one, and returns the sample's rows transformed under it.
    fn refit_level(
        &mut self,
        table: &Table,
        y: &[f64],
        sample: &Sample,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<TransformedRows> {
        let forest_weight = match update {
            LeafUpdate::Estimate | LeafUpdate::Replace => 0.0,
            LeafUpdate::Shrink => self.components[0].forest.compute_fitted_weight(),
        };
        let terms = self.get_term_columns().build_reader(&self.binning, table)?;
        // If all rows are in one group, cross-fitting leaves no rows for its fold.
        let can_refit = |model: &&mut LocationScaleModel| model.has_level() && !y.is_empty();
        let Some(model) = self.location_scale.as_mut().filter(can_refit) else {
            return self.transform_rows(table, sample, run);
        };
        let (encoder, rows) = (&self.binning.build_encoder(table)?, sample.rows());
        let known = &KnownTerms::read(terms, rows)?;
        let blocks = RowBlocks::new(rows.len(), TRANSFORM_BLOCK_ROWS).map(run, |block| {
            let raw = RawRows::new(encoder, rows.slice_rows(block.start, block.len()));
            let features = encoder.encode_rows(raw.rows, run)?;
            Ok((model.mean.predict_scores(&features, raw), features, raw))
        })?;
        let mut all_scores = MeanScores::default();
        for (scores, _, _) in &blocks {
            all_scores.location.extend(&scores.location);
            all_scores.hurdle.extend(&scores.hurdle);
        }
        let targets = NumericTargets { y, known, support: &self.support, sample };
        model.refit_level(&all_scores, targets, forest_weight);
        let blocks = run.map(blocks, |(scores, features, raw)| {
            Ok(model.transform_scored_rows(
                scores,
                features,
                raw,
                &KnownTerms::read(terms, raw.rows)?,
            ))
        })?;
        Ok(TransformedRows::concat_rows(blocks))
    }

    fn compute_updated_counts(
        &self,
        data: RegressionData,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<LeafCounts> {
        // Rows at the hurdle's atom say nothing about the forests' leaves.
        let atom_index =
            self.location_scale.as_ref().and_then(LocationScaleModel::hurdle_atom_index);
        let keeps_counts = update == LeafUpdate::Shrink
            && atom_index
                .is_some_and(|index| data.y.iter().all(|&y| y == self.support.atoms[index]));
        let update_component = |component: &ForestComponent| {
            if keeps_counts {
                return Ok(component.forest.list_fitted_counts());
            }
            component.with_training_data(&self.build_outcome_encoding(), data, |data| {
                Ok(component
                    .forest
                    .compute_updated_counts(data, update, component.smoothing, run)?
                    .counts)
            })
        };
        self.components.iter().map(update_component).collect()
    }

    pub(crate) fn count_transformed_rows(
        &self,
        data: RegressionData,
        run: &Run,
    ) -> Result<LeafCounts> {
        let count_component = |component: &ForestComponent| {
            component.with_training_data(&self.build_outcome_encoding(), data, |data| {
                component.forest.count_rows(data, run)
            })
        };
        self.components.iter().map(count_component).collect()
    }

    pub(crate) fn set_leaf_counts(&mut self, counts: LeafCounts) {
        for (component, forest_counts) in self.components.iter_mut().zip(counts) {
            component.forest_mut().set_leaf_counts(forest_counts);
        }
        self.calibration_scores.clear();
    }
}
