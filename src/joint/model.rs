//! [`JointRegressor`]: a fitted model of multiple outcomes, its predictions and its validation.

use std::sync::Arc;

use super::dataset::append_parent_columns;
use super::marginal::JointMarginalPredictor;
use super::{Copula, CopulaRow, JointDistribution, JointMarginal, OutcomeLayout, OutcomeVariable};
use crate::base::error::{bail, ensure};
use crate::data::{Binning, RowSelection, Table};
use crate::density::FeatureInfo;
use crate::dependence::Dependence;
use crate::distribution::{Distribution, Query, Support};
use crate::partition::Importances;
use crate::partition::marginal::plan_prediction_blocks;
use crate::{Result, Run, limits};

/// A model of the joint distribution of multiple outcomes given the features. Created by
/// [`PartitionParams::fit_joint`](crate::partition::PartitionParams::fit_joint).
#[derive(Clone, Debug)]
pub struct JointRegressor {
    pub(crate) binning: Binning,
    pub(crate) layout: Arc<OutcomeLayout>,
    /// One for each outcome.
    pub(crate) marginals: Vec<JointMarginal>,
    pub(crate) copula: Arc<Copula>,
    pub(crate) importances: Importances,
    /// Seeds the random draws of [`reestimate`](Self::reestimate).
    pub(crate) seed: u64,
}

crate::data::impl_check_input!(JointRegressor, binning);

impl JointRegressor {
    /// Returns the joint distribution of each row of `table`.
    pub fn predict_distribution(&self, table: &Table, run: &Run) -> Result<JointDistribution> {
        self.predict_rows(table, (0..table.row_count()).into(), run)
    }

    /// Returns each row's means of the numeric outcomes, row-major. Apart from the result, memory
    /// does not grow with the number of rows.
    pub fn predict_mean(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let _reserve = limits::reserve_result(table.row_count(), self.layout.outcome_count())?;
        let rows = (0..table.row_count()).into();
        Ok(self.map_predicted_blocks(table, rows, run, |_, block| block.mean(run))?.concat())
    }

    /// Evaluates each of `queries` on the [marginal](JointDistribution::marginal) of the outcome
    /// that it names, and returns one row-major result for each. Apart from the results, memory
    /// does not grow with the number of rows.
    pub fn predict_marginals(
        &self,
        table: &Table,
        queries: &[(&str, Query)],
        run: &Run,
    ) -> Result<Vec<Vec<f64>>> {
        queries.iter().try_for_each(|(_, query)| query.validate(table.row_count()))?;
        let column_counts = queries.iter().map(|(_, query)| query.width());
        let _reserve = limits::reserve_result(
            table.row_count(),
            column_counts.fold(0, usize::saturating_add),
        )?;
        let evaluate_block = |first_row: usize, block: JointDistribution| {
            let mut results = vec![];
            for &(name, query) in queries {
                let marginal = block.marginal(name, run)?;
                let mut output = vec![0.0; block.len() * query.width()];
                if !output.is_empty() {
                    marginal.evaluate_query(query, 0, first_row, &mut output);
                }
                results.push(output);
            }
            Ok(results)
        };
        let rows = (0..table.row_count()).into();
        let blocks = self.map_predicted_blocks(table, rows, run, evaluate_block)?;
        let concat_results =
            |index: usize| blocks.iter().flat_map(|results| &results[index]).copied().collect();
        Ok((0..queries.len()).map(concat_results).collect())
    }

    /// Returns, for each row, the highest novelty score of any outcome's model, from 0 to 1.
    pub fn score_novelty(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let (tables, mut scores) =
            (self.build_combination_tables(table)?, vec![0.0_f64; table.row_count()]);
        for (outcome, marginal) in self.marginals.iter().enumerate() {
            if let Some(model) = marginal.as_conditional() {
                let others =
                    model.score_novelty(&tables[self.layout.get_parents(outcome).len()][0], run)?;
                scores.iter_mut().zip(others).for_each(|(score, other)| *score = score.max(other));
            }
        }
        Ok(scores)
    }

    /// The dependence that the fit found among the training rows, for any outcome.
    pub fn dependences(&self) -> Vec<Dependence> {
        let (mut dependences, feature_count) = (vec![], self.binning.features().len());
        for model in self.marginals.iter().filter_map(JointMarginal::as_conditional) {
            for mut dependence in model.dependences().iter().cloned() {
                dependence.features.retain(|&feature| feature < feature_count);
                if !dependences.contains(&dependence) {
                    dependences.push(dependence);
                }
            }
        }
        dependences
    }

    /// The outcomes, in the order of the fit.
    pub fn variables(&self) -> &[OutcomeVariable] {
        &self.layout.variables
    }

    /// Each outcome's support; `None` for a categorical outcome.
    pub fn supports(&self) -> Vec<Option<&Support>> {
        std::iter::zip(&self.marginals, self.variables())
            .map(|(marginal, variable)| marginal.support().filter(|_| !variable.is_categorical()))
            .collect()
    }

    /// The names of the features, in the order of the fit.
    pub fn feature_names(&self) -> Vec<&str> {
        self.binning.features().iter().map(|feature| feature.name.as_str()).collect()
    }

