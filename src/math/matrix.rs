//! A dense matrix stored as panels of eight columns, and the product Aᵀ·B on which all other linear
//! algebra is built.
//!
//! Linear algebra libraries choose fused operations and block sizes by processor, so their results
//! differ between machines. Here each entry is one sum in a fixed order on every instruction set.

use crate::simd::multiversion;

pub(crate) const PANEL_WIDTH: usize = 8;
/// One row of a panel.
pub(crate) type Lanes = [f64; PANEL_WIDTH];
pub(super) type Tile = [Lanes; PANEL_WIDTH];

/// The column count is padded to a multiple of `PANEL_WIDTH`.
#[derive(Clone, Debug)]
pub(crate) struct Matrix {
    /// Panel-major.
    lanes: Vec<Lanes>,
    row_count: usize,
    panel_count: usize,
}

impl Matrix {
    pub fn zeros(row_count: usize, column_count: usize) -> Self {
        let panel_count = column_count.div_ceil(PANEL_WIDTH);
        Self { lanes: vec![[0.0; PANEL_WIDTH]; row_count * panel_count], row_count, panel_count }
    }

    /// Fills each entry with `get_entry(row, column)`, and the padding with 0.
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        get_entry: impl Fn(usize, usize) -> f64,
    ) -> Self {
        let mut matrix = Self::zeros(row_count, column_count);
        for panel in 0..matrix.panel_count {
            let columns = panel * PANEL_WIDTH..column_count;
            for (row, lanes) in matrix.get_panel_mut(panel).iter_mut().enumerate() {
                for (entry, column) in lanes.iter_mut().zip(columns.clone()) {
                    *entry = get_entry(row, column);
                }
            }
        }
        matrix
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn panel_count(&self) -> usize {
        self.panel_count
    }

    #[inline(always)]
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.lanes[column / PANEL_WIDTH * self.row_count + row][column % PANEL_WIDTH]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, row: usize, column: usize) -> &mut f64 {
        &mut self.lanes[column / PANEL_WIDTH * self.row_count + row][column % PANEL_WIDTH]
    }

    #[inline(always)]
    pub fn get_panel(&self, panel: usize) -> &[Lanes] {
        &self.lanes[panel * self.row_count..][..self.row_count]
    }

    #[inline(always)]
    pub fn get_panel_mut(&mut self, panel: usize) -> &mut [Lanes] {
        &mut self.lanes[panel * self.row_count..][..self.row_count]
    }

    /// Returns the panels before `panel`, joined, and that panel.
    pub(super) fn split_at_panel(&mut self, panel: usize) -> (&[Lanes], &mut [Lanes]) {
        let (earlier, rest) = self.lanes.split_at_mut(panel * self.row_count);
        (earlier, &mut rest[..self.row_count])
    }

    /// Every entry, in an order that depends only on the shape.
    pub fn entries(&self) -> &[f64] {
        self.lanes.as_flattened()
    }

    pub fn entries_mut(&mut self) -> &mut [f64] {
        self.lanes.as_flattened_mut()
    }

    /// Adds `factor` times `other`, which has the same shape.
    pub fn add_scaled(&mut self, factor: f64, other: &Self) {
        for (sum, value) in self.entries_mut().iter_mut().zip(other.entries()) {
            *sum += factor * value;
        }
    }

    /// Returns Aᵀ·B, where A is this matrix. The product has a row for each padded column of A.
    pub fn multiply_transposed(&self, other: &Self) -> Self {
        let mut product =
            Self::zeros(self.panel_count * PANEL_WIDTH, other.panel_count * PANEL_WIDTH);
        product.add_product(self, other, false);
        product
    }

    /// Adds Aᵀ·B. If `is_upper`, it skips the tiles below the diagonal.
    pub fn add_product(&mut self, a: &Self, b: &Self, is_upper: bool) {
        for panel in 0..b.panel_count {
            let tiles = self.get_panel_mut(panel).as_chunks_mut().0;
            let tile_count = if is_upper { panel + 1 } else { a.panel_count };
            for (index, tile) in tiles[..tile_count].iter_mut().enumerate() {
                add_tile_product(tile, 1.0, a.get_panel(index), b.get_panel(panel));
            }
        }
    }
}

multiversion!(
    /// `tile[i][j] += factor · Σ over k of a[k][i] · b[k][j]`.
    pub(super) fn add_tile_product(tile: &mut Tile, factor: f64, a: &[Lanes], b: &[Lanes]) {
        // Four rows of sums fit in the registers of every instruction set.
        for (half, rows) in tile.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let mut sums = [[0.0; PANEL_WIDTH]; 4];
            for (a, b) in a.iter().zip(b) {
                for row in 0..4 {
                    let scale = a[4 * half + row];
                    for lane in 0..PANEL_WIDTH {
                        sums[row][lane] += scale * b[lane];
                    }
                }
            }
            for (entry, sum) in rows.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
                *entry += factor * sum;
            }
        }
    }
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::assert_matches_scalar;

    #[test]
    fn product_matches_the_definition_on_every_instruction_set() {
        let a = Matrix::from_fn(13, 11, |row, column| ((row * 7 + column) as f64).sin());
        let b = Matrix::from_fn(13, 19, |row, column| ((row + column * 3) as f64).cos());
        assert_matches_scalar(|| a.multiply_transposed(&b).entries().to_vec());
        let product = a.multiply_transposed(&b);
        for (i, j) in (0..11).flat_map(|i| (0..19).map(move |j| (i, j))) {
            let expected: f64 = (0..13).map(|k| a.get(k, i) * b.get(k, j)).sum();
            assert_eq!(product.get(i, j), expected);
        }
    }
}
