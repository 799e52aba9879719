//! Fits a partition regressor: outcome type, bins, location and scale model, then the forests.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::monotonic::fit_clip_widths;
use super::near_copies::SampleAnalysis;
use super::trainer::{FittedComponent, ForestTrainer};
use super::{Drift, PartitionRegressor, RegressionData};
use crate::base::bitset::BitSet;
use crate::base::blocks::RowBlocks;
use crate::data::{Binning, Censored, RowInfo, Sample, Table, gather_optional_rows};
use crate::density::LeafUpdate;
use crate::dependence::DependenceData;
use crate::distribution::{Distribution, Support};
use crate::location::{
    FeatureGains, LocationScaleFit, LocationScaleModel, NumericTargets, TrainingFeatures,
    TransformedRows, is_small_count,
};
use crate::partition::honesty::{HonestFit, OobPredictions};
use crate::partition::in_bag::InBagState;
use crate::partition::novelty_fit::{FitPlan, NoveltyHost, fit_novelty};
use crate::partition::tuning::can_uncentered_trees_gain;
use crate::partition::{Center, Importances, NoveltyModel, PartitionParams};
use crate::{Result, Run, limits};

const OOB_BLOCK_ROWS: usize = 1024;

impl PartitionParams {
    /// Fits the distribution of `y` given the table.
    pub fn fit(
        &self,
        table: &Table,
        y: &[f64],
        info: RowInfo,
        run: &Run,
    ) -> Result<PartitionRegressor> {
        Ok(self.fit_rows(table, y, info, false, run)?.0)
    }

    /// Like [`fit`](Self::fit), and also returns each training row's out-of-bag distribution.
    pub fn fit_out_of_bag(
        &self,
        table: &Table,
        y: &[f64],
        info: RowInfo,
        run: &Run,
    ) -> Result<(PartitionRegressor, Distribution)> {
        self.require_out_of_bag()?;
        let (model, predictions) = self.fit_rows(table, y, info, true, run)?;
        model.attach_out_of_bag(predictions, table, run)
    }

    pub(super) fn fit_rows(
        &self,
        table: &Table,
        y: &[f64],
        info: RowInfo,
        out_of_bag: bool,
        run: &Run,
    ) -> Result<(PartitionRegressor, OobPredictions<Distribution>)> {
        let sample = Sample::new(table.row_count(), info)?;
        let outcomes = sample.gather_outcome("y", y)?;
        self.validate(table.columns().len())?;
        let merged = self.merge_copies(table, &[&outcomes], sample.clone(), out_of_bag);
        let fit = RegressorFit {
            params: self,
            table,
            name: "y",
            y: &merged.gather_values(y),
            recorded: None,
            analysis: None,
            run,
        };
        run.run_in_pool(|| fit.fit_merged_rows(&merged, (&sample, &outcomes), out_of_bag))
    }
}

impl PartitionRegressor {
    /// Returns this model, and its `predictions` in the order of the rows of the training `table`.
    pub(super) fn attach_out_of_bag(
        self,
        mut predictions: OobPredictions<Distribution>,
        table: &Table,
        run: &Run,
    ) -> Result<(Self, Distribution)> {
        predictions.append_dropped_rows(|| self.predict_distribution(table, run))?;
        let OobPredictions { batches, order, .. } = predictions;
        Ok((self, Distribution::concat(batches).select_rows(&order)?))
    }
}

pub(crate) struct RegressorFit<'a> {
    pub params: &'a PartitionParams,
    pub table: &'a Table<'a>,
    /// The outcome's name, for error messages.
    pub name: &'a str,
    /// The outcomes of the whole fit's sample.
    pub y: &'a [f64],
    /// If `y` holds draws for a censored outcome, what was recorded of each row of the table.
    pub recorded: Option<&'a [Censored]>,
    /// That of the whole fit's sample, if it has been made.
    pub analysis: Option<&'a SampleAnalysis>,
    pub run: &'a Run,
}

