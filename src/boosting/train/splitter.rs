//! Finds a leaf's best split among a random sample of the features.

use super::categorical_scan::SortedLevels;
use super::gradient_pair::GradientPair;
use super::grid::FeatureGrid;
use super::grower::BoostingContext;
use super::histogram::HistogramLayout;
use super::monotonic::UpdateBounds;
use super::split_scan::{ScoredSplit, SplitScanner};
use crate::base::rng::Rng;
use crate::tree::Condition;

/// A leaf of the tree that is being grown.
pub(super) struct GrowingLeaf<G> {
    pub node: u32,
    pub leaf_id: usize,
    pub depth: usize,
    total: G,
    /// Monotonic bounds on the scaled Newton step. They affect only the choice of splits.
    bounds: UpdateBounds,
}

/// The best split of a leaf.
pub(super) struct SplitInfo<G> {
    pub feature_index: usize,
    pub condition: Condition,
    left_sum: G,
    /// In the units of the tree's `Quantization`.
    pub gain: f64,
}

impl<G> SplitInfo<G> {
    /// Converts the threshold of `split` from the cells of its feature's grid to bins.
    fn new(feature_index: usize, grids: &[FeatureGrid], split: ScoredSplit<G>, gain: f64) -> Self {
        let ScoredSplit { left_sum, mut condition, .. } = split;
        if let Condition::Threshold { threshold_bin, .. } = &mut condition {
            *threshold_bin = grids[feature_index].find_last_bin(*threshold_bin);
        }
        Self { feature_index, condition, left_sum, gain }
    }
}

impl<G: GradientPair> GrowingLeaf<G> {
    pub fn new_root(histogram: &[G]) -> Self {
        let total = histogram.last().copied().unwrap_or_default();
        Self { node: 0, leaf_id: 0, depth: 0, total, bounds: UpdateBounds::UNBOUNDED }
    }

    pub fn get_count(&self, context: &BoostingContext) -> f64 {
        self.total.unpack(context.quantization.count_bits).count
    }

    /// Whether `max_depth` and `min_samples_leaf` allow any split.
    pub fn is_splittable(&self, context: &BoostingContext) -> bool {
        context.config.max_depth.is_none_or(|max_depth| self.depth < max_depth)
            && self.get_count(context) >= 2.0 * compute_min_count(context)
    }

    /// Returns the left and the right child under `split`.
    pub fn build_children(
        &self,
        split: &SplitInfo<G>,
        left_node: u32,
        right_id: usize,
        context: &BoostingContext,
    ) -> [Self; 2] {
        let (left_sum, right_sum) = (split.left_sum, self.total - split.left_sum);
        let constraint = context.config.get_constraint(split.feature_index);
        let [left_bounds, right_bounds] = self.bounds.compute_child_bounds(constraint, || {
            [left_sum, right_sum].map(|sum| self.build_scanner(context).compute_newton_step(sum))
        });
        let (left_id, right_node, depth) = (self.leaf_id, left_node + 1, self.depth + 1);
        [
            Self { node: left_node, leaf_id: left_id, depth, total: left_sum, bounds: left_bounds },
            Self {
                node: right_node,
                leaf_id: right_id,
                depth,
                total: right_sum,
                bounds: right_bounds,
            },
        ]
    }

    fn build_scanner(&self, context: &BoostingContext) -> SplitScanner<G> {
        let BoostingContext { quantization, config, .. } = context;
        SplitScanner {
            total: self.total,
            count_bits: quantization.count_bits,
            l2: config.l2_regularization * quantization.hessian_scale,
            min_count: compute_min_count(context).max(f64::MIN_POSITIVE),
            null_gain: quantization.null_gain,
            count_scale: quantization.count_scale,
        }
    }
}

fn compute_min_count(context: &BoostingContext) -> f64 {
    context.config.min_samples_leaf * context.quantization.count_scale
}

