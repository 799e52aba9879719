//! The training rows of a joint model with their outcomes, and the feature tables that the
//! marginals and the copula are trained on.

use std::borrow::Cow;
use std::sync::Arc;

use super::OutcomeLayout;
use crate::data::{
    BinnedTable, Binning, Column, MISSING_CODE, Sample, Table, Values, gather_optional_rows,
};
use crate::partition::marginal::MarginalTarget;
use crate::{Result, Run};

pub(super) struct JointDataset<'a> {
    pub layout: Arc<OutcomeLayout>,
    /// Entire columns of the table, in the order of the fit.
    pub features: Vec<&'a Column<'a>>,
    pub sample: Sample,
    /// For each outcome, its values in the rows of `sample`.
    pub outcome_values: Vec<Vec<f64>>,
}

impl<'a> JointDataset<'a> {
    /// Returns the subset `rows` (`None` for all), which `sample` must describe.
    pub fn select_rows(&self, rows: Option<&[u32]>, sample: &Sample) -> Self {
        let gather = |values: &Vec<f64>| gather_optional_rows(values, rows).into_owned();
        Self {
            layout: self.layout.clone(),
            features: self.features.clone(),
            sample: sample.clone(),
            outcome_values: self.outcome_values.iter().map(gather).collect(),
        }
    }

    pub fn get_target(&self, outcome: usize) -> MarginalTarget<'_> {
        MarginalTarget {
            name: &self.layout.variables[outcome].name,
            class_count: self.layout.class_count(outcome),
            y: &self.outcome_values[outcome],
            sample: &self.sample,
        }
    }

    /// Returns the input of the marginal of `outcome`, with its parents' observed classes.
    pub fn build_marginal_table(&self, outcome: usize) -> Result<Table<'a>> {
        let parents = self.layout.get_parents(outcome);
        append_parent_columns(&self.features, &self.layout, parents, |parent| {
            let mut codes = vec![MISSING_CODE; self.features[0].len()];
            for (row, &class) in self.outcome_values[parent].iter().enumerate() {
                codes[self.sample.rows().get(row)] = class as u32;
            }
            codes
        })
    }

    /// Returns the rows' bins of the features that
    /// [`Copula::build_feature_infos`](super::Copula::build_feature_infos) lists.
    pub fn encode_copula_features(
        &self,
        binning: &Binning,
        table: &Table,
        run: &Run,
    ) -> Result<BinnedTable> {
        let mut features = binning.encode_sample(table, &self.sample, run)?;
        for &outcome in &self.layout.conditioning_outcomes {
            let bins: Vec<u8> =
                self.outcome_values[outcome].iter().map(|&class| class as u8 + 1).collect();
            features.push_feature(&bins);
        }
        Ok(features)
    }
}

/// Returns a table of `features`, followed by a categorical column for each of `parents`.
/// `build_codes(parent)` returns that parent's class in each row of the table.
pub(super) fn append_parent_columns<'a>(
    features: &[&Column<'a>],
    layout: &OutcomeLayout,
    parents: &[usize],
    build_codes: impl Fn(usize) -> Vec<u32>,
) -> Result<Table<'a>> {
    let parent_columns = parents.iter().map(|&parent| {
        let levels = (0..layout.class_count(parent)).map(|class| class.to_string()).collect();
        Column::new("outcome", Values::Labels { codes: Cow::Owned(build_codes(parent)), levels })
            .categorical()
    });
    Table::positional(features.iter().copied().cloned().chain(parent_columns).collect())
}
