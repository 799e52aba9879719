//! Predict the whole distribution of an outcome from a table.

mod base;
pub mod boosting;
pub mod causal;
pub mod censoring;
pub mod data;
mod density;
pub mod dependence;
pub mod distributed;
pub mod distribution;
pub mod explain;
pub mod honest;
pub mod joint;
mod learners;
mod location;
pub mod loss;
mod math;
pub mod outcome;
pub mod partition;
pub mod persist;
#[cfg(feature = "python")]
mod python;
mod simd;
mod tree;

pub use base::error::{Error, Result};
pub use base::limits;
pub use base::memory::ReserveAllocator;
pub use base::parallel::{Progress, Run};
pub use data::sampling::Amount;
pub use data::{Censored, Column, RowInfo, Table};
