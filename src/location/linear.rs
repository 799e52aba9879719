//! The cross-fitted linear model with which a location model starts.
//!
//! Trees and early stopping flatten weak effects, and bins limit precision; a linear model does neither.

use super::data::LocationData;
use super::folds::Folds;
use crate::learners::linear::{LinearFit, LinearModel, LinearTrainingData};
use crate::{Result, Run};

pub(super) struct LinearCrossFit {
    pub model: LinearModel,
    pub out_of_fold: Vec<f64>,
    /// The variance of each feature's terms.
    pub feature_gains: Vec<f64>,
    /// For each fold, the model that was not trained on it.
    pub fold_models: Vec<LinearModel>,
}

/// Returns `None` if no model fits.
pub(super) fn fit_linear_model(
    data: &LocationData,
    folds: &Folds,
    run: &Run,
) -> Result<Option<LinearCrossFit>> {
    let &LocationData { loss, ref dataset, raw, schema } = data;
    let fold_rows = (0..folds.fold_count).map(|fold| folds.list_validation_rows(fold)).collect();
    let Some(LinearFit { model, fold_models, feature_variances }) =
        LinearTrainingData { loss, dataset, raw, schema, fold_rows }.fit(run)?
    else {
        return Ok(None);
    };
    let predict_rows = |fold: usize, rows: &[u32]| {
        data.with_rows(rows, |bins, raw| fold_models[fold].predict(bins, raw))
    };
    let out_of_fold = folds.map_fold_blocks(1, predict_rows, run)?;
    Ok(Some(LinearCrossFit { model, out_of_fold, feature_gains: feature_variances, fold_models }))
}
