//! Messages for the learners that are blended into a score.

use prost::{Message, Oneof};

use super::convert::{ProtoConvert, build_unsupported_error, require_field};
use super::{FoldEnsemblesProto, GaussianProcessProto, LinearModelProto, MlpEnsembleProto};
use crate::Result;
use crate::learners::gaussian_process::GaussianProcess;
use crate::learners::linear::LinearModel;
use crate::location::{BaseLearner, MlpEnsemble, WeightedLearner};

#[derive(Message)]
pub(crate) struct WeightedLearnerProto {
    #[prost(double, optional, tag = 1)]
    pub weight: Option<f64>,
    #[prost(oneof = "BaseLearnerProto", tags = "2, 3, 4, 5")]
    pub learner: Option<BaseLearnerProto>,
}

#[derive(Oneof)]
pub(crate) enum BaseLearnerProto {
    #[prost(message, tag = 2)]
    Boosted(FoldEnsemblesProto),
    #[prost(message, tag = 3)]
    Mlp(MlpEnsembleProto),
    #[prost(message, tag = 4)]
    Linear(LinearModelsProto),
    #[prost(message, tag = 5)]
    GaussianProcess(GaussianProcessProto),
}

/// One model for each output.
#[derive(Message)]
pub(crate) struct LinearModelsProto {
    #[prost(message, repeated, tag = 1)]
    pub models: Vec<LinearModelProto>,
}

impl WeightedLearnerProto {
    pub fn new(weight: f64, learner: BaseLearnerProto) -> Self {
        Self { weight: Some(weight), learner: Some(learner) }
    }

    pub(super) fn into_parts(self) -> Result<(f64, BaseLearnerProto)> {
        let weight = require_field(self.weight, "WeightedLearner.weight")?;
        Ok((weight, require_field(self.learner, "WeightedLearner.learner")?))
    }
}

impl ProtoConvert for WeightedLearner {
    type Proto = WeightedLearnerProto;

    fn to_proto(&self) -> WeightedLearnerProto {
        let learner = match &self.learner {
            BaseLearner::Mlp(mlp) => BaseLearnerProto::Mlp(mlp.to_proto()),
            BaseLearner::Linear(models) => BaseLearnerProto::Linear(LinearModelsProto {
                models: models.iter().map(LinearModel::to_proto).collect(),
            }),
            BaseLearner::GaussianProcess(model) => {
                BaseLearnerProto::GaussianProcess(model.to_proto())
            }
        };
        WeightedLearnerProto::new(self.weight, learner)
    }

    fn from_proto(proto: WeightedLearnerProto) -> Result<Self> {
        let (weight, learner) = proto.into_parts()?;
        let learner = match learner {
            BaseLearnerProto::Mlp(mlp) => BaseLearner::Mlp(MlpEnsemble::from_proto(mlp)?),
            BaseLearnerProto::Linear(linear) => {
                BaseLearner::Linear(LinearModel::from_repeated(linear.models)?)
            }
            BaseLearnerProto::GaussianProcess(model) => {
                BaseLearner::GaussianProcess(Box::new(GaussianProcess::from_proto(model)?))
            }
            BaseLearnerProto::Boosted(_) => {
                return Err(build_unsupported_error("boosted trees as a later learner"));
            }
        };
        Ok(Self { learner, weight })
    }
}
