//! Brings weights that differ by orders of magnitude to one level, where the features tell them apart.
//!
//! Dividing the weights by any function of the features leaves the distribution of y given the features
//! unchanged. Without that, a forest is tuned in units of the high weights, and one tree that puts a
//! row of high weight into a leaf of low weights decides their prediction.

use rustc_hash::FxHashSet;

use super::{Column, RowInfo, RowSelection, Sample, Table, gather_rows};
use crate::Result;

/// Between two tiers, no weight occurs over a range of this ratio.
const MIN_TIER_RATIO: f64 = 1e4;
/// A region without high weights must gain this many nats, or it could lack them at random.
const MIN_REGION_GAIN: f64 = 20.0;
const MAX_REGIONS: usize = 8;
/// Columns are compared on at most this many rows of each tier.
const MAX_PROBE_ROWS: usize = 2048;

/// The regions that have only the lowest tier of weights, with the factors that give each of them, and
/// the other rows, a mean weight of 1.
pub(crate) struct WeightTiers {
    pub regions: Vec<WeightRegion>,
    pub other_factor: f64,
}

/// A range, its complement or a set of levels of one column, less the regions before it.
pub(crate) struct WeightRegion {
    pub column: usize,
    pub rows: Vec<u32>,
    /// Lies in the gap above the region's tier.
    pub max_weight: f64,
    pub factor: f64,
}

impl WeightTiers {
    /// Returns `None` if there is no region. `weights` belong to the `table_rows`.
    pub fn find(table: &Table, table_rows: RowSelection, weights: &[f64]) -> Option<Self> {
        let compute_factor = |rows: &[u32]| {
            (rows.len() as f64 / gather_rows(weights, rows).iter().sum::<f64>()).min(f64::MAX)
        };
        let mut regions = vec![];
        let mut remaining: Vec<u32> = (0..weights.len() as u32).collect();
        while regions.len() < MAX_REGIONS
            && let Some((max_weight, tiers)) = split_tiers(weights, &remaining)
            && let Some((column, is_inside)) = find_low_region(table, table_rows, &tiers)
        {
            let [low_rows, high_rows] = tiers;
            let (inside, outside): (Vec<_>, Vec<_>) =
                low_rows.into_iter().zip(is_inside).partition(|&(_, is_inside)| is_inside);
            let rows: Vec<u32> = inside.into_iter().map(|(row, _)| row).collect();
            regions.push(WeightRegion { column, factor: compute_factor(&rows), rows, max_weight });
            remaining = outside.into_iter().map(|(row, _)| row).chain(high_rows).collect();
        }
        (!regions.is_empty()).then(|| Self { regions, other_factor: compute_factor(&remaining) })
    }
}

/// Returns `sample` with one mean weight in each region of its [`WeightTiers`], and in the rest.
pub(crate) fn equalize_weight_tiers(table: &Table, sample: Sample) -> Sample {
    let tiers =
        sample.weights().and_then(|weights| WeightTiers::find(table, sample.rows(), weights));
    let Some(WeightTiers { regions, other_factor }) = tiers else { return sample };
    let mut factors = vec![other_factor; sample.len()];
    for WeightRegion { rows, factor, .. } in regions {
        rows.into_iter().for_each(|row| factors[row as usize] = factor);
    }
    sample.scale_weights(&factors)
}

impl Sample {
    /// Returns the sample of `table`, with its tiers of weights equalized if `equalizes_tiers`.
    pub fn from_table(table: &Table, info: RowInfo, equalizes_tiers: bool) -> Result<Self> {
        let sample = Self::new(table.row_count(), info)?;
        Ok(if equalizes_tiers { equalize_weight_tiers(table, sample) } else { sample })
    }
}

