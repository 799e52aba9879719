//! Messages for joint models.

use std::sync::Arc;

use prost::{Message, Oneof};

use super::convert::{
    ProtoConvert, decode_arrays, decode_indices, encode_indices, require_constant, require_field,
};
use super::{
    BinningProto, DensityForestProto, DistributionProto, ImportancesProto,
    PartitionClassifierProto, PartitionRegressorProto,
};
use crate::Result;
use crate::data::Binning;
use crate::density::DensityForest;
use crate::distribution::Distribution;
use crate::joint::{
    Copula, CopulaFactor, ForestFactor, GaussianFactor, HERMITE_TERM_COUNT, JointMarginal,
    JointRegressor, MAX_BOX_PARTICLES, MAX_POINT_PARTICLES, MAX_SCORE, OutcomeLayout,
    OutcomeVariable, ScoreLattice, UnconditionalMarginal,
};
use crate::partition::marginal::MarginalModel;
use crate::partition::{Importances, PartitionClassifier, PartitionRegressor};

#[derive(Message)]
pub(crate) struct JointRegressorProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    #[prost(message, optional, tag = 2)]
    pub layout: Option<OutcomeLayoutProto>,
    /// One for each outcome.
    #[prost(message, repeated, tag = 3)]
    pub marginals: Vec<JointMarginalProto>,
    #[prost(message, optional, tag = 4)]
    pub copula: Option<CopulaProto>,
    #[prost(message, optional, tag = 5)]
    pub importances: Option<ImportancesProto>,
    #[prost(uint64, tag = 6)]
    pub seed: u64,
}

#[derive(Message)]
pub(crate) struct OutcomeLayoutProto {
    #[prost(message, repeated, tag = 1)]
    pub variables: Vec<OutcomeVariableProto>,
    /// The categorical outcomes that the others are conditioned on, in order.
    #[prost(uint32, repeated, tag = 2)]
    pub conditioning_outcomes: Vec<u32>,
    /// The probability assigned to a class that was not in the training data.
    #[prost(double, optional, tag = 3)]
    pub unseen_class_probability: Option<f64>,
}

#[derive(Message)]
pub(crate) struct OutcomeVariableProto {
    #[prost(string, tag = 1)]
    pub name: String,
    /// Empty for a numeric outcome.
    #[prost(string, repeated, tag = 2)]
    pub labels: Vec<String>,
}

#[derive(Message)]
pub(crate) struct JointMarginalProto {
    #[prost(oneof = "MarginalModelProto", tags = "1, 2, 3")]
    pub model: Option<MarginalModelProto>,
}

#[derive(Oneof)]
pub(crate) enum MarginalModelProto {
    #[prost(message, tag = 1)]
    Regressor(Box<PartitionRegressorProto>),
    #[prost(message, tag = 2)]
    Classifier(Box<PartitionClassifierProto>),
    #[prost(message, tag = 3)]
    Unconditional(Box<UnconditionalMarginalProto>),
}

#[derive(Message)]
pub(crate) struct UnconditionalMarginalProto {
    #[prost(message, optional, tag = 1)]
    pub distribution: Option<DistributionProto>,
    /// Each bin's minimum and maximum.
    #[prost(double, repeated, tag = 2)]
    pub bin_bounds: Vec<f64>,
}

/// A product of factors over disjoint sets of outcomes.
#[derive(Message)]
pub(crate) struct CopulaProto {
    #[prost(message, repeated, tag = 1)]
    pub factors: Vec<CopulaFactorProto>,
}

#[derive(Message)]
pub(crate) struct CopulaFactorProto {
    #[prost(uint32, repeated, tag = 1)]
    pub outcomes: Vec<u32>,
    #[prost(oneof = "FactorDensityProto", tags = "2, 3")]
    pub density: Option<FactorDensityProto>,
}

#[derive(Oneof)]
pub(crate) enum FactorDensityProto {
    #[prost(message, tag = 2)]
    Forest(Box<SmoothedForestProto>),
    #[prost(message, tag = 3)]
    Gaussian(GaussianCopulaProto),
}

