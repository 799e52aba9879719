//! A generalized linear model on unbinned values and one-hot levels, with a ridge penalty for each
//! feature that is chosen by marginal likelihood.

mod basis;
mod design;
mod model;
mod ridge;
mod train;

pub(crate) use basis::Basis;
pub(crate) use model::{LinearModel, LinearTerm, TermEffect};
pub(crate) use train::{LinearFit, LinearTrainingData};
