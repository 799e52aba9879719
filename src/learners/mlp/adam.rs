//! Trains an MLP: backpropagation, and Adam with a normal prior on the weights.
//!
//! Each input's weights are a vector times a scale. The prior on both factors is a group lasso,
//! which switches off the inputs that do not matter.

use super::network::{
    Activations, FIRST_BIAS, FIRST_LAYER, OUTPUT_LAYER, SECOND_BIAS, SKIP_CONNECTION,
};
use super::{
    BATCH_SIZE, InputEncoder, LAYER_WIDTH, LayerVector, Mlp, SparseInput, WeightBounds, layers,
};
use crate::base::rng::Rng;
use crate::simd::{multiversion, prefetch};

const LEARNING_RATE: f32 = 0.015;
const WARMUP_STEPS: f32 = 20.0;
/// The inputs' scales learn faster by this factor.
const SCALE_RATE_FACTOR: f32 = 3.0;
/// The precision of the prior, against a loss whose gradient is at most 1 for each row.
const PRIOR_PRECISION: f32 = 1.0;
/// Bounds regularize too, and the weights that they leave must be larger to fit the same function.
const BOUNDED_PRIOR_FACTOR: f32 = 0.1;

#[derive(Clone, Copy)]
pub(crate) struct MlpTarget {
    pub y: f32,
    /// Added to the output.
    pub offset: f32,
    pub weight: f32,
}

pub(crate) struct MlpTrainingData {
    /// Row-major, with `feature_count` inputs for each row.
    pub inputs: Vec<SparseInput>,
    pub feature_count: usize,
    pub targets: Vec<MlpTarget>,
    /// Otherwise the loss is the pseudo-Huber loss, at the scale of the mean absolute error.
    pub is_logistic: bool,
}

impl MlpTrainingData {
    fn get_inputs(&self, row: u32) -> &[SparseInput] {
        &self.inputs[row as usize * self.feature_count..][..self.feature_count]
    }

    /// Shuffled rows are not in the cache, and the processor cannot predict them.
    fn prefetch_rows(&self, rows: &[u32]) {
        for &row in rows {
            let inputs = self.get_inputs(row);
            inputs.iter().step_by(8).chain(inputs.last()).for_each(prefetch);
            prefetch(&self.targets[row as usize]);
        }
    }
}

pub(crate) struct AdamTrainer {
    /// The weights before scaling, followed by the inputs' scales.
    parameters: Vec<LayerVector>,
    moments: [Vec<LayerVector>; 2],
    gradients: Vec<LayerVector>,
    network: Mlp,
    /// The result of training: a running average of the network's weights.
    pub averaged: Mlp,
    activations: Box<Activations>,
    step_count: u32,
    mean_abs_error: f32,
    bounds: Option<WeightBounds>,
}

impl AdamTrainer {
    /// Draws the initial weights. They stay within `bounds`, if any.
    pub fn new(encoder: &InputEncoder, bounds: Option<WeightBounds>, rng: &mut Rng) -> Self {
        let get_initial_range = |index: usize| match index {
            FIRST_BIAS => 0.8,
            SECOND_BIAS => 0.1,
            OUTPUT_LAYER | SKIP_CONNECTION => 0.05,
            FIRST_LAYER.. => 1.5 / (encoder.feature_count() as f64).sqrt(),
            _ => 2.0 / (LAYER_WIDTH as f64).sqrt(),
        };
        let draw_vector = |index| {
            let range = get_initial_range(index);
            std::array::from_fn(|_| ((2.0 * rng.next_uniform() - 1.0) * range) as f32)
        };
        let mut weights: Vec<LayerVector> =
            (0..FIRST_LAYER + encoder.input_count).map(draw_vector).collect();
        bounds.iter().for_each(|bounds| bounds.reflect_weights(&mut weights));
        let scales = vec![[1.0; LAYER_WIDTH]; encoder.input_count.div_ceil(LAYER_WIDTH)];
        let parameters = [&weights[..], &scales].concat();
        let zeros = vec![[0.0; LAYER_WIDTH]; parameters.len()];
        let network = Mlp { weights, is_smooth: bounds.is_none() };
        Self {
            parameters,
            moments: [zeros.clone(), zeros.clone()],
            gradients: zeros,
            averaged: network.clone(),
            network,
            activations: Box::new(Activations::ZERO),
            step_count: 0,
            mean_abs_error: 1.0,
            bounds,
        }
    }

