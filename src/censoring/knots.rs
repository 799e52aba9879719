//! The knots of a piecewise linear function of a censored variable.
//!
//! A *position* is a fractional index into the knots, and a *cell* lies between two consecutive ones.

use std::f64::consts::PI;

use crate::data::{Censored, count_distinct_floats};

/// An exact value is an atom if it has this fraction of the weight, and at least so many rows' weight.
const MIN_ATOM_FRACTION: f64 = 0.01;
const MIN_ATOM_WEIGHT: f64 = 3.0;
/// A range that covers less of a cell than this is as informative as its midpoint, which is cheaper.
const MIN_RANGE_FRACTION: f64 = 0.25;

/// At least two sorted values, which span every finite end. An atom has two equal knots, and so a cell.
pub(super) struct Knots(pub Vec<f64>);

impl Knots {
    /// Places up to `max_count` knots at quantiles of the finite ends of `rows`, closer in the tails,
    /// and two at each atom. `weights` have mean 1. Also returns each knot's level among those ends.
    pub fn fit(rows: &[Censored], weights: &[f64], max_count: usize) -> (Self, Vec<f64>) {
        let to_finite = |end: f64| if end.is_finite() { end } else { f64::NAN };
        let ends: Vec<f64> =
            rows.iter().flat_map(|row| [row.lower, row.upper].map(to_finite)).collect();
        let end_weights: Vec<f64> = weights.iter().flat_map(|&weight| [weight; 2]).collect();
        let (values, value_weights) = count_distinct_floats(&ends, Some(&end_weights));
        let atoms = find_atoms(rows, weights);

        let total_weight: f64 = value_weights.iter().sum();
        let (mut knots, mut levels, mut weight_below, mut next_index) = (vec![], vec![], 0.0, 0);
        let compute_level =
            |index: usize| (1.0 - libm::cos(PI * index as f64 / max_count as f64)) / 2.0;
        for (index, (&value, weight)) in values.iter().zip(value_weights).enumerate() {
            let [start, end] = [weight_below, weight_below + weight].map(|sum| sum / total_weight);
            weight_below += weight;
            let previous_index = next_index;
            while next_index < max_count && compute_level(next_index) < end {
                next_index += 1;
            }
            if atoms.binary_search_by(|atom| atom.total_cmp(&value)).is_ok() {
                knots.extend([value; 2]);
                levels.extend([start, end]);
            } else if next_index > previous_index
                || values.len() <= max_count
                || index + 1 == values.len()
            {
                knots.push(value);
                levels.push(start.midpoint(end));
            }
        }
        let entries = rows.iter().filter(|row| row.is_truncated()).map(|row| row.entry);
        let min_entry = entries.fold(f64::INFINITY, f64::min);
        if min_entry < knots[0] {
            knots.insert(0, min_entry);
            levels.insert(0, 0.0);
        }
        if let [knot] = knots[..] {
            knots.push(knot + knot.abs().max(1.0));
            levels.push(0.75);
        }
        (Self(knots), levels)
    }

    pub fn get_last_position(&self) -> f64 {
        (self.0.len() - 1) as f64
    }

    /// Returns the positions of `row`. Its range includes an atom at either end, and its entry does not.
    pub fn locate_row(&self, row: Censored) -> Censored {
        let lower = find_position(&self.0, row.lower, false);
        let [upper, entry] = [row.upper, row.entry].map(|end| find_position(&self.0, end, true));
        Censored { lower, upper, entry: entry.min(lower) }
    }

    /// Returns the positions of `rows` for a likelihood, in which a narrow range is an exact value.
    pub fn locate_observations(&self, rows: &[Censored]) -> Vec<Censored> {
        let locate = |&row: &Censored| match self.locate_row(row) {
            Censored { lower, upper, entry } if upper - lower < MIN_RANGE_FRACTION => {
                Censored::exact(lower.midpoint(upper)).with_entry(entry)
            }
            positions => positions,
        };
        rows.iter().map(locate).collect()
    }
}

/// Returns the sorted exact values that have a point mass.
fn find_atoms(rows: &[Censored], weights: &[f64]) -> Vec<f64> {
    let values: Vec<f64> =
        rows.iter().map(|row| if row.is_exact() { row.lower } else { f64::NAN }).collect();
    let (distinct, row_counts) = count_distinct_floats(&values, None);
    let min_weight = MIN_ATOM_WEIGHT.max(MIN_ATOM_FRACTION * rows.len() as f64);
    let value_weights = count_distinct_floats(&values, Some(weights)).1;
    let indices = (0..distinct.len())
        .filter(|&index| row_counts[index] > 1.0 && value_weights[index] >= min_weight);
    indices.map(|index| distinct[index]).collect()
}

/// Returns the position of `value` in the sorted `values`, clamped to their span; among equal ones the
/// last if `is_last`. An infinite `value` is returned unchanged.
pub(super) fn find_position(values: &[f64], value: f64, is_last: bool) -> f64 {
    if value.is_infinite() {
        return value;
    }
    match values.partition_point(|&other| other < value || (is_last && other == value)) {
        0 => 0.0,
        index if index == values.len() => (index - 1) as f64,
        index => {
            (index - 1) as f64 + (value - values[index - 1]) / (values[index] - values[index - 1])
        }
    }
}

/// Returns the cell of a finite `position` among `knot_count` knots, and the fraction of it below.
#[inline]
pub(super) fn find_cell(position: f64, knot_count: usize) -> (usize, f64) {
    let cell = (position as usize).min(knot_count - 2);
    (cell, position - cell as f64)
}

/// The inverse of [`find_position`].
#[inline]
pub(super) fn interpolate_values(values: &[f64], position: f64) -> f64 {
    if position.is_infinite() {
        return position;
    }
    let (cell, fraction) = find_cell(position, values.len());
    values[cell] + fraction * (values[cell + 1] - values[cell])
}
