//! Scores how unlike the training rows a new row is, from its own values alone.
//!
//! A score is at most 0 for a familiar row and at least 1 for a novel one. It is not clamped, so that a
//! model can subtract an offset that it has validated.

use super::TrajectoryScore;
use super::report::validate_feature;
use crate::Result;
use crate::base::error::ensure;
use crate::base::rng::mix_bits;
use crate::data::{TrainingFeatures, extend_hash, to_canonical_bits};

const CALIBRATION_ROW_COUNT: usize = 600;

#[derive(Clone, Debug)]
pub(crate) enum NoveltyScore {
    Key(KeySet),
    Time(TimeCoverage),
    Trajectories(TrajectoryScore),
}

/// Scores 1 for a key that no training row has.
#[derive(Clone, Debug)]
pub(crate) struct KeySet {
    pub features: Vec<usize>,
    /// The low bits of the training keys' hashes, sorted.
    pub hashes: Vec<u32>,
}

/// Scores 1 for a time outside the periods that the training rows cover.
#[derive(Clone, Debug)]
pub(crate) struct TimeCoverage {
    pub feature: usize,
    /// The first and last time of each period, sorted; not empty.
    pub periods: Vec<[f64; 2]>,
}

impl NoveltyScore {
    pub fn score_rows(&self, features: TrainingFeatures) -> Vec<f64> {
        match self {
            Self::Key(keys) => {
                let is_known = |hash: u64| keys.hashes.binary_search(&(hash as u32)).is_ok();
                hash_keys(&keys.features, features)
                    .into_iter()
                    .map(|hash| score_membership(is_known(hash)))
                    .collect()
            }
            Self::Time(TimeCoverage { feature, periods }) => {
                let is_covered = |time: f64| {
                    let index = periods.partition_point(|period| period[1] < time);
                    time.is_nan() || periods.get(index).is_some_and(|period| period[0] <= time)
                };
                features
                    .raw
                    .read_values(*feature)
                    .into_iter()
                    .map(|time| score_membership(is_covered(time)))
                    .collect()
            }
            Self::Trajectories(score) => score.score_rows(features),
        }
    }

    pub fn validate(&self, feature_count: usize) -> Result<()> {
        match self {
            Self::Key(KeySet { features, hashes }) => {
                ensure!(hashes.is_sorted(), Format, "the hashes of a key must be sorted");
                features.iter().try_for_each(|&feature| validate_feature(feature, feature_count))
            }
            Self::Time(TimeCoverage { feature, periods }) => {
                let is_valid = !periods.is_empty() && periods.as_flattened().is_sorted();
                ensure!(
                    is_valid,
                    Format,
                    "the periods of a time column must be sorted, and at least 1"
                );
                validate_feature(*feature, feature_count)
            }
            Self::Trajectories(score) => score.validate(feature_count),
        }
    }
}

impl KeySet {
    pub(super) fn new(features: Vec<usize>, row_hashes: &[u64]) -> Self {
        let mut hashes: Vec<u32> = row_hashes.iter().map(|&hash| hash as u32).collect();
        hashes.sort_unstable();
        hashes.dedup();
        Self { features, hashes }
    }
}

pub(super) fn score_membership(is_known: bool) -> f64 {
    if is_known { f64::NEG_INFINITY } else { 1.0 }
}

/// Yields about [`CALIBRATION_ROW_COUNT`] of `row_count` rows, by a hash: a constant stride could
/// select the same position in every run.
pub(super) fn draw_calibration_rows(row_count: usize) -> impl Iterator<Item = usize> {
    let stride = row_count.div_ceil(CALIBRATION_ROW_COUNT) as u64;
    (0..row_count).filter(move |&row| mix_bits(row as u64).is_multiple_of(stride))
}

/// Returns the hash of each row's values of `key_features`. Saved models depend on it.
pub(super) fn hash_keys(key_features: &[usize], features: TrainingFeatures) -> Vec<u64> {
    let mut hashes = vec![0; features.bins.row_count()];
    for &feature in key_features {
        for (hash, value) in hashes.iter_mut().zip(features.read_values_or_bins(feature)) {
            // Single precision makes a fraction match whether it arrives as f32, f64 or rounded text.
            let value = if value.fract() == 0.0 { value } else { (value as f32).into() };
            *hash = extend_hash(*hash, to_canonical_bits(value));
        }
    }
    hashes
}
