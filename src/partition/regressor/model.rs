//! A fitted partition regressor and its predictions.

use std::sync::Arc;

use super::{Drift, ForestComponent, OutcomeEncoding};
use crate::base::blocks::RowBlocks;
use crate::base::error::ensure;
use crate::data::{Binning, Feature, Sample, Table, TermColumns};
use crate::density::FeatureInfo;
use crate::dependence::Dependence;
use crate::distribution::{Distribution, Query, Support};
use crate::location::{LocationScaleModel, TransformedRows};
use crate::partition::blocks::plan_prediction_blocks;
use crate::partition::in_bag::InBagState;
use crate::partition::novelty_fit::NoveltyHost;
use crate::partition::{ForestSummary, Importances, NoveltyModel};
use crate::{Error, Result, Run, limits};

pub(super) const TRANSFORM_BLOCK_ROWS: usize = 2048;
const MAX_COMPONENTS: usize = 2;

/// The conditional distribution of a numeric outcome, fitted by
/// [`PartitionParams::fit`](crate::partition::PartitionParams::fit).
#[derive(Clone, Debug)]
pub struct PartitionRegressor {
    pub(crate) binning: Binning,
    pub(crate) exposure: Option<usize>,
    pub(crate) offset: Option<usize>,
    pub(crate) support: Arc<Support>,
    pub(crate) location_scale: Option<LocationScaleModel>,
    pub(crate) components: Vec<ForestComponent>,
    pub(crate) importances: Importances,
    /// Sorted conformal scores; empty until the model is calibrated.
    pub(crate) calibration_scores: Vec<f64>,
    pub(crate) novelty: NoveltyModel<Self>,
    /// Only a model that is blocked by time has this.
    pub(crate) drift: Option<Drift>,
}

impl NoveltyHost for PartitionRegressor {
    type Rows = TransformedRows;

    fn predict_training_rows(
        &self,
        state: &InBagState<TransformedRows>,
        training_rows: &[u32],
    ) -> Distribution {
        self.build_distribution(
            &state.rows.select_rows(training_rows),
            state.build_oob_filter(training_rows),
        )
    }

    fn compute_residual_variance(&self, rows: &TransformedRows, y: &[f64]) -> f64 {
        self.location_scale.as_ref().map_or(0.0, |model| model.compute_residual_variance(rows, y))
    }

    fn get_binning(&self) -> &Binning {
        &self.binning
    }

    fn get_novelty(&self) -> &NoveltyModel<Self> {
        &self.novelty
    }

    fn get_novelty_mut(&mut self) -> &mut NoveltyModel<Self> {
        &mut self.novelty
    }

    fn get_importances(&self) -> &[f64] {
        &self.importances.overall
    }
}

crate::data::impl_check_input!(PartitionRegressor, binning);

impl PartitionRegressor {
    /// Evaluates `query` for each row, row-major. Working memory does not grow with the row count.
    pub fn predict(&self, table: &Table, query: Query, run: &Run) -> Result<Vec<f64>> {
        let (transformer, row_count) =
            (self.build_transformer(table)?.skip_unused_features(), table.row_count());
        query.validate(row_count)?;
        let values_per_row = self.outcome_bin_count().max(query.width());
        let blocks = plan_prediction_blocks(row_count, values_per_row, run);
        blocks.fill_matrix(query.width(), run, |rows, output| {
            transformer
                .predict_rows(rows.clone().into())?
                .evaluate_query(query, 0, rows.start, output);
            Ok(())
        })
    }

    /// Returns each row's whole distribution.
    pub fn predict_distribution(&self, table: &Table, run: &Run) -> Result<Distribution> {
        let (transformer, row_count) =
            (self.build_transformer(table)?.skip_unused_features(), table.row_count());
        let _reserve = limits::reserve_result(row_count, self.outcome_bin_count())?;
        let blocks = plan_prediction_blocks(row_count, self.outcome_bin_count(), run);
        Ok(Distribution::concat(blocks.map(run, |rows| transformer.predict_rows(rows.into()))?))
    }

    /// Returns, for each row, how far it is treated as unlike the training rows, from 0 to 1.
    pub fn score_novelty(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        self.novelty.score_table(&self.binning, table, run)
    }

    /// The dependence that the fit found among the training rows.
    pub fn dependences(&self) -> &[Dependence] {
        &self.novelty.dependences
    }

    /// The outcome's type, as declared or inferred.
    pub fn support(&self) -> &Support {
        &self.support
    }

    /// The names of the features, in training order.
    pub fn feature_names(&self) -> Vec<&str> {
        self.binning.features().iter().map(|feature| feature.name.as_str()).collect()
    }

