//! Means and covariances of a joint distribution.
//!
//! Within a leaf the outcomes are independent, and each one's moments are integrals of its marginal
//! quantile function over the leaf's levels. Mixing over leaves and class combinations is exact.
//! A Gaussian factor mixes the same integrals over its bins.

use super::JointDistribution;
use super::row::{CombinationState, FactorState, JointRowDistribution};
use crate::density::OutcomeAxis;
use crate::distribution::{Query, RowDistribution, Segment};
use crate::joint::copula::{GaussianPosterior, WeightedLeaf, sum_selected_bins};
use crate::joint::{Copula, CopulaFactor, ForestFactor};
use crate::{Result, Run};

impl JointDistribution {
    /// Returns each row's means of the numeric outcomes, row-major.
    pub fn mean(&self, run: &Run) -> Result<Vec<f64>> {
        let outcomes = self.list_free_numeric_outcomes();
        if self.has_marginal_means() {
            let columns = (outcomes.iter())
                .map(|&outcome| self.marginals[outcome][0].query(Query::Mean, run))
                .collect::<Result<Vec<_>>>()?;
            let get_row = |row: usize| columns.iter().map(move |column| column[row]);
            return Ok((0..self.len()).flat_map(get_row).collect());
        }
        self.evaluate_rows(outcomes.len(), run, |distribution, means| {
            distribution.compute_moments(&outcomes, means, &mut []);
            Ok(())
        })
    }

    /// Returns each row's covariance matrix of the numeric outcomes, row-major.
    pub fn cov(&self, run: &Run) -> Result<Vec<f64>> {
        let outcomes = self.list_free_numeric_outcomes();
        self.evaluate_rows(outcomes.len().pow(2), run, |distribution, covariance| {
            distribution.compute_moments(&outcomes, &mut vec![0.0; outcomes.len()], covariance);
            Ok(())
        })
    }

    /// Whether each mean is that of the outcome's only marginal. Until a value is given, the levels
    /// of a Gaussian copula are uniform, whereas those of a forest are so only approximately.
    fn has_marginal_means(&self) -> bool {
        let is_uniform = |factor: &CopulaFactor| matches!(factor, CopulaFactor::Gaussian(factor) if factor.uses_marginal_means);
        self.layout.conditioning_outcomes.is_empty()
            && self.given_values.iter().all(Option::is_none)
            && self.copulas.iter().flat_map(|copula| &copula.factors).all(is_uniform)
    }

    fn list_free_numeric_outcomes(&self) -> Vec<usize> {
        let outcomes = self.list_free_outcomes().into_iter();
        outcomes.filter(|&outcome| self.layout.class_count(outcome) == 0).collect()
    }
}

impl JointRowDistribution<'_> {
    /// Writes the means of the numeric `outcomes` and, unless `covariance` is empty, their
    /// covariance matrix. Both outputs must start as zeros.
    fn compute_moments(&mut self, outcomes: &[usize], means: &mut [f64], covariance: &mut [f64]) {
        self.load_possible_combinations();
        let origins = self.find_origins(outcomes);
        let mut accumulator = MomentAccumulator {
            outcomes,
            origins: &origins,
            means,
            second_moments: covariance,
            partial_moments: vec![PartialMoments::default(); outcomes.len()],
            leaf_means: vec![0.0; outcomes.len()],
            combination_means: vec![0.0; outcomes.len()],
            factor_indices: vec![0; outcomes.len()],
        };
        for (_, state) in self.iter_possible_combinations() {
            accumulator.add_combination(self.get_copula(), state);
        }
        convert_to_covariance(covariance, means);
        for (variance, &outcome) in covariance.iter_mut().step_by(outcomes.len() + 1).zip(outcomes)
        {
            let mut states = self.iter_possible_combinations().map(|(_, state)| state);
            if states.any(|state| state.marginals[outcome].has_infinite_variance()) {
                *variance = f64::INFINITY;
            }
        }
        means.iter_mut().zip(origins).for_each(|(mean, origin)| *mean += origin);
    }

    /// Returns the medians of `outcomes` in the most probable combination. Taking moments about
    /// them avoids cancellation when the values are far from 0.
    fn find_origins(&self, outcomes: &[usize]) -> Vec<f64> {
        let states = self.iter_possible_combinations().map(|(_, state)| state);
        let most_probable = states.max_by(|a, b| a.probability.total_cmp(&b.probability));
        let compute_median = |&outcome: &usize| {
            most_probable.map_or(0.0, |state| state.marginals[outcome].quantile(0.5))
        };
        outcomes.iter().map(compute_median).collect()
    }
}

