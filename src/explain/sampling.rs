//! Shapley values of any prediction function, by adding features to background rows in random
//! orders. The gains along an order sum to the difference of the two predictions, so the values do.
//!
//! Each background row has its own orders, so their errors cancel. A pilot estimates the variance,
//! which sets the number of orders. Where enumerating every hybrid costs little more, that is done.

use super::Explanation;
use super::enumeration::add_shapley_values;
use super::explanation::{ExplanationTask, Predictor};
use super::hybrids::{Background, HybridEvaluator};
use super::permutations::PermutationDesign;
use crate::base::error::ensure;
use crate::data::{Binning, gather_rows};
use crate::limits::{MAX_HYBRID_ROWS, allocate_result};
use crate::{Result, Run, Table};

/// The default `tolerance` of a sampled explanation: the standard error to aim for in each row,
/// relative to the root mean square of its values. A `tolerance` of 0 requests exact values.
pub const DEFAULT_TOLERANCE: f64 = 0.04;

/// Sampling stops at the number of samples that meets the tolerance if one sample has this relative
/// error. It also bounds the number of background rows.
const MAX_SAMPLE_ERROR: f64 = 1.6;
/// The degrees of freedom of the pilot's variance.
const PILOT_SAMPLE_COUNT: usize = 24;
/// A row with at most this many hybrids is always enumerated.
const MAX_CHEAP_HYBRIDS: f64 = 2048.0;

/// Returns the Shapley values of `predict`, a function of tables with the schema `binning`, for the
/// first of `tables` against the second.
pub(super) fn explain_function(
    binning: &Binning,
    tables: [&Table; 2],
    predict: Predictor,
    tolerance: f64,
    run: &Run,
) -> Result<Explanation> {
    let task = ExplanationTask::new(binning, tables, predict, run)?;
    let mut values = allocate_result(task.table.row_count(), task.feature_count())?;
    add_sampled_values(&task, tolerance, &mut values, run)?;
    task.into_explanation(values)
}

/// Validates `tolerance`, and returns the maximum number of samples for one row.
pub(super) fn compute_max_samples(tolerance: f64) -> Result<usize> {
    ensure!(
        (0.0..=1.0).contains(&tolerance),
        Parameter,
        "tolerance must be in [0, 1], got {tolerance}"
    );
    let ratio = MAX_SAMPLE_ERROR / tolerance;
    Ok((ratio * ratio).round() as usize)
}

/// Adds the Shapley values of `task` to the row-major `values`. `tolerance` is relative to the sum.
pub(super) fn add_sampled_values(
    task: &ExplanationTask,
    tolerance: f64,
    values: &mut [f64],
    run: &Run,
) -> Result<()> {
    let max_samples = compute_max_samples(tolerance)?;
    let background = &select_background(task, max_samples)?;
    let columns = task.binning.align_columns(task.table)?;
    let design = &PermutationDesign::new(task.feature_count());
    let (base_value, single_thread) = (task.compute_base_value(), &Run::with_threads(1));
    let is_parallel_by_row = task.table.row_count() >= run.thread_count();
    let predict = |table: &Table, run: &Run| {
        run.check_cancelled()?;
        (task.predict)(table, if is_parallel_by_row { single_thread } else { run })
    };
    run.add_progress_total(task.table.row_count() as u64);
    run.for_each(values.chunks_mut(task.feature_count()).enumerate(), |(row, values)| {
        let prediction = task.predictions[row];
        let evaluator =
            HybridEvaluator::new(&columns, (row, prediction), background, &predict, run)?;
        let mut sampler =
            ShapleySampler::new(evaluator, design, background, prediction, values.len());
        sampler.estimate_values(tolerance, max_samples, values)?;
        let mut estimates = sampler.compute_means();
        if background.rows.len() < task.background.row_count() {
            sampler.match_total(&mut estimates, prediction - base_value);
        }
        values.iter_mut().zip(estimates).for_each(|(value, estimate)| *value += estimate);
        run.advance_progress(1);
        Ok(())
    })
}

