//! Fits a linear model by iteratively reweighted least squares, for all folds at once: a fold's
//! coefficients solve the final normal equations without that fold's terms.

use std::ops::Range;

use super::LinearModel;
use super::design::Design;
use super::ridge::{NormalEquations, Penalties};
use crate::boosting::BoostingDataset;
use crate::data::{Bin, Feature, RawRows, with_matrix};
use crate::loss::Loss;
use crate::{Result, Run, math};

/// No feature is added once there are this many coefficients.
const MAX_COLUMNS: usize = 128;
const MAX_FEATURES: usize = 64;
/// The row count is limited so that the Gram matrix takes about this many multiplications.
const MAX_GRAM_OPERATIONS: usize = 40_000_000;
const MAX_SCREENING_ROWS: usize = 20_000;
const PENALTY_UPDATE_COUNT: usize = 4;
const MAX_NEWTON_STEPS: usize = 12;
/// A Newton step is shortened until it changes no score by more than this...
const MAX_SCORE_CHANGE: f64 = 3.0;
/// ...and the last one changes the scores by less than this, in root mean square.
const SCORE_TOLERANCE: f64 = 0.05;

pub(crate) struct LinearTrainingData<'a> {
    /// Squared, logistic, Poisson or gamma.
    pub loss: Loss,
    pub dataset: &'a BoostingDataset<'a>,
    pub raw: RawRows<'a>,
    pub schema: &'a [Feature],
    /// The rows of each fold.
    pub fold_rows: Vec<Vec<u32>>,
}

pub(crate) struct LinearFit {
    /// The mean of the folds' models.
    pub model: LinearModel,
    /// For each fold, the model that was not trained on it.
    pub fold_models: Vec<LinearModel>,
    /// The variance of each feature's terms.
    pub feature_variances: Vec<f64>,
}

