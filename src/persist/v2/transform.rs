//! Messages for the location model's target transform and the standardization of its residuals.

use prost::{Message, Oneof};

use super::convert::{ProtoConvert, require_field};
use crate::Result;
use crate::location::{Nonlinearity, Standardization, TargetTransform};

#[derive(Oneof)]
pub(crate) enum StandardizationProto {
    #[prost(message, tag = 8)]
    LocationScale(()),
    /// The scale is the location's distance from the bound, plus `scale`.
    #[prost(message, tag = 9)]
    FromLowerBound(BoundScaleProto),
    #[prost(message, tag = 10)]
    AboveAtom(BoundScaleProto),
    /// The dispersion of a negative binomial distribution.
    #[prost(double, tag = 11)]
    Count(f64),
}

#[derive(Message)]
pub(crate) struct BoundScaleProto {
    #[prost(double, optional, tag = 1)]
    pub bound: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub scale: Option<f64>,
}

/// `target = (f((y − low) / range) − mean) / std_dev`.
#[derive(Message)]
pub(crate) struct TargetTransformProto {
    #[prost(double, optional, tag = 1)]
    pub low: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub range: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub mean: Option<f64>,
    #[prost(double, optional, tag = 4)]
    pub std_dev: Option<f64>,
    /// The function f; absent for the identity.
    #[prost(oneof = "NonlinearityProto", tags = "5, 6, 7")]
    pub nonlinearity: Option<NonlinearityProto>,
}

#[derive(Oneof)]
pub(crate) enum NonlinearityProto {
    /// `f(u) = sqrt(u + offset)`, with this offset.
    #[prost(double, tag = 5)]
    SqrtOffset(f64),
    /// `f(u) = log(u + offset)`, with this offset.
    #[prost(double, tag = 6)]
    LogOffset(f64),
    /// `f(u) = log(u)`, with u not clipped.
    #[prost(message, tag = 7)]
    LogLink(()),
}

impl BoundScaleProto {
    pub fn new(bound: f64, scale: f64) -> Self {
        Self { bound: Some(bound), scale: Some(scale) }
    }
}

pub(super) fn encode_standardization(standardization: Standardization) -> StandardizationProto {
    match standardization {
        Standardization::LocationScale => StandardizationProto::LocationScale(()),
        Standardization::Count { dispersion } => StandardizationProto::Count(dispersion),
        Standardization::FromLowerBound { bound, min_scale } => {
            StandardizationProto::FromLowerBound(BoundScaleProto::new(bound, min_scale))
        }
        Standardization::AboveAtom { bound, scale } => {
            StandardizationProto::AboveAtom(BoundScaleProto::new(bound, scale))
        }
    }
}

pub(super) fn decode_standardization(
    field: Option<StandardizationProto>,
) -> Result<Standardization> {
    Ok(match require_field(field, "LocationScaleModel.standardization")? {
        StandardizationProto::LocationScale(()) => Standardization::LocationScale,
        StandardizationProto::Count(dispersion) => Standardization::Count { dispersion },
        StandardizationProto::FromLowerBound(proto) => Standardization::FromLowerBound {
            bound: require_field(proto.bound, "BoundScale.bound")?,
            min_scale: require_field(proto.scale, "BoundScale.scale")?,
        },
        StandardizationProto::AboveAtom(proto) => Standardization::AboveAtom {
            bound: require_field(proto.bound, "BoundScale.bound")?,
            scale: require_field(proto.scale, "BoundScale.scale")?,
        },
    })
}

impl ProtoConvert for TargetTransform {
    type Proto = TargetTransformProto;

    fn to_proto(&self) -> TargetTransformProto {
        TargetTransformProto {
            low: Some(self.low),
            range: Some(self.range),
            mean: Some(self.mean),
            std_dev: Some(self.std_dev),
            nonlinearity: match self.nonlinearity {
                Nonlinearity::Identity => None,
                Nonlinearity::Sqrt { offset } => Some(NonlinearityProto::SqrtOffset(offset)),
                Nonlinearity::Log { offset } => Some(NonlinearityProto::LogOffset(offset)),
                Nonlinearity::LogLink => Some(NonlinearityProto::LogLink(())),
            },
        }
    }

    fn from_proto(proto: TargetTransformProto) -> Result<Self> {
        Ok(Self {
            low: require_field(proto.low, "TargetTransform.low")?,
            range: require_field(proto.range, "TargetTransform.range")?,
            nonlinearity: match proto.nonlinearity {
                None => Nonlinearity::Identity,
                Some(NonlinearityProto::SqrtOffset(offset)) => Nonlinearity::Sqrt { offset },
                Some(NonlinearityProto::LogOffset(offset)) => Nonlinearity::Log { offset },
                Some(NonlinearityProto::LogLink(())) => Nonlinearity::LogLink,
            },
            mean: require_field(proto.mean, "TargetTransform.mean")?,
            std_dev: require_field(proto.std_dev, "TargetTransform.std_dev")?,
        })
    }
}
