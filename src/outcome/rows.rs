//! The training rows of an axis: which are gross errors, and whether a feature accounts for the
//! spread of the extreme ones.

use std::collections::BTreeMap;

use super::DistinctValues;
use crate::data::BinnedTable;

/// The analysis of variance merges consecutive bins into groups of at least this weight.
const MIN_GROUP_WEIGHT: f64 = 4.0;
/// The fraction of the variance that a feature must explain, and the z-score of that fraction.
const MIN_EXPLAINED_FRACTION: f64 = 0.25;
const MIN_Z_SCORE: f64 = 4.0;

pub(super) struct AxisRows<'a> {
    /// Each row's value on the axis, or NaN if the axis ignores the row.
    pub values: Vec<f64>,
    pub weights: Option<&'a [f64]>,
    pub features: Option<&'a BinnedTable>,
}

impl AxisRows<'_> {
    fn get_weight(&self, row: usize) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row])
    }

    /// Whether `predicate` holds for any feature. It receives the function from a row to its bin.
    fn test_features(&self, predicate: impl Fn(&dyn Fn(usize) -> usize) -> bool) -> bool {
        let Some(features) = self.features else { return false };
        (0..features.feature_count()).any(|feature| match features {
            BinnedTable::U8(bins) => predicate(&|row| bins.get_column(feature)[row].into()),
            BinnedTable::U16(bins) => predicate(&|row| bins.get_column(feature)[row].into()),
        })
    }

    /// Ignores the gross errors from here on, and returns the remaining values.
    pub fn remove_errors(&mut self) -> DistinctValues {
        let distinct = DistinctValues::new(&self.values, self.weights);
        if distinct.values.is_empty() {
            return distinct;
        }
        let [low, high] = distinct.find_valid_range();
        if [low, high] == [distinct.values[0], distinct.values[distinct.values.len() - 1]] {
            return distinct;
        }
        let errors = self.values.iter_mut().filter(|value| !(low..=high).contains(*value));
        errors.for_each(|value| *value = f64::NAN);
        DistinctValues::new(&self.values, self.weights)
    }

    /// Whether a feature predicts the order of the values for which `is_extreme` holds. In a
    /// power-law tail it cannot, even if it changes the scale; in a mixture of light tails it does.
    pub fn is_scale_mixture(&self, is_extreme: impl Fn(f64) -> bool) -> bool {
        let mut rows: Vec<usize> =
            (0..self.values.len()).filter(|&row| is_extreme(self.values[row])).collect();
        rows.sort_by(|&a, &b| self.values[a].total_cmp(&self.values[b]));
        let total_weight: f64 = rows.iter().map(|&row| self.get_weight(row)).sum();
        // Each row's weight times its mid-rank, which is centered and scaled to a variance of 1.
        let (mut scores, mut weight_below) = (vec![], 0.0);
        for ties in rows.chunk_by(|&a, &b| self.values[a] == self.values[b]) {
            let weight: f64 = ties.iter().map(|&row| self.get_weight(row)).sum();
            let rank = ((weight_below + weight / 2.0) / total_weight - 0.5) * 12f64.sqrt();
            scores.extend(ties.iter().map(|&row| self.get_weight(row) * rank));
            weight_below += weight;
        }
        self.test_features(|get_bin| {
            let mut bin_sums: BTreeMap<usize, [f64; 2]> = BTreeMap::new();
            for (&row, score) in rows.iter().zip(&scores) {
                let sums = bin_sums.entry(get_bin(row)).or_default();
                *sums = [sums[0] + self.get_weight(row), sums[1] + score];
            }
            let (mut group, mut group_count, mut sum_of_squares) = ([0.0; 2], 0.0, 0.0);
            for [weight, score] in bin_sums.into_values() {
                group = [group[0] + weight, group[1] + score];
                if group[0] >= MIN_GROUP_WEIGHT {
                    sum_of_squares += group[1] * group[1] / group[0];
                    (group, group_count) = ([0.0; 2], group_count + 1.0);
                }
            }
            // Without dependence, the sum of squares is about χ² with `group_count` degrees of freedom.
            let min_excess = f64::max(
                MIN_EXPLAINED_FRACTION * total_weight,
                MIN_Z_SCORE * f64::sqrt(2.0 * group_count),
            );
            sum_of_squares - group_count > min_excess
        })
    }
}
