//! [`JointDistribution`]: the predicted joint distributions of a batch of rows. Stores, selects,
//! concatenates and validates them, and runs a query over the rows in parallel.

use std::sync::Arc;

use super::row::JointRowDistribution;
use crate::base::bitset::BitSet;
use crate::base::blocks::RowBlocks;
use crate::base::error::ensure;
use crate::data::{Bin, BinEncoder, RowSelection, with_matrix};
use crate::density::FeatureInfo;
use crate::distribution::Distribution;
use crate::joint::{Copula, CopulaFactor, OutcomeLayout, OutcomeVariable};
use crate::{Result, Run, limits};

const BLOCK_ROWS: usize = 64;

/// One row's input to the copula. A row reaches many leaves, so they are found by each query
/// instead of being stored.
#[derive(Clone, Debug)]
pub(crate) struct CopulaRow {
    /// The bin of each of the table's features.
    pub feature_bins: Vec<u16>,
    /// The index into the batch's `copulas`.
    pub copula_index: usize,
    /// For each factor, the trees or correlation matrices that were trained on this row; empty for a
    /// new row.
    pub in_bag_trees: Vec<BitSet>,
}

impl CopulaRow {
    /// Encodes `rows` as new rows, on the calling thread.
    pub fn encode_rows(encoder: &BinEncoder, rows: RowSelection) -> Result<Vec<Self>> {
        let features = encoder.encode_rows(rows, &Run::with_threads(1))?;
        Ok(with_matrix!(&features, matrix => {
            let build_row = |bins: &[_]| Self {
                feature_bins: bins.iter().map(|&bin| Bin::index(bin) as u16).collect(),
                copula_index: 0,
                in_bag_trees: vec![],
            };
            matrix.get_row_major().chunks_exact(matrix.feature_count()).map(build_row).collect()
        }))
    }
}

/// Predicted joint distributions, one for each row. Results are exact for the fitted density,
/// except for the energy score and for some queries on a Gaussian copula. There, covariances are a
/// truncated series, and densities and probabilities that constrain three or more outcomes to
/// intervals, integers or atoms can be Monte Carlo estimates with a fixed seed.
#[derive(Clone, Debug)]
pub struct JointDistribution {
    pub(crate) layout: Arc<OutcomeLayout>,
    /// For each outcome, one marginal for each class combination of its parents.
    pub(crate) marginals: Vec<Vec<Distribution>>,
    /// Usually one. The out-of-bag rows of an honest fit use several, which differ in their counts.
    pub(crate) copulas: Vec<Arc<Copula>>,
    pub(crate) copula_rows: Vec<CopulaRow>,
    /// For each outcome that [`given`](Self::given) has fixed, each row's value. The other
    /// outcomes are *free*.
    pub(crate) given_values: Vec<Option<Vec<f64>>>,
}

impl JointDistribution {
    /// The number of rows.
    pub fn len(&self) -> usize {
        self.copula_rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.copula_rows.is_empty()
    }

    /// The outcomes that are not given, in the order of the fit.
    pub fn variables(&self) -> Vec<&OutcomeVariable> {
        let outcomes = self.list_free_outcomes().into_iter();
        outcomes.map(|outcome| &self.layout.variables[outcome]).collect()
    }

    /// Returns the distributions of `rows`, in that order. Indices may repeat.
    pub fn select_rows(&self, rows: &[usize]) -> Result<Self> {
        let bin_count: usize = self.marginals.iter().flatten().map(Distribution::bin_count).sum();
        let value_count = bin_count.saturating_mul(rows.len());
        limits::validate_count("values in one result", value_count, limits::MAX_RESULT_VALUES)?;
        // This validates `rows`, before they are used as indices below.
        let marginals = self
            .marginals
            .iter()
            .map(|marginals| marginals.iter().map(|marginal| marginal.select_rows(rows)).collect())
            .collect::<Result<_>>()?;
        let gather = |values: &Vec<f64>| rows.iter().map(|&row| values[row]).collect();
        Ok(Self {
            layout: self.layout.clone(),
            marginals,
            copulas: self.copulas.clone(),
            copula_rows: rows.iter().map(|&row| self.copula_rows[row].clone()).collect(),
            given_values: self
                .given_values
                .iter()
                .map(|given| given.as_ref().map(gather))
                .collect(),
        })
    }

    /// Concatenates one or more `batches`, which have the same trees and no given outcomes.
    pub(in crate::joint) fn concat(batches: Vec<Self>) -> Self {
        let (layout, given_values) = (batches[0].layout.clone(), batches[0].given_values.clone());
        // Indexed by outcome, class combination and batch.
        let mut marginal_batches: Vec<Vec<Vec<Distribution>>> =
            batches[0].marginals.iter().map(|marginals| vec![vec![]; marginals.len()]).collect();
        let (mut copulas, mut copula_rows) = (vec![], vec![]);
        for batch in batches {
            let added = batch.marginals.into_iter().flatten();
            for (collected, marginal) in marginal_batches.iter_mut().flatten().zip(added) {
                collected.push(marginal);
            }
            let new_indices: Vec<usize> = batch
                .copulas
                .into_iter()
                .map(|copula| intern_copula(&mut copulas, copula))
                .collect();
            let reindex =
                |row: CopulaRow| CopulaRow { copula_index: new_indices[row.copula_index], ..row };
            copula_rows.extend(batch.copula_rows.into_iter().map(reindex));
        }
        let marginals = marginal_batches
            .into_iter()
            .map(|combinations| combinations.into_iter().map(Distribution::concat).collect())
            .collect();
        Self { layout, marginals, copulas, copula_rows, given_values }
    }