    /// Takes one step for each batch of `rows`, which index `data`.
    pub fn train_on_rows(&mut self, data: &MlpTrainingData, rows: &[u32]) {
        let mut later_batches = rows.chunks(BATCH_SIZE);
        data.prefetch_rows(later_batches.next().unwrap_or_default());
        let bound_factor = if self.bounds.is_some() { BOUNDED_PRIOR_FACTOR } else { 1.0 };
        for batch in rows.chunks(BATCH_SIZE) {
            data.prefetch_rows(later_batches.next().unwrap_or_default());
            self.compute_gradients(data, batch);
            self.step_count += 1;
            let fraction = batch.len() as f32 / data.targets.len() as f32;
            self.update_parameters(PRIOR_PRECISION * bound_factor * fraction);
        }
    }

    /// Takes a step on the gradients of the network's weights, and zeroes them.
    fn update_parameters(&mut self, prior_precision: f32) {
        let Self { parameters, moments: [firsts, seconds], gradients, network, .. } = self;
        let (count, step) = (network.weights.len(), self.step_count as f32);
        let (weights, scales) = parameters.split_at(count);
        let (weight_gradients, scale_gradients) = gradients.split_at_mut(count);
        layers::backpropagate_scales(
            &weights[FIRST_LAYER..],
            scales.as_flattened(),
            &mut weight_gradients[FIRST_LAYER..],
            scale_gradients.as_flattened_mut(),
        );
        for (range, rate_factor, precision) in [
            (0..FIRST_BIAS, 1.0, prior_precision),
            (FIRST_BIAS..OUTPUT_LAYER, 1.0, 0.0),
            (OUTPUT_LAYER..count, 1.0, prior_precision),
            (count..parameters.len(), SCALE_RATE_FACTOR, prior_precision),
        ] {
            let buffers = [&mut *parameters, firsts, seconds, gradients];
            let rate = LEARNING_RATE * rate_factor * (step / WARMUP_STEPS).min(1.0);
            apply_adam_step(
                buffers.map(|buffer| buffer[range.clone()].as_flattened_mut()),
                step,
                rate,
                precision,
            );
        }
        let (weights, scales) = parameters.split_at_mut(count);
        if let Some(bounds) = &self.bounds {
            bounds.clamp_weights(weights);
            scales.as_flattened_mut().iter_mut().for_each(|scale| *scale = scale.max(0.0));
        }
        network.weights.copy_from_slice(weights);
        layers::scale_rows(scales.as_flattened(), &mut network.weights[FIRST_LAYER..]);
        update_averages(
            network.weights.as_flattened(),
            self.averaged.weights.as_flattened_mut(),
            9.0 / (step + 8.0),
        );
        self.bounds.iter().for_each(|bounds| bounds.clamp_weights(&mut self.averaged.weights));
    }

    /// Replaces each of `outputs` by the derivative of its row's weighted loss.
    fn convert_to_derivatives(
        &mut self,
        outputs: &mut [f32],
        data: &MlpTrainingData,
        batch: &[u32],
    ) {
        let (threshold, mut error_sum) = (self.mean_abs_error + 1e-6, 0.0);
        for (output, &row) in outputs.iter_mut().zip(batch) {
            let MlpTarget { y, offset, weight } = data.targets[row as usize];
            let error = *output + offset - y;
            error_sum += error.abs();
            *output = weight
                * match data.is_logistic {
                    true => 1.0 / (1.0 + libm::expf(-(*output + offset).clamp(-20.0, 20.0))) - y,
                    false => error / (error * error + threshold * threshold).sqrt(),
                };
        }
        self.mean_abs_error += 0.1 * (error_sum / batch.len() as f32 - self.mean_abs_error);
    }

