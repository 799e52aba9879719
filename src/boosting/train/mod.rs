//! Training: histogram-based, leaf-wise growth as in LightGBM, with exact leaf values.
//!
//! `fit` bins the table and runs a `booster`. In each round the booster quantizes the gradients
//! (`quantization`), grows a tree from their histograms (`grower`, `splitter`), and sets each leaf
//! to the minimizer of the loss over its rows (`leaf_updates`).

mod aft_scale;
mod atoms;
mod booster;
mod bundles;
mod categorical_scan;
mod config;
mod dataset;
mod dependent_rows;
mod early_stopping;
mod fit;
mod folds;
mod gradient_pair;
mod grid;
mod grower;
mod histogram;
mod kernels;
mod leaf_updates;
mod monotonic;
mod outcomes;
mod quantization;
mod regularization;
mod scores;
mod shards;
mod split_scan;
mod splitter;
mod subgradients;
mod subsample;
mod targets;
#[cfg(test)]
mod tests;

pub(crate) use booster::Booster;
pub(crate) use config::BoosterConfig;
pub(crate) use dataset::BoostingDataset;
pub use fit::ValidationSet;
pub(super) use fit::{BoostingProblem, fit_model};
