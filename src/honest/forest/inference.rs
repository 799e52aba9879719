//! The statistics of the whole estimation sample, and the standard errors that a forest computes
//! from them.

use super::accumulator::{PredictionAccumulator, accumulate_trees};
use super::groups::TreePairCounts;
use super::level_bias::LevelBiasEstimator;
use super::{CorrelationPrior, ForestSkew, HonestRows, LevelBias, RowAssignment, TreeGroups};
use crate::base::error::ensure;
use crate::base::rng::{Rng, StreamKey};
use crate::data::{BinnedTable, Feature};
use crate::honest::skewness::PowerSums;
use crate::honest::{EstimatedTree, LeafError, LeafSums, OutcomeNormalizer};
use crate::{Result, Run};

/// The number of training rows that the correlation prior is fitted to.
const PROBE_ROW_COUNT: usize = 256;
/// Skewness can come from rare outcomes, so it is estimated on up to this many rows.
const MAX_SKEW_ROW_COUNT: usize = 4096;

#[derive(Clone, Debug)]
pub(crate) struct ForestInference {
    pub normalizer: OutcomeNormalizer,
    /// The prediction if the sample is so small that no tree has an estimation row.
    pub mean_offset: f64,
    /// The number of independent rows or groups.
    pub unit_count: u64,
    /// The standard error where all trees agree: the influence of one unit that lies a standard
    /// deviation from the mean. It is 0 only for a constant outcome.
    pub min_std_error: f64,
    /// `None` if the forest has no standard errors.
    pub prior: Option<CorrelationPrior>,
    /// `None` unless the noise is skewed.
    pub skew: Option<ForestSkew>,
    /// For the categorical features whose small levels are measurably biased.
    pub level_biases: Vec<LevelBias>,
}

impl ForestInference {
    /// Computes the statistics on `rows`: all or some of the `unit_count` units that estimated the
    /// leaves of `trees`.
    pub(super) fn fit(
        trees: &[EstimatedTree],
        assignment: &RowAssignment,
        normalizer: OutcomeNormalizer,
        features: &[Feature],
        rows: &HonestRows,
        unit_count: u64,
        run: &Run,
    ) -> Result<Self> {
        let weighted_offsets =
            (0..).zip(&*rows.y).map(|(row, &y)| (normalizer.to_offset(y), rows.get_weight(row)));
        let mut total = LeafSums::default();
        weighted_offsets.clone().for_each(|(offset, weight)| total.add_row(offset, weight));
        let mean_offset = total.compute_mean();
        let (mut squared_error, mut deviations) = (0.0, PowerSums::default());
        for (offset, weight) in weighted_offsets {
            squared_error += weight * (offset - mean_offset).powi(2);
            deviations.add_residual(weight * (offset - mean_offset));
        }
        let min_std_error = (squared_error / total.weight).sqrt() / unit_count as f64;

        let has_std_errors = assignment.is_honest()
            && unit_count > 1
            && assignment.groups.count_pairs().within_groups > 0.0;
        let (prior, skew, level_biases) = (None, None, vec![]);
        let mut inference =
            Self { normalizer, mean_offset, unit_count, min_std_error, prior, skew, level_biases };
        if !has_std_errors {
            return Ok(inference);
        }
        let (prior, typical_std_error) = fit_prior(trees, assignment, rows, run)?;
        inference.prior = Some(prior);
        inference.level_biases =
            LevelBiasEstimator { trees, assignment, normalizer, rows }.fit(features, run)?;
        if deviations.compute_significant_slope() != 0.0 {
            let stride = rows.y.len().div_ceil(MAX_SKEW_ROW_COUNT);
            let probe_rows: Vec<u32> = (0..rows.y.len() as u32).step_by(stride).collect();
            let accumulators = predict_rows::<false>(trees, assignment, rows, &probe_rows, run)?;
            inference.skew =
                ForestSkew::fit(rows, normalizer, &probe_rows, &accumulators, typical_std_error);
        }
        Ok(inference)
    }

