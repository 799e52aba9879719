//! Converts between an estimator's dict of parameters and a parameter struct of the crate. Errors
//! name the parameter. Only types are checked here: the crate validates ranges.

mod values;

use pyo3::exceptions::{PyKeyError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub(super) use values::{AutoOr, ParamValue, impl_auto_or_bool_param, impl_string_param};

/// An estimator's parameters by name.
#[derive(FromPyObject, IntoPyObject)]
pub(super) struct ParamDict<'py>(Bound<'py, PyDict>);

impl<'py> ParamDict<'py> {
    pub fn new(py: Python<'py>) -> Self {
        Self(PyDict::new(py))
    }

    /// Returns the parameter `name` without converting it.
    pub fn get_object(&self, name: &str) -> PyResult<Bound<'py, PyAny>> {
        self.0.get_item(name)?.ok_or_else(|| PyKeyError::new_err(name.to_owned()))
    }

    pub fn get<T: ParamValue>(&self, name: &str) -> PyResult<T> {
        let value = self.get_object(name)?;
        T::from_python(&value).ok_or_else(|| create_param_error(name, &T::describe(), &value))
    }

    /// Returns the parameter `name`, or `None` if it is `"auto"`.
    pub fn get_or_auto<T: ParamValue>(&self, name: &str) -> PyResult<Option<T>> {
        Ok(self.get::<AutoOr<T>>(name)?.0)
    }

    pub fn set(&self, name: &str, value: impl ParamValue) -> PyResult<()> {
        self.0.set_item(name, value.into_python(self.0.py())?)
    }

    /// Sets the parameter `name` to `value`, or to `"auto"` for `None`.
    pub fn set_or_auto(&self, name: &str, value: Option<impl ParamValue>) -> PyResult<()> {
        self.set(name, AutoOr(value))
    }
}

fn create_param_error(name: &str, expected: &str, value: &Bound<'_, PyAny>) -> PyErr {
    PyValueError::new_err(format!("{name} must be {expected}, got {value:?}"))
}

/// A parameter struct whose fields are Python parameters of the same names.
pub(super) trait ParamFields: Default {
    /// Reads the `values` and `auto` fields of [`impl_param_fields`]; the others are defaults.
    fn read_fields(dict: &ParamDict) -> PyResult<Self>;
    /// Writes those fields to `dict`.
    fn write_fields(self, dict: &ParamDict) -> PyResult<()>;
}

/// Implements [`ParamFields`]. Every field must be listed once: under `values` if it converts by
/// its type, under `auto` if its `None` is Python's `"auto"`, or under `other` if the caller
/// converts it.
macro_rules! impl_param_fields {
    ($params:ty {
        values: [$($value:ident),* $(,)?],
        auto: [$($auto:ident),* $(,)?],
        other: [$($other:ident),* $(,)?] $(,)?
    }) => {
        impl $crate::python::params::ParamFields for $params {
            fn read_fields(dict: &$crate::python::params::ParamDict) -> pyo3::PyResult<Self> {
                Ok(Self {
                    $($value: dict.get(stringify!($value))?,)*
                    $($auto: dict.get_or_auto(stringify!($auto))?,)*
                    $($other: Self::default().$other,)*
                })
            }

            fn write_fields(self, dict: &$crate::python::params::ParamDict) -> pyo3::PyResult<()> {
                $(dict.set(stringify!($value), self.$value)?;)*
                $(dict.set_or_auto(stringify!($auto), self.$auto)?;)*
                Ok(())
            }
        }
    };
}
pub(super) use impl_param_fields;
