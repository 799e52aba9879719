//! Converts the last partial sum of a group to a row with its own segments and support.

use super::bin::MomentBin;
use super::partial_sum::PartialSum;
use super::summary::GroupSummary;
use super::tolerance::GroupSettings;
use crate::distribution::{PiecewiseMass, Segment, StoredRow, Support};
use crate::limits::MAX_OUTCOME_MAGNITUDE;

/// A bin whose mean is within this fraction of its width from its midpoint stays one segment.
const MEAN_TOLERANCE: f64 = 1e-9;

/// Returns the total of no rows of an outcome with the support `source`.
pub(super) fn build_zero_total(source: &Support) -> StoredRow {
    let mut support = Support { atoms: vec![0.0], clip_widths: None, ..source.clone() };
    support.set_lattice(None);
    support.set_bounds([0.0; 2]);
    let segments = PiecewiseMass { edges: vec![0.0; 2], masses: vec![1.0] };
    StoredRow::new(support, segments, [None; 2], [false; 2])
}

/// Merges the `bins` that lie past `[lower, upper]` into their neighbors. Their mass is negligible:
/// it is there because a skewed bin is convolved as a wider uniform mass.
fn restrict_bins(bins: &[MomentBin], [lower, upper]: [f64; 2]) -> Vec<MomentBin> {
    let mut restricted: Vec<MomentBin> = Vec::with_capacity(bins.len());
    for bin in bins {
        match restricted.last_mut() {
            Some(last) if last.high <= lower || bin.low >= upper => *last = last.merge(bin),
            _ => restricted.push(*bin),
        }
    }
    for bin in &mut restricted {
        [bin.low, bin.high] = [bin.low, bin.high].map(|edge| edge.max(lower).min(upper));
    }
    restricted
}

/// Returns one or two uniform segments with the mass and the mean of `bin`.
fn split_at_mean(
    MomentBin { low, high, mass, mean, .. }: MomentBin,
) -> impl Iterator<Item = Segment> {
    let upper_fraction = (mean - low) / (high - low);
    let is_split = low < mean && mean < high && (upper_fraction - 0.5).abs() > MEAN_TOLERANCE;
    let halves = [
        Segment { low, high: mean, mass: mass * (1.0 - upper_fraction) },
        Segment { low: mean, high, mass: mass * upper_fraction },
    ];
    let segments =
        if is_split { halves.map(Some) } else { [Some(Segment { low, high, mass }), None] };
    segments.into_iter().flatten()
}

/// Converts `total` to the outcome's units. `source` is the support of the model's predictions.
pub(super) fn build_total(
    total: &PartialSum,
    summary: &GroupSummary,
    settings: &GroupSettings,
    source: &Support,
) -> StoredRow {
    let mut support = Support { atoms: vec![], clip_widths: None, ..source.clone() };
    support.set_lattice(summary.get_lattice());
    let is_in_range = |bound: &f64| bound.abs() <= MAX_OUTCOME_MAGNITUDE;
    [support.lower, support.upper] = summary
        .bounds
        .map(|bound| Some(bound).filter(is_in_range).map(|bound| support.round_to_lattice(bound)));
    let lattice = support.lattice;
    let origin_index = lattice.to_index(summary.origin).round();
    let to_value = |value: f64| match settings.is_lattice {
        true => lattice.to_value(value + origin_index),
        false => value * settings.unit,
    };
    let to_outcome_units = |bin: &MomentBin| {
        let [low, high, mean] = [bin.low, bin.high, bin.mean].map(to_value);
        MomentBin { low, high, mean, ..*bin }
    };

    let bins: Vec<MomentBin> = total.bins.iter().map(to_outcome_units).collect();
    let bins = restrict_bins(&bins, support.get_continuous_bounds());
    let mut segments = PiecewiseMass::default();
    segments.edges.extend(bins.first().map(|bin| bin.low));
    for Segment { low, high, mass } in bins.into_iter().flat_map(split_at_mean) {
        if low > segments.last_edge() {
            segments.push_segment(low, 0.0);
        }
        segments.push_segment(high.max(segments.last_edge()), mass);
    }
    let [lower, upper] = support.get_bounds();
    for atom in &total.atoms {
        let value = to_value(atom.center).max(lower).min(upper) + 0.0;
        segments.insert_atom(value, atom.mass);
        if !support.integer && support.atoms.last() != Some(&value) {
            support.atoms.push(value);
        }
    }
    let total_mass: f64 = segments.masses.iter().sum();
    segments.masses.iter_mut().for_each(|mass| *mass /= total_mass);
    segments.edges.shrink_to_fit();
    segments.masses.shrink_to_fit();

    // These set the density of the values that an inferred support excludes.
    let heaviest = segments.iter().max_by(|a, b| a.mass.total_cmp(&b.mass));
    support.median = heaviest.map_or(0.0, |segment| segment.low);
    let deviations = segments.iter().map(|part| part.mass * (part.high - support.median).abs());
    support.range = Some(deviations.sum()).filter(|&spread| spread > 0.0).unwrap_or(source.range);
    StoredRow::new(support, segments, summary.tail_powers, summary.heavy_tails)
}
