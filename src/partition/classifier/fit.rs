//! Fits a partition classifier: bins, score model, forest, then smoothing and blend.

use std::sync::OnceLock;

use super::model::build_feature_infos;
use super::{PartitionClassifier, gather_class_indices};
use crate::base::error::ensure;
use crate::data::{RawRows, RowInfo, Sample, Table, gather_optional_rows, gather_rows};
use crate::density::{
    DensityForest, GrownForest, JointSpace, LeafUpdate, OutcomeAxis, TrainingData,
};
use crate::dependence::DependenceData;
use crate::location::{ClassScoreModel, ClassTargets, Preset, ScoredRows};
use crate::outcome::{EMPTY_BIN_WEIGHT, Measure};
use crate::partition::honesty::{HonestFit, OobPredictions};
use crate::partition::in_bag::InBagState;
use crate::partition::novelty_fit::{FitPlan, fit_novelty};
use crate::partition::tuning::ClassTuningSet;
use crate::partition::{Center, Importances, NoveltyModel, PartitionParams};
use crate::{Result, Run};

impl PartitionParams {
    /// Fits class probabilities. Each row's class is a code below `class_count`.
    pub fn fit_classes(
        &self,
        table: &Table,
        codes: &[u32],
        class_count: usize,
        info: RowInfo,
        run: &Run,
    ) -> Result<PartitionClassifier> {
        Ok(self.fit_class_rows(table, (codes, class_count), info, false, run)?.0)
    }

    /// Like [`fit_classes`](Self::fit_classes), and also returns each training row's out-of-bag
    /// probabilities, row-major.
    pub fn fit_classes_out_of_bag(
        &self,
        table: &Table,
        codes: &[u32],
        class_count: usize,
        info: RowInfo,
        run: &Run,
    ) -> Result<(PartitionClassifier, Vec<f64>)> {
        self.require_out_of_bag()?;
        let (model, mut predictions) =
            self.fit_class_rows(table, (codes, class_count), info, true, run)?;
        predictions.append_dropped_rows(|| model.predict_proba(table, run))?;
        let values = predictions.batches.concat();
        let get_row = |position: usize| &values[position * class_count..][..class_count];
        Ok((model, predictions.order.into_iter().flat_map(get_row).copied().collect()))
    }

    fn fit_class_rows(
        &self,
        table: &Table,
        (codes, class_count): (&[u32], usize),
        info: RowInfo,
        out_of_bag: bool,
        run: &Run,
    ) -> Result<(PartitionClassifier, OobPredictions<Vec<f64>>)> {
        let sample = Sample::new(table.row_count(), info)?;
        let outcomes: Vec<f64> =
            gather_class_indices(codes, class_count, &sample)?.into_iter().map(f64::from).collect();
        self.validate(table.columns().len())?;
        ensure!(
            !self.has_constraints() || class_count <= 2,
            Parameter,
            "monotonic_cst needs at most two classes, got {class_count}"
        );
        let sample = self.merge_copies(table, &[&outcomes], sample, out_of_bag);
        sample.reserve_memory(
            table.row_count() * class_count * usize::from(out_of_bag),
            3 * size_of::<f64>(),
        )?;
        let class_indices = &gather_class_indices(codes, class_count, &sample)?;
        let fit = ClassifierFit { params: self, table, class_indices, class_count, run };
        run.run_in_pool(|| self.fit_with_honesty(&fit, &sample, out_of_bag))
    }

    /// Returns the outcome axis of the sample's rows, whose classes are `class_indices`.
    pub(crate) fn build_class_axis(
        &self,
        class_indices: &[u16],
        class_count: usize,
        sample: &Sample,
    ) -> OutcomeAxis {
        let mut class_weights = vec![0.0; class_count];
        for (row, &class) in class_indices.iter().enumerate() {
            class_weights[usize::from(class)] += sample.get_weight(row);
        }
        let get_volume = |weight: &f64| {
            if self.measure == Measure::Length { 1.0 } else { weight.max(EMPTY_BIN_WEIGHT) }
        };
        OutcomeAxis::new(&class_weights.iter().map(get_volume).collect::<Vec<_>>(), false)
    }
}

pub(crate) struct ClassifierFit<'a> {
    pub params: &'a PartitionParams,
    pub table: &'a Table<'a>,
    /// The classes of the whole fit's sample.
    pub class_indices: &'a [u16],
    pub class_count: usize,
    pub run: &'a Run,
}

