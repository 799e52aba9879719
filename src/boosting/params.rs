//! The parameters of a boosted model: their meanings, defaults and valid ranges.

use crate::base::error::ensure;
use crate::data::{Feature, TermColumns, monotonic};
use crate::loss::{Link, Loss, Objective};
use crate::{Amount, Error, Result, limits};

/// Whether the validation loss determines the number of rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum EarlyStopping {
    /// As `Yes`, but a dataset too small for one validation split is cross-validated. If rows were
    /// held out from such a dataset, or from one of at most 20,000 rows, the model is then refitted
    /// on all rows. Rare classes, frequent zeros and quantiles get further regularization.
    #[default]
    Auto,
    /// The model keeps the rounds up to the one with the lowest validation loss.
    Yes,
    /// The model keeps all rounds.
    No,
}

/// The parameters of a [`BoostingRegressor`](super::BoostingRegressor) or a
/// [`BoostingClassifier`](super::BoostingClassifier).
#[derive(Clone, Debug)]
pub struct BoostingParams {
    /// The loss to minimize. `None` means squared error, or log loss for a classifier.
    pub loss: Option<Objective>,
    /// Maximum number of rounds. A round adds one tree, or one per class for three or more classes.
    pub n_estimators: usize,
    /// The factor by which each leaf's update is multiplied, on the link scale.
    pub learning_rate: f64,
    /// Maximum number of leaves of a tree.
    pub max_leaves: Option<usize>,
    /// Maximum number of splits between the root and a leaf.
    pub max_depth: Option<usize>,
    /// Minimum weight of a leaf. `None` means 5% of the total weight, rounded down, in 1..=20.
    pub min_samples_leaf: Option<f64>,
    /// Maximum number of bins of an ordered feature.
    pub max_bins: usize,
    /// The λ in the penalty ½·λ·γ² on a leaf's update γ.
    pub l2_regularization: f64,
    /// The probability that a row (or group) is in the sample of a round.
    pub subsample: f64,
    /// The number or fraction of features sampled for each split.
    pub max_features: Amount,
    /// For each feature: 1 (increasing), −1 (decreasing) or 0 (unconstrained). May be empty.
    pub monotonic_cst: Vec<i8>,
    /// Whether the validation loss determines the number of rounds.
    pub early_stopping: EarlyStopping,
    /// The fraction of rows (or groups) held out if no validation set is passed.
    pub validation_fraction: f64,
    /// Early stopping ends the fit after this many rounds without a new lowest validation loss.
    pub n_iter_no_change: usize,
    /// The index of a column to which the mean is proportional, and which is not a feature. The
    /// loss must be the squared error or have a log link.
    pub exposure: Option<usize>,
    /// The index of a column that is added to the score, on the link scale, and is not a feature.
    /// A classifier must have at most two classes.
    pub offset: Option<usize>,
    /// The seed of all random draws.
    pub seed: u64,
}

impl Default for BoostingParams {
    fn default() -> Self {
        Self {
            loss: None,
            n_estimators: 1000,
            learning_rate: 0.1,
            max_leaves: Some(31),
            max_depth: None,
            min_samples_leaf: None,
            max_bins: 255,
            l2_regularization: 0.0,
            subsample: 1.0,
            max_features: Amount::ALL,
            monotonic_cst: vec![],
            early_stopping: EarlyStopping::Auto,
            validation_fraction: 0.1,
            n_iter_no_change: 20,
            exposure: None,
            offset: None,
            seed: 42,
        }
    }
}

impl BoostingParams {
    /// Validates what does not depend on the types of the features, for a model with
    /// `output_count` scores per row.
    pub(super) fn validate(
        &self,
        objective: &Objective,
        output_count: usize,
        feature_count: usize,
    ) -> Result<()> {
        self.validate_ranges()?;
        monotonic::validate_directions(&self.monotonic_cst, feature_count)?;
        self.get_term_columns().validate(feature_count, Error::Parameter)?;
        self.validate_terms(objective, output_count)
    }

    pub(super) fn get_term_columns(&self) -> TermColumns {
        TermColumns { exposure: self.exposure, offset: self.offset }
    }

    fn validate_ranges(&self) -> Result<()> {
        // An optional parameter that is `None` is valid.
        macro_rules! require {
            ($name:ident, |$value:ident: $type:ty| $is_valid:expr, $range:literal) => {
                if let Some($value) = Option::<$type>::from(self.$name) {
                    let name = stringify!($name);
                    ensure!($is_valid, Parameter, "{name} must be {}, got {}", $range, $value);
                }
            };
        }
        let is_positive = |value: f64| value.is_finite() && value > 0.0;
        require!(n_estimators, |count: usize| count >= 1, "at least 1");
        limits::validate_count("rounds (n_estimators)", self.n_estimators, limits::MAX_TREES)?;
        require!(learning_rate, |rate: f64| is_positive(rate), "positive and finite");
        require!(max_leaves, |count: usize| count >= 2, "at least 2");
        require!(max_depth, |depth: usize| depth >= 1, "at least 1");
        require!(min_samples_leaf, |weight: f64| is_positive(weight), "positive and finite");
        require!(
            l2_regularization,
            |l2: f64| l2.is_finite() && l2 >= 0.0,
            "non-negative and finite"
        );
        require!(subsample, |value: f64| value > 0.0 && value <= 1.0, "in (0, 1]");
        require!(validation_fraction, |value: f64| value > 0.0 && value < 1.0, "in (0, 1)");
        require!(n_iter_no_change, |count: usize| count >= 1, "at least 1");
        self.max_features.validate("max_features")
    }

    fn validate_terms(&self, objective: &Objective, output_count: usize) -> Result<()> {
        // A quantile or a probability of a sum is not proportional to the number of its terms.
        let estimates_mean =
            objective.link() == Link::Log || matches!(objective, Objective::BuiltIn(Loss::Squared));
        ensure!(
            self.exposure.is_none() || estimates_mean,
            Parameter,
            "exposure needs a loss that estimates the mean: the squared error, or one with a log \
             link, such as Poisson, gamma or Tweedie; for quantiles, use a partition regressor"
        );
        ensure!(
            self.offset.is_none() || output_count == 1,
            Parameter,
            "offset needs at most two classes, got {output_count}"
        );
        for (name, column) in [("exposure", self.exposure), ("offset", self.offset)] {
            ensure!(
                column.and_then(|column| self.monotonic_cst.get(column)) != Some(&-1),
                Parameter,
                "monotonic_cst is -1 for the {name} column, but predictions increase with it"
            );
        }
        Ok(())
    }

    /// Validates that the constrained `features` are ordered, and that there is only one output.
    pub(super) fn validate_constrained_features(
        &self,
        features: &[Feature],
        output_count: usize,
    ) -> Result<()> {
        monotonic::validate_constrained_features(&self.monotonic_cst, features)?;
        ensure!(
            output_count == 1 || self.monotonic_cst.iter().all(|&direction| direction == 0),
            Parameter,
            "monotonic_cst needs at most two classes, got {output_count}"
        );
        Ok(())
    }

    /// Returns `min_samples_leaf`, or its default for training rows of this `total_weight`. The
    /// default is at least `min_default`.
    pub(super) fn resolve_min_samples_leaf(&self, total_weight: f64, min_default: f64) -> f64 {
        self.min_samples_leaf
            .unwrap_or((total_weight / 20.0).clamp(1.0, 20.0).floor().max(min_default))
    }
}
