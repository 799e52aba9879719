//! Shapley values of an honest forest, whose prediction Σ w·m / Σ w over its leaves' weights w and
//! means m is a ratio of two sums of trees, to which TreeSHAP does not apply.
//!
//! With few features, both sums are tabulated for every hybrid row, which is exact. Otherwise
//! TreeSHAP explains the forest with a constant denominator, and only the remainder is sampled.

use super::Explanation;
use super::boosting::iter_boosted_leaves;
use super::enumeration::add_shapley_values;
use super::explanation::ExplanationTask;
use super::sampling::{add_sampled_values, compute_max_samples};
use super::tree_shap::{explain_blocks, explain_leaves};
use crate::base::blocks::RowBlocks;
use crate::boosting::{BoostedTree, TreeEnsemble};
use crate::data::{BinMatrix, BinnedTable, with_matrix};
use crate::honest::{EstimatedTree, HonestForest};
use crate::{Result, Run, Table};

/// Tabulating takes 2^features additions for each tree and each pair of rows.
const MAX_TABULATED_FEATURES: usize = 10;
const PREDICTION_BLOCK_ROWS: usize = 4096;

impl HonestForest {
    /// Returns the Shapley values of the predicted mean, for each row of `table` against the rows
    /// of `background`. They are exact if the trees split on at most ten features, unless the
    /// background is very large. Otherwise a small part of them is sampled, to within
    /// [`tolerance`](super::DEFAULT_TOLERANCE).
    pub fn explain(
        &self,
        table: &Table,
        background: &Table,
        tolerance: f64,
        run: &Run,
    ) -> Result<Explanation> {
        let max_samples = compute_max_samples(tolerance)?;
        let predict = |table: &Table, run: &Run| self.predict(table, run);
        let task = ExplanationTask::new(&self.binning, [table, background], &predict, run)?;
        let mut is_used = vec![false; task.feature_count()];
        for feature in self.trees.iter().flat_map(|tree| tree.structure.iter_split_features()) {
            is_used[feature as usize] = true;
        }
        let features: Vec<usize> = (0..is_used.len()).filter(|&index| is_used[index]).collect();
        let is_small =
            features.len() <= MAX_TABULATED_FEATURES && background.row_count() <= max_samples;
        let values = match is_small {
            true => self.explain_by_tabulation(&task, &features, run)?,
            false => self.explain_by_linearization(&task, tolerance, run)?,
        };
        task.into_explanation(values)
    }

    /// Returns [w, w·m] for each node of `tree`, with m measured from the mean outcome. Both are 0
    /// for an empty leaf.
    fn list_node_sums(&self, tree: &EstimatedTree) -> Vec<[f64; 2]> {
        let estimates = tree.get_nodes().iter().map(|node| node.sums.to_estimate());
        let center = self.inference.mean_offset;
        estimates.map(|leaf| [leaf.weight, leaf.weight * (leaf.mean - center)]).collect()
    }

    /// `features` are those that the trees split on.
    fn explain_by_tabulation(
        &self,
        task: &ExplanationTask,
        features: &[usize],
        run: &Run,
    ) -> Result<Vec<f64>> {
        let node_sums: Vec<_> = self.trees.iter().map(|tree| self.list_node_sums(tree)).collect();
        let (encoder, background) =
            (self.binning.build_encoder(task.table)?, task.encode_background(run)?);
        let (row_count, background_count) = (task.table.row_count(), background.row_count());
        run.add_progress_total(row_count as u64);
        RowBlocks::new(row_count, 1).fill_matrix(task.feature_count(), run, |rows, values| {
            let row_bins = read_row_bins(&encoder.encode_block(rows)?, 0);
            for background_row in 0..background_count {
                run.check_cancelled()?;
                let pair =
                    RowPair::new(&row_bins, read_row_bins(&background, background_row), features);
                let mut totals = vec![[0.0; 2]; 1 << pair.players.len()];
                for (tree, node_sums) in self.trees.iter().zip(&node_sums) {
                    pair.add_tree(tree, node_sums, &mut totals);
                }
                let compute_worth = |(mask, [weight, weighted_sum]): (usize, [f64; 2])| {
                    if weight > 0.0 {
                        return weighted_sum / weight;
                    }
                    let fallback = self.compute_fallback_mean(&pair.build_hybrid(mask), 0);
                    fallback - self.inference.mean_offset
                };
                let worths: Vec<f64> = totals.into_iter().enumerate().map(compute_worth).collect();
                add_shapley_values(&worths, &pair.players, values);
            }
            let scale = self.inference.normalizer.scale / background_count as f64;
            values.iter_mut().for_each(|value| *value *= scale);
            run.advance_progress(1);
            Ok(())
        })
    }

