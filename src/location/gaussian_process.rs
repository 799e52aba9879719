//! Cross-fits a Gaussian process.
//!
//! A kernel has enough hyperparameters to overfit a small table, so there each fold trains its own
//! and the final model takes their mean. On a larger table all folds share one kernel.

use std::ops::Range;

use super::blend::{Blend, BlendObjective, find_best_fraction};
use super::data::LocationData;
use super::folds::Folds;
use super::learner::transpose_scores;
use super::linear::LinearCrossFit;
use super::preset::ProcessBudget;
use super::working_response::WorkingResponse;
use super::{BaseLearner, TrainingFeatures};
use crate::base::memory::MemoryReserve;
use crate::base::rng::{Rng, StreamKey};
use crate::data::monotonic::has_constraints;
use crate::learners::gaussian_process::{
    GaussianProcess, Hyperparameters, InducingPoints, InputCandidates, KernelSchedule,
    KernelTrainingData, NormalEquations, compute_centroids, encode_inputs,
};
use crate::loss::Loss;
use crate::math::PANEL_WIDTH;
use crate::{Result, Run};

const MIN_FOLD_ROWS: usize = 6;
const MIN_TRAINING_ROWS: usize = 40;
const MAX_INPUTS: usize = 40;
const MIN_ROWS_PER_INPUT: usize = 8;
const MAX_OUTPUTS: usize = 64;
/// More rows than this for each inducing point would hardly change the coefficients.
const MAX_ROWS_PER_POINT: usize = 24;
const MAX_ROWS: usize = 20_000;
const MAX_POINTS: usize = 2048;
/// Few inputs span a space that few points cover.
const MAX_POINTS_PER_INPUT: usize = 256;
const MAX_ROWS_FOR_FOLD_KERNELS: usize = 2000;
/// A kernel is trained on rows whose weights differ from the mean by at most this factor.
const MAX_KERNEL_WEIGHT: f64 = 30.0;
/// The other folds are skipped unless the first gains this many nats in total.
const MIN_FIRST_FOLD_GAIN: f64 = 0.5;
/// The range of the factor that turns a Newton step into a score, as a power of 2.
const LOG_MULTIPLIER_RANGE: [f64; 2] = [-1.0, 5.0];

/// What a Gaussian process follows.
pub(super) struct ProcessContext<'a> {
    pub budget: Option<ProcessBudget>,
    pub data: &'a LocationData<'a>,
    pub linear: Option<&'a LinearCrossFit>,
    /// The unit of the blend's scores.
    pub residual_scale: f64,
    /// These select the inputs.
    pub feature_gains: &'a [f64],
    /// The nats per row that the trees and any linear model gain.
    pub tree_gain: f64,
}

struct ProcessTrainer<'a> {
    data: &'a LocationData<'a>,
    candidates: InputCandidates,
    /// The rows of one fold after another.
    rows: Vec<u32>,
    fold_ranges: Vec<Range<usize>>,
    response: WorkingResponse,
    max_points: usize,
    budget: ProcessBudget,
    seed: u64,
}

/// Adds a Gaussian process to `blend`, if the budget allows one and it lowers the loss.
pub(super) fn add_gaussian_process(
    context: ProcessContext,
    blend: &mut Blend,
    folds: &Folds,
    run: &Run,
) -> Result<()> {
    if let Some((learner, outputs)) = fit_gaussian_process(context, blend, folds, run)? {
        blend.add_learner(learner, outputs);
    }
    Ok(())
}

/// Returns a Gaussian process and its out-of-fold outputs, if the budget allows one and it promises
/// to lower the loss of `blend`.
pub(super) fn fit_gaussian_process(
    context: ProcessContext,
    blend: &Blend,
    folds: &Folds,
    run: &Run,
) -> Result<Option<(BaseLearner, Vec<f64>)>> {
    let Some(trainer) = ProcessTrainer::new(context, blend.objective.output_count, folds) else {
        return Ok(None);
    };
    let Some(mut models) = trainer.fit_models(blend, run)? else { return Ok(None) };
    let (data, output_count) = (trainer.data, blend.objective.output_count);
    let predict_rows = |fold: usize, rows: &[u32]| {
        data.with_rows(rows, |bins, raw| models[fold].predict(bins, raw))
    };
    let mut outputs = folds.map_fold_blocks(output_count, predict_rows, run)?;
    let multiplier =
        trainer.fit_multiplier(&blend.objective, &blend.objective.gather_scores(&outputs));
    trainer.convert_to_scores(&mut outputs, multiplier);
    let mut model = models.swap_remove(folds.fold_count.into());
    model.coefficients.iter_mut().for_each(|coefficient| *coefficient *= multiplier);
    model.intercepts = trainer.response.intercepts;
    let bin_counts: Vec<usize> = data.schema.iter().map(|feature| feature.bin_count()).collect();
    let is_valid = model.validate(&bin_counts).is_ok();
    Ok(is_valid.then(|| (BaseLearner::GaussianProcess(Box::new(model)), outputs)))
}

