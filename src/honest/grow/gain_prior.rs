//! Biases the choice of feature in small nodes toward features that split well in large ones.
//!
//! Deep in a tree, noise decides which feature has the highest gain, and splits spent on noise
//! features leave bias along the informative ones. Gains here are in units of the noise variance,
//! the variance of one row of the node.

/// A gain above this rarely comes from noise.
const MIN_SIGNIFICANT_GAIN: f64 = 12.0;
const BONUS_SCALE: f64 = 1.5;

/// For each feature of one tree, bonus = [`BONUS_SCALE`] · log(1 + number of significant splits).
pub(super) struct FeatureGainPrior {
    significant_split_counts: Vec<f64>,
    gain_bonuses: Vec<f64>,
}

impl FeatureGainPrior {
    pub fn new(feature_count: usize) -> Self {
        Self {
            significant_split_counts: vec![0.0; feature_count],
            gain_bonuses: vec![0.0; feature_count],
        }
    }

    /// Records that a node's best split was on `feature` and had this `gain`.
    pub fn record_split(&mut self, feature: usize, gain: f64) {
        if gain > MIN_SIGNIFICANT_GAIN {
            self.significant_split_counts[feature] += 1.0;
            self.gain_bonuses[feature] =
                BONUS_SCALE * libm::log1p(self.significant_split_counts[feature]);
        }
    }

    pub fn get_gain_bonus(&self, feature: usize) -> f64 {
        self.gain_bonuses[feature]
    }
}
