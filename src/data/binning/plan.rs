//! How much of each feature a fitted model reads, so that a prediction bins no more than that.
//!
//! Trees cannot tell apart the bins between two consecutive thresholds that they split at. A feature
//! with few such thresholds is therefore compared with those alone, and gets the lowest of those bins.

use std::ops::Range;

use super::{BinMapper, Binning, Feature};
use crate::data::IntegerType;

/// With more steps, a binary search among all of a feature's thresholds is faster for one row.
const MAX_STEPS_PER_FEATURE: usize = 32;

/// Collects the parts of a model's features that its predictions depend on.
pub(crate) struct FeatureUsage<'a> {
    binning: &'a Binning,
    /// For each feature, the bins that a split sends left and whose successor it sends right, sorted.
    /// `None` if every bin matters.
    threshold_bins: Vec<Option<Vec<u16>>>,
}

impl<'a> FeatureUsage<'a> {
    /// Starts with no feature in use.
    pub fn new(binning: &'a Binning) -> Self {
        Self { binning, threshold_bins: vec![Some(vec![]); binning.features.len()] }
    }

    /// Records that the bin or the value of `feature` matters. A derived feature is ignored.
    pub fn add_feature(&mut self, feature: usize) {
        if let Some(bins) = self.threshold_bins.get_mut(feature) {
            *bins = None;
        }
    }

    /// Records that it matters whether `feature` is missing, and whether it is above `threshold_bin`.
    pub fn add_threshold(&mut self, feature: usize, threshold_bin: u16) {
        if let Some(Some(bins)) = self.threshold_bins.get_mut(feature)
            && let Err(index) = bins.binary_search(&threshold_bin)
        {
            bins.insert(index, threshold_bin);
            if bins.len() >= MAX_STEPS_PER_FEATURE {
                self.add_feature(feature);
            }
        }
    }

    pub fn build_plan(self) -> EncodingPlan {
        let features = self.binning.features();
        let mut plan =
            EncodingPlan { needs_u16: self.binning.needs_u16(), ..EncodingPlan::default() };
        for (index, (feature, bins)) in features.iter().zip(self.threshold_bins).enumerate() {
            let resolution = match (bins, &feature.mapper, &feature.text_format) {
                (Some(bins), ..) if bins.is_empty() => Resolution::Unread,
                (_, BinMapper::Empty | BinMapper::Constant(_), _) => Resolution::Unread,
                (Some(bins), BinMapper::Float(thresholds), None) => {
                    Resolution::Steps(plan.append_steps(index as u32, &bins, thresholds))
                }
                _ => Resolution::Exact,
            };
            if matches!(resolution, Resolution::Exact) || !accepts_any_number(feature) {
                plan.unstepped_features.push(index);
            }
            plan.resolutions.push(resolution);
        }
        plan
    }
}

/// Whether a column of numbers is valid for `feature`, whatever its values.
fn accepts_any_number(feature: &Feature) -> bool {
    feature.text_format.is_none()
        && (feature.mapper == BinMapper::Empty
            || feature.mapper.get_ordered_type() == Some(IntegerType::Number))
}

/// Adds `increment` to the bin of `feature` if its value is at least `min_value`.
#[derive(Clone, Copy, Debug)]
pub(super) struct BinStep {
    pub min_value: f64,
    pub feature: u32,
    pub increment: u32,
}

/// How finely a feature is binned.
#[derive(Clone, Debug)]
pub(super) enum Resolution {
    /// Only the column's type is checked.
    Unread,
    /// Its bin is the sum of these of the plan's steps.
    Steps(Range<usize>),
    Exact,
}

/// The result of a [`FeatureUsage`]. A model derives it on first use.
#[derive(Clone, Debug, Default)]
pub(crate) struct EncodingPlan {
    /// One for each feature.
    pub(super) resolutions: Vec<Resolution>,
    pub(super) steps: Vec<BinStep>,
    /// The features that `steps` do not suffice to check and to bin in a row of numbers.
    pub(super) unstepped_features: Vec<usize>,
    pub(super) needs_u16: bool,
}

impl EncodingPlan {
    /// Returns the range of the new steps.
    fn append_steps(&mut self, feature: u32, bins: &[u16], thresholds: &[f64]) -> Range<usize> {
        let (start, mut previous_bin) = (self.steps.len(), 0);
        // Every value but NaN takes this step.
        self.steps.push(BinStep { min_value: f64::NEG_INFINITY, feature, increment: 1 });
        for &bin in bins.iter().filter(|&&bin| bin > 0) {
            if let Some(threshold) = thresholds.get(usize::from(bin) - 1)
                && *threshold < f64::INFINITY
            {
                let increment = u32::from(bin - previous_bin);
                self.steps.push(BinStep { min_value: threshold.next_up(), feature, increment });
                previous_bin = bin;
            }
        }
        start..self.steps.len()
    }
}
