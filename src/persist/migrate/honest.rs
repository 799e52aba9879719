//! Migrates honest trees and forests.

use super::tree::append_structure;
use super::{MAX_GROUP_SIZE, Migrate, validate_count};
use crate::Result;
use crate::persist::v1::{
    CorrelationPriorV1, EmptyLeafV1, EstimatedTreeV1, ForestInferenceV1, HonestForestV1,
    HonestTreeV1, OutcomeNormalizerV1, RowAssignmentV1, TreeGroupsV1,
};
use crate::persist::v2::{
    CorrelationPriorProto, EmptyLeafProto, EstimatedTreesProto, ForestInferenceProto,
    HashRangeProto, HonestForestProto, HonestTreeProto, LeafErrorsProto, OutcomeNormalizerProto,
    RowAssignmentProto, TreeGroupsProto,
};

impl Migrate for HonestTreeV1 {
    type Proto = HonestTreeProto;

    fn migrate(self) -> Result<HonestTreeProto> {
        let leaf_errors = self.leaf_errors.map(|errors| LeafErrorsProto {
            std_errors: errors.iter().map(|error| error.std_error).collect(),
            degrees_of_freedom: errors.iter().map(|error| error.degrees_of_freedom).collect(),
            variance_slopes: vec![],
        });
        Ok(HonestTreeProto {
            binning: Some(self.binning.migrate()?),
            tree: Some(migrate_trees(vec![self.tree])?),
            normalizer: Some(self.normalizer.migrate()?),
            empty_leaf: migrate_empty_leaf(self.empty_leaf),
            construction_row_counts: self.construction_row_counts,
            leaf_errors,
            importances: self.importances,
            dependences: vec![],
        })
    }
}

impl Migrate for HonestForestV1 {
    type Proto = HonestForestProto;

    fn migrate(self) -> Result<HonestForestProto> {
        Ok(HonestForestProto {
            binning: Some(self.binning.migrate()?),
            trees: Some(migrate_trees(self.trees)?),
            assignment: Some(self.assignment.migrate()?),
            inference: Some(self.inference.migrate()?),
            empty_leaf: migrate_empty_leaf(self.empty_leaf),
            importances: self.importances,
            dependences: vec![],
        })
    }
}

fn migrate_trees(trees: Vec<EstimatedTreeV1>) -> Result<EstimatedTreesProto> {
    let mut proto = EstimatedTreesProto::default();
    for tree in trees {
        let leaf_count = append_structure(proto.structures.get_or_insert_default(), tree.structure);
        validate_count("leaf sums", tree.leaf_sums.len(), leaf_count)?;
        for sums in tree.leaf_sums {
            proto.push_leaf(sums.row_count, sums.weight, sums.weighted_offset_sum);
        }
    }
    Ok(proto)
}

fn migrate_empty_leaf(empty_leaf: EmptyLeafV1) -> i32 {
    i32::from(match empty_leaf {
        EmptyLeafV1::Merge => EmptyLeafProto::Merge,
        EmptyLeafV1::Parent => EmptyLeafProto::Parent,
        EmptyLeafV1::Nan => EmptyLeafProto::Nan,
    })
}

impl Migrate for RowAssignmentV1 {
    type Proto = RowAssignmentProto;

    fn migrate(self) -> Result<RowAssignmentProto> {
        let [construction, estimation] = [self.construction, self.estimation]
            .map(|range| Some(HashRangeProto { start: Some(range.start), end: Some(range.end) }));
        Ok(RowAssignmentProto {
            seed: self.seed,
            groups: Some(self.groups.migrate()?),
            construction,
            estimation,
        })
    }
}

impl Migrate for TreeGroupsV1 {
    type Proto = TreeGroupsProto;

    fn migrate(self) -> Result<TreeGroupsProto> {
        Ok(TreeGroupsProto {
            tree_count: self.tree_count,
            is_round_robin: self.is_round_robin,
            max_group_size: Some(MAX_GROUP_SIZE),
        })
    }
}

impl Migrate for ForestInferenceV1 {
    type Proto = ForestInferenceProto;

    fn migrate(self) -> Result<ForestInferenceProto> {
        Ok(ForestInferenceProto {
            normalizer: Some(self.normalizer.migrate()?),
            mean_offset: Some(self.mean_offset),
            unit_count: self.unit_count,
            min_std_error: Some(self.min_std_error),
            prior: self.prior.migrate()?,
            skew: None,
            level_biases: vec![],
        })
    }
}

impl Migrate for CorrelationPriorV1 {
    type Proto = CorrelationPriorProto;

    fn migrate(self) -> Result<CorrelationPriorProto> {
        Ok(CorrelationPriorProto { mean: Some(self.mean), std_dev: Some(self.std_dev) })
    }
}

impl Migrate for OutcomeNormalizerV1 {
    type Proto = OutcomeNormalizerProto;

    fn migrate(self) -> Result<OutcomeNormalizerProto> {
        Ok(OutcomeNormalizerProto { scale: Some(self.scale), origin: Some(self.origin) })
    }
}
