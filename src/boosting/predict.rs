//! Converts the raw scores of a boosted model to predictions, for all rounds or after each one.

use super::BoostedModel;
use super::row_terms::RowTerms;
use crate::base::blocks::RowBlocks;
use crate::data::{BinEncoder, BinnedTable, FeatureUsage, RowSelection};
use crate::loss::Link;
use crate::math::{apply_softmax, exp};
use crate::{Result, Run, Table, limits};

/// The rows that one task bins and scores.
const BLOCK_ROWS: usize = 2048;

/// What a prediction returns for each row.
#[derive(Clone, Copy, Debug)]
pub(super) enum PredictionType {
    RawScores,
    /// The inverse link of the score, in the outcome's units.
    Response,
    Probabilities {
        class_count: usize,
    },
}

impl BoostedModel {
    /// Returns a row-major matrix with the predictions for each row of `table`.
    pub(super) fn predict(
        &self,
        table: &Table,
        prediction_type: PredictionType,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let encoder = self.build_encoder(table)?;
        let terms = self.read_terms(table)?;
        let blocks = RowBlocks::new(table.row_count(), BLOCK_ROWS);
        blocks.fill_matrix(self.count_columns(prediction_type), run, |rows, predictions| {
            let mut scores = vec![0.0; rows.len() * self.ensemble.output_count()];
            self.ensemble.add_scores(&encoder.encode_block(rows.clone())?, &mut scores);
            self.convert_scores(&scores, &terms, rows.start, prediction_type, predictions);
            Ok(())
        })
    }

    pub(super) fn staged_predict(
        &self,
        table: &Table,
        prediction_type: PredictionType,
        run: &Run,
    ) -> Result<StagedPredictions> {
        let row_count = table.row_count();
        let mut scores = limits::allocate_result(row_count, self.ensemble.output_count())?;
        let by_output = scores.chunks_mut(row_count.max(1)).zip(&self.ensemble.base_scores);
        by_output.for_each(|(scores, &base_score)| scores.fill(base_score));
        let all_rows = RowSelection::from(0..row_count);
        Ok(StagedPredictions {
            features: self.build_encoder(table)?.encode_rows(all_rows, run)?,
            terms: self.read_terms(table)?,
            model: self.clone(),
            prediction_type,
            scores,
            next_round: 0,
        })
    }

    fn build_encoder<'e>(&'e self, table: &'e Table) -> Result<BinEncoder<'e>> {
        let plan = self.encoding_plan.get_or_init(|| {
            let mut usage = FeatureUsage::new(&self.binning);
            self.ensemble.record_usage(&mut usage);
            usage.build_plan()
        });
        self.binning.build_planned_encoder(table, plan)
    }

    fn read_terms(&self, table: &Table) -> Result<RowTerms> {
        self.term_columns.read_terms(&self.binning, table, (0..table.row_count()).into())
    }

    fn count_columns(&self, prediction_type: PredictionType) -> usize {
        match prediction_type {
            PredictionType::Probabilities { class_count } => class_count,
            _ => self.ensemble.output_count(),
        }
    }

    /// Converts the column-major `scores` to the row-major `predictions`, which must start as
    /// zeros. `first_row` is the index in `terms` of their first row.
    fn convert_scores(
        &self,
        scores: &[f64],
        terms: &RowTerms,
        first_row: usize,
        prediction_type: PredictionType,
        predictions: &mut [f64],
    ) {
        let output_count = self.ensemble.output_count();
        let row_count = scores.len() / output_count;
        let column_count = self.count_columns(prediction_type);
        // Of two classes, only the second has a score. That of the first stays 0.
        let first_scored_column = column_count - output_count;
        for (row, values) in predictions.chunks_exact_mut(column_count).enumerate() {
            let term_row = first_row + row;
            // Under the identity link the terms apply after scaling, in the outcome's units.
            let is_identity_link = self.link == Link::Identity;
            let offset = if is_identity_link { 0.0 } else { terms.compute_score_offset(term_row) };
            let row_scores = scores[row..].iter().step_by(row_count);
            for (value, score) in values.iter_mut().skip(first_scored_column).zip(row_scores) {
                *value = score + offset;
            }
            match prediction_type {
                PredictionType::RawScores => {}
                PredictionType::Response if is_identity_link => {
                    let rate = values[0] * self.outcome_scale + terms.get_offset(term_row);
                    values[0] = rate * terms.get_exposure(term_row);
                }
                PredictionType::Response => {
                    values[0] = self.link.apply_inverse(values[0]) * self.outcome_scale;
                }
                PredictionType::Probabilities { .. } => apply_softmax(values, exp),
            }
        }
    }
}

/// An iterator over a table's row-major predictions after each boosting round. The last item equals
/// the predictions of the whole model.
#[derive(Clone, Debug)]
pub struct StagedPredictions {
    model: BoostedModel,
    prediction_type: PredictionType,
    features: BinnedTable,
    terms: RowTerms,
    /// Column-major, with the rounds before `next_round` added.
    scores: Vec<f64>,
    next_round: usize,
}

impl Iterator for StagedPredictions {
    type Item = Vec<f64>;

    fn next(&mut self) -> Option<Vec<f64>> {
        let Self { model, prediction_type, features, terms, scores, next_round } = self;
        let trees = model.ensemble.trees.chunks(model.ensemble.output_count()).nth(*next_round)?;
        *next_round += 1;
        let by_output = trees.iter().zip(scores.chunks_mut(features.row_count().max(1)));
        by_output.for_each(|(tree, scores)| tree.add_scores(features, 0, scores));
        let mut predictions =
            vec![0.0; features.row_count() * model.count_columns(*prediction_type)];
        model.convert_scores(scores, terms, 0, *prediction_type, &mut predictions);
        Some(predictions)
    }
}
