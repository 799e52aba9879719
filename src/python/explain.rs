//! Bindings for the `explain` method of every model.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::arrays::{OutputMatrix, OutputVector, create_matrix};
use super::boosting::{PyBoostingClassifier, PyBoostingRegressor};
use super::causal::{PyCausalForest, PyCausalTree};
use super::honest::{PyHonestForest, PyHonestTree};
use super::joint::PyJointRegressor;
use super::partition::{PyPartitionClassifier, PyPartitionRegressor};
use super::run::PyRunOptions;
use super::table::PyTable;
use crate::explain::{DEFAULT_TOLERANCE, Explanation, Output};
use crate::{Result, Run, Table};

/// Python's `ExplanationRequest`.
#[derive(FromPyObject)]
pub(super) struct PyExplanationRequest<'py> {
    table: PyTable<'py>,
    background: PyTable<'py>,
    tolerance: f64,
    options: PyRunOptions,
}

/// The values, the base value and the predictions.
pub(super) type PyExplanation<'py> = (OutputMatrix<'py>, f64, OutputVector<'py>);

impl<'py> PyExplanationRequest<'py> {
    /// Calls `explain(table, background, tolerance, run)` with the GIL released.
    pub fn run_detached(
        self,
        py: Python<'py>,
        explain: impl FnOnce(&Table, &Table, f64, &Run) -> Result<Explanation> + Send,
    ) -> PyResult<PyExplanation<'py>> {
        let (table, background, tolerance) =
            (self.table.to_table()?, self.background.to_table()?, self.tolerance);
        let Explanation { values, base_value, predictions, feature_names } =
            self.options.run_detached(py, |run| explain(&table, &background, tolerance, run))?;
        let values = create_matrix(py, values, predictions.len(), feature_names.len())?;
        Ok((values, base_value, numpy::PyArray1::from_vec(py, predictions)))
    }
}

/// Reads Python's `OutputSpec`: the name of a variant, and its arguments.
impl<'py> FromPyObject<'_, 'py> for Output {
    type Error = PyErr;

    fn extract(spec: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (name, arguments): (String, Vec<f64>) = spec.extract()?;
        Ok(match (name.as_str(), &arguments[..]) {
            ("mean", []) => Output::Mean,
            ("std", []) => Output::Std,
            ("quantile", &[level]) => Output::Quantile(level),
            ("width", &[lower, upper]) => Output::Width(lower, upper),
            ("probability", &[value]) => Output::Probability(value),
            other => return Err(PyValueError::new_err(format!("unknown output {other:?}"))),
        })
    }
}

/// Adds `explain(request, arguments...)` to a model class. The closure receives the model, then the
/// arguments of the closure of [`PyExplanationRequest::run_detached`].
macro_rules! impl_explain {
    (
        $class:ident($($argument:ident: $type:ty),*),
        |$model:ident, $($parameter:pat_param),*| $body:expr
    ) => {
        #[pymethods]
        impl $class {
            fn explain<'py>(
                &self,
                py: Python<'py>,
                request: PyExplanationRequest<'py>,
                $($argument: $type),*
            ) -> PyResult<PyExplanation<'py>> {
                let $model = &self.0;
                request.run_detached(py, |$($parameter),*| $body)
            }
        }
    };
}

impl_explain!(PyBoostingRegressor(), |model, table, background, _, run| {
    model.explain(table, background, run)
});
impl_explain!(PyBoostingClassifier(class_index: usize), |model, table, background, _, run| {
    model.explain(table, background, class_index, run)
});
impl_explain!(PyCausalTree(), |model, table, background, _, run| {
    model.explain(table, background, run)
});
impl_explain!(PyCausalForest(), |model, table, background, tolerance, run| {
    model.explain(table, background, tolerance, run)
});
impl_explain!(PyHonestTree(), |model, table, background, _, run| {
    model.explain(table, background, run)
});
impl_explain!(PyHonestForest(), |model, table, background, tolerance, run| {
    model.explain(table, background, tolerance, run)
});
impl_explain!(PyPartitionRegressor(output: Output), |model, table, background, tolerance, run| {
    model.explain(table, background, output, tolerance, run)
});
impl_explain!(
    PyPartitionClassifier(class_index: usize),
    |model, table, background, tolerance, run| {
        model.explain(table, background, class_index, tolerance, run)
    }
);
impl_explain!(
    PyJointRegressor(output: Output, outcome: &str),
    |model, table, background, tolerance, run| {
        model.explain(table, background, (outcome, output), tolerance, run)
    }
);

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("DEFAULT_TOLERANCE", DEFAULT_TOLERANCE)
}
