//! The covariance function k(u, v) = 1 + a · Matérn₅⁄₂(|(u − v)·P|) + b · exp(−|(u − v) ∘ s|).
//!
//! The smooth term has a full projection P, so it can follow any direction, such as the ratio of two
//! features. The rough term has a scale s for each input, and takes short-range effects such as location.

use crate::math::{self, Lanes, Matrix, PANEL_WIDTH};
use crate::simd::multiversion;

#[derive(Clone, Debug)]
pub(crate) struct Kernel {
    /// `[a, b]`.
    pub amplitudes: [f64; 2],
    /// Square and row-major.
    pub projection: Vec<f64>,
    pub rough_scales: Vec<f64>,
}

/// Some points' coordinates for the smooth and for the rough term, with a column for each point.
#[derive(Clone, Debug)]
pub(super) struct PointColumns([Matrix; 2]);

impl Kernel {
    pub fn input_count(&self) -> usize {
        self.rough_scales.len()
    }

    /// Returns the coordinates of row-major `inputs` for the smooth and for the rough term.
    fn compute_coordinates(&self, inputs: &[f64]) -> [Vec<f64>; 2] {
        let mut smooth = vec![0.0; inputs.len()];
        project_rows(inputs, &self.projection, self.input_count(), &mut smooth);
        let scales = self.rough_scales.iter().cycle();
        [smooth, inputs.iter().zip(scales).map(|(input, scale)| input * scale).collect()]
    }

    pub(super) fn build_columns(&self, inputs: &[f64]) -> PointColumns {
        let size = self.input_count();
        PointColumns(self.compute_coordinates(inputs).map(|points| {
            Matrix::from_fn(size, points.len() / size, |input, point| points[point * size + input])
        }))
    }

    /// Returns each term's squared distance from each row of `inputs` to each of `columns`.
    pub(super) fn compute_distances(&self, inputs: &[f64], columns: &PointColumns) -> [Matrix; 2] {
        let coordinates = self.compute_coordinates(inputs);
        [0, 1].map(|term| {
            let (points, row_count) = (&columns.0[term], inputs.len() / self.input_count());
            let mut distances = Matrix::zeros(row_count, points.panel_count() * PANEL_WIDTH);
            write_squared_distances(&coordinates[term], points, &mut distances);
            distances
        })
    }

    /// Returns the covariance of each row of `inputs` with each of `columns`.
    pub(super) fn compute_covariances(&self, inputs: &[f64], columns: &PointColumns) -> Matrix {
        let [mut smooth, rough] = self.compute_distances(inputs, columns);
        convert_to_covariances(smooth.entries_mut(), rough.entries(), self.amplitudes);
        smooth
    }
}

/// Returns the Matérn 5/2 correlation, and its derivative with respect to the squared distance.
#[inline(always)]
pub(super) fn evaluate_smooth_term(squared_distance: f64) -> [f64; 2] {
    let r = (5.0 * squared_distance).sqrt();
    let decay = math::exp(-r.min(MAX_DECAY));
    [(1.0 + r + r * r * (1.0 / 3.0)) * decay, (1.0 + r) * decay * (-5.0 / 6.0)]
}

/// Returns the exponential correlation, and its derivative, which is limited near a distance of 0.
#[inline(always)]
pub(super) fn evaluate_rough_term(squared_distance: f64) -> [f64; 2] {
    let r = squared_distance.sqrt();
    let decay = math::exp(-r.min(MAX_DECAY));
    [decay, -0.5 * decay / r.max(1e-3)]
}

/// Keeps products of correlations out of the slow subnormal range.
const MAX_DECAY: f64 = 100.0;

multiversion!(
    fn project_rows(rows: &[f64], projection: &[f64], size: usize, out: &mut [f64]) {
        for (row, out) in rows.chunks_exact(size).zip(out.chunks_exact_mut(size)) {
            for (input, factors) in row.iter().zip(projection.chunks_exact(size)) {
                out.iter_mut().zip(factors).for_each(|(sum, factor)| *sum += input * factor);
            }
        }
    }

    fn write_squared_distances(rows: &[f64], points: &Matrix, out: &mut Matrix) {
        for panel in 0..points.panel_count() {
            let points = points.get_panel(panel);
            for (row, out) in rows.chunks_exact(points.len()).zip(out.get_panel_mut(panel)) {
                let mut sums = Lanes::default();
                for (x, coordinates) in row.iter().zip(points) {
                    for lane in 0..PANEL_WIDTH {
                        let difference = x - coordinates[lane];
                        sums[lane] += difference * difference;
                    }
                }
                *out = sums;
            }
        }
    }

    /// Overwrites the smooth term's squared distances.
    fn convert_to_covariances(smooth: &mut [f64], rough: &[f64], amplitudes: [f64; 2]) {
        for (smooth, &rough) in smooth.iter_mut().zip(rough) {
            *smooth = 1.0
                + amplitudes[0] * evaluate_smooth_term(*smooth)[0]
                + amplitudes[1] * evaluate_rough_term(rough)[0];
        }
    }
);
