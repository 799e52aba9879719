//! Messages for a single honest tree, and for the parts that an honest forest shares with it.

use std::iter::zip;

use prost::{Enumeration, Message};

use super::convert::{ProtoConvert, decode_enum, require_field, validate_length};
use super::packed::{VarintReader, push_double, push_varint, split_doubles};
use super::{BinningProto, DependenceProto, TreeStructuresProto};
use crate::Result;
use crate::data::Binning;
use crate::dependence::Dependence;
use crate::honest::{EmptyLeaf, EstimatedTree, HonestTree, LeafError, LeafSums, OutcomeNormalizer};
use crate::tree::TreeStructure;

#[derive(Message)]
pub(crate) struct HonestTreeProto {
    #[prost(message, optional, tag = 1)]
    pub binning: Option<BinningProto>,
    /// Exactly one tree.
    #[prost(message, optional, tag = 2)]
    pub tree: Option<EstimatedTreesProto>,
    #[prost(message, optional, tag = 3)]
    pub normalizer: Option<OutcomeNormalizerProto>,
    #[prost(enumeration = "EmptyLeafProto", tag = 4)]
    pub empty_leaf: i32,
    /// One for each leaf.
    #[prost(uint64, repeated, tag = 5)]
    pub construction_row_counts: Vec<u64>,
    /// Absent if the means come from the construction rows.
    #[prost(message, optional, tag = 6)]
    pub leaf_errors: Option<LeafErrorsProto>,
    #[prost(double, repeated, tag = 7)]
    pub importances: Vec<f64>,
    #[prost(message, repeated, tag = 8)]
    pub dependences: Vec<DependenceProto>,
}

#[derive(Message)]
pub(crate) struct LeafErrorsProto {
    #[prost(double, repeated, tag = 1)]
    pub std_errors: Vec<f64>,
    #[prost(uint64, repeated, tag = 2)]
    pub degrees_of_freedom: Vec<u64>,
    /// Empty if the intervals are symmetric.
    #[prost(double, repeated, tag = 3)]
    pub variance_slopes: Vec<f64>,
}

/// The sums over each leaf's estimation rows: tree by tree, and from left to right.
#[derive(Message)]
pub(crate) struct EstimatedTreesProto {
    #[prost(message, optional, tag = 1)]
    pub structures: Option<TreeStructuresProto>,
    /// Packed `uint64`.
    #[prost(bytes = "vec", tag = 2)]
    pub row_counts: Vec<u8>,
    /// Packed `double`.
    #[prost(bytes = "vec", tag = 3)]
    pub weights: Vec<u8>,
    /// Packed `double`.
    #[prost(bytes = "vec", tag = 4)]
    pub weighted_offset_sums: Vec<u8>,
}

/// `y = (origin + offset) · scale`.
#[derive(Message)]
pub(crate) struct OutcomeNormalizerProto {
    #[prost(double, optional, tag = 1)]
    pub scale: Option<f64>,
    #[prost(double, optional, tag = 2)]
    pub origin: Option<f64>,
}

#[derive(Clone, Copy, Debug, Enumeration)]
pub(crate) enum EmptyLeafProto {
    Merge = 0,
    Parent = 1,
    Nan = 2,
}

impl ProtoConvert for HonestTree {
    type Proto = HonestTreeProto;

    fn to_proto(&self) -> HonestTreeProto {
        HonestTreeProto {
            binning: Some(self.binning.to_proto()),
            tree: Some(encode_trees(std::slice::from_ref(&self.tree))),
            normalizer: Some(self.normalizer.to_proto()),
            empty_leaf: encode_empty_leaf(self.empty_leaf),
            construction_row_counts: self.construction_row_counts.clone(),
            leaf_errors: self.leaf_errors.as_ref().map(Vec::to_proto),
            importances: self.importances.clone(),
            dependences: self.dependences.iter().map(Dependence::to_proto).collect(),
        }
    }

    fn from_proto(proto: HonestTreeProto) -> Result<Self> {
        let mut trees = decode_trees(require_field(proto.tree, "HonestTree.tree")?)?;
        validate_length(&trees, "HonestTree.tree", 1)?;
        Ok(Self {
            binning: Binning::from_required(proto.binning, "HonestTree.binning")?,
            tree: trees.remove(0),
            normalizer: OutcomeNormalizer::from_required(
                proto.normalizer,
                "HonestTree.normalizer",
            )?,
            empty_leaf: decode_empty_leaf(proto.empty_leaf)?,
            construction_row_counts: proto.construction_row_counts,
            leaf_errors: Vec::<LeafError>::from_optional(proto.leaf_errors)?,
            importances: proto.importances,
            dependences: Dependence::from_repeated(proto.dependences)?,
        })
    }
}