#[derive(Message)]
pub(crate) struct GaussianCopulaProto {
    /// The matrix of all training rows, and then that without each fold.
    #[prost(message, repeated, tag = 1)]
    pub matrices: Vec<CorrelationMatrixProto>,
    #[prost(double, optional, tag = 2)]
    pub independence_weight: Option<f64>,
    /// The normal scores are the multiples of this that are within `max_score` of 0.
    #[prost(double, optional, tag = 3)]
    pub score_spacing: Option<f64>,
    #[prost(double, optional, tag = 4)]
    pub max_score: Option<f64>,
    #[prost(uint32, optional, tag = 5)]
    pub max_point_particles: Option<u32>,
    #[prost(uint32, optional, tag = 6)]
    pub max_box_particles: Option<u32>,
    #[prost(uint32, optional, tag = 7)]
    pub hermite_term_count: Option<u32>,
    /// Whether an unconditioned mean is that of the outcome's marginal, and not an integral.
    #[prost(bool, tag = 8)]
    pub uses_marginal_means: bool,
}

#[derive(Message)]
pub(crate) struct CorrelationMatrixProto {
    /// Row-major.
    #[prost(double, repeated, tag = 1)]
    pub values: Vec<f64>,
}

#[derive(Message)]
pub(crate) struct SmoothedForestProto {
    #[prost(message, optional, tag = 1)]
    pub forest: Option<DensityForestProto>,
    #[prost(double, optional, tag = 2)]
    pub smoothing: Option<f64>,
}

impl ProtoConvert for JointRegressor {
    type Proto = JointRegressorProto;

    fn to_proto(&self) -> JointRegressorProto {
        JointRegressorProto {
            binning: Some(self.binning.to_proto()),
            layout: Some(self.layout.to_proto()),
            marginals: self.marginals.iter().map(JointMarginal::to_proto).collect(),
            copula: Some(self.copula.to_proto()),
            importances: Some(self.importances.to_proto()),
            seed: self.seed,
        }
    }

    fn from_proto(proto: JointRegressorProto) -> Result<Self> {
        Ok(Self {
            binning: Binning::from_required(proto.binning, "JointRegressor.binning")?,
            layout: Arc::new(OutcomeLayout::from_required(proto.layout, "JointRegressor.layout")?),
            marginals: JointMarginal::from_repeated(proto.marginals)?,
            copula: Arc::new(Copula::from_required(proto.copula, "JointRegressor.copula")?),
            importances: Importances::from_required(
                proto.importances,
                "JointRegressor.importances",
            )?,
            seed: proto.seed,
        })
    }
}

impl ProtoConvert for OutcomeLayout {
    type Proto = OutcomeLayoutProto;

    fn to_proto(&self) -> OutcomeLayoutProto {
        let variables = self.variables.iter().cloned();
        OutcomeLayoutProto {
            variables: variables
                .map(|OutcomeVariable { name, labels }| OutcomeVariableProto { name, labels })
                .collect(),
            conditioning_outcomes: encode_indices(&self.conditioning_outcomes),
            unseen_class_probability: Some(self.unseen_class_probability),
        }
    }

    fn from_proto(proto: OutcomeLayoutProto) -> Result<Self> {
        let variables = proto.variables.into_iter();
        Ok(Self {
            variables: variables
                .map(|OutcomeVariableProto { name, labels }| OutcomeVariable { name, labels })
                .collect(),
            conditioning_outcomes: decode_indices(&proto.conditioning_outcomes),
            unseen_class_probability: require_field(
                proto.unseen_class_probability,
                "OutcomeLayout.unseen_class_probability",
            )?,
        })
    }
}

impl ProtoConvert for JointMarginal {
    type Proto = JointMarginalProto;

    fn to_proto(&self) -> JointMarginalProto {
        let model = match self {
            Self::Conditional(MarginalModel::Regressor(model)) => {
                MarginalModelProto::Regressor(model.to_proto().into())
            }
            Self::Conditional(MarginalModel::Classifier(model)) => {
                MarginalModelProto::Classifier(model.to_proto().into())
            }
            Self::Unconditional(model) => {
                MarginalModelProto::Unconditional(model.to_proto().into())
            }
        };
        JointMarginalProto { model: Some(model) }
    }

    fn from_proto(proto: JointMarginalProto) -> Result<Self> {
        Ok(match require_field(proto.model, "JointMarginal.model")? {
            MarginalModelProto::Regressor(model) => {
                let model = PartitionRegressor::from_proto(*model)?;
                Self::Conditional(MarginalModel::Regressor(model.into()))
            }
            MarginalModelProto::Classifier(model) => {
                let model = PartitionClassifier::from_proto(*model)?;
                Self::Conditional(MarginalModel::Classifier(model.into()))
            }
            MarginalModelProto::Unconditional(model) => {
                Self::Unconditional(UnconditionalMarginal::from_proto(*model)?)
            }
        })
    }
}

