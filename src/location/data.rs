//! The training data of a location model, and the loss of scores on it.

use std::borrow::Cow;

use super::folds::Folds;
use super::transform::quantize_target;
use crate::boosting::BoostingDataset;
use crate::data::{BinnedTable, Feature, RawRows, RowSelection};
use crate::loss::Loss;

/// What a location model is trained on.
pub(super) struct LocationData<'a> {
    /// Squared on a standardized target; or logistic, Poisson or gamma.
    pub loss: Loss,
    pub dataset: BoostingDataset<'a>,
    pub raw: RawRows<'a>,
    pub schema: &'a [Feature],
}

impl LocationData<'_> {
    pub fn borrow_dataset(&self) -> BoostingDataset<'_> {
        let BoostingDataset { features, y, ranges, offsets, sample } = &self.dataset;
        BoostingDataset {
            features: Cow::Borrowed(features),
            y: Cow::Borrowed(y),
            ranges: ranges.as_deref().map(Cow::Borrowed),
            offsets: offsets.as_deref().map(Cow::Borrowed),
            sample: Cow::Borrowed(sample),
        }
    }

    /// Returns the dataset of a learner that follows `scores`, and the unit of that learner's score.
    pub fn build_residual_dataset(
        &self,
        scores: &[f64],
        folds: &Folds,
    ) -> (BoostingDataset<'_>, f64) {
        let mut dataset = self.borrow_dataset();
        if self.loss != Loss::Squared {
            dataset.offsets =
                Some((0..scores.len()).map(|row| scores[row] + self.get_offset(row)).collect());
            return (dataset, 1.0);
        }
        let scale = (2.0 * self.compute_mean_loss(folds, |row| scores[row])).sqrt().max(1e-9);
        let standardize = |(y, score): (&f64, &f64)| quantize_target((y - score) / scale);
        dataset.y = self.dataset.y.iter().zip(scores).map(standardize).collect();
        (dataset, scale)
    }

    /// Calls `work` with the bins and the unbinned values of `rows`.
    pub fn with_rows<T>(&self, rows: &[u32], work: impl FnOnce(&BinnedTable, RawRows) -> T) -> T {
        let table_rows = self.raw.rows.gather_rows(rows);
        let raw = RawRows::new(self.raw.encoder, RowSelection::Indices(&table_rows));
        work(&self.dataset.features.select_rows(rows), raw)
    }

    pub fn get_offset(&self, row: usize) -> f64 {
        self.dataset.offsets.as_ref().map_or(0.0, |offsets| offsets[row])
    }

    /// Returns the mean loss of the included rows at `get_score(row)` plus their offsets.
    pub fn compute_mean_loss(&self, folds: &Folds, get_score: impl Fn(usize) -> f64) -> f64 {
        let y = &self.dataset.y;
        let scores: Vec<f64> =
            (0..y.len()).map(|row| get_score(row) + self.get_offset(row)).collect();
        let losses = self.loss.compute_losses_and_derivatives(y, &scores).0;
        folds.compute_mean(&self.dataset.sample, |row| losses[row])
    }

    pub fn compute_constant_loss(&self, folds: &Folds) -> f64 {
        let score = self.compute_constant_score(folds);
        self.compute_mean_loss(folds, |_| score)
    }

    /// Returns the constant score that matches y's mean.
    pub fn compute_constant_score(&self, folds: &Folds) -> f64 {
        let sample = &self.dataset.sample;
        let mean = folds.compute_mean(sample, |row| self.dataset.y[row]);
        let score = match self.loss {
            Loss::Squared => mean,
            Loss::Logistic => libm::log(mean / (1.0 - mean)),
            _ => libm::log(mean),
        };
        score - folds.compute_mean(sample, |row| self.get_offset(row))
    }
}
