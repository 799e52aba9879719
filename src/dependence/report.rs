//! What a fit reports about the dependence that it found.

use crate::Result;
use crate::base::error::ensure;

/// A way in which training rows depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DependenceType {
    /// Rows are copies of each other, or have whole weights that stand for copies.
    Duplicates,
    /// Rows with equal values in some columns share an effect that nothing else explains.
    Key,
    /// Consecutive rows, or rows a fixed number apart, have similar features and share an effect.
    Runs,
    /// The outcome drifts along a time column, or rows of one time share an effect.
    Time,
}

/// One type of dependence that a fit found among its training rows.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dependence {
    /// How the rows depend on each other.
    pub dependence_type: DependenceType,
    /// The indices of the features that show it; empty for duplicates.
    pub features: Vec<usize>,
    /// The number of distinct rows, keys, runs or times.
    pub group_count: usize,
}

impl Dependence {
    pub(crate) fn from_duplicates(group_count: usize) -> Self {
        Self { dependence_type: DependenceType::Duplicates, features: vec![], group_count }
    }

    pub(crate) fn validate(&self, feature_count: usize) -> Result<()> {
        self.features.iter().try_for_each(|&feature| validate_feature(feature, feature_count))
    }
}

pub(super) fn validate_feature(feature: usize, feature_count: usize) -> Result<()> {
    ensure!(
        feature < feature_count,
        Format,
        "a dependence reads feature {feature} of {feature_count}"
    );
    Ok(())
}
