//! Chooses the smoothing of trees that are trained on every row, by cross-validating surrogate trees.
//!
//! Folds are assigned by a hash of a row's values, not by its position, so a row of integer weight w
//! gives the same result as w copies of it. Unless weights count observations, each row stays in one fold.

use std::collections::BTreeMap;

use super::{MAX_SMOOTHING, compute_max_smoothing, search_smoothing};
use crate::base::rng::{Rng, StreamKey, derive_seed};
use crate::data::{Bin, RowInfo, Sample, gather_rows, with_matrix};
use crate::density::{Bagging, DensityForest, JointSpace, LeafDensityTable, TrainingData};
use crate::partition::PartitionParams;
use crate::{Result, Run};

const FOLD_COUNT: usize = 5;
/// No more folds are evaluated once this many rows have been held out.
const SUFFICIENT_VALIDATION_ROWS: usize = 750;
const MAX_VALIDATION_ROWS: usize = 3000;
const MAX_SURROGATE_TREES: usize = 10;
/// A row's weight is divided among the folds in at most this many chunks.
const MAX_WEIGHT_CHUNKS: f64 = 64.0;

/// A distinct row, with the weight that its copies have in each fold.
struct DistinctRow {
    row: u32,
    fold_weights: [f64; FOLD_COUNT],
}

/// Surrogate trees, and the rows that they were not trained on.
struct FoldModel {
    forest: DensityForest,
    density_table: LeafDensityTable,
    validation_rows: Vec<u32>,
    validation_sample: Sample,
}

impl PartitionParams {
    /// Returns the smoothing with the lowest cross-validated log loss. `space` has one outcome.
    pub(crate) fn cross_validate_smoothing(
        &self,
        space: &JointSpace,
        data: TrainingData,
        run: &Run,
    ) -> Result<f64> {
        let mut fold_models = self.fit_fold_models(space, data, run)?;
        let max_smoothing = match data.sample.has_frequency_weights() {
            true => MAX_SMOOTHING,
            false => compute_max_smoothing(None, &data.sample.winsorize_weights()),
        };
        search_smoothing(max_smoothing, data.sample.weights(), |smoothing| {
            let mut log_loss = 0.0;
            for model in &mut fold_models {
                model.density_table.set_smoothing(&model.forest, smoothing, run)?;
                let features = data.features.select_rows(&model.validation_rows);
                let masses =
                    model.density_table.predict_masses(&model.forest, &features, |_, _| true);
                let rows =
                    masses.chunks_exact(space.axes[0].bin_count()).zip(&model.validation_rows);
                for (index, (masses, &row)) in rows.enumerate() {
                    let mass = masses[usize::from(data.outcome_bins[0][row as usize])];
                    log_loss -= model.validation_sample.get_weight(index) * libm::log(mass);
                }
            }
            Ok(log_loss)
        })
    }

    fn fit_fold_models(
        &self,
        space: &JointSpace,
        data: TrainingData,
        run: &Run,
    ) -> Result<Vec<FoldModel>> {
        let distinct_rows = assign_folds(space, data, self.seed);
        let (mut fold_models, mut validation_count) = (vec![], 0);
        for fold in 0..FOLD_COUNT {
            let (rows, weights) = select_weighted_rows(&distinct_rows, |other| other != fold);
            let (mut validation_rows, mut validation_weights) =
                select_weighted_rows(&distinct_rows, |other| other == fold);
            if rows.is_empty()
                || validation_rows.is_empty()
                || validation_count >= SUFFICIENT_VALIDATION_ROWS
            {
                continue;
            }
            validation_rows.truncate(MAX_VALIDATION_ROWS);
            validation_weights.truncate(MAX_VALIDATION_ROWS);
            validation_count += validation_rows.len();
            let training_data = TrainingData {
                features: &data.features.select_rows(&rows),
                outcome_bins: &[gather_rows(&data.outcome_bins[0], &rows)],
                sample: &build_weighted_sample(&weights)?,
            };
            let bagging = Bagging {
                tree_indices: 0..self.tree_count().min(MAX_SURROGATE_TREES),
                unit_count: rows.len(),
                with_replacement: false,
                seed: self.seed,
            };
            run.add_progress_total(bagging.tree_indices.len() as u64);
            let limits = self.build_split_limits(space.splittable_count(), 1);
            let forest =
                DensityForest::grow_trees(space, training_data, &limits, &bagging, run)?.forest;
            let validation_sample = build_weighted_sample(&validation_weights)?;
            fold_models.push(FoldModel {
                density_table: LeafDensityTable::build_unsmoothed(&forest, run)?,
                forest,
                validation_rows,
                validation_sample: validation_sample.winsorize_weights().into_owned(),
            });
        }
        Ok(fold_models)
    }
}

/// Returns the rows that have weight in the folds where `is_selected(fold)`, and those weights.
fn select_weighted_rows(
    distinct_rows: &[DistinctRow],
    is_selected: impl Fn(usize) -> bool,
) -> (Vec<u32>, Vec<f64>) {
    let sum_weights = |DistinctRow { row, fold_weights }: &DistinctRow| {
        let folds = (0..FOLD_COUNT).filter(|&fold| is_selected(fold));
        (*row, folds.map(|fold| fold_weights[fold]).sum::<f64>())
    };
    distinct_rows.iter().map(sum_weights).filter(|&(_, weight)| weight > 0.0).unzip()
}

fn build_weighted_sample(weights: &[f64]) -> Result<Sample> {
    Sample::new(weights.len(), RowInfo { weights: Some(weights), groups: None })
}

/// Merges equal rows, and divides their weight among the folds. A group goes to one fold.
fn assign_folds(space: &JointSpace, data: TrainingData, seed: u64) -> Vec<DistinctRow> {
    let (sample, mut rows_by_hash) = (data.sample, BTreeMap::new());
    let has_frequency_weights = sample.has_frequency_weights();
    let get_group = |row: usize| sample.groups().map(|groups| u64::from(groups[row]));
    with_matrix!(data.features, matrix => {
        for (row, bins) in matrix.get_row_major().chunks_exact(matrix.feature_count()).enumerate() {
            let splittable = bins.iter().zip(&space.features).filter(|(_, info)| info.bin_count > 1);
            let values = splittable.map(|(bin, _)| bin.index() as u64);
            let values = values.chain([data.outcome_bins[0][row].into()]).chain(get_group(row));
            let hash = values.fold(seed, |hash, value| derive_seed(hash, StreamKey::RowHash, value));
            let (_, weight, observation_count) = rows_by_hash.entry(hash).or_insert((row, 0.0, 0.0));
            *weight += sample.get_weight(row);
            *observation_count += if has_frequency_weights { sample.get_weight(row) } else { 1.0 };
        }
    });
    let divide_weight = |(hash, (row, weight, observation_count)): (u64, (usize, f64, f64))| {
        let group = get_group(row);
        let chunk_count =
            if group.is_some() { 1.0 } else { observation_count.min(MAX_WEIGHT_CHUNKS) };
        let mut rng = Rng::new(seed, StreamKey::SmoothingFolds, group.unwrap_or(hash));
        let mut fold_weights = [0.0; FOLD_COUNT];
        for _ in 0..chunk_count as usize {
            fold_weights[rng.next_index(FOLD_COUNT)] += weight / chunk_count;
        }
        DistinctRow { row: row as u32, fold_weights }
    };
    rows_by_hash.into_iter().map(divide_weight).collect()
}
