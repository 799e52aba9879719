//! The out-of-bag joint distributions of the construction rows: each is predicted only by the
//! trees that were not trained on that row.

use super::dataset::JointDataset;
use super::marginal::JointMarginalPredictor;
use super::{CopulaRow, JointDistribution, JointMarginal, JointRegressor};
use crate::base::bitset::BitSet;
use crate::base::blocks::RowBlocks;
use crate::data::{RowSelection, Sample, Table};
use crate::distribution::Distribution;
use crate::partition::marginal::MarginalInBagState;
use crate::{Result, Run, limits};

const BLOCK_ROWS: usize = 512;

/// What out-of-bag prediction needs from a joint fit.
pub(super) struct JointInBagState {
    /// Indices into the sample of the entire fit; `None` for all of its rows.
    pub construction_rows: Option<Vec<u32>>,
    /// The sample of the construction rows.
    pub sample: Sample,
    /// One for each outcome; `None` for an unconditional marginal.
    pub marginal_states: Vec<Option<MarginalInBagState>>,
    /// The sorted rows of `sample` that the copula was trained on.
    pub copula_rows: Vec<u32>,
    /// For each factor, the positions in `copula_rows` of each tree's or correlation matrix's rows.
    pub copula_masks: Vec<Vec<BitSet>>,
}

/// A block of construction rows, as indices into their sample and into the table.
struct ConstructionBlock<'a> {
    sample_rows: Vec<u32>,
    table_rows: RowSelection<'a>,
}

impl JointInBagState {
    /// Predicts the construction rows, whose outcomes are in `dataset`.
    pub fn predict_out_of_bag(
        &self,
        model: &JointRegressor,
        table: &Table,
        dataset: &JointDataset,
        run: &Run,
    ) -> Result<JointDistribution> {
        let _reserve = limits::reserve_result(self.sample.len(), model.outcome_bin_count())?;
        let tables = model.build_combination_tables(table)?;
        let encoder = model.binning.build_encoder(table)?;
        let predictors = model.build_predictors(&tables)?;
        let blocks = RowBlocks::new(self.sample.len(), BLOCK_ROWS).map(run, |rows| {
            let block = ConstructionBlock {
                sample_rows: (rows.start as u32..rows.end as u32).collect(),
                table_rows: self.sample.rows().slice_rows(rows.start, rows.len()),
            };
            let mut copula_rows = CopulaRow::encode_rows(&encoder, block.table_rows)?;
            for (copula_row, &row) in copula_rows.iter_mut().zip(&block.sample_rows) {
                copula_row.in_bag_trees = self.find_in_bag_trees(row);
            }
            let marginals = predictors.iter().enumerate().map(|(outcome, predictors)| {
                self.predict_marginals(model, outcome, predictors, dataset, &block)
            });
            Ok(model.build_distribution(marginals.collect::<Result<_>>()?, copula_rows))
        })?;
        Ok(JointDistribution::concat(blocks))
    }

    /// Returns the marginal of `outcome` for each class combination of its parents, to which
    /// `predictors` correspond.
    fn predict_marginals(
        &self,
        model: &JointRegressor,
        outcome: usize,
        predictors: &[JointMarginalPredictor],
        dataset: &JointDataset,
        ConstructionBlock { sample_rows, table_rows }: &ConstructionBlock,
    ) -> Result<Vec<Distribution>> {
        let (JointMarginal::Conditional(marginal), Some(state)) =
            (&model.marginals[outcome], &self.marginal_states[outcome])
        else {
            return predictors
                .iter()
                .map(|predictor| predictor.predict_rows(*table_rows))
                .collect();
        };
        let observed = marginal.predict_out_of_bag(state, sample_rows);
        if model.layout.get_parents(outcome).is_empty() {
            return Ok(vec![observed]);
        }
        let find_observed_combination = |row: u32| {
            let get_class = |parent: usize| dataset.outcome_values[parent][row as usize] as usize;
            model.layout.encode_parent_classes(outcome, get_class)
        };
        // The fit transformed each row under its observed combination only, with cross-fitting.
        // Under any other combination the row is transformed like a new one.
        let marginals = predictors.iter().enumerate().map(|(combination, predictor)| {
            let JointMarginalPredictor::Conditional(predictor) = predictor else {
                unreachable!("a conditional marginal has conditional predictors")
            };
            let counterfactual =
                predictor.predict_rows_out_of_bag(*table_rows, state, sample_rows)?;
            let source_rows = sample_rows.iter().enumerate().map(|(index, &row)| {
                let is_observed = find_observed_combination(row) == combination;
                if is_observed { index } else { sample_rows.len() + index }
            });
            Distribution::concat(vec![observed.clone(), counterfactual])
                .select_rows(&source_rows.collect::<Vec<_>>())
        });
        marginals.collect()
    }

    /// Returns, for each factor, the trees that were trained on `row`; empty if the copula was not.
    fn find_in_bag_trees(&self, row: u32) -> Vec<BitSet> {
        let Ok(position) = self.copula_rows.binary_search(&row) else { return vec![] };
        let find_trees = |masks: &Vec<BitSet>| {
            BitSet::new(
                masks.len(),
                (0..masks.len()).filter(|&tree| masks[tree].contains(position)),
            )
        };
        self.copula_masks.iter().map(find_trees).collect()
    }
}
