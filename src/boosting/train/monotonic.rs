//! Enforces monotonic constraints by bounding the leaf updates.
//!
//! At a split on a constrained feature, the midpoint of the two children's updates becomes an upper
//! bound on all leaves of one subtree, and a lower bound on all leaves of the other.

use super::BoosterConfig;
use super::grower::TreeSkeleton;
use super::leaf_updates::RowLister;
use crate::Result;

#[derive(Clone, Copy, PartialEq)]
pub(super) struct UpdateBounds {
    lower: f64,
    upper: f64,
}

impl UpdateBounds {
    pub const UNBOUNDED: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    pub fn clamp(self, update: f64) -> f64 {
        update.max(self.lower).min(self.upper)
    }

    /// Returns the bounds of the left and the right child of a split on a feature with this
    /// `constraint`. `compute_updates` is called lazily, and returns their unbounded updates.
    pub fn compute_child_bounds(
        self,
        constraint: i8,
        compute_updates: impl FnOnce() -> [f64; 2],
    ) -> [Self; 2] {
        if constraint == 0 {
            return [self; 2];
        }
        let [left_update, right_update] = compute_updates().map(|update| self.clamp(update));
        let midpoint = left_update.midpoint(right_update);
        let (below, above) = (Self { upper: midpoint, ..self }, Self { lower: midpoint, ..self });
        if constraint > 0 { [below, above] } else { [above, below] }
    }
}

/// Returns each leaf's update within its bounds, indexed by leaf id.
///
/// `compute_updates(count, list_rows)` returns the unbounded updates of `count` sets of rows.
pub(super) fn compute_bounded_updates(
    skeleton: &TreeSkeleton,
    config: &BoosterConfig,
    compute_updates: impl FnOnce(usize, &RowLister) -> Result<Vec<f64>>,
) -> Result<Vec<f64>> {
    let structure = &skeleton.structure;
    let left_children = structure.compute_left_children();
    let leaf_ids = structure.compute_leaf_ids();
    let is_leaf = |node: usize| left_children[node] == 0;
    let has_constrained_parent = |node: usize| {
        let split = structure.get_parent_split(node);
        split.is_some_and(|split| config.get_constraint(split.rule.feature as usize) != 0)
    };
    let evaluated_nodes: Vec<usize> = (0..structure.node_count())
        .filter(|&node| is_leaf(node) || has_constrained_parent(node))
        .collect();

    let rows_by_leaf: Vec<Vec<u32>> =
        (0..structure.leaf_count()).map(&skeleton.list_leaf_rows).collect();
    let list_subtree_rows = |index: usize| {
        let (mut rows, mut stack) = (vec![], vec![evaluated_nodes[index]]);
        while let Some(node) = stack.pop() {
            match left_children[node] as usize {
                0 => rows.extend(&rows_by_leaf[leaf_ids[node] as usize]),
                left_child => stack.extend([left_child, left_child + 1]),
            }
        }
        rows
    };
    let mut node_updates = vec![0.0; structure.node_count()];
    let updates = compute_updates(evaluated_nodes.len(), &list_subtree_rows)?;
    evaluated_nodes.iter().zip(updates).for_each(|(&node, update)| node_updates[node] = update);

    let mut node_bounds = vec![UpdateBounds::UNBOUNDED];
    for split in structure.splits() {
        let left_child = node_bounds.len();
        let constraint = config.get_constraint(split.rule.feature as usize);
        let get_updates = || [node_updates[left_child], node_updates[left_child + 1]];
        let parent_bounds = node_bounds[split.node as usize];
        node_bounds.extend(parent_bounds.compute_child_bounds(constraint, get_updates));
    }

    let mut leaf_updates = vec![0.0; structure.leaf_count()];
    for node in evaluated_nodes.into_iter().filter(|&node| is_leaf(node)) {
        leaf_updates[leaf_ids[node] as usize] = node_bounds[node].clamp(node_updates[node]);
    }
    Ok(leaf_updates)
}