/// Returns all background rows, or `max_count` that are evenly spaced in order of prediction.
fn select_background<'a>(task: &ExplanationTask<'a>, max_count: usize) -> Result<Background<'a>> {
    let predictions = &task.background_predictions;
    let mut rows: Vec<u32> = (0..predictions.len() as u32).collect();
    if rows.len() > max_count {
        rows.sort_by(|&a, &b| predictions[a as usize].total_cmp(&predictions[b as usize]));
        let get_midpoint = |index: usize| rows[(2 * index + 1) * rows.len() / (2 * max_count)];
        rows = (0..max_count).map(get_midpoint).collect();
    }
    let columns = task.binning.align_columns(task.background)?;
    Ok(Background { columns, predictions: gather_rows(predictions, &rows), rows })
}

/// The estimate of one row's values against one background row.
struct PairEstimate {
    /// The features in which the two rows differ.
    players: Vec<usize>,
    sample_count: usize,
    /// Each feature's mean gain.
    means: Vec<f64>,
}

struct ShapleySampler<'a> {
    evaluator: HybridEvaluator<'a>,
    design: &'a PermutationDesign,
    pairs: Vec<PairEstimate>,
    /// Gains are divided by this before they are squared, so that no square overflows or underflows.
    unit: f64,
    /// The sum over the samples and features of the squared deviation from the pair's mean.
    squared_deviation: f64,
}

impl<'a> ShapleySampler<'a> {
    fn new(
        evaluator: HybridEvaluator<'a>,
        design: &'a PermutationDesign,
        background: &Background,
        prediction: f64,
        feature_count: usize,
    ) -> Self {
        let create_pair = |index: usize| PairEstimate {
            players: (0..feature_count)
                .filter(|&feature| evaluator.is_player(index, feature))
                .collect(),
            sample_count: 0,
            means: vec![0.0; feature_count],
        };
        let pairs = (0..background.rows.len()).map(create_pair).collect();
        let differences = background.predictions.iter().map(|other| (prediction - other).abs());
        let unit = differences.filter(|&difference| difference > 0.0).reduce(f64::max);
        Self { evaluator, design, pairs, unit: unit.unwrap_or(1.0), squared_deviation: 0.0 }
    }

    /// `known_values` will be added to the estimates, so they count toward their size.
    fn estimate_values(
        &mut self,
        tolerance: f64,
        max_samples: usize,
        known_values: &[f64],
    ) -> Result<()> {
        let (pair_count, max_hybrids) = (self.pairs.len(), MAX_HYBRID_ROWS as f64);
        let player_counts = self.pairs.iter().map(|pair| pair.players.len() as f64);
        let exact_cost: f64 = player_counts.clone().map(libm::exp2).sum();
        let round_cost: f64 = player_counts.map(|count| 2.0 * count).sum();
        let is_exact = tolerance == 0.0 || exact_cost <= MAX_CHEAP_HYBRIDS.max(2.0 * round_cost);
        let min_cost = if is_exact { exact_cost } else { round_cost };
        ensure!(
            min_cost <= max_hybrids,
            TooLarge,
            "tolerance = {tolerance} and {pair_count} background rows need {min_cost:.1e} predictions \
             for one row, and the limit is {MAX_HYBRID_ROWS}; raise tolerance or pass fewer background rows"
        );
        if is_exact {
            return self.enumerate_hybrids();
        }
        let mut counts = vec![1; pair_count];
        (0..PILOT_SAMPLE_COUNT)
            .for_each(|index| counts[index * pair_count / PILOT_SAMPLE_COUNT] += 1);
        self.add_samples(|index| counts[index])?;

        let variance = self.squared_deviation / PILOT_SAMPLE_COUNT as f64;
        let values = self.compute_means().into_iter().zip(known_values);
        let squared_norm: f64 =
            values.map(|(mean, known)| self.square_in_units(mean + known)).sum();
        let sample_count =
            if variance > 0.0 { variance / (tolerance * tolerance * squared_norm) } else { 0.0 };
        let round_count = (sample_count.min(max_samples as f64) / pair_count as f64).ceil();
        if exact_cost <= (round_count * round_cost).min(max_hybrids) {
            return self.enumerate_hybrids();
        }
        self.add_samples(|_| round_count.min(max_hybrids / round_cost) as usize)
    }

