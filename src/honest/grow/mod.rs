//! Grows the structure of one regression tree. The grower receives the construction rows and no
//! others, which is what makes the leaf estimates honest.

mod gain_prior;
pub(super) mod leaf_size;
mod outlying_bin;
mod prune;
mod splitter;
mod squared_error;

use std::ops::Range;

use self::prune::prune_tree;
use self::splitter::{HonestSplitCandidate, HonestSplitter};
use super::{HonestTreeParams, OutcomeNormalizer};
use crate::base::rng::Rng;
use crate::data::{Bin, BinMatrix, BinnedTable, Feature, with_matrix};
use crate::tree::{BestFirstQueue, TreeStructure, partition_rows};
use crate::{Result, Run};

/// The rows that choose a tree's splits.
#[derive(Clone, Copy)]
pub(super) struct ConstructionRows<'a> {
    pub binned: &'a BinnedTable,
    pub y: &'a [f64],
    pub weights: &'a [f64],
}

/// The settings for growing one tree.
pub(super) struct HonestGrower<'a> {
    pub params: &'a HonestTreeParams,
    pub features: &'a [Feature],
    pub normalizer: OutcomeNormalizer,
    /// `None` derives it from each node's variance.
    pub min_leaf_weight: Option<f64>,
    /// The weight that counts as one observation.
    pub row_weight: f64,
    /// Whether significant splits earn their feature a gain bonus in later nodes.
    pub uses_gain_prior: bool,
    /// Whether a split on a feature with many levels requires children in proportion to their count.
    pub limits_category_splits: bool,
    /// Whether rows count as progress when they reach a leaf. A forest counts trees instead.
    pub reports_progress: bool,
}

/// A tree whose leaves have not been estimated yet.
#[derive(Clone, Debug, Default)]
pub(crate) struct GrownTree {
    pub structure: TreeStructure,
    /// Each split's decrease in the mean squared error of the normalized outcome.
    pub gains: Vec<f64>,
}

/// A leaf that may still be split.
struct HonestLeaf {
    node: u32,
    depth: usize,
    /// Its part of the tree's list of rows.
    row_range: Range<usize>,
}

impl HonestGrower<'_> {
    /// Grows a tree on `rows`, and prunes it.
    pub fn grow_tree(&self, rows: ConstructionRows, rng: Rng, run: &Run) -> Result<GrownTree> {
        if rows.y.is_empty() {
            return Ok(GrownTree::default());
        }
        let scale = self.normalizer.scale;
        let y: Vec<f64> = rows.y.iter().map(|y| y / scale).collect();
        let tree = with_matrix!(rows.binned, matrix => {
            self.split_nodes(matrix, &y, rows.weights, rng, run)
        })?;
        let leaf_cost = self.params.ccp_alpha / scale / scale;
        Ok(if leaf_cost > 0.0 { prune_tree(&tree, leaf_cost) } else { tree })
    }

    /// Splits leaves in order of priority, until `max_leaves` is reached or none can be split.
    fn split_nodes<B: Bin>(
        &self,
        matrix: &BinMatrix<B>,
        y: &[f64],
        weights: &[f64],
        rng: Rng,
        run: &Run,
    ) -> Result<GrownTree> {
        let HonestTreeParams { max_leaves, max_depth, .. } = *self.params;
        let total_weight: f64 = weights.iter().sum();
        let mut splitter = HonestSplitter::new(self, y, weights, rng);
        let mut rows: Vec<u32> = (0..y.len() as u32).collect();
        let mut scratch = Vec::new();
        let mut tree = GrownTree::default();
        let mut queue = BestFirstQueue::new(0.0);
        let mut new_leaves = vec![HonestLeaf { node: 0, depth: 0, row_range: 0..rows.len() }];

        while max_leaves.is_none_or(|max_leaves| tree.structure.leaf_count() < max_leaves) {
            for leaf in new_leaves.drain(..) {
                let leaf_rows = &rows[leaf.row_range.clone()];
                if max_depth.is_none_or(|max_depth| leaf.depth < max_depth)
                    && let Some(split) = splitter.find_best_split(matrix, leaf_rows, run)?
                {
                    let priority = self.compute_priority(&leaf, &split);
                    queue.push(priority, leaf.node.into(), (leaf, split));
                } else {
                    self.report_final_leaf(&leaf, run);
                }
            }
            let Some((leaf, split)) = queue.pop() else { break };
            let Range { start, end } = leaf.row_range;
            let column = matrix.get_column(split.rule.feature as usize);
            let left_count =
                partition_rows(&mut rows[start..end], column, &split.rule.condition, &mut scratch);
            let [left, right] = tree.structure.split_leaf(leaf.node, split.rule);
            tree.gains.push(split.gain / total_weight);
            let (depth, middle) = (leaf.depth + 1, start + left_count);
            new_leaves.push(HonestLeaf { node: left, depth, row_range: start..middle });
            new_leaves.push(HonestLeaf { node: right, depth, row_range: middle..end });
        }
        for leaf in queue.into_leaves().map(|(leaf, _)| leaf).chain(new_leaves) {
            self.report_final_leaf(&leaf, run);
        }
        Ok(tree)
    }

    fn compute_priority(&self, leaf: &HonestLeaf, split: &HonestSplitCandidate) -> f64 {
        match self.params.max_leaves {
            Some(_) => round_low_bits(split.penalized_gain),
            // Large nodes first, so that the gain prior learns from them.
            None if self.uses_gain_prior => leaf.row_range.len() as f64,
            None => leaf.node.into(),
        }
    }

    fn report_final_leaf(&self, leaf: &HonestLeaf, run: &Run) {
        if self.reports_progress {
            run.advance_progress(leaf.row_range.len() as u64);
        }
    }
}

/// Rounds away the low bits of `gain`, so that rounding error does not break ties between gains.
fn round_low_bits(gain: f64) -> f64 {
    const DROPPED_BITS: u32 = 20;
    f64::from_bits((gain.to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS << DROPPED_BITS)
}

/// Returns each feature's fraction of the total gain of `trees`, or zeros if they have no split.
pub(super) fn compute_importances<'a>(
    trees: impl IntoIterator<Item = &'a GrownTree>,
    feature_count: usize,
) -> Vec<f64> {
    let mut feature_gains = vec![0.0; feature_count];
    for tree in trees {
        for (split, gain) in tree.structure.splits().iter().zip(&tree.gains) {
            feature_gains[split.rule.feature as usize] += gain;
        }
    }
    let total_gain = feature_gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    feature_gains.into_iter().map(|gain| gain / total_gain).collect()
}
