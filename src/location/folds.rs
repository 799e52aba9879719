//! The folds of cross-fitting: which rows each fold's model is trained on, and which it predicts.

use super::preset::{LocationBudget, Preset};
use crate::base::rng::{Rng, StreamKey};
use crate::data::sampling::SamplingUnits;
use crate::data::{BinnedTable, Sample};
use crate::{Result, Run};

/// With fewer rows, no model is cross-fitted.
const MIN_ROWS: usize = 10;
const MAX_TRAINING_ROWS: usize = 320_000;
const MAX_VALIDATION_ROWS: usize = MAX_TRAINING_ROWS / 8;
const PREDICTION_BLOCK_ROWS: usize = 4096;

/// How a sample is divided into folds, and what each fold's models may spend.
#[derive(Clone, Copy)]
pub(crate) struct FoldPlan {
    pub fold_count: usize,
    pub budget: LocationBudget,
    pub seed: u64,
}

impl FoldPlan {
    pub fn new(preset: Preset, seed: u64) -> Self {
        Self { fold_count: preset.get_fold_count(), budget: preset.get_budget(), seed }
    }
}

#[derive(Clone)]
pub(crate) struct Folds {
    row_folds: Vec<u8>,
    /// Whether a row is used for training and validation. Excluded rows are still predicted.
    is_included: Vec<bool>,
    pub fold_count: u8,
    pub budget: LocationBudget,
    pub seed: u64,
}

impl Folds {
    /// Keeps each group in one fold. Returns `None` if there are too few rows or groups.
    pub fn new(sample: &Sample, FoldPlan { fold_count, budget, seed }: FoldPlan) -> Option<Self> {
        let (units, row_count) = (SamplingUnits::new(sample), sample.len());
        let fold_count = units.len().min(fold_count);
        let mut rng = Rng::new(seed, StreamKey::LocationFolds, 0);
        (fold_count > 1 && row_count >= MIN_ROWS).then(|| Self {
            row_folds: units.assign_folds(fold_count, &mut rng),
            is_included: vec![true; row_count],
            fold_count: fold_count as u8,
            budget,
            seed,
        })
    }

    /// Folds for a sample that [`new`](Self::new) rejects. They ignore groups, and with too few
    /// rows there is one fold, which is trained and validated on all of them.
    pub fn from_small_sample(
        sample: &Sample,
        FoldPlan { fold_count, budget, seed }: FoldPlan,
    ) -> Self {
        let fold_count = if sample.len() >= MIN_ROWS { fold_count } else { 1 };
        let row_folds = (0..sample.len()).map(|row| (row % fold_count) as u8).collect();
        Self {
            row_folds,
            is_included: vec![true; sample.len()],
            fold_count: fold_count as u8,
            budget,
            seed,
        }
    }

    pub fn get_fold(&self, row: usize) -> usize {
        self.row_folds[row].into()
    }

    pub fn is_included(&self, row: usize) -> bool {
        self.is_included[row]
    }

    /// Excludes the rows where `is_excluded` holds, and returns true; or, if too few rows would
    /// remain, changes nothing and returns false.
    pub fn try_exclude_rows(&mut self, is_excluded: impl Fn(usize) -> bool) -> bool {
        let is_included: Vec<bool> = (0..self.is_included.len())
            .map(|row| self.is_included[row] && !is_excluded(row))
            .collect();
        let mut fold_sizes = vec![0; self.fold_count.into()];
        for (&fold, &is_included) in self.row_folds.iter().zip(&is_included) {
            fold_sizes[usize::from(fold)] += usize::from(is_included);
        }
        let has_enough_rows =
            !fold_sizes.contains(&0) && fold_sizes.iter().sum::<usize>() >= MIN_ROWS;
        if has_enough_rows {
            self.is_included = is_included;
        }
        has_enough_rows
    }

