//! Migrates boosted models.

use super::tree::append_structure;
use super::{Migrate, validate_count};
use crate::Result;
use crate::persist::v1::{
    BoostedModelV1, BoostingClassifierV1, BoostingRegressorV1, LinkV1, TreeEnsembleV1,
};
use crate::persist::v2::{
    BoostedModelProto, BoostingClassifierProto, BoostingRegressorProto, LinkProto,
    TreeEnsembleProto, TreeStructuresProto, push_double,
};

impl Migrate for BoostingRegressorV1 {
    type Proto = BoostingRegressorProto;

    fn migrate(self) -> Result<BoostingRegressorProto> {
        Ok(BoostingRegressorProto { model: Some(self.0.migrate()?) })
    }
}

impl Migrate for BoostingClassifierV1 {
    type Proto = BoostingClassifierProto;

    fn migrate(self) -> Result<BoostingClassifierProto> {
        Ok(BoostingClassifierProto {
            model: Some(self.model.migrate()?),
            class_count: self.class_count,
        })
    }
}

impl Migrate for BoostedModelV1 {
    type Proto = BoostedModelProto;

    fn migrate(self) -> Result<BoostedModelProto> {
        let link = match self.link {
            LinkV1::Identity => LinkProto::Identity,
            LinkV1::Log => LinkProto::Log,
            LinkV1::Logit => LinkProto::Logit,
        };
        Ok(BoostedModelProto {
            binning: Some(self.binning.migrate()?),
            ensemble: Some(self.ensemble.migrate()?),
            link: link.into(),
            outcome_scale: Some(self.outcome_scale),
            exposure_column: self.exposure_column,
            offset_column: None,
            aft_scale: None,
            dependences: vec![],
            importances: self.importances,
            train_losses: self.train_losses,
            validation_losses: self.validation_losses,
        })
    }
}

impl Migrate for TreeEnsembleV1 {
    type Proto = TreeEnsembleProto;

    fn migrate(self) -> Result<TreeEnsembleProto> {
        let (mut structures, mut leaf_values) = (TreeStructuresProto::default(), vec![]);
        for tree in self.trees {
            let leaf_count = append_structure(&mut structures, tree.structure);
            validate_count("leaf values", tree.leaf_values.len(), leaf_count)?;
            tree.leaf_values.iter().for_each(|&value| push_double(&mut leaf_values, value));
        }
        Ok(TreeEnsembleProto {
            base_scores: self.base_scores,
            structures: Some(structures),
            leaf_values,
        })
    }
}
