//! Weighted sums over the rows of a sample, and regression through the origin.

use crate::data::Sample;
use crate::data::sampling::SamplingUnits;

/// Returns the weighted mean of `get_value(row)`.
pub(super) fn compute_mean(sample: &Sample, get_value: impl Fn(usize) -> f64) -> f64 {
    let sum: f64 = (0..sample.len()).map(|row| sample.get_weight(row) * get_value(row)).sum();
    sum / sample.compute_total_weight()
}

/// Returns Σ w·z·y / Σ w·z·x, the slope of `y` on `x` with the instrument `z`, or 0 if there is none.
pub(super) fn fit_slope(sample: &Sample, z: &[f64], x: &[f64], y: &[f64]) -> f64 {
    let slope =
        compute_mean(sample, |row| z[row] * y[row]) / compute_mean(sample, |row| z[row] * x[row]);
    if slope.is_finite() { slope } else { 0.0 }
}

/// Returns the sum of w · `get_term(row)`, and its variance if each sampling unit's part of it has
/// mean 0.
pub(super) fn sum_by_unit(sample: &Sample, get_term: impl Fn(usize) -> f64) -> [f64; 2] {
    let units = SamplingUnits::new(sample);
    let mut sums = vec![0.0; units.len()];
    for row in 0..sample.len() {
        sums[units.get_unit_index(row)] += sample.get_weight(row) * get_term(row);
    }
    [sums.iter().sum(), sums.iter().map(|sum| sum * sum).sum()]
}

/// Returns the least squares slope of `y` on `x`, shrunk toward `prior` by the positive part of
/// 1 − (standard error / distance from `prior`)².
pub(super) fn fit_shrunk_slope(sample: &Sample, x: &[f64], y: &[f64], prior: f64) -> f64 {
    let slope = fit_slope(sample, x, x, y);
    let [_, variance] = sum_by_unit(sample, |row| x[row] * (y[row] - slope * x[row]));
    let [square_sum, _] = sum_by_unit(sample, |row| x[row] * x[row]);
    let shrinkage = 1.0 - variance / ((slope - prior) * square_sum).powi(2);
    if shrinkage > 0.0 { prior + shrinkage * (slope - prior) } else { prior }
}

/// Returns `values`, one for each row of `sample`, at their rows of a table of `row_count` rows.
pub(super) fn scatter_values<T: Copy + Default>(
    sample: &Sample,
    row_count: usize,
    values: impl IntoIterator<Item = T>,
) -> Vec<T> {
    let (rows, mut scattered) = (sample.rows(), vec![T::default(); row_count]);
    values.into_iter().enumerate().for_each(|(row, value)| scattered[rows.get(row)] = value);
    scattered
}

/// Returns `left − factor · right`, element by element.
pub(super) fn subtract_scaled(left: &[f64], factor: f64, right: &[f64]) -> Vec<f64> {
    left.iter().zip(right).map(|(left, right)| left - factor * right).collect()
}