impl<'a> ProcessTrainer<'a> {
    fn new(context: ProcessContext<'a>, output_count: usize, folds: &Folds) -> Option<Self> {
        let ProcessContext { budget, data, linear, residual_scale, feature_gains, tree_gain } =
            context;
        let is_supported = !has_constraints(data.schema) && output_count <= MAX_OUTPUTS;
        let budget = budget.filter(|budget| is_supported && tree_gain >= budget.min_tree_gain)?;
        // Boosting costs more with more classes, and the points' cost is quadratic.
        let max_points =
            ((budget.max_points as f64 * (output_count as f64).sqrt()) as usize).min(MAX_POINTS);
        let max_rows = (MAX_ROWS_PER_POINT * max_points).min(MAX_ROWS);
        let (mut rows, mut fold_ranges) = (vec![], vec![]);
        for fold_rows in folds.sample_validation_rows(max_rows) {
            fold_ranges.push(rows.len()..rows.len() + fold_rows.len());
            rows.extend(fold_rows);
        }
        let has_enough_rows = |range: &Range<usize>| {
            range.len() >= MIN_FOLD_ROWS && rows.len() - range.len() >= MIN_TRAINING_ROWS
        };
        fold_ranges.iter().all(has_enough_rows).then_some(())?;
        let features =
            TrainingFeatures { bins: &data.dataset.features, raw: data.raw, schema: data.schema };
        let max_inputs = MAX_INPUTS.min(rows.len() / MIN_ROWS_PER_INPUT);
        let candidates = InputCandidates::fit(features, &rows, feature_gains, max_inputs);
        let max_points = max_points.min(MAX_POINTS_PER_INPUT * candidates.input_count());
        let mut response = WorkingResponse::new(data, linear, output_count, &rows, folds)?;
        response.unit /= residual_scale;
        let seed = folds.seed;
        (candidates.input_count() > 0).then_some(Self {
            data,
            candidates,
            rows,
            fold_ranges,
            response,
            max_points,
            budget,
            seed,
        })
    }

    /// Returns each fold's model and then the final one, all of the working response.
    fn fit_models(&self, blend: &Blend, run: &Run) -> Result<Option<Vec<GaussianProcess>>> {
        let fold_count = self.fold_ranges.len();
        let inputs = &[0.0, 1.0].map(|weight| {
            let inputs = self.candidates.blend_inputs(&[weight; MAX_INPUTS]);
            self.data.with_rows(&self.rows, |bins, raw| encode_inputs(&inputs, bins, raw))
        });
        if self.rows.len() > MAX_ROWS_FOR_FOLD_KERNELS {
            let parameters = self.train_kernel(inputs, fold_count, run)?;
            return self.solve_models(&parameters, 0..fold_count + 1, run);
        }
        let fit_fold = |fold: usize| {
            let parameters = self.train_kernel(inputs, fold, run)?;
            Ok((self.solve_models(&parameters, fold..fold + 1, run)?, parameters))
        };
        let mut fits = vec![fit_fold(0)?];
        if !fits[0].0.as_ref().is_some_and(|models| self.is_promising(&models[0], blend)) {
            return Ok(None);
        }
        fits.extend(run.map(1..fold_count, fit_fold)?);
        let (mut models, parameters): (Vec<_>, _) = fits.into_iter().unzip();
        let parameters = Hyperparameters::compute_mean(parameters);
        models.push(self.solve_models(&parameters, fold_count..fold_count + 1, run)?);
        Ok(models.into_iter().collect::<Option<Vec<_>>>().map(|models| models.concat()))
    }

    /// Trains without the rows of `fold`, or on all rows if that is the fold count.
    fn train_kernel(
        &self,
        inputs: &[Vec<f64>; 2],
        fold: usize,
        run: &Run,
    ) -> Result<Hyperparameters> {
        let limit_weight = |weight: &f64| weight.clamp(1.0 / MAX_KERNEL_WEIGHT, MAX_KERNEL_WEIGHT);
        let weights: Vec<f64> = self.response.weights.iter().map(limit_weight).collect();
        let data =
            KernelTrainingData { inputs, targets: &self.response.targets[fold], weights: &weights };
        let held_out = self.fold_ranges.get(fold).cloned().unwrap_or_default();
        let rows = (0..self.rows.len()).filter(|row| !held_out.contains(row)).map(|row| row as u32);
        let ProcessBudget { step_count, max_batch_rows, .. } = self.budget;
        let schedule =
            KernelSchedule::new(step_count, max_batch_rows, self.candidates.input_count());
        let schedule =
            if held_out.is_empty() { schedule.extend_for_large_table() } else { schedule };
        let rng = Rng::new(self.seed, StreamKey::KernelTraining, fold as u64);
        schedule.train_hyperparameters(&data, rows.collect(), rng, run)
    }

