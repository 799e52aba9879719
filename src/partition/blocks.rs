//! The size of the row blocks in which partition models predict.

use crate::Run;
use crate::base::blocks::RowBlocks;
use crate::density::BITSET_BLOCK_ROWS;

/// Enough rows to amortize loading each tree into the cache.
const MAX_BLOCK_ROWS: usize = 1024;
const MIN_BLOCK_ROWS: usize = 32;
const MAX_BLOCK_VALUES: usize = 1 << 19;

/// Returns blocks that keep every thread busy and hold a bounded number of values.
pub(crate) fn plan_prediction_blocks(
    row_count: usize,
    values_per_row: usize,
    run: &Run,
) -> RowBlocks {
    let mut max_rows = (MAX_BLOCK_VALUES / values_per_row.max(1)).clamp(1, MAX_BLOCK_ROWS);
    if max_rows > BITSET_BLOCK_ROWS {
        max_rows -= max_rows % BITSET_BLOCK_ROWS;
    }
    RowBlocks::balanced(row_count, MIN_BLOCK_ROWS, max_rows, run)
}
