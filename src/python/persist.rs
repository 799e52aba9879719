//! Saving and loading, and the other methods that every model class shares.
//!
//! Pickles refer to each class and to its `from_bytes` by name, so those names must not change.

use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;

use crate::persist::{self, Envelope};

/// Adds the methods of `Serializable` in `_core.pyi` to a `#[pyclass] struct Class(Inner)`.
macro_rules! impl_serialization {
    ($class:ident, $inner:ty) => {
        #[pyo3::pymethods]
        impl $class {
            #[pyo3(signature = (metadata = ""))]
            fn to_bytes<'py>(
                &self,
                py: Python<'py>,
                metadata: &str,
            ) -> PyResult<Bound<'py, PyAny>> {
                let serialize = <$inner as $crate::persist::Saved>::to_bytes_with_notes;
                $crate::python::persist::create_bytes(
                    py,
                    &py.detach(|| serialize(&self.0, metadata))?,
                )
            }

            #[staticmethod]
            fn from_bytes(py: Python<'_>, data: &[u8]) -> PyResult<Self> {
                let deserialize = <$inner as $crate::persist::Saved>::from_bytes;
                Ok(Self(py.detach(|| deserialize(data))?))
            }

            fn __reduce__<'py>(
                &self,
                py: Python<'py>,
            ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyAny>,))> {
                Ok((py.get_type::<Self>().getattr("from_bytes")?, (self.to_bytes(py, "")?,)))
            }
        }
    };
}
pub(super) use impl_serialization;

/// Adds the methods of `Model` in `_core.pyi` to a `#[pyclass] struct Class(Model)`. The last
/// argument is the field or the method call that returns the model's `Binning`.
macro_rules! impl_model {
    ($class:ident, $model:ty, $($binning:tt)+) => {
        $crate::python::persist::impl_serialization!($class, $model);

        #[pyo3::pymethods]
        impl $class {
            #[classattr]
            const MODEL_TYPE: &'static str = <$model as $crate::persist::Saved>::KIND;

            #[getter]
            fn feature_names(&self) -> Vec<&str> {
                self.0.$($binning)+.features().iter().map(|feature| feature.name.as_str()).collect()
            }

            #[getter]
            fn is_named(&self) -> bool {
                self.0.$($binning)+.is_named()
            }

            fn check_input(
                &self,
                py: Python<'_>,
                table: $crate::python::table::PyTable<'_>,
                options: $crate::python::run::PyRunOptions,
            ) -> PyResult<Vec<$crate::python::schema::PyColumnCheck>> {
                $crate::python::schema::check_input(py, &self.0.$($binning)+, &table, options)
            }

            fn parse_strings<'py>(
                &self,
                py: Python<'py>,
                feature_index: usize,
                labels: $crate::python::table::LabelBuffer<'_>,
            ) -> PyResult<Option<Bound<'py, PyAny>>> {
                $crate::python::schema::parse_strings(py, &self.0.$($binning)+, feature_index, &labels)
            }

            fn get_ordered_levels(&self, feature_index: usize) -> Vec<String> {
                let feature = self.0.$($binning)+.features().get(feature_index);
                feature.map_or(vec![], |feature| feature.get_ordered_levels().to_vec())
            }

            fn get_integer_type(
                &self,
                feature_index: usize,
            ) -> Option<$crate::python::table::PyIntegerType> {
                let feature = self.0.$($binning)+.features().get(feature_index)?;
                Some(feature.get_integer_type().into())
            }
        }
    };
}
pub(super) use impl_model;

/// Copies `data` to a `bytes` object. Unlike PyO3's conversion, it does not panic without memory.
pub(super) fn create_bytes<'py>(py: Python<'py>, data: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    let fill = |bytes: &mut [u8]| {
        bytes.copy_from_slice(data);
        Ok(())
    };
    Ok(PyBytes::new_with(py, data.len(), fill)?.into_any())
}

/// Validates the container of a saved file, and returns its model type and its metadata.
#[pyfunction]
fn read_model_type_and_metadata(data: &[u8]) -> PyResult<(&str, &str)> {
    let envelope = Envelope::open(data)?;
    Ok((envelope.kind, envelope.notes))
}

/// Replaces the contents of the file at `path` by `data`. On failure, the file is unchanged.
#[pyfunction]
fn write_atomically(py: Python<'_>, path: PathBuf, data: &[u8]) -> PyResult<()> {
    let Err(error) = py.detach(|| persist::write_atomically(&path, data)) else { return Ok(()) };
    match &error {
        // From these three arguments, Python selects the subclass and reports the file name.
        crate::Error::Io(cause) if cfg!(unix) => {
            let message = cause.to_string();
            let reason = message.split(" (os error").next().map(str::to_owned);
            Err(PyOSError::new_err((cause.raw_os_error(), reason, path.into_os_string())))
        }
        _ => Err(error.into()),
    }
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(read_model_type_and_metadata, module)?)?;
    module.add_function(wrap_pyfunction!(write_atomically, module)?)
}