impl LinearTrainingData<'_> {
    /// Returns `None` if no feature can be used, or the equations are singular.
    pub fn fit(&self, run: &Run) -> Result<Option<LinearFit>> {
        let features = self.select_features();
        let max_rows = MAX_GRAM_OPERATIONS / (features.len() * features.len() / 2 + 100);
        let (mut rows, mut fold_ranges) = (vec![], vec![]);
        for fold_rows in &self.fold_rows {
            let start = rows.len();
            rows.extend(subsample_evenly(fold_rows, max_rows / self.fold_rows.len()));
            fold_ranges.push(start..rows.len());
        }
        let mut design = Design::new(rows.len());
        for feature in features {
            if design.column_count < MAX_COLUMNS {
                let bins = &self.dataset.features;
                design.add_feature(feature, &self.schema[feature], bins, self.raw, &rows);
            }
        }
        if design.blocks.is_empty() {
            return Ok(None);
        }
        let fold_coefficients = self.fit_coefficients(&design, &rows, &fold_ranges, run)?;
        Ok(fold_coefficients.and_then(|coefficients| self.build_fit(&design, &coefficients)))
    }

    /// Returns the non-constant features, most strongly associated with y first. Of more than
    /// `MAX_FEATURES`, it keeps only those that noise does not explain: choosing among noise on all
    /// folds would make the out-of-fold residuals too small.
    fn select_features(&self) -> Vec<usize> {
        let features = (0..self.schema.len()).filter(|&index| self.schema[index].bin_count() > 1);
        let rows: Vec<u32> =
            subsample_evenly(&self.fold_rows.concat(), MAX_SCREENING_ROWS).collect();
        let mut ranked: Vec<_> =
            features.map(|index| (index, self.measure_association(index, &rows))).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        if ranked.len() > MAX_FEATURES {
            let threshold = 2.0 * libm::log(ranked.len() as f64) + 4.0;
            ranked.retain(|&(_, statistic)| statistic > threshold);
            ranked.truncate(MAX_FEATURES);
        }
        ranked.into_iter().map(|(index, _)| index).collect()
    }

    /// Returns a statistic that is about χ² with one degree of freedom if y is independent of the
    /// feature: from y's correlation with an ordered feature's bin, or its variance between levels.
    fn measure_association(&self, index: usize, rows: &[u32]) -> f64 {
        let (y, feature) = (&self.dataset.y, &self.schema[index]);
        let (mut bins, mut square_sum) = (vec![[0.0; 2]; feature.bin_count()], 0.0);
        with_matrix!(&*self.dataset.features, matrix => {
            let column = matrix.get_column(index);
            for &row in rows {
                let ([count, sum], y) = (&mut bins[column[row as usize].index()], y[row as usize]);
                (*count, *sum, square_sum) = (*count + 1.0, *sum + y, square_sum + y * y);
            }
        });
        let row_count = rows.len() as f64;
        let mean = bins.iter().map(|bin| bin[1]).sum::<f64>() / row_count;
        let variance = (square_sum / row_count - mean * mean).max(f64::MIN_POSITIVE);
        let occupied = || (0..).map(f64::from).zip(&bins).filter(|(_, bin)| bin[0] > 0.0);
        if feature.is_categorical() {
            let degrees = (occupied().count() as f64 - 1.0).max(1.0);
            let between: f64 = occupied().map(|(_, [n, sum])| (sum - n * mean).powi(2) / n).sum();
            return (between / variance - degrees + 1.0) / degrees.sqrt();
        }
        let mean_bin = occupied().map(|(bin, [n, _])| bin * n).sum::<f64>() / row_count;
        let products: f64 = occupied().map(|(bin, [n, sum])| bin * (sum - n * mean)).sum();
        let squares: f64 = occupied().map(|(bin, [n, _])| n * (bin - mean_bin).powi(2)).sum();
        products * products / (squares * variance).max(f64::MIN_POSITIVE)
    }

    /// Returns each fold's coefficients. `fold_ranges` index `rows`, which are the design's.
    fn fit_coefficients(
        &self,
        design: &Design,
        rows: &[u32],
        fold_ranges: &[Range<usize>],
        run: &Run,
    ) -> Result<Option<Vec<Vec<f64>>>> {
        let mut scores = match self.loss {
            // From a constant, Fisher scoring would lower a log scale by at most 1 in each step.
            Loss::Gamma => {
                rows.iter().map(|&row| libm::log(self.dataset.y[row as usize])).collect()
            }
            Loss::Squared => vec![0.0; rows.len()],
            _ => vec![self.fit_intercept(rows); rows.len()],
        };
        let mut penalties = None;
        for step in 1.. {
            let fold_equations = run.map(fold_ranges.iter().cloned(), |range| {
                Ok(self.build_equations(
                    design,
                    range.clone(),
                    &rows[range.clone()],
                    &scores[range],
                ))
            })?;
            let total = fold_equations[1..]
                .iter()
                .fold(fold_equations[0].clone(), |sum, equations| sum.add_scaled(equations, 1.0));
            let penalties = penalties.get_or_insert_with(|| Penalties::new(design, &total));
            let is_quadratic = self.loss == Loss::Squared;
            for _ in 0..if is_quadratic || step == 1 { PENALTY_UPDATE_COUNT } else { 1 } {
                if penalties.update(design, &total).is_none() {
                    return Ok(None);
                }
            }
            if !is_quadratic {
                let Some(coefficients) = penalties.solve(design, &total) else { break };
                if self.loss == Loss::Gamma && step == 1 {
                    scores = design.multiply(&coefficients);
                    let intercept = libm::log(self.compute_mean_ratio(rows, &scores));
                    scores.iter_mut().for_each(|score| *score += intercept);
                    continue;
                }
                if take_bounded_step(&mut scores, &design.multiply(&coefficients)) > SCORE_TOLERANCE
                {
                    if step < MAX_NEWTON_STEPS {
                        continue;
                    }
                    break;
                }
            }
            let solve_fold =
                |equations| penalties.solve(design, &total.clone().add_scaled(equations, -1.0));
            return Ok(fold_equations.iter().map(solve_fold).collect());
        }
        Ok(None)
    }

    /// Returns the gradient and the expected Hessian of the weighted loss of `row` at `score`.
    fn compute_derivatives(&self, row: u32, score: f64) -> [f64; 2] {
        let BoostingDataset { y, offsets, sample, .. } = self.dataset;
        let (y, row) = (y[row as usize], row as usize);
        let score = score + offsets.as_ref().map_or(0.0, |offsets| offsets[row]);
        let derivatives = match self.loss {
            Loss::Logistic => {
                let probability = 1.0 / (1.0 + math::exp(-score));
                [probability - y, (probability * (1.0 - probability)).max(1e-12)]
            }
            Loss::Poisson => {
                let mean = math::exp(score.clamp(-60.0, 60.0));
                [mean - y, mean]
            }
            Loss::Gamma => [1.0 - y * math::exp(-score.clamp(-60.0, 60.0)), 1.0],
            _ => [score - y, 1.0],
        };
        derivatives.map(|derivative| derivative * sample.get_weight(row))
    }

    /// Returns the weighted mean of y / exp(score).
    fn compute_mean_ratio(&self, rows: &[u32], scores: &[f64]) -> f64 {
        let derivatives =
            rows.iter().zip(scores).map(|(&row, &score)| self.compute_derivatives(row, score));
        let [gradient, weight] = sum_pairs(derivatives);
        1.0 - gradient / weight
    }

    fn fit_intercept(&self, rows: &[u32]) -> f64 {
        math::find_increasing_root(0.0, 1.0, |score| {
            let derivatives = rows.iter().map(|&row| self.compute_derivatives(row, score));
            sum_pairs(derivatives)
        })
    }

    /// Returns the equations of a Newton step from `scores`, over the design's rows in `range`.
    fn build_equations(
        &self,
        design: &Design,
        range: Range<usize>,
        rows: &[u32],
        scores: &[f64],
    ) -> NormalEquations {
        let (mut weights, mut weighted_responses, mut square_sum) = (vec![], vec![], 0.0);
        for (&row, &score) in rows.iter().zip(scores) {
            let [gradient, hessian] = self.compute_derivatives(row, score);
            let response = score - gradient / hessian;
            weights.push(hessian);
            weighted_responses.push(hessian * response);
            square_sum += hessian * response * response;
        }
        NormalEquations {
            gram: design.compute_gram_matrix(range.clone(), &weights),
            moments: design.multiply_transposed(range, &weighted_responses),
            square_sum,
        }
    }

    fn build_fit(&self, design: &Design, fold_coefficients: &[Vec<f64>]) -> Option<LinearFit> {
        let compute_mean = |index: usize| {
            fold_coefficients.iter().map(|fold| fold[index]).sum::<f64>()
                / fold_coefficients.len() as f64
        };
        let coefficients: Vec<f64> = (0..design.column_count).map(compute_mean).collect();
        let mut feature_variances = vec![0.0; self.schema.len()];
        for blocks in design.blocks.chunk_by(|a, b| a.feature == b.feature) {
            let mut terms = vec![0.0; design.row_count];
            blocks.iter().for_each(|block| {
                block.add_scores(&coefficients[block.indices.clone()], &mut terms)
            });
            let sums = math::compute_weighted_sums(&terms, None, |term| [term, term * term]);
            let [mean, mean_square] = sums.map(|sum| sum / terms.len() as f64);
            feature_variances[blocks[0].feature] = (mean_square - mean * mean).max(0.0);
        }
        let model = design.build_model(&coefficients);
        let bin_counts: Vec<usize> = self.schema.iter().map(Feature::bin_count).collect();
        model.validate(&bin_counts).ok()?;
        let fold_models = fold_coefficients.iter().map(|fold| design.build_model(fold)).collect();
        Some(LinearFit { model, fold_models, feature_variances })
    }
}

fn sum_pairs(pairs: impl Iterator<Item = [f64; 2]>) -> [f64; 2] {
    pairs.fold([0.0; 2], |sums, pair| [sums[0] + pair[0], sums[1] + pair[1]])
}

fn subsample_evenly(rows: &[u32], max_count: usize) -> impl Iterator<Item = u32> + use<> {
    let count = rows.len().min(max_count);
    (0..count).map(|index| rows[index * rows.len() / count]).collect::<Vec<_>>().into_iter()
}

/// Moves `scores` toward `targets`, and returns the root mean square of the full step.
fn take_bounded_step(scores: &mut [f64], targets: &[f64]) -> f64 {
    let iter_changes =
        || targets.iter().zip(&*scores).map(|(target, score)| (target - score).abs());
    let fraction = (MAX_SCORE_CHANGE / iter_changes().fold(0.0, f64::max)).min(1.0);
    let mean_square =
        iter_changes().map(|change| change * change).sum::<f64>() / targets.len() as f64;
    scores
        .iter_mut()
        .zip(targets)
        .for_each(|(score, target)| *score += fraction * (target - *score));
    mean_square.sqrt()
}
