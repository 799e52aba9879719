//! Feature importances of a partition model, from split gains.

use crate::Result;
use crate::base::error::ensure;

/// How much each of X's columns contributes to the prediction. Each list sums to 1, or is all 0.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Importances {
    /// Location and shape together, each weighted by the log likelihood that it gains.
    pub overall: Vec<f64>,
    /// The contribution to the location model; all 0 if there is none.
    pub location: Vec<f64>,
    /// The contribution to the scale and the shape; without a location model, to the location too.
    pub shape: Vec<f64>,
}

impl Importances {
    /// `location_nats` is the location model's total gain, which `location_gains` apportions.
    /// It and `shape_gains` are in nats per row.
    pub(crate) fn new(location_gains: &[f64], location_nats: f64, shape_gains: &[f64]) -> Self {
        let mut location = normalize_gains(location_gains);
        location.resize(shape_gains.len(), 0.0);
        let add_gains =
            |(fraction, shape_gain): (&f64, &f64)| fraction * location_nats + shape_gain;
        let total_gains: Vec<f64> = location.iter().zip(shape_gains).map(add_gains).collect();
        Self {
            overall: normalize_gains(&total_gains),
            location,
            shape: normalize_gains(shape_gains),
        }
    }

    pub(crate) fn validate(&self, feature_count: usize) -> Result<()> {
        for length in [&self.overall, &self.location, &self.shape].map(Vec::len) {
            let is_valid = length == feature_count;
            ensure!(
                is_valid,
                Format,
                "there are {length} importances for {feature_count} features"
            );
        }
        Ok(())
    }
}

fn normalize_gains(gains: &[f64]) -> Vec<f64> {
    let total: f64 = gains.iter().map(|gain| gain.max(0.0)).sum();
    gains.iter().map(|gain| if total > 0.0 { gain.max(0.0) / total } else { 0.0 }).collect()
}
