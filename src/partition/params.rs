//! The parameters of partition trees and forests, each defined and validated here alone.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::base::error::ensure;
use crate::data::monotonic::validate_directions;
use crate::data::sampling::SamplingUnits;
use crate::data::{Sample, Table, TermColumns};
use crate::density::{Bagging, FeatureInfo, SplitLimits};
use crate::dependence::merge_copies;
use crate::location::{FeatureGains, FoldPlan, Preset};
use crate::outcome::{BinningRule, Measure, OutcomeSpec};
use crate::{Amount, Error, Result, limits};

/// By default a tree is trained on this fraction of the rows...
const DEFAULT_ROW_FRACTION: f64 = 0.8;
/// ...up to this row count, past which its sample grows as the square root of the row count.
const MAX_ROWS_AT_FULL_FRACTION: f64 = 30_000.0;
/// After a location model the trees fit mostly noise, which smaller samples average better. Their
/// fraction falls as the fourth root of the row count, between these two counts.
const CENTERED_DECLINE_ROWS: [f64; 2] = [1000.0, 6000.0];
const DEFAULT_MAX_FEATURES: Amount = Amount::Fraction(0.7);

/// Whether a model of the location and scale comes before the trees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Center {
    /// The trees are trained on the outcome itself.
    No,
    /// The trees are trained on the standardized residual.
    Yes,
    /// Some trees are trained on each, with mixture weights chosen out of bag.
    Auto,
}

/// Parameters of a partition model. [`Default`] is the forest. Row counts are sums of weights.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PartitionParams {
    /// What the fit may spend. It sets the defaults of the other parameters.
    pub preset: Preset,
    /// Number of trees. `None` depends on the preset, and is lower after a location model.
    pub n_estimators: Option<usize>,
    /// Rows (or groups) drawn for each tree. `None` is a fraction that falls on large tables.
    pub max_samples: Option<Amount>,
    /// Whether rows are drawn with replacement.
    pub bootstrap: bool,
    /// Features drawn for each split; outcomes are always candidates. `None` is 0.7 of them; on a
    /// wide table, 0.7 of the location model's most useful features and as many others.
    pub max_features: Option<Amount>,
    /// Maximum number of leaves in a tree.
    pub max_leaves: Option<usize>,
    /// Maximum number of splits between the root and a leaf.
    pub max_depth: Option<usize>,
    /// Minimum number of rows in a node that is split.
    pub min_samples_split: f64,
    /// Minimum number of rows in each child.
    pub min_samples_xy: f64,
    /// Minimum number of rows whose features lie in each child.
    pub min_samples_x: f64,
    /// Minimum number of rows whose outcome lies in each child, on each outcome axis.
    pub min_samples_y: f64,
    /// Minimum gain of a split, per row. `None` is one nat in total, or a few after a location model.
    pub min_gain: Option<f64>,
    /// Minimum volume of each child, as a fraction of the root's.
    pub min_volume_fraction: f64,
    /// How far the root extends past the outcome's range, as a fraction of that range.
    pub boundaries_expansion_factor: f64,
    /// Maximum number of bins of a feature.
    pub max_bins: usize,
    /// Maximum number of bins of an outcome. With `None`, the number grows with the row count.
    pub max_outcome_bins: Option<usize>,
    /// How a node's volume is measured.
    pub measure: Measure,
    /// The weight of a node's parent in the node's density, in rows. `None` is chosen out of bag.
    pub smoothing: Option<f64>,
    /// Whether separate rows build the partition and estimate its leaves.
    pub honest: bool,
    /// The fraction of rows that estimate the leaves.
    pub honest_fraction: f64,
    /// Whether a model of the location and scale comes first.
    pub center: Center,
    /// The type of a numeric outcome.
    pub outcome: OutcomeSpec,
    /// The index of a column to which the mean is proportional, such as years insured. It is not a feature.
    pub exposure: Option<usize>,
    /// The index of a column that is added to the mean, per unit of any exposure. It is not a feature.
    pub offset: Option<usize>,
    /// Empty, or for each column 1 if the mean and every quantile (for two classes, the second one's
    /// probability) must not decrease in it, −1 if they must not increase, and 0 if it is unconstrained.
    pub monotonic_cst: Vec<i8>,
    /// The same data and seed give bitwise identical results, on any number of threads.
    pub seed: u64,
}

