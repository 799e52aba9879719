//! Converts one row to a partial sum. The most probable values of a discrete row become atoms.

use super::bin::{MomentBin, UniformMass};
use super::partial_sum::PartialSum;
use super::summary::MIN_SEGMENT_MASS;
use super::tolerance::{GroupSettings, MAX_BIN_MASS};
use crate::distribution::Segment;
use crate::distribution::derived::DerivedRow;

/// Appends `bin` to `bins`, in equal parts of at most `MAX_BIN_MASS`.
fn push_split_bin(bins: &mut Vec<MomentBin>, bin: MomentBin) {
    if bin.mass <= MAX_BIN_MASS || bin.variance == 0.0 {
        return bins.push(bin);
    }
    let count = (bin.mass / MAX_BIN_MASS).ceil();
    let (width, radius) = ((bin.high - bin.low) / count, bin.to_uniform().radius);
    bins.extend((0..count as usize).map(|index| index as f64).map(|index| MomentBin {
        low: bin.low + index * width,
        high: bin.low + (index + 1.0) * width,
        mass: bin.mass / count,
        mean: bin.mean + radius * ((2.0 * index + 1.0) / count - 1.0),
        variance: bin.variance / (count * count),
    }));
}

impl PartialSum {
    /// `row` must be rounded. `origin` is that of its lattice, if it has one.
    pub fn from_row(row: &DerivedRow, origin: f64, settings: &GroupSettings) -> Self {
        let (support, tolerance) = (row.base.support, settings.get_tolerance(1));
        let origin = if settings.is_lattice { origin } else { 0.0 };
        let to_units = |value: f64| (value - origin) / settings.unit;
        // Returns the value of the `index`th possible point of a discrete piece.
        let get_value = |piece: &Segment, index: f64| {
            let point = support.round_to_lattice(piece.low + (index + 0.5) * support.step());
            let value = to_units(row.to_value(point));
            if settings.is_lattice { value.round() } else { value }
        };
        let count_values = |piece: &Segment| match support.integer {
            true => Some(((piece.high - piece.low) / support.step()).round().max(1.0)),
            false => (piece.low == piece.high).then_some(1.0),
        };

        let mut pieces = Vec::with_capacity(row.base.segments.masses.len());
        row.visit_pieces(f64::NEG_INFINITY, |piece, _| {
            pieces.extend((piece.mass >= MIN_SEGMENT_MASS).then_some(piece));
        });
        let candidates = pieces
            .iter()
            .filter_map(|piece| count_values(piece).map(|count| [piece.mass / count, count]));
        let atom_threshold = tolerance.find_atom_threshold(candidates.collect());

        let (mut atoms, mut bins) = (vec![], Vec::with_capacity(pieces.len()));
        let margin = if settings.is_lattice { 0.5 } else { 0.0 };
        for piece in pieces {
            let [low, high] = match count_values(&piece) {
                Some(count) if piece.mass / count > atom_threshold => {
                    let values = (0..count as usize).map(|index| get_value(&piece, index as f64));
                    atoms.extend(
                        values.map(|value| UniformMass::from_atom(value, piece.mass / count)),
                    );
                    continue;
                }
                Some(count) => {
                    [get_value(&piece, 0.0) - margin, get_value(&piece, count - 1.0) + margin]
                }
                None => [piece.low, piece.high].map(|point| to_units(row.to_value(point))),
            };
            let nodes =
                row.compute_nodes(piece).map(|[value, _, weight]| [to_units(value), weight]);
            let center = nodes[1][0];
            let (mut offset, mut square) = (0.0, 0.0);
            for [value, weight] in [nodes[0], nodes[2]] {
                offset += weight * (value - center);
                square += weight * (value - center) * (value - center);
            }
            let (mean, variance) = (center + offset, (square - offset * offset).max(0.0));
            let bin = MomentBin { low, high, mass: piece.mass, mean, variance };
            if settings.row_count == 1 { bins.push(bin) } else { push_split_bin(&mut bins, bin) }
        }
        if settings.row_count > 1 {
            bins = tolerance.coarsen_bins(&bins);
        }
        Self { atoms, bins, row_count: 1 }
    }
}
