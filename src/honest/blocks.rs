//! Bins a table for prediction, one block of rows at a time.

use crate::base::blocks::RowBlocks;
use crate::base::memory::MemoryReserve;
use crate::data::{BinnedTable, Binning, RawRows};
use crate::{Result, Run, Table, limits};

const MIN_BLOCK_ROWS: usize = 64;
/// A block passes through one tree at a time, while that tree's nodes are in cache.
const MAX_BLOCK_ROWS: usize = 4096;
/// Blocks of a wide table have fewer rows, to stay within this many values.
const MAX_BLOCK_VALUES: usize = 1 << 19;

/// Returns `predict_block(binned, rows)` for each block of `table`, where `rows` lists every row of
/// `binned`. Fails if a result with `values_per_row` values for each row would be too large.
pub(super) fn map_binned_blocks<T: Send>(
    binning: &Binning,
    table: &Table,
    values_per_row: usize,
    run: &Run,
    predict_block: impl Fn(&BinnedTable, &[u32]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    map_raw_blocks(binning, table, values_per_row, run, |binned, rows, _| {
        predict_block(binned, rows)
    })
}

/// Like [`map_binned_blocks`], with the block's unbinned values as a third argument.
pub(crate) fn map_raw_blocks<T: Send>(
    binning: &Binning,
    table: &Table,
    values_per_row: usize,
    run: &Run,
    predict_block: impl Fn(&BinnedTable, &[u32], RawRows) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let encoder = binning.build_encoder(table)?;
    let value_count = table.row_count().saturating_mul(values_per_row);
    limits::validate_count("values in one result", value_count, limits::MAX_RESULT_VALUES)?;
    if table.row_count() == 0 {
        return Ok(Vec::new());
    }
    // The caller joins the blocks, which hold those values, or a row's four estimates and its interval.
    let _reserve = MemoryReserve::new(table.row_count(), size_of::<f64>() * values_per_row.max(6))?;
    let max_rows =
        (MAX_BLOCK_VALUES / binning.features().len()).clamp(MIN_BLOCK_ROWS, MAX_BLOCK_ROWS);
    RowBlocks::balanced(table.row_count(), MIN_BLOCK_ROWS, max_rows, run).map(run, |table_rows| {
        let binned = encoder.encode_block(table_rows.clone())?;
        let rows: Vec<u32> = (0..binned.row_count() as u32).collect();
        predict_block(&binned, &rows, RawRows::new(&encoder, table_rows.into()))
    })
}
