//! Rounds a continuous distribution to the nearest value of a lattice.

use super::piecewise_mass::PiecewiseMass;
use super::{RowDistribution, Segment};
use crate::simd::multiversion_avx2;

/// From this magnitude on, an `f64` cannot represent half-integers.
const HALF_INTEGER_LIMIT: f64 = (1u64 << 52) as f64;

impl RowDistribution<'_> {
    /// Rounds the segments in units of the lattice's index. Does not update the cumulative masses.
    pub(super) fn round_segments_to_lattice(&mut self) {
        let lattice = self.support.lattice;
        if lattice.is_identity() {
            return self.transform_segments(PiecewiseMass::round_to_integers);
        }
        self.segments.edges.iter_mut().for_each(|edge| *edge = lattice.to_index(*edge));
        self.transform_segments(PiecewiseMass::round_to_integers);
        self.segments.edges.iter_mut().for_each(|edge| *edge = lattice.to_value(*edge));
        self.segments.separate_edges();
    }
}

impl PiecewiseMass {
    /// Gives a positive width to every segment whose edges collapsed through rounding errors.
    fn separate_edges(&mut self) {
        for index in 1..self.edges.len() {
            self.edges[index] = self.edges[index].max(self.edges[index - 1].next_up());
        }
    }

    /// Sets `output` to the distribution of the rounded variable. Each of its segments is a range
    /// of equally probable integers, where k covers [k − ½, k + ½).
    pub(super) fn round_to_integers(&self, output: &mut Self) {
        round_segments(self, output);
        if output.edges[0].abs().max(output.last_edge().abs()) >= HALF_INTEGER_LIMIT {
            output.separate_edges();
        }
    }
}

// Dispatched because baseline x86-64 has no rounding instruction, and calls a library instead.
multiversion_avx2!(
    fn round_segments(input: &PiecewiseMass, output: &mut PiecewiseMass) {
        // The integer that has not been written yet, and the mass that it has received so far.
        let (mut pending, mut pending_mass) = ((input.edges[0] + 0.5).floor(), 0.0);
        output.edges.resize(2 * input.masses.len() + 2, 0.0);
        output.masses.resize(2 * input.masses.len() + 1, 0.0);
        output.edges[0] = pending - 0.5;
        let (highs, masses, mut count) = (&mut output.edges[1..], &mut output.masses[..], 0);
        for Segment { low, high, mass } in input.iter() {
            let last = (high - 0.5).ceil();
            if last <= pending {
                pending_mass += mass;
                continue;
            }
            // Never an atom: an atom is an integer, and follows a segment that ends at it.
            let mut width = high - low;
            // The widths that round to `pending`, to the integers in between, and to `last`.
            let mut first_width = pending + 0.5 - low;
            let inner_width = last - pending - 1.0;
            let mut last_width = high - last + 0.5;
            if high.max(-low) >= HALF_INTEGER_LIMIT {
                // The three widths are inexact, but their masses must still sum to `mass`.
                (first_width, last_width) = (first_width.max(0.0), last_width.max(0.5));
                width = first_width + inner_width + last_width;
            }
            let density = mass / width;
            (highs[count], masses[count]) = (pending + 0.5, pending_mass + density * first_width);
            (highs[count + 1], masses[count + 1]) = (last - 0.5, density * inner_width);
            count += 1 + usize::from(last - pending > 1.0);
            (pending, pending_mass) = (last, density * last_width);
        }
        (highs[count], masses[count]) = (pending + 0.5, pending_mass);
        output.edges.truncate(count + 2);
        output.masses.truncate(count + 1);
    }
);