/// Returns a weight in the lowest gap between tiers of `weights`, with those of `rows` below and above it.
fn split_tiers(weights: &[f64], rows: &[u32]) -> Option<(f64, [Vec<u32>; 2])> {
    let mut sorted = gather_rows(weights, rows);
    sorted.sort_unstable_by(f64::total_cmp);
    let top = sorted.windows(2).find(|pair| pair[1] >= MIN_TIER_RATIO * pair[0])?[0];
    let limit = MIN_TIER_RATIO.sqrt() * top;
    let tiers: (Vec<u32>, Vec<u32>) = rows.iter().partition(|&&row| weights[row as usize] <= limit);
    Some((limit, tiers.into()))
}

/// Returns the column of the most significant region, and whether each row of the lower of `tiers` is in it.
fn find_low_region(
    table: &Table,
    table_rows: RowSelection,
    tiers: &[Vec<u32>; 2],
) -> Option<(usize, Vec<bool>)> {
    let tiers = tiers.each_ref().map(|rows| table_rows.gather_rows(rows));
    let probes = tiers.each_ref().map(|rows| -> Vec<u32> {
        rows.iter().step_by(rows.len().div_ceil(MAX_PROBE_ROWS)).copied().collect()
    });
    let gains =
        table.columns().iter().map(|column| find_column_region(column, &probes).0).enumerate();
    let (column, _) = gains.max_by(|(_, left), (_, right)| left.total_cmp(right))?;
    let (gain, is_inside) = find_column_region(&table.columns()[column], &tiers);
    (gain >= MIN_REGION_GAIN).then_some((column, is_inside))
}

/// Returns the gain of the largest region of `column` without rows of the higher of `tiers`, which
/// hold table rows, and whether each row of the lower tier is in it.
fn find_column_region(column: &Column, tiers: &[Vec<u32>; 2]) -> (f64, Vec<bool>) {
    let [low_count, high_count] = tiers.each_ref().map(Vec::len);
    let rows = tiers.concat();
    let (is_inside, penalty): (Vec<bool>, f64) = match column
        .read_ordered_values(RowSelection::Indices(&rows))
    {
        Some(mut values) => {
            // Missing values sort last, and -0 with 0.
            values.iter_mut().for_each(|value| {
                *value = if value.is_nan() { f64::NAN } else { *value + 0.0 };
            });
            let (low_values, high_values) = values.split_at_mut(low_count);
            high_values.sort_unstable_by(f64::total_cmp);
            let find_gap =
                |value: &f64| high_values.binary_search_by(|high| high.total_cmp(value)).err();
            // The values below and above all the high rows form one region.
            let gaps: Vec<Option<usize>> =
                low_values.iter().map(|value| Some(find_gap(value)? % high_count)).collect();
            let mut counts = vec![0; high_count];
            gaps.iter().flatten().for_each(|&gap| counts[gap] += 1);
            let fullest = (0..counts.len()).max_by_key(|&gap| counts[gap]);
            (gaps.into_iter().map(|gap| gap == fullest).collect(), libm::log(counts.len() as f64))
        }
        None => {
            let mut hashes = vec![0; rows.len()];
            column.extend_hashes(RowSelection::Indices(&rows), &mut hashes);
            let high_levels: FxHashSet<&u64> = hashes[low_count..].iter().collect();
            let level_count = hashes.iter().collect::<FxHashSet<_>>().len();
            let is_inside = hashes[..low_count].iter().map(|hash| !high_levels.contains(hash));
            (is_inside.collect(), level_count as f64 * std::f64::consts::LN_2)
        }
    };
    // The entropy, in nats, of which rows have the higher tier.
    let compute_entropy = |low_count: usize| {
        let total = (low_count + high_count) as f64;
        let compute_term = |count: usize| count as f64 * libm::log(total / count.max(1) as f64);
        compute_term(low_count) + compute_term(high_count)
    };
    let outside_count = is_inside.iter().filter(|&&is_inside| !is_inside).count();
    (compute_entropy(low_count) - compute_entropy(outside_count) - penalty, is_inside)
}
