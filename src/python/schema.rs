//! Reads strings as the crate does, and compares a table with a model's schema.

use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::arrays::OutputVector;
use super::run::PyRunOptions;
use super::table::{LabelBuffer, PyIntegerType, PyTable};
use crate::data::text::{self, Scalar};
use crate::data::{Binning, ColumnCheck, Values};

/// The field names are the public columns of `check_input`.
#[derive(IntoPyObject)]
pub(super) struct PyColumnCheck {
    column: String,
    missing: f64,
    unseen: Option<f64>,
    out_of_range: Option<f64>,
    training_missing: Option<f64>,
}

pub(super) fn check_input(
    py: Python<'_>,
    binning: &Binning,
    table: &PyTable,
    options: PyRunOptions,
) -> PyResult<Vec<PyColumnCheck>> {
    let table = table.to_prediction_table()?;
    let checks = options.run_detached(py, |run| binning.check_input(&table, run))?;
    let convert_check = |check| {
        let ColumnCheck { column, missing, unseen, out_of_range, training_missing } = check;
        PyColumnCheck { column, missing, unseen, out_of_range, training_missing }
    };
    Ok(checks.into_iter().map(convert_check).collect())
}

/// Returns the number in each of `texts`, or NaN, and whether each is a number or a missing marker.
/// Unless `plain_only` is set, the numbers may have separators or a common unit.
#[pyfunction]
fn parse_numbers(
    py: Python<'_>,
    texts: Vec<PyBackedStr>,
    plain_only: bool,
) -> (OutputVector<'_>, OutputVector<'_, bool>) {
    let texts: Vec<&str> = texts.iter().map(|text| &**text).collect();
    let format = text::infer_vector_format(if plain_only { &[] } else { &texts });
    let (numbers, is_valid): (Vec<f64>, Vec<bool>) = (texts.iter())
        .map(|text| format.parse_text(text))
        .map(|scalar| (scalar.map_or(f64::NAN, Scalar::to_float), scalar.is_some()))
        .unzip();
    (numbers.into_pyarray(py), is_valid.into_pyarray(py))
}

/// Whether a fit would read a feature with these `labels` as numbers.
#[pyfunction]
fn holds_numbers(labels: LabelBuffer) -> PyResult<bool> {
    labels.to_table("y")?; // Validates the codes.
    Ok(text::holds_numbers(labels.codes.as_slice()?, &labels.levels))
}

/// Returns the numbers or times that the feature at `index` reads from `labels`: an array of floats
/// or the fields of an `IntegerBuffer`. Returns `None` if the feature holds categories.
pub(super) fn parse_strings<'py>(
    py: Python<'py>,
    binning: &Binning,
    index: usize,
    labels: &LabelBuffer,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let table = labels.to_table("")?;
    let parsed = py.detach(|| binning.parse_strings(index, &table.columns()[0]))?;
    let rows = 0..table.row_count();
    match parsed.as_ref().map(|parsed| parsed.as_values()) {
        Some(Values::F64(values)) => {
            PyArray1::from_iter(py, rows.map(|row| values.get(row))).into_bound_py_any(py).map(Some)
        }
        Some(Values::Integer { values, validity, integer_type, nanoseconds_per_unit }) => {
            let values = PyArray1::from_iter(py, rows.map(|row| values.get(row)));
            let is_present = validity.map(|validity| PyArray1::from_slice(py, validity));
            (values, is_present, PyIntegerType::from(integer_type), nanoseconds_per_unit)
                .into_bound_py_any(py)
                .map(Some)
        }
        _ => Ok(None),
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_numbers, module)?)?;
    module.add_function(wrap_pyfunction!(holds_numbers, module)?)
}
