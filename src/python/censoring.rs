//! Bindings for censored outcomes: their validation and their scores.

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{FloatArray, OutputVector, borrow_optional};
use super::distribution::PyDistribution;
use super::run::PyRunOptions;
use crate::{Censored, censoring};

/// A contiguous `float64` matrix whose columns are the lower end, the upper end and the entry.
#[derive(FromPyObject)]
#[pyo3(transparent)]
pub(super) struct CensoredArray<'py>(PyReadonlyArray2<'py, f64>);

impl CensoredArray<'_> {
    pub fn as_slice(&self) -> PyResult<&[Censored]> {
        bytemuck::try_cast_slice(self.0.as_slice()?)
            .map_err(|_| PyValueError::new_err("a censored outcome must have 3 columns"))
    }
}

/// The outcome of a fit that accepts censoring.
#[derive(FromPyObject)]
pub(super) enum OutcomeArray<'py> {
    Exact(FloatArray<'py>),
    Censored(CensoredArray<'py>),
}

/// A borrowed [`OutcomeArray`].
pub(super) enum OutcomeSlice<'a> {
    Exact(&'a [f64]),
    Censored(&'a [Censored]),
}

impl OutcomeArray<'_> {
    pub fn as_slice(&self) -> PyResult<OutcomeSlice<'_>> {
        Ok(match self {
            Self::Exact(y) => OutcomeSlice::Exact(y.as_slice()?),
            Self::Censored(y) => OutcomeSlice::Censored(y.as_slice()?),
        })
    }
}

#[pyfunction]
fn validate_censored(name: &str, y: CensoredArray) -> PyResult<()> {
    Ok(Censored::validate_rows(name, y.as_slice()?)?)
}

#[pyfunction]
fn compute_log_likelihoods<'py>(
    py: Python<'py>,
    y: CensoredArray,
    distribution: &PyDistribution,
    options: PyRunOptions,
) -> PyResult<OutputVector<'py>> {
    let y = y.as_slice()?;
    let values = options
        .run_detached(py, |run| censoring::compute_log_likelihoods(y, &distribution.0, run))?;
    Ok(values.into_pyarray(py))
}

#[pyfunction]
fn compute_integrated_brier_score(
    py: Python<'_>,
    y: CensoredArray,
    distribution: &PyDistribution,
    times: FloatArray,
    weights: Option<FloatArray>,
    options: PyRunOptions,
) -> PyResult<f64> {
    let (y, times, weights) = (y.as_slice()?, times.as_slice()?, borrow_optional(&weights)?);
    options.run_detached(py, |run| {
        censoring::compute_integrated_brier_score(y, &distribution.0, times, weights, run)
    })
}

#[pyfunction]
fn compute_concordance(
    py: Python<'_>,
    y: CensoredArray,
    predictions: FloatArray,
    weights: Option<FloatArray>,
) -> PyResult<f64> {
    let (y, predictions, weights) =
        (y.as_slice()?, predictions.as_slice()?, borrow_optional(&weights)?);
    Ok(py.detach(|| censoring::compute_concordance(y, predictions, weights))?)
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(validate_censored, module)?)?;
    module.add_function(wrap_pyfunction!(compute_log_likelihoods, module)?)?;
    module.add_function(wrap_pyfunction!(compute_integrated_brier_score, module)?)?;
    module.add_function(wrap_pyfunction!(compute_concordance, module)?)
}
