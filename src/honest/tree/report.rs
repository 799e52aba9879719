//! Describes each leaf of a tree: its rule, its row counts and its estimate.

use super::HonestTree;
use crate::honest::{EmptyLeaf, LeafSums};
use crate::tree::FeatureRegion;

/// One leaf of an [`HonestTree`].
#[derive(Clone, Debug, PartialEq)]
pub struct LeafReport {
    /// The conditions that define the leaf, such as `age > 40.5 and plan in {"basic"}`.
    pub rule: String,
    /// The number of construction rows in the leaf.
    pub n_construction: u64,
    /// The number of estimation rows in the leaf.
    pub n_estimation: u64,
    /// The weighted mean of the estimation rows. For an empty leaf, the pooled mean of the leaves
    /// that its rows fall back to.
    pub mean: f64,
    /// The standard error of `mean`. NaN with fewer than two rows or groups.
    pub std_error: f64,
    /// Whether the leaf is empty, so that `mean` comes from other leaves and may be biased.
    pub fallback: bool,
}

impl HonestTree {
    /// Returns a report on each leaf, from left to right.
    pub fn leaves(&self) -> Vec<LeafReport> {
        let leaf_nodes = self.tree.structure.list_leaves().into_iter();
        leaf_nodes.enumerate().map(|(leaf, node)| self.build_leaf_report(leaf, node)).collect()
    }

    fn build_leaf_report(&self, leaf: usize, node: usize) -> LeafReport {
        let sums = self.tree.leaf_sums[leaf];
        let mean_sums = if sums.is_empty() { self.sum_fallback_leaves(node) } else { sums };
        let path = self.tree.structure.iter_path_to_root(node);
        LeafReport {
            rule: FeatureRegion::new(self.binning.features(), path).format_rule(),
            n_construction: self.construction_row_counts[leaf],
            n_estimation: if self.leaf_errors.is_some() { sums.row_count } else { 0 },
            mean: self.normalizer.to_outcome(mean_sums.compute_mean()),
            std_error: self.get_leaf_error(leaf).std_error,
            fallback: sums.is_empty(),
        }
    }

    /// Returns the pooled sums of the leaves that the rows of `empty_node` fall back to.
    fn sum_fallback_leaves(&self, empty_node: usize) -> LeafSums {
        let nodes = self.tree.get_nodes();
        let mut ancestor = empty_node;
        while nodes[ancestor].sums.is_empty()
            && let Some(split) = self.tree.structure.get_parent_split(ancestor)
        {
            ancestor = split.node as usize;
        }
        match self.empty_leaf {
            EmptyLeaf::Nan => LeafSums::default(),
            EmptyLeaf::Parent => nodes[ancestor].sums,
            EmptyLeaf::Merge => self.sum_merged_leaves(empty_node, ancestor),
        }
    }

    /// Returns the pooled sums of the leaves below `ancestor` that a row of `empty_node` can reach,
    /// if it takes the sibling of every empty child.
    fn sum_merged_leaves(&self, empty_node: usize, ancestor: usize) -> LeafSums {
        let nodes = self.tree.get_nodes();
        let mut pooled = LeafSums::default();
        let mut stack = vec![ancestor];
        while let Some(node) = stack.pop() {
            let left = nodes[node].left_child;
            if left == 0 {
                pooled.add_sums(nodes[node].sums);
                continue;
            }
            for (child, sibling) in [(left, left + 1), (left + 1, left)] {
                let is_reachable =
                    nodes[sibling].sums.is_empty() || self.can_take_branch(empty_node, child);
                if is_reachable && !nodes[child].sums.is_empty() {
                    stack.push(child);
                }
            }
        }
        pooled
    }

    /// Whether some row of `leaf_node` satisfies the condition that leads to `child` from its
    /// parent.
    fn can_take_branch(&self, leaf_node: usize, child: usize) -> bool {
        let structure = &self.tree.structure;
        let Some((rule, is_left)) = structure.iter_path_to_root(child).next() else { return true };
        let feature = &self.binning.features()[rule.feature as usize];
        let leaf_rules: Vec<_> = structure
            .iter_path_to_root(leaf_node)
            .filter(|(leaf_rule, _)| leaf_rule.feature == rule.feature)
            .collect();
        let is_in_leaf = |bin: usize| {
            leaf_rules.iter().all(|(rule, is_left)| rule.condition.goes_left(bin) == *is_left)
        };
        (usize::from(!feature.had_missing)..feature.bin_count())
            .any(|bin| is_in_leaf(bin) && rule.condition.goes_left(bin) == is_left)
    }
}