/// Reuses its buffers from tree to tree.
pub(super) struct GradientSplitter<G> {
    /// The features that have more than one bin.
    splittable_features: Vec<usize>,
    /// A permutation of `splittable_features`, which each leaf partly reshuffles.
    shuffled_features: Vec<usize>,
    sorted_levels: SortedLevels<G>,
}

impl<G: GradientPair> GradientSplitter<G> {
    pub fn new(grids: &[FeatureGrid]) -> Self {
        Self {
            splittable_features: (0..grids.len())
                .filter(|&index| grids[index].cell_count() > 1)
                .collect(),
            shuffled_features: vec![],
            sorted_levels: SortedLevels::default(),
        }
    }

    /// Restores the order of the features, so that a tree's samples depend only on its seed.
    pub fn start_tree(&mut self) {
        self.shuffled_features.clone_from(&self.splittable_features);
    }

    /// Returns the best split of `leaf`, if one has a positive gain that, below the root, reaches
    /// `min_split_gain`. A root without one gets a forced split.
    pub fn find_best_split(
        &mut self,
        leaf: &GrowingLeaf<G>,
        histogram: &[G],
        layout: &HistogramLayout,
        context: &mut BoostingContext,
    ) -> Option<SplitInfo<G>> {
        if !leaf.is_splittable(context) {
            return None;
        }
        let scanner = leaf.build_scanner(context);
        let (config, grids) = (context.config, &context.bundles.grids);
        let mut best: Option<(usize, ScoredSplit<G>)> = None;
        for position in 0..self.shuffled_features.len() {
            // The search continues beyond `features_per_split` until some feature has a split.
            if position >= config.features_per_split && best.is_some() {
                break;
            }
            if config.features_per_split < self.shuffled_features.len() {
                context.rng.partial_shuffle(&mut self.shuffled_features[position..], 1);
            }
            let feature_index = self.shuffled_features[position];
            let cumulative = &histogram[layout.get_feature_range(feature_index)];
            let min_score = best.as_ref().map_or(0.0, |(_, split)| split.score);
            let split = if grids[feature_index].is_categorical {
                scanner.find_categorical_split(cumulative, min_score, &mut self.sorted_levels)
            } else {
                let constraint = config.get_constraint(feature_index).into();
                scanner.find_threshold_split(cumulative, constraint, min_score)
            };
            let Some(mut split) = split else { continue };
            if leaf.bounds != UpdateBounds::UNBOUNDED {
                split.score *= scanner.compute_bounded_gain_fraction(split.left_sum, leaf.bounds);
            }
            if split.score > min_score {
                best = Some((feature_index, split));
            }
        }

        match best {
            Some((feature_index, split)) => {
                let gain = scanner.convert_score_to_gain(split.score);
                let is_too_weak = leaf.depth > 0
                    && context.quantization.convert_gain_to_loss(gain) < context.min_split_gain;
                (gain > 0.0 && !is_too_weak)
                    .then(|| SplitInfo::new(feature_index, grids, split, gain))
            }
            // As in an exact XOR, the root's children may have a gain although the root has none.
            None if leaf.depth == 0 && context.quantization.null_gain > 0.0 => {
                self.force_split(&scanner, histogram, layout, grids, &mut context.rng)
            }
            None => None,
        }
    }

    /// Returns the most balanced split on a random feature, regardless of its gain.
    fn force_split(
        &mut self,
        scanner: &SplitScanner<G>,
        histogram: &[G],
        layout: &HistogramLayout,
        grids: &[FeatureGrid],
        rng: &mut Rng,
    ) -> Option<SplitInfo<G>> {
        rng.shuffle(&mut self.shuffled_features);
        self.shuffled_features.iter().find_map(|&feature_index| {
            let cumulative = &histogram[layout.get_feature_range(feature_index)];
            let split =
                scanner.find_balanced_split(cumulative, grids[feature_index].is_categorical)?;
            Some(SplitInfo::new(feature_index, grids, split, 0.0))
        })
    }
}
