//! Fits a [`TrajectoryScore`] to runs of rows: a line for each segment of a run, a weight for each
//! feature, and the distances at which a row is more likely from a new run than from a known one.

use std::ops::Range;

use super::novelty::draw_calibration_rows;
use super::probe::Moments;
use super::runs::Runs;
use super::trajectories::{compute_distances, compute_log_distance};
use super::{RankMap, TrajectoryCoordinate, TrajectoryScore};
use crate::base::rng::mix_bits;

/// A run is divided into segments of about this many rows, or more to keep to the target count.
const SEGMENT_ROWS: usize = 6;
const TARGET_SEGMENT_COUNT: usize = 1024;
const MAX_SEGMENT_COUNT: usize = 4096;
/// A shorter segment has no slope, so that no segment reproduces its rows.
const MIN_SLOPE_ROWS: usize = 4;
const MAX_COORDINATES: usize = 8;
/// Added to a feature's mean deviation in rank, whose inverse is its weight.
const MIN_DEVIATION: f64 = 1e-3;
/// The score rises from 0 to 1 between these log odds that a row's run is new.
const LOG_ODDS_RAMP: [f64; 2] = [-2.0, 5.0];

/// A range of indices in the order of the runs.
struct RunSegment {
    rows: Range<usize>,
    /// The positions that it covers, which reach halfway to the neighboring segments of its run.
    position_range: [f32; 2],
    mean_position: f64,
    /// The inverse of the positions' sum of squared deviations; 0 if the segment has no slope.
    slope_factor: f64,
}

impl RunSegment {
    /// Returns the factor from a row's residual to its residual under a line fitted without it.
    fn compute_leave_out_factor(&self, position: f32) -> f32 {
        let leverage = 1.0 / self.rows.len() as f64
            + self.slope_factor * (f64::from(position) - self.mean_position).powi(2);
        (1.0 / (1.0 - leverage.min(0.9))) as f32
    }

    fn covers_position(&self, position: f32) -> bool {
        (self.position_range[0]..=self.position_range[1]).contains(&position)
    }
}

/// Returns the score and its values for some rows left out, if the features separate known and
/// new runs. `columns` holds each candidate feature's ranks in the order of `runs`, and `positions`
/// those of the position.
pub(super) fn fit_trajectories(
    runs: &Runs,
    columns: Vec<(RankMap, Vec<f32>)>,
    position: Option<RankMap>,
    positions: &[f32],
    min_separation: f64,
) -> Option<(TrajectoryScore, Vec<(usize, f64)>)> {
    let segments = split_segments(runs, positions);
    let covered_count: usize = segments.iter().map(|segment| segment.rows.len()).sum();
    if segments.len() > MAX_SEGMENT_COUNT || 2 * covered_count < positions.len() {
        return None;
    }
    let find_segment = |row: usize| {
        let index = segments.partition_point(|segment| segment.rows.end <= row);
        segments.get(index).filter(|segment| segment.rows.contains(&row)).map(|_| index)
    };
    let calibration_rows: Vec<_> =
        draw_calibration_rows(positions.len()).map(|row| (row, find_segment(row))).collect();
    let rows: Vec<(usize, usize)> =
        calibration_rows.iter().filter_map(|&(row, index)| Some((row, index?))).collect();

    let fit_column = |(map, ranks): (RankMap, Vec<f32>)| {
        (fit_coordinate(map, &ranks, positions, &segments, &rows), ranks)
    };
    let mut fitted: Vec<_> = columns.into_iter().map(fit_column).collect();
    fitted.retain(|(coordinate, _)| coordinate.weight > 0.0);
    fitted.sort_by(|(left, _), (right, _)| right.weight.total_cmp(&left.weight));
    let (coordinates, columns): (_, Vec<Vec<f32>>) =
        fitted.into_iter().take(MAX_COORDINATES).unzip();
    let position_ranges = segments.iter().map(|segment| segment.position_range).collect();
    let mut score = TrajectoryScore { position, position_ranges, coordinates, ramp: [0.0; 2] };

    // Two log distances of training rows: with the row left out, and with its block left out.
    let (mut known, mut novel, mut distances) = (Moments::default(), Moments::default(), vec![]);
    let mut held_out = vec![];
    for (row, own_index) in calibration_rows {
        let ranks: Vec<f32> = columns.iter().map(|column| column[row]).collect();
        compute_distances(&score, positions[row], &ranks, &mut distances);
        own_index.into_iter().for_each(|index| {
            distances[index] *= segments[index].compute_leave_out_factor(positions[row])
        });
        let log_distance = compute_log_distance(distances.iter().copied().fold(f32::MAX, f32::min));
        held_out.push((row, log_distance));
        let Some(own_index) = own_index else { continue };
        let is_other_block = |&(segment, _): &(&RunSegment, &f32)| {
            runs.blocks[segment.rows.start] != runs.blocks[row]
        };
        let other_distances =
            segments.iter().zip(&distances).filter(is_other_block).map(|(_, &distance)| distance);
        let novel_distance =
            other_distances.fold(f32::MAX, f32::min).min(distances[own_index].max(1.0) * 1e3);
        known.add_value(log_distance);
        novel.add_value(compute_log_distance(novel_distance));
    }
    // A linear discriminant turns a log distance into log odds.
    let variance = (known.compute_squared_error() + novel.compute_squared_error())
        / (2.0 * known.count)
        + 1e-3;
    let [known_mean, novel_mean] = [known, novel].map(|moments| moments.compute_mean());
    let gap = novel_mean - known_mean;
    let find_log_distance =
        |log_odds: f64| known_mean.midpoint(novel_mean) + log_odds * variance / gap;
    score.ramp = LOG_ODDS_RAMP.map(find_log_distance);
    held_out.iter_mut().for_each(|(_, value)| *value = score.score_log_distance(*value));
    (gap > min_separation * variance.sqrt()).then_some((score, held_out))
}

