//! How much each feature contributes to the location and scale models.

/// A list of priority features holds a multiple of this many features...
const PRIORITY_FEATURE_STEP: usize = 32;
/// ...and at least this fraction of the total gain.
const PRIORITY_GAIN_FRACTION: f64 = 0.75;

/// The gains of the table's features. The lists are empty if there is no such model.
#[derive(Clone, Default)]
pub(crate) struct FeatureGains {
    /// Each feature's fraction of the location model's gain.
    pub location_fractions: Vec<f64>,
    /// The location model's gain, in nats per row.
    pub location_nats: f64,
    /// Each feature's gain in the scale model, in nats per row.
    pub scale_nats: Vec<f64>,
}

impl FeatureGains {
    pub(super) fn from_location_gains(split_gains: &[f64], nats: f64) -> Self {
        let total = split_gains.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        let location_fractions = split_gains.iter().map(|gain| gain / total).collect();
        Self { location_fractions, location_nats: nats.max(0.0), scale_nats: vec![] }
    }

    /// Adds the location gains of `other`, which may be empty.
    pub(super) fn merge_location_gains(self, other: &Self) -> Self {
        if other.location_fractions.is_empty() {
            return self;
        }
        let add_nats =
            |(own, others): (&f64, &f64)| own * self.location_nats + others * other.location_nats;
        let nats: Vec<f64> =
            self.location_fractions.iter().zip(&other.location_fractions).map(add_nats).collect();
        Self::from_location_gains(&nats, self.location_nats + other.location_nats)
    }

    /// `gains` ends with the gain of the derived location feature, which is credited to the
    /// features that the location model uses.
    pub(super) fn set_scale_gains(&mut self, gains: &[f64]) {
        let derived_gain = gains[self.location_fractions.len()];
        let add_derived_gain = |(fraction, gain): (&f64, &f64)| gain + fraction * derived_gain;
        self.scale_nats = self.location_fractions.iter().zip(gains).map(add_derived_gain).collect();
    }

    /// Returns the features with the largest gains, then the derived features, which follow the
    /// table's in `bin_counts`. Returns none unless that excludes two thirds of the table's.
    pub fn select_priority_features(&self, bin_counts: &[usize]) -> Vec<usize> {
        let feature_count = self.location_fractions.len();
        let is_splittable = |&feature: &usize| bin_counts[feature] > 1;
        let get_nats = |feature: usize| {
            self.location_fractions[feature] * self.location_nats
                + self.scale_nats.get(feature).unwrap_or(&0.0)
        };
        let sum_nats = |features: &[usize]| features.iter().copied().map(get_nats).sum::<f64>();

        let mut features: Vec<usize> = (0..feature_count).filter(is_splittable).collect();
        features.sort_by(|&a, &b| get_nats(b).total_cmp(&get_nats(a)));
        let required_nats = PRIORITY_GAIN_FRACTION * sum_nats(&features);
        let mut counts =
            (PRIORITY_FEATURE_STEP..features.len().div_ceil(3)).step_by(PRIORITY_FEATURE_STEP);
        let Some(count) = counts.find(|&count| sum_nats(&features[..count]) >= required_nats)
        else {
            return vec![];
        };
        features.truncate(count);
        features.sort_unstable();
        features.extend((feature_count..bin_counts.len()).filter(is_splittable));
        features
    }
}
