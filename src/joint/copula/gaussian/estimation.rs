//! Estimates the correlations of a Gaussian factor, and its out-of-bag gain over independence.
//!
//! A sample correlation matrix overstates its large eigenvalues and understates its small ones. Its
//! eigenvectors are kept, and each eigenvalue is replaced by the variance of held-out rows along the
//! eigenvector of the same rank (Abadir, Distaso & Žikeš 2014). Unlike shrinkage toward the
//! identity, this keeps the variance of a sum of correlated outcomes.

use super::scores::NormalScores;
use super::{GaussianFactor, GaussianPosterior, LevelCondition, ScoreLattice};
use crate::base::bitset::BitSet;
use crate::base::rng::{Rng, StreamKey};
use crate::data::Sample;
use crate::data::sampling::SamplingUnits;
use crate::joint::copula::add_uniform_mass;
use crate::math::{Pooling, SymmetricEigen};

const FOLD_COUNT: usize = 5;
/// The gain averages over many rows, so few particles suffice. They bias it slightly downward.
const MAX_GAIN_PARTICLES: usize = 16;

/// The rows that a Gaussian factor is estimated from.
pub(crate) struct GaussianTrainingData<'a> {
    /// For each axis, the range of the quantile level in each row of `sample`.
    level_ranges: Vec<&'a [[f64; 2]]>,
    sample: &'a Sample,
    /// Each row's fold.
    folds: Vec<u8>,
}

/// The sums over one fold's rows. Weights are relative to those of all folds.
#[derive(Clone)]
struct FoldMoments {
    weight: f64,
    /// The weighted sums of the products of two scores, as a row-major matrix.
    products: Vec<f64>,
}

impl<'a> GaussianTrainingData<'a> {
    pub fn new(level_ranges: Vec<&'a [[f64; 2]]>, sample: &'a Sample, seed: u64) -> Self {
        let mut rng = Rng::new(seed, StreamKey::CorrelationFolds, 0);
        let folds = SamplingUnits::new(sample).assign_folds(FOLD_COUNT, &mut rng);
        Self { level_ranges, sample, folds }
    }

    /// Fits the factor of `outcomes`, on `lattice` if there is one, and else on the coarsest lattice
    /// that represents the correlations.
    pub fn fit_factor(
        &self,
        outcomes: Vec<usize>,
        lattice: Option<ScoreLattice>,
    ) -> GaussianFactor {
        let mut correlations = self.estimate_correlations();
        let find_min_eigenvalue =
            |matrix: &Vec<f64>| SymmetricEigen::new(matrix.clone(), outcomes.len()).values[0];
        let min_eigenvalues: Vec<f64> = correlations.iter().map(find_min_eigenvalue).collect();
        let lattice =
            lattice.unwrap_or_else(|| ScoreLattice::from_min_eigenvalue(min_eigenvalues[0]));
        // Shrinking toward the identity raises the smallest eigenvalue to the lattice's bound.
        let bound = lattice.get_min_eigenvalue();
        for (matrix, eigenvalue) in correlations.iter_mut().zip(min_eigenvalues) {
            let shrinkage =
                if eigenvalue < bound { (1.0 - bound) / (1.0 - eigenvalue) } else { 1.0 };
            matrix.iter_mut().for_each(|value| *value *= shrinkage);
            matrix.iter_mut().step_by(outcomes.len() + 1).for_each(|value| *value = 1.0);
        }
        // Laplace's rule of succession, for a new row that is unlike every training row.
        let independence_weight = 1.0 / (self.sample.len() + 2) as f64;
        GaussianFactor {
            outcomes,
            lattice,
            correlations,
            independence_weight,
            uses_marginal_means: true,
        }
    }

    /// Returns the rows that each of a factor's correlation matrices is estimated from.
    pub fn build_in_bag_masks(&self) -> Vec<BitSet> {
        let row_count = self.folds.len();
        let build_mask = |matrix_index: usize| {
            let rows = (0..row_count).filter(|&row| self.get_oob_matrix_index(row) != matrix_index);
            BitSet::new(row_count, rows)
        };
        (0..=FOLD_COUNT).map(build_mask).collect()
    }

    /// Returns the log density of the levels of `row`, under the correlations that omit its fold.
    pub fn compute_oob_log_density(&self, factor: &GaussianFactor, row: usize) -> f64 {
        let axis = &factor.lattice.axis;
        let conditions = self.level_ranges.iter().enumerate().filter_map(|(axis_index, ranges)| {
            let mut bin_masses = vec![0.0; axis.bin_count()];
            add_uniform_mass(axis, ranges[row], 1.0, &mut bin_masses);
            LevelCondition::new(axis_index, axis, &bin_masses)
        });
        GaussianPosterior::new(factor, self.get_oob_matrix_index(row))
            .apply_conditions(conditions.collect(), MAX_GAIN_PARTICLES)
    }

    fn get_oob_matrix_index(&self, row: usize) -> usize {
        usize::from(self.folds[row]) + 1
    }

