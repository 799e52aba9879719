//! The location model: a linear model, then boosted trees on what it leaves, then other base
//! learners, each blended in by its out-of-fold loss.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::blend::{Blend, FRACTION_STEPS};
use super::boosted::{FoldBoosters, FoldLosses};
use super::data::LocationData;
use super::folds::Folds;
use super::gaussian_process::{ProcessContext, fit_gaussian_process};
use super::learner::{apply_learners, validate_learners};
use super::linear::fit_linear_model;
use super::mlp::add_mlp;
use super::pilot::{PilotFits, compute_pilot_loss, find_dominant_loss};
use super::schedule::BoostingSchedule;
use super::{BaseLearner, CrossFit, FeatureGains, FoldEnsembles, WeightedLearner};
use crate::base::error::ensure;
use crate::data::{BinnedTable, Feature, RawRows, TrainingFeatures};
use crate::learners::linear::LinearModel;
use crate::loss::Loss;
use crate::{Result, Run};

/// Boosting ends after its ramp if a Gaussian process earns this weight against it.
const DOMINANT_PROCESS_WEIGHT: f64 = 0.93;

/// score = linear + residual_scale · stack.
#[derive(Clone, Debug)]
pub(crate) struct LocationModel {
    pub linear: Option<LinearModel>,
    /// The unit of the target of the learners that follow a linear model.
    pub residual_scale: f64,
    pub ensembles: FoldEnsembles,
    /// Applied in order to the trees' score.
    pub learners: Vec<WeightedLearner>,
    /// 1 − training loss / validation loss of the boosted trees, lowered by the other learners' weight.
    pub overfit_ratio: f64,
}

pub(super) struct LocationFit {
    pub model: LocationModel,
    /// Each training row's score from the fold that was not trained on it, without its offset.
    pub scores: Vec<f64>,
    pub gains: FeatureGains,
}

/// The boosted trees after some rounds, together with any linear model.
struct TreeStage<'a> {
    ensembles: FoldEnsembles,
    losses: FoldLosses,
    /// The gain over a constant, for each row.
    nats: f64,
    split_gains: Vec<f64>,
    blend: Blend<'a>,
}

impl LocationModel {
    pub(super) fn fit(data: &LocationData, folds: &Folds, run: &Run) -> Result<LocationFit> {
        Self::fit_after_pilot(data, PilotFits::default(), folds, run)
    }

    pub(super) fn fit_after_pilot(
        data: &LocationData,
        pilot: PilotFits,
        folds: &Folds,
        run: &Run,
    ) -> Result<LocationFit> {
        let fit = Self::fit_stack(data, data.schema, pilot, folds, run)?;
        let mut terms = fit.model.linear.iter().flat_map(|linear| &linear.terms);
        if !terms.any(|term| data.schema[term.feature].is_constrained()) {
            return Ok(fit);
        }
        // Monotonic learners cannot flatten a slope that they start from, as a plateau requires.
        let features =
            TrainingFeatures { bins: &data.dataset.features, raw: data.raw, schema: data.schema };
        let other = Self::fit_stack(
            data,
            &features.redirect_constraints(0).1,
            PilotFits::default(),
            folds,
            run,
        )?;
        let [loss, other_loss] =
            [&fit, &other].map(|fit| data.compute_mean_loss(folds, |row| fit.scores[row]));
        Ok(if other_loss < loss { other } else { fit })
    }

