//! Builds a [`Table`] that borrows NumPy's memory. Python has already converted each column to one
//! of the buffer types in `_input/buffers.py`.

use std::cell::OnceCell;

use numpy::{
    Element, PyArrayDyn, PyArrayMethods, PyReadonlyArray1, PyReadonlyArrayDyn,
    PyUntypedArrayMethods,
};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyTuple;

use super::arrays::{CodeArray, borrow_optional};
use super::record::PyRecord;
use crate::base::memory::MemoryReserve;
use crate::data::{IntegerType, MatrixElements, NumericMatrix, Strided, Values};
use crate::{Column, Table, limits};

/// The memory for the copy of a typical label.
const LEVEL_BYTES: usize = 96;

/// Python's `_input.Table`.
#[derive(FromPyObject)]
pub(super) struct PyTable<'py> {
    names: ColumnNames<'py>,
    buffers: Vec<ColumnBuffer<'py>>,
    is_named: bool,
    categorical_indices: Vec<usize>,
    /// The index and the increasing levels of each ordered categorical column.
    level_orders: Vec<(usize, Vec<String>)>,
    /// Whether the names are known to be the model's, in its order.
    is_aligned: bool,
}

/// A list of strings that is converted on first use.
struct ColumnNames<'py> {
    list: Bound<'py, PyAny>,
    strings: OnceCell<Vec<PyBackedStr>>,
}

impl<'py> FromPyObject<'_, 'py> for ColumnNames<'py> {
    type Error = PyErr;

    fn extract(list: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self { list: list.to_owned(), strings: OnceCell::new() })
    }
}

impl PyTable<'_> {
    /// Like [`to_table`](Self::to_table), for a call that accepts [`Table::from_matrix`].
    pub fn to_prediction_table(&self) -> PyResult<Table<'_>> {
        let matrix = match &self.buffers[..] {
            [buffer] if self.is_aligned || !self.is_named => buffer.as_matrix()?,
            _ => None,
        };
        matrix.map_or_else(|| self.to_table(), |matrix| Ok(Table::from_matrix(matrix)?))
    }

    pub fn to_table(&self) -> PyResult<Table<'_>> {
        let names: Vec<PyBackedStr> = self.names.list.extract()?;
        let names = self.names.strings.get_or_init(|| names);
        let column_count = names.len();
        limits::validate_count("columns", column_count, limits::MAX_COLUMNS)?;
        let mut column_values = Vec::with_capacity(column_count);
        for buffer in &self.buffers {
            buffer.append_columns(&mut column_values)?;
        }
        let named_values = names.iter().zip(column_values);
        let mut columns: Vec<Column> =
            named_values.map(|(name, values)| Column::new(&**name, values)).collect();
        for &index in &self.categorical_indices {
            if let Some(column) = columns.get_mut(index) {
                column.is_categorical = true;
            }
        }
        for (index, levels) in &self.level_orders {
            if let Some(column) = columns.get_mut(*index) {
                *column = column.clone().with_level_order(levels);
            }
        }
        let create_table = if self.is_named { Table::new } else { Table::positional };
        Ok(create_table(columns)?)
    }
}

/// What the values of an integer column measure.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core", name = "IntegerType")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum PyIntegerType {
    Number,
    LocalTime,
    Instant,
    Duration,
    TimeOfDay,
}

impl From<PyIntegerType> for IntegerType {
    fn from(integer_type: PyIntegerType) -> Self {
        match integer_type {
            PyIntegerType::Number => Self::Number,
            PyIntegerType::LocalTime => Self::LocalTime,
            PyIntegerType::Instant => Self::Instant,
            PyIntegerType::Duration => Self::Duration,
            PyIntegerType::TimeOfDay => Self::TimeOfDay,
        }
    }
}

impl From<IntegerType> for PyIntegerType {
    fn from(integer_type: IntegerType) -> Self {
        match integer_type {
            IntegerType::Number => Self::Number,
            IntegerType::LocalTime => Self::LocalTime,
            IntegerType::Instant => Self::Instant,
            IntegerType::Duration => Self::Duration,
            IntegerType::TimeOfDay => Self::TimeOfDay,
        }
    }
}

/// One column, or a matrix of columns in C or Fortran order.
enum NumericArray<'py> {
    F64(PyReadonlyArrayDyn<'py, f64>),
    F32(PyReadonlyArrayDyn<'py, f32>),
    I64(PyReadonlyArrayDyn<'py, i64>),
    U64(PyReadonlyArrayDyn<'py, u64>),
}

// Not derived, because a derived conversion creates an exception for each variant that it rejects.
impl<'py> FromPyObject<'_, 'py> for NumericArray<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if let Ok(array) = array.cast::<PyArrayDyn<f64>>() {
            Self::F64(array.try_readonly()?)
        } else if let Ok(array) = array.cast::<PyArrayDyn<i64>>() {
            Self::I64(array.try_readonly()?)
        } else if let Ok(array) = array.cast::<PyArrayDyn<f32>>() {
            Self::F32(array.try_readonly()?)
        } else {
            Self::U64(array.extract()?)
        })
    }
}

/// Python's `IntegerBuffer`, or a bare array. The other fields apply to integer `values` only.
#[derive(FromPyObject)]
struct NumericBuffer<'py> {
    values: NumericArray<'py>,
    is_present: Option<PyReadonlyArray1<'py, bool>>,
    integer_type: PyIntegerType,
    nanoseconds_per_unit: i64,
}

/// Python's `LabelBuffer`.
#[derive(FromPyObject)]
pub(super) struct LabelBuffer<'py> {
    pub codes: CodeArray<'py>,
    pub levels: Vec<String>,
}

