//! Fits a generalized Pareto distribution to the values past a threshold at one end of an axis:
//! P(excess > x) = (1 + index · x / scale)^(−1 / index).

use super::DistinctValues;
use super::outliers::find_inlier_range;

/// The mean and the standard deviation of the normal prior on the index.
pub(super) const PRIOR_INDEX: f64 = 0.2;
const PRIOR_STD_DEV: f64 = 0.45;
/// A lighter tail would give an outlier an extremely low log density.
const MIN_INDEX: f64 = 0.15;
/// The mean is finite below 1.
const MAX_INDEX: f64 = 0.9;
/// Samples of a lognormal and of other skewed distributions with all moments reach this index. The
/// variance is infinite from ½ on, so a higher estimate is used only if it is significantly higher.
const SKEWED_INDEX: f64 = 1.0 / 3.0;
const MIN_Z_SCORE: f64 = 1.65;
/// The minimum number of distinct values in a fit.
const MIN_VALUE_COUNT: usize = 8;
/// The gain in nats at which a higher threshold is preferred: a p-value of 0.0025 for 2 parameters.
const MIN_THRESHOLD_GAIN: f64 = 6.0;

/// Values are negated for a lower tail, so that the tail is always above `threshold`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ParetoTail {
    pub threshold: f64,
    index: f64,
    scale: f64,
    /// The weight of the values above `threshold`.
    weight: f64,
}

impl ParetoTail {
    /// Fits the most extreme n^⅔ of n rows, or fewer if those follow another distribution, as in
    /// a mixture of scales. Returns `None` if there are too few distinct values.
    pub fn fit(distinct: &DistinctValues, is_upper: bool) -> Option<Self> {
        let (sign, value_count) = (if is_upper { 1.0 } else { -1.0 }, distinct.values.len());
        let indices = (0..value_count / 2).map(|rank| match is_upper {
            true => value_count - 1 - rank,
            false => rank,
        });
        let mut remaining_weight = libm::pow(distinct.compute_total_weight(), 2.0 / 3.0);
        // The extreme values in decreasing order with their weights, and then one more value.
        let mut points: Vec<[f64; 2]> = vec![];
        let inlier_limit = sign * find_inlier_range(&distinct.values)[usize::from(is_upper)];
        for index in indices {
            let (value, weight) = (sign * distinct.values[index], distinct.weights[index]);
            points.push([value, weight]);
            remaining_weight -= weight;
            // A separate cluster of extreme values is the whole tail.
            if remaining_weight < 0.0 || (points[0][0] > inlier_limit && value <= inlier_limit) {
                break;
            }
        }
        let mut count = points.len().checked_sub(1).filter(|&count| count >= MIN_VALUE_COUNT)?;
        let mut tail = Self::fit_points(&points[..=count])?;
        while count > MIN_VALUE_COUNT {
            count = (count / 2).max(MIN_VALUE_COUNT);
            let Some(outer) = Self::fit_points(&points[..=count]) else { break };
            let [outer_fit, current_fit] = [outer, tail]
                .map(|fit| fit.compute_log_likelihood(&points[..count], outer.threshold));
            if outer_fit - current_fit > MIN_THRESHOLD_GAIN {
                tail = outer;
            }
        }
        let mut weight_below = distinct.compute_total_weight() * if is_upper { 0.25 } else { 0.75 };
        let quartile_index = distinct.weights.iter().position(|weight| {
            weight_below -= weight;
            weight_below <= 0.0
        })?;
        Some(tail.limit_to_hill_estimate(&points, sign * distinct.values[quartile_index]))
    }

    /// Returns Hill's fit to the distances of `points` from `origin`, the opposite quartile, if it
    /// is lighter. Excesses alone look heavy-tailed wherever the threshold lies in a tight cluster,
    /// as the residuals of counts form.
    fn limit_to_hill_estimate(self, points: &[[f64; 2]], origin: f64) -> Self {
        let distance = self.threshold - origin;
        let exceedances = points.iter().take_while(|[value, _]| *value > self.threshold);
        let log_ratios =
            exceedances.map(|[value, weight]| weight * libm::log((value - origin) / distance));
        let index = log_ratios.sum::<f64>() / self.weight;
        if 0.0 < index && index < self.index {
            Self { index, scale: index * distance, ..self }
        } else {
            self
        }
    }

