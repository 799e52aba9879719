//! The distribution of a Gaussian factor's levels, given conditions on some of them.
//!
//! It is a mixture of *particles*. A particle fixes the bin of each conditioned outcome, and the
//! other scores are normal given those bins, with a covariance that all particles share. A
//! continuous value has one bin, so one particle is exact. An integer, an atom or an interval has
//! several, and the combinations are enumerated up to a limit. Beyond it they are resampled, which
//! is sequential Monte Carlo with a fixed seed.

use std::ops::Range;

use super::{GaussianFactor, ScoreLattice};
use crate::base::rng::{Rng, StreamKey};
use crate::density::OutcomeAxis;

/// The maximum number of particles for a density, and for given values.
pub(crate) const MAX_POINT_PARTICLES: usize = 256;
/// The maximum number of particles for the probability of a box.
pub(crate) const MAX_BOX_PARTICLES: usize = 2048;
/// A condition that changes the distribution of its level by less than this is ignored.
const MIN_CONDITION_DISTANCE: f64 = 1e-13;
/// Keeps every likelihood positive.
const MIN_INDEPENDENCE_WEIGHT: f64 = 1e-300;

/// The evidence that a condition on one outcome gives about its level.
pub(crate) struct LevelCondition {
    axis_index: usize,
    bins: Range<usize>,
    /// For each of `bins`, P(bin | condition) / P(bin).
    likelihood_ratios: Vec<f64>,
}

impl LevelCondition {
    /// `bin_masses` are P(bin | condition) for the bins of `axis`. Returns `None` if they carry no
    /// evidence.
    pub fn new(axis_index: usize, axis: &OutcomeAxis, bin_masses: &[f64]) -> Option<Self> {
        let start = bin_masses.iter().position(|&mass| mass > 0.0)?;
        let bins = start..bin_masses.iter().rposition(|&mass| mass > 0.0)? + 1;
        let is_changed = |bin: usize| {
            (bin_masses[bin] - axis.get_bin_volume(bin)).abs() > MIN_CONDITION_DISTANCE
        };
        let ratios = bins.clone().map(|bin| bin_masses[bin] / axis.get_bin_volume(bin));
        let condition = Self { axis_index, bins, likelihood_ratios: ratios.collect() };
        (0..bin_masses.len()).any(is_changed).then_some(condition)
    }
}

pub(crate) struct GaussianPosterior<'a> {
    pub(super) lattice: &'a ScoreLattice,
    pub(super) axis_count: usize,
    /// Of the scores within any particle, row-major.
    pub(super) covariance: Vec<f64>,
    /// Each particle's means of the scores, row-major.
    particle_means: Vec<f64>,
    /// Together with `independence_weight`, they sum to 1.
    particle_weights: Vec<f64>,
    pub(super) independence_weight: f64,
}

/// A particle, with the bin of one more outcome.
#[derive(Clone, Copy)]
struct ChildParticle {
    parent: usize,
    bin: usize,
    weight: f64,
}

impl<'a> GaussianPosterior<'a> {
    /// Returns the distribution without conditions, under one of the factor's correlation matrices.
    pub(super) fn new(factor: &'a GaussianFactor, matrix_index: usize) -> Self {
        let axis_count = factor.outcomes.len();
        Self {
            lattice: &factor.lattice,
            axis_count,
            covariance: factor.correlations[matrix_index].clone(),
            particle_means: vec![0.0; axis_count],
            particle_weights: vec![1.0 - factor.independence_weight],
            independence_weight: factor.independence_weight,
        }
    }

    /// Conditions on `conditions`, whose axes must be distinct and not yet conditioned on. Returns
    /// the log of their joint likelihood divided by the product of their marginal likelihoods.
    pub fn apply_conditions(
        &mut self,
        mut conditions: Vec<LevelCondition>,
        max_particles: usize,
    ) -> f64 {
        // Narrow conditions go first, since they add the fewest particles.
        conditions.sort_by_key(|condition| (condition.bins.len(), condition.axis_index));
        conditions.iter().map(|condition| self.apply_condition(condition, max_particles)).sum()
    }

    fn apply_condition(&mut self, condition: &LevelCondition, max_particles: usize) -> f64 {
        let LevelCondition { axis_index, ref bins, ref likelihood_ratios } = *condition;
        let step =
            ConditioningStep::eliminate_axis(&mut self.covariance, self.axis_count, axis_index);
        let mut children = vec![];
        for (parent, (weight, means)) in self.iter_particles().enumerate() {
            let probabilities =
                self.lattice.iter_probabilities(means[axis_index], step.std, bins.clone());
            children.extend(probabilities.map(|(bin, probability)| {
                let weight = weight * probability * likelihood_ratios[bin - bins.start];
                ChildParticle { parent, bin, weight }
            }));
        }
        children.retain(|child| child.weight > 0.0);
        let child_weight: f64 = children.iter().map(|child| child.weight).sum();
        if children.len() > max_particles {
            let mut rng = Rng::new(0, StreamKey::CopulaResampling, axis_index as u64);
            resample_children(&mut children, child_weight, max_particles, &mut rng);
        }

        let mut means = Vec::with_capacity(children.len() * self.axis_count);
        for child in &children {
            let start = means.len();
            means.extend(&self.particle_means[child.parent * self.axis_count..][..self.axis_count]);
            step.update_means(&mut means[start..], self.lattice.get_score(child.bin));
        }
        // Under independence the likelihood ratio of a condition is 1.
        let total = child_weight + self.independence_weight;
        self.particle_means = means;
        self.particle_weights = children.iter().map(|child| child.weight / total).collect();
        self.independence_weight = (self.independence_weight / total).max(MIN_INDEPENDENCE_WEIGHT);
        libm::log(total)
    }

