//! What a model stores about a feature's training values, so that new data can be compared with them.

use super::CategoryBins;
use super::encoder::BLOCK_ROWS;
use super::feature::is_strictly_increasing;
use super::training_column::TrainingColumn;
use crate::base::error::ensure;
use crate::data::{RowSelection, Values};
use crate::{Result, Run};

const VALUES_PER_TASK: usize = 1 << 20;
/// Independent accumulators, which the compiler turns into vectors.
const LANE_COUNT: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FeatureProfile {
    pub missing_fraction: f64,
    /// The minimum and the maximum of an ordered feature, with times in nanoseconds.
    pub range: Option<[f64; 2]>,
    /// The levels of a categorical feature whose bins were discarded.
    pub unused_categories: Option<CategoryBins>,
}

impl FeatureProfile {
    /// `summary` describes `row_count` rows of `values`.
    pub(super) fn new(summary: &ValueSummary, values: &Values, row_count: usize) -> Self {
        let read_value = |extreme: Extreme| {
            let mut value = [0.0];
            values.read_magnitudes((extreme.row..extreme.row + 1).into(), &mut value);
            value[0] + 0.0
        };
        Self {
            missing_fraction: summary.missing_count as f64 / row_count as f64,
            range: (summary.extremes[0].count > 0).then(|| summary.extremes.map(read_value)),
            unused_categories: None,
        }
    }

    /// Validates the loaded profile of the feature `name`.
    pub(super) fn validate(&self, name: &str) -> Result<()> {
        ensure!(
            (0.0..=1.0).contains(&self.missing_fraction)
                && self.range.is_none_or(|[low, high]| low <= high)
                && self.unused_categories.iter().all(|bins| is_strictly_increasing(&bins.labels)),
            Format,
            "feature {name:?} must have a missing fraction in [0, 1], an ordered range and sorted levels"
        );
        Ok(())
    }
}

/// The minimum of a column's values, or of their negatives.
#[derive(Clone, Copy)]
struct Extreme {
    value: f64,
    /// A table row that has the value.
    row: usize,
    /// The number of such rows, up to 2.
    count: usize,
}

impl Extreme {
    const NONE: Self = Self { value: f64::INFINITY, row: 0, count: 0 };

    fn merge(&mut self, other: Self) {
        if other.value == self.value && self.count > 0 {
            self.count = (self.count + other.count).min(2);
        } else if other.value <= self.value {
            *self = other;
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct ValueSummary {
    missing_count: usize,
    /// The minimum and the maximum. They have a count of 0 in a categorical or empty column.
    extremes: [Extreme; 2],
}

impl ValueSummary {
    const EMPTY: Self = Self { missing_count: 0, extremes: [Extreme::NONE; 2] };

    /// Returns a row for the minimum and one for the maximum, if that value occurs more than once.
    pub fn list_repeated_extremes(&self) -> Vec<usize> {
        self.extremes
            .iter()
            .filter(|extreme| extreme.count > 1)
            .map(|extreme| extreme.row)
            .collect()
    }

    /// Adds `numbers`, which are the values of `rows`.
    fn add_numbers(&mut self, numbers: &[f64], rows: RowSelection) {
        self.missing_count += numbers.iter().filter(|number| number.is_nan()).count();
        for (extreme, sign) in self.extremes.iter_mut().zip([1.0, -1.0]) {
            let mut minima = [f64::INFINITY; LANE_COUNT];
            for chunk in numbers.chunks(LANE_COUNT) {
                for (minimum, number) in minima.iter_mut().zip(chunk) {
                    *minimum = if sign * number < *minimum { sign * number } else { *minimum };
                }
            }
            let value = minima.into_iter().fold(f64::INFINITY, f64::min);
            if value < extreme.value || (value == extreme.value && extreme.count < 2) {
                for (index, _) in numbers.iter().enumerate().filter(|&(_, x)| sign * x == value) {
                    extreme.merge(Extreme { value, row: rows.get(index), count: 1 });
                }
            }
        }
    }

    fn merge(&mut self, other: &Self) {
        self.missing_count += other.missing_count;
        self.extremes.iter_mut().zip(other.extremes).for_each(|(own, other)| own.merge(other));
    }
}

/// Returns the summary of each of `columns` over `rows`.
pub(super) fn summarize_columns(
    columns: &[TrainingColumn],
    rows: RowSelection,
    run: &Run,
) -> Result<Vec<ValueSummary>> {
    let column_values: Vec<Values> =
        columns.iter().map(|column| column.values.as_values()).collect();
    let rows_per_task = (VALUES_PER_TASK / columns.len()).max(1).next_multiple_of(BLOCK_ROWS);
    let task_summaries = run.map((0..rows.len()).step_by(rows_per_task), |task_start| {
        let task_rows = rows.slice_rows(task_start, rows_per_task);
        let (mut summaries, mut scratch) =
            (vec![ValueSummary::EMPTY; columns.len()], [0.0; BLOCK_ROWS]);
        for start in (0..task_rows.len()).step_by(BLOCK_ROWS) {
            let block = task_rows.slice_rows(start, BLOCK_ROWS);
            for ((column, values), summary) in
                columns.iter().zip(&column_values).zip(&mut summaries)
            {
                if column.is_categorical {
                    let is_missing = |&index: &usize| values.is_missing(block.get(index));
                    summary.missing_count += (0..block.len()).filter(is_missing).count();
                } else {
                    values.read_floats(block, &mut scratch[..block.len()]);
                    summary.add_numbers(&scratch[..block.len()], block);
                }
            }
        }
        Ok(summaries)
    })?;
    let mut totals = vec![ValueSummary::EMPTY; columns.len()];
    for summaries in &task_summaries {
        totals.iter_mut().zip(summaries).for_each(|(total, summary)| total.merge(summary));
    }
    Ok(totals)
}
