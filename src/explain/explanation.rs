//! The result of an explanation, and the inputs from which every algorithm computes it.

use crate::base::error::{bail, ensure};
use crate::data::{BinnedTable, Binning};
use crate::{Error, Result, Run, Table, limits};

/// The Shapley values of some rows. `base_value` plus a row's values is its prediction.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Explanation {
    /// A row-major matrix with a column for each of `feature_names`.
    pub values: Vec<f64>,
    /// The mean prediction for the background rows.
    pub base_value: f64,
    /// The prediction for each row.
    pub predictions: Vec<f64>,
    /// The model's columns, in training order.
    pub feature_names: Vec<String>,
}

/// The function to explain. Its result for a row must not depend on the table's other rows.
pub(super) type Predictor<'a> = &'a (dyn Fn(&Table, &Run) -> Result<Vec<f64>> + Sync);

/// The rows to explain and the background rows, validated and with their predictions.
pub(super) struct ExplanationTask<'a> {
    pub binning: &'a Binning,
    pub table: &'a Table<'a>,
    pub background: &'a Table<'a>,
    pub predict: Predictor<'a>,
    pub predictions: Vec<f64>,
    pub background_predictions: Vec<f64>,
}

impl<'a> ExplanationTask<'a> {
    /// `binning` is the schema of the model that `predict` calls.
    pub fn new(
        binning: &'a Binning,
        [table, background]: [&'a Table<'a>; 2],
        predict: Predictor<'a>,
        run: &Run,
    ) -> Result<Self> {
        ensure!(
            background.row_count() > 0,
            Input,
            "background has no rows; pass the rows to compare with, such as 100 training rows"
        );
        let value_count = table.row_count().saturating_mul(binning.features().len());
        limits::validate_count("values in one result", value_count, limits::MAX_RESULT_VALUES)?;
        let predictions = predict(table, run)?;
        validate_predictions(&predictions, |row| format!("row {row} of X"))?;
        let background_predictions = predict(background, run).map_err(|error| match error {
            Error::Input(message) => Error::Input(format!("background is invalid: {message}")),
            other => other,
        })?;
        validate_predictions(&background_predictions, |row| format!("row {row} of background"))?;
        Ok(Self { binning, table, background, predict, predictions, background_predictions })
    }

    pub fn feature_count(&self) -> usize {
        self.binning.features().len()
    }

    pub fn compute_base_value(&self) -> f64 {
        compute_stable_mean(&self.background_predictions)
    }

    pub fn encode_background(&self, run: &Run) -> Result<BinnedTable> {
        let rows = 0..self.background.row_count();
        self.binning.build_encoder(self.background)?.encode_rows(rows.into(), run)
    }

    /// Completes the task with the row-major Shapley `values`.
    pub fn into_explanation(self, values: Vec<f64>) -> Result<Explanation> {
        let feature_count = self.feature_count();
        validate_predictions(&values, |index| describe_hybrid(index / feature_count))?;
        let features = self.binning.features().iter();
        Ok(Explanation {
            values,
            base_value: self.compute_base_value(),
            predictions: self.predictions,
            feature_names: features.map(|feature| feature.name.clone()).collect(),
        })
    }
}

/// Returns the mean of one or more `values`, without the rounding error of a large common offset.
pub(super) fn compute_stable_mean(values: &[f64]) -> f64 {
    let (pivot, count) = (values[0], values.len() as f64);
    pivot + values.iter().map(|value| value / count - pivot / count).sum::<f64>()
}

pub(super) fn describe_hybrid(row: usize) -> String {
    format!("a combination of row {row} of X with a row of background")
}

/// Fails unless all `predictions` are finite. `describe_row` names an index in the message.
pub(super) fn validate_predictions(
    predictions: &[f64],
    describe_row: impl Fn(usize) -> String,
) -> Result<()> {
    if let Some(index) = predictions.iter().position(|prediction| !prediction.is_finite()) {
        let (value, row) = (predictions[index], describe_row(index));
        bail!(
            Input,
            "Shapley values need a finite output, but it is {value} for {row}; for a heavy-tailed \
             outcome, explain a quantile inside (0, 1), and for an honest model, do not use \
             empty_leaf=\"nan\""
        );
    }
    Ok(())
}
