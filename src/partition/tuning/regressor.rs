//! Tunes a regressor's smoothing and diffusion on out-of-bag rows.

use std::ops::Range;

use super::search::search_smoothing;
use crate::base::bitset::BitSet;
use crate::base::memory::MemoryReserve;
use crate::data::{Censored, gather_rows};
use crate::density::{LeafDensityTable, OutcomeAxis};
use crate::location::TransformedRows;
use crate::partition::{ForestComponent, OutcomeEncoding, RegressionData};
use crate::{Result, Run};

/// In the tuning loss, one nat of log loss counts as this change in the log of the CRPS.
pub(super) const LOG_LOSS_WEIGHT: f64 = 0.05;
/// A shorter diffusion is not worth its time at prediction.
const MIN_DIFFUSION: f64 = 0.1;

/// Training rows that evaluate a forest, each through the trees that were not trained on it.
pub(crate) struct TuningSet {
    pub encoding: OutcomeEncoding,
    /// The rows' indices in the sample.
    pub rows: Vec<u32>,
    pub transformed: TransformedRows,
    pub y: Vec<f64>,
    /// If `y` holds draws for a censored outcome, what was recorded of it. That is scored instead.
    pub ranges: Option<Vec<Censored>>,
    pub weights: Vec<f64>,
    /// The smoothing is tuned on the distribution given that y is not this atom, which no row then is.
    pub excluded_atom_index: Option<usize>,
}

impl TuningSet {
    /// Selects `rows` of `data`, whose weights must be winsorized.
    pub fn new(encoding: &OutcomeEncoding, data: RegressionData, rows: Vec<u32>) -> Self {
        Self {
            encoding: encoding.clone(),
            transformed: data.rows.select_rows(&rows),
            y: gather_rows(data.y, &rows),
            weights: rows.iter().map(|&row| data.sample.get_weight(row as usize)).collect(),
            ranges: None,
            rows,
            excluded_atom_index: None,
        }
    }

    /// Sets the smoothing that minimizes the log of the ranked probability score, which favors
    /// little smoothing, plus a multiple of the log loss, which favors more. Both are over the bins.
    pub fn tune_smoothing(
        &self,
        component: &mut ForestComponent,
        in_bag_masks: &[BitSet],
        max_smoothing: f64,
        run: &Run,
    ) -> Result<()> {
        let (forest, axis) = (&component.forest, &component.forest.space.axes[0]);
        let [observed_bins] =
            component.assign_outcome_bins(&self.encoding, &self.transformed, &self.y);
        let _reserve = self.reserve_masses(axis.bin_count(), 2)?;
        let score_block = |rows: Range<usize>, mut masses: Vec<f64>| {
            if let Some(atom_index) = self.excluded_atom_index {
                let atom_bin = component.outcome_bins.grid.get_atom_bin(atom_index);
                masses
                    .chunks_exact_mut(axis.bin_count())
                    .for_each(|masses| remove_bin(masses, atom_bin));
            }
            if let Some(ranges) = &self.ranges {
                let batch = self.build_block_distribution(component, rows.clone(), masses);
                return [0.0, self.sum_range_losses(ranges, &batch, rows)];
            }
            self.score_masses(axis, &observed_bins, rows.start, &masses)
        };
        let mut table = LeafDensityTable::build_unsmoothed(forest, run)?;
        let smoothing = search_smoothing(max_smoothing, Some(&self.weights), |smoothing| {
            table.set_smoothing(forest, smoothing, run)?;
            let (features, is_oob) =
                (&self.transformed.features, self.build_oob_filter(in_bag_masks));
            let block_sums = table.map_mass_blocks(forest, features, is_oob, score_block, run)?;
            Ok(self.combine_losses(&block_sums))
        })?;
        table.set_smoothing(forest, smoothing, run)?;
        component.set_smoothing(smoothing, table);
        Ok(())
    }

    /// Returns the diffusion time, up to `max_time`, by the loss that tunes the smoothing; `None` if it
    /// is negligible. `diffuse(time)` returns the masses of this set's rows.
    pub fn tune_diffusion(
        &self,
        component: &ForestComponent,
        observed_bins: &[u16],
        max_time: f64,
        diffuse: impl Fn(f64) -> Vec<f64>,
    ) -> Result<Option<f64>> {
        let axis = &component.forest.space.axes[0];
        let time = search_smoothing(max_time, None, |time| {
            Ok(self.combine_losses(&[self.score_masses(axis, observed_bins, 0, &diffuse(time))]))
        })?;
        Ok((time > MIN_DIFFUSION).then_some(time))
    }

    /// Returns the weighted sums of the ranked probability score and of the log loss, for the `masses`
    /// of the rows from `first_row` on.
    fn score_masses(
        &self,
        axis: &OutcomeAxis,
        observed_bins: &[u16],
        first_row: usize,
        masses: &[f64],
    ) -> [f64; 2] {
        let (mut ranked_score, mut log_loss) = (0.0, 0.0);
        for (row, masses) in (first_row..).zip(masses.chunks_exact(axis.bin_count())) {
            let observed_bin = usize::from(observed_bins[row]);
            let (mut cdf_error, mut row_score) = (0.0, 0.0);
            for (bin, mass) in masses.iter().enumerate() {
                cdf_error += mass - f64::from(u8::from(bin == observed_bin));
                row_score += cdf_error * cdf_error * axis.get_range_volume(bin, bin + 1);
            }
            ranked_score += self.weights[row] * row_score;
            log_loss -= self.weights[row] * libm::log(masses[observed_bin]);
        }
        [ranked_score, log_loss]
    }

    /// Reserves the memory for `copy_count` copies of every row's masses on `bin_count` bins.
    pub(super) fn reserve_masses(
        &self,
        bin_count: usize,
        copy_count: usize,
    ) -> Result<MemoryReserve> {
        MemoryReserve::new(self.y.len() * bin_count, copy_count * size_of::<f64>())
    }

    /// Returns `is_oob(tree, row)`, where `row` indexes this set.
    pub(super) fn build_oob_filter(
        &self,
        in_bag_masks: &[BitSet],
    ) -> impl Fn(usize, u32) -> bool + Sync {
        |tree, row| !in_bag_masks[tree].contains(self.rows[row as usize] as usize)
    }

    /// `block_sums` holds each block's weighted sums of a score and of the log loss.
    fn combine_losses(&self, block_sums: &[[f64; 2]]) -> f64 {
        let [score, log_loss] =
            [0, 1].map(|index| block_sums.iter().map(|sums| sums[index]).sum::<f64>());
        let total_weight = self.weights.iter().sum::<f64>();
        match self.ranges {
            Some(_) => log_loss / total_weight,
            None => libm::log(score) + LOG_LOSS_WEIGHT * log_loss / total_weight,
        }
    }
}

/// Conditions one row's `masses` on an outcome outside `bin`.
fn remove_bin(masses: &mut [f64], bin: usize) {
    masses[bin] = 0.0;
    let total = masses.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    masses.iter_mut().for_each(|mass| *mass /= total);
}