    /// Fits all `points` but the last, by the method of Zhang and Stephens (2009): the posterior
    /// mean of θ = index / scale over a grid, where the index is the mean of log(1 + θ · excess).
    fn fit_points(points: &[[f64; 2]]) -> Option<Self> {
        let count = points.len() - 1;
        let threshold = points[count - 1][0].midpoint(points[count][0]);
        let (points, unit) = (&points[..count], points[3 * count / 4][0] - threshold);
        let weight: f64 = points.iter().map(|[_, weight]| weight).sum();
        let compute_index = |theta: f64| {
            let compute_term = |&[value, weight]: &[f64; 2]| {
                weight * libm::log1p(theta * ((value - threshold) / unit))
            };
            points.iter().map(compute_term).sum::<f64>() / weight
        };
        let (grid_size, min_theta) = (30 + count.isqrt(), -unit / (points[0][0] - threshold));
        let evaluate_grid_point = |position: usize| {
            let theta =
                min_theta + ((grid_size as f64 / (position as f64 + 0.5)).sqrt() - 1.0) / 3.0;
            let index = compute_index(theta);
            let z_score = (index - PRIOR_INDEX) / PRIOR_STD_DEV;
            (theta, weight * (libm::log(theta / index) - index) - z_score * z_score / 2.0)
        };
        let grid: Vec<(f64, f64)> =
            (0..grid_size).map(evaluate_grid_point).filter(|point| point.1.is_finite()).collect();
        let max_log_posterior = grid.iter().map(|point| point.1).fold(f64::MIN, f64::max);
        let (mut theta_sum, mut posterior_sum) = (0.0, 0.0);
        for (theta, log_posterior) in grid {
            let posterior = libm::exp(log_posterior - max_log_posterior);
            theta_sum += posterior * theta;
            posterior_sum += posterior;
        }
        let theta = theta_sum / posterior_sum;
        let index = compute_index(theta);
        let scale = unit * (index / theta);
        (scale > 0.0 && scale.is_finite()).then_some(Self { threshold, index, scale, weight })
    }

    /// The excesses over a higher `threshold` have the same index, and this scale.
    fn compute_scale_at(&self, threshold: f64) -> f64 {
        self.scale + self.index * (threshold - self.threshold).max(0.0)
    }

    /// Returns the log likelihood of `points`, given that they exceed `threshold`.
    fn compute_log_likelihood(&self, points: &[[f64; 2]], threshold: f64) -> f64 {
        let scale = self.compute_scale_at(threshold);
        let compute_term = |&[value, weight]: &[f64; 2]| {
            let log_base = libm::log1p(self.index * ((value - threshold) / scale));
            -weight * (libm::log(scale) + (1.0 + 1.0 / self.index) * log_base)
        };
        points.iter().map(compute_term).sum()
    }

    /// Returns the index that predictions use.
    pub fn compute_bounded_index(&self) -> f64 {
        let std_error = (1.0 + SKEWED_INDEX) / self.weight.sqrt();
        let is_significant = self.index > SKEWED_INDEX + MIN_Z_SCORE * std_error;
        self.index.clamp(MIN_INDEX, if is_significant { MAX_INDEX } else { SKEWED_INDEX })
    }

    /// Returns the mean excess over `edge`. The heavier the tail, the more a few rows'
    /// `observed_mean` tends to underestimate it, and the more weight this fit gets.
    pub fn estimate_mean_excess(&self, edge: f64, observed_mean: f64) -> f64 {
        let fitted_mean = self.compute_scale_at(edge) / (1.0 - self.compute_bounded_index());
        observed_mean + (2.0 * self.index).clamp(0.0, 1.0) * (fitted_mean - observed_mean)
    }
}
