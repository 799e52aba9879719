//! One row's joint distribution: a mixture over class combinations. Given a combination, a forest
//! factor is a mixture over leaves, within which the outcomes are independent, so conditioning only
//! reweights them. A Gaussian factor is a mixture over particles.

use std::collections::BTreeMap;

use super::JointDistribution;
use super::condition::OutcomeCondition;
use crate::Result;
use crate::base::error::ensure;
use crate::data::BinMatrix;
use crate::density::MultiLeafTraversal;
use crate::distribution::RowDistribution;
use crate::joint::copula::{
    GaussianPosterior, LevelCondition, MAX_BOX_PARTICLES, MAX_POINT_PARTICLES, WeightedLeaf,
    sum_selected_bins,
};
use crate::joint::{Copula, CopulaFactor, ForestFactor};

/// The distribution of one factor's levels, given the conditions so far.
pub(super) enum FactorState<'d> {
    Forest(&'d ForestFactor, Vec<WeightedLeaf>),
    Gaussian(GaussianPosterior<'d>),
}

/// A row's distribution given one class combination.
pub(super) struct CombinationState<'d> {
    /// Sums to 1 over the combinations. If it is 0, the other fields are unspecified.
    pub probability: f64,
    /// One for each outcome.
    pub marginals: Vec<RowDistribution<'d>>,
    /// One for each factor.
    pub factors: Vec<FactorState<'d>>,
    /// Whether `factors` and the copula outcomes' marginals belong to the current row. They are
    /// loaded lazily, since many queries need only one combination.
    is_loaded: bool,
}

/// A reusable buffer that holds one row of `batch` at a time.
pub(super) struct JointRowDistribution<'d> {
    pub batch: &'d JointDistribution,
    pub row: usize,
    combinations: Vec<CombinationState<'d>>,
    traversal: MultiLeafTraversal,
    bin_mass_buffer: Vec<f64>,
}

impl<'d> JointRowDistribution<'d> {
    pub fn new(batch: &'d JointDistribution) -> Self {
        let supports = batch.marginals.iter().map(|marginals| marginals[0].support());
        let combinations = (0..batch.layout.combination_count()).map(|_| CombinationState {
            probability: 0.0,
            marginals: supports.clone().map(RowDistribution::new).collect(),
            factors: vec![],
            is_loaded: false,
        });
        Self {
            batch,
            row: 0,
            combinations: combinations.collect(),
            traversal: MultiLeafTraversal::default(),
            bin_mass_buffer: vec![],
        }
    }