    /// Backpropagates the batch's loss to the network's weights.
    fn compute_gradients(&mut self, data: &MlpTrainingData, batch: &[u32]) {
        let rows: Vec<_> = batch.iter().map(|&row| data.get_inputs(row)).collect();
        let mut errors = self.activations.run_forward(&self.network, &rows);
        self.convert_to_derivatives(&mut errors, data, batch);
        let Self { network: Mlp { weights, .. }, gradients, activations, .. } = self;
        let [linear, first, second, first_slopes, second_slopes] =
            activations.0.each_mut().map(|layer| &mut layer[..rows.len()]);
        gradients[OUTPUT_LAYER] = layers::sum_scaled_rows(&errors, second);
        gradients[SKIP_CONNECTION] = layers::sum_scaled_rows(&errors, linear);

        // A layer's buffer is reused for gradients once its activations have been read.
        let second_gradients = linear;
        second_gradients.fill([0.0; LAYER_WIDTH]);
        layers::add_scaled_vector(&errors, &weights[OUTPUT_LAYER], second_gradients);
        layers::multiply_elementwise(second_slopes, second_gradients);
        gradients[SECOND_BIAS] = layers::sum_scaled_rows(&[1.0; BATCH_SIZE], second_gradients);
        layers::sum_outer_products(first, second_gradients, gradients);

        let transposed = layers::transpose_weights(&weights[..LAYER_WIDTH]);
        let first_gradients = second;
        layers::multiply_dense(second_gradients, &transposed, &[0.0; LAYER_WIDTH], first_gradients);
        layers::multiply_elementwise(first_slopes, first_gradients);
        layers::add_scaled_vector(&errors, &weights[SKIP_CONNECTION], first_gradients);
        gradients[FIRST_BIAS] = layers::sum_scaled_rows(&[1.0; BATCH_SIZE], first_gradients);
        layers::accumulate_sparse_gradients(&rows, first_gradients, &mut gradients[FIRST_LAYER..]);
    }
}

multiversion!(
    /// Applies update number `step` to `[parameters, first moments, second moments, gradients]`,
    /// and zeroes the gradients.
    fn apply_adam_step(buffers: [&mut [f32]; 4], step: f32, rate: f32, prior_precision: f32) {
        let [parameters, first_moments, second_moments, gradients] = buffers;
        let second_moment_rate = (1.0 / step).max(0.02);
        let moments = first_moments.iter_mut().zip(second_moments);
        for ((parameter, (first, second)), gradient) in
            parameters.iter_mut().zip(moments).zip(gradients)
        {
            // The small constants keep unused weights and their moments out of the slow subnormal range.
            let gradient = std::mem::take(gradient) + prior_precision * (*parameter - 1e-4) + 1e-12;
            *first += 0.1 * (gradient - *first);
            *second += second_moment_rate * (gradient * gradient + 1e-20 - *second);
            *parameter -= rate * *first / (second.sqrt() + 1e-3);
        }
    }

    fn update_averages(values: &[f32], averages: &mut [f32], rate: f32) {
        averages
            .iter_mut()
            .zip(values)
            .for_each(|(average, value)| *average += rate * (value - *average));
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::StreamKey;
    use crate::simd;

    const ROWS: [u32; 7] = [0, 1, 2, 3, 4, 5, 6];

    fn build_trainer() -> (AdamTrainer, MlpTrainingData) {
        let mut rng = Rng::new(1, StreamKey::Test, 0);
        let draw_input = |position: usize| SparseInput {
            index: (position % 2) as u16,
            value: rng.next_uniform() as f32,
        };
        let inputs = (0..2 * ROWS.len()).map(draw_input).collect();
        let targets = vec![MlpTarget { y: 1.0, offset: 0.3, weight: 2.0 }; ROWS.len()];
        let encoder = InputEncoder { features: vec![(0, vec![]), (1, vec![])], input_count: 2 };
        let trainer = AdamTrainer::new(&encoder, None, &mut rng);
        (trainer, MlpTrainingData { inputs, feature_count: 2, targets, is_logistic: true })
    }

    #[test]
    fn gradients_match_finite_differences() {
        let (mut trainer, data) = build_trainer();
        trainer.compute_gradients(&data, &ROWS);
        let compute_loss = |vector: usize, lane: usize, change: f32| {
            let mut mlp = trainer.network.clone();
            mlp.weights[vector][lane] += change;
            mlp.predict(&data.inputs, 2)
                .iter()
                .map(|output| 2.0 * (-output - 0.3).exp().ln_1p())
                .sum::<f64>()
        };
        let weights = (0..FIRST_LAYER + 2)
            .flat_map(|vector| (0..LAYER_WIDTH).map(move |lane| (vector, lane)));
        let mismatches = weights.filter(|&(vector, lane)| {
            let slope =
                (compute_loss(vector, lane, 1e-3) - compute_loss(vector, lane, -1e-3)) / 2e-3;
            (slope - f64::from(trainer.gradients[vector][lane])).abs() > 5e-3
        });
        assert_eq!(mismatches.count(), 0);
    }

    #[test]
    fn training_is_bitwise_identical_on_every_instruction_set() {
        simd::assert_matches_scalar(|| {
            let (mut trainer, data) = build_trainer();
            (0..20).for_each(|_| trainer.train_on_rows(&data, &ROWS));
            trainer.averaged
        });
    }
}