impl Default for PartitionParams {
    fn default() -> Self {
        Self {
            preset: Preset::Default,
            n_estimators: None,
            max_samples: None,
            bootstrap: false,
            max_features: None,
            max_leaves: None,
            max_depth: None,
            min_samples_split: 2.0,
            min_samples_xy: 0.0,
            min_samples_x: 1.0,
            min_samples_y: 0.0,
            min_gain: None,
            min_volume_fraction: 0.0,
            boundaries_expansion_factor: 0.1,
            max_bins: 255,
            max_outcome_bins: None,
            measure: Measure::Marginal,
            smoothing: None,
            honest: false,
            honest_fraction: 0.5,
            center: Center::Auto,
            outcome: OutcomeSpec::Auto,
            exposure: None,
            offset: None,
            monotonic_cst: vec![],
            seed: 42,
        }
    }
}

impl PartitionParams {
    /// One tree, on every row and feature, with no location model.
    pub fn tree() -> Self {
        Self {
            n_estimators: Some(1),
            max_samples: Some(Amount::ALL),
            max_features: Some(Amount::ALL),
            min_samples_x: 10.0,
            center: Center::No,
            ..Self::default()
        }
    }

    /// The number of trees, with the default resolved.
    pub fn tree_count(&self) -> usize {
        let [alone, after_location] = match self.preset {
            Preset::Fast => [24, 8],
            Preset::Default => [64, 28],
            Preset::Accurate => [192, 72],
        };
        self.n_estimators.unwrap_or(if self.center == Center::No { alone } else { after_location })
    }

    /// Whether the trees stay shallow and on the residual, as their location model does most of the work.
    pub(crate) fn has_coarse_forest(&self) -> bool {
        self.preset == Preset::Fast && self.center != Center::No
    }

    /// Multiplies the default minimum gain of a split.
    pub(crate) fn get_min_gain_factor(&self) -> f64 {
        if self.has_coarse_forest() { 1.5 } else { 1.0 }
    }

    pub(crate) fn plan_folds(&self) -> FoldPlan {
        FoldPlan::new(self.preset, self.seed)
    }

    pub(crate) fn validate(&self, feature_count: usize) -> Result<()> {
        ensure!(self.tree_count() > 0, Parameter, "n_estimators must be at least 1, got 0");
        limits::validate_count("trees", self.tree_count(), limits::MAX_TREES)?;
        self.max_samples.map_or(Ok(()), |amount| amount.validate("max_samples"))?;
        self.max_features.map_or(Ok(()), |amount| amount.validate("max_features"))?;
        ensure!(self.max_leaves != Some(0), Parameter, "max_leaves must be at least 1, got 0");
        for (name, value, max_value) in [
            ("min_samples_split", self.min_samples_split, 1e30),
            ("min_samples_xy", self.min_samples_xy, 1e30),
            ("min_samples_x", self.min_samples_x, 1e30),
            ("min_samples_y", self.min_samples_y, 1e30),
            ("min_gain", self.min_gain.unwrap_or(0.0), 1e30),
            ("smoothing", self.smoothing.unwrap_or(0.0), 1e30),
            ("min_volume_fraction", self.min_volume_fraction, 1.0),
            ("boundaries_expansion_factor", self.boundaries_expansion_factor, 1e6),
        ] {
            let is_valid = (0.0..=max_value).contains(&value);
            ensure!(is_valid, Parameter, "{name} must be between 0 and {max_value:?}, got {value}");
        }
        let (bin_count, max_count) = (self.max_outcome_bins.unwrap_or(2), limits::MAX_OUTCOME_BINS);
        ensure!(
            (2..=max_count).contains(&bin_count),
            Parameter,
            "max_outcome_bins must be between 2 and {max_count}, got {bin_count}"
        );
        let fraction = self.honest_fraction;
        let is_valid = (0.0..1.0).contains(&fraction);
        ensure!(is_valid, Parameter, "honest_fraction must be in [0, 1), got {fraction}");
        self.validate_monotonic_cst(feature_count)?;
        TermColumns { exposure: self.exposure, offset: self.offset }
            .validate(feature_count, Error::Parameter)
    }

    fn validate_monotonic_cst(&self, feature_count: usize) -> Result<()> {
        validate_directions(&self.monotonic_cst, feature_count)?;
        ensure!(
            !self.has_constraints() || self.center != Center::No || self.has_known_terms(),
            Parameter,
            "monotonic_cst constrains the location model, but center is False; pass center=True"
        );
        for (name, column) in [("exposure", self.exposure), ("offset", self.offset)] {
            let direction = column.and_then(|column| self.monotonic_cst.get(column)).unwrap_or(&0);
            ensure!(
                *direction == 0,
                Parameter,
                "monotonic_cst must be 0 for the {name} column, which is not a feature, got {direction}"
            );
        }
        Ok(())
    }

