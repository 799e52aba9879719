//! Finds the column of a table for each of a model's features, by name or by position.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::{Binning, Feature};
use crate::base::error::ensure;
use crate::data::table::NumericMatrix;
use crate::data::text::LabelSet;
use crate::data::{Column, Table, Values};
use crate::{Error, Result};

/// A table whose columns are in the order of a model's features.
pub(in crate::data) enum AlignedTable<'a> {
    Columns(Vec<&'a Column<'a>>),
    Matrix(&'a NumericMatrix<'a>, &'a [Feature]),
}

impl<'a> AlignedTable<'a> {
    #[inline]
    pub fn get_column(&self, feature: usize) -> AlignedColumn<'a> {
        match *self {
            Self::Columns(ref columns) => AlignedColumn::Column(columns[feature]),
            Self::Matrix(matrix, features) => {
                AlignedColumn::Matrix { matrix, index: feature, name: &features[feature].name }
            }
        }
    }
}

/// The column of one feature.
#[derive(Clone, Copy)]
pub(in crate::data) enum AlignedColumn<'a> {
    Column(&'a Column<'a>),
    Matrix { matrix: &'a NumericMatrix<'a>, index: usize, name: &'a str },
}

impl<'a> AlignedColumn<'a> {
    #[inline]
    pub fn get_values(self) -> Cow<'a, Values<'a>> {
        match self {
            Self::Column(column) => Cow::Borrowed(&column.values),
            Self::Matrix { matrix, index, .. } => Cow::Owned(matrix.get_values(index)),
        }
    }

    pub fn to_column(self) -> Cow<'a, Column<'a>> {
        match self {
            Self::Column(column) => Cow::Borrowed(column),
            Self::Matrix { matrix, index, name } => {
                Cow::Owned(Column::new(name, matrix.get_values(index)))
            }
        }
    }
}

impl Binning {
    /// Like [`align_columns`](Self::align_columns), also for a table that is only a matrix.
    pub(in crate::data) fn align_table<'a>(&'a self, table: &'a Table) -> Result<AlignedTable<'a>> {
        let Some(matrix) = table.get_matrix() else {
            return self.align_columns(table).map(AlignedTable::Columns);
        };
        self.validate_column_count(matrix.column_count)?;
        Ok(AlignedTable::Matrix(matrix, &self.features))
    }

    /// Returns the column of `table` for each feature.
    pub fn align_columns<'t, 'a>(&self, table: &'t Table<'a>) -> Result<Vec<&'t Column<'a>>> {
        let columns = table.columns();
        if !(self.is_named && table.is_named()) {
            self.validate_column_count(columns.len())?;
            return Ok(columns.iter().collect());
        }
        // Columns in the training order need no hash table.
        let feature_names = self.features.iter().map(|feature| feature.name.as_str());
        if columns.iter().map(Column::name).eq(feature_names.clone()) {
            return Ok(columns.iter().collect());
        }
        let column_by_name: FxHashMap<_, _> =
            columns.iter().map(|column| (column.name(), column)).collect();
        let find_column = |name: &str| {
            column_by_name
                .get(name)
                .copied()
                .ok_or_else(|| build_absent_column_error(name, columns))
        };
        feature_names.map(find_column).collect()
    }

    fn validate_column_count(&self, actual: usize) -> Result<()> {
        let expected = self.features.len();
        ensure!(
            actual == expected,
            Input,
            "X has {actual} features, but the model is expecting {expected} features as input"
        );
        Ok(())
    }
}

/// Returns the error for the feature `name`, with any of `columns` that is another spelling of it.
fn build_absent_column_error(name: &str, columns: &[Column]) -> Error {
    let names =
        LabelSet::from(columns.iter().map(|column| column.name().to_owned()).collect::<Vec<_>>());
    let remedy = match names.find_variant(name) {
        Some(index) => format!(
            "; rename {:?}, which differs in letter case, spaces or Unicode form",
            names[index]
        ),
        None => String::new(),
    };
    Error::Input(format!("X lacks the column {name:?}, which the model was fitted on{remedy}"))
}
