//! The default minimum leaf size, in rows of median weight. It depends on the construction rows
//! alone. A forest chooses it for each node, and a single tree chooses one size for all nodes.

const MIN_FOREST_LEAF_SIZE: f64 = 2.0;
const MAX_FOREST_LEAF_SIZE: f64 = 10.0;
/// A forest's leaves are largest in nodes that retain this fraction of the root's variance.
const NOISY_VARIANCE_RATIO: f64 = 0.6;
/// With this many rows for each unit of squared skewness, Student's 95% interval covers about 93%.
const ROWS_PER_SQUARED_SKEWNESS: f64 = 10.0;
/// Up to this many bins, a categorical split takes no more memory than any other node.
const MAX_SMALL_CATEGORY_BINS: usize = 256;
const CATEGORY_BINS_PER_ROW: usize = 64;
/// A row has a low weight below this fraction of the median.
const MAX_LOW_ROW_FRACTION: f64 = 1e-4;
/// A node consists of such rows below this fraction of the median weight.
pub(super) const MAX_LOW_NODE_FRACTION: f64 = 0.1;

/// Returns the mean of those `weights` that are a negligible fraction of `median_weight`, as such a
/// fraction. No number of these rows would reach a leaf size in rows of median weight.
pub(super) fn compute_low_weight_fraction(weights: &[f64], median_weight: f64) -> Option<f64> {
    let low_weights =
        weights.iter().filter(|&&weight| weight < MAX_LOW_ROW_FRACTION * median_weight);
    let count = low_weights.clone().count();
    (count > 0).then(|| low_weights.sum::<f64>() / count as f64 / median_weight)
}

/// Returns the median of `weights`. It defines the weight of "one row" for the sizes in this
/// module, so that they do not depend on the scale of the weights.
pub(crate) fn compute_median_weight(weights: Option<&[f64]>) -> f64 {
    weights.map_or(1.0, |weights| {
        *weights.to_vec().select_nth_unstable_by(weights.len() / 2, f64::total_cmp).1
    })
}

/// Returns the size for the children of a forest's node whose variance is `variance_ratio` times
/// the root's. Small leaves help only where little noise is left.
pub(super) fn compute_forest_leaf_size(variance_ratio: f64) -> f64 {
    let noise_level = (variance_ratio / NOISY_VARIANCE_RATIO).min(1.0);
    MIN_FOREST_LEAF_SIZE + (MAX_FOREST_LEAF_SIZE - MIN_FOREST_LEAF_SIZE) * noise_level
}

/// Returns the size for the children of a forest's split on a categorical feature with `bin_count`
/// bins. The split stores a bit for each bin, so this limits a tree to 8 bytes for each row.
pub(super) fn compute_category_leaf_size(bin_count: usize) -> f64 {
    if bin_count > MAX_SMALL_CATEGORY_BINS {
        (bin_count / CATEGORY_BINS_PER_ROW) as f64
    } else {
        0.0
    }
}

/// Returns the size for a single tree whose outcome has little skew: √`row_count`, within [5, 100].
pub(crate) fn compute_tree_leaf_size(row_count: f64) -> f64 {
    row_count.sqrt().clamp(5.0, 100.0)
}

/// Returns the size that a single tree needs for a skewed outcome: 10·γ²·u, but at most 10·√n and
/// n/4, for n = `row_count`, γ² = `squared_skewness` and u = `unexplained_fraction`.
///
/// A mean of k rows has skewness γ/√k, so the size is proportional to γ² (Cochran's rule). u is the
/// fraction of the variance that the splits leave, since a small group that stands apart adds
/// skewness but is not noise.
pub(crate) fn compute_skewed_leaf_size(
    row_count: f64,
    squared_skewness: f64,
    unexplained_fraction: f64,
) -> f64 {
    let max_size = (10.0 * row_count.sqrt()).min(row_count / 4.0);
    let size = ROWS_PER_SQUARED_SKEWNESS * squared_skewness * unexplained_fraction;
    size.clamp(0.0, max_size).floor()
}

/// Returns γ² of the outcomes `y` with these `frequencies`, or NaN if they are constant.
///
/// The row farthest from the mean is left out: no leaf size compensates for a single outlier, so it
/// must not coarsen the whole tree.
pub(crate) fn compute_squared_skewness(y: &[f64], mut frequencies: Vec<f64>) -> f64 {
    let mean = CentralMoments::new(y, &frequencies).mean;
    let distance = |row: &usize| (y[*row] - mean).abs();
    if let Some(farthest_row) = (0..y.len()).max_by(|a, b| distance(a).total_cmp(&distance(b))) {
        frequencies[farthest_row] = (frequencies[farthest_row] - 1.0).max(0.0);
    }
    let CentralMoments { variance, third_moment, .. } = CentralMoments::new(y, &frequencies);
    (third_moment / variance) * (third_moment / variance) / variance
}

pub(crate) struct CentralMoments {
    mean: f64,
    pub variance: f64,
    third_moment: f64,
}

impl CentralMoments {
    pub fn new(y: &[f64], weights: &[f64]) -> Self {
        let total_weight: f64 = weights.iter().sum();
        let average = |term: &dyn Fn(f64) -> f64| {
            y.iter().zip(weights).map(|(&y, weight)| weight * term(y)).sum::<f64>() / total_weight
        };
        let mean = average(&|y| y);
        let squared_deviation = |y: f64| (y - mean) * (y - mean);
        Self {
            mean,
            variance: average(&squared_deviation),
            third_moment: average(&|y| squared_deviation(y) * (y - mean)),
        }
    }
}
