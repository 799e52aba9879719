//! A threshold search that starts from a table. The range of the thresholds is divided into equal
//! cells, so a value is compared only with the few thresholds in its own cell.

use crate::data::Bin;
use crate::math::round_to_i64;
use crate::simd::multiversion_avx2;

const CELL_COUNT: usize = 1024;
/// The values whose cells are computed together, in a loop that vectorizes.
const CHUNK_SIZE: usize = 64;
/// With more comparisons for each value, the plain search is as fast.
const MAX_DEPTH: u32 = 5;

/// Maps values to cells. It never decreases, so a threshold in a lower cell is below a value.
#[derive(Clone, Copy)]
struct CellMap {
    origin: f64,
    scale: f64,
}

impl CellMap {
    /// NaN is in cell 0.
    #[inline(always)]
    fn find_cell(self, value: f64) -> usize {
        const LAST_CELL: f64 = (CELL_COUNT - 1) as f64;
        let position = (value - self.origin) * self.scale;
        let position = if position > 0.0 { position } else { 0.0 };
        round_to_i64(if position < LAST_CELL { position } else { LAST_CELL }) as usize
    }
}

pub(in crate::data::binning) struct ThresholdGrid {
    cell_map: CellMap,
    /// The rank of a value is in the `2^depth` ranks from its cell's entry.
    first_ranks: [u8; CELL_COUNT],
    depth: u32,
    /// Padded with ∞.
    thresholds: [f64; 256],
}

impl ThresholdGrid {
    /// Returns `None` if there are too few or too many `thresholds`, or if they are too uneven.
    pub fn new(thresholds: &[f64]) -> Option<Box<Self>> {
        let count = thresholds.len();
        if !(2..256).contains(&count) {
            return None;
        }
        // The outermost thresholds can be remote, and then share the end cells.
        let margin = usize::from(count > 8);
        let (origin, end) = (thresholds[margin], thresholds[count - 1 - margin]);
        let cell_map = CellMap { origin, scale: (CELL_COUNT - 3) as f64 / (end - origin) };
        let cell_map = CellMap { origin: origin - 1.0 / cell_map.scale, ..cell_map };
        if !(cell_map.scale.is_normal() && cell_map.origin.is_finite()) {
            return None;
        }
        let mut first_ranks = [0_u8; CELL_COUNT];
        thresholds.iter().for_each(|&threshold| first_ranks[cell_map.find_cell(threshold)] += 1);
        let depth = u8::BITS - first_ranks.iter().max()?.leading_zeros();
        if depth > MAX_DEPTH {
            return None;
        }
        let (mut rank, max_first_rank) = (0, u8::MAX << depth);
        for entry in &mut first_ranks {
            (*entry, rank) = (rank.min(max_first_rank), rank + *entry);
        }
        let mut padded = [f64::INFINITY; 256];
        padded[..count].copy_from_slice(thresholds);
        Some(Box::new(Self { cell_map, first_ranks, depth, thresholds: padded }))
    }

    /// Like [`bin_floats`](super::bin_floats).
    pub fn bin_floats<B: Bin>(&self, values: &[f64], output: &mut [B]) {
        search_grid(self, values, output);
    }

    #[inline(always)]
    fn search_cells<B: Bin, const DEPTH: u32>(&self, values: &[f64], output: &mut [B]) {
        let mut cells = [0; CHUNK_SIZE];
        for (values, bins) in values.chunks(CHUNK_SIZE).zip(output.chunks_mut(CHUNK_SIZE)) {
            for (cell, &value) in cells.iter_mut().zip(values) {
                *cell = self.cell_map.find_cell(value);
            }
            for ((bin, &value), &cell) in bins.iter_mut().zip(values).zip(&cells) {
                // The remainders only remove bounds checks.
                let mut rank = usize::from(self.first_ranks[cell % CELL_COUNT]);
                for level in (0..DEPTH).rev() {
                    let pivot = self.thresholds[(rank + (1 << level) - 1) % 256];
                    rank += usize::from(pivot < value) << level;
                }
                // NaN has the rank 0.
                *bin = B::new(rank + usize::from(!value.is_nan()));
            }
        }
    }
}

multiversion_avx2!(
    fn search_grid<B: Bin>(grid: &ThresholdGrid, values: &[f64], output: &mut [B]) {
        match grid.depth {
            1 => grid.search_cells::<B, 1>(values, output),
            2 => grid.search_cells::<B, 2>(values, output),
            3 => grid.search_cells::<B, 3>(values, output),
            4 => grid.search_cells::<B, 4>(values, output),
            _ => grid.search_cells::<B, MAX_DEPTH>(values, output),
        }
    }
);
