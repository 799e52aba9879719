//! The cluster-robust (sandwich) standard error of each leaf's mean.

use super::estimation::RowsWithLeaves;
use crate::data::sampling::SamplingUnits;
use crate::honest::LeafSums;
use crate::honest::skewness::PowerSums;

#[derive(Clone, Copy, Debug)]
pub(crate) struct LeafError {
    pub std_error: f64,
    pub degrees_of_freedom: u64,
    /// In y's units. It is 0 unless the noise is skewed.
    pub variance_slope: f64,
}

impl LeafError {
    pub(super) const UNDEFINED: Self =
        Self { std_error: f64::NAN, degrees_of_freedom: 0, variance_slope: 0.0 };
}

/// Sums over the sampling units in one leaf.
#[derive(Clone, Copy, Default)]
struct InfluenceSums {
    squared_influence: f64,
    /// Of each unit's Σ w · (y − m).
    residuals: PowerSums,
}

/// Returns the standard error of each leaf's mean, where `leaf_sums` are the sums of `rows`.
///
/// With G sampling units (rows, or groups) in a leaf of weight W and mean m, its square is
///
/// G / (G − 1) · Σ over units of (Σ w · (y − m) / W)².
///
/// Without weights or groups, that is s² / G.
pub(super) fn compute_leaf_errors(rows: &RowsWithLeaves, leaf_sums: &[LeafSums]) -> Vec<LeafError> {
    let has_variation = find_varying_leaves(rows, leaf_sums.len());
    let (influence_sums, pooled_residuals) = sum_influences(rows, leaf_sums);
    let pooled_slope = pooled_residuals.compute_significant_slope();
    let leaves = influence_sums.into_iter().zip(has_variation).zip(leaf_sums);
    leaves
        .map(|((InfluenceSums { squared_influence, residuals }, has_variation), sums)| {
            let unit_count = residuals.count;
            if unit_count < 2 {
                return LeafError::UNDEFINED;
            }
            // Rounding error in the mean of equal outcomes must not count as variance.
            let squared_influence = if has_variation { squared_influence } else { 0.0 };
            let degrees_of_freedom = unit_count - 1;
            let variance = unit_count as f64 / degrees_of_freedom as f64 * squared_influence;
            let slope = if has_variation {
                residuals.compute_leaf_slope(pooled_slope)
            } else {
                pooled_slope
            };
            LeafError {
                std_error: variance.sqrt() * rows.normalizer.scale,
                degrees_of_freedom,
                variance_slope: slope / sums.weight * rows.normalizer.scale,
            }
        })
        .collect()
}

/// Returns the sums of each leaf, and those of the units' residuals over all leaves.
fn sum_influences(
    rows: &RowsWithLeaves,
    leaf_sums: &[LeafSums],
) -> (Vec<InfluenceSums>, PowerSums) {
    let units = SamplingUnits::new(rows.sample);
    let get_leaf = |row: &u32| rows.leaves[*row as usize] as usize;
    let get_unit_and_leaf = |row: &u32| (units.get_unit_index(*row as usize), get_leaf(row));
    let mut sorted_rows: Vec<u32> = (0..rows.sample.len() as u32).collect();
    sorted_rows.sort_by_key(get_unit_and_leaf);

    let mut sums = vec![InfluenceSums::default(); leaf_sums.len()];
    let mut pooled_residuals = PowerSums::default();
    for unit_rows in sorted_rows.chunk_by(|a, b| get_unit_and_leaf(a) == get_unit_and_leaf(b)) {
        let leaf = get_leaf(&unit_rows[0]);
        let (mean, leaf_weight) = (leaf_sums[leaf].compute_mean(), leaf_sums[leaf].weight);
        let row_influence =
            |row: usize| rows.sample.get_weight(row) / leaf_weight * (rows.get_offset(row) - mean);
        let influence: f64 = unit_rows.iter().map(|&row| row_influence(row as usize)).sum();
        sums[leaf].residuals.add_residual(influence * leaf_weight);
        pooled_residuals.add_residual(influence * leaf_weight);
        sums[leaf].squared_influence += influence * influence;
    }
    (sums, pooled_residuals)
}

/// Returns whether each leaf contains two different outcomes.
fn find_varying_leaves(rows: &RowsWithLeaves, leaf_count: usize) -> Vec<bool> {
    let mut first_outcomes = vec![None; leaf_count];
    let mut has_variation = vec![false; leaf_count];
    for (&leaf, &y) in rows.leaves.iter().zip(rows.y) {
        has_variation[leaf as usize] |= *first_outcomes[leaf as usize].get_or_insert(y) != y;
    }
    has_variation
}
