//! Updates a forest's counts from new rows, which may be too few to estimate the leaves alone.
//!
//! The counts become new + ρ · fitted. ρ is 1 unless cross-validation on the new rows shows that
//! their distribution differs from the fit's.

use super::{DensityForest, MultiLeafTraversal, NodeCounts, RowNodePair, TrainingData};
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{BinnedTable, Sample, gather_rows, with_matrix};
use crate::math::{Pooling, estimate_design_effect};
use crate::{Result, Run};

const FOLD_COUNT: usize = 4;
/// Cross-validation uses this many of the trees, and scores at most this many rows of a fold.
const MAX_VALIDATION_TREES: usize = 8;
const MAX_VALIDATION_ROWS: usize = 500;
/// The ratio of consecutive candidates for the retained weight.
const RETENTION_STEP: f64 = 4.0;
/// The held-out log-likelihood that shows a change of distribution, in nats.
const MIN_CHANGE_GAIN: f64 = 3.0;
/// Bounds the loss at a held-out row whose leaves are empty and not smoothed.
const MIN_DENSITY_RATIO: f64 = 1e-4;

/// Lists of `[n_xy, n_x]`, as [`DensityForest::count_rows`] returns them.
type ForestCounts = Vec<Vec<[f64; 2]>>;

/// How new rows change a fitted model's estimates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LeafUpdate {
    /// The estimation step of an honest fit: the new rows alone give the main model's estimates.
    Estimate,
    /// The new rows alone give the estimates, also of the models for novel rows.
    Replace,
    /// Fewer rows than the fit had are shrunk toward its estimates.
    Shrink,
}

/// A forest's new counts.
pub(crate) struct UpdatedCounts {
    pub counts: ForestCounts,
    /// From 0, if all of the fit's evidence is retained, to 1, if none is.
    pub change_fraction: f64,
}

impl DensityForest {
    /// Returns the mean weight of the rows that a tree has counted.
    pub fn compute_fitted_weight(&self) -> f64 {
        let root_weights = self.trees.iter().map(|tree| f64::from(tree.counts[0].n_x));
        root_weights.sum::<f64>() / self.trees.len() as f64
    }

    /// Returns the counts after an `update` from `data`, for a forest with this `smoothing`.
    pub fn compute_updated_counts(
        &self,
        data: TrainingData,
        update: LeafUpdate,
        smoothing: f64,
        run: &Run,
    ) -> Result<UpdatedCounts> {
        let mut counts = self.count_rows(data, run)?;
        let estimate_effect = |bins: &Vec<u16>| {
            estimate_design_effect(&Vec::from_iter(bins.iter().map(|&bin| f64::from(bin))))
        };
        let pooling = Pooling {
            design_effect: data.outcome_bins.iter().map(estimate_effect).fold(1.0, f64::max),
            fitted_weight: self.compute_fitted_weight(),
            new_weight: data.sample.compute_total_weight(),
            new_row_count: data.sample.len(),
        };
        if update != LeafUpdate::Shrink || pooling.replaces_fit() {
            return Ok(UpdatedCounts { counts, change_fraction: 1.0 });
        }
        let retained_weight = self.select_retained_weight(data, pooling, smoothing, run)?;
        add_counts(
            &mut counts,
            &self.list_fitted_counts(),
            retained_weight / pooling.fitted_weight,
        );
        let [actual, pooled] = [retained_weight, pooling.fitted_weight]
            .map(|weight| pooling.compute_new_fraction(weight));
        Ok(UpdatedCounts { counts, change_fraction: (actual - pooled) / (1.0 - pooled) })
    }

    /// Returns the current counts, in the form of [`count_rows`](Self::count_rows).
    pub fn list_fitted_counts(&self) -> ForestCounts {
        let widen = |&NodeCounts { n_xy, n_x }: &NodeCounts| [n_xy, n_x].map(f64::from);
        let mut counts: ForestCounts =
            self.trees.iter().map(|tree| tree.counts.iter().map(widen).collect()).collect();
        let weight = self.compute_fitted_weight();
        for axis in self.space.axes.iter().filter(|axis| axis.is_empirical) {
            let count_bin = |bin| [weight * axis.get_bin_volume(bin), weight];
            counts.push((0..axis.bin_count()).map(count_bin).collect());
        }
        counts
    }

    /// Lowers the retained weight while the cross-validated likelihood of `data` rises.
    fn select_retained_weight(
        &self,
        data: TrainingData,
        pooling: Pooling,
        smoothing: f64,
        run: &Run,
    ) -> Result<f64> {
        let Pooling { fitted_weight, .. } = pooling;
        let min_weight = pooling.compute_min_retained_weight();
        if min_weight >= fitted_weight {
            return Ok(fitted_weight);
        }
        let mut forest = Self::new(self.space.clone());
        forest.trees = self.trees.iter().take(MAX_VALIDATION_TREES).cloned().collect();
        let (fitted_counts, mut folds) =
            (forest.list_fitted_counts(), split_folds(&forest, data, run)?);
        let mut compute_likelihood = |weight: f64| -> Result<f64> {
            let likelihoods = run.map(&mut folds, |fold| {
                let mut counts = fold.training_counts.clone();
                add_counts(&mut counts, &fitted_counts, weight / fitted_weight);
                fold.forest.set_leaf_counts(counts);
                Ok(fold.compute_log_likelihood(smoothing))
            })?;
            Ok(likelihoods.iter().sum())
        };
        let pooled_likelihood = compute_likelihood(fitted_weight)?;
        let (mut best_weight, mut best_likelihood) = (fitted_weight, pooled_likelihood);
        while best_weight > min_weight {
            let weight = (best_weight / RETENTION_STEP).max(min_weight);
            match compute_likelihood(weight)? {
                likelihood if likelihood > best_likelihood => {
                    (best_weight, best_likelihood) = (weight, likelihood);
                }
                _ => break,
            }
        }
        let has_changed =
            best_likelihood - pooled_likelihood > MIN_CHANGE_GAIN * pooling.design_effect;
        Ok(if has_changed { best_weight } else { fitted_weight })
    }
}