impl RegressorFit<'_> {
    /// Fits `merged`, the rows of `self.y`. They are those of `sample` with any copies merged, which is
    /// undone if that leaves near copies. `recorded_y` has the outcomes of `sample` before any imputation.
    pub(super) fn fit_merged_rows(
        &self,
        merged: &Sample,
        (sample, recorded_y): (&Sample, &[f64]),
        out_of_bag: bool,
    ) -> Result<(PartitionRegressor, OobPredictions<Distribution>)> {
        if merged.len() < sample.len() {
            let y: Vec<f64> =
                merged.map_table_rows().into_iter().flatten().map(|row| self.y[row]).collect();
            let fit = RegressorFit { y: &y, ..*self };
            if let Some(analysis) = &fit.find_near_copies(sample, recorded_y, merged.len())? {
                let fit = RegressorFit { analysis: Some(analysis), ..fit };
                return self.params.fit_with_honesty(&fit, sample, out_of_bag);
            }
        }
        self.params.fit_with_honesty(self, merged, out_of_bag)
    }

    /// Returns the outcome's support. What depends on the training rows' exposures and offsets is
    /// not inferred: only a lower bound and an atom at 0 hold for all of them.
    fn fit_support(&self, y: &[f64], sample: &Sample) -> Result<Support> {
        let mut support = self.params.outcome.fit_support(self.name, y, sample)?;
        if self.params.has_known_terms() && !support.declared {
            support.lower = support.lower.filter(|&lower| lower >= 0.0).map(|_| support.origin());
            support.upper = None;
            let is_count = is_small_count(y, &support, sample);
            support.atoms.retain(|&atom| atom == 0.0 && !is_count);
        }
        if self.params.has_constraints() {
            support.clip_widths = fit_clip_widths(&support, y, self.params.has_known_terms());
        }
        Ok(support)
    }

    /// Fits the bins, with none for the exposure, the offset and the features that `plan` ignores.
    pub(super) fn fit_binning(&self, plan: FitPlan) -> Result<Binning> {
        let mut binning = match self.analysis {
            Some(analysis) => analysis.binning.clone(),
            None => plan.fit_binning(self.table, self.run)?,
        };
        let terms = plan.params.exposure.iter().chain(&plan.params.offset);
        terms.chain(plan.ignored_features).for_each(|&feature| binning.ignore_feature(feature));
        Ok(binning)
    }

    /// Fits everything that precedes the forests, and transforms the sample's rows out of fold.
    fn fit_location_scale(
        &self,
        y: &[f64],
        plan: FitPlan,
    ) -> Result<(PartitionRegressor, TransformedRows, FeatureGains)> {
        let (&Self { table, run, .. }, FitPlan { params, sample, .. }) = (self, plan);
        let support = Arc::new(self.fit_support(y, sample)?);
        let mut model = PartitionRegressor {
            binning: self.fit_binning(plan)?,
            exposure: params.exposure,
            offset: params.offset,
            support,
            location_scale: None,
            components: vec![],
            importances: Importances::default(),
            calibration_scores: vec![],
            novelty: NoveltyModel::default(),
            drift: None,
        };
        let transformer = model.build_transformer(table)?;
        let raw = transformer.bind_rows(sample.rows());
        let known = &transformer.read_known_terms(raw.rows)?;
        let bins = raw.encoder.encode_rows(raw.rows, run)?;
        run.add_progress_total(params.tree_count() as u64);
        let features = TrainingFeatures { bins: &bins, raw, schema: model.binning.features() };
        let targets = NumericTargets {
            y,
            known,
            support: &model.support,
            sample: &sample.standardize_weights(),
        };
        // With no smoothing, an atom's probability is its frequency in the leaves.
        let allows_hurdle = params.smoothing != Some(0.0) || !known.is_empty();
        let fit = match params.center == Center::No && known.is_empty() {
            true => None,
            false => LocationScaleModel::fit(features, targets, allows_hurdle, plan.folds, run)?,
        };
        let Some(LocationScaleFit { model: location_scale, rows, gains, .. }) = fit else {
            return Ok((model, TransformedRows::new(bins), FeatureGains::default()));
        };
        model.location_scale = Some(location_scale);
        Ok((model, rows, gains))
    }

    /// Fits one model, with nothing for novel rows.
    fn fit_model(
        &self,
        y: &[f64],
        plan: FitPlan,
    ) -> Result<(PartitionRegressor, <Self as HonestFit>::InBagState)> {
        let (mut model, rows, gains) = self.fit_location_scale(y, plan)?;
        let encoder = model.binning.build_encoder(self.table)?;
        let data = DependenceData::new(&model.binning, &encoder, &rows.features, plan.sample, y);
        let sample = &*plan.group_tree_sample(data, &mut model.novelty.dependences);
        let y = &*self.redraw_outcomes(y, &model, &rows, sample)?;
        let data = RegressionData { rows: &rows, y, sample };
        let fitted_components =
            model.build_outcome_encoding().with_forest_rows(data, |data, indices| {
                let mut components = self.fit_forests(plan.params, &model, data, &gains)?;
                if let Some(indices) = indices {
                    for mask in components.iter_mut().flat_map(|fitted| &mut fitted.in_bag_masks) {
                        *mask = BitSet::new(y.len(), mask.iter().map(|row| indices[row] as usize));
                    }
                }
                Result::Ok(components)
            })?;

        let (mut shape_gains, mut all_masks) = (gains.scale_nats, vec![]);
        shape_gains.resize(model.binning.features().len(), 0.0);
        for FittedComponent { component, in_bag_masks, feature_gains } in fitted_components {
            let tree_weight = component.weight / component.forest.trees.len() as f64;
            for (sum, gain) in shape_gains.iter_mut().zip(feature_gains) {
                *sum += tree_weight * gain;
            }
            all_masks.push(in_bag_masks);
            model.components.push(component);
        }
        model.importances =
            Importances::new(&gains.location_fractions, gains.location_nats, &shape_gains);
        model.drift = Drift::fit(&model, self.table, sample, plan.time_shifts)?;
        Ok((model, InBagState { rows, masks: all_masks }))
    }

    /// Grows and tunes the forests of `model` on `data`.
    fn fit_forests(
        &self,
        params: &PartitionParams,
        model: &PartitionRegressor,
        data: RegressionData,
        gains: &FeatureGains,
    ) -> Result<Vec<FittedComponent>> {
        let features = model.build_feature_infos();
        let trainer = ForestTrainer {
            params,
            encoding: &model.build_outcome_encoding(),
            priority_features: params.select_priority_features(gains, &features),
            features,
            schema: &model.build_schema(),
            data,
            recorded: self.recorded,
            winsorized: &data.sample.winsorize_weights(),
            overfit_ratio: model.overfit_ratio(),
            run: self.run,
        };
        let can_mix = params.has_out_of_bag_rows(data.sample) && !params.has_known_terms();
        match params.center {
            _ if model.location_scale.is_none() => trainer.fit_single_forest(false),
            Center::Auto
                if can_mix
                    && !params.has_coarse_forest()
                    && can_uncentered_trees_gain(gains.location_nats, data.y, data.sample) =>
            {
                trainer.fit_mixture()
            }
            _ => trainer.fit_single_forest(true),
        }
    }
}

