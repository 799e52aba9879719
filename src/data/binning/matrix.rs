//! A table of bin indices: one byte for each value, or two if any feature has more than 256 bins.

use std::sync::OnceLock;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

/// Maximum number of bins whose indices fit in a byte.
pub(super) const MAX_U8_BINS: usize = 256;
/// Rows that are transposed together, while their part of the row-major copy is in cache.
const TRANSPOSE_BLOCK_ROWS: usize = 256;

/// An integer type that stores a bin index.
pub(crate) trait Bin: Pod + Default + Ord + Send + Sync + Into<usize> {
    /// Truncates `index` to this type.
    fn new(index: usize) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;

    #[inline]
    fn index(self) -> usize {
        self.into()
    }
}

macro_rules! impl_bin {
    ($($integer:ty),*) => {$(
        impl Bin for $integer {
            #[inline]
            fn new(index: usize) -> Self {
                index as Self
            }

            #[inline]
            fn wrapping_sub(self, other: Self) -> Self {
                <$integer>::wrapping_sub(self, other)
            }
        }
    )*};
}
impl_bin!(u8, u16);

/// Bin indices in column-major order, which suits partitioning rows by one feature. A row-major
/// copy, for histograms and tree traversal, is made on first use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct BinMatrix<B> {
    column_major: Vec<B>,
    #[serde(skip, default = "OnceLock::new")]
    row_major: OnceLock<Vec<B>>,
    row_count: usize,
    feature_count: usize,
}

impl<B: Bin> BinMatrix<B> {
    pub fn new(column_major: Vec<B>, row_count: usize, feature_count: usize) -> Self {
        assert_eq!(column_major.len(), row_count * feature_count);
        Self { column_major, row_major: OnceLock::new(), row_count, feature_count }
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn feature_count(&self) -> usize {
        self.feature_count
    }

    #[inline]
    pub fn get_column(&self, feature: usize) -> &[B] {
        &self.column_major[feature * self.row_count..][..self.row_count]
    }

    /// Returns the rows one after another, each of length `feature_count`.
    pub fn get_row_major(&self) -> &[B] {
        if self.row_count == 1 {
            return &self.column_major;
        }
        self.row_major.get_or_init(|| self.transpose_columns())
    }

    fn transpose_columns(&self) -> Vec<B> {
        let mut row_major = vec![B::default(); self.column_major.len()];
        let blocks = row_major.chunks_mut(TRANSPOSE_BLOCK_ROWS * self.feature_count);
        for (block_index, block) in blocks.enumerate() {
            for feature in 0..self.feature_count {
                let bins = &self.get_column(feature)[block_index * TRANSPOSE_BLOCK_ROWS..];
                let bins = &bins[..block.len() / self.feature_count];
                // The features that a model does not read are in bin 0.
                if bins[0] != B::default()
                    || bins.iter().fold(B::default(), |max, &bin| max.max(bin)) != B::default()
                {
                    let rows = block.chunks_exact_mut(self.feature_count);
                    rows.zip(bins).for_each(|(row, &bin)| row[feature] = bin);
                }
            }
        }
        row_major
    }

    /// Returns a copy of `rows`, in that order.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        let mut column_major = Vec::with_capacity(rows.len() * self.feature_count);
        for column in (0..self.feature_count).map(|feature| self.get_column(feature)) {
            column_major.extend(rows.iter().map(|&row| column[row as usize]));
        }
        Self::new(column_major, rows.len(), self.feature_count)
    }

    /// Appends a feature with one of `bins` for each row.
    pub fn push_feature(&mut self, bins: &[u8]) {
        assert_eq!(bins.len(), self.row_count);
        self.column_major.reserve_exact(self.row_count);
        self.column_major.extend(bins.iter().map(|&bin| B::new(bin.into())));
        self.row_major = OnceLock::new();
        self.feature_count += 1;
    }

    fn concat_rows(blocks: &[&Self]) -> Self {
        let row_count = blocks.iter().map(|block| block.row_count).sum();
        let feature_count = blocks[0].feature_count;
        let mut column_major = Vec::with_capacity(row_count * feature_count);
        for feature in 0..feature_count {
            for block in blocks {
                column_major.extend_from_slice(block.get_column(feature));
            }
        }
        Self::new(column_major, row_count, feature_count)
    }
}

/// A [`BinMatrix`] of either index type.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum BinnedTable {
    U8(BinMatrix<u8>),
    U16(BinMatrix<u16>),
}

/// `with_matrix!(table, matrix => expression)` evaluates the expression with `matrix` bound to the
/// [`BinMatrix`] of a [`BinnedTable`]. It is compiled once for each index type.
macro_rules! with_matrix {
    ($table:expr, $matrix:ident => $body:expr) => {
        match $table {
            $crate::data::BinnedTable::U8($matrix) => $body,
            $crate::data::BinnedTable::U16($matrix) => $body,
        }
    };
}
pub(crate) use with_matrix;

impl BinnedTable {
    /// The size of the bins in column-major order.
    pub fn byte_count(&self) -> usize {
        with_matrix!(self, matrix => size_of_val(&matrix.column_major[..]))
    }

    pub fn row_count(&self) -> usize {
        with_matrix!(self, matrix => matrix.row_count())
    }

    pub fn feature_count(&self) -> usize {
        with_matrix!(self, matrix => matrix.feature_count())
    }

    #[inline]
    pub fn get_bin(&self, row: usize, feature: usize) -> usize {
        with_matrix!(self, matrix => matrix.get_column(feature)[row].index())
    }

    pub fn set_bin(&mut self, row: usize, feature: usize, bin: usize) {
        with_matrix!(self, matrix => {
            matrix.column_major[feature * matrix.row_count + row] = Bin::new(bin);
            matrix.row_major.take();
        });
    }

    pub fn gather_column(&self, feature: usize, rows: &[u32]) -> Vec<u16> {
        rows.iter().map(|&row| self.get_bin(row as usize, feature) as u16).collect()
    }

    /// Returns the rows in bin 0 of `feature`.
    pub fn list_missing_rows(&self, feature: usize) -> Vec<usize> {
        with_matrix!(self, matrix => match matrix.get_column(feature) {
            bins if bins.contains(&0) => (0..bins.len()).filter(|&row| bins[row] == 0).collect(),
            _ => vec![],
        })
    }

    /// Returns a copy of `rows`, in that order.
    pub fn select_rows(&self, rows: &[u32]) -> Self {
        match self {
            Self::U8(matrix) => Self::U8(matrix.select_rows(rows)),
            Self::U16(matrix) => Self::U16(matrix.select_rows(rows)),
        }
    }

    /// Appends a feature with one of `bins` for each row.
    pub fn push_feature(&mut self, bins: &[u8]) {
        with_matrix!(self, matrix => matrix.push_feature(bins));
    }

    /// Joins the rows of one or more `blocks`, which must have the same features and index type.
    pub fn concat_rows(blocks: Vec<Self>) -> Self {
        let (mut u8_blocks, mut u16_blocks) = (vec![], vec![]);
        for block in &blocks {
            match block {
                Self::U8(matrix) => u8_blocks.push(matrix),
                Self::U16(matrix) => u16_blocks.push(matrix),
            }
        }
        if u16_blocks.is_empty() {
            Self::U8(BinMatrix::concat_rows(&u8_blocks))
        } else {
            Self::U16(BinMatrix::concat_rows(&u16_blocks))
        }
    }
}
