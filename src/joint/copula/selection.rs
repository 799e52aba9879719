//! Selects the factors of a copula by out-of-bag likelihood: a forest or a Gaussian copula for each
//! group of outcomes, or one Gaussian copula for all of them.

use super::tuning::{MAX_TUNING_ROWS, OobGain};
use super::{CopulaFactor, CopulaTrainingData, FittedFactor, GaussianTrainingData};
use crate::base::blocks::RowBlocks;
use crate::partition::PartitionParams;
use crate::partition::marginal::draw_tuning_rows;
use crate::{Result, Run};

const BLOCK_ROWS: usize = 250;

impl CopulaTrainingData<'_> {
    pub fn fit_factors(&self, params: &PartitionParams, run: &Run) -> Result<Vec<FittedFactor>> {
        let groups = self.group_outcomes(params.seed, run)?;
        let mut all_outcomes = groups.concat();
        all_outcomes.sort_unstable();
        let fit_group = |outcomes: Vec<usize>| {
            let (forest, gain) = self.fit_dependence_forest(outcomes.clone(), params, run)?;
            Ok(self
                .fit_better_gaussian(outcomes, gain, params.seed, run)?
                .unwrap_or((forest, gain)))
        };
        let (factors, gains): (Vec<_>, Vec<f64>) = run.map(groups, fit_group)?.into_iter().unzip();
        if factors.len() == 1 {
            return Ok(factors);
        }
        // Correlations that are too weak for the pairwise tests can together dominate a sum.
        let merged =
            self.fit_better_gaussian(all_outcomes, gains.iter().sum(), params.seed, run)?;
        Ok(merged.map_or(factors, |(factor, _)| vec![factor]))
    }

    /// Returns the Gaussian factor of `outcomes` and its out-of-bag gain, if that gain is significant
    /// and exceeds `min_gain`.
    fn fit_better_gaussian(
        &self,
        outcomes: Vec<usize>,
        min_gain: f64,
        seed: u64,
        run: &Run,
    ) -> Result<Option<(FittedFactor, f64)>> {
        if outcomes.len() < 2 {
            return Ok(None);
        }
        let levels = outcomes.iter().filter_map(|&outcome| self.levels[outcome].as_ref());
        let level_ranges = levels.map(|levels| &levels.ranges[..]).collect();
        let data = GaussianTrainingData::new(level_ranges, self.sample, seed);
        let factor = data.fit_factor(outcomes, None);

        // Forests are scored on the same rows, so most of the sampling error cancels.
        let rows = draw_tuning_rows(self.sample, MAX_TUNING_ROWS, seed);
        let get_weight = |&row: &u32| self.sample.get_weight(row as usize);
        let total_weight: f64 = rows.iter().map(get_weight).sum();
        let score_row = |row: &u32| {
            (get_weight(row) / total_weight, data.compute_oob_log_density(&factor, *row as usize))
        };
        let blocks = RowBlocks::new(rows.len(), BLOCK_ROWS)
            .map(run, |block| Ok(rows[block].iter().map(score_row).collect::<Vec<_>>()))?;
        let gain = OobGain::new(&blocks.concat());
        Ok((gain.is_significant() && gain.mean > min_gain).then(|| {
            let (factor, in_bag_masks) =
                (CopulaFactor::Gaussian(factor), data.build_in_bag_masks());
            (FittedFactor { factor, in_bag_masks, feature_gains: vec![] }, gain.mean)
        }))
    }
}
