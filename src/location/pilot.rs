//! A pilot: a short boosting run on part of one fold, for choices that precede the location model.

use super::data::LocationData;
use super::folds::Folds;
use super::linear::LinearCrossFit;
use super::schedule::BoostingSchedule;
use crate::boosting::Booster;
use crate::{Result, Run};

const MAX_PILOT_ROWS: usize = 2000;
/// A linear model dominates the trees if its loss is below this fraction of the pilot's.
const DOMINANT_LOSS_RATIO: f64 = 2.0 / 3.0;

/// What the choice of a target has already fitted to it, so that the location model need not.
#[derive(Default)]
pub(super) struct PilotFits {
    /// The result of [`compute_pilot_loss`].
    pub loss: Option<f64>,
    pub linear: Option<LinearCrossFit>,
}

fn list_validation_rows(folds: &Folds) -> Vec<u32> {
    folds.subsample_rows(folds.list_validation_rows(0), MAX_PILOT_ROWS, 0)
}

/// Returns the lowest validation loss that the pilot reaches.
pub(super) fn compute_pilot_loss(data: &LocationData, folds: &Folds) -> Result<f64> {
    let run = &Run::with_threads(1);
    let training_rows = folds.subsample_rows(folds.list_training_rows(0), MAX_PILOT_ROWS, 0);
    let [training, validation] =
        [training_rows, list_validation_rows(folds)].map(|rows| data.dataset.select_rows(&rows));
    let schedule = BoostingSchedule::for_pilot();
    let config = schedule.build_config(0, data.schema, folds.seed);
    let mut booster = Booster::new(config, data.schema, training, Some(validation), run)?;
    for _ in 0..schedule.max_rounds {
        booster.run_round(run)?;
    }
    Ok(booster.validation_losses.iter().copied().fold(f64::INFINITY, f64::min))
}

/// Returns the squared loss of a linear model's out-of-fold `scores` on the pilot's validation rows,
/// if it is so far below `pilot_loss` that the signal must be nearly linear.
pub(super) fn find_dominant_loss(
    data: &LocationData,
    scores: &[f64],
    pilot_loss: f64,
    folds: &Folds,
) -> Option<f64> {
    let (mut sum, mut total_weight) = (0.0, 0.0);
    for row in list_validation_rows(folds).into_iter().map(|row| row as usize) {
        let weight = data.dataset.sample.get_weight(row);
        sum += weight * 0.5 * (data.dataset.y[row] - scores[row]).powi(2);
        total_weight += weight;
    }
    Some(sum / total_weight).filter(|&loss| loss < DOMINANT_LOSS_RATIO * pilot_loss)
}
