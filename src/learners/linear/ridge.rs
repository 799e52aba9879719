//! Weighted least squares with a normal prior on each block's coefficients. The priors' variances
//! maximize the marginal likelihood (MacKay's fixed-point update), shrunk toward a common value.

use std::borrow::Cow;

use super::design::Design;
use crate::math::Cholesky;

/// A block's prior variance is shrunk toward the common one as by this many coefficients.
const HYPERPRIOR_DEGREES: f64 = 2.0;
/// The lower limit of a penalty, relative to the total weight, which keeps the system regular.
const MIN_RELATIVE_PENALTY: f64 = 1e-11;
const INITIAL_PENALTY_ROWS: f64 = 10.0;

/// The sufficient statistics of a weighted least squares problem with response z.
#[derive(Clone)]
pub(super) struct NormalEquations {
    /// The lower triangle of XᵀWX, row-major.
    pub gram: Vec<f64>,
    /// XᵀWz.
    pub moments: Vec<f64>,
    /// zᵀWz.
    pub square_sum: f64,
}

impl NormalEquations {
    /// Returns these equations plus `factor` times `other`.
    pub fn add_scaled(mut self, other: &Self, factor: f64) -> Self {
        let sums = self.gram.iter_mut().chain(&mut self.moments);
        for (sum, value) in sums.zip(other.gram.iter().chain(&other.moments)) {
            *sum += factor * value;
        }
        self.square_sum += factor * other.square_sum;
        self
    }

    /// Replaces column `index` of X by zeros, so that its penalized coefficient is exactly 0.
    fn remove_column(&mut self, index: usize) {
        let size = self.moments.len();
        self.gram[index * size..][..size].fill(0.0);
        self.gram[index..].iter_mut().step_by(size).for_each(|entry| *entry = 0.0);
        self.moments[index] = 0.0;
    }
}

/// The ridge penalty of each block: the noise variance over the block's prior variance.
pub(super) struct Penalties(Vec<f64>);

impl Penalties {
    pub fn new(design: &Design, equations: &NormalEquations) -> Self {
        let mean_weight = equations.gram[0] / design.row_count as f64;
        Self(vec![INITIAL_PENALTY_ROWS * mean_weight; design.blocks.len()])
    }

    fn factorize(&self, design: &Design, equations: &NormalEquations) -> Option<Cholesky> {
        let (mut matrix, size) = (equations.gram.clone(), design.column_count);
        for (block, penalty) in design.blocks.iter().zip(&self.0) {
            block.indices.clone().for_each(|index| matrix[index * (size + 1)] += penalty);
        }
        Cholesky::from_lower_triangle(&matrix, size)
    }

    /// Returns the coefficients, or `None` if the system is singular. While any has the wrong sign
    /// for its monotonic constraint, the largest of those is fixed at 0 and the others are refitted.
    pub fn solve(&self, design: &Design, equations: &NormalEquations) -> Option<Vec<f64>> {
        let mut equations = Cow::Borrowed(equations);
        loop {
            let coefficients = self.factorize(design, &equations)?.solve_vector(&equations.moments);
            let violations = (design.blocks.iter())
                .map(|block| {
                    (
                        block.indices.start,
                        f64::from(block.direction) * coefficients[block.indices.start],
                    )
                })
                .filter(|&(_, signed_value)| signed_value < 0.0);
            match violations.min_by(|a, b| a.1.total_cmp(&b.1)) {
                Some((index, _)) => equations.to_mut().remove_column(index),
                None => return Some(coefficients),
            }
        }
    }

    /// Takes one fixed-point step: variance = |coefficients|² / their effective degrees of freedom.
    pub fn update(&mut self, design: &Design, equations: &NormalEquations) -> Option<()> {
        let cholesky = self.factorize(design, equations)?;
        let coefficients = cholesky.solve_vector(&equations.moments);
        let inverse = cholesky.compute_inverse();
        let summarize_block = |(block, penalty): (&super::design::Block, &f64)| {
            let indices = block.indices.clone();
            let square_sum: f64 = coefficients[indices.clone()].iter().map(|c| c * c).sum();
            let degrees: f64 = indices.map(|index| 1.0 - penalty * inverse.get(index, index)).sum();
            [square_sum, degrees.max(1e-9)]
        };
        let summaries: Vec<[f64; 2]> =
            design.blocks.iter().zip(&self.0).map(summarize_block).collect();

        let explained: f64 = coefficients.iter().zip(&equations.moments).map(|(c, m)| c * m).sum();
        let penalty_sum: f64 =
            summaries.iter().zip(&self.0).map(|(s, penalty)| penalty * s[0]).sum();
        let total_degrees: f64 = summaries.iter().map(|summary| summary[1]).sum();
        let residual_degrees = (design.row_count as f64 - 1.0 - total_degrees).max(1.0);
        let residual_sum = equations.square_sum - explained - penalty_sum;
        let noise_variance = residual_sum.max(1e-15 * equations.square_sum) / residual_degrees;

        // Each block's variance relative to its present prior, averaged, rescales the common value.
        let mean_penalty = self.0.iter().sum::<f64>() / self.0.len() as f64;
        let common_variance = penalty_sum / total_degrees / mean_penalty;
        let total_weight = equations.gram[0];
        for (penalty, [square_sum, degrees]) in self.0.iter_mut().zip(summaries) {
            let variance = (square_sum + HYPERPRIOR_DEGREES * common_variance)
                / (degrees + HYPERPRIOR_DEGREES);
            let min_penalty = MIN_RELATIVE_PENALTY * total_weight;
            *penalty = (noise_variance / variance).max(min_penalty).min(1e6 * total_weight);
        }
        Some(())
    }
}
