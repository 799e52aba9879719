//! [`Operation`]: the functions and conditions that can be applied to each row's outcome, and the
//! validation of their operands.

use std::sync::Arc;

use super::{Derivation, DerivedRow};
use crate::base::blocks::RowBlocks;
use crate::base::error::ensure;
use crate::distribution::batch::{MAX_BLOCK_ROWS, gather_matrix_rows};
use crate::distribution::{Distribution, get_broadcast_value};
use crate::limits::{self, MAX_OUTCOME_MAGNITUDE};
use crate::{Result, Run};

/// One value for all rows, or one for each. Convert it from an `f64` or a slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Operand(pub(crate) Arc<[f64]>);

impl From<f64> for Operand {
    fn from(value: f64) -> Self {
        Self(Arc::new([value]))
    }
}

impl From<&[f64]> for Operand {
    fn from(values: &[f64]) -> Self {
        Self(values.into())
    }
}

impl Operand {
    #[inline]
    pub(super) fn get_value(&self, row: usize) -> f64 {
        get_broadcast_value(&self.0, row)
    }

    fn select_rows(&self, rows: &[usize]) -> Self {
        if self.0.len() == 1 {
            self.clone()
        } else {
            Self(gather_matrix_rows(&self.0, 1, rows).into())
        }
    }

    /// Fails unless there is a value for each row, and each `is_valid`. `name` and `requirement`
    /// are for the message.
    fn validate(
        &self,
        name: &str,
        row_count: usize,
        requirement: &str,
        is_valid: impl Fn(f64) -> bool,
    ) -> Result<()> {
        let value_count = self.0.len();
        ensure!(
            value_count == 1 || value_count == row_count,
            Input,
            "{name} has {value_count} values for {row_count} rows; pass one, or one for each row"
        );
        for (row, &value) in self.0.iter().enumerate() {
            ensure!(
                is_valid(value),
                Input,
                "{name} must be {requirement}, got {value:?}{}",
                if value_count > 1 { format!(" at row {row}") } else { String::new() }
            );
        }
        Ok(())
    }
}

/// A change to each row's outcome Y, for [`Distribution::apply`].
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Operation {
    /// Y + a.
    Add(Operand),
    /// Y − a.
    Subtract(Operand),
    /// Y · a, where a may be negative or 0.
    Multiply(Operand),
    /// Y / a.
    Divide(Operand),
    /// exp(Y). A power-law tail of Y would make its mean infinite, so an unbounded upper tail is
    /// made lighter, at a level of 0.9999 or above.
    Exp,
    /// min(max(Y, `lower`), `upper`). The mass past a bound becomes an atom at that bound.
    Clip {
        /// −∞ for no bound.
        lower: Operand,
        /// ∞ for no bound.
        upper: Operand,
    },
    /// Y, conditional on lying between `lower` and `upper`.
    Truncate {
        /// −∞ for no bound.
        lower: Operand,
        /// ∞ for no bound.
        upper: Operand,
        /// Whether the range includes `lower`, and whether it includes `upper`.
        closed: [bool; 2],
    },
}

impl Operation {
    pub(super) fn select_rows(&self, rows: &[usize]) -> Self {
        let mut selected = self.clone();
        match &mut selected {
            Self::Add(operand)
            | Self::Subtract(operand)
            | Self::Multiply(operand)
            | Self::Divide(operand) => *operand = operand.select_rows(rows),
            Self::Exp => {}
            Self::Clip { lower, upper } | Self::Truncate { lower, upper, .. } => {
                (*lower, *upper) = (lower.select_rows(rows), upper.select_rows(rows));
            }
        }
        selected
    }

    pub(super) fn validate(&self, row_count: usize) -> Result<()> {
        let is_in_range = |value: f64| value.abs() <= MAX_OUTCOME_MAGNITUDE;
        let validate_number = |operand: &Operand, name: &str| {
            operand.validate(name, row_count, "finite and within ±1e150", is_in_range)
        };
        match self {
            Self::Add(operand) => validate_number(operand, "the operand of +"),
            Self::Subtract(operand) => validate_number(operand, "the operand of -"),
            Self::Multiply(operand) => validate_number(operand, "the operand of *"),
            Self::Divide(operand) => operand.validate(
                "the operand of /",
                row_count,
                "non-zero, with a magnitude from 1e-150 to 1e150",
                |value| is_in_range(value) && is_in_range(1.0 / value),
            ),
            Self::Exp => Ok(()),
            Self::Clip { lower, upper } | Self::Truncate { lower, upper, .. } => {
                lower.validate(
                    "lower",
                    row_count,
                    "within ±1e150, or -inf for no bound",
                    |value| is_in_range(value) || value == f64::NEG_INFINITY,
                )?;
                upper.validate(
                    "upper",
                    row_count,
                    "within ±1e150, or inf for no bound",
                    |value| is_in_range(value) || value == f64::INFINITY,
                )?;
                for row in 0..row_count {
                    let (lower, upper) = (lower.get_value(row), upper.get_value(row));
                    ensure!(
                        lower <= upper,
                        Input,
                        "lower must be at most upper, got {lower:?} and {upper:?} at row {row}"
                    );
                }
                Ok(())
            }
        }
    }
}

impl Distribution {
    /// Returns the distribution of each row's outcome after `operation`. It shares this one's rows.
    ///
    /// ```
    /// use densewood::distribution::{Distribution, Operation};
    /// use densewood::{Result, Run};
    ///
    /// fn apply_deductible(claims: &Distribution, limits: &[f64], run: &Run) -> Result<Distribution> {
    ///     let excess = claims.apply(Operation::Subtract(500.0.into()), run)?;
    ///     excess.apply(Operation::Clip { lower: 0.0.into(), upper: limits.into() }, run)
    /// }
    /// ```
    pub fn apply(&self, operation: Operation, run: &Run) -> Result<Self> {
        operation.validate(self.len())?;
        let operations = [self.get_operations(), std::slice::from_ref(&operation)].concat();
        limits::validate_count("chained operations", operations.len(), limits::MAX_OPERATIONS)?;
        let stored_rows = self.derivation.as_ref().and_then(|source| source.stored_rows.clone());
        let derivation = Some(Derivation::new(&self.support, stored_rows, operations));
        let result = Self { derivation, ..self.clone() };
        match &operation {
            Operation::Exp => result.validate_rows(run, |distribution, row| {
                ensure!(
                    distribution.get_max_value() <= MAX_OUTCOME_MAGNITUDE,
                    Input,
                    "exp overflows at row {row}, whose outcome can exceed 345; apply exp to a \
                     logarithm, or clip the outcome first"
                );
                Ok(())
            })?,
            Operation::Truncate { lower, upper, .. } => {
                result.validate_rows(run, |distribution, row| {
                    ensure!(
                        !distribution.has_empty_range,
                        Input,
                        "row {row} has no probability between lower={:?} and upper={:?}; widen \
                         the range, or drop the row",
                        lower.get_value(row),
                        upper.get_value(row)
                    );
                    Ok(())
                })?
            }
            _ => {}
        }
        Ok(result)
    }

    fn validate_rows(
        &self,
        run: &Run,
        validate_row: impl Fn(&DerivedRow, usize) -> Result<()> + Sync,
    ) -> Result<()> {
        run.for_each(RowBlocks::new(self.len(), MAX_BLOCK_ROWS).iter(), |mut rows| {
            let mut distribution = DerivedRow::new(self);
            rows.try_for_each(|row| {
                distribution.load(row);
                validate_row(&distribution, row)
            })
        })
    }
}