    fn square_in_units(&self, value: f64) -> f64 {
        (value / self.unit) * (value / self.unit)
    }

    /// Sets each pair's means to its exact Shapley values.
    fn enumerate_hybrids(&mut self) -> Result<()> {
        let (mut requests, mut members) = (vec![], vec![]);
        for (index, PairEstimate { players, .. }) in self.pairs.iter().enumerate() {
            for mask in 0..1usize << players.len() {
                members.clear();
                members.extend(
                    (0..players.len()).filter(|bit| mask >> bit & 1 == 1).map(|bit| players[bit]),
                );
                requests.push(self.evaluator.request_hybrid(index, &members, players.len())?);
            }
        }
        let predictions = self.evaluator.predict_pending()?;
        let mut worths = requests.into_iter().map(|request| predictions[request]);
        for PairEstimate { players, means, .. } in &mut self.pairs {
            means.fill(0.0);
            add_shapley_values(
                &worths.by_ref().take(1 << players.len()).collect::<Vec<_>>(),
                players,
                means,
            );
        }
        Ok(())
    }

    /// Samples each pair until it has `get_count(index)` samples. A sample is the mean gain over an
    /// order and its reverse.
    fn add_samples(&mut self, get_count: impl Fn(usize) -> usize) -> Result<()> {
        let mut samples = vec![];
        for (index, pair) in self.pairs.iter().enumerate() {
            for sample_index in pair.sample_count..get_count(index) {
                let mut order = self.design.build_order(index, sample_index);
                order.retain(|&feature| self.evaluator.is_player(index, feature));
                let mut requests = Vec::with_capacity(order.len() + 1);
                for length in 0..=order.len() {
                    let (prefix, suffix) = order.split_at(length);
                    let mut request =
                        |members| self.evaluator.request_hybrid(index, members, order.len());
                    requests.push([request(prefix)?, request(suffix)?]);
                }
                samples.push((index, order, requests));
            }
        }
        let predictions = self.evaluator.predict_pending()?;
        for (index, order, requests) in samples {
            let pair = &mut self.pairs[index];
            pair.sample_count += 1;
            for (&feature, step) in order.iter().zip(requests.windows(2)) {
                let forward_gain = predictions[step[1][0]] - predictions[step[0][0]];
                let gain = forward_gain.midpoint(predictions[step[0][1]] - predictions[step[1][1]]);
                // Welford's update.
                let mean = &mut pair.means[feature];
                let deviation = gain - *mean;
                *mean += deviation / pair.sample_count as f64;
                self.squared_deviation += deviation / self.unit * ((gain - *mean) / self.unit);
            }
        }
        Ok(())
    }

    /// Returns each feature's mean over the pairs of `transform(its mean gain)`.
    fn average_pairs(&self, transform: impl Fn(f64) -> f64) -> Vec<f64> {
        let (mut averages, count) = (vec![0.0; self.pairs[0].means.len()], self.pairs.len() as f64);
        for pair in &self.pairs {
            averages
                .iter_mut()
                .zip(&pair.means)
                .for_each(|(sum, &mean)| *sum += transform(mean) / count);
        }
        averages
    }

    fn compute_means(&self) -> Vec<f64> {
        self.average_pairs(|mean| mean)
    }

    /// Makes `estimates` from a subset of the background sum to the `total` for all of it. The
    /// difference is divided in proportion to the features' mean squared gains.
    fn match_total(&self, estimates: &mut [f64], total: f64) {
        let mut weights = self.average_pairs(|mean| self.square_in_units(mean));
        if weights.iter().all(|&weight| weight == 0.0) {
            weights.fill(1.0);
        }
        let difference = (total - estimates.iter().sum::<f64>()) / weights.iter().sum::<f64>();
        estimates.iter_mut().zip(weights).for_each(|(value, weight)| *value += difference * weight);
    }
}
