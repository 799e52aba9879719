//! Finds the best split of each node among a random sample of the features.

use super::HonestGrower;
use super::gain_prior::FeatureGainPrior;
use super::leaf_size::{
    MAX_LOW_NODE_FRACTION, compute_category_leaf_size, compute_forest_leaf_size,
    compute_low_weight_fraction,
};
use super::outlying_bin::find_outlying_bin_weight;
use super::squared_error::{ANY_GAIN, OutcomeSum, SquaredErrorCriterion};
use crate::base::rng::Rng;
use crate::data::{Bin, BinMatrix, Feature};
use crate::tree::SplitRule;
use crate::tree::grow::{FeatureSampler, SparseHistogram, SplitCriterion};
use crate::{Result, Run};

/// Smaller nodes take too little time to be worth a check for cancellation.
const MIN_CANCELLATION_CHECK_ROWS: usize = 512;

pub(super) struct HonestSplitCandidate {
    pub rule: SplitRule,
    /// The decrease in the node's squared error.
    pub gain: f64,
    /// The gain minus the cardinality penalty. Nodes are ranked by this.
    pub penalized_gain: f64,
    /// The penalized gain plus the feature's gain bonus. A node's features are ranked by this.
    score: f64,
}

/// The state of the split search over one tree.
pub(super) struct HonestSplitter<'a> {
    grower: &'a HonestGrower<'a>,
    y: &'a [f64],
    weights: &'a [f64],
    sampler: FeatureSampler,
    features_per_split: usize,
    rng: Rng,
    gain_prior: FeatureGainPrior,
    /// Set by the first search, which must be the root's.
    root_noise_variance: Option<f64>,
    /// Set if a leaf of the default size may consist of rows with this fraction of `row_weight`.
    low_weight_fraction: Option<f64>,
    /// For each row of the current node.
    row_sums: Vec<OutcomeSum>,
    histogram: SparseHistogram<OutcomeSum>,
}

impl<'a> HonestSplitter<'a> {
    pub fn new(grower: &'a HonestGrower, y: &'a [f64], weights: &'a [f64], rng: Rng) -> Self {
        let features = grower.features;
        let splittable_features: Vec<usize> =
            (0..features.len()).filter(|&feature| features[feature].bin_count() > 1).collect();
        let max_bin_count = features.iter().map(Feature::bin_count).fold(1, usize::max);
        Self {
            grower,
            y,
            weights,
            features_per_split: grower.params.max_features.resolve_count(splittable_features.len()),
            sampler: FeatureSampler::new(splittable_features),
            rng,
            gain_prior: FeatureGainPrior::new(features.len()),
            root_noise_variance: None,
            low_weight_fraction: compute_low_weight_fraction(weights, grower.row_weight)
                .filter(|_| grower.params.min_samples_leaf.is_none()),
            row_sums: Vec::new(),
            histogram: SparseHistogram::new(max_bin_count),
        }
    }

    /// Returns the best allowed split of the node that contains `rows`.
    ///
    /// Features are tried in random order, so that ties favor none of them. The search continues
    /// past `features_per_split` features until one has an allowed split.
    pub fn find_best_split<B: Bin>(
        &mut self,
        matrix: &BinMatrix<B>,
        rows: &[u32],
        run: &Run,
    ) -> Result<Option<HonestSplitCandidate>> {
        let Some(criterion) = self.prepare_node(rows) else { return Ok(None) };
        let mut best = None;
        for drawn_count in 0..self.sampler.features().len() {
            if drawn_count >= self.features_per_split && best.is_some() {
                break;
            }
            if rows.len() >= MIN_CANCELLATION_CHECK_ROWS {
                run.check_cancelled()?;
            }
            let feature = self.sampler.draw_feature(drawn_count, &mut self.rng);
            self.try_feature(&criterion, feature, matrix.get_column(feature), rows, &mut best);
        }
        if self.grower.uses_gain_prior
            && let Some(split) = &best
        {
            let relative_gain = split.penalized_gain / criterion.noise_variance;
            self.gain_prior.record_split(split.rule.feature as usize, relative_gain);
        }
        Ok(best)
    }