/// Divides the runs into segments. A run of one row has none, since a model stores no training row.
fn split_segments(runs: &Runs, positions: &[f32]) -> Vec<RunSegment> {
    let segment_rows = SEGMENT_ROWS.max(positions.len() / TARGET_SEGMENT_COUNT);
    let mut segments = vec![];
    for run in runs.ranges.iter().filter(|run| run.len() > 1) {
        let count = run.len().div_ceil(segment_rows);
        for index in 0..count {
            let [start, end] =
                [index, index + 1].map(|index| run.start + run.len() * index / count);
            let find_edge = |row: usize| positions[row - 1].midpoint(positions[row]);
            let low = if start == run.start { f32::MIN } else { find_edge(start) };
            let high = if end == run.end { f32::MAX } else { find_edge(end) };
            let mut moments = Moments::default();
            positions[start..end].iter().for_each(|&position| moments.add_value(position.into()));
            let squared_error = moments.compute_squared_error();
            let slope_factor = if end - start >= MIN_SLOPE_ROWS && squared_error > 1e-9 {
                1.0 / squared_error
            } else {
                0.0
            };
            segments.push(RunSegment {
                rows: start..end,
                position_range: [low, high],
                mean_position: moments.compute_mean(),
                slope_factor,
            });
        }
    }
    segments
}

/// Fits each segment's line to `ranks`. The weight makes a distance the log likelihood ratio of two
/// Laplace distributions: of a row's deviation from its own segment, and from another.
fn fit_coordinate(
    map: RankMap,
    ranks: &[f32],
    positions: &[f32],
    segments: &[RunSegment],
    rows: &[(usize, usize)],
) -> TrajectoryCoordinate {
    let fit_line = |segment: &RunSegment| {
        let values = segment
            .rows
            .clone()
            .map(|row| (f64::from(positions[row]) - segment.mean_position, f64::from(ranks[row])));
        let slope =
            segment.slope_factor * values.clone().map(|(offset, rank)| offset * rank).sum::<f64>();
        let mean = values.map(|(_, rank)| rank).sum::<f64>() / segment.rows.len() as f64;
        ((mean - slope * segment.mean_position) as f32, slope as f32)
    };
    let (intercepts, slopes): (Vec<f32>, Vec<f32>) = segments.iter().map(fit_line).unzip();
    let mut deviations = [0.0; 2];
    for &(row, own_index) in rows {
        let position = positions[row];
        let compute_deviation =
            |index: usize| (intercepts[index] + slopes[index] * position - ranks[row]).abs();
        let first = (mix_bits(!(row as u64)) % segments.len() as u64) as usize;
        let other_index = (first..segments.len())
            .chain(0..first)
            .find(|&index| segments[index].covers_position(position));
        deviations[0] += f64::from(
            compute_deviation(own_index) * segments[own_index].compute_leave_out_factor(position),
        );
        deviations[1] += f64::from(compute_deviation(other_index.unwrap_or(own_index)));
    }
    let [own, other] = deviations.map(|sum| 1.0 / (sum / rows.len().max(1) as f64 + MIN_DEVIATION));
    TrajectoryCoordinate { ranks: map, weight: (own - other) as f32, intercepts, slopes }
}
