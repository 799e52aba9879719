//! Runs the boosting rounds with early stopping: holds out validation rows or cross-validates,
//! finds the best round, and refits a small dataset on all of its rows.

use super::booster::BoosterOptions;
use super::dependent_rows::split_entities_and_rows;
use super::folds::{MAX_FOLDS, needs_cross_validation, split_folds};
use super::{Booster, BoosterConfig, BoostingDataset};
use crate::base::error::ensure;
use crate::base::rng::{Rng, StreamKey};
use crate::boosting::{BoostingParams, EarlyStopping, TreeEnsemble};
use crate::data::Feature;
use crate::data::sampling::SamplingUnits;
use crate::loss::{Link, Loss};
use crate::{Result, Run};

/// Up to this many rows, [`EarlyStopping::Auto`] refits with the held-out rows included.
pub(super) const MAX_REFIT_ROWS: usize = 20_000;

pub(super) struct TrainValidationSplit<'a> {
    pub train: BoostingDataset<'a>,
    pub validation: Option<BoostingDataset<'a>>,
}

impl TrainValidationSplit<'static> {
    /// Copies `train_rows` and `validation_rows` of `dataset`.
    pub fn from_rows(
        dataset: &BoostingDataset,
        train_rows: &[u32],
        validation_rows: &[u32],
    ) -> Self {
        Self {
            train: dataset.select_rows(train_rows),
            validation: Some(dataset.select_rows(validation_rows)),
        }
    }
}

/// The rounds that a fit keeps.
pub(super) struct BoostingResult {
    pub ensemble: TreeEnsemble,
    pub feature_gains: Vec<f64>,
    pub train_losses: Vec<f64>,
    pub validation_losses: Vec<f64>,
}

impl BoostingResult {
    /// Keeps the first `round_count` rounds of `booster` and of `validation_losses`.
    fn new(booster: Booster, round_count: usize, mut validation_losses: Vec<f64>) -> Self {
        validation_losses.truncate(round_count + 1);
        let train_losses = booster.train_losses[..=round_count].to_vec();
        let (ensemble, feature_gains) = booster.into_ensemble(round_count);
        Self { ensemble, feature_gains, train_losses, validation_losses }
    }
}

/// Creates and runs the boosters of one fit.
pub(super) struct BoostingTrainer<'a> {
    pub params: &'a BoostingParams,
    /// The link of the loss, which may be a custom one.
    pub link: Link,
    pub config: BoosterConfig,
    pub options: BoosterOptions<'a>,
    pub features: &'a [Feature],
    /// Whether the sample's groups are inferred entities, of which the model must learn every one.
    pub has_entities: bool,
    pub run: &'a Run,
}

impl<'a> BoostingTrainer<'a> {
    /// Trains a model on `data`. If that has no validation set, rows are held out as
    /// `params.early_stopping` requires.
    pub fn train_with_early_stopping(
        &self,
        mut data: TrainValidationSplit<'a>,
    ) -> Result<BoostingResult> {
        let Self { params, .. } = self;
        let mut refit_dataset = None;
        if data.validation.is_none() && params.early_stopping != EarlyStopping::No {
            let (dataset, is_auto) = (data.train, params.early_stopping == EarlyStopping::Auto);
            if is_auto
                && needs_cross_validation(&dataset, self.config.loss, params.validation_fraction)
            {
                return self.train_with_cross_validation(dataset);
            }
            data = match self.has_entities {
                true => split_entities_and_rows(&dataset, params.validation_fraction, params.seed),
                false => split_validation(params, &dataset, self.config.loss == Loss::Logistic)?,
            };
            let is_refitted = self.has_entities || (is_auto && dataset.y.len() <= MAX_REFIT_ROWS);
            refit_dataset = is_refitted.then_some(dataset);
        }

        let mut booster = self.create_booster(data, None)?;
        let round_count = if params.early_stopping == EarlyStopping::No {
            self.run_rounds(&mut booster, params.n_estimators)?;
            params.n_estimators
        } else {
            self.find_best_round(|round| {
                booster.run_round(self.run)?;
                Ok(booster.validation_losses[round])
            })?
        };
        let validation_losses = std::mem::take(&mut booster.validation_losses);
        if let Some(train) = refit_dataset {
            booster =
                self.create_booster(TrainValidationSplit { train, validation: None }, None)?;
            self.run_rounds(&mut booster, round_count)?;
        }
        Ok(BoostingResult::new(booster, round_count, validation_losses))
    }

