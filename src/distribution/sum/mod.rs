//! The distribution of the total of independent rows, by convolution in a balanced binary tree.
//!
//! A partial sum is a list of exact atoms, and of bins that each keep their mass, mean and variance.
//! The bins of each convolution adapt to its result, so a heavy tail and a narrow body are resolved
//! together, and a small probability keeps its relative accuracy. An FFT would need one uniform
//! grid for both, and its rounding noise would hide the tail.

mod bin;
mod histogram;
mod leaf;
mod partial_sum;
mod summary;
mod tolerance;
mod total;

use std::sync::Arc;

use self::partial_sum::PartialSum;
use self::summary::GroupSummary;
use super::derived::DerivedRow;
use super::{Derivation, Distribution, StoredRow};
use crate::base::error::ensure;
use crate::{Result, Run, limits};

/// A subtree of at most this many rows runs on one thread.
const MAX_SERIAL_ROWS: usize = 128;
/// The approximate number of values that one total stores.
const VALUES_PER_TOTAL: usize = 1_000;

impl Distribution {
    /// Returns the distribution of the total of the rows, as if they were independent: one row, or
    /// one for each distinct value of `keys`, in increasing order. `keys` has a value for each row.
    ///
    /// The result is approximate. Its CDF is within 1e-3 of the exact one, except between the
    /// atoms or narrow peaks of a total that has too many of them to resolve.
    pub fn sum(&self, keys: Option<&[u32]>, run: &Run) -> Result<Self> {
        let mut rows: Vec<usize> = (0..self.len()).collect();
        let groups: Vec<&[usize]> = match keys {
            None => vec![&rows],
            Some(keys) => {
                let (key_count, row_count) = (keys.len(), self.len());
                ensure!(
                    key_count == row_count,
                    Input,
                    "by has {key_count} keys for {row_count} rows; pass one for each row"
                );
                rows.sort_by_key(|&row| keys[row]);
                rows.chunk_by(|&a, &b| keys[a] == keys[b]).collect()
            }
        };
        let _reserve = limits::reserve_result(groups.len(), VALUES_PER_TOTAL)?;
        let totals = run.map(groups, |rows| self.sum_group(rows, run).map(Arc::new))?;
        let derivation = Derivation::new(&self.support, Some(totals.into()), vec![]);
        Ok(Self { derivation: Some(derivation), ..Self::new(self.support.clone(), vec![]) })
    }

    fn sum_group(&self, rows: &[usize], run: &Run) -> Result<StoredRow> {
        if rows.is_empty() {
            return Ok(total::build_zero_total(&self.support));
        }
        let buffer = &mut DerivedRow::new(self);
        let summarize_row = |distribution: &DerivedRow, row| {
            GroupSummary::from_row(distribution, self.compute_row_support(row))
        };
        let summary = self.reduce_rows(rows, buffer, run, &summarize_row, &GroupSummary::merge)?;
        let settings = &summary.choose_settings(rows.len())?;
        let convert_row = |distribution: &DerivedRow, row| {
            PartialSum::from_row(distribution, self.compute_row_support(row).origin(), settings)
        };
        let convolve = |a: PartialSum, b: PartialSum| a.convolve(&b, settings);
        let total = self.reduce_rows(rows, buffer, run, &convert_row, &convolve)?;
        Ok(total::build_total(&total, &summary, settings, &self.support))
    }

    /// Converts each of `rows`, which is not empty, and merges the results in a tree whose shape
    /// depends only on their number. Rows are loaded into `buffer`.
    fn reduce_rows<T: Send>(
        &self,
        rows: &[usize],
        buffer: &mut DerivedRow,
        run: &Run,
        convert_row: &(impl Fn(&DerivedRow, usize) -> T + Sync),
        merge: &(impl Fn(T, T) -> T + Sync),
    ) -> Result<T> {
        if let [row] = *rows {
            buffer.load(row);
            buffer.round_if_integer();
            return Ok(convert_row(buffer, row));
        }
        let (left, right) = rows.split_at(rows.len() / 2);
        let reduce_half =
            |half, buffer: &mut DerivedRow| self.reduce_rows(half, buffer, run, convert_row, merge);
        let mut halves = if rows.len() <= MAX_SERIAL_ROWS {
            vec![reduce_half(left, buffer)?, reduce_half(right, buffer)?]
        } else {
            run.map([left, right], |half| reduce_half(half, &mut DerivedRow::new(self)))?
        };
        run.check_cancelled()?;
        Ok(merge(halves.remove(0), halves.remove(0)))
    }
}
