//! Fits the corrections of a tuned forest's masses: the deviation limit and the mean tilt of a forest
//! on the outcome itself, the diffusion of a centered one, and the sharpening of their mixture.

use super::deviation_limit::DeviationScale;
use super::diffusion::MAX_DIFFUSION;
use super::mean_tilt::{TiltAxis, TiltRow};
use super::sharpening::{LevelObservation, RowLevels, fit_sharpening};
use super::trainer::{FittedComponent, ForestTrainer};
use super::{ForestComponent, RegressionData};
use crate::Result;
use crate::base::bitset::BitSet;
use crate::data::gather_rows;
use crate::data::sampling::SamplingUnits;
use crate::outcome::DistinctValues;

/// The deviation limit is fitted on this many tuning rows, and this many rows at each end of y.
const DEVIATION_ROW_COUNT: usize = 1500;
const EXTREME_ROW_COUNT: usize = 250;
const MAX_TILT_ROWS: usize = 4000;
const MAX_DIFFUSION_ROWS: usize = 1000;
/// An outcome with fewer distinct values among that many rows is neither diffused nor sharpened.
const MIN_VALUE_COUNT: usize = 50;
/// The sharpening is fitted on a table of at least this many rows or groups, and on at most so many rows.
const MIN_SHARPENING_UNITS: usize = 2000;
const MAX_SHARPENING_ROWS: usize = 10_000;
const SHARPENING_BLOCK_ROWS: usize = 512;

