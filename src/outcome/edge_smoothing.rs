//! Removes the sampling noise from the widths of quantile bins.
//!
//! The width of a bin of k rows has a relative error of 1 / √k, which every predicted density inherits.
//! That costs about 1 / (2·k) nats, so the density's edges move toward a smooth function of the log odds
//! of their levels. Rows keep their bins, and the bins keep their masses.

/// Each sweep moves an edge halfway to the line through its neighbors.
const SWEEP_COUNT: usize = 4;
/// The edges in this fraction of the weight at each end stay, since they determine the tails and the mean.
const TAIL_FRACTION: f64 = 0.04;
/// An edge stays if the log densities on its sides differ by more than this many standard errors.
const MAX_Z_SCORE: f64 = 3.0;
/// It also stays beside a bin with fewer distinct values, whose ties are not noise.
const MIN_VALUE_COUNT: usize = 4;

/// Smooths `edges`, the bounds of finite bins with these `means`, and sets the mean of each bin that
/// changes to its midpoint. `bins` has the distinct values and the weights of all bins, of which
/// `first_bin` is the first finite one.
pub(super) fn smooth_edges(
    edges: &mut [f64],
    means: &mut [f64],
    bins: &[(&[f64], &[f64])],
    first_bin: usize,
) {
    let weights: Vec<f64> = bins.iter().map(|(_, weights)| weights.iter().sum()).collect();
    let total_weight: f64 = weights.iter().sum();
    let levels: Vec<f64> = (0..edges.len())
        .map(|edge| weights[..first_bin + edge].iter().sum::<f64>() / total_weight)
        .collect();
    // The relative position of a movable edge between its neighbors.
    let find_position = |edge: usize| {
        let [low, middle, high] =
            [edge - 1, edge, edge + 1].map(|edge| libm::log(levels[edge] / (1.0 - levels[edge])));
        let [[left_density, left_count], [right_density, right_count]] =
            [edge - 1, edge].map(|bin| {
                let density = weights[first_bin + bin] / (edges[bin + 1] - edges[bin]);
                [density, bins[first_bin + bin].0.len() as f64]
            });
        let std_error = (1.0 / left_count + 1.0 / right_count).sqrt();
        let position = (middle - low) / (high - low);
        let is_movable = (TAIL_FRACTION..1.0 - TAIL_FRACTION).contains(&levels[edge])
            && left_count.min(right_count) >= MIN_VALUE_COUNT as f64
            && libm::log(left_density / right_density).abs() < MAX_Z_SCORE * std_error
            && (0.01..0.99).contains(&position);
        is_movable.then_some((edge, position))
    };
    let positions: Vec<(usize, f64)> = (1..edges.len() - 1).filter_map(find_position).collect();
    let mut smoothed = edges.to_vec();
    for _ in 0..SWEEP_COUNT {
        let previous = smoothed.clone();
        for &(edge, position) in &positions {
            let target = previous[edge - 1] + position * (previous[edge + 1] - previous[edge - 1]);
            smoothed[edge] = previous[edge].midpoint(target);
        }
    }
    // Only rounding can make two edges equal.
    if smoothed.is_sorted_by(|a, b| a < b) {
        edges.copy_from_slice(&smoothed);
        for bin in positions.into_iter().flat_map(|(edge, _)| [edge - 1, edge]) {
            means[bin] = edges[bin].midpoint(edges[bin + 1]);
        }
    }
}