    /// Returns the correlation matrix of all rows, and then that without each fold.
    fn estimate_correlations(&self) -> Vec<Vec<f64>> {
        let (folds, size) = (self.compute_fold_moments(), self.level_ranges.len());
        let decompose = |omitted_fold: Option<usize>| {
            let included = folds.iter().enumerate().filter(|&(fold, _)| Some(fold) != omitted_fold);
            let sum_entry = |index| included.clone().map(|(_, fold)| fold.products[index]).sum();
            SymmetricEigen::new((0..size * size).map(sum_entry).collect(), size)
        };
        let omitted_folds = std::iter::once(None).chain((0..FOLD_COUNT).map(Some));
        let decompositions: Vec<_> = omitted_folds.map(decompose).collect();
        let values = cross_validate_eigenvalues(&decompositions[1..], &folds);
        let build_correlations = |eigen: SymmetricEigen| {
            let covariance = SymmetricEigen { values: values.clone(), ..eigen }.build_matrix();
            let get_std = |axis_index: usize| covariance[axis_index * (size + 1)].sqrt();
            let normalize =
                |index: usize| covariance[index] / (get_std(index / size) * get_std(index % size));
            (0..size * size).map(normalize).collect()
        };
        decompositions.into_iter().map(build_correlations).collect()
    }

    /// Returns each fold's moments of the latent scores.
    fn compute_fold_moments(&self) -> Vec<FoldMoments> {
        let scores: Vec<_> =
            self.level_ranges.iter().map(|ranges| NormalScores::new(ranges, self.sample)).collect();
        let (size, total_weight) = (scores.len(), self.sample.compute_total_weight());
        let weights: Vec<f64> =
            (0..self.folds.len()).map(|row| self.sample.get_weight(row) / total_weight).collect();
        let sum_by_fold = |get_value: &dyn Fn(usize) -> f64| {
            let mut sums = [0.0; FOLD_COUNT];
            for (row, (&fold, weight)) in self.folds.iter().zip(&weights).enumerate() {
                sums[usize::from(fold)] += weight * get_value(row);
            }
            sums
        };
        let mut folds = sum_by_fold(&|_| 1.0)
            .map(|weight| FoldMoments { weight, products: vec![0.0; size * size] });
        for (index, first) in scores.iter().enumerate() {
            for (other, second) in scores[..=index].iter().enumerate() {
                let sums = sum_by_fold(&|row| first.values[row] * second.values[row]);
                let correlation: f64 = sums.iter().sum();
                let scale = if other < index {
                    first.compute_disattenuation(second, correlation)
                } else {
                    1.0
                };
                for (fold, sum) in folds.iter_mut().zip(sums) {
                    // The latent score of a constant outcome still has variance 1.
                    let is_constant = other == index && correlation == 0.0;
                    let product = if is_constant { fold.weight } else { scale * sum };
                    fold.products[index * size + other] = product;
                    fold.products[other * size + index] = product;
                }
            }
        }
        folds.into()
    }
}

impl GaussianFactor {
    /// Shrinks correlations from `row_count` rows toward those of `fitted`, a factor on the same
    /// outcomes and lattice, by how significantly their Fisher transforms differ.
    pub fn shrink_toward(&mut self, fitted: &Self, row_count: usize) {
        // This inverts the rule of succession in `fit_factor`.
        let fitted_weight = (1.0 / fitted.independence_weight).round() - 2.0;
        let new_weight = row_count as f64;
        let pooling =
            Pooling { fitted_weight, new_weight, new_row_count: row_count, design_effect: 1.0 };
        if pooling.replaces_fit() {
            return;
        }
        let (size, entries) =
            (self.outcomes.len(), self.correlations[0].iter().zip(&fitted.correlations[0]));
        let squared_distance: f64 =
            (entries.enumerate().filter(|(index, _)| index % (size + 1) != 0))
                .map(|(_, (&new, &old))| (libm::atanh(new) - libm::atanh(old)).powi(2))
                .sum();
        let fraction =
            pooling.shrink_change(new_weight * squared_distance / (size * (size - 1)) as f64);
        for (matrix, fitted_matrix) in
            self.correlations.iter_mut().zip(fitted.correlations.iter().cycle())
        {
            for (new, old) in matrix.iter_mut().zip(fitted_matrix) {
                *new = old + fraction * (*new - old);
            }
        }
        self.independence_weight = 1.0 / (new_weight / fraction + 2.0);
    }
}

/// Returns, for each rank, the variance of the `folds` along the eigenvector of that rank in
/// `decompositions`, each of which omits the corresponding fold. All results are positive.
fn cross_validate_eigenvalues(
    decompositions: &[SymmetricEigen],
    folds: &[FoldMoments],
) -> Vec<f64> {
    let size = decompositions[0].values.len();
    let estimate_eigenvalue = |rank: usize| {
        let project_fold = |(eigen, fold): (&SymmetricEigen, &FoldMoments)| -> f64 {
            let (vector, entries) = (&eigen.vectors[rank], fold.products.iter().enumerate());
            entries.map(|(index, value)| value * vector[index / size] * vector[index % size]).sum()
        };
        let sums: Vec<f64> = decompositions.iter().zip(folds).map(project_fold).collect();
        let variance: f64 = sums.iter().sum();
        let deviations = sums.iter().zip(folds).map(|(sum, fold)| sum - variance * fold.weight);
        let std_error = deviations.map(|deviation| deviation * deviation).sum::<f64>().sqrt();
        (variance, std_error)
    };
    let estimates: Vec<(f64, f64)> = (0..size).map(estimate_eigenvalue).collect();
    // Pairwise latent correlations need not be positive definite. A negative variance shows the
    // size of their error, and no variance is taken to be smaller than its error.
    let floor = estimates.iter().fold(f64::EPSILON, |floor, (variance, _)| floor.max(-variance));
    estimates.iter().map(|(variance, std_error)| variance.max(*std_error).max(floor)).collect()
}
