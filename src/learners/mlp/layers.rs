//! The forward and backward kernels of an MLP's layers, on a batch of rows.
//!
//! Every kernel works lane by lane in a fixed order, with no fused multiply-add, so its result is
//! bitwise identical on every instruction set.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16};

use super::SparseInput;
use crate::simd::{multiversion, with_simd};

/// The number of units in a hidden layer.
pub(crate) const LAYER_WIDTH: usize = 32;
/// One value for each unit of a hidden layer.
pub(crate) type LayerVector = [f32; LAYER_WIDTH];

/// A [`LayerVector`] in registers.
#[derive(Clone, Copy)]
struct LayerRegisters<S: Simd>([f32x16<S>; 2]);

impl<S: Simd> LayerRegisters<S> {
    #[inline(always)]
    fn load(simd: S, vector: &LayerVector) -> Self {
        Self([f32x16::from_slice(simd, &vector[..16]), f32x16::from_slice(simd, &vector[16..])])
    }

    #[inline(always)]
    fn store(self, vector: &mut LayerVector) {
        self.0[0].store_slice(&mut vector[..16]);
        self.0[1].store_slice(&mut vector[16..]);
    }

    #[inline(always)]
    fn add_scaled(self, scale: f32, other: Self) -> Self {
        Self([self.0[0] + other.0[0] * scale, self.0[1] + other.0[1] * scale])
    }
}

/// out[row] = bias + Σ over the row's inputs of value · weights[index].
pub(super) fn multiply_sparse(
    rows: &[&[SparseInput]],
    weights: &[LayerVector],
    bias: &LayerVector,
    out: &mut [LayerVector],
) {
    with_simd!(simd => for (row, out) in rows.iter().zip(out) {
        let mut sum = LayerRegisters::load(simd, bias);
        for input in *row {
            let vector = LayerRegisters::load(simd, &weights[usize::from(input.index)]);
            sum = sum.add_scaled(input.value, vector);
        }
        sum.store(out);
    });
}

/// weight_gradients[index] += value · output_gradients[row], for each input of each row.
pub(super) fn accumulate_sparse_gradients(
    rows: &[&[SparseInput]],
    output_gradients: &[LayerVector],
    weight_gradients: &mut [LayerVector],
) {
    with_simd!(simd => for (row, gradient) in rows.iter().zip(output_gradients) {
        let gradient = LayerRegisters::load(simd, gradient);
        for &SparseInput { index, value } in *row {
            let sum = &mut weight_gradients[usize::from(index)];
            LayerRegisters::load(simd, sum).add_scaled(value, gradient).store(sum);
        }
    });
}

/// out[row] = bias + Σ over i of left[row][i] · right[i].
pub(super) fn multiply_dense(
    left: &[LayerVector],
    right: &[LayerVector],
    bias: &LayerVector,
    out: &mut [LayerVector],
) {
    // Two rows share each load of `right`, and their additions overlap.
    with_simd!(simd => for (rows, out) in left.chunks(2).zip(out.chunks_mut(2)) {
        let (first, last) = (&rows[0], &rows[rows.len() - 1]);
        let mut sums = [LayerRegisters::load(simd, bias); 2];
        for (unit, vector) in right[..LAYER_WIDTH].iter().enumerate() {
            let vector = LayerRegisters::load(simd, vector);
            sums = [sums[0].add_scaled(first[unit], vector), sums[1].add_scaled(last[unit], vector)];
        }
        sums[0].store(&mut out[0]);
        sums[1].store(&mut out[out.len() - 1]);
    });
}

/// out[i] = Σ over rows of left[row][i] · right[row].
pub(super) fn sum_outer_products(
    left: &[LayerVector],
    right: &[LayerVector],
    out: &mut [LayerVector],
) {
    with_simd!(simd => for unit in (0..LAYER_WIDTH / 2).map(|pair| 2 * pair) {
        let mut sums = [LayerRegisters::load(simd, &[0.0; LAYER_WIDTH]); 2];
        for (row, vector) in left.iter().zip(right) {
            let vector = LayerRegisters::load(simd, vector);
            sums = [sums[0].add_scaled(row[unit], vector), sums[1].add_scaled(row[unit + 1], vector)];
        }
        sums[0].store(&mut out[unit]);
        sums[1].store(&mut out[unit + 1]);
    });
}

/// Returns Σ over rows of scales[row] · rows[row].
pub(super) fn sum_scaled_rows(scales: &[f32], rows: &[LayerVector]) -> LayerVector {
    let mut out = [0.0; LAYER_WIDTH];
    with_simd!(simd => {
        let mut sum = LayerRegisters::load(simd, &out);
        for (&scale, row) in scales.iter().zip(rows) {
            sum = sum.add_scaled(scale, LayerRegisters::load(simd, row));
        }
        sum.store(&mut out);
    });
    out
}

