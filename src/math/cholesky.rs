//! The Cholesky factorization of a symmetric positive definite matrix, tile by tile.

use super::matrix::{Lanes, Matrix, PANEL_WIDTH, Tile, add_tile_product};
use crate::simd::multiversion;

/// The upper triangular U with Uᵀ·U equal to the factorized matrix. Entries below the diagonal are unused.
pub(crate) struct Cholesky(Matrix);

impl Cholesky {
    /// Reads the upper triangle of the square `matrix`. Returns `None` unless it is positive definite.
    pub fn new(mut matrix: Matrix) -> Option<Self> {
        let size = matrix.row_count();
        for index in 0..matrix.panel_count() {
            let (finished, panel) = matrix.split_at_panel(index);
            let (above, rest) = panel.split_at_mut(index * PANEL_WIDTH);
            substitute_forward(finished, size, above, 0);
            let diagonal = rest.first_chunk_mut()?;
            add_tile_product(diagonal, -1.0, above, above);
            factorize_tile(diagonal)?;
        }
        Some(Self(matrix))
    }

    /// Factorizes the row-major `matrix`, padded with the identity.
    pub fn from_lower_triangle(matrix: &[f64], size: usize) -> Option<Self> {
        let padded_size = size.next_multiple_of(PANEL_WIDTH);
        Self::new(Matrix::from_fn(padded_size, padded_size, |row, column| {
            match row.max(column) < size {
                true => matrix[column * size + row],
                false => f64::from(row == column),
            }
        }))
    }

    /// Returns the X with Uᵀ·U·X = `values`.
    pub fn solve(&self, mut values: Matrix) -> Matrix {
        let size = self.0.row_count();
        for index in 0..values.panel_count() {
            let panel = values.get_panel_mut(index);
            substitute_forward(self.0.entries().as_chunks().0, size, panel, 0);
            for pivot in (0..size).rev() {
                let (factors, lane) = (self.0.get_panel(pivot / PANEL_WIDTH), pivot % PANEL_WIDTH);
                let solved = panel[pivot].map(|value| value / factors[pivot][lane]);
                panel[pivot] = solved;
                for (row, factors) in panel[..pivot].iter_mut().zip(factors) {
                    subtract_scaled(row, factors[lane], &solved);
                }
            }
        }
        values
    }

    pub fn solve_vector(&self, values: &[f64]) -> Vec<f64> {
        let get_value = |row: usize, _| values.get(row).copied().unwrap_or(0.0);
        let solution = self.solve(Matrix::from_fn(self.0.row_count(), 1, get_value));
        (0..values.len()).map(|row| solution.get(row, 0)).collect()
    }

    /// Returns the inverse of the factorized matrix: Xᵀ·X, where X = U⁻ᵀ is lower triangular.
    pub fn compute_inverse(&self) -> Matrix {
        let size = self.0.row_count();
        let [mut lower, mut inverse] = [(); 2].map(|()| Matrix::zeros(size, size));
        (0..size).for_each(|index| *lower.get_mut(index, index) = 1.0);
        for q in 0..lower.panel_count() {
            substitute_forward(self.0.entries().as_chunks().0, size, lower.get_panel_mut(q), q);
            let first = q * PANEL_WIDTH;
            for p in 0..=q {
                let mut tile = Tile::default();
                let [a, b] = [p, q].map(|panel| &lower.get_panel(panel)[first..]);
                add_tile_product(&mut tile, 1.0, a, b);
                inverse.get_panel_mut(q).as_chunks_mut().0[p] = tile;
                inverse.get_panel_mut(p).as_chunks_mut::<PANEL_WIDTH>().0[q] =
                    std::array::from_fn(|row| std::array::from_fn(|lane| tile[lane][row]));
            }
        }
        inverse
    }
}

#[inline(always)]
fn subtract_scaled(row: &mut Lanes, factor: f64, other: &Lanes) {
    row.iter_mut().zip(other).for_each(|(value, other)| *value -= factor * other);
}

/// Replaces `panel`, whose tiles before `first_tile` are 0, by the X with Uᵀ·X = `panel`. `factor`
/// holds U's panels, each of `size` rows.
fn substitute_forward(factor: &[Lanes], size: usize, panel: &mut [Lanes], first_tile: usize) {
    let first = first_tile * PANEL_WIDTH;
    for index in first_tile..panel.len() / PANEL_WIDTH {
        let (solved, rest) = panel.split_at_mut(index * PANEL_WIDTH);
        let (above, diagonal) = factor[index * size..].split_at(solved.len());
        let tile = &mut rest.as_chunks_mut().0[0];
        add_tile_product(tile, -1.0, &above[first..], &solved[first..]);
        substitute_tile(&diagonal.as_chunks().0[0], tile);
    }
}

multiversion!(
    fn substitute_tile(diagonal: &Tile, tile: &mut Tile) {
        for pivot in 0..PANEL_WIDTH {
            let reciprocal = 1.0 / diagonal[pivot][pivot];
            let solved = tile[pivot].map(|value| value * reciprocal);
            tile[pivot] = solved;
            for row in pivot + 1..PANEL_WIDTH {
                subtract_scaled(&mut tile[row], diagonal[pivot][row], &solved);
            }
        }
    }
);

fn factorize_tile(tile: &mut Tile) -> Option<()> {
    for pivot in 0..PANEL_WIDTH {
        let root = Some(tile[pivot][pivot].sqrt()).filter(|root| root.is_normal())?;
        let solved = tile[pivot].map(|value| value / root);
        tile[pivot] = solved;
        for row in pivot + 1..PANEL_WIDTH {
            subtract_scaled(&mut tile[row], solved[row], &solved);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::compute_weighted_sum;

    /// The matrix min(i, j), whose inverse is tridiagonal with 2, ..., 2, 1 on its diagonal.
    fn build_min_matrix(size: usize) -> Vec<f64> {
        (0..size * size).map(|index| ((index / size).min(index % size) + 1) as f64).collect()
    }

    #[test]
    fn the_solution_and_the_inverse_match_their_closed_forms() {
        let size = 43;
        let matrix = build_min_matrix(size);
        let expected: Vec<f64> = (0..size).map(|index| (index as f64).sin()).collect();
        let products: Vec<f64> =
            matrix.chunks(size).map(|row| compute_weighted_sum(row, Some(&expected))).collect();
        let cholesky = Cholesky::from_lower_triangle(&matrix, size).unwrap();
        for (actual, expected) in cholesky.solve_vector(&products).iter().zip(&expected) {
            assert!((actual - expected).abs() < 1e-10);
        }
        let mut diagonal = vec![2.0; size];
        diagonal[size - 1] = 1.0;
        let inverse = cholesky.compute_inverse();
        for (row, column) in (0..size).flat_map(|row| (0..size).map(move |column| (row, column))) {
            let expected = [diagonal[row], -1.0, 0.0][row.abs_diff(column).min(2)];
            assert_eq!(inverse.get(row, column), expected);
        }
    }

    #[test]
    fn a_singular_matrix_has_no_factorization() {
        assert!(Cholesky::from_lower_triangle(&[1.0; 4], 2).is_none());
    }
}