impl ForestTrainer<'_> {
    /// Fits the corrections that depend on one forest alone.
    pub(super) fn fit_corrections(
        &self,
        component: &mut ForestComponent,
        in_bag_masks: &[BitSet],
        tuning_rows: &[u32],
    ) -> Result<()> {
        if !component.centered {
            self.fit_deviation_limit(component, in_bag_masks, tuning_rows);
            self.fit_mean_tilt(component, in_bag_masks);
        } else if self.params.tree_count() > 1 && !self.has_few_values() {
            self.fit_diffusion(component, in_bag_masks)?;
        }
        Ok(())
    }

    /// Whether the outcome is so coarse that a bin holds one value, whose mass must stay there.
    fn has_few_values(&self) -> bool {
        let y = self.data.y;
        let values: Vec<f64> =
            y.iter().copied().step_by(y.len().div_ceil(MAX_DIFFUSION_ROWS).max(1)).collect();
        DistinctValues::new(&values, None).values.len() < MIN_VALUE_COUNT.min(values.len() / 4)
    }

    fn fit_diffusion(
        &self,
        component: &mut ForestComponent,
        in_bag_masks: &[BitSet],
    ) -> Result<()> {
        let Some(set) = self.build_oob_set(&[in_bag_masks], MAX_DIFFUSION_ROWS) else {
            return Ok(());
        };
        let (masses, observed_bins) =
            self.predict_training_rows(component, in_bag_masks, &set.rows);
        let diffuse = |time: f64| {
            let mut masses = masses.clone();
            component.diffuse_masses(&mut masses, time);
            masses
        };
        component.diffusion =
            set.tune_diffusion(component, &observed_bins, MAX_DIFFUSION, diffuse)?;
        Ok(())
    }

    /// Fits one sharpening to the mixture of `components`, whose other corrections must be fitted.
    pub(super) fn fit_sharpening(&self, components: &mut [FittedComponent]) -> Result<()> {
        // A shape that varies with the scale would break a monotonic constraint, and a count has no scale.
        let is_excluded =
            self.params.has_constraints() || self.encoding.is_count || self.has_few_values();
        let is_small = SamplingUnits::new(self.data.sample).len() < MIN_SHARPENING_UNITS;
        if is_excluded || is_small || self.overfit_ratio.is_none() || self.params.tree_count() == 1
        {
            return Ok(());
        }
        let halves: Vec<&[BitSet]> = components
            .iter()
            .map(|fitted| &fitted.in_bag_masks[..fitted.in_bag_masks.len() / 2])
            .collect();
        let Some(set) = self.build_oob_set(&halves, MAX_SHARPENING_ROWS) else { return Ok(()) };
        let blocks = self.run.map(set.rows.chunks(SHARPENING_BLOCK_ROWS), |indices| {
            let [all, half] =
                [1, 2].map(|divisor| self.observe_levels(components, divisor, indices));
            Ok(Vec::from_iter(all.into_iter().zip(half).map(|(all, half)| Some([all?, half?]))))
        })?;
        let observed = blocks.into_iter().flatten().zip(set.weights);
        let (rows, weights): (Vec<_>, Vec<_>) =
            observed.filter_map(|(row, weight)| Some((row?, weight))).unzip();
        let sharpening = fit_sharpening(&rows, &weights);
        components.iter_mut().for_each(|fitted| fitted.component.sharpening = sharpening.clone());
        Ok(())
    }

    /// Observes the training rows `indices` under the first 1 / `divisor` of each forest's trees.
    fn observe_levels(
        &self,
        components: &[FittedComponent],
        divisor: usize,
        indices: &[u32],
    ) -> Vec<Option<LevelObservation>> {
        let mut observations = vec![Some(LevelObservation::default()); indices.len()];
        for FittedComponent { component, in_bag_masks, .. } in components {
            let masks = &in_bag_masks[..in_bag_masks.len() / divisor];
            let (masses, observed_bins) = self.predict_training_rows(component, masks, indices);
            let grid = &component.outcome_bins.grid;
            let mut levels = RowLevels::new(grid);
            for (index, masses) in masses.chunks_exact(grid.bin_count).enumerate() {
                let scale = component.get_scale(self.data.rows, indices[index] as usize);
                let observation = levels.observe_row(masses, observed_bins[index], scale);
                observations[index] = observations[index]
                    .zip(observation)
                    .map(|(sum, other)| sum.add_component(other, component.weight));
            }
        }
        observations
    }

    /// Uses rows that are not atoms.
    fn fit_mean_tilt(&self, component: &mut ForestComponent, in_bag_masks: &[BitSet]) {
        let (y, support) = (self.data.y, &self.encoding.support);
        let is_non_negative = y.iter().all(|&y| y >= 0.0);
        if self.overfit_ratio.is_some() || self.params.has_constraints() || !is_non_negative {
            return;
        }
        let indices = self.draw_rows_where(|y| support.find_atom_index(y).is_none(), MAX_TILT_ROWS);
        if indices.is_empty() {
            return;
        }
        let (masses, observed_bins) = self.predict_training_rows(component, in_bag_masks, &indices);
        let (grid, sample) = (&component.outcome_bins.grid, self.winsorized.select_rows(&indices));
        let has_frequency_weights = sample.has_frequency_weights();
        let build_row = |(row, masses)| {
            let weight = sample.get_weight(row);
            let observation_weight = if has_frequency_weights { 1.0 } else { weight };
            TiltRow { masses, observed_bin: observed_bins[row].into(), weight, observation_weight }
        };
        let rows = masses.chunks_exact(grid.bin_count).enumerate().map(build_row).collect();
        component.mean_tilt = TiltAxis::new(grid).fit_tilt(rows);
    }

    /// Uses `tuning_rows` and the rows with the most extreme outcomes.
    fn fit_deviation_limit(
        &self,
        component: &mut ForestComponent,
        in_bag_masks: &[BitSet],
        tuning_rows: &[u32],
    ) {
        let y = self.data.y;
        let mut indices: Vec<u32> = (0..y.len() as u32).collect();
        if y.len() > tuning_rows.len() + 2 * EXTREME_ROW_COUNT {
            let compare_outcomes = |a: &u32, b: &u32| y[*a as usize].total_cmp(&y[*b as usize]);
            let upper = indices.select_nth_unstable_by(EXTREME_ROW_COUNT, compare_outcomes).2;
            upper.select_nth_unstable_by(upper.len() - EXTREME_ROW_COUNT, compare_outcomes);
            indices.splice(
                EXTREME_ROW_COUNT..y.len() - EXTREME_ROW_COUNT,
                tuning_rows.iter().take(DEVIATION_ROW_COUNT).copied(),
            );
        }
        let (masses, observed_bins) = self.predict_training_rows(component, in_bag_masks, &indices);
        let limit =
            DeviationScale::new(&component.outcome_bins.grid).fit_limit(&masses, &observed_bins);
        component.deviation_limit = limit.is_finite().then_some(limit);
    }

    /// Returns the masses and the outcome bins of the training rows `indices`. A row is predicted by
    /// the trees of `in_bag_masks` for which it is out of bag, or by all if no row is.
    fn predict_training_rows(
        &self,
        component: &ForestComponent,
        in_bag_masks: &[BitSet],
        indices: &[u32],
    ) -> (Vec<f64>, Vec<u16>) {
        let RegressionData { rows, y, sample } = self.data;
        let (rows, y) = (&rows.select_rows(indices), &gather_rows(y, indices));
        let uses_all_rows = !self.params.has_out_of_bag_rows(sample);
        let include_tree = |tree: usize, index: u32| {
            let row = indices[index as usize] as usize;
            uses_all_rows || in_bag_masks.get(tree).is_some_and(|mask| !mask.contains(row))
        };
        let [observed_bins] = component.assign_outcome_bins(self.encoding, rows, y);
        (component.predict_masses(&rows.features, include_tree), observed_bins)
    }
}