impl ClassifierFit<'_> {
    /// Fits one model, with nothing for novel rows.
    fn fit_model(
        &self,
        class_indices: &[u16],
        plan: FitPlan,
    ) -> Result<(PartitionClassifier, <Self as HonestFit>::InBagState)> {
        let (&Self { table, class_count, run, .. }, FitPlan { params, sample, .. }) = (self, plan);
        let outcome_bins = &[class_indices.to_vec()];
        let binning = plan.fit_binning(table, run)?;
        let features = binning.encode_sample(table, sample, run)?;
        let mut scored = ScoredRows { features, scores: vec![] };
        run.add_progress_total(params.tree_count() as u64);
        let winsorized = sample.winsorize_weights();
        let targets =
            ClassTargets { class_indices, class_count, sample: &sample.standardize_weights() };
        let encoder = binning.build_encoder(table)?;
        let raw = RawRows::new(&encoder, sample.rows());
        let folds = match params.preset {
            Preset::Accurate => plan.folds,
            _ => plan.folds.adapt_to_classes(class_count),
        };
        let fitted = match params.center {
            Center::No => None,
            _ => ClassScoreModel::fit(&mut scored, &binning, raw, targets, folds, run)?,
        };
        let (class_scores, gains) = fitted.unzip();
        let gains = gains.unwrap_or_default();

        let (y, mut novelty) = (to_floats(class_indices), NoveltyModel::default());
        let data =
            DependenceData::new(&binning, &encoder, &scored.features, sample, &y).with_classes();
        let sample = &*plan.group_tree_sample(data, &mut novelty.dependences);
        let axis = params.build_class_axis(class_indices, class_count, sample);
        let features = build_feature_infos(&binning, class_scores.as_ref());
        let space = JointSpace {
            excluded_features: vec![],
            significant_deviance: f64::INFINITY,
            priority_features: params.select_priority_features(&gains, &features),
            features,
            axes: vec![axis.with_measure(params.measure)],
        };
        // Under constraints the forest splits only on the derived probability, which follows the columns.
        let space = space.exclude_features(|feature| {
            params.has_constraints() && feature < binning.features().len()
        });
        let data = TrainingData { features: &scored.features, outcome_bins, sample };
        let mut limits = params.build_split_limits(space.splittable_count(), 1);
        limits.auto_min_gains =
            [params.get_min_gain_factor() * winsorized.compute_observation_weight(); 2];
        let bagging = params.build_bagging(sample, 0..params.tree_count());
        let GrownForest { forest, in_bag_masks, feature_gains } =
            DensityForest::grow_trees(&space, data, &limits, &bagging, run)?;

        let fixed_smoothing = match params.smoothing {
            None if !params.has_out_of_bag_rows(sample) => {
                Some(params.cross_validate_smoothing(&space, data, run)?)
            }
            smoothing => smoothing,
        };
        let (tuning_set, tuning_rows) =
            ClassTuningSet::draw(&scored, class_indices, class_count, &winsorized, params.seed);
        let is_oob = |tree: usize, row: u32| {
            !in_bag_masks[tree].contains(tuning_rows[row as usize] as usize)
        };
        let (smoothing, blend) = tuning_set.tune(&forest, fixed_smoothing, is_oob, run)?;

        let column_gains = &feature_gains[..binning.features().len()];
        let shape_gains: Vec<f64> =
            column_gains.iter().map(|gain| gain / forest.trees.len() as f64).collect();
        let model = PartitionClassifier {
            binning,
            class_scores,
            forest,
            smoothing,
            blend,
            importances: Importances::new(
                &gains.location_fractions,
                gains.location_nats,
                &shape_gains,
            ),
            novelty,
            density_table: OnceLock::new(),
            sorted_table: OnceLock::new(),
            encoding_plan: OnceLock::new(),
        };
        Ok((model, InBagState { rows: scored, masks: vec![in_bag_masks] }))
    }
}

impl HonestFit for ClassifierFit<'_> {
    type Model = PartitionClassifier;
    type InBagState = InBagState<ScoredRows>;
    type Batch = Vec<f64>;

    fn fit_partition(
        &self,
        rows: Option<&[u32]>,
        sample: &Sample,
    ) -> Result<(Self::Model, Self::InBagState)> {
        let class_indices = &*gather_optional_rows(self.class_indices, rows);
        let structure = OnceLock::new();
        let plan = FitPlan::new(self.params, sample, &structure);
        let (mut model, state) = self.fit_model(class_indices, plan)?;
        let fit_blocked = |plan: FitPlan| self.fit_model(class_indices, plan);
        let (binning, y) = (model.binning.clone(), to_floats(class_indices));
        let encoder = binning.build_encoder(self.table)?;
        let data = DependenceData::new(&binning, &encoder, &state.rows.features, sample, &y)
            .with_classes();
        fit_novelty((&mut model, &state), plan, data, fit_blocked, self.run)?;
        Ok((model, state))
    }

    fn estimate_leaves(
        &self,
        model: &mut Self::Model,
        rows: &[u32],
        sample: &Sample,
    ) -> Result<()> {
        let class_indices = gather_rows(self.class_indices, rows);
        model.reestimate_sample(self.table, class_indices, sample, LeafUpdate::Estimate, self.run)
    }

    fn predict_out_of_bag(
        &self,
        model: &Self::Model,
        state: &Self::InBagState,
    ) -> Result<Self::Batch> {
        let is_oob = |tree: usize, row: u32| !state.masks[0][tree].contains(row as usize);
        Ok(model.compute_probabilities(&state.rows, is_oob))
    }

    fn predict(&self, model: &Self::Model, sample: &Sample) -> Result<Self::Batch> {
        let scored = model.transform_rows(self.table, sample, self.run)?;
        Ok(model.compute_probabilities(&scored, |_, _| true))
    }
}

fn to_floats(class_indices: &[u16]) -> Vec<f64> {
    class_indices.iter().copied().map(f64::from).collect()
}
