//! Tables of features as callers supply them: validated sets of columns of equal length.

mod column;
mod hashing;
mod numeric_levels;
mod numeric_matrix;
mod owned;
mod values;

use rustc_hash::FxHashSet;

pub use column::Column;
pub(super) use column::describe_column_type;
pub(crate) use hashing::{extend_hash, to_canonical_bits};
pub(super) use numeric_levels::{NumericIndex, NumericLevel, encode_as_labels};
pub(crate) use numeric_matrix::{MatrixElements, NumericMatrix};
pub(crate) use owned::OwnedColumn;
pub(super) use values::is_present;
pub use values::{IntegerType, MISSING_CODE, Strided, Values};

use crate::base::error::ensure;
use crate::{Result, limits};

/// The features of a fit or a prediction.
///
/// A model matches columns by name if both its training table and this one are named, and by
/// position otherwise.
///
/// ```
/// use densewood::{Column, Table};
/// let table = Table::new(vec![
///     Column::floats("carat", &[0.3, 1.1]),
///     Column::labels("cut", ["Ideal", "Good"]),
/// ])?;
/// assert_eq!(table.row_count(), 2);
/// # Ok::<(), densewood::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Table<'a> {
    /// Not empty, except in a table of [`from_matrix`](Self::from_matrix).
    columns: Vec<Column<'a>>,
    /// The same values, if they are one matrix whose columns are matched by position.
    matrix: Option<NumericMatrix<'a>>,
    is_named: bool,
}

impl<'a> Table<'a> {
    /// A table whose columns are matched by name. The names must be unique.
    pub fn new(columns: Vec<Column<'a>>) -> Result<Self> {
        let mut names = FxHashSet::with_capacity_and_hasher(columns.len(), Default::default());
        for name in columns.iter().map(Column::name) {
            ensure!(names.insert(name), Input, "X has two columns named {name:?}; rename one");
        }
        Ok(Self { is_named: true, ..Self::positional(columns)? })
    }

    /// A table whose columns are matched by position. Their names appear only in messages.
    pub fn positional(columns: Vec<Column<'a>>) -> Result<Self> {
        ensure!(!columns.is_empty(), Input, "X has no columns; at least one is required");
        limits::validate_count("columns", columns.len(), limits::MAX_COLUMNS)?;
        let row_count = columns[0].len();
        limits::validate_count("rows", row_count, limits::MAX_ROWS)?;
        columns.iter().try_for_each(|column| column.validate(row_count))?;
        Ok(Self { columns, matrix: None, is_named: false })
    }

    /// A view of the row-major matrix `values`. Its columns are named `x0`, `x1`, ... and matched
    /// by position.
    pub fn from_rows(values: &'a [f64], column_count: usize) -> Result<Self> {
        limits::validate_count("columns", column_count, limits::MAX_COLUMNS)?;
        ensure!(
            values.len().is_multiple_of(column_count),
            Input,
            "the length of values must be a multiple of column_count = {column_count}, got {}",
            values.len()
        );
        let (elements, row_count) =
            (MatrixElements::F64(values), values.len() / column_count.max(1));
        let matrix = NumericMatrix { elements, row_count, column_count, is_row_major: true };
        let build_column = |index| Column::new(format!("x{index}"), matrix.get_values(index));
        let table = Self::positional((0..column_count).map(build_column).collect())?;
        Ok(Self { matrix: Some(matrix), ..table })
    }

    /// A table with no [`columns`](Self::columns), whose cost does not depend on its width. It is
    /// valid only for a call that reads it through a `BinEncoder` and a `TermReader`.
    #[cfg(feature = "python")]
    pub(crate) fn from_matrix(matrix: NumericMatrix<'a>) -> Result<Self> {
        limits::validate_count("rows", matrix.row_count, limits::MAX_ROWS)?;
        Ok(Self { columns: vec![], matrix: Some(matrix), is_named: false })
    }

    pub(super) fn get_matrix(&self) -> Option<&NumericMatrix<'a>> {
        self.matrix.as_ref()
    }

    /// The number of rows.
    pub fn row_count(&self) -> usize {
        self.matrix.map_or_else(|| self.columns[0].len(), |matrix| matrix.row_count)
    }

    /// The columns, in order.
    pub fn columns(&self) -> &[Column<'a>] {
        &self.columns
    }

    /// Whether the columns are matched by name.
    pub fn is_named(&self) -> bool {
        self.is_named
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn get_error_message(values: Values) -> String {
        let columns = vec![Column::floats("a", &[0.0, 1.0]), Column::new("b", values)];
        Table::new(columns).unwrap_err().to_string()
    }

    #[test]
    fn an_inconsistent_column_is_rejected_with_its_name_and_value() {
        let build_integers = |validity, nanoseconds_per_unit| Values::Integer {
            values: Strided::new(&[1, 2], 1),
            validity,
            integer_type: IntegerType::Duration,
            nanoseconds_per_unit,
        };
        let labels = Values::Labels { codes: vec![0, 3].into(), levels: vec!["x".into()].into() };
        for (values, expected) in [
            (Values::Missing(3), "column \"b\" has 3 rows, not 2"),
            (build_integers(None, 0), "column \"b\" must be positive, got 0"),
            (build_integers(Some(&[true]), 1), "mask of column \"b\" has 1 rows, not 2"),
            (labels, "column \"b\" has the code 3, but 1 levels"),
        ] {
            let message = get_error_message(values);
            assert!(message.contains(expected), "{message}");
        }
    }
}