    /// Whether any column has a monotonic constraint.
    pub(crate) fn has_constraints(&self) -> bool {
        self.monotonic_cst.iter().any(|&direction| direction != 0)
    }

    /// Whether an exposure or an offset is set. The mean then comes from a location model, whatever `center` is.
    pub(crate) fn has_known_terms(&self) -> bool {
        self.exposure.is_some() || self.offset.is_some()
    }

    /// Whether the fit chooses anything by validation. The published estimator does not.
    pub(crate) fn has_validated_choices(&self) -> bool {
        self.smoothing.is_none() || self.center != Center::No || self.has_known_terms()
    }

    pub(crate) fn equalizes_weight_tiers(&self) -> bool {
        self.has_validated_choices() && self.tree_count() > 1
    }

    /// Returns `sample` with each row's copies merged, if they could mislead the fit, and for a
    /// forest with its tiers of weights equalized. Each of `outcomes` has a value for each row of the sample.
    pub(crate) fn merge_copies(
        &self,
        table: &Table,
        outcomes: &[&[f64]],
        sample: Sample,
        out_of_bag: bool,
    ) -> Sample {
        let sample = match self.equalizes_weight_tiers() {
            true => crate::data::equalize_weight_tiers(table, sample),
            false => sample,
        };
        match self.has_validated_choices() || self.honest || out_of_bag {
            true => merge_copies(table, outcomes, sample),
            false => sample,
        }
    }

    pub(crate) fn require_out_of_bag(&self) -> Result<()> {
        ensure!(
            self.bootstrap || self.max_samples != Some(Amount::ALL),
            Parameter,
            "oob_score needs bootstrap=True or max_samples below 1, or no row is out of bag"
        );
        Ok(())
    }

    /// Whether each tree leaves out some of the sample's rows, which can then validate it.
    pub(crate) fn has_out_of_bag_rows(&self, sample: &Sample) -> bool {
        self.bootstrap
            || self.build_bagging(sample, 0..0).unit_count < SamplingUnits::new(sample).len()
    }

    /// Returns the constraints on a split, with `splittable_count` non-constant features.
    pub(crate) fn build_split_limits(
        &self,
        splittable_count: usize,
        outcome_count: usize,
    ) -> SplitLimits {
        let max_features = self.max_features.unwrap_or(DEFAULT_MAX_FEATURES);
        let has_forced_splits = self.measure == Measure::Marginal;
        SplitLimits {
            max_leaves: self.max_leaves,
            max_depth: self.max_depth,
            min_samples_split: self.min_samples_split,
            min_samples_xy: self.min_samples_xy,
            min_samples_x: self.min_samples_x,
            min_samples_y: self.min_samples_y,
            min_gain: self.min_gain,
            auto_min_gains: [1.0; 2],
            min_volume_fraction: self.min_volume_fraction,
            features_per_split: max_features.resolve_count(splittable_count),
            forced_split_count: if has_forced_splits { outcome_count.min(2) } else { 0 },
        }
    }

    /// Returns the features that every tree is offered; none if each is offered all of them.
    pub(super) fn select_priority_features(
        &self,
        gains: &FeatureGains,
        features: &[FeatureInfo],
    ) -> Vec<usize> {
        if self.max_features.is_some() {
            return vec![];
        }
        let bin_counts: Vec<usize> = features.iter().map(|feature| feature.bin_count).collect();
        gains.select_priority_features(&bin_counts)
    }

    /// Returns how the trees with these indices draw their rows from `sample`.
    pub(crate) fn build_bagging(&self, sample: &Sample, tree_indices: Range<usize>) -> Bagging {
        let (row_count, [first_count, last_count]) = (sample.len() as f64, CENTERED_DECLINE_ROWS);
        let mut shrinkage = (MAX_ROWS_AT_FULL_FRACTION / row_count).sqrt().min(1.0);
        if self.center != Center::No {
            shrinkage *= (first_count / row_count.clamp(first_count, last_count)).sqrt().sqrt();
        }
        let amount = self.max_samples.unwrap_or(Amount::Fraction(DEFAULT_ROW_FRACTION * shrinkage));
        Bagging {
            tree_indices,
            unit_count: amount.resolve_count(SamplingUnits::new(sample).len()),
            with_replacement: self.bootstrap,
            seed: self.seed,
        }
    }

    pub(crate) fn build_binning_rule(&self) -> BinningRule {
        BinningRule {
            measure: self.measure,
            max_bins: self.max_outcome_bins,
            expansion: self.boundaries_expansion_factor,
            // A single tree reports its leaves' bounds with their counts.
            smooths_edges: self.smoothing.is_none() && self.tree_count() > 1,
        }
    }
}
