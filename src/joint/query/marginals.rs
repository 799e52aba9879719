//! The distribution of one outcome, with the other free outcomes integrated out.
//!
//! It differs from the outcome's fitted marginal model, because given values and the estimated
//! copula make its quantile levels non-uniform.

use std::sync::Arc;

use super::JointDistribution;
use super::row::{FactorState, JointRowDistribution};
use crate::density::{BinSelection, OutcomeAxis};
use crate::distribution::{Distribution, QuantileReweighting};
use crate::joint::ForestFactor;
use crate::joint::copula::WeightedLeaf;
use crate::{Result, Run};

impl JointDistribution {
    /// Returns the distribution of the outcome `name`. That of a categorical outcome is over its
    /// class indices.
    pub fn marginal(&self, name: &str, run: &Run) -> Result<Distribution> {
        let outcome = self.find_free_outcome(name)?;
        match self.copulas[0].find_axis(outcome) {
            Some(axis) => self.compute_copula_marginal(outcome, axis, run),
            None => self.compute_conditioning_marginal(outcome, run),
        }
    }

    /// Sums the probabilities of the class combinations by the class of `outcome`.
    fn compute_conditioning_marginal(&self, outcome: usize, run: &Run) -> Result<Distribution> {
        let class_count = self.layout.class_count(outcome);
        let probabilities = self.evaluate_rows(class_count, run, |distribution, output| {
            for (combination, state) in distribution.iter_possible_combinations() {
                let sum = &mut output[self.layout.decode_class(combination, outcome)];
                *sum = (*sum + state.probability).min(1.0);
            }
            Ok(())
        })?;
        Ok(Distribution::from_class_probabilities(probabilities, class_count))
    }

    /// Mixes the marginals of `outcome` over the class combinations, each reweighted by the
    /// copula's masses in the bins of `axis`.
    fn compute_copula_marginal(
        &self,
        outcome: usize,
        axis: &OutcomeAxis,
        run: &Run,
    ) -> Result<Distribution> {
        let (marginals, bin_count) = (&self.marginals[outcome], axis.bin_count());
        let level_masses =
            self.evaluate_rows(marginals.len() * bin_count, run, |distribution, output| {
                distribution.compute_level_masses(outcome, output);
                Ok(())
            })?;
        let knots: Arc<[f64]> = axis.cumulative_volumes().into();
        let mut mixture = Distribution::new(marginals[0].support.clone(), vec![]);
        for (combination, marginal) in marginals.iter().enumerate() {
            let rows =
                level_masses.chunks_exact(bin_count).skip(combination).step_by(marginals.len());
            mixture.reweightings.push(QuantileReweighting {
                component_count: marginal.components.len(),
                knots: knots.clone(),
                masses: rows.flatten().copied().collect(),
            });
            mixture.components.extend_from_slice(&marginal.components);
        }
        Ok(mixture)
    }
}

impl JointRowDistribution<'_> {
    /// Writes the joint probability of each class combination and each level bin of a copula
    /// `outcome` to `output`, which is indexed in that order and starts as zeros.
    fn compute_level_masses(&mut self, outcome: usize, output: &mut [f64]) {
        let copula = self.get_copula();
        let Some((factor_index, axis_index)) = copula.locate_outcome(outcome) else { return };
        self.load_possible_combinations();
        let bin_count = copula.factors[factor_index].get_axis(axis_index).bin_count();
        for (combination, state) in self.iter_possible_combinations() {
            let output = &mut output[combination * bin_count..][..bin_count];
            match &state.factors[factor_index] {
                FactorState::Forest(factor, leaves) => {
                    write_leaf_masses(factor, leaves, axis_index, output)
                }
                FactorState::Gaussian(posterior) => {
                    output.copy_from_slice(&posterior.compute_bin_masses(axis_index))
                }
            }
            output.iter_mut().for_each(|mass| *mass = (*mass * state.probability).min(1.0));
        }
    }
}

/// Writes the mass of `leaves` in each bin of `axis_index` to `output`, which starts as zeros.
fn write_leaf_masses(
    factor: &ForestFactor,
    leaves: &[WeightedLeaf],
    axis_index: usize,
    output: &mut [f64],
) {
    let (table, axis) = (factor.get_node_table(), &factor.axes()[axis_index]);
    // A difference array would lose a small tail beside a large peak to cancellation.
    for leaf in leaves {
        let selection = table.get_selection(leaf.node, axis_index);
        let density = leaf.mass / axis.compute_volume(selection);
        match selection {
            &BinSelection::Range(start, end) => {
                output[start..end].iter_mut().for_each(|sum| *sum += density)
            }
            BinSelection::Set(bins) => bins.iter().for_each(|&bin| output[bin] += density),
        }
    }
    output.iter_mut().enumerate().for_each(|(bin, value)| *value *= axis.get_bin_volume(bin));
}
