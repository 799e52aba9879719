//! Predicted joint distributions, and the queries on them: densities, probabilities, conditioning,
//! marginals, moments and random draws.

mod arguments;
mod batch;
mod condition;
mod marginals;
mod moments;
mod probability;
mod row;
mod sampling;

pub(crate) use batch::CopulaRow;
pub use batch::JointDistribution;
pub use probability::Event;
