//! Maps outcome values to quantile levels in [0, 1], and levels to the bins of a copula axis. The
//! edges of those bins are the axis's cumulative volumes.

use std::ops::Range;

use crate::base::blocks::RowBlocks;
use crate::base::rng::{Rng, StreamKey, derive_seed};
use crate::data::Sample;
use crate::density::OutcomeAxis;
use crate::distribution::{Distribution, RowDistribution};
use crate::partition::PartitionParams;
use crate::{Result, Run};

const BLOCK_ROWS: usize = 1024;
/// The default number of level bins is this multiple of the total weight to the power 0.28.
const BIN_COUNT_FACTOR: f64 = 4.0;
/// Levels closer than this are equal, up to the rounding error of a sum of masses.
const LEVEL_TOLERANCE: f64 = 1e-13;

/// One outcome's binned quantile levels.
pub(crate) struct BinnedLevels {
    pub axis: OutcomeAxis,
    /// One for each row.
    pub bins: Vec<u16>,
    /// Each row's [level range](compute_level_range); empty if no Gaussian factor is considered.
    pub ranges: Vec<[f64; 2]>,
}

/// Returns the axis for the levels of a conditional marginal. Bins narrow toward both ends.
pub(crate) fn build_level_axis(params: &PartitionParams, sample: &Sample) -> OutcomeAxis {
    let default_count =
        (BIN_COUNT_FACTOR * libm::pow(sample.compute_total_weight(), 0.28)) as usize;
    let bin_count = default_count.clamp(4, 128).min(params.max_outcome_bins.unwrap_or(usize::MAX));
    let volumes: Vec<f64> = (0..bin_count)
        .map(|bin| libm::sin(std::f64::consts::PI * (bin as f64 + 0.5) / bin_count as f64))
        .collect();
    OutcomeAxis::new(&volumes, true)
}

/// Returns `[P(Y < y), P(Y ≤ y)]`, the range of the levels whose quantile is `y`.
pub(crate) fn compute_level_range(distribution: &RowDistribution, y: f64) -> [f64; 2] {
    let y = distribution.support.round_to_lattice(y);
    let end = distribution.cdf(y);
    [(end - distribution.pmf(y)).max(0.0), end]
}

/// Returns the [level range](compute_level_range) of `y[row]`, for each of `rows`. `predict` returns
/// the marginal distributions of a block of `rows`.
pub(crate) fn compute_level_ranges(
    y: &[f64],
    rows: &[u32],
    predict: impl Fn(&[u32]) -> Result<Distribution> + Sync,
    run: &Run,
) -> Result<Vec<[f64; 2]>> {
    if rows.is_empty() {
        return Ok(vec![]);
    }
    let blocks = RowBlocks::new(rows.len(), BLOCK_ROWS).map(run, |block| {
        let rows = &rows[block];
        let batch = predict(rows)?;
        let mut distribution = RowDistribution::new(batch.support());
        let ranges = rows.iter().enumerate().map(|(index, &row)| {
            batch.load_row(index, &mut distribution);
            compute_level_range(&distribution, y[row as usize])
        });
        Ok(ranges.collect::<Vec<_>>())
    })?;
    Ok(blocks.concat())
}

/// Returns the bin on `axis` of the quantile level of each of `rows`, which have the level `ranges`.
///
/// At a point mass, the level is drawn uniformly from its range, which keeps the levels uniform.
/// `outcome` and `seed` key the draw.
pub(crate) fn assign_level_bins(
    outcome: usize,
    rows: impl Iterator<Item = u32>,
    ranges: &[[f64; 2]],
    axis: &OutcomeAxis,
    seed: u64,
) -> Vec<u16> {
    let seed = derive_seed(seed, StreamKey::QuantileLevels, outcome as u64);
    let bins = rows.zip(ranges).map(|(row, &[start, end])| {
        let uniform = Rng::new(seed, StreamKey::QuantileLevelRow, row.into()).next_uniform();
        find_level_bin(axis, start + (end - start) * uniform) as u16
    });
    bins.collect()
}

fn find_level_bin(axis: &OutcomeAxis, level: f64) -> usize {
    let inner_edges = &axis.cumulative_volumes()[1..axis.bin_count()];
    inner_edges.partition_point(|&edge| edge <= level + LEVEL_TOLERANCE)
}

/// Adds `mass` to `bin_masses`, distributed uniformly over the levels from `start` to `end`.
/// Returns the bins that it was added to.
pub(crate) fn add_uniform_mass(
    axis: &OutcomeAxis,
    [start, end]: [f64; 2],
    mass: f64,
    bin_masses: &mut [f64],
) -> Range<usize> {
    let first = find_level_bin(axis, start);
    let last = find_level_bin(axis, end - 2.0 * LEVEL_TOLERANCE);
    if last <= first {
        bin_masses[first] += mass;
        return first..first + 1;
    }
    let mut low = start;
    for (bin, bin_mass) in (first..).zip(&mut bin_masses[first..=last]) {
        let high = if bin == last { end } else { axis.cumulative_volumes()[bin + 1] };
        *bin_mass += mass * ((high - low) / (end - start));
        low = high;
    }
    first..last + 1
}
