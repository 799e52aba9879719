//! The exposure and the offset of each row. With a score F and a link function g, a prediction is
//! exposure · g⁻¹(F + offset).

use crate::data::{Binning, RowSelection, TermColumns};
use crate::{Result, Table};

/// The values of the [`TermColumns`] in a selection of rows.
#[derive(Clone, Debug)]
pub(super) struct RowTerms {
    pub exposures: Option<Vec<f64>>,
    pub offsets: Option<Vec<f64>>,
}

impl TermColumns {
    /// Reads and validates the terms of `rows` of `table`, whose columns `binning` describes.
    pub(super) fn read_terms(
        self,
        binning: &Binning,
        table: &Table,
        rows: RowSelection,
    ) -> Result<RowTerms> {
        let reader = self.build_reader(binning, table)?;
        Ok(RowTerms {
            exposures: reader.read_exposures(rows)?,
            offsets: reader.read_offsets(rows)?,
        })
    }
}

impl RowTerms {
    pub fn get_exposure(&self, row: usize) -> f64 {
        self.exposures.as_ref().map_or(1.0, |exposures| exposures[row])
    }

    pub fn get_offset(&self, row: usize) -> f64 {
        self.offsets.as_ref().map_or(0.0, |offsets| offsets[row])
    }

    /// Returns offset + log(exposure), which under a log link is added to the score of `row`.
    pub fn compute_score_offset(&self, row: usize) -> f64 {
        let log_exposure = self.exposures.as_ref().map_or(0.0, |values| libm::log(values[row]));
        self.get_offset(row) + log_exposure
    }
}
