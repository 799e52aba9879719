//! The cross-fitted learners of the transformation model: a ridge regression and short runs of boosted
//! trees, both fitted by least squares to targets that the likelihood's derivatives give.

use std::borrow::Cow;
use std::ops::Range;

use crate::base::blocks::RowBlocks;
use crate::base::rng::{StreamKey, derive_seed};
use crate::boosting::{Booster, BoostingDataset};
use crate::data::{BinnedTable, Sample, TrainingFeatures};
use crate::learners::linear::LinearTrainingData;
use crate::location::{BoostingSchedule, FoldPlan, Folds};
use crate::loss::Loss;
use crate::{Result, Run};

/// With fewer rows, the features are ignored.
const MIN_ROWS: usize = 20;
/// A larger table has fewer folds, since each is trained on enough rows.
const FOLD_COUNTS: [usize; 2] = [5, 3];
const MAX_SMALL_TABLE_ROWS: usize = 3000;
const MAX_TRAINING_ROWS: usize = 60_000;
/// The rows of one task. The size is fixed, so that sums do not depend on the number of threads.
const BLOCK_ROWS: usize = 4096;
const ROUNDS_PER_STEP: usize = 6;

/// For each fold, the score of every row under the model that was not trained on that fold.
pub(super) type FoldScores = Vec<Vec<f64>>;

pub(super) struct FoldLearners<'a> {
    pub features: TrainingFeatures<'a>,
    pub sample: &'a Sample,
    pub folds: Folds,
    /// Whether the model's draws only train a location and a scale, so that a rougher one will do.
    pub is_provisional: bool,
    /// For each fold: its training rows, with their features and their sample.
    training_sets: Vec<(Vec<u32>, BinnedTable, Sample)>,
    run: &'a Run,
}

impl<'a> FoldLearners<'a> {
    /// Keeps each group in one fold. Returns `None` if there are too few rows or groups.
    pub fn new(
        features: TrainingFeatures<'a>,
        sample: &'a Sample,
        plan: FoldPlan,
        is_provisional: bool,
        run: &'a Run,
    ) -> Option<Self> {
        let row_count = sample.len();
        let has_features = features.schema.iter().any(|feature| feature.bin_count() > 1);
        let fold_count = FOLD_COUNTS[usize::from(row_count > MAX_SMALL_TABLE_ROWS)];
        let seed = derive_seed(plan.seed, StreamKey::CensoringFolds, 0);
        let folds = Folds::new(sample, FoldPlan { fold_count, seed, ..plan })
            .filter(|_| row_count >= MIN_ROWS && has_features)?;
        let select_training_set = |fold: u8| {
            let rows =
                folds.subsample_rows(folds.list_training_rows(fold), MAX_TRAINING_ROWS, fold);
            let (bins, sample) = (features.bins.select_rows(&rows), sample.select_rows(&rows));
            (rows, bins, sample)
        };
        let training_sets = (0..folds.fold_count).map(select_training_set).collect();
        Some(Self { features, sample, folds, is_provisional, training_sets, run })
    }

    pub fn fold_count(&self) -> usize {
        self.training_sets.len()
    }

    pub fn list_row_folds(&self) -> Vec<u8> {
        (0..self.sample.len()).map(|row| self.folds.get_fold(row) as u8).collect()
    }

    /// Returns the mean over all rows of `get_value(row)` times its entry of `weights`.
    pub fn compute_mean(
        &self,
        weights: &[f64],
        get_value: impl Fn(usize) -> f64 + Sync,
    ) -> Result<f64> {
        let sum_block =
            |rows: Range<usize>| Ok(rows.map(|row| weights[row] * get_value(row)).sum::<f64>());
        let sums = RowBlocks::new(weights.len(), BLOCK_ROWS).map(self.run, sum_block)?;
        Ok(sums.iter().sum::<f64>() / weights.len() as f64)
    }

    /// Regresses `targets` on the features, with each row's weight multiplied by its entry of
    /// `precisions`. Returns `None` if no feature can be used.
    pub fn fit_linear_scores(
        &self,
        targets: Vec<f64>,
        precisions: &[f64],
    ) -> Result<Option<FoldScores>> {
        let TrainingFeatures { bins, raw, schema } = self.features;
        let dataset = &BoostingDataset {
            features: Cow::Borrowed(bins),
            y: targets.into(),
            ranges: None,
            offsets: None,
            sample: Cow::Owned(self.sample.scale_weights(precisions)),
        };
        let fold_rows = self.folds.sample_validation_rows(usize::MAX);
        let fit = LinearTrainingData { loss: Loss::Squared, dataset, raw, schema, fold_rows }
            .fit(self.run)?;
        fit.map(|fit| self.run.map(fit.fold_models, |model| Ok(model.predict(bins, raw))))
            .transpose()
    }

    /// Returns `scores` plus a few boosted trees for each fold. `compute_target(fold, row)` gives their
    /// target and its precision. `step` counts the earlier calls for the same scores.
    pub fn boost_scores(
        &self,
        scores: &FoldScores,
        step: usize,
        compute_target: impl Fn(usize, usize) -> [f64; 2] + Sync,
    ) -> Result<FoldScores> {
        let TrainingFeatures { bins, schema, .. } = self.features;
        let single_thread = &Run::with_threads(1);
        self.run.map(self.training_sets.iter().enumerate(), |(fold, (rows, features, sample))| {
            let (targets, precisions): (Vec<f64>, Vec<f64>) =
                rows.iter().map(|&row| compute_target(fold, row as usize).into()).unzip();
            let dataset = BoostingDataset {
                features: Cow::Borrowed(features),
                y: targets.into(),
                ranges: None,
                offsets: None,
                sample: Cow::Owned(sample.multiply_weights(&precisions)),
            };
            let index = (step * self.fold_count() + fold) as u64;
            let seed = derive_seed(self.folds.seed, StreamKey::CensoringBooster, index);
            // The model has no constraints, since `schema` has none.
            let config =
                BoostingSchedule::for_imputation(rows.len()).build_config(step, schema, seed);
            let mut booster = Booster::new(config, schema, dataset, None, single_thread)?;
            for _ in 0..ROUNDS_PER_STEP {
                self.run.check_cancelled()?;
                booster.run_round(single_thread)?;
            }
            let mut scores = scores[fold].clone();
            booster.into_ensemble(ROUNDS_PER_STEP).0.add_scores(bins, &mut scores);
            Ok(scores)
        })
    }
}
