//! Format 1: density forests.

use serde::Deserialize;

use super::TreeStructureV1;

#[derive(Deserialize)]
pub(crate) struct DensityForestV1 {
    pub space: JointSpaceV1,
    pub trees: Vec<DensityTreeV1>,
}

#[derive(Deserialize)]
pub(crate) struct JointSpaceV1 {
    pub features: Vec<FeatureInfoV1>,
    pub axes: Vec<OutcomeAxisV1>,
    pub priority_features: Vec<u32>,
}

#[derive(Deserialize)]
pub(crate) struct FeatureInfoV1 {
    pub bin_count: u32,
    pub is_ordered: bool,
}

#[derive(Deserialize)]
pub(crate) struct OutcomeAxisV1 {
    pub cumulative_volumes: Vec<f64>,
    pub is_ordered: bool,
    pub is_empirical: bool,
}

#[derive(Deserialize)]
pub(crate) struct DensityTreeV1 {
    pub structure: TreeStructureV1,
    pub counts: PackedCountsV1,
}

#[derive(Deserialize)]
pub(crate) struct PackedCountsV1 {
    pub small_counts: Vec<u8>,
    pub other_counts: Vec<f32>,
}
