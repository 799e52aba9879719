//! Smooths a centered forest's masses along the outcome.
//!
//! Shrinking a leaf toward its parent keeps the steps between adjacent leaves, so a row's density is
//! rough, most of all on a small table. One implicit step of the heat equation removes that noise: with
//! masses m, volumes v and density ratios r, it solves v·r + t·L·r = m, where L is the Laplacian of the
//! chain of bins. The kernel is about a Laplace density with a variance of 2·t bins². It keeps each
//! row's total and the base measure, so predicted means still add up.

use crate::density::OutcomeAxis;
use crate::distribution::OutcomeGrid;

/// The upper limit of the diffusion time t. Out-of-bag rows, which have few trees, often favor more.
pub(super) const MAX_DIFFUSION: f64 = 9.0;
/// Each row's recurrence is serial, so this many rows are interleaved.
const INTERLEAVED_ROWS: usize = 4;

/// The factorized tridiagonal system of one grid. Atoms are not part of it.
pub(super) struct BinDiffusion {
    bin_count: usize,
    first_bin: usize,
    /// For each axis bin, the factor of the previous bin in the forward pass, and those of the bin
    /// itself and of the next one in the backward pass.
    factors: Vec<[f64; 3]>,
}

impl BinDiffusion {
    /// `axis` has the volumes of all bins of `grid`.
    pub fn new(grid: &OutcomeGrid, axis: &OutcomeAxis, time: f64) -> Self {
        let (first_bin, axis_bin_count) = (grid.lower_atom_count, grid.axis.bin_count());
        let get_volume = |bin: usize| axis.get_bin_volume(first_bin + bin).max(1e-100);
        let (mut previous_factor, mut remainder) = (0.0, 0.0);
        let factorize_bin = |bin: usize| {
            let volume = get_volume(bin);
            let next_volume = if bin + 1 < axis_bin_count { get_volume(bin + 1) } else { 0.0 };
            let conductance = time * volume.min(next_volume);
            // The pivot, as a sum of positive terms.
            remainder = volume + previous_factor * remainder;
            let pivot = remainder + conductance;
            let forward_factor = std::mem::replace(&mut previous_factor, conductance / pivot);
            [forward_factor, volume / pivot, previous_factor * volume / next_volume.max(1e-100)]
        };
        let factors = (0..axis_bin_count).map(factorize_bin).collect();
        Self { bin_count: grid.bin_count, first_bin, factors }
    }

    /// Diffuses each row of `masses`.
    pub fn diffuse_masses(&self, masses: &mut [f64]) {
        let mut chunks = masses.chunks_exact_mut(INTERLEAVED_ROWS * self.bin_count);
        chunks.by_ref().for_each(|chunk| self.diffuse_rows::<INTERLEAVED_ROWS>(chunk));
        let remaining_rows = chunks.into_remainder().chunks_exact_mut(self.bin_count);
        remaining_rows.for_each(|row| self.diffuse_rows::<1>(row));
    }

    fn diffuse_rows<const ROW_COUNT: usize>(&self, masses: &mut [f64]) {
        let mut rows = masses.chunks_exact_mut(self.bin_count);
        let mut rows: [&mut [f64]; ROW_COUNT] = std::array::from_fn(|_| {
            &mut rows.next().unwrap_or_default()[self.first_bin..][..self.factors.len()]
        });
        let mut neighbors = [0.0; ROW_COUNT];
        for (bin, [factor, _, _]) in self.factors.iter().enumerate() {
            for (row, previous) in rows.iter_mut().zip(&mut neighbors) {
                *previous = row[bin] + factor * *previous;
                row[bin] = *previous;
            }
        }
        for (bin, [_, own_factor, factor]) in self.factors.iter().enumerate().rev() {
            for (row, next) in rows.iter_mut().zip(&mut neighbors) {
                *next = own_factor * row[bin] + factor * *next;
                row[bin] = *next;
            }
        }
    }
}
