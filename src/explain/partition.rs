//! Shapley values of the outputs of partition models, which are treated as functions of the input
//! columns, so that nothing is credited to a derived feature.

use super::Explanation;
use super::boosting::validate_class;
use super::sampling::explain_function;
use crate::base::error::ensure;
use crate::distribution::Query;
use crate::joint::JointRegressor;
use crate::partition::{PartitionClassifier, PartitionRegressor};
use crate::{Result, Run, Table};

/// The statistic of a predicted distribution to explain.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Output {
    /// The mean.
    #[default]
    Mean,
    /// The standard deviation.
    Std,
    /// The quantile at a level.
    Quantile(f64),
    /// The quantile at the second level minus that at the first, which must be lower.
    Width(f64, f64),
    /// The probability of a value: an integer, an atom, or the index of a class.
    Probability(f64),
}

impl Output {
    /// Computes the statistic for each row, with `predict` to evaluate a query.
    fn evaluate(self, predict: impl Fn(Query) -> Result<Vec<f64>>) -> Result<Vec<f64>> {
        match self {
            Self::Mean => predict(Query::Mean),
            Self::Std => predict(Query::Std),
            Self::Quantile(level) => predict(Query::Quantiles(&[level])),
            Self::Probability(value) => predict(Query::Pmf(&[value])),
            Self::Width(lower, upper) => {
                ensure!(
                    lower < upper,
                    Parameter,
                    "the levels of output must be increasing, got {lower} and {upper}"
                );
                let bounds = predict(Query::Quantiles(&[lower, upper]))?;
                Ok(bounds.chunks(2).map(|bounds| bounds[1] - bounds[0]).collect())
            }
        }
    }
}

impl PartitionRegressor {
    /// Returns the Shapley values of `output`, for each row of `table` against the rows of
    /// `background`, to within [`tolerance`](super::DEFAULT_TOLERANCE).
    pub fn explain(
        &self,
        table: &Table,
        background: &Table,
        output: Output,
        tolerance: f64,
        run: &Run,
    ) -> Result<Explanation> {
        let predict =
            |table: &Table, run: &Run| output.evaluate(|query| self.predict(table, query, run));
        explain_function(&self.binning, [table, background], &predict, tolerance, run)
    }
}

impl PartitionClassifier {
    /// Returns the Shapley values of the probability of `class`, for each row of `table` against
    /// the rows of `background`, to within [`tolerance`](super::DEFAULT_TOLERANCE).
    pub fn explain(
        &self,
        table: &Table,
        background: &Table,
        class: usize,
        tolerance: f64,
        run: &Run,
    ) -> Result<Explanation> {
        validate_class(class, self.class_count())?;
        let predict = |table: &Table, run: &Run| {
            let probabilities = self.predict_proba(table, run)?;
            Ok(probabilities.into_iter().skip(class).step_by(self.class_count()).collect())
        };
        explain_function(&self.binning, [table, background], &predict, tolerance, run)
    }
}

impl JointRegressor {
    /// Like [`PartitionRegressor::explain`], for the marginal distribution of the named `outcome`.
    pub fn explain(
        &self,
        table: &Table,
        background: &Table,
        (outcome, output): (&str, Output),
        tolerance: f64,
        run: &Run,
    ) -> Result<Explanation> {
        let predict = |table: &Table, run: &Run| {
            output.evaluate(|query| {
                Ok(self.predict_marginals(table, &[(outcome, query)], run)?.concat())
            })
        };
        explain_function(&self.binning, [table, background], &predict, tolerance, run)
    }
}