impl LabelBuffer<'_> {
    fn to_values(&self) -> PyResult<Values<'_>> {
        Ok(Values::Labels { codes: self.codes.as_slice()?.into(), levels: self.levels[..].into() })
    }

    /// Returns a table whose only column is called `name`.
    pub fn to_table<'a>(&'a self, name: &'a str) -> PyResult<Table<'a>> {
        Ok(Table::positional(vec![Column::new(name, self.to_values()?)])?)
    }
}

enum ColumnBuffer<'py> {
    Numeric(NumericBuffer<'py>),
    Labels(LabelBuffer<'py>),
    Record(Bound<'py, PyRecord>),
    /// Raised later, because the derived conversion of a table would make it a `TypeError`.
    Failed(PyErr),
}

impl<'py> FromPyObject<'_, 'py> for ColumnBuffer<'py> {
    type Error = PyErr;

    fn extract(buffer: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(record) = buffer.cast_exact::<PyRecord>() {
            return Ok(Self::Record(record.to_owned()));
        }
        // Both buffer classes are named tuples, and only `LabelBuffer` has two fields.
        Ok(match buffer.cast::<PyTuple>().map(|fields| fields.len()) {
            Ok(2) => match MemoryReserve::new(buffer.get_item(1)?.len()?, LEVEL_BYTES) {
                Ok(_reserve) => Self::Labels(buffer.extract()?),
                Err(error) => Self::Failed(error.into()),
            },
            Ok(_) => Self::Numeric(buffer.extract()?),
            Err(_) => Self::Numeric(NumericBuffer {
                values: buffer.extract()?,
                is_present: None,
                integer_type: PyIntegerType::Number,
                nanoseconds_per_unit: 1,
            }),
        })
    }
}

impl ColumnBuffer<'_> {
    /// Returns `None` unless the buffer is a matrix of floats or signed integers, or a row of numbers.
    fn as_matrix(&self) -> PyResult<Option<NumericMatrix<'_>>> {
        Ok(match self {
            Self::Record(record) => record.get().as_matrix(),
            Self::Numeric(buffer) => match &buffer.values {
                NumericArray::F64(array) => borrow_matrix(array, MatrixElements::F64)?,
                NumericArray::F32(array) => borrow_matrix(array, MatrixElements::F32)?,
                NumericArray::I64(array) => borrow_matrix(array, MatrixElements::I64)?,
                NumericArray::U64(_) => None,
            },
            Self::Labels(_) | Self::Failed(_) => None,
        })
    }

    /// Appends the values of each column in this buffer to `output`.
    fn append_columns<'a>(&'a self, output: &mut Vec<Values<'a>>) -> PyResult<()> {
        let buffer = match self {
            Self::Numeric(buffer) => buffer,
            Self::Failed(error) => return Err(Python::attach(|py| error.clone_ref(py))),
            Self::Record(record) => {
                output.extend(record.get().iter_values());
                return Ok(());
            }
            Self::Labels(labels) => {
                output.push(labels.to_values()?);
                return Ok(());
            }
        };
        let validity = borrow_optional(&buffer.is_present)?;
        match &buffer.values {
            NumericArray::F64(array) => output.extend(iter_columns(array)?.map(Values::F64)),
            NumericArray::F32(array) => output.extend(iter_columns(array)?.map(Values::F32)),
            NumericArray::I64(array) => {
                output.extend(iter_columns(array)?.map(|values| Values::Integer {
                    values,
                    validity,
                    integer_type: buffer.integer_type.into(),
                    nanoseconds_per_unit: buffer.nanoseconds_per_unit,
                }));
            }
            NumericArray::U64(array) => {
                let columns = iter_columns(array)?;
                output.extend(columns.map(|values| Values::Unsigned { values, validity }));
            }
        }
        Ok(())
    }
}

fn borrow_matrix<'a, T: Element>(
    array: &'a PyReadonlyArrayDyn<'_, T>,
    wrap_elements: fn(&'a [T]) -> MatrixElements<'a>,
) -> PyResult<Option<NumericMatrix<'a>>> {
    let &[row_count, column_count] = array.shape() else { return Ok(None) };
    let (elements, is_row_major) =
        (wrap_elements(array.as_slice()?), !array.is_fortran_contiguous());
    Ok(Some(NumericMatrix { elements, row_count, column_count, is_row_major }))
}

fn iter_columns<'a, T: Element + Copy>(
    array: &'a PyReadonlyArrayDyn<'_, T>,
) -> PyResult<impl Iterator<Item = Strided<'a, T>> + use<'a, T>> {
    let elements = array.as_slice()?;
    // One row has both orders, and a stride of 1 is cheaper.
    let is_row_major = !array.is_fortran_contiguous();
    let column_count = array.shape().get(1).copied().unwrap_or(1);
    let row_count = elements.len() / column_count.max(1);
    Ok((0..column_count).map(move |index| {
        if is_row_major {
            Strided::new(elements.get(index..).unwrap_or_default(), column_count)
        } else {
            Strided::new(&elements[index * row_count..][..row_count], 1)
        }
    }))
}

/// Rejects a table that exceeds the crate's limits, before Python copies it.
#[pyfunction]
fn validate_shape(row_count: usize, column_count: usize) -> PyResult<()> {
    limits::validate_count("rows", row_count, limits::MAX_ROWS)?;
    Ok(limits::validate_count("columns", column_count, limits::MAX_COLUMNS)?)
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(validate_shape, module)?)?;
    module.add_class::<PyIntegerType>()
}