    /// Fills `row_sums` for the node that contains `rows`. Returns its criterion, or `None` if the
    /// node is pure or too small to split.
    fn prepare_node(&mut self, rows: &[u32]) -> Option<SquaredErrorCriterion> {
        let Self { grower, y, weights, .. } = *self;
        // Subtracting one of the node's outcomes avoids cancellation, and makes purity exact.
        let pivot = y[rows[0] as usize];
        let (mut total, mut sum_of_squares) = (OutcomeSum::default(), 0.0);
        self.row_sums.clear();
        self.row_sums.extend(rows.iter().map(|&row| {
            let (weight, deviation) = (weights[row as usize], y[row as usize] - pivot);
            let row_sum = OutcomeSum { weight, weighted_sum: weight * deviation };
            total = total + row_sum;
            sum_of_squares += row_sum.weighted_sum * deviation;
            row_sum
        }));

        let squared_error =
            (sum_of_squares - total.weighted_sum * total.weighted_sum / total.weight).max(0.0);
        let max_low_weight = MAX_LOW_NODE_FRACTION * grower.row_weight;
        let weight_fraction =
            self.low_weight_fraction.filter(|_| total.weight < max_low_weight).unwrap_or(1.0);
        let noise_variance = squared_error / total.weight * (weight_fraction * grower.row_weight);
        let variance_ratio =
            noise_variance / *self.root_noise_variance.get_or_insert(noise_variance);
        let min_leaf_weight = grower
            .min_leaf_weight
            .unwrap_or_else(|| compute_forest_leaf_size(variance_ratio) * grower.row_weight);
        // A sum of fractional weights that should equal the limit may round to just below it.
        let min_leaf_weight = min_leaf_weight * (1.0 - 1e-9);
        let min_low_weight =
            self.low_weight_fraction.map_or(f64::INFINITY, |fraction| fraction * min_leaf_weight);
        let low_leaf_weights = [min_low_weight, max_low_weight];
        let min_split_weight =
            grower.params.min_samples_split.max(2.0 * min_leaf_weight.min(min_low_weight));
        (sum_of_squares > 0.0 && total.weight >= min_split_weight).then_some(
            SquaredErrorCriterion {
                total,
                squared_error,
                noise_variance,
                min_leaf_weight,
                low_leaf_weights,
            },
        )
    }

    /// Replaces `best` if `feature`, whose bins are `column`, has a split with a higher score.
    fn try_feature<B: Bin>(
        &mut self,
        criterion: &SquaredErrorCriterion,
        feature: usize,
        column: &[B],
        rows: &[u32],
        best: &mut Option<HonestSplitCandidate>,
    ) {
        let bin_count = self.grower.features[feature].bin_count();
        let mut criterion = *criterion;
        if self.grower.limits_category_splits && self.grower.features[feature].is_categorical() {
            let min_weight = compute_category_leaf_size(bin_count) * self.grower.row_weight;
            criterion.min_leaf_weight = criterion.min_leaf_weight.max(min_weight);
            if criterion.total.weight < 2.0 * min_weight {
                return;
            }
        }
        let bins = self.histogram.accumulate_rows(column, bin_count, rows, &self.row_sums);
        if bins.len() < 2 {
            return;
        }
        if self.grower.min_leaf_weight.is_none()
            && !self.grower.features[feature].is_categorical()
            && let Some(weight) =
                find_outlying_bin_weight(&criterion, bins, column, rows, &self.row_sums)
        {
            // The right child's weight is a difference, which may round to just below it.
            criterion.min_leaf_weight = weight * (1.0 - 1e-9);
        }
        let gain_bonus = self.gain_prior.get_gain_bonus(feature) * criterion.noise_variance;
        let min_gain =
            best.as_ref().map_or(ANY_GAIN, |best| best.score - gain_bonus + criterion.tolerance());
        let split = match self.grower.features[feature].is_categorical() {
            true => criterion.find_category_split(bins, bin_count, min_gain),
            false => criterion.find_threshold_split(bins, min_gain),
        };
        if let Some(split) = split {
            *best = Some(HonestSplitCandidate {
                rule: SplitRule { feature: feature as u32, condition: split.condition },
                gain: split.gain,
                penalized_gain: split.penalized_gain,
                score: split.penalized_gain + gain_bonus,
            });
        }
    }
}
