//! Messages for boosted models.

use prost::{Enumeration, Message};

use super::convert::{ProtoConvert, decode_enum, require_field};
use super::packed::{push_double, split_doubles};
use super::{BinningProto, DependenceProto, TreeStructuresProto};
use crate::Result;
use crate::boosting::{
    BoostedModel, BoostedTree, BoostingClassifier, BoostingRegressor, TreeEnsemble,
};
use crate::data::Binning;
use crate::data::TermColumns;
use crate::dependence::Dependence;
use crate::loss::Link;
use crate::tree::TreeStructure;

#[derive(Message)]
pub(crate) struct BoostingRegressorProto {
    #[prost(message, optional, tag = 1)]
    pub model: Option<BoostedModelProto>,
}

#[derive(Message)]
pub(crate) struct BoostingClassifierProto {
    #[prost(message, optional, tag = 1)]
    pub model: Option<BoostedModelProto>,
    #[prost(uint32, tag = 2)]
    pub class_count: u32,
}

#[derive(Message)]
pub(crate) struct BoostedModelProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    #[prost(message, optional, tag = 2)]
    pub ensemble: Option<TreeEnsembleProto>,
    #[prost(enumeration = "LinkProto", tag = 3)]
    pub link: i32,
    /// The factor from the inverse link's result to the outcome's units.
    #[prost(double, optional, tag = 4)]
    pub outcome_scale: Option<f64>,
    #[prost(uint32, optional, tag = 5)]
    pub exposure_column: Option<u32>,
    #[prost(double, repeated, tag = 6)]
    pub importances: Vec<f64>,
    #[prost(double, repeated, tag = 7)]
    pub train_losses: Vec<f64>,
    #[prost(double, repeated, tag = 8)]
    pub validation_losses: Vec<f64>,
    #[prost(uint32, optional, tag = 9)]
    pub offset_column: Option<u32>,
    #[prost(message, repeated, tag = 10)]
    pub dependences: Vec<DependenceProto>,
    /// Absent unless the loss is the accelerated failure time loss.
    #[prost(double, optional, tag = 11)]
    pub aft_scale: Option<f64>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub(crate) enum LinkProto {
    Identity = 0,
    Log = 1,
    Logit = 2,
}

#[derive(Message)]
pub(crate) struct TreeEnsembleProto {
    /// One for each output.
    #[prost(double, repeated, tag = 1)]
    pub base_scores: Vec<f64>,
    /// Round by round, one tree for each output.
    #[prost(message, optional, tag = 2)]
    pub structures: Option<TreeStructuresProto>,
    /// Tree by tree, in the order of leaf ids. Packed `double`.
    #[prost(bytes = "vec", tag = 3)]
    pub leaf_values: Vec<u8>,
}

impl ProtoConvert for BoostingRegressor {
    type Proto = BoostingRegressorProto;

    fn to_proto(&self) -> BoostingRegressorProto {
        BoostingRegressorProto { model: Some(self.model.to_proto()) }
    }

    fn from_proto(proto: BoostingRegressorProto) -> Result<Self> {
        Ok(Self { model: BoostedModel::from_required(proto.model, "BoostingRegressor.model")? })
    }
}

impl ProtoConvert for BoostingClassifier {
    type Proto = BoostingClassifierProto;

    fn to_proto(&self) -> BoostingClassifierProto {
        BoostingClassifierProto {
            model: Some(self.model.to_proto()),
            class_count: self.class_count as u32,
        }
    }

    fn from_proto(proto: BoostingClassifierProto) -> Result<Self> {
        Ok(Self {
            model: BoostedModel::from_required(proto.model, "BoostingClassifier.model")?,
            class_count: proto.class_count as usize,
        })
    }
}

impl ProtoConvert for BoostedModel {
    type Proto = BoostedModelProto;

    fn to_proto(&self) -> BoostedModelProto {
        let link = match self.link {
            Link::Identity => LinkProto::Identity,
            Link::Log => LinkProto::Log,
            Link::Logit => LinkProto::Logit,
        };
        BoostedModelProto {
            binning: Some(self.binning.to_proto()),
            ensemble: Some(self.ensemble.to_proto()),
            link: link.into(),
            outcome_scale: Some(self.outcome_scale),
            aft_scale: self.aft_scale,
            exposure_column: self.exposure_index().map(|column| column as u32),
            offset_column: self.offset_index().map(|column| column as u32),
            importances: self.importances.clone(),
            dependences: self.dependences.iter().map(Dependence::to_proto).collect(),
            train_losses: self.train_losses.clone(),
            validation_losses: self.validation_losses.clone(),
        }
    }

    fn from_proto(proto: BoostedModelProto) -> Result<Self> {
        let link = match decode_enum(proto.link, "BoostedModel.link")? {
            LinkProto::Identity => Link::Identity,
            LinkProto::Log => Link::Log,
            LinkProto::Logit => Link::Logit,
        };
        Ok(Self {
            encoding_plan: Default::default(),
            binning: Binning::from_required(proto.binning, "BoostedModel.binning")?,
            ensemble: TreeEnsemble::from_required(proto.ensemble, "BoostedModel.ensemble")?,
            link,
            outcome_scale: require_field(proto.outcome_scale, "BoostedModel.outcome_scale")?,
            term_columns: TermColumns {
                exposure: proto.exposure_column.map(|column| column as usize),
                offset: proto.offset_column.map(|column| column as usize),
            },
            aft_scale: proto.aft_scale,
            importances: proto.importances,
            dependences: Dependence::from_repeated(proto.dependences)?,
            train_losses: proto.train_losses,
            validation_losses: proto.validation_losses,
        })
    }
}

impl ProtoConvert for TreeEnsemble {
    type Proto = TreeEnsembleProto;

    fn to_proto(&self) -> TreeEnsembleProto {
        let structures = self.trees.iter().map(|tree| &tree.structure);
        let mut leaf_values = vec![];
        for &value in self.trees.iter().flat_map(|tree| &tree.leaf_values) {
            push_double(&mut leaf_values, value);
        }
        TreeEnsembleProto {
            base_scores: self.base_scores.clone(),
            structures: Some(TreeStructuresProto::from_structures(structures)),
            leaf_values,
        }
    }

    fn from_proto(proto: TreeEnsembleProto) -> Result<Self> {
        let structures =
            Vec::<TreeStructure>::from_required(proto.structures, "TreeEnsemble.structures")?;
        let leaf_counts = structures.iter().map(TreeStructure::leaf_count);
        let leaf_values =
            split_doubles(&proto.leaf_values, "TreeEnsemble.leaf_values", leaf_counts)?;
        let mut ensemble = Self::new(proto.base_scores);
        ensemble.trees = std::iter::zip(structures, leaf_values)
            .map(|(structure, values)| BoostedTree::new(structure, values.collect()))
            .collect();
        Ok(ensemble)
    }
}
