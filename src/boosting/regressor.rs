//! Gradient boosting for one numeric outcome.

use super::predict::PredictionType;
use super::train::{BoostingProblem, fit_model};
use super::{BoostedModel, BoostingParams, StagedPredictions, ValidationSet};
use crate::loss::{AftDistribution, Loss, Objective};
use crate::{Censored, Result, RowInfo, Run, Table};

/// Boosted trees that predict the statistic that minimizes the loss, such as a mean or a quantile.
///
/// ```
/// use densewood::boosting::BoostingParams;
/// use densewood::loss::Loss;
/// use densewood::{Column, RowInfo, Run, Table};
///
/// let (age, claims) = ([20.0, 22.0, 50.0, 55.0], [3.0, 3.0, 1.0, 1.0]);
/// let (table, run) = (Table::new(vec![Column::floats("age", &age)])?, Run::default());
/// let params = BoostingParams { loss: Some(Loss::Poisson.into()), ..Default::default() };
/// let model = params.fit_regressor(&table, &claims, RowInfo::default(), None, &run)?;
/// assert!((model.predict(&table, &run)?[0] - 3.0).abs() < 1e-6);
/// # Ok::<(), densewood::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BoostingRegressor {
    pub(crate) model: BoostedModel,
}

impl BoostingParams {
    /// Fits a regressor to the features in `table` and the outcomes `y`. `info` holds the rows'
    /// weights and groups. Early stopping uses `validation` if there is one, and otherwise holds
    /// out training rows.
    pub fn fit_regressor(
        &self,
        table: &Table,
        y: &[f64],
        info: RowInfo,
        validation: Option<ValidationSet<f64>>,
        run: &Run,
    ) -> Result<BoostingRegressor> {
        let objective = &self.loss.clone().unwrap_or(Loss::Squared.into());
        let problem = BoostingProblem { objective, output_count: 1, table, y, info, validation };
        Ok(BoostingRegressor { model: fit_model(self, problem, run)? })
    }

    /// [`fit_regressor`](Self::fit_regressor) for censored and truncated times. `loss` must be the
    /// accelerated failure time loss; `None` is that loss with normal noise and an estimated scale.
    pub fn fit_censored(
        &self,
        table: &Table,
        y: &[Censored],
        info: RowInfo,
        validation: Option<ValidationSet<Censored>>,
        run: &Run,
    ) -> Result<BoostingRegressor> {
        let objective = &self.loss.clone().unwrap_or(Objective::ScaledAft(AftDistribution::Normal));
        let problem = BoostingProblem { objective, output_count: 1, table, y, info, validation };
        Ok(BoostingRegressor { model: fit_model(self, problem, run)? })
    }
}

crate::data::impl_check_input!(BoostingRegressor, model.binning);

impl BoostingRegressor {
    /// Returns the prediction for each row of `table`, on the outcome's scale.
    pub fn predict(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        self.model.predict(table, PredictionType::Response, run)
    }

    /// Returns an iterator over the results of [`predict`](Self::predict) after each round.
    pub fn staged_predict(&self, table: &Table, run: &Run) -> Result<StagedPredictions> {
        self.model.staged_predict(table, PredictionType::Response, run)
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
        self.model.validate(1)
    }
}
