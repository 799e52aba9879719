//! Cross-fitted MLPs: one for each fold, early-stopped together.
//!
//! Trees fit steps and thresholds well, and need many rounds for a slope across several features.

use super::BaseLearner;
use super::blend::Blend;
use super::data::LocationData;
use super::folds::Folds;
use super::schedule::compute_size_factor;
use crate::base::error::ensure;
use crate::base::memory::MemoryReserve;
use crate::base::rng::{Rng, StreamKey};
use crate::boosting::BoostingDataset;
use crate::data::BinnedTable;
use crate::learners::mlp::{
    AdamTrainer, BATCH_SIZE, InputEncoder, Mlp, MlpTarget, MlpTrainingData, SparseInput,
    WeightBounds,
};
use crate::loss::Loss;
use crate::{Result, Run};

/// The MLPs read at most this many features: those with the largest gain in boosting.
const MAX_FEATURES: usize = 40;
/// Training processes at most this many rows, times the square root of the row count.
const ROW_BUDGET_FACTOR: f64 = 5000.0;
const MAX_EPOCHS: f64 = 300.0;
/// The rows that one fold processes before it yields its thread.
const STEP_ROWS: usize = 4 * BATCH_SIZE;
/// Training stops after a chunk that gains fewer nats per row.
const MIN_GAIN: f64 = 0.00025;
/// On a large table under squared error, these multiply the row budget and `MIN_GAIN`.
const LARGE_TABLE_FACTORS: [f64; 2] = [0.7, 4.0];
/// The MLPs are early-stopped on the blend's loss plus this multiple of their own, so that they
/// keep training while they improve quickly but do not yet help the blend.
const STANDALONE_WEIGHT: f64 = 0.01;
/// MLPs that trail the blend by more nats per row than this will not catch up.
const MAX_DEFICIT: f64 = 1.2;

/// One MLP for each fold. A new row gets their mean output.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct MlpEnsemble {
    pub encoder: InputEncoder,
    pub networks: Vec<Mlp>,
}

/// The training state of one fold.
struct FoldTrainer {
    trainer: AdamTrainer,
    rng: Rng,
    data: MlpTrainingData,
    /// The order of the training rows in this epoch, and how many of them have been processed.
    epoch_order: Vec<u32>,
    epoch_position: usize,
    validation_inputs: Vec<SparseInput>,
}

impl FoldTrainer {
    fn new(
        dataset: &BoostingDataset,
        encoder: &InputEncoder,
        data: &LocationData,
        objective_rows: &[u32],
        folds: &Folds,
        fold: u8,
    ) -> Self {
        let BoostingDataset { features, y, offsets, sample, .. } = dataset;
        let rows = folds.list_training_rows(fold);
        let validation_rows: Vec<u32> = objective_rows
            .iter()
            .copied()
            .filter(|&row| folds.get_fold(row as usize) == usize::from(fold))
            .collect();
        let mean_weight = sample.compute_total_weight() / sample.len() as f64;
        let build_target = |&row: &u32| MlpTarget {
            y: y[row as usize] as f32,
            offset: offsets.as_ref().map_or(0.0, |offsets| offsets[row as usize] as f32),
            weight: (sample.get_weight(row as usize) / mean_weight) as f32,
        };
        let mut rng = Rng::new(folds.seed, StreamKey::MlpTraining, fold.into());
        Self {
            trainer: AdamTrainer::new(encoder, WeightBounds::new(encoder, data.schema), &mut rng),
            rng,
            data: MlpTrainingData {
                inputs: encoder.encode_rows(&features.select_rows(&rows)),
                feature_count: encoder.feature_count(),
                targets: rows.iter().map(build_target).collect(),
                is_logistic: data.loss == Loss::Logistic,
            },
            epoch_order: (0..rows.len() as u32).collect(),
            epoch_position: rows.len(),
            validation_inputs: encoder.encode_rows(&features.select_rows(&validation_rows)),
        }
    }

    /// Trains on the next `STEP_ROWS` rows, and shuffles at the start of each epoch.
    fn train_step(&mut self) {
        let mut remaining = STEP_ROWS;
        while remaining > 0 {
            if self.epoch_position == self.epoch_order.len() {
                self.rng.shuffle(&mut self.epoch_order);
                self.epoch_position = 0;
            }
            let unvisited = &self.epoch_order[self.epoch_position..];
            let rows = &unvisited[..remaining.min(unvisited.len())];
            self.trainer.train_on_rows(&self.data, rows);
            self.epoch_position += rows.len();
            remaining -= rows.len();
        }
    }

    fn predict_validation_rows(&self) -> Vec<f64> {
        self.trainer.averaged.predict(&self.validation_inputs, self.data.feature_count)
    }
}

