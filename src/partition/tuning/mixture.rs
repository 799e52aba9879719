//! Chooses the weights of a regressor's two forests, from their pilot trees' out-of-bag predictions.
//!
//! A mixture's CRPS is quadratic in the weight and its density is linear, so three evaluations give the
//! loss of every weight.

use super::TuningSet;
use super::regressor::LOG_LOSS_WEIGHT;
use crate::base::bitset::BitSet;
use crate::base::blocks::RowBlocks;
use crate::density::LeafDensityTable;
use crate::distribution::{Distribution, MixtureComponent, RowDistribution};
use crate::partition::ForestComponent;
use crate::{Result, Run};

/// The weight is a multiple of 1 / this.
const WEIGHT_STEPS: u8 = 10;
/// The forest on the outcome itself leaks between segments and slows prediction, so it must lower the
/// loss by this much.
const MIN_MIXTURE_GAIN: f64 = 0.01;
/// With one tree for each row, the centered forest's noise is about this fraction of the squared
/// distance between the two forests' CDFs.
const TREE_NOISE_FRACTION: f64 = 0.65;
/// A censored outcome has no CRPS, so its log loss counts for more.
const CENSORED_LOG_LOSS_WEIGHT: f64 = 0.2;
const MIN_LOG_DENSITY: f64 = -1e3;
const SCORING_BLOCK_ROWS: usize = 256;

/// The scores of one mixture.
struct MixtureScores {
    /// The weighted sum of each row's CRPS in units of its predicted scale, so that the rows with the
    /// largest scale do not decide.
    crps: f64,
    /// For each row.
    log_densities: Vec<f64>,
}

impl TuningSet {
    /// Returns the weight of the second, centered one of two components, each given with its in-bag masks.
    /// Every row of this set must be out of bag for a tree of each.
    pub fn tune_mixture_weight(
        &self,
        components: [(&ForestComponent, &[BitSet]); 2],
        run: &Run,
    ) -> Result<f64> {
        let bin_counts = components.map(|(component, _)| component.outcome_bins.grid.bin_count);
        let _reserve =
            self.reserve_masses(bin_counts[0] + bin_counts[1], run.thread_count().min(3))?;
        let masses =
            run.map(components, |(ForestComponent { forest, smoothing, .. }, masks)| {
                let mut table = LeafDensityTable::build_unsmoothed(forest, run)?;
                table.set_smoothing(forest, *smoothing, run)?;
                let (features, is_oob) = (&self.transformed.features, self.build_oob_filter(masks));
                Ok(table
                    .map_mass_blocks(forest, features, is_oob, |_, masses| masses, run)?
                    .concat())
            })?;
        let scores = run.map([0.0, 0.5, 1.0], |weight: f64| {
            let parts = components.iter().zip(&masses).zip([1.0 - weight, weight]);
            let mixture = parts.filter(|&(_, weight)| weight > 0.0).map(
                |(((component, _), masses), weight)| {
                    component.build_component(masses.clone(), weight, &self.transformed)
                },
            );
            self.score_mixture(mixture.collect(), run)
        })?;
        let (uncentered, centered) = (&scores[0], &scores[2]);
        let squared_distance = 4.0 * (uncentered.crps.midpoint(centered.crps) - scores[1].crps);
        // Any mixture averages out the noise of a row's few pilot trees, which the whole forest lacks.
        let noise =
            TREE_NOISE_FRACTION * squared_distance / self.compute_mean_tree_count(components[1].1);
        let total_weight: f64 = self.weights.iter().sum();
        let compute_loss = |weight: f64| {
            let crps = uncentered.crps + weight * (centered.crps - uncentered.crps)
                - weight * (1.0 - weight) * squared_distance
                - weight * weight * noise;
            let log_densities = uncentered.log_densities.iter().zip(&centered.log_densities);
            let log_likelihoods =
                log_densities.zip(&self.weights).map(|((&first, &second), row_weight)| {
                    let max = first.max(second);
                    let density =
                        (1.0 - weight) * libm::exp(first - max) + weight * libm::exp(second - max);
                    row_weight * (max + libm::log(density)).max(MIN_LOG_DENSITY)
                });
            let log_loss = -log_likelihoods.sum::<f64>() / total_weight;
            let loss = match self.ranges {
                Some(_) => CENSORED_LOG_LOSS_WEIGHT * log_loss,
                None => libm::log(crps.max(f64::MIN_POSITIVE)) + LOG_LOSS_WEIGHT * log_loss,
            };
            loss + if weight < 1.0 { MIN_MIXTURE_GAIN } else { 0.0 }
        };
        let weights =
            (0..=WEIGHT_STEPS).rev().map(|step| f64::from(step) / f64::from(WEIGHT_STEPS));
        let losses = weights.map(|weight| (compute_loss(weight), weight));
        let best = losses
            .fold((f64::INFINITY, 1.0), |best, next| if next.0 < best.0 { next } else { best });
        Ok(best.1)
    }

    /// Returns the mean number of trees for which a row is out of bag.
    fn compute_mean_tree_count(&self, in_bag_masks: &[BitSet]) -> f64 {
        let is_oob = self.build_oob_filter(in_bag_masks);
        let count_rows = |tree| (0..self.y.len() as u32).filter(|&row| is_oob(tree, row)).count();
        (0..in_bag_masks.len()).map(count_rows).sum::<usize>() as f64 / self.y.len() as f64
    }

    fn score_mixture(&self, mixture: Vec<MixtureComponent>, run: &Run) -> Result<MixtureScores> {
        let batch = Distribution::new(self.encoding.support.clone(), mixture);
        let blocks = RowBlocks::new(self.y.len(), SCORING_BLOCK_ROWS).map(run, |rows| {
            let mut distribution = RowDistribution::new(&self.encoding.support);
            let score_row = |row: usize| {
                batch.load_row(row, &mut distribution);
                if let Some(ranges) = &self.ranges {
                    return (0.0, -self.compute_range_loss(ranges[row], &distribution));
                }
                let crps = distribution.crps(self.y[row]) / self.transformed.location_scale[row][1];
                (self.weights[row] * crps, distribution.logpdf(self.y[row]).max(MIN_LOG_DENSITY))
            };
            Ok(rows.map(score_row).collect::<Vec<_>>())
        })?;
        let (scores, log_densities): (Vec<f64>, _) = blocks.into_iter().flatten().unzip();
        Ok(MixtureScores { crps: scores.iter().sum(), log_densities })
    }
}
