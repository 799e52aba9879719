//! The normal scores of one outcome's training rows.
//!
//! An integer or an atom gives only a range of the latent score Z. Its observed score is then
//! S = E[Z | range], and observed scores are less correlated than latent ones. This module measures
//! that attenuation, so that estimation can undo it, as a polychoric correlation does.

use super::ScoreLattice;
use super::lattice::HermiteSeries;
use crate::data::Sample;
use crate::joint::copula::add_uniform_mass;

/// An outcome whose observed scores have less variance is treated as constant.
const MIN_SCORE_VARIANCE: f64 = 1e-3;
const BISECTION_STEPS: usize = 40;
/// The attenuation of a correlation nearer to 0 is evaluated here, which avoids 0 / 0.
const MIN_CORRELATION: f64 = 1e-4;

pub(super) struct NormalScores {
    /// Each row's observed score, standardized; all 0 if the outcome is constant.
    pub values: Vec<f64>,
    /// The standardized observed score as a function of the latent one.
    series: HermiteSeries,
}

impl NormalScores {
    /// `level_ranges` has the range of the quantile level in each row of `sample`.
    pub fn new(level_ranges: &[[f64; 2]], sample: &Sample) -> Self {
        let lattice = ScoreLattice::from_min_eigenvalue(0.0);
        let total_weight = sample.compute_total_weight();
        let get_weight = |row: usize| sample.get_weight(row) / total_weight;
        let mut bin_masses = vec![0.0; lattice.axis.bin_count()];
        // For each bin, E[(S − Z) · 1(Z in bin)].
        let mut residuals = bin_masses.clone();
        let mut values = Vec::with_capacity(level_ranges.len());
        for (row, &range) in level_ranges.iter().enumerate() {
            let bins = add_uniform_mass(&lattice.axis, range, 1.0, &mut bin_masses);
            let score: f64 = bins.clone().map(|bin| bin_masses[bin] * lattice.get_score(bin)).sum();
            for bin in bins {
                let mass = get_weight(row) * std::mem::take(&mut bin_masses[bin]);
                residuals[bin] += mass * (score - lattice.get_score(bin));
            }
            values.push(score);
        }
        // S = Z + (S − Z), and Z is the Hermite polynomial of degree 1. Only the second term is
        // estimated, so a continuous outcome has no sampling error.
        let points = lattice.get_all_bins().map(|bin| (lattice.get_score(bin), residuals[bin]));
        let mut series = HermiteSeries::from_weighted_points(points);
        series.0[0] += 1.0;

        let mean: f64 = values.iter().enumerate().map(|(row, value)| get_weight(row) * value).sum();
        values.iter_mut().for_each(|value| *value -= mean);
        let variance: f64 =
            values.iter().enumerate().map(|(row, value)| get_weight(row) * value * value).sum();
        // The first coefficient, E[S · Z], is the variance of S under the marginal model.
        let model_variance = series.0[0];
        if variance > MIN_SCORE_VARIANCE && model_variance > MIN_SCORE_VARIANCE {
            values.iter_mut().for_each(|value| *value /= variance.sqrt());
            series.0.iter_mut().for_each(|value| *value /= model_variance.sqrt());
        } else {
            values.fill(0.0);
        }
        Self { values, series }
    }

    /// Returns the ratio of the latent correlation with `other` to `observed_correlation`.
    pub fn compute_disattenuation(&self, other: &Self, observed_correlation: f64) -> f64 {
        let target = observed_correlation.abs().max(MIN_CORRELATION).copysign(observed_correlation);
        let (mut low, mut high) = (-1.0f64, 1.0);
        for _ in 0..BISECTION_STEPS {
            let middle = low.midpoint(high);
            if self.series.compute_covariance(&other.series, middle) < target {
                low = middle;
            } else {
                high = middle;
            }
        }
        low.midpoint(high) / target
    }
}
