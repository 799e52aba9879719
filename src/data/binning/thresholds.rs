//! Chooses the thresholds of an ordered column: midpoints between distinct values, at weighted
//! quantiles if there are more values than bins. Values of every type are compared as sort keys:
//! unsigned integers with the same order.

use rustc_hash::FxHashSet;

use super::sentinels::{MIN_SENTINEL_WEIGHT, count_sentinel_bins, find_edges_with_sentinels};
use super::{BinMapper, find_quantile_edges};
use crate::base::rng::{Rng, StreamKey};
use crate::data::table::is_present;
use crate::data::{IntegerType, Sample, Values};

/// Quantiles are estimated from at most this many rows for each bin.
const MAX_ROWS_PER_BIN: usize = 256;
const SIGN_BIT: u64 = 1 << 63;

/// The sort keys of the two adjacent distinct values between which a threshold lies.
#[derive(Clone, Copy)]
struct KeyInterval {
    lower: u64,
    upper: u64,
}

/// Returns the mapper of a column of numbers or times, fitted to the rows of `sample`, and its
/// [`sentinel_bin_counts`](super::Feature::sentinel_bin_counts).
/// `extreme_rows` are table rows with the column's minimum or maximum, if that is repeated.
pub(super) fn fit_ordered_mapper(
    values: &Values,
    extreme_rows: Vec<usize>,
    sample: &Sample,
    max_bins: usize,
) -> (BinMapper, [usize; 2]) {
    let mut search = IntervalSearch { sample, extreme_rows, max_bins, sentinel_bin_counts: [0, 0] };
    let build_float_mapper = |intervals| BinMapper::Float(compute_float_midpoints(intervals));
    let mapper = match *values {
        Values::F64(values) => search
            .find_intervals(|row| encode_float_key(values.get(row)), decode_float_key)
            .map(build_float_mapper),
        Values::F32(values) => search
            .find_intervals(|row| encode_float_key(values.get(row).into()), decode_float_key)
            .map(build_float_mapper),
        Values::Integer { values, validity, integer_type, nanoseconds_per_unit } => {
            let get_key =
                |row| is_present(validity, row).then(|| values.get(row) as u64 ^ SIGN_BIT);
            let decode_key =
                |key: u64| i128::from((key ^ SIGN_BIT) as i64) * i128::from(nanoseconds_per_unit);
            search
                .find_intervals(get_key, |key| decode_key(key) as f64)
                .map(|intervals| build_integer_mapper(integer_type, &intervals, decode_key))
        }
        Values::Unsigned { values, validity } => search
            .find_intervals(
                |row| is_present(validity, row).then(|| values.get(row)),
                |key| key as f64,
            )
            .map(|intervals| build_integer_mapper(IntegerType::Number, &intervals, i128::from)),
        Values::Labels { .. } | Values::Missing(_) => None,
    };
    (mapper.unwrap_or(BinMapper::Empty), search.sentinel_bin_counts)
}

/// Returns thresholds that divide `values` into at most `max_bins` bins.
pub(super) fn find_float_thresholds(
    values: &[f64],
    weights: Option<&[f64]>,
    max_bins: usize,
) -> Vec<f64> {
    let get_key = |row: usize| encode_float_key(values[row]);
    let (keys, key_weights) = sample_distinct_keys(values.len(), weights, max_bins, get_key);
    compute_float_midpoints(build_intervals(&keys, find_quantile_edges(&key_weights, max_bins)))
}

/// Returns the distinct `values` other than NaN in increasing order, and the total weight of each.
pub(crate) fn count_distinct_floats(
    values: &[f64],
    weights: Option<&[f64]>,
) -> (Vec<f64>, Vec<f64>) {
    let (keys, key_weights) =
        count_distinct_keys(0..values.len(), weights, |row| encode_float_key(values[row]));
    (keys.into_iter().map(decode_float_key).collect(), key_weights)
}

/// The arguments and the result of [`fit_ordered_mapper`] that do not depend on the column's type.
struct IntervalSearch<'s> {
    sample: &'s Sample,
    extreme_rows: Vec<usize>,
    max_bins: usize,
    sentinel_bin_counts: [usize; 2],
}

impl IntervalSearch<'_> {
    /// Returns the interval of each threshold; `None` if every value is missing. `get_key` takes a
    /// table row, and returns `None` for a missing value.
    fn find_intervals(
        &mut self,
        get_key: impl Fn(usize) -> Option<u64>,
        decode_key: impl Fn(u64) -> f64,
    ) -> Option<Vec<KeyInterval>> {
        let (rows, weights, max_bins) = (self.sample.rows(), self.sample.weights(), self.max_bins);
        let (mut keys, mut key_weights) =
            sample_distinct_keys(rows.len(), weights, max_bins, |index| get_key(rows.get(index)));
        // The subsample of a long column may hold a rare sentinel once, or not at all. The
        // extremes are of all rows, so an honest fit must not use them.
        let has_all_rows = rows.len() == self.sample.get_fit_rows().len();
        if has_all_rows && keys.len() > max_bins && compute_stride(rows.len(), max_bins) > 1 {
            for key in self.extreme_rows.iter().filter_map(|&row| get_key(row)) {
                let index = keys.binary_search(&key).unwrap_or_else(|index| {
                    keys.insert(index, key);
                    key_weights.insert(index, 0.0);
                    index
                });
                key_weights[index] = key_weights[index].max(MIN_SENTINEL_WEIGHT);
            }
        }
        let get_value = |index: usize| decode_key(keys[index]);
        let edges = find_edges_with_sentinels(&key_weights, &get_value, max_bins);
        self.sentinel_bin_counts = count_sentinel_bins(&key_weights, &get_value, &edges);
        (!keys.is_empty()).then(|| build_intervals(&keys, edges))
    }
}

