//! Fits a [`NoveltyModel`]: tests the training rows for dependence, fits a blocked model for each type
//! found, and validates how readily new rows are sent to it.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::in_bag::InBagState;
use super::{BlockedModel, Center, NoveltyModel, PartitionParams};
use crate::data::{Binning, Sample, Table, gather_rows};
use crate::dependence::{
    Blocking, Dependence, DependenceData, DependenceStructure, DependenceType, Imputer, Probe,
    TimeShift, find_nested_features,
};
use crate::distribution::{Distribution, Query};
use crate::location::FoldPlan;
use crate::{Amount, Result, Run};

/// Three folds cost half as much as the main model's five, and two folds half of that again.
const BLOCKED_FOLD_COUNT: usize = 3;
const MIN_FOLD_COUNT: usize = 2;
/// A blocked model has this fraction of the trees, each on this fraction of the usual rows.
const BLOCKED_TREE_FRACTION: f64 = 0.35;
const BLOCKED_ROW_FRACTION: f64 = 0.6;
const MIN_BLOCKED_TREES: usize = 6;

/// The offsets of a score. The lowest is chosen that raises the CRPS of held-out training rows by at
/// most the fraction `max_crps_increase`, or else the highest.
struct OffsetSearch {
    offsets: &'static [f64],
    max_crps_increase: f64,
    /// The fraction of the main model's out-of-bag CRPS that is taken for the noise of a row's few trees.
    /// New rows lack it, and the blocked model is smoothed too much to have it.
    tree_noise: f64,
}

/// A held-out row with a high score for runs is a false positive, which is the price of covering new
/// entities. One with a new key is a true positive, where the blocked model should do no worse.
const RUN_SEARCH: OffsetSearch = OffsetSearch {
    offsets: &[-0.125, -0.0625, 0.0, 0.0625, 0.125],
    max_crps_increase: 0.015,
    tree_noise: 0.0,
};
const KEY_SEARCH: OffsetSearch =
    OffsetSearch { offsets: &[0.0, 0.25, 0.5, 0.75], max_crps_increase: 0.003, tree_noise: 0.025 };
/// With fewer held-out rows that could get a weight, the lowest offset is not questioned.
const MIN_NOVEL_ROWS: usize = 20;

/// A regressor or a classifier, as the fit and the update of its blocked models use it.
pub(super) trait NoveltyHost: Clone + Send + Sync {
    /// Rows as the forests receive them.
    type Rows: Sync;

    fn get_binning(&self) -> &Binning;
    fn get_novelty(&self) -> &NoveltyModel<Self>;
    fn get_novelty_mut(&mut self) -> &mut NoveltyModel<Self>;
    fn get_importances(&self) -> &[f64];
    /// Returns the variance of the location that would double that of the training rows' outcomes `y`.
    fn compute_residual_variance(&self, _rows: &Self::Rows, _y: &[f64]) -> f64 {
        0.0
    }
    /// Predicts `training_rows`, each from the trees for which it is out of bag.
    fn predict_training_rows(
        &self,
        state: &InBagState<Self::Rows>,
        training_rows: &[u32],
    ) -> Distribution;
}

/// What distinguishes the fit of a blocked model from that of the main one.
#[derive(Clone, Copy)]
pub(super) struct FitPlan<'a> {
    pub params: &'a PartitionParams,
    pub sample: &'a Sample,
    pub folds: FoldPlan,
    pub ignored_features: &'a [usize],
    pub time_shifts: &'a [TimeShift],
    /// The dependence among the training rows, once a step of the fit has needed it.
    structure: &'a OnceLock<DependenceStructure>,
}

impl<'a> FitPlan<'a> {
    pub fn new(
        params: &'a PartitionParams,
        sample: &'a Sample,
        structure: &'a OnceLock<DependenceStructure>,
    ) -> Self {
        Self {
            params,
            sample,
            folds: params.plan_folds(),
            ignored_features: &[],
            time_shifts: &[],
            structure,
        }
    }

    /// Fits the bins, with none for the features that the model must not split on.
    pub fn fit_binning(&self, table: &Table, run: &Run) -> Result<Binning> {
        let mut binning = Binning::fit(table, self.sample, self.params.max_bins, run)?;
        binning.set_directions(&self.params.monotonic_cst)?;
        binning.reserve_copy_memory(self.sample, run)?;
        self.ignored_features.iter().for_each(|&feature| binning.ignore_feature(feature));
        Ok(binning)
    }

