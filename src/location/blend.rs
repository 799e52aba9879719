//! Blends base learners into the boosted trees' scores, by weights fitted on out-of-fold rows.

use super::folds::Folds;
use super::learner::blend_scores;
use super::{BaseLearner, WeightedLearner};
use crate::boosting::BoostingDataset;
use crate::data::gather_rows;
use crate::loss::Loss;
use crate::math;

/// Fitted fractions are multiples of 1 / this, so that rounding error in a loss cannot change them.
pub(super) const FRACTION_STEPS: usize = 32;
/// The weights are fitted on at most this many scores.
const MAX_SCORES: usize = 60_000;
const MIN_ROWS: usize = 4000;
/// A learner must gain this many nats per row to be worth its prediction time.
const MIN_GAIN: f64 = 0.0005;
/// It must gain this many more in total, as its weight and its stopping point are fitted on the same rows.
const MIN_TOTAL_GAIN: f64 = 3.0;
/// Out of fold the trees look worse than they are, since they gain most from the average over the
/// folds and from the forest that follows. So the odds of each learner's weight are divided by this.
const TREE_ODDS_FACTOR: f64 = 1.5;

/// The loss of scores on some validation rows. Scores are row-major.
pub(super) struct BlendObjective {
    /// With several outputs, y is a class index and the loss is the softmax's.
    loss: Loss,
    pub output_count: usize,
    pub rows: Vec<u32>,
    y: Vec<f64>,
    offsets: Vec<f64>,
    /// These sum to 1.
    weights: Vec<f64>,
}

impl BlendObjective {
    fn new(dataset: &BoostingDataset, loss: Loss, output_count: usize, rows: Vec<u32>) -> Self {
        let mut weights: Vec<f64> =
            rows.iter().map(|&row| dataset.sample.get_weight(row as usize)).collect();
        let total_weight: f64 = weights.iter().sum();
        weights.iter_mut().for_each(|weight| *weight /= total_weight);
        let offsets = dataset.offsets.as_ref().map_or(vec![], |values| gather_rows(values, &rows));
        Self { loss, output_count, y: gather_rows(&dataset.y, &rows), rows, offsets, weights }
    }

    /// Returns this objective's rows of `scores`, which has every row.
    pub fn gather_scores(&self, scores: &[f64]) -> Vec<f64> {
        let get_row = |&row: &u32| &scores[row as usize * self.output_count..][..self.output_count];
        self.rows.iter().flat_map(get_row).copied().collect()
    }

    /// Returns the mean negative log likelihood of gathered `scores`, up to a constant.
    pub fn compute_nats(&self, mut scores: Vec<f64>) -> f64 {
        scores.iter_mut().zip(&self.offsets).for_each(|(score, offset)| *score += offset);
        let compute_class_loss = |(scores, &class): (&mut [f64], &f64)| {
            math::apply_softmax(scores, math::exp);
            -libm::log(scores[class as usize])
        };
        let losses = match self.output_count {
            1 => self.loss.compute_losses_and_derivatives(&self.y, &scores).0,
            count => scores.chunks_mut(count).zip(&self.y).map(compute_class_loss).collect(),
        };
        let loss = math::compute_weighted_sum(&losses, Some(&self.weights));
        match self.loss {
            Loss::Squared => 0.5 * libm::log(loss.max(1e-300)),
            _ => loss,
        }
    }

    /// Returns the w in [0, 1] that minimizes the loss of scores + w · (outputs − scores), and that loss.
    pub fn fit_weight(&self, scores: &[f64], outputs: &[f64]) -> [f64; 2] {
        find_best_fraction(|weight| {
            let mut blended = scores.to_vec();
            blend_scores(&mut blended, outputs, weight);
            self.compute_nats(blended)
        })
    }
}

