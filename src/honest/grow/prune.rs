//! Cost-complexity pruning.

use super::GrownTree;

/// Returns the smallest subtree that minimizes mean squared error + `leaf_cost` · leaf count.
pub(super) fn prune_tree(tree: &GrownTree, leaf_cost: f64) -> GrownTree {
    let splits = tree.structure.splits();
    // How much lower the objective is with the best subtree at each node than with a leaf there.
    let mut net_gains = vec![0.0; tree.structure.node_count()];
    for (split_index, split) in splits.iter().enumerate().rev() {
        let child_gains: f64 = net_gains[2 * split_index + 1] + net_gains[2 * split_index + 2];
        net_gains[split.node as usize] =
            (tree.gains[split_index] - leaf_cost + child_gains).max(0.0);
    }

    let mut pruned = GrownTree::default();
    // Each node's index in `pruned`, if it is kept.
    let mut pruned_nodes = vec![None; net_gains.len()];
    pruned_nodes[0] = Some(0);
    for (split_index, split) in splits.iter().enumerate() {
        if let Some(node) = pruned_nodes[split.node as usize]
            && net_gains[split.node as usize] > 0.0
        {
            let children = pruned.structure.split_leaf(node, split.rule.clone());
            pruned_nodes[2 * split_index + 1..][..2].copy_from_slice(&children.map(Some));
            pruned.gains.push(tree.gains[split_index]);
        }
    }
    pruned
}