/// Accumulates one row's moments about `origins`. Every list is indexed like `outcomes`.
struct MomentAccumulator<'a> {
    outcomes: &'a [usize],
    origins: &'a [f64],
    means: &'a mut [f64],
    /// A square matrix of which the lower triangle is written; empty if only means are required.
    second_moments: &'a mut [f64],
    // The rest is scratch space for the current combination.
    partial_moments: Vec<PartialMoments>,
    leaf_means: Vec<f64>,
    combination_means: Vec<f64>,
    factor_indices: Vec<usize>,
}

impl MomentAccumulator<'_> {
    fn add_combination(&mut self, copula: &Copula, state: &CombinationState) {
        self.combination_means.fill(0.0);
        for (factor_index, factor) in copula.factors.iter().enumerate() {
            self.add_factor(factor_index, factor, state);
        }
        // Given the combination, outcomes in different factors are independent.
        let (means, factor_indices) = (&self.combination_means, &self.factor_indices);
        for (index, matrix_row) in self.second_moments.chunks_exact_mut(means.len()).enumerate() {
            for other in (0..index).filter(|&other| factor_indices[other] != factor_indices[index])
            {
                matrix_row[other] += state.probability * means[index] * means[other];
            }
        }
        self.means.iter_mut().zip(means).for_each(|(sum, mean)| *sum += state.probability * mean);
    }

    /// Adds the means of the outcomes in `factor`, and the second moments among them.
    fn add_factor(&mut self, factor_index: usize, factor: &CopulaFactor, state: &CombinationState) {
        let (outcomes, count) = (self.outcomes, self.outcomes.len());
        // For each of these outcomes, its index in `outcomes` and its axis index.
        let members: Vec<(usize, usize)> = (0..count)
            .filter_map(|index| Some((index, factor.find_axis_index(outcomes[index])?)))
            .collect();
        for &(index, axis_index) in &members {
            let (marginal, axis) = (&state.marginals[outcomes[index]], factor.get_axis(axis_index));
            let (moments, origin) = (&mut self.partial_moments[index], self.origins[index]);
            match self.second_moments.is_empty() {
                true => moments.integrate_quantiles::<false>(marginal, axis, origin),
                false => moments.integrate_quantiles::<true>(marginal, axis, origin),
            }
            self.factor_indices[index] = factor_index;
        }
        match &state.factors[factor_index] {
            FactorState::Forest(forest, leaves) => {
                self.add_leaves(forest, leaves, &members, state.probability)
            }
            FactorState::Gaussian(posterior) => {
                self.add_gaussian(posterior, factor.get_axis(0), &members, state.probability)
            }
        }
    }

    /// Adds the moments of `members` in a class combination of `probability`. All have the same `axis`.
    fn add_gaussian(
        &mut self,
        posterior: &GaussianPosterior,
        axis: &OutcomeAxis,
        members: &[(usize, usize)],
        probability: f64,
    ) {
        let count = self.outcomes.len();
        let average_by_bin = |integrals: &[f64]| -> Vec<f64> {
            let bins = integrals.windows(2).enumerate();
            bins.map(|(bin, ends)| (ends[1] - ends[0]) / axis.get_bin_volume(bin)).collect()
        };
        let mut bin_means = vec![];
        for &(index, axis_index) in members {
            let masses = posterior.compute_bin_masses(axis_index);
            let compute_mean = |values: &[f64]| {
                values.iter().zip(&masses).map(|(value, mass)| value * mass).sum::<f64>()
            };
            let PartialMoments { first, second } = &self.partial_moments[index];
            let means = average_by_bin(first);
            self.combination_means[index] = compute_mean(&means);
            if let Some(moment) = self.second_moments.get_mut(index * (count + 1)) {
                *moment += probability * compute_mean(&average_by_bin(second));
            }
            bin_means.push(means);
        }
        if self.second_moments.is_empty() {
            return;
        }
        let axis_indices: Vec<usize> = members.iter().map(|&(_, axis_index)| axis_index).collect();
        let cross_moments = posterior.compute_cross_moments(&axis_indices, &bin_means);
        for (&(index, _), moments) in members.iter().zip(cross_moments) {
            for (&(other, _), moment) in members.iter().zip(moments) {
                self.second_moments[index * count + other] += probability * moment;
            }
        }
    }

    /// Adds the moments of `members` in a class combination of `combination_probability`.
    fn add_leaves(
        &mut self,
        factor: &ForestFactor,
        leaves: &[WeightedLeaf],
        members: &[(usize, usize)],
        combination_probability: f64,
    ) {
        let count = self.outcomes.len();
        let (table, leaf_means) = (factor.get_node_table(), &mut self.leaf_means[..]);
        for leaf in leaves {
            let probability = combination_probability * leaf.mass;
            for (position, &(index, axis_index)) in members.iter().enumerate() {
                let selection = table.get_selection(leaf.node, axis_index);
                let volume = factor.axes()[axis_index].compute_volume(selection);
                let PartialMoments { first, second } = &self.partial_moments[index];
                leaf_means[index] = sum_selected_bins(selection, first) / volume;
                self.combination_means[index] += leaf.mass * leaf_means[index];
                if let Some(matrix_row) =
                    self.second_moments.get_mut(index * count..(index + 1) * count)
                {
                    matrix_row[index] +=
                        probability * sum_selected_bins(selection, second) / volume;
                    for &(other, _) in &members[..position] {
                        matrix_row[other] += probability * leaf_means[index] * leaf_means[other];
                    }
                }
            }
        }
    }
}

