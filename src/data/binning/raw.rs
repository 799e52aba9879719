//! Reads the unbinned values of ordered features, for learners that bins would limit.

use super::{BinEncoder, BinnedTable, Feature};
use crate::data::{RowSelection, gather_rows};

/// Some rows of a table whose columns have been matched to a model's features.
#[derive(Clone, Copy)]
pub(crate) struct RawRows<'a> {
    pub encoder: &'a BinEncoder<'a>,
    pub rows: RowSelection<'a>,
    /// Columns that are read in place of the table's.
    pub substitutes: &'a [SubstitutedColumn],
}

/// One feature's value for each row of a selection.
pub(crate) struct SubstitutedColumn {
    pub feature: usize,
    pub values: Vec<f64>,
}

/// The features of some rows, binned and unbinned. `bins` may have derived features after the schema's.
#[derive(Clone, Copy)]
pub(crate) struct TrainingFeatures<'a> {
    pub bins: &'a BinnedTable,
    pub raw: RawRows<'a>,
    pub schema: &'a [Feature],
}

impl<'a> RawRows<'a> {
    pub fn new(encoder: &'a BinEncoder<'a>, rows: RowSelection<'a>) -> Self {
        Self { encoder, rows, substitutes: &[] }
    }

    fn find_substitutes(&self, feature: usize) -> Option<&[f64]> {
        self.substitutes
            .iter()
            .find(|column| column.feature == feature)
            .map(|column| &column.values[..])
    }

    /// Returns each row's value of `feature`: times in nanoseconds, and NaN if it is missing or the
    /// feature is not ordered.
    pub fn read_values(&self, feature: usize) -> Vec<f64> {
        self.find_substitutes(feature)
            .map_or_else(|| self.encoder.read_floats(feature, self.rows), Vec::from)
    }

    /// Replaces each of `values` of `feature` that is in a sentinel's bin by NaN.
    pub fn mask_sentinels(&self, feature: usize, mut values: Vec<f64>) -> Vec<f64> {
        let feature = &self.encoder.features[feature];
        let ([low_count, high_count], bins) =
            (feature.sentinel_bin_counts, feature.get_measured_bins());
        if low_count + high_count > 0 {
            let [low, high] = [bins.start, bins.end].map(|bin| feature.get_upper_edge(bin - 1));
            for value in values
                .iter_mut()
                .filter(|value| (low_count > 0 && **value <= low) || **value > high)
            {
                *value = f64::NAN;
            }
        }
        values
    }

    /// Like [`read_values`](Self::read_values), for the rows at `indices` in this selection.
    pub fn gather_values(&self, feature: usize, indices: &[u32]) -> Vec<f64> {
        match self.find_substitutes(feature) {
            Some(values) => gather_rows(values, indices),
            None => self
                .encoder
                .read_floats(feature, RowSelection::Indices(&self.rows.gather_rows(indices))),
        }
    }

    /// Whether the row at `index` has a label for `feature`, even one that the fit never saw.
    pub fn has_label(&self, feature: usize, index: usize) -> bool {
        self.encoder.has_label(feature, self.rows.get(index))
    }
}

impl TrainingFeatures<'_> {
    /// Returns each row's unbinned value of an ordered feature, or its bin of a categorical one.
    pub fn read_values_or_bins(&self, feature: usize) -> Vec<f64> {
        match self.schema[feature].is_categorical() {
            true => (0..self.bins.row_count())
                .map(|row| self.bins.get_bin(row, feature) as f64)
                .collect(),
            false => self.raw.read_values(feature),
        }
    }
}