    /// Chooses the number of rounds by the pooled loss of all folds, and then fits all rows.
    fn train_with_cross_validation(&self, train: BoostingDataset<'a>) -> Result<BoostingResult> {
        train
            .sample
            .reserve_memory(MAX_FOLDS + 1, train.features.byte_count() + 32 * train.y.len())?;
        let folds = split_folds(&train, self.features, self.params.seed);
        let total_weight = train.sample.compute_total_weight();
        // So few rows cannot tell noise from signal. Only a probability must not interpolate them.
        let keeps_all_rounds = folds.is_empty()
            || (folds.len() < MAX_FOLDS
                && train.sample.groups().is_none()
                && self.link != Link::Logit);
        let mut booster =
            self.create_booster(TrainValidationSplit { train, validation: None }, None)?;
        if keeps_all_rounds {
            self.run_rounds(&mut booster, self.params.n_estimators)?;
            return Ok(BoostingResult::new(booster, self.params.n_estimators, vec![]));
        }

        // The folds share the base scores, since a fold's training rows may lack a rare outcome.
        let create_booster = |fold| self.create_booster(fold, Some(booster.base_scores()));
        let mut fold_boosters =
            folds.into_iter().map(create_booster).collect::<Result<Vec<_>>>()?;
        let pool_losses = |boosters: &[Booster], round: usize| -> f64 {
            let compute_term = |booster: &Booster| {
                booster.validation_losses[round] * (booster.get_validation_weight() / total_weight)
            };
            boosters.iter().map(compute_term).sum()
        };
        let mut losses = vec![pool_losses(&fold_boosters, 0)];
        let mut round_count = self.find_best_round(|round| {
            fold_boosters.iter_mut().try_for_each(|booster| booster.run_round(self.run))?;
            losses.push(pool_losses(&fold_boosters, round));
            Ok(losses[round])
        })?;
        drop(fold_boosters);

        // If the classes are separable, the loss decreases indefinitely. The first round within 1 of
        // the best log-likelihood leaves an error probability of about 1 / rows.
        if self.link == Link::Logit {
            let max_loss = losses[round_count] + 1.0 / total_weight;
            round_count =
                (1..round_count).find(|&round| losses[round] <= max_loss).unwrap_or(round_count);
        }
        self.run_rounds(&mut booster, round_count)?;
        Ok(BoostingResult::new(booster, round_count, losses))
    }

    fn create_booster(
        &self,
        data: TrainValidationSplit<'a>,
        base_scores: Option<&[f64]>,
    ) -> Result<Booster<'a>> {
        let config = self.config.clone();
        Booster::with_options(self.options, base_scores, config, self.features, data, self.run)
    }

    fn run_rounds(&self, booster: &mut Booster, round_count: usize) -> Result<()> {
        self.run.add_progress_total(round_count as u64);
        self.run.run_in_pool(|| {
            for _ in 0..round_count {
                booster.run_round(self.run)?;
                self.run.advance_progress(1);
            }
            Ok(())
        })
    }

    /// Returns the round, from 1, with the lowest validation loss. `run_round(round)` runs a round
    /// and returns that loss. Stops after `n_iter_no_change` rounds without a new lowest one.
    fn find_best_round(
        &self,
        mut run_round: impl FnMut(usize) -> Result<f64> + Send,
    ) -> Result<usize> {
        let Self { params, run, .. } = self;
        run.add_progress_total(params.n_estimators as u64);
        run.run_in_pool(|| {
            let (mut best_round, mut best_loss) = (1, f64::INFINITY);
            for round in 1..=params.n_estimators {
                let loss = run_round(round)?;
                run.advance_progress(1);
                if loss < best_loss {
                    (best_round, best_loss) = (round, loss);
                } else if round - best_round >= params.n_iter_no_change {
                    break;
                }
            }
            Ok(best_round)
        })
    }
}

/// Holds out `params.validation_fraction` of the rows. If there are groups, it holds out whole
/// groups and ignores `stratify`.
fn split_validation(
    params: &BoostingParams,
    dataset: &BoostingDataset,
    stratify: bool,
) -> Result<TrainValidationSplit<'static>> {
    let (sample, fraction) = (&*dataset.sample, params.validation_fraction);
    let units = SamplingUnits::new(sample);
    let unit_count = units.len();
    ensure!(
        unit_count > 1,
        Input,
        "early_stopping needs more than 1 sample or group, got {unit_count}"
    );
    let validation_count =
        ((fraction * unit_count as f64).round() as usize).clamp(1, unit_count - 1);
    let has_groups = sample.groups().is_some();
    let rng = &mut Rng::new(params.seed, StreamKey::BoostingValidationRows, 0);
    let (mut validation_rows, mut train_rows) = if stratify && !has_groups {
        split_stratified(&dataset.y, validation_count, rng)
    } else {
        units.split_rows(validation_count, rng)
    };

    // A row with more than the validation set's expected weight would decide every round alone.
    let max_weight = fraction * sample.compute_total_weight();
    let has_low_weight = |row: &u32| sample.get_weight(*row as usize) <= max_weight;
    if !has_groups && validation_rows.iter().any(has_low_weight) {
        train_rows.extend(validation_rows.extract_if(.., |row| !has_low_weight(row)));
        train_rows.sort();
    }
    Ok(TrainValidationSplit::from_rows(dataset, &train_rows, &validation_rows))
}

/// Returns `validation_count` rows and the remaining rows, by systematic sampling from the shuffled
/// rows of each class. The rarest classes come first, so the first step leaves them for training.
fn split_stratified(
    classes: &[f64],
    validation_count: usize,
    rng: &mut Rng,
) -> (Vec<u32>, Vec<u32>) {
    let row_count = classes.len();
    let class_count = classes.iter().copied().fold(0.0, f64::max) as usize + 1;
    let mut rows_by_class = vec![vec![]; class_count];
    for (row, &class) in classes.iter().enumerate() {
        rows_by_class[class as usize].push(row);
    }
    rows_by_class.iter_mut().for_each(|rows| rng.shuffle(rows));
    rows_by_class.sort_by_key(Vec::len);
    let ordered_rows = rows_by_class.concat();
    let mut is_validation = vec![false; row_count];
    for step in 1..=validation_count {
        is_validation[ordered_rows[step * row_count / validation_count - 1]] = true;
    }
    (0..row_count as u32).partition(|&row| is_validation[row as usize])
}
