//! Messages for partition regressors and classifiers.

use std::sync::{Arc, OnceLock};

use prost::Message;

use super::convert::{ProtoConvert, require_field};
use super::novelty::{NoveltyProto, decode_novelty, encode_novelty};
use super::spline::LinearSplineProto;
use super::{
    BinningProto, ClassScoreModelProto, DensityForestProto, DriftProto, LocationScaleModelProto,
    OutcomeBinsProto, SupportProto,
};
use crate::Result;
use crate::data::Binning;
use crate::density::DensityForest;
use crate::distribution::Support;
use crate::location::{ClassScoreModel, LocationScaleModel, LogRange};
use crate::outcome::OutcomeBins;
use crate::partition::{
    Drift, ForestComponent, Importances, LinearSpline, PartitionClassifier, PartitionRegressor,
    ScoreBlend,
};

#[derive(Message)]
pub(crate) struct PartitionRegressorProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    #[prost(uint32, optional, tag = 2)]
    pub exposure_column: Option<u32>,
    #[prost(message, optional, tag = 3)]
    pub support: Option<SupportProto>,
    /// Absent if the model is not centered.
    #[prost(message, optional, tag = 4)]
    pub location_scale: Option<LocationScaleModelProto>,
    #[prost(message, repeated, tag = 5)]
    pub components: Vec<ForestComponentProto>,
    #[prost(message, optional, tag = 6)]
    pub importances: Option<ImportancesProto>,
    /// Sorted conformal scores; empty if the model is not calibrated. A negative score is minus
    /// the outcome's distance from the interval of depth 1e-6.
    #[prost(double, repeated, tag = 7)]
    pub calibration_scores: Vec<f64>,
    #[prost(uint32, optional, tag = 8)]
    pub offset_column: Option<u32>,
    #[prost(message, optional, tag = 9)]
    pub novelty: Option<NoveltyProto<Self>>,
    #[prost(message, optional, tag = 10)]
    pub drift: Option<DriftProto>,
}

/// One forest of a regressor's mixture.
#[derive(Message)]
pub(crate) struct ForestComponentProto {
    /// Whether the forest models the standardized outcome.
    #[prost(bool, tag = 1)]
    pub centered: bool,
    #[prost(message, optional, tag = 2)]
    pub outcome_bins: Option<OutcomeBinsProto>,
    #[prost(message, optional, tag = 3)]
    pub forest: Option<DensityForestProto>,
    #[prost(double, optional, tag = 4)]
    pub smoothing: Option<f64>,
    #[prost(double, optional, tag = 5)]
    pub weight: Option<f64>,
    /// The default gain, in nats, that a split on a feature needs.
    #[prost(double, optional, tag = 6)]
    pub min_feature_gain: Option<f64>,
    /// The same for a split on the outcome.
    #[prost(double, optional, tag = 7)]
    pub min_outcome_gain: Option<f64>,
    /// The deviation past which masses are damped; absent if they are not.
    #[prost(double, optional, tag = 8)]
    pub deviation_limit: Option<f64>,
    /// The tilt's exponent by log E[√y]; absent if masses are not tilted.
    #[prost(message, optional, tag = 10)]
    pub mean_tilt: Option<LinearSplineProto>,
    /// The diffusion time; absent if masses are not diffused.
    #[prost(double, optional, tag = 11)]
    pub diffusion: Option<f64>,
    /// The sharpening by the log of the interquartile range; absent if masses are not sharpened.
    #[prost(message, optional, tag = 12)]
    pub sharpening: Option<LinearSplineProto>,
}

#[derive(Message)]
pub(crate) struct PartitionClassifierProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    /// Absent if the model is not centered.
    #[prost(message, optional, tag = 2)]
    pub class_scores: Option<ClassScoreModelProto>,
    #[prost(message, optional, tag = 3)]
    pub forest: Option<DensityForestProto>,
    #[prost(double, optional, tag = 4)]
    pub smoothing: Option<f64>,
    /// Absent if the forest's probabilities are used alone.
    #[prost(message, optional, tag = 5)]
    pub blend: Option<ScoreBlendProto>,
    #[prost(message, optional, tag = 6)]
    pub importances: Option<ImportancesProto>,
    #[prost(message, optional, tag = 7)]
    pub novelty: Option<NoveltyProto<Self>>,
}

/// `p ∝ exp(score_weight · score + intercept) · forest_probability^forest_weight`.
#[derive(Message)]
pub(crate) struct ScoreBlendProto {
    #[prost(double, optional, tag = 1)]
    pub score_weight: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub forest_weight: Option<f64>,
    /// Log probabilities are raised to at least minus this.
    #[prost(double, optional, tag = 3)]
    pub log_range: Option<f64>,
    /// One for each class, or none if all are 0.
    #[prost(double, repeated, tag = 4)]
    pub intercepts: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct ImportancesProto {
    #[prost(double, repeated, tag = 1)]
    pub overall: Vec<f64>,
    #[prost(double, repeated, tag = 2)]
    pub location: Vec<f64>,
    #[prost(double, repeated, tag = 3)]
    pub shape: Vec<f64>,
}

impl ProtoConvert for PartitionRegressor {
    type Proto = PartitionRegressorProto;

    fn to_proto(&self) -> PartitionRegressorProto {
        PartitionRegressorProto {
            binning: Some(self.binning.to_proto()),
            exposure_column: self.exposure.map(|column| column as u32),
            offset_column: self.offset.map(|column| column as u32),
            support: Some(self.support.to_proto()),
            location_scale: self.location_scale.as_ref().map(LocationScaleModel::to_proto),
            components: self.components.iter().map(ForestComponent::to_proto).collect(),
            importances: Some(self.importances.to_proto()),
            calibration_scores: self.calibration_scores.clone(),
            novelty: encode_novelty(&self.novelty),
            drift: self.drift.as_ref().map(Drift::to_proto),
        }
    }

