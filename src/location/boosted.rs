//! Cross-fitted gradient boosting: one ensemble for each fold, early-stopped together.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::CrossFit;
use super::folds::Folds;
use super::schedule::{BoostingSchedule, COARSE_CELL_COUNT};
use super::stack::add_scaled;
use crate::base::error::ensure;
use crate::base::rng::{StreamKey, derive_seed};
use crate::boosting::{Booster, BoostingDataset, TreeEnsemble};
use crate::data::{BinnedTable, Feature};
use crate::{Result, Run};

/// Early stopping is checked after this many rounds, or after an eighth of the rounds so far.
const MIN_CHUNK_ROUNDS: f64 = 8.0;
/// Boosting stops after a chunk that gains less than this fraction of the loss or of the gain so far.
const MIN_RELATIVE_GAIN: f64 = 0.002;
/// After the ramp, a feature keeps its fine grid if its gain is this multiple of the mean.
const FINE_GAIN_FACTOR: f64 = 1.15;
/// That mean is over at least this many features, so that two or three equal ones all stay fine.
const MIN_COMPARED_FEATURES: usize = 4;
/// With fewer rows, growing one tree on several threads does not pay.
const MIN_PARALLEL_ROWS: usize = 50_000;

/// One ensemble for each fold. A new row gets their mean score.
#[derive(Clone, Debug)]
pub(crate) struct FoldEnsembles(pub(crate) Vec<TreeEnsemble>);

/// Losses of a cross-fit, averaged over the folds.
#[derive(Clone, Copy)]
pub(super) struct FoldLosses {
    /// The validation loss before the first round.
    pub initial: f64,
    pub validation: f64,
    pub training: f64,
}

/// The boosters of all folds, which advance in step.
pub(super) struct FoldBoosters<'a> {
    boosters: Vec<Booster<'a>>,
    dataset: &'a BoostingDataset<'a>,
    schema: &'a [Feature],
    schedule: BoostingSchedule,
    folds: &'a Folds,
    /// The rounds so far, and the one with the lowest validation loss.
    round_count: usize,
    best_round: usize,
    is_stopped: bool,
}

impl<'a> FoldBoosters<'a> {
    /// Boosts until the end of the schedule's ramp, or until early stopping.
    pub fn start(
        dataset: &'a BoostingDataset<'a>,
        schema: &'a [Feature],
        schedule: BoostingSchedule,
        folds: &'a Folds,
        run: &Run,
    ) -> Result<Self> {
        let schedule = schedule.apply_budget(folds.budget);
        let single_thread = Run::with_threads(1);
        let tree_run = if is_tree_parallel(dataset, folds, run) { run } else { &single_thread };
        let mut boosters = run.map(0..folds.fold_count, |fold| {
            let training = dataset.select_rows(&folds.list_training_rows(fold));
            let validation = dataset.select_rows(&folds.list_validation_rows(fold));
            let seed = derive_seed(folds.seed, StreamKey::LocationBooster, fold.into());
            let config = schedule.build_config(0, schema, seed);
            Booster::new(config, schema, training, Some(validation), tree_run)
        })?;
        // A fold's own constant is lower the higher its held-out outcomes are. Without a signal, the
        // forests would learn that from the out-of-fold scores, and apply it to new rows.
        let mut base_scores = vec![0.0; schedule.output_count];
        for booster in &boosters {
            base_scores =
                add_scaled(base_scores, 1.0 / boosters.len() as f64, booster.base_scores());
        }
        run.for_each(&mut boosters, |booster| booster.set_base_scores(&base_scores, tree_run))?;
        let mut started = Self {
            boosters,
            dataset,
            schema,
            schedule,
            folds,
            round_count: 0,
            best_round: 0,
            is_stopped: false,
        };
        while !started.is_stopped && started.round_count < schedule.ramp_rounds as usize {
            started.run_chunk(run)?;
        }
        Ok(started)
    }

    /// Boosts until early stopping, or until another thread sets `is_abandoned`. Returns whether it
    /// added any rounds.
    pub fn finish(&mut self, is_abandoned: &AtomicBool, run: &Run) -> Result<bool> {
        let round_count = self.round_count;
        if !self.is_stopped && !is_abandoned.load(Relaxed) {
            self.coarsen_grids(run)?;
        }
        while !self.is_stopped && !is_abandoned.load(Relaxed) {
            self.run_chunk(run)?;
        }
        Ok(self.round_count > round_count)
    }

    /// Gives a coarse grid to each feature that has not stood out by its gain in the recent rounds.
    /// One that does may have effects as narrow as one bin.
    fn coarsen_grids(&mut self, run: &Run) -> Result<()> {
        let &mut Self { schema, schedule, .. } = self;
        let gains = self.sum_feature_gains(self.round_count * 2 / 3..self.round_count);
        let can_coarsen = |feature: &usize| {
            !schema[*feature].is_categorical()
                && schema[*feature].bin_count() > 2 * COARSE_CELL_COUNT
        };
        let candidates: Vec<usize> = (0..schema.len()).filter(can_coarsen).collect();
        let total_gain: f64 = candidates.iter().map(|&feature| gains[feature]).sum();
        let min_gain =
            FINE_GAIN_FACTOR * total_gain / candidates.len().max(MIN_COMPARED_FEATURES) as f64;
        let get_max_cells =
            |feature: usize| match can_coarsen(&feature) && gains[feature] < min_gain {
                true => Some(COARSE_CELL_COUNT),
                false => schedule.max_cells,
            };
        run.for_each(&mut self.boosters, |booster| {
            booster.set_grids(schema, get_max_cells, &Run::with_threads(1))
        })
    }

