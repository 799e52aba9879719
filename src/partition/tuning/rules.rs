//! Empirical rules for hyperparameters that are not searched. `benches/accuracy` measures them.

use crate::data::sampling::SamplingUnits;
use crate::data::{Sample, count_distinct_floats};
use crate::partition::PartitionParams;

/// The upper limit of the smoothing, for rows of weight 1.
pub(crate) const MAX_SMOOTHING: f64 = 6561.0;
/// The best split of a node with no signal gains about this many nats at most.
const SIGNIFICANT_DEVIANCE: f64 = 10.0;
/// Up to this row count, a split needs a gain of only one nat.
const SMALL_TABLE_ROWS: f64 = 500.0;
/// Past this row count, a tree is trained on too few of a row's nearest neighbors for tiny leaves.
const LARGE_TABLE_ROWS: f64 = 50_000.0;

/// The rows of a group repeat each other's noise, which multiplies a spurious gain by up to this.
const MAX_DESIGN_EFFECT: f64 = 4.0;

/// Trees on the outcome itself cannot follow a location that gains this many nats per row...
const MAX_UNCENTERED_LOCATION_NATS: f64 = 1.0;
/// ...but they can still find frequent values: each with this fraction of the weight, and together the next.
const FREQUENT_VALUE_FRACTION: f64 = 0.005;
const MIN_FREQUENT_TOTAL_FRACTION: f64 = 0.2;

impl PartitionParams {
    /// Returns the deviance above which a split is barely smoothed; infinite if `smoothing` is set.
    pub(crate) fn compute_significant_deviance(&self, sample: &Sample) -> f64 {
        // To trees that see every row, an integer weight is so many copies of its row.
        let weights_are_copies =
            sample.has_frequency_weights() && !self.has_out_of_bag_rows(sample);
        match self.smoothing {
            Some(_) => f64::INFINITY,
            None if weights_are_copies => SIGNIFICANT_DEVIANCE,
            None => SIGNIFICANT_DEVIANCE * sample.compute_total_weight() / sample.len() as f64,
        }
    }
}

/// Whether trees on `y` itself are worth trying beside those on the residual of a location model.
pub(crate) fn can_uncentered_trees_gain(location_nats: f64, y: &[f64], sample: &Sample) -> bool {
    location_nats < MAX_UNCENTERED_LOCATION_NATS || {
        let total = sample.compute_total_weight();
        let mut weights = count_distinct_floats(y, sample.weights()).1;
        // A value that occurs once is not frequent, however small the table.
        let min_weight = FREQUENT_VALUE_FRACTION.max(2.5 / y.len() as f64) * total;
        weights.retain(|&weight| weight >= min_weight);
        weights.iter().sum::<f64>() >= MIN_FREQUENT_TOTAL_FRACTION * total
    }
}

/// Returns the upper limit of the smoothing search.
///
/// Other rows' location models were trained on an out-of-bag row, so their residuals are negatively
/// correlated with its own. Out-of-bag rows therefore favor more smoothing than new rows do, the
/// more so the higher the `overfit_ratio`.
pub(crate) fn compute_max_smoothing(overfit_ratio: Option<f64>, sample: &Sample) -> f64 {
    let unit_weight_limit =
        overfit_ratio.map_or(MAX_SMOOTHING, |ratio| ratio.powi(-2).min(MAX_SMOOTHING));
    (unit_weight_limit * sample.compute_total_weight() / SamplingUnits::new(sample).len() as f64)
        .min(1e30)
}

fn compute_mean_group_size(sample: &Sample) -> f64 {
    sample.len() as f64 / SamplingUnits::new(sample).len() as f64
}

/// Returns the default minimum gain of a feature split and of an outcome split, in nats.
///
/// After a location model, tiny leaves pay only where nearest neighbors are informative, which a
/// high `overfit_ratio` shows. An outcome split doubles the work below it, so it must gain more.
pub(crate) fn compute_auto_min_gains(overfit_ratio: Option<f64>, sample: &Sample) -> [f64; 2] {
    let (row_count, unit) = (
        sample.len(),
        sample.compute_observation_weight()
            * compute_mean_group_size(sample).min(MAX_DESIGN_EFFECT),
    );
    let Some(overfit_ratio) = overfit_ratio else { return [unit; 2] };
    let doubling_count = libm::log2(row_count as f64 / LARGE_TABLE_ROWS).max(0.0);
    let nats = (2.4 - 2.0 * overfit_ratio).clamp(1.0, 2.0) + doubling_count / 2.0;
    // On a small table the work is slight, and few splits can gain several nats.
    let size_factor = (libm::log2(row_count as f64 / SMALL_TABLE_ROWS) / 3.0).clamp(0.0, 1.0);
    [nats, nats + 3.0].map(|nats| unit * (1.0 + size_factor * (nats - 1.0)))
}
