//! A causal forest: a base model of the effect, plus an honest forest on what that model leaves.

use super::fit::{CausalData, SharedFit, fit_shared_models};
use super::regression::compute_mean;
use super::{BaseEffect, Study, Treatment};
use crate::base::error::ensure;
use crate::data::{BinnedTable, Binning, RawRows};
use crate::dependence::Dependence;
use crate::honest::{Estimates, HonestForest, HonestForestParams, Mean, map_raw_blocks};
use crate::{Result, RowInfo, Run, Table};

const MIN_LEAF_ROWS: f64 = 5.0;
/// The grouped jackknife over five folds: the variance of their mean is this multiple of the
/// squared distance from one fold's model to that mean.
const JACKKNIFE_FACTOR: f64 = 4.0;
/// The size of the trees that smooth the base model's variance, and that measure importances.
const SUMMARY_TREE_LEAVES: usize = 32;

/// Parameters of a [`CausalForest`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CausalForestParams {
    /// Those of its honest forest. A row's weight toward a node's size is multiplied by its squared
    /// treatment residual, scaled to mean 1. Without `min_samples_leaf`, a leaf has √n / 2 of the n
    /// rows, and at least 5. `honest_fraction` must be positive.
    pub forest: HonestForestParams,
}

/// Predicts each row's conditional average treatment effect, with a standard error.
#[derive(Clone, Debug)]
pub struct CausalForest {
    pub(crate) study: Study,
    pub(crate) base: BaseEffect,
    /// The effect minus the base model's, in the original units.
    pub(crate) correction: HonestForest,
    /// The variance of the base model's rescaled effect.
    pub(crate) base_variance: HonestForest,
    pub(crate) importances: Vec<f64>,
}

crate::data::impl_check_input!(CausalForest, study.binning);

impl CausalForestParams {
    /// Fits a forest to the features `table`, which must not include the treatment, and the
    /// outcomes `y`, with the weights and groups in `info`.
    pub fn fit(
        &self,
        table: &Table,
        y: &[f64],
        treatment: Treatment,
        info: RowInfo,
        run: &Run,
    ) -> Result<CausalForest> {
        let SharedFit { data, study, base } =
            fit_shared_models(&self.forest, table, y, treatment, info, run)?;
        let unit = study.nuisance.get_effect_unit();
        let all_rows: Vec<u32> = (0..data.sample.len() as u32).collect();
        let errors: Vec<f64> = (data.base_effects.iter().enumerate())
            .map(|(row, &effect)| data.residuals.compute_error(row, effect))
            .collect();
        let correction =
            self.fit_correction(&data, errors.iter().map(|error| unit * error), run)?;

        let base_effects = map_raw_blocks(&study.binning, table, 1, run, |binned, _, raw| {
            Ok(base.predict(&study.nuisance.outcome, binned, raw))
        })?;
        let base_effects = data.sample.gather_values(&base_effects.concat()).into_owned();
        let fit_summary = |values: Vec<f64>| {
            let values = data.scatter_values(values);
            data.fit_small_forest(&self.forest, &Mean(&values), &all_rows, SUMMARY_TREE_LEAVES, run)
        };
        let base_variance = fit_summary(estimate_base_variances(&data, &base_effects, &errors))?;
        // The correction's own splits show only what the base model missed.
        let mut effects = correction.predict_rows(&data.binned, &all_rows, run)?;
        for (effect, base_effect) in effects.iter_mut().zip(base_effects) {
            *effect = base_effect + if effect.is_nan() { 0.0 } else { *effect / unit };
        }
        let importances = fit_summary(effects)?.importances;
        Ok(CausalForest { study, base, correction, base_variance, importances })
    }

    fn fit_correction(
        &self,
        data: &CausalData,
        errors: impl Iterator<Item = f64>,
        run: &Run,
    ) -> Result<HonestForest> {
        let mut params = self.forest.clone();
        let leaf_rows = ((data.sample.len() as f64).sqrt() / 2.0).max(MIN_LEAF_ROWS);
        params.tree.min_samples_leaf.get_or_insert(data.compute_leaf_weight(leaf_rows));
        let errors = data.scatter_values(errors);
        let estimand = data.build_estimand(&errors);
        params.fit_estimand(data.binning.clone(), &data.binned, &data.sample, &estimand, run)
    }
}

