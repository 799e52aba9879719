//! The squared bias of a forest's prediction at a category level that has few rows.
//!
//! Trees pool such a level with others, which shrinks its prediction toward theirs, and no
//! comparison of trees reveals that. But two rows of one level share the error, and nothing else,
//! so the product of their out-of-bag residuals estimates its square.

use std::iter::zip;

use super::accumulator::predict_by_group;
use super::{HonestRows, RowAssignment};
use crate::base::error::ensure;
use crate::base::rng::{Rng, StreamKey};
use crate::data::{Bin, BinMatrix, BinnedTable, Feature, with_matrix};
use crate::honest::estimated_tree::validate_length;
use crate::honest::{EstimatedTree, OutcomeNormalizer};
use crate::{Result, Run};

/// A level with this many rows has no more bias than any other region.
const MAX_LEVEL_ROWS: usize = 1024;
/// A feature with fewer small levels gives no usable estimate.
const MIN_LEVEL_COUNT: usize = 8;
/// Levels of similar size share one estimate. A size class has this many levels or more.
const MIN_CLASS_LEVELS: usize = 32;
const MAX_PROBE_ROWS_PER_LEVEL: usize = 128;
const MAX_PROBE_ROWS_PER_CLASS: usize = 4096;
/// The error at an unseen level is large, so fewer levels suffice to estimate it.
const MAX_UNSEEN_PROBE_LEVELS: usize = 256;

/// The expected squared bias at each bin of one categorical feature, in offsets.
#[derive(Clone, Debug)]
pub(crate) struct LevelBias {
    pub feature: usize,
    pub squared_biases: Vec<f64>,
}

impl LevelBias {
    pub(super) fn get_squared_bias(&self, binned: &BinnedTable, row: usize) -> f64 {
        let bin = with_matrix!(binned, matrix => matrix.get_column(self.feature)[row].index());
        self.squared_biases[bin]
    }

    pub(super) fn validate(&self, bin_counts: &[usize]) -> Result<()> {
        let (feature, feature_count) = (self.feature, bin_counts.len());
        ensure!(
            feature < feature_count,
            Format,
            "a level bias reads feature {feature} of {feature_count}"
        );
        validate_length("level biases", self.squared_biases.len(), bin_counts[feature])
    }
}

/// One bin of a categorical feature, with its rows in random order.
struct Level {
    bin: usize,
    rows: Vec<u32>,
}

/// A forest, and the rows that estimated its leaves.
pub(super) struct LevelBiasEstimator<'a> {
    pub trees: &'a [EstimatedTree],
    pub assignment: &'a RowAssignment,
    pub normalizer: OutcomeNormalizer,
    pub rows: &'a HonestRows<'a>,
}

