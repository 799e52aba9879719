//! Turns any loss into least squares, for a learner that can fit nothing else: the target is one
//! damped Newton step from the linear model, or from a constant.

use super::data::LocationData;
use super::folds::Folds;
use super::linear::LinearCrossFit;
use crate::data::gather_rows;
use crate::loss::Loss;

pub(super) struct WorkingResponse {
    /// For each fold and then for the final model, each row's outputs. They have a mean square of about 1.
    pub targets: Vec<Vec<f64>>,
    /// These have mean 1.
    pub weights: Vec<f64>,
    /// A target times this is a change of the score.
    pub unit: f64,
    /// The constant score of each output, or 0 after a linear model.
    pub intercepts: Vec<f64>,
}

impl WorkingResponse {
    /// Returns `None` if the targets of `rows` are all 0. With several outputs, y is a class index.
    pub fn new(
        data: &LocationData,
        linear: Option<&LinearCrossFit>,
        output_count: usize,
        rows: &[u32],
        folds: &Folds,
    ) -> Option<Self> {
        let weights =
            rows.iter().map(|&row| data.dataset.sample.get_weight(row as usize)).collect();
        let (mut response, model_count) = (
            Self { targets: vec![], weights, unit: 1.0, intercepts: vec![0.0] },
            usize::from(folds.fold_count) + 1,
        );
        let y = gather_rows(&data.dataset.y, rows);
        if output_count > 1 {
            response.set_class_targets(&y, output_count);
        } else if let Some(linear) = linear {
            let models = linear.fold_models.iter().chain([&linear.model]);
            let scores = data.with_rows(rows, |bins, raw| {
                models.map(|model| model.predict(bins, raw)).collect()
            });
            response.set_newton_targets(data, &y, rows, scores);
        } else {
            response.intercepts = vec![data.compute_constant_score(folds)];
            response.set_newton_targets(
                data,
                &y,
                rows,
                vec![vec![response.intercepts[0]; rows.len()]],
            );
        }
        response.targets.resize(model_count, response.targets[0].clone());
        response.standardize(output_count)
    }

    fn set_class_targets(&mut self, y: &[f64], class_count: usize) {
        let total_weight: f64 = self.weights.iter().sum();
        let mut priors = vec![0.0; class_count];
        y.iter()
            .zip(&self.weights)
            .for_each(|(&y, weight)| priors[y as usize] += weight / total_weight);
        let list_errors = |&y: &f64| {
            priors
                .iter()
                .enumerate()
                .map(move |(class, prior)| f64::from(class == y as usize) - prior)
        };
        self.targets = vec![y.iter().flat_map(list_errors).collect()];
        self.intercepts =
            priors.iter().map(|prior| libm::log(prior.max(0.5 / y.len() as f64))).collect();
    }

    /// The last of `model_scores` sets the weights.
    fn set_newton_targets(
        &mut self,
        data: &LocationData,
        y: &[f64],
        rows: &[u32],
        model_scores: Vec<Vec<f64>>,
    ) {
        let compute_gradients = |mut scores: Vec<f64>| {
            scores
                .iter_mut()
                .zip(rows)
                .for_each(|(score, &row)| *score += data.get_offset(row as usize));
            data.loss.compute_losses_and_derivatives(y, &scores).1.gradients
        };
        self.targets = model_scores.into_iter().map(compute_gradients).collect();
        let compute_hessian = |(gradient, y): (&f64, &f64)| match data.loss {
            Loss::Logistic => (gradient + y) * (1.0 - gradient - y),
            Loss::Poisson => gradient + y,
            _ => 1.0,
        };
        let hessians: Vec<f64> =
            self.targets[self.targets.len() - 1].iter().zip(y).map(compute_hessian).collect();
        // An undamped step is huge where the start is confident and wrong.
        let mean_hessian = hessians.iter().sum::<f64>() / y.len() as f64;
        for (row, hessian) in hessians.into_iter().enumerate() {
            let damped = hessian.midpoint(mean_hessian);
            self.weights[row] *= damped;
            self.targets.iter_mut().for_each(|targets| targets[row] /= -damped);
        }
    }

    /// Rounds to single precision, so that the units of y and of the weights do not change the fit.
    fn standardize(mut self, output_count: usize) -> Option<Self> {
        let row_count = self.weights.len() as f64;
        let mean_weight = self.weights.iter().sum::<f64>() / row_count;
        self.weights
            .iter_mut()
            .for_each(|weight| *weight = f64::from((*weight / mean_weight) as f32).max(1e-30));
        let rows = self.targets.last()?.chunks(output_count).zip(&self.weights);
        let square_sum: f64 =
            rows.flat_map(|(row, weight)| row.iter().map(move |y| weight * y * y)).sum();
        self.unit = f64::from((square_sum / row_count / output_count as f64).sqrt() as f32);
        self.targets.iter_mut().flatten().for_each(|y| *y = f64::from((*y / self.unit) as f32));
        (self.unit.is_normal() && self.targets.iter().flatten().all(|y| y.is_finite()))
            .then_some(self)
    }
}
