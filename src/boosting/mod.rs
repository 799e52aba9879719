//! Histogram-based gradient boosting in which each leaf value minimizes the loss exactly, instead
//! of taking one Newton step.

mod classifier;
mod ensemble;
mod model;
mod params;
mod predict;
mod regressor;
mod row_terms;
mod train;

pub use classifier::BoostingClassifier;
pub(crate) use ensemble::{BoostedTree, TreeEnsemble};
pub use model::BoostedModel;
pub use params::{BoostingParams, EarlyStopping};
pub use predict::StagedPredictions;
pub use regressor::BoostingRegressor;
pub use train::ValidationSet;
pub(crate) use train::{Booster, BoosterConfig, BoostingDataset};
