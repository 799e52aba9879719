//! A sparse Gaussian process on unbinned features. It fits smooth functions of several features,
//! which trees can only approximate by steps.

mod centroids;
mod inputs;
mod kernel;
mod likelihood;
mod model;
mod regression;
#[cfg(test)]
mod tests;
mod train;

pub(crate) use centroids::compute_centroids;
pub(crate) use inputs::{InputCandidates, InputMap, KernelInput, encode_inputs};
pub(crate) use kernel::Kernel;
pub(crate) use likelihood::{Hyperparameters, KernelTrainingData};
pub(crate) use model::{GaussianProcess, InducingPoints};
pub(crate) use regression::NormalEquations;
pub(crate) use train::KernelSchedule;
