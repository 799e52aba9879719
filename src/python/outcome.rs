//! The outcome types that Python declares and that a fitted model reports.

use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::distribution::Support;
use crate::outcome::OutcomeSpec;

/// The set of values that an outcome can take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[pyclass(frozen, eq, hash, from_py_object, module = "densewood._core")]
#[pyo3(rename_all = "SCREAMING_SNAKE_CASE")]
enum OutcomeDomain {
    Auto,
    Continuous,
    Integer,
    Categorical,
}

#[pymethods]
impl OutcomeDomain {
    /// Pickles a variant as a class attribute, because Dask sends parameters to its workers.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let getattr = py.import("builtins")?.getattr("getattr")?;
        let attribute_name = format!("{self:?}").to_uppercase();
        (getattr, (py.get_type::<Self>(), attribute_name)).into_pyobject(py)
    }
}

/// Python's `_outcome_types.OutcomeSpec`. It is returned to Python as a dict.
#[derive(Clone, FromPyObject, IntoPyObject)]
pub(super) struct PyOutcomeSpec {
    domain: OutcomeDomain,
    lower: Option<f64>,
    upper: Option<f64>,
    atoms: Vec<f64>,
    tails: bool,
    step: f64,
    origin: f64,
}

impl PyOutcomeSpec {
    pub const CATEGORICAL: Self = Self {
        domain: OutcomeDomain::Categorical,
        lower: None,
        upper: None,
        atoms: Vec::new(),
        tails: false,
        step: 1.0,
        origin: 0.0,
    };
}

impl From<PyOutcomeSpec> for OutcomeSpec {
    fn from(spec: PyOutcomeSpec) -> Self {
        let PyOutcomeSpec { domain, lower, upper, atoms, tails, step, origin } = spec;
        match domain {
            OutcomeDomain::Auto => Self::Auto,
            OutcomeDomain::Continuous => Self::Continuous { lower, upper, atoms, tails },
            OutcomeDomain::Integer => Self::Lattice { step, origin, lower, upper, atoms },
            OutcomeDomain::Categorical => Self::Categorical,
        }
    }
}

impl From<&Support> for PyOutcomeSpec {
    fn from(support: &Support) -> Self {
        Self {
            domain: if support.integer {
                OutcomeDomain::Integer
            } else {
                OutcomeDomain::Continuous
            },
            lower: support.lower,
            upper: support.upper,
            atoms: support.atoms.clone(),
            tails: support.tails,
            step: support.lattice.step(),
            origin: support.origin(),
        }
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<OutcomeDomain>()
}
