//! Migrates partition regressors and classifiers.

use super::{LOG_RANGE, Migrate};
use crate::Result;
use crate::persist::v1::{
    ForestComponentV1, ImportancesV1, PartitionClassifierV1, PartitionRegressorV1, ScoreBlendV1,
};
use crate::persist::v2::{
    ForestComponentProto, ImportancesProto, PartitionClassifierProto, PartitionRegressorProto,
    ScoreBlendProto,
};

impl Migrate for PartitionRegressorV1 {
    type Proto = PartitionRegressorProto;

    fn migrate(self) -> Result<PartitionRegressorProto> {
        Ok(PartitionRegressorProto {
            binning: Some(self.binning.migrate()?),
            exposure_column: self.exposure_column,
            support: Some(self.support.migrate()?),
            location_scale: self.location_scale.migrate()?,
            components: self.components.migrate()?,
            importances: Some(self.importances.migrate()?),
            calibration_scores: self.calibration_scores,
            ..Default::default()
        })
    }
}

impl Migrate for ForestComponentV1 {
    type Proto = ForestComponentProto;

    fn migrate(self) -> Result<ForestComponentProto> {
        Ok(ForestComponentProto {
            centered: self.centered,
            outcome_bins: Some(self.outcome_bins.migrate()?),
            forest: Some(self.forest.migrate()?),
            smoothing: Some(self.smoothing),
            weight: Some(self.weight),
            min_feature_gain: Some(self.auto_min_gains[0]),
            min_outcome_gain: Some(self.auto_min_gains[1]),
            deviation_limit: None,
            mean_tilt: None,
            diffusion: None,
            sharpening: None,
        })
    }
}

impl Migrate for PartitionClassifierV1 {
    type Proto = PartitionClassifierProto;

    fn migrate(self) -> Result<PartitionClassifierProto> {
        Ok(PartitionClassifierProto {
            binning: Some(self.binning.migrate()?),
            class_scores: self.class_scores.migrate()?,
            forest: Some(self.forest.migrate()?),
            smoothing: Some(self.smoothing),
            blend: self.blend.migrate()?,
            importances: Some(self.importances.migrate()?),
            ..Default::default()
        })
    }
}

impl Migrate for ScoreBlendV1 {
    type Proto = ScoreBlendProto;

    fn migrate(self) -> Result<ScoreBlendProto> {
        Ok(ScoreBlendProto {
            score_weight: Some(self.score_weight),
            forest_weight: Some(self.forest_weight),
            intercepts: vec![],
            log_range: Some(LOG_RANGE),
        })
    }
}

impl Migrate for ImportancesV1 {
    type Proto = ImportancesProto;

    fn migrate(self) -> Result<ImportancesProto> {
        Ok(ImportancesProto { overall: self.overall, location: self.location, shape: self.shape })
    }
}
