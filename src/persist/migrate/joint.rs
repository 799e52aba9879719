//! Migrates joint models and joint distributions.

use super::{Migrate, OUT_OF_SUPPORT_PROBABILITY, validate_count};
use crate::Result;
use crate::persist::v1::{
    CopulaFactorV1, CopulaRowV1, CopulaV1, JointDistributionV1, JointMarginalV1, JointRegressorV1,
    OutcomeLayoutV1, OutcomeVariableV1, UnconditionalMarginalV1,
};
use crate::persist::v2::{
    CopulaFactorProto, CopulaProto, CopulaRowsProto, FactorDensityProto, GivenValuesProto,
    JointDistributionProto, JointMarginalProto, JointRegressorProto, MarginalModelProto,
    OutcomeLayoutProto, OutcomeVariableProto, PredictedOutcomeProto, SmoothedForestProto,
    UnconditionalMarginalProto,
};

impl Migrate for JointRegressorV1 {
    type Proto = JointRegressorProto;

    fn migrate(self) -> Result<JointRegressorProto> {
        Ok(JointRegressorProto {
            binning: Some(self.binning.migrate()?),
            layout: Some(self.layout.migrate()?),
            marginals: self.marginals.migrate()?,
            copula: Some(self.copula.migrate()?),
            importances: Some(self.importances.migrate()?),
            seed: self.seed,
        })
    }
}

impl Migrate for OutcomeLayoutV1 {
    type Proto = OutcomeLayoutProto;

    fn migrate(self) -> Result<OutcomeLayoutProto> {
        Ok(OutcomeLayoutProto {
            variables: self.variables.migrate()?,
            conditioning_outcomes: self.conditioning_outcomes,
            unseen_class_probability: Some(OUT_OF_SUPPORT_PROBABILITY),
        })
    }
}

impl Migrate for OutcomeVariableV1 {
    type Proto = OutcomeVariableProto;

    fn migrate(self) -> Result<OutcomeVariableProto> {
        Ok(OutcomeVariableProto { name: self.name, labels: self.labels })
    }
}

impl Migrate for JointMarginalV1 {
    type Proto = JointMarginalProto;

    fn migrate(self) -> Result<JointMarginalProto> {
        let model = match self {
            Self::Regressor(model) => MarginalModelProto::Regressor(model.migrate()?.into()),
            Self::Classifier(model) => MarginalModelProto::Classifier(model.migrate()?.into()),
            Self::Unconditional(model) => {
                MarginalModelProto::Unconditional(model.migrate()?.into())
            }
        };
        Ok(JointMarginalProto { model: Some(model) })
    }
}

impl Migrate for UnconditionalMarginalV1 {
    type Proto = UnconditionalMarginalProto;

    fn migrate(self) -> Result<UnconditionalMarginalProto> {
        Ok(UnconditionalMarginalProto {
            distribution: Some(self.distribution.migrate()?),
            bin_bounds: self.bin_bounds.into_flattened(),
        })
    }
}

impl Migrate for CopulaV1 {
    type Proto = CopulaProto;

    fn migrate(self) -> Result<CopulaProto> {
        Ok(CopulaProto { factors: self.factors.migrate()? })
    }
}

impl Migrate for CopulaFactorV1 {
    type Proto = CopulaFactorProto;

    fn migrate(self) -> Result<CopulaFactorProto> {
        let density = FactorDensityProto::Forest(Box::new(SmoothedForestProto {
            forest: Some(self.forest.migrate()?),
            smoothing: Some(self.smoothing),
        }));
        Ok(CopulaFactorProto { outcomes: self.outcomes, density: Some(density) })
    }
}

impl Migrate for JointDistributionV1 {
    type Proto = JointDistributionProto;

    fn migrate(self) -> Result<JointDistributionProto> {
        validate_count("lists of given values", self.given_values.len(), self.marginals.len())?;
        let outcomes = std::iter::zip(self.marginals.migrate()?, self.given_values).map(
            |(marginals, given)| PredictedOutcomeProto {
                marginals,
                given: given.map(|values| GivenValuesProto { values }),
            },
        );
        Ok(JointDistributionProto {
            layout: Some(self.layout.migrate()?),
            outcomes: outcomes.collect(),
            copulas: self.copulas.migrate()?,
            copula_rows: Some(migrate_rows(&self.copula_rows)?),
        })
    }
}

fn migrate_rows(rows: &[CopulaRowV1]) -> Result<CopulaRowsProto> {
    let mut proto = CopulaRowsProto::default();
    for row in rows {
        validate_count("feature bins", row.feature_bins.len(), rows[0].feature_bins.len())?;
        let masks = row.in_bag_trees.iter().map(|mask| &mask.0[..]);
        proto.push_row(row.copula_index, &row.feature_bins, masks);
    }
    Ok(proto)
}
