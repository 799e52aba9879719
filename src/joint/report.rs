//! Descriptions of a fitted joint model: a summary of each forest, and the nodes of a single tree.

use super::{JointMarginal, JointRegressor};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::partition::marginal::list_tree_nodes;
use crate::partition::{ForestSummary, NodeReport};

/// One node of a joint tree, with the range of each outcome in it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct JointNode {
    /// The node. The bins of a categorical outcome are its classes.
    pub node: NodeReport,
    /// Each outcome's lower and upper bound.
    pub outcome_bounds: Vec<[f64; 2]>,
}

impl JointRegressor {
    /// Returns the names of each forest's outcomes, and its summary: first for the forests of the
    /// marginals, then for the factors of the copula. A Gaussian factor has no trees.
    pub fn summarize_forests(&self) -> Vec<(Vec<&str>, ForestSummary)> {
        let get_name = |outcome: usize| self.variables()[outcome].name.as_str();
        let mut summaries = vec![];
        for (outcome, marginal) in self.marginals.iter().enumerate() {
            if let JointMarginal::Conditional(model) = marginal {
                let forests = model.summarize_forests().into_iter();
                summaries.extend(forests.map(|summary| (vec![get_name(outcome)], summary)));
            }
        }
        for factor in &self.copula.factors {
            let trees = factor.as_forest();
            let summary = ForestSummary {
                centered: false,
                weight: 1.0,
                smoothing: trees.map_or(0.0, |trees| trees.smoothing),
                tree_count: trees.map_or(0, |trees| trees.forest.trees.len()),
                leaf_count: trees.map_or(0, |trees| trees.forest.leaf_count()),
            };
            summaries.push((factor.outcomes().iter().copied().map(get_name).collect(), summary));
        }
        summaries
    }

    /// The maximum number of boosting rounds over the outcomes' location models; `None` if there
    /// are no such models.
    pub fn center_round_count(&self) -> Option<usize> {
        let marginals = self.marginals.iter();
        marginals.filter_map(|marginal| marginal.as_conditional()?.center_round_count()).max()
    }

    /// Returns all nodes in preorder. The model must be a single tree without centering. If it has a
    /// tree for each outcome, those follow one another, and leave the other outcomes unbounded.
    pub fn list_nodes(&self) -> Result<Vec<JointNode>> {
        let is_centered = self.center_round_count().is_some();
        ensure!(
            !is_centered,
            Input,
            "listing the nodes of a multi-output model requires center=False"
        );
        let models: Vec<_> =
            self.marginals.iter().filter_map(JointMarginal::as_conditional).collect();
        if models.is_empty() {
            return self.list_product_nodes();
        }
        let node_lists = models.into_iter().enumerate().map(|(outcome, model)| {
            let nodes = model.list_nodes()?.into_iter();
            Ok(Vec::from_iter(nodes.map(|(node, bounds)| self.embed_node(outcome, node, bounds))))
        });
        Ok(node_lists.collect::<Result<Vec<_>>>()?.concat())
    }

    /// Converts a node of the tree of `outcome`, in which that outcome has these `bounds`.
    fn embed_node(&self, outcome: usize, node: NodeReport, bounds: [f64; 2]) -> JointNode {
        let outcomes = 0..self.layout.outcome_count();
        let mut outcome_bounds = vec![[f64::NEG_INFINITY, f64::INFINITY]; outcomes.len()];
        let mut outcome_bins: Vec<Vec<usize>> =
            outcomes.map(|other| (0..self.layout.class_count(other)).collect()).collect();
        (outcome_bounds[outcome], outcome_bins[outcome]) = (bounds, node.outcome_bins.concat());
        JointNode { node: NodeReport { outcome_bins, ..node }, outcome_bounds }
    }

    fn list_product_nodes(&self) -> Result<Vec<JointNode>> {
        let factor = &self.copula.factors[0];
        let get_bin_bounds = |&outcome: &usize| match &self.marginals[outcome] {
            JointMarginal::Unconditional(marginal) => Some(&marginal.bin_bounds),
            JointMarginal::Conditional(_) => None,
        };
        let bin_bounds: Vec<_> = factor.outcomes().iter().filter_map(get_bin_bounds).collect();
        let is_product_space = bin_bounds.len() == self.layout.outcome_count();
        let Some(factor) = factor.as_forest().filter(|_| is_product_space) else {
            bail!(Input, "only a tree on all outcomes, or one for each outcome, lists its nodes");
        };
        let add_outcome_bounds = |node: NodeReport| {
            let outcome_bounds = std::iter::zip(&node.outcome_bins, &bin_bounds)
                .map(|(bins, bounds)| [bounds[bins[0]][0], bounds[bins[bins.len() - 1]][1]])
                .collect();
            JointNode { node, outcome_bounds }
        };
        let nodes = list_tree_nodes(&factor.forest, self.binning.features(), factor.smoothing)?;
        Ok(nodes.into_iter().map(add_outcome_bounds).collect())
    }
}
