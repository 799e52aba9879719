//! The `densewood._core` module: conversions between Python and the crate, with no modeling logic.
//! `python/densewood/_core.pyi` declares its interface.

mod arrays;
mod errors;
mod params;
mod persist;
mod record;
mod run;
mod schema;
mod table;

mod boosting;
mod causal;
mod censoring;
mod dependence;
mod distributed;
mod distribution;
mod explain;
mod honest;
mod joint;
mod losses;
mod outcome;
mod partition;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: crate::ReserveAllocator = crate::ReserveAllocator;

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    crate::simd::validate_isa_override()?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    persist::register(module)?;
    record::register(module)?;
    run::register(module)?;
    schema::register(module)?;
    table::register(module)?;
    boosting::register(module)?;
    causal::register(module)?;
    censoring::register(module)?;
    distributed::register(module)?;
    distribution::register(module)?;
    explain::register(module)?;
    honest::register(module)?;
    joint::register(module)?;
    losses::register(module)?;
    outcome::register(module)?;
    partition::register(module)
}
