//! The joint space that the trees partition: the features, followed by the outcome axes.
//!
//! The `feature` of a [`SplitRule`] indexes them in that order, so one type of rule serves for
//! splits on features and on outcomes.

use std::rc::Rc;

use super::{BinSelection, OutcomeAxis};
use crate::base::error::ensure;
use crate::base::rng::Rng;
use crate::data::Feature;
use crate::tree::{Condition, SplitRule};
use crate::{Result, limits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct FeatureInfo {
    pub bin_count: usize,
    pub is_ordered: bool,
}

impl FeatureInfo {
    pub fn from_feature(feature: &Feature) -> Self {
        Self { bin_count: feature.bin_count(), is_ordered: !feature.is_categorical() }
    }

    fn is_splittable(&self) -> bool {
        self.bin_count > 1
    }
}

/// The outcomes that a node covers.
#[derive(Clone, Debug)]
pub(crate) struct OutcomeRegion {
    /// One for each axis. The children of a split on a feature share their parent's.
    pub selections: Rc<[BinSelection]>,
    /// The product of the selections' volumes.
    pub volume: f64,
}

impl OutcomeRegion {
    /// Whether the region has the outcomes of `row`. `outcome_bins` is indexed by axis, then by row.
    #[inline]
    pub(super) fn contains_outcome(&self, outcome_bins: &[Vec<u16>], row: usize) -> bool {
        let mut axes = self.selections.iter().zip(outcome_bins);
        axes.all(|(selection, row_bins)| selection.contains(row_bins[row].into()))
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct JointSpace {
    pub features: Vec<FeatureInfo>,
    pub axes: Vec<OutcomeAxis>,
    /// Sorted. If there are any, each tree uses these features and a random sample of as many
    /// others. If not, each tree uses all features.
    pub priority_features: Vec<usize>,
    /// Sorted. No tree splits on these features, and none of them is a priority feature.
    pub excluded_features: Vec<usize>,
    /// Splits whose deviance is well above this are barely smoothed. Infinite if all are smoothed alike.
    pub significant_deviance: f64,
}

impl JointSpace {
    /// Returns the number of features that one tree can split on.
    pub fn splittable_count(&self) -> usize {
        match self.priority_features.len() {
            0 => self.iter_splittable_features().count(),
            priority_count => 2 * priority_count,
        }
    }

    fn iter_splittable_features(&self) -> impl Iterator<Item = usize> {
        (0..self.features.len()).filter(|feature| {
            self.features[*feature].is_splittable()
                && self.excluded_features.binary_search(feature).is_err()
        })
    }

    /// Returns this space without splits on the features where `is_excluded` holds.
    pub fn exclude_features(mut self, is_excluded: impl Fn(usize) -> bool) -> Self {
        self.excluded_features =
            (0..self.features.len()).filter(|&feature| is_excluded(feature)).collect();
        self.priority_features.retain(|&feature| !is_excluded(feature));
        self
    }

    /// Returns the features that one tree can split on.
    pub(super) fn sample_tree_features(&self, rng: &mut Rng) -> Vec<usize> {
        let priority_features = &self.priority_features[..];
        let mut other_features: Vec<usize> = self
            .iter_splittable_features()
            .filter(|feature| priority_features.binary_search(feature).is_err())
            .collect();
        if !priority_features.is_empty() {
            rng.partial_shuffle(&mut other_features, priority_features.len());
            other_features.truncate(priority_features.len());
        }
        [priority_features, &other_features].concat()
    }

    /// Returns the index of the axis that `rule` splits, or `None` if it splits a feature.
    #[inline]
    pub fn get_split_axis(&self, rule: &SplitRule) -> Option<usize> {
        (rule.feature as usize).checked_sub(self.features.len())
    }

    /// Returns the rule that splits axis `axis_index` by `condition`.
    pub(super) fn build_outcome_rule(&self, axis_index: usize, condition: Condition) -> SplitRule {
        SplitRule { feature: (self.features.len() + axis_index) as u32, condition }
    }

    pub fn build_root_region(&self) -> OutcomeRegion {
        let selections = self.axes.iter().map(OutcomeAxis::select_all_bins).collect();
        OutcomeRegion { selections, volume: 1.0 }
    }

    /// Returns the regions of the two children, when `rule` splits a node that covers `region`.
    pub fn split_region(&self, region: &OutcomeRegion, rule: &SplitRule) -> [OutcomeRegion; 2] {
        let Some(axis_index) = self.get_split_axis(rule) else {
            return [region.clone(), region.clone()];
        };
        region.selections[axis_index].split_bins(&rule.condition).map(|child_selection| {
            let mut selections = region.selections.to_vec();
            selections[axis_index] = child_selection;
            let volume = std::iter::zip(&self.axes, &selections)
                .map(|(axis, selection)| axis.compute_volume(selection))
                .product();
            OutcomeRegion { selections: selections.into(), volume }
        })
    }

    pub(super) fn is_valid_rule(&self, rule: &SplitRule) -> bool {
        let condition = &rule.condition;
        match self.get_split_axis(rule) {
            None => condition.is_valid(self.features[rule.feature as usize].bin_count),
            Some(axis_index) => self.axes.get(axis_index).is_some_and(|axis| {
                // An axis has no bin for missing values, so bin 0 always goes left of a threshold.
                let is_threshold =
                    matches!(condition, Condition::Threshold { missing_left: true, .. });
                condition.is_valid(axis.bin_count()) && is_threshold == axis.is_ordered
            }),
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let deviance = self.significant_deviance;
        ensure!(deviance > 0.0, Format, "significant_deviance must be positive, got {deviance}");
        let (axis_count, max_axes) = (self.axes.len(), limits::MAX_OUTCOMES);
        ensure!(
            (1..=max_axes).contains(&axis_count),
            Format,
            "a density forest must have 1 to {max_axes} outcome axes, got {axis_count}"
        );
        self.axes.iter().try_for_each(OutcomeAxis::validate)?;
        let feature_count = self.features.len();
        for &feature in &self.priority_features {
            ensure!(
                feature < feature_count,
                Format,
                "priority_features must be below the feature count {feature_count}, got {feature}"
            );
        }
        Ok(())
    }
}