    /// Returns the sample on which the trees are tuned. One tree serves known and new rows alike, so
    /// its smoothing is validated on inferred groups, which are added to `dependences`.
    pub fn group_tree_sample(
        &self,
        data: DependenceData,
        dependences: &mut Vec<Dependence>,
    ) -> Cow<'a, Sample> {
        let is_tuned_tree = self.params.tree_count() == 1 && self.params.smoothing.is_none();
        let Some((dependence, groups)) = (is_tuned_tree && self.sample.groups().is_none())
            .then(|| self.structure.get_or_init(|| DependenceStructure::find(&Probe::new(data))))
            .and_then(|structure| structure.find_entity_groups(data.features))
        else {
            return Cow::Borrowed(self.sample);
        };
        dependences.push(dependence);
        Cow::Owned(self.sample.with_groups(&groups))
    }
}

/// Completes `model`, which was fitted to `data` by `plan`. `fit_blocked` fits a model to the same rows.
pub(super) fn fit_novelty<Model: NoveltyHost>(
    (model, state): (&mut Model, &InBagState<Model::Rows>),
    plan: FitPlan,
    data: DependenceData,
    fit_blocked: impl Fn(FitPlan) -> Result<(Model, InBagState<Model::Rows>)> + Sync,
    run: &Run,
) -> Result<()> {
    let FitPlan { params, sample, .. } = plan;
    if sample.has_merged_copies() {
        model.get_novelty_mut().dependences.insert(0, Dependence::from_duplicates(sample.len()));
    }
    if !params.has_validated_choices() {
        return Ok(());
    }
    let probe = Probe::new(data);
    let fit_imputer = |model: &Model, ignored_features: &[usize], code_features: &[usize]| {
        let mut importances = model.get_importances().to_vec();
        ignored_features.iter().for_each(|&feature| importances[feature] = 0.0);
        Imputer::fit(&probe, &importances, code_features)
    };
    if let Some(groups) = sample.groups() {
        // Validation on these groups has already met the unseen levels of nested features.
        model.get_novelty_mut().imputer =
            fit_imputer(model, &find_nested_features(data.features, groups), &[]);
        return Ok(());
    }
    let DependenceStructure { blockings, code_features } =
        plan.structure.get_or_init(|| DependenceStructure::find(&probe));
    model.get_novelty_mut().imputer = fit_imputer(model, &[], code_features);
    if params.tree_count() == 1 {
        return Ok(());
    }

    let (blocked_params, blocking_count) = (&build_blocked_params(params, sample), blockings.len());
    let fitted = run.map(blockings, |blocking| {
        let Blocking { dependence, groups, novelty, held_out_scores, time_shifts, .. } = blocking;
        let is_time = dependence.dependence_type == DependenceType::Time;
        // Two blocked models share one budget, except that every forecast uses the one by date.
        let is_date = is_time && data.features.schema[dependence.features[0]].is_timestamp();
        let fold_count =
            if blocking_count == 1 || is_date { BLOCKED_FOLD_COUNT } else { MIN_FOLD_COUNT };
        let ignored_features = &[
            find_nested_features(data.features, groups),
            Vec::from_iter(blocking.ignored_feature),
        ]
        .concat();
        let (mut blocked, blocked_state) = fit_blocked(FitPlan {
            params: blocked_params,
            sample: &sample.with_groups(groups),
            folds: FoldPlan {
                fold_count,
                budget: plan.folds.budget.for_blocked_model(),
                ..plan.folds
            },
            ignored_features,
            time_shifts,
            ..plan
        })?;
        blocked.get_novelty_mut().imputer =
            fit_imputer(&blocked, ignored_features, if is_time { code_features } else { &[] });
        let score_offset = match params.has_out_of_bag_rows(sample) && !held_out_scores.is_empty() {
            true => select_score_offset(
                [(model, state), (&blocked, &blocked_state)],
                if dependence.dependence_type == DependenceType::Runs {
                    RUN_SEARCH
                } else {
                    KEY_SEARCH
                },
                held_out_scores,
                data.y,
                run,
            )?,
            false => 0.0,
        };
        let location_variance = match is_time {
            true => 0.0,
            false => {
                compute_excess_variance(dependence.group_count)
                    * blocked.compute_residual_variance(&blocked_state.rows, data.y)
            }
        };
        Ok((
            dependence.clone(),
            BlockedModel {
                novelty: novelty.clone(),
                score_offset,
                location_variance,
                model: blocked,
            },
        ))
    })?;
    for (dependence, blocked) in fitted {
        model.get_novelty_mut().dependences.push(dependence);
        model.get_novelty_mut().blocked.push(blocked);
    }
    Ok(())
}

