//! Migrates tree structures and density forests, from lists of trees to columns.

use super::{Migrate, validate_count};
use crate::Result;
use crate::persist::v1::{
    ConditionV1, DensityForestV1, DensityTreeV1, JointSpaceV1, NodeSplitV1, OutcomeAxisV1,
    TreeStructureV1,
};
use crate::persist::v2::{
    DensityForestProto, JointSpaceProto, OTHER_COUNT, OutcomeAxisProto, TreeStructuresProto,
    push_varint,
};

/// Appends `structure` to the columns of `proto`, and returns its number of leaves.
pub(super) fn append_structure(
    proto: &mut TreeStructuresProto,
    structure: TreeStructureV1,
) -> usize {
    let split_count = structure.splits.len();
    proto.split_counts.push(split_count as u32);
    for NodeSplitV1 { node, rule } in structure.splits {
        push_varint(&mut proto.nodes, node);
        push_varint(&mut proto.features, rule.feature);
        match rule.condition {
            ConditionV1::Threshold { threshold_bin, missing_left } => {
                proto.push_threshold(threshold_bin, missing_left);
            }
            ConditionV1::CategorySet(set) => proto.push_category_set(&set.0),
        }
    }
    split_count + 1
}

impl Migrate for DensityForestV1 {
    type Proto = DensityForestProto;

    fn migrate(self) -> Result<DensityForestProto> {
        let mut structures = TreeStructuresProto::default();
        let (mut small_counts, mut other_counts) = (vec![], vec![]);
        for DensityTreeV1 { structure, counts } in self.trees {
            let node_count = 2 * append_structure(&mut structures, structure) - 1;
            validate_count("node counts", counts.small_counts.len(), 2 * node_count)?;
            let markers = counts.small_counts.iter().filter(|&&byte| byte == OTHER_COUNT);
            validate_count("float node counts", counts.other_counts.len(), markers.count())?;
            small_counts.extend(counts.small_counts);
            other_counts.extend(counts.other_counts);
        }
        let space = Some(self.space.migrate()?);
        Ok(DensityForestProto { space, structures: Some(structures), small_counts, other_counts })
    }
}

impl Migrate for JointSpaceV1 {
    type Proto = JointSpaceProto;

    fn migrate(self) -> Result<JointSpaceProto> {
        Ok(JointSpaceProto {
            significant_deviance: None,
            excluded_features: vec![],
            feature_bin_counts: self.features.iter().map(|info| info.bin_count).collect(),
            feature_is_ordered: self.features.iter().map(|info| info.is_ordered).collect(),
            axes: self.axes.migrate()?,
            priority_features: self.priority_features,
        })
    }
}

impl Migrate for OutcomeAxisV1 {
    type Proto = OutcomeAxisProto;

    fn migrate(self) -> Result<OutcomeAxisProto> {
        let Self { cumulative_volumes, is_ordered, is_empirical } = self;
        Ok(OutcomeAxisProto { cumulative_volumes, is_ordered, is_empirical })
    }
}