impl LevelBiasEstimator<'_> {
    /// Returns the bias of each of `features` that has any.
    pub fn fit(&self, features: &[Feature], run: &Run) -> Result<Vec<LevelBias>> {
        let candidates = features.iter().enumerate().filter(|(_, feature)| {
            feature.is_categorical() && feature.bin_count() >= MIN_LEVEL_COUNT
        });
        let mut biases = run.map(candidates.collect::<Vec<_>>(), |(index, feature)| {
            Ok(LevelBias { feature: index, squared_biases: self.fit_feature(index, feature, run)? })
        })?;
        biases.retain(|bias| bias.squared_biases.iter().any(|&value| value > 0.0));
        Ok(biases)
    }

    fn fit_feature(&self, index: usize, feature: &Feature, run: &Run) -> Result<Vec<f64>> {
        let mut rng = Rng::new(self.assignment.seed, StreamKey::HonestProbeRows, index as u64 + 1);
        let levels = self.list_levels(index, feature.bin_count(), &mut rng);
        // Unseen labels go to the bin of rare levels, or else to that of missing values.
        let (unseen_levels, mut small_levels): (Vec<_>, Vec<_>) = levels
            .into_iter()
            .filter(|level| level.rows.len() < MAX_LEVEL_ROWS || is_rare_bin(feature, level.bin))
            .partition(|level| {
                is_rare_bin(feature, level.bin) || (level.bin == 0 && level.rows.is_empty())
            });
        if small_levels.len() < MIN_LEVEL_COUNT {
            return Ok(vec![]);
        }
        small_levels.sort_by_key(|level| level.rows.len());
        let mut squared_biases = vec![0.0; feature.bin_count()];
        for (class_index, class) in split_size_classes(&small_levels).into_iter().enumerate() {
            let probes = sample_probe_levels(class, &mut rng);
            let squared_bias = self.estimate_squared_bias(&probes, None, run)?;
            class.iter().for_each(|level| squared_biases[level.bin] = squared_bias);
            // An unseen level most resembles the smallest ones.
            for level in unseen_levels.iter().filter(|_| class_index == 0) {
                let probes = &probes[..probes.len().min(MAX_UNSEEN_PROBE_LEVELS)];
                squared_biases[level.bin] =
                    self.estimate_squared_bias(probes, Some((index, level.bin)), run)?;
            }
        }
        Ok(squared_biases)
    }

    fn list_levels(&self, feature: usize, bin_count: usize, rng: &mut Rng) -> Vec<Level> {
        let mut levels: Vec<_> = (0..bin_count).map(|bin| Level { bin, rows: vec![] }).collect();
        with_matrix!(&*self.rows.binned, matrix => {
            zip(0.., matrix.get_column(feature))
                .for_each(|(row, bin)| levels[bin.index()].rows.push(row));
        });
        for level in &mut levels {
            rng.partial_shuffle(&mut level.rows, MAX_PROBE_ROWS_PER_LEVEL);
        }
        levels
    }

    /// Returns the mean squared bias over `levels`, or 0 if it is within one standard error of 0.
    /// With a `substitute` (feature, bin), their rows are predicted as if they were in that bin.
    fn estimate_squared_bias(
        &self,
        levels: &[&[u32]],
        substitute: Option<(usize, usize)>,
        run: &Run,
    ) -> Result<f64> {
        let residuals = self.compute_out_of_bag_residuals(&levels.concat(), substitute, run)?;
        let mut row_residuals = residuals.chunks(self.assignment.groups.group_count());
        // The means of weight · estimate and of weight over a level's pairs of rows.
        let estimate_level = |rows: &&[u32]| {
            let rows: Vec<_> = zip(rows.iter().copied(), row_residuals.by_ref()).collect();
            let get_key = |row: u32| self.rows.unit_keys[row as usize];
            let [mut count, mut sum, mut total_weight] = [0.0; 3];
            for (index, &(row, residuals)) in rows.iter().enumerate() {
                for other in rows[..index].iter().filter(|other| get_key(other.0) != get_key(row)) {
                    if let Some(estimate) = estimate_from_pair(residuals, other.1) {
                        let weight = self.rows.get_weight(row) * self.rows.get_weight(other.0);
                        count += 1.0;
                        sum += weight * estimate;
                        total_weight += weight;
                    }
                }
            }
            (count > 0.0).then(|| [sum / count, total_weight / count])
        };
        let estimates: Vec<[f64; 2]> = levels.iter().filter_map(estimate_level).collect();
        let total_weight: f64 = estimates.iter().map(|[_, weight]| weight).sum();
        let mean = estimates.iter().map(|[sum, _]| sum).sum::<f64>() / total_weight;
        let influences = estimates.iter().map(|[sum, weight]| (sum - weight * mean) / total_weight);
        let count = estimates.len() as f64;
        let std_error =
            (influences.map(|value| value * value).sum::<f64>() * count / (count - 1.0)).sqrt();
        Ok(if mean > std_error { mean } else { 0.0 })
    }

    /// Returns the residual of each of `rows` from each group of trees, row-major. It is NaN if the
    /// row is in the group's half-sample.
    fn compute_out_of_bag_residuals(
        &self,
        rows: &[u32],
        substitute: Option<(usize, usize)>,
        run: &Run,
    ) -> Result<Vec<f64>> {
        let mut binned = self.rows.binned.select_rows(rows);
        if let Some((feature, bin)) = substitute {
            with_matrix!(&mut binned, matrix => *matrix = fill_column(matrix, feature, bin));
        }
        let group_count = self.assignment.groups.group_count();
        let mut residuals = vec![f64::NAN; rows.len() * group_count];
        for group in 0..group_count {
            run.check_cancelled()?;
            let is_in_bag = self.assignment.build_half_sample_predicate(group);
            let is_out_of_bag =
                |&index: &u32| !is_in_bag(self.rows.unit_keys[rows[index as usize] as usize]);
            let indices: Vec<u32> = (0..rows.len() as u32).filter(is_out_of_bag).collect();
            let means =
                predict_by_group(self.trees, self.assignment.groups, group, &binned, &indices);
            for (index, mean) in zip(indices, means) {
                let offset = self.normalizer.to_offset(self.rows.y[rows[index as usize] as usize]);
                residuals[index as usize * group_count + group] = offset - mean;
            }
        }
        Ok(residuals)
    }
}

