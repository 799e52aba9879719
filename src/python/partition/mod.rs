//! Bindings for partition trees and forests, and what they share with the joint model.

mod classifier;
mod params;
mod regressor;
mod report;

use pyo3::prelude::*;

pub(super) use classifier::PyPartitionClassifier;
pub(super) use params::read_partition_params;
pub(super) use regressor::PyPartitionRegressor;
pub(super) use report::{PyForestSummary, PyImportances, PyNodeReport};

use crate::Result;

/// Returns a copy of `model` changed by `update`. Python's model objects are immutable, so that a
/// call that fails leaves the estimator unchanged.
pub(super) fn update_copy<M: Clone>(
    model: &M,
    update: impl FnOnce(&mut M) -> Result<()>,
) -> Result<M> {
    let mut copy = model.clone();
    update(&mut copy)?;
    Ok(copy)
}

/// Adds the methods of `PartitionModel` in `_core.pyi` to a `#[pyclass] struct Class(Model)`,
/// except `forest_summaries`, whose entries differ for multiple outcomes.
macro_rules! impl_partition_model {
    ($class:ident, $model:ty) => {
        $crate::python::persist::impl_model!($class, $model, binning);

        #[pyo3::pymethods]
        impl $class {
            #[getter]
            fn importances(&self) -> $crate::python::partition::PyImportances {
                self.0.importances().into()
            }

            #[getter]
            fn dependences(&self) -> Vec<$crate::python::dependence::PyDependence> {
                self.0.dependences().iter().map(Into::into).collect()
            }

            fn score_novelty<'py>(
                &self,
                py: pyo3::Python<'py>,
                table: $crate::python::table::PyTable,
                options: $crate::python::run::PyRunOptions,
            ) -> pyo3::PyResult<$crate::python::arrays::OutputMatrix<'py>> {
                let table = table.to_table()?;
                let scores = options.run_detached(py, |run| self.0.score_novelty(&table, run))?;
                $crate::python::arrays::create_matrix(py, scores, table.row_count(), 1)
            }

            #[getter]
            fn center_round_count(&self) -> Option<usize> {
                self.0.center_round_count()
            }
        }
    };
}
pub(super) use impl_partition_model;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(params::get_partition_defaults, module)?)?;
    module.add_class::<PyPartitionClassifier>()?;
    module.add_class::<PyPartitionRegressor>()
}