    /// The feature importances.
    pub fn importances(&self) -> &Importances {
        &self.importances
    }

    /// Describes each forest in the mixture.
    pub fn summarize_forests(&self) -> Vec<ForestSummary> {
        self.components.iter().map(ForestComponent::summarize).collect()
    }

    /// The number of boosting rounds in the location model; `None` if there is none.
    pub fn center_round_count(&self) -> Option<usize> {
        self.location_scale.as_ref().map(LocationScaleModel::round_count)
    }

    pub(crate) fn overfit_ratio(&self) -> Option<f64> {
        self.location_scale.as_ref().map(LocationScaleModel::overfit_ratio)
    }

    /// The number of outcome bins, over all components.
    pub(crate) fn outcome_bin_count(&self) -> usize {
        let own_counts =
            self.components.iter().map(|component| component.outcome_bins.grid.bin_count);
        own_counts
            .chain(self.novelty.blocked.iter().map(|blocked| blocked.model.outcome_bin_count()))
            .sum()
    }

    /// Transforms the sample's rows, on which the location and scale model was not trained.
    pub(crate) fn transform_rows(
        &self,
        table: &Table,
        sample: &Sample,
        run: &Run,
    ) -> Result<TransformedRows> {
        let (transformer, rows) = (self.build_transformer(table)?, sample.rows());
        let blocks = RowBlocks::new(rows.len(), TRANSFORM_BLOCK_ROWS).map(run, |block| {
            transformer.transform_rows(rows.slice_rows(block.start, block.len()))
        })?;
        Ok(TransformedRows::concat_rows(blocks))
    }

    pub(super) fn get_term_columns(&self) -> TermColumns {
        TermColumns { exposure: self.exposure, offset: self.offset }
    }

    pub(crate) fn build_outcome_encoding(&self) -> OutcomeEncoding {
        OutcomeEncoding::new(
            self.support.clone(),
            self.location_scale.as_ref(),
            self.binning.features().len(),
        )
    }

    /// Returns the features that the forests split on: the table's, then the derived ones.
    pub(crate) fn build_schema(&self) -> Vec<Feature> {
        let derived =
            self.location_scale.iter().flat_map(LocationScaleModel::list_derived_features);
        self.binning.features().iter().cloned().chain(derived).collect()
    }

    /// Returns the bin count and type of each feature of [`build_schema`](Self::build_schema).
    pub(crate) fn build_feature_infos(&self) -> Vec<FeatureInfo> {
        let derived = self.location_scale.as_ref().map_or(vec![], |m| m.list_derived_features());
        self.binning.features().iter().chain(&derived).map(FeatureInfo::from_feature).collect()
    }

    /// Fails unless a loaded model is safe to predict with.
    pub(crate) fn validate(&self) -> Result<()> {
        self.binning.validate()?;
        self.support.validate()?;
        self.location_scale
            .iter()
            .try_for_each(|model| model.validate(&self.binning, &self.support))?;
        limits::validate_count("forests", self.components.len(), MAX_COMPONENTS)?;
        let features = self.build_feature_infos();
        for component in &self.components {
            component.validate(&self.support, &features)?;
            let has_location = self.location_scale.is_some() || !component.centered;
            ensure!(has_location, Format, "a centered forest requires a location model");
        }
        let total_weight: f64 = self.components.iter().map(|component| component.weight).sum();
        let is_normalized = (total_weight - 1.0).abs() < 1e-9;
        ensure!(is_normalized, Format, "mixture weights must sum to 1, got {total_weight}");
        let feature_count = self.binning.features().len();
        self.get_term_columns().validate(feature_count, Error::Format)?;
        self.validate_constraint()?;
        self.importances.validate(feature_count)?;
        self.drift.iter().try_for_each(|drift| drift.validate(feature_count))?;
        self.novelty.validate(&self.binning, |model| {
            model.validate()?;
            ensure!(
                model.support == self.support,
                Format,
                "a blocked model must have the main model's support"
            );
            Ok((&model.binning, &model.novelty))
        })?;
        self.validate_calibration_scores()
    }

    fn validate_constraint(&self) -> Result<()> {
        let is_constrained =
            self.location_scale.as_ref().is_some_and(|model| model.mean.constraint.is_some());
        let is_centered = matches!(&self.components[..], [component] if component.centered);
        ensure!(
            is_centered || !is_constrained,
            Format,
            "a constrained mean requires one centered forest"
        );
        let is_valid = !self.build_outcome_encoding().is_count
            || (is_constrained && self.support.atoms.is_empty());
        ensure!(is_valid, Format, "a count model requires a constrained mean and no atoms");
        Ok(())
    }
}
