//! Messages for the cross-fitted models of location, scale and class scores.

use prost::Message;

use super::convert::{ProtoConvert, build_unsupported_error, require_field};
use super::transform::{decode_standardization, encode_standardization};
use super::{
    BaseLearnerProto, FeatureProto, HurdleModelProto, LinearModelProto, MeanConstraintProto,
    PowerScaleProto, StandardizationProto, TargetTransformProto, TreeEnsembleProto,
    WeightedLearnerProto,
};
use crate::Result;
use crate::boosting::TreeEnsemble;
use crate::data::Feature;
use crate::learners::linear::LinearModel;
use crate::location::{
    ClassScoreModel, FoldEnsembles, HurdleModel, LocationModel, LocationScaleModel, LogRange,
    MeanConstraint, MeanModel, PowerScale, ScaleModel, TargetTransform, WeightedLearner,
};

#[derive(Message)]
pub(crate) struct LocationScaleModelProto {
    #[prost(message, optional, tag = 1)]
    pub transform: Option<TargetTransformProto>,
    #[prost(message, optional, tag = 2)]
    pub location: Option<LocationModelProto>,
    /// The bins of the predicted location, as a feature of the forests.
    #[prost(message, optional, tag = 3)]
    pub location_feature: Option<FeatureProto>,
    #[prost(double, optional, tag = 4)]
    pub mean_abs_residual: Option<f64>,
    /// Absent if the residuals' scale is the same for all rows.
    #[prost(message, optional, tag = 5)]
    pub scale: Option<ScaleModelProto>,
    /// The fraction of `overfit_ratio` by which averaging the folds lowers the squared error.
    #[prost(double, optional, tag = 6)]
    pub averaging_gain: Option<f64>,
    /// The bound on the magnitude of the scale model's output.
    #[prost(double, optional, tag = 7)]
    pub max_log_scale: Option<f64>,
    #[prost(oneof = "StandardizationProto", tags = "8, 9, 10, 11")]
    pub standardization: Option<StandardizationProto>,
    #[prost(message, optional, tag = 12)]
    pub hurdle: Option<HurdleModelProto>,
    /// Absent if the mean is whatever the forests imply.
    #[prost(message, optional, tag = 13)]
    pub constraint: Option<MeanConstraintProto>,
    /// Absent without monotonic constraints.
    #[prost(message, optional, tag = 20)]
    pub power_scale: Option<PowerScaleProto>,
}

#[derive(Message)]
pub(crate) struct LocationModelProto {
    /// Starting from 0, each learner in turn applies `score += weight · (output − score)`.
    #[prost(message, repeated, tag = 1)]
    pub learners: Vec<WeightedLearnerProto>,
    #[prost(double, optional, tag = 2)]
    pub overfit_ratio: Option<f64>,
    /// If present, the score is this model's plus `residual_scale` times that of the learners.
    #[prost(message, optional, tag = 3)]
    pub linear: Option<LinearModelProto>,
    #[prost(double, optional, tag = 4)]
    pub residual_scale: Option<f64>,
}

/// One ensemble for each fold; their scores are averaged.
#[derive(Message)]
pub(crate) struct FoldEnsemblesProto {
    #[prost(message, repeated, tag = 1)]
    pub ensembles: Vec<TreeEnsembleProto>,
}

#[derive(Message)]
pub(crate) struct ScaleModelProto {
    #[prost(message, optional, tag = 1)]
    pub ensembles: Option<FoldEnsemblesProto>,
    /// The bins of the predicted log scale, as a feature of the forests.
    #[prost(message, optional, tag = 2)]
    pub feature: Option<FeatureProto>,
    /// Added to the ensembles' score.
    #[prost(message, optional, tag = 3)]
    pub linear: Option<LinearModelProto>,
    /// The log scale is `intercept + slope · score`. They are 0 and 1 if absent.
    #[prost(double, optional, tag = 4)]
    pub intercept: Option<f64>,
    #[prost(double, optional, tag = 5)]
    pub slope: Option<f64>,
    /// Applied in order to the ensembles' score, as in [`LocationModelProto`].
    #[prost(message, repeated, tag = 6)]
    pub learners: Vec<WeightedLearnerProto>,
}

#[derive(Message)]
pub(crate) struct ClassScoreModelProto {
    #[prost(message, optional, tag = 1)]
    pub ensembles: Option<FoldEnsemblesProto>,
    #[prost(uint32, tag = 2)]
    pub class_count: u32,
    /// The bins of the first few classes' probabilities, as features of the forest.
    #[prost(message, repeated, tag = 3)]
    pub derived_features: Vec<FeatureProto>,
    /// The softmax raises each score to at least the row's maximum minus this.
    #[prost(double, optional, tag = 4)]
    pub log_range: Option<f64>,
    /// Applied in order to the ensembles' score, as in [`LocationModelProto`].
    #[prost(message, repeated, tag = 5)]
    pub learners: Vec<WeightedLearnerProto>,
}

impl ProtoConvert for LocationScaleModel {
    type Proto = LocationScaleModelProto;

    fn to_proto(&self) -> LocationScaleModelProto {
        LocationScaleModelProto {
            transform: Some(self.mean.transform.to_proto()),
            location: Some(self.mean.location.to_proto()),
            hurdle: self.mean.hurdle.as_ref().map(HurdleModel::to_proto),
            constraint: self.mean.constraint.as_ref().map(MeanConstraint::to_proto),
            power_scale: self.mean.power_scale.as_ref().map(PowerScale::to_proto),
            location_feature: Some(self.location_feature.to_proto()),
            mean_abs_residual: Some(self.mean_abs_residual),
            scale: self.scale.as_ref().map(ScaleModel::to_proto),
            averaging_gain: Some(self.averaging_gain),
            max_log_scale: Some(self.max_log_scale),
            standardization: Some(encode_standardization(self.standardization)),
        }
    }

