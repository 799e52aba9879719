//! A Gaussian copula factor: each outcome's quantile level has a normal score, and the scores are
//! jointly normal with a correlation matrix that does not depend on the features.
//!
//! The scores lie on a [`ScoreLattice`], so the density of the levels is constant within bins, like
//! that of a forest. The factor is mixed with a small weight of independence, which bounds the loss
//! at a row that contradicts the correlations.

mod estimation;
mod lattice;
mod moments;
mod posterior;
mod scores;

pub(crate) use estimation::GaussianTrainingData;
pub(crate) use lattice::{HERMITE_TERM_COUNT, MAX_SCORE, ScoreLattice};
pub(crate) use posterior::{
    GaussianPosterior, GaussianSampler, LevelCondition, MAX_BOX_PARTICLES, MAX_POINT_PARTICLES,
};

use crate::Result;
use crate::base::bitset::BitSet;
use crate::base::error::ensure;
use crate::math::SymmetricEigen;

#[derive(Clone, Debug)]
pub(crate) struct GaussianFactor {
    /// The outcome of each row and column of a correlation matrix.
    pub outcomes: Vec<usize>,
    pub lattice: ScoreLattice,
    /// Row-major matrices. The first is estimated from all rows. Each of the others omits one fold
    /// of the rows, and predicts that fold out of bag.
    pub correlations: Vec<Vec<f64>>,
    /// The mixture weight of the independence copula.
    pub independence_weight: f64,
    /// Whether an unconditioned mean is that of the outcome's marginal. Otherwise it is integrated
    /// over the lattice, which differs by rounding.
    pub uses_marginal_means: bool,
}

impl GaussianFactor {
    /// Returns the distribution of the levels under the first correlation matrix that is not among
    /// `excluded_matrices`.
    pub fn build_prior(&self, excluded_matrices: Option<&BitSet>) -> GaussianPosterior<'_> {
        let is_allowed = |&index: &usize| !excluded_matrices.is_some_and(|set| set.contains(index));
        GaussianPosterior::new(self, (0..self.correlations.len()).find(is_allowed).unwrap_or(0))
    }

    /// The number of `outcomes` must already be validated.
    pub(super) fn validate(&self) -> Result<()> {
        let (size, weight) = (self.outcomes.len(), self.independence_weight);
        ensure!(size > 1, Format, "a Gaussian copula needs at least 2 outcomes, got {size}");
        ensure!(
            weight > 0.0 && weight < 1.0,
            Format,
            "independence_weight must be in (0, 1), got {weight}"
        );
        let (matrix_count, max_count) = (self.correlations.len(), u8::MAX.into());
        ensure!(
            (1..=max_count).contains(&matrix_count),
            Format,
            "a Gaussian copula must have 1 to {max_count} correlation matrices, got {matrix_count}"
        );
        self.correlations.iter().try_for_each(|matrix| self.validate_correlations(matrix))
    }

    fn validate_correlations(&self, matrix: &[f64]) -> Result<()> {
        let size = self.outcomes.len();
        let (expected, actual) = (size * size, matrix.len());
        ensure!(actual == expected, Format, "expected {expected} correlations, got {actual}");
        for (index, &value) in matrix.iter().enumerate() {
            let (row, column) = (index / size, index % size);
            ensure!(value.abs() <= 1.0, Format, "a correlation must be in [-1, 1], got {value}");
            let expected = if row == column { 1.0 } else { matrix[column * size + row] };
            ensure!(
                value == expected,
                Format,
                "the correlation at ({row}, {column}) must be {expected}, got {value}"
            );
        }
        // Lower than the bound that estimation enforces, to allow for rounding.
        let bound = 0.99 * self.lattice.get_min_eigenvalue();
        let eigenvalue = SymmetricEigen::new(matrix.to_vec(), size).values[0];
        ensure!(
            eigenvalue >= bound,
            Format,
            "the eigenvalues of a correlation matrix must be at least {bound}, got {eigenvalue}"
        );
        Ok(())
    }
}
