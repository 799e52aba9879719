//! The parameters of honest trees and forests, with their defaults and validation.

use serde::{Deserialize, Serialize};

use crate::base::error::ensure;
use crate::{Amount, Result, limits};

/// The prediction for a row whose leaf contains no estimation row. It has no standard error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum EmptyLeaf {
    /// The estimate of the leaf that the row would reach through the other child of the split.
    #[default]
    Merge,
    /// The mean of the nearest ancestor that contains estimation rows.
    Parent,
    /// NaN.
    Nan,
}

/// Parameters of an [`HonestTree`](super::HonestTree). Node sizes are sums of the construction
/// rows' weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HonestTreeParams {
    /// Maximum number of leaves. The splits with the highest gain are made first.
    pub max_leaves: Option<usize>,
    /// Maximum number of splits between the root and a leaf.
    pub max_depth: Option<usize>,
    /// Minimum weight of a node that may be split.
    pub min_samples_split: f64,
    /// Minimum weight of a leaf. `None` chooses it, in rows of median weight. For a single tree it
    /// is the square root of the number of construction rows, clamped to [5, 100], or more if their
    /// outcomes are skewed. For a forest it is 10, and decreases to 2 as a node's variance falls
    /// below the root's.
    pub min_samples_leaf: Option<f64>,
    /// Number or fraction of the features that are sampled for each split.
    pub max_features: Amount,
    /// Maximum number of bins for each feature.
    pub max_bins: usize,
    /// Cost of a leaf in cost-complexity pruning, as mean squared error over the construction rows.
    pub ccp_alpha: f64,
    /// Fraction of the rows (or groups) that are reserved for estimation, in [0, 1). At 0 the means
    /// come from the construction rows, and there are no standard errors until `reestimate`.
    pub honest_fraction: f64,
    /// The prediction for a leaf that contains no estimation row.
    pub empty_leaf: EmptyLeaf,
    /// Seed of all random draws.
    pub seed: u64,
}

impl Default for HonestTreeParams {
    fn default() -> Self {
        Self {
            max_leaves: None,
            max_depth: None,
            min_samples_split: 2.0,
            min_samples_leaf: None,
            max_features: Amount::ALL,
            max_bins: 255,
            ccp_alpha: 0.0,
            honest_fraction: 0.5,
            empty_leaf: EmptyLeaf::Merge,
            seed: 42,
        }
    }
}

impl HonestTreeParams {
    pub(crate) fn validate(&self) -> Result<()> {
        ensure!(self.max_leaves != Some(0), Parameter, "max_leaves must be at least 1, got 0");
        let non_negative_params = [
            ("min_samples_split", self.min_samples_split),
            ("min_samples_leaf", self.min_samples_leaf.unwrap_or(0.0)),
            ("ccp_alpha", self.ccp_alpha),
        ];
        for (name, value) in non_negative_params {
            ensure!(
                value.is_finite() && value >= 0.0,
                Parameter,
                "{name} must be finite and non-negative, got {value}"
            );
        }
        ensure!(
            (0.0..1.0).contains(&self.honest_fraction),
            Parameter,
            "honest_fraction must be in [0, 1), got {}",
            self.honest_fraction
        );
        self.max_features.validate("max_features")
    }
}

/// The number of rows (or groups) that each tree of a forest is trained on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Subsample {
    /// Half of them, with at most about 65,000 construction rows.
    #[default]
    Auto,
    /// This many on average. A tree draws from a half-sample, so a fraction is at most 0.5.
    Of(Amount),
}

/// Parameters of an [`HonestForest`](super::HonestForest).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HonestForestParams {
    /// Number of trees. Standard errors require at least four, and stabilize at a few hundred.
    pub n_estimators: usize,
    /// Size of each tree's subsample, construction and estimation rows together.
    pub max_samples: Subsample,
    /// Parameters of each tree.
    pub tree: HonestTreeParams,
}

impl Default for HonestForestParams {
    fn default() -> Self {
        Self { n_estimators: 200, max_samples: Subsample::Auto, tree: HonestTreeParams::default() }
    }
}

impl HonestForestParams {
    pub(crate) fn validate(&self) -> Result<()> {
        ensure!(self.n_estimators > 0, Parameter, "n_estimators must be at least 1, got 0");
        limits::validate_count("trees (n_estimators)", self.n_estimators, limits::MAX_TREES)?;
        if let Subsample::Of(amount) = self.max_samples {
            amount.validate("max_samples")?;
            if let Amount::Fraction(fraction) = amount {
                ensure!(
                    fraction <= 0.5,
                    Parameter,
                    "max_samples must be at most 0.5, got {fraction}; standard errors compare \
                     trees that are trained on different halves of the rows"
                );
            }
        }
        self.tree.validate()
    }
}
