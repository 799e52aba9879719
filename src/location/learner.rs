//! The base learners that can be blended into boosted trees.

use super::MlpEnsemble;
use crate::Result;
use crate::base::error::ensure;
use crate::data::{BinnedTable, RawRows};
use crate::learners::gaussian_process::GaussianProcess;
use crate::learners::linear::LinearModel;

/// A cross-fitted model of the trees' score.
#[derive(Clone, Debug)]
pub(crate) enum BaseLearner {
    Mlp(MlpEnsemble),
    /// One model for each output.
    Linear(Vec<LinearModel>),
    GaussianProcess(Box<GaussianProcess>),
}

/// A learner that moves the score toward its own output by the fraction `weight`.
#[derive(Clone, Debug)]
pub(crate) struct WeightedLearner {
    pub learner: BaseLearner,
    pub weight: f64,
}

/// Applies `learners` in order to the output-major `scores` of the new rows that `bins` and `raw` both hold.
pub(super) fn apply_learners(
    learners: &[WeightedLearner],
    scores: &mut [f64],
    bins: &BinnedTable,
    raw: RawRows,
) {
    for WeightedLearner { learner, weight } in learners {
        let outputs = match learner {
            BaseLearner::Mlp(ensemble) => ensemble.predict(bins),
            BaseLearner::Linear(models) => {
                models.iter().flat_map(|model| model.predict(bins, raw)).collect()
            }
            BaseLearner::GaussianProcess(model) => model.predict(bins, raw),
        };
        blend_scores(scores, &outputs, *weight);
    }
}

pub(super) fn validate_learners(
    learners: &[WeightedLearner],
    bin_counts: &[usize],
    output_count: usize,
) -> Result<()> {
    for WeightedLearner { learner, weight } in learners {
        let is_fraction = (0.0..=1.0).contains(weight);
        ensure!(is_fraction, Format, "a learner's weight must be in [0, 1], got {weight}");
        let actual = match learner {
            BaseLearner::Mlp(ensemble) => ensemble.validate(bin_counts).map(|()| 1),
            BaseLearner::Linear(models) => models
                .iter()
                .try_for_each(|model| model.validate(bin_counts))
                .map(|()| models.len()),
            BaseLearner::GaussianProcess(model) => {
                model.validate(bin_counts).map(|()| model.intercepts.len())
            }
        }?;
        ensure!(
            actual == output_count,
            Format,
            "a learner has {actual} outputs, not {output_count}"
        );
    }
    Ok(())
}

pub(super) fn blend_scores(scores: &mut [f64], outputs: &[f64], weight: f64) {
    scores.iter_mut().zip(outputs).for_each(|(score, output)| *score += weight * (output - *score));
}

/// Returns the output-major `scores` of `row_count` rows in row-major order.
pub(super) fn transpose_scores(scores: &[f64], row_count: usize) -> Vec<f64> {
    (0..row_count).flat_map(|row| scores[row..].iter().step_by(row_count).copied()).collect()
}
