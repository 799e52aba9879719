//! One outcome's marginal within a joint model: a partition model, or a distribution that does not
//! depend on the features.

use super::UnconditionalMarginal;
use crate::data::{RowSelection, Table};
use crate::density::LeafUpdate;
use crate::distribution::{Distribution, Support};
use crate::partition::marginal::{MarginalModel, MarginalPredictor, MarginalTarget};
use crate::{Result, Run};

#[derive(Clone, Debug)]
pub(crate) enum JointMarginal {
    /// A model of the outcome given the features and its parents.
    Conditional(MarginalModel),
    Unconditional(UnconditionalMarginal),
}

/// A marginal bound to a validated table, of which it can predict any rows.
pub(super) enum JointMarginalPredictor<'a> {
    Conditional(Box<MarginalPredictor<'a>>),
    Unconditional(&'a UnconditionalMarginal),
}

impl JointMarginal {
    pub(super) fn as_conditional(&self) -> Option<&MarginalModel> {
        match self {
            Self::Conditional(model) => Some(model),
            Self::Unconditional(_) => None,
        }
    }

    /// Estimates the leaves from the rows of `target`. An unconditional marginal has no
    /// leaves, and only validates the values.
    pub(super) fn reestimate(
        &mut self,
        table: &Table,
        target: MarginalTarget,
        update: LeafUpdate,
        run: &Run,
    ) -> Result<()> {
        match self {
            Self::Conditional(model) => model.reestimate(table, target, update, run),
            Self::Unconditional(marginal) => marginal.distribution.support().validate_outcomes(
                target.name,
                target.y,
                target.sample,
            ),
        }
    }

    pub(super) fn build_predictor<'a>(
        &'a self,
        table: &'a Table,
    ) -> Result<JointMarginalPredictor<'a>> {
        Ok(match self {
            Self::Conditional(model) => {
                JointMarginalPredictor::Conditional(model.build_predictor(table)?.into())
            }
            Self::Unconditional(marginal) => JointMarginalPredictor::Unconditional(marginal),
        })
    }

    /// Meaningful only for a numeric outcome.
    pub(super) fn support(&self) -> Option<&Support> {
        match self {
            Self::Conditional(model) => model.support(),
            Self::Unconditional(marginal) => Some(marginal.distribution.support()),
        }
    }

    /// The number of masses in one row's prediction.
    pub(super) fn outcome_bin_count(&self) -> usize {
        match self {
            Self::Conditional(model) => model.outcome_bin_count(),
            Self::Unconditional(marginal) => marginal.bin_bounds.len(),
        }
    }
}

impl JointMarginalPredictor<'_> {
    /// Predicts `rows` of the table, on the calling thread.
    pub fn predict_rows(&self, rows: RowSelection) -> Result<Distribution> {
        match self {
            Self::Conditional(predictor) => predictor.predict_rows(rows),
            Self::Unconditional(marginal) => marginal.repeat_rows(rows.len()),
        }
    }
}