    /// Returns each particle's weight and means.
    pub(super) fn iter_particles(&self) -> impl Iterator<Item = (f64, &[f64])> {
        self.particle_weights.iter().copied().zip(self.particle_means.chunks_exact(self.axis_count))
    }

    pub(super) fn get_std(&self, axis_index: usize) -> f64 {
        self.covariance[axis_index * (self.axis_count + 1)].sqrt()
    }

    /// Returns the probability of each bin of an axis that is not conditioned on.
    pub fn compute_bin_masses(&self, axis_index: usize) -> Vec<f64> {
        let (lattice, std) = (self.lattice, self.get_std(axis_index));
        let volumes = lattice.get_all_bins().map(|bin| lattice.axis.get_bin_volume(bin));
        let mut masses: Vec<f64> =
            volumes.map(|volume| volume * self.independence_weight).collect();
        for (weight, means) in self.iter_particles() {
            lattice
                .iter_probabilities(means[axis_index], std, lattice.get_all_bins())
                .for_each(|(bin, probability)| masses[bin] += weight * probability);
        }
        masses
    }
}

/// Stratified resampling: draws one child from each of `count` equal parts of `total_weight`, and
/// keeps the children that were drawn. Each child's weight is unchanged in expectation.
fn resample_children(
    children: &mut Vec<ChildParticle>,
    total_weight: f64,
    count: usize,
    rng: &mut Rng,
) {
    let stratum_weight = total_weight / count as f64;
    let points = (0..count).map(|stratum| (stratum as f64 + rng.next_uniform()) * stratum_weight);
    let (mut points, mut cumulative_weight) = (points.peekable(), 0.0);
    children.retain_mut(|child| {
        cumulative_weight += std::mem::take(&mut child.weight);
        while points.next_if(|&point| point <= cumulative_weight).is_some() {
            child.weight += stratum_weight;
        }
        child.weight > 0.0
    });
}

/// The linear regression of all scores on the score of one axis.
struct ConditioningStep {
    axis_index: usize,
    /// The standard deviation of that score.
    std: f64,
    slopes: Vec<f64>,
}

impl ConditioningStep {
    /// Replaces `covariance` by the conditional covariance given the score of `axis_index`.
    fn eliminate_axis(covariance: &mut [f64], axis_count: usize, axis_index: usize) -> Self {
        let pivot_row = covariance[axis_index * axis_count..][..axis_count].to_vec();
        let variance = pivot_row[axis_index];
        let slopes: Vec<f64> = pivot_row.iter().map(|value| value / variance).collect();
        for (row, slope) in covariance.chunks_exact_mut(axis_count).zip(&slopes) {
            row.iter_mut().zip(&pivot_row).for_each(|(value, pivot)| *value -= slope * pivot);
        }
        Self { axis_index, std: variance.sqrt(), slopes }
    }

    /// Replaces `means` by the conditional means given `score`.
    fn update_means(&self, means: &mut [f64], score: f64) {
        let residual = score - means[self.axis_index];
        means.iter_mut().zip(&self.slopes).for_each(|(mean, slope)| *mean += slope * residual);
    }
}

/// Draws from a [`GaussianPosterior`]: first a particle, then one bin after the other.
pub(crate) struct GaussianSampler<'a> {
    posterior: &'a GaussianPosterior<'a>,
    steps: Vec<ConditioningStep>,
}

impl<'a> GaussianSampler<'a> {
    /// Prepares draws of `axis_indices`, which must not be conditioned on.
    pub fn new(
        posterior: &'a GaussianPosterior,
        axis_indices: impl Iterator<Item = usize>,
    ) -> Self {
        let mut covariance = posterior.covariance.clone();
        let eliminate_axis = |axis_index| {
            ConditioningStep::eliminate_axis(&mut covariance, posterior.axis_count, axis_index)
        };
        Self { posterior, steps: axis_indices.map(eliminate_axis).collect() }
    }

    /// Calls `set_bins(axis_index, bins)` for each axis. The drawn level is uniform on those bins.
    pub fn draw_bins(&self, rng: &mut Rng, mut set_bins: impl FnMut(usize, Range<usize>)) {
        let lattice = self.posterior.lattice;
        let particles = self.posterior.iter_particles().map(|(weight, means)| (means, weight));
        let Some(means) = draw_item(particles, rng) else {
            self.steps.iter().for_each(|step| set_bins(step.axis_index, lattice.get_all_bins()));
            return;
        };
        let mut means = means.to_vec();
        for step in &self.steps {
            let probabilities = lattice.iter_probabilities(
                means[step.axis_index],
                step.std,
                lattice.get_all_bins(),
            );
            let bin = draw_item(probabilities.clone(), rng)
                .or_else(|| probabilities.last().map(|(bin, _)| bin))
                .unwrap_or_default();
            step.update_means(&mut means, lattice.get_score(bin));
            set_bins(step.axis_index, bin..bin + 1);
        }
    }
}

/// Draws one of the `(item, probability)` pairs, or `None` with the remaining probability.
fn draw_item<T>(mut items: impl Iterator<Item = (T, f64)>, rng: &mut Rng) -> Option<T> {
    let mut remainder = rng.next_uniform();
    items.find_map(|(item, probability)| {
        remainder -= probability;
        (remainder < 0.0).then_some(item)
    })
}
