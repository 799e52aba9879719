//! The one-dimensional search for the smoothing, and the rows on which it is evaluated.

use crate::Result;
use crate::base::rng::{Rng, StreamKey};
use crate::data::Sample;

/// The candidates are powers of this.
const GRID_BASE: f64 = 3.0;
const MIN_EXPONENT: i32 = -4;
/// The lowest candidate is lowered by the factor by which the ratio of weights exceeds this.
const MAX_ORDINARY_WEIGHT_RATIO: f64 = 1e4;
const MAX_EXPONENT_EXTENSION: f64 = 30.0;

/// Steps from 3 through the powers of [`GRID_BASE`] while `compute_loss` falls, up to
/// `max_smoothing`, and refines the best by a parabola through its neighbors.
///
/// Smoothing shrinks toward the base measure, in which rows of extremely low `weights` have almost no
/// volume. To keep their signal, the search may then go lower.
pub(crate) fn search_smoothing(
    max_smoothing: f64,
    weights: Option<&[f64]>,
    mut compute_loss: impl FnMut(f64) -> Result<f64>,
) -> Result<f64> {
    let mut evaluate = |exponent: i32| compute_loss(libm::pow(GRID_BASE, exponent.into()));
    let (mut exponent, min_exponent) = (1, weights.map_or(MIN_EXPONENT, compute_min_exponent));
    let mut losses = [evaluate(exponent - 1)?, evaluate(exponent)?, f64::INFINITY];
    // The third loss is not needed if the search goes down, or if the minimum must be past the limit.
    if losses[1] <= losses[0] {
        if max_smoothing <= GRID_BASE.sqrt() {
            return Ok(max_smoothing);
        }
        losses[2] = evaluate(exponent + 1)?;
    }
    while losses[2] < losses[1] {
        if libm::pow(GRID_BASE, f64::from(exponent + 1)) >= max_smoothing {
            return Ok(max_smoothing);
        }
        exponent += 1;
        losses = [losses[1], losses[2], evaluate(exponent + 1)?];
    }
    while losses[0] < losses[1] && exponent - 2 >= min_exponent {
        exponent -= 1;
        losses = [evaluate(exponent - 1)?, losses[0], losses[1]];
    }
    // Rounding keeps the losses' rounding error, which depends on y's units, out of the model.
    let offset = (4.0 * find_parabola_minimum(losses).clamp(-1.0, 1.0)).round() / 4.0;
    Ok(libm::pow(GRID_BASE, f64::from(exponent) + offset).min(max_smoothing))
}

fn compute_min_exponent(weights: &[f64]) -> i32 {
    let mean_weight = weights.iter().sum::<f64>() / weights.len() as f64;
    let min_weight = weights.iter().copied().fold(f64::INFINITY, f64::min);
    let extension =
        libm::log(mean_weight / min_weight / MAX_ORDINARY_WEIGHT_RATIO) / libm::log(GRID_BASE);
    MIN_EXPONENT - extension.clamp(0.0, MAX_EXPONENT_EXTENSION) as i32
}

/// Returns the minimizer of the parabola with these values at −1, 0 and 1; 0 if it is undefined.
pub(super) fn find_parabola_minimum([left, middle, right]: [f64; 3]) -> f64 {
    let minimizer = (left - right) / (2.0 * (left + right - 2.0 * middle).max(1e-12));
    if minimizer.is_nan() { 0.0 } else { minimizer }
}

/// Draws at most `max_count` of the sample's rows, without replacement.
pub(crate) fn draw_tuning_rows(sample: &Sample, max_count: usize, seed: u64) -> Vec<u32> {
    let mut rows: Vec<u32> = (0..sample.len() as u32).collect();
    Rng::new(seed, StreamKey::TuningRows, 0).partial_shuffle(&mut rows, max_count);
    rows.truncate(max_count);
    rows
}
