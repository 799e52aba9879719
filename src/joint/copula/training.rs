//! Grows the forests of a copula on the training rows' binned quantile levels.

use super::tuning::tune_smoothing;
use super::{BinnedLevels, CopulaFactor, ForestFactor};
use crate::base::bitset::BitSet;
use crate::base::rng::{StreamKey, derive_seed};
use crate::data::sampling::SamplingUnits;
use crate::data::{BinnedTable, Sample};
use crate::density::{
    Bagging, DensityForest, FeatureInfo, GrownForest, JointSpace, SplitLimits, TrainingData,
};
use crate::partition::PartitionParams;
use crate::{Amount, Result, Run};

/// A factor's number of trees, relative to that of a marginal.
const TREE_FRACTION: f64 = 0.5;
const MIN_TREES: usize = 8;
/// The fraction of the rows that each tree draws. It decreases above `REFERENCE_ROW_COUNT` rows.
const MAX_ROW_FRACTION: f64 = 0.5;
const REFERENCE_ROW_COUNT: f64 = 8000.0;
/// A tree has at most about this multiple of the square root of its rows as leaves. A row reaches
/// most leaves, so their number determines the cost of a prediction.
const LEAF_COUNT_FACTOR: f64 = 4.0;
/// The default minimum gain of a split, in nats summed over the tree's rows.
const MIN_SPLIT_NATS: f64 = 3.0;

pub(crate) struct CopulaTrainingData<'a> {
    pub feature_infos: Vec<FeatureInfo>,
    pub features: BinnedTable,
    pub sample: &'a Sample,
    /// One for each outcome; `None` for a conditioning outcome.
    pub levels: Vec<Option<BinnedLevels>>,
}

pub(crate) struct FittedFactor {
    pub factor: CopulaFactor,
    /// The rows that each tree or correlation matrix was trained on.
    pub in_bag_masks: Vec<BitSet>,
    /// Each feature's gain in nats per row, averaged over the trees; empty without trees.
    pub feature_gains: Vec<f64>,
}

impl FittedFactor {
    fn new(outcomes: Vec<usize>, grown: GrownForest, smoothing: f64) -> Self {
        let GrownForest { forest, in_bag_masks, mut feature_gains } = grown;
        feature_gains.iter_mut().for_each(|gain| *gain /= in_bag_masks.len() as f64);
        let factor = CopulaFactor::Forest(ForestFactor::new(outcomes, forest, smoothing).into());
        Self { factor, in_bag_masks, feature_gains }
    }
}

impl CopulaTrainingData<'_> {
    /// Returns the space of the features and `outcomes`, and each of these outcomes' level bins.
    fn build_space(&self, outcomes: &[usize]) -> (JointSpace, Vec<Vec<u16>>) {
        let (axes, outcome_bins) = outcomes
            .iter()
            .filter_map(|&outcome| self.levels[outcome].as_ref())
            .map(|levels| (levels.axis.clone(), levels.bins.clone()))
            .unzip();
        let features = self.feature_infos.clone();
        (
            JointSpace {
                excluded_features: vec![],
                features,
                axes,
                priority_features: vec![],
                significant_deviance: f64::INFINITY,
            },
            outcome_bins,
        )
    }

    /// Fits the only forest of a product-space model, over all outcomes and exactly as `params` say.
    pub fn fit_product_forest(&self, params: &PartitionParams, run: &Run) -> Result<FittedFactor> {
        let outcomes: Vec<usize> = (0..self.levels.len()).collect();
        let (space, outcome_bins) = &self.build_space(&outcomes);
        let data = TrainingData { features: &self.features, outcome_bins, sample: self.sample };
        let limits = params.build_split_limits(space.splittable_count(), outcomes.len());
        let bagging = params.build_bagging(self.sample, 0..params.tree_count());
        run.add_progress_total(params.tree_count() as u64);
        let grown = DensityForest::grow_trees(space, data, &limits, &bagging, run)?;
        let smoothing = match params.smoothing {
            Some(requested) => requested,
            None => tune_smoothing(&grown, data, params.seed, run)?.smoothing,
        };
        Ok(FittedFactor::new(outcomes, grown, smoothing))
    }

    /// Fits the dependence among `outcomes`. It is a much weaker signal than the marginals, so the
    /// trees draw fewer rows and require more gain. Without a significant out-of-bag gain, the
    /// result is the independence copula. Also returns that gain, or 0.
    pub(super) fn fit_dependence_forest(
        &self,
        outcomes: Vec<usize>,
        params: &PartitionParams,
        run: &Run,
    ) -> Result<(FittedFactor, f64)> {
        let (space, outcome_bins) = &self.build_space(&outcomes);
        let data = TrainingData { features: &self.features, outcome_bins, sample: self.sample };
        let row_count = self.sample.len() as f64;
        let fraction = MAX_ROW_FRACTION * libm::pow(REFERENCE_ROW_COUNT / row_count, 0.6).min(1.0);
        let max_leaves = (LEAF_COUNT_FACTOR * (fraction * row_count).sqrt()) as usize + 4;
        let default_min_gain = MIN_SPLIT_NATS / (fraction * self.sample.compute_total_weight());
        let limits = SplitLimits {
            min_gain: params.min_gain.or(Some(default_min_gain)),
            max_leaves: Some(max_leaves.min(params.max_leaves.unwrap_or(usize::MAX))),
            forced_split_count: 2,
            ..params.build_split_limits(space.splittable_count(), outcomes.len())
        };
        let unit_count =
            Amount::Fraction(fraction).resolve_count(SamplingUnits::new(self.sample).len());
        let seed = derive_seed(params.seed, StreamKey::CopulaFactor, outcomes[0] as u64);
        let grow_forest = |limits: &SplitLimits, tree_count: usize| {
            run.add_progress_total(tree_count as u64);
            let bagging =
                Bagging { tree_indices: 0..tree_count, unit_count, with_replacement: false, seed };
            DensityForest::grow_trees(space, data, limits, &bagging, run)
        };
        if outcomes.len() > 1 {
            let tree_count = ((params.tree_count() as f64 * TREE_FRACTION) as usize).max(MIN_TREES);
            let grown = grow_forest(&limits, tree_count)?;
            let tuned = tune_smoothing(&grown, data, params.seed, run)?;
            if tuned.gain.is_significant() {
                return Ok((FittedFactor::new(outcomes, grown, tuned.smoothing), tuned.gain.mean));
            }
        }
        let single_leaf = grow_forest(&SplitLimits { max_depth: Some(0), ..limits }, 1)?;
        Ok((FittedFactor::new(outcomes, single_leaf, 1.0), 0.0))
    }
}
