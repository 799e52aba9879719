//! A fitted Gaussian process and its predictions.

use super::kernel::PointColumns;
use super::{InputMap, Kernel, KernelInput, encode_inputs};
use crate::Result;
use crate::base::error::ensure;
use crate::data::{BinnedTable, RawRows};
use crate::math::{Lanes, Matrix, PANEL_WIDTH};
use crate::simd::multiversion;

const BLOCK_ROWS: usize = 16;
const MAX_INPUTS: usize = 256;
/// Under this limit on every stored number, no prediction overflows.
const MAX_ABS_VALUE: f64 = 1e30;

/// A kernel, and the points at which its basis functions are centered.
#[derive(Clone, Debug)]
pub(crate) struct InducingPoints {
    pub kernel: Kernel,
    /// Row-major. The point count is a multiple of `PANEL_WIDTH`.
    pub centroids: Vec<f32>,
    columns: PointColumns,
}

impl InducingPoints {
    pub fn new(kernel: Kernel, centroids: Vec<f32>) -> Result<Self> {
        let (size, value_count) = (kernel.input_count(), centroids.len());
        ensure!(
            (1..=MAX_INPUTS).contains(&size) && kernel.projection.len() == size * size,
            Format,
            "a kernel must have 1 to {MAX_INPUTS} inputs and a square projection, got {size} inputs \
             and {} entries",
            kernel.projection.len()
        );
        ensure!(
            value_count > 0 && value_count.is_multiple_of(size * PANEL_WIDTH),
            Format,
            "a Gaussian process has {value_count} centroid values, which does not match its {size} inputs"
        );
        let columns = kernel.build_columns(&widen_values(&centroids));
        Ok(Self { kernel, centroids, columns })
    }

    pub fn point_count(&self) -> usize {
        self.centroids.len() / self.kernel.input_count()
    }

    /// Returns the covariance of each row of `inputs` with each point.
    pub(super) fn compute_covariances(&self, inputs: &[f64]) -> Matrix {
        self.kernel.compute_covariances(inputs, &self.columns)
    }

    /// Returns the covariances among the points, times `noise_variance`.
    pub fn compute_penalty(&self, noise_variance: f64) -> Matrix {
        let mut penalty = self.compute_covariances(&widen_values(&self.centroids));
        penalty.entries_mut().iter_mut().for_each(|entry| *entry *= noise_variance);
        penalty
    }
}

fn widen_values(values: &[f32]) -> Vec<f64> {
    values.iter().copied().map(f64::from).collect()
}

/// output = intercept + Σ over the points of coefficient · k(inputs, point).
#[derive(Clone, Debug)]
pub(crate) struct GaussianProcess {
    pub inputs: Vec<KernelInput>,
    pub points: InducingPoints,
    /// Output-major.
    pub coefficients: Vec<f64>,
    /// One for each output.
    pub intercepts: Vec<f64>,
}

impl GaussianProcess {
    /// Returns the outputs of the rows that `bins` and `raw` both hold, output-major.
    pub fn predict(&self, bins: &BinnedTable, raw: RawRows) -> Vec<f64> {
        let (inputs, row_count) = (encode_inputs(&self.inputs, bins, raw), bins.row_count());
        let mut outputs = vec![0.0; row_count * self.intercepts.len()];
        for (block, inputs) in inputs.chunks(BLOCK_ROWS * self.inputs.len()).enumerate() {
            let covariances = self.points.compute_covariances(inputs);
            let coefficients = self.coefficients.chunks(self.points.point_count());
            for (output, (coefficients, intercept)) in
                coefficients.zip(&self.intercepts).enumerate()
            {
                let sums = sum_weighted_panels(&covariances, coefficients.as_chunks().0);
                let values = &mut outputs[output * row_count + block * BLOCK_ROWS..];
                for (value, sums) in values.iter_mut().zip(&sums[..covariances.row_count()]) {
                    *value = intercept + sums.iter().sum::<f64>();
                }
            }
        }
        outputs
    }

    /// Checks a loaded model against `bin_counts`, one for each of the table's features.
    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        let InducingPoints { kernel, centroids, .. } = &self.points;
        for (name, actual, expected) in [
            ("inputs", self.inputs.len(), kernel.input_count()),
            (
                "coefficients",
                self.coefficients.len(),
                self.intercepts.len() * self.points.point_count(),
            ),
        ] {
            ensure!(
                actual == expected,
                Format,
                "a Gaussian process has {actual} {name}, not {expected}"
            );
        }
        for KernelInput { feature, map } in &self.inputs {
            let count = bin_counts.len();
            ensure!(*feature < count, Format, "a kernel input reads feature {feature} of {count}");
            if let InputMap::Curve { knots, values } = map {
                let is_increasing =
                    |pair: &[f64]| (f64::MIN_POSITIVE..1e160).contains(&(pair[1] - pair[0]));
                ensure!(
                    knots.len() > 1
                        && knots.len() == values.len()
                        && knots.windows(2).all(is_increasing),
                    Format,
                    "a kernel input must have one value for each of 2 or more increasing knots, got {knots:?}"
                );
                validate_values(values, 1e6)?;
            }
        }
        let Kernel { amplitudes, projection, rough_scales } = kernel;
        [
            &amplitudes[..],
            projection,
            rough_scales,
            &widen_values(centroids),
            &self.coefficients,
            &self.intercepts,
        ]
        .into_iter()
        .try_for_each(|values| validate_values(values, MAX_ABS_VALUE))
    }
}

fn validate_values(values: &[f64], limit: f64) -> Result<()> {
    for value in values {
        let is_valid = value.abs() <= limit;
        ensure!(
            is_valid,
            Format,
            "a Gaussian process's values must be within ±{limit:e}, got {value}"
        );
    }
    Ok(())
}

multiversion!(
    /// Returns each row's dot product with `coefficients`, as one partial sum for each lane.
    fn sum_weighted_panels(matrix: &Matrix, coefficients: &[Lanes]) -> [Lanes; BLOCK_ROWS] {
        let mut sums = [Lanes::default(); BLOCK_ROWS];
        for (panel, coefficients) in coefficients.iter().enumerate() {
            for (sums, row) in sums.iter_mut().zip(matrix.get_panel(panel)) {
                (0..PANEL_WIDTH).for_each(|lane| sums[lane] += coefficients[lane] * row[lane]);
            }
        }
        sums
    }
);
