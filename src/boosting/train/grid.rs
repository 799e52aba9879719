//! The thresholds that a tree may split at: every bin edge, or a coarse grid of them.
//!
//! Building, subtracting and scanning a histogram cost its length, whatever the leaf's size. A coarse
//! grid shortens it, and fits less noise. It is shifted at random between trees, so that the ensemble
//! still uses every edge.

use crate::base::rng::Rng;
use crate::data::Feature;

/// A position on a grid is a fixed-point number of cells, with this many fractional bits.
const FRACTION_BITS: u32 = 16;
const CELL_WIDTH: u32 = 1 << FRACTION_BITS;

/// Maps one feature's bins to cells of consecutive bins. Cell 0 is the bin of missing values.
#[derive(Clone, Copy)]
pub(super) struct FeatureGrid {
    bin_count: usize,
    /// Bin b > 0 is at the position `shift + (b − 1) · bin_width` after the start of cell 1.
    bin_width: u32,
    shift: u32,
    pub is_categorical: bool,
}

impl FeatureGrid {
    /// `max_cells` must be at least 3. A categorical feature keeps all its levels.
    pub fn new(feature: &Feature, max_cells: Option<usize>) -> Self {
        let (bin_count, is_categorical) = (feature.bin_count(), feature.is_categorical());
        let bin_width = match max_cells.filter(|&count| !is_categorical && bin_count > count) {
            Some(count) => (((count - 2) << FRACTION_BITS) / (bin_count - 2)) as u32,
            None => CELL_WIDTH,
        };
        Self { bin_count, bin_width, shift: 0, is_categorical }
    }

    pub fn is_coarse(self) -> bool {
        self.bin_width < CELL_WIDTH
    }

    /// Moves a coarse grid by a random fraction of a cell.
    pub fn draw_shift(&mut self, rng: &mut Rng) {
        if self.is_coarse() {
            self.shift = rng.next_index(CELL_WIDTH as usize) as u32;
        }
    }

    /// Returns the number of cells that suffices for every shift.
    pub fn cell_count(self) -> usize {
        let shifted = Self { shift: CELL_WIDTH - 1, ..self };
        usize::from(shifted.find_cell(self.bin_count.saturating_sub(1) as u16)) + 1
    }

    #[inline(always)]
    pub fn find_cell(self, bin: u16) -> u16 {
        let position = u32::from(bin.saturating_sub(1)) * self.bin_width + self.shift;
        (position >> FRACTION_BITS) as u16 + u16::from(bin > 0)
    }

    /// Returns the last bin in `cell` or before it. The cell may lie in a histogram's padding.
    pub fn find_last_bin(self, cell: u16) -> u16 {
        let end = (u64::from(cell) << FRACTION_BITS).saturating_sub(self.shift.into());
        end.div_ceil(self.bin_width.into()).min(self.bin_count as u64 - 1) as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::rng::StreamKey;

    #[test]
    fn a_cell_threshold_and_its_bin_threshold_divide_the_bins_alike() {
        let rng = &mut Rng::new(0, StreamKey::Test, 0);
        for (value_count, max_cells) in
            [(9, Some(16)), (16, Some(16)), (254, None), (254, Some(16))]
        {
            let values: Vec<f64> = (0..value_count).map(f64::from).collect();
            let feature = Feature::fit_derived("x", &values, None, 255);
            let (mut grid, bin_count) =
                (FeatureGrid::new(&feature, max_cells), feature.bin_count());
            assert_eq!(grid.cell_count(), bin_count.min(max_cells.unwrap_or(bin_count)));
            let mut is_threshold = vec![false; bin_count];
            for _ in 0..200 {
                grid.draw_shift(rng);
                for cell in 0..grid.cell_count() as u16 + 8 {
                    let left_bins =
                        (0..bin_count as u16).filter(|&bin| grid.find_cell(bin) <= cell);
                    assert!(left_bins.eq(0..=grid.find_last_bin(cell)));
                    is_threshold[usize::from(grid.find_last_bin(cell))] = true;
                }
            }
            assert!(!is_threshold.contains(&false));
        }
    }
}
