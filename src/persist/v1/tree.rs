//! Format 1: tree structures.

use serde::Deserialize;

#[derive(Deserialize)]
pub(crate) struct TreeStructureV1 {
    pub splits: Vec<NodeSplitV1>,
}

#[derive(Deserialize)]
pub(crate) struct NodeSplitV1 {
    pub node: u32,
    pub rule: SplitRuleV1,
}

#[derive(Deserialize)]
pub(crate) struct SplitRuleV1 {
    pub feature: u32,
    pub condition: ConditionV1,
}

#[derive(Deserialize)]
pub(crate) enum ConditionV1 {
    Threshold { threshold_bin: u16, missing_left: bool },
    CategorySet(BitSetV1),
}

#[derive(Deserialize)]
pub(crate) struct BitSetV1(pub Vec<u8>);