/// Returns the lowest multiple of 1 / `FRACTION_STEPS` in [0, 1] that minimizes the unimodal
/// `compute_loss`, and that loss.
pub(super) fn find_best_fraction(compute_loss: impl Fn(f64) -> f64) -> [f64; 2] {
    let get_fraction = |step: usize| step as f64 / FRACTION_STEPS as f64;
    let steps: [usize; FRACTION_STEPS] = std::array::from_fn(|step| step);
    let best = steps.partition_point(|&step| {
        compute_loss(get_fraction(step + 1)) < compute_loss(get_fraction(step)) - 1e-12
    });
    [get_fraction(best), compute_loss(get_fraction(best))]
}

/// The trees' out-of-fold scores, with the learners that have been blended into them.
pub(super) struct Blend<'a> {
    dataset: &'a BoostingDataset<'a>,
    pub objective: BlendObjective,
    tree_scores: Vec<f64>,
    /// Each learner, with its out-of-fold outputs.
    members: Vec<(WeightedLearner, Vec<f64>)>,
}

impl<'a> Blend<'a> {
    pub fn new(
        dataset: &'a BoostingDataset,
        loss: Loss,
        tree_scores: Vec<f64>,
        folds: &Folds,
    ) -> Self {
        let output_count = tree_scores.len() / dataset.y.len();
        let max_rows = (MAX_SCORES / output_count).max(MIN_ROWS);
        let rows = folds.sample_validation_rows(max_rows).concat();
        let objective = BlendObjective::new(dataset, loss, output_count, rows);
        Self { dataset, objective, tree_scores, members: vec![] }
    }

    /// Returns the same objective on other `rows`.
    pub fn build_objective(&self, rows: Vec<u32>) -> BlendObjective {
        BlendObjective::new(self.dataset, self.objective.loss, self.objective.output_count, rows)
    }

    /// Returns the blended scores of the rows of `objective`.
    pub fn gather_scores(&self, objective: &BlendObjective) -> Vec<f64> {
        let mut scores = objective.gather_scores(&self.tree_scores);
        for (member, outputs) in &self.members {
            blend_scores(&mut scores, &objective.gather_scores(outputs), member.weight);
        }
        scores
    }

    /// Returns the best weight of a learner with these out-of-fold `outputs`, and its gain in nats per row.
    pub fn fit_weight(&self, outputs: &[f64]) -> [f64; 2] {
        let (objective, scores) = (&self.objective, self.gather_scores(&self.objective));
        let [weight, nats] = objective.fit_weight(&scores, &objective.gather_scores(outputs));
        [weight, objective.compute_nats(scores) - nats]
    }

    /// Blends in a learner with these out-of-fold `outputs`, if that lowers the loss.
    pub fn add_learner(&mut self, learner: BaseLearner, outputs: Vec<f64>) {
        let [weight, gain] = self.fit_weight(&outputs);
        if gain > MIN_GAIN + MIN_TOTAL_GAIN / self.objective.rows.len() as f64 {
            self.members.push((WeightedLearner { learner, weight }, outputs));
        }
    }

    /// Refits each weight given the later ones. Returns the learners, and every row's blended scores.
    pub fn into_learners(mut self) -> (Vec<WeightedLearner>, Vec<f64>) {
        let count = if self.members.len() > 1 { self.members.len() } else { 0 };
        for index in 0..count {
            let [without, alone] = [0.0, 1.0].map(|weight| {
                self.members[index].0.weight = weight;
                self.gather_scores(&self.objective)
            });
            self.members[index].0.weight = self.objective.fit_weight(&without, &alone)[0];
        }
        for (WeightedLearner { weight, .. }, _) in &mut self.members {
            *weight /= *weight + TREE_ODDS_FACTOR * (1.0 - *weight);
        }
        self.members.retain(|(member, _)| member.weight > 0.0);
        for (member, outputs) in &self.members {
            blend_scores(&mut self.tree_scores, outputs, member.weight);
        }
        (self.members.into_iter().map(|(member, _)| member).collect(), self.tree_scores)
    }
}
