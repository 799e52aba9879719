//! Gives a bin of its own to a repeated value that stands apart from its neighbors, such as -99999
//! for "not measured". Quantile bins would merge a rare one with real values.

use super::find_quantile_edges;

/// A sentinel is repeated. A single outlier has too little weight for a tree to isolate it.
pub(super) const MIN_SENTINEL_WEIGHT: f64 = 2.0;
const MAX_SENTINELS: usize = 8;
/// Each sentinel takes up to two edges, and together they take at most a quarter of them.
const MIN_BINS_PER_SENTINEL: usize = 8;
/// The core of a column excludes this fraction of the distinct values at each end.
const TAIL_FRACTION: f64 = 0.05;
/// A sentinel lies beyond a gap of at least this fraction of the core's range, or else it is a spike.
const MIN_GAP_FRACTION: f64 = 1.0 / 16.0;
/// A spike has at least this multiple of the weight of most of its neighbors.
const MIN_SPIKE_RATIO: f64 = 8.0;
/// The number of neighbors on each side. A quarter of them may be other spikes.
const NEIGHBOR_COUNT: usize = 8;
/// At most this many distinct values at each end are remote sentinels.
const MAX_REMOTE_VALUES: usize = 4;
/// They lie beyond a gap of at least this fraction of the range of the values between them.
const MIN_REMOTE_GAP_FRACTION: f64 = 0.5;
/// With fewer other values, a wide gap is more likely part of a scale, as in 1, 10, 100.
const MIN_MEASURED_VALUES: usize = 10;

/// Returns the number of bins at each end that hold remote sentinels, which would dominate a slope.
/// `edges` are the indices of the values that start a bin.
pub(super) fn count_sentinel_bins(
    weights: &[f64],
    get_value: &dyn Fn(usize) -> f64,
    edges: &[usize],
) -> [usize; 2] {
    let count = weights.len();
    if count < MIN_MEASURED_VALUES + 2 * MAX_REMOTE_VALUES {
        return [0, 0];
    }
    let range = get_value(count - 1 - MAX_REMOTE_VALUES) - get_value(MAX_REMOTE_VALUES);
    // Returns the position of `edge` among the edges, if it separates the `remote` values.
    let find_gap = |edge: usize, remote: &[f64]| {
        let is_gap = get_value(edge) - get_value(edge - 1) > MIN_REMOTE_GAP_FRACTION * range;
        let is_repeated = remote.iter().any(|&weight| weight >= MIN_SENTINEL_WEIGHT);
        edges.binary_search(&edge).ok().filter(|_| is_gap && is_repeated)
    };
    let low = (1..=MAX_REMOTE_VALUES).rev().find_map(|edge| find_gap(edge, &weights[..edge]));
    let high = (count - MAX_REMOTE_VALUES..count).find_map(|edge| find_gap(edge, &weights[edge..]));
    [low.map_or(0, |position| position + 1), high.map_or(0, |position| edges.len() - position)]
}

/// Like [`find_quantile_edges`], with an edge on both sides of each sentinel. `get_value(index)` is
/// the value that has `weights[index]`.
pub(super) fn find_edges_with_sentinels(
    weights: &[f64],
    get_value: &dyn Fn(usize) -> f64,
    max_bins: usize,
) -> Vec<usize> {
    let edges = find_quantile_edges(weights, max_bins);
    if weights.len() <= max_bins {
        return edges;
    }
    let mut sentinels = find_sentinels(weights, get_value);
    sentinels.truncate(MAX_SENTINELS.min(max_bins / MIN_BINS_PER_SENTINEL));
    let mut required_edges: Vec<usize> = (sentinels.iter().flat_map(|&index| [index, index + 1]))
        .filter(|edge| (1..weights.len()).contains(edge))
        .collect();
    if required_edges.iter().all(|edge| edges.binary_search(edge).is_ok()) {
        return edges;
    }
    required_edges.extend(find_quantile_edges(weights, max_bins - required_edges.len()));
    required_edges.sort_unstable();
    required_edges.dedup();
    required_edges
}

/// Returns the indices of the sentinels: those beyond a gap, widest first, and then the spikes,
/// with those at either end first.
fn find_sentinels(weights: &[f64], get_value: &dyn Fn(usize) -> f64) -> Vec<usize> {
    let last = weights.len() - 1;
    let tail_count = (TAIL_FRACTION * weights.len() as f64) as usize;
    let min_gap = MIN_GAP_FRACTION * (get_value(last - tail_count) - get_value(tail_count));
    // No value is a spike unless it outweighs the lightest, which spares most of them the search.
    let min_spike_weight = MIN_SPIKE_RATIO * weights.iter().copied().fold(f64::INFINITY, f64::min);

    let mut candidates = vec![];
    for index in (0..=last).filter(|&index| weights[index] >= MIN_SENTINEL_WEIGHT) {
        let inner_index = if index <= last / 2 { index + 1 } else { index - 1 };
        let gap = (get_value(index) - get_value(inner_index)).abs();
        if gap > min_gap {
            candidates.push((0, gap, index));
        } else if weights[index] >= min_spike_weight && is_spike(weights, index) {
            let is_at_end = index.min(last - index) < NEIGHBOR_COUNT / 2;
            candidates.push((if is_at_end { 1 } else { 2 }, weights[index], index));
        }
    }
    candidates.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.total_cmp(&a.1)));
    candidates.into_iter().map(|(_, _, index)| index).collect()
}

fn is_spike(weights: &[f64], index: usize) -> bool {
    let window_size = (2 * NEIGHBOR_COUNT + 1).min(weights.len());
    let start = index.saturating_sub(NEIGHBOR_COUNT).min(weights.len() - window_size);
    let is_heavy = |&&weight: &&f64| MIN_SPIKE_RATIO * weight > weights[index];
    // The value itself is among the heavy ones.
    weights[start..start + window_size].iter().filter(is_heavy).count() <= 1 + window_size / 4
}
