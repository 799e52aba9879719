//! Format 1: location, scale and class score models.

use serde::Deserialize;

use super::{FeatureV1, TreeEnsembleV1};

#[derive(Deserialize)]
pub(crate) struct LocationScaleModelV1 {
    pub transform: TargetTransformV1,
    pub location: LocationModelV1,
    pub location_feature: FeatureV1,
    pub standardization: StandardizationV1,
    pub mean_abs_residual: f64,
    pub scale: Option<ScaleModelV1>,
}

#[derive(Deserialize)]
pub(crate) struct TargetTransformV1 {
    pub low: f64,
    pub range: f64,
    pub sqrt_offset: Option<f64>,
    pub mean: f64,
    pub std_dev: f64,
}

#[derive(Deserialize)]
pub(crate) struct LocationModelV1 {
    pub ensembles: FoldEnsemblesV1,
    pub mlp: Option<(MlpEnsembleV1, f64)>,
    pub overfit_ratio: f64,
}

#[derive(Deserialize)]
pub(crate) enum StandardizationV1 {
    LocationScale,
    FromLowerBound { bound: f64, min_scale: f64 },
    AboveAtom { bound: f64, scale: f64 },
}

#[derive(Deserialize)]
pub(crate) struct ScaleModelV1 {
    pub ensembles: FoldEnsemblesV1,
    pub feature: FeatureV1,
}

#[derive(Deserialize)]
pub(crate) struct ClassScoreModelV1 {
    pub ensembles: FoldEnsemblesV1,
    pub class_count: u32,
    pub derived_features: Vec<FeatureV1>,
}

#[derive(Deserialize)]
pub(crate) struct FoldEnsemblesV1(pub Vec<TreeEnsembleV1>);

#[derive(Deserialize)]
pub(crate) struct MlpEnsembleV1 {
    pub encoder: InputEncoderV1,
    pub networks: Vec<MlpV1>,
}

#[derive(Deserialize)]
pub(crate) struct InputEncoderV1 {
    pub features: Vec<(u32, Vec<SparseInputV1>)>,
    pub input_count: u32,
}

#[derive(Deserialize)]
pub(crate) struct SparseInputV1 {
    pub index: u16,
    pub value: f32,
}

#[derive(Deserialize)]
pub(crate) struct MlpV1(pub Vec<[f32; 32]>);
