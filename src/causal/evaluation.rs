//! Evaluates predicted effects on new rows, whose true effects are unknown.

use super::regression::{compute_mean, fit_slope, scatter_values};
use super::residuals::Residuals;
use super::{Study, Treatment};
use crate::base::blocks::RowBlocks;
use crate::data::{RawRows, Sample};
use crate::{Result, RowInfo, Run, Table};

const BLOCK_ROWS: usize = 1024;

/// Rows that took no part in a fit.
#[derive(Clone, Copy, Debug)]
pub struct HeldOutRows<'a> {
    /// The features.
    pub table: &'a Table<'a>,
    /// The outcomes.
    pub y: &'a [f64],
    /// With [`Propensity::Estimated`](super::Propensity::Estimated), the fit's propensity applies.
    pub treatment: Treatment<'a>,
    /// Rows of weight 0 are ignored.
    pub weights: Option<&'a [f64]>,
}

impl Study {
    /// Returns 1 − the R-loss of the predicted `effects` / that of the best constant effect. It is
    /// positive if they predict how the effect varies, and small even then, since the loss is
    /// mostly noise. The R-loss is Σ w·(y − m(x) − (t − e(x))·effect)².
    pub fn score_effects(&self, effects: &[f64], rows: HeldOutRows, run: &Run) -> Result<f64> {
        let (sample, residuals, effects) = self.compute_residuals(effects, rows, run)?;
        let Residuals { outcomes, treatments, .. } = &residuals;
        let constant = fit_slope(&sample, treatments, treatments, outcomes);
        let loss = compute_mean(&sample, |row| residuals.compute_error(row, effects[row]).powi(2));
        let constant_loss =
            compute_mean(&sample, |row| residuals.compute_error(row, constant).powi(2));
        Ok(if loss == constant_loss { 0.0 } else { 1.0 - loss / constant_loss })
    }

    /// Returns each row's doubly robust score, given its predicted effect in `effects`. A score is a
    /// noisy estimate of the row's effect, whose mean over any subgroup is that subgroup's effect.
    /// It is 0 for a row of weight 0.
    pub fn compute_scores(
        &self,
        effects: &[f64],
        rows: HeldOutRows,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let (sample, residuals, effects) = self.compute_residuals(effects, rows, run)?;
        let unit = self.nuisance.get_effect_unit();
        let scores = (0..sample.len()).map(|row| unit * residuals.compute_score(row, effects[row]));
        Ok(scatter_values(&sample, rows.table.row_count(), scores))
    }

    /// Returns the rows of positive weight, their residuals, and their rescaled `effects`.
    fn compute_residuals(
        &self,
        effects: &[f64],
        rows: HeldOutRows,
        run: &Run,
    ) -> Result<(Sample, Residuals, Vec<f64>)> {
        let HeldOutRows { table, y, treatment, weights } = rows;
        let sample = Sample::new(table.row_count(), RowInfo { weights, groups: None })?;
        let unit = self.nuisance.get_effect_unit();
        let effects = sample.gather_outcome("the predicted effect", effects)?;
        let effects = effects.iter().map(|effect| effect / unit).collect();
        let observed = self.nuisance.read_rows(&sample, y, treatment)?;
        let encoder = self.binning.build_encoder(table)?;
        let blocks = RowBlocks::new(sample.len(), BLOCK_ROWS).map(run, |range| {
            let rows = sample.rows().slice_rows(range.start, range.len());
            let bins = encoder.encode_rows(rows, &Run::with_threads(1))?;
            let raw = RawRows::new(&encoder, rows);
            self.nuisance.compute_residuals(&bins, raw, &observed, range.start)
        })?;
        let concat_blocks = |get_values: fn(&Residuals) -> &Vec<f64>| -> Vec<f64> {
            blocks.iter().flat_map(get_values).copied().collect()
        };
        let residuals = Residuals {
            outcomes: concat_blocks(|block| &block.outcomes),
            treatments: concat_blocks(|block| &block.treatments),
            treatment_variances: concat_blocks(|block| &block.treatment_variances),
        };
        Ok((sample, residuals, effects))
    }
}