    pub fn get_copula(&self) -> &'d Copula {
        &self.batch.copulas[self.batch.copula_rows[self.row].copula_index]
    }

    /// Loads `row`, conditioned on the batch's given values.
    pub fn load_row(&mut self, row: usize) -> Result<()> {
        self.row = row;
        self.load_combination_probabilities();
        let given_values = self.batch.given_values.iter().enumerate();
        let conditions: Vec<_> = given_values
            .filter_map(|(outcome, values)| {
                Some((outcome, OutcomeCondition::Equal(values.as_ref()?[row])))
            })
            .collect();
        let variables = &self.batch.layout.variables;
        let names = conditions.iter().map(|&(outcome, _)| &variables[outcome].name);
        ensure!(
            self.apply_conditions(&conditions) > f64::NEG_INFINITY,
            Input,
            "the given values of {:?} have zero density in row {row}",
            names.collect::<Vec<_>>()
        );
        Ok(())
    }

    /// Computes each combination's probability by the chain rule over the conditioning outcomes.
    fn load_combination_probabilities(&mut self) {
        let (batch, states) = (self.batch, &mut self.combinations);
        for state in states.iter_mut() {
            state.probability = 1.0;
            state.is_loaded = false;
        }
        for &outcome in &batch.layout.conditioning_outcomes {
            // The marginal for parent combination k is stored in state k only.
            let marginals = &batch.marginals[outcome];
            for (marginal, state) in marginals.iter().zip(states.iter_mut()) {
                marginal.load_row(self.row, &mut state.marginals[outcome]);
            }
            for combination in 0..states.len() {
                let class = batch.layout.decode_class(combination, outcome) as f64;
                let probability =
                    states[combination % marginals.len()].marginals[outcome].pmf(class);
                states[combination].probability *= probability;
            }
        }
    }

    /// Conditions the distribution on `conditions`, each paired with its outcome, and returns
    /// their log probability or log density.
    pub fn apply_conditions(&mut self, conditions: &[(usize, OutcomeCondition)]) -> f64 {
        let log_weights: Vec<f64> = (0..self.combinations.len())
            .map(|combination| self.condition_combination(combination, conditions))
            .collect();
        let max_log_weight = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if max_log_weight == f64::NEG_INFINITY {
            return max_log_weight;
        }
        let weights = log_weights.iter().map(|log_weight| libm::exp(log_weight - max_log_weight));
        let total_weight: f64 = weights.clone().sum();
        for (state, weight) in self.combinations.iter_mut().zip(weights) {
            state.probability = weight / total_weight;
        }
        max_log_weight + libm::log(total_weight)
    }

    /// Loads every combination of positive probability.
    pub fn load_possible_combinations(&mut self) {
        for combination in 0..self.combinations.len() {
            if self.combinations[combination].probability > 0.0 {
                self.load_combination(combination);
            }
        }
    }

    /// Returns the index and the state of each combination of positive probability.
    pub fn iter_possible_combinations(
        &self,
    ) -> impl Iterator<Item = (usize, &CombinationState<'d>)> {
        self.combinations.iter().enumerate().filter(|(_, state)| state.probability > 0.0)
    }

    /// Conditions the factors of `combination` on `conditions`, and returns the log of the joint
    /// likelihood of both.
    fn condition_combination(
        &mut self,
        combination: usize,
        conditions: &[(usize, OutcomeCondition)],
    ) -> f64 {
        let (layout, copula) = (&self.batch.layout, self.get_copula());
        let is_excluded = conditions.iter().any(|&(outcome, condition)| {
            layout.is_conditioning(outcome)
                && !condition.contains_class(layout.decode_class(combination, outcome))
        });
        let probability = self.combinations[combination].probability;
        if probability <= 0.0 || is_excluded {
            return f64::NEG_INFINITY;
        }
        let mut log_likelihood = libm::log(probability);
        // For each Gaussian factor's index, the conditions that it applies together.
        let mut level_conditions: BTreeMap<usize, Vec<LevelCondition>> = BTreeMap::new();
        for &(outcome, condition) in conditions {
            let Some((factor_index, axis_index)) = copula.locate_outcome(outcome) else { continue };
            self.load_combination(combination);
            let (state, bin_masses) =
                (&mut self.combinations[combination], &mut self.bin_mass_buffer);
            let axis = copula.factors[factor_index].get_axis(axis_index);
            log_likelihood +=
                condition.compute_log_likelihood(&state.marginals[outcome], axis, bin_masses);
            match &mut state.factors[factor_index] {
                FactorState::Forest(factor, leaves) => {
                    log_likelihood += condition_leaves(factor, leaves, axis_index, bin_masses);
                }
                FactorState::Gaussian(_) => level_conditions
                    .entry(factor_index)
                    .or_default()
                    .extend(LevelCondition::new(axis_index, axis, bin_masses)),
            }
            if log_likelihood.is_nan() || log_likelihood == f64::NEG_INFINITY {
                return f64::NEG_INFINITY;
            }
        }
        let is_point =
            conditions.iter().all(|(_, condition)| matches!(condition, OutcomeCondition::Equal(_)));
        let max_particles = if is_point { MAX_POINT_PARTICLES } else { MAX_BOX_PARTICLES };
        let factors = &mut self.combinations[combination].factors;
        for (factor_index, conditions) in level_conditions {
            if let FactorState::Gaussian(posterior) = &mut factors[factor_index] {
                log_likelihood += posterior.apply_conditions(conditions, max_particles);
            }
        }
        log_likelihood
    }

    fn load_combination(&mut self, combination: usize) {
        let (batch, copula) = (self.batch, self.get_copula());
        let state = &mut self.combinations[combination];
        if std::mem::replace(&mut state.is_loaded, true) {
            return;
        }
        let (layout, copula_row) = (&batch.layout, &batch.copula_rows[self.row]);
        let class_bins = (layout.conditioning_outcomes.iter())
            .map(|&outcome| layout.decode_class(combination, outcome) as u16 + 1);
        let bins: Vec<u16> = copula_row.feature_bins.iter().copied().chain(class_bins).collect();
        let mut previous_states = std::mem::take(&mut state.factors).into_iter();
        let mut features = None;
        for (index, factor) in copula.factors.iter().enumerate() {
            let (in_bag_trees, previous) =
                (copula_row.in_bag_trees.get(index), previous_states.next());
            state.factors.push(match factor {
                CopulaFactor::Forest(factor) => {
                    let features =
                        features.get_or_insert_with(|| BinMatrix::new(bins.clone(), 1, bins.len()));
                    // The previous row's allocation is reused.
                    let mut leaves = match previous {
                        Some(FactorState::Forest(_, leaves)) => leaves,
                        _ => vec![],
                    };
                    factor.find_leaves(features, in_bag_trees, &mut self.traversal, &mut leaves);
                    FactorState::Forest(factor, leaves)
                }
                CopulaFactor::Gaussian(factor) => {
                    FactorState::Gaussian(factor.build_prior(in_bag_trees))
                }
            });
            for &outcome in factor.outcomes() {
                let marginal = &batch.marginals[outcome][combination];
                marginal.load_row(self.row, &mut state.marginals[outcome]);
            }
        }
    }
}

/// Conditions `leaves` on the evidence that the level on `axis_index` has `bin_masses`, which are
/// overwritten. Returns the log of the ratio of the condition's likelihood to its marginal one.
fn condition_leaves(
    factor: &ForestFactor,
    leaves: &mut Vec<WeightedLeaf>,
    axis_index: usize,
    bin_masses: &mut Vec<f64>,
) -> f64 {
    let (table, axis) = (factor.get_node_table(), &factor.axes()[axis_index]);
    let level_cdf = bin_masses;
    level_cdf.insert(0, 0.0);
    (1..level_cdf.len()).for_each(|edge| level_cdf[edge] += level_cdf[edge - 1]);
    // By Bayes' rule, P(condition | leaf) / P(condition) = P(bins | condition) / P(bins).
    let mut total_mass = 0.0;
    leaves.retain_mut(|leaf| {
        let selection = table.get_selection(leaf.node, axis_index);
        leaf.mass *= sum_selected_bins(selection, level_cdf)
            / sum_selected_bins(selection, axis.cumulative_volumes());
        total_mass += leaf.mass;
        leaf.mass > 0.0
    });
    leaves.iter_mut().for_each(|leaf| leaf.mass /= total_mass);
    libm::log(total_mass)
}