    /// The feature importances over all outcomes. An effect on their dependence counts as shape.
    pub fn importances(&self) -> &Importances {
        &self.importances
    }

    pub(super) fn predict_rows(
        &self,
        table: &Table,
        rows: RowSelection,
        run: &Run,
    ) -> Result<JointDistribution> {
        let _reserve = limits::reserve_result(rows.len(), self.outcome_bin_count())?;
        let blocks = self.map_predicted_blocks(table, rows, run, |_, block| Ok(block))?;
        Ok(JointDistribution::concat(blocks))
    }

    /// Predicts `rows` in parallel blocks, and returns `process_block(first_row, distribution)`
    /// for each block.
    fn map_predicted_blocks<T: Send>(
        &self,
        table: &Table,
        rows: RowSelection,
        run: &Run,
        process_block: impl Fn(usize, JointDistribution) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let tables = self.build_combination_tables(table)?;
        let encoder = self.binning.build_encoder(table)?;
        let predictors = self.build_predictors(&tables)?;
        let max_bins = self.marginals.iter().map(JointMarginal::outcome_bin_count).max();
        let values_per_row = max_bins.unwrap_or(1).max(self.outcome_bin_count() / 16);
        plan_prediction_blocks(rows.len(), values_per_row, run).map(run, |block| {
            let rows = rows.slice_rows(block.start, block.len());
            let predict = |predictor: &JointMarginalPredictor| {
                run.check_cancelled()?;
                predictor.predict_rows(rows)
            };
            let marginals = predictors
                .iter()
                .map(|outcome_predictors| outcome_predictors.iter().map(predict).collect())
                .collect::<Result<_>>()?;
            let copula_rows = CopulaRow::encode_rows(&encoder, rows)?;
            process_block(block.start, self.build_distribution(marginals, copula_rows))
        })
    }

    pub(super) fn build_distribution(
        &self,
        marginals: Vec<Vec<Distribution>>,
        copula_rows: Vec<CopulaRow>,
    ) -> JointDistribution {
        JointDistribution {
            layout: self.layout.clone(),
            marginals,
            copulas: vec![self.copula.clone()],
            copula_rows,
            given_values: vec![None; self.layout.outcome_count()],
        }
    }

    /// Returns the inputs of the marginals, indexed by the number of parents and then by the
    /// combination of their classes: `table`, with a constant column for each parent.
    pub(super) fn build_combination_tables<'a>(
        &self,
        table: &Table<'a>,
    ) -> Result<Vec<Vec<Table<'a>>>> {
        let (layout, features) = (&self.layout, self.binning.align_columns(table)?);
        let build_tables = |parent_count: usize| {
            let parents = &layout.conditioning_outcomes[..parent_count];
            let build_table = |combination: usize| {
                append_parent_columns(&features, layout, parents, |parent| {
                    vec![layout.decode_class(combination, parent) as u32; table.row_count()]
                })
            };
            (0..layout.count_combinations(parents)).map(build_table).collect()
        };
        (0..=layout.conditioning_outcomes.len()).map(build_tables).collect()
    }

    /// Returns a predictor for each outcome and each class combination of its parents.
    pub(super) fn build_predictors<'a>(
        &'a self,
        combination_tables: &'a [Vec<Table>],
    ) -> Result<Vec<Vec<JointMarginalPredictor<'a>>>> {
        let predictors = self.marginals.iter().enumerate().map(|(outcome, marginal)| {
            let tables = &combination_tables[self.layout.get_parents(outcome).len()];
            tables.iter().map(|table| marginal.build_predictor(table)).collect()
        });
        predictors.collect()
    }

    /// The number of masses in one row's prediction, over all marginals.
    pub(super) fn outcome_bin_count(&self) -> usize {
        let counts = self.marginals.iter().enumerate().map(|(outcome, marginal)| {
            self.layout.parent_combination_count(outcome) * marginal.outcome_bin_count()
        });
        counts.sum()
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.binning.validate()?;
        self.layout.validate()?;
        let features = build_table_feature_infos(&self.binning);
        self.copula.validate(&features, &self.layout)?;
        self.importances.validate(features.len())?;
        let (expected, actual) = (self.layout.outcome_count(), self.marginals.len());
        ensure!(actual == expected, Format, "expected {expected} marginals, got {actual}");
        (0..actual).try_for_each(|outcome| self.validate_marginal(outcome))
    }

    fn validate_marginal(&self, outcome: usize) -> Result<()> {
        let name = &self.variables()[outcome].name;
        match (&self.marginals[outcome], self.copula.find_axis(outcome)) {
            (JointMarginal::Conditional(model), _) => {
                model.validate()?;
                let (expected, actual) = (self.layout.class_count(outcome), model.class_count());
                ensure!(
                    actual == expected,
                    Format,
                    "the marginal of {name} must have {expected} classes, got {actual}"
                );
                Ok(())
            }
            (JointMarginal::Unconditional(marginal), Some(axis)) => marginal.validate(axis),
            (JointMarginal::Unconditional(_), None) => {
                bail!(Format, "the conditioning outcome {name} has an unconditional marginal")
            }
        }
    }
}

pub(super) fn build_table_feature_infos(binning: &Binning) -> Vec<FeatureInfo> {
    binning.features().iter().map(FeatureInfo::from_feature).collect()
}