    fn from_proto(proto: PartitionRegressorProto) -> Result<Self> {
        Ok(Self {
            binning: Binning::from_required(proto.binning, "PartitionRegressor.binning")?,
            exposure: proto.exposure_column.map(|column| column as usize),
            offset: proto.offset_column.map(|column| column as usize),
            support: Arc::new(Support::from_required(proto.support, "PartitionRegressor.support")?),
            location_scale: LocationScaleModel::from_optional(proto.location_scale)?,
            components: ForestComponent::from_repeated(proto.components)?,
            importances: Importances::from_required(
                proto.importances,
                "PartitionRegressor.importances",
            )?,
            calibration_scores: proto.calibration_scores,
            novelty: decode_novelty(proto.novelty)?,
            drift: Drift::from_optional(proto.drift)?,
        })
    }
}

impl ProtoConvert for ForestComponent {
    type Proto = ForestComponentProto;

    fn to_proto(&self) -> ForestComponentProto {
        let [min_feature_gain, min_outcome_gain] = self.auto_min_gains.map(Some);
        ForestComponentProto {
            centered: self.centered,
            outcome_bins: Some(self.outcome_bins.to_proto()),
            forest: Some(self.forest.to_proto()),
            smoothing: Some(self.smoothing),
            weight: Some(self.weight),
            min_feature_gain,
            min_outcome_gain,
            deviation_limit: self.deviation_limit,
            mean_tilt: self.mean_tilt.as_ref().map(LinearSpline::to_proto),
            diffusion: self.diffusion,
            sharpening: self.sharpening.as_ref().map(LinearSpline::to_proto),
        }
    }

    fn from_proto(proto: ForestComponentProto) -> Result<Self> {
        let mut component = Self::new(
            proto.centered,
            OutcomeBins::from_required(proto.outcome_bins, "ForestComponent.outcome_bins")?,
            DensityForest::from_required(proto.forest, "ForestComponent.forest")?,
            require_field(proto.smoothing, "ForestComponent.smoothing")?,
            require_field(proto.weight, "ForestComponent.weight")?,
        );
        component.auto_min_gains = [
            require_field(proto.min_feature_gain, "ForestComponent.min_feature_gain")?,
            require_field(proto.min_outcome_gain, "ForestComponent.min_outcome_gain")?,
        ];
        component.deviation_limit = proto.deviation_limit;
        component.mean_tilt = LinearSpline::from_optional(proto.mean_tilt)?;
        component.diffusion = proto.diffusion;
        component.sharpening = LinearSpline::from_optional(proto.sharpening)?;
        Ok(component)
    }
}

impl ProtoConvert for PartitionClassifier {
    type Proto = PartitionClassifierProto;

    fn to_proto(&self) -> PartitionClassifierProto {
        PartitionClassifierProto {
            binning: Some(self.binning.to_proto()),
            class_scores: self.class_scores.as_ref().map(ClassScoreModel::to_proto),
            forest: Some(self.forest.to_proto()),
            smoothing: Some(self.smoothing),
            blend: self.blend.as_ref().map(ScoreBlend::to_proto),
            novelty: encode_novelty(&self.novelty),
            importances: Some(self.importances.to_proto()),
        }
    }

    fn from_proto(proto: PartitionClassifierProto) -> Result<Self> {
        Ok(Self {
            binning: Binning::from_required(proto.binning, "PartitionClassifier.binning")?,
            class_scores: ClassScoreModel::from_optional(proto.class_scores)?,
            forest: DensityForest::from_required(proto.forest, "PartitionClassifier.forest")?,
            smoothing: require_field(proto.smoothing, "PartitionClassifier.smoothing")?,
            blend: ScoreBlend::from_optional(proto.blend)?,
            importances: Importances::from_required(
                proto.importances,
                "PartitionClassifier.importances",
            )?,
            novelty: decode_novelty(proto.novelty)?,
            density_table: OnceLock::new(),
            sorted_table: OnceLock::new(),
            encoding_plan: OnceLock::new(),
        })
    }
}

impl ProtoConvert for ScoreBlend {
    type Proto = ScoreBlendProto;

    fn to_proto(&self) -> ScoreBlendProto {
        ScoreBlendProto {
            score_weight: Some(self.score_weight),
            forest_weight: Some(self.forest_weight),
            log_range: Some(self.log_range.0),
            intercepts: self.intercepts.clone(),
        }
    }

    fn from_proto(proto: ScoreBlendProto) -> Result<Self> {
        Ok(Self {
            score_weight: require_field(proto.score_weight, "ScoreBlend.score_weight")?,
            forest_weight: require_field(proto.forest_weight, "ScoreBlend.forest_weight")?,
            log_range: LogRange(require_field(proto.log_range, "ScoreBlend.log_range")?),
            intercepts: proto.intercepts,
        })
    }
}

impl ProtoConvert for Importances {
    type Proto = ImportancesProto;

    fn to_proto(&self) -> ImportancesProto {
        let Self { overall, location, shape } = self.clone();
        ImportancesProto { overall, location, shape }
    }

    fn from_proto(proto: ImportancesProto) -> Result<Self> {
        let ImportancesProto { overall, location, shape } = proto;
        Ok(Self { overall, location, shape })
    }
}
