//! The expected products of functions of a Gaussian factor's levels, for covariances.

use super::GaussianPosterior;
use super::lattice::HermiteSeries;

impl GaussianPosterior<'_> {
    /// Returns E[gᵢ · gⱼ] at `[i][j]`, for each j < i. The function gᵢ depends on the bin of axis
    /// `axis_indices[i]`, which is not conditioned on, and has the values `bin_values[i]`.
    pub fn compute_cross_moments(
        &self,
        axis_indices: &[usize],
        bin_values: &[Vec<f64>],
    ) -> Vec<Vec<f64>> {
        let lattice = self.lattice;
        let compute_uniform_mean = |values: &Vec<f64>| -> f64 {
            lattice.get_all_bins().map(|bin| lattice.axis.get_bin_volume(bin) * values[bin]).sum()
        };
        let uniform_means: Vec<f64> = bin_values.iter().map(compute_uniform_mean).collect();
        let build_independent_row = |index: usize| -> Vec<f64> {
            let weighted_mean = self.independence_weight * uniform_means[index];
            uniform_means[..index].iter().map(|other| weighted_mean * other).collect()
        };
        let mut moments: Vec<_> = (0..axis_indices.len()).map(build_independent_row).collect();

        for (weight, score_means) in self.iter_particles() {
            let expansions: Vec<_> = std::iter::zip(axis_indices, bin_values)
                .map(|(&axis, values)| self.expand_function(axis, score_means[axis], values))
                .collect();
            for (index, (mean, series)) in expansions.iter().enumerate() {
                for (other, (other_mean, other_series)) in expansions[..index].iter().enumerate() {
                    let correlation =
                        self.get_correlation(axis_indices[index], axis_indices[other]);
                    let covariance = series.compute_covariance(other_series, correlation);
                    moments[index][other] += weight * (mean * other_mean + covariance);
                }
            }
        }
        moments
    }

    fn get_correlation(&self, axis_index: usize, other_index: usize) -> f64 {
        let covariance = self.covariance[axis_index * self.axis_count + other_index];
        covariance / (self.get_std(axis_index) * self.get_std(other_index))
    }

    /// Returns the mean and the Hermite series of the function with `bin_values`, in a particle
    /// whose score on `axis_index` has the mean `score_mean`.
    fn expand_function(
        &self,
        axis_index: usize,
        score_mean: f64,
        bin_values: &[f64],
    ) -> (f64, HermiteSeries) {
        let (lattice, std) = (self.lattice, self.get_std(axis_index));
        let probabilities = lattice.iter_probabilities(score_mean, std, lattice.get_all_bins());
        let mean: f64 =
            probabilities.clone().map(|(bin, probability)| probability * bin_values[bin]).sum();
        let terms = probabilities.map(|(bin, probability)| {
            ((lattice.get_score(bin) - score_mean) / std, probability * (bin_values[bin] - mean))
        });
        (mean, HermiteSeries::from_weighted_points(terms))
    }
}
