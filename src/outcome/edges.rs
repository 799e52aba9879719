//! Chooses the edges between an outcome's bins: at weighted quantiles, optionally with finer bins
//! in the tails and separate bins for outliers.

use super::DistinctValues;
use crate::data::find_quantile_edges;

/// The fraction of the bins that is spaced evenly in log odds instead of in probability.
const LOG_ODDS_FRACTION: f64 = 0.35;
/// Added to both sides of the odds, so that log odds level off this many rows from an end.
const LOG_ODDS_PSEUDO_WEIGHT: f64 = 4.0;
/// A gap separates outliers if it exceeds this multiple of its distance to the opposite quartile.
const OUTLIER_GAP_RATIO: f64 = 3.0;

/// A gap between the bulk of the values and outliers.
struct OutlierGap {
    /// The index of the value above the gap.
    index: usize,
    /// An edge inside the gap, close to the bulk.
    edge: f64,
}

impl DistinctValues {
    /// Grows with the total weight, slowly enough that the weight per bin grows too.
    pub fn default_bin_count(&self) -> usize {
        ((10.0 * libm::pow(self.compute_total_weight(), 0.28)) as usize).clamp(8, 240)
    }

    /// Returns the values and the weights in each of the bins that `edges` separate.
    pub fn split_at_edges(&self, edges: &[f64]) -> Vec<(&[f64], &[f64])> {
        let mut starts = vec![0];
        starts.extend(edges.iter().map(|edge| self.values.partition_point(|value| value <= edge)));
        starts.push(self.values.len());
        let ranges = starts.windows(2).map(|pair| pair[0]..pair[1]);
        ranges.map(|range| (&self.values[range.clone()], &self.weights[range])).collect()
    }

    /// Returns the edges of at most `bin_count` bins of about equal weight.
    pub fn find_equal_weight_edges(&self, bin_count: usize, is_integer: bool) -> Vec<f64> {
        let indices = find_quantile_edges(&self.weights, bin_count);
        indices.into_iter().map(|index| self.compute_edge_below(index, is_integer)).collect()
    }

    /// Returns the edges of about `bin_count` bins, which are finer in the tails. Outliers never
    /// share a bin with the other values. If `is_integer`, edges are half-integers, and a frequent
    /// integer is alone in its bin.
    pub fn find_tail_refined_edges(&self, bin_count: usize, is_integer: bool) -> Vec<f64> {
        let (values, refined_weights) = (&self.values, self.compute_tail_refined_weights());
        let gaps = self.find_outlier_gaps();
        let mut edges: Vec<f64> = find_quantile_edges(&refined_weights, bin_count)
            .into_iter()
            .filter(|&index| gaps.iter().all(|gap| gap.index != index))
            .map(|index| self.compute_edge_below(index, is_integer))
            .collect();
        edges.extend(gaps.iter().map(|gap| match is_integer {
            true => gap.edge.floor() + 0.5,
            false => gap.edge,
        }));
        if is_integer && values.len() < 4 * bin_count {
            let is_frequent = |&index: &usize| {
                self.weights[index] > 4.0 && refined_weights[index] * bin_count as f64 > 1.0
            };
            let enclosing_edges = (0..values.len())
                .filter(is_frequent)
                .flat_map(|index| [values[index] - 0.5, values[index] + 0.5])
                .filter(|&edge| values[0] < edge && edge < values[values.len() - 1]);
            edges.extend(enclosing_edges);
        }
        edges.sort_by(f64::total_cmp);
        edges.dedup();
        edges
    }

    /// Returns each value's increment in a blend of the empirical CDF and its log odds. The
    /// increments sum to 1, and are inflated in the tails.
    fn compute_tail_refined_weights(&self) -> Vec<f64> {
        let total_weight = self.compute_total_weight();
        let compute_log_odds = |weight_below: f64| {
            let weight_above = (total_weight - weight_below).max(0.0);
            libm::log(
                (weight_below + LOG_ODDS_PSEUDO_WEIGHT) / (weight_above + LOG_ODDS_PSEUDO_WEIGHT),
            )
        };
        let log_odds_range = 2.0 * compute_log_odds(total_weight);
        let compute_position = |weight_below: f64| {
            (1.0 - LOG_ODDS_FRACTION) * weight_below / total_weight
                + LOG_ODDS_FRACTION * compute_log_odds(weight_below) / log_odds_range
        };
        let (mut weight_below, mut position) = (0.0, compute_position(0.0));
        let increments = self.weights.iter().map(|weight| {
            weight_below += weight;
            let previous = std::mem::replace(&mut position, compute_position(weight_below));
            (position - previous).max(f64::MIN_POSITIVE)
        });
        increments.collect()
    }

    /// Returns an edge between `values[index - 1]` and `values[index]`.
    fn compute_edge_below(&self, index: usize, is_integer: bool) -> f64 {
        let (low, high) = (self.values[index - 1], self.values[index]);
        match low.midpoint(high) {
            midpoint if is_integer => midpoint.floor() + 0.5,
            midpoint if midpoint < high => midpoint,
            _ => low,
        }
    }

    /// Returns the innermost outlier gap above the third quartile and below the first, if any.
    fn find_outlier_gaps(&self) -> Vec<OutlierGap> {
        let (values, count) = (&self.values, self.values.len());
        if count < 8 {
            return vec![];
        }
        let (first_quartile, third_quartile) = (count / 4, 3 * count / 4);
        let is_outlier_gap = |index: usize, distance_to_quartile: f64| {
            values[index] - values[index - 1] > OUTLIER_GAP_RATIO * distance_to_quartile
        };
        let margin = (values[third_quartile] - values[first_quartile]) / count as f64;
        let upper_gap = (third_quartile + 1..count)
            .find(|&index| is_outlier_gap(index, values[index - 1] - values[first_quartile]))
            .map(|index| OutlierGap { index, edge: values[index - 1] + margin });
        let lower_gap = (1..=first_quartile)
            .rfind(|&index| is_outlier_gap(index, values[third_quartile] - values[index]))
            .map(|index| OutlierGap { index, edge: values[index] - margin });
        upper_gap.into_iter().chain(lower_gap).collect()
    }
}
