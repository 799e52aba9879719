//! Messages for the dependence that a fit found, and for what a model does with novel rows.

use prost::{Enumeration, Message, Oneof};

use super::TrajectoryScoreProto;
use super::convert::{
    ProtoConvert, decode_arrays, decode_enum, decode_indices, encode_indices, require_field,
};
use crate::Result;
use crate::dependence::{
    Dependence, DependenceType, ImputedFeature, KeySet, NoveltyScore, TimeCoverage, TrajectoryScore,
};
use crate::partition::{Drift, Trend};

#[derive(Message)]
pub(crate) struct DependenceProto {
    #[prost(enumeration = "DependenceTypeProto", tag = 1)]
    pub dependence_type: i32,
    #[prost(uint32, repeated, tag = 2)]
    pub features: Vec<u32>,
    #[prost(uint64, tag = 3)]
    pub group_count: u64,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub(crate) enum DependenceTypeProto {
    Duplicates = 0,
    Key = 1,
    Runs = 2,
    Time = 3,
}

#[derive(Message)]
pub(crate) struct NoveltyScoreProto {
    #[prost(oneof = "NoveltyScoreVariant", tags = "1, 2, 3")]
    pub variant: Option<NoveltyScoreVariant>,
}

#[derive(Oneof)]
pub(crate) enum NoveltyScoreVariant {
    #[prost(message, tag = 1)]
    Key(KeySetProto),
    #[prost(message, tag = 2)]
    Time(TimeCoverageProto),
    #[prost(message, tag = 3)]
    Trajectories(TrajectoryScoreProto),
}

#[derive(Message)]
pub(crate) struct KeySetProto {
    #[prost(uint32, repeated, tag = 1)]
    pub features: Vec<u32>,
    /// Sorted hashes, as `dependence::novelty::hash_keys` computes them.
    #[prost(fixed32, repeated, tag = 2)]
    pub hashes: Vec<u32>,
}

#[derive(Message)]
pub(crate) struct TimeCoverageProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    /// The first and last time of each period.
    #[prost(double, repeated, tag = 2)]
    pub periods: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct ImputedFeatureProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    #[prost(double, repeated, tag = 2)]
    pub substitutes: Vec<f64>,
    #[prost(bool, tag = 3)]
    pub has_missing_route: bool,
    #[prost(double, repeated, tag = 4)]
    pub known_codes: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct DriftProto {
    #[prost(uint32, tag = 1)]
    pub feature: u32,
    #[prost(double, optional, tag = 2)]
    pub first_time: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub last_time: Option<f64>,
    /// Pairs of a lag and a variance.
    #[prost(double, repeated, tag = 4)]
    pub variogram: Vec<f64>,
    #[prost(message, optional, tag = 5)]
    pub trend: Option<TrendProto>,
}

#[derive(Message)]
pub(crate) struct TrendProto {
    #[prost(double, optional, tag = 1)]
    pub first_time: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub last_time: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub variance: Option<f64>,
}

impl ProtoConvert for Dependence {
    type Proto = DependenceProto;

    fn to_proto(&self) -> DependenceProto {
        let dependence_type = match self.dependence_type {
            DependenceType::Duplicates => DependenceTypeProto::Duplicates,
            DependenceType::Key => DependenceTypeProto::Key,
            DependenceType::Runs => DependenceTypeProto::Runs,
            DependenceType::Time => DependenceTypeProto::Time,
        };
        DependenceProto {
            dependence_type: dependence_type.into(),
            features: encode_indices(&self.features),
            group_count: self.group_count as u64,
        }
    }

    fn from_proto(proto: DependenceProto) -> Result<Self> {
        let dependence_type =
            match decode_enum(proto.dependence_type, "Dependence.dependence_type")? {
                DependenceTypeProto::Duplicates => DependenceType::Duplicates,
                DependenceTypeProto::Key => DependenceType::Key,
                DependenceTypeProto::Runs => DependenceType::Runs,
                DependenceTypeProto::Time => DependenceType::Time,
            };
        Ok(Self {
            dependence_type,
            features: decode_indices(&proto.features),
            group_count: proto.group_count as usize,
        })
    }
}

impl ProtoConvert for NoveltyScore {
    type Proto = NoveltyScoreProto;

    fn to_proto(&self) -> NoveltyScoreProto {
        let variant = match self {
            Self::Key(KeySet { features, hashes }) => NoveltyScoreVariant::Key(KeySetProto {
                features: encode_indices(features),
                hashes: hashes.clone(),
            }),
            Self::Time(TimeCoverage { feature, periods }) => {
                NoveltyScoreVariant::Time(TimeCoverageProto {
                    feature: *feature as u32,
                    periods: periods.concat(),
                })
            }
            Self::Trajectories(score) => NoveltyScoreVariant::Trajectories(score.to_proto()),
        };
        NoveltyScoreProto { variant: Some(variant) }
    }

    fn from_proto(proto: NoveltyScoreProto) -> Result<Self> {
        Ok(match require_field(proto.variant, "NoveltyScore.variant")? {
            NoveltyScoreVariant::Key(KeySetProto { features, hashes }) => {
                Self::Key(KeySet { features: decode_indices(&features), hashes })
            }
            NoveltyScoreVariant::Time(TimeCoverageProto { feature, periods }) => {
                Self::Time(TimeCoverage {
                    feature: feature as usize,
                    periods: decode_arrays(&periods, "TimeCoverage.periods")?,
                })
            }
            NoveltyScoreVariant::Trajectories(proto) => {
                Self::Trajectories(TrajectoryScore::from_proto(proto)?)
            }
        })
    }
}

impl ProtoConvert for ImputedFeature {
    type Proto = ImputedFeatureProto;

    fn to_proto(&self) -> ImputedFeatureProto {
        let Self { feature, substitutes, has_missing_route, known_codes } = self.clone();
        ImputedFeatureProto { feature: feature as u32, substitutes, has_missing_route, known_codes }
    }

    fn from_proto(proto: ImputedFeatureProto) -> Result<Self> {
        let ImputedFeatureProto { feature, substitutes, has_missing_route, known_codes } = proto;
        Ok(Self { feature: feature as usize, substitutes, has_missing_route, known_codes })
    }
}

impl ProtoConvert for Drift {
    type Proto = DriftProto;

    fn to_proto(&self) -> DriftProto {
        let [first_time, last_time] = self.period.map(Some);
        DriftProto {
            feature: self.feature as u32,
            first_time,
            last_time,
            variogram: self.variogram.concat(),
            trend: self.trend.as_ref().map(Trend::to_proto),
        }
    }

    fn from_proto(proto: DriftProto) -> Result<Self> {
        Ok(Self {
            feature: proto.feature as usize,
            period: [
                require_field(proto.first_time, "Drift.first_time")?,
                require_field(proto.last_time, "Drift.last_time")?,
            ],
            variogram: decode_arrays(&proto.variogram, "Drift.variogram")?,
            trend: Trend::from_optional(proto.trend)?,
        })
    }
}

impl ProtoConvert for Trend {
    type Proto = TrendProto;

    fn to_proto(&self) -> TrendProto {
        let [first_time, last_time] = self.limits.map(Some);
        TrendProto { first_time, last_time, variance: Some(self.variance) }
    }

    fn from_proto(proto: TrendProto) -> Result<Self> {
        Ok(Self {
            limits: [
                require_field(proto.first_time, "Trend.first_time")?,
                require_field(proto.last_time, "Trend.last_time")?,
            ],
            variance: require_field(proto.variance, "Trend.variance")?,
        })
    }
}
