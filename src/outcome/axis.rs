//! Fits the continuous part of an outcome's grid: the edges of its bins, the mean within each
//! bin, and the tail or bound at each end.

use super::DistinctValues;
use super::density_jumps::add_jump_edges;
use super::edge_smoothing::smooth_edges;
use super::rows::AxisRows;
use super::tail::{PRIOR_INDEX, ParetoTail};
use super::{BinningRule, EMPTY_BIN_WEIGHT, Measure};
use crate::distribution::{AxisEnd, DensityAxis, Lattice, Support};

/// An outermost bin with more weight than this stays finite, and an empty tail is added past it.
const MAX_TAIL_WEIGHT: f64 = 12.0;
/// A tail's mean may differ from that of its rows by this fraction of the sum of all rows'
/// distances from the opposite end, so that predicted means add up to the observed total. The second
/// is for an infinite variance, where the total of most samples is well below its expectation.
const MAX_TOTAL_DEVIATIONS: [f64; 2] = [0.01, 0.045];
/// The default maximum number of bins under [`Measure::Length`].
const DEFAULT_LENGTH_BINS: usize = 255;

#[derive(Default)]
pub(super) struct FittedAxis {
    pub axis: DensityAxis,
    /// The edges between consecutive bins.
    pub bin_edges: Vec<f64>,
    /// Each bin's unnormalized volume under the rule's measure.
    pub volumes: Vec<f64>,
}

/// Fits an axis to the `distinct` values of `rows`, at least one. If they are standardized, the
/// bounds and the integer lattice of `support` do not apply to them.
pub(super) fn fit_axis(
    mut distinct: DistinctValues,
    rows: &AxisRows,
    support: &Support,
    is_standardized: bool,
    rule: BinningRule,
) -> FittedAxis {
    let is_integer = support.integer && !is_standardized;
    // The axis is fitted to the lattice's indices, which are consecutive integers.
    let lattice = if is_integer { support.lattice } else { Lattice::INTEGERS };
    distinct.values.iter_mut().for_each(|value| *value = lattice.to_index(*value));
    let distinct = &distinct;
    let [lower_bound, upper_bound] = match is_standardized {
        true => [f64::NEG_INFINITY, f64::INFINITY],
        false => support.get_continuous_bounds().map(|bound| lattice.to_index(bound)),
    };
    let inner_edges = match rule.measure {
        Measure::Length => distinct
            .find_equal_weight_edges(rule.max_bins.unwrap_or(DEFAULT_LENGTH_BINS), is_integer),
        Measure::Marginal => {
            let bin_count = distinct.default_bin_count().min(rule.max_bins.unwrap_or(usize::MAX));
            let edges = distinct.find_tail_refined_edges(bin_count, is_integer);
            match is_standardized || is_integer || rule.max_bins.is_some() {
                true => edges,
                false => add_jump_edges(&distinct.values, edges),
            }
        }
    };
    let end_fitter =
        EndFitter { distinct, rows, lattice, inner_edges: &inner_edges, support, is_integer, rule };
    let (lower_edge, lower_end) = end_fitter.fit_end(false, lower_bound);
    let (upper_edge, upper_end) = end_fitter.fit_end(true, upper_bound);

    // These enclose the finite bins. The first or last one separates two bins only beside a tail.
    let mut edges: Vec<f64> = lower_edge.into_iter().chain(inner_edges).chain(upper_edge).collect();
    let ends = [lower_end, upper_end];
    let [lower_tail_bins, upper_tail_bins] =
        ends.map(|end| usize::from(matches!(end, AxisEnd::Tail { .. })));
    let mut bin_edges = edges[1 - lower_tail_bins..edges.len() - 1 + upper_tail_bins].to_vec();

    let (means, volumes): (Vec<f64>, Vec<f64>) = match rule.measure {
        Measure::Length => {
            let midpoints = edges.windows(2).map(|bounds| bounds[0].midpoint(bounds[1]));
            (midpoints.collect(), compute_bin_lengths(&edges, ends))
        }
        Measure::Marginal => {
            let bins = distinct.split_at_edges(&bin_edges);
            let finite_bins = bins[lower_tail_bins..].iter().zip(edges.windows(2));
            let mut means = Vec::from_iter(finite_bins.map(|(&(values, weights), bounds)| {
                estimate_bin_mean(values, weights, [bounds[0], bounds[1]])
            }));
            if is_standardized && rule.smooths_edges && rule.max_bins.is_none() {
                smooth_edges(&mut edges, &mut means, &bins, lower_tail_bins);
            }
            let volumes =
                bins.iter().map(|(_, weights)| weights.iter().sum::<f64>().max(EMPTY_BIN_WEIGHT));
            (means, volumes.collect())
        }
    };
    let mut axis = DensityAxis::new(&edges, &means, ends);
    axis.edges.iter_mut().chain(&mut bin_edges).for_each(|edge| *edge = lattice.to_value(*edge));
    FittedAxis { axis, bin_edges, volumes }
}

