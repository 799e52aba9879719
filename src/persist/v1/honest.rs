//! Format 1: honest trees and forests.

use std::ops::Range;

use serde::Deserialize;

use super::{BinningV1, TreeStructureV1};

#[derive(Deserialize)]
pub(crate) struct HonestTreeV1 {
    pub binning: BinningV1,
    pub tree: EstimatedTreeV1,
    pub normalizer: OutcomeNormalizerV1,
    pub empty_leaf: EmptyLeafV1,
    pub construction_row_counts: Vec<u64>,
    pub leaf_errors: Option<Vec<LeafErrorV1>>,
    pub importances: Vec<f64>,
}

#[derive(Deserialize)]
pub(crate) struct LeafErrorV1 {
    pub std_error: f64,
    pub degrees_of_freedom: u64,
}

#[derive(Deserialize)]
pub(crate) struct HonestForestV1 {
    pub binning: BinningV1,
    pub trees: Vec<EstimatedTreeV1>,
    pub assignment: RowAssignmentV1,
    pub inference: ForestInferenceV1,
    pub empty_leaf: EmptyLeafV1,
    pub importances: Vec<f64>,
}

#[derive(Deserialize)]
pub(crate) struct RowAssignmentV1 {
    pub seed: u64,
    pub groups: TreeGroupsV1,
    pub construction: Range<f64>,
    pub estimation: Range<f64>,
}

#[derive(Deserialize)]
pub(crate) struct TreeGroupsV1 {
    pub tree_count: u32,
    pub is_round_robin: bool,
}

#[derive(Deserialize)]
pub(crate) struct ForestInferenceV1 {
    pub normalizer: OutcomeNormalizerV1,
    pub mean_offset: f64,
    pub unit_count: u64,
    pub min_std_error: f64,
    pub prior: Option<CorrelationPriorV1>,
}

#[derive(Deserialize)]
pub(crate) struct CorrelationPriorV1 {
    pub mean: f64,
    pub std_dev: f64,
}

#[derive(Deserialize)]
pub(crate) struct EstimatedTreeV1 {
    pub structure: TreeStructureV1,
    pub leaf_sums: Vec<LeafSumsV1>,
}

#[derive(Deserialize)]
pub(crate) struct LeafSumsV1 {
    pub row_count: u64,
    pub weight: f64,
    pub weighted_offset_sum: f64,
}

#[derive(Deserialize)]
pub(crate) struct OutcomeNormalizerV1 {
    pub scale: f64,
    pub origin: f64,
}

#[derive(Deserialize)]
pub(crate) enum EmptyLeafV1 {
    Merge,
    Parent,
    Nan,
}
