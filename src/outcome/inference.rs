//! Infers an outcome's support from its training values: its lattice, its atoms
//! (point masses) and its bounds.

use super::DistinctValues;
use super::lattice::{infer_coarse_lattice, infer_lattice};
use crate::distribution::{Lattice, Support};

/// An outcome is discrete if it has at most this many values, of mean weight [`MIN_ATOM_WEIGHT`].
/// Also the maximum number of inferred atoms.
const MAX_DISCRETE_VALUES: usize = 32;
const MIN_ATOM_WEIGHT: f64 = 10.0;
/// An atom's minimum fraction of the weight that heavier atoms leave.
const MIN_ATOM_FRACTION: f64 = 0.03;
/// The same for the smallest and the largest value.
const MIN_END_ATOM_FRACTION: f64 = 0.005;
/// The same for integers. It is higher because a frequent integer has a separate bin and a point
/// mass anyway, and as a bin it stays in order on the axis.
const MIN_INTEGER_ATOM_FRACTION: f64 = 0.2;
/// An atom's minimum weight relative to its neighbors, which rounding alone does not produce.
const MIN_ATOM_PROMINENCE: f64 = 5.0;
/// The number of neighbors on each side that an atom is compared with.
const NEIGHBOR_COUNT: usize = 3;
/// An extreme value of this weight is a bound: a value past it would have been observed.
const MIN_BOUND_WEIGHT: f64 = 30.0;
/// Percentages show their bound if this weight lies within a tenth of it.
const NEAR_BOUND_WEIGHT: f64 = 10.0;

/// Returns `unconstrained` with `integer`, `atoms` and the bounds inferred from `distinct`.
pub(super) fn infer_support(unconstrained: Support, distinct: &DistinctValues) -> Support {
    let DistinctValues { values, weights } = distinct;
    let (last, total_weight) = (values.len() - 1, distinct.compute_total_weight());
    let is_discrete = values.len() <= MAX_DISCRETE_VALUES
        && total_weight >= MIN_ATOM_WEIGHT * values.len() as f64;
    // A few frequent fractions are atoms, unless they fill a lattice.
    let lattice = infer_lattice(distinct)
        .filter(|_| !is_discrete || values.iter().all(|value| value.fract() == 0.0))
        .or_else(|| infer_coarse_lattice(distinct));
    let integer = lattice.is_some();
    let is_atom = match values.len() {
        1 => vec![true],
        ..=MAX_DISCRETE_VALUES if integer => vec![false; values.len()],
        _ if is_discrete => weights.iter().map(|&weight| weight > 2.0).collect(),
        _ if integer => find_prominent_values(distinct, MIN_INTEGER_ATOM_FRACTION),
        _ => find_prominent_values(distinct, MIN_ATOM_FRACTION),
    };
    let infer_bound = |index: usize, neighbor_index: usize| {
        let min_weight = MIN_BOUND_WEIGHT
            .max(MIN_END_ATOM_FRACTION * total_weight)
            .max(weights[neighbor_index] / 2.0);
        (is_atom[index] || weights[index] >= min_weight).then_some(values[index])
    };
    // A bound moves inward to the nearest value of the lattice.
    let align_bound = |bound: f64, round: fn(f64) -> f64| {
        lattice.map_or(bound, |lattice| lattice.to_value(round(lattice.to_index(bound))) + 0.0)
    };
    Support {
        integer,
        lattice: lattice.unwrap_or(Lattice::INTEGERS),
        lower: infer_bound(0, last.min(1))
            .or_else(|| (values[0] >= 0.0).then(|| align_bound(0.0, f64::ceil))),
        upper: infer_bound(last, last.saturating_sub(1)).or_else(|| {
            infer_proportion_bound(distinct, integer).map(|bound| align_bound(bound, f64::floor))
        }),
        atoms: (0..=last).filter(|&index| is_atom[index]).map(|index| values[index]).collect(),
        ..unconstrained
    }
}

/// Returns 1 if the values are proportions, or 100 if they are percentages. In both cases they
/// must approach that bound, so that a small unit alone does not imply it.
fn infer_proportion_bound(distinct: &DistinctValues, is_integer: bool) -> Option<f64> {
    let (values, total_weight) = (&distinct.values, distinct.compute_total_weight());
    let max_value = values[values.len() - 1];
    if values[0] < 0.0 || max_value > 100.0 || total_weight < MIN_BOUND_WEIGHT {
        return None;
    }
    let find_value_below = |mut weight_above: f64| {
        let index = distinct.weights.iter().rposition(|weight| {
            weight_above -= weight;
            weight_above <= 0.0
        });
        values[index.unwrap_or(0)]
    };
    // Whether `bound` is no farther from the maximum than `value` is.
    let is_near = |bound: f64, value: f64| bound - max_value <= max_value - value;
    if max_value <= 1.0 {
        return (!is_integer && is_near(1.0, find_value_below(total_weight / 2.0))).then_some(1.0);
    }
    // Many outcomes other than percentages end below 100, so the values must be dense there.
    let value = find_value_below(NEAR_BOUND_WEIGHT);
    (value >= 90.0 && is_near(100.0, value)).then_some(100.0)
}

/// Returns whether each value is an atom, testing them by decreasing weight. `min_inner_fraction`
/// applies to all but the smallest and the largest value.
fn find_prominent_values(distinct: &DistinctValues, min_inner_fraction: f64) -> Vec<bool> {
    let (weights, last) = (&distinct.weights, distinct.weights.len() - 1);
    let mut candidates: Vec<usize> =
        (0..=last).filter(|&index| weights[index] >= MIN_ATOM_WEIGHT).collect();
    candidates.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    let mut remaining_weight = distinct.compute_total_weight();
    let mut is_atom = vec![false; weights.len()];
    for index in candidates.into_iter().take(MAX_DISCRETE_VALUES) {
        let neighbors = index.saturating_sub(NEIGHBOR_COUNT)..=last.min(index + NEIGHBOR_COUNT);
        let max_neighbor_weight = neighbors
            .filter(|&neighbor| neighbor != index && !is_atom[neighbor])
            .map(|neighbor| weights[neighbor])
            .fold(0.0, f64::max);
        let min_fraction =
            if index == 0 || index == last { MIN_END_ATOM_FRACTION } else { min_inner_fraction };
        let min_weight =
            (min_fraction * remaining_weight).max(MIN_ATOM_PROMINENCE * max_neighbor_weight);
        if weights[index] >= min_weight {
            is_atom[index] = true;
            remaining_weight -= weights[index];
        }
    }
    is_atom
}
