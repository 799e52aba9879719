//! Converts a table's values to bin indices. Fitting and prediction share this code, so they make
//! the same comparisons.

use std::ops::Range;

use super::column_encoder::ColumnEncoder;
use super::kernels::{BATCH_SIZE, bin_float_batch, bin_row_by_steps};
use super::plan::{BinStep, EncodingPlan, Resolution};
use super::{AlignedColumn, Bin, BinMapper, BinMatrix, BinnedTable, Binning, Feature};
use crate::base::bitset::BitSet;
use crate::base::memory::allocate_zeros;
use crate::data::table::NumericMatrix;
use crate::data::{RowSelection, Table};
use crate::simd::{has_avx512_kernels, validate_isa_override};
use crate::{Result, Run};

/// Rows that are binned across all columns together, so that a row-major input is read from memory
/// only once.
pub(super) const BLOCK_ROWS: usize = 256;
const VALUES_PER_TASK: usize = 1 << 16;
/// For fewer rows, building a column's search grid costs more than it saves.
const MIN_GRID_ROWS: usize = 512;
/// The grids of more columns do not stay in the cache.
const MAX_GRID_COLUMNS: usize = 4096;

/// A table whose columns have been matched to a model's features.
pub(crate) struct BinEncoder<'e> {
    pub(super) features: &'e [Feature],
    /// Sorted by feature. Any other feature is in bin 0, unless it has `row_steps`.
    columns: Vec<ColumnEncoder<'e>>,
    /// A table of one row, and the steps that bin its features without a [`ColumnEncoder`] for each.
    row_steps: Option<(&'e NumericMatrix<'e>, &'e [BinStep])>,
    row_count: usize,
    needs_u16: bool,
}

impl<'e> BinEncoder<'e> {
    /// Fails if the type of a column of `table` differs from that of its feature. Without a `plan`,
    /// every bin is exact.
    pub(super) fn new(
        binning: &'e Binning,
        table: &'e Table,
        plan: Option<&'e EncodingPlan>,
    ) -> Result<Self> {
        validate_isa_override()?;
        let (features, aligned) = (binning.features(), binning.align_table(table)?);
        let row = table.get_matrix().filter(|matrix| matrix.row_count == 1);
        let mut encoder = Self {
            features,
            columns: Vec::with_capacity(features.len().min(64)),
            row_steps: row.zip(plan).map(|(row, plan)| (row, &plan.steps[..])),
            row_count: table.row_count(),
            needs_u16: plan.map_or_else(|| binning.needs_u16(), |plan| plan.needs_u16),
        };
        let add_feature = |index| encoder.add_column(index, aligned.get_column(index), plan);
        match row.and(plan) {
            Some(plan) => plan.unstepped_features.iter().copied().try_for_each(add_feature)?,
            None => (0..features.len()).try_for_each(add_feature)?,
        }
        Ok(encoder)
    }

    #[inline]
    fn add_column(
        &mut self,
        index: usize,
        column: AlignedColumn<'e>,
        plan: Option<&'e EncodingPlan>,
    ) -> Result<()> {
        if let Some(mut encoder) = ColumnEncoder::new(index, &self.features[index], column)? {
            match plan.map(|plan| (&plan.resolutions[index], &plan.steps)) {
                Some((Resolution::Unread, _)) => return Ok(()),
                Some((Resolution::Steps(range), steps)) => encoder.steps = &steps[range.clone()],
                Some((Resolution::Exact, _)) | None => {}
            }
            self.columns.push(encoder);
        }
        Ok(())
    }

    /// Treats all but `used_features` as missing, so that their values are not read.
    pub fn retain_features(&mut self, used_features: impl IntoIterator<Item = usize>) {
        let used_features = BitSet::new(self.features.len(), used_features);
        self.columns.retain(|column| used_features.contains(column.feature_index));
    }

    /// Returns the bin indices of `rows`, computed in parallel.
    pub fn encode_rows(&self, rows: RowSelection, run: &Run) -> Result<BinnedTable> {
        Ok(match self.needs_u16 {
            false => BinnedTable::U8(self.encode_matrix(rows, run)?),
            true => BinnedTable::U16(self.encode_matrix(rows, run)?),
        })
    }

    /// Returns the bin indices of `rows`, computed on the calling thread.
    pub fn encode_block(&self, rows: Range<usize>) -> Result<BinnedTable> {
        self.encode_rows(rows.into(), &Run::with_threads(1))
    }