impl ProtoConvert for UnconditionalMarginal {
    type Proto = UnconditionalMarginalProto;

    fn to_proto(&self) -> UnconditionalMarginalProto {
        UnconditionalMarginalProto {
            distribution: Some(self.distribution.to_proto()),
            bin_bounds: self.bin_bounds.as_flattened().to_vec(),
        }
    }

    fn from_proto(proto: UnconditionalMarginalProto) -> Result<Self> {
        Ok(Self {
            distribution: Distribution::from_required(
                proto.distribution,
                "UnconditionalMarginal.distribution",
            )?,
            bin_bounds: decode_arrays(&proto.bin_bounds, "UnconditionalMarginal.bin_bounds")?,
        })
    }
}

impl ProtoConvert for Copula {
    type Proto = CopulaProto;

    fn to_proto(&self) -> CopulaProto {
        CopulaProto { factors: self.factors.iter().map(CopulaFactor::to_proto).collect() }
    }

    fn from_proto(proto: CopulaProto) -> Result<Self> {
        Ok(Self { factors: CopulaFactor::from_repeated(proto.factors)? })
    }
}

impl ProtoConvert for CopulaFactor {
    type Proto = CopulaFactorProto;

    fn to_proto(&self) -> CopulaFactorProto {
        let density = match self {
            Self::Forest(factor) => FactorDensityProto::Forest(Box::new(SmoothedForestProto {
                forest: Some(factor.forest.to_proto()),
                smoothing: Some(factor.smoothing),
            })),
            Self::Gaussian(factor) => FactorDensityProto::Gaussian(encode_gaussian(factor)),
        };
        CopulaFactorProto { outcomes: encode_indices(self.outcomes()), density: Some(density) }
    }

    fn from_proto(proto: CopulaFactorProto) -> Result<Self> {
        let outcomes = decode_indices(&proto.outcomes);
        Ok(match require_field(proto.density, "CopulaFactor.density")? {
            FactorDensityProto::Forest(density) => Self::Forest(Box::new(ForestFactor::new(
                outcomes,
                DensityForest::from_required(density.forest, "SmoothedForest.forest")?,
                require_field(density.smoothing, "SmoothedForest.smoothing")?,
            ))),
            FactorDensityProto::Gaussian(density) => {
                Self::Gaussian(decode_gaussian(density, outcomes)?)
            }
        })
    }
}

fn encode_gaussian(factor: &GaussianFactor) -> GaussianCopulaProto {
    let matrices = factor.correlations.iter().cloned();
    GaussianCopulaProto {
        matrices: matrices.map(|values| CorrelationMatrixProto { values }).collect(),
        independence_weight: Some(factor.independence_weight),
        score_spacing: Some(factor.lattice.spacing),
        max_score: Some(MAX_SCORE),
        max_point_particles: Some(MAX_POINT_PARTICLES as u32),
        max_box_particles: Some(MAX_BOX_PARTICLES as u32),
        hermite_term_count: Some(HERMITE_TERM_COUNT as u32),
        uses_marginal_means: factor.uses_marginal_means,
    }
}

fn decode_gaussian(proto: GaussianCopulaProto, outcomes: Vec<usize>) -> Result<GaussianFactor> {
    require_constant(proto.max_score, "GaussianCopula.max_score", MAX_SCORE)?;
    for (field, name, supported) in [
        (proto.max_point_particles, "GaussianCopula.max_point_particles", MAX_POINT_PARTICLES),
        (proto.max_box_particles, "GaussianCopula.max_box_particles", MAX_BOX_PARTICLES),
        (proto.hermite_term_count, "GaussianCopula.hermite_term_count", HERMITE_TERM_COUNT),
    ] {
        require_constant(field, name, supported as u32)?;
    }
    let spacing = require_field(proto.score_spacing, "GaussianCopula.score_spacing")?;
    Ok(GaussianFactor {
        outcomes,
        lattice: ScoreLattice::from_spacing(spacing)?,
        uses_marginal_means: proto.uses_marginal_means,
        correlations: proto.matrices.into_iter().map(|matrix| matrix.values).collect(),
        independence_weight: require_field(
            proto.independence_weight,
            "GaussianCopula.independence_weight",
        )?,
    })
}
