//! Exact Shapley values of a boosted model's score, including its exposure and its offset.

use std::ops::Range;

use super::Explanation;
use super::explanation::{ExplanationTask, compute_stable_mean};
use super::tree_shap::{LeafTerm, explain_blocks, explain_leaves};
use crate::base::bitset::BitSet;
use crate::base::blocks::RowBlocks;
use crate::base::error::ensure;
use crate::boosting::{BoostedModel, BoostedTree, BoostingClassifier, BoostingRegressor};
use crate::data::{BinnedTable, Binning};
use crate::loss::Link;
use crate::tree::FeatureRegion;
use crate::{Result, Run, Table};

const SCORE_BLOCK_ROWS: usize = 2048;

impl BoostingRegressor {
    /// Returns the exact Shapley values of the prediction on the link scale, such as its logarithm
    /// under the Poisson loss, for each row of `table` against the rows of `background`.
    pub fn explain(&self, table: &Table, background: &Table, run: &Run) -> Result<Explanation> {
        Score { model: &self.model, output: 0, sign: 1.0 }.explain([table, background], run)
    }
}

impl BoostingClassifier {
    /// Returns the exact Shapley values of the score of `class`, which for two classes is its log
    /// odds, for each row of `table` against the rows of `background`.
    pub fn explain(
        &self,
        table: &Table,
        background: &Table,
        class: usize,
        run: &Run,
    ) -> Result<Explanation> {
        validate_class(class, self.class_count)?;
        let (output, sign) = match (self.class_count, class) {
            (2, 0) => (0, -1.0),
            (2, _) => (0, 1.0),
            _ => (class, 1.0),
        };
        Score { model: &self.model, output, sign }.explain([table, background], run)
    }
}

pub(super) fn validate_class(class: usize, class_count: usize) -> Result<()> {
    ensure!(class < class_count, Parameter, "class must be below {class_count}, got {class}");
    Ok(())
}

/// Yields the leaves of `trees`, with their values multiplied by `scale`.
pub(super) fn iter_boosted_leaves<'t>(
    trees: impl Iterator<Item = &'t BoostedTree>,
    binning: &Binning,
    scale: f64,
) -> impl Iterator<Item = LeafTerm> {
    trees.flat_map(move |BoostedTree { structure, leaf_values, .. }| {
        let leaf_ids = structure.compute_leaf_ids();
        structure.list_leaves().into_iter().map(move |node| {
            let region = FeatureRegion::new(binning.features(), structure.iter_path_to_root(node));
            let value = leaf_values[leaf_ids[node] as usize] * scale;
            LeafTerm { conditions: region.into_conditions(), value }
        })
    })
}

/// The exposure and the offset of each row of a table: 1 and 0 where the model has none.
struct Terms {
    exposures: Vec<f64>,
    offsets: Vec<f64>,
}

/// One output of a model on the link scale, times `sign`. With the trees' sum F, that is
/// exposure · (scale · F + offset) under the identity link, and otherwise
/// F + offset + log(exposure) + log(scale).
struct Score<'m> {
    model: &'m BoostedModel,
    output: usize,
    sign: f64,
}