    /// Returns a model for each of `folds`, where the fold count stands for the final model.
    fn solve_models(
        &self,
        parameters: &Hyperparameters,
        folds: Range<usize>,
        run: &Run,
    ) -> Result<Option<Vec<GaussianProcess>>> {
        let (kernel, inputs) =
            (parameters.build_kernel(), self.candidates.blend_inputs(&parameters.rank_weights));
        let parts: Vec<usize> =
            (0..self.fold_ranges.len()).filter(|&part| folds != (part..part + 1)).collect();
        let encode_part = |&part: &usize| {
            self.data.with_rows(&self.rows[self.fold_ranges[part].clone()], |bins, raw| {
                encode_inputs(&inputs, bins, raw)
            })
        };
        let part_inputs: Vec<Vec<f64>> = parts.iter().map(encode_part).collect();
        let all_inputs = part_inputs.concat();
        let count = (all_inputs.len() / inputs.len() / self.budget.min_rows_per_point)
            .min(self.max_points)
            / PANEL_WIDTH
            * PANEL_WIDTH;
        let _reserve = MemoryReserve::new(count * count * (2 * parts.len() + 3), size_of::<f64>())?;
        let centroids = compute_centroids(&kernel, &all_inputs, count);
        let points = InducingPoints::new(kernel, centroids)?;

        let output_count = self.response.intercepts.len();
        let equations = run.map(parts.iter().zip(&part_inputs), |(&part, inputs)| {
            let range = self.fold_ranges[part].clone();
            let list_targets = |row: usize| {
                self.response.targets[folds.clone()]
                    .iter()
                    .flat_map(move |y| &y[row * output_count..][..output_count])
            };
            let targets: Vec<f64> = range.clone().flat_map(list_targets).copied().collect();
            NormalEquations::new(&points, inputs, &targets, &self.response.weights[range], run)
        })?;
        let penalty = points.compute_penalty(parameters.compute_noise_variance());
        let models = run.map(folds.enumerate(), |(index, fold)| {
            let others = parts.iter().zip(&equations).filter(|&(&part, _)| part != fold);
            let others: Vec<_> = others.map(|(_, equations)| equations).collect();
            let columns = index * output_count..(index + 1) * output_count;
            Ok(NormalEquations::solve(&others, columns, &penalty).map(|coefficients| {
                GaussianProcess {
                    inputs: inputs.clone(),
                    points: points.clone(),
                    coefficients,
                    intercepts: vec![0.0; output_count],
                }
            }))
        })?;
        Ok(models.into_iter().collect())
    }

    /// Whether the first fold's `model` lowers the loss of `blend` on that fold.
    fn is_promising(&self, model: &GaussianProcess, blend: &Blend) -> bool {
        let objective = &blend.build_objective(self.rows[self.fold_ranges[0].clone()].to_vec());
        let outputs = self.data.with_rows(&objective.rows, |bins, raw| model.predict(bins, raw));
        let mut outputs = transpose_scores(&outputs, objective.rows.len());
        let multiplier = self.fit_multiplier(objective, &outputs);
        self.convert_to_scores(&mut outputs, multiplier);
        let scores = blend.gather_scores(objective);
        let nats = objective.fit_weight(&scores, &outputs)[1];
        (objective.compute_nats(scores) - nats) * objective.rows.len() as f64 > MIN_FIRST_FOLD_GAIN
    }

    /// Returns the factor on the `outputs` of the objective's rows. One Newton step solves a squared
    /// loss, and falls short under any other.
    fn fit_multiplier(&self, objective: &BlendObjective, outputs: &[f64]) -> f64 {
        let [low, high] = LOG_MULTIPLIER_RANGE;
        let get_multiplier =
            |fraction: f64| self.response.unit * libm::exp2(low + fraction * (high - low));
        if self.data.loss == Loss::Squared {
            return self.response.unit;
        }
        let compute_loss = |fraction: f64| {
            let mut scores = outputs.to_vec();
            self.convert_to_scores(&mut scores, get_multiplier(fraction));
            objective.compute_nats(scores)
        };
        get_multiplier(find_best_fraction(compute_loss)[0])
    }

    fn convert_to_scores(&self, outputs: &mut [f64], multiplier: f64) {
        for (output, intercept) in outputs.iter_mut().zip(self.response.intercepts.iter().cycle()) {
            *output = intercept + multiplier * *output;
        }
    }
}
