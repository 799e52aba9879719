//! Distributions that operations derive from a model's predictions or from sums of them.
//!
//! Operations are stored, and applied when a query loads a row. Any chain of them is an increasing
//! function of a base variable: the source row, mirrored and cut. So probabilities and quantiles are
//! read from the source's own segments, and a wide range of integers is never enumerated.

mod cuts;
mod exp_tail;
mod intervals;
mod moments;
mod operation;
mod row;
mod stored_row;
mod support;
mod value_map;

use std::sync::{Arc, OnceLock};

pub use self::operation::{Operand, Operation};
pub(super) use self::row::DerivedRow;
pub(crate) use self::stored_row::StoredRow;
pub(super) use self::support::find_common_step;
pub(super) use self::value_map::is_within_rounding;
use super::batch::gather_matrix_rows;
use super::{Distribution, Support};
use crate::{Error, Result, limits};

/// How a distribution's rows are obtained, if they are not its mixture components as they are.
#[derive(Clone, Debug)]
pub(crate) struct Derivation {
    /// The source rows, or `None` if the components are the source.
    pub stored_rows: Option<Arc<[Arc<StoredRow>]>>,
    /// In the order in which they apply.
    pub operations: Vec<Operation>,
    /// The support of the negated components.
    mirrored_support: Arc<Support>,
    /// The support of the result, computed on first use.
    support: OnceLock<Arc<Support>>,
}

impl Derivation {
    pub fn new(
        component_support: &Support,
        stored_rows: Option<Arc<[Arc<StoredRow>]>>,
        operations: Vec<Operation>,
    ) -> Self {
        let mirrored_support = Arc::new(component_support.to_mirrored());
        Self { stored_rows, operations, mirrored_support, support: OnceLock::new() }
    }

    /// Returns the support of `distribution`, to which this derivation belongs.
    pub(super) fn get_support(&self, distribution: &Distribution) -> &Support {
        self.support.get_or_init(|| Arc::new(distribution.compute_common_support()))
    }

    pub(super) fn select_rows(&self, rows: &[usize]) -> Self {
        let operations = self.operations.iter().map(|operation| operation.select_rows(rows));
        Self {
            stored_rows: self
                .stored_rows
                .as_ref()
                .map(|all| gather_matrix_rows(all, 1, rows).into()),
            operations: operations.collect(),
            mirrored_support: self.mirrored_support.clone(),
            support: OnceLock::new(),
        }
    }

    pub(super) fn validate(&self, row_count: usize) -> Result<()> {
        limits::validate_count(
            "chained operations",
            self.operations.len(),
            limits::MAX_OPERATIONS,
        )?;
        for operation in &self.operations {
            operation.validate(row_count).map_err(|error| Error::Format(error.to_string()))?;
        }
        self.stored_rows.iter().flat_map(|rows| rows.iter()).try_for_each(|row| row.validate())
    }
}

impl Distribution {
    pub(super) fn get_stored_rows(&self) -> Option<&[Arc<StoredRow>]> {
        self.derivation.as_ref()?.stored_rows.as_deref()
    }

    fn get_operations(&self) -> &[Operation] {
        self.derivation.as_ref().map_or(&[], |derivation| &derivation.operations)
    }

    /// Returns the support of the source of `row`, and that of its negation.
    fn get_source_supports(&self, row: usize) -> [&Support; 2] {
        match (self.get_stored_rows(), &self.derivation) {
            (Some(rows), _) => [&rows[row].support, &rows[row].mirrored_support],
            (None, Some(derivation)) => [&self.support, &derivation.mirrored_support],
            // Without operations, no row is mirrored.
            (None, None) => [&self.support; 2],
        }
    }
}
