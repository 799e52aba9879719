//! Bindings for predicted joint distributions. Python reshapes the flat, row-major results.

use numpy::IntoPyArray;
use pyo3::prelude::*;

use crate::joint::{Event, JointDistribution};
use crate::python::arrays::{FloatArray, OutputVector};
use crate::python::distribution::{PyDistribution, impl_row_batch};
use crate::python::run::PyRunOptions;

/// Python's `IntervalEvent` or `ClassEvent`.
#[derive(FromPyObject)]
enum PyEvent<'py> {
    Interval { name: String, low: FloatArray<'py>, high: FloatArray<'py> },
    Classes { name: String, class_indices: Vec<usize> },
}

impl PyEvent<'_> {
    fn to_named_event(&self) -> PyResult<(&str, Event<'_>)> {
        Ok(match self {
            Self::Interval { name, low, high } => {
                (name, Event::Between(low.as_slice()?, high.as_slice()?))
            }
            Self::Classes { name, class_indices } => (name, Event::Among(class_indices)),
        })
    }
}

/// Each outcome's name, with one value or one for each row.
type PyNamedValues<'py> = Vec<(String, FloatArray<'py>)>;

fn borrow_named_values<'a>(named: &'a PyNamedValues) -> PyResult<Vec<(&'a str, &'a [f64])>> {
    named.iter().map(|(name, values)| Ok((name.as_str(), values.as_slice()?))).collect()
}

#[pyclass(frozen, module = "densewood._core", name = "JointDistribution")]
pub(super) struct PyJointDistribution(pub JointDistribution);

impl_row_batch!(PyJointDistribution, JointDistribution);

#[pymethods]
impl PyJointDistribution {
    fn logpdf<'py>(
        &self,
        py: Python<'py>,
        values: PyNamedValues,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        let values = borrow_named_values(&values)?;
        Ok(options.run_detached(py, |run| self.0.logpdf(&values, run))?.into_pyarray(py))
    }

    fn probability<'py>(
        &self,
        py: Python<'py>,
        events: Vec<PyEvent>,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        let events = events.iter().map(PyEvent::to_named_event).collect::<PyResult<Vec<_>>>()?;
        Ok(options.run_detached(py, |run| self.0.probability(&events, run))?.into_pyarray(py))
    }

    fn mean<'py>(&self, py: Python<'py>, options: PyRunOptions) -> PyResult<OutputVector<'py>> {
        Ok(options.run_detached(py, |run| self.0.mean(run))?.into_pyarray(py))
    }

    fn cov<'py>(&self, py: Python<'py>, options: PyRunOptions) -> PyResult<OutputVector<'py>> {
        Ok(options.run_detached(py, |run| self.0.cov(run))?.into_pyarray(py))
    }

    fn sample<'py>(
        &self,
        py: Python<'py>,
        size: usize,
        seed: u64,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        Ok(options.run_detached(py, |run| self.0.sample(size, seed, run))?.into_pyarray(py))
    }

    fn energy_score<'py>(
        &self,
        py: Python<'py>,
        values: PyNamedValues,
        size: usize,
        seed: u64,
        options: PyRunOptions,
    ) -> PyResult<OutputVector<'py>> {
        let values = borrow_named_values(&values)?;
        let scores =
            options.run_detached(py, |run| self.0.energy_score(&values, size, seed, run))?;
        Ok(scores.into_pyarray(py))
    }

    fn given(
        &self,
        py: Python<'_>,
        values: PyNamedValues,
        options: PyRunOptions,
    ) -> PyResult<Self> {
        let values = borrow_named_values(&values)?;
        options.run_detached(py, |run| self.0.given(&values, run)).map(Self)
    }

    fn marginal(
        &self,
        py: Python<'_>,
        name: &str,
        options: PyRunOptions,
    ) -> PyResult<PyDistribution> {
        options.run_detached(py, |run| self.0.marginal(name, run)).map(PyDistribution)
    }
}