/// Converts the second moments in the lower triangle of `matrix` to the full covariance matrix.
fn convert_to_covariance(matrix: &mut [f64], means: &[f64]) {
    let count = means.len();
    for row in 0..matrix.len() / count {
        for column in 0..=row {
            let covariance = matrix[row * count + column] - means[row] * means[column];
            let covariance = if column == row { covariance.max(0.0) } else { covariance };
            matrix[row * count + column] = covariance;
            matrix[column * count + row] = covariance;
        }
    }
}

/// ∫ (Q − origin) and ∫ (Q − origin)² from level 0 to each bin edge of an axis, where Q is a
/// marginal's quantile function.
#[derive(Clone, Default)]
struct PartialMoments {
    first: Vec<f64>,
    second: Vec<f64>,
}

impl PartialMoments {
    /// Leaves `second` empty unless `HAS_SECOND`.
    fn integrate_quantiles<const HAS_SECOND: bool>(
        &mut self,
        marginal: &RowDistribution,
        axis: &OutcomeAxis,
        origin: f64,
    ) {
        let edges = &axis.cumulative_volumes()[..axis.bin_count()];
        self.first.resize(edges.len() + 1, 0.0);
        self.second.resize(if HAS_SECOND { edges.len() + 1 } else { 0 }, 0.0);
        let (firsts, seconds) = (&mut self.first[..], &mut self.second[..]);
        let (step, mut sums, mut edge_index) = (marginal.support.step(), [0.0; 2], 0);
        let segments = marginal.segments.iter().zip(&marginal.cumulative_masses);
        for (Segment { low, high, mass }, mass_below) in segments {
            let integrate_to = |fraction: f64| {
                let [first, second] = integrate_segment(low - origin, high - low, fraction, step);
                [sums[0] + mass * first, if HAS_SECOND { sums[1] + mass * second } else { 0.0 }]
            };
            while let Some(edge) = edges.get(edge_index).filter(|&&edge| edge < mass_below + mass) {
                let [first, second] = integrate_to(((edge - mass_below) / mass).clamp(0.0, 1.0));
                firsts[edge_index] = first;
                if HAS_SECOND {
                    seconds[edge_index] = second;
                }
                edge_index += 1;
            }
            sums = integrate_to(1.0);
        }
        firsts[edge_index..].fill(sums[0]);
        seconds.iter_mut().skip(edge_index).for_each(|second| *second = sums[1]);
    }
}

/// Returns ∫ Q and ∫ Q² over the lowest `fraction` of a uniform segment of mass 1. `step` is that of
/// the outcome's lattice, or 0.
#[inline(always)]
fn integrate_segment(low: f64, width: f64, fraction: f64, step: f64) -> [f64; 2] {
    let length = fraction * width;
    if step == 0.0 {
        let mean = low + length / 2.0;
        return [fraction * mean, fraction * (mean * mean + length * length / 12.0)];
    }
    // In units of the step, the length covers `count` values, and `remainder` of the next one.
    let [low, width, length] = [low, width, length].map(|distance| distance / step);
    let (count, remainder) = (length.floor(), length.fract());
    let (mean, next) = (low + count / 2.0, low + count + 0.5);
    let sum_of_squares = count * (mean * mean + (count * count - 1.0) / 12.0);
    let first = (count * mean + remainder * next) / width;
    [step * first, step * step * ((sum_of_squares + remainder * next * next) / width)]
}
