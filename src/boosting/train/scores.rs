//! Tracks the raw scores of a dataset during training, and evaluates the loss and its derivatives.
//! New trees are first evaluated on trial scores, so that the booster can still shrink them.

use super::BoostingDataset;
use crate::base::error::ensure;
use crate::boosting::ensemble::BoostedTree;
use crate::loss::{
    CustomLoss, Derivatives, DerivativesMut, Loss, evaluate_softmax, validate_custom_output,
};
use crate::math::compute_weighted_sum;
use crate::tree::{LeafId, add_leaf_values};
use crate::{Result, Run};

/// The rows of one task. The size is fixed, so that sums do not depend on the number of threads.
const BLOCK_ROWS: usize = 4096;

pub(super) struct ScoreTracker<'a> {
    pub dataset: BoostingDataset<'a>,
    /// With several outputs this is logistic, and the softmax cross-entropy is evaluated.
    pub loss: Loss,
    /// Replaces `loss`.
    pub custom_loss: Option<&'a dyn CustomLoss>,
    pub total_weight: f64,
    /// Indexed by output, then by row.
    pub scores: Vec<Vec<f64>>,
    trial_scores: Vec<Vec<f64>>,
    /// For each output, at the scores of the last trial.
    pub derivatives: Vec<Derivatives>,
}

/// What one task writes for its block of rows, with one element for each output.
#[derive(Default)]
struct TrialBlock<'a> {
    scores: Vec<&'a mut [f64]>,
    derivatives: Vec<DerivativesMut<'a>>,
}

impl<'a> ScoreTracker<'a> {
    /// Starts each output at its element of `base_scores`, plus the dataset's offsets.
    pub fn new(
        dataset: BoostingDataset<'a>,
        loss: Loss,
        custom_loss: Option<&'a dyn CustomLoss>,
        base_scores: &[f64],
    ) -> Self {
        let (row_count, output_count) = (dataset.y.len(), base_scores.len());
        let initialize_scores = |&base_score: &f64| match &dataset.offsets {
            Some(offsets) => offsets.iter().map(|offset| offset + base_score).collect(),
            None => vec![base_score; row_count],
        };
        Self {
            loss,
            custom_loss,
            total_weight: dataset.sample.compute_total_weight(),
            scores: base_scores.iter().map(initialize_scores).collect(),
            trial_scores: vec![vec![0.0; row_count]; output_count],
            derivatives: vec![Derivatives::new(loss, row_count); output_count],
            dataset,
        }
    }

    /// Returns the mean loss at the current scores plus `trees`, and stores the derivatives there.
    ///
    /// There is one tree for each output, or none. `leaf_ids[i]`, if present, holds each row's leaf
    /// in `trees[i]`, which saves a traversal.
    pub fn evaluate_trial(
        &mut self,
        trees: &[BoostedTree],
        leaf_ids: &[Option<Vec<LeafId>>],
        run: &Run,
    ) -> Result<f64> {
        if let Some(custom_loss) = self.custom_loss {
            return self.evaluate_custom_trial(custom_loss, trees);
        }
        let Self { dataset, loss, scores, trial_scores, derivatives, .. } = self;
        let blocks = split_into_blocks(trial_scores, derivatives, dataset.y.len());
        let blocks = (0..).step_by(BLOCK_ROWS).zip(blocks);
        let loss_sums = run.map(blocks, |(first_row, mut block)| {
            let rows = first_row..first_row + block.scores[0].len();
            for (trial, current) in block.scores.iter_mut().zip(&*scores) {
                trial.copy_from_slice(&current[rows.clone()]);
            }
            for (output, (trial, tree)) in block.scores.iter_mut().zip(trees).enumerate() {
                match leaf_ids.get(output) {
                    Some(Some(ids)) => {
                        add_leaf_values(&ids[rows.clone()], &tree.leaf_values, trial)
                    }
                    _ => tree.add_scores(&dataset.features, first_row, trial),
                }
            }
            let y = &dataset.y[rows.clone()];
            let mut losses = vec![0.0; rows.len()];
            match (block.scores.len(), *loss, dataset.ranges.as_deref()) {
                (_, Loss::Aft(aft), Some(log_times)) => {
                    let gradients = block.derivatives.remove(0).gradients;
                    aft.evaluate_log_times(
                        &log_times[rows.clone()],
                        block.scores[0],
                        &mut losses,
                        gradients,
                    )
                }
                (1, ..) => {
                    loss.evaluate_rows(y, block.scores[0], &mut losses, block.derivatives.remove(0))
                }
                _ => evaluate_softmax(y, &block.scores, &mut losses, &mut block.derivatives),
            }
            let weights = dataset.sample.weights().map(|weights| &weights[rows]);
            Ok(compute_weighted_sum(&losses, weights))
        })?;
        Ok(loss_sums.iter().sum::<f64>() / self.total_weight)
    }

    /// A loss or gradient that is not finite is an error at the current scores. With `trees` added,
    /// it makes the mean loss infinite.
    fn evaluate_custom_trial(
        &mut self,
        loss: &dyn CustomLoss,
        trees: &[BoostedTree],
    ) -> Result<f64> {
        let BoostingDataset { features, y, sample, .. } = &self.dataset;
        let scores = &mut self.trial_scores[0];
        scores.copy_from_slice(&self.scores[0]);
        trees.iter().for_each(|tree| tree.add_scores(features, 0, scores));
        let losses = validate_custom_output(loss.losses(y, scores), y.len())?;
        let gradients = &mut self.derivatives[0].gradients;
        *gradients = validate_custom_output(loss.gradients(y, scores), y.len())?;
        let Some(row) = (0..y.len()).find(|&row| !(losses[row] + gradients[row]).is_finite())
        else {
            return Ok(compute_weighted_sum(&losses, sample.weights()) / self.total_weight);
        };
        ensure!(
            !trees.is_empty(),
            Input,
            "the loss or its gradient is not finite at row {}, with a score of {}",
            sample.rows().get(row),
            scores[row]
        );
        Ok(f64::INFINITY)
    }

    /// Makes the scores of the last trial the current ones.
    pub fn accept_trial(&mut self) {
        std::mem::swap(&mut self.scores, &mut self.trial_scores);
    }
}

fn split_into_blocks<'a>(
    scores: &'a mut [Vec<f64>],
    derivatives: &'a mut [Derivatives],
    row_count: usize,
) -> Vec<TrialBlock<'a>> {
    let mut blocks = Vec::new();
    blocks.resize_with(row_count.div_ceil(BLOCK_ROWS), TrialBlock::default);
    for (scores, derivatives) in scores.iter_mut().zip(derivatives) {
        let chunks = scores.chunks_mut(BLOCK_ROWS).zip(derivatives.chunks_mut(BLOCK_ROWS));
        for (block, (scores, derivatives)) in blocks.iter_mut().zip(chunks) {
            block.scores.push(scores);
            block.derivatives.push(derivatives);
        }
    }
    blocks
}
