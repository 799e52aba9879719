//! The topology of a tree, stored as its splits in the order in which they were made.
//!
//! The root is node 0, and split `k` creates nodes `2k + 1` (left) and `2k + 2` (right). So a
//! parent precedes its children, and a model stores its per-node values in a vector.

use super::SplitRule;
use crate::Result;
use crate::base::error::ensure;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeSplit<R = SplitRule> {
    /// The node that is split.
    pub node: u32,
    pub rule: R,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct TreeStructure<R = SplitRule> {
    pub(crate) splits: Vec<NodeSplit<R>>,
}

impl<R> Default for TreeStructure<R> {
    fn default() -> Self {
        Self { splits: Vec::new() }
    }
}

impl TreeStructure {
    /// Returns the feature index of each split.
    pub fn iter_split_features(&self) -> impl Iterator<Item = u32> {
        self.splits.iter().map(|split| split.rule.feature)
    }
}

impl<R> TreeStructure<R> {
    /// Splits the leaf `node` by `rule`, and returns its left and right child.
    pub fn split_leaf(&mut self, node: u32, rule: R) -> [u32; 2] {
        let left_child = self.node_count() as u32;
        self.splits.push(NodeSplit { node, rule });
        [left_child, left_child + 1]
    }

    pub fn splits(&self) -> &[NodeSplit<R>] {
        &self.splits
    }

    pub fn node_count(&self) -> usize {
        2 * self.splits.len() + 1
    }

    pub fn leaf_count(&self) -> usize {
        self.splits.len() + 1
    }

    /// Returns the split that created `node`, or `None` for the root.
    pub fn get_parent_split(&self, node: usize) -> Option<&NodeSplit<R>> {
        Some(&self.splits[node.checked_sub(1)? / 2])
    }

    /// Returns each node's left child, or 0 for a leaf.
    pub fn compute_left_children(&self) -> Vec<u32> {
        let mut left_children = vec![0; self.node_count()];
        for (left_child, split) in (1..).step_by(2).zip(&self.splits) {
            left_children[split.node as usize] = left_child;
        }
        left_children
    }

    /// Returns the number of leaves in each node's subtree.
    pub fn count_subtree_leaves(&self) -> Vec<u32> {
        let mut leaf_counts = vec![1; self.node_count()];
        for (index, split) in self.splits.iter().enumerate().rev() {
            leaf_counts[split.node as usize] =
                leaf_counts[2 * index + 1] + leaf_counts[2 * index + 2];
        }
        leaf_counts
    }

    /// Returns `(node, depth)` for every node, with a parent before its left and then its right
    /// subtree.
    pub fn traverse_preorder(&self) -> Vec<(usize, usize)> {
        let left_children = self.compute_left_children();
        let mut visited = Vec::with_capacity(self.node_count());
        let mut stack = vec![(0, 0)];
        while let Some((node, depth)) = stack.pop() {
            visited.push((node, depth));
            if let left_child @ 1.. = left_children[node] as usize {
                stack.extend([(left_child + 1, depth + 1), (left_child, depth + 1)]);
            }
        }
        visited
    }

    /// Returns the leaf nodes, from left to right.
    pub fn list_leaves(&self) -> Vec<usize> {
        let left_children = self.compute_left_children();
        let nodes = self.traverse_preorder().into_iter().map(|(node, _)| node);
        nodes.filter(|&node| left_children[node] == 0).collect()
    }

    /// Returns the rule of each ancestor of `node`, from its parent to the root, with whether
    /// `node` is in that ancestor's left subtree.
    pub fn iter_path_to_root(&self, mut node: usize) -> impl Iterator<Item = (&R, bool)> {
        std::iter::from_fn(move || {
            let split = self.get_parent_split(node)?;
            let is_left = node % 2 == 1;
            node = split.node as usize;
            Some((&split.rule, is_left))
        })
    }

    /// Validates a loaded tree: each split must divide a leaf that an earlier split created, by a
    /// rule for which `is_valid_rule` holds.
    pub fn validate(&self, is_valid_rule: impl Fn(&R) -> bool) -> Result<()> {
        let mut is_split = vec![false; self.node_count()];
        for (index, NodeSplit { node, rule }) in self.splits.iter().enumerate() {
            let (node, max_node) = (*node as usize, 2 * index);
            ensure!(
                node <= max_node,
                Format,
                "split {index} of a tree must divide a node in 0..={max_node}, got node {node}"
            );
            ensure!(!is_split[node], Format, "node {node} of a tree is split more than once");
            ensure!(
                is_valid_rule(rule),
                Format,
                "the rule of split {index} of a tree does not match the model's features and bins"
            );
            is_split[node] = true;
        }
        Ok(())
    }
}
