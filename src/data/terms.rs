//! The columns of X that are terms of a prediction, and not features: the exposure, such as years at
//! risk, to which the mean is proportional, and the offset, such as an existing tariff, which is added.

use super::binning::AlignedColumn;
use super::{Binning, RowSelection, Table};
use crate::base::error::{Error, Result};
use crate::limits::MAX_OUTCOME_MAGNITUDE;

/// The feature index of each term.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TermColumns {
    pub exposure: Option<usize>,
    pub offset: Option<usize>,
}

impl TermColumns {
    /// Fails unless the indices are distinct and below `feature_count`. `make_error` is
    /// `Error::Parameter` for a fit, and `Error::Format` for a loaded model.
    pub fn validate(self, feature_count: usize, make_error: fn(String) -> Error) -> Result<()> {
        for (name, index) in [("exposure", self.exposure), ("offset", self.offset)] {
            if let Some(index) = index.filter(|&index| index >= feature_count) {
                return Err(make_error(format!(
                    "{name} must be one of X's {feature_count} columns, got index {index}"
                )));
            }
        }
        match self.offset {
            Some(index) if self.offset == self.exposure => Err(make_error(format!(
                "offset and exposure must be different columns, got index {index} for both"
            ))),
            _ => Ok(()),
        }
    }

    /// Finds the terms in `table`, whose columns `binning` describes.
    pub fn build_reader<'a>(
        self,
        binning: &'a Binning,
        table: &'a Table,
    ) -> Result<TermReader<'a>> {
        let find_column =
            |index: usize| binning.align_table(table).map(|table| table.get_column(index));
        Ok(TermReader {
            exposure: self.exposure.map(find_column).transpose()?,
            offset: self.offset.map(find_column).transpose()?,
        })
    }
}

/// The [`TermColumns`] of one table.
#[derive(Clone, Copy)]
pub(crate) struct TermReader<'a> {
    exposure: Option<AlignedColumn<'a>>,
    offset: Option<AlignedColumn<'a>>,
}

impl TermReader<'_> {
    /// Returns the exposure of each of `rows`. Fails unless all are positive and finite.
    pub fn read_exposures(self, rows: RowSelection) -> Result<Option<Vec<f64>>> {
        let is_valid = |exposure: f64| exposure.is_finite() && exposure > 0.0;
        let requirement = "it must be positive and finite";
        self.exposure
            .map(|column| read_term(column, "exposure", rows, requirement, is_valid))
            .transpose()
    }

    /// Returns the offset of each of `rows`. Fails unless all are finite.
    pub fn read_offsets(self, rows: RowSelection) -> Result<Option<Vec<f64>>> {
        let read_column = |column| {
            let requirement = format!("it must be finite and within ±{MAX_OUTCOME_MAGNITUDE:e}");
            let is_valid = |offset: f64| offset.abs() <= MAX_OUTCOME_MAGNITUDE;
            read_term(column, "offset", rows, &requirement, is_valid)
        };
        self.offset.map(read_column).transpose()
    }
}

fn read_term(
    column: AlignedColumn,
    term_name: &str,
    rows: RowSelection,
    requirement: &str,
    is_valid: impl Fn(f64) -> bool,
) -> Result<Vec<f64>> {
    let column = column.to_column();
    let values = column.read_numbers(term_name, rows)?;
    let name = format_args!("the {term_name} {:?}", column.name());
    rows.validate_values(name, &values, requirement, is_valid)?;
    Ok(values)
}
