//! Messages for forests of density trees on the joint space of features and outcomes.

use prost::Message;

use super::TreeStructuresProto;
use super::convert::{ProtoConvert, decode_indices, encode_indices, split_column, validate_length};
use crate::Result;
use crate::density::{
    DensityForest, DensityTree, FeatureInfo, JointSpace, NodeCounts, OutcomeAxis,
};
use crate::tree::TreeStructure;

#[derive(Message)]
pub(crate) struct DensityForestProto {
    #[prost(message, optional, tag = 1)]
    pub space: Option<JointSpaceProto>,
    #[prost(message, optional, tag = 2)]
    pub structures: Option<TreeStructuresProto>,
    /// Tree by tree and node by node, `n_xy` and then `n_x`. Most counts are small integers, so
    /// each has one byte: its value, or [`OTHER_COUNT`].
    #[prost(bytes = "vec", tag = 3)]
    pub small_counts: Vec<u8>,
    /// In order, the counts whose byte is [`OTHER_COUNT`].
    #[prost(float, repeated, tag = 4)]
    pub other_counts: Vec<f32>,
}

/// The byte for a count that is not an integer from 0 to 254.
pub(crate) const OTHER_COUNT: u8 = u8::MAX;

#[derive(Message)]
pub(crate) struct JointSpaceProto {
    /// One for each feature.
    #[prost(uint32, repeated, tag = 1)]
    pub feature_bin_counts: Vec<u32>,
    /// One for each feature.
    #[prost(bool, repeated, tag = 2)]
    pub feature_is_ordered: Vec<bool>,
    /// One for each outcome. In a split, their indices follow those of the features.
    #[prost(message, repeated, tag = 3)]
    pub axes: Vec<OutcomeAxisProto>,
    #[prost(uint32, repeated, tag = 4)]
    pub priority_features: Vec<u32>,
    /// Absent if all splits are smoothed alike.
    #[prost(double, optional, tag = 5)]
    pub significant_deviance: Option<f64>,
    #[prost(uint32, repeated, tag = 6)]
    pub excluded_features: Vec<u32>,
}

#[derive(Message)]
pub(crate) struct OutcomeAxisProto {
    /// The volume below each bin, and then the total.
    #[prost(double, repeated, tag = 1)]
    pub cumulative_volumes: Vec<f64>,
    #[prost(bool, tag = 2)]
    pub is_ordered: bool,
    /// Whether the volumes are fractions of the training rows.
    #[prost(bool, tag = 3)]
    pub is_empirical: bool,
}

impl ProtoConvert for DensityForest {
    type Proto = DensityForestProto;

    fn to_proto(&self) -> DensityForestProto {
        let mut other_counts = vec![];
        let encode_count = |count: f32| {
            let byte = count as u8;
            if byte != OTHER_COUNT && f32::from(byte).to_bits() == count.to_bits() {
                return byte;
            }
            other_counts.push(count);
            OTHER_COUNT
        };
        let nodes = self.trees.iter().flat_map(|tree| &tree.counts);
        let small_counts = nodes.flat_map(|node| [node.n_xy, node.n_x]).map(encode_count).collect();
        let structures = self.trees.iter().map(|tree| &tree.structure);
        DensityForestProto {
            space: Some(self.space.to_proto()),
            structures: Some(TreeStructuresProto::from_structures(structures)),
            small_counts,
            other_counts,
        }
    }

    fn from_proto(proto: DensityForestProto) -> Result<Self> {
        let mut forest = Self::new(JointSpace::from_required(proto.space, "DensityForest.space")?);
        let structures =
            Vec::<TreeStructure>::from_required(proto.structures, "DensityForest.structures")?;
        let lengths = structures.iter().map(|structure| 2 * structure.node_count());
        let small_counts =
            split_column(&proto.small_counts, "DensityForest.small_counts", lengths)?;
        let other_total = proto.small_counts.iter().filter(|&&byte| byte == OTHER_COUNT).count();
        validate_length(&proto.other_counts, "DensityForest.other_counts", other_total)?;

        let mut other_counts = proto.other_counts.into_iter();
        let mut decode_count = |byte: u8| match byte {
            OTHER_COUNT => other_counts.next().unwrap_or(f32::NAN),
            _ => f32::from(byte),
        };
        for (structure, bytes) in std::iter::zip(structures, small_counts) {
            let decode_node = |&[n_xy, n_x]: &[u8; 2]| NodeCounts {
                n_xy: decode_count(n_xy),
                n_x: decode_count(n_x),
            };
            let counts = bytes.as_chunks().0.iter().map(decode_node).collect();
            forest.trees.push(DensityTree { structure, counts });
        }
        Ok(forest)
    }
}

impl ProtoConvert for JointSpace {
    type Proto = JointSpaceProto;

    fn to_proto(&self) -> JointSpaceProto {
        let (feature_bin_counts, feature_is_ordered) =
            self.features.iter().map(|info| (info.bin_count as u32, info.is_ordered)).unzip();
        JointSpaceProto {
            feature_bin_counts,
            feature_is_ordered,
            axes: self.axes.iter().map(OutcomeAxis::to_proto).collect(),
            excluded_features: encode_indices(&self.excluded_features),
            priority_features: encode_indices(&self.priority_features),
            significant_deviance: Some(self.significant_deviance)
                .filter(|deviance| deviance.is_finite()),
        }
    }

    fn from_proto(proto: JointSpaceProto) -> Result<Self> {
        let bin_counts = decode_indices(&proto.feature_bin_counts);
        let is_ordered = proto.feature_is_ordered;
        validate_length(&is_ordered, "JointSpace.feature_is_ordered", bin_counts.len())?;
        Ok(Self {
            features: std::iter::zip(bin_counts, is_ordered)
                .map(|(bin_count, is_ordered)| FeatureInfo { bin_count, is_ordered })
                .collect(),
            axes: OutcomeAxis::from_repeated(proto.axes)?,
            excluded_features: decode_indices(&proto.excluded_features),
            priority_features: decode_indices(&proto.priority_features),
            significant_deviance: proto.significant_deviance.unwrap_or(f64::INFINITY),
        })
    }
}

impl ProtoConvert for OutcomeAxis {
    type Proto = OutcomeAxisProto;

    fn to_proto(&self) -> OutcomeAxisProto {
        OutcomeAxisProto {
            cumulative_volumes: self.cumulative_volumes.clone(),
            is_ordered: self.is_ordered,
            is_empirical: self.is_empirical,
        }
    }

    fn from_proto(proto: OutcomeAxisProto) -> Result<Self> {
        let OutcomeAxisProto { cumulative_volumes, is_ordered, is_empirical } = proto;
        Ok(Self { cumulative_volumes, is_ordered, is_empirical })
    }
}