    /// Returns the standard error of the prediction in `accumulator`, or NaN if it has none.
    pub(super) fn compute_std_error(
        &self,
        accumulator: &PredictionAccumulator,
        groups: TreeGroups,
        pair_counts: TreePairCounts,
    ) -> f64 {
        let nonempty_group_count = accumulator.nonempty_group_count();
        let Some(prior) = self.prior.filter(|_| nonempty_group_count > 1) else { return f64::NAN };
        let std_error = match accumulator.decompose_variance(groups, pair_counts) {
            Some(components) => prior.compute_forest_variance(components, groups).sqrt(),
            None if self.min_std_error == 0.0 => 0.0,
            // The trees may agree because they contain a single unit, which is in half the groups.
            None if 4 * nonempty_group_count <= 3 * groups.group_count() => f64::NAN,
            None => self.min_std_error,
        };
        std_error * self.normalizer.scale
    }

    /// Adds the bias at the levels of `row` in `binned`, and the skewness, to its `std_error`.
    pub(super) fn complete_error(
        &self,
        std_error: f64,
        binned: &BinnedTable,
        row: usize,
    ) -> LeafError {
        let scale = self.normalizer.scale;
        let slope = self.skew.map_or(0.0, |skew| skew.compute_slope(std_error / scale));
        let squared_bias: f64 =
            self.level_biases.iter().map(|bias| bias.get_squared_bias(binned, row)).sum();
        let std_error = match squared_bias > 0.0 {
            true => libm::hypot(std_error, squared_bias.sqrt() * scale),
            false => std_error,
        };
        LeafError {
            std_error,
            degrees_of_freedom: self.unit_count - 1,
            variance_slope: slope * scale,
        }
    }

    pub(super) fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        self.level_biases.iter().try_for_each(|bias| bias.validate(bin_counts))?;
        ensure!(self.unit_count > 0, Format, "the model's unit count must be positive, got 0");
        self.normalizer.validate()
    }
}

/// Fits the prior to the within-group correlations of `trees` at a random sample of `rows`. Also
/// returns the root mean square of those rows' standard errors, in offsets.
fn fit_prior(
    trees: &[EstimatedTree],
    assignment: &RowAssignment,
    rows: &HonestRows,
    run: &Run,
) -> Result<(CorrelationPrior, f64)> {
    // Build the predictors in parallel: below, every thread needs them in the same order.
    run.for_each(trees, |tree| {
        tree.get_predictor();
        Ok(())
    })?;
    let groups = assignment.groups;
    let mut rng = Rng::new(assignment.seed, StreamKey::HonestProbeRows, 0);
    let probe_rows: Vec<u32> =
        (0..PROBE_ROW_COUNT).map(|_| rng.next_index(rows.y.len()) as u32).collect();
    let accumulators = predict_rows::<true>(trees, assignment, rows, &probe_rows, run)?;
    let pair_counts = groups.count_pairs();
    let components: Vec<_> = (accumulators.iter())
        .filter_map(|accumulator| accumulator.decompose_variance(groups, pair_counts))
        .collect();
    let correlations: Vec<f64> = components.iter().map(|row| row.correlation).collect();
    let prior = CorrelationPrior::fit(&correlations, groups);
    let variances = components.iter().map(|&row| prior.compute_forest_variance(row, groups));
    Ok((prior, (variances.sum::<f64>() / PROBE_ROW_COUNT as f64).sqrt()))
}

/// Accumulates the predictions of `trees` for `probe_rows` of `rows`, in parallel.
fn predict_rows<const WITH_VARIANCE: bool>(
    trees: &[EstimatedTree],
    assignment: &RowAssignment,
    rows: &HonestRows,
    probe_rows: &[u32],
    run: &Run,
) -> Result<Vec<PredictionAccumulator>> {
    let chunks = probe_rows.chunks(probe_rows.len().div_ceil(run.thread_count()));
    let accumulators = run.map(chunks, |chunk| {
        accumulate_trees::<WITH_VARIANCE>(trees, assignment.groups, &rows.binned, chunk, run)
    })?;
    Ok(accumulators.concat())
}
