//! Messages for the splits of a list of trees, stored as columns that span all of the trees.

use prost::Message;

use super::convert::{ProtoConvert, build_unsupported_error, split_column, validate_length};
use super::packed::{VarintReader, push_varint};
use crate::Result;
use crate::base::bitset::BitSet;
use crate::tree::{Condition, NodeSplit, SplitRule, TreeStructure};

/// Splits are listed tree by tree, in the order in which they were made. A tree's root is node 0,
/// and its split `k` creates nodes `2k + 1` (left) and `2k + 2` (right).
#[derive(Message)]
pub(crate) struct TreeStructuresProto {
    /// One for each tree.
    #[prost(uint32, repeated, tag = 1)]
    pub split_counts: Vec<u32>,
    /// For each split, the node that it divides. Packed `uint32`.
    #[prost(bytes = "vec", tag = 2)]
    pub nodes: Vec<u8>,
    /// One for each split. Packed `uint32`.
    #[prost(bytes = "vec", tag = 3)]
    pub features: Vec<u8>,
    /// For each split, one of the codes below.
    #[prost(bytes = "vec", tag = 4)]
    pub condition_types: Vec<u8>,
    /// For each threshold split, the last bin that goes left. Packed `uint32`.
    #[prost(bytes = "vec", tag = 5)]
    pub threshold_bins: Vec<u8>,
    /// For each categorical split, the bins that go left.
    #[prost(message, optional, tag = 6)]
    pub category_sets: Option<BitSetsProto>,
}

const THRESHOLD_MISSING_RIGHT: u8 = 0;
const THRESHOLD_MISSING_LEFT: u8 = 1;
const CATEGORY_SET: u8 = 2;

/// A list of bit sets, each with eight members to a byte, lowest bit first.
#[derive(Message)]
pub(crate) struct BitSetsProto {
    /// One for each set.
    #[prost(uint32, repeated, tag = 1)]
    pub byte_counts: Vec<u32>,
    #[prost(bytes = "vec", tag = 2)]
    pub bytes: Vec<u8>,
}

impl TreeStructuresProto {
    pub fn from_structures<'a>(structures: impl IntoIterator<Item = &'a TreeStructure>) -> Self {
        let mut proto = Self::default();
        for structure in structures {
            proto.split_counts.push(structure.splits.len() as u32);
            for NodeSplit { node, rule } in &structure.splits {
                push_varint(&mut proto.nodes, *node);
                push_varint(&mut proto.features, rule.feature);
                match &rule.condition {
                    Condition::Threshold { threshold_bin, missing_left } => {
                        proto.push_threshold(*threshold_bin, *missing_left);
                    }
                    Condition::CategorySet(set) => proto.push_category_set(set.bytes()),
                }
            }
        }
        proto
    }

    #[inline]
    pub fn push_threshold(&mut self, threshold_bin: u16, missing_left: bool) {
        let code = if missing_left { THRESHOLD_MISSING_LEFT } else { THRESHOLD_MISSING_RIGHT };
        self.condition_types.push(code);
        push_varint(&mut self.threshold_bins, threshold_bin);
    }

    pub fn push_category_set(&mut self, bytes: &[u8]) {
        self.condition_types.push(CATEGORY_SET);
        self.category_sets.get_or_insert_default().push_set(bytes);
    }

    fn into_structures(self) -> Result<Vec<TreeStructure>> {
        let split_counts = self.split_counts.iter().map(|&count| count as usize);
        let trees =
            split_column(&self.condition_types, "TreeStructures.condition_types", split_counts)?;
        let category_sets = self.category_sets.unwrap_or_default().into_sets()?;
        let set_count = self.condition_types.iter().filter(|&&code| code == CATEGORY_SET).count();
        validate_length(&category_sets, "TreeStructures.category_sets", set_count)?;
        let mut category_sets = category_sets.into_iter();
        let mut nodes = VarintReader::new(&self.nodes, "TreeStructures.nodes");
        let mut features = VarintReader::new(&self.features, "TreeStructures.features");
        let mut bins = VarintReader::new(&self.threshold_bins, "TreeStructures.threshold_bins");

        let mut structures = Vec::with_capacity(trees.len());
        for condition_types in trees {
            let mut splits = Vec::with_capacity(condition_types.len());
            for &code in condition_types {
                let (node, feature) = (nodes.read_value()?, features.read_value()?);
                let condition = match code {
                    THRESHOLD_MISSING_RIGHT | THRESHOLD_MISSING_LEFT => Condition::Threshold {
                        threshold_bin: bins.read_value()?,
                        missing_left: code == THRESHOLD_MISSING_LEFT,
                    },
                    CATEGORY_SET => {
                        Condition::CategorySet(category_sets.next().unwrap_or_default())
                    }
                    _ => return Err(build_unsupported_error(format!("a condition type ({code})"))),
                };
                splits.push(NodeSplit { node, rule: SplitRule { feature, condition } });
            }
            structures.push(TreeStructure { splits });
        }
        [nodes, features, bins].into_iter().try_for_each(VarintReader::validate_exhausted)?;
        Ok(structures)
    }
}

impl ProtoConvert for Vec<TreeStructure> {
    type Proto = TreeStructuresProto;

    fn to_proto(&self) -> TreeStructuresProto {
        TreeStructuresProto::from_structures(self)
    }

    fn from_proto(proto: TreeStructuresProto) -> Result<Self> {
        proto.into_structures()
    }
}

impl BitSetsProto {
    pub fn push_set(&mut self, bytes: &[u8]) {
        self.byte_counts.push(bytes.len() as u32);
        self.bytes.extend(bytes);
    }

    pub(super) fn into_sets(self) -> Result<Vec<BitSet>> {
        let byte_counts = self.byte_counts.iter().map(|&count| count as usize);
        let sets = split_column(&self.bytes, "BitSets.bytes", byte_counts)?;
        Ok(sets.into_iter().map(BitSet::from_bytes).collect())
    }
}
