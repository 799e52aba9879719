//! The largest requests that the crate accepts. Each is far above practical use; a call that
//! exceeds one fails with [`Error::TooLarge`](crate::Error::TooLarge) before it allocates.

use super::error::{Result, ensure};
use super::memory::{MemoryReserve, allocate_zeros};

/// Maximum number of rows in a table.
pub const MAX_ROWS: usize = 1_000_000_000;
/// Maximum number of columns in a table.
pub const MAX_COLUMNS: usize = 100_000;
/// Maximum number of bins of a feature, excluding the bin for missing values.
pub const MAX_BINS: usize = 65_535;
/// Maximum number of levels of a categorical feature that get their own bin. Rarer levels share
/// one.
pub const MAX_LEVELS: usize = 16_000;
/// Maximum number of classes of a categorical outcome.
pub const MAX_CLASSES: usize = 2_000;
/// Maximum number of outcomes of a model.
pub const MAX_OUTCOMES: usize = 32;
/// Maximum absolute value of a partition model's outcome, so that its variance is finite.
pub const MAX_OUTCOME_MAGNITUDE: f64 = 1e150;
/// Minimum range of a partition model's outcome, unless it is constant, so that densities are
/// finite.
pub const MIN_OUTCOME_RANGE: f64 = 1e-280;
/// Maximum number of declared atoms of an outcome.
pub const MAX_ATOMS: usize = 1_000;
/// Maximum number of bins of an outcome.
pub const MAX_OUTCOME_BINS: usize = 20_000;
/// Maximum number of operations that are chained on one distribution.
pub const MAX_OPERATIONS: usize = 1_000;
/// Maximum number of trees in a forest, or of boosting rounds.
pub const MAX_TREES: usize = 100_000;
/// Maximum number of predictions from which the Shapley values of one row are computed.
pub const MAX_HYBRID_ROWS: usize = 5_000_000;
/// Maximum number of values in a result (8 GB of `f64`).
pub const MAX_RESULT_VALUES: usize = 1_000_000_000;

/// Fails if `count` exceeds `limit`. `item_name` is the plural noun for the message.
pub(crate) fn validate_count(item_name: &str, count: usize, limit: usize) -> Result<()> {
    ensure!(count <= limit, TooLarge, "too many {item_name}: {count}, and the limit is {limit}");
    Ok(())
}

/// Returns `row_count * column_count` zeros. Fails if that exceeds [`MAX_RESULT_VALUES`] or the
/// available memory.
pub(crate) fn allocate_result(row_count: usize, column_count: usize) -> Result<Vec<f64>> {
    let value_count = row_count.saturating_mul(column_count);
    validate_count("values in one result", value_count, MAX_RESULT_VALUES)?;
    allocate_zeros(value_count)
}

/// Fails as [`allocate_result`] does. Otherwise reserves the memory for joining the blocks of such a
/// result, after they are computed.
pub(crate) fn reserve_result(row_count: usize, column_count: usize) -> Result<MemoryReserve> {
    let value_count = allocate_result(row_count, column_count)?.len();
    MemoryReserve::new(value_count, size_of::<f64>())
}