    fn explain_by_linearization(
        &self,
        task: &ExplanationTask,
        tolerance: f64,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let background = task.encode_background(run)?;
        let mut weights = vec![0.0; background.row_count()];
        self.build_ensemble(|[weight, _]| weight).add_scores(&background, &mut weights);
        let mean_weight = weights.iter().sum::<f64>() / weights.len() as f64;
        let scale = self.inference.normalizer.scale;
        let linearized = self.build_ensemble(|[_, weighted_sum]| match mean_weight > 0.0 {
            true => weighted_sum / mean_weight * scale,
            false => 0.0,
        });
        let mut values = explain_blocks(task, run, |binned, _| {
            let leaves = iter_boosted_leaves(linearized.trees.iter(), &self.binning, 1.0);
            explain_leaves(leaves, [&binned, &background], None, run)
        })?;

        let predict_remainder = |table: &Table, run: &Run| {
            let (encoder, means) = (self.binning.build_encoder(table)?, self.predict(table, run)?);
            RowBlocks::new(means.len(), PREDICTION_BLOCK_ROWS).fill_matrix(
                1,
                run,
                |rows, output| {
                    linearized.add_scores(&encoder.encode_block(rows.clone())?, output);
                    output.iter_mut().zip(&means[rows]).for_each(|(sum, mean)| *sum = mean - *sum);
                    Ok(())
                },
            )
        };
        let tables = [task.table, task.background];
        let remainder = ExplanationTask::new(&self.binning, tables, &predict_remainder, run)?;
        add_sampled_values(&remainder, tolerance, &mut values, run)?;
        Ok(values)
    }

    /// Returns the sum of the trees, with `get_value([w, w·m])` in each leaf.
    fn build_ensemble(&self, get_value: impl Fn([f64; 2]) -> f64) -> TreeEnsemble {
        let mut ensemble = TreeEnsemble::new(vec![0.0]);
        for tree in &self.trees {
            let (node_sums, leaf_ids) =
                (self.list_node_sums(tree), tree.structure.compute_leaf_ids());
            let mut leaf_values = vec![0.0; tree.structure.leaf_count()];
            for node in tree.structure.list_leaves() {
                leaf_values[leaf_ids[node] as usize] = get_value(node_sums[node]);
            }
            ensemble.trees.push(BoostedTree::new(tree.structure.clone(), leaf_values));
        }
        ensemble
    }
}

fn read_row_bins(table: &BinnedTable, row: usize) -> Vec<u16> {
    let features = 0..table.feature_count();
    let bins: Vec<usize> = with_matrix!(table, matrix => {
        features.map(|feature| matrix.get_column(feature)[row].into()).collect()
    });
    bins.into_iter().map(|bin| bin as u16).collect()
}

/// A row to explain and a background row. A mask of `players` selects one of their hybrids.
struct RowPair<'r> {
    row_bins: &'r [u16],
    background_bins: Vec<u16>,
    /// The features in which the two rows differ.
    players: Vec<usize>,
    /// Each feature's bit in a mask, or 0 if it is not a player.
    bits: Vec<usize>,
}

impl<'r> RowPair<'r> {
    fn new(row_bins: &'r [u16], background_bins: Vec<u16>, features: &[usize]) -> Self {
        let is_player = |&feature: &usize| row_bins[feature] != background_bins[feature];
        let players: Vec<usize> = features.iter().copied().filter(is_player).collect();
        let mut bits = vec![0; row_bins.len()];
        players.iter().enumerate().for_each(|(index, &feature)| bits[feature] = 1 << index);
        Self { row_bins, background_bins, players, bits }
    }

    /// Adds to each `totals[mask]` the entry of `node_sums` for the leaf that its hybrid reaches.
    fn add_tree(&self, tree: &EstimatedTree, node_sums: &[[f64; 2]], totals: &mut [[f64; 2]]) {
        let (nodes, splits) = (tree.get_nodes(), tree.structure.splits());
        // A node, the players that its hybrids take from the row, and those that may come from either.
        let mut stack = Vec::with_capacity(self.players.len());
        stack.push((0, 0, totals.len() - 1));
        while let Some((mut node, from_row, mut free)) = stack.pop() {
            while let left @ 1.. = nodes[node].left_child {
                let rule = &splits[left / 2].rule;
                let feature = rule.feature as usize;
                let [row_child, background_child] =
                    [self.row_bins, &self.background_bins].map(|bins| {
                        left + usize::from(!rule.condition.goes_left(bins[feature].into()))
                    });
                let bit = self.bits[feature];
                if row_child != background_child && free & bit != 0 {
                    free &= !bit;
                    stack.push((row_child, from_row | bit, free));
                }
                node = if from_row & bit != 0 { row_child } else { background_child };
            }
            let ([weight, weighted_sum], mut subset) = (node_sums[node], free);
            loop {
                let total = &mut totals[from_row | subset];
                *total = [total[0] + weight, total[1] + weighted_sum];
                if subset == 0 {
                    break;
                }
                subset = (subset - 1) & free;
            }
        }
    }

    fn build_hybrid(&self, mask: usize) -> BinnedTable {
        let mut bins = self.background_bins.clone();
        for &feature in self.players.iter().filter(|&&feature| mask & self.bits[feature] != 0) {
            bins[feature] = self.row_bins[feature];
        }
        BinnedTable::U16(BinMatrix::new(bins, 1, self.row_bins.len()))
    }
}
