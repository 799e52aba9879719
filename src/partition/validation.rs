//! The checks that a loaded regressor and classifier share.

use crate::Result;
use crate::base::error::ensure;
use crate::density::{DensityForest, FeatureInfo};

/// Fails unless `forest` is a valid forest on `features` and one outcome.
pub(super) fn validate_forest(
    forest: &DensityForest,
    features: &[FeatureInfo],
    smoothing: f64,
) -> Result<()> {
    forest.validate()?;
    let has_same_features = forest.space.features == features;
    ensure!(has_same_features, Format, "the forest's features differ from the model's schema");
    let axis_count = forest.space.axes.len();
    ensure!(axis_count == 1, Format, "the forest must have 1 outcome axis, got {axis_count}");
    let is_valid = (0.0..=1e30).contains(&smoothing);
    ensure!(is_valid, Format, "smoothing must be between 0 and 1e30, got {smoothing}");
    Ok(())
}