/// Trains MLPs on `dataset` and adds them to `blend`, if the budget allows and they lower its loss.
/// `feature_gains` select their inputs.
pub(super) fn add_mlp(
    dataset: &BoostingDataset,
    data: &LocationData,
    feature_gains: &[f64],
    blend: &mut Blend,
    folds: &Folds,
    run: &Run,
) -> Result<()> {
    let mut selected: Vec<usize> =
        (0..feature_gains.len()).filter(|&feature| feature_gains[feature] > 0.0).collect();
    selected.sort_by(|&a, &b| feature_gains[b].total_cmp(&feature_gains[a]));
    selected.truncate(MAX_FEATURES);
    let is_supported =
        matches!(data.loss, Loss::Squared | Loss::Logistic) && blend.objective.output_count == 1;
    if selected.is_empty() || !is_supported {
        return Ok(());
    }
    let encoder = InputEncoder::fit(&selected, data.schema, &dataset.features, &dataset.sample);
    let trainers = run.map(0..folds.fold_count, |fold| {
        let input_bytes = size_of::<SparseInput>() * encoder.feature_count();
        let _reserve = MemoryReserve::new(dataset.y.len(), input_bytes)?;
        Ok(FoldTrainer::new(dataset, &encoder, data, &blend.objective.rows, folds, fold))
    })?;
    let row_count = dataset.sample.len() as f64;
    let [row_factor, gain_factor] = match data.loss {
        Loss::Squared => {
            LARGE_TABLE_FACTORS.map(|factor| compute_size_factor(dataset.sample.len(), factor))
        }
        _ => [1.0; 2],
    };
    let min_gain = MIN_GAIN * (gain_factor / folds.budget.mlp_effort.max(1.0)).max(1.0);
    let max_rows = row_factor
        * folds.budget.mlp_effort
        * (ROW_BUDGET_FACTOR * row_count.sqrt()).min(MAX_EPOCHS * row_count);
    let Some(networks) =
        train_networks(trainers, max_rows as usize, min_gain, encoder.input_count, blend, run)?
    else {
        return Ok(());
    };
    let predict_fold = |fold: usize, block: &BinnedTable| {
        networks[fold].predict(&encoder.encode_rows(block), encoder.feature_count())
    };
    let outputs = folds.predict_out_of_fold(&dataset.features, 1, predict_fold, run)?;
    blend.add_learner(BaseLearner::Mlp(MlpEnsemble { encoder, networks }), outputs);
    Ok(())
}

/// Trains each fold on up to `max_rows` rows, in chunks of growing length, while the loss of
/// `blend` with their outputs falls by `min_gain`. Returns the best networks, or `None` if the first diverge.
fn train_networks(
    mut trainers: Vec<FoldTrainer>,
    max_rows: usize,
    min_gain: f64,
    input_count: usize,
    blend: &Blend,
    run: &Run,
) -> Result<Option<Vec<Mlp>>> {
    let (objective, scores) = (&blend.objective, blend.gather_scores(&blend.objective));
    let initial_nats = objective.compute_nats(scores.clone());
    let (mut visited, mut best_nats, mut best_networks) = (0, f64::INFINITY, None);
    while visited < max_rows {
        let chunk_rows = (visited / 2).max(max_rows / 32).max(1).min(max_rows - visited);
        let step_count = chunk_rows.div_ceil(STEP_ROWS);
        run.run_round_robin(&mut trainers, step_count, |trainer, _| {
            trainer.train_step();
            Ok(())
        })?;
        visited += step_count * STEP_ROWS;
        let networks: Vec<Mlp> =
            trainers.iter().map(|fold| fold.trainer.averaged.clone()).collect();
        if networks.iter().any(|network| network.validate(input_count).is_err()) {
            break;
        }
        let outputs = run.map(&trainers, |fold| Ok(fold.predict_validation_rows()))?.concat();
        let blended_nats = objective.fit_weight(&scores, &outputs)[1];
        let deficit = (objective.compute_nats(outputs) - initial_nats).min(MAX_DEFICIT);
        let nats = blended_nats + STANDALONE_WEIGHT * deficit;
        let gain = best_nats - nats;
        if gain > 0.0 {
            (best_nats, best_networks) = (nats, Some(networks));
        }
        if gain < min_gain {
            break;
        }
    }
    Ok(best_networks)
}

impl MlpEnsemble {
    pub fn predict(&self, features: &BinnedTable) -> Vec<f64> {
        let inputs = self.encoder.encode_rows(features);
        let mut sums = vec![0.0; features.row_count()];
        for network in &self.networks {
            let outputs = network.predict(&inputs, self.encoder.feature_count());
            sums.iter_mut().zip(outputs).for_each(|(sum, output)| *sum += output);
        }
        sums.into_iter().map(|sum| sum / self.networks.len() as f64).collect()
    }

    pub fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        self.encoder.validate(bin_counts)?;
        ensure!(!self.networks.is_empty(), Format, "an MLP ensemble must have at least 1 network");
        self.networks.iter().try_for_each(|network| network.validate(self.encoder.input_count))
    }
}
