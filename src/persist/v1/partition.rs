//! Format 1: partition models.

use serde::Deserialize;

use super::{
    BinningV1, ClassScoreModelV1, DensityForestV1, LocationScaleModelV1, OutcomeBinsV1, SupportV1,
};

#[derive(Deserialize)]
pub(crate) struct PartitionRegressorV1 {
    pub binning: BinningV1,
    pub exposure_column: Option<u32>,
    pub support: SupportV1,
    pub location_scale: Option<LocationScaleModelV1>,
    pub components: Vec<ForestComponentV1>,
    pub importances: ImportancesV1,
    pub calibration_scores: Vec<f64>,
}

#[derive(Deserialize)]
pub(crate) struct ForestComponentV1 {
    pub centered: bool,
    pub outcome_bins: OutcomeBinsV1,
    pub forest: DensityForestV1,
    pub smoothing: f64,
    pub weight: f64,
    pub auto_min_gains: [f64; 2],
}

#[derive(Deserialize)]
pub(crate) struct PartitionClassifierV1 {
    pub binning: BinningV1,
    pub class_scores: Option<ClassScoreModelV1>,
    pub forest: DensityForestV1,
    pub smoothing: f64,
    pub blend: Option<ScoreBlendV1>,
    pub importances: ImportancesV1,
}

#[derive(Deserialize)]
pub(crate) struct ScoreBlendV1 {
    pub score_weight: f64,
    pub forest_weight: f64,
}

#[derive(Deserialize)]
pub(crate) struct ImportancesV1 {
    pub overall: Vec<f64>,
    pub location: Vec<f64>,
    pub shape: Vec<f64>,
}
