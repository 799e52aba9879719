//! Messages for honest forests.

use std::ops::Range;

use prost::Message;

use super::convert::{ProtoConvert, require_field};
use super::honest_tree::{decode_empty_leaf, decode_trees, encode_empty_leaf, encode_trees};
use super::{
    BinningProto, DependenceProto, EmptyLeafProto, EstimatedTreesProto, OutcomeNormalizerProto,
};
use crate::Result;
use crate::data::Binning;
use crate::dependence::Dependence;
use crate::honest::{
    CorrelationPrior, ForestInference, ForestSkew, HonestForest, LevelBias, OutcomeNormalizer,
    RowAssignment, TreeGroups,
};

#[derive(Message)]
pub(crate) struct HonestForestProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    #[prost(message, optional, tag = 2)]
    pub trees: Option<EstimatedTreesProto>,
    #[prost(message, optional, tag = 3)]
    pub assignment: Option<RowAssignmentProto>,
    #[prost(message, optional, tag = 4)]
    pub inference: Option<ForestInferenceProto>,
    #[prost(enumeration = "EmptyLeafProto", tag = 5)]
    pub empty_leaf: i32,
    #[prost(double, repeated, tag = 6)]
    pub importances: Vec<f64>,
    #[prost(message, repeated, tag = 7)]
    pub dependences: Vec<DependenceProto>,
}

#[derive(Message)]
pub(crate) struct RowAssignmentProto {
    #[prost(uint64, tag = 1)]
    pub seed: u64,
    #[prost(message, optional, tag = 2)]
    pub groups: Option<TreeGroupsProto>,
    /// The hash values of the construction rows.
    #[prost(message, optional, tag = 3)]
    pub construction: Option<HashRangeProto>,
    /// The hash values of the estimation rows.
    #[prost(message, optional, tag = 4)]
    pub estimation: Option<HashRangeProto>,
}

/// A half-open range within [0, 1).
#[derive(Message)]
pub(crate) struct HashRangeProto {
    #[prost(double, optional, tag = 1)]
    pub start: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub end: Option<f64>,
}

/// There are `tree_count / min(isqrt(tree_count), max_group_size)` groups.
#[derive(Message)]
pub(crate) struct TreeGroupsProto {
    #[prost(uint32, tag = 1)]
    pub tree_count: u32,
    #[prost(bool, tag = 2)]
    pub is_round_robin: bool,
    #[prost(uint32, optional, tag = 3)]
    pub max_group_size: Option<u32>,
}

#[derive(Message)]
pub(crate) struct ForestInferenceProto {
    #[prost(message, optional, tag = 1)]
    pub normalizer: Option<OutcomeNormalizerProto>,
    #[prost(double, optional, tag = 2)]
    pub mean_offset: Option<f64>,
    #[prost(uint64, tag = 3)]
    pub unit_count: u64,
    #[prost(double, optional, tag = 4)]
    pub min_std_error: Option<f64>,
    /// Absent if the forest has no standard errors.
    #[prost(message, optional, tag = 5)]
    pub prior: Option<CorrelationPriorProto>,
    /// Absent if the intervals are symmetric.
    #[prost(message, optional, tag = 6)]
    pub skew: Option<ForestSkewProto>,
    #[prost(message, repeated, tag = 7)]
    pub level_biases: Vec<LevelBiasProto>,
}

#[derive(Message)]
pub(crate) struct ForestSkewProto {
    #[prost(double, optional, tag = 1)]
    pub typical_slope: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub typical_std_error: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub exponent: Option<f64>,
}

#[derive(Message)]
pub(crate) struct LevelBiasProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    /// One for each bin of the feature.
    #[prost(double, repeated, tag = 2)]
    pub squared_biases: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct CorrelationPriorProto {
    #[prost(double, optional, tag = 1)]
    pub mean: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub std_dev: Option<f64>,
}

impl ProtoConvert for HonestForest {
    type Proto = HonestForestProto;

    fn to_proto(&self) -> HonestForestProto {
        HonestForestProto {
            binning: Some(self.binning.to_proto()),
            trees: Some(encode_trees(&self.trees)),
            assignment: Some(self.assignment.to_proto()),
            inference: Some(self.inference.to_proto()),
            empty_leaf: encode_empty_leaf(self.empty_leaf),
            importances: self.importances.clone(),
            dependences: self.dependences.iter().map(Dependence::to_proto).collect(),
        }
    }

    fn from_proto(proto: HonestForestProto) -> Result<Self> {
        Ok(Self {
            binning: Binning::from_required(proto.binning, "HonestForest.binning")?,
            trees: decode_trees(require_field(proto.trees, "HonestForest.trees")?)?,
            assignment: RowAssignment::from_required(proto.assignment, "HonestForest.assignment")?,
            inference: ForestInference::from_required(proto.inference, "HonestForest.inference")?,
            empty_leaf: decode_empty_leaf(proto.empty_leaf)?,
            importances: proto.importances,
            dependences: Dependence::from_repeated(proto.dependences)?,
        })
    }
}

