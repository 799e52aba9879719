//! Makes the predictions of a forest that splits on one feature stochastically monotonic in it.
//!
//! The forest is evaluated at every bin of the feature, and each value of the distribution function
//! is sorted along those bins. That rearrangement never increases the error of an estimate of a
//! monotonic function (Chernozhukov, Fernández-Val and Galichon 2009, arXiv:0806.4730).

use crate::data::{BinMatrix, BinnedTable};
use crate::density::JointSpace;

#[derive(Clone, Debug)]
pub(crate) struct SortedMassTable {
    feature: usize,
    outcome_bin_count: usize,
    /// For each bin of the feature but that of missing values, the mass in each outcome bin.
    masses: Vec<f64>,
}

impl SortedMassTable {
    /// `predict` returns the row-major masses of rows in `space`, which depend only on `feature`, a
    /// derived one. Mass moves toward the last of `ordered_bins` as the feature increases. Any other
    /// outcome bin gets its mean mass everywhere.
    pub fn new(
        space: &JointSpace,
        feature: usize,
        ordered_bins: &[usize],
        predict: impl FnOnce(&BinnedTable) -> Vec<f64>,
    ) -> Self {
        let (feature_count, bin_count) = (space.features.len(), space.axes[0].bin_count());
        let row_count = space.features[feature].bin_count.max(2) - 1;
        let mut table = BinnedTable::U8(BinMatrix::new(
            vec![0; row_count * feature_count],
            row_count,
            feature_count,
        ));
        (1..space.features[feature].bin_count).for_each(|bin| table.set_bin(bin - 1, feature, bin));
        let unsorted = predict(&table);
        let get_column = |bin: usize| unsorted[bin..].iter().step_by(bin_count);

        let means: Vec<f64> =
            (0..bin_count).map(|bin| get_column(bin).sum::<f64>() / row_count as f64).collect();
        let ordered_mass: f64 = ordered_bins.iter().map(|&bin| means[bin]).sum();
        let compute_factor = |row: &[f64]| {
            ordered_mass
                / ordered_bins.iter().map(|&bin| row[bin]).sum::<f64>().max(f64::MIN_POSITIVE)
        };
        let factors: Vec<f64> = unsorted.chunks_exact(bin_count).map(compute_factor).collect();
        let mut masses = means.repeat(row_count);
        let (mut cumulative, mut previous) = (vec![0.0; row_count], vec![0.0; row_count]);
        for (position, &bin) in ordered_bins.iter().enumerate() {
            let mut min_mass = f64::INFINITY;
            for ((sum, mass), factor) in cumulative.iter_mut().zip(get_column(bin)).zip(&factors) {
                *sum += mass * factor;
                min_mass = min_mass.min(mass * factor);
            }
            let mut sorted = cumulative.clone();
            sorted.sort_unstable_by(|a, b| b.total_cmp(a));
            if position + 1 == ordered_bins.len() {
                sorted.fill(ordered_mass);
            }
            for (row, (level, previous)) in sorted.iter().zip(&previous).enumerate() {
                // Only rounding can make a difference smaller than every unsorted mass.
                masses[row * bin_count + bin] = (level - previous).max(min_mass);
            }
            previous = sorted;
        }
        Self { feature, outcome_bin_count: bin_count, masses }
    }

    /// Returns each row's masses, row-major.
    pub fn predict_masses(&self, features: &BinnedTable) -> Vec<f64> {
        let mut masses = Vec::with_capacity(features.row_count() * self.outcome_bin_count);
        for row in 0..features.row_count() {
            let start =
                features.get_bin(row, self.feature).saturating_sub(1) * self.outcome_bin_count;
            masses.extend_from_slice(&self.masses[start..start + self.outcome_bin_count]);
        }
        masses
    }
}

/// Whether `include_tree(tree, row)` selects the whole forest for every row. An out-of-bag
/// prediction does not, and so cannot use a table of the whole forest.
pub(crate) fn includes_all_trees(
    tree_count: usize,
    row_count: usize,
    include_tree: impl Fn(usize, u32) -> bool,
) -> bool {
    (0..tree_count).all(|tree| (0..row_count as u32).all(|row| include_tree(tree, row)))
}