    fn find_column(&self, feature: usize) -> Option<&ColumnEncoder<'e>> {
        let index = self.columns.binary_search_by_key(&feature, |column| column.feature_index);
        self.columns.get(index.ok()?)
    }

    /// Returns the unbinned values of `feature` in `rows`, with NaN where there is none.
    pub(super) fn read_floats(&self, feature: usize, rows: RowSelection) -> Vec<f64> {
        let mut numbers = vec![f64::NAN; rows.len()];
        match (self.find_column(feature), self.row_steps, &self.features[feature].mapper) {
            (Some(column), ..) => column.read_floats(rows, &mut numbers),
            (None, Some((row, _)), BinMapper::Float(_)) => {
                row.get_values(feature).read_floats(rows, &mut numbers);
            }
            _ => {}
        }
        numbers
    }

    pub(super) fn has_label(&self, feature: usize, row: usize) -> bool {
        self.features[feature].is_categorical()
            && self.find_column(feature).is_some_and(|column| column.has_label(row))
    }

    fn encode_matrix<B: Bin>(&self, rows: RowSelection, run: &Run) -> Result<BinMatrix<B>> {
        let (row_count, feature_count) = (rows.len(), self.features.len());
        let mut bins = allocate_zeros::<B>(row_count * feature_count)?;
        if row_count == 1 || (row_count > 0 && self.row_steps.is_some()) {
            self.encode_single_row(rows.slice_rows(0, 1), &mut bins);
            // A table of one row can be selected repeatedly.
            for feature in (0..feature_count).rev().take_while(|_| row_count > 1) {
                let bin = bins[feature];
                bins[feature * row_count..][..row_count].fill(bin);
            }
        } else if row_count > 0 {
            self.encode_columns(rows, &mut bins, run)?;
        }
        Ok(BinMatrix::new(bins, row_count, feature_count))
    }

    /// Writes the column-major `bins` of `rows`.
    fn encode_columns<B: Bin>(&self, rows: RowSelection, bins: &mut [B], run: &Run) -> Result<()> {
        let (row_count, column_count) = (rows.len(), self.columns.len());
        let uses_grid = self.row_count >= MIN_GRID_ROWS
            && column_count <= MAX_GRID_COLUMNS
            && (self.needs_u16 || !has_avx512_kernels());
        // Each task gets the same range of rows from every output column.
        let rows_per_task =
            (VALUES_PER_TASK / column_count.max(1)).max(1).next_multiple_of(BLOCK_ROWS);
        let mut task_outputs: Vec<Vec<&mut [B]>> = (0..row_count.div_ceil(rows_per_task))
            .map(|_| Vec::with_capacity(column_count))
            .collect();
        let (mut all_outputs, mut next_feature) = (bins.chunks_mut(row_count), 0);
        for column in &self.columns {
            let output = all_outputs.nth(column.feature_index - next_feature).unwrap_or_default();
            next_feature = column.feature_index + 1;
            for (outputs, chunk) in task_outputs.iter_mut().zip(output.chunks_mut(rows_per_task)) {
                outputs.push(chunk);
            }
        }
        run.for_each(task_outputs.into_iter().enumerate(), |(task_index, mut outputs)| {
            let task_rows = rows.slice_rows(task_index * rows_per_task, rows_per_task);
            let mut scratch = [0.0; BLOCK_ROWS];
            for start in (0..task_rows.len()).step_by(BLOCK_ROWS) {
                let block = task_rows.slice_rows(start, BLOCK_ROWS);
                for (column, output) in self.columns.iter().zip(&mut outputs) {
                    let output = &mut output[start..start + block.len()];
                    column.write_bins(block, uses_grid, &mut scratch, output);
                }
            }
            Ok(())
        })
    }

    /// Searches the thresholds of several columns together, since they are not in the cache.
    fn encode_single_row<B: Bin>(&self, row: RowSelection, bins: &mut [B]) {
        if let Some((matrix, steps)) = self.row_steps {
            bin_row_by_steps(matrix.elements, steps, bins);
        }
        for columns in self.columns.chunks(BATCH_SIZE) {
            let (mut numbers, mut all_thresholds) = ([f64::NAN; BATCH_SIZE], [&[][..]; BATCH_SIZE]);
            for (index, column) in columns.iter().enumerate() {
                if let Some(thresholds) = column.get_float_thresholds() {
                    column.read_floats(row, &mut numbers[index..=index]);
                    all_thresholds[index] = thresholds;
                }
            }
            let mut batch_bins = [B::default(); BATCH_SIZE];
            bin_float_batch(&numbers, &all_thresholds, &mut batch_bins);
            for (column, bin) in columns.iter().zip(batch_bins.chunks_mut(1)) {
                if column.get_float_thresholds().is_none() {
                    column.write_bins(row, false, &mut numbers, bin);
                }
                bins[column.feature_index] = bin[0];
            }
        }
    }
}
