//! The posterior mean in the span of the inducing points (the subset of regressors).
//!
//! With Φ the covariances of rows and points, and K those among the points, the coefficients solve
//! (Φᵀ·W·Φ + σ²·K)·c = Φᵀ·W·y. The sums over rows add up over folds.

use std::ops::Range;

use super::InducingPoints;
use crate::math::{Cholesky, Matrix};
use crate::{Result, Run};

const BLOCK_ROWS: usize = 128;
/// The diagonal is raised by the first of these fractions that makes the system regular.
const JITTERS: [f64; 3] = [1e-14, 1e-11, 1e-8];

pub(crate) struct NormalEquations {
    /// The upper triangle of Φᵀ·W·Φ.
    gram: Matrix,
    /// Φᵀ·W·y, with a column for each target.
    moments: Matrix,
}

impl NormalEquations {
    /// Sums over the row-major `inputs` and `targets`, which have a row for each of `weights`.
    pub fn new(
        points: &InducingPoints,
        inputs: &[f64],
        targets: &[f64],
        weights: &[f64],
        run: &Run,
    ) -> Result<Self> {
        let (count, target_count) = (points.point_count(), targets.len() / weights.len());
        let [mut gram, mut moments] = [count, target_count].map(|size| Matrix::zeros(count, size));
        let blocks = inputs.chunks(BLOCK_ROWS * points.kernel.input_count());
        let blocks = blocks.zip(targets.chunks(BLOCK_ROWS * target_count));
        for ((inputs, targets), weights) in blocks.zip(weights.chunks(BLOCK_ROWS)) {
            run.check_cancelled()?;
            let roots: Vec<f64> = weights.iter().map(|weight| weight.sqrt()).collect();
            let mut design = points.compute_covariances(inputs);
            for panel in 0..design.panel_count() {
                for (row, root) in design.get_panel_mut(panel).iter_mut().zip(&roots) {
                    *row = row.map(|covariance| covariance * root);
                }
            }
            let targets = Matrix::from_fn(roots.len(), target_count, |row, column| {
                targets[row * target_count + column] * roots[row]
            });
            gram.add_product(&design, &design, true);
            moments.add_product(&design, &targets, false);
        }
        Ok(Self { gram, moments })
    }

    /// Returns the coefficients of one of `targets` after another, from the rows of all `parts`; or `None`
    /// if the system is singular. `penalty` is σ²·K.
    pub fn solve(parts: &[&Self], targets: Range<usize>, penalty: &Matrix) -> Option<Vec<f64>> {
        let size = penalty.row_count();
        let moments = Matrix::from_fn(size, targets.len(), |row, index| {
            parts.iter().map(|part| part.moments.get(row, targets.start + index)).sum()
        });
        let factorize = |jitter: f64| {
            let mut matrix = penalty.clone();
            parts.iter().for_each(|part| matrix.add_scaled(1.0, &part.gram));
            (0..matrix.row_count()).for_each(|index| *matrix.get_mut(index, index) *= 1.0 + jitter);
            Cholesky::new(matrix)
        };
        let solution = JITTERS.into_iter().find_map(factorize)?.solve(moments);
        Some(
            (0..size * targets.len())
                .map(|index| solution.get(index % size, index / size))
                .collect(),
        )
    }
}
