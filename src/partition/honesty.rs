//! Honest fits: construction rows build the partition, and estimation rows give its leaf counts.

use super::PartitionParams;
use crate::Result;
use crate::base::error::ensure;
use crate::base::rng::{Rng, StreamKey};
use crate::data::Sample;
use crate::data::sampling::{HonestSplit, SamplingUnits};

const ESTIMATION_FOLD_COUNT: usize = 5;

/// `[n_xy, n_x]` for each forest, tree and node. The counts of separate batches of rows add up.
pub(crate) type LeafCounts = Vec<Vec<Vec<[f64; 2]>>>;

/// The steps of a fit, for any type of outcome. `rows` index the whole fit's sample, and `sample`
/// holds those rows alone.
pub(crate) trait HonestFit: Sync {
    type Model: Clone + Send;
    /// The construction rows, and which of them each tree was trained on.
    type InBagState;
    /// The predictions for a batch of rows.
    type Batch: Send;

    /// Builds the partition, and counts the same rows into it. `None` is every row.
    fn fit_partition(
        &self,
        rows: Option<&[u32]>,
        sample: &Sample,
    ) -> Result<(Self::Model, Self::InBagState)>;

    /// Replaces the leaf counts by those of `rows`.
    fn estimate_leaves(&self, model: &mut Self::Model, rows: &[u32], sample: &Sample)
    -> Result<()>;

    /// Predicts each construction row from the trees that were not trained on it.
    fn predict_out_of_bag(
        &self,
        model: &Self::Model,
        state: &Self::InBagState,
    ) -> Result<Self::Batch>;

    fn predict(&self, model: &Self::Model, sample: &Sample) -> Result<Self::Batch>;
}

/// Out-of-bag predictions: the table's row `i` is row `order[i]` of the concatenated batches. Both
/// are empty if none were requested.
pub(crate) struct OobPredictions<Batch> {
    pub batches: Vec<Batch>,
    pub order: Vec<usize>,
    /// Whether `order` refers to a last batch of all the table's rows, which is yet to be appended.
    has_dropped_rows: bool,
}

impl<Batch> OobPredictions<Batch> {
    /// The sample's row `i` is row `positions[i]` of `batches`. A merged copy shares its row's prediction.
    fn new(batches: Vec<Batch>, positions: &[usize], sample: &Sample) -> Self {
        let sample_rows = if batches.is_empty() { vec![] } else { sample.map_table_rows() };
        let get_position = |(table_row, row): (usize, &Option<usize>)| {
            row.map_or(positions.len() + table_row, |row| positions[row])
        };
        let order = sample_rows.iter().enumerate().map(get_position).collect();
        Self { batches, order, has_dropped_rows: sample_rows.contains(&None) }
    }

    /// Rows of weight 0 are out of every bag, so they take an ordinary prediction of the table.
    pub fn append_dropped_rows(
        &mut self,
        predict_table: impl FnOnce() -> Result<Batch>,
    ) -> Result<()> {
        self.batches.extend(self.has_dropped_rows.then(predict_table).transpose()?);
        Ok(())
    }
}

/// A fitted model, and its out-of-bag predictions.
type FitOutput<Fit> = (<Fit as HonestFit>::Model, OobPredictions<<Fit as HonestFit>::Batch>);

impl PartitionParams {
    /// Runs the steps of `fit`. An honest fit splits the rows once for all trees, without reading y.
    pub(crate) fn fit_with_honesty<Fit: HonestFit>(
        &self,
        fit: &Fit,
        sample: &Sample,
        out_of_bag: bool,
    ) -> Result<FitOutput<Fit>> {
        if !self.honest || self.honest_fraction == 0.0 {
            let (model, state) = fit.fit_partition(None, sample)?;
            let batch = out_of_bag.then(|| fit.predict_out_of_bag(&model, &state)).transpose()?;
            let positions: Vec<usize> = (0..sample.len()).collect();
            return Ok((model, OobPredictions::new(Vec::from_iter(batch), &positions, sample)));
        }
        let HonestSplit { construction_rows, estimation_rows } =
            HonestSplit::new(sample, self.honest_fraction, self.seed);
        ensure!(
            !estimation_rows.is_empty(),
            Input,
            "an honest fit needs at least 2 rows or groups, and got 1 sample"
        );
        let (mut model, state) =
            fit.fit_partition(Some(&construction_rows), &sample.select_rows(&construction_rows))?;
        let estimation_sample = sample.select_rows(&estimation_rows);
        fit.estimate_leaves(&mut model, &estimation_rows, &estimation_sample)?;
        if !out_of_bag {
            return Ok((model, OobPredictions::new(vec![], &[], sample)));
        }

        // Every tree counts every estimation row, so those are left out one fold at a time.
        let mut batches = vec![fit.predict_out_of_bag(&model, &state)?];
        let mut predicted_rows = construction_rows;
        let mut rng = Rng::new(self.seed, StreamKey::EstimationFolds, 0);
        let row_folds =
            SamplingUnits::new(&estimation_sample).assign_folds(ESTIMATION_FOLD_COUNT, &mut rng);
        for fold in 0..ESTIMATION_FOLD_COUNT as u8 {
            let (mut fold_rows, mut other_rows) = (vec![], vec![]);
            for (&row, &row_fold) in estimation_rows.iter().zip(&row_folds) {
                if row_fold == fold { &mut fold_rows } else { &mut other_rows }.push(row);
            }
            let mut fold_model = model.clone();
            fit.estimate_leaves(&mut fold_model, &other_rows, &sample.select_rows(&other_rows))?;
            batches.push(fit.predict(&fold_model, &sample.select_rows(&fold_rows))?);
            predicted_rows.extend(fold_rows);
        }
        let mut order = vec![0; predicted_rows.len()];
        for (position, row) in predicted_rows.into_iter().enumerate() {
            order[row as usize] = position;
        }
        Ok((model, OobPredictions::new(batches, &order, sample)))
    }
}
