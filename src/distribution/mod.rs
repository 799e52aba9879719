//! Predicted distributions of one numeric outcome. This module does not depend on any tree.
//!
//! A [`Distribution`] stores each row's masses over a few shared grids of bins. A [`Query`]
//! expands one row at a time into segments of constant density and atoms (point masses), on which
//! every probability, quantile and score has a closed form. An [`Operation`] or a
//! [sum](Distribution::sum) derives another distribution, which supports the same queries.

mod axis;
mod batch;
mod clipping;
mod copy_on_write;
mod derived;
mod lattice;
mod mixture;
mod modes;
mod moments;
mod piecewise_density;
mod piecewise_mass;
mod query;
mod reweighting;
mod rounding;
mod row;
mod statistics;
mod sum;
mod support;
#[cfg(test)]
mod tests;
mod validation;

pub(crate) use axis::{AxisEnd, DensityAxis};
pub use batch::Distribution;
pub(crate) use derived::{Derivation, StoredRow};
pub use derived::{Operand, Operation};
pub(crate) use lattice::Lattice;
pub(crate) use mixture::{MixtureComponent, OutcomeGrid};
pub use modes::RowInterval;
pub(crate) use piecewise_mass::{PiecewiseMass, Segment};
pub use query::Query;
pub(crate) use query::get_broadcast_value;
pub(crate) use reweighting::QuantileReweighting;
pub(crate) use row::RowDistribution;
pub(crate) use statistics::RowStatistics;
pub(crate) use support::OUT_OF_SUPPORT_PROBABILITY;
pub use support::Support;
