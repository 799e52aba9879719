//! The bins of a numeric outcome: one for each atom, and intervals for all other values.
//! Fits the bins and their volumes, and maps values to bin indices.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::DistinctValues;
use super::axis::{FittedAxis, fit_axis};
use super::outliers::find_totals_row;
use super::rows::AxisRows;
use crate::base::error::ensure;
use crate::data::BinnedTable;
use crate::distribution::{OutcomeGrid, Support};
use crate::{Result, limits};

/// The weight of an empty bin under [`Measure::Marginal`], which keeps its volume positive.
pub(crate) const EMPTY_BIN_WEIGHT: f64 = 0.25;

/// The base measure that defines a node's volume along an outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Measure {
    /// The outcome's empirical distribution, which is insensitive to outliers and units.
    #[default]
    Marginal,
    /// Length, or the number of integers or classes. The density is uniform within each bin.
    Length,
}

/// The parameters that control how an outcome is binned.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BinningRule {
    pub measure: Measure,
    /// `None` selects a default that depends on `measure` and the total weight.
    pub max_bins: Option<usize>,
    /// Where no tail is fitted, the range is extended at each end by this fraction of itself.
    pub expansion: f64,
    /// Whether the density of a standardized outcome has smoothed edges, and not those that bin the rows.
    pub smooths_edges: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OutcomeBins {
    pub grid: Arc<OutcomeGrid>,
    /// A value's bin on the grid's axis is the number of these edges below it.
    pub bin_edges: Vec<f64>,
}

impl OutcomeBins {
    /// Fits bins to `y`, and returns them with each bin's unnormalized volume.
    ///
    /// If `standardized_y` is given, the axis bins those values instead. Atoms are always matched
    /// against `y`.
    pub fn fit(
        support: &Support,
        y: &[f64],
        standardized_y: Option<&[f64]>,
        weights: Option<&[f64]>,
        rule: BinningRule,
    ) -> (Self, Vec<f64>) {
        Self::fit_with_features(support, y, standardized_y, weights, rule, None)
    }

    /// Like [`fit`](Self::fit). Extreme values that the rows' `features` account for are not taken
    /// for a heavy tail.
    pub fn fit_with_features(
        support: &Support,
        y: &[f64],
        standardized_y: Option<&[f64]>,
        weights: Option<&[f64]>,
        rule: BinningRule,
        features: Option<&BinnedTable>,
    ) -> (Self, Vec<f64>) {
        let is_standardized = standardized_y.is_some();
        let mut axis_values = standardized_y.unwrap_or(y).to_vec();
        let mut atom_weights = vec![0.0; support.atoms.len()];
        for (row, (&value, axis_value)) in y.iter().zip(&mut axis_values).enumerate() {
            if let Some(atom_index) = support.find_atom_index(value) {
                atom_weights[atom_index] += weights.map_or(1.0, |weights| weights[row]);
                *axis_value = f64::NAN;
            }
        }
        let mut rows = AxisRows { values: axis_values, weights, features };
        // A gross error is counted in the outermost bin, but has no effect on that bin's shape.
        let mut distinct = if support.tails && rule.measure == Measure::Marginal {
            let axis_row_count = rows.values.iter().filter(|value| !value.is_nan()).count();
            if let Some(row) = find_totals_row(y, weights).filter(|_| axis_row_count > 1) {
                rows.values[row] = f64::NAN;
            }
            rows.remove_errors()
        } else {
            DistinctValues::new(&rows.values, weights)
        };
        if distinct.values.is_empty() && support.declared {
            // Every row is an atom, but the declaration allows other values too.
            let [lower, upper] = support.get_continuous_bounds();
            let value = if is_standardized { 0.0 } else { support.median.clamp(lower, upper) };
            distinct = DistinctValues { values: vec![value], weights: vec![EMPTY_BIN_WEIGHT] };
        }
        let FittedAxis { axis, bin_edges, mut volumes } = if distinct.values.is_empty() {
            FittedAxis::default()
        } else {
            fit_axis(distinct, &rows, support, is_standardized, rule)
        };

        let central_bin_length =
            if volumes.is_empty() || support.integer { 1.0 } else { volumes[volumes.len() / 2] };
        let compute_atom_volume = |weight: &f64| match rule.measure {
            Measure::Marginal => weight.max(EMPTY_BIN_WEIGHT),
            Measure::Length => central_bin_length,
        };
        let lower_atom_count = support.atoms.partition_point(|&atom| atom <= support.median);
        let (lower_atom_weights, upper_atom_weights) = atom_weights.split_at(lower_atom_count);
        volumes.splice(0..0, lower_atom_weights.iter().map(compute_atom_volume));
        volumes.extend(upper_atom_weights.iter().map(compute_atom_volume));
        let grid = Arc::new(OutcomeGrid { axis, lower_atom_count, bin_count: volumes.len() });
        (Self { grid, bin_edges }, volumes)
    }

    /// Returns each row's bin index; `y` and `standardized_y` are as in [`fit`](Self::fit).
    /// If the grid has only atoms, any other value gets the bin of the nearest atom.
    pub fn assign_bins(
        &self,
        support: &Support,
        y: &[f64],
        standardized_y: Option<&[f64]>,
    ) -> Vec<u16> {
        let (grid, atoms) = (&self.grid, &support.atoms);
        let find_bin = |value: f64, axis_value: f64| match support.find_atom_index(value) {
            Some(atom_index) => grid.get_atom_bin(atom_index),
            None if grid.bin_count == atoms.len() => {
                atoms.windows(2).filter(|pair| pair[0].midpoint(pair[1]) < value).count()
            }
            None => {
                grid.lower_atom_count + self.bin_edges.partition_point(|&edge| edge < axis_value)
            }
        };
        let rows = y.iter().zip(standardized_y.unwrap_or(y));
        rows.map(|(&value, &axis_value)| find_bin(value, axis_value) as u16).collect()
    }

    /// Returns the lower and upper bound of `bin`, which are equal for an atom.
    pub fn get_bin_bounds(&self, support: &Support, bin: usize) -> [f64; 2] {
        match (0..support.atoms.len()).find(|&index| self.grid.get_atom_bin(index) == bin) {
            Some(atom_index) => [support.atoms[atom_index]; 2],
            None => self.grid.axis.get_bin_bounds(bin - self.grid.lower_atom_count),
        }
    }

    pub fn validate(&self, support: &Support) -> Result<()> {
        self.grid.validate(support)?;
        let (bin_count, max_bins) = (self.grid.bin_count, limits::MAX_BINS);
        ensure!(
            bin_count <= max_bins,
            Format,
            "an outcome must have at most {max_bins} bins, got {bin_count}"
        );
        let (expected, actual) =
            (self.grid.axis.bin_count().saturating_sub(1), self.bin_edges.len());
        ensure!(actual == expected, Format, "expected {expected} outcome bin edges, got {actual}");
        Ok(())
    }
}
