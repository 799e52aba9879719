//! Fits the transformation, the location and the scale of a transformation model in turn. A step is kept
//! only if it raises the out-of-fold censored likelihood.

use super::knots::{find_cell, interpolate_values};
use super::learners::{FoldLearners, FoldScores};
use super::transform::{fit_heights, list_transform_rows};
use crate::data::Censored;
use crate::loss::AftDistribution;
use crate::math::exp;
use crate::{Result, Run};

const HEIGHT_PRIOR_WEIGHT: f64 = 0.01;
/// The Newton steps of the linear term.
const LINEAR_STEP_COUNT: usize = 3;
const MAX_BOOSTING_STEPS: usize = 20;
/// Trees grow with each step, so a second attempt can find an interaction that the first could not.
const MAX_FAILED_STEPS: usize = 2;
/// A step must gain this many nats for each row.
const MIN_GAIN: f64 = 5e-4;
/// A target is clipped at this many scales, so that an outlier has a bounded effect.
const MAX_TARGET: f64 = 4.0;
const MAX_LOG_SCALE: f64 = 3.0;
/// The limits of a row's curvature, where an exact value has 1 on average. They limit a Newton step.
const CURVATURE_RANGE: [f64; 2] = [0.2, MAX_TARGET + 1.0];
/// A narrower range of the noise has the derivatives of an exact value.
const MIN_RANGE_WIDTH: f64 = 1e-4;

/// Which function of the features a step changes.
#[derive(Clone, Copy, PartialEq)]
enum Parameter {
    Location,
    LogScale,
}

#[derive(Clone)]
pub(super) struct ModelTrainer<'a> {
    pub noise: AftDistribution,
    /// Each row's positions among the knots, and h at them.
    positions: &'a [Censored],
    transformed: Vec<Censored>,
    weights: &'a [f64],
    pub heights: Vec<f64>,
    /// Indexed by [`Parameter`].
    scores: [FoldScores; 2],
    row_folds: Vec<u8>,
    /// The out-of-fold loss, if it has been computed since h changed.
    loss: Option<f64>,
    run: &'a Run,
}

/// Returns `transformed`, a row on the scale of h, in units of the noise.
#[inline]
pub(super) fn standardize_row(transformed: Censored, [location, log_scale]: [f64; 2]) -> Censored {
    let precision = exp(-log_scale);
    transformed.map_ends(|end| (end - location) * precision)
}

impl<'a> ModelTrainer<'a> {
    /// Fits h, from the initial `heights`, to rows that all have the same distribution.
    pub fn new(
        noise: AftDistribution,
        positions: &'a [Censored],
        weights: &'a [f64],
        heights: Vec<f64>,
        learners: Option<&FoldLearners>,
        run: &'a Run,
    ) -> Result<Self> {
        let zeros = vec![vec![0.0; weights.len()]; learners.map_or(1, FoldLearners::fold_count)];
        let row_folds = learners.map_or(vec![0; weights.len()], FoldLearners::list_row_folds);
        let (transformed, scores) = (vec![], [zeros.clone(), zeros]);
        let mut trainer = Self {
            noise,
            positions,
            transformed,
            weights,
            heights,
            scores,
            row_folds,
            loss: None,
            run,
        };
        trainer.refit_transform()?;
        Ok(trainer)
    }