/// rows[row] += scales[row] · vector.
pub(super) fn add_scaled_vector(scales: &[f32], vector: &LayerVector, rows: &mut [LayerVector]) {
    with_simd!(simd => {
        let vector = LayerRegisters::load(simd, vector);
        for (&scale, row) in scales.iter().zip(rows) {
            LayerRegisters::load(simd, row).add_scaled(scale, vector).store(row);
        }
    });
}

multiversion!(
    /// Applies the smooth activation or the ReLU to `values`, and writes its derivatives to `slopes`.
    pub(super) fn apply_activation(
        values: &mut [LayerVector],
        is_smooth: bool,
        slopes: &mut [LayerVector],
    ) {
        let pairs = values.as_flattened_mut().iter_mut().zip(slopes.as_flattened_mut());
        if is_smooth {
            for (value, slope) in pairs {
                let (z, reciprocal) = (*value, 1.0 / (1.0 + *value * *value).sqrt());
                let half_sine = 0.5 * z * reciprocal;
                *value = z * (0.5 + half_sine);
                *slope = 0.5 + half_sine * (1.0 + reciprocal * reciprocal);
            }
        } else {
            for (value, slope) in pairs {
                (*value, *slope) = if *value > 0.0 { (*value, 1.0) } else { (0.0, 0.0) };
            }
        }
    }

    pub(super) fn multiply_elementwise(factors: &[LayerVector], values: &mut [LayerVector]) {
        for (value, factor) in values.as_flattened_mut().iter_mut().zip(factors.as_flattened()) {
            *value *= factor;
        }
    }
);

/// rows[row] *= scales[row].
pub(super) fn scale_rows(scales: &[f32], rows: &mut [LayerVector]) {
    with_simd!(simd => for (&scale, row) in scales.iter().zip(rows) {
        let [low, high] = LayerRegisters::load(simd, row).0;
        LayerRegisters([low * scale, high * scale]).store(row);
    });
}

/// Splits the `gradients` of scales[row] · rows[row] into those of the two factors.
pub(super) fn backpropagate_scales(
    rows: &[LayerVector],
    scales: &[f32],
    gradients: &mut [LayerVector],
    scale_gradients: &mut [f32],
) {
    let mut products = rows.to_vec();
    multiply_elementwise(gradients, &mut products);
    add_dot_products(&products, &[1.0; LAYER_WIDTH], &mut scale_gradients[..rows.len()]);
    scale_rows(scales, gradients);
}

/// sums[row] += rows[row] · vector.
pub(super) fn add_dot_products(rows: &[LayerVector], vector: &LayerVector, sums: &mut [f32]) {
    with_simd!(simd => for (rows, sums) in rows.chunks(8).zip(sums.chunks_mut(8)) {
        let mut partial_sums = [f32x8::splat(simd, 0.0); 8];
        for (row, sum) in rows.iter().zip(&mut partial_sums) {
            for (left, right) in row.as_chunks::<8>().0.iter().zip(vector.as_chunks::<8>().0) {
                *sum += f32x8::from_slice(simd, left) * f32x8::from_slice(simd, right);
            }
        }
        // After a transposition, one addition serves eight rows.
        let partial_sums = transpose_block(partial_sums);
        let mut totals = partial_sums[0];
        for &lane in &partial_sums[1..] {
            totals += lane;
        }
        sums.iter_mut().zip(totals.to_array()).for_each(|(sum, total)| *sum += total);
    });
}

/// Returns the transpose of the first [`LAYER_WIDTH`] of `weights`.
pub(super) fn transpose_weights(weights: &[LayerVector]) -> [LayerVector; LAYER_WIDTH] {
    let mut transposed = [[0.0; LAYER_WIDTH]; LAYER_WIDTH];
    with_simd!(simd => for row in (0..LAYER_WIDTH).step_by(8) {
        for (column, outputs) in (0..).step_by(8).zip(transposed.as_chunks_mut::<8>().0) {
            let mut block = [f32x8::splat(simd, 0.0); 8];
            for (vector, weights) in block.iter_mut().zip(&weights[row..][..8]) {
                *vector = f32x8::from_slice(simd, &weights[column..][..8]);
            }
            for (vector, output) in transpose_block(block).iter().zip(outputs) {
                vector.store_slice(&mut output[row..][..8]);
            }
        }
    });
    transposed
}

/// Transposes 8 × 8 values by three perfect shuffles.
#[inline(always)]
fn transpose_block<S: Simd>(mut block: [f32x8<S>; 8]) -> [f32x8<S>; 8] {
    for _ in 0..3 {
        let rows = block;
        for pair in 0..4 {
            (block[2 * pair], block[2 * pair + 1]) = rows[pair].interleave(rows[pair + 4]);
        }
    }
    block
}