impl ProtoConvert for Vec<LeafError> {
    type Proto = LeafErrorsProto;

    fn to_proto(&self) -> LeafErrorsProto {
        let (std_errors, degrees_of_freedom) =
            self.iter().map(|error| (error.std_error, error.degrees_of_freedom)).unzip();
        let is_skewed = self.iter().any(|error| error.variance_slope != 0.0);
        let variance_slopes =
            self.iter().filter(|_| is_skewed).map(|error| error.variance_slope).collect();
        LeafErrorsProto { std_errors, degrees_of_freedom, variance_slopes }
    }

    fn from_proto(proto: LeafErrorsProto) -> Result<Self> {
        let LeafErrorsProto { std_errors, degrees_of_freedom, mut variance_slopes } = proto;
        validate_length(&degrees_of_freedom, "LeafErrors.degrees_of_freedom", std_errors.len())?;
        if variance_slopes.is_empty() {
            variance_slopes.resize(std_errors.len(), 0.0);
        }
        validate_length(&variance_slopes, "LeafErrors.variance_slopes", std_errors.len())?;
        Ok(zip(zip(std_errors, degrees_of_freedom), variance_slopes)
            .map(|((std_error, degrees_of_freedom), variance_slope)| LeafError {
                std_error,
                degrees_of_freedom,
                variance_slope,
            })
            .collect())
    }
}

impl EstimatedTreesProto {
    #[inline]
    pub fn push_leaf(&mut self, row_count: u64, weight: f64, weighted_offset_sum: f64) {
        push_varint(&mut self.row_counts, row_count);
        push_double(&mut self.weights, weight);
        push_double(&mut self.weighted_offset_sums, weighted_offset_sum);
    }
}

pub(super) fn encode_trees(trees: &[EstimatedTree]) -> EstimatedTreesProto {
    let structures = TreeStructuresProto::from_structures(trees.iter().map(|tree| &tree.structure));
    let mut proto = EstimatedTreesProto { structures: Some(structures), ..Default::default() };
    for sums in trees.iter().flat_map(|tree| &tree.leaf_sums) {
        proto.push_leaf(sums.row_count, sums.weight, sums.weighted_offset_sum);
    }
    proto
}

pub(super) fn decode_trees(proto: EstimatedTreesProto) -> Result<Vec<EstimatedTree>> {
    let EstimatedTreesProto { structures, row_counts, weights, weighted_offset_sums } = proto;
    let structures = Vec::<TreeStructure>::from_required(structures, "EstimatedTrees.structures")?;
    let leaf_counts = structures.iter().map(TreeStructure::leaf_count);
    let weights = split_doubles(&weights, "EstimatedTrees.weights", leaf_counts.clone())?;
    let offset_sums =
        split_doubles(&weighted_offset_sums, "EstimatedTrees.weighted_offset_sums", leaf_counts)?;
    let mut row_counts = VarintReader::new(&row_counts, "EstimatedTrees.row_counts");

    let mut trees = Vec::with_capacity(structures.len());
    for (structure, (weights, offset_sums)) in zip(structures, zip(weights, offset_sums)) {
        let mut leaves = Vec::with_capacity(weights.len());
        for (weight, weighted_offset_sum) in zip(weights, offset_sums) {
            let row_count = row_counts.read_value()?;
            leaves.push(LeafSums { row_count, weight, weighted_offset_sum });
        }
        trees.push(EstimatedTree::new(structure, leaves));
    }
    row_counts.validate_exhausted()?;
    Ok(trees)
}

pub(super) fn encode_empty_leaf(empty_leaf: EmptyLeaf) -> i32 {
    i32::from(match empty_leaf {
        EmptyLeaf::Merge => EmptyLeafProto::Merge,
        EmptyLeaf::Parent => EmptyLeafProto::Parent,
        EmptyLeaf::Nan => EmptyLeafProto::Nan,
    })
}

pub(super) fn decode_empty_leaf(number: i32) -> Result<EmptyLeaf> {
    Ok(match decode_enum(number, "empty_leaf")? {
        EmptyLeafProto::Merge => EmptyLeaf::Merge,
        EmptyLeafProto::Parent => EmptyLeaf::Parent,
        EmptyLeafProto::Nan => EmptyLeaf::Nan,
    })
}

impl ProtoConvert for OutcomeNormalizer {
    type Proto = OutcomeNormalizerProto;

    fn to_proto(&self) -> OutcomeNormalizerProto {
        OutcomeNormalizerProto { scale: Some(self.scale), origin: Some(self.origin) }
    }

    fn from_proto(proto: OutcomeNormalizerProto) -> Result<Self> {
        Ok(Self {
            scale: require_field(proto.scale, "OutcomeNormalizer.scale")?,
            origin: require_field(proto.origin, "OutcomeNormalizer.origin")?,
        })
    }
}
