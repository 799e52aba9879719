//! Exact Shapley values of an honest tree, including the fallbacks of its empty leaves.

use super::Explanation;
use super::explanation::ExplanationTask;
use super::tree_shap::{LeafTerm, explain_blocks, explain_leaves};
use crate::honest::{EmptyLeaf, HonestTree};
use crate::tree::FeatureRegion;
use crate::{Result, Run, Table};

impl HonestTree {
    /// Returns the exact Shapley values of the predicted mean, for each row of `table` against the
    /// rows of `background`.
    pub fn explain(&self, table: &Table, background: &Table, run: &Run) -> Result<Explanation> {
        let predict = |table: &Table, run: &Run| self.predict(table, run);
        let task = ExplanationTask::new(&self.binning, [table, background], &predict, run)?;
        let (background, leaves) =
            (task.encode_background(run)?, self.tree.structure.list_leaves());
        let values = explain_blocks(&task, run, |binned, _| {
            let terms = leaves.iter().filter_map(|&leaf| self.build_leaf_term(leaf));
            explain_leaves(terms, [&binned, &background], None, run)
        })?;
        task.into_explanation(values)
    }

    /// Returns the rows that get their prediction from node `leaf`, if any, and that prediction up
    /// to a constant.
    fn build_leaf_term(&self, leaf: usize) -> Option<LeafTerm> {
        let (structure, nodes) = (&self.tree.structure, self.tree.get_nodes());
        let get_parent = |&node: &usize| Some(structure.get_parent_split(node)?.node as usize);
        let iter_ancestry = || std::iter::successors(Some(leaf), get_parent);
        let is_empty = |node: usize| nodes[node].sums.is_empty();
        let source = match self.empty_leaf {
            EmptyLeaf::Merge if is_empty(leaf) => return None,
            EmptyLeaf::Parent => iter_ancestry().find(|&node| !is_empty(node))?,
            _ => leaf,
        };
        // With `Merge`, a split that has an empty child sends every row to the other child.
        let path = iter_ancestry().zip(structure.iter_path_to_root(leaf));
        let path = path.filter_map(|(node, (rule, is_left))| {
            let sibling = if is_left { node + 1 } else { node - 1 };
            (self.empty_leaf != EmptyLeaf::Merge || !is_empty(sibling)).then_some((rule, is_left))
        });
        Some(LeafTerm {
            conditions: FeatureRegion::new(self.binning.features(), path).into_conditions(),
            value: nodes[source].sums.compute_mean() * self.normalizer.scale,
        })
    }
}
