//! The fitted model that a boosted regressor and a boosted classifier both contain.

use std::sync::OnceLock;

use super::TreeEnsemble;
use crate::base::error::ensure;
use crate::data::{Binning, EncodingPlan, TermColumns};
use crate::dependence::Dependence;
use crate::loss::Link;
use crate::{Error, Result};

/// The trees of a fitted model, with its feature importances and loss history.
#[derive(Clone, Debug)]
pub struct BoostedModel {
    pub(crate) binning: Binning,
    pub(crate) ensemble: TreeEnsemble,
    pub(crate) link: Link,
    /// The factor from the inverse link's result to the outcome's units.
    pub(crate) outcome_scale: f64,
    pub(crate) aft_scale: Option<f64>,
    pub(crate) term_columns: TermColumns,
    pub(crate) importances: Vec<f64>,
    pub(crate) dependences: Vec<Dependence>,
    pub(crate) train_losses: Vec<f64>,
    pub(crate) validation_losses: Vec<f64>,
    pub(crate) encoding_plan: OnceLock<EncodingPlan>,
}

impl BoostedModel {
    /// Returns the number of boosting rounds in the model.
    pub fn round_count(&self) -> usize {
        self.ensemble.round_count()
    }

    /// Returns the index of the exposure column, if the model has one.
    pub fn exposure_index(&self) -> Option<usize> {
        self.term_columns.exposure
    }

    /// Returns the index of the offset column, if the model has one.
    pub fn offset_index(&self) -> Option<usize> {
        self.term_columns.offset
    }

    /// Returns the scale of the noise in the log time, if the loss is the accelerated failure time loss.
    pub fn aft_scale(&self) -> Option<f64> {
        self.aft_scale
    }

    /// Returns each column's fraction of the total gain of all splits.
    pub fn feature_importances(&self) -> &[f64] {
        &self.importances
    }

    /// Returns the dependence among the training rows that early stopping accounted for.
    pub fn dependences(&self) -> &[Dependence] {
        &self.dependences
    }

    /// Returns the mean training loss before the first round, and then after each round.
    pub fn train_losses(&self) -> &[f64] {
        &self.train_losses
    }

    /// Returns the mean validation loss before the first round, and then after each round. It is
    /// empty if the fit had no validation rows.
    pub fn validation_losses(&self) -> &[f64] {
        &self.validation_losses
    }

    /// Validates a loaded model, which must have `output_count` scores per row.
    pub(super) fn validate(&self, output_count: usize) -> Result<()> {
        self.binning.validate()?;
        let bin_counts = self.binning.get_bin_counts();
        let (feature_count, importance_count) = (bin_counts.len(), self.importances.len());
        ensure!(
            importance_count == feature_count,
            Format,
            "a boosted model of {feature_count} features has {importance_count} importances"
        );
        self.dependences.iter().try_for_each(|dependence| dependence.validate(feature_count))?;
        self.term_columns.validate(feature_count, Error::Format)?;
        let TermColumns { exposure, offset } = self.term_columns;
        ensure!(
            exposure.or(offset).is_none() || output_count == 1,
            Format,
            "a boosted model with an exposure or an offset must have 1 output, got {output_count}"
        );
        ensure!(
            exposure.is_none() || self.link != Link::Logit,
            Format,
            "a boosted model with an exposure must not have the logit link"
        );
        ensure!(
            self.outcome_scale.is_normal(),
            Format,
            "a boosted model's outcome_scale must be finite and neither 0 nor subnormal, got {:e}",
            self.outcome_scale
        );
        let aft_scale = self.aft_scale.unwrap_or(1.0);
        ensure!(
            aft_scale > 0.0 && aft_scale.is_finite(),
            Format,
            "aft_scale must be positive and finite, got {aft_scale}"
        );
        self.ensemble.validate(&bin_counts, output_count)
    }
}
