//! Separates gross errors, such as a totals row, from the largest values of a heavy tail.
//!
//! In a tail that decays as a power, the log spacings i · log(dᵢ / dᵢ₊₁) of the largest distances
//! from the median are independent exponentials. Values are outliers if the gap below them is far
//! larger than the later spacings explain.

use super::DistinctValues;

/// At most this fraction of a sample is an outlier at each end. More values are a segment.
pub(crate) const MAX_OUTLIER_FRACTION: f64 = 0.01;
const MIN_REFERENCE_SPACINGS: usize = 3;
const MAX_P_VALUE: f64 = 1e-4;
/// An outlier is also at least this many times as far from the median as the next value.
const MIN_DISTANCE_RATIO: f64 = 3.0;
/// Outliers of this total weight are a part of the distribution, such as total losses among claims
/// or a small segment. Trees do not separate fewer rows, whose values would then reach every row.
const MAX_ERROR_WEIGHT: f64 = 10.0;
/// The two rules that use weights need this much weight for each unit of an error's weight.
const MIN_WEIGHT_RATIO: f64 = 20.0;
/// Among heavily tied values, an error lies this many times their range past them.
const MIN_RANGE_RATIO: f64 = 30.0;
/// A totals row equals the sum of the other rows within this relative tolerance.
const TOTAL_TOLERANCE: f64 = 1e-4;

/// Returns the lowest and the highest of the sorted distinct `values` that are not outliers.
pub(super) fn find_inlier_range(values: &[f64]) -> [f64; 2] {
    let [lower_count, upper_count] =
        [false, true].map(|is_upper| count_outliers(values, is_upper, usize::MAX));
    [values[lower_count], values[values.len() - 1 - upper_count]]
}

/// Returns the number of outliers, up to `max_count`, at one end of the sorted distinct `values`.
fn count_outliers(values: &[f64], is_upper: bool, max_count: usize) -> usize {
    let (value_count, median) = (values.len(), values[values.len() / 2]);
    let max_count = ((MAX_OUTLIER_FRACTION * value_count as f64) as usize).max(1).min(max_count);
    let get_distance =
        |rank: usize| (values[if is_upper { value_count - rank } else { rank - 1 }] - median).abs();
    let spacing_count = (max_count + 2 * value_count.isqrt()).min(value_count / 3);
    let (mut later_sum, mut later_count) = (0.0, 0);
    for rank in (1..=spacing_count).rev() {
        let ratio = get_distance(rank) / get_distance(rank + 1);
        let spacing = rank as f64 * libm::log(ratio);
        if rank <= max_count
            && later_count >= MIN_REFERENCE_SPACINGS
            && ratio > MIN_DISTANCE_RATIO
            && later_count as f64 * libm::log1p(spacing / later_sum) > -libm::log(MAX_P_VALUE)
        {
            return rank;
        }
        (later_sum, later_count) = (later_sum + spacing, later_count + 1);
    }
    0
}

impl DistinctValues {
    /// Like [`find_inlier_range`], and also excludes a gross error beside heavily tied values.
    pub fn find_weighted_inlier_range(&self) -> [f64; 2] {
        let ([low, high], [valid_low, valid_high]) =
            (find_inlier_range(&self.values), self.find_valid_range());
        [low.max(valid_low), high.min(valid_high)]
    }

    /// Returns the lowest and the highest value that is not a gross error: an outlier of a few rows.
    pub fn find_valid_range(&self) -> [f64; 2] {
        let [lower_count, upper_count] = [false, true].map(|is_upper| self.count_errors(is_upper));
        [self.values[lower_count], self.values[self.values.len() - 1 - upper_count]]
    }

    fn count_errors(&self, is_upper: bool) -> usize {
        let (values, last) = (&self.values, self.values.len() - 1);
        let get_index = |rank: usize| if is_upper { last - rank } else { rank };
        let mut weight = 0.0;
        let max_count = (0..=last)
            .take_while(|&rank| {
                weight += self.weights[get_index(rank)];
                weight < MAX_ERROR_WEIGHT
            })
            .count();
        if last < 2 || max_count == 0 {
            return 0;
        }
        // Few distinct values have too few spacings, but their ties show that the tail is light.
        let [extreme, next, opposite] = [0, 1, last].map(|rank| values[get_index(rank)]);
        let is_past_tied_values = (extreme - next).abs()
            > MIN_RANGE_RATIO * (next - opposite).abs()
            && self.compute_total_weight()
                >= MIN_WEIGHT_RATIO * self.weights[get_index(0)].max(values.len() as f64 / 4.0);
        count_outliers(values, is_upper, max_count).max(usize::from(is_past_tied_values))
    }
}

/// Returns the row whose value in `y` is the sum of all the others, if it is the largest in
/// magnitude. Beside a heavy tail, its size alone would not identify it.
pub(super) fn find_totals_row(y: &[f64], weights: Option<&[f64]>) -> Option<usize> {
    let get_weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let row = (0..y.len()).max_by(|&a, &b| y[a].abs().total_cmp(&y[b].abs()))?;
    let others = (0..y.len()).filter(|&other| other != row && y[other] != 0.0);
    let (weight, sum) = others.fold((0.0, 0.0), |(weight, sum), other| {
        (weight + get_weight(other), sum + get_weight(other) * y[other])
    });
    let is_total = weight >= MIN_WEIGHT_RATIO * get_weight(row)
        && get_weight(row) < 2.0
        && (y[row] - sum).abs() < TOTAL_TOLERANCE * sum.abs()
        && y.iter().filter(|value| MIN_DISTANCE_RATIO * value.abs() > y[row].abs()).count() == 1;
    is_total.then_some(row)
}

#[cfg(test)]
mod tests {
    use super::find_inlier_range;

    /// Returns the quantiles of a Pareto distribution with `index` at 1,000 levels.
    fn list_pareto_quantiles(index: f64) -> Vec<f64> {
        (0..1000).rev().map(|rank| libm::pow((f64::from(rank) + 0.5) / 1000.0, -index)).collect()
    }

    #[test]
    fn heavy_tail_has_no_outliers() {
        let mut values = list_pareto_quantiles(1.0);
        values[999] *= 20.0;
        assert_eq!(find_inlier_range(&values), [values[0], values[999]]);
    }

    #[test]
    fn outliers_do_not_mask_each_other() {
        let inliers = list_pareto_quantiles(0.2);
        let values = [&[-1e6], &inliers[..], &[1e3, 1e6, 1.1e6]].concat();
        assert_eq!(find_inlier_range(&values), [inliers[0], inliers[999]]);
    }

    #[test]
    fn few_values_have_no_outliers() {
        assert_eq!(find_inlier_range(&[3.0]), [3.0, 3.0]);
        assert_eq!(find_inlier_range(&[0.0, 1.0, 1e3]), [0.0, 1e3]);
    }
}
