//! Tunes a classifier's smoothing, and its blend with the boosted scores, on out-of-bag rows.

use super::{MAX_SMOOTHING, draw_tuning_rows, search_smoothing};
use crate::data::{Sample, gather_rows};
use crate::density::{DensityForest, LeafDensityTable};
use crate::location::ScoredRows;
use crate::partition::ScoreBlend;
use crate::{Result, Run};

/// The number of rows that are drawn in proportion to the classes.
const MAX_TUNING_ROWS: usize = 10_000;

/// Rows that evaluate a classifier's forest.
pub(crate) struct ClassTuningSet {
    pub scored: ScoredRows,
    pub class_indices: Vec<u16>,
    pub weights: Vec<f64>,
    /// The mean weight of one observation.
    pub row_weight: f64,
}

impl ClassTuningSet {
    /// Draws rows of `sample`, which has these `scored` rows and `class_indices`, and returns them
    /// with their indices. A random draw could miss a rare class, so each class has a minimum count,
    /// and the weights restore the classes' proportions.
    pub fn draw(
        scored: &ScoredRows,
        class_indices: &[u16],
        class_count: usize,
        sample: &Sample,
        seed: u64,
    ) -> (Self, Vec<u32>) {
        let (row_count, mut class_sizes) = (sample.len(), vec![0_usize; class_count]);
        class_indices.iter().for_each(|&class| class_sizes[usize::from(class)] += 1);
        let min_quota = MAX_TUNING_ROWS / (4 * class_count);
        let compute_quota = |&size: &usize| {
            (size as u64 * MAX_TUNING_ROWS as u64 / row_count as u64)
                .max(min_quota as u64)
                .min(size as u64) as usize
        };
        let quotas: Vec<usize> = class_sizes.iter().map(compute_quota).collect();
        let (mut rows, mut drawn_counts) =
            (draw_tuning_rows(sample, row_count, seed), vec![0; class_count]);
        rows.retain(|&row| {
            let class = usize::from(class_indices[row as usize]);
            drawn_counts[class] += 1;
            drawn_counts[class] <= quotas[class]
        });
        let get_weight = |&row: &u32| {
            let class = usize::from(class_indices[row as usize]);
            sample.get_weight(row as usize) * (class_sizes[class] as f64 / quotas[class] as f64)
        };
        let tuning_set = Self {
            scored: scored.select_rows(&rows, class_count),
            class_indices: gather_rows(class_indices, &rows),
            weights: rows.iter().map(get_weight).collect(),
            row_weight: sample.compute_total_weight() / row_count as f64,
        };
        (tuning_set, rows)
    }

    /// Returns the smoothing (`fixed_smoothing`, or else the one with the lowest log loss) and the
    /// blend, if there are boosted scores. Uses the trees where `is_oob(tree, row)`.
    pub fn tune(
        &self,
        forest: &DensityForest,
        fixed_smoothing: Option<f64>,
        is_oob: impl Fn(usize, u32) -> bool + Sync,
        run: &Run,
    ) -> Result<(f64, Option<ScoreBlend>)> {
        let &Self { ref scored, ref class_indices, ref weights, row_weight } = self;
        let class_count = forest.space.axes[0].bin_count();
        let mut table = LeafDensityTable::build_unsmoothed(forest, run)?;
        let mut predict_probabilities = |smoothing| -> Result<Vec<f64>> {
            table.set_smoothing(forest, smoothing, run)?;
            let features = &scored.features;
            Ok(table.map_mass_blocks(forest, features, &is_oob, |_, masses| masses, run)?.concat())
        };
        let max_smoothing = MAX_SMOOTHING * row_weight.clamp(1.0, 1e26);
        let smoothing = match fixed_smoothing {
            Some(smoothing) => smoothing,
            None => search_smoothing(max_smoothing, Some(weights), |smoothing| {
                let probabilities = predict_probabilities(smoothing)?;
                let rows = probabilities.chunks_exact(class_count).zip(class_indices).zip(weights);
                let losses = rows
                    .map(|((row, &class), weight)| -weight * libm::log(row[usize::from(class)]));
                Ok(losses.sum())
            })?,
        };
        if scored.scores.is_empty() {
            return Ok((smoothing, None));
        }
        let probabilities = predict_probabilities(smoothing)?;
        let blend =
            ScoreBlend::fit(&probabilities, &scored.scores, class_indices, weights, row_weight);
        Ok((smoothing, Some(blend)))
    }
}
