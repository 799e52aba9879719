//! The stages of a fit that a causal tree and a causal forest share.

use super::estimand::TreatmentEffect;
use super::regression::scatter_values;
use super::residuals::Residuals;
use super::{BaseEffect, NuisanceModel, Study, TrainingScores, Treatment, heterogeneity};
use crate::base::bitset::BitSet;
use crate::base::error::ensure;
use crate::data::sampling::SamplingUnits;
use crate::data::{BinnedTable, Binning, RawRows, Sample};
use crate::honest::{
    Estimand, HonestForest, HonestForestParams, HonestTreeParams, IndependentSample,
    compute_median_weight,
};
use crate::location::{MeanFitter, TrainingFeatures};
use crate::{Result, RowInfo, Run, Table};

const SMALL_FOREST_TREES: usize = 16;

/// The training rows, after the nuisance models.
pub(super) struct CausalData {
    pub sample: Sample,
    pub binning: Binning,
    pub binned: BinnedTable,
    pub residuals: Residuals,
    /// The base model's rescaled effect for each row, out of fold.
    pub base_effects: Vec<f64>,
    pub lacks_overlap: Vec<bool>,
    /// This and `scores` have an entry for every row of the table.
    treatment_residuals: Vec<f64>,
    scores: Vec<f64>,
}

pub(super) struct SharedFit {
    pub data: CausalData,
    pub study: Study,
    pub base: BaseEffect,
}

/// Fits everything that precedes the honest trees.
pub(super) fn fit_shared_models(
    params: &HonestForestParams,
    table: &Table,
    y: &[f64],
    treatment: Treatment,
    info: RowInfo,
    run: &Run,
) -> Result<SharedFit> {
    params.validate()?;
    ensure!(
        params.tree.honest_fraction > 0.0,
        Parameter,
        "honest_fraction must be in (0, 1) for a treatment effect, got 0"
    );
    let (row_count, seed) = (table.row_count(), params.tree.seed);
    let treatment_name = treatment.describe();
    let outcomes = [("y", y), (&*treatment_name, treatment.values)];
    let IndependentSample { sample, dependences, binning, binned } =
        IndependentSample::new(table, &outcomes, info, params.tree.max_bins, run)?;
    let encoder = binning.build_encoder(table)?;
    let raw = RawRows::new(&encoder, sample.rows());
    let features = TrainingFeatures { bins: &binned, raw, schema: binning.features() };
    // Weights only make these models more or less efficient, so a few rows must not dominate them.
    let winsorized = sample.winsorize_weights().into_owned();
    let fitter = MeanFitter { features, sample: &winsorized, seed, run };
    let nuisance = NuisanceModel::fit(fitter, y, treatment)?;
    let (base, base_effects) = BaseEffect::fit(fitter, &nuisance)?;

    let (residuals, unit) = (nuisance.residuals, nuisance.model.get_effect_unit());
    let scores =
        (0..sample.len()).map(|row| unit * residuals.compute_score(row, base_effects[row]));
    let scores = scatter_values(&sample, row_count, scores);
    ensure!(
        scores.iter().all(|score| score.abs() < 1e300),
        Input,
        "the effect of {treatment_name} overflows; rescale it or y, or drop the rows whose \
         propensity is nearly 0"
    );
    let data = CausalData {
        treatment_residuals: scatter_values(&sample, row_count, residuals.treatments.clone()),
        lacks_overlap: nuisance.lacks_overlap,
        scores,
        residuals,
        base_effects,
        binned,
        binning: binning.clone(),
        sample,
    };
    let study = Study {
        binning: data.binning.clone(),
        nuisance: nuisance.model,
        training: data.collect_scores(info.weights),
        dependences,
        heterogeneity_statistic: heterogeneity::compute_statistic(&data, params, run)?,
    };
    Ok(SharedFit { data, study, base })
}

impl CausalData {
    /// Returns `values`, one for each row of the sample, at their rows of the table.
    pub fn scatter_values<T: Copy + Default>(&self, values: impl IntoIterator<Item = T>) -> Vec<T> {
        scatter_values(&self.sample, self.scores.len(), values)
    }

    /// Returns the effect on `outcome_residuals`, which has an entry for every row of the table.
    pub fn build_estimand<'a>(&'a self, outcome_residuals: &'a [f64]) -> TreatmentEffect<'a> {
        let Self { treatment_residuals, scores, .. } = self;
        TreatmentEffect { outcome_residuals, treatment_residuals, scores }
    }

    /// Returns the weight of `row_count` typical rows.
    pub fn compute_leaf_weight(&self, row_count: f64) -> f64 {
        row_count * compute_median_weight(self.sample.weights())
    }

    /// Fits a few trees of at most `max_leaves` leaves to `rows` of the sample, for predictions that
    /// need no standard errors.
    pub fn fit_small_forest(
        &self,
        params: &HonestForestParams,
        estimand: &dyn Estimand,
        rows: &[u32],
        max_leaves: usize,
        run: &Run,
    ) -> Result<HonestForest> {
        let tree = HonestTreeParams {
            max_leaves: Some(max_leaves),
            min_samples_leaf: Some(self.compute_leaf_weight((rows.len() as f64).sqrt() / 2.0)),
            honest_fraction: 0.0,
            seed: params.tree.seed,
            ..Default::default()
        };
        let params =
            HonestForestParams { n_estimators: SMALL_FOREST_TREES, tree, ..Default::default() };
        let (binned, sample) = (self.binned.select_rows(rows), self.sample.select_rows(rows));
        params.fit_estimand(self.binning.clone(), &binned, &sample, estimand, run)
    }

    /// A merged copy gets the values of the row that stands for it, and is in that row's group.
    fn collect_scores(&self, weights: Option<&[f64]>) -> TrainingScores {
        let (sample, units) = (&self.sample, SamplingUnits::new(&self.sample));
        let sample_rows = sample.map_table_rows();
        let collect_rows = |is_member: &dyn Fn(usize) -> bool| {
            let rows = 0..sample_rows.len();
            BitSet::new(rows.len(), rows.filter(|&row| sample_rows[row].is_some_and(is_member)))
        };
        let get_score =
            |row: &Option<usize>| row.map_or(0.0, |row| self.scores[sample.rows().get(row)]);
        let get_group = |row: &Option<usize>| row.map_or(0, |row| units.get_unit_index(row) as u32);
        let has_groups = units.len() < sample_rows.iter().flatten().count();
        TrainingScores {
            scores: sample_rows.iter().map(get_score).collect(),
            weights: weights.map(<[f64]>::to_vec),
            groups: has_groups.then(|| sample_rows.iter().map(get_group).collect()),
            treated_rows: collect_rows(&|row| self.residuals.treatments[row] > 0.0),
            no_overlap_rows: collect_rows(&|row| self.lacks_overlap[row]),
        }
    }
}