impl Score<'_> {
    fn explain(&self, tables: [&Table; 2], run: &Run) -> Result<Explanation> {
        let predict = |table: &Table, run: &Run| self.predict(table, run);
        let task = ExplanationTask::new(&self.model.binning, tables, &predict, run)?;
        let terms = [&self.read_terms(task.table)?, &self.read_terms(task.background)?];
        let background = task.encode_background(run)?;
        let mut values = explain_blocks(&task, run, |binned, rows| match self.find_multiplier() {
            Some(column) => self.explain_product(binned, &background, column, terms, rows, run),
            None => explain_leaves(self.iter_leaves(), [&binned, &background], None, run),
        })?;
        self.add_term_values(&mut values, terms);
        task.into_explanation(values)
    }

    fn predict(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let BoostedModel { binning, ensemble, link, outcome_scale, .. } = self.model;
        let (encoder, terms) = (binning.build_encoder(table)?, self.read_terms(table)?);
        RowBlocks::new(table.row_count(), SCORE_BLOCK_ROWS).fill_matrix(1, run, |rows, output| {
            let mut sums = vec![0.0; rows.len() * ensemble.output_count()];
            ensemble.add_scores(&encoder.encode_block(rows.clone())?, &mut sums);
            let sums = &sums[self.output * rows.len()..];
            for ((score, sum), row) in output.iter_mut().zip(sums).zip(rows) {
                let (exposure, offset) = (terms.exposures[row], terms.offsets[row]);
                *score = match link {
                    Link::Identity => (sum * outcome_scale + offset) * exposure,
                    _ => sum + (offset + libm::log(exposure)) + libm::log(*outcome_scale),
                };
                *score *= self.sign;
            }
            Ok(())
        })
    }

    fn read_terms(&self, table: &Table) -> Result<Terms> {
        let (model, row_count) = (self.model, table.row_count());
        let rows = (0..row_count).into();
        let reader = model.term_columns.build_reader(&model.binning, table)?;
        Ok(Terms {
            exposures: reader.read_exposures(rows)?.unwrap_or_else(|| vec![1.0; row_count]),
            offsets: reader.read_offsets(rows)?.unwrap_or_else(|| vec![0.0; row_count]),
        })
    }

    /// Returns the exposure's column if it multiplies the trees' sum.
    fn find_multiplier(&self) -> Option<usize> {
        self.model.exposure_index().filter(|_| self.model.link == Link::Identity)
    }

    /// Yields the terms of the trees' sum, including its constant.
    fn iter_leaves(&self) -> impl Iterator<Item = LeafTerm> {
        let BoostedModel { binning, ensemble, link, outcome_scale, .. } = self.model;
        let scale = self.sign * if *link == Link::Identity { *outcome_scale } else { 1.0 };
        let trees = ensemble.trees.iter().skip(self.output).step_by(ensemble.output_count());
        let constant = ensemble.base_scores[self.output] * scale;
        iter_boosted_leaves(trees, binning, scale)
            .chain([LeafTerm { conditions: vec![], value: constant }])
    }

    /// Returns the values of exposure · trees for `rows`, which `binned` holds. A hybrid has the
    /// exposure either of its row or of its background row. Each case is a sum of leaves with one
    /// more condition, on an added feature that is 1 in `binned` and 0 in `background`.
    fn explain_product(
        &self,
        mut binned: BinnedTable,
        background: &BinnedTable,
        exposure_column: usize,
        [terms, background_terms]: [&Terms; 2],
        rows: Range<usize>,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let (feature_count, mut background) = (binned.feature_count(), background.clone());
        binned.push_feature(&vec![1; rows.len()]);
        background.push_feature(&vec![0; background.row_count()]);
        let explain_case = |bin: usize, weights| {
            let leaves = self.iter_leaves().map(|mut leaf| {
                leaf.conditions.push((feature_count, BitSet::new(2, [bin])));
                leaf
            });
            explain_leaves(leaves, [&binned, &background], weights, run)
        };
        let from_row = explain_case(1, None)?;
        let from_background = explain_case(0, Some(&background_terms.exposures))?;
        let mut values = vec![0.0; rows.len() * feature_count];
        for (index, (from_row, from_background)) in from_row.iter().zip(from_background).enumerate()
        {
            let (row, feature) = (index / (feature_count + 1), index % (feature_count + 1));
            let column = if feature == feature_count { exposure_column } else { feature };
            values[row * feature_count + column] +=
                terms.exposures[rows.start + row] * from_row + from_background;
        }
        Ok(values)
    }

    /// Adds the values of the part of the score that has no trees: exposure · offset under the
    /// identity link, and otherwise offset + log(exposure).
    fn add_term_values(&self, values: &mut [f64], [terms, background]: [&Terms; 2]) {
        let pairs = background.exposures.iter().zip(&background.offsets);
        let products: Vec<f64> = pairs.map(|(exposure, offset)| exposure * offset).collect();
        let logs: Vec<f64> = background.exposures.iter().map(|&value| libm::log(value)).collect();
        let [mean_exposure, mean_offset, mean_product, mean_log] =
            [&background.exposures, &background.offsets, &products, &logs]
                .map(|v| compute_stable_mean(v));
        let columns = [self.model.exposure_index(), self.model.offset_index()];
        for (row, values) in values.chunks_mut(self.model.binning.features().len()).enumerate() {
            let (exposure, offset) = (terms.exposures[row], terms.offsets[row]);
            let term_values = if self.model.link == Link::Identity {
                let total = exposure * offset - mean_product;
                let difference = exposure * mean_offset - offset * mean_exposure;
                [(total + difference) / 2.0, (total - difference) / 2.0]
            } else {
                [libm::log(exposure) - mean_log, offset - mean_offset]
            };
            for (column, value) in columns.iter().zip(term_values) {
                column.iter().for_each(|&column| values[column] += self.sign * value);
            }
        }
    }
}
