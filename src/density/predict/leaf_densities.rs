//! The smoothed density ratio of each leaf of one tree, and the outcome bins that it applies to.
//!
//! Adding a ratio to a range of bins takes two updates of a difference array. The ratios are
//! fixed-point integers, so the updates cancel exactly, and small tails survive beside large peaks.

use std::sync::OnceLock;

use super::bitset_tree::BitsetTree;
use crate::density::{BinSelection, DensityForest, DensityTree, JointSpace};
use crate::tree::BinTableLayout;

/// The finest fixed-point scale at which a forest's sum of density ratios cannot overflow.
#[derive(Clone, Copy)]
pub(super) struct RatioQuantizer {
    /// A ratio is at most the reciprocal of this.
    min_bin_volume: f64,
    /// The value that the largest ratio maps to.
    max_value: f64,
}

impl RatioQuantizer {
    pub fn new(forest: &DensityForest) -> Self {
        let axis = &forest.space.axes[0];
        let bin_volumes = (0..axis.bin_count()).map(|bin| axis.get_bin_volume(bin));
        Self {
            min_bin_volume: bin_volumes.fold(1.0, f64::min),
            max_value: (1u64 << 62) as f64 / forest.trees.len() as f64,
        }
    }

    #[inline]
    fn quantize_ratio(self, ratio: f64) -> i64 {
        ((ratio * self.min_bin_volume).min(1.0) * self.max_value) as i64
    }
}

/// A range of consecutive bins of one leaf.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct LeafSegment {
    quantized_ratio: i64,
    start: u16,
    end: u16,
    /// The index of the leaf's next segment, or 0. Only a set of categories can have several.
    next: u32,
}

impl LeafSegment {
    fn new(start: usize, end: usize, next: u32) -> Self {
        Self { quantized_ratio: 0, start: start as u16, end: end as u16, next }
    }
}

#[derive(Clone, Debug)]
pub(super) struct TreeDensities {
    /// The first segment of each leaf, by leaf index, and then all further segments.
    pub segments: Vec<LeafSegment>,
    node_volumes: Vec<f64>,
    bitset_tree: OnceLock<BitsetTree>,
}

impl TreeDensities {
    /// Lays out the leaves of `tree` on the single axis of `space`. Their ratios are 0 until
    /// [`set_smoothing`](Self::set_smoothing) is called.
    pub fn new(tree: &DensityTree, space: &JointSpace) -> Self {
        let regions = tree.compute_regions(space);
        let mut segments = vec![LeafSegment::default(); tree.structure.leaf_count()];
        for (leaf_index, node) in tree.iter_leaf_nodes().enumerate() {
            segments[leaf_index] = match &regions[node].selections[0] {
                &BinSelection::Range(start, end) => LeafSegment::new(start, end, 0),
                BinSelection::Set(bins) => {
                    let mut next = 0;
                    for run in bins.chunk_by(|a, b| a + 1 == *b) {
                        segments.push(LeafSegment::new(run[0], run[0] + run.len(), next));
                        next = segments.len() as u32 - 1;
                    }
                    // The last segment is the head of the linked list.
                    segments.pop().unwrap_or_default()
                }
            };
        }
        let node_volumes = regions.iter().map(|region| region.volume).collect();
        Self { segments, node_volumes, bitset_tree: OnceLock::new() }
    }

    pub fn set_smoothing(
        &mut self,
        tree: &DensityTree,
        space: &JointSpace,
        smoothing: f64,
        quantizer: RatioQuantizer,
    ) {
        let ratios = tree.compute_density_ratios(space, |node| self.node_volumes[node], smoothing);
        // A smoothed ratio is positive, and must not round to 0.
        let min_value = i64::from(smoothing > 0.0);
        for (mut segment_index, node) in tree.iter_leaf_nodes().enumerate() {
            let quantized_ratio = quantizer.quantize_ratio(ratios[node]).max(min_value);
            loop {
                self.segments[segment_index].quantized_ratio = quantized_ratio;
                segment_index = self.segments[segment_index].next as usize;
                if segment_index == 0 {
                    break;
                }
            }
        }
    }

    pub fn get_bitset_tree(
        &self,
        tree: &DensityTree,
        space: &JointSpace,
        layout: &BinTableLayout,
    ) -> &BitsetTree {
        self.bitset_tree.get_or_init(|| BitsetTree::new(tree, space, layout))
    }
}

/// Adds the ratio of a leaf to the difference array at `differences[row_offset..]`. `segment` is the
/// leaf's entry of `segments`.
#[inline(always)]
pub(super) fn add_leaf(
    segments: &[LeafSegment],
    mut segment: LeafSegment,
    differences: &mut [i64],
    row_offset: usize,
) {
    loop {
        differences[row_offset + usize::from(segment.start)] += segment.quantized_ratio;
        differences[row_offset + usize::from(segment.end)] -= segment.quantized_ratio;
        if segment.next == 0 {
            break;
        }
        segment = segments[segment.next as usize];
    }
}
