//! What every other module builds on: errors, size limits, the memory reserve, random number
//! generation, threads, row blocks and bitsets.

pub(crate) mod bitset;
pub(crate) mod blocks;
pub(crate) mod error;
pub mod limits;
pub(crate) mod memory;
pub(crate) mod parallel;
pub(crate) mod rng;
mod thread_pools;