    fn from_proto(proto: LocationScaleModelProto) -> Result<Self> {
        let mean = MeanModel {
            hurdle: HurdleModel::from_optional(proto.hurdle)?,
            constraint: MeanConstraint::from_optional(proto.constraint)?,
            power_scale: PowerScale::from_optional(proto.power_scale)?,
            transform: TargetTransform::from_required(
                proto.transform,
                "LocationScaleModel.transform",
            )?,
            location: LocationModel::from_required(proto.location, "LocationScaleModel.location")?,
        };
        Ok(Self {
            mean,
            location_feature: Feature::from_required(
                proto.location_feature,
                "LocationScaleModel.location_feature",
            )?,
            standardization: decode_standardization(proto.standardization)?,
            mean_abs_residual: require_field(
                proto.mean_abs_residual,
                "LocationScaleModel.mean_abs_residual",
            )?,
            scale: ScaleModel::from_optional(proto.scale)?,
            averaging_gain: require_field(
                proto.averaging_gain,
                "LocationScaleModel.averaging_gain",
            )?,
            max_log_scale: require_field(proto.max_log_scale, "LocationScaleModel.max_log_scale")?,
        })
    }
}

impl ProtoConvert for LocationModel {
    type Proto = LocationModelProto;

    fn to_proto(&self) -> LocationModelProto {
        let boosted = BaseLearnerProto::Boosted(self.ensembles.to_proto());
        let mut learners = vec![WeightedLearnerProto::new(1.0, boosted)];
        learners.extend(self.learners.iter().map(WeightedLearner::to_proto));
        LocationModelProto {
            learners,
            overfit_ratio: Some(self.overfit_ratio),
            linear: self.linear.as_ref().map(LinearModel::to_proto),
            residual_scale: self.linear.as_ref().map(|_| self.residual_scale),
        }
    }

    fn from_proto(proto: LocationModelProto) -> Result<Self> {
        let mut learners = proto.learners.into_iter();
        let ensembles = match require_field(learners.next(), "LocationModel.learners")?
            .into_parts()?
        {
            (1.0, BaseLearnerProto::Boosted(boosted)) => FoldEnsembles::from_proto(boosted)?,
            _ => return Err(build_unsupported_error("a first learner other than boosted trees")),
        };
        let learners = WeightedLearner::from_repeated(learners.collect())?;
        let overfit_ratio = require_field(proto.overfit_ratio, "LocationModel.overfit_ratio")?;
        let linear = LinearModel::from_optional(proto.linear)?;
        let residual_scale = match linear {
            Some(_) => require_field(proto.residual_scale, "LocationModel.residual_scale")?,
            None => 1.0,
        };
        Ok(Self { linear, residual_scale, ensembles, learners, overfit_ratio })
    }
}

impl ProtoConvert for FoldEnsembles {
    type Proto = FoldEnsemblesProto;

    fn to_proto(&self) -> FoldEnsemblesProto {
        FoldEnsemblesProto { ensembles: self.0.iter().map(TreeEnsemble::to_proto).collect() }
    }

    fn from_proto(proto: FoldEnsemblesProto) -> Result<Self> {
        Ok(Self(TreeEnsemble::from_repeated(proto.ensembles)?))
    }
}

impl ProtoConvert for ScaleModel {
    type Proto = ScaleModelProto;

    fn to_proto(&self) -> ScaleModelProto {
        ScaleModelProto {
            ensembles: Some(self.ensembles.to_proto()),
            feature: Some(self.feature.to_proto()),
            linear: self.linear.as_ref().map(LinearModel::to_proto),
            intercept: Some(self.calibration[0]),
            slope: Some(self.calibration[1]),
            learners: self.learners.iter().map(WeightedLearner::to_proto).collect(),
        }
    }

    fn from_proto(proto: ScaleModelProto) -> Result<Self> {
        Ok(Self {
            ensembles: FoldEnsembles::from_required(proto.ensembles, "ScaleModel.ensembles")?,
            feature: Feature::from_required(proto.feature, "ScaleModel.feature")?,
            linear: LinearModel::from_optional(proto.linear)?,
            learners: WeightedLearner::from_repeated(proto.learners)?,
            calibration: [proto.intercept.unwrap_or(0.0), proto.slope.unwrap_or(1.0)],
        })
    }
}

impl ProtoConvert for ClassScoreModel {
    type Proto = ClassScoreModelProto;

    fn to_proto(&self) -> ClassScoreModelProto {
        ClassScoreModelProto {
            ensembles: Some(self.ensembles.to_proto()),
            class_count: self.class_count as u32,
            derived_features: self.derived_features.iter().map(Feature::to_proto).collect(),
            log_range: Some(self.log_range.0),
            learners: self.learners.iter().map(WeightedLearner::to_proto).collect(),
        }
    }

    fn from_proto(proto: ClassScoreModelProto) -> Result<Self> {
        Ok(Self {
            ensembles: FoldEnsembles::from_required(proto.ensembles, "ClassScoreModel.ensembles")?,
            learners: WeightedLearner::from_repeated(proto.learners)?,
            class_count: proto.class_count as usize,
            derived_features: Feature::from_repeated(proto.derived_features)?,
            log_range: LogRange(require_field(proto.log_range, "ClassScoreModel.log_range")?),
        })
    }
}
