//! Format 1: boosted models.

use serde::Deserialize;

use super::{BinningV1, TreeStructureV1};

#[derive(Deserialize)]
pub(crate) struct BoostingRegressorV1(pub BoostedModelV1);

#[derive(Deserialize)]
pub(crate) struct BoostingClassifierV1 {
    pub model: BoostedModelV1,
    pub class_count: u32,
}

#[derive(Deserialize)]
pub(crate) struct BoostedModelV1 {
    pub binning: BinningV1,
    pub ensemble: TreeEnsembleV1,
    pub link: LinkV1,
    pub outcome_scale: f64,
    pub exposure_column: Option<u32>,
    pub importances: Vec<f64>,
    pub train_losses: Vec<f64>,
    pub validation_losses: Vec<f64>,
}

#[derive(Deserialize)]
pub(crate) enum LinkV1 {
    Identity,
    Log,
    Logit,
}

#[derive(Deserialize)]
pub(crate) struct TreeEnsembleV1 {
    pub base_scores: Vec<f64>,
    pub trees: Vec<BoostedTreeV1>,
}

#[derive(Deserialize)]
pub(crate) struct BoostedTreeV1 {
    pub structure: TreeStructureV1,
    pub leaf_values: Vec<f64>,
}
