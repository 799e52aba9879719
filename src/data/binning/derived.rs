//! Derived features: values that one model computes, such as a predicted location, and that another
//! model uses as a feature. Their bin indices always fit in a byte.

use super::kernels::bin_floats;
use super::matrix::MAX_U8_BINS;
use super::thresholds::find_float_thresholds;
use super::{BinMapper, BinnedTable, Feature};
use crate::Result;

impl Feature {
    /// Fits an ordered feature to `values`, with at most `max_bins` and at most 255 bins besides
    /// the bin for missing values.
    pub fn fit_derived(
        name: &str,
        values: &[f64],
        weights: Option<&[f64]>,
        max_bins: usize,
    ) -> Self {
        let thresholds = find_float_thresholds(values, weights, max_bins.min(MAX_U8_BINS - 1));
        Self {
            name: name.to_owned(),
            had_missing: false,
            mapper: BinMapper::Float(thresholds),
            sentinel_bin_counts: [0, 0],
            text_format: None,
            profile: None,
            direction: 0,
        }
    }

    /// Bins `values`, one for each row of `table`, and appends them as the table's last feature.
    pub fn append_derived_bins(&self, table: &mut BinnedTable, values: &[f64]) {
        let mut bins = vec![0u8; values.len()];
        if let BinMapper::Float(thresholds) = &self.mapper {
            bin_floats(values, thresholds, &mut bins);
        }
        table.push_feature(&bins);
    }

    /// Validates a loaded derived feature.
    pub fn validate_derived(&self) -> Result<()> {
        self.validate_bin_count(MAX_U8_BINS)?;
        self.validate()
    }
}
