//! Messages for the nuisance models of a causal tree or forest.

use prost::Message;

use super::convert::{ProtoConvert, require_field};
use super::{LocationModelProto, TargetTransformProto};
use crate::Result;
use crate::causal::{
    Contrast, LimitedMean, NuisanceModel, OutcomeModel, PropensityModel, UnitRange,
};
use crate::location::{CrossFittedMean, LocationModel, TargetTransform};

#[derive(Message)]
pub(crate) struct NuisanceModelProto {
    #[prost(message, optional, tag = 1)]
    pub outcome_range: Option<UnitRangeProto>,
    #[prost(message, optional, tag = 2)]
    pub treatment_range: Option<UnitRangeProto>,
    /// If this and `constant_propensity` are absent, each row's propensity is given.
    #[prost(message, optional, tag = 3)]
    pub propensity: Option<LimitedMeanProto>,
    #[prost(double, optional, tag = 4)]
    pub constant_propensity: Option<f64>,
    /// Absent for a binary treatment.
    #[prost(message, optional, tag = 5)]
    pub treatment_variance: Option<LimitedMeanProto>,
    #[prost(message, optional, tag = 6)]
    pub outcome: Option<OutcomeModelProto>,
}

#[derive(Message)]
pub(crate) struct UnitRangeProto {
    #[prost(double, optional, tag = 1)]
    pub low: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub width: Option<f64>,
}

/// A mean that is clamped to [`low`, `high`].
#[derive(Message)]
pub(crate) struct LimitedMeanProto {
    #[prost(message, optional, tag = 1)]
    pub mean: Option<CrossFittedMeanProto>,
    #[prost(double, optional, tag = 2)]
    pub low: Option<f64>,
    #[prost(double, optional, tag = 3)]
    pub high: Option<f64>,
}

#[derive(Message)]
pub(crate) struct CrossFittedMeanProto {
    /// Absent if the score is 0.
    #[prost(message, optional, tag = 1)]
    pub model: Option<LocationModelProto>,
    /// Absent for the logistic function.
    #[prost(message, optional, tag = 2)]
    pub transform: Option<TargetTransformProto>,
}

/// It has a `slope`, or else the fields that follow it.
#[derive(Message)]
pub(crate) struct OutcomeModelProto {
    #[prost(message, optional, tag = 1)]
    pub baseline: Option<CrossFittedMeanProto>,
    #[prost(double, optional, tag = 2)]
    pub slope: Option<f64>,
    #[prost(bool, tag = 3)]
    pub is_smaller_arm_treated: bool,
    #[prost(message, optional, tag = 4)]
    pub direct: Option<CrossFittedMeanProto>,
    #[prost(message, optional, tag = 5)]
    pub difference: Option<CrossFittedMeanProto>,
    #[prost(double, optional, tag = 6)]
    pub difference_weight: Option<f64>,
}

impl ProtoConvert for NuisanceModel {
    type Proto = NuisanceModelProto;

    fn to_proto(&self) -> NuisanceModelProto {
        let (propensity, constant_propensity) = match &self.propensity {
            PropensityModel::Estimated(model) => (Some(model.to_proto()), None),
            PropensityModel::Constant(value) => (None, Some(*value)),
            PropensityModel::ByRow => (None, None),
        };
        NuisanceModelProto {
            outcome_range: Some(self.outcome_range.to_proto()),
            treatment_range: Some(self.treatment_range.to_proto()),
            propensity,
            constant_propensity,
            treatment_variance: self.treatment_variance.as_ref().map(LimitedMean::to_proto),
            outcome: Some(self.outcome.to_proto()),
        }
    }

    fn from_proto(proto: NuisanceModelProto) -> Result<Self> {
        let propensity = match LimitedMean::from_optional(proto.propensity)? {
            Some(model) => PropensityModel::Estimated(Box::new(model)),
            None => {
                proto.constant_propensity.map_or(PropensityModel::ByRow, PropensityModel::Constant)
            }
        };
        Ok(Self {
            outcome_range: UnitRange::from_required(
                proto.outcome_range,
                "NuisanceModel.outcome_range",
            )?,
            treatment_range: UnitRange::from_required(
                proto.treatment_range,
                "NuisanceModel.treatment_range",
            )?,
            propensity,
            treatment_variance: LimitedMean::from_optional(proto.treatment_variance)?,
            outcome: OutcomeModel::from_required(proto.outcome, "NuisanceModel.outcome")?,
        })
    }
}

impl ProtoConvert for UnitRange {
    type Proto = UnitRangeProto;

    fn to_proto(&self) -> UnitRangeProto {
        UnitRangeProto { low: Some(self.low), width: Some(self.width) }
    }

    fn from_proto(proto: UnitRangeProto) -> Result<Self> {
        let low = require_field(proto.low, "UnitRange.low")?;
        Ok(Self { low, width: require_field(proto.width, "UnitRange.width")? })
    }
}

impl ProtoConvert for LimitedMean {
    type Proto = LimitedMeanProto;

    fn to_proto(&self) -> LimitedMeanProto {
        let [low, high] = self.limits.map(Some);
        LimitedMeanProto { mean: Some(self.mean.to_proto()), low, high }
    }

    fn from_proto(proto: LimitedMeanProto) -> Result<Self> {
        let low = require_field(proto.low, "LimitedMean.low")?;
        Ok(Self {
            mean: CrossFittedMean::from_required(proto.mean, "LimitedMean.mean")?,
            limits: [low, require_field(proto.high, "LimitedMean.high")?],
        })
    }
}

impl ProtoConvert for CrossFittedMean {
    type Proto = CrossFittedMeanProto;

    fn to_proto(&self) -> CrossFittedMeanProto {
        CrossFittedMeanProto {
            model: self.model.as_ref().map(LocationModel::to_proto),
            transform: self.transform.as_ref().map(TargetTransform::to_proto),
        }
    }

    fn from_proto(proto: CrossFittedMeanProto) -> Result<Self> {
        Ok(Self {
            model: LocationModel::from_optional(proto.model)?,
            transform: TargetTransform::from_optional(proto.transform)?,
        })
    }
}

impl ProtoConvert for OutcomeModel {
    type Proto = OutcomeModelProto;

    fn to_proto(&self) -> OutcomeModelProto {
        let baseline = Some(self.baseline.to_proto());
        match &self.contrast {
            Contrast::Slope(slope) => {
                OutcomeModelProto { baseline, slope: Some(*slope), ..Default::default() }
            }
            Contrast::Arm { is_treated, direct, difference, difference_weight } => {
                OutcomeModelProto {
                    baseline,
                    slope: None,
                    is_smaller_arm_treated: *is_treated,
                    direct: Some(direct.to_proto()),
                    difference: Some(difference.to_proto()),
                    difference_weight: Some(*difference_weight),
                }
            }
        }
    }

    fn from_proto(proto: OutcomeModelProto) -> Result<Self> {
        let decode_mean = |mean, name| CrossFittedMean::from_required(mean, name);
        let contrast = match proto.slope {
            Some(slope) => Contrast::Slope(slope),
            None => Contrast::Arm {
                is_treated: proto.is_smaller_arm_treated,
                direct: Box::new(decode_mean(proto.direct, "OutcomeModel.direct")?),
                difference: Box::new(decode_mean(proto.difference, "OutcomeModel.difference")?),
                difference_weight: require_field(
                    proto.difference_weight,
                    "OutcomeModel.difference_weight",
                )?,
            },
        };
        Ok(Self { baseline: decode_mean(proto.baseline, "OutcomeModel.baseline")?, contrast })
    }
}
