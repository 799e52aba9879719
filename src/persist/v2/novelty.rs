//! The message for what a partition regressor or classifier adds for rows unlike its training rows.

use std::fmt::Debug;

use prost::Message;

use super::convert::{ProtoConvert, require_field};
use super::{DependenceProto, ImputedFeatureProto, NoveltyScoreProto};
use crate::Result;
use crate::dependence::{Dependence, ImputedFeature, Imputer, NoveltyScore};
use crate::partition::{BlockedModel, NoveltyModel};

#[derive(Message)]
pub(crate) struct NoveltyProto<ModelProto: Message + Default + Debug> {
    #[prost(message, repeated, tag = 1)]
    pub dependences: Vec<DependenceProto>,
    #[prost(message, repeated, tag = 2)]
    pub blocked: Vec<BlockedModelProto<ModelProto>>,
    #[prost(message, repeated, tag = 3)]
    pub imputed_features: Vec<ImputedFeatureProto>,
}

/// The model's share of a row's remaining weight is the score less the offset, clamped to [0, 1].
#[derive(Message)]
pub(crate) struct BlockedModelProto<ModelProto: Message + Default + Debug> {
    #[prost(message, optional, tag = 1)]
    pub novelty: Option<NoveltyScoreProto>,
    #[prost(double, optional, tag = 2)]
    pub score_offset: Option<f64>,
    #[prost(message, optional, tag = 3)]
    pub model: Option<ModelProto>,
    #[prost(double, optional, tag = 4)]
    pub location_variance: Option<f64>,
}

/// Returns `None` for an empty `novelty`, such as that of a model from format 1.
pub(super) fn encode_novelty<Model: ProtoConvert>(
    novelty: &NoveltyModel<Model>,
) -> Option<NoveltyProto<Model::Proto>> {
    let NoveltyModel { dependences, blocked, imputer } = novelty;
    let encode_blocked = |blocked: &BlockedModel<Model>| BlockedModelProto {
        novelty: Some(blocked.novelty.to_proto()),
        score_offset: Some(blocked.score_offset),
        location_variance: Some(blocked.location_variance),
        model: Some(blocked.model.to_proto()),
    };
    let is_empty = dependences.is_empty() && blocked.is_empty() && imputer.features.is_empty();
    (!is_empty).then(|| NoveltyProto {
        dependences: dependences.iter().map(Dependence::to_proto).collect(),
        blocked: blocked.iter().map(encode_blocked).collect(),
        imputed_features: imputer.features.iter().map(ImputedFeature::to_proto).collect(),
    })
}

pub(super) fn decode_novelty<Model: ProtoConvert>(
    proto: Option<NoveltyProto<Model::Proto>>,
) -> Result<NoveltyModel<Model>> {
    let NoveltyProto { dependences, blocked, imputed_features } = proto.unwrap_or_default();
    let decode_blocked = |proto: BlockedModelProto<Model::Proto>| {
        Ok(BlockedModel {
            novelty: NoveltyScore::from_required(proto.novelty, "BlockedModel.novelty")?,
            score_offset: require_field(proto.score_offset, "BlockedModel.score_offset")?,
            location_variance: require_field(
                proto.location_variance,
                "BlockedModel.location_variance",
            )?,
            model: Model::from_required(proto.model, "BlockedModel.model")?,
        })
    };
    Ok(NoveltyModel {
        dependences: Dependence::from_repeated(dependences)?,
        blocked: blocked.into_iter().map(decode_blocked).collect::<Result<_>>()?,
        imputer: Imputer { features: ImputedFeature::from_repeated(imputed_features)? },
    })
}
