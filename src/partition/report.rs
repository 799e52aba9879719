//! Readable descriptions of a fitted model: its forests, and the nodes of a single tree.

use super::PartitionRegressor;
use crate::Result;
use crate::base::error::ensure;
use crate::data::Feature;
use crate::density::{BinSelection, DensityForest};
use crate::tree::{FeatureRegion, SplitRule};

/// One forest of a model, with its tuned values.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct ForestSummary {
    /// Whether the forest was trained on the standardized residual.
    pub centered: bool,
    /// Its weight in the mixture.
    pub weight: f64,
    /// Its smoothing.
    pub smoothing: f64,
    /// Its number of trees.
    pub tree_count: usize,
    /// Its number of leaves, over all trees.
    pub leaf_count: usize,
}

/// One node of a tree: a region of the features and the outcomes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeReport {
    /// The number of splits between the root and this node.
    pub depth: usize,
    /// Whether the node is a leaf.
    pub is_leaf: bool,
    /// Its conditions on the features, as text.
    pub rule: String,
    /// The condition that its parent's split adds; `None` for the root and after an outcome split.
    pub last_condition: Option<String>,
    /// The index of that condition's feature and, for a category, the levels in this node.
    pub last_feature: Option<(usize, Vec<String>)>,
    /// Each ordered feature's interval (low, high]; `None` for a category, or if the node holds
    /// only missing values of the feature.
    pub bounds: Vec<Option<(f64, f64)>>,
    /// Each outcome's bins in the node.
    pub outcome_bins: Vec<Vec<usize>>,
    /// The weight of the rows in the node.
    pub n_xy: f64,
    /// The weight of the rows whose features lie in the node.
    pub n_x: f64,
    /// The probability of its outcomes given its features, before a row's leaves are normalized.
    pub mass: f64,
}

/// One node of a regressor's tree, with its range of outcomes.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RegressorNode {
    /// The node.
    pub node: NodeReport,
    /// Its minimum outcome; in a centered tree, its minimum standardized residual.
    pub low: f64,
    /// Its maximum.
    pub high: f64,
    /// The value and the mass of each atom that shares the node with other outcomes.
    pub atoms: Vec<(f64, f64)>,
}

fn require_single_tree(tree_count: usize) -> Result<()> {
    ensure!(tree_count == 1, Input, "only a single tree lists its nodes, got {tree_count} trees");
    Ok(())
}

/// Returns the nodes of the forest's only tree, in preorder.
pub(crate) fn list_tree_nodes(
    forest: &DensityForest,
    schema: &[Feature],
    smoothing: f64,
) -> Result<Vec<NodeReport>> {
    require_single_tree(forest.trees.len())?;
    let (tree, space) = (&forest.trees[0], &forest.space);
    let regions = tree.compute_regions(space);
    let left_children = tree.structure.compute_left_children();
    let density_ratios = tree.compute_density_ratios(space, |node| regions[node].volume, smoothing);
    let is_feature_split = |(rule, _): &(&SplitRule, bool)| space.get_split_axis(rule).is_none();
    let describe_node = |(node, depth): (usize, usize)| {
        let iter_path = || tree.structure.iter_path_to_root(node);
        let region = FeatureRegion::new(schema, iter_path().filter(is_feature_split));
        let last_split = iter_path().next().filter(is_feature_split);
        let get_bounds = |(index, feature): (usize, &Feature)| {
            region.get_interval(index).filter(|_| !feature.is_categorical())
        };
        NodeReport {
            depth,
            is_leaf: left_children[node] == 0,
            rule: region.format_rule(),
            last_condition: last_split
                .map(|split| FeatureRegion::new(schema, [split]).format_rule()),
            last_feature: last_split.map(|split| {
                let feature = split.0.feature as usize;
                (feature, FeatureRegion::new(schema, [split]).list_levels(feature))
            }),
            bounds: schema.iter().enumerate().map(get_bounds).collect(),
            outcome_bins: regions[node].selections.iter().map(BinSelection::list_bins).collect(),
            n_xy: tree.counts[node].n_xy.into(),
            n_x: tree.counts[node].n_x.into(),
            mass: density_ratios[node] * regions[node].volume,
        }
    };
    Ok(tree.structure.traverse_preorder().into_iter().map(describe_node).collect())
}

impl PartitionRegressor {
    /// Returns the nodes of a single tree, internal ones included, in preorder.
    pub fn list_nodes(&self) -> Result<Vec<RegressorNode>> {
        require_single_tree(self.components.iter().map(|c| c.forest.trees.len()).sum())?;
        let component = &self.components[0];
        let (outcome_bins, axis) = (&component.outcome_bins, &component.forest.space.axes[0]);
        let bin_bounds: Vec<[f64; 2]> = (0..outcome_bins.grid.bin_count)
            .map(|bin| outcome_bins.get_bin_bounds(&self.support, bin))
            .collect();
        let get_volume = |bin: usize| axis.get_range_volume(bin, bin + 1);
        let add_outcome_range = |node: NodeReport| {
            let bins = &node.outcome_bins[0];
            let low = bins.iter().map(|&bin| bin_bounds[bin][0]).fold(f64::INFINITY, f64::min);
            let high = bins.iter().map(|&bin| bin_bounds[bin][1]).fold(f64::NEG_INFINITY, f64::max);
            let density_ratio = node.mass / bins.iter().copied().map(get_volume).sum::<f64>();
            let get_shared_atom = |(atom, &value): (usize, &f64)| {
                let bin = outcome_bins.grid.get_atom_bin(atom);
                (low < high && bins.contains(&bin))
                    .then(|| (value, density_ratio * get_volume(bin)))
            };
            let atoms = self.support.atoms.iter().enumerate().filter_map(get_shared_atom).collect();
            RegressorNode { node, low, high, atoms }
        };
        let nodes = list_tree_nodes(&component.forest, &self.build_schema(), component.smoothing)?;
        Ok(nodes.into_iter().map(add_outcome_range).collect())
    }
}