/// Returns each bin's length, where a tail counts as long as its mean excess.
fn compute_bin_lengths(edges: &[f64], ends: [AxisEnd; 2]) -> Vec<f64> {
    let [lower_tail, upper_tail] = ends.map(|end| match end {
        AxisEnd::Tail { mean_excess, max_excess, .. } => Some(mean_excess.min(max_excess)),
        AxisEnd::Closed => None,
    });
    let finite_lengths = edges.windows(2).map(|bounds| bounds[1] - bounds[0]);
    let lengths = lower_tail.into_iter().chain(finite_lengths).chain(upper_tail);
    lengths.map(|length| length.max(f64::MIN_POSITIVE)).collect()
}

/// Returns the weighted mean of a bin's `values`, shrunk toward the bin's midpoint to the extent
/// that sampling noise explains the difference.
fn estimate_bin_mean(values: &[f64], weights: &[f64], [low, high]: [f64; 2]) -> f64 {
    let (midpoint, width) = (low.midpoint(high), high - low);
    let total_weight: f64 = weights.iter().sum();
    let relative_offset: f64 = values
        .iter()
        .zip(weights)
        .map(|(value, weight)| (value - midpoint) / width * weight / total_weight)
        .sum();
    // Three times the offset's variance in a uniform bin, 1 / (12 n), over the squared offset.
    let noise_ratio = 3.0 / (12.0 * total_weight * relative_offset * relative_offset);
    let mean = if noise_ratio < 1.0 {
        midpoint + width * relative_offset * (1.0 - noise_ratio * noise_ratio)
    } else {
        midpoint
    };
    let [min_value, max_value] =
        [values.first(), values.last()].map(|value| value.copied().unwrap_or(midpoint));
    mean.clamp(min_value, max_value)
}

/// The inputs that both ends of an axis are fitted from.
struct EndFitter<'a> {
    distinct: &'a DistinctValues,
    rows: &'a AxisRows<'a>,
    /// Converts the values of `rows` to those of `distinct`.
    lattice: Lattice,
    inner_edges: &'a [f64],
    support: &'a Support,
    is_integer: bool,
    rule: BinningRule,
}

