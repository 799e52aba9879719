//! Honest trees and forests: conditional means with standard errors.
//!
//! Construction rows choose the splits, and separate estimation rows estimate the leaves, so that a
//! leaf's mean is not biased by the search that selected the leaf.

mod blocks;
mod estimand;
mod estimated_tree;
mod estimates;
mod forest;
mod grow;
mod normalizer;
mod params;
mod skewness;
#[cfg(test)]
mod tests;
mod tree;
mod units;

pub(crate) use blocks::map_raw_blocks;
pub(crate) use estimand::{Estimand, Labels, LeafSupport, Mean};
pub(crate) use estimated_tree::{EstimatedTree, LeafSums};
pub use estimates::Estimates;
pub(crate) use estimates::{compute_critical_value, validate_level};
pub use forest::HonestForest;
pub(crate) use forest::{
    CorrelationPrior, ForestInference, ForestSkew, HonestFitState, HonestRows, LevelBias,
    RowAssignment, SampleSizes, TreeGroups,
};
pub(crate) use grow::GrownTree;
pub(crate) use grow::leaf_size::compute_median_weight;
pub(crate) use normalizer::OutcomeNormalizer;
pub use params::{EmptyLeaf, HonestForestParams, HonestTreeParams, Subsample};
pub(crate) use tree::{EstimatedLeaves, LeafError};
pub use tree::{HonestTree, LeafReport};
pub(crate) use units::IndependentSample;