/// Returns the fraction by which a new entity's variance exceeds that of `entity_count` known ones, whose
/// mean and variance are estimates: (G + 1) / (G − 3) − 1, from Student's predictive distribution.
fn compute_excess_variance(entity_count: usize) -> f64 {
    4.0 / (entity_count as f64 - 3.0).max(2.0)
}

/// Returns the offset of the score, from the out-of-bag CRPS of the main and the blocked model.
fn select_score_offset<Model: NoveltyHost>(
    models: [(&Model, &InBagState<Model::Rows>); 2],
    search: OffsetSearch,
    held_out_scores: &[(u32, f64)],
    y: &[f64],
    run: &Run,
) -> Result<f64> {
    let compute_crps = |distribution: &Distribution, rows: &[u32]| {
        distribution.query(Query::Crps(&gather_rows(y, rows)), run)
    };
    let (novel, familiar): (Vec<_>, Vec<_>) =
        held_out_scores.iter().partition(|(_, score)| *score > search.offsets[0]);
    let (rows, scores): (Vec<u32>, Vec<f64>) = novel.into_iter().copied().unzip();
    if rows.len() < MIN_NOVEL_ROWS {
        return Ok(search.offsets[0]);
    }
    let [main, blocked] = models.map(|(model, state)| model.predict_training_rows(state, &rows));
    let [main_crps, blocked_crps] = [compute_crps(&main, &rows)?, compute_crps(&blocked, &rows)?];
    let mut components = [&main.components[..], &blocked.components].concat();
    components.iter_mut().flat_map(|component| &mut component.masses).for_each(|mass| *mass /= 2.0);
    let even_crps = compute_crps(&Distribution::new(main.support, components), &rows)?;

    let mut total: f64 = main_crps.iter().sum();
    let familiar_rows: Vec<u32> = familiar.into_iter().map(|&(row, _)| row).collect();
    if !familiar_rows.is_empty() {
        let (model, state) = models[0];
        total += compute_crps(&model.predict_training_rows(state, &familiar_rows), &familiar_rows)?
            .iter()
            .sum::<f64>();
    }
    // A mixture's CRPS is quadratic in its weight.
    let compute_increase = |offset: f64, index: usize| {
        let weight = (scores[index] - offset).clamp(0.0, 1.0);
        let [half, whole] =
            [even_crps[index], blocked_crps[index]].map(|crps| crps - main_crps[index]);
        weight * (4.0 * half - whole + weight * (2.0 * whole - 4.0 * half))
            + weight * (2.0 - weight) * search.tree_noise * main_crps[index]
    };
    let is_harmless = |&offset: &f64| {
        (0..rows.len()).map(|index| compute_increase(offset, index)).sum::<f64>()
            <= search.max_crps_increase * total
    };
    Ok(search
        .offsets
        .iter()
        .copied()
        .find(is_harmless)
        .unwrap_or(search.offsets[search.offsets.len() - 1]))
}

fn build_blocked_params(params: &PartitionParams, sample: &Sample) -> PartitionParams {
    let tree_count = (BLOCKED_TREE_FRACTION * params.tree_count() as f64).ceil() as usize;
    let row_fraction = params.build_bagging(sample, 0..0).unit_count as f64 / sample.len() as f64;
    PartitionParams {
        n_estimators: Some(tree_count.max(MIN_BLOCKED_TREES)),
        max_samples: Some(Amount::Fraction(BLOCKED_ROW_FRACTION * row_fraction.min(1.0))),
        bootstrap: false,
        center: if params.center == Center::No { Center::No } else { Center::Yes },
        ..params.clone()
    }
}
