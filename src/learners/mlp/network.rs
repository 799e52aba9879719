//! An MLP's weights and its forward pass.

use super::{LAYER_WIDTH, LayerVector, SparseInput, layers};
use crate::Result;
use crate::base::error::ensure;

pub(crate) const BATCH_SIZE: usize = 64;
const MAX_ABS_WEIGHT: f32 = 1e6;

// Indices into the weights. The second layer's `LAYER_WIDTH` vectors come before these.
pub(super) const FIRST_BIAS: usize = LAYER_WIDTH;
pub(super) const SECOND_BIAS: usize = LAYER_WIDTH + 1;
pub(super) const OUTPUT_LAYER: usize = LAYER_WIDTH + 2;
/// Connects the first layer's pre-activations to the output, so linear effects are easy to learn.
pub(super) const SKIP_CONNECTION: usize = LAYER_WIDTH + 3;
/// The start of the first layer, which has one vector for each input.
pub(super) const FIRST_LAYER: usize = LAYER_WIDTH + 4;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mlp {
    pub weights: Vec<LayerVector>,
    /// Whether the activation is z · (1 + z / √(1 + z²)) / 2, which fits smooth functions better than
    /// the ReLU but is not monotonic.
    pub is_smooth: bool,
}

/// For one batch: the first layer's pre-activations, both layers' activations, and their derivatives.
#[repr(align(64))]
pub(super) struct Activations(pub [[LayerVector; BATCH_SIZE]; 5]);

impl Activations {
    pub const ZERO: Self = Self([[[0.0; LAYER_WIDTH]; BATCH_SIZE]; 5]);

    /// Returns the outputs of up to `BATCH_SIZE` rows, and keeps their activations.
    pub fn run_forward(
        &mut self,
        &Mlp { ref weights, is_smooth }: &Mlp,
        rows: &[&[SparseInput]],
    ) -> [f32; BATCH_SIZE] {
        let (row_count, mut outputs) = (rows.len(), [0.0; BATCH_SIZE]);
        let [linear, first, second, first_slopes, second_slopes] =
            self.0.each_mut().map(|layer| &mut layer[..row_count]);
        layers::multiply_sparse(rows, &weights[FIRST_LAYER..], &weights[FIRST_BIAS], linear);
        first.copy_from_slice(linear);
        layers::apply_activation(first, is_smooth, first_slopes);
        layers::multiply_dense(first, &weights[..LAYER_WIDTH], &weights[SECOND_BIAS], second);
        layers::apply_activation(second, is_smooth, second_slopes);
        layers::add_dot_products(second, &weights[OUTPUT_LAYER], &mut outputs[..row_count]);
        layers::add_dot_products(linear, &weights[SKIP_CONNECTION], &mut outputs[..row_count]);
        outputs
    }
}

impl Mlp {
    /// Returns each row's output. `inputs` holds `feature_count` values for each row.
    pub fn predict(&self, inputs: &[SparseInput], feature_count: usize) -> Vec<f64> {
        let rows: Vec<_> = inputs.chunks_exact(feature_count).collect();
        let mut activations = Activations::ZERO;
        let predict_batch =
            |batch: &[_]| activations.run_forward(self, batch).into_iter().take(batch.len());
        rows.chunks(BATCH_SIZE).flat_map(predict_batch).map(f64::from).collect()
    }

    /// Fails unless the weights match `input_count` inputs and have not diverged.
    pub fn validate(&self, input_count: usize) -> Result<()> {
        ensure!(
            self.weights.len().checked_sub(FIRST_LAYER) == Some(input_count),
            Format,
            "an MLP has {} weight vectors, which does not match its {input_count} inputs",
            self.weights.len()
        );
        for weight in self.weights.as_flattened() {
            ensure!(
                weight.abs() < MAX_ABS_WEIGHT,
                Format,
                "an MLP weight must be within ±{MAX_ABS_WEIGHT:e}, got {weight}"
            );
        }
        Ok(())
    }
}
