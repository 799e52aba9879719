//! Converts between the crate's errors and Python exceptions.

use pyo3::exceptions::{PyKeyboardInterrupt, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::Error;

pyo3::import_exception!(densewood._runtime, OutOfMemoryError);

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Input(message)
            | Error::Parameter(message)
            | Error::TooLarge(message)
            | Error::Format(message) => PyValueError::new_err(message),
            Error::OutOfMemory(_) => OutOfMemoryError::new_err(error.to_string()),
            Error::Io(cause) => cause.into(),
            Error::Cancelled => PyKeyboardInterrupt::new_err(()),
            Error::Callback(cause) => match cause.downcast::<Self>() {
                Ok(exception) => *exception,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
        }
    }
}

/// An exception in a user's Python code propagates through the crate, and is re-raised unchanged.
impl From<PyErr> for Error {
    fn from(exception: PyErr) -> Self {
        Self::Callback(Box::new(exception))
    }
}
