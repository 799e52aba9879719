//! Trains a kernel's hyperparameters by Adam, on the marginal likelihood of small random batches.
//! A batch costs the cube of its size, so the early steps, which need little precision, take fewer rows.

use super::{Hyperparameters, Kernel, KernelTrainingData};
use crate::base::rng::Rng;
use crate::math::PANEL_WIDTH;
use crate::{Result, Run};

/// The initial learning rate of a log scale is this over the step count, which counts up to 50.
const TOTAL_LEARNING_RATE: f64 = 7.5;
/// The precision of the normal prior on each entry of `mixing`, in units of the deviance.
const MIXING_PRECISION: f64 = 30.0;
const MOMENT_RATES: [f64; 2] = [0.3, 0.1];
/// Smaller gradients than this take proportionally smaller steps.
const GRADIENT_FLOOR: f64 = 0.1;

#[derive(Clone, Copy)]
pub(crate) struct KernelSchedule {
    step_count: usize,
    max_batch_rows: usize,
    has_local_batches: bool,
}

impl KernelSchedule {
    /// A kernel with few inputs needs fewer than `max_batch_rows` rows.
    pub fn new(step_count: usize, max_batch_rows: usize, input_count: usize) -> Self {
        let max_batch_rows = max_batch_rows * (12 + input_count).min(28) / 28;
        Self { step_count, max_batch_rows, has_local_batches: false }
    }

    /// Returns a longer schedule, for a kernel that all folds share. A random batch of a large table
    /// is too sparse to show short-range effects, so some batches are the neighbors of one row.
    pub fn extend_for_large_table(self) -> Self {
        Self {
            step_count: self.step_count * 5 / 3,
            max_batch_rows: self.max_batch_rows * 9 / 7,
            has_local_batches: true,
        }
    }

    /// Trains on the `rows` of `data`, of which there are at least `2 * PANEL_WIDTH`.
    pub fn train_hyperparameters(
        self,
        data: &KernelTrainingData,
        mut rows: Vec<u32>,
        mut rng: Rng,
        run: &Run,
    ) -> Result<Hyperparameters> {
        let input_count = data.inputs[0].len() / data.weights.len();
        let mut parameters = Hyperparameters::zeros(input_count);
        let [mut first_moments, mut second_moments] = [parameters.clone(), parameters.clone()];
        let log_scale = -0.5 * libm::log(input_count as f64) - 0.5;
        parameters.rank_weights.fill(0.5);
        parameters.log_smooth_scales.fill(log_scale);
        parameters.log_rough_scales.fill(log_scale + 0.3);
        parameters.log_variances = [0.0, -2.0, -2.0];
        let rate_factors = [0.5, 1.0, 1.0, 0.6 / (input_count as f64).sqrt(), 2.0];

        for step in 0..self.step_count {
            run.check_cancelled()?;
            let progress = step as f64 / self.step_count as f64;
            let row_count = (self.max_batch_rows as f64 * (0.5 + progress).min(1.0)) as usize;
            let row_count = row_count.max(PANEL_WIDTH).min(rows.len()) / PANEL_WIDTH * PANEL_WIDTH;
            rng.partial_shuffle(&mut rows, row_count);
            if self.has_local_batches && step % 2 == 1 && progress > 0.3 {
                move_neighbors_first(
                    &mut rows,
                    row_count,
                    &data.inputs[1],
                    &parameters.build_kernel(),
                );
            }
            let Some(mut gradient) = parameters.compute_gradient(data, &rows[..row_count]) else {
                break;
            };
            let prior_weight = MIXING_PRECISION * row_count as f64 / rows.len() as f64;
            for (slope, value) in gradient.mixing.iter_mut().zip(&parameters.mixing) {
                *slope += prior_weight * value;
            }
            // One step size for the whole matrix lets its weak directions stay small.
            let mut squares = gradient.clone();
            squares.list_groups_mut().into_iter().flatten().for_each(|slope| *slope *= *slope);
            let mean_square = squares.mixing.iter().sum::<f64>() / squares.mixing.len() as f64;
            squares.mixing.fill(mean_square);
            update_moments(&mut first_moments, gradient, MOMENT_RATES[0], step);
            update_moments(&mut second_moments, squares, MOMENT_RATES[1], step);

            let rate = TOTAL_LEARNING_RATE / (self.step_count as f64).min(50.0)
                * (2.0 - 2.0 * progress).min(1.0);
            let moments =
                first_moments.list_groups_mut().into_iter().zip(second_moments.list_groups_mut());
            let groups = parameters.list_groups_mut().into_iter().zip(moments).zip(rate_factors);
            for ((values, (firsts, seconds)), factor) in groups {
                for (value, (first, second)) in values.iter_mut().zip(firsts.iter().zip(seconds)) {
                    *value -= rate * factor * first / (second.sqrt() + GRADIENT_FLOOR);
                }
            }
            parameters.rank_weights.iter_mut().for_each(|weight| *weight = weight.clamp(0.0, 1.0));
        }
        Ok(parameters)
    }
}

/// Moves the `count` nearest neighbors of the first of `rows` to the front. `inputs` are row-major.
fn move_neighbors_first(rows: &mut [u32], count: usize, inputs: &[f64], kernel: &Kernel) {
    let size = kernel.input_count();
    let get_inputs = |row: u32| &inputs[row as usize * size..][..size];
    let compute_weight = |input: usize| {
        kernel.rough_scales[input].powi(2) + kernel.projection[input * (size + 1)].powi(2)
    };
    let (center, weights) = (get_inputs(rows[0]), Vec::from_iter((0..size).map(compute_weight)));
    let compute_key = |&row: &u32| {
        let terms = get_inputs(row).iter().zip(center).zip(&weights);
        // Non-negative numbers are ordered as their bits are.
        (terms.map(|((a, b), weight)| weight * (a - b) * (a - b)).sum::<f64>().to_bits(), row)
    };
    let keys: Vec<_> = rows.iter().map(compute_key).collect();
    let limit = *keys.clone().select_nth_unstable(count - 1).1;
    let (near, far): (Vec<_>, Vec<_>) = keys.into_iter().partition(|&key| key <= limit);
    rows.iter_mut().zip(near.iter().chain(&far)).for_each(|(row, key)| *row = key.1);
}

/// Moves the exponential moving averages `moments` toward `values`, with Adam's bias correction.
fn update_moments(
    moments: &mut Hyperparameters,
    mut values: Hyperparameters,
    rate: f64,
    step: usize,
) {
    let rate = rate / (1.0 - libm::pow(1.0 - rate, step as f64 + 1.0));
    let values = values.list_groups_mut().into_iter().flatten();
    for (moment, value) in moments.list_groups_mut().into_iter().flatten().zip(values) {
        *moment += rate * (*value - *moment);
    }
}
