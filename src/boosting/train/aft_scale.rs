//! Estimates the scale of the accelerated failure time loss before a fit.
//!
//! How far a censored row pulls a score depends on the scale, so a wrong one biases the predictions. A
//! short pilot fit on a sample alternates between a few trees and the scale of the held-out rows.

use super::{Booster, BoosterConfig, BoostingDataset};
use crate::base::rng::{Rng, StreamKey};
use crate::data::Feature;
use crate::data::sampling::SamplingUnits;
use crate::loss::{Aft, AftDistribution, Loss};
use crate::math::compute_weighted_sum;
use crate::{Result, Run};

const MAX_TRAINING_ROWS: usize = 6000;
const MAX_VALIDATION_ROWS: usize = 2000;
/// With fewer rows or groups, the scale is that of a model with no features.
const MIN_UNITS: usize = 40;
/// The first steps fit only the constant.
const CONSTANT_STEP_COUNT: usize = 2;
const MAX_STEPS: usize = 8;
const ROUNDS_PER_STEP: usize = 6;
/// The pilot ends with a step that gains less than this many nats for each row.
const MIN_GAIN: f64 = 0.02;
const SCALE_RANGE: [f64; 2] = [0.01, 100.0];
const SEARCH_ITERATIONS: usize = 16;

/// Returns the loss with the estimated scale. `dataset`'s sample must hold the log times.
pub(super) fn estimate_aft_scale(
    distribution: AftDistribution,
    dataset: &BoostingDataset,
    features: &[Feature],
    seed: u64,
    run: &Run,
) -> Result<Aft> {
    let (units, rng) =
        (SamplingUnits::new(&dataset.sample), &mut Rng::new(seed, StreamKey::AftPilotRows, 0));
    let has_trees = units.len() >= MIN_UNITS;
    let (mut validation_rows, train_rows) = units.split_rows(units.len() / 4, rng);
    let mut train_rows = if has_trees { train_rows } else { (0..dataset.y.len() as u32).collect() };
    if !has_trees {
        validation_rows.clone_from(&train_rows);
    }
    let mut sets =
        [(&mut train_rows, MAX_TRAINING_ROWS), (&mut validation_rows, MAX_VALIDATION_ROWS)].map(
            |(rows, max_count)| {
                rng.partial_shuffle(rows, max_count);
                rows.truncate(max_count);
                let mut set = dataset.select_rows(rows);
                set.offsets.get_or_insert_with(|| vec![0.0; rows.len()].into());
                set
            },
        );

    let (mut aft, mut loss) = (Aft { distribution, scale: 1.0 }, f64::INFINITY);
    let single_thread = &Run::with_threads(1);
    for step in 0..if has_trees { MAX_STEPS } else { CONSTANT_STEP_COUNT } {
        run.check_cancelled()?;
        let round_count = if step < CONSTANT_STEP_COUNT { 0 } else { ROUNDS_PER_STEP };
        let config = build_config(aft, 3 * step, features.len(), seed);
        let mut booster = Booster::new(config, features, sets[0].clone(), None, single_thread)?;
        (0..round_count).try_for_each(|_| booster.run_round(single_thread))?;
        let ensemble = booster.into_ensemble(round_count).0;
        for set in &mut sets {
            set.offsets
                .iter_mut()
                .for_each(|scores| ensemble.add_scores(&set.features, scores.to_mut()));
        }
        let (candidate, candidate_loss) = fit_scale(distribution, &sets[1]);
        let gain = loss - candidate_loss;
        if gain > 0.0 {
            (aft, loss) = (candidate, candidate_loss);
        }
        if round_count > 0 && gain < MIN_GAIN {
            break;
        }
    }
    Ok(aft)
}

fn build_config(aft: Aft, leaf_count: usize, feature_count: usize, seed: u64) -> BoosterConfig {
    BoosterConfig {
        loss: Loss::Aft(aft),
        output_count: 1,
        learning_rate: 0.25,
        max_leaves: Some(leaf_count.max(2)),
        max_depth: None,
        min_samples_leaf: 10.0,
        l2_regularization: 2.0 / (aft.scale * aft.scale),
        subsample: 1.0,
        features_per_split: feature_count,
        max_cells: None,
        monotonic_constraints: vec![],
        seed,
    }
}

/// Returns the scale that minimizes the mean loss of `set` at its offsets, and that loss, by a
/// golden-section search on its logarithm.
fn fit_scale(distribution: AftDistribution, set: &BoostingDataset) -> (Aft, f64) {
    let (log_times, scores) =
        (set.ranges.as_deref().unwrap_or_default(), set.offsets.as_deref().unwrap_or_default());
    let [mut losses, mut gradients] = [(); 2].map(|()| vec![0.0; scores.len()]);
    let mut evaluate = |log_scale: f64| {
        let aft = Aft { distribution, scale: libm::exp(log_scale) };
        aft.evaluate_log_times(log_times, scores, &mut losses, &mut gradients);
        (
            aft,
            compute_weighted_sum(&losses, set.sample.weights()) / set.sample.compute_total_weight(),
        )
    };
    let ratio = (5f64.sqrt() - 1.0) / 2.0;
    // The best point so far is nearer to `near` than to `far`.
    let [mut far, mut near] = SCALE_RANGE.map(libm::log);
    let mut best = evaluate(far + ratio * (near - far));
    for _ in 0..SEARCH_ITERATIONS {
        let (best_point, trial_point) = (far + ratio * (near - far), near + ratio * (far - near));
        let trial = evaluate(trial_point);
        if trial.1 < best.1 {
            (near, best) = (best_point, trial);
        } else {
            (far, near) = (near, trial_point);
        }
    }
    best
}
