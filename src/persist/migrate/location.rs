//! Migrates the models of location, scale and class scores.

use super::{AVERAGING_GAIN, LAYER_WIDTH, LOG_RANGE, MAX_LOG_SCALE, Migrate};
use crate::Result;
use crate::base::error::bail;
use crate::persist::v1::{
    ClassScoreModelV1, FoldEnsemblesV1, InputEncoderV1, LocationModelV1, LocationScaleModelV1,
    MlpEnsembleV1, MlpV1, ScaleModelV1, StandardizationV1, TargetTransformV1,
};
use crate::persist::v2::{
    BaseLearnerProto, BoundScaleProto, ClassScoreModelProto, FeatureEncodingProto,
    FoldEnsemblesProto, InputEncoderProto, LocationModelProto, LocationScaleModelProto,
    MlpEnsembleProto, MlpProto, NonlinearityProto, ScaleModelProto, StandardizationProto,
    TargetTransformProto, WeightedLearnerProto,
};

impl Migrate for LocationScaleModelV1 {
    type Proto = LocationScaleModelProto;

    fn migrate(self) -> Result<LocationScaleModelProto> {
        let standardization = match self.standardization {
            StandardizationV1::LocationScale => StandardizationProto::LocationScale(()),
            StandardizationV1::FromLowerBound { bound, min_scale } => {
                StandardizationProto::FromLowerBound(BoundScaleProto::new(bound, min_scale))
            }
            StandardizationV1::AboveAtom { bound, scale } => {
                StandardizationProto::AboveAtom(BoundScaleProto::new(bound, scale))
            }
        };
        Ok(LocationScaleModelProto {
            transform: Some(self.transform.migrate()?),
            location: Some(self.location.migrate()?),
            location_feature: Some(self.location_feature.migrate()?),
            mean_abs_residual: Some(self.mean_abs_residual),
            scale: self.scale.migrate()?,
            averaging_gain: Some(AVERAGING_GAIN),
            max_log_scale: Some(MAX_LOG_SCALE),
            standardization: Some(standardization),
            hurdle: None,
            constraint: None,
            power_scale: None,
        })
    }
}

impl Migrate for TargetTransformV1 {
    type Proto = TargetTransformProto;

    fn migrate(self) -> Result<TargetTransformProto> {
        Ok(TargetTransformProto {
            low: Some(self.low),
            range: Some(self.range),
            mean: Some(self.mean),
            std_dev: Some(self.std_dev),
            nonlinearity: self.sqrt_offset.map(NonlinearityProto::SqrtOffset),
        })
    }
}

impl Migrate for LocationModelV1 {
    type Proto = LocationModelProto;

    fn migrate(self) -> Result<LocationModelProto> {
        let boosted = BaseLearnerProto::Boosted(self.ensembles.migrate()?);
        let mut learners = vec![WeightedLearnerProto::new(1.0, boosted)];
        if let Some((mlp, weight)) = self.mlp {
            learners.push(WeightedLearnerProto::new(weight, BaseLearnerProto::Mlp(mlp.migrate()?)));
        }
        Ok(LocationModelProto {
            learners,
            overfit_ratio: Some(self.overfit_ratio),
            linear: None,
            residual_scale: None,
        })
    }
}

impl Migrate for FoldEnsemblesV1 {
    type Proto = FoldEnsemblesProto;

    fn migrate(self) -> Result<FoldEnsemblesProto> {
        Ok(FoldEnsemblesProto { ensembles: self.0.migrate()? })
    }
}

impl Migrate for ScaleModelV1 {
    type Proto = ScaleModelProto;

    fn migrate(self) -> Result<ScaleModelProto> {
        Ok(ScaleModelProto {
            ensembles: Some(self.ensembles.migrate()?),
            feature: Some(self.feature.migrate()?),
            linear: None,
            intercept: None,
            slope: None,
            learners: vec![],
        })
    }
}

impl Migrate for ClassScoreModelV1 {
    type Proto = ClassScoreModelProto;

    fn migrate(self) -> Result<ClassScoreModelProto> {
        Ok(ClassScoreModelProto {
            ensembles: Some(self.ensembles.migrate()?),
            class_count: self.class_count,
            derived_features: self.derived_features.migrate()?,
            log_range: Some(LOG_RANGE),
            learners: vec![],
        })
    }
}

impl Migrate for MlpEnsembleV1 {
    type Proto = MlpEnsembleProto;

    fn migrate(self) -> Result<MlpEnsembleProto> {
        Ok(MlpEnsembleProto {
            encoder: Some(self.encoder.migrate()?),
            networks: self.networks.migrate()?,
        })
    }
}

impl Migrate for InputEncoderV1 {
    type Proto = InputEncoderProto;

    fn migrate(self) -> Result<InputEncoderProto> {
        let features = self.features.into_iter().map(|(feature, inputs)| FeatureEncodingProto {
            feature,
            input_indices: inputs.iter().map(|input| input.index.into()).collect(),
            input_values: inputs.iter().map(|input| input.value).collect(),
        });
        Ok(InputEncoderProto { features: features.collect(), input_count: self.input_count })
    }
}

impl Migrate for MlpV1 {
    type Proto = MlpProto;

    fn migrate(self) -> Result<MlpProto> {
        let (second_weights, rest) = self.0.split_at_checked(LAYER_WIDTH).unwrap_or_default();
        let [first_bias, second_bias, output, shortcut, first_weights @ ..] = rest else {
            bail!(Format, "an MLP has only {} rows of weights", self.0.len());
        };
        Ok(MlpProto {
            layer_width: Some(LAYER_WIDTH as u32),
            first_weights: first_weights.as_flattened().to_vec(),
            first_bias: first_bias.to_vec(),
            second_weights: second_weights.as_flattened().to_vec(),
            second_bias: second_bias.to_vec(),
            output_weights: output.to_vec(),
            shortcut_weights: shortcut.to_vec(),
            is_smooth: false,
        })
    }
}