    /// The linear model reads only the features that have bins in `linear_schema`.
    fn fit_stack(
        data: &LocationData,
        linear_schema: &[Feature],
        pilot: PilotFits,
        folds: &Folds,
        run: &Run,
    ) -> Result<LocationFit> {
        let linear_data =
            LocationData { dataset: data.borrow_dataset(), schema: linear_schema, ..*data };
        let initial_loss = data.compute_constant_loss(folds);
        let compute_loss = |scores: &[f64]| data.compute_mean_loss(folds, |row| scores[row]);
        let mut linear = match pilot.linear {
            None => fit_linear_model(&linear_data, folds, run)?,
            fitted => fitted,
        };
        let linear_loss =
            linear.as_ref().map_or(initial_loss, |fit| compute_loss(&fit.out_of_fold));
        linear.take_if(|_| linear_loss >= initial_loss || linear_loss.is_nan());
        // Trees fit a step function better without a linear start, so under squared error a linear
        // model that does not dominate them is only blended in.
        let starts_linear = match &linear {
            Some(fit) if data.loss == Loss::Squared => {
                let pilot_loss = pilot.loss.map_or_else(|| compute_pilot_loss(data, folds), Ok)?;
                find_dominant_loss(data, &fit.out_of_fold, pilot_loss, folds).is_some()
            }
            linear => linear.is_some(),
        };
        let blended_linear = linear.take_if(|_| !starts_linear);
        let (dataset, residual_scale) = match &linear {
            Some(linear) => data.build_residual_dataset(&linear.out_of_fold, folds),
            None => (data.borrow_dataset(), 1.0),
        };
        let schedule = BoostingSchedule::for_location(data.loss, folds.included_row_count());
        let combine_scores = |scores: &[f64]| match &linear {
            Some(linear) => add_scaled(linear.out_of_fold.clone(), residual_scale, scores),
            None => scores.to_vec(),
        };
        let compute_nats = |loss: f64| match data.loss {
            Loss::Squared => 0.5 * libm::log(initial_loss / loss.max(1e-12 * initial_loss)),
            _ => initial_loss - loss,
        };
        let linear_loss = if starts_linear { linear_loss } else { initial_loss };
        let evaluate_trees = |boosters: &FoldBoosters| {
            let (CrossFit { model, out_of_fold, feature_gains }, losses) =
                boosters.build_cross_fit(run)?;
            let tree_loss = compute_loss(&combine_scores(&out_of_fold));
            let mut split_gains = vec![0.0; data.schema.len()];
            if let Some(linear) = &linear {
                apportion_gain(&mut split_gains, initial_loss - linear_loss, &linear.feature_gains);
            }
            apportion_gain(&mut split_gains, linear_loss - tree_loss, &feature_gains);
            let mut blend = Blend::new(&dataset, data.loss, out_of_fold, folds);
            if let Some(fit) = &blended_linear {
                blend.add_learner(
                    BaseLearner::Linear(vec![fit.model.clone()]),
                    fit.out_of_fold.clone(),
                );
            }
            Result::Ok(TreeStage {
                ensembles: model,
                losses,
                nats: compute_nats(tree_loss),
                split_gains,
                blend,
            })
        };

        let mut boosters = FoldBoosters::start(&dataset, data.schema, schedule, folds, run)?;
        let mut trees = evaluate_trees(&boosters)?;
        let context = ProcessContext {
            budget: folds.budget.process,
            data,
            linear: linear.as_ref(),
            residual_scale,
            feature_gains: &trees.split_gains,
            tree_gain: trees.nats,
        };
        // On a smooth signal the later rounds are most of the cost, and the process outweighs them.
        // Threads that it leaves idle start on those rounds, which are then discarded.
        let is_dominant = AtomicBool::new(false);
        let fit_process = || {
            let process = fit_gaussian_process(context, &trees.blend, folds, run)?;
            let weight = process.as_ref().map(|(_, outputs)| trees.blend.fit_weight(outputs)[0]);
            is_dominant.store(weight >= Some(DOMINANT_PROCESS_WEIGHT), Relaxed);
            Ok(process)
        };
        let (process, has_later_rounds) =
            run.join(fit_process, || boosters.finish(&is_dominant, run))?;
        if has_later_rounds && !is_dominant.into_inner() {
            trees = evaluate_trees(&boosters)?;
        }
        drop(boosters);
        let TreeStage { ensembles, losses, split_gains, mut blend, .. } = trees;
        let budget = folds.budget.process.filter(|_| data.loss == Loss::Squared);
        let min_gain = budget.map_or(0.0, |budget| budget.min_gain);
        if let Some((learner, outputs)) =
            process.filter(|(_, outputs)| blend.fit_weight(outputs)[1] >= min_gain)
        {
            blend.add_learner(learner, outputs);
        }
        add_mlp(&dataset, data, &split_gains, &mut blend, folds, run)?;
        let (learners, scores) = blend.into_learners();
        let scores = combine_scores(&scores);
        let nats = compute_nats(compute_loss(&scores));
        let overfit_ratio = compute_overfit_ratio(losses, &learners);
        let model = Self {
            linear: linear.map(|fit| fit.model),
            residual_scale,
            ensembles,
            learners,
            overfit_ratio,
        };
        Ok(LocationFit {
            model,
            scores,
            gains: FeatureGains::from_location_gains(&split_gains, nats),
        })
    }

    /// Returns the scores of the new rows that `features` and `raw` both hold.
    pub fn predict(&self, features: &BinnedTable, raw: RawRows) -> Vec<f64> {
        let mut scores = self.ensembles.predict(features);
        apply_learners(&self.learners, &mut scores, features, raw);
        match &self.linear {
            Some(linear) => add_scaled(linear.predict(features, raw), self.residual_scale, &scores),
            None => scores,
        }
    }

    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        let (ratio, scale) = (self.overfit_ratio, self.residual_scale);
        ensure!(
            (0.0..=1.0).contains(&ratio),
            Format,
            "overfit_ratio must be in [0, 1], got {ratio}"
        );
        ensure!(
            (0.0..=1e6).contains(&scale),
            Format,
            "residual_scale must be in [0, 1e6], got {scale}"
        );
        self.linear.iter().try_for_each(|linear| linear.validate(bin_counts))?;
        validate_learners(&self.learners, bin_counts, 1)?;
        self.ensembles.validate(bin_counts, 1)
    }
}

/// The other learners overfit about half as much as the trees.
fn compute_overfit_ratio(losses: FoldLosses, learners: &[WeightedLearner]) -> f64 {
    let tree_ratio = 1.0 - losses.training / losses.validation.max(f64::MIN_POSITIVE);
    let tree_weight: f64 = learners.iter().map(|learner| 1.0 - learner.weight).product();
    let steps = tree_ratio.clamp(0.0, 1.0) * tree_weight.midpoint(1.0) * FRACTION_STEPS as f64;
    steps.round() / FRACTION_STEPS as f64
}

/// Divides `gain` among the features in proportion to `weights`, and adds that to `gains`.
pub(super) fn apportion_gain(gains: &mut [f64], gain: f64, weights: &[f64]) {
    let factor = gain.max(1e-12) / weights.iter().sum::<f64>().max(1e-280);
    gains.iter_mut().zip(weights).for_each(|(gain, weight)| *gain += factor * weight);
}

pub(super) fn add_scaled(mut scores: Vec<f64>, scale: f64, others: &[f64]) -> Vec<f64> {
    scores.iter_mut().zip(others).for_each(|(score, other)| *score += scale * other);
    scores
}
