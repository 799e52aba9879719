//! A first pass over the rows of a group, which finds the support of their total and the scale at
//! which it is smooth.

use std::collections::BTreeMap;

use super::tolerance::GroupSettings;
use crate::Result;
use crate::base::error::ensure;
use crate::distribution::derived::{DerivedRow, find_common_step};
use crate::distribution::mixture::{merge_heavy_tails, merge_tail_powers};
use crate::distribution::{Lattice, Support};
use crate::limits::{MAX_ATOMS, MAX_OUTCOME_MAGNITUDE};

/// A total is smooth at a scale to which the equivalent of this many rows contribute.
const MIN_SMOOTHING_ROWS: f64 = 12.0;
/// Atoms with a smaller total probability need not be exact.
const MIN_DISCRETE_MASS: f64 = 1e-4;
/// The total of n rows has up to this · n^¼ exact atoms, which bounds the time for each row.
const ATOM_COUNT_FACTOR: f64 = 160.0;
/// On a lattice, the atoms must cover this many spreads. Otherwise only a few spikes stay exact.
const MIN_COVERED_SPREADS: f64 = 6.0;
const MAX_SPIKE_COUNT: usize = 24;
/// Lighter segments are ignored. A count's window is padded with them.
pub(super) const MIN_SEGMENT_MASS: f64 = 1e-40;

#[derive(Debug)]
pub(super) struct GroupSummary {
    /// The bounds of the total, which may be infinite.
    pub bounds: [f64; 2],
    pub tail_powers: [Option<f64>; 2],
    pub heavy_tails: [bool; 2],
    /// The greatest common divisor of the rows' steps, if they have one.
    common_step: Option<f64>,
    /// The largest step; infinite if a row has none.
    max_step: f64,
    /// The sum of the origins of the rows' lattices.
    pub origin: f64,
    /// A bound on the magnitude of the total's segments.
    magnitude: f64,
    /// The probability that every row is at an atom or on a lattice.
    discrete_mass: f64,
    /// For each exponent e, the expected number of rows that lie 2^e to 2^(e+1) from their median.
    deviation_counts: BTreeMap<i32, f64>,
}

impl GroupSummary {
    /// `support` is that of `row`, which must be rounded.
    pub fn from_row(row: &DerivedRow, support: Support) -> Self {
        let is_integer = row.base.support.integer;
        let (median, half_width) = (row.quantile(0.5), row.base.support.get_half_width());
        let (mut magnitude, mut discrete_mass) = (0.0, 0.0);
        let mut deviation_counts = BTreeMap::new();
        for segment in row.base.segments.iter().filter(|segment| segment.mass >= MIN_SEGMENT_MASS) {
            let [low, high] =
                [segment.low + half_width, segment.high - half_width].map(|end| row.to_value(end));
            magnitude = low.abs().max(high.abs()).max(magnitude);
            if is_integer || low == high {
                discrete_mass += segment.mass;
            }
            let deviation = (low.midpoint(high) - median).abs().max((high - low) / 4.0);
            if deviation > 0.0 {
                *deviation_counts.entry(libm::ilogb(deviation)).or_insert(0.0) += segment.mass;
            }
        }
        let step = support.integer.then(|| support.step());
        Self {
            bounds: support.get_bounds(),
            tail_powers: row.base.tail_powers,
            heavy_tails: row.base.heavy_tails,
            common_step: step,
            max_step: step.unwrap_or(f64::INFINITY),
            origin: support.origin(),
            magnitude,
            discrete_mass,
            deviation_counts,
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (exponent, count) in other.deviation_counts {
            *self.deviation_counts.entry(exponent).or_insert(0.0) += count;
        }
        let steps = self.common_step.zip(other.common_step);
        Self {
            bounds: [0, 1].map(|end| self.bounds[end] + other.bounds[end]),
            tail_powers: merge_tail_powers(self.tail_powers, other.tail_powers),
            heavy_tails: merge_heavy_tails(self.heavy_tails, other.heavy_tails),
            common_step: steps.and_then(|(a, b)| find_common_step(a, b)),
            max_step: self.max_step.max(other.max_step),
            origin: self.origin + other.origin,
            magnitude: self.magnitude + other.magnitude,
            discrete_mass: self.discrete_mass * other.discrete_mass,
            deviation_counts: self.deviation_counts,
        }
    }

    /// Returns the lattice of the total, if it has one.
    pub fn get_lattice(&self) -> Option<Lattice> {
        Lattice::from_step_and_value(self.common_step?, self.origin)
    }

    /// Returns the largest power of two s with Σ E min(deviation / s, 1)² ≥ `min_rows`, or 0. For
    /// many normal rows, that is about the total's standard deviation over √`min_rows`. By Esseen's
    /// concentration inequality, an interval of width s has a probability of order 1 / √`min_rows`.
    fn find_scale(&self, min_rows: f64) -> f64 {
        let counts = &self.deviation_counts;
        if min_rows == 0.0 || counts.values().sum::<f64>() < min_rows {
            return 0.0;
        }
        let count_rows = |scale: i32| -> f64 {
            let get_weight = |exponent: i32| libm::scalbn(2.0, 2 * (exponent - scale)).min(1.0);
            counts.iter().map(|(&exponent, count)| count * get_weight(exponent)).sum()
        };
        let mut scale = counts.keys().next().copied().unwrap_or(0);
        while count_rows(scale + 1) >= min_rows {
            scale += 1;
        }
        libm::scalbn(1.0, scale)
    }

    fn choose_atom_count(&self, row_count: usize) -> usize {
        let count = (ATOM_COUNT_FACTOR * (row_count as f64).sqrt().sqrt()).min(MAX_ATOMS as f64);
        let spread = self.find_scale((self.deviation_counts.values().sum::<f64>() / 2.0).min(1.0));
        if self.discrete_mass < MIN_DISCRETE_MASS {
            1
        } else if MIN_COVERED_SPREADS * spread > count * self.max_step {
            if self.find_scale(MIN_SMOOTHING_ROWS) > 0.0 { 1 } else { MAX_SPIKE_COUNT }
        } else {
            count as usize
        }
    }

    pub fn choose_settings(&self, row_count: usize) -> Result<GroupSettings> {
        ensure!(
            self.magnitude <= MAX_OUTCOME_MAGNITUDE,
            TooLarge,
            "the total can reach {:e}, and the limit is 1e150; divide the outcome first",
            self.magnitude
        );
        let lattice = self.get_lattice();
        // A power of two scales exactly, and keeps variances from underflowing.
        let exponent = libm::ilogb(self.magnitude.max(f64::MIN_POSITIVE));
        let unit = lattice.map_or(libm::scalbn(1.0, exponent), |lattice| lattice.step());
        Ok(GroupSettings {
            row_count,
            unit,
            is_lattice: lattice.is_some(),
            smoothing_width: self.find_scale(MIN_SMOOTHING_ROWS) / unit,
            max_atom_count: self.choose_atom_count(row_count),
        })
    }
}