impl ProtoConvert for RowAssignment {
    type Proto = RowAssignmentProto;

    fn to_proto(&self) -> RowAssignmentProto {
        RowAssignmentProto {
            seed: self.seed,
            groups: Some(self.groups.to_proto()),
            construction: Some(self.construction.to_proto()),
            estimation: Some(self.estimation.to_proto()),
        }
    }

    fn from_proto(proto: RowAssignmentProto) -> Result<Self> {
        Ok(Self {
            seed: proto.seed,
            groups: TreeGroups::from_required(proto.groups, "RowAssignment.groups")?,
            construction: Range::from_required(proto.construction, "RowAssignment.construction")?,
            estimation: Range::from_required(proto.estimation, "RowAssignment.estimation")?,
        })
    }
}

impl ProtoConvert for Range<f64> {
    type Proto = HashRangeProto;

    fn to_proto(&self) -> HashRangeProto {
        HashRangeProto { start: Some(self.start), end: Some(self.end) }
    }

    fn from_proto(proto: HashRangeProto) -> Result<Self> {
        let start = require_field(proto.start, "HashRange.start")?;
        Ok(start..require_field(proto.end, "HashRange.end")?)
    }
}

impl ProtoConvert for TreeGroups {
    type Proto = TreeGroupsProto;

    fn to_proto(&self) -> TreeGroupsProto {
        TreeGroupsProto {
            tree_count: self.tree_count as u32,
            is_round_robin: self.is_round_robin,
            max_group_size: Some(self.max_group_size as u32),
        }
    }

    fn from_proto(proto: TreeGroupsProto) -> Result<Self> {
        let max_group_size = require_field(proto.max_group_size, "TreeGroups.max_group_size")?;
        Ok(Self {
            tree_count: proto.tree_count as usize,
            is_round_robin: proto.is_round_robin,
            max_group_size: max_group_size as usize,
        })
    }
}

impl ProtoConvert for ForestInference {
    type Proto = ForestInferenceProto;

    fn to_proto(&self) -> ForestInferenceProto {
        ForestInferenceProto {
            normalizer: Some(self.normalizer.to_proto()),
            mean_offset: Some(self.mean_offset),
            unit_count: self.unit_count,
            min_std_error: Some(self.min_std_error),
            prior: self.prior.as_ref().map(CorrelationPrior::to_proto),
            skew: self.skew.as_ref().map(ForestSkew::to_proto),
            level_biases: (self.level_biases.iter())
                .map(|bias| LevelBiasProto {
                    feature: bias.feature as u32,
                    squared_biases: bias.squared_biases.clone(),
                })
                .collect(),
        }
    }

    fn from_proto(proto: ForestInferenceProto) -> Result<Self> {
        Ok(Self {
            normalizer: OutcomeNormalizer::from_required(
                proto.normalizer,
                "ForestInference.normalizer",
            )?,
            mean_offset: require_field(proto.mean_offset, "ForestInference.mean_offset")?,
            unit_count: proto.unit_count,
            min_std_error: require_field(proto.min_std_error, "ForestInference.min_std_error")?,
            prior: CorrelationPrior::from_optional(proto.prior)?,
            skew: ForestSkew::from_optional(proto.skew)?,
            level_biases: (proto.level_biases.into_iter())
                .map(|bias| LevelBias {
                    feature: bias.feature as usize,
                    squared_biases: bias.squared_biases,
                })
                .collect(),
        })
    }
}

impl ProtoConvert for ForestSkew {
    type Proto = ForestSkewProto;

    fn to_proto(&self) -> ForestSkewProto {
        ForestSkewProto {
            typical_slope: Some(self.typical_slope),
            typical_std_error: Some(self.typical_std_error),
            exponent: Some(self.exponent),
        }
    }

    fn from_proto(proto: ForestSkewProto) -> Result<Self> {
        Ok(Self {
            typical_slope: require_field(proto.typical_slope, "ForestSkew.typical_slope")?,
            typical_std_error: require_field(
                proto.typical_std_error,
                "ForestSkew.typical_std_error",
            )?,
            exponent: require_field(proto.exponent, "ForestSkew.exponent")?,
        })
    }
}

impl ProtoConvert for CorrelationPrior {
    type Proto = CorrelationPriorProto;

    fn to_proto(&self) -> CorrelationPriorProto {
        CorrelationPriorProto { mean: Some(self.mean), std_dev: Some(self.std_dev) }
    }

    fn from_proto(proto: CorrelationPriorProto) -> Result<Self> {
        Ok(Self {
            mean: require_field(proto.mean, "CorrelationPrior.mean")?,
            std_dev: require_field(proto.std_dev, "CorrelationPrior.std_dev")?,
        })
    }
}
