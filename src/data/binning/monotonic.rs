//! Monotonic constraints, which a schema stores as each feature's `direction`: 1 if predictions must
//! not decrease in the feature, −1 if they must not increase, and 0 if it is unconstrained.

use std::borrow::Cow;

use super::{BinMapper, BinnedTable, Binning, Feature, TrainingFeatures};
use crate::Result;
use crate::base::error::ensure;

/// Validates the parameter `monotonic_cst`, which may be empty, for a table of `feature_count` columns.
pub(crate) fn validate_directions(monotonic_cst: &[i8], feature_count: usize) -> Result<()> {
    let entry_count = monotonic_cst.len();
    ensure!(
        entry_count == 0 || entry_count == feature_count,
        Parameter,
        "monotonic_cst has {entry_count} entries, but X has {feature_count} columns"
    );
    for (index, direction) in monotonic_cst.iter().enumerate() {
        ensure!(
            (-1..=1).contains(direction),
            Parameter,
            "each entry of monotonic_cst must be 1, -1 or 0, got {direction} at index {index}"
        );
    }
    Ok(())
}

/// Fails unless each of `features` that `monotonic_cst` constrains is ordered.
pub(crate) fn validate_constrained_features(
    monotonic_cst: &[i8],
    features: &[Feature],
) -> Result<()> {
    for (feature, &direction) in features.iter().zip(monotonic_cst) {
        ensure!(
            direction == 0 || !feature.is_categorical(),
            Parameter,
            "monotonic_cst needs an ordered column, but column {:?} holds categories",
            feature.name
        );
    }
    Ok(())
}

pub(crate) fn has_constraints(schema: &[Feature]) -> bool {
    schema.iter().any(Feature::is_constrained)
}

impl Feature {
    pub fn is_constrained(&self) -> bool {
        self.direction != 0
    }
}

impl Binning {
    /// `monotonic_cst` must have passed [`validate_directions`].
    pub fn set_directions(&mut self, monotonic_cst: &[i8]) -> Result<()> {
        validate_constrained_features(monotonic_cst, &self.features)?;
        for (feature, &direction) in self.features.iter_mut().zip(monotonic_cst) {
            feature.direction = direction;
            if feature.is_constrained() {
                // A sentinel would be read as missing, and so be exempt from the order.
                feature.sentinel_bin_counts = [0, 0];
            }
        }
        Ok(())
    }
}

impl<'a> TrainingFeatures<'a> {
    /// Returns the bins and the schema with each direction multiplied by `factor`. A `factor` of 0
    /// excludes the constrained features.
    pub fn redirect_constraints(self, factor: i8) -> (Cow<'a, BinnedTable>, Cow<'a, [Feature]>) {
        let (mut bins, mut schema) = (Cow::Borrowed(self.bins), Cow::Borrowed(self.schema));
        for feature in (0..schema.len()).filter(|&feature| self.schema[feature].is_constrained()) {
            schema.to_mut()[feature].direction *= factor;
            if factor == 0 {
                schema.to_mut()[feature].mapper = BinMapper::Empty;
                (0..bins.row_count()).for_each(|row| bins.to_mut().set_bin(row, feature, 0));
            }
        }
        (bins, schema)
    }
}