/// Returns the interval below `keys[edge]` for each of `edges`.
fn build_intervals(keys: &[u64], edges: Vec<usize>) -> Vec<KeyInterval> {
    edges.into_iter().map(|edge| KeyInterval { lower: keys[edge - 1], upper: keys[edge] }).collect()
}

/// Returns the number of rows from which the subsample of a column draws one.
fn compute_stride(row_count: usize, max_bins: usize) -> usize {
    row_count.div_ceil(MAX_ROWS_PER_BIN * max_bins.max(256))
}

/// [`count_distinct_keys`] on a subsample of a long column. If all distinct keys fit in `max_bins`
/// bins, the result has every one, and each has the weight of a repeated value.
fn sample_distinct_keys(
    row_count: usize,
    weights: Option<&[f64]>,
    max_bins: usize,
    get_key: impl Fn(usize) -> Option<u64>,
) -> (Vec<u64>, Vec<f64>) {
    let stride = compute_stride(row_count, max_bins);
    if stride == 1 {
        return count_distinct_keys(0..row_count, weights, &get_key);
    }
    let mut rng = Rng::new(0, StreamKey::BinningSample, 0);
    let sampled_rows: Vec<usize> = (0..row_count)
        .step_by(stride)
        .map(|start| start + rng.next_index(stride.min(row_count - start)))
        .collect();
    let (keys, key_weights) = count_distinct_keys(sampled_rows.into_iter(), weights, &get_key);
    if keys.len() > max_bins {
        return (keys, key_weights);
    }
    // The subsample may have missed rare values, and there are unused bins for them.
    let mut all_keys: FxHashSet<u64> = keys.iter().copied().collect();
    all_keys.reserve(8 * keys.len());
    let sampled_keys = all_keys.clone();
    all_keys.extend((0..row_count).filter_map(&get_key).filter(|key| !sampled_keys.contains(key)));
    if all_keys.len() > max_bins {
        return count_distinct_keys(0..row_count, weights, &get_key);
    }
    let mut keys: Vec<u64> = all_keys.into_iter().collect();
    keys.sort_unstable();
    let key_weights = vec![MIN_SENTINEL_WEIGHT; keys.len()];
    (keys, key_weights)
}

/// Returns the distinct keys of `rows` in increasing order, and the total weight of each.
fn count_distinct_keys(
    rows: impl ExactSizeIterator<Item = usize>,
    weights: Option<&[f64]>,
    get_key: impl Fn(usize) -> Option<u64>,
) -> (Vec<u64>, Vec<f64>) {
    let Some(weights) = weights else {
        // With no branch on the values, loads that miss the cache overlap.
        let (mut keys, mut key_count) = (vec![0; rows.len()], 0);
        for key in rows.map(get_key) {
            keys[key_count] = key.unwrap_or(0);
            key_count += usize::from(key.is_some());
        }
        keys.truncate(key_count);
        keys.sort_unstable();
        return keys.chunk_by(u64::eq).map(|equal| (equal[0], equal.len() as f64)).unzip();
    };
    let mut pairs: Vec<(u64, f64)> =
        rows.filter_map(|row| Some((get_key(row)?, weights[row]))).collect();
    pairs.sort_by_key(|&(key, _)| key);
    pairs
        .chunk_by(|(key, _), (next_key, _)| key == next_key)
        .map(|equal| (equal[0].0, equal.iter().map(|&(_, weight)| weight).sum::<f64>()))
        .unzip()
}

/// Returns the sort key of `value`, in which −0 equals 0; `None` for NaN.
fn encode_float_key(value: f64) -> Option<u64> {
    let bits = (value + 0.0).to_bits();
    (!value.is_nan()).then_some(if bits & SIGN_BIT == 0 { bits | SIGN_BIT } else { !bits })
}

fn decode_float_key(key: u64) -> f64 {
    f64::from_bits(if key & SIGN_BIT == 0 { !key } else { key ^ SIGN_BIT })
}

/// Returns a threshold with `lower <= threshold < upper`, even for adjacent or infinite floats.
fn compute_midpoint(lower: f64, upper: f64) -> f64 {
    let midpoint = lower.midpoint(upper);
    if midpoint < upper { midpoint } else { lower }
}

fn compute_float_midpoints(intervals: Vec<KeyInterval>) -> Vec<f64> {
    let bounds = intervals.iter().map(|keys| [keys.lower, keys.upper].map(decode_float_key));
    bounds.map(|[lower, upper]| compute_midpoint(lower, upper)).collect()
}

/// Uses float thresholds for numbers whose midpoints `f64` represents exactly, and integer
/// thresholds otherwise.
fn build_integer_mapper(
    integer_type: IntegerType,
    intervals: &[KeyInterval],
    decode_key: impl Fn(u64) -> i128,
) -> BinMapper {
    let bounds = intervals.iter().map(|keys| [keys.lower, keys.upper].map(&decode_key));
    let is_exact_as_float = |bound: i128| bound.abs() < 1 << 52;
    if integer_type == IntegerType::Number && bounds.clone().flatten().all(is_exact_as_float) {
        let midpoints = bounds.map(|[lower, upper]| compute_midpoint(lower as f64, upper as f64));
        return BinMapper::Float(midpoints.collect());
    }
    let thresholds = bounds.map(|[lower, upper]| lower + (upper - lower) / 2).collect();
    BinMapper::Integer { integer_type, thresholds }
}