fn is_rare_bin(feature: &Feature, bin: usize) -> bool {
    bin > 0 && feature.get_label(bin).is_none()
}

/// Divides `levels`, which are sorted by size, into classes that each span a factor of two or more.
fn split_size_classes(mut levels: &[Level]) -> Vec<&[Level]> {
    let mut classes = vec![];
    while !levels.is_empty() {
        // A level needs two rows to contribute an estimate.
        let first = levels.partition_point(|level| level.rows.len() < 2).min(levels.len() - 1);
        let min_size = levels[first].rows.len().max(1);
        let end = levels.partition_point(|level| level.rows.len() < 2 * min_size);
        let end = end.max(first + MIN_CLASS_LEVELS);
        let end = if end + MIN_CLASS_LEVELS > levels.len() { levels.len() } else { end };
        classes.push(&levels[..end]);
        levels = &levels[end..];
    }
    classes
}

/// Returns the probe rows of a random sample of the levels in `class`.
fn sample_probe_levels<'l>(class: &'l [Level], rng: &mut Rng) -> Vec<&'l [u32]> {
    let mut levels: Vec<_> = (class.iter().filter(|level| level.rows.len() > 1))
        .map(|level| &level.rows[..level.rows.len().min(MAX_PROBE_ROWS_PER_LEVEL)])
        .collect();
    rng.shuffle(&mut levels);
    let mut row_count = 0;
    levels.retain(|rows| {
        row_count += rows.len();
        row_count <= MAX_PROBE_ROWS_PER_CLASS
    });
    levels
}

/// Estimates the squared bias that two rows share, from their residuals in each group of trees.
///
/// Over the G groups trained on neither row, the product of the mean residuals has expectation
/// bias² + c · (1 + 1/G), where c is the groups' covariance: the sampling variance that standard
/// errors already include.
fn estimate_from_pair(first: &[f64], second: &[f64]) -> Option<f64> {
    let [mut count, mut first_sum, mut second_sum, mut product_sum] = [0.0; 4];
    for (first, second) in zip(first, second).filter(|&(a, b)| !(a + b).is_nan()) {
        count += 1.0;
        first_sum += first;
        second_sum += second;
        product_sum += first * second;
    }
    let covariance = (product_sum - first_sum * second_sum / count) / (count - 1.0);
    let mean_product = first_sum * second_sum / (count * count);
    (count > 1.0).then(|| mean_product - covariance * (1.0 + 1.0 / count))
}

/// Returns a copy of `matrix` in which every row has `bin` for `feature`.
fn fill_column<B: Bin>(matrix: &BinMatrix<B>, feature: usize, bin: usize) -> BinMatrix<B> {
    let (row_count, feature_count) = (matrix.row_count(), matrix.feature_count());
    let mut bins: Vec<B> =
        (0..feature_count).flat_map(|index| matrix.get_column(index)).copied().collect();
    bins[feature * row_count..][..row_count].fill(B::new(bin));
    BinMatrix::new(bins, row_count, feature_count)
}
