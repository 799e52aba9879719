//! Runs the crate's work without the GIL, while still handling signals and reporting progress.
//! Also reports the instruction sets that the work runs on.

use std::sync::{Arc, Mutex};

use pyo3::prelude::*;

use crate::{Progress, Result, Run, simd};

/// Python's `_runtime.RunOptions`.
#[derive(FromPyObject)]
pub(super) struct PyRunOptions {
    n_jobs: Option<isize>,
    progress_callback: Option<Py<PyAny>>,
}

impl PyRunOptions {
    /// Calls `work` with the GIL released. An exception from a signal handler or from the progress
    /// callback cancels the work, and is raised instead of its result.
    pub fn run_detached<T: Send>(
        self,
        py: Python<'_>,
        work: impl FnOnce(&Run) -> Result<T> + Send,
    ) -> PyResult<T> {
        let Self { n_jobs, progress_callback } = self;
        let exception = Arc::new(Mutex::new(None));
        let exception_slot = Arc::clone(&exception);
        let should_continue = move |progress| {
            match Python::try_attach(|py| poll_python(py, progress_callback.as_ref(), progress)) {
                Some(Ok(())) => true,
                Some(Err(error)) => {
                    if let Ok(mut slot) = exception_slot.lock() {
                        *slot = Some(error);
                    }
                    false
                }
                // The interpreter is shutting down.
                None => false,
            }
        };
        let run = create_run(n_jobs).with_callback(should_continue);
        let result = py.detach(|| work(&run));
        match exception.lock().ok().and_then(|mut slot| slot.take()) {
            Some(error) => Err(error),
            None => Ok(result?),
        }
    }
}

/// Follows scikit-learn: an `n_jobs` of -1 is every core, and -2 is all but one.
fn create_run(n_jobs: Option<isize>) -> Run {
    match n_jobs {
        None | Some(-1) => Run::default(),
        Some(n_jobs @ 0..) => Run::with_threads(n_jobs.unsigned_abs()),
        Some(n_jobs) => {
            Run::with_threads(Run::default().thread_count().saturating_add_signed(n_jobs + 1))
        }
    }
}

/// Runs pending signal handlers, then passes `progress` to `callback`.
fn poll_python(py: Python<'_>, callback: Option<&Py<PyAny>>, progress: Progress) -> PyResult<()> {
    py.check_signals()?;
    if let Some(callback) = callback {
        callback.call1(py, (progress.completed, progress.total))?;
    }
    Ok(())
}

/// Returns the name of the instruction set in use, which `DENSEWOOD_ISA` can override.
#[pyfunction]
fn get_active_isa() -> String {
    simd::get_active_isa().to_string()
}

/// Returns the names of the instruction sets that this processor supports.
#[pyfunction]
fn list_supported_isas() -> Vec<String> {
    simd::list_supported_isas().iter().map(ToString::to_string).collect()
}

pub(super) fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(get_active_isa, module)?)?;
    module.add_function(wrap_pyfunction!(list_supported_isas, module)?)
}
