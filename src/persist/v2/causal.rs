//! Messages for causal trees and forests.

use prost::Message;

use super::convert::{ProtoConvert, require_field, validate_length};
use super::{
    BinningProto, CrossFittedMeanProto, DependenceProto, HonestForestProto, HonestTreeProto,
    NuisanceModelProto,
};
use crate::Result;
use crate::base::bitset::BitSet;
use crate::causal::{BaseEffect, CausalForest, CausalTree, NuisanceModel, Study, TrainingScores};
use crate::data::Binning;
use crate::dependence::Dependence;
use crate::honest::{HonestForest, HonestTree};
use crate::location::CrossFittedMean;

#[derive(Message)]
pub(crate) struct CausalForestProto {
    #[prost(message, optional, tag = 1)]
    pub study: Option<StudyProto>,
    #[prost(message, optional, tag = 2)]
    pub base: Option<BaseEffectProto>,
    #[prost(message, optional, tag = 3)]
    pub correction: Option<HonestForestProto>,
    #[prost(message, optional, tag = 4)]
    pub base_variance: Option<HonestForestProto>,
    #[prost(double, repeated, tag = 5)]
    pub importances: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct CausalTreeProto {
    #[prost(message, optional, tag = 1)]
    pub study: Option<StudyProto>,
    #[prost(message, optional, tag = 2)]
    pub tree: Option<HonestTreeProto>,
    /// For each leaf, the numbers of control and of treated rows.
    #[prost(uint64, repeated, tag = 3)]
    pub arm_counts: Vec<u64>,
}

#[derive(Message)]
pub(crate) struct StudyProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    #[prost(message, optional, tag = 2)]
    pub nuisance: Option<NuisanceModelProto>,
    #[prost(double, optional, tag = 3)]
    pub heterogeneity_statistic: Option<f64>,
    /// One for each training row.
    #[prost(double, repeated, tag = 4)]
    pub scores: Vec<f64>,
    /// Empty, or one for each training row.
    #[prost(double, repeated, tag = 5)]
    pub weights: Vec<f64>,
    /// Empty, or one for each training row.
    #[prost(uint32, repeated, tag = 6)]
    pub groups: Vec<u32>,
    /// One bit for each training row.
    #[prost(bytes = "vec", tag = 7)]
    pub treated_rows: Vec<u8>,
    /// One bit for each training row.
    #[prost(bytes = "vec", tag = 8)]
    pub no_overlap_rows: Vec<u8>,
    #[prost(message, repeated, tag = 9)]
    pub dependences: Vec<DependenceProto>,
}

#[derive(Message)]
pub(crate) struct BaseEffectProto {
    #[prost(message, optional, tag = 1)]
    pub direct: Option<CrossFittedMeanProto>,
    #[prost(double, optional, tag = 2)]
    pub intercept: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub direct_weight: Option<f64>,
    #[prost(double, optional, tag = 4)]
    pub arm_weight: Option<f64>,
}

impl ProtoConvert for CausalForest {
    type Proto = CausalForestProto;

    fn to_proto(&self) -> CausalForestProto {
        CausalForestProto {
            study: Some(self.study.to_proto()),
            base: Some(self.base.to_proto()),
            correction: Some(self.correction.to_proto()),
            base_variance: Some(self.base_variance.to_proto()),
            importances: self.importances.clone(),
        }
    }

    fn from_proto(proto: CausalForestProto) -> Result<Self> {
        Ok(Self {
            study: Study::from_required(proto.study, "CausalForest.study")?,
            base: BaseEffect::from_required(proto.base, "CausalForest.base")?,
            correction: HonestForest::from_required(proto.correction, "CausalForest.correction")?,
            base_variance: HonestForest::from_required(
                proto.base_variance,
                "CausalForest.base_variance",
            )?,
            importances: proto.importances,
        })
    }
}

impl ProtoConvert for CausalTree {
    type Proto = CausalTreeProto;

    fn to_proto(&self) -> CausalTreeProto {
        CausalTreeProto {
            study: Some(self.study.to_proto()),
            tree: Some(self.tree.to_proto()),
            arm_counts: self.arm_counts.concat(),
        }
    }

    fn from_proto(proto: CausalTreeProto) -> Result<Self> {
        let arm_counts = proto.arm_counts.as_chunks().0.to_vec();
        validate_length(&proto.arm_counts, "CausalTree.arm_counts", 2 * arm_counts.len())?;
        Ok(Self {
            study: Study::from_required(proto.study, "CausalTree.study")?,
            tree: HonestTree::from_required(proto.tree, "CausalTree.tree")?,
            arm_counts,
        })
    }
}

impl ProtoConvert for Study {
    type Proto = StudyProto;

    fn to_proto(&self) -> StudyProto {
        let training = &self.training;
        StudyProto {
            binning: Some(self.binning.to_proto()),
            nuisance: Some(self.nuisance.to_proto()),
            heterogeneity_statistic: Some(self.heterogeneity_statistic),
            dependences: self.dependences.iter().map(Dependence::to_proto).collect(),
            scores: training.scores.clone(),
            weights: training.weights.clone().unwrap_or_default(),
            groups: training.groups.clone().unwrap_or_default(),
            treated_rows: training.treated_rows.bytes().to_vec(),
            no_overlap_rows: training.no_overlap_rows.bytes().to_vec(),
        }
    }

    fn from_proto(proto: StudyProto) -> Result<Self> {
        Ok(Self {
            binning: Binning::from_required(proto.binning, "Study.binning")?,
            nuisance: NuisanceModel::from_required(proto.nuisance, "Study.nuisance")?,
            heterogeneity_statistic: require_field(
                proto.heterogeneity_statistic,
                "Study.heterogeneity_statistic",
            )?,
            dependences: Dependence::from_repeated(proto.dependences)?,
            training: TrainingScores {
                scores: proto.scores,
                weights: Some(proto.weights).filter(|weights| !weights.is_empty()),
                groups: Some(proto.groups).filter(|groups| !groups.is_empty()),
                treated_rows: BitSet::from_bytes(proto.treated_rows),
                no_overlap_rows: BitSet::from_bytes(proto.no_overlap_rows),
            },
        })
    }
}

impl ProtoConvert for BaseEffect {
    type Proto = BaseEffectProto;

    fn to_proto(&self) -> BaseEffectProto {
        BaseEffectProto {
            direct: Some(self.direct.to_proto()),
            intercept: Some(self.intercept),
            direct_weight: Some(self.direct_weight),
            arm_weight: Some(self.arm_weight),
        }
    }

    fn from_proto(proto: BaseEffectProto) -> Result<Self> {
        Ok(Self {
            direct: CrossFittedMean::from_required(proto.direct, "BaseEffect.direct")?,
            intercept: require_field(proto.intercept, "BaseEffect.intercept")?,
            direct_weight: require_field(proto.direct_weight, "BaseEffect.direct_weight")?,
            arm_weight: require_field(proto.arm_weight, "BaseEffect.arm_weight")?,
        })
    }
}
