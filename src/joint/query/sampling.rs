//! Random draws from a joint distribution, and the energy score that is estimated from them.

use std::borrow::Cow;

use super::JointDistribution;
use super::row::{FactorState, JointRowDistribution};
use crate::base::error::{bail, ensure};
use crate::base::rng::{Rng, StreamKey};
use crate::density::{BinSelection, OutcomeAxis};
use crate::distribution::get_broadcast_value;
use crate::joint::copula::{GaussianSampler, WeightedLeaf};
use crate::joint::{CopulaFactor, ForestFactor};
use crate::{Result, Run, limits};

/// The energy score pairs each draw with at most this many others.
const MAX_PAIRS_PER_DRAW: usize = 8;
const DRAWS_PER_CANCELLATION_CHECK: usize = 1 << 16;

impl JointDistribution {
    /// Returns `size` draws for each row, indexed by row, draw and outcome. Outcomes that are given
    /// are omitted, and a class is its index.
    pub fn sample(&self, size: usize, seed: u64, run: &Run) -> Result<Vec<f64>> {
        let outcomes = self.list_free_outcomes();
        self.evaluate_rows(size.saturating_mul(outcomes.len()), run, |distribution, output| {
            distribution.draw_samples(&outcomes, seed, output, run)
        })
    }

    /// Returns an unbiased estimate from `size` draws of each row's energy score at `values`,
    /// E‖Y − y‖ − ½ E‖Y − Y′‖. Every outcome must be numeric.
    pub fn energy_score(
        &self,
        values: &[(&str, &[f64])],
        size: usize,
        seed: u64,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let (point, outcomes) = (self.resolve_point(values)?, self.list_free_outcomes());
        if let Some(variable) = self.variables().iter().find(|variable| variable.is_categorical()) {
            let name = &variable.name;
            bail!(Input, "the energy score requires numeric outcomes, but {name} is categorical");
        }
        ensure!(size > 1, Input, "the energy score needs at least 2 draws, not {size}");
        self.evaluate_rows(1, run, |distribution, output| {
            let mut draws = limits::allocate_result(size, outcomes.len())?;
            distribution.draw_samples(&outcomes, seed, &mut draws, run)?;
            let y: Vec<f64> = point
                .iter()
                .map(|(_, values)| get_broadcast_value(values, distribution.row))
                .collect();
            output[0] = estimate_energy_score(&draws, &y);
            Ok(())
        })
    }
}

/// Estimates the energy score at `y` from at least two row-major `draws`.
fn estimate_energy_score(draws: &[f64], y: &[f64]) -> f64 {
    let compute_distance =
        |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>().sqrt();
    let draws = draws.chunks_exact(y.len());
    let (draw_count, lag_count) = (draws.len(), MAX_PAIRS_PER_DRAW.min(draws.len() - 1));
    let sum_lagged_distances = |lag: usize| -> f64 {
        let pairs = draws.clone().zip(draws.clone().cycle().skip(lag));
        pairs.map(|(a, b)| compute_distance(a, b)).sum()
    };
    let pair_distance_sum =
        (1..=lag_count).map(sum_lagged_distances).sum::<f64>() / lag_count as f64;
    let error_sum: f64 = draws.map(|draw| compute_distance(draw, y)).sum();
    (error_sum - pair_distance_sum / 2.0) / draw_count as f64
}