    /// Runs some rounds, and then decides whether to stop.
    fn run_chunk(&mut self, run: &Run) -> Result<()> {
        let &mut Self { schema, schedule, folds, .. } = self;
        let single_thread = Run::with_threads(1);
        let tree_run =
            if is_tree_parallel(self.dataset, folds, run) { run } else { &single_thread };
        let min_chunk_rounds =
            (MIN_CHUNK_ROUNDS / folds.budget.learning_rate_factor).ceil() as usize;
        let first_round = self.round_count;
        let chunk_rounds =
            (first_round / 8).max(min_chunk_rounds).min(schedule.max_rounds - first_round);
        run.run_round_robin(&mut self.boosters, chunk_rounds, |booster, step| {
            let seed = booster.config.seed;
            booster.config = schedule.build_config(first_round + step, schema, seed);
            booster.run_round(tree_run)
        })?;
        // The number of rounds is not known in advance, so each is added to the total when done.
        run.add_progress_total(chunk_rounds as u64);
        run.advance_progress(chunk_rounds as u64);
        self.round_count += chunk_rounds;

        let get_loss = |round| compute_validation_loss(&self.boosters, round);
        let previous_loss = get_loss(self.best_round);
        for round in first_round + 1..=self.round_count {
            if get_loss(round) < get_loss(self.best_round) {
                self.best_round = round;
            }
        }
        let min_gain = MIN_RELATIVE_GAIN * previous_loss.abs().min(get_loss(0) - previous_loss);
        self.is_stopped = get_loss(self.best_round) >= previous_loss - min_gain
            || self.round_count == schedule.max_rounds;
        Ok(())
    }

    fn sum_feature_gains(&self, rounds: Range<usize>) -> Vec<f64> {
        let mut gains = vec![0.0; self.schema.len()];
        for booster in &self.boosters {
            gains = add_scaled(gains, 1.0, &booster.sum_feature_gains(rounds.clone()));
        }
        gains
    }

    /// Returns the ensembles as of the round with the lowest validation loss.
    pub fn build_cross_fit(&self, run: &Run) -> Result<(CrossFit<FoldEnsembles>, FoldLosses)> {
        let &Self { ref boosters, best_round, .. } = self;
        let training_losses = boosters.iter().map(|booster| booster.train_losses[best_round]);
        let losses = FoldLosses {
            initial: compute_validation_loss(boosters, 0),
            validation: compute_validation_loss(boosters, best_round),
            training: training_losses.sum::<f64>() / boosters.len() as f64,
        };
        let ensembles: Vec<_> =
            boosters.iter().map(|booster| booster.copy_ensemble(best_round)).collect();
        let predict_fold =
            |fold: usize, block: &BinnedTable| compute_mean_scores(&ensembles[fold..=fold], block);
        let out_of_fold = self.folds.predict_out_of_fold(
            &self.dataset.features,
            self.schedule.output_count,
            predict_fold,
            run,
        )?;
        let feature_gains = self.sum_feature_gains(0..best_round);
        Ok((CrossFit { model: FoldEnsembles(ensembles), out_of_fold, feature_gains }, losses))
    }
}

fn is_tree_parallel(dataset: &BoostingDataset, folds: &Folds, run: &Run) -> bool {
    run.thread_count() > folds.fold_count.into() && dataset.y.len() > MIN_PARALLEL_ROWS
}

impl FoldEnsembles {
    /// Boosts all folds in step, and truncates them at the round with the lowest validation loss.
    pub(super) fn fit(
        dataset: &BoostingDataset,
        schema: &[Feature],
        schedule: BoostingSchedule,
        folds: &Folds,
        run: &Run,
    ) -> Result<(CrossFit<Self>, FoldLosses)> {
        let mut boosters = FoldBoosters::start(dataset, schema, schedule, folds, run)?;
        boosters.finish(&AtomicBool::new(false), run)?;
        boosters.build_cross_fit(run)
    }

    /// Returns the scores of new rows, output-major.
    pub fn predict(&self, features: &BinnedTable) -> Vec<f64> {
        compute_mean_scores(&self.0, features)
    }

    pub fn round_count(&self) -> usize {
        self.0[0].round_count()
    }

    pub fn validate(&self, bin_counts: &[usize], output_count: usize) -> Result<()> {
        ensure!(!self.0.is_empty(), Format, "a cross-fitted model must have at least 1 ensemble");
        self.0.iter().try_for_each(|ensemble| ensemble.validate(bin_counts, output_count))
    }
}

fn compute_validation_loss(boosters: &[Booster], round: usize) -> f64 {
    let losses = boosters.iter().map(|booster| booster.validation_losses[round]);
    losses.sum::<f64>() / boosters.len() as f64
}

fn compute_mean_scores(ensembles: &[TreeEnsemble], features: &BinnedTable) -> Vec<f64> {
    let mut scores = vec![0.0; features.row_count() * ensembles[0].base_scores.len()];
    ensembles.iter().for_each(|ensemble| ensemble.add_scores(features, &mut scores));
    scores.into_iter().map(|sum| sum / ensembles.len() as f64).collect()
}
