//! Shapley values of predicted treatment effects.

use super::Explanation;
use super::sampling::explain_function;
use crate::causal::{CausalForest, CausalTree};
use crate::{Result, Run, Table};

impl CausalForest {
    /// Returns the Shapley values of the effect, for each row of `table` against the rows of
    /// `background`, to within [`tolerance`](super::DEFAULT_TOLERANCE).
    pub fn explain(
        &self,
        table: &Table,
        background: &Table,
        tolerance: f64,
        run: &Run,
    ) -> Result<Explanation> {
        let predict = |table: &Table, run: &Run| self.predict(table, run);
        explain_function(self.binning(), [table, background], &predict, tolerance, run)
    }
}

impl CausalTree {
    /// Returns the exact Shapley values of the effect, for each row of `table` against the rows of
    /// `background`.
    pub fn explain(&self, table: &Table, background: &Table, run: &Run) -> Result<Explanation> {
        self.tree.explain(table, background, run)
    }
}
