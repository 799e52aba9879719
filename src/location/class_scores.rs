//! The model of a categorical outcome that comes before the forest: a score for each class, from
//! boosted trees and the learners that are blended into them.

use std::borrow::Cow;

use super::blend::Blend;
use super::cells::average_cell_values;
use super::data::LocationData;
use super::folds::{FoldPlan, Folds};
use super::gaussian_process::{ProcessContext, add_gaussian_process};
use super::learner::{apply_learners, transpose_scores, validate_learners};
use super::linear::fit_linear_model;
use super::mlp::add_mlp;
use super::schedule::BoostingSchedule;
use super::{BaseLearner, FeatureGains, FoldEnsembles, WeightedLearner};
use crate::base::error::ensure;
use crate::boosting::BoostingDataset;
use crate::data::monotonic::has_constraints;
use crate::data::{BinnedTable, Binning, Feature, FeatureUsage, RawRows, Sample};
use crate::loss::Loss;
use crate::math::apply_softmax;
use crate::{Result, Run};

/// With more classes, their probabilities would crowd the table's features out of the forest's
/// feature samples, so none is derived.
const MAX_DERIVED_FEATURES: usize = 8;
/// Each class needs a linear model of its own.
const MAX_LINEAR_CLASSES: usize = 10;
/// The number of classes raises the factor of the learning rate to at most this.
const MAX_LEARNING_RATE_FACTOR: f64 = 2.0;
const DERIVED_BIN_COUNT: usize = 64;
/// Boosting stores several values for each row and class, so it is skipped past this many pairs.
pub(crate) const MAX_SCORE_COUNT: usize = 40_000_000;

#[derive(Clone, Debug)]
pub(crate) struct ClassScoreModel {
    pub ensembles: FoldEnsembles,
    /// Applied in order to the trees' scores.
    pub learners: Vec<WeightedLearner>,
    pub class_count: usize,
    /// The probabilities of the first classes, binned as features of the forest.
    pub derived_features: Vec<Feature>,
    pub log_range: LogRange,
}

/// No class is less probable than the most probable one by more than e to this power.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LogRange(pub f64);

impl LogRange {
    pub const DEFAULT: Self = Self(30.0);

    /// Turns one row's scores into probabilities, none of which is 0.
    pub fn apply_softmax(self, scores: &mut [f64]) {
        apply_softmax(scores, |score| libm::exp(score.max(-self.0)));
    }

    pub fn compute_log(self, probability: f64) -> f64 {
        libm::log(probability).max(-self.0)
    }

    pub fn validate(self) -> Result<()> {
        let is_valid = (1.0..=700.0).contains(&self.0);
        ensure!(is_valid, Format, "log_range must be in [1, 700], got {}", self.0);
        Ok(())
    }
}

/// The training rows' classes.
#[derive(Clone, Copy)]
pub(crate) struct ClassTargets<'a> {
    pub class_indices: &'a [u16],
    pub class_count: usize,
    pub sample: &'a Sample,
}

/// Rows as a classifier's forest sees them.
pub(crate) struct ScoredRows {
    /// The table's features, then the derived ones.
    pub features: BinnedTable,
    /// Each row's score for each class, row-major; empty without a score model.
    pub scores: Vec<f64>,
}

impl ScoredRows {
    pub fn select_rows(&self, rows: &[u32], class_count: usize) -> Self {
        let get_scores = |&row: &u32| self.scores.chunks_exact(class_count).nth(row as usize);
        let scores = rows.iter().filter_map(get_scores).flatten().copied().collect();
        Self { features: self.features.select_rows(rows), scores }
    }
}

