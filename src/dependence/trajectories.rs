//! Scores a row by its distance from the nearest segment of a run of training rows.
//!
//! A segment is a line through the features' ranks, as a function of a position such as the year. It
//! summarizes several rows, and is a point if the table has no such feature.

use super::report::validate_feature;
use crate::Result;
use crate::base::error::ensure;
use crate::data::TrainingFeatures;
use crate::simd::multiversion;

/// The distance from a segment whose range of positions excludes the row's.
const MAX_DISTANCE: f32 = 1e6;
/// The rank of a missing value.
const MISSING_RANK: f32 = -0.25;

/// Maps a feature's values, or a categorical feature's bins, to about their ranks in [0, 1].
#[derive(Clone, Debug)]
pub(crate) struct RankMap {
    pub feature: usize,
    /// Values at evenly spaced ranks, increasing; at least 2.
    pub knots: Vec<f64>,
}

/// One dimension of the segments.
#[derive(Clone, Debug)]
pub(crate) struct TrajectoryCoordinate {
    pub ranks: RankMap,
    pub weight: f32,
    /// Each segment's line: intercept + slope · position.
    pub intercepts: Vec<f32>,
    pub slopes: Vec<f32>,
}

#[derive(Clone, Debug)]
pub(crate) struct TrajectoryScore {
    pub position: Option<RankMap>,
    /// Each segment's lowest and highest position.
    pub position_ranges: Vec<[f32; 2]>,
    pub coordinates: Vec<TrajectoryCoordinate>,
    /// The score rises linearly from 0 to 1 between these log distances.
    pub ramp: [f64; 2],
}

impl RankMap {
    pub(super) fn map_values(&self, values: Vec<f64>) -> Vec<f32> {
        let (knots, last) = (&self.knots, self.knots.len() - 1);
        let map_value = |value: f64| {
            let end = knots.partition_point(|&knot| knot < value).clamp(1, last);
            let fraction =
                ((value - knots[end - 1]) / (knots[end] - knots[end - 1])).clamp(0.0, 1.0);
            if fraction.is_nan() {
                MISSING_RANK
            } else {
                (((end - 1) as f64 + fraction) / last as f64) as f32
            }
        };
        values.into_iter().map(map_value).collect()
    }

    pub(super) fn read_ranks(&self, features: TrainingFeatures) -> Vec<f32> {
        self.map_values(features.read_values_or_bins(self.feature))
    }

    fn validate(&self, feature_count: usize) -> Result<()> {
        let is_valid = self.knots.len() > 1 && self.knots.is_sorted_by(|low, high| low < high);
        ensure!(
            is_valid,
            Format,
            "a rank map needs at least 2 increasing knots, got {:?}",
            self.knots
        );
        validate_feature(self.feature, feature_count)
    }
}

impl TrajectoryScore {
    pub(super) fn score_rows(&self, features: TrainingFeatures) -> Vec<f64> {
        let row_count = features.bins.row_count();
        let positions =
            self.position.as_ref().map_or(vec![0.0; row_count], |map| map.read_ranks(features));
        let columns: Vec<_> = self
            .coordinates
            .iter()
            .map(|coordinate| coordinate.ranks.read_ranks(features))
            .collect();
        let (mut ranks, mut distances) = (vec![], vec![]);
        let score_row = |row: usize| {
            ranks.clear();
            ranks.extend(columns.iter().map(|column| column[row]));
            let nearest = compute_distances(self, positions[row], &ranks, &mut distances);
            self.score_log_distance(compute_log_distance(nearest))
        };
        (0..row_count).map(score_row).collect()
    }

    pub(super) fn score_log_distance(&self, log_distance: f64) -> f64 {
        (log_distance - self.ramp[0]) / (self.ramp[1] - self.ramp[0])
    }

    pub(super) fn validate(&self, feature_count: usize) -> Result<()> {
        let [low, high] = self.ramp;
        let is_valid = -1e3 <= low && low < high && high <= 1e3;
        ensure!(is_valid, Format, "a novelty ramp must increase within ±1e3, got {:?}", self.ramp);
        self.position.iter().try_for_each(|map| map.validate(feature_count))?;
        for TrajectoryCoordinate { ranks, intercepts, slopes, .. } in &self.coordinates {
            ranks.validate(feature_count)?;
            let (actual, expected) = ([intercepts.len(), slopes.len()], self.position_ranges.len());
            ensure!(
                actual == [expected; 2],
                Format,
                "expected {expected} intercepts and slopes, got {actual:?}"
            );
        }
        Ok(())
    }
}

multiversion!(
    /// Sets `distances` to the weighted L1 distance of a row with these `ranks` from each segment of
    /// `score`, and returns the lowest.
    pub(super) fn compute_distances(
        score: &TrajectoryScore,
        position: f32,
        ranks: &[f32],
        distances: &mut Vec<f32>,
    ) -> f32 {
        distances.resize(score.position_ranges.len(), 0.0);
        for (distance, &[low, high]) in distances.iter_mut().zip(&score.position_ranges) {
            *distance = if (low <= position) & (position <= high) { 0.0 } else { MAX_DISTANCE };
        }
        for (TrajectoryCoordinate { weight, intercepts, slopes, .. }, &rank) in
            score.coordinates.iter().zip(ranks)
        {
            let weight = *weight;
            for ((distance, intercept), slope) in distances.iter_mut().zip(intercepts).zip(slopes) {
                *distance += weight * (intercept + slope * position - rank).abs();
            }
        }
        // Non-negative floats are ordered as their bits are, whose minimum vectorizes.
        let mut nearest = MAX_DISTANCE.to_bits();
        for distance in distances {
            nearest = nearest.min(distance.to_bits());
        }
        f32::from_bits(nearest)
    }
);

/// A known row's distance is about 1 for each coordinate, so much smaller ones are all alike.
pub(super) fn compute_log_distance(distance: f32) -> f64 {
    libm::log(0.5 + f64::from(distance.min(MAX_DISTANCE)))
}
