//! Converts columns to the bin indices on which trees split. [`Binning`] is a model's schema: its
//! features, their bins, and how their columns are found in a new table.

mod alignment;
mod check;
mod column_encoder;
mod derived;
mod encoder;
mod feature;
mod kernels;
mod levels;
mod matrix;
pub(crate) mod monotonic;
mod plan;
mod profile;
mod quantile_edges;
mod raw;
mod sentinels;
mod thresholds;
mod training_column;

pub(super) use alignment::AlignedColumn;
pub use check::ColumnCheck;
pub(crate) use check::impl_check_input;
pub(crate) use encoder::BinEncoder;
pub(crate) use feature::{BinMapper, Feature};
pub(crate) use levels::CategoryBins;
pub(crate) use matrix::{Bin, BinMatrix, BinnedTable, with_matrix};
pub(crate) use plan::{EncodingPlan, FeatureUsage};
pub(crate) use profile::FeatureProfile;
pub(crate) use quantile_edges::find_quantile_edges;
pub(crate) use raw::{RawRows, SubstitutedColumn, TrainingFeatures};
pub(crate) use thresholds::count_distinct_floats;
pub(super) use training_column::TrainingColumn;

use super::{Sample, Table};
use crate::base::error::ensure;
use crate::limits::{MAX_BINS, MAX_COLUMNS};
use crate::{Result, Run};

/// For fewer table values than this, a handoff to another thread costs more than it saves.
const MIN_VALUES_PER_TASK: usize = 20_000;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Binning {
    pub(crate) features: Vec<Feature>,
    /// Whether the training table's columns were matched by name.
    pub(crate) is_named: bool,
}

impl Binning {
    /// Chooses the bins of each column from the rows of `sample`. `max_bins` excludes the bin for
    /// missing values. Text formats and profiles come from all rows of the fit.
    pub fn fit(table: &Table, sample: &Sample, max_bins: usize, run: &Run) -> Result<Self> {
        ensure!(
            (2..=MAX_BINS).contains(&max_bins),
            Parameter,
            "max_bins must be between 2 and {MAX_BINS}, got {max_bins}"
        );
        let batch_size = MIN_VALUES_PER_TASK.div_ceil(sample.len());
        let batches = run.map(table.columns().chunks(batch_size), |columns| {
            columns
                .iter()
                .map(|column| TrainingColumn::new(column, sample))
                .collect::<Result<Vec<_>>>()
        })?;
        let columns: Vec<TrainingColumn> = batches.into_iter().flatten().collect();
        let summaries = profile::summarize_columns(&columns, sample.get_fit_rows(), run)?;
        let batches = columns.chunks(batch_size).zip(summaries.chunks(batch_size));
        let features = run.map(batches, |(columns, summaries)| -> Result<Vec<Feature>> {
            let fit_feature = |(column, summary)| Feature::fit(column, summary, sample, max_bins);
            Ok(columns.iter().zip(summaries).map(fit_feature).collect())
        })?;
        Ok(Self { features: features.into_iter().flatten().collect(), is_named: table.is_named() })
    }

    /// Maps every value of a feature to the missing bin, so that no tree can split on it. The
    /// feature keeps its index.
    pub fn ignore_feature(&mut self, feature_index: usize) {
        let feature = &mut self.features[feature_index];
        feature.discard_bins(None);
        feature.mapper = BinMapper::Empty;
    }

    /// Discards the bins of all but `used_features`, so that a prediction checks the types of the
    /// other columns but does not read their values.
    pub fn retain_features(&mut self, used_features: impl IntoIterator<Item = u32>) {
        let mut is_used = vec![false; self.features.len()];
        used_features.into_iter().for_each(|index| is_used[index as usize] = true);
        for (feature, _) in self.features.iter_mut().zip(is_used).filter(|(_, is_used)| !is_used) {
            match &feature.mapper {
                BinMapper::Empty => {}
                BinMapper::Categorical(bins) if bins.from_numbers => {}
                mapper => feature.discard_bins(mapper.get_ordered_type()),
            }
        }
    }

    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// Returns each feature's number of bins, including the bin for missing values.
    pub fn get_bin_counts(&self) -> Vec<usize> {
        self.features.iter().map(Feature::bin_count).collect()
    }

    #[cfg(feature = "python")]
    pub fn is_named(&self) -> bool {
        self.is_named
    }

    /// Validates `table` against the schema, and returns an encoder for any of its rows.
    pub fn build_encoder<'e>(&'e self, table: &'e Table) -> Result<BinEncoder<'e>> {
        BinEncoder::new(self, table, None)
    }

    /// Like [`build_encoder`](Self::build_encoder), with bins that are only as exact as the model
    /// of `plan` needs.
    pub fn build_planned_encoder<'e>(
        &'e self,
        table: &'e Table,
        plan: &'e EncodingPlan,
    ) -> Result<BinEncoder<'e>> {
        BinEncoder::new(self, table, Some(plan))
    }

    fn needs_u16(&self) -> bool {
        self.features.iter().any(|feature| feature.bin_count() > matrix::MAX_U8_BINS)
    }

    /// Returns the values that the strings in `column` denote, if the feature at `index` holds
    /// numbers or times.
    #[cfg(feature = "python")]
    pub fn parse_strings<'c>(
        &self,
        index: usize,
        column: &'c super::Column,
    ) -> Result<Option<super::text::OrderedValues<'c>>> {
        match self.features.get(index).filter(|feature| feature.get_ordered_levels().is_empty()) {
            Some(feature) => feature.read_ordered_values(column),
            None => Ok(None),
        }
    }

    /// Returns the bin indices of the rows of `table` that are in `sample`.
    pub fn encode_sample(&self, table: &Table, sample: &Sample, run: &Run) -> Result<BinnedTable> {
        self.reserve_copy_memory(sample, run)?;
        self.build_encoder(table)?.encode_rows(sample.rows(), run)
    }

    /// Reserves the memory for a fit's copies of the sample's bins, for folds and in row-major order,
    /// and for its tables with an entry for each bin.
    pub fn reserve_copy_memory(&self, sample: &Sample, run: &Run) -> Result<()> {
        let bin_counts = self.features.iter().map(Feature::bin_count);
        let bin_bytes = if self.needs_u16() { 2 } else { 1 };
        let matrix_bytes = sample.len() * self.features.len() * bin_bytes;
        let copy_count = 2 + run.thread_count().min(5);
        sample.reserve_memory(1, copy_count * matrix_bytes + 64 * bin_counts.sum::<usize>())
    }

    /// Validates a loaded schema.
    pub fn validate(&self) -> Result<()> {
        let feature_count = self.features.len();
        ensure!(
            (1..=MAX_COLUMNS).contains(&feature_count),
            Format,
            "a model must have between 1 and {MAX_COLUMNS} features, got {feature_count}"
        );
        self.features.iter().try_for_each(Feature::validate)
    }
}
