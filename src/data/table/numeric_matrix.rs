//! A matrix of numbers of one type, which a prediction reads without a `Column` for each feature.

use super::{IntegerType, Strided, Values};

/// The elements of a matrix, in either order.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "python"), allow(dead_code))]
pub(crate) enum MatrixElements<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    I64(&'a [i64]),
}

/// `elements` has `row_count * column_count` items.
#[derive(Clone, Copy, Debug)]
pub(crate) struct NumericMatrix<'a> {
    pub elements: MatrixElements<'a>,
    pub row_count: usize,
    pub column_count: usize,
    pub is_row_major: bool,
}

impl<'a> NumericMatrix<'a> {
    /// Returns the values of the column at `index`.
    pub fn get_values(&self, index: usize) -> Values<'a> {
        match self.elements {
            MatrixElements::F64(elements) => Values::F64(self.slice_column(elements, index)),
            MatrixElements::F32(elements) => Values::F32(self.slice_column(elements, index)),
            MatrixElements::I64(elements) => Values::Integer {
                values: self.slice_column(elements, index),
                validity: None,
                integer_type: IntegerType::Number,
                nanoseconds_per_unit: 1,
            },
        }
    }

    fn slice_column<T: Copy>(&self, elements: &'a [T], index: usize) -> Strided<'a, T> {
        match self.is_row_major {
            true => Strided::new(elements.get(index..).unwrap_or_default(), self.column_count),
            false => Strided::new(&elements[index * self.row_count..][..self.row_count], 1),
        }
    }
}
