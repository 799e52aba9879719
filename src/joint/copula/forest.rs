//! A copula factor made of trees. For a given row, it is a mixture over the leaves that the row's
//! features reach, and the quantile levels are independent and uniform within each leaf.

use std::sync::OnceLock;

use super::node_table::NodeTable;
use crate::base::bitset::BitSet;
use crate::base::error::ensure;
use crate::data::BinMatrix;
use crate::density::{
    DensityForest, FeatureInfo, LeafUpdate, MultiLeafTraversal, OutcomeAxis, TrainingData,
};
use crate::{Result, Run};

#[derive(Clone, Debug)]
pub(crate) struct ForestFactor {
    /// The outcome on each axis of `forest`.
    pub outcomes: Vec<usize>,
    pub forest: DensityForest,
    pub smoothing: f64,
    /// Built on first use.
    node_table: OnceLock<NodeTable>,
}

/// A leaf that a row reaches, and its weight in that row's mixture.
#[derive(Clone, Copy)]
pub(crate) struct WeightedLeaf {
    /// The index in the factor's [`NodeTable`].
    pub node: usize,
    pub mass: f64,
}

impl ForestFactor {
    pub fn new(outcomes: Vec<usize>, forest: DensityForest, smoothing: f64) -> Self {
        Self { outcomes, forest, smoothing, node_table: OnceLock::new() }
    }

    pub fn axes(&self) -> &[OutcomeAxis] {
        &self.forest.space.axes
    }

    pub fn get_node_table(&self) -> &NodeTable {
        self.node_table.get_or_init(|| {
            let mut table = NodeTable::new(&self.forest);
            table.set_smoothing(&self.forest, self.smoothing);
            table
        })
    }

    /// Estimates the counts of all nodes from `data`.
    pub fn reestimate(&mut self, data: TrainingData, update: LeafUpdate, run: &Run) -> Result<()> {
        let updated = self.forest.compute_updated_counts(data, update, self.smoothing, run)?;
        self.forest.set_leaf_counts(updated.counts);
        self.node_table = OnceLock::new();
        Ok(())
    }

    /// Sets `leaves` to those that the single row of `features` reaches, with masses that sum to 1.
    /// Skips `excluded_trees`. If no mass remains, the levels are uniform.
    pub fn find_leaves(
        &self,
        features: &BinMatrix<u16>,
        excluded_trees: Option<&BitSet>,
        traversal: &mut MultiLeafTraversal,
        leaves: &mut Vec<WeightedLeaf>,
    ) {
        let (table, mut total_mass) = (self.get_node_table(), 0.0);
        leaves.clear();
        for (tree, flat_tree) in self.forest.get_flat_trees().iter().enumerate() {
            if excluded_trees.is_some_and(|trees| trees.contains(tree)) {
                continue;
            }
            traversal.traverse_tree(flat_tree, features, 0..1, |pairs| {
                for node in pairs.iter().map(|pair| table.get_node_index(tree, pair.node)) {
                    leaves.push(WeightedLeaf { node, mass: table.masses[node] });
                    total_mass += table.masses[node];
                }
            });
        }
        if total_mass > 0.0 {
            leaves.iter_mut().for_each(|leaf| leaf.mass /= total_mass);
        } else {
            *leaves = vec![WeightedLeaf { node: table.get_uniform_node(), mass: 1.0 }];
        }
    }

    pub(super) fn validate(&self, features: &[FeatureInfo]) -> Result<()> {
        self.forest.validate()?;
        ensure!(
            self.forest.space.features == features,
            Format,
            "the features of the copula factor for outcomes {:?} differ from the model's",
            self.outcomes
        );
        let (expected, actual) = (self.outcomes.len(), self.axes().len());
        ensure!(actual == expected, Format, "expected {expected} copula axes, got {actual}");
        let smoothing = self.smoothing;
        ensure!(
            (0.0..=1e30).contains(&smoothing),
            Format,
            "the copula's smoothing must be between 0 and 1e30, got {smoothing}"
        );
        Ok(())
    }
}