fn add_counts(counts: &mut ForestCounts, added: &ForestCounts, factor: f64) {
    for (count, added) in counts.iter_mut().flatten().zip(added.iter().flatten()) {
        *count = [count[0] + factor * added[0], count[1] + factor * added[1]];
    }
}

/// A copy of some rows of a [`TrainingData`].
struct SelectedRows {
    features: BinnedTable,
    outcome_bins: Vec<Vec<u16>>,
    sample: Sample,
}

impl SelectedRows {
    fn new(data: TrainingData, rows: &[u32]) -> Self {
        Self {
            features: data.features.select_rows(rows),
            outcome_bins: data.outcome_bins.iter().map(|bins| gather_rows(bins, rows)).collect(),
            sample: data.sample.select_rows(rows),
        }
    }
}

struct ValidationFold {
    forest: DensityForest,
    /// The counts of the other folds' rows.
    training_counts: ForestCounts,
    held_out: SelectedRows,
}

/// Returns the folds that have both training and held-out rows. A group stays in one fold.
fn split_folds(
    forest: &DensityForest,
    data: TrainingData,
    run: &Run,
) -> Result<Vec<ValidationFold>> {
    let (rng, row_count) = (&mut Rng::new(0, StreamKey::EstimationFolds, 1), data.sample.len());
    let row_folds = SamplingUnits::new(data.sample).assign_folds(FOLD_COUNT, rng);
    let winsorized = data.sample.winsorize_weights();
    let mut folds = vec![];
    for fold in 0..FOLD_COUNT as u8 {
        let (mut held_out_rows, training_rows): (Vec<u32>, Vec<u32>) =
            (0..row_count as u32).partition(|&row| row_folds[row as usize] == fold);
        if held_out_rows.is_empty() || training_rows.is_empty() {
            continue;
        }
        rng.partial_shuffle(&mut held_out_rows, MAX_VALIDATION_ROWS);
        held_out_rows.truncate(MAX_VALIDATION_ROWS);
        let SelectedRows { features, outcome_bins, sample } =
            &SelectedRows::new(data, &training_rows);
        folds.push(ValidationFold {
            forest: forest.clone(),
            training_counts: forest
                .count_rows(TrainingData { features, outcome_bins, sample }, run)?,
            held_out: SelectedRows::new(
                TrainingData { sample: &winsorized, ..data },
                &held_out_rows,
            ),
        });
    }
    Ok(folds)
}

impl ValidationFold {
    /// Returns the log probability of the held-out rows' outcome bins, with weights of mean 1.
    fn compute_log_likelihood(&self, smoothing: f64) -> f64 {
        let (forest, SelectedRows { features, outcome_bins, sample }) =
            (&self.forest, &self.held_out);
        // For each row, the sums over the trees of the density ratio and of the total mass.
        let mut sums = vec![[0.0; 2]; sample.len()];
        let mut traversal = MultiLeafTraversal::default();
        for (tree, flat_tree) in forest.trees.iter().zip(forest.get_flat_trees()) {
            let regions = tree.compute_regions(&forest.space);
            let ratios =
                tree.compute_density_ratios(&forest.space, |node| regions[node].volume, smoothing);
            let add_leaves = |pairs: &[RowNodePair]| {
                for pair in pairs {
                    let (row, node) = (pair.row as usize, pair.node as usize);
                    if regions[node].contains_outcome(outcome_bins, row) {
                        sums[row][0] += ratios[node];
                    }
                    sums[row][1] += ratios[node] * regions[node].volume;
                }
            };
            with_matrix!(features, matrix => {
                traversal.traverse_tree(flat_tree, matrix, 0..sample.len() as u32, add_leaves)
            });
        }
        let mean_weight = sample.compute_total_weight() / sample.len() as f64;
        let score_row = |(row, [ratio, mass]): (usize, [f64; 2])| {
            let axes = forest.space.axes.iter().zip(outcome_bins);
            let log_volume: f64 =
                axes.map(|(axis, bins)| libm::log(axis.get_bin_volume(bins[row].into()))).sum();
            let log_ratio = libm::log((ratio / mass).max(MIN_DENSITY_RATIO));
            sample.get_weight(row) / mean_weight * (log_ratio + log_volume)
        };
        sums.into_iter().enumerate().map(score_row).sum()
    }
}
