//! Compares a table with a model's training data, feature by feature.

use super::encoder::BLOCK_ROWS;
use super::levels::LevelMatch;
use super::{BinMapper, Binning, CategoryBins, Feature, MIN_VALUES_PER_TASK};
use crate::data::text::{OrderedValues, is_missing_marker};
use crate::data::{Column, Table, Values};
use crate::{Result, Run};

/// How one column of a table compares with the training data. The fractions are of the table's rows,
/// and are 0 if it has none. A field is `None` if a model of format 1 lacks what it needs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ColumnCheck {
    /// The feature's name.
    pub column: String,
    /// The fraction that is missing, including strings such as `n/a` that the model reads as missing.
    pub missing: f64,
    /// The fraction that the model does not know: new or pooled levels, words among numbers, and
    /// any value of a feature that had none.
    pub unseen: Option<f64>,
    /// The fraction below the training minimum or above the maximum; 0 for a categorical feature.
    pub out_of_range: Option<f64>,
    /// The fraction of the training rows that was missing.
    pub training_missing: Option<f64>,
}

/// Adds `check_input` to a model. The last argument is the field or the method call that returns its
/// [`Binning`].
macro_rules! impl_check_input {
    ($model:ty, $($binning:tt)+) => {
        impl $model {
            /// Compares each feature's column of `table` with the training data. Fails if a
            /// prediction could not read one of those columns.
            pub fn check_input(
                &self,
                table: &$crate::Table,
                run: &$crate::Run,
            ) -> $crate::Result<Vec<$crate::data::ColumnCheck>> {
                self.$($binning)+.check_input(table, run)
            }
        }
    };
}
pub(crate) use impl_check_input;

/// The number of a column's rows of each kind.
#[derive(Default)]
struct RowCounts {
    missing: usize,
    unseen: usize,
    out_of_range: usize,
}

impl Binning {
    pub fn check_input(&self, table: &Table, run: &Run) -> Result<Vec<ColumnCheck>> {
        let (aligned, indices) = (self.align_table(table)?, Vec::from_iter(0..self.features.len()));
        let batch_size = MIN_VALUES_PER_TASK.div_ceil(table.row_count().max(1));
        let checks = run.map(indices.chunks(batch_size), |indices| {
            indices
                .iter()
                .map(|&index| {
                    check_column(&self.features[index], &aligned.get_column(index).to_column())
                })
                .collect::<Result<Vec<_>>>()
        })?;
        Ok(checks.into_iter().flatten().collect())
    }
}

fn check_column(feature: &Feature, column: &Column) -> Result<ColumnCheck> {
    let range = feature.profile.as_ref().and_then(|profile| profile.range);
    let counts = match (feature.read_ordered_values(column)?, feature.get_categories()) {
        (_, Some(bins)) => count_levels(bins, &feature.name, column)?,
        (Some(values), None) => count_ordered_values(&values, column.len(), range),
        // An exposure or an offset has a range, but no bins.
        (None, None) if range.is_some() => {
            let numbers = column.read_numbers("exposure or offset", (0..column.len()).into())?;
            let numbers = Column::floats("", &numbers);
            count_ordered_values(&OrderedValues::Borrowed(&numbers.values), column.len(), range)
        }
        (None, None) => {
            let missing =
                (0..column.len()).filter(|&row| is_missing_or_marker(column, row)).count();
            RowCounts { missing, unseen: column.len() - missing, out_of_range: 0 }
        }
    };
    let has_profile = feature.profile.is_some();
    let lacks_levels = matches!(feature.mapper, BinMapper::Empty | BinMapper::Constant(None));
    let to_fraction = |count: usize| count as f64 / column.len().max(1) as f64;
    Ok(ColumnCheck {
        column: feature.name.clone(),
        missing: to_fraction(counts.missing),
        unseen: (has_profile || !lacks_levels).then(|| to_fraction(counts.unseen)),
        out_of_range: has_profile.then(|| to_fraction(counts.out_of_range)),
        training_missing: feature.profile.as_ref().map(|profile| profile.missing_fraction),
    })
}

fn is_missing_or_marker(column: &Column, row: usize) -> bool {
    match &column.values {
        Values::Labels { codes, levels } => {
            levels.get(codes[row] as usize).is_none_or(|level| is_missing_marker(level))
        }
        values => values.is_missing(row),
    }
}

fn count_levels(bins: &CategoryBins, name: &str, column: &Column) -> Result<RowCounts> {
    let (codes, matches) = bins.match_levels(name, column)?;
    let mut counts = RowCounts::default();
    for &code in codes.iter() {
        match matches.get(code as usize) {
            None | Some(LevelMatch::Missing) => counts.missing += 1,
            Some(LevelMatch::Unseen) => counts.unseen += 1,
            Some(LevelMatch::Label(_)) => {}
        }
    }
    Ok(counts)
}

fn count_ordered_values(
    values: &OrderedValues,
    row_count: usize,
    range: Option<[f64; 2]>,
) -> RowCounts {
    let unseen = match values {
        OrderedValues::Parsed(parsed) => parsed.unknown_count,
        OrderedValues::Borrowed(_) => 0,
    };
    let [low, high] = range.unwrap_or([f64::NEG_INFINITY, f64::INFINITY]);
    let (values, mut scratch) = (values.as_values(), [0.0; BLOCK_ROWS]);
    let (mut nan_count, mut out_of_range) = (0, 0);
    for start in (0..row_count).step_by(BLOCK_ROWS) {
        let numbers = &mut scratch[..BLOCK_ROWS.min(row_count - start)];
        values.read_magnitudes((start..start + numbers.len()).into(), numbers);
        nan_count += numbers.iter().filter(|number| number.is_nan()).count();
        out_of_range += numbers.iter().filter(|&&number| number < low || number > high).count();
    }
    RowCounts { missing: nan_count - unseen, unseen, out_of_range }
}
