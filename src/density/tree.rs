//! A fitted density tree: its splits and each node's counts, from which its densities are derived.

use std::hint::select_unpredictable;

use super::{JointSpace, OutcomeAxis, OutcomeRegion};
use crate::Result;
use crate::base::error::{bail, ensure};
use crate::tree::{Condition, TreeStructure};

/// The best subset of many levels has a high deviance on noise too, so a split on a category needs
/// one more `significant_deviance` for each this many levels.
const LEVELS_PER_THRESHOLD: f64 = 8.0;
/// A split on the outcome is the best of far fewer candidates, and shrinking it fattens a segment's
/// tails, so its threshold is this fraction of a feature's.
const OUTCOME_THRESHOLD_FACTOR: f64 = 0.1;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct NodeCounts {
    /// The total weight of the rows whose features and outcomes are both in the node.
    pub n_xy: f32,
    /// The total weight of the rows whose features are in the node.
    pub n_x: f32,
}

impl NodeCounts {
    /// Sums of rounded weights can put `n_xy` just above `n_x`, which a saved model must not have.
    pub fn new(n_xy: f64, n_x: f64) -> Self {
        Self { n_xy: n_xy.min(n_x) as f32, n_x: n_x as f32 }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DensityTree {
    pub structure: TreeStructure,
    /// For each node.
    pub counts: Vec<NodeCounts>,
}

impl DensityTree {
    /// Returns the node of each leaf, in increasing order. This order defines the leaf indices.
    pub fn iter_leaf_nodes(&self) -> impl Iterator<Item = usize> + use<> {
        let left_children = self.structure.compute_left_children().into_iter().enumerate();
        left_children.filter_map(|(node, left_child)| (left_child == 0).then_some(node))
    }

    /// Returns each node's outcome region.
    pub fn compute_regions(&self, space: &JointSpace) -> Vec<OutcomeRegion> {
        let mut regions = Vec::with_capacity(self.structure.node_count());
        regions.push(space.build_root_region());
        for split in self.structure.splits() {
            regions.extend(space.split_region(&regions[split.node as usize], &split.rule));
        }
        regions
    }

    /// Returns each node's density against the base measure, shrunk toward its parent's. With
    /// v = `get_volume(node)`, and a = `smoothing`, the number of rows that the parent counts as,
    ///
    /// ratio = (n_xy + a) / (n_x · v + a / parent's ratio).
    ///
    /// Two siblings are then scaled to imply as many rows as their parent does, so that means are
    /// consistent. With a = 0 the ratio is n_xy / (n_x · v). A node with n_x = 0 has its parent's.
    ///
    /// Most splits fit noise and a few are real, so one `a` would blur the real ones. It is divided
    /// by 1 + (D / `significant_deviance`)², where D = Σ (n_xy − e)² / (n_xy + e) over the two
    /// children approximates the split's deviance in nats, and e is n_xy at their common ratio.
    pub fn compute_density_ratios(
        &self,
        space: &JointSpace,
        get_volume: impl Fn(usize) -> f64,
        smoothing: f64,
    ) -> Vec<f64> {
        let mut ratios = Vec::with_capacity(self.counts.len());
        ratios.push(1.0);
        for split in self.structure.splits() {
            let parent_ratio = ratios[split.node as usize];
            // Each child's n_xy, and its expected n_xy under the base measure.
            let counts = [ratios.len(), ratios.len() + 1].map(|node| {
                let NodeCounts { n_xy, n_x } = self.counts[node];
                [f64::from(n_xy), f64::from(n_x) * get_volume(node)]
            });
            let mut smoothing = smoothing;
            if space.significant_deviance.is_finite() {
                let feature = space.features.get(split.rule.feature as usize);
                let level_count =
                    feature.filter(|info| !info.is_ordered).map_or(0, |info| info.bin_count);
                let factor = match feature {
                    Some(_) => 1.0 + level_count as f64 / LEVELS_PER_THRESHOLD,
                    None => OUTCOME_THRESHOLD_FACTOR,
                };
                let threshold = space.significant_deviance * factor;
                smoothing /= (1.0 + (approximate_deviance(counts) / threshold).powi(2)).min(1e12);
            }
            let children = counts.map(|[n_xy, expected]| {
                let ratio = match (expected > 0.0, smoothing > 0.0) {
                    (false, _) => parent_ratio,
                    (true, false) => n_xy / expected,
                    (true, true) => (n_xy + smoothing) / (expected + smoothing / parent_ratio),
                };
                (ratio, expected)
            });
            let [(left_ratio, left_expected), (right_ratio, right_expected)] = children;
            let implied_count = left_ratio * left_expected + right_ratio * right_expected;
            let scale = match smoothing > 0.0 && implied_count > 0.0 {
                true => parent_ratio * (left_expected + right_expected) / implied_count,
                false => 1.0,
            };
            ratios.extend([left_ratio * scale, right_ratio * scale]);
        }
        ratios
    }

    /// Replaces the counts. `node_counts` has `[n_xy, n_x]` for each node, but only the leaves' are
    /// read: those of the other nodes are derived from them.
    pub fn set_leaf_counts(&mut self, space: &JointSpace, mut node_counts: Vec<[f64; 2]>) {
        for (split_index, split) in self.structure.splits().iter().enumerate().rev() {
            let [left_xy, left_x] = node_counts[2 * split_index + 1];
            let [right_xy, right_x] = node_counts[2 * split_index + 2];
            // Both children of a split on an outcome have their parent's n_x.
            let is_outcome_split = space.get_split_axis(&split.rule).is_some();
            let n_x = if is_outcome_split { left_x } else { left_x + right_x };
            node_counts[split.node as usize] = [left_xy + right_xy, n_x];
        }
        self.counts =
            node_counts.into_iter().map(|[n_xy, n_x]| NodeCounts::new(n_xy, n_x)).collect();
    }

    pub(super) fn validate(&self, space: &JointSpace) -> Result<()> {
        self.structure.validate(|rule| space.is_valid_rule(rule))?;
        let (node_count, actual_count) = (self.structure.node_count(), self.counts.len());
        ensure!(
            actual_count == node_count,
            Format,
            "a tree with {node_count} nodes must have as many counts, got {actual_count}"
        );
        // A pass with no early exit is vectorized. Only if it fails does the loop look for the cause.
        let are_valid = self.counts.iter().fold(true, |are_valid, &NodeCounts { n_xy, n_x }| {
            are_valid & (0.0 <= n_xy) & (n_xy <= n_x) & (n_x <= f32::MAX)
        });
        for &NodeCounts { n_xy, n_x } in self.counts.iter().take_while(|_| !are_valid) {
            ensure!(n_x.is_finite(), Format, "a node's n_x must be finite, got {n_x}");
            ensure!(
                (0.0..=n_x).contains(&n_xy),
                Format,
                "a node's n_xy must be between 0 and its n_x of {n_x}, got {n_xy}"
            );
        }
        if let Some(node) = self.find_empty_region(space) {
            bail!(Format, "node {node} of a density tree covers no outcome bin");
        }
        Ok(())
    }

    /// Returns the first node whose outcome region is empty.
    fn find_empty_region(&self, space: &JointSpace) -> Option<usize> {
        let [axis @ OutcomeAxis { is_ordered: true, .. }] = &space.axes[..] else {
            return self.compute_regions(space).iter().position(|region| region.volume <= 0.0);
        };
        // On one ordered axis a region is a range of bins, which makes loading much cheaper.
        let mut ranges = vec![[0, axis.bin_count() as u32]; self.structure.node_count()];
        for (left_child, split) in (1..).step_by(2).zip(self.structure.splits()) {
            let [start, end] = ranges[split.node as usize];
            let middle = match split.rule.condition {
                Condition::Threshold { threshold_bin, .. } => u32::from(threshold_bin) + 1,
                Condition::CategorySet(_) => 0,
            };
            let is_outcome_split = space.get_split_axis(&split.rule).is_some();
            let [left_end, right_start] =
                select_unpredictable(is_outcome_split, [middle; 2], [end, start]);
            if start >= left_end || right_start >= end {
                return Some(left_child + usize::from(start < left_end));
            }
            ranges[left_child..left_child + 2]
                .copy_from_slice(&[[start, left_end], [right_start, end]]);
        }
        None
    }
}

/// `counts` holds each child's n_xy and its expected value under the base measure.
#[inline]
fn approximate_deviance(counts: [[f64; 2]; 2]) -> f64 {
    let [[left, left_base], [right, right_base]] = counts;
    let left_expected = (left + right) * (left_base / (left_base + right_base));
    let difference = left - left_expected;
    let (left_sum, right_sum) = (left + left_expected, 2.0 * right + difference);
    // `max` also replaces the NaN of an empty node.
    (difference * difference * (left_sum + right_sum) / (left_sum * right_sum)).max(0.0)
}
