//! How finely each partial sum must be resolved for the total to be accurate: which bins are narrow
//! or uniform enough, and which atoms stay exact.

use super::bin::{MomentBin, compute_outer_masses};

/// The CDF error that a bin of the total may have near the median, as a fraction of the tail
/// probability p. It grows as 1 / √p, up to `MAX_RELATIVE_ERROR`.
const TOTAL_RELATIVE_ERROR: f64 = 3e-4;
/// The same for a partial sum, whose errors later convolutions average out.
const PARTIAL_RELATIVE_ERROR: f64 = 8e-4;
/// That coefficient of 1 / √p in the tails of a large group. Its tail is that of one row, which
/// passes through many convolutions and is not averaged.
const LARGE_GROUP_TAIL_ERROR: f64 = 2e-4;
const MAX_RELATIVE_ERROR: f64 = 0.2;
/// The error ratios up to which a bin is not split, so that one or two passes usually suffice.
const TOTAL_UNSPLIT_RATIO: f64 = 2.5;
const PARTIAL_UNSPLIT_RATIO: f64 = 4.0;
/// Two moments do not describe more mass than this.
pub(super) const MAX_BIN_MASS: f64 = 1.0 / 32.0;
/// A bin's mass · width³, which bounds the third moment that it loses, in units of the smoothing
/// width and summed over the partial sums of one size.
const MAX_THIRD_MOMENT: f64 = 0.1;
/// The few largest partial sums are smoothed least, so none gets more than this fraction of it.
const MAX_BUDGET_FRACTION: f64 = 1.0 / 16.0;
/// A convolution smooths at this fraction of the inverse of the other operand's mean density.
const SMOOTHING_FRACTION: f64 = 0.07;
/// A tail with less probability in the total is not resolved.
const NEGLIGIBLE_PROBABILITY: f64 = 1e-15;
/// A partial sum may have this many exact atoms, if its total may.
const MIN_ATOM_COUNT: usize = 16;

/// What all partial sums of one group share. They hold `(outcome − origin) / unit`.
#[derive(Clone, Copy, Debug)]
pub(super) struct GroupSettings {
    pub row_count: usize,
    pub unit: f64,
    /// Whether the values are integers. The edges of bins are then half-integers.
    pub is_lattice: bool,
    /// The total is smooth at this scale, so only the moments of narrower features affect it.
    pub smoothing_width: f64,
    /// The number of the total's atoms that stay exact.
    pub max_atom_count: usize,
}

/// The tolerances of one partial sum.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tolerance {
    pub is_lattice: bool,
    /// A bin is split only above this error ratio.
    pub max_unsplit_ratio: f64,
    /// The fraction of the group's rows that the partial sum holds.
    row_fraction: f64,
    smoothing_width: f64,
    relative_error: f64,
    tail_error: f64,
    max_atom_count: usize,
}

impl GroupSettings {
    pub fn get_tolerance(&self, row_count: usize) -> Tolerance {
        let row_fraction = row_count as f64 / self.row_count as f64;
        // The spread of a partial sum grows as the square root of its size.
        let atom_count = (self.max_atom_count as f64 * row_fraction.sqrt()) as usize;
        let is_total = row_count == self.row_count;
        let relative_error = if is_total { TOTAL_RELATIVE_ERROR } else { PARTIAL_RELATIVE_ERROR };
        Tolerance {
            is_lattice: self.is_lattice,
            max_unsplit_ratio: if is_total { TOTAL_UNSPLIT_RATIO } else { PARTIAL_UNSPLIT_RATIO },
            row_fraction,
            // No further convolution smooths the total itself.
            smoothing_width: if is_total { 0.0 } else { self.smoothing_width },
            relative_error,
            tail_error: if self.smoothing_width > 0.0 {
                LARGE_GROUP_TAIL_ERROR
            } else {
                relative_error
            },
            max_atom_count: atom_count.max(MIN_ATOM_COUNT).min(self.max_atom_count),
        }
    }
}

impl Tolerance {
    /// Returns the tolerance for bins that are next convolved with the bins `other`.
    pub fn with_smoothing_by(self, other: &[MomentBin]) -> Self {
        let mass: f64 = other.iter().map(|bin| bin.mass).sum();
        // The mean density is 1 / 3.5 standard deviations if normal, and any spike raises it.
        let densities =
            other.iter().map(|bin| (bin.mass / mass) * (bin.mass / mass) / (bin.high - bin.low));
        let width = SMOOTHING_FRACTION / densities.sum::<f64>();
        Self { smoothing_width: self.smoothing_width.max(width), ..self }
    }

    /// Returns the error of `bin` divided by the error that it may have. `outer_masses` are those
    /// of the bins below and above it.
    #[inline]
    pub fn compute_error_ratio(&self, bin: &MomentBin, [below, above]: [f64; 2]) -> f64 {
        let (width, tail_mass) = (bin.high - bin.low, below.min(above) + bin.mass);
        // Any of the partial sums of this size can put the total in its tail.
        let total_tail_mass = (tail_mass / self.row_fraction).min(1.0);
        if total_tail_mass < NEGLIGIBLE_PROBABILITY || width <= f64::from(u8::from(self.is_lattice))
        {
            return 0.0;
        }
        let mut moment_ratio = f64::INFINITY;
        if width <= self.smoothing_width {
            let width = width / self.smoothing_width;
            let budget = MAX_THIRD_MOMENT * self.row_fraction.min(MAX_BUDGET_FRACTION);
            moment_ratio = bin.mass * width * width * width / budget;
            if moment_ratio <= 1.0 {
                return moment_ratio;
            }
        }
        let relative_error = (self.tail_error / total_tail_mass.sqrt())
            .max(self.relative_error)
            .min(MAX_RELATIVE_ERROR);
        let shape_ratio = bin.mass * bin.estimate_nonuniformity() / (relative_error * tail_mass);
        moment_ratio.min(shape_ratio.max(bin.mass / MAX_BIN_MASS))
    }

    /// Merges consecutive `bins` for as long as their union is within tolerance.
    pub fn coarsen_bins(&self, bins: &[MomentBin]) -> Vec<MomentBin> {
        let (mut merged, mut mass_below): (Vec<MomentBin>, _) =
            (Vec::with_capacity(bins.len()), 0.0);
        for (bin, [below, above]) in bins.iter().zip(compute_outer_masses(bins)) {
            if let Some(last) = merged.last_mut() {
                let union = last.merge(bin);
                if self.compute_error_ratio(&union, [mass_below, above]) <= 1.0 {
                    *last = union;
                    continue;
                }
            }
            merged.push(*bin);
            mass_below = below;
        }
        merged
    }

    /// Returns the mass that an atom must exceed to stay exact. Each of `candidates` is a mass, and
    /// the number of atoms that have it.
    pub fn find_atom_threshold(&self, mut candidates: Vec<[f64; 2]>) -> f64 {
        // The heaviest is kept however light it is, because it is the probability of no claim.
        let heaviest = candidates.iter().fold(0.0, |max, &[mass, _]| mass.max(max));
        let mut threshold = (NEGLIGIBLE_PROBABILITY * self.row_fraction).min(heaviest / 2.0);
        threshold = threshold.max(1e-280);
        candidates.retain(|&[mass, _]| mass > threshold);
        candidates.sort_unstable_by(|a, b| b[0].total_cmp(&a[0]));
        let mut remaining_count = self.max_atom_count as f64;
        let first_excluded = candidates.iter().find(|[_, count]| {
            remaining_count -= count;
            remaining_count < 0.0
        });
        first_excluded.map_or(threshold, |&[mass, _]| mass)
    }
}
