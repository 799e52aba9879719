//! An exception to a forest's default leaf size, for a few rows whose outcomes all stand apart, such
//! as those of a sentinel value. A larger leaf would mix them with their neighbors, and bias both.

use super::squared_error::{OutcomeSum, SquaredErrorCriterion};
use crate::data::Bin;
use crate::tree::grow::OccupiedBin;

/// The distance from the node's mean, in standard deviations, that each of the rows must exceed.
const MIN_DISTANCE: f64 = 3.0;
/// Fewer rows may be random outliers.
const MIN_ROWS: usize = 2;

/// Returns the weight of the first or the last of the node's occupied `bins`, if it is below the
/// leaf size and its rows stand apart. `row_sums` has an entry for each of `rows`.
pub(super) fn find_outlying_bin_weight<B: Bin>(
    criterion: &SquaredErrorCriterion,
    bins: &[OccupiedBin<OutcomeSum>],
    column: &[B],
    rows: &[u32],
    row_sums: &[OutcomeSum],
) -> Option<f64> {
    let total = criterion.total;
    let (mean, variance) =
        (total.weighted_sum / total.weight, criterion.squared_error / total.weight);
    let get_deviation = |sum: OutcomeSum| sum.weighted_sum / sum.weight - mean;
    let is_distant =
        |deviation: f64| deviation * deviation > MIN_DISTANCE * MIN_DISTANCE * variance;
    let is_outlying = |end: &&OccupiedBin<OutcomeSum>| {
        let bin_deviation = get_deviation(end.sum);
        if end.sum.weight >= criterion.min_leaf_weight || !is_distant(bin_deviation) {
            return false;
        }
        let mut deviations = (rows.iter().zip(row_sums))
            .filter(|&(&row, _)| column[row as usize].index() == usize::from(end.bin))
            .map(|(_, &sum)| get_deviation(sum));
        deviations.clone().count() >= MIN_ROWS
            && deviations.all(|deviation| is_distant(deviation) && deviation * bin_deviation > 0.0)
    };
    // Bin 0 holds the missing values, which are at neither end.
    let first = bins.iter().find(|occupied| occupied.bin > 0);
    first.into_iter().chain(bins.last()).find(is_outlying).map(|end| end.sum.weight)
}
