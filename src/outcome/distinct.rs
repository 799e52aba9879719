//! [`DistinctValues`]: the summary of a numeric sample from which its bins, tails and transform are fitted.

use crate::data::count_distinct_floats;

/// Sorted distinct values, and the total weight of each.
pub(crate) struct DistinctValues {
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
}

impl DistinctValues {
    /// Aggregates `values`, ignoring NaN.
    pub fn new(values: &[f64], weights: Option<&[f64]>) -> Self {
        let (values, weights) = count_distinct_floats(values, weights);
        Self { values, weights }
    }

    /// Aggregates the `values` of the rows where `is_included` holds.
    pub fn from_included_rows(
        values: &[f64],
        weights: Option<&[f64]>,
        is_included: impl Fn(usize) -> bool,
    ) -> Self {
        let get_value = |row: usize| if is_included(row) { values[row] } else { f64::NAN };
        Self::new(&Vec::from_iter((0..values.len()).map(get_value)), weights)
    }

    pub fn compute_total_weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// Returns the weighted mean of `term(value)`.
    pub fn compute_mean(&self, term: impl Fn(f64) -> f64) -> f64 {
        self.average_terms(self.values.iter().map(|&value| term(value)))
    }

    /// Returns the weighted mean of `terms`, one for each value.
    pub fn average_terms(&self, terms: impl Iterator<Item = f64>) -> f64 {
        let total_weight = self.compute_total_weight();
        terms.zip(&self.weights).map(|(term, weight)| weight / total_weight * term).sum()
    }

    /// Returns the quantile at `level` of the values above `bound`.
    pub fn find_quantile_above(&self, bound: f64, level: f64) -> f64 {
        let first = self.values.partition_point(|&value| value <= bound).min(self.values.len() - 1);
        let mut remaining = level * self.weights[first..].iter().sum::<f64>();
        let offset = self.weights[first..].iter().position(|weight| {
            remaining -= weight;
            remaining <= 0.0
        });
        self.values[first + offset.unwrap_or(0)]
    }
}
