//! A tree structure with the sufficient statistics of each leaf's estimation rows, the estimates
//! that follow from them, and the fallback for a leaf that has none.

use std::sync::OnceLock;

use super::EmptyLeaf;
use crate::Result;
use crate::base::error::ensure;
use crate::data::{BinnedTable, with_matrix};
use crate::tree::{LeafFinder, TreeStructure};

/// Sums over the estimation rows of a node. They are additive over disjoint sets of rows. Outcomes
/// are offsets: see [`OutcomeNormalizer`](super::OutcomeNormalizer).
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LeafSums {
    pub row_count: u64,
    pub weight: f64,
    pub weighted_offset_sum: f64,
}

impl LeafSums {
    #[inline]
    pub fn add_row(&mut self, offset: f64, weight: f64) {
        self.add_sums(Self { row_count: 1, weight, weighted_offset_sum: weight * offset });
    }

    #[inline]
    pub fn add_sums(&mut self, other: Self) {
        self.row_count = self.row_count.saturating_add(other.row_count);
        self.weight += other.weight;
        self.weighted_offset_sum += other.weighted_offset_sum;
    }

    pub fn is_empty(self) -> bool {
        self.row_count == 0
    }

    /// Returns the weighted mean offset, or NaN if there are no rows.
    pub fn compute_mean(self) -> f64 {
        self.weighted_offset_sum / self.weight
    }

    pub fn to_estimate(self) -> LeafEstimate {
        if self.is_empty() {
            return LeafEstimate::default();
        }
        let weight = self.weight / (self.row_count as f64 + 1.0);
        LeafEstimate { mean: self.compute_mean(), weight }
    }

    fn validate(self) -> Result<()> {
        let Self { row_count, weight, weighted_offset_sum } = self;
        ensure!(
            weight.is_finite() && weight >= 0.0,
            Format,
            "a leaf's weight must be finite and non-negative, got {weight}"
        );
        ensure!(
            weighted_offset_sum.is_finite(),
            Format,
            "a leaf's sum of outcomes must be finite, got {weighted_offset_sum}"
        );
        ensure!(
            (row_count > 0) == (weight > 0.0),
            Format,
            "a leaf with {row_count} rows cannot have weight {weight}"
        );
        Ok(())
    }
}

/// A leaf's contribution to a forest's prediction. Both fields are 0 for an empty leaf.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LeafEstimate {
    /// The weighted mean offset of its k rows.
    pub mean: f64,
    /// Their mean weight, times k / (k + 1) because a mean of few rows is noisy.
    pub weight: f64,
}

/// A tree laid out for prediction.
#[derive(Clone, Debug)]
pub(super) struct TreePredictor {
    pub leaf_finder: LeafFinder,
    pub leaf_estimates: Vec<LeafEstimate>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct EstimatedNode {
    pub sums: LeafSums,
    /// 0 for a leaf. The right child is the next node.
    pub left_child: usize,
}

/// The structure and the leaf sums define the tree. The other fields are derived on first use.
#[derive(Clone, Debug)]
pub(crate) struct EstimatedTree {
    pub structure: TreeStructure,
    /// For each leaf, from left to right.
    pub leaf_sums: Vec<LeafSums>,
    predictor: OnceLock<TreePredictor>,
    nodes: OnceLock<Vec<EstimatedNode>>,
}

impl EstimatedTree {
    pub fn new(structure: TreeStructure, leaf_sums: Vec<LeafSums>) -> Self {
        Self { structure, leaf_sums, predictor: OnceLock::new(), nodes: OnceLock::new() }
    }

    pub(super) fn get_predictor(&self) -> &TreePredictor {
        self.predictor.get_or_init(|| TreePredictor {
            leaf_finder: LeafFinder::new(&self.structure),
            leaf_estimates: self.leaf_sums.iter().map(|sums| sums.to_estimate()).collect(),
        })
    }

    /// Returns every node, with the sums of the leaves below it.
    pub fn get_nodes(&self) -> &[EstimatedNode] {
        self.nodes.get_or_init(|| self.build_nodes())
    }

    fn build_nodes(&self) -> Vec<EstimatedNode> {
        let mut nodes: Vec<EstimatedNode> = (self.structure.compute_left_children().into_iter())
            .map(|left| EstimatedNode { sums: LeafSums::default(), left_child: left as usize })
            .collect();
        for (node, &sums) in self.structure.list_leaves().into_iter().zip(&self.leaf_sums) {
            nodes[node].sums = sums;
        }
        for (split_index, split) in self.structure.splits().iter().enumerate().rev() {
            let mut sums = nodes[2 * split_index + 1].sums;
            sums.add_sums(nodes[2 * split_index + 2].sums);
            nodes[split.node as usize].sums = sums;
        }
        nodes
    }

    /// Returns the mean offset that `policy` assigns to `row` of `binned` if its leaf is empty, or
    /// NaN if the whole tree is empty.
    pub(super) fn compute_fallback_mean(
        &self,
        policy: EmptyLeaf,
        binned: &BinnedTable,
        row: usize,
    ) -> f64 {
        let nodes = self.get_nodes();
        let mut node = 0;
        while let left @ 1.. = nodes[node].left_child {
            let rule = &self.structure.splits()[left / 2].rule;
            let feature = rule.feature as usize;
            let bin = with_matrix!(binned, matrix => matrix.get_column(feature)[row].into());
            let [child, sibling] =
                if rule.condition.goes_left(bin) { [left, left + 1] } else { [left + 1, left] };
            node = match policy {
                _ if !nodes[child].sums.is_empty() => child,
                EmptyLeaf::Merge => sibling,
                EmptyLeaf::Parent => break,
                EmptyLeaf::Nan => return f64::NAN,
            };
        }
        nodes[node].sums.compute_mean()
    }

    /// Validates a loaded tree whose features have `bin_counts` bins.
    pub(super) fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        self.structure.validate(|rule| rule.is_valid(bin_counts))?;
        validate_length("leaf sums", self.leaf_sums.len(), self.structure.leaf_count())?;
        self.leaf_sums.iter().try_for_each(|sums| sums.validate())
    }
}

/// Validates the length of the list called `name` in a loaded model.
pub(super) fn validate_length(name: &str, actual: usize, expected: usize) -> Result<()> {
    ensure!(actual == expected, Format, "the model must have {expected} {name}, got {actual}");
    Ok(())
}
