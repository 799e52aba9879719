//! The hyperparameters of one boosting round, validated and with every default resolved.

use crate::loss::Loss;

/// Fields without a comment have the meaning of the `BoostingParams` field of the same name.
#[derive(Clone, Debug)]
pub(crate) struct BoosterConfig {
    pub loss: Loss,
    /// Scores per row: 1, or the number of classes under the softmax, for which `loss` is logistic.
    pub output_count: usize,
    pub learning_rate: f64,
    pub max_leaves: Option<usize>,
    pub max_depth: Option<usize>,
    pub min_samples_leaf: f64,
    pub l2_regularization: f64,
    pub subsample: f64,
    /// The number of features sampled for each split.
    pub features_per_split: usize,
    /// For each feature: 1 (increasing), −1 (decreasing) or 0 (unconstrained). May be empty.
    pub monotonic_constraints: Vec<i8>,
    /// Limits the cells of each tree's grid of thresholds; see `grid`. Only a new booster reads it.
    pub max_cells: Option<usize>,
    pub seed: u64,
}

impl BoosterConfig {
    pub(super) fn get_constraint(&self, feature_index: usize) -> i8 {
        self.monotonic_constraints.get(feature_index).copied().unwrap_or(0)
    }

    /// Whether a round cannot increase a convex loss in exact arithmetic, because it moves the rows
    /// of each leaf part of the way to their minimum.
    pub(super) fn is_descent_guaranteed(&self) -> bool {
        self.monotonic_constraints.iter().all(|&constraint| constraint == 0)
            && self.output_count == 1
            && self.subsample >= 1.0
            && self.learning_rate <= 1.0
    }

    /// Returns the number of leaves that both `max_leaves` and `max_depth` allow.
    pub(super) fn compute_leaf_limit(&self) -> usize {
        let limit_by_depth = self.max_depth.filter(|&depth| depth < 31).map(|depth| 1 << depth);
        self.max_leaves.into_iter().chain(limit_by_depth).min().unwrap_or(usize::MAX)
    }
}