impl HonestFit for RegressorFit<'_> {
    type Model = PartitionRegressor;
    type InBagState = InBagState<TransformedRows>;
    type Batch = Distribution;

    fn fit_partition(
        &self,
        rows: Option<&[u32]>,
        sample: &Sample,
    ) -> Result<(Self::Model, Self::InBagState)> {
        let y = &*gather_optional_rows(self.y, rows);
        let unknown_structure = &OnceLock::new();
        let structure = self.analysis.map_or(unknown_structure, |analysis| &analysis.structure);
        let mut plan = FitPlan::new(self.params, sample, structure);
        if self.recorded.is_some() {
            plan.folds.budget = plan.folds.budget.for_imputed_outcome();
        }
        let (mut model, state) = self.fit_model(y, plan)?;
        let fit_blocked = |plan: FitPlan| self.fit_model(y, plan);
        let binning = model.binning.clone();
        let encoder = binning.build_encoder(self.table)?;
        let data = DependenceData::new(&binning, &encoder, &state.rows.features, sample, y);
        fit_novelty((&mut model, &state), plan, data, fit_blocked, self.run)?;
        Ok((model, state))
    }

    fn estimate_leaves(
        &self,
        model: &mut Self::Model,
        rows: &[u32],
        sample: &Sample,
    ) -> Result<()> {
        let mut y = gather_optional_rows(self.y, Some(rows));
        if self.recorded.is_some() {
            let rows = model.transform_rows(self.table, sample, self.run)?;
            y = self.redraw_outcomes(&y, model, &rows, sample)?.into_owned().into();
        }
        model.reestimate_sample(self.table, self.name, &y, sample, LeafUpdate::Estimate, self.run)
    }

    fn predict_out_of_bag(
        &self,
        model: &Self::Model,
        state: &Self::InBagState,
    ) -> Result<Distribution> {
        let row_count = state.rows.features.row_count();
        limits::allocate_result(row_count, model.outcome_bin_count())?;
        let predict_block = |block: Range<usize>| {
            let indices: Vec<u32> = (block.start as u32..block.end as u32).collect();
            Ok(model.predict_training_rows(state, &indices))
        };
        let blocks = RowBlocks::new(row_count, OOB_BLOCK_ROWS);
        blocks.map(self.run, predict_block).map(Distribution::concat)
    }

    fn predict(&self, model: &Self::Model, sample: &Sample) -> Result<Distribution> {
        let rows = model.transform_rows(self.table, sample, self.run)?;
        Ok(model.build_distribution(&rows, |_, _, _| true))
    }
}
