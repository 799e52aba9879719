//! Format 1: feature binning.

use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct BinningV1 {
    pub features: Vec<FeatureV1>,
    pub is_named: bool,
}

#[derive(Deserialize)]
pub(crate) struct FeatureV1 {
    pub name: String,
    pub had_missing: bool,
    pub mapper: BinMapperV1,
}

#[derive(Deserialize)]
pub(crate) enum BinMapperV1 {
    Empty,
    Float(Vec<f64>),
    Integer { integer_type: IntegerTypeV1, thresholds: Vec<i128> },
    Categorical { labels: Vec<String>, has_rare_bin: bool, from_numbers: bool },
    Constant(Option<IntegerTypeV1>),
}

#[derive(Deserialize)]
pub(crate) enum IntegerTypeV1 {
    Number,
    LocalTime,
    Instant,
    Duration,
    TimeOfDay,
}
