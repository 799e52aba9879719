//! The region of feature space that a node covers, and its description as text.

use std::collections::BTreeMap;

use super::SplitRule;
use crate::base::bitset::BitSet;
use crate::data::Feature;

pub(crate) struct FeatureRegion<'f> {
    features: &'f [Feature],
    /// The bins inside the region, for each feature that a rule on the path tests.
    bins_by_feature: BTreeMap<usize, BitSet>,
}

impl<'f> FeatureRegion<'f> {
    /// The region at the end of `path`, whose items are a rule and whether the path goes left
    /// there.
    pub fn new<'r>(
        features: &'f [Feature],
        path: impl IntoIterator<Item = (&'r SplitRule, bool)>,
    ) -> Self {
        let mut bins_by_feature = BTreeMap::new();
        for (rule, goes_left) in path {
            let feature_index = rule.feature as usize;
            let bin_count = features[feature_index].bin_count();
            let all_bins = || BitSet::new(bin_count, 0..bin_count);
            let bins = bins_by_feature.entry(feature_index).or_insert_with(all_bins);
            rule.condition.retain_child_bins(bins, goes_left);
        }
        Self { features, bins_by_feature }
    }

    /// Returns each feature that a rule on the path tests, with its bins inside the region.
    pub fn into_conditions(self) -> Vec<(usize, BitSet)> {
        self.bins_by_feature.into_iter().collect()
    }

    /// Returns the interval (lower, upper] of an ordered feature's values in the region, or `None`
    /// if the region contains only missing values.
    pub fn get_interval(&self, feature_index: usize) -> Option<(f64, f64)> {
        let feature = &self.features[feature_index];
        let (first_bin, last_bin) = match self.bins_by_feature.get(&feature_index) {
            Some(bins) => find_non_missing_range(bins)?,
            None => (1, feature.bin_count()),
        };
        Some((feature.get_upper_edge(first_bin - 1), feature.get_upper_edge(last_bin)))
    }

    /// Returns a categorical feature's levels in the region; none if no rule tests the feature.
    pub fn list_levels(&self, feature_index: usize) -> Vec<String> {
        let feature = &self.features[feature_index];
        let bins = self.bins_by_feature.get(&feature_index).into_iter().flat_map(BitSet::iter);
        bins.filter_map(|bin| feature.get_label(bin).map(str::to_owned)).collect()
    }

    /// Returns text such as `0.5 < carat <= 1.2 and cut in {"Good", "Ideal"}`. It mentions missing
    /// values only for features that had some in the training data.
    pub fn format_rule(&self) -> String {
        if self.bins_by_feature.is_empty() {
            return "all rows".to_owned();
        }
        let conditions: Vec<String> = (self.bins_by_feature.iter())
            .map(|(&feature_index, bins)| format_condition(&self.features[feature_index], bins))
            .collect();
        conditions.join(" and ")
    }
}

/// Returns the first and the last of `bins`, ignoring bin 0, which holds the missing values.
fn find_non_missing_range(bins: &BitSet) -> Option<(usize, usize)> {
    Some((bins.iter().find(|&bin| bin > 0)?, bins.iter().last()?))
}

fn format_condition(feature: &Feature, bins: &BitSet) -> String {
    match format_non_missing_values(feature, bins) {
        None => format!("{} is missing", feature.name),
        Some(values) if bins.contains(0) && feature.had_missing => format!("({values} or missing)"),
        Some(values) => values,
    }
}

fn format_non_missing_values(feature: &Feature, bins: &BitSet) -> Option<String> {
    let name = &feature.name;
    let (first_bin, last_bin) = find_non_missing_range(bins)?;
    if feature.is_categorical() {
        let format_level = |bin| match feature.get_label(bin) {
            Some(label) => format!("{label:?}"),
            None => "rare levels".to_owned(),
        };
        let levels: Vec<String> = bins.iter().filter(|&bin| bin > 0).map(format_level).collect();
        return Some(format!("{name} in {{{}}}", levels.join(", ")));
    }
    let lower = feature.format_upper_edge(first_bin - 1);
    let upper = feature.format_upper_edge(last_bin);
    Some(match (first_bin > 1, last_bin + 1 < feature.bin_count()) {
        (true, true) => format!("{lower} < {name} <= {upper}"),
        (true, false) => format!("{name} > {lower}"),
        (false, true) => format!("{name} <= {upper}"),
        (false, false) => format!("{name} is not missing"),
    })
}
