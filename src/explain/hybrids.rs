//! Builds the hybrids of one row with the background rows, and predicts them in batches.

use rustc_hash::FxHashMap;

use super::explanation::{Predictor, describe_hybrid, validate_predictions};
use crate::data::OwnedColumn;
use crate::{Column, Result, Run, Table};

const MIN_BATCH_ROWS: usize = 64;
const MAX_BATCH_ROWS: usize = 4096;
const MAX_BATCH_VALUES: usize = 1 << 20;

/// The background rows that an explanation uses, as columns in training order.
pub(super) struct Background<'a> {
    pub columns: Vec<&'a Column<'a>>,
    pub rows: Vec<u32>,
    /// For each of `rows`.
    pub predictions: Vec<f64>,
}

pub(super) struct HybridEvaluator<'a> {
    predict: Predictor<'a>,
    run: &'a Run,
    row: usize,
    background: &'a Background<'a>,
    /// The values of the background rows, followed by that of the row.
    columns: Vec<OwnedColumn>,
    /// For each feature, the index into its column of each hybrid that is not predicted yet.
    pending: Vec<Vec<u32>>,
    /// Of the background rows, the row, and then the hybrids in the order of their requests.
    predictions: Vec<f64>,
    /// By background row and mask. With more than 64 features, hybrids rarely repeat.
    index_by_hybrid: FxHashMap<(usize, u64), usize>,
}

impl<'a> HybridEvaluator<'a> {
    /// An evaluator for `row` of `columns`, whose prediction is `prediction`.
    pub fn new(
        columns: &[&Column],
        (row, prediction): (usize, f64),
        background: &'a Background<'a>,
        predict: Predictor<'a>,
        run: &'a Run,
    ) -> Result<Self> {
        let concat_column = |(&background_column, &column)| {
            OwnedColumn::concat_rows(&[
                (background_column, &background.rows),
                (column, &[row as u32]),
            ])
        };
        Ok(Self {
            predict,
            run,
            row,
            background,
            columns: background
                .columns
                .iter()
                .zip(columns)
                .map(concat_column)
                .collect::<Result<_>>()?,
            pending: vec![vec![]; columns.len()],
            predictions: [&background.predictions[..], &[prediction]].concat(),
            index_by_hybrid: FxHashMap::default(),
        })
    }

    /// Whether the row and a background row differ in `feature`. Otherwise it gains nothing.
    pub fn is_player(&self, background_index: usize, feature: usize) -> bool {
        !self.columns[feature].has_equal_values(background_index, self.background.rows.len())
    }

    /// Requests the hybrid that takes the players `from_row` from the row, and every other feature
    /// from a background row with `player_count` players. Returns the index of its prediction.
    pub fn request_hybrid(
        &mut self,
        background_index: usize,
        from_row: &[usize],
        player_count: usize,
    ) -> Result<usize> {
        let row_index = self.background.rows.len();
        if from_row.is_empty() {
            return Ok(background_index);
        } else if from_row.len() == player_count {
            return Ok(row_index);
        }
        let pending_count = self.pending[0].len();
        let index = self.predictions.len() + pending_count;
        if self.columns.len() <= 64 {
            let mask = from_row.iter().fold(0, |mask, feature| mask | 1 << feature);
            let known_index =
                *self.index_by_hybrid.entry((background_index, mask)).or_insert(index);
            if known_index != index {
                return Ok(known_index);
            }
        }
        self.pending.iter_mut().for_each(|indices| indices.push(background_index as u32));
        from_row
            .iter()
            .for_each(|&feature| self.pending[feature][pending_count] = row_index as u32);
        let batch_size =
            (MAX_BATCH_VALUES / self.columns.len()).clamp(MIN_BATCH_ROWS, MAX_BATCH_ROWS);
        if pending_count + 1 == batch_size {
            self.predict_pending()?;
        }
        Ok(index)
    }

    /// Returns the predictions of all hybrids that have been requested.
    pub fn predict_pending(&mut self) -> Result<&[f64]> {
        if !self.pending[0].is_empty() {
            let batch: Vec<OwnedColumn> = (self.columns.iter().zip(&self.pending))
                .map(|(column, indices)| column.select_rows(indices))
                .collect();
            let columns = (self.background.columns.iter().zip(&batch))
                .map(|(column, values)| Column::new(column.name(), values.as_values()));
            let predictions = (self.predict)(&Table::positional(columns.collect())?, self.run)?;
            validate_predictions(&predictions, |_| describe_hybrid(self.row))?;
            self.predictions.extend(predictions);
            self.pending.iter_mut().for_each(Vec::clear);
        }
        Ok(&self.predictions)
    }
}
