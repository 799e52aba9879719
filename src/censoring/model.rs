//! The transformation model h(Y) = location(x) + scale(x) · Z. Z is standard normal, or has the extreme
//! value distribution, which gives proportional hazards. [`ModelTrainer`] fits the other three parts.

use super::knots::{Knots, interpolate_values};
use super::learners::FoldLearners;
use super::trainer::{ModelTrainer, standardize_row};
use crate::data::Censored;
use crate::loss::AftDistribution::{self, Extreme, Normal};
use crate::{Result, Run};

const KNOT_COUNT_RANGE: [f64; 2] = [8.0, 80.0];
/// The extreme value distribution must gain this many nats, since it continues the data with a short tail.
const MIN_NOISE_GAIN: f64 = 2.0;
/// A noise whose linear model trails by more nats per row is not boosted.
const MAX_LINEAR_DEFICIT: f64 = 0.01;
/// A typical value is at least this fraction of their mean before its logarithm is taken.
const MIN_TYPICAL_FRACTION: f64 = 1e-3;

/// The fitted model at its training rows.
pub(super) struct TransformationModel {
    pub noise: AftDistribution,
    pub knots: Knots,
    /// h at each knot.
    pub heights: Vec<f64>,
    /// Each row's location and log scale, out of fold.
    pub row_parameters: Vec<[f64; 2]>,
}

impl TransformationModel {
    /// Fits `rows`, whose `weights` have mean 1. Without `learners`, every row has the same distribution.
    /// The location starts from each row's entry of `typical_values`, if there are any.
    pub fn fit(
        rows: &[Censored],
        weights: &[f64],
        typical_values: Option<&[f64]>,
        learners: Option<&FoldLearners>,
        run: &Run,
    ) -> Result<Self> {
        let [min_count, max_count] = KNOT_COUNT_RANGE;
        let knot_count = (2.0 * libm::pow(rows.len() as f64, 0.4)).clamp(min_count, max_count);
        let (knots, levels) = Knots::fit(rows, weights, knot_count as usize);
        let positions = &knots.locate_observations(rows);
        let start_trainer = |noise| {
            let heights = estimate_heights(noise, &levels, rows.len());
            ModelTrainer::new(noise, positions, weights, heights, learners, run)
        };
        let mut trainer = start_trainer(Normal)?;
        if let Some(learners) = learners {
            let locations = typical_values.map(list_start_locations).unwrap_or_default();
            if learners.is_provisional {
                trainer.fit_linear_terms(&locations, learners)?;
                trainer.boost_parameters(learners)?;
            } else {
                trainer =
                    fit_better_trainer([trainer, start_trainer(Extreme)?], &locations, learners)?;
            }
        }
        let row_parameters =
            (0..rows.len()).map(|row| trainer.get_held_out_parameters(row)).collect();
        Ok(Self { noise: trainer.noise, knots, heights: trainer.heights, row_parameters })
    }

    /// Returns the out-of-fold residuals of `row` at `positions` among the knots.
    pub fn compute_residuals(&self, positions: Censored, row: usize) -> Censored {
        let transformed = positions.map_ends(|end| interpolate_values(&self.heights, end));
        standardize_row(transformed, self.row_parameters[row])
    }
}

/// Fits the trainers of the normal and of the extreme value noise, and returns the one of lower loss.
fn fit_better_trainer<'a>(
    mut trainers: [ModelTrainer<'a>; 2],
    start_locations: &[Vec<f64>],
    learners: &FoldLearners,
) -> Result<ModelTrainer<'a>> {
    let penalties = [0.0, MIN_NOISE_GAIN / learners.sample.len() as f64];
    let mut losses = penalties;
    for (trainer, loss) in trainers.iter_mut().zip(&mut losses) {
        *loss += trainer.fit_linear_terms(start_locations, learners)?;
    }
    let [first, second] = if losses[1] < losses[0] { [1, 0] } else { [0, 1] };
    let linear_loss = losses[first];
    losses[first] = penalties[first] + trainers[first].boost_parameters(learners)?;
    // Trees that gain nothing under one noise gain little under the other.
    if losses[first] < linear_loss && losses[second] < linear_loss + MAX_LINEAR_DEFICIT {
        losses[second] = penalties[second] + trainers[second].boost_parameters(learners)?;
    }
    let [normal, extreme] = trainers;
    Ok(if losses[1] < losses[0] { extreme } else { normal })
}

/// Returns increasing heights near the quantiles of `noise` at `levels`, from which Newton's method starts.
fn estimate_heights(noise: AftDistribution, levels: &[f64], row_count: usize) -> Vec<f64> {
    let margin = 0.5 / row_count as f64;
    let compute_height = |(index, level): (usize, &f64)| {
        let odds = (level + margin) / ((1.0 - level).max(0.0) + margin);
        let quantile =
            if noise == Normal { 0.55 * libm::log(odds) } else { libm::log(libm::log1p(odds)) };
        quantile + 1e-3 * index as f64
    };
    levels.iter().enumerate().map(compute_height).collect()
}

/// Returns `typical_values`, and if they are positive their logarithms, each with mean 0 and a mean
/// magnitude of 1.
fn list_start_locations(typical_values: &[f64]) -> Vec<Vec<f64>> {
    let compute_mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let mut candidates = vec![typical_values.to_vec()];
    if typical_values.iter().all(|&value| value > 0.0) {
        let min_value = MIN_TYPICAL_FRACTION * compute_mean(typical_values);
        candidates
            .push(typical_values.iter().map(|value| libm::log(value.max(min_value))).collect());
    }
    candidates.retain_mut(|values| {
        let mean = compute_mean(values);
        let deviations: Vec<f64> = values.iter().map(|value| (value - mean).abs()).collect();
        let unit = compute_mean(&deviations);
        values.iter_mut().for_each(|value| *value = (*value - mean) / unit);
        unit.is_normal()
    });
    candidates
}