    #[inline]
    fn get_parameters(&self, fold: usize, row: usize) -> [f64; 2] {
        [self.scores[0][fold][row], self.scores[1][fold][row].clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE)]
    }

    pub fn get_held_out_parameters(&self, row: usize) -> [f64; 2] {
        self.get_parameters(self.row_folds[row].into(), row)
    }

    /// Fits a linear location, beside a multiple of the best of `start_locations`, and a linear log scale.
    /// Returns the out-of-fold loss.
    pub fn fit_linear_terms(
        &mut self,
        start_locations: &[Vec<f64>],
        learners: &FoldLearners,
    ) -> Result<f64> {
        let (marginal, mut loss) = (self.clone(), self.get_held_out_loss(learners)?);
        let mut has_start = false;
        for locations in start_locations {
            let mut trial = marginal.clone();
            trial.scores[0].fill(locations.clone());
            trial.refit_transform()?;
            let trial_loss = trial.get_held_out_loss(learners)?;
            if trial_loss < loss {
                (*self, loss, has_start) = (trial, trial_loss, true);
            }
        }
        for _ in 0..if has_start { 1 } else { LINEAR_STEP_COUNT } {
            if !self.try_linear_step(Parameter::Location, has_start, learners)? {
                break;
            }
            self.refit_transform()?;
        }
        if self.try_linear_step(Parameter::LogScale, false, learners)? {
            self.refit_transform()?;
        }
        self.get_held_out_loss(learners)
    }

    /// Boosts each parameter until its steps gain nothing. Returns the
    /// out-of-fold loss.
    pub fn boost_parameters(&mut self, learners: &FoldLearners) -> Result<f64> {
        let max_failure_count = if learners.is_provisional { 1 } else { MAX_FAILED_STEPS };
        let mut failure_counts = [0; 2];
        for step in 0..MAX_BOOSTING_STEPS {
            for (parameter, count) in
                [Parameter::Location, Parameter::LogScale].into_iter().zip(&mut failure_counts)
            {
                if *count < max_failure_count {
                    let is_better = self.try_boosting_step(parameter, step, learners)?;
                    *count = if is_better { 0 } else { *count + 1 };
                }
            }
            if failure_counts.contains(&0) {
                self.refit_transform()?;
            }
        }
        self.get_held_out_loss(learners)
    }

    /// Refits h to the out-of-fold scores, and rescales the locations by the fitted slope.
    fn refit_transform(&mut self) -> Result<()> {
        let rows = list_transform_rows(self.positions, self.weights, |row| {
            self.get_held_out_parameters(row)
        });
        let slope =
            fit_heights(self.noise, &mut self.heights, &rows, HEIGHT_PRIOR_WEIGHT, self.run)?;
        self.scores[0].iter_mut().flatten().for_each(|location| *location *= slope);
        let transform = |row: &Censored| row.map_ends(|end| interpolate_values(&self.heights, end));
        self.transformed = self.positions.iter().map(transform).collect();
        self.loss = None;
        Ok(())
    }

    fn get_held_out_loss(&mut self, learners: &FoldLearners) -> Result<f64> {
        let loss = self.loss.map_or_else(|| self.compute_held_out_loss(learners), Ok)?;
        Ok(*self.loss.insert(loss))
    }

    /// Returns the mean out-of-fold negative log likelihood of the positions.
    fn compute_held_out_loss(&self, learners: &FoldLearners) -> Result<f64> {
        let log_rises: Vec<f64> =
            self.heights.windows(2).map(|cell| libm::log(cell[1] - cell[0])).collect();
        learners.compute_mean(self.weights, |row| {
            let (positions, parameters) = (self.positions[row], self.get_held_out_parameters(row));
            let jacobian = match positions.is_exact() {
                true => parameters[1] - log_rises[find_cell(positions.lower, self.heights.len()).0],
                false => 0.0,
            };
            self.noise.evaluate_row(standardize_row(self.transformed[row], parameters))[0]
                + jacobian
        })
    }

    /// Returns the Newton step in `parameter` for `row` under `fold`'s model, and its relative precision.
    fn compute_step(&self, parameter: Parameter, fold: usize, row: usize) -> [f64; 2] {
        let parameters = self.get_parameters(fold, row);
        let z = standardize_row(self.transformed[row], parameters);
        if parameter == Parameter::LogScale {
            // An exact value has a curvature of about 2.
            return [(self.compute_scale_slope(z) / 2.0).clamp(-MAX_TARGET, MAX_TARGET), 1.0];
        }
        let [_, slope, curvature] = self.noise.evaluate_row(z);
        let (scale, curvature) =
            (exp(parameters[1]), curvature.clamp(CURVATURE_RANGE[0], CURVATURE_RANGE[1]));
        [scale * slope.clamp(-MAX_TARGET, MAX_TARGET) / curvature, curvature / (scale * scale)]
    }

    /// Returns the derivative of the log likelihood of the row `z` with respect to the log scale.
    fn compute_scale_slope(&self, z: Censored) -> f64 {
        let sum_ends = |ends: [f64; 2]| {
            let gradient = self.noise.evaluate_range(ends[0], ends[1]).gradient;
            let terms = ends.into_iter().zip(gradient).filter(|(end, _)| end.is_finite());
            terms.map(|(end, slope)| end * slope).sum::<f64>()
        };
        let slope = match z.upper - z.lower < MIN_RANGE_WIDTH {
            true => z.lower * self.noise.evaluate_value(z.lower)[1] - 1.0,
            false => sum_ends([z.lower, z.upper]),
        };
        slope - sum_ends([z.entry, f64::INFINITY])
    }

    /// Tries a linear Newton step. If `is_added`, it is added to the scores of `parameter`; otherwise
    /// those are linear, and their sum with the step is fitted, so that the penalty applies to both.
    fn try_linear_step(
        &mut self,
        parameter: Parameter,
        is_added: bool,
        learners: &FoldLearners,
    ) -> Result<bool> {
        let previous = &self.scores[parameter as usize];
        let compute_target = |row: usize| {
            // A model that was trained on the row. The linear models of all folds are nearly equal.
            let fold = (usize::from(self.row_folds[row]) + 1) % learners.fold_count();
            let [step, precision] = self.compute_step(parameter, fold, row);
            (if is_added { step } else { previous[fold][row] + step }, precision)
        };
        let (targets, precisions): (Vec<f64>, Vec<f64>) =
            (0..self.weights.len()).map(compute_target).unzip();
        let Some(mut scores) = learners.fit_linear_scores(targets, &precisions)? else {
            return Ok(false);
        };
        if is_added {
            let pairs = scores.iter_mut().flatten().zip(previous.iter().flatten());
            pairs.for_each(|(score, previous)| *score += previous);
        }
        self.try_scores(parameter, scores, learners)
    }

    fn try_boosting_step(
        &mut self,
        parameter: Parameter,
        step: usize,
        learners: &FoldLearners,
    ) -> Result<bool> {
        let compute_target = |fold, row| self.compute_step(parameter, fold, row);
        let scores =
            learners.boost_scores(&self.scores[parameter as usize], step, compute_target)?;
        self.try_scores(parameter, scores, learners)
    }

    /// Keeps `scores` for `parameter`, and returns true, if they gain enough out of fold.
    fn try_scores(
        &mut self,
        parameter: Parameter,
        scores: FoldScores,
        learners: &FoldLearners,
    ) -> Result<bool> {
        let previous_loss = self.get_held_out_loss(learners)?;
        let previous = std::mem::replace(&mut self.scores[parameter as usize], scores);
        let loss = self.compute_held_out_loss(learners)?;
        let is_better = loss < previous_loss - MIN_GAIN;
        match is_better {
            true => self.loss = Some(loss),
            false => self.scores[parameter as usize] = previous,
        }
        Ok(is_better)
    }
}
