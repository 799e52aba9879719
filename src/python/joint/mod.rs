//! Bindings for models and distributions of multiple outcomes.

mod distribution;
mod regressor;

use pyo3::prelude::*;

pub(super) use regressor::PyJointRegressor;

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<distribution::PyJointDistribution>()?;
    module.add_class::<regressor::PyJointRegressor>()
}
