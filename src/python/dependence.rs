//! The dependence that a fit found, as structs that convert to dicts.

use pyo3::prelude::*;

use crate::dependence::{Dependence, DependenceType};

#[derive(IntoPyObject)]
pub(super) struct PyDependence {
    #[pyo3(item("type"))]
    dependence_type: &'static str,
    features: Vec<usize>,
    groups: usize,
}

impl From<&Dependence> for PyDependence {
    fn from(dependence: &Dependence) -> Self {
        let dependence_type = match dependence.dependence_type {
            DependenceType::Duplicates => "duplicates",
            DependenceType::Key => "key",
            DependenceType::Runs => "runs",
            DependenceType::Time => "time",
        };
        Self {
            dependence_type,
            features: dependence.features.clone(),
            groups: dependence.group_count,
        }
    }
}
