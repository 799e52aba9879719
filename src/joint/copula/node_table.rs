//! A flat table of the nodes of all trees in a copula factor: each node's volume, mass, and bins
//! on each outcome axis.

use crate::density::{BinSelection, DensityForest};

/// The trees' nodes are numbered consecutively. One extra node at the end covers the entire space.
#[derive(Clone, Debug)]
pub(crate) struct NodeTable {
    /// The index of each tree's root.
    root_indices: Vec<usize>,
    pub volumes: Vec<f64>,
    /// Each node's density times its volume.
    pub masses: Vec<f64>,
    /// Each node's offset in `selections`. A split on a feature does not change the outcome bins,
    /// so its children share their parent's offset.
    selection_offsets: Vec<usize>,
    /// From each offset, one selection for each axis.
    selections: Vec<BinSelection>,
}

impl NodeTable {
    /// Builds the table with a uniform density, until [`set_smoothing`](Self::set_smoothing).
    pub fn new(forest: &DensityForest) -> Self {
        let space = &forest.space;
        let (mut root_indices, mut volumes, mut selection_offsets) = (vec![], vec![], vec![]);
        let mut selections = space.build_root_region().selections.to_vec();
        for tree in &forest.trees {
            let (root_index, regions) = (selection_offsets.len(), tree.compute_regions(space));
            root_indices.push(root_index);
            volumes.extend(regions.iter().map(|region| region.volume));
            selection_offsets.push(0);
            for (split, children) in tree.structure.splits().iter().zip(regions[1..].chunks(2)) {
                for child in children {
                    if space.get_split_axis(&split.rule).is_some() {
                        selection_offsets.push(selections.len());
                        selections.extend_from_slice(&child.selections);
                    } else {
                        selection_offsets.push(selection_offsets[root_index + split.node as usize]);
                    }
                }
            }
        }
        volumes.push(1.0);
        selection_offsets.push(0);
        Self { root_indices, masses: volumes.clone(), volumes, selection_offsets, selections }
    }

    /// Computes the masses from the counts of `forest`, which this table was built from.
    pub fn set_smoothing(&mut self, forest: &DensityForest, smoothing: f64) {
        for (tree, &root_index) in forest.trees.iter().zip(&self.root_indices) {
            let densities = tree.compute_density_ratios(
                &forest.space,
                |node| self.volumes[root_index + node],
                smoothing,
            );
            for (node, density) in (root_index..).zip(densities) {
                self.masses[node] = density * self.volumes[node];
            }
        }
    }

    pub fn get_node_index(&self, tree: usize, node_in_tree: u32) -> usize {
        self.root_indices[tree] + node_in_tree as usize
    }

    /// Returns the index of the node that covers the entire space.
    pub fn get_uniform_node(&self) -> usize {
        self.masses.len() - 1
    }

    #[inline]
    pub fn get_selection(&self, node: usize, axis_index: usize) -> &BinSelection {
        &self.selections[self.selection_offsets[node] + axis_index]
    }
}

/// Sums a quantity over the bins of `selection`. `cumulative[bin]` is its sum below `bin`.
#[inline]
pub(crate) fn sum_selected_bins(selection: &BinSelection, cumulative: &[f64]) -> f64 {
    match selection {
        &BinSelection::Range(start, end) => cumulative[end] - cumulative[start],
        BinSelection::Set(bins) => {
            bins.iter().map(|&bin| cumulative[bin + 1] - cumulative[bin]).sum()
        }
    }
}
