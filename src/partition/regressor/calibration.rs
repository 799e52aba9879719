//! Split-conformal intervals.
//!
//! A row's score is the depth of its outcome in its distribution, min(P(Y ≤ y), P(Y ≥ y)). The
//! interval holds every y that is at least as deep as the ⌊(1 − coverage)(n + 1)⌋th lowest score.
//!
//! Depth cannot order outcomes past an inferred bound, where it is 0. Below [`MIN_DEPTH`], the score
//! is therefore minus the distance from the interval of that depth. The sets of all y above a score
//! are still nested intervals, which is all that the guarantee needs.

use super::PartitionRegressor;
use crate::base::error::ensure;
use crate::data::{RowInfo, Sample, Table};
use crate::distribution::Query;
use crate::{Result, Run};

/// Widens an interval's levels, so that rounding never excludes an outcome that ties with the score.
const LEVEL_TOLERANCE: f64 = 1e-12;
/// Defines what a negative score means in a saved model, so it cannot change.
const MIN_DEPTH: f64 = 1e-6;
const OUTER_LEVELS: [f64; 2] = [MIN_DEPTH - LEVEL_TOLERANCE, 1.0 - (MIN_DEPTH - LEVEL_TOLERANCE)];

impl PartitionRegressor {
    /// Calibrates intervals on rows that the model was not trained on. Distributions are unchanged.
    pub fn calibrate(&mut self, table: &Table, y: &[f64], run: &Run) -> Result<()> {
        let sample = Sample::new(table.row_count(), RowInfo::default())?;
        self.support.validate_outcomes("y", &sample.gather_outcome("y", y)?, &sample)?;
        let mut scores = self.predict(table, Query::Depth(y), run)?;
        if scores.iter().any(|&depth| depth < MIN_DEPTH) {
            let intervals = self.predict(table, Query::Quantiles(&OUTER_LEVELS), run)?;
            for ((score, y), [low, high]) in scores.iter_mut().zip(y).zip(intervals.as_chunks().0) {
                if *score < MIN_DEPTH {
                    let distance = f64::max(low - y, y - high);
                    *score = if distance > 0.0 { -distance } else { MIN_DEPTH };
                }
            }
        }
        scores.sort_by(f64::total_cmp);
        self.calibration_scores = scores;
        Ok(())
    }

    /// The number of calibration rows; 0 if the model is not calibrated.
    pub fn calibration_row_count(&self) -> usize {
        self.calibration_scores.len()
    }

    /// Returns each row's `[low, high]`, row-major: the central interval, or after
    /// [`calibrate`](Self::calibrate) the conformal one.
    pub fn predict_interval(&self, table: &Table, coverage: f64, run: &Run) -> Result<Vec<f64>> {
        ensure!(
            coverage > 0.0 && coverage < 1.0,
            Input,
            "coverage must be in (0, 1), got {coverage}"
        );
        let (miscoverage, score_count) = (1.0 - coverage, self.calibration_scores.len());
        if score_count == 0 {
            let levels = [miscoverage / 2.0, (1.0 + coverage) / 2.0];
            return self.predict(table, Query::Quantiles(&levels), run);
        }
        let rank = (miscoverage * (score_count + 1) as f64 + 1e-9) as usize;
        let required_count = (coverage / miscoverage - 1e-9).ceil();
        ensure!(
            rank > 0,
            Input,
            "too few calibration rows: a coverage of {coverage} needs at least {required_count}, \
             got {score_count}"
        );
        let depth = self.calibration_scores[rank.min(score_count) - 1].min(0.5);
        if depth < 0.0 {
            return self.predict_widened_interval(table, -depth, run);
        }
        let level = (depth - LEVEL_TOLERANCE).max(0.0);
        let mut intervals = self.predict(table, Query::Quantiles(&[level, 1.0 - level]), run)?;
        if depth == 0.0 {
            // Only format 1 has such scores: too many outcomes lay outside the predicted support.
            intervals.as_chunks_mut().0.fill([f64::NEG_INFINITY, f64::INFINITY]);
        }
        Ok(intervals)
    }

    /// Returns the intervals of depth [`MIN_DEPTH`], extended at both ends by `distance`, but not
    /// past a declared bound.
    fn predict_widened_interval(
        &self,
        table: &Table,
        distance: f64,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let margin = distance * (1.0 + LEVEL_TOLERANCE);
        let [lower, upper] = [self.support.lower, self.support.upper]
            .map(|bound| bound.filter(|_| self.support.declared));
        let mut intervals = self.predict(table, Query::Quantiles(&OUTER_LEVELS), run)?;
        for [low, high] in intervals.as_chunks_mut().0 {
            *low = (*low - margin).max(lower.unwrap_or(f64::NEG_INFINITY));
            *high = (*high + margin).min(upper.unwrap_or(f64::INFINITY));
        }
        Ok(intervals)
    }

    pub(super) fn validate_calibration_scores(&self) -> Result<()> {
        for score in &self.calibration_scores {
            let is_valid = (f64::MIN..=1.0).contains(score);
            ensure!(
                is_valid,
                Format,
                "a calibration score must be finite and at most 1, got {score}"
            );
        }
        ensure!(self.calibration_scores.is_sorted(), Format, "calibration scores must be sorted");
        Ok(())
    }
}
