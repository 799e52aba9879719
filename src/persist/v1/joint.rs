//! Format 1: joint models and joint distributions.

use serde::Deserialize;

use super::{
    BinningV1, BitSetV1, DensityForestV1, DistributionV1, ImportancesV1, PartitionClassifierV1,
    PartitionRegressorV1,
};

#[derive(Deserialize)]
pub(crate) struct JointRegressorV1 {
    pub binning: BinningV1,
    pub layout: OutcomeLayoutV1,
    pub marginals: Vec<JointMarginalV1>,
    pub copula: CopulaV1,
    pub importances: ImportancesV1,
    pub seed: u64,
}

#[derive(Deserialize)]
pub(crate) struct OutcomeLayoutV1 {
    pub variables: Vec<OutcomeVariableV1>,
    pub conditioning_outcomes: Vec<u32>,
}

#[derive(Deserialize)]
pub(crate) struct OutcomeVariableV1 {
    pub name: String,
    pub labels: Vec<String>,
}

#[derive(Deserialize)]
pub(crate) enum JointMarginalV1 {
    Regressor(Box<PartitionRegressorV1>),
    Classifier(Box<PartitionClassifierV1>),
    Unconditional(UnconditionalMarginalV1),
}

#[derive(Deserialize)]
pub(crate) struct UnconditionalMarginalV1 {
    pub distribution: DistributionV1,
    pub bin_bounds: Vec<[f64; 2]>,
}

#[derive(Deserialize)]
pub(crate) struct CopulaV1 {
    pub factors: Vec<CopulaFactorV1>,
}

#[derive(Deserialize)]
pub(crate) struct CopulaFactorV1 {
    pub outcomes: Vec<u32>,
    pub forest: DensityForestV1,
    pub smoothing: f64,
}

#[derive(Deserialize)]
pub(crate) struct JointDistributionV1 {
    pub layout: OutcomeLayoutV1,
    pub marginals: Vec<Vec<DistributionV1>>,
    pub copulas: Vec<CopulaV1>,
    pub copula_rows: Vec<CopulaRowV1>,
    pub given_values: Vec<Option<Vec<f64>>>,
}

#[derive(Deserialize)]
pub(crate) struct CopulaRowV1 {
    pub feature_bins: Vec<u16>,
    pub copula_index: u32,
    pub in_bag_trees: Vec<BitSetV1>,
}