impl ClassScoreModel {
    /// Fits the model, and scores the training `rows` out of fold. Returns `None`, and leaves `rows`
    /// unchanged, if there is one class, or there are too few rows or too many scores.
    pub fn fit(
        rows: &mut ScoredRows,
        binning: &Binning,
        raw: RawRows,
        targets: ClassTargets,
        plan: FoldPlan,
        run: &Run,
    ) -> Result<Option<(Self, FeatureGains)>> {
        let ClassTargets { class_indices, class_count, sample } = targets;
        let fits_in_memory = class_count == 2 || sample.len() * class_count <= MAX_SCORE_COUNT;
        let folds = Folds::new(sample, plan).filter(|_| class_count > 1 && fits_in_memory);
        let Some(folds) = folds else { return Ok(None) };
        let dataset = BoostingDataset {
            features: Cow::Borrowed(&rows.features),
            y: class_indices.iter().copied().map(f64::from).collect(),
            ranges: None,
            offsets: None,
            sample: Cow::Borrowed(sample),
        };
        let output_count = count_outputs(class_count);
        let schedule = BoostingSchedule::for_classes(sample.len(), output_count);
        let data = &LocationData { loss: Loss::Logistic, dataset, raw, schema: binning.features() };
        let (fit, losses) = FoldEnsembles::fit(&data.dataset, data.schema, schedule, &folds, run)?;
        let mut blend = Blend::new(&data.dataset, data.loss, fit.out_of_fold, &folds);
        add_linear_models(data, &mut blend, &folds, run)?;
        let nats = losses.initial - losses.validation;
        let context = ProcessContext {
            budget: folds.budget.process,
            data,
            linear: None,
            residual_scale: 1.0,
            feature_gains: &fit.feature_gains,
            tree_gain: nats,
        };
        add_gaussian_process(context, &mut blend, &folds, run)?;
        add_mlp(&data.dataset, data, &fit.feature_gains, &mut blend, &folds, run)?;
        let (learners, scores) = blend.into_learners();
        rows.scores = expand_binary_scores(scores, class_count);

        let derived_count = if class_count > MAX_DERIVED_FEATURES { 0 } else { output_count };
        let log_range = LogRange::DEFAULT;
        let mut columns =
            compute_probability_columns(&rows.scores, class_count, derived_count, log_range);
        columns.iter_mut().for_each(|column| average_cell_values(column, &rows.features, &folds));
        let mut derived_features = vec![];
        for (class, probabilities) in columns.iter().enumerate() {
            let name = format!("probability of class {class}");
            let mut feature =
                Feature::fit_derived(&name, probabilities, sample.weights(), DERIVED_BIN_COUNT);
            // The probability of the first of two classes falls as the score rises.
            feature.direction = -i8::from(has_constraints(binning.features()));
            feature.append_derived_bins(&mut rows.features, probabilities);
            derived_features.push(feature);
        }
        let gains = FeatureGains::from_location_gains(&fit.feature_gains, nats);
        Ok(Some((
            Self { ensembles: fit.model, learners, class_count, derived_features, log_range },
            gains,
        )))
    }

    /// Appends the derived features of new rows, and returns their scores, row-major.
    pub fn transform_rows(&self, features: &mut BinnedTable, raw: RawRows) -> Vec<f64> {
        let mut scores = self.ensembles.predict(features);
        apply_learners(&self.learners, &mut scores, features, raw);
        let scores =
            expand_binary_scores(transpose_scores(&scores, features.row_count()), self.class_count);
        let columns = compute_probability_columns(
            &scores,
            self.class_count,
            self.derived_features.len(),
            self.log_range,
        );
        for (feature, probabilities) in self.derived_features.iter().zip(columns) {
            feature.append_derived_bins(features, &probabilities);
        }
        scores
    }

    /// Records what the scores depend on of each feature.
    pub fn record_usage(&self, usage: &mut FeatureUsage) {
        self.ensembles.0.iter().for_each(|ensemble| ensemble.record_usage(usage));
        for WeightedLearner { learner, .. } in &self.learners {
            let features: Vec<usize> = match learner {
                BaseLearner::Mlp(ensemble) => {
                    ensemble.encoder.features.iter().map(|&(feature, _)| feature).collect()
                }
                BaseLearner::Linear(models) => {
                    models.iter().flat_map(|model| &model.terms).map(|term| term.feature).collect()
                }
                BaseLearner::GaussianProcess(model) => {
                    model.inputs.iter().map(|input| input.feature).collect()
                }
            };
            features.into_iter().for_each(|feature| usage.add_feature(feature));
        }
    }

