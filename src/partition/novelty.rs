//! What a partition model adds for rows unlike its training rows: smaller models that are validated
//! on blocks of rows, each weighted by a novelty score, and substitutes for unseen values.

use super::blocks::plan_prediction_blocks;
use crate::base::error::ensure;
use crate::data::{Binning, RawRows, Table, TrainingFeatures};
use crate::dependence::{Dependence, Imputer, NoveltyScore};
use crate::{Result, Run};

/// One by entity and one by time.
const MAX_BLOCKED_MODELS: usize = 2;

#[derive(Clone, Debug)]
pub(crate) struct NoveltyModel<Model> {
    pub dependences: Vec<Dependence>,
    /// Each takes its score's share of the weight that those before it leave.
    pub blocked: Vec<BlockedModel<Model>>,
    pub imputer: Imputer,
}

#[derive(Clone, Debug)]
pub(crate) struct BlockedModel<Model> {
    pub novelty: NoveltyScore,
    /// The model's share is the score less this, clamped to [0, 1].
    pub score_offset: f64,
    /// What few training entities add to the variance of a regressor's location; 0 for a classifier.
    pub location_variance: f64,
    pub model: Model,
}

impl<Model> Default for NoveltyModel<Model> {
    fn default() -> Self {
        Self { dependences: vec![], blocked: vec![], imputer: Imputer::default() }
    }
}

impl<Model> NoveltyModel<Model> {
    /// Returns each row's weight for the main model, and then for each blocked model.
    pub fn compute_weights(&self, features: TrainingFeatures) -> Vec<Vec<f64>> {
        let mut weights = vec![vec![1.0; features.bins.row_count()]];
        for blocked in &self.blocked {
            let mut shares = blocked.novelty.score_rows(features);
            for (remaining, share) in weights[0].iter_mut().zip(&mut shares) {
                *share = (*share - blocked.score_offset).clamp(0.0, 1.0) * *remaining;
                *remaining -= *share;
            }
            weights.push(shares);
        }
        weights
    }

    /// Returns the weight that each row of `table` does not give to the main model's trained routes.
    pub fn score_table(&self, binning: &Binning, table: &Table, run: &Run) -> Result<Vec<f64>>
    where
        Model: Sync,
    {
        let encoder = &binning.build_encoder(table)?;
        plan_prediction_blocks(table.row_count(), 1, run).fill_matrix(1, run, |rows, output| {
            let (bins, raw) =
                (&encoder.encode_block(rows.clone())?, RawRows::new(encoder, rows.into()));
            let features = TrainingFeatures { bins, raw, schema: binning.features() };
            let (weights, is_imputed) =
                (self.compute_weights(features), self.imputer.find_rows(features));
            for ((score, weight), is_imputed) in output.iter_mut().zip(&weights[0]).zip(is_imputed)
            {
                *score = if is_imputed { 1.0 } else { 1.0 - weight };
            }
            Ok(())
        })
    }

    /// `get_parts` returns a blocked model's own schema and novelty model, once it has validated it.
    pub fn validate<'m>(
        &'m self,
        binning: &Binning,
        get_parts: impl Fn(&'m Model) -> Result<(&'m Binning, &'m Self)>,
    ) -> Result<()> {
        let (feature_count, count) = (binning.features().len(), self.blocked.len());
        ensure!(
            count <= MAX_BLOCKED_MODELS,
            Format,
            "at most {MAX_BLOCKED_MODELS} blocked models are allowed, got {count}"
        );
        self.dependences.iter().try_for_each(|dependence| dependence.validate(feature_count))?;
        for BlockedModel { novelty, score_offset, location_variance, model } in &self.blocked {
            ensure!(
                (0.0..1e3).contains(location_variance),
                Format,
                "location_variance must be in [0, 1000), got {location_variance}"
            );
            ensure!(
                score_offset.is_finite(),
                Format,
                "score_offset must be finite, got {score_offset}"
            );
            novelty.validate(feature_count)?;
            let (own_binning, own_novelty) = get_parts(model)?;
            ensure!(
                own_novelty.blocked.is_empty(),
                Format,
                "a blocked model must not have blocked models"
            );
            let (actual, expected) = (own_binning.features().len(), feature_count);
            ensure!(
                actual == expected,
                Format,
                "a blocked model has {actual} features, not {expected}"
            );
        }
        self.imputer.validate(binning.features())
    }
}

/// Returns the indices of the positive `weights`.
pub(super) fn list_weighted_rows(weights: &[f64]) -> Vec<u32> {
    (0..weights.len() as u32).filter(|&row| weights[row as usize] > 0.0).collect()
}

/// Averages each `chunk_rows` consecutive rows of the row-major matrix `values`.
pub(super) fn average_row_chunks(
    values: &[f64],
    column_count: usize,
    chunk_rows: usize,
) -> Vec<f64> {
    let average_chunk = |chunk: &[f64]| -> Vec<f64> {
        let average_column =
            |column| chunk[column..].iter().step_by(column_count).sum::<f64>() / chunk_rows as f64;
        (0..column_count).map(average_column).collect()
    };
    values.chunks(column_count * chunk_rows).flat_map(average_chunk).collect()
}
