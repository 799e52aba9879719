//! Selects the smoothing of a copula factor by out-of-bag log loss, and estimates the factor's
//! gain over independence.

use super::node_table::NodeTable;
use crate::base::blocks::RowBlocks;
use crate::data::with_matrix;
use crate::density::{GrownForest, MultiLeafTraversal, RowNodePair, TrainingData};
use crate::partition::marginal::{compute_max_smoothing, draw_tuning_rows, search_smoothing};
use crate::{Result, Run};

pub(super) const MAX_TUNING_ROWS: usize = 2000;
const BLOCK_ROWS: usize = 250;
/// Keeps the loss finite at a row of zero density.
const MIN_LOG_DENSITY: f64 = -1e3;
/// The number of standard errors by which a factor must improve on independence.
const MIN_GAIN_Z_SCORE: f64 = 1.0;

pub(super) struct CopulaTuningResult {
    pub smoothing: f64,
    /// The gain at `smoothing`.
    pub gain: OobGain,
}

/// A factor's mean out-of-bag log density, which is 0 for independent uniform levels.
#[derive(Clone, Copy)]
pub(super) struct OobGain {
    pub mean: f64,
    std_error: f64,
}

impl OobGain {
    /// `scores` has each row's `(weight, log_density)`, with weights that sum to 1.
    pub fn new(scores: &[(f64, f64)]) -> Self {
        let mean: f64 = scores.iter().map(|(weight, log_density)| weight * log_density).sum();
        let variance: f64 = scores
            .iter()
            .map(|(weight, log_density)| (weight * (log_density - mean)).powi(2))
            .sum();
        Self { mean, std_error: variance.sqrt() }
    }

    pub fn is_significant(&self) -> bool {
        self.mean > MIN_GAIN_Z_SCORE * self.std_error
    }
}

/// A training row's leaves in the trees for which it is out of bag.
struct OobLeaves {
    weight: f64,
    /// The leaves that contain the row's features.
    x_leaves: Vec<u32>,
    /// Those of them that also contain its outcomes.
    xy_leaves: Vec<u32>,
}

impl OobLeaves {
    fn compute_log_density(&self, table: &NodeTable) -> f64 {
        let get_mass = |&node: &u32| table.masses[node as usize];
        let compute_density = |node: &u32| get_mass(node) / table.volumes[*node as usize];
        let total_mass: f64 = self.x_leaves.iter().map(get_mass).sum();
        let density: f64 = self.xy_leaves.iter().map(compute_density).sum();
        if total_mass > 0.0 { libm::log(density / total_mass).max(MIN_LOG_DENSITY) } else { 0.0 }
    }
}

/// Tunes `grown` on a subsample of `data`, which it was trained on.
pub(super) fn tune_smoothing(
    grown: &GrownForest,
    data: TrainingData,
    seed: u64,
    run: &Run,
) -> Result<CopulaTuningResult> {
    let mut table = NodeTable::new(&grown.forest);
    let rows = draw_tuning_rows(data.sample, MAX_TUNING_ROWS, seed);
    let blocks = RowBlocks::new(rows.len(), BLOCK_ROWS)
        .map(run, |block| Ok(find_oob_leaves(grown, &table, data, &rows[block])))?;
    let total_weight: f64 = blocks.iter().flatten().map(|row| row.weight).sum();
    let mut evaluate_smoothing = |smoothing: f64| -> Result<CopulaTuningResult> {
        table.set_smoothing(&grown.forest, smoothing);
        let score_row =
            |row: &OobLeaves| (row.weight / total_weight, row.compute_log_density(&table));
        let scores =
            run.map(&blocks, |block| Ok(block.iter().map(score_row).collect::<Vec<_>>()))?.concat();
        Ok(CopulaTuningResult { smoothing, gain: OobGain::new(&scores) })
    };
    let max_smoothing = compute_max_smoothing(None, data.sample);
    let smoothing = search_smoothing(max_smoothing, data.sample.weights(), |smoothing| {
        Ok(-evaluate_smoothing(smoothing)?.gain.mean)
    })?;
    evaluate_smoothing(smoothing)
}

fn find_oob_leaves(
    grown: &GrownForest,
    table: &NodeTable,
    data: TrainingData,
    rows: &[u32],
) -> Vec<OobLeaves> {
    let weights = rows.iter().map(|&row| data.sample.get_weight(row as usize));
    let mut leaves: Vec<OobLeaves> =
        weights.map(|weight| OobLeaves { weight, x_leaves: vec![], xy_leaves: vec![] }).collect();
    let (features, mut traversal) =
        (data.features.select_rows(rows), MultiLeafTraversal::default());
    let trees = grown.forest.get_flat_trees().iter().zip(&grown.in_bag_masks);
    for (tree, (flat_tree, in_bag_mask)) in trees.enumerate() {
        let oob_indices = (0..rows.len() as u32)
            .filter(|&index| !in_bag_mask.contains(rows[index as usize] as usize));
        let record_leaves = |pairs: &[RowNodePair]| {
            for pair in pairs {
                let (node, index) = (table.get_node_index(tree, pair.node), pair.row as usize);
                let contains_outcomes = data.outcome_bins.iter().enumerate().all(|(axis, bins)| {
                    table.get_selection(node, axis).contains(bins[rows[index] as usize].into())
                });
                leaves[index].x_leaves.push(node as u32);
                if contains_outcomes {
                    leaves[index].xy_leaves.push(node as u32);
                }
            }
        };
        with_matrix!(&features, matrix => {
            traversal.traverse_tree(flat_tree, matrix, oob_indices, record_leaves)
        });
    }
    leaves
}