    pub fn round_count(&self) -> usize {
        self.ensembles.round_count()
    }

    pub fn validate(&self, binning: &Binning, class_count: usize) -> Result<()> {
        ensure!(
            class_count > 1,
            Format,
            "a score model needs at least 2 classes, got {class_count}"
        );
        ensure!(
            self.class_count == class_count,
            Format,
            "the score model has {} classes, but the forest has {class_count}",
            self.class_count
        );
        let derived_count = self.derived_features.len();
        ensure!(
            derived_count <= class_count,
            Format,
            "the score model derives {derived_count} features from {class_count} classes"
        );
        ensure!(
            class_count == 2 || !has_constraints(&self.derived_features),
            Format,
            "a monotonic score model must have 2 classes, got {class_count}"
        );
        self.log_range.validate()?;
        self.derived_features.iter().try_for_each(Feature::validate_derived)?;
        let (bin_counts, output_count) = (binning.get_bin_counts(), count_outputs(class_count));
        validate_learners(&self.learners, &bin_counts, output_count)?;
        self.ensembles.validate(&bin_counts, output_count)
    }
}

impl FoldPlan {
    /// Returns the plan for an outcome of `class_count` classes. With more classes, a round changes
    /// each score in fewer rows, so it takes a longer step. A class says less about a row than a
    /// number does, and one of two says least, so a smaller Gaussian process suffices.
    pub fn adapt_to_classes(mut self, class_count: usize) -> Self {
        let budget = &mut self.budget;
        let factor = budget.learning_rate_factor * (class_count as f64 / 2.0).sqrt().sqrt();
        budget.learning_rate_factor =
            factor.min(MAX_LEARNING_RATE_FACTOR).max(budget.learning_rate_factor);
        if let Some(process) = &mut budget.process {
            process.step_count /= 2;
            process.max_points /= if class_count == 2 { 2 } else { 1 };
        }
        self
    }
}

/// Adds a logistic regression of each class against the others to `blend`, if that lowers the loss.
fn add_linear_models(
    data: &LocationData,
    blend: &mut Blend,
    folds: &Folds,
    run: &Run,
) -> Result<()> {
    let output_count = blend.objective.output_count;
    if output_count > MAX_LINEAR_CLASSES {
        return Ok(());
    }
    let (mut models, mut outputs) = (vec![], vec![]);
    for class in if output_count == 1 { 1..2 } else { 0..output_count } {
        let y = data.dataset.y.iter().map(|&y| f64::from(y as usize == class)).collect();
        let dataset = BoostingDataset { y, ..data.borrow_dataset() };
        let Some(fit) = fit_linear_model(&LocationData { dataset, ..*data }, folds, run)? else {
            return Ok(());
        };
        models.push(fit.model);
        outputs.extend(fit.out_of_fold);
    }
    blend
        .add_learner(BaseLearner::Linear(models), transpose_scores(&outputs, data.dataset.y.len()));
    Ok(())
}

/// Two classes need only one boosted score.
fn count_outputs(class_count: usize) -> usize {
    if class_count == 2 { 1 } else { class_count }
}

/// With two classes, inserts the first class's score of 0 before each row's.
fn expand_binary_scores(scores: Vec<f64>, class_count: usize) -> Vec<f64> {
    match class_count {
        2 => scores.into_iter().flat_map(|score| [0.0, score]).collect(),
        _ => scores,
    }
}

/// Returns the probabilities of each of the first `column_count` classes.
fn compute_probability_columns(
    scores: &[f64],
    class_count: usize,
    column_count: usize,
    log_range: LogRange,
) -> Vec<Vec<f64>> {
    let mut probabilities = if column_count > 0 { scores.to_vec() } else { vec![] };
    probabilities.chunks_exact_mut(class_count).for_each(|row| log_range.apply_softmax(row));
    let get_column =
        |class| probabilities.iter().skip(class).step_by(class_count).copied().collect();
    (0..column_count).map(get_column).collect()
}
