//! Selections of a table's rows, and copies of the values that belong to them.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use crate::Result;
use crate::base::error::bail;

/// A sequence of row indices.
#[derive(Clone, Copy)]
pub(crate) enum RowSelection<'a> {
    Range { start: usize, len: usize },
    Indices(&'a [u32]),
}

impl From<Range<usize>> for RowSelection<'_> {
    fn from(rows: Range<usize>) -> Self {
        Self::Range { start: rows.start, len: rows.len() }
    }
}

impl RowSelection<'_> {
    pub fn len(&self) -> usize {
        match *self {
            Self::Range { len, .. } => len,
            Self::Indices(rows) => rows.len(),
        }
    }

    /// Returns the row at position `index` of the selection.
    #[inline]
    pub fn get(&self, index: usize) -> usize {
        match *self {
            Self::Range { start, .. } => start + index,
            Self::Indices(rows) => rows[index] as usize,
        }
    }

    /// Returns the rows at positions `indices` of the selection.
    pub fn gather_rows(&self, indices: &[u32]) -> Vec<u32> {
        indices.iter().map(|&index| self.get(index as usize) as u32).collect()
    }

    /// Returns up to `max_count` rows, starting at position `offset` of the selection.
    pub fn slice_rows(&self, offset: usize, max_count: usize) -> Self {
        let len = max_count.min(self.len() - offset);
        match *self {
            Self::Range { start, .. } => Self::Range { start: start + offset, len },
            Self::Indices(rows) => Self::Indices(&rows[offset..offset + len]),
        }
    }

    /// Sets `output[index]` to `get_value(self.get(index))` for each index of `output`.
    #[inline]
    pub fn map_into<T>(&self, output: &mut [T], get_value: impl Fn(usize) -> T) {
        let slots = output.iter_mut();
        match *self {
            Self::Range { start, .. } => {
                slots.zip(start..).for_each(|(slot, row)| *slot = get_value(row));
            }
            Self::Indices(rows) => {
                slots.zip(rows).for_each(|(slot, &row)| *slot = get_value(row as usize));
            }
        }
    }

    /// Fails at the first of `values`, one for each selected row, that is not valid. The message
    /// is "`name` is `value` at row `row`; `requirement`".
    pub(super) fn validate_values(
        &self,
        name: impl Display,
        values: &[f64],
        requirement: &str,
        is_valid: impl Fn(f64) -> bool,
    ) -> Result<()> {
        if let Some(index) = values.iter().position(|&value| !is_valid(value)) {
            let (row, value) = (self.get(index), values[index]);
            bail!(Input, "{name} is {value} at row {row}; {requirement}");
        }
        Ok(())
    }
}

/// Returns `values[row]` for each of `rows`.
#[inline]
pub(crate) fn gather_rows<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

/// [`gather_rows`], where `None` selects every row and copies nothing.
pub(crate) fn gather_optional_rows<'v, T: Copy>(
    values: &'v [T],
    rows: Option<&[u32]>,
) -> Cow<'v, [T]> {
    rows.map_or(Cow::Borrowed(values), |rows| Cow::Owned(gather_rows(values, rows)))
}
