//! What keeps every quantile of a regressor monotonic, given a monotonic location model.
//!
//! The centered forest does not read the constrained features or the location, so those only move
//! its distribution. The uncentered forest reads only the location, and is sorted along it. A
//! mixture of the two, with fixed weights, is then monotonic too.

use super::{ForestComponent, OutcomeEncoding};
use crate::data::{BinnedTable, Feature, RawRows, SubstitutedColumn};
use crate::density::SortedMassTable;
use crate::distribution::Support;
use crate::outcome::OutcomeBins;

/// The cell at a bound reaches to this quantile of the outcomes' distances from the bound...
const CELL_LEVEL: f64 = 0.002;
/// ...and covers at most this fraction of their range.
const MAX_CELL_FRACTION: f64 = 0.01;
/// A row's mean is at least half the lower cell's width, so under a known mean it is this much narrower.
const KNOWN_MEAN_CELL_FACTOR: f64 = 0.01;

/// Returns the widths of the cells to which a continuous outcome is clipped at its bounds.
pub(super) fn fit_clip_widths(
    support: &Support,
    y: &[f64],
    has_known_mean: bool,
) -> Option<[f64; 2]> {
    let [lower, upper] = support.get_continuous_bounds();
    let max_width = MAX_CELL_FRACTION * support.range.min(upper - lower);
    let fit_width = |bound: f64| {
        let mut distances: Vec<f64> =
            y.iter().map(|y| (y - bound).abs()).filter(|&distance| distance > 0.0).collect();
        distances.sort_unstable_by(f64::total_cmp);
        let quantile = distances.get((CELL_LEVEL * distances.len() as f64) as usize);
        let width = quantile.map_or(max_width, |quantile| quantile.min(max_width));
        let width = if has_known_mean { KNOWN_MEAN_CELL_FACTOR * width } else { width };
        // The cell must not vanish in rounding.
        if bound.is_finite() {
            width.max(4.0 * f64::EPSILON * bound.abs()).max(1e-290)
        } else {
            0.0
        }
    };
    let widths = [lower, upper].map(fit_width);
    let is_needed = !support.integer && widths != [0.0; 2];
    (is_needed && support.can_clip(widths)).then_some(widths)
}

impl ForestComponent {
    /// Returns the table of an uncentered forest that splits only on `location_feature`. `predict`
    /// returns its unsorted masses.
    pub(super) fn build_sorted_table(
        &self,
        encoding: &OutcomeEncoding,
        location_feature: usize,
        predict: impl FnOnce(&BinnedTable) -> Vec<f64>,
    ) -> SortedMassTable {
        let (grid, mut ordered_bins) =
            (&self.outcome_bins.grid, list_ordered_bins(&self.outcome_bins, &encoding.support));
        // The hurdle replaces its atom's mass.
        let hurdle_bin = encoding.hurdle_atom_index.map(|index| grid.get_atom_bin(index));
        ordered_bins.retain(|&bin| Some(bin) != hurdle_bin);
        SortedMassTable::new(&self.forest.space, location_feature, &ordered_bins, predict)
    }
}

/// Returns the bins in the order of their values, without those that extend to both sides of an atom.
fn list_ordered_bins(bins: &OutcomeBins, support: &Support) -> Vec<usize> {
    let ([lower, upper], half_width) = (support.get_continuous_bounds(), support.get_half_width());
    let mut bounded_bins: Vec<([f64; 2], usize)> = (0..bins.grid.bin_count)
        .map(|bin| {
            (bins.get_bin_bounds(support, bin).map(|bound| bound.max(lower).min(upper)), bin)
        })
        .filter(|&([low, high], _)| {
            !support.atoms.iter().any(|&atom| low < atom - half_width && atom + half_width < high)
        })
        .collect();
    let get_center = |[low, high]: [f64; 2]| low.max(f64::MIN).midpoint(high.min(f64::MAX));
    bounded_bins.sort_by(|a, b| get_center(a.0).total_cmp(&get_center(b.0)));
    bounded_bins.into_iter().map(|(_, bin)| bin).collect()
}

/// Sets each constrained feature of `bins` to its middle bin, except in the rows where the table has no
/// value for it. Returns the substitutes of `raw`, with the corresponding values.
pub(super) fn fix_constrained_features(
    bins: &mut BinnedTable,
    schema: &[Feature],
    raw: RawRows,
) -> Vec<SubstitutedColumn> {
    let is_substituted =
        |feature: usize| raw.substitutes.iter().any(|column| column.feature == feature);
    let build_column = |feature: usize| {
        let (bin, mut values) = (schema[feature].bin_count() / 2, raw.read_values(feature));
        if schema[feature].is_constrained() {
            let table_values = RawRows::new(raw.encoder, raw.rows).read_values(feature);
            for row in (0..values.len()).filter(|&row| !table_values[row].is_nan()) {
                values[row] = schema[feature].get_upper_edge(bin);
                bins.set_bin(row, feature, bin);
            }
        }
        SubstitutedColumn { feature, values }
    };
    let features = (0..schema.len())
        .filter(|&feature| schema[feature].is_constrained() || is_substituted(feature));
    features.map(build_column).collect()
}
