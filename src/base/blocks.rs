//! Processes the rows of a table in parallel blocks, so that the working set of each thread stays
//! in cache and memory does not grow with the number of rows.

use std::ops::Range;

use super::error::Result;
use super::parallel::Run;

/// A division of `0..row_count` into consecutive blocks. Only the last may be shorter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RowBlocks {
    row_count: usize,
    block_size: usize,
}

impl RowBlocks {
    /// Blocks of `block_size` rows, which must be positive.
    pub fn new(row_count: usize, block_size: usize) -> Self {
        Self { row_count, block_size }
    }

    /// Blocks that give each thread of `run` the same number of rows, within these bounds on the
    /// size of a block. `max_size` takes precedence over `min_size`.
    pub fn balanced(row_count: usize, min_size: usize, max_size: usize, run: &Run) -> Self {
        let block_count = row_count.div_ceil(max_size).next_multiple_of(run.thread_count());
        Self::new(row_count, row_count.div_ceil(block_count.max(1)).max(min_size).min(max_size))
    }

    /// The rows of each block. With no rows there is one empty block, so that a caller can build
    /// an empty result of the right shape.
    pub fn iter(self) -> impl Iterator<Item = Range<usize>> {
        let Self { row_count, block_size } = self;
        let starts = (0..row_count.max(1)).step_by(block_size);
        starts.map(move |start| start..row_count.min(start + block_size))
    }

    /// Returns `process_block(rows)` for each block of [`iter`](Self::iter), in order.
    pub fn map<T: Send>(
        self,
        run: &Run,
        process_block: impl Fn(Range<usize>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        run.map(self.iter(), process_block)
    }

    /// Returns a row-major matrix with `column_count` columns. `fill_block(rows, output)` writes
    /// the part that belongs to `rows`, which starts as zeros. It is not called for an empty
    /// matrix.
    pub fn fill_matrix(
        self,
        column_count: usize,
        run: &Run,
        fill_block: impl Fn(Range<usize>, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        let mut matrix = super::limits::allocate_result(self.row_count, column_count)?;
        let outputs = matrix.chunks_mut(self.block_size * column_count.max(1));
        run.for_each(self.iter().zip(outputs), |(rows, output)| fill_block(rows, output))?;
        Ok(matrix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_sizes(blocks: RowBlocks) -> Vec<usize> {
        blocks.iter().map(|rows| rows.len()).collect()
    }

    #[test]
    fn balanced_blocks_divide_evenly_among_threads_within_their_bounds() {
        let run = &Run::with_threads(2);
        assert_eq!(list_sizes(RowBlocks::balanced(1_000, 32, 400, run)), [250; 4]);
        assert_eq!(list_sizes(RowBlocks::balanced(40, 32, 400, run)), [32, 8]);
        assert_eq!(list_sizes(RowBlocks::balanced(5, 32, 2, run)), [2, 2, 1]);
        assert_eq!(list_sizes(RowBlocks::balanced(0, 32, 400, run)), [0]);
    }

    #[test]
    fn fill_matrix_passes_each_block_its_own_rows() {
        let matrix = RowBlocks::new(5, 2).fill_matrix(2, &Run::with_threads(2), |rows, output| {
            rows.zip(output.chunks_mut(2)).for_each(|(row, values)| values[1] = row as f64);
            Ok(())
        });
        assert_eq!(matrix.unwrap(), [0.0, 0.0, 0.0, 1.0, 0.0, 2.0, 0.0, 3.0, 0.0, 4.0]);
    }
}
