//! Predicts the rows of one table, and mixes in the blocked models by each row's novelty.

use super::{PartitionClassifier, ScoreBlend};
use crate::base::memory::MemoryReserve;
use crate::data::{
    BinEncoder, BinnedTable, EncodingPlan, FeatureUsage, RawRows, RowSelection, Table,
    TrainingFeatures,
};
use crate::dependence::SUBSTITUTE_COUNT;
use crate::location::ScoredRows;
use crate::partition::novelty::{average_row_chunks, list_weighted_rows};
use crate::{Result, Run};

/// A table that has been checked against a classifier's schema, ready to predict any of its rows.
pub(crate) struct ClassPredictor<'a> {
    model: &'a PartitionClassifier,
    encoder: BinEncoder<'a>,
    /// One for each blocked model.
    blocked: Vec<Self>,
    _reserve: MemoryReserve,
}

impl PartitionClassifier {
    pub(crate) fn build_predictor<'a>(&'a self, table: &'a Table) -> Result<ClassPredictor<'a>> {
        self.bind_encoder(table, self.binning.build_encoder(table)?)
    }

    /// Returns a predictor with the same probabilities, which bins no more than those depend on.
    pub(super) fn build_probability_predictor<'a>(
        &'a self,
        table: &'a Table,
    ) -> Result<ClassPredictor<'a>> {
        if !self.novelty.blocked.is_empty() {
            return self.build_predictor(table);
        }
        let plan = self.encoding_plan.get_or_init(|| self.plan_encoding());
        self.bind_encoder(table, self.binning.build_planned_encoder(table, plan)?)
    }

    fn bind_encoder<'a>(
        &'a self,
        table: &'a Table,
        encoder: BinEncoder<'a>,
    ) -> Result<ClassPredictor<'a>> {
        let blocked = (self.novelty.blocked.iter())
            .map(|blocked| blocked.model.build_probability_predictor(table));
        Ok(ClassPredictor {
            model: self,
            encoder,
            blocked: blocked.collect::<Result<_>>()?,
            _reserve: self.forest.reserve_layout_memory(table.row_count())?,
        })
    }

    fn plan_encoding(&self) -> EncodingPlan {
        let mut usage = FeatureUsage::new(&self.binning);
        self.class_scores.iter().for_each(|model| model.record_usage(&mut usage));
        if !self.blend.as_ref().is_some_and(ScoreBlend::ignores_forest) {
            let splits = self.forest.trees.iter().flat_map(|tree| tree.structure.splits());
            splits.for_each(|split| split.rule.record_usage(&mut usage));
        }
        for imputed in &self.novelty.imputer.features {
            usage.add_threshold(imputed.feature, 0);
        }
        usage.build_plan()
    }
}

impl ClassPredictor<'_> {
    /// Bins `rows` and applies the score model.
    pub fn score_rows(&self, rows: RowSelection) -> Result<ScoredRows> {
        Ok(self.model.score_rows(self.encode_rows(rows)?, RawRows::new(&self.encoder, rows)))
    }

    /// Returns the probabilities of `rows`, row-major, computed on the calling thread.
    pub fn predict_rows(&self, rows: RowSelection) -> Result<Vec<f64>> {
        let (bins, class_count) = (self.encode_rows(rows)?, self.model.class_count());
        if self.blocked.is_empty() {
            return Ok(self.predict_bins(bins, rows));
        }
        let all_weights = self.model.novelty.compute_weights(self.bind_features(&bins, rows));
        let mut sums = vec![0.0; rows.len() * class_count];
        for (predictor, weights) in std::iter::once(self).chain(&self.blocked).zip(all_weights) {
            let indices = list_weighted_rows(&weights);
            if indices.is_empty() {
                continue;
            }
            let table_rows = rows.gather_rows(&indices);
            let table_rows = RowSelection::Indices(&table_rows);
            let predicted = predictor.predict_bins(predictor.encode_rows(table_rows)?, table_rows);
            for (probabilities, index) in predicted.chunks_exact(class_count).zip(indices) {
                let (sums, weight) =
                    (&mut sums[index as usize * class_count..], weights[index as usize]);
                sums.iter_mut()
                    .zip(probabilities)
                    .for_each(|(sum, probability)| *sum += weight * probability);
            }
        }
        Ok(sums)
    }

    fn encode_rows(&self, rows: RowSelection) -> Result<BinnedTable> {
        self.encoder.encode_rows(rows, &Run::with_threads(1))
    }

    fn bind_features<'r>(
        &'r self,
        bins: &'r BinnedTable,
        rows: RowSelection<'r>,
    ) -> TrainingFeatures<'r> {
        TrainingFeatures {
            bins,
            raw: RawRows::new(&self.encoder, rows),
            schema: self.model.binning.features(),
        }
    }

    /// Returns the probabilities under this model alone, averaged over any substitutes.
    fn predict_bins(&self, bins: BinnedTable, rows: RowSelection) -> Vec<f64> {
        let (model, class_count) = (self.model, self.model.class_count());
        let imputed = model.novelty.imputer.substitute_rows(self.bind_features(&bins, rows));
        let predict = |bins: BinnedTable, raw: RawRows| {
            model.compute_probabilities(&model.score_rows(bins, raw), |_, _| true)
        };
        let mut probabilities = predict(bins, RawRows::new(&self.encoder, rows));
        if let Some(imputed) = imputed {
            let table_rows = rows.gather_rows(&imputed.repeated_rows);
            let raw = RawRows {
                substitutes: &imputed.columns,
                ..RawRows::new(&self.encoder, RowSelection::Indices(&table_rows))
            };
            let pooled =
                average_row_chunks(&predict(imputed.bins, raw), class_count, SUBSTITUTE_COUNT);
            for (values, row) in pooled.chunks_exact(class_count).zip(imputed.rows) {
                probabilities[row as usize * class_count..][..class_count].copy_from_slice(values);
            }
        }
        probabilities
    }
}
