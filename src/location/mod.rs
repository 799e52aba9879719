//! Cross-fitted models that come before a density forest: a location and a scale for a numeric
//! outcome, and scores for classes. A training row is predicted by models that were not trained on
//! it, so its residual is distributed as a new row's is. This module knows no forest.

mod blend;
mod boosted;
mod cells;
mod class_scores;
mod cross_fitted;
mod data;
mod folds;
mod gains;
mod gaussian_process;
mod hurdle;
mod learner;
mod level;
mod linear;
mod location_scale;
mod location_scale_fit;
mod mean;
mod mean_fit;
mod mlp;
mod monotonic_scale;
mod offset_floor;
mod pilot;
mod preset;
mod rare_segments;
mod rows;
mod scale;
mod schedule;
mod stack;
mod standardization;
#[cfg(test)]
mod tests;
mod transform;
mod uncertainty;
mod working_response;

pub(crate) use crate::data::TrainingFeatures;
pub(crate) use boosted::FoldEnsembles;
pub(crate) use class_scores::{
    ClassScoreModel, ClassTargets, LogRange, MAX_SCORE_COUNT, ScoredRows,
};
pub(crate) use cross_fitted::{CrossFittedMean, MeanFitter, MeanTarget};
pub(crate) use folds::{FoldPlan, Folds};
pub(crate) use gains::FeatureGains;
pub(crate) use hurdle::HurdleModel;
pub(crate) use learner::{BaseLearner, WeightedLearner};
pub(crate) use location_scale::{LocationScaleModel, MeanAdjustment};
pub(crate) use location_scale_fit::LocationScaleFit;
pub(crate) use mean::{MeanConstraint, MeanModel, MeanScores};
pub(crate) use mlp::MlpEnsemble;
pub(crate) use monotonic_scale::PowerScale;
pub use preset::Preset;
pub(crate) use rows::{KnownTerms, NumericTargets, TransformedRows};
pub(crate) use scale::ScaleModel;
pub(crate) use schedule::BoostingSchedule;
pub(crate) use stack::LocationModel;
pub(crate) use standardization::{Standardization, is_small_count};
pub(crate) use transform::{Nonlinearity, TargetTransform};

/// The result of cross-fitting a model with one or more outputs.
struct CrossFit<Model> {
    model: Model,
    /// Each training row's outputs, row-major, from the fold that was not trained on the row.
    out_of_fold: Vec<f64>,
    /// Each feature's split gain.
    feature_gains: Vec<f64>,
}
