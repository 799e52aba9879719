//! The partition model of one categorical outcome: boosted class scores, blended with a forest.

mod blend;
mod fit;
mod model;
mod predictor;
mod reestimate;

pub(crate) use blend::ScoreBlend;
pub(crate) use fit::ClassifierFit;
pub use model::PartitionClassifier;
pub(crate) use model::gather_class_indices;
pub(crate) use predictor::ClassPredictor;