    pub fn included_row_count(&self) -> usize {
        self.is_included.iter().filter(|&&is_included| is_included).count()
    }

    /// Returns the weighted mean of `get_value(row)` over the included rows.
    pub fn compute_mean(&self, sample: &Sample, get_value: impl Fn(usize) -> f64) -> f64 {
        let (mut sum, mut total_weight) = (0.0, 0.0);
        for row in (0..self.is_included.len()).filter(|&row| self.is_included[row]) {
            sum += sample.get_weight(row) * get_value(row);
            total_weight += sample.get_weight(row);
        }
        sum / total_weight
    }

    pub fn list_training_rows(&self, fold: u8) -> Vec<u32> {
        let rows = self.filter_rows(|row| {
            self.is_included[row] && (self.row_folds[row] != fold || self.fold_count == 1)
        });
        self.subsample_rows(rows, MAX_TRAINING_ROWS, fold)
    }

    pub fn list_validation_rows(&self, fold: u8) -> Vec<u32> {
        let rows = self.filter_rows(|row| self.is_included[row] && self.row_folds[row] == fold);
        self.subsample_rows(rows, MAX_VALIDATION_ROWS, fold)
    }

    /// Returns each fold's validation rows, of which there are at most `max_rows` in all.
    pub fn sample_validation_rows(&self, max_rows: usize) -> Vec<Vec<u32>> {
        let max_fold_rows = max_rows / usize::from(self.fold_count);
        (0..self.fold_count)
            .map(|fold| self.subsample_rows(self.list_validation_rows(fold), max_fold_rows, fold))
            .collect()
    }

    fn filter_rows(&self, predicate: impl Fn(usize) -> bool) -> Vec<u32> {
        (0..self.row_folds.len() as u32).filter(|&row| predicate(row as usize)).collect()
    }

    pub fn subsample_rows(&self, mut rows: Vec<u32>, max_rows: usize, fold: u8) -> Vec<u32> {
        if rows.len() > max_rows {
            let mut rng = Rng::new(self.seed, StreamKey::LocationRowSample, fold.into());
            rng.partial_shuffle(&mut rows, max_rows);
            rows = rows[..max_rows].to_vec();
            rows.sort_unstable();
        }
        rows
    }

    /// Returns every row's `output_count` outputs, row-major, from the model of the row's fold.
    /// `predict(fold, block)` returns the outputs of a block of rows, output-major.
    pub fn predict_out_of_fold(
        &self,
        features: &BinnedTable,
        output_count: usize,
        predict: impl Fn(usize, &BinnedTable) -> Vec<f64> + Sync,
        run: &Run,
    ) -> Result<Vec<f64>> {
        self.map_fold_blocks(
            output_count,
            |fold, rows| predict(fold, &features.select_rows(rows)),
            run,
        )
    }

    /// Like [`predict_out_of_fold`](Self::predict_out_of_fold), with a block given by its rows.
    pub fn map_fold_blocks(
        &self,
        output_count: usize,
        predict: impl Fn(usize, &[u32]) -> Vec<f64> + Sync,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let fold_rows: Vec<_> = (0..self.fold_count)
            .map(|fold| self.filter_rows(|row| self.row_folds[row] == fold))
            .collect();
        let blocks = fold_rows.iter().enumerate().flat_map(|(fold, rows)| {
            rows.chunks(PREDICTION_BLOCK_ROWS).map(move |rows| (fold, rows))
        });
        let block_outputs = run.map(blocks.clone(), |(fold, rows)| Ok(predict(fold, rows)))?;
        let mut outputs = vec![0.0; self.row_folds.len() * output_count];
        for ((_, rows), block) in blocks.zip(block_outputs) {
            for (output, values) in block.chunks(rows.len()).enumerate() {
                for (&row, &value) in rows.iter().zip(values) {
                    outputs[row as usize * output_count + output] = value;
                }
            }
        }
        Ok(outputs)
    }
}