impl JointRowDistribution<'_> {
    /// Fills `output` with draws of `outcomes`. Each draws a class combination, then a box of
    /// bins from each factor, and then a quantile level on each axis.
    fn draw_samples(
        &mut self,
        outcomes: &[usize],
        seed: u64,
        output: &mut [f64],
        run: &Run,
    ) -> Result<()> {
        self.load_possible_combinations();
        let (copula, layout) = (self.get_copula(), &self.batch.layout);
        let combinations: Vec<_> = self.iter_possible_combinations().collect();
        let combination_sampler =
            WeightedSampler::new(combinations.iter().map(|(_, state)| state.probability));
        let factor_samplers: Vec<Vec<_>> = combinations
            .iter()
            .map(|(_, state)| {
                let factors = copula.factors.iter().zip(&state.factors);
                factors.map(|(factor, state)| FactorSampler::new(factor, state, outcomes)).collect()
            })
            .collect();
        let locations: Vec<_> =
            outcomes.iter().map(|&outcome| copula.locate_outcome(outcome)).collect();

        let mut rng = Rng::new(seed, StreamKey::JointSample, self.row as u64);
        let mut drawn_bins = vec![Cow::Owned(BinSelection::Range(0, 0)); layout.outcome_count()];
        for (draw_count, draw) in (1..).zip(output.chunks_exact_mut(outcomes.len())) {
            if draw_count % DRAWS_PER_CANCELLATION_CHECK == 0 {
                run.check_cancelled()?;
            }
            let index = combination_sampler.draw_index(&mut rng);
            let (combination, state) = combinations[index];
            for (factor, sampler) in copula.factors.iter().zip(&factor_samplers[index]) {
                sampler.draw_box(factor.outcomes(), &mut rng, &mut drawn_bins);
            }
            for ((value, &outcome), location) in draw.iter_mut().zip(outcomes).zip(&locations) {
                *value = match *location {
                    None => layout.decode_class(combination, outcome) as f64,
                    Some((factor_index, axis_index)) => {
                        let axis = copula.factors[factor_index].get_axis(axis_index);
                        let level = draw_level(&drawn_bins[outcome], axis, &mut rng);
                        state.marginals[outcome].quantile(level)
                    }
                };
            }
        }
        Ok(())
    }
}

/// Draws a box of bins from one factor, within which the levels are independent and uniform.
enum FactorSampler<'a> {
    Forest { factor: &'a ForestFactor, leaves: &'a [WeightedLeaf], leaf_sampler: WeightedSampler },
    Gaussian(GaussianSampler<'a>),
}

impl<'a> FactorSampler<'a> {
    fn new(factor: &CopulaFactor, state: &'a FactorState, free_outcomes: &[usize]) -> Self {
        match state {
            FactorState::Forest(factor, leaves) => {
                let leaf_sampler = WeightedSampler::new(leaves.iter().map(|leaf| leaf.mass));
                Self::Forest { factor, leaves, leaf_sampler }
            }
            FactorState::Gaussian(posterior) => {
                let axis_indices =
                    free_outcomes.iter().filter_map(|&outcome| factor.find_axis_index(outcome));
                Self::Gaussian(GaussianSampler::new(posterior, axis_indices))
            }
        }
    }

    /// Sets `bins[outcome]` for each free outcome among the factor's `outcomes`.
    fn draw_box(&self, outcomes: &[usize], rng: &mut Rng, bins: &mut [Cow<'a, BinSelection>]) {
        match self {
            Self::Forest { factor, leaves, leaf_sampler } => {
                let (table, node) =
                    (factor.get_node_table(), leaves[leaf_sampler.draw_index(rng)].node);
                for (axis_index, &outcome) in outcomes.iter().enumerate() {
                    bins[outcome] = Cow::Borrowed(table.get_selection(node, axis_index));
                }
            }
            Self::Gaussian(sampler) => sampler.draw_bins(rng, |axis_index, range| {
                bins[outcomes[axis_index]] =
                    Cow::Owned(BinSelection::Range(range.start, range.end));
            }),
        }
    }
}

/// Draws indices with probabilities that are proportional to their weights.
struct WeightedSampler {
    cumulative_weights: Vec<f64>,
}

impl WeightedSampler {
    fn new(weights: impl Iterator<Item = f64>) -> Self {
        let sums = weights.scan(0.0, |sum, weight| {
            *sum += weight;
            Some(*sum)
        });
        Self { cumulative_weights: sums.collect() }
    }

    fn draw_index(&self, rng: &mut Rng) -> usize {
        let last = self.cumulative_weights.len() - 1;
        let point = rng.next_uniform() * self.cumulative_weights[last];
        self.cumulative_weights[..last].partition_point(|&sum| sum <= point)
    }
}

/// Draws a level uniformly from the bins of `selection`. It is never 0 or 1, whose quantiles may
/// be infinite.
fn draw_level(selection: &BinSelection, axis: &OutcomeAxis, rng: &mut Rng) -> f64 {
    let mut offset = rng.next_uniform() * axis.compute_volume(selection);
    let start_bin = match selection {
        &BinSelection::Range(start, _) => start,
        BinSelection::Set(bins) => {
            let get_volume = |index: usize| axis.get_range_volume(bins[index], bins[index] + 1);
            let mut index = 0;
            while index + 1 < bins.len() && offset > get_volume(index) {
                offset -= get_volume(index);
                index += 1;
            }
            bins[index]
        }
    };
    (axis.cumulative_volumes()[start_bin] + offset).clamp(f64::MIN_POSITIVE, 1f64.next_down())
}