    pub(super) fn list_free_outcomes(&self) -> Vec<usize> {
        let outcomes = 0..self.layout.outcome_count();
        outcomes.filter(|&outcome| self.given_values[outcome].is_none()).collect()
    }

    /// Returns a row-major matrix with `column_count` columns. `evaluate_row(distribution, output)`
    /// writes one row of it, which starts as zeros.
    pub(super) fn evaluate_rows(
        &self,
        column_count: usize,
        run: &Run,
        evaluate_row: impl Fn(&mut JointRowDistribution, &mut [f64]) -> Result<()> + Sync,
    ) -> Result<Vec<f64>> {
        RowBlocks::new(self.len(), BLOCK_ROWS).fill_matrix(column_count, run, |rows, output| {
            let mut distribution = JointRowDistribution::new(self);
            for (row, output) in rows.zip(output.chunks_exact_mut(column_count)) {
                run.check_cancelled()?;
                distribution.load_row(row)?;
                evaluate_row(&mut distribution, output)?;
            }
            Ok(())
        })
    }

    pub(crate) fn validate(&self) -> Result<()> {
        self.layout.validate()?;
        let expected = self.layout.outcome_count();
        for (name, actual) in
            [("marginals", self.marginals.len()), ("given_values", self.given_values.len())]
        {
            ensure!(
                actual == expected,
                Format,
                "{name} must cover {expected} outcomes, got {actual}"
            );
        }
        (0..expected).try_for_each(|outcome| self.validate_outcome(outcome))?;
        let features = self.validate_copulas()?;
        self.copula_rows.iter().try_for_each(|row| self.validate_copula_row(row, features))
    }

    fn validate_outcome(&self, outcome: usize) -> Result<()> {
        let (name, marginals) = (&self.layout.variables[outcome].name, &self.marginals[outcome]);
        let (expected, actual) = (self.layout.parent_combination_count(outcome), marginals.len());
        ensure!(actual == expected, Format, "{name} must have {expected} marginals, got {actual}");
        for marginal in marginals {
            marginal.validate_underived()?;
            ensure!(marginal.reweightings.is_empty(), Format, "a marginal of {name} is reweighted");
            ensure!(
                marginal.support == marginals[0].support,
                Format,
                "the marginals of {name} have different supports"
            );
        }
        let (expected, given) = (self.len(), self.given_values[outcome].as_ref());
        for actual in marginals.iter().map(Distribution::len).chain(given.map(Vec::len)) {
            ensure!(actual == expected, Format, "{name} must have {expected} rows, got {actual}");
        }
        Ok(())
    }

    /// Returns the table's features, on which all forests of all copulas must agree; `None` if there
    /// is no forest, so that no feature is read.
    fn validate_copulas(&self) -> Result<Option<&[FeatureInfo]>> {
        ensure!(!self.copulas.is_empty(), Format, "a joint distribution needs a copula");
        let mut factors = self.copulas.iter().flat_map(|copula| &copula.factors);
        let table_features = factors.find_map(CopulaFactor::as_forest).map(|factor| {
            let features = &factor.forest.space.features;
            &features[..features.len().saturating_sub(self.layout.conditioning_outcomes.len())]
        });
        ensure!(
            !table_features.is_some_and(<[_]>::is_empty),
            Format,
            "a joint distribution needs a copula with a feature"
        );
        for copula in &self.copulas {
            copula.validate(table_features.unwrap_or_default(), &self.layout)?;
            for (outcome, OutcomeVariable { name, .. }) in self.layout.variables.iter().enumerate()
            {
                ensure!(
                    copula.find_axis(outcome) == self.copulas[0].find_axis(outcome),
                    Format,
                    "the copulas have different axes for {name}"
                );
            }
        }
        Ok(table_features)
    }

    fn validate_copula_row(&self, row: &CopulaRow, features: Option<&[FeatureInfo]>) -> Result<()> {
        let (index, count) = (row.copula_index, self.copulas.len());
        ensure!(index < count, Format, "copula_index must be below {count}, got {index}");
        let Some(features) = features else { return Ok(()) };
        let (expected, actual) = (features.len(), row.feature_bins.len());
        ensure!(actual == expected, Format, "expected {expected} feature_bins, got {actual}");
        for (&bin, &FeatureInfo { bin_count, .. }) in row.feature_bins.iter().zip(features) {
            ensure!(
                usize::from(bin) < bin_count,
                Format,
                "a feature bin must be below {bin_count}, got {bin}"
            );
        }
        Ok(())
    }
}

/// Returns the index of `copula` in `copulas`, to which it is appended if it is absent.
fn intern_copula(copulas: &mut Vec<Arc<Copula>>, copula: Arc<Copula>) -> usize {
    copulas.iter().position(|other| Arc::ptr_eq(other, &copula)).unwrap_or_else(|| {
        copulas.push(copula);
        copulas.len() - 1
    })
}
