//! Exact interventional Shapley values of a sum of leaves (Lundberg et al. 2020, arXiv:1905.04610).
//!
//! A hybrid of a row x and a background row z reaches a leaf if it takes from x the a features on
//! which z fails the leaf's conditions, and from z the b features on which x fails them. With
//! u = a!·b! / (a + b)!, each of the first gets u / a of the leaf's value, and each of the second
//! −u / b. Only the set of failed conditions matters, so rows are grouped by it.

use std::ops::Range;

use super::explanation::ExplanationTask;
use crate::base::bitset::BitSet;
use crate::base::blocks::RowBlocks;
use crate::data::{Bin, BinnedTable, with_matrix};
use crate::{Result, Run, limits};

const MIN_BLOCK_ROWS: usize = 64;
const MAX_BLOCK_ROWS: usize = 4096;
/// Group keys are renumbered before their range exceeds this, so that an array can index them.
const MAX_KEY_COUNT: usize = 2048;

/// A function that is `value` where every condition holds, and 0 elsewhere.
pub(super) struct LeafTerm {
    /// Distinct features, each with the bins that satisfy the condition.
    pub conditions: Vec<(usize, BitSet)>,
    pub value: f64,
}

/// Returns the row-major values that `explain_block(binned, rows)` returns for each block of the
/// task's table.
pub(super) fn explain_blocks(
    task: &ExplanationTask,
    run: &Run,
    explain_block: impl Fn(BinnedTable, Range<usize>) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<f64>> {
    let (encoder, row_count) = (task.binning.build_encoder(task.table)?, task.table.row_count());
    run.add_progress_total(row_count as u64);
    let blocks = RowBlocks::balanced(row_count, MIN_BLOCK_ROWS, MAX_BLOCK_ROWS, run);
    blocks.fill_matrix(task.feature_count(), run, |rows, output| {
        output.copy_from_slice(&explain_block(encoder.encode_block(rows.clone())?, rows.clone())?);
        run.advance_progress(rows.len() as u64);
        Ok(())
    })
}

/// Returns the row-major Shapley values of the sum of `leaves` for each of `rows`. Each background
/// row's values are multiplied by its entry in `weights`, which are all 1 if absent.
pub(super) fn explain_leaves(
    leaves: impl Iterator<Item = LeafTerm>,
    [rows, background]: [&BinnedTable; 2],
    weights: Option<&[f64]>,
    run: &Run,
) -> Result<Vec<f64>> {
    let (row_count, feature_count) = (rows.row_count(), rows.feature_count());
    let mut column_major = limits::allocate_result(row_count, feature_count)?;
    let (mut row_groups, mut background_groups) =
        (FailureGroups::default(), FailureGroups::default());
    let mut summary = BackgroundSummary::default();
    for leaf in leaves.filter(|leaf| leaf.value != 0.0 && !leaf.conditions.is_empty()) {
        run.check_cancelled()?;
        row_groups.group_rows(rows, &leaf);
        background_groups.group_rows(background, &leaf);
        summary.summarize_groups(&background_groups, weights);
        let shares = summary.compute_shares(&row_groups, leaf.value);
        for ((feature, _), shares) in leaf.conditions.iter().zip(shares.chunks(row_groups.count)) {
            let values = column_major[feature * row_count..].iter_mut();
            values.zip(&row_groups.ids).for_each(|(value, &id)| *value += shares[id as usize]);
        }
    }
    let indices = (0..row_count).flat_map(|row| (row..column_major.len()).step_by(row_count));
    Ok(indices.map(|index| column_major[index]).collect())
}

/// The rows of a table, grouped by which of a leaf's conditions they fail.
#[derive(Default)]
struct FailureGroups {
    /// Each row's group.
    ids: Vec<u32>,
    count: usize,
    /// For each group, whether it fails each condition.
    failures: Vec<bool>,
    first_rows: Vec<usize>,
    id_by_key: Vec<u32>,
}

impl FailureGroups {
    fn group_rows(&mut self, table: &BinnedTable, leaf: &LeafTerm) {
        self.ids.clear();
        self.ids.resize(table.row_count(), 0);
        self.failures.clear();
        with_matrix!(table, matrix => {
            let mut key_count = 1;
            for (feature, bins) in &leaf.conditions {
                if 2 * key_count > MAX_KEY_COUNT {
                    key_count = self.renumber_keys(key_count);
                }
                for (key, bin) in self.ids.iter_mut().zip(matrix.get_column(*feature)) {
                    *key = 2 * *key + u32::from(bins.contains(bin.index()));
                }
                key_count *= 2;
            }
            self.count = self.renumber_keys(key_count);
            for &row in &self.first_rows {
                self.failures.extend(leaf.conditions.iter().map(|(feature, bins)| {
                    !bins.contains(matrix.get_column(*feature)[row].index())
                }));
            }
        });
    }

    /// Numbers the distinct `ids`, which are below `key_count`, from 0. Returns their number.
    fn renumber_keys(&mut self, key_count: usize) -> usize {
        self.id_by_key.clear();
        self.id_by_key.resize(key_count, u32::MAX);
        self.first_rows.clear();
        for (row, key) in self.ids.iter_mut().enumerate() {
            let id = &mut self.id_by_key[*key as usize];
            if *id == u32::MAX {
                *id = self.first_rows.len() as u32;
                self.first_rows.push(row);
            }
            *key = *id;
        }
        self.first_rows.len()
    }

    fn iter_failures(&self) -> impl Iterator<Item = &[bool]> {
        self.failures.chunks(self.failures.len() / self.count)
    }
}

/// The groups of the background rows at one leaf.
#[derive(Default)]
struct BackgroundSummary {
    /// Each group's total weight, over the number of background rows.
    weights: Vec<f64>,
    /// The failed conditions of group g are `failed_conditions[offsets[g]..offsets[g + 1]]`.
    failed_conditions: Vec<usize>,
    offsets: Vec<usize>,
    /// For each run of 64 groups and each condition, a bit for each group that satisfies it.
    satisfying_groups: Vec<u64>,
}

impl BackgroundSummary {
    fn summarize_groups(&mut self, groups: &FailureGroups, row_weights: Option<&[f64]>) {
        let condition_count = groups.failures.len() / groups.count;
        self.weights.clear();
        self.weights.resize(groups.count, 0.0);
        for (row, &id) in groups.ids.iter().enumerate() {
            self.weights[id as usize] += row_weights.map_or(1.0, |weights| weights[row]);
        }
        self.weights.iter_mut().for_each(|weight| *weight /= groups.ids.len() as f64);
        self.failed_conditions.clear();
        self.offsets.clear();
        self.offsets.push(0);
        self.satisfying_groups.clear();
        self.satisfying_groups.resize(groups.count.div_ceil(64) * condition_count, 0);
        for (group, failures) in groups.iter_failures().enumerate() {
            self.failed_conditions.extend(iter_true_indices(failures));
            self.offsets.push(self.failed_conditions.len());
            let words = &mut self.satisfying_groups[group / 64 * condition_count..];
            for (word, &is_failed) in words.iter_mut().zip(failures) {
                *word |= u64::from(!is_failed) << (group % 64);
            }
        }
    }

    /// Returns the Shapley value of each condition for each of `row_groups`, condition-major.
    fn compute_shares(&self, row_groups: &FailureGroups, leaf_value: f64) -> Vec<f64> {
        let (group_count, mut shares) = (row_groups.count, vec![0.0; row_groups.failures.len()]);
        let condition_count = shares.len() / group_count;
        let (mut row_failures, mut coefficients) = (vec![], vec![]);
        for (row_group, failures) in row_groups.iter_failures().enumerate() {
            row_failures.clear();
            row_failures.extend(iter_true_indices(failures));
            coefficients.clear();
            coefficients.push(1.0);
            let mut negative_total = 0.0;
            for group in self.iter_compatible_groups(&row_failures, condition_count) {
                let failed = &self.failed_conditions[self.offsets[group]..self.offsets[group + 1]];
                for a in coefficients.len()..=failed.len() {
                    let ratio = a as f64 / (a + row_failures.len()) as f64;
                    coefficients.push(coefficients[a - 1] * ratio);
                }
                let total = leaf_value * self.weights[group] * coefficients[failed.len()];
                let share = total / failed.len() as f64;
                failed.iter().for_each(|index| shares[index * group_count + row_group] += share);
                negative_total -= total;
            }
            let share = negative_total / row_failures.len() as f64;
            row_failures.iter().for_each(|index| shares[index * group_count + row_group] = share);
        }
        shares
    }

    /// Yields the groups that satisfy all of `conditions`. No hybrid with another reaches the leaf.
    fn iter_compatible_groups(
        &self,
        conditions: &[usize],
        condition_count: usize,
    ) -> impl Iterator<Item = usize> {
        let runs = (0..).step_by(64).zip(self.satisfying_groups.chunks(condition_count));
        runs.flat_map(move |(first_group, words): (usize, _)| {
            let all_groups = u64::MAX >> 64usize.saturating_sub(self.weights.len() - first_group);
            let mut bits = conditions.iter().fold(all_groups, |bits, &index| bits & words[index]);
            std::iter::from_fn(move || {
                let group = (bits != 0).then(|| first_group + bits.trailing_zeros() as usize);
                bits &= bits.wrapping_sub(1);
                group
            })
        })
    }
}

fn iter_true_indices(flags: &[bool]) -> impl Iterator<Item = usize> {
    flags.iter().enumerate().filter(|(_, flag)| **flag).map(|(index, _)| index)
}
