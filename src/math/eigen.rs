//! The eigendecomposition of a small symmetric matrix, by cyclic Jacobi rotations.

/// Convergence is quadratic, and usually takes fewer than 10 sweeps.
const MAX_SWEEPS: usize = 30;

/// The matrix Σ `values[i]` · vᵢ · vᵢᵀ, where vᵢ is `vectors[i]`.
pub(crate) struct SymmetricEigen {
    /// In increasing order.
    pub values: Vec<f64>,
    /// Orthonormal.
    pub vectors: Vec<Vec<f64>>,
}

impl SymmetricEigen {
    /// Decomposes the symmetric, row-major `matrix` of `size` rows.
    pub fn new(mut matrix: Vec<f64>, size: usize) -> Self {
        let mut vectors = vec![0.0; size * size];
        vectors.iter_mut().step_by(size + 1).for_each(|value| *value = 1.0);
        let tolerance = f64::EPSILON * matrix.iter().fold(0.0, |max, value| value.abs().max(max));
        for _ in 0..MAX_SWEEPS {
            let mut has_converged = true;
            for (p, q) in (0..size).flat_map(|p| (p + 1..size).map(move |q| (p, q))) {
                let off_diagonal = matrix[p * size + q];
                if off_diagonal.abs() <= tolerance {
                    continue;
                }
                has_converged = false;
                // The smaller of the two angles whose rotation makes entry (p, q) zero.
                let theta = (matrix[q * size + q] - matrix[p * size + p]) / (2.0 * off_diagonal);
                let tangent = theta.signum() / (theta.abs() + (theta * theta + 1.0).sqrt());
                let cosine = 1.0 / (tangent * tangent + 1.0).sqrt();
                let rotate = |values: &mut [f64], first: usize, second: usize| {
                    let (a, b) = (values[first], values[second]);
                    values[first] = cosine * (a - tangent * b);
                    values[second] = cosine * (tangent * a + b);
                };
                for column in 0..size {
                    rotate(&mut matrix, p * size + column, q * size + column);
                    rotate(&mut vectors, p * size + column, q * size + column);
                }
                (0..size).for_each(|row| rotate(&mut matrix, row * size + p, row * size + q));
            }
            if has_converged {
                break;
            }
        }
        let get_value = |index: usize| matrix[index * (size + 1)];
        let mut order: Vec<usize> = (0..size).collect();
        order.sort_by(|&a, &b| get_value(a).total_cmp(&get_value(b)));
        Self {
            values: order.iter().map(|&index| get_value(index)).collect(),
            vectors: order.iter().map(|&index| vectors[index * size..][..size].to_vec()).collect(),
        }
    }

    /// Returns the matrix, row-major and exactly symmetric.
    pub fn build_matrix(&self) -> Vec<f64> {
        let size = self.values.len();
        let compute_entry = |index: usize| {
            let terms = self.values.iter().zip(&self.vectors);
            terms.map(|(value, vector)| value * (vector[index / size] * vector[index % size])).sum()
        };
        (0..size * size).map(compute_entry).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::SymmetricEigen;

    #[test]
    fn second_difference_matrix_has_its_closed_form_eigenvalues() {
        let size: usize = 12;
        let get_entry =
            |index: usize| [2.0, -1.0, 0.0][(index / size).abs_diff(index % size).min(2)];
        let matrix: Vec<f64> = (0..size * size).map(get_entry).collect();
        let eigen = SymmetricEigen::new(matrix.clone(), size);
        for (rank, actual) in (1..).zip(&eigen.values) {
            let expected = 2.0 - 2.0 * (f64::from(rank) * std::f64::consts::PI / 13.0).cos();
            assert!((actual - expected).abs() < 1e-12, "{actual}, {expected}");
        }
        for (actual, expected) in eigen.build_matrix().iter().zip(matrix) {
            assert!((actual - expected).abs() < 1e-12, "{actual}, {expected}");
        }
    }
}