/// Returns a noisy estimate of the base model's variance at each training row, from the distance
/// between its `effects` and the out-of-fold ones.
///
/// Where one arm is absent, the folds agree on an extrapolation that no row tests. There the
/// variance of the effects and that of the outcome's `errors` are added.
fn estimate_base_variances(data: &CausalData, effects: &[f64], errors: &[f64]) -> Vec<f64> {
    let mean = compute_mean(&data.sample, |row| effects[row]);
    let prior_variance =
        compute_mean(&data.sample, |row| (effects[row] - mean).powi(2) + errors[row].powi(2));
    let estimate_row = |row: usize| {
        JACKKNIFE_FACTOR * (effects[row] - data.base_effects[row]).powi(2)
            + if data.lacks_overlap[row] { prior_variance } else { 0.0 }
    };
    (0..effects.len()).map(estimate_row).collect()
}

impl CausalForest {
    /// Returns each row's effect. `table` needs only the features.
    pub fn predict(&self, table: &Table, run: &Run) -> Result<Vec<f64>> {
        let blocks = map_raw_blocks(self.binning(), table, 1, run, |binned, rows, raw| {
            let mut effects = self.correction.predict_rows(binned, rows, run)?;
            self.add_base_effects(&mut effects, binned, raw);
            Ok(effects)
        })?;
        Ok(blocks.concat())
    }

    /// Returns each row's effect and its standard error, which adds the variances of the base model
    /// and of the correction.
    pub fn estimate(&self, table: &Table, run: &Run) -> Result<Estimates> {
        let unit = self.study.nuisance.get_effect_unit();
        let blocks = map_raw_blocks(self.binning(), table, 1, run, |binned, rows, raw| {
            let mut estimates = self.correction.estimate_rows(binned, rows, run)?;
            self.add_base_effects(&mut estimates.mean, binned, raw);
            let variances = self.base_variance.predict_rows(binned, rows, run)?;
            for (std_error, variance) in estimates.std_error.iter_mut().zip(variances) {
                *std_error = libm::hypot(*std_error, unit * variance.max(0.0).sqrt());
            }
            Ok(estimates)
        })?;
        Ok(Estimates::concat_blocks(blocks))
    }

    /// Returns each feature's fraction of the variance of the predicted effects.
    pub fn feature_importances(&self) -> &[f64] {
        &self.importances
    }

    /// Returns the average effects, the test for heterogeneity and the nuisance models.
    pub fn study(&self) -> &Study {
        &self.study
    }

    /// Returns the dependence among the training rows that the standard errors account for.
    pub fn dependences(&self) -> &[Dependence] {
        &self.study.dependences
    }

    pub(crate) fn binning(&self) -> &Binning {
        &self.study.binning
    }

    fn add_base_effects(&self, effects: &mut [f64], binned: &BinnedTable, raw: RawRows) {
        let nuisance = &self.study.nuisance;
        let base_effects = self.base.predict(&nuisance.outcome, binned, raw);
        for (effect, base_effect) in effects.iter_mut().zip(base_effects) {
            *effect += nuisance.get_effect_unit() * base_effect;
        }
    }

    /// Validates a loaded model, so that prediction cannot panic.
    pub(crate) fn validate(&self) -> Result<()> {
        self.study.validate()?;
        let bin_counts = self.binning().get_bin_counts();
        self.base.direct.validate(&bin_counts)?;
        for forest in [&self.correction, &self.base_variance] {
            let has_same_bins = forest.binning.get_bin_counts() == bin_counts;
            ensure!(has_same_bins, Format, "the parts of a causal forest must have the same bins");
            forest.validate()?;
        }
        let (actual, expected) = (self.importances.len(), bin_counts.len());
        ensure!(actual == expected, Format, "expected {expected} importances, got {actual}");
        Ok(())
    }
}
