//! Gradient boosting for classification: one logit for two classes, and a softmax for more.

use super::predict::PredictionType;
use super::train::{BoostingProblem, fit_model};
use super::{BoostedModel, BoostingParams, StagedPredictions, ValidationSet};
use crate::base::error::{bail, ensure};
use crate::loss::{Link, Loss, Objective};
use crate::{Result, RowInfo, Run, Table, limits};

/// Boosted trees that predict class probabilities.
#[derive(Clone, Debug)]
pub struct BoostingClassifier {
    pub(crate) model: BoostedModel,
    pub(crate) class_count: usize,
}

impl BoostingParams {
    /// Fits a classifier to the features in `table` and the class indices `y`, each below
    /// `class_count`. `info` and `validation` are as for [`fit_regressor`](Self::fit_regressor).
    pub fn fit_classifier(
        &self,
        table: &Table,
        (y, class_count): (&[u32], usize),
        info: RowInfo,
        validation: Option<ValidationSet<u32>>,
        run: &Run,
    ) -> Result<BoostingClassifier> {
        let output_count = count_outputs(class_count);
        limits::validate_count("classes", class_count, limits::MAX_CLASSES)?;
        let score_count = table.row_count() * output_count;
        limits::validate_count("scores", score_count, limits::MAX_RESULT_VALUES / 4)?;
        let objective = &self.loss.clone().unwrap_or(Loss::Logistic.into());
        let link = objective.link();
        ensure!(
            link == Link::Logit,
            Parameter,
            "a classifier's loss needs a logit link, got a loss with the {link:?} link"
        );
        ensure!(
            class_count <= 2 || !matches!(objective, Objective::Custom(_)),
            Parameter,
            "a custom loss needs at most two classes, got {class_count}"
        );

        let validation_y =
            validation.map(|set| convert_classes("y_val", set.y, class_count)).transpose()?;
        let validation = (validation.zip(validation_y.as_deref()))
            .map(|(ValidationSet { table, weights, .. }, y)| ValidationSet { table, y, weights });
        let y = &convert_classes("y", y, class_count)?;
        let problem = BoostingProblem { objective, output_count, table, y, info, validation };
        let model = fit_model(self, problem, run)?;
        Ok(BoostingClassifier { model, class_count: class_count.max(1) })
    }
}

crate::data::impl_check_input!(BoostingClassifier, model.binning);

impl BoostingClassifier {
    /// Returns the number of classes.
    pub fn class_count(&self) -> usize {
        self.class_count
    }

    /// Returns a row-major matrix with the probability of each class for each row of `table`.
    pub fn predict_proba(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let class_count = self.class_count;
        self.model.predict(table, PredictionType::Probabilities { class_count }, run)
    }

    /// Returns the raw scores of the rows of `table`. With two classes, that is the log odds of the
    /// second. With more, it is a row-major matrix with one column per class.
    pub fn predict_scores(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        self.model.predict(table, PredictionType::RawScores, run)
    }

    /// Returns an iterator over [`predict_proba`](Self::predict_proba) after each round.
    pub fn staged_predict_proba(&self, table: &Table, run: &Run) -> Result<StagedPredictions> {
        let class_count = self.class_count;
        self.model.staged_predict(table, PredictionType::Probabilities { class_count }, run)
    }

    /// Returns the underlying model, which has the round count, importances and loss history.
    pub fn model(&self) -> &BoostedModel {
        &self.model
    }

    #[cfg(feature = "python")]
    pub(crate) fn binning(&self) -> &crate::data::Binning {
        &self.model.binning
    }

    /// Validates a loaded model.
    pub(crate) fn validate(&self) -> Result<()> {
        let (class_count, max_classes) = (self.class_count, limits::MAX_CLASSES);
        ensure!(
            (1..=max_classes).contains(&class_count),
            Format,
            "a boosted classifier's class_count must be in 1..={max_classes}, got {class_count}"
        );
        self.model.validate(count_outputs(class_count))
    }
}

/// Returns the number of scores per row.
fn count_outputs(class_count: usize) -> usize {
    if class_count > 2 { class_count } else { 1 }
}

/// Validates the class indices `y`, and returns them as floats. `y_name` is for the error message.
fn convert_classes(y_name: &str, y: &[u32], class_count: usize) -> Result<Vec<f64>> {
    if let Some(row) = y.iter().position(|&class| class as usize >= class_count.max(1)) {
        let class = y[row];
        bail!(Input, "{y_name} is {class} at row {row}, but there are only {class_count} classes");
    }
    Ok(y.iter().map(|&class| f64::from(class)).collect())
}