impl EndFitter<'_> {
    /// Fits the upper or lower end, which cannot extend past `bound`. Returns the edge to add
    /// outside the inner edges, if any, and what lies past the outermost edge.
    fn fit_end(&self, is_upper: bool, bound: f64) -> (Option<f64>, AxisEnd) {
        let DistinctValues { values, weights } = self.distinct;
        let (min_value, max_value) = (values[0], values[values.len() - 1]);
        let (sign, extreme_value) = if is_upper { (1.0, max_value) } else { (-1.0, min_value) };
        let range = match max_value - min_value {
            0.0 if self.is_integer => 1.0,
            0.0 => 1e-6 * self.support.range,
            range => range,
        };
        let can_fit_tail = self.support.tails && self.rule.measure == Measure::Marginal;
        let tail = can_fit_tail.then(|| self.fit_pareto_tail(is_upper)).flatten();
        let index = tail.map_or(PRIOR_INDEX, |tail| tail.compute_bounded_index());
        // Adds an edge `distance` past the extreme value, followed by a tail that has no rows.
        let add_empty_tail = |distance: f64, mean_excess: f64| {
            let distance = if self.is_integer { distance.floor() + 0.5 } else { distance };
            let is_within_bound = distance < sign * (bound - extreme_value);
            let edge = if is_within_bound { extreme_value + sign * distance } else { bound };
            let max_excess = sign * (bound - edge);
            let mean_excess = if self.is_integer { mean_excess.max(0.7) } else { mean_excess };
            if self.support.tails && max_excess > 0.0 {
                (Some(edge), AxisEnd::Tail { index, mean_excess, max_excess })
            } else {
                (Some(edge), AxisEnd::Closed)
            }
        };
        let outermost = if is_upper { self.inner_edges.last() } else { self.inner_edges.first() };
        let Some(&edge) = outermost.filter(|_| can_fit_tail) else {
            let is_single_point = values.len() == 1 && !self.is_integer;
            let expansion = if is_single_point { 0.5 } else { self.rule.expansion };
            return add_empty_tail(expansion * range, 0.1 * range);
        };

        let (mut tail_weight, mut excess_sum) = (0.0, 0.0);
        for (&value, weight) in values.iter().zip(weights) {
            if (value > edge) == is_upper {
                tail_weight += weight;
                excess_sum += weight * (value - edge).abs();
            }
        }
        // A few rows can underestimate a tail, so the adjacent bins' width is one pseudo-row.
        let bin_width = self.compute_adjacent_bin_width(is_upper).unwrap_or(range / 2.0);
        let mean_excess =
            f64::max(excess_sum / tail_weight, (excess_sum + bin_width) / (tail_weight + 1.0));
        let max_excess = sign * (bound - edge);
        if tail_weight > MAX_TAIL_WEIGHT {
            let distance =
                if self.is_integer { 0.0 } else { (extreme_value - edge).abs().min(bin_width) };
            add_empty_tail(distance, bin_width)
        } else if max_excess < 4.0 * mean_excess {
            (Some(bound), AxisEnd::Closed)
        } else {
            let opposite_value = if is_upper { min_value } else { max_value };
            let distances = values
                .iter()
                .zip(weights)
                .map(|(value, weight)| weight * (value - opposite_value).abs());
            let max_change = MAX_TOTAL_DEVIATIONS[usize::from(index >= 0.5)]
                * distances.sum::<f64>()
                / tail_weight;
            let estimate = tail
                .map_or(mean_excess, |tail| tail.estimate_mean_excess(sign * edge, mean_excess));
            let mean_excess = estimate.max(mean_excess - max_change).min(mean_excess + max_change);
            (None, AxisEnd::Tail { index, mean_excess, max_excess })
        }
    }

    /// Returns `None` if there are too few values, or if only a mixture of scales makes the tail
    /// heavier than the prior, so that the fit says nothing about the tail of any one row.
    fn fit_pareto_tail(&self, is_upper: bool) -> Option<ParetoTail> {
        let (tail, sign) =
            (ParetoTail::fit(self.distinct, is_upper)?, if is_upper { 1.0 } else { -1.0 });
        let is_extreme = |value: f64| sign * self.lattice.to_index(value) > tail.threshold;
        let is_mixture =
            tail.compute_bounded_index() > PRIOR_INDEX && self.rows.is_scale_mixture(is_extreme);
        (!is_mixture).then_some(tail)
    }

    /// Returns the mean width of up to three bins next to the outermost inner edge, if any exist.
    fn compute_adjacent_bin_width(&self, is_upper: bool) -> Option<f64> {
        let (edges, last) = (self.inner_edges, self.inner_edges.len() - 1);
        let bin_count = last.min(3);
        let total_width = match is_upper {
            true => edges[last] - edges[last - bin_count],
            false => edges[bin_count] - edges[0],
        };
        (bin_count > 0).then(|| total_width.abs() / bin_count as f64)
    }
}
