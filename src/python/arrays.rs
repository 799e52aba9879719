//! NumPy arrays as arguments and as results.

use numpy::{Element, IntoPyArray, PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::RowInfo;

/// An argument that is a contiguous `float64` vector. `as_slice()` borrows it.
pub(super) type FloatArray<'py> = PyReadonlyArray1<'py, f64>;
/// An argument that is a contiguous `uint32` vector. `as_slice()` borrows it.
pub(super) type CodeArray<'py> = PyReadonlyArray1<'py, u32>;
/// A one-dimensional result, from `values.into_pyarray(py)`.
pub(super) type OutputVector<'py, T = f64> = Bound<'py, PyArray1<T>>;
/// A two-dimensional result, from [`create_matrix`].
pub(super) type OutputMatrix<'py, T = f64> = Bound<'py, PyArray2<T>>;

/// Moves the row-major `values` into a NumPy array, without copying them.
pub(super) fn create_matrix<T: Element>(
    py: Python<'_>,
    values: Vec<T>,
    row_count: usize,
    column_count: usize,
) -> PyResult<OutputMatrix<'_, T>> {
    values.into_pyarray(py).reshape([row_count, column_count])
}

/// Borrows the elements of an optional contiguous `array`.
pub(super) fn borrow_optional<'a, T: Element>(
    array: &'a Option<PyReadonlyArray1<'_, T>>,
) -> PyResult<Option<&'a [T]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

/// Python's `_input.RowInfo`.
#[derive(FromPyObject)]
pub(super) struct PyRowInfo<'py> {
    weights: Option<FloatArray<'py>>,
    groups: Option<CodeArray<'py>>,
}

impl PyRowInfo<'_> {
    pub fn to_row_info(&self) -> PyResult<RowInfo<'_>> {
        Ok(RowInfo {
            weights: borrow_optional(&self.weights)?,
            groups: borrow_optional(&self.groups)?,
        })
    }
}
