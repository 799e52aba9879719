//! Outcome types, declared or inferred, and the bins that replace an outcome's values when a tree
//! is grown. This module does not depend on any tree.

mod axis;
mod bins;
mod censored;
mod density_jumps;
mod distinct;
mod edge_smoothing;
mod edges;
mod inference;
mod lattice;
mod outliers;
mod rows;
mod spec;
mod tail;

pub use bins::Measure;
pub(crate) use bins::{BinningRule, EMPTY_BIN_WEIGHT, OutcomeBins};
pub(crate) use censored::CensoredSupport;
pub(crate) use distinct::DistinctValues;
pub(crate) use outliers::MAX_OUTLIER_FRACTION;
pub use spec::OutcomeSpec;
