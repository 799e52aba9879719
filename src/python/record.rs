//! One row of Python scalars, read without creating an array for each value.

use std::borrow::Cow;

use numpy::{PyArrayDescr, PyArrayDescrMethods};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyType};

use crate::data::{IntegerType, MatrixElements, NumericMatrix, Strided, Values};

/// Integers of a smaller magnitude are exact as floats.
const MAX_EXACT_INTEGER: u64 = 1 << 53;

/// A value that a float cannot represent.
enum ExactField {
    Integer([i64; 1]),
    Label([String; 1]),
}

/// A column buffer that holds one value for each of multiple columns.
#[pyclass(frozen, module = "densewood._core", name = "Record")]
pub(super) struct PyRecord {
    /// One for each column.
    numbers: Vec<f64>,
    /// The columns that have these values instead, in increasing order.
    exact_fields: Vec<(usize, ExactField)>,
}

impl PyRecord {
    /// Returns `None` at a value that is absent or needs Python's general conversion.
    fn from_values<'py>(
        values: impl ExactSizeIterator<Item = Option<Bound<'py, PyAny>>>,
    ) -> Option<Self> {
        let mut record = Self { numbers: Vec::with_capacity(values.len()), exact_fields: vec![] };
        for value in values {
            let value = value?;
            record
                .push_value(&value)
                .or_else(|| record.push_value(&unwrap_numpy_scalar(&value)?))?;
        }
        Some(record)
    }

    fn push_value(&mut self, value: &Bound<'_, PyAny>) -> Option<()> {
        let (index, mut number) = (self.numbers.len(), f64::NAN);
        if let Ok(float) = value.cast::<PyFloat>() {
            number = float.value();
        } else if let Ok(label) = value.cast_exact::<PyString>() {
            self.exact_fields.push((index, ExactField::Label([label.to_str().ok()?.to_owned()])));
        } else if value.is_exact_instance_of::<PyInt>() || value.is_exact_instance_of::<PyBool>() {
            let integer: i64 = value.extract().ok()?;
            number = integer as f64;
            if integer.unsigned_abs() >= MAX_EXACT_INTEGER {
                self.exact_fields.push((index, ExactField::Integer([integer])));
            }
        } else if !value.is_none() {
            return None;
        }
        self.numbers.push(number);
        Some(())
    }

    /// Returns `None` unless floats represent all values.
    pub fn as_matrix(&self) -> Option<NumericMatrix<'_>> {
        self.exact_fields.is_empty().then_some(NumericMatrix {
            elements: MatrixElements::F64(&self.numbers),
            row_count: 1,
            column_count: self.numbers.len(),
            is_row_major: false,
        })
    }

    pub fn iter_values(&self) -> impl Iterator<Item = Values<'_>> {
        let mut exact_fields = self.exact_fields.iter().peekable();
        self.numbers.chunks(1).enumerate().map(move |(index, number)| {
            match exact_fields.next_if(|(column, _)| *column == index) {
                None => Values::F64(Strided::new(number, 1)),
                Some((_, ExactField::Integer(value))) => Values::Integer {
                    values: Strided::new(value, 1),
                    validity: None,
                    integer_type: IntegerType::Number,
                    nanoseconds_per_unit: 1,
                },
                Some((_, ExactField::Label(label))) => {
                    Values::Labels { codes: Cow::Borrowed(&[0]), levels: Cow::Borrowed(label) }
                }
            }
        })
    }
}

/// Returns the Python object for a NumPy boolean, number or string.
fn unwrap_numpy_scalar<'py>(value: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    static SCALAR_TYPE: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let py = value.py();
    value.is_instance(SCALAR_TYPE.import(py, "numpy", "generic").ok()?).ok()?.then_some(())?;
    let dtype = value.getattr(intern!(py, "dtype")).ok()?.cast_into::<PyArrayDescr>().ok()?;
    b"biufU".contains(&dtype.kind()).then(|| value.call_method0(intern!(py, "item")).ok())?
}

/// Returns the values of `names` in `row`, or `None` unless each is present and is a float, a 64-bit
/// integer, a boolean, a string or `None`.
#[pyfunction]
fn read_record(row: &Bound<'_, PyDict>, names: &Bound<'_, PyList>) -> Option<PyRecord> {
    PyRecord::from_values(names.iter().map(|name| row.get_item(name).ok()?))
}

/// Like [`read_record`], for all of `values` in order.
#[pyfunction]
fn create_record(values: &Bound<'_, PyList>) -> Option<PyRecord> {
    PyRecord::from_values(values.iter().map(Some))
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_record, module)?)?;
    module.add_function(wrap_pyfunction!(create_record, module)?)?;
    module.add_class::<PyRecord>()
}
